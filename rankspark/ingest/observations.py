"""Observations: the one schema that every shape becomes, and every later stage reads.

Its columns are those of `fields.py`, apart from the circle and the pairs, which breaking adds.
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

from rankspark import classic, fields
from rankspark.errors import SettingsError
from rankspark.fields import Field
from rankspark.ingest import cells, shapes
from rankspark.ingest.columns import find_roles
from rankspark.ingest.merging import merge_if_repetitive
from rankspark.ingest.optional import read_optional
from rankspark.ingest.rows import FAULT, READER_COLUMNS, Rows, set_aside
from rankspark.limits import MAX_OBSERVATION_ITEMS
from rankspark.period import Period
from rankspark.reasons import REJECTED
from rankspark.settings.base import DAY
from rankspark.settings.ranking import LogSettings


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
    roles = find_roles([name for name in table.columns if name not in READER_COLUMNS], settings)
    rows = Rows.of(_filtered(table, settings.where), roles, settings)
    if period and not roles.is_long and settings.unlisted == "absent" and not settings.time_format:
        _prune(rows, period)
    is_merged = not roles.is_long and merge_if_repetitive(rows, table)
    shapes.READERS[roles.shape[0]](rows)
    optional = read_optional(rows, now)
    if is_merged:
        rows.add(count=F.col("copies") * (F.col("count") if fields.COUNT in optional else 1.0))
        optional = list(dict.fromkeys([fields.COUNT, *optional]))
    of_entries = [field for field in optional if field.per == "entry"]
    only_pairs = roles.shape[0] in ("winner", "left")
    if roles.is_long:
        frame = _gather_events(rows, optional)
    else:
        frame = rows.frame.withColumn("record", rows.record())
        frame = set_aside(frame, _undecodable(F.concat_ws(" ", "items"), frame))
    frame = frame.withColumn("repairs", F.lit(0)) if only_pairs else _without_repeats(frame, of_entries)
    if is_merged:
        frame = frame.withColumn("repairs", F.least("repairs", F.lit(1)) * F.col("copies"))
    if settings.unlisted == "last":
        frame, only_pairs = _with_unlisted(frame, known_items, of_entries), False
    if not only_pairs:
        frame = _without_uninformative(frame)
    used = F.col("reason").isNull()
    frame = frame.select(
        *(
            F.when(used, F.col(field.name)).alias(field.name)
            for field in (fields.ITEMS, fields.PLACES, *of_entries)
        ),
        F.when(F.col("reason").isin(*REJECTED), F.col("record")).alias("record"),
        *("rows", "repairs", "reason", "value", "source"),
        *(field.name for field in optional if field.per == "observation"),
        *(["event"] if roles.is_long else []),
    )
    as_listed = settings.unlisted == "absent"
    is_bulk = as_listed and not (roles.is_long or is_merged) and classic.is_large(table)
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
    day = F.expr(f"unix_date(try_cast(c{rows.roles.used.index(rows.roles.columns['time'][0])} AS date))")
    slack = 0 if isinstance(cell.kind, T.DateType) else 1
    inside = day.between(period.start // DAY - slack, (period.stop - 1) // DAY + slack)
    rows.frame = rows.frame.where(F.coalesce(inside, F.lit(True)))


def _undecodable(written: Column, frame: DataFrame) -> tuple[Column, str, Column]:
    holds_text = any(name in ("items", "item") and "string" in kind for name, kind in frame.dtypes)
    return written.contains(cells.UNDECODABLE) if holds_text else F.lit(False), "undecodable", written


def _gather_events(rows: Rows, optional: Sequence[Field]) -> DataFrame:
    """One row for each event. Rows that are set aside pass through under keys of their own."""
    of_entries = [field.name for field in optional if field.per == "entry"]
    extras = [field.name for field in optional if field.per == "observation"]
    keys = [cells.key(cell) for cell in rows.cells("event")]
    texts = F.concat_ws(" ", *(key.cast("string") for key in keys), F.col("item").cast("string"))
    rows.check(
        (reduce(or_, (key.isNull() for key in keys)), "missing_event", None),
        (texts.contains(cells.UNDECODABLE), "undecodable", texts),
    )
    faulty = F.col("reason").isNotNull()
    names = rows.roles.columns["event"]
    rows.add(
        event=F.struct(*(key.alias(name) for key, name in zip(keys, names, strict=True))),
        aside=F.when(faulty, F.struct("reason", "value", "source", rows.record().alias("record"))),
        entry=F.when(~faulty, F.struct("place", "item", *of_entries)),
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
        *(F.col(f"entries.{name}").alias(name) for name in of_entries),
        F.coalesce("aside.record", F.to_json(F.struct("event", "entries"))).alias("record"),
        F.xxhash64(F.to_json("event")).alias("event"),
        F.to_json("event").alias("name"),
        *("aside.reason", "aside.value", "rows", "source", "disagrees", *extras),
    )
    weightless = [(F.col(name) == 0, "zero_weight", None) for name in shared if name in ("count", "weight")]
    return set_aside(frame, (F.col("disagrees"), "event_disagrees", F.col("name")), *weightless)


def _without_repeats(frame: DataFrame, of_entries: Sequence[Field]) -> DataFrame:
    """An item that is listed twice keeps its best place."""
    frame = set_aside(frame, (F.size("items") > MAX_OBSERVATION_ITEMS, "too_many_items", None))
    frame = frame.withColumn("unique", F.array_distinct("items"))

    def firsts(name: str) -> Column:
        kept = f"transform(unique, item -> {name}[cast(array_position(items, item) AS int) - 1])"
        return F.expr(f"if({name} IS NOT NULL AND size(unique) < size(items), {kept}, {name})")

    shortened = {field.name: firsts(field.name) for field in (fields.PLACES, *of_entries)}
    repairs = F.expr("if(unique IS NULL, 0, size(items) - size(unique))")
    # Were `items` replaced in the same step, Spark 3.5 would give the lambda the new list.
    return frame.withColumns(shortened | {"repairs": repairs}).withColumn("items", F.col("unique"))


def _with_unlisted(frame: DataFrame, known_items: Sequence[str], of_entries: Sequence[Field]) -> DataFrame:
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
    padded = {
        field.name: F.concat(
            field.name, F.array_repeat(F.lit(field.default).cast(field.type), F.size("others"))
        )
        for field in of_entries
    }
    return frame.withColumns({"items": F.concat("items", "others"), "places": places} | padded)


def _without_uninformative(frame: DataFrame) -> DataFrame:
    best, worst = F.expr("get(places, 0)"), F.expr("get(places, size(places) - 1)")
    drawn_pair = (F.size("items") == 2) & (best < cells.UNRANKED)
    return set_aside(
        frame,
        (F.coalesce(F.size("items"), F.lit(0)) < 2, "one_item", None),
        ((best == worst) & ~drawn_pair, "nobody_ahead", None),
    )
