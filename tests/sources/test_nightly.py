"""Windows, and --incremental, whose result must always be a fresh run's."""

import json
import re
import shutil
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rankspark.core.arrays import to_bytes
from rankspark.dataset.chunks import pack, unpack
from rankspark.sources.incremental.state import split_chunks
from rankspark.spark.frames import frame_of
from rankspark.spark.reduce import collect_table
from tests import reference
from tests.logs import close_to, csv_of, drawn

NIGHTS = {f"2024-01-0{day}": drawn(day, items=6 + day, count=40, ties=True) for day in range(1, 6)}


def expected(nights, half_life_days=np.inf):
    newest = max(int(day[-2:]) for day in nights)
    weights = [0.5 ** ((newest - int(day[-2:])) / half_life_days) for day, log in nights.items() for _ in log]
    return close_to(reference.mle([tiers for log in nights.values() for tiers in log], 0.5, weights))


def some(*days):
    return {day: log for day, log in NIGHTS.items() if int(day[-2:]) in days}


@pytest.fixture
def deliver(save):
    def write(nights):
        for day, log in nights.items():
            save(f"log/day={day}/part.csv", csv_of(log))

    return write


@pytest.fixture
def tonight(rank, tmp_path):
    flags = ("--output", tmp_path / "out", "--incremental", "--method", "mle", "--max-shrink", 1)
    return lambda *more: rank(tmp_path / "log", *flags, *more)


def notes(outcome):
    return " ".join(outcome.run["notes"])


@pytest.mark.parametrize(
    ("flags", "days"),
    [
        (("--since", "2024-01-02", "--as-of", "2024-01-04"), (2, 3, 4)),
        (("--window", "2d"), (4, 5)),
    ],
)
def test_a_period_includes_both_dates_and_leaves_other_partitions_unread(
    rank, deliver, save, tmp_path, flags, days
):
    deliver(NIGHTS)
    save("log/day=2023-12-01/part.csv", "not,a\nlog,at all\n")
    found = rank(tmp_path / "log", "--time", "day", "--method", "mle", *flags)
    assert found.scores == expected(some(*days))
    assert f"Left {6 - len(days)} of 6 files unread" in notes(found)


def test_a_window_ends_at_the_newest_usable_row(rank, deliver, tmp_path):
    deliver(some(1, 2, 3) | {"2024-01-09": [[["lonely"]]]})
    assert rank(tmp_path / "log", "--time", "day", "--method", "mle", "--window", "2d").scores == expected(
        some(2, 3)
    )


def test_a_row_from_the_future_decays_nothing(rank, save):
    days = ["2024-01-01"] * 200 + ["2099-01-01"]
    log = save("log.csv", csv_of(["A>B"] * 150 + ["B>A"] * 51, day=days))
    found = rank(log, "--time", "day", "--half-life", "30d", "--method", "mle")
    assert found.run["rejected_by_reason"] == {"future": 1}
    assert found.scores == close_to(reference.mle([[["A"], ["B"]], [["B"], ["A"]]], 0.5, [150, 50]))


def test_new_late_rewritten_and_deleted_files_under_decay_and_a_window(tonight, deliver, tmp_path):
    flags = ("--time", "day", "--half-life", "2d")
    deliver(some(1, 3))
    assert tonight(*flags).scores == expected(some(1, 3), 2)

    deliver(some(2, 4))
    late = tonight(*flags)
    assert late.scores == expected(some(1, 2, 3, 4), 2)
    assert "Read 2 of 4 files" in notes(late)

    rewritten = {"2024-01-03": drawn(9, count=30)}
    deliver(rewritten)
    shutil.rmtree(tmp_path / "log/day=2024-01-04")
    changed = tonight(*flags)
    assert changed.scores == expected(some(1, 2) | rewritten, 2)
    assert "Read 1 of 3 files" in notes(changed)
    assert changed.run["rows"] == 110

    slid = tonight(*flags, "--window", "2d")
    assert slid.scores == expected(some(2) | rewritten, 2)
    assert "Read 0 of 2 files" in notes(slid)


def test_the_default_methods_state_keeps_its_circles_groups_and_rejected_rows(rank, save, tmp_path):
    flags = (tmp_path / "log", "--group-by", "league", "--intervals", "--count", "n", "--max-rejected", 0.1)
    for night, more in enumerate([(), ("--method", "rank-centrality", "--accept", "lone-date")]):
        log = [*NIGHTS.values()][night]
        save(f"log/{night}.csv", csv_of(log, league=["a", "b"] * 20, n=[2] * 39 + ["many"]))
        kept = rank(*flags, *more, "--incremental", "--output", tmp_path / "out")
    fresh = rank(*flags, *more)
    assert "Read 1 of 2 files" in notes(kept)
    for column in ("score", "se", "observations"):
        assert [row[column] for row in kept.top] == close_to([row[column] for row in fresh.top], 2e-6)
    parts = (tmp_path / "out/runs" / kept.run["run"] / "rejected").glob("part-*")
    rejected = [json.loads(line) for part in parts for line in part.read_text().splitlines()]
    assert sorted(row["source"] for row in rejected) == [
        str(tmp_path / f"log/{night}.csv") for night in (0, 1)
    ]


