"""Observations that share a voter. Each voter's lie in one block, so no voter ever reaches the driver.

A *contribution* is one voter's share of one parameter's gradient.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse

from rankspark.core.fields import VOTER_KEY
from rankspark.core.typing import Floats, Ints
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.operators import Matrix
from rankspark.numerics.data.ranking_block import RankingBlock
from rankspark.numerics.data.sweeps import Blocks, Piece, Sum, VectorAccumulator, whole
from rankspark.numerics.models.design import Design
from rankspark.numerics.models.parameters import Parameters

_FEW_VOTERS = 10
"""So few voters may agree by chance. Up to this many, an error is at least what the model would give."""
_INFORMATIVE = 0.5, 5.0
"""Below the first, in information, a contribution is a vote or two and shows no random effect.

None counts beyond the second.
"""
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class _Contributions:
    """A block's contributions, with a row for each of its voters and a column for each parameter."""

    voters: Ints
    gradient: sparse.csr_array
    information: Floats
    variance: Floats
    """The last two are the model's, for the stored cells of `gradient`.

    Those of coefficients mean nothing.
    """

    @classmethod
    def of(cls, block: RankingBlock, point: Floats, design: Design, groups: Ints | None = None) -> Self:
        """Given the items' `groups`, a voter counts as someone else in each."""
        keys, observations, parameters, values, seen = [], [], [], [], 0
        for at, _ in design.stages(block, point):
            slab = at.slab
            keys.append(
                slab.carried[VOTER_KEY] + (0 if groups is None else groups[block.span][slab.items[0]])
            )
            grids = at.gradient(), at.diagonal(at.information_rates()), at.diagonal(at.variance_rates())
            for term in design.terms:
                shares = [term.shares(slab, grid) for grid in grids]
                rows = shares[0][0]
                observations.append(np.broadcast_to(seen + np.arange(len(slab)), rows.shape)[rows >= 0])
                parameters.append(rows[rows >= 0] + term.span(block).start)
                values.append([share[rows >= 0] for _, share in shares])
            seen += len(slab)
        voters, owners = np.unique(np.concatenate(keys), return_inverse=True)
        size = point.shape[0]
        contributions = owners[np.concatenate(observations)] * size + np.concatenate(parameters)
        contributions, numbers = np.unique(contributions, return_inverse=True)
        gradient, information, variance = (
            Partition(numbers).sums(np.concatenate(each)) for each in zip(*values, strict=True)
        )
        starts = np.searchsorted(contributions, np.arange(len(voters) + 1) * size)
        return cls(
            voters,
            sparse.csr_array((gradient, contributions % size, starts), (len(voters), size)),
            information,
            variance,
        )


