"""A row for each item in each event. The rows are gathered into teams, and into one row for each event."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.core import fields
from rankspark.core.fields import Field
from rankspark.core.findings import Finding
from rankspark.core.limits import MAX_OBSERVATION_ITEMS, MAX_TEAM_SIZE
from rankspark.core.reasons import REJECTED
from rankspark.ingest.columns import cells
from rankspark.ingest.columns.roles import Roles
from rankspark.ingest.columns.rows import FAULT, Check, Rows, set_aside
from rankspark.ingest.observations.runs import as_runs
from rankspark.ingest.observations.shapes.base import Shape
from rankspark.ingest.observations.shapes.misreadings import check_table
from rankspark.ingest.observations.shapes.values import (
    add_how_written,
    id_reader,
    mark_empty_points,
    read_result,
    unpivot,
    without_empty_points,
)
from rankspark.settings.input import LogSettings

_EVENT, _POINTS = "event column", "its cell"
_ASIDE = "reason string, value string, source string, record string, item string"
_POOLED = {"time": F.max, "written": F.bit_or}
"""The rows of an event must agree on its other fields."""


def _count_before(keys: Sequence[str], amount: Column) -> Column:
    """The sum over the rows with the same keys that Spark has met so far."""
    so_far = Window.partitionBy(*keys).orderBy(F.lit(0)).rowsBetween(Window.unboundedPreceding, 0)
    return F.sum(amount).over(so_far) - amount


def _shuffle(frame: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Add the keys' `hash`, to go before them: Spark sorts by a number several times as fast."""
    return frame.withColumn("hash", F.xxhash64(*keys)).repartition("hash")


def _event_keys(rows: Rows) -> list[Column]:
    """The cells that make an event, each in one spelling."""
    keys = [cells.key(cell) for cell in rows.event_cells()]
    for at, (name, cell) in enumerate(zip(rows.roles.columns["event"], rows.cells("event"), strict=True)):
        if rows.settings.ignore_case and isinstance(cell.kind, T.StringType):
            keys[at] = F.lower(keys[at])
        if spellings := rows.event_spellings.get(name):
            keys[at] = cells.substitute(keys[at], spellings)
    return keys


def _add_keys(rows: Rows) -> list[str]:
    """Add and name the columns that tell events apart.

    A row that is set `aside` passes through under a key of its own. One with a `fault` spoils its event.
    Both are JSON, since a struct would cost time in every row.
    """
    numbered = {f"key{at}": key for at, key in enumerate(_event_keys(rows))}
    rows.add(**numbered)
    keys = list(map(F.col, numbered))
    texts = [each.cast("string") for each in (*keys, F.col("item"))]
    has_no_key = reduce(or_, (key.isNull() for key in keys))
    is_broken = reduce(or_, (text.contains(cells.UNDECODABLE) for text in texts))
    rows.check((has_no_key, "missing_event", None), (is_broken, "undecodable", F.concat_ws(" ", *texts)))
    if rows.settings.team:
        rows.add(team=cells.text(rows.cell("team")))
        rows.check((F.col("team") == "", "missing_team", None))
    aside = F.struct("reason", "value", "source", rows.record().alias("record"), texts[-1].alias("item"))
    rows.add(aside=F.when(F.col("reason").isNotNull(), F.to_json(aside)))
    # The rest would be fitted with half of its values, or a team short.
    if set(rows.settings.exact_flags) - {"--category"}:
        spoils = F.col("reason").isin(*REJECTED) & ~has_no_key
        rows.add(fault=F.when(spoils, F.col("aside")), aside=F.when(~spoils, F.col("aside")))
    return [*numbered, "aside"]