@pytest.mark.slow
def test_an_event_split_across_nights_is_read_whole(tonight, save):
    save("log/1.csv", "event,item,place\n1,A,1\n1,B,2\n2,B,1\n2,C,2\n")
    tonight()
    save("log/2.csv", "event,item,place\n3,C,1\n3,A,3\n")
    assert "Read 1 of 2 files" in notes(tonight())
    save("log/3.csv", "event,item,place\n3,D,2\n")
    split = tonight()
    assert split.scores == close_to(
        reference.mle([[["A"], ["B"]], [["B"], ["C"]], [["C"], ["D"], ["A"]]], 0.5)
    )
    assert "Read 2 of 3 files" in notes(split)


@pytest.mark.slow
def test_state_that_cannot_serve_is_rebuilt_with_the_reason(tonight, deliver, tmp_path):
    def rebuilt(reason):
        found = tonight("--seed", 1)
        assert found.scores == expected(some(1, 2))
        assert f"Rebuilt the state from every file: {reason}" in notes(found)
        run = found.run["run"]
        return tmp_path / "out/runs" / run / "state.json", sorted(
            (tmp_path / "out/state" / run).glob("*.parquet")
        )

    deliver(some(1, 2))
    tonight()
    _, chunks = rebuilt("--seed changed")
    content = bytearray(chunks[0].read_bytes())
    content[len(content) // 3] ^= 1
    chunks[0].write_bytes(content)
    chunks[0].with_name(f".{chunks[0].name}.crc").unlink()  # so that the chunk's own checksum must notice
    _, chunks = rebuilt("it is damaged")
    stats = chunks[0].with_name("_stats.arrow")
    stats.write_bytes(stats.read_bytes().replace(b'"rows": 80', b'"rows": 81'))
    _, chunks = rebuilt("it is damaged")
    chunks[0].unlink()
    manifest, _ = rebuilt("some of its files are missing")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 1}))
    rebuilt("another release of rankspark wrote it")


def test_a_stored_chunk_comes_back_whole_from_its_pieces(spark):
    table = pa.table({"items": [[1, 2], [2, 3]] * 200, "remark": pa.nulls(400, "string")})
    [whole] = pack(table.to_batches())
    pieces = collect_table(split_chunks(frame_of(spark, pa.table(whole)), size=512))
    assert len(pieces) > 4
    assert list(unpack(pieces.to_batches(), verify=True)) == list(unpack([whole]))


@pytest.mark.slow
def test_a_deleted_file_is_cut_out_of_the_state_and_no_other_is_read_again(rank, save, tmp_path):
    def stored(outcome):
        manifest = tmp_path / "out/runs" / outcome.run["run"] / "state.json"
        files = [manifest, *tmp_path.glob("out/state/*/*")]
        batches = (
            batch for file in files if file.suffix == ".parquet" for batch in pq.read_table(file).to_batches()
        )
        decompressed = [to_bytes(table) for chunk in unpack(batches) for table in (chunk.rows, chunk.keys)]
        content = b" ".join([*(file.read_bytes() for file in files), *decompressed])
        return set(re.findall(rb"gone-\w{4}", content))

    flags = (tmp_path / "log", "--group-by", "league", "--voter", "by", "--prior", 1, "--max-rejected", 0.1)
    flags += ("--time", "day")
    tonight = partial(rank, *flags, "--incremental", "--output", tmp_path / "out")
    for day, log in some(2, 3).items():
        save(f"log/day={day}/part.csv", csv_of(log, league=["a", "b"] * 20, by=["u", "v", "w", "x"] * 10))
    rankings = ["gone-item>i1", "i1>i2", "gone-bust>>i2"]
    erased = csv_of(rankings, league=["a", "gone-club", "a"], by=["gone-user"] * 3)
    erased = save("log/day=2024-01-01/part.csv", erased)
    assert stored(tonight()) == {b"gone-item", b"gone-bust", b"gone-club", b"gone-user"}

    erased.unlink()
    after, fresh = tonight(), rank(*flags)
    assert not stored(after)
    assert "Read 0 of 2 files" in notes(after)
    for kept in (after, tonight()):
        assert [row["score"] for row in kept.top] == close_to([row["score"] for row in fresh.top], 2e-6)
        assert (kept.run["rows"], kept.run["rejected"]) == (80, 0)
    assert "Read 0 of 2 files" in notes(kept)
