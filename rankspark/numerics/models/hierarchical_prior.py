"""A prior under which an item's score in a category is its overall score plus a normal deviation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from rankspark.core.typing import Flags, Floats, Ints
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.operators import Matrix
from rankspark.numerics.models.priors import Prior, split_gradient


@dataclass(frozen=True)
class Hierarchy:
    """The parameters are the items of all boards, and then those that all share."""

    parents: Ints
    """For each parameter, the same item's overall score. Any other parameter is its own parent."""
    pooled: Ints
    """Where each parameter of a fit without categories is."""

    @cached_property
    def in_category(self) -> Flags:
        return self.parents != np.arange(len(self.parents))

    @cached_property
    def ties(self) -> sparse.csr_array:
        """The Laplacian of the edges from items to their parents."""
        size = len(self.parents)
        to_parents = sparse.csr_array((np.ones(size), (np.arange(size), self.parents)), (size, size))
        deviations = sparse.eye_array(size) - to_parents
        return sparse.csr_array(deviations.T @ deviations)

    def place(self, pooled_values: Floats) -> Floats:
        values = np.zeros((len(self.parents), *pooled_values.shape[1:]))
        values[self.pooled] = pooled_values
        return values

    def sum_categories(self, values: Floats) -> Floats:
        """For each overall score, the sum over its categories."""
        own = (values.T * self.in_category).T
        return own - self.ties @ own


@dataclass(frozen=True)
class _Curvature(Matrix):
    hierarchy: Hierarchy
    of_pooled: Matrix
    precision: float

    @property
    def diagonal(self) -> Floats:
        return self.precision * self.hierarchy.ties.diagonal() + self.hierarchy.place(self.of_pooled.diagonal)

    def times(self, vectors: Floats) -> Floats:
        of_pooled = self.of_pooled.times(vectors[self.hierarchy.pooled])
        return self.precision * (self.hierarchy.ties @ vectors) + self.hierarchy.place(of_pooled)


@dataclass(frozen=True)
class HierarchicalPrior:
    """A `Prior`. Deviations have a variance of `noise` / `precision`."""

    hierarchy: Hierarchy
    of_pooled: Prior
    precision: float
    noise: float
    is_flat = False
    edges = None

    def gradient_parts(self, scores: Floats) -> tuple[Floats, Floats]:
        positive, negative = map(self.hierarchy.place, self.of_pooled.gradient_parts(self._pooled(scores)))
        up, down = split_gradient(-self.precision * (self.hierarchy.ties @ scores), self.precision)
        return positive + up, negative + down

    def curvature(self, scores: Floats) -> Matrix:
        return _Curvature(self.hierarchy, self.of_pooled.curvature(self._pooled(scores)), self.precision)

    def variance(self, scores: Floats) -> Matrix:
        of_pooled = self.of_pooled.variance(self._pooled(scores))
        return _Curvature(self.hierarchy, of_pooled, self.noise * self.precision)

    def prior_precisions(self, scores: Floats) -> Floats:
        return self.hierarchy.place(self.of_pooled.prior_precisions(self._pooled(scores)))

    def fix_gauge(self, scores: Floats, components: Partition) -> Floats:
        return scores

    def _pooled(self, scores: Floats) -> Floats:
        return scores[self.hierarchy.pooled]
