"""Parameters that follow the scores in the vector: the coefficients of a design's other terms.

A coefficient has no prior and no level to set. To the solver, it is a component of its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rankspark.numerics.graph import Partition
from rankspark.numerics.matrices import Matrix
from rankspark.numerics.priors import Prior
from rankspark.numerics.sweeps import Floats, Kernel


def with_coefficients(components: Partition, count: int) -> Partition:
    return Partition(np.r_[components.labels, len(components) + np.arange(count)])


def _padded(values: Floats, size: int) -> Floats:
    return np.concatenate([values, np.zeros((size - len(values), *values.shape[1:]))])


@dataclass(frozen=True)
class _Corner:
    """A matrix over the items, with zeros for the coefficients."""

    matrix: Matrix
    items: int
    size: int

    @property
    def diagonal(self) -> Floats:
        return _padded(self.matrix.diagonal, self.size)

    def times(self, vectors: Floats) -> Floats:
        return _padded(self.matrix.times(vectors[: self.items]), self.size)

    def times_sparse(self, vectors: sparse.csr_array) -> sparse.csr_array:
        product = self.matrix.times_sparse(vectors[: self.items])
        product.resize(vectors.shape)
        return product


@dataclass(frozen=True)
class OnScoresAlone:
    """A `Prior` over all parameters, from one over the first `items`."""

    prior: Prior
    items: int

    @property
    def is_flat(self) -> bool:
        return self.prior.is_flat

    @property
    def links(self) -> Kernel | None:
        return self.prior.links

    def flows(self, scores: Floats) -> tuple[Floats, Floats]:
        gain, loss = self.prior.flows(scores[: self.items])
        return _padded(gain, len(scores)), _padded(loss, len(scores))

    def curvature(self, scores: Floats) -> Matrix:
        return _Corner(self.prior.curvature(scores[: self.items]), self.items, len(scores))

    def variance(self, scores: Floats) -> Matrix:
        return _Corner(self.prior.variance(scores[: self.items]), self.items, len(scores))

    def tethers(self, scores: Floats) -> Floats:
        return _padded(self.prior.tethers(scores[: self.items]), len(scores))

    def levelled(self, scores: Floats, components: Partition) -> Floats:
        levelled = self.prior.levelled(scores[: self.items], Partition(components.labels[: self.items]))
        return np.r_[levelled, scores[self.items :]]
