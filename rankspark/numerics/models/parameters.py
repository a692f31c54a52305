"""The vector of parameters: the items' scores, then each factor's levels, then the effects' coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from rankspark.core.typing import Floats, Ints
from rankspark.numerics.data.graph import Centring, Partition
from rankspark.numerics.data.operators import Matrix
from rankspark.numerics.data.sweeps import Kernel
from rankspark.numerics.models.design import Design, Effects, Levels, Members, OwnItem, Term
from rankspark.numerics.models.priors import Prior


@dataclass(frozen=True)
class Parameters:
    """A *family* is the scores, or one factor's levels. The *global* parameters are all but the scores."""

    items: int
    factors: tuple[int, ...] = ()
    """How many levels each has."""
    effects: int = 0
    has_teams: bool = False
    has_extra_member: bool = False
    """Whether teams differ in size. A team's size is then one more effect, after the others."""

    @property
    def families(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate([0, self.items, *self.factors]))]

    @property
    def levels(self) -> slice:
        return slice(self.items, self.items + sum(self.factors))

    @property
    def coefficients(self) -> slice:
        return slice(self.levels.stop, self.size)

    @property
    def size(self) -> int:
        return self.levels.stop + self.effects + self.has_extra_member

    @property
    def is_plain(self) -> bool:
        """Whether every strength is just one item's score."""
        return self == Parameters(self.items)

    @property
    def design(self) -> Design:
        terms: list[Term] = [Members() if self.has_teams else OwnItem()]
        if self.factors:
            terms.append(Levels(self.levels.start, self.levels.stop))
        if self.size > self.levels.stop:
            terms.append(Effects(self.levels.stop, self.size))
        return Design(tuple(terms))

    def centred(self, vector: Floats, centring: Centring) -> Floats:
        """As users see them. What centring takes from every member's score goes to `extra_member`."""
        centred, scores = vector.copy(), vector[: self.items]
        centred[: self.items] = centring.centred(scores)
        for factor in self.families[1:]:
            centred[factor] -= vector[factor].mean()
        if self.has_extra_member:
            centred[-1] += scores @ centring.weights / len(centring.groups)
        return centred

    def contrasts(self, chosen: Ints, centring: Centring) -> Floats:
        """For each of these parameters, the column whose product with a vector is its centred value."""
        columns = np.zeros((self.size, len(chosen)))
        columns[chosen, np.arange(len(chosen))] = 1
        for factor in self.families[1:]:
            columns[factor] -= columns[factor].mean(axis=0)
        if self.has_extra_member:
            columns[: self.items] = np.outer(centring.weights / len(centring.groups), columns[-1])
        return columns


@dataclass(frozen=True)
class _BlockDiagonal(Matrix):
    parts: Sequence[tuple[slice, Matrix]]

    @property
    def diagonal(self) -> Floats:
        return np.concatenate([matrix.diagonal for _, matrix in self.parts])

    def times(self, vectors: Floats) -> Floats:
        return np.concatenate([matrix.times(vectors[span]) for span, matrix in self.parts])


@dataclass(frozen=True)
class Priors:
    """A `Prior` over all parameters, from one for each slice of them. The first is that of the scores."""

    parts: Sequence[tuple[slice, Prior]]

    @property
    def is_flat(self) -> bool:
        return self.parts[0][1].is_flat

    @property
    def edges(self) -> Kernel | None:
        return self.parts[0][1].edges

    def gradient_parts(self, scores: Floats) -> tuple[Floats, Floats]:
        positives, negatives = zip(
            *(prior.gradient_parts(scores[span]) for span, prior in self.parts), strict=True
        )
        return np.concatenate(positives), np.concatenate(negatives)

    def curvature(self, scores: Floats) -> Matrix:
        return _BlockDiagonal([(span, prior.curvature(scores[span])) for span, prior in self.parts])

    def variance(self, scores: Floats) -> Matrix:
        return _BlockDiagonal([(span, prior.variance(scores[span])) for span, prior in self.parts])

    def prior_precisions(self, scores: Floats) -> Floats:
        return np.concatenate([prior.prior_precisions(scores[span]) for span, prior in self.parts])

    def fix_gauge(self, scores: Floats, components: Partition) -> Floats:
        span, prior = self.parts[0]
        return np.r_[prior.fix_gauge(scores[span], components), scores[span.stop :]]
