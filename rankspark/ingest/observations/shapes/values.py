"""Read the two things that every shape holds: ids, and results."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.core import fields
from rankspark.core.errors import InputError
from rankspark.ingest.columns import cells
from rankspark.ingest.columns.cells import UNRANKED, Cell
from rankspark.ingest.columns.roles import Roles
from rankspark.ingest.columns.rows import Check, Rows, cell_of, quoted, set_aside
from rankspark.ingest.observations.shapes.summaries import SUMMARY_ROLE

_RACING_CODES = "DNC|DNS|OCS|ZFP|UFD|BFD|SCP|NSC|DNF|RET|RAF|DSQ|DNE|DGM|RDG|DPI|STP|TLE"
"""Those of the Racing Rules of Sailing, and of scoring programs."""


def _as_integer(cell: Cell) -> Column:
    return cell.value.cast("long")


def id_reader(*kinds: T.DataType) -> Callable[[Cell], Column]:
    """Ids stay integers if all are; otherwise they are text. A missing id is null."""
    if unusable := [kind for kind in kinds if not isinstance(kind, T.AtomicType | T.NullType)]:
        raise InputError(f"Items must be text or integers, but these are {unusable[0].simpleString()}.")
    if all(isinstance(kind, T.IntegralType) for kind in kinds):
        return _as_integer
    return cells.filled_text


def ids_in(listed: Column, kind: T.DataType, read: Callable[[Cell], Column]) -> Column:
    if read is _as_integer:
        return listed.cast("array<long>")
    if isinstance(kind, T.StringType):
        tidied = F.transform(listed, lambda item: F.nullif(cells.trimmed(item), F.lit("")))
        return F.when(F.exists(listed, cells.needs_trimming), tidied).otherwise(listed)
    return F.transform(listed, lambda item: read(Cell(item, kind)))


def ids_across(given: Sequence[Cell]) -> Column:
    """An array of one id from each column, with nulls for empty cells."""
    read = id_reader(*(cell.kind for cell in given if not isinstance(cell.kind, T.NullType)))
    if all(isinstance(cell.kind, T.StringType) for cell in given):  # they share one copy of the expression
        return ids_in(F.array(*(cell.value for cell in given)), T.StringType(), read)
    return F.array(*map(read, given))


def unpivot(table: DataFrame, roles: Roles, role: str, name: str, value: str) -> DataFrame:
    """A row for each cell of the role's columns, with the column's `name` and the `value` as text."""
    names = roles.columns[role]
    written = F.array(*(cells.text(cell_of(table, each)) for each in names))
    melted = set(names) - set(roles.mentioned)
    return table.select(
        *(quoted(each) for each in table.columns if each not in melted),
        F.inline(F.arrays_zip(F.lit(names).alias(name), written.alias(value))),
    )


def _is_labelled(written: Column, labels: Sequence[str]) -> Column:
    """Whether the cell is one of these labels, or holds one as sailing results do: 4.0 DNC, (DNF)."""
    is_labelled = cells.is_one_of(written, labels)
    if "0" in labels:  # as a time, it is also 0.000 or 0:00:00
        is_labelled |= written.rlike(r"^0[0:.,]*$")
    if not (codes := "|".join(cells.as_pattern(label) for label in labels if label.isalpha())):
        return is_labelled
    return is_labelled | written.rlike(rf"(?i)^\(?([\d.,]+[ /])?({codes})\)?$")


def _sailing_score(written: Column) -> Column:
    """A discarded race is in brackets, and a code may follow the number."""
    score = F.regexp_extract(written, rf"^\(?(\d{{1,3}}(?:[.,]\d\d?)?)(?:[ /](?:{_RACING_CODES}))?\)?$", 1)
    return F.when(score != "", F.translate(score, ",", ".").cast("double"))


def read_result(rows: Rows, cell: Cell, role: str) -> tuple[Column, Check]:
    """A sort key where low wins, and the check that it could be read."""
    written, settings = cells.text(cell), rows.settings
    if role == "chosen":
        key, fault = cells.choice_place(written), F.lit("bad_choice")
    else:
        read = cells.points if role == "points" else cells.place
        key, fault = read(cell, F.col("decimal")), cells.number_fault(written, f"bad_{role}")
        if role == "points" and not settings.low_wins:  # where brackets may mean a loss
            key = -key
        elif isinstance(cell.kind, T.StringType):
            key = F.coalesce(key, _sailing_score(written))
    key = F.when(_is_labelled(written, ("", *settings.unranked)), UNRANKED).otherwise(key)
    return key, (~_is_labelled(written, settings.absent), fault, written)


def _is_empty_unclear(rows: Rows, role: str) -> bool:
    return (
        role == "points" and "" not in rows.settings.unranked and "empty-points" not in rows.settings.accept
    )


def mark_empty_points(rows: Rows, key: Column, written: Column, role: str) -> Column:
    """An item without points may have lost, or been absent. Until a setting says which, its place is NaN."""
    return F.when(written == "", float("nan")).otherwise(key) if _is_empty_unclear(rows, role) else key


def without_empty_points(frame: DataFrame, rows: Rows, role: str) -> DataFrame:
    """NaN sorts last. Where nobody has points, as in a contest not yet held, both readings agree."""
    if not _is_empty_unclear(rows, role):
        return frame
    has_empty = F.expr("size(places) > 1 AND isnan(get(places, size(places) - 1))")
    last = F.expr("cast(get(items, size(items) - 1) AS string)")
    return set_aside(
        frame,
        (has_empty & (F.expr("get(places, 0)") < UNRANKED), "empty_points", last),
        (has_empty, "nobody_ahead", None),
    )


def add_how_written(rows: Rows, given: Sequence[Cell], role: str) -> None:
    """The field `written`, where it could tell anything; and `name`, for the title of a row of totals."""
    for title in rows.any_cells(SUMMARY_ROLE):
        rows.add(name=title.value)
    texts = [cell for cell in given if not isinstance(cell.kind, T.NumericType | T.BooleanType)]
    kind = fields.AS_PLACE if role == "place" else fields.AS_LOW_POINTS * rows.settings.low_wins
    if role == "chosen" or not (texts or kind):
        return
    joined = F.concat_ws(" ", F.lit(""), *map(cells.text, texts))
    signs = [(joined.contains(":"), fields.AS_DURATION), (joined.contains(" +"), fields.WITH_PLUS)]
    written = sum((F.when(is_seen, bit).otherwise(0) for is_seen, bit in signs), F.lit(kind))
    is_plain = reduce(and_, (cells.is_below_100(cell.value.cast("string")) for cell in texts), F.lit(True))
    rows.add(written=F.when(is_plain, kind).otherwise(written))
