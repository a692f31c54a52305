"""One block of the pair-count matrix A, where A[i, j] says how often i beat j, and its kernels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rankspark.numerics.sweeps import Floats, Ints, Links, Piece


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

    @property
    def spans(self) -> tuple[slice, ...]:
        return self.winners, self.losers

    def arcs(self) -> tuple[Ints, Ints]:
        """Who beat whom."""
        rows = np.arange(self.winners.start, self.winners.stop, dtype=np.int32)
        return np.repeat(rows, np.diff(self.counts.indptr)), self.counts.indices + self.losers.start

    def links(self, worths: Floats) -> Iterator[Links]:
        """The walk's flow from each loser to its winner."""
        yield *self.arcs(), self.counts.data * worths[self.losers][self.counts.indices]

    def losses(self) -> Iterator[Piece]:
        yield self.losers, self.counts.T @ np.ones(self.counts.shape[0])

    def times(self, vectors: Floats) -> Iterator[Piece]:
        yield self.winners, self.counts @ vectors[self.losers]

    def times_with_probe(self, worths: Floats, probe: Floats) -> Iterator[Piece]:
        """SciPy multiplies by two vectors more than twice as fast as by a matrix of two columns."""
        mine = worths[self.losers]
        yield self.winners, np.column_stack([self.counts @ mine, self.counts @ (mine * probe[self.losers])])

    def transposed_times(self, vectors: Floats) -> Iterator[Piece]:
        yield self.losers, self.counts.T @ vectors[self.winners]

    def transposed_times_sparse(self, vectors: sparse.csr_array) -> Iterator[sparse.csr_array]:
        mine = vectors[self.winners]
        touched = np.flatnonzero(np.diff(mine.indptr))
        product = (self.counts[touched].T @ mine[touched]).tocoo()
        yield sparse.csr_array((product.data, (product.row + self.losers.start, product.col)), vectors.shape)
