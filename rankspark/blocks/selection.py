"""Which of a chunk's observations count, and how much. Windows, decay and held-out data all act here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankspark.blocks.chunks import Chunk, lengths
from rankspark.numerics.slabs import Slab, slabs_of
from rankspark.numerics.sweeps import Flags, Floats, Ints

_MOST_HALVINGS = 400


def numbers(rows: pa.Table, name: str, default: float) -> Any:
    if name not in rows.column_names:
        return np.full(len(rows), default)
    return rows[name].fill_null(default).to_numpy()


def flat(rows: pa.Table, name: str) -> Any:
    return pc.list_flatten(rows[name]).to_numpy()


@dataclass(frozen=True)
class Selected:
    """The observations that count, as arrays laid end to end. Items are positions in the chunk's keys."""

    rows: pa.Table
    count: Floats
    weight: Floats

    @cached_property
    def sizes(self) -> Ints:
        return lengths(self.rows["items"])

    @cached_property
    def items(self) -> Ints:
        return flat(self.rows, "items")

    @property
    def has_pairs(self) -> bool:
        return "winners" in self.rows.column_names

    def pair_entries(self, side: Literal["winners", "losers"]) -> Ints:
        """Where in `items` each pair's winner or loser is."""
        entries = np.repeat(np.cumsum(self.sizes) - self.sizes, lengths(self.rows[side]))
        entries += flat(self.rows, side)
        return entries

    def pair_counts(self) -> Floats | None:
        """None if every pair counts once."""
        amounts, has_shares = self.count * self.weight, "shares" in self.rows.column_names
        if not has_shares and np.all(amounts == 1):
            return None
        pairs = lengths(self.rows["winners"])
        counts = np.repeat(amounts, pairs)
        if has_shares:
            counts[np.repeat(lengths(self.rows["shares"]) > 0, pairs)] *= flat(self.rows, "shares")
        return counts

    def places(self) -> Floats | None:
        if "places" not in self.rows.column_names:
            return None
        places = np.arange(len(self.items), dtype=np.float64)
        places[np.repeat(lengths(self.rows["places"]) > 0, self.sizes)] = flat(self.rows, "places")
        return places

    def slabs(self, numbering: Ints, seated: bool = False) -> Iterator[Slab]:
        seats = flat(self.rows, "circle") if seated and "circle" in self.rows.column_names else None
        if seated and seats is None:  # a log of pairs has no circles
            seats = np.zeros(len(self.items), np.uint8)
        return slabs_of(numbering[self.items], self.sizes, self.places(), self.count, self.weight, seats)


@dataclass(frozen=True)
class Selection:
    start: int = -(2**62)
    stop: int = 2**62
    half_life: int | None = None
    now: int = 0
    """Where age is measured from."""
    versions: frozenset[int] | None = None
    """The files that still exist as they were read."""
    held_out: float = 0.0
    keep_held_out: bool = False
    seed: int = 0

    def live(self, rows: pa.Table) -> Flags:
        if self.versions is None:
            return np.ones(len(rows), bool)
        return pc.is_in(rows["version"], pa.array(list(self.versions), pa.int64())).to_numpy()

    def in_period(self, rows: pa.Table) -> Flags:
        """A row without a readable time cannot be said to lie outside."""
        times = numbers(rows, "time", self.start)
        return (times >= self.start) & (times < self.stop)

    def of(self, chunk: Chunk) -> Selected:
        rows = chunk.rows
        count = numbers(rows, "count", 1.0)
        kept = self.live(rows) & self.in_period(rows) & (lengths(rows["items"]) > 0)
        if self.held_out:
            held = np.random.default_rng([self.seed, chunk.checksum]).binomial(
                (count * kept).astype(np.int64), self.held_out
            )
            count = held.astype(float) if self.keep_held_out else count - held
            kept &= count > 0
        if not kept.all():
            rows, count = rows.filter(kept), count[kept]
        weight = numbers(rows, "weight", 1.0)
        if self.half_life:
            halvings = (self.now - numbers(rows, "time", 0)) / self.half_life
            weight = weight * np.exp2(-np.minimum(halvings, _MOST_HALVINGS))
        return Selected(rows, count, weight)
