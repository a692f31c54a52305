"""Observations: the one schema that every shape becomes, and every later stage reads.

Its columns are those of `fields.py`, apart from the circle and the pairs, which breaking adds.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rankspark.core import fields
from rankspark.core.fields import Field
from rankspark.core.findings import Finding
from rankspark.core.reasons import REJECTED
from rankspark.ingest.columns.expressions import Evaluator
from rankspark.ingest.columns.roles import Roles, find_roles
from rankspark.ingest.columns.rows import FAULT, Rows, own_columns, set_aside
from rankspark.ingest.observations import entries
from rankspark.ingest.observations.covariates import read_covariates
from rankspark.ingest.observations.derive import with_blamed_rejected, with_derived
from rankspark.ingest.observations.effects import with_effects
from rankspark.ingest.observations.filtering import apply_filter, with_dropped_rows
from rankspark.ingest.observations.merging import merge_if_repetitive
from rankspark.ingest.observations.metadata import read_metadata
from rankspark.ingest.observations.shapes.base import Shape
from rankspark.ingest.observations.shapes.misreadings import check_unused_count
from rankspark.ingest.observations.shapes.registry import shape_of
from rankspark.ingest.observations.teams import holds_teams, with_teams
from rankspark.settings.input import LogSettings
from rankspark.spark import internals


@dataclass(frozen=True)
class Observations:
    frame: DataFrame
    only_pairs: bool
    """No observation has more than two items, which spares the circle."""
    is_strict: bool
    """The shape has no ties and no unranked items, so `places` is always null."""
    is_merged: bool
    """An observation may stand for several rows of the input, or for part of one."""
    is_bulk: bool
    """The rows are many, and are pairs, or no larger than those that a reader or a shuffle holds in bulk."""
    inferred_types: Mapping[str, str]
    """How the expressions read columns of text."""
    findings: Sequence[Finding]
    """What the header and the first rows show."""

    @property
    def has_teams(self) -> bool:
        return holds_teams(self.frame)

    @property
    def spans_rows(self) -> bool:
        return "event" in self.frame.columns

    @property
    def item_type(self) -> str:
        return dict(self.frame.dtypes)["items"].replace("array<", "").rstrip(">")


def observations_of(
    table: DataFrame,
    settings: LogSettings,
    now: int,
    known_items: Sequence[str] = (),
    *,
    proves_dates: bool = False,
    event_spellings: Mapping[str, Mapping[str, str]] | None = None,
) -> Observations:
    """`known_items` also count as unlisted."""
    roles = find_roles(own_columns(table), settings)
    shape, evaluator = shape_of(roles), Evaluator(settings, roles.ids)
    kept, dropped = _derive_and_filter(table, evaluator)
    findings = [*check_unused_count(kept, roles, settings), *shape.check(kept, roles, settings)]

    rows = Rows.of(*with_effects(*shape.reshape(kept, roles, settings), evaluator), settings)
    rows.proves_dates, rows.event_spellings = proves_dates, event_spellings or {}
    rows.is_large = internals.is_large(table)
    has_copies = not (shape.spans_rows or settings.mirrored) and merge_if_repetitive(rows)
    shape.read(rows)
    optional = _read_fields(rows, shape, now)

    is_merged, as_listed = has_copies or shape.splits_rows, settings.unlisted == "absent"
    frame = _gather(rows, shape, optional, is_merged=is_merged)
    frame = frame if as_listed else entries.with_unlisted(frame, known_items)
    only_pairs = shape.only_pairs and as_listed
    frame = frame if only_pairs else entries.without_uninformative(frame)
    frame = _select(frame, shape.record(rows), optional, rows.roles)
    if dropped is not None:
        frame = with_dropped_rows(frame, dropped, roles, settings, proves_dates=proves_dates)

    is_bulk = as_listed and not is_merged and rows.is_large
    return Observations(
        frame,
        only_pairs,
        is_strict=rows.is_strict and as_listed,
        is_merged=is_merged,
        is_bulk=is_bulk and (only_pairs or shape.spans_rows or internals.is_columnar(table)),
        inferred_types={name: str(inferred or "text") for name, inferred in evaluator.types.items()},
        findings=findings,
    )


def _derive_and_filter(table: DataFrame, evaluator: Evaluator) -> tuple[DataFrame, DataFrame | None]:
    """The rows that --where keeps, and those that it drops."""
    settings = evaluator.settings
    if "second-header" in settings.accept and FAULT in table.columns:  # then it is a row like any other
        table = table.withColumn(FAULT, F.nullif(F.col(FAULT), F.lit("second_header")))
    for name, expression in settings.derive.items():
        table = with_derived(table, name, expression, evaluator)
    kept, dropped = apply_filter(table, settings.where, evaluator) if settings.where else (table, None)
    return with_blamed_rejected(kept), dropped


def _read_fields(rows: Rows, shape: Shape, now: int) -> list[Field]:
    """Add all but the items and their places, and name them."""
    found = [*read_metadata(rows, now), *read_covariates(rows)]
    if repeats := [F.col(name) for name in ("copies", "games") if name in rows.frame.columns]:
        rows.add(count=math.prod(repeats, start=F.col("count") if fields.COUNT in found else F.lit(1.0)))
        found.insert(0, fields.COUNT)
    found += shape.finish(rows, found)
    found += [fields.WRITTEN] if fields.WRITTEN.name in rows.frame.columns else []
    return list(dict.fromkeys(found))


def _gather(rows: Rows, shape: Shape, optional: Sequence[Field], *, is_merged: bool) -> DataFrame:
    """A row for each observation, in which `items` holds each id or team once."""
    frame = shape.gather(rows, optional).withColumn("repairs", F.lit(0))
    if fields.WRITTEN in optional:  # read as they stand, the gaps would beat the winner's time
        mixed = fields.AS_DURATION | fields.WITH_PLUS
        frame = set_aside(frame, (F.col("written").bitwiseAND(mixed) == mixed, "time_and_gap", None))
    frame = with_teams(frame, rows.settings)
    if not shape.only_pairs:
        frame = entries.without_repeats(frame, [field for field in optional if field.per == "entry"])
    return frame.withColumn("repairs", F.least("repairs", F.lit(1)) * F.col("rows")) if is_merged else frame


def _rejected_ids(frame: DataFrame, roles: Roles) -> Column:
    """A row that names one item, as a footer does, has lost no comparison. Nor has a future one."""
    ids = F.col("rejected_ids")
    if not roles.is_long:
        named = F.array_compact(F.flatten("items") if holds_teams(frame) else F.col("items"))
        ids = F.when(F.size(named) > 1, F.concat_ws(fields.ID_SEPARATOR, named.cast("array<string>")))
    return F.when(F.col("reason").isin(*(reason for reason in REJECTED if reason != "future")), ids)


def _select(frame: DataFrame, record: Column, optional: Sequence[Field], roles: Roles) -> DataFrame:
    of_entries = (fields.ITEMS, fields.PLACES, *(field for field in optional if field.per == "entry"))
    return frame.select(
        *(F.when(F.col("reason").isNull(), F.col(field.name)).alias(field.name) for field in of_entries),
        F.when(F.col("reason").isin(*REJECTED), record).alias("record"),
        _rejected_ids(frame, roles).alias(fields.REJECTED_IDS.name),
        *(field.name for field in (fields.NAME, fields.PAIR_POINTS) if field.name in frame.columns),
        *("rows", "repairs", "reason", "value", "source"),
        *(field.name for field in optional if field.per == "observation"),
        *([F.xxhash64("voter").alias(fields.VOTER_KEY.name)] if fields.VOTER in optional else []),
        *(["event"] if roles.is_long else []),
    )
