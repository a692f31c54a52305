"""The block layer's tasks, without Spark."""

import pickle
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from rankspark.blocks import layout, scratch
from rankspark.dataset import chunks
from rankspark.dataset.selection import Selection
from rankspark.dataset.stats import DatasetStats, compute_stats
from rankspark.dataset.vocabulary import Vocabulary
from rankspark.numerics.data.pair_block import PairBlock
from rankspark.numerics.data.sweeps import VectorAccumulator
from rankspark.numerics.simulation.sampling import SimulationDesign
from rankspark.spark.blobs import BLOB_BYTES, blobs_in, join_blobs, split_blobs
from rankspark.spark.tasks import accumulate, deserialize, serialize, spool

ITEMS = 400
RANKINGS = SimulationDesign(ITEMS, 2, "zipf").rankings(20_000, np.random.default_rng(0))


@pytest.fixture
def packed():
    columns = {
        "items": RANKINGS.tolist(),
        "pairs": [[1]] * len(RANKINGS),
        "remark": pa.nulls(len(RANKINGS), "string"),
    }
    return list(chunks.pack(pa.table(columns).to_batches(1000), size=5000))


def test_statistics_can_be_merged_in_any_order(packed):
    stats = DatasetStats()
    for piece in compute_stats(packed, Selection()):
        stats.add(piece)
        stats.result()
    assert stats.items.sort_by("key")["observations"].to_pylist() == np.bincount(RANKINGS.ravel()).tolist()


def test_large_statistics_travel_in_small_parts(packed):
    counted = DatasetStats()
    for piece in compute_stats(packed, Selection()):
        counted.add(piece)
    replies = [serialize(*part) for part in counted.parts(most_bytes=2000)]
    assert max(reply.nbytes for reply in replies) < 4000 < 32 * ITEMS
    stats = DatasetStats()
    for _, part in deserialize(replies):
        stats.add(part)
    assert stats.result().totals.observations == len(RANKINGS)
    assert stats.items.sort_by("key")["observations"].to_pylist() == np.bincount(RANKINGS.ravel()).tolist()


@pytest.mark.parametrize(("widest", "count"), [(ITEMS, 4), (150, 18)])
def test_blocks_tile_the_matrix(packed, widest, count):
    tiling = layout.PairLayout.balanced(np.bincount(RANKINGS[:, 0], minlength=ITEMS), count, widest)
    tiling = replace(tiling, fragment_entries=100)
    fragments = {}
    for block, fragment in deserialize(
        scratch.cut_fragments(
            packed, Selection(), lambda: Vocabulary.of(pa.array(range(ITEMS))), tiling, range(count)
        )
    ):
        fragments.setdefault(block, []).append(fragment)
    assert max(len(cells) for each in fragments.values() for cells, _ in each) <= 100
    blocks = [tiling.assemble(*block) for block in fragments.items()]
    found, expected = np.zeros((2, ITEMS, ITEMS))
    np.add.at(expected, tuple(RANKINGS.T), 1)
    for block in blocks:
        found[block.winners, block.losers] += block.counts.toarray()
    np.testing.assert_array_equal(found, expected)
    sizes = [block.counts.nnz for block in blocks]
    assert len(sizes) == count
    assert max(sizes) < 1.6 * np.mean(sizes)


@pytest.mark.parametrize("size", [32_768, 32_769, 3_000_000])
def test_cells_of_any_width_keep_the_last_row_and_column(size):
    pairs = [[size - 1, size - 2], [0, size - 1], [size - 1, 0]]
    sides = {"winners": [[0]] * 3, "losers": [[1]] * 3}
    chunk = chunks.Chunk(pa.table({"items": pairs, **sides}), pa.table({"key": np.arange(size)}))
    tiling = layout.PairLayout(np.array([0, size]), 1)
    [(_, fragment)] = tiling.fragments(Selection().of(chunk), np.arange(size, dtype=np.int32))
    assert sorted(np.transpose(tiling.assemble(0, [fragment]).arcs()).tolist()) == sorted(pairs)


@pytest.mark.parametrize("in_memory", [50_000, 10**9])
def test_no_reply_leaves_before_the_input_has_ended(packed, in_memory):
    arriving = iter(packed)
    replies = spool(lambda batches: batches, in_memory)(arriving)
    first = next(replies)
    assert next(arriving, None) is None
    assert [first, *replies] == packed


