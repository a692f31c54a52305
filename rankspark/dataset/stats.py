"""Count what the chunks hold: every item, and the fate of every row."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankspark.core import fields
from rankspark.core.arrays import encode
from rankspark.core.limits import MAX_CATEGORIES, MAX_ITEMS, MAX_LEVELS
from rankspark.core.reasons import FILTERED, FILTERED_BY_NULL, SKIPPED
from rankspark.core.typing import Flags, Ints
from rankspark.dataset.chunks import Chunk
from rankspark.dataset.counters import CheckCounters
from rankspark.dataset.selection import Selected, Selection

NEVER = -(2**62)
_EXAMPLES = 20
_SAMPLED_SETS = 20_000
PART_BYTES = 1 << 29  # a blob cannot exceed 2 GiB


@dataclass(slots=True)
class Totals:
    rows: int = 0
    """Of the input, within the period."""
    outside: int = 0
    filtered: int = 0
    """Dropped by --where, within the period. They are not among `rows`."""
    filtered_by_null: int = 0
    repaired: int = 0
    observations: int = 0
    """Those used, times --count. So are the next four."""
    counted_entries: int = 0
    choices: int = 0
    circled: int = 0
    """Observations of which a circle keeps only some pairs."""
    circled_alike: int = 0
    """Those of them in chunks that repeat a few sets of items."""
    pairs: int = 0
    """An upper bound on what is left once repeats are merged. So is `entries`."""
    entries: int = 0
    repaired_then_skipped: int = 0
    draws: int = 0
    """Drawn pairs, times --count."""
    of_teams: int = 0
    uneven: int = 0
    """Observations of teams, and those whose teams differ in size; both times --count."""

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(own + its for own, its in zip(astuple(self), astuple(other), strict=True)))


@dataclass
class DatasetStats:
    """An accumulator whose size grows with the items alone."""

    is_partitioned = False

    totals: Totals = field(default_factory=Totals)
    reasons: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Counter[str]] = field(default_factory=dict)
    """For each reason, the commonest values to blame."""
    sources: dict[str, str] = field(default_factory=dict)
    """For each reason, one file that it occurs in."""
    largest: int = 0
    oldest: int = -NEVER
    newest: int = NEVER
    soonest_future: int = -NEVER
    span: tuple[int, int] = (-NEVER, NEVER)
    """The first and last time of any row, used or not."""
    tables: list[pa.Table] = field(default_factory=list)
    levels: list[list[str]] = field(default_factory=list)
    """Of each factor, sorted."""
    categories: Counter[str] = field(default_factory=Counter)
    """The observations of each, as the log spells it."""
    counters: CheckCounters = field(default_factory=CheckCounters)

    def add(self, piece: "DatasetStats") -> None:
        self.totals += piece.totals
        self.counters.add(piece.counters)
        self.reasons.update(piece.reasons)
        for reason, values in piece.examples.items():
            merged = self.examples.get(reason, Counter()) + values
            self.examples[reason] = Counter(dict(merged.most_common(_EXAMPLES)))
        self.sources |= piece.sources
        if len(self.categories) <= MAX_CATEGORIES:  # one too many is enough for a refusal
            self.categories.update(piece.categories)
        self.largest, self.newest = max(self.largest, piece.largest), max(self.newest, piece.newest)
        self.oldest, self.soonest_future = (
            min(self.oldest, piece.oldest),
            min(self.soonest_future, piece.soonest_future),
        )
        self.span = min(self.span[0], piece.span[0]), max(self.span[1], piece.span[1])
        if piece.levels:
            both = zip(self.levels or piece.levels, piece.levels, strict=True)
            self.levels = [sorted({*own, *its})[: MAX_LEVELS + 1] for own, its in both]
        self.tables += piece.tables
        if sum(map(len, self.tables[1:])) > max(2 * len(self.tables[0]) if self.tables else 0, 1_000_000):
            self._merge_tables()

    def parts(self, most_bytes: int = PART_BYTES) -> list[tuple[int, "DatasetStats"]]:
        if not self.result().tables or self.items.nbytes <= most_bytes:
            return [(0, self)]
        # `take` copies, whereas a pickled slice would carry its whole buffer.
        shares = np.array_split(np.arange(len(self.items)), math.ceil(self.items.nbytes / most_bytes))
        pieces = [
            replace(self, tables=[]),
            *(DatasetStats(tables=[self.items.take(rows)]) for rows in shares),
        ]
        return list(enumerate(pieces))

    def result(self) -> "DatasetStats":
        if len(self.tables) > 1:
            self._merge_tables()
        return self

    @property
    def items(self) -> pa.Table:
        """key, observations (times --count), appearances, wins (in pairs), last_seen and perhaps group."""
        return self.tables[0]

    def _merge_tables(self) -> None:
        stacked = pa.concat_tables(self.tables, promote_options="default")  # matches columns by name
        codes, keys = encode(stacked["key"])
        merged = {"key": keys}
        for name in ("observations", "appearances", "wins"):
            merged[name] = _reduce_by_code(np.add, np.zeros(len(keys)), codes, stacked[name])
        if "last_seen" in stacked.column_names:
            merged["last_seen"] = _reduce_by_code(
                np.maximum, np.full(len(keys), NEVER), codes, stacked["last_seen"]
            )
        if "group" in stacked.column_names:
            examples = np.empty(len(keys), np.intp)
            examples[codes] = np.arange(len(codes))
            merged["group"] = stacked["group"].take(examples)
        self.tables = [pa.table(merged).slice(0, MAX_ITEMS + 1)]  # one too many is enough for a refusal


def _reduce_by_code(combine: np.ufunc, totals: Any, codes: Ints, column: pa.ChunkedArray) -> Any:
    """Piece by piece, since a joined copy of the column would take several times the totals' memory."""
    stops = np.cumsum([len(piece) for piece in column.chunks])
    for its_codes, piece in zip(np.split(codes, stops), column.chunks, strict=False):
        combine.at(totals, its_codes, piece.to_numpy(zero_copy_only=False))
    return totals


