"""Whole observations as rectangular arrays, so that a kernel needs no loop over them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from rankspark.numerics.sweeps import Flags, Floats, Ints

CACHED_ENTRIES = 1 << 15
"""A kernel's temporaries for this many entries stay in the processor's cache."""


@dataclass(frozen=True)
class Slab:
    """Observations of one size: a column for each, a row for each finishing position.

    A>B=C>{D,E}, with D and E unranked, has tiers 0 1 1 3 3 and 3 ranked items.
    """

    items: Ints
    ranked: Ints
    """How many positions were contested. In a complete ranking that is all but the last."""
    weight: Floats
    """count · weight"""
    square_weight: Floats
    """count · weight², for variances"""
    tiers: Ints | None = None
    """The first position that is level with this one; None if no ranked items tie."""
    seats: Ints | None = None
    """The positions in their order round the circle."""

    @classmethod
    def of(cls, rankings: Ints) -> "Slab":
        """Complete rankings without ties, one in each row."""
        count, size = rankings.shape
        return cls(np.ascontiguousarray(rankings.T), np.full(count, size - 1), np.ones(count), np.ones(count))

    @property
    def size(self) -> int:
        return len(self.items)

    def __len__(self) -> int:
        return len(self.weight)

    def _arrays(self) -> dict[str, Any]:
        named = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: array for name, array in named.items() if array is not None}

    def __getitem__(self, chosen: slice | Ints) -> "Slab":
        if isinstance(chosen, slice):
            return Slab(**{name: array[..., chosen] for name, array in self._arrays().items()})
        return Slab(**{name: array.take(chosen, axis=-1) for name, array in self._arrays().items()})

    def cut(self, entries: int = CACHED_ENTRIES) -> Iterator["Slab"]:
        step = max(1, entries // self.size)
        return (self[start : start + step] for start in range(0, len(self), step))

    def contested(self) -> Flags:
        return np.arange(self.size)[:, None] < self.ranked

    def tier_bounds(self) -> tuple[Ints, Ints]:
        """For each position, where its tier starts and stops. The unranked are the last tier."""
        positions = np.arange(self.size)[:, None]
        starts = np.minimum(positions, self.ranked) if self.tiers is None else self.tiers
        next_starts = np.full(starts.shape, self.size)
        next_starts[:-1] = np.where(starts[1:] != starts[:-1], starts[1:], self.size)
        return starts, np.minimum.accumulate(next_starts[::-1])[::-1]

    def fingerprints(self) -> Ints:
        """A hash of each observation's outcome."""
        factors = np.random.default_rng(0).integers(1 << 63, size=self.size, dtype=np.uint64) * 2 + 1
        entries = self.items.astype(np.uint64)
        if self.tiers is not None:
            entries |= self.tiers.astype(np.uint64) << 32
        return factors @ entries + self.ranked.astype(np.uint64)

    def merged(self) -> "Slab":
        """Identical observations as one, with summed weights, unless too few repeat to repay the sort."""
        fingerprints = self.fingerprints()
        if np.count_nonzero(np.diff(np.sort(fingerprints)) == 0) <= len(self) // 10:
            return self
        ordered = self[np.argsort(fingerprints)]
        differs = np.diff(ordered.ranked) != 0
        for outcome in (ordered.items, ordered.tiers):
            if outcome is not None:
                differs |= (outcome[:, 1:] != outcome[:, :-1]).any(axis=0)
        firsts = np.flatnonzero(np.r_[True, differs])
        return replace(
            ordered[firsts],
            weight=np.add.reduceat(ordered.weight, firsts),
            square_weight=np.add.reduceat(ordered.square_weight, firsts),
        )


def combined(slabs: Sequence[Slab]) -> list[Slab]:
    """As few slabs as their shapes allow, with identical observations merged."""
    alike: dict[tuple[int, bool], list[dict[str, Any]]] = {}
    for slab in slabs:
        alike.setdefault((slab.size, slab.tiers is None), []).append(slab._arrays())
    return [
        Slab(**{name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}).merged()
        for parts in alike.values()
    ]


def slabs_of(
    items: Ints, sizes: Ints, places: Floats | None, count: Floats, weight: Floats, seats: Ints | None = None
) -> Iterator[Slab]:
    """Sort ragged observations, laid end to end and best first, into slabs."""
    offsets = np.cumsum(sizes) - sizes
    by_size = np.argsort(sizes, kind="stable")
    for members in np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1) if len(sizes) else []:
        size = int(sizes[members[0]])
        entries = offsets[members] + np.arange(size)[:, None]
        total = count[members] * weight[members]
        slab = Slab(
            items=items[entries],
            ranked=np.full(len(members), size - 1, np.int32),
            weight=total,
            square_weight=total * weight[members],
            seats=None if seats is None else seats[entries],
        )
        parts = [slab] if places is None else _with_places(slab, places[entries])
        yield from (part for part in parts if len(part))


def _with_places(slab: Slab, places: Floats) -> list[Slab]:
    level = np.zeros(places.shape, bool)
    level[1:] = places[1:] == places[:-1]
    if slab.size == 2:  # a drawn pair is half a win each
        share = np.where(level[1], 0.5, 1.0)
        halved = replace(slab, weight=slab.weight * share, square_weight=slab.square_weight * share)
        drawn = halved[np.flatnonzero(level[1])]
        return [halved, replace(drawn, items=drawn.items[::-1])]
    tiers = np.maximum.accumulate(np.where(level, 0, np.arange(slab.size, dtype=np.int32)[:, None]))
    slab = replace(slab, ranked=tiers[-1])
    tied = (level & slab.contested()).any(axis=0)
    return [slab[np.flatnonzero(~tied)], replace(slab, tiers=tiers)[np.flatnonzero(tied)]]
