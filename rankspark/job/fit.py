"""Build a log's blocks and fit one method to them."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from rankspark import classic
from rankspark.blocks.executors import DRIVER_ENTRIES, block_count, build_blocks
from rankspark.blocks.held import fetched, held_blocks
from rankspark.blocks.layout import Layout, PairLayout, RankingLayout
from rankspark.errors import InputError
from rankspark.job.items import Items
from rankspark.job.journal import Journal
from rankspark.job.reading import Log
from rankspark.job.terms import Terms
from rankspark.numerics.graph import Centring, Partition, components, one_sided_set
from rankspark.numerics.identification import first_flaw, undecided
from rankspark.numerics.learning import Belief, Problem, ScoresAlone, learn
from rankspark.numerics.likelihood import MaximumLikelihood
from rankspark.numerics.methods import Method, counting_scores
from rankspark.numerics.models import Model
from rankspark.numerics.priors import Phantom
from rankspark.numerics.regression import Regression
from rankspark.numerics.sandwich import Covariance, Sandwich
from rankspark.numerics.separation import Separated
from rankspark.numerics.shared import SharedSandwich
from rankspark.numerics.solver import Solution, solve
from rankspark.numerics.sweeps import Blocks, Floats, PassBudget
from rankspark.numerics.uncertainty import Question, Uncertainty
from rankspark.settings.ranking import FitSettings

_COPIES_IN_THE_JVM = 8
_TERMS_PER_ENTRY = 4
"""So many effects or factors take about as much room and time as one more entry."""


@dataclass(frozen=True)
class Fitted:
    solution: Solution
    model: Model | None
    passes: int
    belief: Belief | None = None
    """What --prior auto learned."""


@dataclass(frozen=True)
class Intervals:
    of_items: Uncertainty
    shared_errors: Floats
    passes: int


@dataclass
class Fit:
    """One method's blocks, which last as long as `cleanup`."""

    log: Log
    items: Items
    method: Method
    settings: FitSettings
    cleanup: ExitStack
    is_linked: bool = False
    """Whether each group is already known to be one component, which spares the search."""

    def __post_init__(self) -> None:
        self.terms = Terms.of(self.log, self.items, self.settings)
        self.blocks, self.block_count, self.on_driver = self._build(pairs=self.method.reads_pairs)

    def _build(self, *, pairs: bool) -> tuple[Blocks, int, bool]:
        log, settings, totals = self.log, self.settings, self.log.census.totals
        chunks, terms = log.chunks.frame, len(settings.effect) + len(settings.factor)
        shuffled = totals.pairs if pairs else totals.entries * math.ceil(max(terms, 1) / _TERMS_PER_ENTRY)
        kept = min(shuffled, int(self.items.groups.sizes @ self.items.groups.sizes)) if pairs else shuffled
        is_small = kept <= DRIVER_ENTRIES and self._has_room_for(terms)
        on_driver = settings.solve_on == "driver" or (settings.solve_on == "auto" and is_small)
        direct = on_driver and shuffled <= DRIVER_ENTRIES
        cores, spanned = classic.cores(chunks.sparkSession), 0 if pairs else len(self.items)
        count = settings.blocks or (1 if direct else block_count(cores, shuffled, spanned))
        layout: Layout = RankingLayout(count, self.terms.shared, settings.max_per_voter)
        if pairs:
            layout = PairLayout.balanced(self.items.wins, count)
        if direct and count == 1 and (held := log.chunks.held or self._chunks_worth_holding(pairs=pairs)):
            may_split = not (pairs or settings.voter)
            return (
                held_blocks(held, log.selection, self.items.numbering, layout, may_split=may_split),
                1,
                True,
            )
        blocks = build_blocks(
            log.chunks.as_read(),
            self.log.selection,
            self.items.numbering,
            layout,
            on_driver=on_driver,
            small=direct,
            cleanup=self.cleanup,
        )
        return blocks, layout.count, on_driver

    def _has_room_for(self, terms: int) -> bool:
        """Whether the terms' values could be collected. Spark's default heap has room for few."""
        values = 8 * terms * self.log.census.totals.entries
        return not values or values * _COPIES_IN_THE_JVM <= classic.heap_bytes(
            self.log.chunks.frame.sparkSession
        )

    def _chunks_worth_holding(self, *, pairs: bool) -> Sequence[pa.RecordBatch]:
        """They are smaller than their fragments, unless much is left out of them or merged away."""
        log, totals = self.log, self.log.census.totals
        are_used = not log.chunks.parts and totals.outside + log.census.reasons.total() <= totals.rows // 10
        if pairs or not are_used or totals.entries < self.items.appearances.sum():
            return ()
        return fetched(log.chunks.frame)

    @property
    def uses_circles(self) -> bool:
        return self.method.reads_pairs and self.settings.breaking == "circular"

    @property
    def drops_pairs(self) -> bool:
        """Whether any observation's circle leaves some of its pairs out."""
        return self.uses_circles and self.log.census.totals.circled > 0

    @cached_property
    def observations(self) -> Blocks:
        """Blocks of whole observations, which pairs do not hold."""
        return self._build(pairs=False)[0] if self.method.reads_pairs else self.blocks

    @cached_property
    def components(self) -> Partition:
        return self.items.groups if self.is_linked else components(self.blocks, self.items.groups)

    @cached_property
    def regression(self) -> Regression:
        return Regression(
            self.blocks, self.terms.parameters, self.components, self.items.groups, self.log.census.largest
        )

    def solve(self, prior: float | Literal["auto"], journal: Journal, start: Floats | None = None) -> Fitted:
        """`start` holds scores for the items."""
        settings, size, is_plain = self.settings, len(self.items), self.terms.parameters.is_plain
        budget = PassBudget(self.blocks, settings.max_passes)
        if not prior and not self.terms.has_teams:
            self._require_strong_links()
        linked = self.components
        if not is_plain:
            self._require_identified(has_prior=bool(prior))
        try:
            if prior == "auto":
                problem: Problem = ScoresAlone(self.blocks, linked) if is_plain else self.regression
                learned = learn(
                    problem, tolerance=settings.tolerance, max_passes=budget.limit, on_pass=journal.on_pass
                )
                return Fitted(learned.solution, learned.model, budget.used, learned.belief)
            if not is_plain:
                return Fitted(*self._regress(prior, journal, start), budget.used)
        except Separated as separated:
            raise self.terms.runaway(separated.parameters) from None
        if self.method.model is None:
            return Fitted(Solution(counting_scores(self.blocks, size, prior)), None, budget.used)
        model = self.method.model.of(self.blocks, size, prior, settings.breaking)
        solution = solve(
            model, linked, tolerance=settings.tolerance, budget=budget, start=start, on_pass=journal.on_pass
        )
        return Fitted(solution, model, budget.used)

    def _regress(self, prior: float, journal: Journal, start: Floats | None) -> tuple[Solution, Model]:
        settings, parameters = self.settings, self.terms.parameters
        model = self.regression.model([Phantom(prior)] * len(parameters.families))
        start = None if start is None else np.r_[start, np.zeros(parameters.size - len(start))]
        budget = PassBudget(self.blocks, settings.max_passes)
        solution = self.regression.solve(
            model, tolerance=settings.tolerance, budget=budget, start=start, on_pass=journal.on_pass
        )
        return solution, model

    def _require_identified(self, *, has_prior: bool) -> None:
        terms = self.terms
        if flaw := first_flaw(self.regression):
            raise terms.refusal(flaw)
        if not has_prior and (terms.has_teams or terms.levels) and len(unknown := undecided(self.regression)):
            raise terms.without_prior(
                f"the log cannot tell {terms.named(unknown)} from those that they go with"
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
            f"Use a prior, such as the default --prior 0.5{', or try --method mle' if circled else ''}."
        )

    def covariance(self, fitted: Fitted) -> Covariance:
        model, has_voters = fitted.model, bool(self.settings.voter)
        assert model is not None
        if isinstance(model, MaximumLikelihood) and (has_voters or not self.terms.parameters.is_plain):
            return SharedSandwich(self.regression, model, fitted.solution, has_voters)
        return Sandwich(model, self.observations, fitted.solution, self.components, self.items.groups)

    def uncertainty(
        self, fitted: Fitted, centring: Centring, origins: Centring, question: Question
    ) -> Intervals:
        """`origins` is `centring`, but on the anchor in the groups that have one."""
        swept = [self.blocks, self.observations] if self.method.reads_pairs else [self.blocks]
        before, covariance = sum(blocks.passes for blocks in swept), self.covariance(fitted)
        appearances, of_shared = self.items.appearances, np.empty(0)
        if isinstance(covariance, SharedSandwich):
            if self.regression.curvatures.are_held and not covariance.has_voters:
                appearances = np.zeros_like(appearances)  # a solve then costs no pass
            of_shared = covariance.shared_errors(origins, int(appearances.sum()))
        largest = self.log.census.largest
        found = Uncertainty.of(
            covariance, centring, question, appearances=appearances, largest=largest, belief=fitted.belief
        )
        return Intervals(found, of_shared, sum(blocks.passes for blocks in swept) - before)
