"""Which items are linked, found in a few passes while the edges stay in their blocks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rankspark.core.typing import Flags, Floats, Ints
from rankspark.numerics.data.sweeps import Block, Blocks, Piece, VectorAccumulator

_SAMPLED_ARCS = 3
_MANY_ITEMS = 200_000


@dataclass(frozen=True)
class Partition:
    """Items sorted into parts that are numbered from zero without gaps."""

    labels: Ints

    @classmethod
    def whole(cls, size: int) -> "Partition":
        return cls(np.zeros(size, np.int32))

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.labels)

    def __len__(self) -> int:
        return len(self.sizes)

    def sums(self, values: Floats) -> Floats:
        if len(self) == 1:
            return values.sum(axis=0, keepdims=True)
        if values.ndim == 1:
            return np.asarray(np.bincount(self.labels, values, len(self)), np.float64)
        return self._indicator @ values

    def counts(self, flags: Flags) -> Floats:
        return self.sums(flags.astype(np.float64))

    def per_item(self, values: Any) -> Any:
        """Each part's value for each of its items, as far as broadcasting needs it."""
        return values if len(self) == 1 else values[self.labels]

    def centred(self, values: Floats) -> Floats:
        return values - self.per_item((self.sums(values).T / self.sizes).T)

    def largest(self, values: Any) -> Ints:
        """The item with the largest value in each part."""
        peaks = np.full(len(self), -np.inf)
        np.maximum.at(peaks, self.labels, values.astype(np.float64))
        holders = np.flatnonzero(values == self.per_item(peaks))[::-1]
        found = np.empty(len(self), np.intp)
        found[self.labels[holders]] = holders
        return found

    @cached_property
    def _indicator(self) -> sparse.csr_array:
        size = len(self.labels)
        return sparse.csr_array((np.ones(size), (self.labels, np.arange(size))))


@dataclass(frozen=True)
class Centring:
    """Sets each group's mean to zero, over its ranked items or, if it has none, over all of them."""

    groups: Partition
    ranked: Flags

    @cached_property
    def weights(self) -> Floats:
        """They sum to one in each group."""
        groups = self.groups
        counted = self.ranked | groups.per_item(groups.counts(self.ranked) == 0)
        return counted / groups.per_item(groups.counts(counted))

    def on(self, anchors: Ints) -> "Centring":
        """With these items in place of their groups' means."""
        is_anchor = np.zeros(len(self.ranked), bool)
        is_anchor[anchors] = True
        has_none = self.groups.per_item(self.groups.counts(is_anchor) == 0)
        return Centring(self.groups, is_anchor | (self.ranked & has_none))

    def centred(self, values: Floats) -> Floats:
        return values - self.groups.per_item(self.groups.sums(values * self.weights))


def connect(size: int, first: Ints, second: Ints, connection: str = "weak") -> Ints:
    """Labels for `size` nodes that agree wherever the given arcs connect them."""
    graph = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    graph.has_canonical_format = connection == "weak"  # skips a sort: only the strong search minds repeats
    return connected_components(graph.tocsr(), connection=connection)[1]


def read_spans(block: Block, vector: Any, size: int) -> Any:
    """The rows of a vector that a block touches, in their own places; the rest are zero."""
    read = np.zeros(size, vector[block.spans[0]].dtype)
    for span in block.spans:
        read[span] = vector[span]
    return read


