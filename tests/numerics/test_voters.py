"""Errors that take each voter as one unit."""

import numpy as np
import pytest

from rankspark.numerics.contests import Contests
from rankspark.numerics.sampling import World
from tests.dense import Contest, Entry
from tests.numerics.contests import Fit, regression_from, regression_of


def votes(count, items, voters, taste, random):
    """Each voter has a view of each item, which strays from the truth (all equal) by `taste`."""
    views = dict(zip(voters, random.normal(0, taste, (len(voters), 12)), strict=True))
    for voter in random.choice(voters, count):
        pair = items(random)
        order = np.argsort(-views[voter][pair] - random.gumbel(size=2))
        yield Contest([Entry([pair[at]], place) for place, at in enumerate(order)], voter=voter)


@pytest.mark.parametrize("voters", [1, 2])
@pytest.mark.parametrize("taste", [0, 0.7])
def test_an_item_that_one_or_two_voters_saw_keeps_an_honest_error(voters, taste):
    random = np.random.default_rng(0)
    log = list(votes(8000, lambda random: random.choice(11, 2, replace=False), range(60), taste, random))
    log += votes(400, lambda random: [11, random.integers(11)], range(100, 100 + voters), taste, random)
    error = Fit(regression_of(log, cuts=3), by_voter=True).errors()[11]
    true_error = 11 / 12 * np.sqrt(4 / 400 + taste**2 / voters)
    assert 0.8 * true_error < error < 1.5 * true_error  # two voters who disagree rightly raise it


@pytest.mark.parametrize(
    ("taste", "by_voter", "covered"), [(0, False, 0.95), (0.6, True, 0.95), (0.6, False, 0.65)]
)
def test_planted_coefficients_are_covered_only_if_tastes_are_allowed_for(taste, by_voter, covered):
    planted, hits = np.array([0.5, -0.3, 0.1]), []
    for seed in range(100):
        contests = Contests(World(5, 2, seed=seed), tuple(planted), voters=80, taste=taste)
        found = Fit(regression_from(contests.draw(2500, np.random.default_rng(seed)), 5), by_voter=by_voter)
        hits += list(np.abs(found.centred[5:] - planted) < 1.96 * found.shared_errors())
    assert np.mean(hits) == pytest.approx(covered, abs=0.03 if covered > 0.9 else 0.15)
