"""The observations schema, which every shape becomes and every later stage reads.

items    array<id>       best first; null if the row is set aside
places   array<double>   never decreasing; null for a strict order. The last tier counts as unranked.
count, weight, time, group    present if they were asked for
rows, repairs            the input rows behind the observation, and the repeats removed from it
reason, value, record    why a row is set aside, the value to blame, and the row as it was read
source, event            the file, and a hash of a long log's event
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.blocks import classic
from rankspark.errors import SettingsError
from rankspark.ingest import cells, shapes
from rankspark.ingest.columns import find_layout
from rankspark.ingest.merging import merge_if_repetitive
from rankspark.ingest.reasons import REJECTED
from rankspark.ingest.rows import FAULT, READER_COLUMNS, Rows, set_aside
from rankspark.ingest.times import AMBIGUOUS_DATE, with_time
from rankspark.limits import MAX_OBSERVATION_ITEMS
from rankspark.period import Period
from rankspark.settings.base import DAY
from rankspark.settings.ranking import LogSettings

CLOCK_SLACK = DAY
"""A time is only "in the future" if no time zone explains it."""


@dataclass(frozen=True)
class Observations:
    frame: DataFrame
    only_pairs: bool
    """No observation has more than two items, which spares the circle."""
    is_strict: bool
    """The shape has no ties and no unranked items, so `places` is always null."""
    is_merged: bool
    """Identical rows were merged, and `count` says how many."""
    is_bulk: bool
    """The rows are many, and are pairs or no larger than those that the reader holds by the thousand."""

    @property
    def spans_rows(self) -> bool:
        return "event" in self.frame.columns

    @property
    def item_type(self) -> str:
        return dict(self.frame.dtypes)["items"].removeprefix("array<").removesuffix(">")


def observations_of(
    table: DataFrame,
    settings: LogSettings,
    now: int,
    known_items: Sequence[str] = (),
    period: Period | None = None,
) -> Observations:
    """`known_items` also count as unlisted. Rows clearly outside `period` may be left unread."""
    layout = find_layout([name for name in table.columns if name not in READER_COLUMNS], settings)
    rows = Rows.of(_filtered(table, settings.where), layout, settings)
    if period and not layout.is_long and settings.unlisted == "absent" and not settings.time_format:
        _prune(rows, period)
    is_merged = not layout.is_long and merge_if_repetitive(rows, table)
    shapes.READERS[layout.shape[0]](rows)
    extras = _read_extras(rows, now)
    if is_merged:
        rows.add(count=F.col("copies") * (F.col("count") if "count" in extras else 1.0))
        extras = list(dict.fromkeys(["count", *extras]))
    only_pairs = layout.shape[0] in ("winner", "left")
    if layout.is_long:
        frame = _gather_events(rows, extras)
    else:
        frame = rows.frame.withColumn("record", rows.record())
        frame = set_aside(frame, _undecodable(F.concat_ws(" ", "items"), frame))
    frame = frame.withColumn("repairs", F.lit(0)) if only_pairs else _without_repeats(frame)
    if is_merged:
        frame = frame.withColumn("repairs", F.least("repairs", F.lit(1)) * F.col("copies"))
    if settings.unlisted == "last":
        frame, only_pairs = _with_unlisted(frame, known_items), False
    if not only_pairs:
        frame = _without_uninformative(frame)
    used = F.col("reason").isNull()
    frame = frame.select(
        F.when(used, F.col("items")).alias("items"),
        F.when(used, F.col("places")).alias("places"),
        F.when(F.col("reason").isin(*REJECTED), F.col("record")).alias("record"),
        *("rows", "repairs", "reason", "value", "source", *extras, *(["event"] if layout.is_long else [])),
    )
    as_listed = settings.unlisted == "absent"
    is_bulk = as_listed and not (layout.is_long or is_merged) and classic.is_large(table)
    is_bulk = is_bulk and (only_pairs or classic.is_columnar(table))
    return Observations(frame, only_pairs, rows.is_strict and as_listed, is_merged, is_bulk)


def _filtered(table: DataFrame, condition: str | None) -> DataFrame:
    if not condition:
        return table
    try:
        kept = table.where(F.expr(condition))
        _ = kept.schema  # Spark Connect analyses lazily
    except AnalysisException as error:
        raise SettingsError(f"--where cannot be used: {str(error).splitlines()[0]}") from None
    # A row that could not be parsed must not vanish just because its cells fail the filter.
    return table.where(F.col(FAULT).isNotNull() | F.expr(condition)) if FAULT in table.columns else kept


def _prune(rows: Rows, period: Period) -> None:
    """A loose filter that Spark can push down to partitions. The exact cut comes later."""
    cell = rows.cell("time")
    if isinstance(cell.kind, T.NumericType):
        return
    day = F.expr(f"unix_date(try_cast(c{rows.layout.used.index(rows.layout.columns['time'][0])} AS date))")
    slack = 0 if isinstance(cell.kind, T.DateType) else 1
    inside = day.between(period.start // DAY - slack, (period.stop - 1) // DAY + slack)
    rows.frame = rows.frame.where(F.coalesce(inside, F.lit(True)))


def _undecodable(written: Column, frame: DataFrame) -> tuple[Column, str, Column]:
    holds_text = any(name in ("items", "item") and "string" in kind for name, kind in frame.dtypes)
    return written.contains(cells.UNDECODABLE) if holds_text else F.lit(False), "undecodable", written


def _key(cell: cells.Cell) -> Column:
    return F.nullif(cells.text(cell), F.lit("")) if isinstance(cell.kind, T.StringType) else cell.value


def _read_extras(rows: Rows, now: int) -> list[str]:
    """Add those of count, weight, time and group that were asked for, and name them."""
    for role in ("count", "weight"):
        for cell in rows.cells(role):
            rows.add(**{role: cells.number(cell, F.col("decimal"))})
            amount, written = F.col(role), cells.text(cell)
            wrong = amount.isNull() | (amount < 0) | (amount > 1e15)
            wrong |= (amount % 1 != 0) if role == "count" else F.lit(False)
            rows.check((wrong, cells.number_fault(written, f"bad_{role}"), written))
            if not rows.layout.is_long:
                rows.check((amount == 0, "zero_weight", None))
    for cell in rows.cells("time"):
        rows.frame, written = with_time(rows.frame, cell, rows.settings.time_format), cells.text(cell)
        ambiguous = written.rlike(AMBIGUOUS_DATE) & F.lit(not rows.settings.time_format)
        rows.check(
            (F.col("time").isNull(), F.when(ambiguous, "ambiguous_time").otherwise("bad_time"), written),
            (F.col("time") > now + CLOCK_SLACK, "future", written),
        )
    if keys := rows.cells("group_by"):
        names = [name.strip(cells.PADDING) for name in rows.layout.columns["group_by"]]
        rows.add(group=F.struct(*(_key(cell).alias(name) for cell, name in zip(keys, names, strict=True))))
        for text in (cell.value for cell in keys if isinstance(cell.kind, T.StringType)):
            rows.check((text.contains(cells.UNDECODABLE), "undecodable", text))
    return [
        role.removesuffix("_by")
        for role in ("count", "weight", "time", "group_by")
        if role in rows.layout.columns
    ]


def _gather_events(rows: Rows, extras: list[str]) -> DataFrame:
    """One row for each event. Rows that are set aside pass through under keys of their own."""
    keys = [_key(cell) for cell in rows.cells("event")]
    texts = F.concat_ws(" ", *(key.cast("string") for key in keys), F.col("item").cast("string"))
    rows.check(
        (reduce(or_, (key.isNull() for key in keys)), "missing_event", None),
        (texts.contains(cells.UNDECODABLE), "undecodable", texts),
    )
    faulty = F.col("reason").isNotNull()
    names = rows.layout.columns["event"]
    rows.add(
        event=F.struct(*(key.alias(name) for key, name in zip(keys, names, strict=True))),
        aside=F.when(faulty, F.struct("reason", "value", "source", rows.record().alias("record"))),
        entry=F.when(~faulty, F.col("entry")),
    )
    # An oversized event is cut short here, so that it is refused instead of being gathered in memory.
    seen = F.row_number().over(Window.partitionBy("event", "aside").orderBy(F.lit(0)))
    rows.add(entry=F.when(seen <= MAX_OBSERVATION_ITEMS + 1, F.col("entry")))
    shared = [name for name in extras if name != "time"]
    events = rows.frame.groupBy("event", "aside").agg(
        F.sort_array(F.collect_list("entry")).alias("entries"),
        F.sum("rows").alias("rows"),
        F.min("source").alias("source"),
        reduce(or_, (F.min(name) != F.max(name) for name in shared), F.lit(False)).alias("disagrees"),
        *(F.max(name).alias(name) for name in extras),
    )
    frame = events.select(
        F.col("entries.item").alias("items"),
        F.col("entries.place").alias("places"),
        F.coalesce("aside.record", F.to_json(F.struct("event", "entries"))).alias("record"),
        F.xxhash64(F.to_json("event")).alias("event"),
        F.to_json("event").alias("name"),
        *("aside.reason", "aside.value", "rows", "source", "disagrees", *extras),
    )
    weightless = [(F.col(name) == 0, "zero_weight", None) for name in shared if name != "group"]
    return set_aside(frame, (F.col("disagrees"), "event_disagrees", F.col("name")), *weightless)


def _without_repeats(frame: DataFrame) -> DataFrame:
    """An item that is listed twice keeps its best place."""
    frame = set_aside(frame, (F.size("items") > MAX_OBSERVATION_ITEMS, "too_many_items", None))
    frame = frame.withColumn("unique", F.array_distinct("items"))
    first_places = "transform(unique, item -> places[cast(array_position(items, item) AS int) - 1])"
    places = F.expr(f"if(places IS NOT NULL AND size(unique) < size(items), {first_places}, places)")
    repairs = F.expr("if(unique IS NULL, 0, size(items) - size(unique))")
    # Were `items` replaced in the same step, Spark 3.5 would give the lambda the new list.
    return frame.withColumns({"places": places, "repairs": repairs}).withColumn("items", F.col("unique"))


def _with_unlisted(frame: DataFrame, known_items: Sequence[str]) -> DataFrame:
    """Append, unranked, every other item of the observation's group."""
    grouped = "group" in frame.columns
    board = F.to_json("group") if grouped else F.lit("")
    # A filter before the explode would be pushed down to the scan, copying every check into itself.
    items = F.explode_outer(F.expr("if(reason IS NULL, items, NULL)"))
    listed = frame.select(board.alias("board"), items.alias("item")).where("item IS NOT NULL")
    if known_items:
        boards = listed.select("board").distinct() if grouped else frame.sparkSession.range(1).select(board)
        known = F.from_json(F.lit(json.dumps(list(known_items))), "array<string>")
        listed = listed.union(boards.select("*", F.explode(known)))
    number = F.row_number().over(Window.partitionBy("board").orderBy("item"))
    everyone = (
        listed.distinct()
        .withColumn("number", number)
        .where(F.col("number") <= MAX_OBSERVATION_ITEMS + 1)
        .groupBy("board")
        .agg(F.sort_array(F.collect_list("item")).alias("everyone"))
    )
    frame = frame.withColumn("board", board).join(
        everyone if grouped else F.broadcast(everyone), "board", how="left"
    )
    frame = set_aside(frame, (F.size("everyone") > MAX_OBSERVATION_ITEMS, "too_many_items", None))
    frame = frame.withColumn("others", F.expr("if(reason IS NULL, array_except(everyone, items), NULL)"))
    strict = F.expr("transform(items, (item, i) -> cast(i AS double))")
    places = F.concat(F.coalesce("places", strict), F.array_repeat(F.lit(cells.UNRANKED), F.size("others")))
    return frame.withColumns({"items": F.concat("items", "others"), "places": places})


def _without_uninformative(frame: DataFrame) -> DataFrame:
    best, worst = F.expr("get(places, 0)"), F.expr("get(places, size(places) - 1)")
    drawn_pair = (F.size("items") == 2) & (best < cells.UNRANKED)
    return set_aside(
        frame,
        (F.coalesce(F.size("items"), F.lit(0)) < 2, "one_item", None),
        ((best == worst) & ~drawn_pair, "nobody_ahead", None),
    )
