"""A simultaneous autoregressive (SAR) prior: each item is expected to be about as strong as its opponents.

W takes the mean over an item's opponents, with each observation at its weight; who won plays no part. An
item's residual is its centred score less its lean times that mean. Residuals are normal, around a mean of
their own in each component. So a steady rise along a ladder costs nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from rankspark.core.typing import Floats
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.operators import Matrix
from rankspark.numerics.data.ranking_block import RankingBlock
from rankspark.numerics.data.sweeps import Blocks, Edges, Kernel, Piece, VectorAccumulator
from rankspark.numerics.models.design import Members, OwnItem
from rankspark.numerics.models.priors import split_gradient

_SIGN_VECTORS = 8


def _opponent_sums(block: RankingBlock, vectors: Floats) -> Iterator[Piece]:
    mine = np.ascontiguousarray(vectors[block.span])
    totals = np.zeros(mine.shape)
    for slab in block.cut():
        term = Members() if len(slab.members) > 1 else OwnItem()
        grids = term.gather(slab, mine)
        others = grids.sum(axis=1, keepdims=True) - grids
        term.scatter(slab, others * (slab.weight / (slab.size - 1) / len(slab.members)), totals)
    yield block.span, totals


def _sampled_edges(block: RankingBlock, *, per_game: Floats) -> Iterator[Edges]:
    for first, second, weights in block.sampled_edges():
        yield first, second, weights * (per_game[first] + per_game[second]) / 4


@dataclass(frozen=True)
class Opponents:
    """W and its transpose. Each product takes one pass."""

    blocks: Blocks
    components: Partition

    def _sums(self, vectors: Floats) -> Floats:
        return self.blocks.sweep(_opponent_sums, VectorAccumulator(*vectors.shape), vectors)

    @cached_property
    def games(self) -> Floats:
        """Each item's total weight."""
        return self._sums(np.ones((len(self.components.labels), 1)))[:, 0]

    def means(self, vectors: Floats) -> Floats:
        return self._sums(vectors) / self.games[:, None]

    def transposed_means(self, vectors: Floats) -> Floats:
        return self._sums(vectors / self.games[:, None])


@dataclass(frozen=True)
class AutoregressivePrior(Matrix):
    """A `Prior`, and also the `Matrix` of its own curvature.

    Sparse columns save nothing here: opponents' opponents are nearly everyone.
    """

    opponents: Opponents
    leans: Floats
    precision: float
    noise: float
    is_flat = False

    @cached_property
    def diagonal(self) -> Floats:
        """From random signs. It is large where thin items met just this one."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(self.leans), _SIGN_VECTORS))
        through_opponents = self.opponents.transposed_means(self.leans[:, None] * signs)
        return self.precision * (1 + (through_opponents**2).mean(axis=1))

    def times(self, vectors: Floats) -> Floats:
        opponents, centre, leans = self.opponents, self.opponents.components.centred, self.leans[:, None]
        centred = centre(vectors)
        residuals = centre(centred - leans * opponents.means(centred))
        offsets = vectors - centred  # residuals say nothing of these
        return self.precision * (centre(residuals - opponents.transposed_means(leans * residuals)) + offsets)

    def gradient_parts(self, scores: Floats) -> tuple[Floats, Floats]:
        return split_gradient(-self.times(scores[:, None])[:, 0], self.diagonal)

    def curvature(self, scores: Floats) -> Matrix:
        return self

    def variance(self, scores: Floats) -> Matrix:
        return replace(self, precision=self.precision * self.noise)

    @property
    def edges(self) -> Kernel:
        return partial(_sampled_edges, per_game=self.precision * (1 - self._slack) / self.opponents.games)

    @property
    def _slack(self) -> Floats:
        """The share of the precision that resists when a whole region moves together."""
        return (1 - self.leans) ** 2

    def prior_precisions(self, scores: Floats) -> Floats:
        """The rest of what holds a component's offset is put on its busiest item."""
        components, shares = self.opponents.components, self._slack
        shares[components.largest(self.opponents.games)] += components.sums(1 - self._slack)
        return self.precision * shares

    def fix_gauge(self, scores: Floats, components: Partition) -> Floats:
        return components.centred(scores)
