"""What the exact fit believes of the scores before it sees any result."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from rankspark.core.typing import Floats
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.operators import Diagonal, Matrix
from rankspark.numerics.data.sweeps import Kernel

_GAUGE_STEPS = 100
_GAUGE_TOLERANCE = 1e-8


class Prior(Protocol):
    """A concave log-density, known by its gradient and its curvature."""

    @property
    def is_flat(self) -> bool:
        """Whether it says nothing, which leaves each component's offset free."""

    def gradient_parts(self, scores: Floats) -> tuple[Floats, Floats]:
        """The gradient as a difference of two positive parts, each about the curvature or more."""

    def curvature(self, scores: Floats) -> Matrix:
        """The negated Hessian."""

    def variance(self, scores: Floats) -> Matrix:
        """Of the gradient, over the true scores that it expects."""

    def prior_precisions(self, scores: Floats) -> Floats:
        """Each item's share of the precision along directions that are smooth over the graph."""

    @property
    def edges(self) -> Kernel | None:
        """If it ties items to each other: a block's `Edges`. With `prior_precisions`, about the curvature."""

    def fix_gauge(self, scores: Floats, components: Partition) -> Floats:
        """Each component shifted to where the gradient sums to zero. Centred, if the prior is flat."""


@dataclass(frozen=True)
class PseudoComparisonPrior:
    """Every item has won and lost this many `games` against a pseudo-item whose score is zero."""

    games: float
    edges = None

    @property
    def is_flat(self) -> bool:
        return not self.games

    def gradient_parts(self, scores: Floats) -> tuple[Floats, Floats]:
        return self.games * expit(-scores), self.games * expit(scores)

    def curvature(self, scores: Floats) -> Matrix:
        return Diagonal(self.prior_precisions(scores))

    def variance(self, scores: Floats) -> Matrix:
        return self.curvature(scores)

    def prior_precisions(self, scores: Floats) -> Floats:
        return self.games / (1 + np.cosh(scores))

    def fix_gauge(self, scores: Floats, components: Partition) -> Floats:
        """By damped Newton steps, until each component wins half of its games against the pseudo-item."""
        if self.is_flat:
            return components.centred(scores)
        for _ in range(_GAUGE_STEPS):
            surpluses = np.tanh(scores / 2)
            excess = components.sums(surpluses)
            shift = 2 * excess / (components.sums(1 - surpluses**2) + np.abs(excess) + 1e-9)
            scores = scores - components.per_item(shift)
            if np.abs(shift).max() < _GAUGE_TOLERANCE:
                break
        return scores


def split_gradient(gradient: Floats, curvature: Floats | float) -> tuple[Floats, Floats]:
    """Two positive parts whose logarithmic step is Newton's near the peak, and gentler far from it."""
    return curvature + np.maximum(gradient, 0), curvature + np.maximum(-gradient, 0)


@dataclass(frozen=True)
class Normal:
    """Scores are normal around zero, with a variance of `noise` / `precision`."""

    precision: float
    noise: float
    is_flat = False
    edges = None

    def gradient_parts(self, scores: Floats) -> tuple[Floats, Floats]:
        return split_gradient(-self.precision * scores, self.precision)

    def curvature(self, scores: Floats) -> Matrix:
        return Diagonal(self.prior_precisions(scores))

    def variance(self, scores: Floats) -> Matrix:
        return Diagonal(self.noise * self.prior_precisions(scores))

    def prior_precisions(self, scores: Floats) -> Floats:
        return np.full(len(scores), self.precision)

    def fix_gauge(self, scores: Floats, components: Partition) -> Floats:
        return components.centred(scores)


@dataclass(frozen=True)
class Flat(Normal):
    """Says nothing of values that may be of any size, such as coefficients."""

    precision: float = 0.0
    noise: float = 0.0
    is_flat = True
