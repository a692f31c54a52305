"""The pair counts of many periods, through one shuffle.

Each block keeps the counts of each stretch of time apart. Counts add up, so a period builds nothing: its
passes run on the stretches that it covers.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from rankspark.blocks.build import PlacedBlocks, build_blocks, placement_of
from rankspark.blocks.executors import build_executor_blocks
from rankspark.blocks.layout import PairFragment, PairLayout
from rankspark.blocks.placement import Placement
from rankspark.core.typing import Ints
from rankspark.dataset.dataset import Dataset
from rankspark.dataset.items import Items
from rankspark.dataset.selection import GlobalParameters, Selected
from rankspark.numerics.data.pair_block import NonAdditive, PairBlock
from rankspark.numerics.data.sweeps import Accumulator, Blocks, Kernel, Result
from rankspark.settings.model import FitSettings

_MOST_STRETCHES = 500
"""A pass pays for each one. With more, a period's passes would cost more than blocks of its own."""


@dataclass(frozen=True)
class StretchLayout:
    tiles: PairLayout
    starts: Ints

    @property
    def count(self) -> int:
        return self.tiles.count

    def fragments(self, selected: Selected, vocabulary: Ints) -> Iterator[tuple[int, Any]]:
        for stretch, part in selected.by_stretch(self.starts):
            for block, fragment in self.tiles.fragments(part, vocabulary):
                yield block, (stretch, fragment)

    def assemble(self, block: int, fragments: Sequence[tuple[int, PairFragment]]) -> dict[int, PairBlock]:
        by_stretch = defaultdict(list)
        for stretch, fragment in fragments:
            by_stretch[stretch].append(fragment)
        return {stretch: self.tiles.assemble(block, own) for stretch, own in sorted(by_stretch.items())}


def _run_on_period(
    block: dict[int, PairBlock], numbers: Ints | None, *vectors: Any, kernel: Kernel, stretches: range
) -> Iterator[Any]:
    parts = (
        part if numbers is None else part.renumbered(numbers)
        for stretch, part in block.items()
        if stretch in stretches
    )
    for part in PairBlock.joined(list(parts)) if isinstance(kernel, NonAdditive) else parts:
        yield from kernel(part, *vectors)


@dataclass
class PeriodBlocks:
    """One period's view of the whole log's blocks."""

    of_log: Blocks
    stretches: range
    numbers: Ints | None
    """As `PairBlock.renumbered` takes them, unless the period has all of the log's items."""
    passes: int = field(default=0, init=False)

    def sweep(self, kernel: Kernel, total: Accumulator[Result], *vectors: Any) -> Result:
        self.passes += 1
        on_period = partial(_run_on_period, kernel=kernel, stretches=self.stretches)
        return self.of_log.sweep(on_period, total, self.numbers, *vectors)


@dataclass(frozen=True)
class PeriodBlockBuilder:
    """Stands in for `build_blocks`, for the periods of one log."""

    log: Dataset
    items: Items
    starts: Ints
    settings: FitSettings
    cleanup: ExitStack

    @cached_property
    def _placement(self) -> Placement:
        return placement_of(self.log, self.items, self.settings, pairs=True)

    def _is_worth_sharing(self, period: Dataset) -> bool:
        """Decay weighs a pair anew in each period, and a pass over files would read every stretch."""
        settings, stretches = self.settings, len(self.starts) - 1
        if period.selection.half_life or settings.scratch or settings.solve_on == "driver":
            return False
        most = min(_MOST_STRETCHES, self.log.stats.totals.pairs // len(self.items))
        return self._placement.needs_shuffle and stretches <= most

    @cached_property
    def _blocks(self) -> PlacedBlocks:
        layout = StretchLayout(PairLayout.balanced(self.items.wins, self._placement.count), self.starts)
        blocks = build_executor_blocks(self.log, self.items.vocabulary, layout, self.cleanup, collect=False)
        return PlacedBlocks(blocks, Placement(layout.count, on_driver=False, needs_shuffle=True))

    def build(
        self,
        period: Dataset,
        items: Items,
        global_parameters: GlobalParameters,
        settings: FitSettings,
        cleanup: ExitStack,
        *,
        pairs: bool,
    ) -> PlacedBlocks:
        if not (pairs and self._is_worth_sharing(period)):
            return build_blocks(period, items, global_parameters, settings, cleanup, pairs=pairs)
        stretches = range(*np.searchsorted(self.starts, [period.selection.start, period.selection.stop]))
        numbers = None
        if len(items) < len(self.items):
            in_log = self.items.vocabulary(items.keys)
            numbers = np.searchsorted(in_log, np.arange(len(self.items) + 1)).astype(np.int32)
        return PlacedBlocks(PeriodBlocks(self._blocks.blocks, stretches, numbers), self._blocks.placement)