def _teams(rows: Rows, keys: Sequence[str], optional: Sequence[Field]) -> DataFrame:
    """A row for each team, or several if its rows disagree. Its effects are the means of its members'."""
    is_kept = F.col("reason").isNull() & (_count_before(["hash", *keys, "team"], F.lit(1)) <= MAX_TEAM_SIZE)
    frame = _shuffle(rows.frame, keys).withColumn("item", F.when(is_kept, F.col("item")))
    pooled = {name: pool(name) for name, pool in _POOLED.items()}
    if fields.EFFECTS in optional:
        values = [F.col(f"effects.v{number}") for number in range(len(rows.settings.effect))]
        # Rounding in a mean must not make equal values differ between teams of different sizes.
        means = (
            F.when(F.min(value) == F.max(value), F.min(value)).otherwise(F.avg(value)) for value in values
        )
        pooled["effects"] = F.struct(*(mean.alias(f"v{number}") for number, mean in enumerate(means)))
    agreed = [field.name for field in optional if field.name not in pooled]
    return frame.groupBy("hash", *keys, "team", "reason", "place", *agreed).agg(
        F.sort_array(F.collect_list("item")).alias("item"),
        F.sum("rows").alias("rows"),
        *(F.min(name).alias(name) for name in ("source", "fault")),
        *(pooled[field.name].alias(field.name) for field in optional if field.name in pooled),
    )


def _shuffled_runs(rows: Rows, keys: Sequence[str], optional: Sequence[Field]) -> DataFrame:
    """Rows that each hold some `entries` of one event. All those of an event are in one partition."""
    shared = [*keys, "rows", "source", *(field.name for field in optional if field.per == "observation")]
    shared += ["fault"] if "fault" in rows.frame.columns else []
    listed = ["place", "item", *(field.name for field in optional if field.per == "entry")]
    if rows.settings.team:
        return as_runs(_teams(rows, keys, optional), ["hash", *shared], [*listed, "team"], combine=False)
    return _shuffle(as_runs(rows.frame, shared, listed, combine=rows.is_large), keys)


def _gather_events(rows: Rows, optional: Sequence[Field]) -> DataFrame:
    keys = _add_keys(rows)
    runs = _shuffled_runs(rows, keys, optional)
    extras = [field.name for field in optional if field.per == "observation"]
    shared = [name for name in extras if name not in _POOLED]
    causes = ["aside", "fault"] if "fault" in runs.columns else ["aside"]
    # An oversized event is cut short here, so that it is refused instead of being gathered in memory.
    has_room = _count_before(["hash", *keys], F.size("entries")) <= MAX_OBSERVATION_ITEMS
    runs = runs.withColumn("kept", F.when(F.coalesce(*causes).isNull() & has_room, F.col("entries")))
    events = runs.groupBy("hash", *keys).agg(
        F.sort_array(F.flatten(F.collect_list("kept"))).alias("entries"),
        F.sum(F.col("rows") * F.size("entries")).alias("rows"),
        *(F.min(name).alias(name) for name in ("source", *causes[1:])),
        reduce(or_, (F.min(name) != F.max(name) for name in shared), F.lit(False)).alias("disagrees"),
        *(_POOLED.get(name, F.max)(name).alias(name) for name in extras),
    )
    names = [*rows.roles.columns["event"], "file"]
    event = F.struct(*(F.col(key).alias(name) for key, name in zip(keys[:-1], names, strict=False)))
    frame = events.withColumn("cause", F.from_json(F.coalesce(*causes), _ASIDE)).select(
        F.col("entries.item").alias("items"),
        F.col("entries.place").alias("places"),
        *(F.col(f"entries.{field.name}").alias(field.name) for field in optional if field.per == "entry"),
        event.alias("key"),
        F.xxhash64(F.to_json(event)).alias("event"),
        F.to_json(event).alias("name"),
        F.col("cause.item").alias("rejected_ids"),
        *("cause.reason", "cause.value", "cause.record", "rows", "source", "disagrees", "entries", *extras),
    )
    checks: list[Check] = [(F.col("disagrees"), "event_disagrees", F.col("name"))]
    if rows.settings.team:
        checks.append(
            (F.expr("size(array_distinct(entries.team)) < size(entries)"), "team_disagrees", F.col("name"))
        )
    checks += [(F.col(name) == 0, "zero_weight", None) for name in shared if name in ("count", "weight")]
    frame = set_aside(frame, *checks)
    if rows.settings.file_is_event or not any(
        isinstance(cell.kind, T.StringType) for cell in rows.cells("event")
    ):
        return frame.drop("name")
    return frame.withColumn("name", F.when(F.size("entries") > 0, F.col("name")))


