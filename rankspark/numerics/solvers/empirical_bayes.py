"""--prior auto: learn from the log how far to shrink a thinly seen item, and toward what.

Each round fits the scores under a normal prior, and takes the SD that explains them best for the next. Then
the prior leans on each item's opponents, if the pairing says something about strength. All groups share one
prior, so a small group borrows from the others.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self

import numpy as np

from rankspark.core.errors import ConvergenceError
from rankspark.core.typing import Floats
from rankspark.numerics.data.graph import Partition
from rankspark.numerics.data.ranking_block import RankingBlock
from rankspark.numerics.data.strict_order import find_strict_order, restrict_to_order
from rankspark.numerics.data.sweeps import Blocks, PassBudget, Sum, VectorAccumulator
from rankspark.numerics.models.autoregressive_prior import AutoregressivePrior, Opponents
from rankspark.numerics.models.item_information import ItemInformation
from rankspark.numerics.models.parameters import Parameters
from rankspark.numerics.models.plackett_luce import MaximumLikelihood
from rankspark.numerics.models.priors import Normal, Prior
from rankspark.numerics.solvers.fay_herriot import SPREADS, USUAL_SPREAD, DirectEstimates
from rankspark.numerics.solvers.fixed_point import ScoresOutOfRange, Solution, solve
from rankspark.numerics.solvers.pairing import Regions, is_paired_by_results

Basis = Literal["learned", "knockout", "unconverged"]

_MOST_ROUNDS = 5
"""Two to four are usual. After these the last prior stands, and the fit is exact under it."""
_ROUND_TOLERANCE = 1e-4
"""Far finer than the hyperparameters are rounded, so that the solver's path does not change them."""
_MIXED_ROUND_TOLERANCE = 1e-2
"""On a graph that mixes well, that path is the same for any blocks."""
_SETTLED = 0.05
"""A prior that changes by less than this share predicts as well as the next would."""
_LONGEST_SECANT = 4.0
_LEAST_SLOPE, _SLOPE_ERRORS = 0.3, 3.0
_EVEN_SPREAD = 0.25
"""Below this spread, a typical pair of opponents is within 58 to 42."""
_WELL_MIXED = 0.5
"""With a spectral gap this wide, the pairing needs no closer look."""
_LEAN_GAMES, _LADDER_LEAN_GAMES = 5.0, 1.0


def _round(value: float) -> float:
    return float(f"{value:.2g}")


@dataclass(frozen=True)
class Hyperparameters:
    spread: float = USUAL_SPREAD
    """The standard deviation of true scores around their prior means."""
    lean: float = 0.0
    """The average item's prior mean: from 0, the average score, to 1, the mean of its own opponents."""
    noise: float = 1.0
    """The likelihood's variance over its curvature. It follows the weights, so their unit does not matter."""
    factor_spreads: tuple[float, ...] = ()
    """For each factor, the standard deviation of its levels."""
    lean_weight: float = 0.0
    """The weight of games at which an item leans by 1 - 1/e."""
    basis: Basis = "learned"

    @property
    def precision(self) -> float:
        return self.noise / self.spread**2

    def leans(self, opponents: Opponents) -> Floats:
        """A thin item does not inherit the strength of the few that it met."""
        return -np.expm1(-opponents.games / self.lean_weight)

    def prior(self, opponents: Opponents) -> Prior:
        if self.lean:
            return AutoregressivePrior(opponents, self.leans(opponents), self.precision, self.noise)
        return Normal(self.precision, self.noise)

    def priors(self, opponents: Opponents) -> list[Prior]:
        """One for each family of parameters."""
        of_levels = (Normal(self.noise / spread**2, self.noise) for spread in self.factor_spreads)
        return [self.prior(opponents), *of_levels]

    def is_near(self, other: Self) -> bool:
        own, its = (np.log([each.spread, each.noise, *each.factor_spreads]) for each in (self, other))
        return bool(np.abs(own - its).max() < _SETTLED)


