"""Iterate a model's equations to their solution, and stop only when the error is small."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rankspark.core.errors import ConvergenceError
from rankspark.core.typing import Floats
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.sweeps import PassBudget
from rankspark.numerics.models.base import GradientParts, Model
from rankspark.numerics.solvers.acceleration import AndersonMixing, Backtracking, Momentum
from rankspark.numerics.solvers.multilevel.coarse import CoarseOperator
from rankspark.numerics.solvers.search_direction import (
    FARTHEST_LEAP,
    LONGEST_STEP,
    NEARBY,
    Balance,
    DirectionFinder,
    longest,
)
from rankspark.numerics.solvers.spectral_gap import PowerIteration

SCORE_LIMIT = 300.0
"""Beyond this, the square of a worth leaves the range of a float."""
SLOW_GAP = 0.2
"""Below this spectral gap, a graph mixes slowly."""


class ScoresOutOfRange(ConvergenceError):
    """The solution lies beyond `SCORE_LIMIT`."""


@dataclass(frozen=True)
class Solution:
    scores: Floats
    """Log-worths against the prior's zero, and then any global parameters."""
    error: float = 0.0
    """The estimated largest error of a score."""
    spectral_gap: float | None = None
    flattened_share: float = 0.0
    """The share of items in components where the prior outweighs the data along the slowest direction."""
    coarse: CoarseOperator | None = None

    @property
    def mixes_well(self) -> bool:
        return (self.spectral_gap or 0) > SLOW_GAP


@dataclass
class StoppingRule:
    """Stop when the error is within the tolerance. A short step alone does not show that."""

    _SAFETY = 3.0
    """The reach comes from the directions seen so far, and the worst may be slower."""
    _LEAST_GAP = 0.1
    """Below this the power iteration is slow, and coarse steps measure the slow directions themselves."""
    _NO_STEP = 1e-13
    _PLAIN_PASSES, _STILL_FAR = 20, 100
    """A fit that is so many tolerances away after so many passes is slow, whatever its spectral gap."""

    tolerance: float
    error: float = np.inf
    is_met: bool = False

    def is_overdue(self, passes: int) -> bool:
        return passes > self._PLAIN_PASSES and self.error > self._STILL_FAR * self.tolerance

    def check(self, balance: Balance, step: Floats, update: Floats, state: "_SolverState") -> None:
        length, power, mixing = longest(step), state.power, state.mixing
        by_gap = 1.0 if state.directions.is_slow else 1 / max(power.gap, self._LEAST_GAP)
        reach = max(mixing.amplification, by_gap)  # how many steps' length the error may be
        # A score that is fixed at the limit takes no step, but stays out of balance.
        self.error = max(self._SAFETY * reach * length, longest(update), longest(balance.imbalance))
        is_measured = power.vector is None and (mixing.has_history or length < self._NO_STEP)
        self.is_met = is_measured and self.error <= self.tolerance


class _SolverState:
    """The scores on their way to the solution, and the pieces that update them."""

    def __init__(
        self, model: Model, components: Partition, start: Floats | None, power: PowerIteration
    ) -> None:
        self._model, self._components = model, components
        self.power = power
        self.directions = DirectionFinder(model, components)
        self.mixing = AndersonMixing(model.size)
        self._momentum, self._backtracking = Momentum(), Backtracking()
        is_usable = start is not None and longest(start) <= FARTHEST_LEAP
        self.scores = self._constrain(start if start is not None and is_usable else np.zeros(model.size))
        self._last_update = np.zeros(model.size)

    def _constrain(self, scores: Floats) -> Floats:
        """Within the limits, and with each component at its right offset, which needs no pass."""
        return self._model.fix_gauge(scores.clip(-SCORE_LIMIT, SCORE_LIMIT), self._components)

    def backtracks(self, parts: GradientParts) -> bool:
        """Take back part of the last update if it overshot, and say so."""
        if (share := self._backtracking.share_to_keep(parts, self._last_update)) == 1:
            return False
        self.scores = self.scores - (1 - share) * self._last_update
        self._last_update = share * self._last_update
        self.mixing.restart()
        self._momentum.brake()
        return True

    def advance(self, parts: GradientParts, balance: Balance) -> tuple[Floats, Floats]:
        """Move the scores. Gives the step, and the update that was made of it."""
        scores, is_concave = self.scores, self._model.is_concave
        step = self.directions.step(scores, balance)
        step = step._replace(vector=self._constrain(scores + step.vector) - scores)
        update = self.mixing.update(scores, step, overlaps=self.directions.overlaps)
        is_far = self.directions.is_slow and not self.mixing.has_history and longest(step.vector) > NEARBY
        update += self._momentum.push(step.vector, self._last_update, is_far=is_concave and is_far)
        self.scores = self._constrain(scores + update)
        self._last_update = self.scores - scores
        self._backtracking.watch(parts, self._last_update, is_long=is_concave and longest(update) > NEARBY)
        return step.vector, update


