"""Build a log's blocks and fit one method to them."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rankspark.blocks.cluster import DRIVER_ENTRIES, block_count, build_blocks
from rankspark.blocks.layout import Layout, PairLayout, RankingLayout
from rankspark.errors import InputError
from rankspark.job.items import Items
from rankspark.job.journal import Journal
from rankspark.job.log import Log
from rankspark.numerics.graph import Partition, components, one_sided_set
from rankspark.numerics.intervals import Errors, standard_errors
from rankspark.numerics.models import MaximumLikelihood, Model, RankCentrality, counting_scores
from rankspark.numerics.sandwich import Sandwich
from rankspark.numerics.solver import Solution, solve
from rankspark.numerics.stages import ALL_PAIRS_SIZE
from rankspark.numerics.sweeps import Blocks, Flags, Floats, Ints
from rankspark.numerics.variance import Spread
from rankspark.settings.base import Method
from rankspark.settings.ranking import FitSettings


@dataclass
class Fit:
    """One method's blocks, which last as long as `cleanup`."""

    log: Log
    items: Items
    method: Method
    settings: FitSettings
    cleanup: ExitStack
    interval_passes: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.blocks, self.block_count, self.on_driver = self._build(pairs=self.method == "rank-centrality")

    def _build(self, *, pairs: bool, seated: bool = False) -> tuple[Blocks, int, bool]:
        chunks, settings = self.log.chunks.frame, self.settings
        shuffled = self.log.census.totals["pairs" if pairs else "entries"]
        kept = min(shuffled, int(self.items.groups.sizes @ self.items.groups.sizes)) if pairs else shuffled
        on_driver = settings.solve_on == "driver" or (settings.solve_on == "auto" and kept <= DRIVER_ENTRIES)
        direct = on_driver and shuffled <= DRIVER_ENTRIES
        count = settings.blocks or (1 if direct else block_count(chunks, shuffled))
        layout: Layout = (
            PairLayout.balanced(self.items.counted("wins"), count) if pairs else RankingLayout(count, seated)
        )
        blocks = build_blocks(
            chunks,
            self.log.selection,
            self.items.keys,
            layout,
            on_driver=on_driver,
            small=direct,
            cleanup=self.cleanup,
        )
        blocks.passes = 0
        return blocks, layout.count, on_driver

    @cached_property
    def components(self) -> Partition:
        return components(self.blocks, self.items.groups)

    def _model(self, prior: float) -> Model:
        return (MaximumLikelihood if self.method == "mle" else RankCentrality)(
            self.blocks, len(self.items), prior
        )

    def solve(self, prior: float, journal: Journal, start: Floats | None = None) -> Solution:
        if not prior:
            self._require_strong_links()
        linked = self.components
        if self.method == "counting":
            return Solution(counting_scores(self.blocks, len(self.items), prior))
        limits = self.settings
        return solve(
            self._model(prior),
            linked,
            tolerance=limits.tolerance,
            max_passes=limits.max_passes,
            start=start,
            on_pass=journal.on_pass,
        )

    def _require_strong_links(self) -> None:
        if (found := one_sided_set(self.blocks, self.items.groups)) is None:
            return
        members, never_lost = found
        circled = self.method == "rank-centrality" and self.log.census.totals["circled"]
        circled = circled and self.settings.breaking == "circular"
        raise InputError(
            "With --prior 0 there is no answer, because the log is not strongly connected: "
            f"{self.items.named(members)} never {'lost to' if never_lost else 'beat'} any of the other items"
            f"{' in the pairs that the circle keeps' if circled else ''}.\n"
            f"Use a prior, such as the default --prior 0.5{', or try --method mle' if circled else ''}."
        )

    def errors(self, prior: float, solution: Solution, ranked: Flags, top_k: int, anchors: Ints) -> Errors:
        """Rank Centrality's variances need whole observations too, so it builds their blocks here."""
        fitted, observations, spread = self.blocks.passes, self.blocks, Spread("mle")
        if self.method == "rank-centrality":
            breaking = self.settings.breaking
            observations, spread = (
                self._build(pairs=False, seated=breaking == "circular")[0],
                Spread(breaking),
            )
        errors = standard_errors(
            Sandwich(self._model(prior), observations, spread, solution, self.components),
            self.items.groups,
            ranked=ranked,
            top_k=top_k,
            anchors=anchors,
            appearances=self.items.counted("appearances").astype(np.int64),
            all_pairs_listable=self.log.census.largest <= ALL_PAIRS_SIZE,
        )
        self.interval_passes = (
            self.blocks.passes - fitted + (observations is not self.blocks) * observations.passes
        )
        self.blocks.passes = fitted
        return errors
