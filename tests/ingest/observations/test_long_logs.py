"""Long logs with ties, bad cells and scattered events, against a plain reading of their rows."""

import random
from collections import Counter, defaultdict
from math import inf

import pytest

from tests.ingest.reading import observe, read, tiers

PLACES = {"1": 1, "2": 2, " 2 ": 2, "2.0": 2, "2nd": 2, "=3": 3, "3": 3, "3.5": 3.5, "10": 10, "": inf}
"""How a place may be written, and what it means."""
BALLAST = "x" * 12_000
"""In each row, this makes a log so large that neighbouring rows are combined before the shuffle."""


def draw_rows(rng):
    rows = []
    for event in range(150):
        for item in rng.sample(range(20), rng.randint(1, 10)):
            row = [rng.choice(["e{}", " e{} "]).format(event), f"i{item}", rng.choice(list(PLACES))]
            if rng.random() < 0.1:
                column = rng.randrange(3)
                row[column] = ["", " ", "soon"][column]
            rows.append(row)
    return rows


def read_plainly(rows):
    """The observations, and the number of rows for each reason."""
    events, observations, reasons = defaultdict(dict), [], Counter()
    for event, item, place in rows:
        if not item.strip():
            reasons["missing_item"] += 1
        elif place not in PLACES:
            reasons["bad_place"] += 1
        elif not event:
            reasons["missing_event"] += 1
        else:
            events[event.strip()][item] = PLACES[place]
    for placed in events.values():
        places = sorted(set(placed.values()))
        is_draw = len(placed) == 2 and places != [inf]
        reason = "one_item" if len(placed) == 1 else None if len(places) > 1 or is_draw else "nobody_ahead"
        reasons[reason] += len(placed)
        if not reason:
            observations.append([sorted(item for item in placed if placed[item] == at) for at in places])
    return sorted(observations), reasons


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("is_scattered", [False, True])
def test_a_long_log_is_read_as_a_plain_loop_reads_it(spark, save, tmp_path, is_scattered, is_large):
    rng = random.Random(is_scattered)
    rows = draw_rows(rng)
    if is_scattered:
        rng.shuffle(rows)
    for start in range(0, len(rows), 97):
        lines = (",".join([*row, BALLAST * is_large]) for row in rows[start : start + 97])
        save(f"{start}.csv", "\n".join(["event,item,place,note", *lines]))
    found, reasons = read(spark, tmp_path), Counter()
    for row in found:
        reasons[row.reason] += row.rows
    assert (sorted(tiers(row) for row in found if not row.reason), reasons) == read_plainly(rows)


@pytest.mark.slow
def test_runs_leave_every_field_of_a_large_log_as_it_was(spark, tmp_path):
    """Some rows disagree with their neighbours in one field, and some lack an effect."""
    log = spark.range(3000, numPartitions=2).selectExpr(
        "timestamp_seconds(id div 50) AS held",
        "cast(id div 5 % 10 AS decimal(3, 1)) AS heat",
        "id % 17 AS item",
        "id * 7 % 4 + 1 AS place",
        "if(id % 101 = 0, NULL, 'east') AS league",
        "array(if(id % 103 = 0, 'rain', 'sun')) AS tags",
        "if(id % 107 = 0, 2, 1) AS weight",
        "if(id % 109 = 0, NULL, id % 3) AS grid",
        "date_add('2024-01-01', cast(id div 3 % 9 AS int)) AS day",
        f"repeat(sha2(string(id), 256), {len(BALLAST) // 200}) AS note",
    )
    options = {"event": "held,heat", "group_by": "league", "category": "tags", "weight": "weight"}
    options |= {"time": "day", "effect": {"grid": "grid"}}
    log.drop("note").write.parquet(str(tmp_path / "small"))
    log.write.parquet(str(tmp_path / "large"), compression="none")
    small, large = (observe(spark, tmp_path / name, **options).frame for name in ("small", "large"))
    assert ["MapInArrow" in each._jdf.queryExecution().toString() for each in (small, large)] == [False, True]
    small, large = (sorted(each.drop("source").collect(), key=str) for each in (small, large))
    assert {row.reason for row in small} == {None, "event_disagrees", "bad_effect"}
    assert large == small