class Long(Shape):
    spans_rows = True

    def read(self, rows: Rows) -> None:
        """A row gets an `item` and its `place`."""
        role, item = rows.roles.shape[-1], rows.cell("item")
        key, (present, fault, written) = read_result(rows, rows.cell(role), role)
        rows.add(
            item=id_reader(item.kind)(item),
            place=mark_empty_points(rows, key, cells.text(rows.cell(role)), role),
        )
        add_how_written(rows, [rows.cell(role)], role)
        rows.check(
            (~present | rows.is_absent(F.col("item").cast("string")), "absent", None),
            (F.col("item").isNull(), "missing_item", None),
            (F.col("place").isNull(), fault, written),
        )

    def read_fixture(self, rows: Rows) -> None:
        rows.add(items=F.array(F.nullif(cells.text(rows.cell("item")), F.lit(""))))
        rows.listed, rows.origins = F.col("items"), F.expr("array(0)")

    def gather(self, rows: Rows, optional: Sequence[Field]) -> DataFrame:
        return without_empty_points(_gather_events(rows, optional), rows, rows.roles.shape[-1])

    def record(self, rows: Rows) -> Column:
        return F.coalesce("record", F.to_json(F.struct(F.col("key").alias("event"), "entries")))


class LongBestWorst(Long):
    """Each row says whether its item was the best, and whether it was the worst."""

    def read(self, rows: Rows) -> None:
        item, picks = rows.cell("item"), [rows.cell("best"), rows.cell("worst")]
        (best, (has_best, _, of_best)), (worst, (has_worst, _, of_worst)) = (
            read_result(rows, cell, "chosen") for cell in picks
        )
        rows.add(item=id_reader(item.kind)(item), is_best=best == 0, is_worst=worst == 0)
        name, is_best, is_worst = F.col("item").cast("string"), F.col("is_best"), F.col("is_worst")
        place = F.when(is_best, fields.BEST).when(is_worst, fields.WORST).otherwise(fields.BETWEEN)
        rows.add(place=place, best_worst=F.lit(1))
        rows.check(
            (~has_best | ~has_worst | rows.is_absent(name), "absent", None),
            (name.isNull(), "missing_item", None),
            (is_best.isNull(), "bad_choice", of_best),
            (is_worst.isNull(), "bad_choice", of_worst),
            (is_best & is_worst, "best_is_worst", name),
        )

    def finish(self, rows: Rows, optional: Sequence[Field]) -> list[Field]:
        return [fields.BEST_WORST]

    def gather(self, rows: Rows, optional: Sequence[Field]) -> DataFrame:
        second, last_but_one = F.get("places", 1), F.get("places", F.size("places") - 2)
        return set_aside(
            super().gather(rows, optional),
            ((second == fields.BEST) | (last_but_one == fields.WORST), "several_picks", None),
            (F.array_min("places") == F.array_max("places"), "nobody_ahead", None),
        )


class EventColumns(Long):
    """A table with a row for each item and a column for each event. Each cell becomes a row of a long log."""

    def check(self, table: DataFrame, roles: Roles, settings: LogSettings) -> Iterable[Finding]:
        return check_table(table, roles, settings)

    def reshape(self, table: DataFrame, roles: Roles, settings: LogSettings) -> tuple[DataFrame, Roles]:
        """An empty cell is absent, unless it is --unranked. Each group has events of its own."""
        table = unpivot(table, roles, "event_columns", _EVENT, _POINTS)
        if "" not in settings.unranked:
            absent = F.when(F.col(_POINTS) == "", "absent")
            table = table.withColumn(FAULT, F.coalesce(FAULT, absent) if FAULT in table.columns else absent)
        columns = {role: names for role, names in roles.columns.items() if role != "event_columns"}
        columns |= {"event": [*columns.get("group_by", []), _EVENT], "points": [_POINTS]}
        return table, replace(roles, shape=("event", "item", "points"), columns=columns)