def compute_stats(batches: Iterable[pa.RecordBatch], selection: Selection) -> Iterator[DatasetStats]:
    for chunk in selection.chunks(batches):
        selected = selection.of(chunk)
        stats = DatasetStats(counters=CheckCounters.of(selected.chunk) if len(selected) else CheckCounters())
        _count_rows(stats, chunk, selection)
        yield _count_observations(stats, selected)


class StatsBySelection:
    """An accumulator: the items' statistics for each slice of time."""

    is_partitioned = False

    def __init__(self) -> None:
        self._of_slice: dict[int, DatasetStats] = {}

    def add(self, piece: tuple[int, DatasetStats]) -> None:
        self._of_slice.setdefault(piece[0], DatasetStats()).add(piece[1])

    def parts(self) -> list[tuple[int, tuple[int, DatasetStats]]]:
        return [
            (number, (number, part)) for number, stats in self._of_slice.items() for _, part in stats.parts()
        ]

    def result(self) -> dict[int, DatasetStats]:
        return {number: stats.result() for number, stats in self._of_slice.items()}


def compute_stats_by_selection(
    batches: Iterable[pa.RecordBatch], selection: Selection, starts: Ints
) -> Iterator[tuple[int, DatasetStats]]:
    """Of the observations from each of these times up to the next."""
    for chunk in selection.chunks(batches):
        for stretch, selected in selection.of(chunk).by_stretch(starts):
            yield stretch, _count_observations(DatasetStats(), selected)


def _count_observations(stats: DatasetStats, selected: Selected) -> DatasetStats:
    if len(selected):
        _count_items(stats, selected)
        _count_circles(stats, selected)
        _count_covariates(stats, selected)
    return stats


