"""Whole jobs with effects, factors, teams and voters."""

import csv
import json
import math
import re

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import rankspark
from tests.dense import Dense, drawn

MIXED = drawn(1, ties=True, groups=2, items=8, count=500, teams=(1, 2), levels=(3,), effects=(1, 1000))
OPTIONS = {
    "team": "side",
    "factor": "car",
    "effect": ["x0", "x1"],
    "count": "n",
    "weight": "w",
    "voter": "judge",
}
OPTIONS |= {"max_per_voter": 20, "group_by": "league", "prior": 0.5}


def long_rows(contests, **more):
    return [
        {"event": event, "item": member, "side": side, "place": entry.place, "car": entry.levels[0]}
        | {"x0": entry.effects[0], "x1": entry.effects[1], "n": contest.count, "w": contest.weight}
        | {"judge": contest.voter, "league": member // 8}
        | {name: values[event] for name, values in more.items()}
        for event, contest in enumerate(contests)
        for side, entry in enumerate(contest.entries)
        for member in entry.members
    ]


def parameters_of(board):
    """In the order of the reference."""
    effects = board.to_pandas("effects").sort_values("level", kind="stable")
    return np.r_[board.to_pandas().sort_values("item")["score"], effects["estimate"]]


@pytest.mark.parametrize("place", [{}, {"solve_on": "executors", "blocks": 3}], ids=["driver", "executors"])
def test_all_terms_together_match_the_dense_reference(spark, place):
    board = rankspark.rank(pa.Table.from_pylist(long_rows(MIXED)), **OPTIONS, **place)
    assert_allclose(parameters_of(board), Dense(MIXED, 0.5, most_per_voter=20).centred(groups=2), atol=1e-6)
    assert any("Teams differ in size" in note for note in board.run.notes)


@pytest.mark.slow
def test_nights_with_decay_intervals_and_a_learned_prior_equal_a_fresh_run(rank, tmp_path):
    rows = long_rows(MIXED, day=[f"2024-01-{1 + event // 20:02}" for event in range(len(MIXED))])
    flags = [
        "--team",
        "side",
        "--factor",
        "car",
        "--effect",
        "x0",
        "--voter",
        "judge",
        "--group-by",
        "league",
    ]
    flags += ["--time", "day", "--half-life", "20d", "--intervals", "--max-per-voter", 12]
    (log := tmp_path / "log").mkdir()
    for night in (0, 1):
        with (log / f"{night}.csv").open("w") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(row for row in rows if row["event"] // 250 == night)
        nightly = rank(log, *flags, "--incremental", "--output", tmp_path / "out")
    fresh = rank(log, *flags, "--solve-on", "executors")
    assert "Read 1 of 2 files" in nightly.err
    assert nightly.scores == pytest.approx(fresh.scores, abs=2e-6)
    assert nightly.column("se") == pytest.approx(fresh.column("se"), rel=2e-3)
    stored = list(csv.DictReader((tmp_path / "out/runs" / nightly.run["run"] / "effects.csv").open()))
    assert list(stored[0]) == ["name", "level", "estimate", "se", "low", "high"]
    assert [float(row["estimate"]) for row in stored] == pytest.approx(
        [row["estimate"] for row in fresh.json["effects"]], abs=2e-6
    )
    assert set(fresh.run["learned_prior"]["factor_spreads"]) == {"car"}


def test_arrays_make_teams_and_aliases_merge_their_members(spark):
    games = [(["a", "b"], ["c", "d"])] * 3 + [
        (["a", "c"], ["b", "d"]),
        (["b", "c"], ["a", "d"]),
        (["x", "y"], ["a", "b"]),
    ]
    spelt = [([*winners, "A"] if "a" in winners else winners, losers) for winners, losers in games]
    clean, merged = (
        rankspark.rank(pa.table(list(zip(*log, strict=True)), ["winner", "loser"]), max_repaired=1, **options)
        for log, options in ((games, {}), (spelt, {"items": pa.table({"item": ["A"], "alias_of": ["a"]})}))
    )
    assert (clean.run.settings["method"], clean.run.settings["prior"]) == ("mle", "auto")
    assert merged.to_pandas().equals(clean.to_pandas())
    assert any("'x', 'y' only ever appear together" in note for note in clean.run.notes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--effect", "zero=0"], "--effect zero cannot be estimated: it is the same for all entries"),
        (["--effect", "x", "--effect", "cents=100 * x"], "--effect cents .* only repeats --effect x"),
        (["--effect", "size=length(left) - length(right)"], "--effect size .* confounded with the items"),
        (["--factor", "slot=left,right"], "--factor slot .* confounded with the items"),
        (["--effect", "leak=if(winner = left, 1, -1)"], "--effect leak .* separates winners from losers"),
    ],
)
def test_what_the_log_cannot_identify_is_refused_by_name(rank, save, flags, message):
    games = ["a,bb,a,1", "a,bb,bb,2", "bb,ccc,bb,-1", "ccc,a,ccc,3", "ccc,bb,bb,1", "a,ccc,a,-2"]
    refused = rank(save("log.csv", "\n".join(["left,right,winner,x", *games])), *flags)
    assert refused.status == 3
    assert re.search(message, refused.err)


def test_one_voter_who_lifts_an_item_is_named_and_the_advice_mends_the_board(rank, save):
    random = np.random.default_rng(0)
    sides = np.array([random.choice(6, 2, replace=False) for _ in range(4000)])
    order = np.argsort(0.4 * sides - random.gumbel(size=sides.shape))
    votes = [
        (*pair, f"v{random.integers(900)}") for pair in np.take_along_axis(sides, order, axis=1).tolist()
    ]
    votes += [(4, rival % 4, "fan") for rival in range(600)]
    log = save(
        "votes.json",
        "\n".join(json.dumps({"winner": won, "loser": lost, "user": user}) for won, lost, user in votes),
    )
    lifted = rank(log, "--voter", "user")
    [warning] = lifted.run["warnings"]
    assert lifted.column("rank")["4"] < 5
    assert "One voter holds up '4': without their 600 observations, its rank would be about 5" in warning
    [finding] = [each for each in lifted.run["findings"] if each["name"] == "voter-influence"]
    assert "'fan'" in warning and "{voter" not in finding["text"]
    mended = rank(log, "--voter", "user", *re.search(r"--max-per-voter \d+", warning)[0].split())
    assert list(mended.scores) == list("012345")
    assert not mended.run["warnings"]


@pytest.mark.slow
def test_position_bias_shared_by_all_queries_no_longer_hides_the_best_product(spark):
    random, bias = np.random.default_rng(0), -0.8 * np.arange(5)
    quality = np.array([random.permutation([1, 0.3, 0, -0.3, -1]) for _ in range(20)])
    queries = random.integers(20, size=16_000)
    offers = np.argsort(np.arange(5) + random.normal(0, 1, (len(queries), 5)))  # nearly always in one order
    picks = np.argmax(quality[queries[:, None], offers] + bias + random.gumbel(size=offers.shape), axis=1)
    log = pa.table(
        {"query": queries, "offered": offers.tolist(), "chosen": offers[np.arange(len(offers)), picks]}
    )

    def found(board):
        leaders = board.to_pandas().query("rank == 1")
        return np.count_nonzero(leaders["item"] == quality.argmax(axis=1))

    board = rankspark.rank(log, group_by="query", factor="position", intervals=True)
    levels = board.to_pandas("effects")
    assert found(rankspark.rank(log, group_by="query", prior="auto")) <= 12
    assert found(board) >= 18
    assert list(levels["level"]) == list("12345")
    assert np.all(np.abs(levels["estimate"] - (bias - bias.mean())) < 3 * levels["se"])


@pytest.mark.slow
def test_simulate_plants_what_rank_and_evaluate_recover(command, rank, tmp_path):
    design = ["--items", 30, "--observations", 6000, "--size", 3, "--team-size", 2, "--spread", 0.5]
    planted = ["--coefficients", "0.5,-0.3", "--voters", 200, "--taste", 0.3]
    assert command("simulate", "--output", tmp_path, *design, *planted).status == 0
    terms = ["--team", "team", "--effect", "effect_1", "--effect", "effect_2"]
    effects = rank(tmp_path / "log", *terms, "--voter", "voter", "--intervals").json["effects"]
    assert all(
        abs(row["estimate"] - true) < 3 * row["se"] < 0.08
        for row, true in zip(effects, (0.5, -0.3), strict=True)
    )
    # With a smaller holdout, the luck of the split moves the gap from 0.09 to 0.14.
    scoring = ["--holdout", 0.5, "--truth", tmp_path / "truth", "--print", "json"]
    with_effects, without = (
        command("evaluate", tmp_path / "log", *flags, *scoring).json["results"][0]
        for flags in (terms, terms[:2])
    )
    assert with_effects["log_loss"] < without["log_loss"] - 0.1
    assert with_effects["top_k_recovery"] >= 0.8


def test_effects_that_the_drivers_heap_could_not_collect_stay_on_the_executors(rank, save, monkeypatch):
    log = save("log.csv", "left,right,winner\n" + "a,b,left\nb,a,left\n" * 3 + "a,b,right\nb,a,right\n")
    monkeypatch.setattr("rankspark.spark.internals.heap_bytes", lambda spark: 100)
    found = rank(log, "--effect", "home=true", "--prior", 0)
    assert found.run["solved_on"] == "executors"
    assert found.json["effects"][0]["estimate"] == pytest.approx(math.log(3))