class PriorProblem(Protocol):
    """A log's blocks, and a way to fit them under any prior."""

    @property
    def blocks(self) -> Blocks: ...

    @property
    def parameters(self) -> Parameters: ...

    @property
    def components(self) -> Partition: ...

    def model(self, priors: Sequence[Prior]) -> MaximumLikelihood:
        """`priors` has one for each family."""

    def solve(
        self,
        model: MaximumLikelihood,
        *,
        tolerance: float,
        budget: PassBudget,
        start: Floats | None,
        known_gap: float | None,
        on_pass: Callable[[int, float], None],
    ) -> Solution: ...

    def resolved(self, model: MaximumLikelihood, point: Floats) -> Floats | None:
        """The share of each parameter that the log decides, or None if its own results tell that."""


@dataclass(frozen=True)
class ScoresAlone:
    """The `PriorProblem` of a log in which every strength is one item's score."""

    blocks: Blocks
    components: Partition

    @property
    def parameters(self) -> Parameters:
        return Parameters(len(self.components.labels))

    def model(self, priors: Sequence[Prior]) -> MaximumLikelihood:
        return MaximumLikelihood(self.blocks, self.parameters.size, priors[0])

    def solve(self, model: MaximumLikelihood, **options: Any) -> Solution:
        return solve(model, self.components, **options)

    def resolved(self, model: MaximumLikelihood, point: Floats) -> None:
        return None


@dataclass(frozen=True)
class Learned:
    hyperparameters: Hyperparameters
    model: MaximumLikelihood
    solution: Solution

    def with_basis(self, basis: Basis) -> Self:
        return replace(self, hyperparameters=replace(self.hyperparameters, basis=basis))