def _count_filtered(stats: DatasetStats, chunk: Chunk, counted: Flags) -> Flags:
    """Which rows stand for those that --where dropped."""
    if fields.REASON not in chunk:
        return np.zeros(len(chunk), bool)
    rows = chunk.numbers(fields.ROWS)
    by_false, by_null = (
        pc.equal(chunk[fields.REASON], reason).fill_null(False).to_numpy()
        for reason in (FILTERED, FILTERED_BY_NULL)
    )
    stats.totals.filtered = int(rows.sum(where=counted & (by_false | by_null)))
    stats.totals.filtered_by_null = int(rows.sum(where=counted & by_null))
    return by_false | by_null


def _count_rows(stats: DatasetStats, chunk: Chunk, selection: Selection) -> None:
    live, inside, weights = selection.live(chunk), selection.in_period(chunk), chunk.numbers(fields.ROWS)
    live = live & ~_count_filtered(stats, chunk, live & inside)
    is_sound = live & (chunk.lengths(fields.ITEMS) > 0)
    used = is_sound & inside
    stats.counters.count_names(chunk, live & inside)
    stats.totals.rows = int(weights.sum(where=live & inside))
    stats.totals.outside = int(weights.sum(where=live & ~inside))
    repaired = np.minimum(chunk.numbers(fields.REPAIRS), weights)
    stats.totals.repaired = int(repaired.sum(where=used))
    if fields.TIME in chunk:
        stats.span = pc.min(chunk[fields.TIME]).as_py(), pc.max(chunk[fields.TIME]).as_py()
        stats.counters.count_days(chunk, is_sound & (chunk.numbers(fields.TIME) < selection.stop))
    if fields.REASON not in chunk:
        return
    future = pc.equal(chunk[fields.REASON], "future").fill_null(False).to_numpy() & live
    stats.soonest_future = int(chunk.numbers(fields.TIME).min(where=future, initial=-NEVER))
    faulty = live & inside & ~used
    is_skipped = pc.is_in(chunk[fields.REASON], pa.array(list(SKIPPED))).to_numpy()
    stats.totals.repaired_then_skipped = int(repaired.sum(where=faulty & is_skipped))
    aside = chunk.rows.select(
        [each.name for each in (fields.REASON, fields.VALUE, fields.SOURCE) if each in chunk]
    )
    aside = aside.append_column("rows", pa.array(weights)).filter(faulty)
    for reason in aside["reason"].unique().to_pylist():
        alike = aside.filter(pc.equal(aside["reason"], reason))
        stats.reasons[reason] = pc.sum(alike["rows"]).as_py()
        if "source" in alike.column_names and alike["source"][0].is_valid:
            stats.sources[reason] = alike["source"][0].as_py()
        if "value" in alike.column_names:
            values = alike.filter(pc.is_valid(alike["value"])).group_by("value").aggregate([("rows", "sum")])
            common = values.sort_by([("rows_sum", "descending"), ("value", "ascending")])[
                :_EXAMPLES
            ].to_pydict()
            stats.examples[reason] = Counter(dict(zip(common["value"], common["rows_sum"], strict=True)))