def _compact(first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """The nodes in the ranges of two arrays, and those arrays as positions among them."""
    (low, low_end), (high, high_end) = sorted((ends.min(), ends.max() + 1) for ends in (first, second))
    gap = max(0, high - low_end)
    nodes = np.r_[low:low_end, max(high, low_end) : high_end]
    first, second = (ends - (low + gap if ends[0] >= high else low) for ends in (first, second))
    return nodes, first, second


def _leaders(block: Block, labels: Ints | None, *, size: int) -> Iterator[Piece]:
    """For each part, the highest part that this block connects it to."""
    first, second = block.arcs()
    if not len(first):
        return
    if labels is not None:
        known = read_spans(block, labels, size)
        first, second = known[first], known[second]
    parts, first, second = _compact(first, second)  # or each block would cost as much as all the items
    count = len(parts)
    # A sample joins nearly everything, and leaves few arcs to do.
    stride = math.ceil(len(first) / (2 * count))
    found = connect(count, first[::stride], second[::stride])
    first, second = found[first], found[second]
    crossing = first != second
    local = Partition(connect(count, first[crossing], second[crossing])[found])
    leaders = parts[local.largest(parts)][local.labels]
    moved = leaders != parts
    yield parts[moved], leaders[moved]


def _neighbours(block: Block, *, size: int) -> Iterator[Piece]:
    """For each item, one that it beat; `size` rows further on, one that beat it. Both count from one."""
    winners, losers = block.arcs()
    for offset, items, others in ((0, winners, losers), (size, losers, winners)) if len(winners) else ():
        low, stop = int(items.min()), int(items.max()) + 1
        found = np.full(stop - low, -1, np.int32)
        found[np.subtract(items, low, dtype=np.intp)] = others
        yield slice(offset + low, offset + stop), found + 1


def _connect_neighbours(blocks: Blocks, size: int) -> Ints:
    """Two arcs for each item nearly always join a well-mixed log, and spare the search of all its arcs."""
    highest = VectorAccumulator(2 * size, combine=np.maximum, dtype=np.int32)
    neighbours = blocks.sweep(partial(_neighbours, size=size), highest)
    rows = np.flatnonzero(neighbours).astype(np.int32)
    return connect(size, rows % size, neighbours[rows] - 1)


def components(blocks: Blocks, groups: Partition, many_items: int = _MANY_ITEMS) -> Partition:
    """The sets of items that chains of observations link. No set can be larger than its group."""
    size = len(groups.labels)
    found = _connect_neighbours(blocks, size) if size > many_items else None
    parts = size if found is None else int(found.max()) + 1
    while parts > len(groups):
        highest = VectorAccumulator(parts, combine=np.maximum, dtype=np.int32)
        leaders = blocks.sweep(partial(_leaders, size=size), highest, found)
        moved = np.flatnonzero(leaders)
        if not len(moved):
            break
        merged = connect(parts, moved, leaders[moved])
        found, parts = merged if found is None else merged[found], int(merged.max()) + 1
    return Partition(np.arange(size) if found is None else found)


def _sample_arcs(block: Block, labels: Ints, *, size: int, parts: int, seed: int) -> Iterator[Piece]:
    """For each part, a few parts that it beat and a few that beat it, numbered from one."""
    known = read_spans(block, labels, size)
    winners, losers = (known[end] for end in block.arcs())
    crossing = winners != losers
    winners, losers = winners[crossing], losers[crossing]
    slots = np.random.default_rng(seed).integers(_SAMPLED_ARCS, size=len(winners), dtype=np.int8)
    sample = np.zeros((parts, 2, _SAMPLED_ARCS), np.int32)
    sample[winners, 0, slots] = losers + 1
    sample[losers, 1, slots] = winners + 1
    yield slice(0, parts), sample


def one_sided_set(blocks: Blocks, groups: Partition) -> tuple[Ints, bool] | None:
    """A smallest set that never lost to the rest of its group (True) or never beat it (False).

    None means that every group is strongly connected. Each pass samples arcs between the sets found so far.
    If every set has an arc out, the sample holds a cycle, whose sets merge; so the search ends.
    """
    size = len(groups.labels)
    sets = Partition(np.arange(size, dtype=np.int32))
    while len(sets) > len(groups):
        sample = blocks.sweep(
            # The sets are fewer each time, so the seed is new.
            partial(_sample_arcs, size=size, parts=len(sets), seed=len(sets)),
            VectorAccumulator(len(sets), 2, _SAMPLED_ARCS, combine=np.maximum, dtype=np.int32),
            sets.labels,
        )
        group_sizes = np.zeros(len(sets), np.intp)
        group_sizes[sets.labels] = groups.sizes[groups.labels]
        won, lost = sample.max(axis=2).T > 0
        stuck = np.flatnonzero(~(won & lost) & (sets.sizes < group_sizes))
        if len(stuck):
            smallest = stuck[np.argmin(sets.sizes[stuck])]
            return np.flatnonzero(sets.labels == smallest), bool(won[smallest])
        part, beaten_by, slot = np.nonzero(sample)
        other = sample[part, beaten_by, slot] - 1
        ends = np.where(beaten_by, other, part), np.where(beaten_by, part, other)
        sets = Partition(connect(len(sets), *ends, connection="strong")[sets.labels])
    return None
