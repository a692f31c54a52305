"""One block of the pair-count matrix A, where A[i, j] says how often i beat j, and its kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from rankspark.core.typing import Floats, Ints
from rankspark.numerics.data.sweeps import Edges, Kernel, Piece


@lru_cache(maxsize=2)
def _shared_ones(size: int) -> Floats:
    ones = np.ones(size)
    ones.flags.writeable = False
    return ones


@dataclass(frozen=True)
class PairBlock:
    """The counts of a range of winners against a range of losers."""

    winners: slice
    losers: slice
    counts: sparse.csr_array

    @classmethod
    def of(cls, size: int, winners: Ints, losers: Ints, counts: Floats) -> "PairBlock":
        """A whole matrix as one block."""
        everyone = slice(0, size)
        return cls(everyone, everyone, sparse.csr_array((counts, (winners, losers)), shape=(size, size)))

    @classmethod
    def of_single_wins(cls, winners: slice, losers: slice, indices: Ints, indptr: Ints) -> "PairBlock":
        """Every entry is 1, so all such blocks share one array of counts."""
        ones = _shared_ones(1 << (len(indices) - 1).bit_length())[: len(indices)]
        shape = winners.stop - winners.start, losers.stop - losers.start
        return cls(winners, losers, sparse.csr_array((ones, indices, indptr), shape))

    def __reduce__(self) -> tuple[Any, ...]:
        """Without its ones, a block takes a third of the disk."""
        counts = self.counts
        if np.all(counts.data == 1):
            return self.of_single_wins, (self.winners, self.losers, counts.indices, counts.indptr)
        return PairBlock, (self.winners, self.losers, counts)

    @classmethod
    def joined(cls, parts: Sequence["PairBlock"]) -> Iterator["PairBlock"]:
        """The sum of blocks that have the same winners, if there are any."""
        if parts:
            losers = slice(min(part.losers.start for part in parts), max(part.losers.stop for part in parts))
            rows, columns = map(np.concatenate, zip(*(part.arcs() for part in parts), strict=True))
            counts, winners = np.concatenate([part.counts.data for part in parts]), parts[0].winners
            cells = rows - winners.start, columns - losers.start
            shape = winners.stop - winners.start, losers.stop - losers.start
            yield cls(winners, losers, sparse.csr_array((counts, cells), shape))

    def renumbered(self, numbers: Ints) -> "PairBlock":
        """Without some items that it has no pair of. `numbers[i]` counts the items below i that stay."""
        rows, columns = (numbers[span.start : span.stop + 1] for span in self.spans)
        indptr = self.counts.indptr[np.r_[np.diff(rows) > 0, True]]
        indices = (columns - columns[0]).take(self.counts.indices)
        winners, losers = (slice(int(own[0]), int(own[-1])) for own in (rows, columns))
        shape = winners.stop - winners.start, losers.stop - losers.start
        return PairBlock(winners, losers, sparse.csr_array((self.counts.data, indices, indptr), shape))

    @property
    def spans(self) -> tuple[slice, ...]:
        return self.winners, self.losers

    def arcs(self) -> tuple[Ints, Ints]:
        """Who beat whom."""
        rows = np.arange(self.winners.start, self.winners.stop, dtype=np.int32)
        return np.repeat(rows, np.diff(self.counts.indptr)), self.counts.indices + self.losers.start

    def edges(self, scores: Floats) -> Iterator[Edges]:
        """The walk's flow from each loser to its winner."""
        yield *self.arcs(), self.counts.data * np.exp(scores[self.losers])[self.counts.indices]

    def losses(self) -> Iterator[Piece]:
        yield self.losers, self.counts.T @ np.ones(self.counts.shape[0])

    def times(self, vectors: Floats) -> Iterator[Piece]:
        yield self.winners, self.counts @ vectors[self.losers]

    def times_with_vector(self, worths: Floats, vector: Floats) -> Iterator[Piece]:
        """SciPy multiplies by two vectors more than twice as fast as by a matrix of two columns."""
        mine = worths[self.losers]
        yield self.winners, np.column_stack([self.counts @ mine, self.counts @ (mine * vector[self.losers])])

    def transposed_times(self, vectors: Floats) -> Iterator[Piece]:
        yield self.losers, self.counts.T @ vectors[self.winners]

    def transposed_times_sparse(self, vectors: sparse.csr_array) -> Iterator[sparse.csr_array]:
        mine = vectors[self.winners]
        touched = np.flatnonzero(np.diff(mine.indptr))
        product = (self.counts[touched].T @ mine[touched]).tocoo()
        yield sparse.csr_array((product.data, (product.row + self.losers.start, product.col)), vectors.shape)


@dataclass(frozen=True)
class NonAdditive:
    """Marks a kernel that would give another total if a pair's count were split among blocks."""

    kernel: Kernel

    def __call__(self, block: PairBlock, *vectors: Any) -> Any:
        return self.kernel(block, *vectors)
