"""A dataset with its blocks, the method chosen for it, and the fit."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from rankspark.blocks.build import PlacedBlocks, build_blocks
from rankspark.core.errors import InputError, SettingsError
from rankspark.core.progress import RunLog
from rankspark.core.typing import Floats, Ints
from rankspark.dataset.dataset import Dataset
from rankspark.dataset.items import Items
from rankspark.dataset.selection import Selection
from rankspark.fitting.covariates import Covariates
from rankspark.fitting.margins import learn_margin_scale, with_margin_shares
from rankspark.numerics.data.graph import Centring, Partition, components, one_sided_set
from rankspark.numerics.data.sweeps import Blocks
from rankspark.numerics.estimators.choice import Choice, LogProfile, Request, choose
from rankspark.numerics.estimators.fit import Estimate, FitSpec, covariance_of, fit
from rankspark.numerics.estimators.methods import METHODS, Method
from rankspark.numerics.inference.sandwich_covariates import CovariateSandwich
from rankspark.numerics.inference.uncertainty import IntervalOptions, Uncertainty
from rankspark.numerics.solvers.identifiability import find_collinearity, find_unidentified
from rankspark.numerics.solvers.newton import NewtonSolver
from rankspark.numerics.solvers.separation import Separated
from rankspark.settings.input import RICHER
from rankspark.settings.model import FitSettings


def requests_of(settings: FitSettings, *, has_teams: bool = False) -> list[Request]:
    """Only the log's columns tell whether it holds teams."""
    if has_teams and (faults := settings.inexact("A log of teams")):
        raise SettingsError(faults[0])
    return [
        Request(
            method,
            prior,
            has_breaking="breaking" in settings.model_fields_set,
            has_covariates=has_teams or settings.has_covariates,
            has_voters=bool(settings.voter),
            has_richer_results=any(getattr(settings, name) for name in RICHER),
        )
        for method, prior in settings.candidates(has_teams=has_teams)
    ]


def _profile(dataset: Dataset, items: Items) -> LogProfile:
    totals = dataset.stats.totals
    used = totals.rows - dataset.stats.reasons.total()
    entries = used if dataset.chunks.is_long else used * totals.counted_entries // totals.observations
    return LogProfile(
        entries=0 if dataset.chunks.on_driver else entries,
        least_observations=items.observations.min(),
        groups=items.groups,
        drops_pairs=totals.circled > 0,
        is_decayed=bool(dataset.selection.half_life),
    )


@dataclass(frozen=True)
class Intervals:
    of_items: Uncertainty
    of_global_parameters: Floats
    passes: int

    def stretch(self, estimate: Estimate, centred: Floats, reported: Floats) -> "Intervals":
        """To the scale of who wins. `reported` holds all parameters, against any anchor."""
        scale, error, items = estimate.scale, estimate.scale_error, len(centred)
        return Intervals(
            self.of_items.stretch(scale, error, centred, reported[:items]),
            np.hypot(scale * self.of_global_parameters, error * reported[items:]),
            self.passes,
        )