class _Learner:
    def __init__(self, problem: PriorProblem, max_passes: int, on_pass: Callable[[int, float], None]) -> None:
        self._problem, self._max_passes, self._on_pass = problem, max_passes, on_pass
        self._opponents = Opponents(problem.blocks, problem.components)
        self._passes_before = problem.blocks.passes
        weight, square_weight = problem.blocks.sweep(RankingBlock.weights, Sum())
        self.game_weight = _round(square_weight / weight)

    def fit(self, prior: Hyperparameters, last: Learned | None, tolerance: float) -> Learned:
        blocks, model = self._problem.blocks, self._problem.model(prior.priors(self._opponents))
        solution = self._problem.solve(
            model,
            tolerance=tolerance,
            budget=PassBudget(blocks, self._max_passes),
            start=last.solution.scores if last else None,
            known_gap=_bound_gap(last, prior),
            on_pass=lambda _, error: self._on_pass(blocks.passes - self._passes_before, error),
        )
        return Learned(prior, model, solution)

    def fit_usual(self, tolerance: float) -> Learned:
        """Under the usual spread, or a narrower one if the scores would leave the range of a float."""
        factors = (USUAL_SPREAD,) * len(self._problem.parameters.factors)
        prior = Hyperparameters(noise=self.game_weight, factor_spreads=factors)
        while True:
            try:
                return self.fit(prior, None, tolerance)
            except ScoresOutOfRange:
                prior = replace(prior, spread=_round(prior.spread / 10), basis="unconverged")

    def _learn_spread(self, found: Learned) -> tuple[Learned, DirectEstimates | None]:
        """The last fit, and its direct estimates unless a round failed."""
        problem, last, is_mixed = self._problem, None, found.solution.mixes_well
        for number in range(_MOST_ROUNDS + 1):
            model, point, prior = found.model, found.solution.scores, found.hyperparameters
            items, *factors = DirectEstimates.of_families(
                model, point, problem.parameters, problem.components, problem.resolved(model, point)
            )
            position, rise = np.log(prior.spread), np.log(items.fit_spread() / prior.spread)
            # Where winners meet winners, each round gains little. Downward, a secant would overshoot.
            stretch = (position - last[0]) / (last[1] - rise) if last and last[1] > rise > 0 else 1.0
            spread = min(prior.spread * np.exp(rise * np.clip(stretch, 1, _LONGEST_SECANT)), SPREADS[1])
            of_factors = tuple(_round(each.fit_spread()) for each in factors)
            revised = Hyperparameters(_round(spread), 0.0, _round(items.noise), of_factors)
            if revised.is_near(prior) or number == _MOST_ROUNDS:
                break
            tolerance = _MIXED_ROUND_TOLERANCE if is_mixed else _ROUND_TOLERANCE
            try:
                found, last = self.fit(revised, found, tolerance), (position, rise)
            except ConvergenceError:
                return found.with_basis("unconverged"), None
        return found, items

    def _learn_lean(self, found: Learned, estimates: DirectEstimates) -> Hyperparameters | None:
        """A prior that leans on opponents, if something outside the log chose them by strength."""
        opponents, prior, model = self._opponents, found.hyperparameters, found.model
        items, point = self._problem.parameters.items, found.solution.scores.copy()
        means = opponents.means(point[:items, None])[:, 0]
        slope, error = estimates.regress_on(means, prior.spread)
        has_slope = slope >= max(_LEAST_SLOPE, _SLOPE_ERRORS * error)
        # Matched by skill, everyone wins about half, and only the ladder's two ends show any slope.
        is_even = estimates.fit_spread(usual_items=0) < _EVEN_SPREAD
        if not (has_slope or is_even):
            return None
        point[:items] = 0
        positive, negative, _ = model.gradient_parts(point, None)
        gradient = (positive - negative)[:items]
        at_zero = ItemInformation.of(model.blocks, point, model.design)[:items]
        variance = float(at_zero.variance.sum() * at_zero.untied_shares(Partition.whole(items))[0])
        if is_paired_by_results(opponents, gradient, variance):
            return None
        regions = Regions.of(opponents, gradient, variance)
        if regions.are_mixed or regions.are_leagues_of_equals:
            return None
        prior = replace(
            prior, lean_weight=(_LADDER_LEAN_GAMES if is_even else _LEAN_GAMES) * self.game_weight
        )
        leans = prior.leans(opponents)
        return replace(prior, spread=_round(estimates.fit_spread(leans * means)), lean=_round(leans.mean()))

    def learn(self, tolerance: float) -> Learned:
        """Where a fit fails, the last prior that gave one stands."""
        found = first = self.fit_usual(_ROUND_TOLERANCE)
        if first.hyperparameters.basis == "learned":
            found, estimates = self._learn_spread(first)
            may_lean = (first.solution.spectral_gap or 0) < _WELL_MIXED
            if may_lean and estimates and (leaning := self._learn_lean(found, estimates)):
                with suppress(ConvergenceError):
                    return self.fit(leaning, found, tolerance)
                found = found.with_basis("unconverged")
        if found.solution is first.solution:
            return self.fit(found.hyperparameters, found, tolerance)
        with suppress(ConvergenceError):
            return self.fit(found.hyperparameters, found, tolerance)
        return self.fit(first.hyperparameters, first, tolerance).with_basis("unconverged")


def learn(
    problem: PriorProblem,
    *,
    tolerance: float,
    max_passes: int,
    on_pass: Callable[[int, float], None] = lambda passes, error: None,
) -> Learned:
    """Always from the same start, so a night's run equals a fresh one. Each fit may take `max_passes`."""
    learner, blocks, parameters = _Learner(problem, max_passes, on_pass), problem.blocks, problem.parameters
    if parameters.has_teams or parameters.factors:
        return learner.learn(tolerance)
    wins, losses = blocks.sweep(RankingBlock.wins_and_losses, VectorAccumulator(parameters.items, 2)).T
    if losses.max() < 1.1 * learner.game_weight:  # which is rounded
        found = learner.fit_usual(tolerance).with_basis("knockout")
    else:
        found = learner.learn(tolerance)
    order = find_strict_order(blocks, problem.components, wins, losses) if parameters.is_plain else None
    if order is None:
        return found
    scores = restrict_to_order(found.solution.scores, order, wins + losses, problem.components)
    return replace(found, solution=replace(found.solution, scores=scores))


def _bound_gap(last: Learned | None, prior: Hyperparameters) -> float | None:
    """A weaker pull toward the average narrows the spectral gap by no more than its own ratio."""
    if prior.lean:
        return 0.0
    if last is None or last.solution.spectral_gap is None:
        return None
    return last.solution.spectral_gap * min(1, prior.precision / last.hyperparameters.precision)
