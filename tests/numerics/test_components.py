"""Components, found block by block, against SciPy's search of the whole graph."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rankspark.numerics import graph
from tests.numerics.logs import pair_blocks, seeded


def components_from_neighbours(blocks, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graph, "_MANY_ITEMS", 0)
        return graph.components(blocks, graph.Partition.whole(size)).labels


@seeded
@given(size=st.integers(2, 200), arcs=st.integers(1, 400), cuts=st.integers(1, 4), seed=st.integers(0, 999))
def test_starting_from_neighbours_finds_the_same_components(size, arcs, cuts, seed):
    winners, losers = np.random.default_rng(seed).integers(size, size=(2, arcs))
    found = components_from_neighbours(pair_blocks(size, winners, losers, np.ones(arcs), cuts), size)
    _, expected = connected_components(sparse.coo_array((np.ones(arcs), (winners, losers)), (size, size)))
    assert np.array_equal(found[:, None] == found, expected[:, None] == expected)


def test_a_well_mixed_log_takes_one_pass():
    winners, losers = np.random.default_rng(0).integers(5000, size=(2, 100_000))
    blocks = pair_blocks(5000, winners, losers, np.ones(len(winners)), cuts=2)
    assert not components_from_neighbours(blocks, 5000).any()
    assert blocks.passes == 1
