"""The estimating equations of the two iterative methods, in one form: each item's gain equals its loss."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rankspark.numerics.graph import Partition
from rankspark.numerics.pairs import PairBlock
from rankspark.numerics.rankings import RankingBlock
from rankspark.numerics.sweeps import Blocks, Floats, VectorTotal


class Flows(NamedTuple):
    """One pass's result, with the prior included."""

    gain: Floats
    loss: Floats
    pull: Floats | None
    """The equations' Laplacian times the probe."""


@dataclass
class RankCentrality:
    """w_i · (Σ_j A[j, i] + P) = Σ_j A[i, j] · w_j + P, over blocks of pair counts (Jang et al., 2017)."""

    blocks: Blocks
    size: int
    prior: float

    @cached_property
    def losses(self) -> Floats:
        return self.blocks.sweep(PairBlock.losses, VectorTotal(self.size))

    def flows(self, scores: Floats, probe: Floats | None) -> Flows:
        worths = np.exp(scores)
        loss = worths * (self.losses + self.prior)
        if probe is None:
            won = self.blocks.sweep(PairBlock.times, VectorTotal(self.size), worths)
            return Flows(won + self.prior, loss, None)
        both = self.blocks.sweep(PairBlock.times_with_probe, VectorTotal(self.size, 2), worths, probe)
        gain = both[:, 0] + self.prior
        return Flows(gain, loss, gain * probe - both[:, 1])

    def prior_stiffness(self, scores: Floats) -> Floats:
        return np.full(self.size, float(self.prior))

    def levelled(self, scores: Floats, components: Partition) -> Floats:
        """A component's equations sum to: its mean worth is the phantom's."""
        return scores - components.spread(np.log(components.sums(np.exp(scores)) / components.sizes))


@dataclass
class MaximumLikelihood:
    """The gradient of the Plackett-Luce likelihood is zero, over blocks of whole observations."""

    blocks: Blocks
    size: int
    prior: float

    def flows(self, scores: Floats, probe: Floats | None) -> Flows:
        total = VectorTotal(self.size, 2 if probe is None else 3)
        columns = self.blocks.sweep(RankingBlock.flows, total, np.exp(scores), probe)
        return Flows(
            gain=columns[:, 0] + self.prior * expit(-scores),
            loss=columns[:, 1] + self.prior * expit(scores),
            pull=None if probe is None else columns[:, 2] + self.prior_stiffness(scores) * probe,
        )

    def prior_stiffness(self, scores: Floats) -> Floats:
        return self.prior / (1 + np.cosh(scores))

    def levelled(self, scores: Floats, components: Partition) -> Floats:
        """A component's equations sum to: it wins half of its games against the phantom."""
        for _ in range(100):
            leads = np.tanh(scores / 2)
            excess = components.sums(leads)
            shift = 2 * excess / (components.sums(1 - leads**2) + np.abs(excess) + 1e-9)
            scores = scores - components.spread(shift)
            if np.abs(shift).max() < 1e-8:
                break
        return scores


Model = RankCentrality | MaximumLikelihood


def counting_scores(blocks: Blocks, size: int, prior: float) -> Floats:
    """log((wins + P) / (losses + P)), over blocks of whole observations."""
    wins, losses = blocks.sweep(RankingBlock.wins_and_losses, VectorTotal(size, 2)).T
    return np.log((wins + prior) / (losses + prior))