@dataclass(frozen=True)
class Problem:
    dataset: Dataset
    items: Items
    covariates: Covariates
    settings: FitSettings
    request: Request
    choice: Choice
    placed: Callable[[bool], PlacedBlocks]
    """Blocks of pairs if true, and else of whole observations. Each kind is built once, when needed."""
    is_linked: bool = False
    """Whether each group is already known to be one component, which spares the search."""

    @property
    def method(self) -> Method:
        return METHODS[self.choice.method]

    @property
    def blocks(self) -> Blocks:
        return self.placed(self.method.reads_pairs).blocks

    @property
    def uses_circles(self) -> bool:
        return self.method.reads_pairs and self.settings.breaking == "circular"

    @property
    def drops_pairs(self) -> bool:
        """Whether any observation's circle leaves some of its pairs out."""
        return self.uses_circles and self.dataset.stats.totals.circled > 0

    @cached_property
    def components(self) -> Partition:
        return self.items.groups if self.is_linked else components(self.blocks, self.items.groups)

    @cached_property
    def newton(self) -> NewtonSolver:
        parameters, largest = self.covariates.parameters, self.dataset.stats.largest
        return NewtonSolver(self.blocks, parameters, self.components, self.items.groups, largest)

    @property
    def selection(self) -> Selection:
        """The one whose keys are those of `items`."""
        return self.dataset.selection

    def total_overall(self, values: Floats) -> Floats:
        """From sums over `selection`: those over all of each item's observations."""
        return values

    def under(self, request: Request) -> "Problem":
        """Another method or prior, on the same blocks."""
        choice = _choose(request, self.dataset, self.items, self.placed)
        return replace(self, request=request, choice=choice)

    def solve(self, run_log: RunLog, start: Floats | None = None) -> Estimate:
        """`start` holds scores for the items."""
        settings, choice, is_plain = self.settings, self.choice, self.covariates.parameters.is_plain
        if not choice.prior and not self.covariates.has_teams:
            self._require_strong_links()
        if not is_plain:
            self._require_identified()
        spec = FitSpec(
            choice.method, choice.prior, settings.tolerance, settings.max_passes, settings.breaking
        )
        newton = None if is_plain else self.newton
        try:
            estimate = fit(self.blocks, self.components, spec, newton, start=start, on_pass=run_log.on_pass)
        except Separated as separated:
            raise self.covariates.runaway(separated.parameters) from None
        if not settings.has_margins:
            return estimate
        scale, error = learn_margin_scale(self.dataset, self.covariates, estimate.solution.scores)
        return replace(estimate, scale=scale, scale_error=error)

    def centre(self, point: Floats, origins: Centring, anchors: Ints) -> Floats:
        """The parameters as users see them."""
        return self.covariates.parameters.centred(point, origins)

    def intervals(
        self, estimate: Estimate, centring: Centring, origins: Centring, options: IntervalOptions
    ) -> Intervals:
        """`origins` is `centring`, but on the anchor in the groups that have one."""
        observations, has_voters = self.placed(False).blocks, bool(self.settings.voter)
        swept = [self.blocks, observations] if self.method.reads_pairs else [self.blocks]
        before = sum(blocks.passes for blocks in swept)
        newton = self.newton if has_voters or not self.covariates.parameters.is_plain else None
        covariance = covariance_of(
            estimate, observations, self.components, self.items.groups, newton, has_voters=has_voters
        )
        appearances, of_global_parameters = self.items.appearances, np.empty(0)
        if isinstance(covariance, CovariateSandwich):
            if self.newton.information_builder.is_materialised and not has_voters:
                appearances = np.zeros_like(appearances)  # a solve then costs no pass
            of_global_parameters = covariance.global_errors(origins, int(appearances.sum()))
        of_items = Uncertainty.of(
            covariance,
            centring,
            options,
            appearances=appearances,
            largest=self.dataset.stats.largest,
            hyperparameters=estimate.hyperparameters,
        )
        return Intervals(of_items, of_global_parameters, sum(blocks.passes for blocks in swept) - before)

    def _require_identified(self) -> None:
        covariates = self.covariates
        if collinearity := find_collinearity(self.newton):
            raise covariates.refusal(collinearity)
        if self.choice.prior or not (covariates.has_teams or covariates.levels):
            return
        if len(unknown := find_unidentified(self.newton)):
            raise covariates.without_prior(
                f"the log cannot tell {covariates.named(unknown)} from those that they go with"
            )

    def _require_strong_links(self) -> None:
        if (found := one_sided_set(self.blocks, self.items.groups)) is None:
            return
        members, never_lost = found
        circled = self.drops_pairs
        raise InputError(
            "With --prior 0 there is no answer, because the log is not strongly connected: "
            f"{self.items.named(members)} never {'lost to' if never_lost else 'beat'} any of the other items"
            f"{' in the pairs that the circle keeps' if circled else ''}.\n"
            f"Leave out --prior 0{', or try --method mle' if circled else ''}."
        )


def _choose(
    request: Request, dataset: Dataset, items: Items, placed: Callable[[bool], PlacedBlocks]
) -> Choice:
    return choose(request, _profile(dataset, items), lambda: placed(True).blocks)


def build_problem(
    dataset: Dataset,
    items: Items,
    settings: FitSettings,
    request: Request,
    cleanup: ExitStack,
    *,
    is_linked: bool = False,
    build: Callable[..., PlacedBlocks] = build_blocks,
) -> Problem:
    """Choose the method and build its blocks, which last as long as `cleanup`."""
    covariates = Covariates.of(dataset, items, settings)
    if settings.has_margins:
        dataset = with_margin_shares(dataset)

    @cache
    def placed(pairs: bool) -> PlacedBlocks:
        return build(dataset, items, covariates.shared, settings, cleanup, pairs=pairs)

    choice = _choose(request, dataset, items, placed)
    placed(METHODS[choice.method].reads_pairs)
    return Problem(dataset, items, covariates, settings, request, choice, placed, is_linked)
