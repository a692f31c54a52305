"""Where one pass's gradient says that the scores should go.

An *imbalance* is log(positive / negative). A *step* is what the imbalances call for, whatever came before.
"""

from typing import NamedTuple, Self

import numpy as np

from rankspark.core.typing import Floats
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.sweeps import map_slices
from rankspark.numerics.models.base import GradientParts, Model
from rankspark.numerics.solvers.multilevel.aggregates import find_aggregates
from rankspark.numerics.solvers.multilevel.coarse import CoarseOperator

LONGEST_STEP = 4.0
"""Odds change 50-fold over this distance, so the gradient says little about what lies further."""
NEARBY = 0.7
"""Within this distance no curvature more than doubles, so the equations are nearly linear."""
FARTHEST_LEAP = 30.0
_WIDEST_STRAIN = 1.0
_STALE_AGGREGATES = 5.0
"""Once a score has moved this far, other edges may be the strong ones."""
_ROUNDING = 2e-16


def longest(vector: Floats) -> float:
    return float(max(vector.max(), -vector.min()))


class Balance(NamedTuple):
    imbalance: Floats
    mass: Floats
    """Turns the imbalance into the gradient: their logarithmic mean."""

    @classmethod
    def of(cls, parts: GradientParts) -> Self:
        imbalances, masses = np.empty_like(parts.positive), np.empty_like(parts.positive)

        def fill(rows: slice) -> None:
            positive, negative = parts.positive[rows] + 1e-300, parts.negative[rows] + 1e-300
            surplus = positive - negative
            with np.errstate(over="ignore", divide="ignore"):
                # Near balance, a difference of logarithms loses digits.
                imbalance = np.log1p(surplus / negative)
            far = np.flatnonzero(np.abs(imbalance) > 5)
            imbalance[far] = np.log(positive[far]) - np.log(negative[far])
            imbalances[rows] = imbalance
            masses[rows] = np.divide(surplus, imbalance, out=negative, where=imbalance != 0)

        map_slices(fill, len(masses))
        return cls(imbalances, masses)


class SearchDirection(NamedTuple):
    vector: Floats
    follows_new_rule: bool = False
    """If so, earlier steps say nothing of how this one will change."""


class DirectionFinder:
    """Item by item at first, and with a coarse correction once the graph has proved to be slow."""

    def __init__(self, model: Model, components: Partition) -> None:
        self._model, self._components = model, components
        self._aggregated_at: Floats | None = None
        self.coarse: CoarseOperator | None = None
        self.is_slow = False

    @property
    def overlaps(self) -> bool:
        """Whether items and their aggregates both correct some of the same error."""
        return self.coarse is not None and len(self.coarse.aggregates) < self._model.size

    def step(self, scores: Floats, balance: Balance) -> SearchDirection:
        imbalance, mass = balance
        if not self.is_slow:
            return SearchDirection(imbalance.clip(-LONGEST_STEP, LONGEST_STEP))
        earlier = self.coarse
        if self.coarse is None or longest(scores - self.coarse.scores) > NEARBY:
            self.coarse = CoarseOperator(
                self._model, scores, mass, self._aggregates(scores, mass), self._components
            )
        step = self.coarse.step(imbalance, mass)
        length = longest(step)
        if length <= LONGEST_STEP:
            return SearchDirection(step, self.coarse is not earlier)
        if not self._model.has_prior and length < np.inf:
            # Only gaps matter, so a ladder may stretch far at once.
            strain = max(self.coarse.strain(step), _WIDEST_STRAIN)
            share = min(_WIDEST_STRAIN / strain, FARTHEST_LEAP / length)
            if share * length > LONGEST_STEP:
                return SearchDirection(share * step, True)
        return SearchDirection(
            self.coarse.step(imbalance, mass, LONGEST_STEP).clip(-LONGEST_STEP, LONGEST_STEP), True
        )

    def blur(self, mass: Floats) -> float:
        """How far rounding in the gradient can move a score. Across very weak edges, that is far."""
        if self.coarse is None:
            return 0.0
        noise = _ROUNDING * np.random.default_rng(0).standard_normal(len(mass))
        return longest(self._components.centred(self.coarse.step(noise, mass)))

    def _aggregates(self, scores: Floats, mass: Floats) -> Partition:
        drift = np.inf if self._aggregated_at is None else longest(scores - self._aggregated_at)
        if self.coarse and drift < _STALE_AGGREGATES:
            return self.coarse.aggregates
        self._aggregated_at = scores
        return find_aggregates(self._model, scores, mass, self._components)
