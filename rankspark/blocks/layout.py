"""How chunks are cut into fragments, which one shuffle carries to be joined into blocks.

Pair counts are tiled. Rows are cut so that each stripe holds about as many non-zeros, so a popular item
gets a thin stripe; columns are cut when a whole vector would not stay in the processor's cache.

                    losers 0-3   losers 4-7
    winner  0      [ block 0   |  block 1  ]    a popular item
    winners 1-4    [ block 2   |  block 3  ]
    winners 5-7    [ block 4   |  block 5  ]

Whole observations are dealt to blocks by a hash of their outcome, so that identical ones meet and merge.
If they have voters, they are dealt by voter, so that one block holds all that a voter said.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from rankspark.core.fields import LOSERS, VOTER_KEY, WINNERS
from rankspark.core.typing import Floats, Ints
from rankspark.dataset.chunks import Chunk
from rankspark.dataset.selection import GlobalParameters, Selected, Selection
from rankspark.dataset.vocabulary import Vocabulary, positions_of
from rankspark.numerics.data.pair_block import PairBlock
from rankspark.numerics.data.ranking_block import RankingBlock
from rankspark.numerics.data.slabs import Slab, cap_voters
from rankspark.spark.blobs import BLOB_BYTES

_WIDEST_BLOCK = 1 << 19
"""So many worths stay in the processor's cache, which halves the time of a product."""
_FRAGMENT_ENTRIES = BLOB_BYTES // 10
_LARGE_BLOCK = 1_000_000
_SAMPLED_ROWS = 200
PairFragment = tuple[Ints, Floats | None]
"""Cells of a block, each a row and a column in one integer; and their counts, unless all are 1."""


class Layout(Protocol):
    @property
    def count(self) -> int:
        """Of blocks."""

    def fragments(self, selected: Selected, vocabulary: Ints) -> Iterator[tuple[int, Any]]:
        """A chunk's share of each block, by the block's number. `vocabulary` maps its keys to items."""

    def assemble(self, block: int, fragments: Sequence[Any]) -> Any: ...


def cut_chunk(
    chunk: Chunk, selection: Selection, vocabulary: Vocabulary, layout: Layout
) -> Iterator[tuple[int, Any]]:
    if len(selected := selection.of(chunk)):
        yield from layout.fragments(selected, vocabulary(selected.chunk.keys["key"]))


