"""Build a log's blocks and fit one method to them."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from rankspark.blocks.executors import DRIVER_ENTRIES, block_count, build_blocks
from rankspark.blocks.layout import Layout, PairLayout, RankingLayout
from rankspark.errors import InputError
from rankspark.job.items import Items
from rankspark.job.journal import Journal
from rankspark.job.reading import Log
from rankspark.numerics.graph import Centring, Partition, components, one_sided_set
from rankspark.numerics.learning import Belief, learn
from rankspark.numerics.methods import Method, counting_scores
from rankspark.numerics.models import Model
from rankspark.numerics.sandwich import Sandwich
from rankspark.numerics.solver import Solution, solve
from rankspark.numerics.sweeps import Blocks, Floats, PassBudget
from rankspark.numerics.uncertainty import Question, Uncertainty
from rankspark.settings.ranking import FitSettings


@dataclass(frozen=True)
class Fitted:
    solution: Solution
    model: Model | None
    passes: int
    belief: Belief | None = None
    """What --prior auto learned."""


@dataclass
class Fit:
    """One method's blocks, which last as long as `cleanup`."""

    log: Log
    items: Items
    method: Method
    settings: FitSettings
    cleanup: ExitStack

    def __post_init__(self) -> None:
        self.blocks, self.block_count, self.on_driver = self._build(pairs=self.method.reads_pairs)

    def _build(self, *, pairs: bool) -> tuple[Blocks, int, bool]:
        chunks, settings, totals = self.log.chunks.frame, self.settings, self.log.census.totals
        shuffled = totals.pairs if pairs else totals.entries
        kept = min(shuffled, int(self.items.groups.sizes @ self.items.groups.sizes)) if pairs else shuffled
        on_driver = settings.solve_on == "driver" or (settings.solve_on == "auto" and kept <= DRIVER_ENTRIES)
        direct = on_driver and shuffled <= DRIVER_ENTRIES
        count = settings.blocks or (1 if direct else block_count(chunks, shuffled))
        layout: Layout = PairLayout.balanced(self.items.wins, count) if pairs else RankingLayout(count)
        blocks = build_blocks(
            chunks,
            self.log.selection,
            self.items.keys,
            layout,
            on_driver=on_driver,
            small=direct,
            cleanup=self.cleanup,
        )
        return blocks, layout.count, on_driver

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
        return components(self.blocks, self.items.groups)

    def solve(self, prior: float | Literal["auto"], journal: Journal, start: Floats | None = None) -> Fitted:
        settings, size = self.settings, len(self.items)
        budget = PassBudget(self.blocks, settings.max_passes)
        if not prior:
            self._require_strong_links()
        linked = self.components
        if prior == "auto":
            learned = learn(
                self.blocks,
                linked,
                tolerance=settings.tolerance,
                max_passes=budget.limit,
                on_pass=journal.on_pass,
            )
            return Fitted(learned.solution, learned.model, budget.used, learned.belief)
        if self.method.model is None:
            return Fitted(Solution(counting_scores(self.blocks, size, prior)), None, budget.used)
        model = self.method.model.of(self.blocks, size, prior, settings.breaking)
        solution = solve(
            model, linked, tolerance=settings.tolerance, budget=budget, start=start, on_pass=journal.on_pass
        )
        return Fitted(solution, model, budget.used)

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

    def uncertainty(self, fitted: Fitted, centring: Centring, question: Question) -> tuple[Uncertainty, int]:
        """Also gives the passes that it took."""
        assert fitted.model is not None
        swept = [self.blocks, self.observations] if self.method.reads_pairs else [self.blocks]
        before = sum(blocks.passes for blocks in swept)
        found = Uncertainty.of(
            Sandwich(fitted.model, self.observations, fitted.solution, self.components, self.items.groups),
            centring,
            question,
            appearances=self.items.appearances,
            largest=self.log.census.largest,
            belief=fitted.belief,
        )
        return found, sum(blocks.passes for blocks in swept) - before
