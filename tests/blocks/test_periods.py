"""Periods that share the whole log's blocks."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rankspark
from rankspark.blocks.periods import PeriodBlocks
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.mixing import PairGraph
from rankspark.numerics.data.pair_block import PairBlock
from rankspark.numerics.data.sweeps import LocalBlocks, VectorAccumulator


def tiled(by_stretch, cuts):
    """Each stretch's part of a tile starts at its first loser, as an assembled one does."""

    def part(counts, rows, columns):
        first = columns.start + counts[rows, columns].any(axis=0).argmax()
        return PairBlock(rows, own := slice(first, columns.stop), sparse.csr_array(counts[rows, own]))

    spans = list(map(slice, cuts[:-1], cuts[1:]))
    tiles = [(rows, columns) for rows in spans for columns in spans]
    return LocalBlocks(
        [
            {stretch: part(counts, *tile) for stretch, counts in enumerate(by_stretch) if counts[tile].any()}
            for tile in tiles
        ]
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_period_multiplies_as_the_sum_of_its_stretches_without_the_items_that_it_lacks(seed):
    rng = np.random.default_rng(seed)
    active = rng.random((4, 12)) < 0.4
    by_stretch = rng.poisson(2.0, (4, 12, 12)) * (active[:, :, None] & active[:, None, :]) * 1.0
    stretches = range(first := rng.integers(3), first + 2)
    has = active[stretches].any(axis=0)
    expected, vector = by_stretch[stretches].sum(axis=0)[has][:, has], rng.random(has.sum())
    blocks = PeriodBlocks(tiled(by_stretch, [0, 1, 7, 12]), stretches, np.r_[0, np.cumsum(has)])
    for kernel, matrix in ((PairBlock.times, expected), (PairBlock.transposed_times, expected.T)):
        found = blocks.sweep(kernel, VectorAccumulator(len(vector)), vector)
        np.testing.assert_allclose(found, matrix @ vector)


def test_an_opponent_met_in_every_stretch_counts_once():
    ring = np.roll(np.eye(8), 1, axis=1) + np.roll(np.eye(8), 2, axis=1)
    graph = PairGraph.of(PeriodBlocks(tiled([ring] * 5, [0, 3, 8]), range(5), None), Partition.whole(8))
    assert graph.has_opponents(2)
    assert not graph.has_opponents(3)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="growing"),
        pytest.param(
            {"window": "2d", "weight": "trust", "group_by": "league", "intervals": True},
            id="window",
            marks=pytest.mark.slow,
        ),
        pytest.param({"half_life": "1d"}, id="decay", marks=pytest.mark.slow),
    ],
)
def test_a_history_on_the_executors_equals_that_on_the_driver_while_items_come_and_go(spark, options):
    rng = np.random.default_rng(0)
    days = rng.integers(4, size=900)
    names = rng.permutation([f"player {letter}" for letter in "abcdefghijkl"])
    log = pd.DataFrame(
        {
            "ranking": [
                "{} > {} {} {}".format(*three[:2], rng.choice([">", "="]), three[2])
                for three in (rng.choice(names[2 * day :][:6], 3, replace=False) for day in days)
            ],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "trust": rng.uniform(0.5, 2, len(days)),
            "league": rng.choice(["east", "west"], len(days)),
        }
    )
    options = {"time": "day", "every": "1d", "method": "rank-centrality", **options}
    shared, apart = (
        rankspark.history(log, solve_on=place, **options).to_pandas() for place in ("executors", "driver")
    )
    assert shared["as_of"].nunique() == 4
    pd.testing.assert_frame_equal(shared, apart, atol=2e-6)