def _deal(blocks: Ints, count: int, columns: Sequence[Any], most: int) -> Iterator[tuple[int, list[Any]]]:
    """Each block's rows of these columns, a fragment of at `most` so many at a time.

    They are picked from one slice after another. Picked from whole columns, each would miss the cache.
    """
    waiting: defaultdict[int, list[list[Any]]] = defaultdict(list)
    sizes: Counter[int] = Counter()

    def concatenate(block: int) -> tuple[int, list[Any]]:
        del sizes[block]
        return block, [np.concatenate(pieces) for pieces in zip(*waiting.pop(block), strict=True)]

    length = max(most * 5 // 8, count * most // 100)  # few rows for each block would not repay the calls
    for rows in (slice(start, start + length) for start in range(0, len(blocks), length)):
        for block, members in positions_of(blocks[rows], count, most):
            if sizes[block] + len(members) > most:
                yield concatenate(block)
            waiting[block].append([column[rows][members] for column in columns])
            sizes[block] += len(members)
    yield from map(concatenate, list(waiting))


def _is_worth_merging(counts: sparse.csr_array, winners: Ints) -> bool:
    """Merging repeats takes a sort, so a large block in which a sample finds few keeps them apart."""
    if counts.nnz <= _LARGE_BLOCK:
        return True
    sample = counts[np.unique(winners[:: counts.nnz // _SAMPLED_ROWS])]
    listed = sample.nnz
    sample.sum_duplicates()
    return sample.nnz <= 0.9 * listed


@dataclass(frozen=True)
class PairLayout:
    row_bounds: Ints
    columns: int
    fragment_entries: int = _FRAGMENT_ENTRIES

    @classmethod
    def balanced(cls, wins: Floats, blocks: int, widest: int = _WIDEST_BLOCK) -> "PairLayout":
        size = len(wins)
        columns = min(math.ceil(size / widest), math.isqrt(blocks))
        load = np.cumsum(np.minimum(wins, size) + 1e-9)  # a row has no more non-zeros than there are items
        stripes = math.ceil(blocks / columns)
        cuts = np.searchsorted(load, load[-1] * np.arange(1, stripes) / stripes) + 1
        return cls(np.unique(np.r_[0, cuts, size]), columns)

    @property
    def count(self) -> int:
        return (len(self.row_bounds) - 1) * self.columns

    @property
    def _width(self) -> int:
        return math.ceil(self.row_bounds[-1] / self.columns)

    @property
    def _column_bits(self) -> int:
        return (self._width - 1).bit_length()

    def _corner(self, block: int) -> tuple[slice, int]:
        """Its rows, and its first column."""
        stripe, column = divmod(block, self.columns)
        return slice(*self.row_bounds[stripe : stripe + 2].tolist()), column * self._width

    def _cells(self, block: int, winners: Ints, losers: Ints) -> Ints:
        """Most blocks need only 32 bits for a cell, which halves the shuffle."""
        rows, first_column = self._corner(block)
        is_narrow = (rows.stop - rows.start) << self._column_bits <= 1 << 31
        cells = (winners - rows.start).astype(np.int32 if is_narrow else np.int64, copy=False)
        cells <<= self._column_bits
        cells |= losers - first_column
        return cells

    def fragments(self, selected: Selected, vocabulary: Ints) -> Iterator[tuple[int, PairFragment]]:
        counts, keys = selected.pair_counts(), len(vocabulary)
        sides = selected.pair_entries(WINNERS), selected.pair_entries(LOSERS)
        if keys**2 <= len(sides[0]):  # few items: summing first leaves little to shuffle
            sums = np.bincount(
                selected.items[sides[0]].astype(np.intp) * keys + selected.items[sides[1]], counts
            )
            pairs = np.flatnonzero(sums)
            winners, losers, counts = (
                vocabulary[pairs // keys],
                vocabulary[pairs % keys],
                sums[pairs].astype(float),
            )
        else:
            items = vocabulary[selected.items]
            winners, losers = items[sides[0]], items[sides[1]]
        if self.count == 1:
            yield 0, (self._cells(0, winners, losers), counts)
            return
        firsts = np.arange(0, self.count, self.columns, dtype=np.min_scalar_type(self.count))
        blocks = np.repeat(firsts, np.diff(self.row_bounds))[winners]
        if self.columns > 1:
            blocks += (losers // self._width).astype(blocks.dtype)
        columns = [winners, losers] if counts is None else [winners, losers, counts]
        for block, (won, lost, *counted) in _deal(blocks, self.count, columns, self.fragment_entries):
            yield block, (self._cells(block, won, lost), counted[0] if counted else None)

    def assemble(self, block: int, fragments: Sequence[PairFragment]) -> PairBlock:
        rows, first_column = self._corner(block)
        cells = np.concatenate([cells for cells, _ in fragments])
        winners, losers = (np.empty(len(cells), np.int32) for _ in range(2))
        np.right_shift(cells, self._column_bits, out=winners, casting="unsafe")
        np.bitwise_and(cells, (1 << self._column_bits) - 1, out=losers, casting="unsafe")
        del cells  # before the matrix takes its memory
        lowest = int(losers.min())
        columns = slice(first_column + lowest, first_column + int(losers.max()) + 1)
        losers -= lowest
        shape = rows.stop - rows.start, columns.stop - columns.start
        values = [np.ones(len(own), bool) if counts is None else counts for own, counts in fragments]
        pairs = sparse.coo_array((np.concatenate(values), (winners, losers)), shape)
        pairs.has_canonical_format = True  # or SciPy would merge the repeats now
        counts = pairs.tocsr()
        if _is_worth_merging(counts, winners):
            counts.data = counts.data.astype(float, copy=False)
            counts.sum_duplicates()
        elif counts.dtype == bool:
            return PairBlock.of_single_wins(rows, columns, counts.indices, counts.indptr)
        return PairBlock(rows, columns, counts)


@dataclass(frozen=True)
class RankingLayout:
    count: int
    global_parameters: GlobalParameters = field(default_factory=GlobalParameters)
    max_per_voter: int | None = None
    fragment_entries: int = _FRAGMENT_ENTRIES

    def fragments(self, selected: Selected, vocabulary: Ints) -> Iterator[tuple[int, list[Slab]]]:
        dealt: dict[int, list[Slab]] = {}
        entries: Counter[int] = Counter()
        is_capped = self.max_per_voter is not None
        for slab in selected.slabs(vocabulary, self.global_parameters, with_counts=is_capped):
            slab = slab if is_capped else slab.merged()  # merging would lose the counts
            if self.count == 1:
                dealt.setdefault(0, []).append(slab)
                continue
            hashes = (
                slab.carried[VOTER_KEY]
                if VOTER_KEY in slab.carried
                else (slab.fingerprints() >> 33).astype(np.int64)
            )
            most = math.ceil(self.fragment_entries / slab.width)
            for block, members in positions_of(hashes % self.count, self.count, most):
                dealt.setdefault(block, []).append(slab[members])
                entries[block] += len(members) * slab.width
                if entries[block] >= self.fragment_entries:
                    yield block, dealt.pop(block)
                    del entries[block]
        yield from dealt.items()

    def assemble(self, block: int, fragments: Sequence[list[Slab]]) -> RankingBlock:
        slabs = [slab for fragment in fragments for slab in fragment]
        return RankingBlock.of(cap_voters(slabs, self.max_per_voter) if self.max_per_voter else slabs)