def solve(
    model: Model,
    components: Partition,
    *,
    tolerance: float,
    budget: PassBudget,
    start: Floats | None = None,
    known_gap: float | None = None,
    on_pass: Callable[[int, float], None] = lambda passes, error: None,
) -> Solution:
    """`known_gap` is a lower bound on the spectral gap. If it is wide, or zero, it is not measured."""
    power = PowerIteration(components, known_gap)
    state, stopping = _SolverState(model, components, start, power), StoppingRule(tolerance)
    directions, mass = state.directions, np.ones(model.size)
    while not stopping.is_met and budget.used < budget.limit:
        parts = model.gradient_parts(state.scores, None if power.decays_slowly else power.vector)
        _, mass = balance = Balance.of(parts)
        power.advance(parts.product, mass)
        if power.decays_slowly or stopping.is_overdue(budget.used):
            power.stop()
            directions.is_slow = True
        if not state.backtracks(parts):
            stopping.check(balance, *state.advance(parts, balance), state)
            on_pass(budget.used, stopping.error)

    blur = directions.blur(mass)
    if not stopping.is_met or budget.used > budget.limit or blur > tolerance:
        raise _failure(state.scores, stopping, blur, budget.limit)
    found = Solution(state.scores, stopping.error, power.gap, coarse=directions.coarse)
    return _describe(model, components, found, mass)


def _describe(model: Model, components: Partition, found: Solution, mass: Floats) -> Solution:
    """Add how well the graph mixes, and how much of it the prior has flattened."""
    gap = found.spectral_gap
    flattened = (
        components.sums(model.prior_precisions(found.scores)) > components.sums(model.information(mass)) / 2
    )
    if found.coarse:
        gaps, prior_over_data = found.coarse.slowest_directions()
        gap = min(1.0, float(gaps[components.sizes.argmax()]))
        flattened |= (prior_over_data > 1) & (gaps < SLOW_GAP)
    share = components.sizes[flattened & (components.sizes > 2)].sum() / model.size
    return Solution(found.scores, found.error, gap, float(share), found.coarse)


def _failure(scores: Floats, stopping: StoppingRule, blur: float, max_passes: int) -> ConvergenceError:
    if longest(scores) > SCORE_LIMIT - LONGEST_STEP:
        return ScoresOutOfRange(
            f"The fit did not converge within --max-passes {max_passes}: some scores lie beyond "
            f"±{SCORE_LIMIT:.0f}. Raise --prior to hold them in."
        )
    if blur > stopping.tolerance:
        return ConvergenceError(
            f"The fit cannot reach --tolerance {stopping.tolerance:g}: some items are so weakly "
            "linked to the "
            f"rest that rounding moves their scores by about {blur:.0e}.\n"
            "Nothing was published. Raise --prior or --tolerance."
        )
    return not_converged(stopping.error, stopping.tolerance, max_passes)


def not_converged(error: float, tolerance: float, max_passes: int) -> ConvergenceError:
    state = "its error is not yet known"
    if tolerance < error < np.inf:
        state = f"its estimated error is {error:.1e}, above --tolerance {tolerance:g}"
    return ConvergenceError(
        f"The fit did not converge within --max-passes {max_passes}: {state}.\n"
        "Nothing was published. Raise --max-passes, --tolerance or --prior."
    )