def _times(
    block: RankingBlock, point: Floats, vectors: Floats, groups: Ints | None, *, design: Design
) -> Iterator[Piece]:
    """Σ g gᵀ over the voters' gradients g, times the vectors."""
    gradient, vectors = _Contributions.of(block, point, design, groups).gradient, whole(vectors)
    step = max(1, _VALUES_AT_ONCE // vectors.shape[1])
    for some in (gradient[start : start + step] for start in range(0, gradient.shape[0], step)):
        yield slice(0, len(vectors)), some.T @ (some @ vectors)


def _squares(block: RankingBlock, point: Floats, *, design: Design) -> Iterator[Piece]:
    """For each parameter, the sums of its contributions' squared gradient and squared information.

    One more row counts the voters.
    """
    contributions, size = _Contributions.of(block, point, design), point.shape[0]
    columns = contributions.gradient.indices
    measures = (contributions.gradient.data, contributions.information)
    yield slice(0, size), np.column_stack([np.bincount(columns, each**2, size) for each in measures])
    yield slice(size, size + 1), np.full((1, 2), len(contributions.voters))


def _random_effect_moments(
    block: RankingBlock, point: Floats, hessian_diagonal: Floats, *, design: Design, items: int, untied: float
) -> Iterator[Floats]:
    """The contributions' variance beyond the model's, and what a random effect of variance 1 would add."""
    contributions = _Contributions.of(block, point, design)
    worth = contributions.information**2 / (contributions.variance + 1e-300)
    told = (contributions.gradient.indices < items) & (worth > _INFORMATIVE[0])
    weight, information = np.minimum(worth[told], _INFORMATIVE[1]), contributions.information[told]
    visible = np.maximum(
        1 - information / whole(hessian_diagonal)[contributions.gradient.indices[told]], 0
    )  # the fit hides the rest
    excess = contributions.gradient.data[told] ** 2 / contributions.variance[told] - untied * visible
    yield np.array([weight @ excess, weight @ (worth[told] * visible)])


@dataclass
class ClusterRobustVariance:
    """The variance of the observations' gradient, with each voter as one unit.

    Fitted gradients sum to zero, so by itself that would be zero for an item that one voter saw. Where voters
    are few, the model's variance fills it up, with an allowance for the voters' random effects, which
    is learned from all the others.
    """

    blocks: Blocks
    parameters: Parameters
    point: Floats
    of_model: Matrix
    """The variance if every observation stood alone, before ties are allowed for."""
    information: Floats
    hessian_diagonal: Floats
    """The diagonal of the Hessian, without and with the prior's share."""
    untied: float

    @cached_property
    def _sums(self) -> tuple[Floats, Floats, int]:
        kernel = partial(_squares, design=self.parameters.design)
        total = VectorAccumulator(len(self.point) + 1, 2)
        gradients, informations = self.blocks.sweep(kernel, total, self.point).T
        return gradients[:-1], informations[:-1], round(gradients[-1])

    @property
    def voters(self) -> int:
        return self._sums[2]

    @property
    def _correction(self) -> float:
        return self.voters / max(self.voters - 1, 1)

    @cached_property
    def _random_effect_variance(self) -> float:
        """The variance of one voter's own view of an item's score."""
        parameters = self.parameters
        kernel = partial(
            _random_effect_moments, design=parameters.design, items=parameters.items, untied=self.untied
        )
        excess, per_variance = self.blocks.sweep(kernel, Sum(), self.point, self.hessian_diagonal)
        return max(excess, 0) / (per_variance + 1)

    @cached_property
    def _filling(self) -> Floats:
        """What is added to the diagonal."""
        gradients, informations, _ = self._sums
        voters = self.information**2 / (informations + 1e-300)
        of_random_effects = self._random_effect_variance * informations
        voters[self.parameters.coefficients], of_random_effects[self.parameters.coefficients] = self.voters, 0
        least = np.minimum(1, _FEW_VOTERS / (voters + 1e-300)) * (
            self.untied * self.of_model.diagonal + of_random_effects
        )
        return np.maximum(least - self._correction * gradients, 0)

    @property
    def diagonal(self) -> Floats:
        return self._correction * self._sums[0] + self._filling

    def times(self, vectors: Floats, groups: Ints | None = None) -> Floats:
        """Given the items' `groups`, without the covariances between those."""
        kernel = partial(_times, design=self.parameters.design)
        found = self._correction * self.blocks.sweep(
            kernel, VectorAccumulator(*vectors.shape), self.point, vectors, groups
        )
        if self._filling.any():  # in the shape of the model's variance, which knows who met whom
            scales = np.sqrt(self._filling / (self.of_model.diagonal + 1e-300))[:, None]
            found += scales * self.of_model.times(scales * vectors)
        return found


@dataclass
class VoterInfluence:
    """An `Accumulator`: for each item, the voter who moves its score furthest, and by how much."""

    is_partitioned = False

    shifts: Floats
    voters: Ints

    def add(self, piece: tuple[Ints, Floats, Ints]) -> None:
        """Items may repeat, if their largest shift comes last."""
        items, shifts, voters = piece
        larger = np.abs(shifts) > np.abs(self.shifts[items])
        self.shifts[items[larger]], self.voters[items[larger]] = shifts[larger], voters[larger]

    def parts(self) -> list[tuple[int, tuple[Ints, Floats, Ints]]]:
        items = np.flatnonzero(self.shifts)
        return [(0, (items, self.shifts[items], self.voters[items]))]

    def result(self) -> Self:
        return self


def _shifts(
    block: RankingBlock, point: Floats, hessian_diagonal: Floats, least: Floats, *, design: Design
) -> Iterator[tuple[Ints, Floats, Ints]]:
    contributions, least = _Contributions.of(block, point, design), whole(least)
    listed = contributions.gradient.tocoo()
    of_items = listed.col < len(least)
    items = listed.col[of_items]
    voters = listed.row[of_items]
    own = whole(hessian_diagonal)[items]
    # One Newton step, without the voter.
    shifts = listed.data[of_items] / np.maximum(own - contributions.information[of_items], 1e-6 * own)
    large = np.flatnonzero(np.abs(shifts) > least[items])
    large = large[np.argsort(np.abs(shifts[large]))]
    yield items[large], shifts[large], contributions.voters[voters[large]]


def voter_influence(
    blocks: Blocks, design: Design, point: Floats, hessian_diagonal: Floats, least: Floats
) -> VoterInfluence:
    """Of the shifts that exceed an item's value in `least`. Takes one pass."""
    total = VoterInfluence(np.zeros(len(least)), np.zeros(len(least), np.int64))
    return blocks.sweep(partial(_shifts, design=design), total, point, hessian_diagonal, least)