def _count_items(stats: DatasetStats, selected: Selected) -> None:
    chunk, totals = selected.chunk, stats.totals
    size, items, sizes = len(chunk.keys), selected.items.astype(np.intp), selected.sizes
    stats.largest, totals.counted_entries = int(sizes.max()), int(selected.count @ sizes)
    if teams := selected.teams:
        items, sizes = teams.members.astype(np.intp), np.add.reduceat(teams.sizes, np.cumsum(sizes) - sizes)
    appearances = np.bincount(items, minlength=size).astype(float)
    uncounted = np.all(selected.count == 1)
    columns = {
        "appearances": appearances,
        "observations": appearances
        if uncounted
        else np.bincount(items, np.repeat(selected.count, sizes), size),
        "wins": np.zeros(size),
    }
    if selected.has_pairs:
        columns["wins"] += np.bincount(items[selected.pair_entries(fields.WINNERS)], minlength=size)
    if fields.TIME in chunk:
        times = chunk.numbers(fields.TIME)
        stats.oldest, stats.newest = int(times.min()), int(times.max())
        columns["last_seen"] = np.full(size, NEVER)
        np.maximum.at(columns["last_seen"], items, np.repeat(times, sizes))
    table = pa.table({name: chunk.keys[name] for name in chunk.keys.column_names} | columns)
    stats.tables = [table if appearances.all() else table.filter(appearances > 0)]
    totals.observations = int(selected.count.sum())
    totals.pairs = min(int(columns["wins"].sum()), size**2)
    are_plain_pairs = stats.largest == 2 and not any(
        each.is_carried and each.tells_apart and each in chunk for each in fields.FIELDS
    )
    totals.entries = min(len(items), 2 * size**2) if are_plain_pairs else len(items)


def _count_covariates(stats: DatasetStats, selected: Selected) -> None:
    if fields.PLACES in selected.chunk:
        lengths, places = selected.chunk.lengths(fields.PLACES), selected.chunk.flat(fields.PLACES)
        firsts = (np.cumsum(lengths) - 2)[lengths == 2]
        stats.totals.draws = int(selected.count[lengths == 2] @ (places[firsts] == places[firsts + 1]))
    if teams := selected.teams:
        starts = np.cumsum(selected.sizes) - selected.sizes
        is_uneven = np.minimum.reduceat(teams.sizes, starts) < np.maximum.reduceat(teams.sizes, starts)
        stats.totals.of_teams, stats.totals.uneven = (
            int(selected.count.sum()),
            int(selected.count @ is_uneven),
        )
    if fields.CATEGORIES in selected.chunk:
        counted = pc.value_counts(pc.list_flatten(selected.chunk[fields.CATEGORIES]))[: MAX_CATEGORIES + 1]
        stats.categories = Counter(dict(zip(*(each.to_pylist() for each in counted.flatten()), strict=True)))
    if fields.LEVELS in selected.chunk:
        factors = selected.chunk.values(fields.LEVELS).flatten()
        stats.levels = [
            each.dictionary.take(each.indices.unique()[: MAX_LEVELS + 1]).to_pylist() for each in factors
        ]


def _count_circles(stats: DatasetStats, selected: Selected) -> None:
    """How many observations are choices, how many a circle thins out, and whether those repeat few sets."""
    sizes = selected.sizes
    thinned = sizes >= 4
    if stats.largest > 2 and (places := selected.places()) is not None:
        stops = np.cumsum(sizes)
        is_choice = (sizes > 2) & (places[stops - sizes + 1] == places[stops - 1])
        stats.totals.choices = int(selected.count[is_choice].sum())
        thinned &= ~is_choice  # a choice keeps all its pairs
    if not selected.has_pairs:
        return
    stats.totals.circled = circled = int(selected.count[thinned].sum())
    sample = np.flatnonzero(thinned[:_SAMPLED_SETS])
    if not len(sample):
        return
    items = selected.items[: sizes[:_SAMPLED_SETS].sum()]
    salts = np.random.default_rng(0).integers(1 << 40, size=int(items.max()) + 1)
    sets = np.add.reduceat(salts[items], (np.cumsum(sizes) - sizes)[:_SAMPLED_SETS])[sample]
    distinct = len(np.unique(sets))
    sets_per_item = distinct * sizes[sample].mean() / len(pc.unique(items))
    if selected.count[sample].sum() >= 2 * distinct and sets_per_item < 10:
        stats.totals.circled_alike = circled


def by_reason(stats: DatasetStats, reasons: Mapping[str, object]) -> dict[str, int]:
    ordered = sorted(stats.reasons.items(), key=lambda counted: (-counted[1], counted[0]))
    return {reason: rows for reason, rows in ordered if reason in reasons}
