"""Matrices over all items, which are applied to vectors and never assembled."""

from dataclasses import dataclass
from typing import Protocol

from scipy import sparse

from rankspark.core.typing import Floats


class Matrix(Protocol):
    @property
    def diagonal(self) -> Floats: ...

    def times(self, vectors: Floats) -> Floats:
        """The product with each column."""

    def times_sparse(self, vectors: sparse.csr_array) -> sparse.csr_array:
        """The same for columns that are nearly all zero, at a cost that follows the items that they touch.

        This default saves nothing. It serves a matrix that spreads any column over nearly all items.
        """
        return sparse.csr_array(self.times(vectors.toarray()))


@dataclass(frozen=True)
class Diagonal:
    diagonal: Floats

    def times(self, vectors: Floats) -> Floats:
        return self.diagonal[:, None] * vectors

    def times_sparse(self, vectors: sparse.csr_array) -> sparse.csr_array:
        return sparse.diags_array(self.diagonal) @ vectors
