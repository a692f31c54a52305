"""Which of a chunk's observations count, and how much. Windows, decay and held-out data all act here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankspark.core import fields
from rankspark.core.arrays import lengths
from rankspark.core.fields import Field
from rankspark.core.typing import Flags, Floats, Ints
from rankspark.dataset.aliases import Aliases
from rankspark.dataset.categories import Categories
from rankspark.dataset.chunks import Chunk, unpack
from rankspark.dataset.vocabulary import positions_of
from rankspark.numerics.data.ragged import Teams, best_worst_slabs, slabs_of
from rankspark.numerics.data.slabs import Slab
from rankspark.numerics.models.margins import margin_bins

MOST_HALVINGS = 400
"""Any more, and the square of a weight would leave the range of a float."""


@dataclass(frozen=True)
class GlobalParameters:
    """What a task must know of the whole log to number the parameters that all groups share."""

    levels: tuple[pa.Array, ...] = ()
    """Of each factor, in order."""
    has_extra_member: bool = False

    def number_levels(self, levels: pa.StructArray) -> Ints:
        """A row for each factor."""
        rows, start = [], 0
        for own, known in zip(levels.flatten(), self.levels, strict=True):
            numbers = pc.add(pc.index_in(own.dictionary, value_set=known), start).fill_null(-1)
            rows.append(numbers.to_numpy().astype(np.int32)[own.indices.to_numpy()])
            start += len(known)
        return np.stack(rows)


def _as_numbers(values: pa.Array) -> Any:
    """A struct has a row for each of its fields."""
    return (
        np.stack([each.to_numpy() for each in values.flatten()])
        if values.type.num_fields
        else values.to_numpy()
    )


@dataclass(frozen=True)
class Selected:
    """The observations that count, as arrays laid end to end. Items are positions in the chunk's keys."""

    chunk: Chunk
    count: Floats
    weight: Floats
    margin_shares: Floats | None = None

    def __len__(self) -> int:
        return len(self.chunk)

    @cached_property
    def sizes(self) -> Ints:
        return self.chunk.lengths(fields.ITEMS)

    @cached_property
    def items(self) -> Ints:
        return self.chunk.flat(fields.ITEMS)

    def by_stretch(self, starts: Ints) -> Iterator[tuple[int, "Selected"]]:
        """The observations from each of these times up to the next, under that time's position."""
        begun = np.searchsorted(starts, self.chunk.numbers(fields.TIME), side="right")
        for count, rows in positions_of(begun, len(starts) + 1, most=max(len(self), 1)):
            yield count - 1, self if len(rows) == len(self) else self._take(rows)

    def _take(self, rows: Ints) -> "Selected":
        chunk = replace(self.chunk, rows=self.chunk.rows.take(rows))
        return replace(self, chunk=chunk, count=self.count[rows], weight=self.weight[rows])

    @property
    def has_pairs(self) -> bool:
        return fields.WINNERS in self.chunk

    def pair_entries(self, side: Field) -> Ints:
        """Where in `items` each pair's winner or loser is."""
        entries = np.repeat(np.cumsum(self.sizes) - self.sizes, self.chunk.lengths(side))
        entries += self.chunk.flat(side)
        return entries

    def pair_counts(self) -> Floats | None:
        """None if every pair counts once."""
        chunk, amounts = self.chunk, self.count * self.weight
        if fields.SHARES not in chunk and np.all(amounts == 1):
            return None
        pairs = chunk.lengths(fields.WINNERS)
        counts = np.repeat(amounts, pairs)
        if fields.SHARES in chunk:
            counts[np.repeat(chunk.lengths(fields.SHARES) > 0, pairs)] *= chunk.flat(fields.SHARES)
        return counts

    def places(self) -> Floats | None:
        if fields.PLACES not in self.chunk:
            return None
        places = np.arange(len(self.items), dtype=np.float64)
        places[np.repeat(self.chunk.lengths(fields.PLACES) > 0, self.sizes)] = self.chunk.flat(fields.PLACES)
        return places

    @cached_property
    def teams(self) -> Teams | None:
        if fields.MEMBERS not in self.chunk:
            return None
        teams = self.chunk.values(fields.MEMBERS)
        return Teams(teams.flatten().to_numpy(), lengths(teams))

    def carried(self, parameters: GlobalParameters) -> dict[Field, Any]:
        """As `slabs_of` takes them. A level that `parameters` lacks is -1."""
        chunk = self.chunk
        carried = {
            field: _as_numbers(chunk.values(field))
            for field in fields.FIELDS
            if field.is_carried and field in chunk and field not in (fields.MEMBERS, fields.LEVELS)
        }
        if fields.LEVELS in chunk:
            carried[fields.LEVELS] = parameters.number_levels(chunk.values(fields.LEVELS))
        if self.margin_shares is not None:
            carried[fields.WIN_SHARE] = self.margin_shares[margin_bins(chunk.numbers(fields.MARGIN, 0))]
        if parameters.has_extra_member and self.teams:
            sizes = self.teams.sizes[None].astype(np.float64)
            carried[fields.EFFECTS] = np.r_[carried.get(fields.EFFECTS, sizes[:0]), sizes]
        return carried

    def slabs(
        self,
        vocabulary: Ints,
        parameters: GlobalParameters,
        *,
        with_counts: bool = False,
        numbered: bool = False,
    ) -> Iterator[Slab]:
        carried = self.carried(parameters) | ({fields.COUNT: self.count} if with_counts else {})
        carried |= {fields.NUMBER: np.arange(len(self))} if numbered else {}
        items, places = vocabulary[self.items], self.places()
        if fields.BEST_WORST in self.chunk and places is not None:
            return best_worst_slabs(items, self.sizes, places, self.count, self.weight, carried)
        teams = self.teams and self.teams._replace(members=vocabulary[self.teams.members])
        return slabs_of(items, self.sizes, places, self.count, self.weight, carried, teams)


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
    aliases: Aliases | None = None
    margin_shares: Floats | None = None
    """If margins count: the winner's share for each bin of them."""
    categories: Categories | None = None
    """If each observation counts once in each of its categories."""

    def chunks(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Chunk]:
        """With their aliases merged. Stored ones are checked first."""
        for chunk in unpack(batches, verify=self.versions is not None):
            yield self.aliases.apply(chunk) if self.aliases else chunk

    def live(self, chunk: Chunk) -> Flags:
        if self.versions is None:
            return np.ones(len(chunk), bool)
        return pc.is_in(chunk[fields.VERSION], pa.array(list(self.versions), pa.int64())).to_numpy()

    def in_period(self, chunk: Chunk) -> Flags:
        """A row without a readable time cannot be said to lie outside."""
        times = chunk.numbers(fields.TIME, self.start)
        return (times >= self.start) & (times < self.stop)

    def of(self, chunk: Chunk) -> Selected:
        count = chunk.numbers(fields.COUNT)
        kept = self.live(chunk) & self.in_period(chunk) & (chunk.lengths(fields.ITEMS) > 0)
        if self.held_out:
            test = np.random.default_rng([self.seed, chunk.checksum]).binomial(
                (count * kept).astype(np.int64), self.held_out
            )
            count = test.astype(float) if self.keep_held_out else count - test
            kept &= count > 0
        chunk, count = chunk.filter(kept), count[kept]
        if self.categories and len(chunk):
            chunk, rows = self.categories.split(chunk)
            count = count[rows]
        weight = chunk.numbers(fields.WEIGHT)
        if self.half_life:
            halvings = (self.now - chunk.numbers(fields.TIME)) / self.half_life
            weight = weight * np.exp2(-np.minimum(halvings, MOST_HALVINGS))
        return Selected(chunk, count, weight, self.margin_shares)
