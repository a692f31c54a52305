import json
from dataclasses import asdict, replace
from datetime import date
from math import log

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import binom, norm

from rankspark.core.errors import SettingsError
from rankspark.numerics.simulation.sampling import SimulationDesign
from rankspark.planning import budget, followup
from rankspark.planning.estimates import Facts
from rankspark.settings.commands import PlanCommand
from scripts.trials import METHODS, Case, follow_up, settling_ratio, success_rate


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.parametrize(
    "case",
    [Case(20, 2, 1, 0.5), Case(30, 4, 5, 0.3), Case(100, 10, 30, 0.8), Case(12, 12, 3, 0.4, 0.8)],
    ids=str,
)
def test_the_plan_succeeds_as_promised_and_a_third_of_it_does_not(case, method):
    planned = budget.plan(*case, method=method).observations
    assert success_rate(case, method, planned, trials=80) >= case.confidence
    assert success_rate(case, method, planned // 3, trials=40) < case.confidence


@pytest.mark.parametrize("gap", [0.001, 0.1, 0.5])
def test_two_items_agree_with_the_binomial_law(gap):
    plan = budget.plan(2, 2, 1, gap)

    def majority(games):
        return binom.sf(games // 2, games, 1 / (2 - gap))

    assert majority(plan.observations) >= 0.95 > majority(plan.observations // 3)
    assert majority(plan.lower_bound) < 0.95


@pytest.mark.parametrize("method", METHODS)
def test_plans_scale_as_the_theorem_says(method):
    def need(items=10_000, size=10, gap=0.02):
        return budget.plan(items, size, 10, gap, 0.95, method).observations

    assert need(gap=0.002) / need() == pytest.approx(100, rel=0.05)
    assert need(size=20) / need() == pytest.approx(0.5, rel=0.15)
    assert need(items=10**6) / need() == pytest.approx(100 * log(10**6) / log(10**4), rel=0.15)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "case",
    [(10**9, 2, 1, 1e-6, 0.999999), (10**9, 3, 10**9 - 1, 0.999999, 0.5), (1000, 1000, 500, 0.5, 0.95)],
    ids=str,
)
def test_extreme_plans_lie_above_their_lower_bound(case, method):
    plan = budget.plan(*case, method)
    assert 0 < plan.lower_bound < plan.observations < 1e30
    assert json.loads(json.dumps(asdict(plan)))["observations"] == plan.observations


def test_a_plan_is_for_the_method_that_rank_would_choose():
    small, massive = (60, 4, 5, 0.4), (1000, 5, 10, 0.02)
    assert budget.plan(*small) == budget.plan(*small, method="mle")
    assert budget.plan(*massive) == budget.plan(*massive, method="rank-centrality")
    assert budget.plan(10**6, 5, 10, 0.9).method == "mle"  # many entries, but few for each item
    assert budget.plan(20, 20, 3, 0.001).method == "mle"  # always the same set


def test_a_plan_reports_all_faults_together():
    with pytest.raises(SettingsError, match=r"(?s)--size 9.*--top-k 5"):
        PlanCommand.of({"items": 5, "size": 9, "top_k": 5, "gap": 0.5})
    with pytest.raises(SettingsError, match=r"(?s)--top-k.*--gap.*--confidence.*--method"):
        PlanCommand.of({"items": 5, "size": 2, "top_k": 0, "gap": 1, "confidence": 95, "method": "elo"})


def test_a_plan_is_described_with_its_bound_and_a_better_method():
    plan = budget.plan(1000, 5, 10, 0.1, method="rank-centrality")
    text = budget.describe(plan)
    assert f"{plan.observations:,}" in text and f"{plan.lower_bound:,}" in text and "mle" not in text
    assert "--method mle" in budget.describe(budget.plan(20, 20, 3, 0.1, method="rank-centrality"))
    assert "--method mle" in budget.describe(budget.plan(20, 2, 3, 0.99, method="rank-centrality"))


def table(scores, **columns):
    count = len(scores)
    defaults = {
        "rank": range(1, count + 1),
        "item": [f"i{at}" for at in range(count)],
        "observations": [100] * count,
        "component": [0] * count,
    }
    return pa.table(defaults | {"score": scores} | columns)


def run(*group_columns, **facts):
    return replace(Facts(2, 0.95, "mle", mean_size=2.0, group_columns=group_columns), **facts)


CLOSE = table([2.0, 0.1, -0.1, -2.0], se=[0.1] * 4)


def test_advice_is_the_growth_that_parts_the_gap():
    (advice,) = followup.advise(CLOSE, run())
    risk = 0.05 / 8  # shared by both ends of four ranges
    assert advice.observed == 200
    gap_error = np.sqrt(2 * 0.1**2 + 2 * 0.1**2 / 3)  # four centred scores have a correlation of -1/3
    assert advice.observations == pytest.approx(200 * ((norm.isf(risk) * gap_error / 0.2) ** 2 - 1), abs=1)
    assert sorted(advice.compare_next) == ["i1", "i2"]
    assert f"{advice.observations:,} more" in followup.describe([advice])


def test_top_k_and_confidence_override_the_runs():
    assert followup.advise(CLOSE, run(), confidence=0.999)[0].observations > 1_000
    (advice,) = followup.advise(CLOSE, run(), top_k=1)
    assert (advice.observations, advice.compare_next) == (0, [])
    assert "is settled" in followup.describe([advice])
    for wrong in ({"top_k": 0}, {"confidence": 95}):
        with pytest.raises(SettingsError):
            PlanCommand.of({"from_": "board"} | wrong)


@pytest.mark.parametrize("method", ["auto", *METHODS[:2]])
def test_the_advised_amount_of_the_same_results_settles_a_run(method):
    """To the figures in docs/planning.md."""
    simulations = (SimulationDesign(20, 4, top_k=3, gap=0.4, seed=seed) for seed in range(10))
    ratios = [ratio for simulation in simulations if (ratio := settling_ratio(simulation, method, 600))]
    assert len(ratios) >= 4
    assert np.median(ratios) == pytest.approx(1, abs=0.1)
    assert min(ratios) >= 0.8 and max(ratios) <= 1.21


@pytest.mark.slow
def test_fresh_data_settles_a_real_gap_and_sooner_if_focused():
    simulations = (SimulationDesign(30, 4, top_k=3, gap=0.4, seed=seed) for seed in range(40))
    runs = [one for simulation in simulations if (one := follow_up(simulation, "mle", 1_200))]
    without_intervals, third, advised, _, focused = np.mean(runs, axis=0)
    assert len(runs) >= 15
    assert without_intervals == pytest.approx(1, abs=0.15)
    assert advised >= 0.85
    assert third < min(focused, 0.6)


def test_a_tie_at_the_boundary_has_no_number():
    (advice,) = followup.advise(table([1.0, 0.0, 0.0, -9.0], rank=[1, 2, 2, 4], se=[0.1] * 4), run())
    assert advice.observations is None
    assert sorted(advice.compare_next) == ["i1", "i2"]
    assert "tied" in followup.describe([advice])


def test_a_near_tie_is_called_one():
    near = followup.advise(table([1.0, 0.001, 0.0, -1.0], se=[0.1] * 4), run())
    assert "all but tied" in followup.describe(near)
    assert "tied" not in followup.describe(followup.advise(CLOSE, run()))


def test_unranked_items_are_left_out():
    scores = table([2.0, 1.0, -2.0, 1.0], rank=[1, 2, 3, None], se=[0.1, 0.1, 0.1, 5.0])
    assert followup.advise(scores, run())[0].observations == 0
    nobody = table([1.0, -1.0], rank=pa.nulls(2, pa.int64()))
    assert "--min-observations" in followup.describe(followup.advise(nobody, run()))


@pytest.mark.parametrize("top_k", [4, 10, "all"])
def test_a_top_that_holds_everyone_needs_nothing(top_k):
    advice = followup.advise(CLOSE, run(top_k=top_k))
    assert advice[0].observations == 0
    assert "smaller --top-k" in followup.describe(advice)


def test_components_are_linked_first():
    (advice,) = followup.advise(table([3.0, 2.0, -2.0, -3.0], component=[0, 0, 1, 1], se=[0.1] * 4), run())
    assert advice.compare_next == ["i0", "i2"]
    assert "link its 2 components" in followup.describe([advice])


@pytest.mark.slow
def test_advice_on_stored_runs_of_the_default_method(command, rank, save, tmp_path):
    games = "a,b\n" * 12 + "b,a\n" * 8 + "b,c\n" * 15 + "c,b\n" * 5 + "x,y\n" * 4 + "y,x\n" * 2
    log = save("games.csv", "winner,loser\n" + games)

    def advice(name, *flags):
        rank(log, "--output", tmp_path / name, "--top-k", 1, *flags)
        return command("plan", "--from", tmp_path / name, "--print", "json").json

    for found in (advice("plain"), advice("anchored", "--intervals", "--anchor", "c")):
        assert (found["ranked"], found["components"]) == (3, 1)
        assert found["observations"] > 0 and set(found["compare_next"]) == {"a", "b"}
    first, second = advice("split", "--split-components", "--intervals")["groups"]
    assert (first["group"], first["observed"], first["ranked"]) == ({"component": 0}, 40, 3)
    assert (second["group"], second["observed"]) == ({"component": 1}, 6)
    assert set(second["compare_next"]) == {"x", "y"}


def test_choices_tell_less_than_rankings_and_the_guess_is_marked():
    scores = table(np.linspace(0.1, -0.1, 20))
    choices, rankings = (
        followup.advise(scores, run(mean_size=10, is_mostly_choices=choices)) for choices in (True, False)
    )
    assert choices[0].observations > 5 * rankings[0].observations
    assert "--intervals" in followup.describe(rankings)


def test_an_anchor_does_not_change_the_need():
    # Near equals, so that equal counts really do mean equal errors.
    centred = table([0.3, 0.1, -0.1, -0.3], se=[0.1 * 0.75**0.5] * 4)
    anchored = table(
        [0.4, 0.2, 0.0, -0.2], se=[0.1 * 2**0.5] * 2 + [0.0, 0.1 * 2**0.5], rank_high=[1, 3, 3, 4]
    )
    expected = followup.advise(centred, run())[0].observations
    assert followup.advise(anchored, run(is_anchored=True))[0].observations == pytest.approx(
        expected, rel=0.1
    )


def test_groups_are_advised_as_if_alone():
    parts = [CLOSE, table([3.0, 2.0, -5.0], se=[0.2] * 3), table([0.3, 0.0, -0.3], se=[0.3, 0.2, 0.1])]
    days = [date(2024, 5, 1)] * 4 + [date(2024, 5, 2)] * 3 + [None] * 3
    together = followup.advise(pa.concat_tables(parts).append_column("day", pa.array(days)), run("day"))
    alone = [followup.advise(part, run())[0] for part in parts]
    assert [asdict(one) | {"group": {}} for one in together] == [asdict(one) for one in alone]
    groups = [one["group"] for one in json.loads(json.dumps([asdict(one) for one in together]))]
    assert groups == [{"day": "2024-05-01"}, {"day": "2024-05-02"}, {"day": None}]


@pytest.mark.parametrize("groups", [1, 5_000])
def test_advice_on_a_million_items_stays_short(groups):
    count = 1_000_000
    scores = -np.sort(np.random.default_rng(0).normal(size=(groups, count // groups))).ravel()
    places, labels = np.arange(count) % (count // groups), np.arange(count) // (count // groups)
    advice = followup.advise(table(scores, rank=places + 1, item=places, shop=labels), run("shop", top_k=10))
    assert len(advice) == groups
    assert max(len(one.compare_next) for one in advice) == 10
    assert len(followup.describe(advice).splitlines()) <= 20


def test_names_cannot_steer_the_terminal():
    scores = CLOSE.set_column(1, "item", pa.array(["a", "\x1b[2Jb", "c" * 500, "d"]))
    text = followup.describe(followup.advise(scores, run()))
    assert "\\x1b[2Jb" in text and "\x1b" not in text and "c" * 50 not in text


def test_an_empty_run_gets_no_advice():
    assert followup.advise(CLOSE.slice(0, 0), run()) == []
