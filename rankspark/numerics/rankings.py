"""One block of whole observations, and its kernels for fitting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rankspark.numerics.slabs import Slab, combined
from rankspark.numerics.stages import Stages
from rankspark.numerics.sweeps import Floats, Ints, Links, Piece

_LINKS_PER_BATCH = 1 << 22


def batched(links: Iterator[Links]) -> Iterator[Links]:
    """Join small runs of links, so that work over all items is done once for many."""
    held: list[Links] = []
    count = 0
    while (run := next(links, None)) or held:
        if run:
            held.append(run)
            count += len(run[0])
        if not run or count >= _LINKS_PER_BATCH:
            first, second, strengths = (np.concatenate(column) for column in zip(*held, strict=True))
            yield first, second, strengths
            held, count = [], 0


@dataclass(frozen=True)
class RankingBlock:
    """Slabs whose items are numbered from the start of `span`."""

    span: slice
    slabs: Sequence[Slab]

    @classmethod
    def of(cls, slabs: Sequence[Slab]) -> "RankingBlock":
        start = min(int(slab.items.min()) for slab in slabs)
        stop = max(int(slab.items.max()) for slab in slabs) + 1
        return cls(slice(start, stop), [replace(slab, items=slab.items - start) for slab in combined(slabs)])

    @property
    def spans(self) -> tuple[slice, ...]:
        return (self.span,)

    @property
    def width(self) -> int:
        return self.span.stop - self.span.start

    def stages(self, worths: Floats) -> Iterator[Stages]:
        mine = worths[self.span]
        return (Stages(part, mine) for slab in self.slabs for part in slab.cut())

    def arcs(self) -> tuple[Ints, Ints]:
        """Enough of who beat whom to imply the rest: M - 1 arcs, and one back for each tie."""
        winners, losers = [], []
        for slab in self.slabs:
            last_ranked = np.take_along_axis(slab.items, slab.ranked[None] - 1, axis=0)
            winners.append(np.where(slab.contested()[:-1], slab.items[:-1], last_ranked).ravel())
            losers.append(slab.items[1:].ravel())
            if slab.tiers is not None:
                level = (slab.tiers[1:] == slab.tiers[:-1]) & slab.contested()[1:]
                winners.append(slab.items[1:][level])
                losers.append(slab.items[:-1][level])
        return np.concatenate(winners) + self.span.start, np.concatenate(losers) + self.span.start

    def links(self, worths: Floats) -> Iterator[Links]:
        """The information that ties pairs of items together, in both directions."""
        runs = (run for at in self.stages(worths) for run in at.links(at.slab.contested() * at.slab.weight))
        for first, second, strengths in batched(runs):
            first, second = first + self.span.start, second + self.span.start
            yield first, second, strengths
            yield second, first, strengths

    def flows(self, worths: Floats, probe: Floats | None) -> Iterator[Piece]:
        """Columns of gain, loss and, if there is a probe, the information matrix times it."""
        flows = np.zeros(self.width, np.complex128)  # one scatter then serves gain and loss
        pulls = np.zeros(self.width)
        mine = None if probe is None else probe[self.span]
        for at in self.stages(worths):
            items = at.slab.items.astype(np.intp)
            both = np.empty(items.shape, np.complex128)
            both.real, both.imag = at.flows()
            np.add.at(flows, items.ravel(), both.ravel())
            if mine is not None:
                pulled = at.times(at.slab.contested() * at.slab.weight, mine.take(items))
                np.add.at(pulls, items.ravel(), pulled.ravel())
        yield self.span, np.column_stack([flows.real, flows.imag, *([] if probe is None else [pulls])])

    def wins_and_losses(self) -> Iterator[Piece]:
        """Each item's totals under `full` breaking, without listing the pairs."""
        totals = np.zeros((2, self.width))
        for slab in (part for whole in self.slabs for part in whole.cut()):
            starts, stops = slab.tier_bounds()
            halves = slab.contested() * (stops - starts - 1) / 2
            share = slab.weight * min(1, 2 / (slab.size - 1))
            for total, pairs in zip(totals, (slab.size - stops + halves, starts + halves), strict=True):
                np.add.at(total, slab.items.ravel(), (pairs * share).ravel())
        yield self.span, totals.T