@pytest.mark.parametrize(("size", "merged"), [(30, True), (4000, False)])
def test_a_large_block_merges_its_pairs_only_when_many_repeat(size, merged):
    winners, losers = np.random.default_rng(0).integers(size, size=(2, 1_100_000), dtype=np.int32)
    distinct, repeats = np.unique(winners * size + losers, return_counts=True)
    cells = winners << (size - 1).bit_length() | losers
    block = layout.PairLayout(np.array([0, size]), 1).assemble(0, [(cells, None)])
    assert block.counts.nnz == (len(distinct) if merged else len(winners))
    assert not (block.counts - sparse.csr_array((repeats, np.divmod(distinct, size)))).count_nonzero()


def test_a_cached_chunk_is_cut_into_small_blobs_and_comes_back_whole(packed):
    small = next(chunks.unpack(packed))
    [whole] = replace(small, rows=pa.concat_tables([small.rows] * 250).combine_chunks()).as_batches(
        whole=True
    )
    [chunk] = chunks.unpack([whole])
    pieces = list(chunk.as_batches(whole=False))
    assert max(piece.nbytes for piece in pieces) < BLOB_BYTES + 100 < whole.nbytes / 2
    assert list(chunks.unpack(pieces * 2, verify=True)) == [chunk, chunk]
    assert list(chunk.as_batches(whole=True)) == [whole]
    with pytest.raises(ValueError, match="cut short"):
        list(chunks.unpack(pieces[:-1]))


def test_fragments_of_whole_observations_stay_small_and_lose_nothing(packed):
    two = layout.RankingLayout(2, fragment_entries=100)
    cut = scratch.cut_fragments(
        packed, Selection(), lambda: Vocabulary.of(pa.array(range(ITEMS))), two, [0, 1]
    )
    fragments = [fragment for _, fragment in deserialize(cut)]
    assert max(sum(slab.items.size for slab in fragment) for fragment in fragments) <= 200
    assert sum(slab.weight.sum() for fragment in fragments for slab in fragment) == len(RANKINGS)


@pytest.mark.parametrize(("count", "bytes_per_pair"), [(1.0, 4), (0.5, 12)])
def test_a_block_of_single_wins_is_stored_without_its_counts(count, bytes_per_pair):
    winners, losers = np.divmod(np.arange(0, 90_000, 3, dtype=np.int32), 300)
    block = PairBlock.of(300, winners, losers, np.full(len(winners), count))
    stored = pickle.dumps(block)
    assert len(stored) // len(winners) == bytes_per_pair
    assert np.array_equal(pickle.loads(stored).counts.toarray(), block.counts.toarray())


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary()])
def test_blobs_are_read_from_any_slice_of_a_column(kind):
    values = [b"first", b"", b"\0third", b"4"]
    column = pa.array(values, kind)
    for start in range(len(values) + 1):
        for stop in range(start, len(values) + 1):
            assert [blob.to_pybytes() for blob in blobs_in(column[start:stop])] == values[start:stop]


@pytest.mark.parametrize("shape", [(700_001,), (200_001, 3), (50_001, 2, 3)])
@pytest.mark.parametrize("filled", [0.01, 0.9])
def test_a_long_vector_returns_whole_in_small_parts(shape, filled):
    random = np.random.default_rng(0)
    values = random.random(shape) * (random.random(shape) < filled)
    parts = list(accumulate([(slice(0, len(values)), values)], VectorAccumulator(*shape)))
    received = VectorAccumulator(*shape)
    for _, piece in deserialize(parts):
        received.add(piece)
    assert max(part.nbytes for part in parts) < BLOB_BYTES
    assert np.array_equal(received.result(), values)


def test_replies_reach_the_driver_in_slices_small_enough_for_any_batch():
    contents = [np.arange(size) for size in (0, 100_000, 5)]
    slices = list(split_blobs(serialize(number, content) for number, content in enumerate(contents)))
    rows = [row for batch in slices for row in zip(batch[0].to_pylist(), blobs_in(batch[1]), strict=True)]
    assert max(len(blob) for _, blob in rows) * 10_000 < 2**30
    assert [(number, pickle.loads(blob).tolist()) for number, blob in join_blobs(rows)] == [
        (number, content.tolist()) for number, content in enumerate(contents)
    ]
