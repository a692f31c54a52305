"""Logs in which a row has two sides.

A row's `lead` is 1 if the first side won, -1 if it lost, 0 for a draw.
"""

from abc import abstractmethod
from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.core import fields
from rankspark.core.fields import Field
from rankspark.core.reasons import LACKS_A_SIDE
from rankspark.ingest.columns import cells
from rankspark.ingest.columns.cells import UNRANKED, Cell
from rankspark.ingest.columns.rows import Rows
from rankspark.ingest.observations.metadata import read_amount
from rankspark.ingest.observations.shapes.base import Shape
from rankspark.ingest.observations.shapes.mirrors import add_mirror, skip_mirrors
from rankspark.ingest.observations.shapes.values import add_how_written, id_reader, ids_in, read_result
from rankspark.spark.properties import compiled_apart

_LEFT_WINS, _RIGHT_WINS = ("left", "model_a", "1-0", "1–0"), ("right", "model_b", "0-1", "0–1")
_HALVES = [f"{half}{dash}{half}" for half in ("1/2", "½", "0.5") for dash in "-–"]
_TIES = ("tie", "tied", "draw", "drawn", "tie (bothbad)", "both_bad", *_HALVES)
USUAL_LABELS = {*_LEFT_WINS, *_RIGHT_WINS, *_TIES}
"""The outcomes that need no setting."""
_LEADS = {"left_count": 1, "right_count": -1, "tie_count": 0}


def _has_teams(rows: Rows) -> bool:
    """Whether a side of a pair has an array, or several columns."""
    given = [cell for role in rows.roles.shape[:2] for cell in rows.any_cells(role)]
    return len(given) > 2 or any(isinstance(cell.kind, T.ArrayType) for cell in given)


def _sides(rows: Rows) -> list[Column]:
    """Each side's id or, if either is a team, its list of ids."""
    both = [rows.any_cells(role) for role in rows.roles.shape[:2]]
    kinds = (getattr(cell.kind, "elementType", cell.kind) for side in both for cell in side)
    read = id_reader(*kinds)
    if not _has_teams(rows):
        return [read(cell) for [cell] in both]

    def members(cell: Cell) -> Column:
        if isinstance(cell.kind, T.ArrayType):
            return ids_in(cell.value, cell.kind.elementType, read)
        return F.array(read(cell))

    return [F.array_compact(F.concat(*map(members, side))) for side in both]


def _quote_stray_rows(rows: Rows) -> None:
    """A row that lacks a side may hold totals or units. Its value says which side, and what it holds."""
    if _has_teams(rows):
        return
    one, other = (F.lit(rows.roles.columns[role][0]) for role in rows.roles.shape[:2])
    row = F.concat_ws(",", *(cells.text(cell) for role in rows.roles.shape for cell in rows.any_cells(role)))
    quote = F.format_string(LACKS_A_SIDE, F.when(F.col("other").isNull(), other).otherwise(one), row)
    rows.add(value=F.when(F.col("reason") == "missing_item", quote).otherwise(F.col("value")))


class Pairs(Shape):
    """The first side won."""

    only_pairs = True

    def read(self, rows: Rows) -> None:
        one, other = _sides(rows)
        rows.add(one=one, other=other)
        rows.listed, rows.origins = F.array("one", "other"), F.expr("array(0, 1)")
        is_absent = rows.is_absent(F.col("one").cast("string")) | rows.is_absent(
            F.col("other").cast("string")
        )
        rows.check(
            (is_absent, "absent", None),
            (F.expr("one IS NULL OR other IS NULL"), "missing_item", None),
            (F.expr("one = other"), "one_item", None),
        )
        _quote_stray_rows(rows)
        self.read_result(rows)

    def read_result(self, rows: Rows) -> None:
        rows.add_strict_order(F.array("one", "other"))

    def read_fixture(self, rows: Rows) -> None:
        rows.add(items=F.array(*_sides(rows)))
        rows.listed, rows.origins = F.col("items"), F.expr("array(0, 1)")

    def finish(self, rows: Rows, optional: Sequence[Field]) -> list[Field]:
        if rows.settings.mirrored:
            skip_mirrors(rows)
        return []


class _Sides(Pairs):
    """Either side may have won."""

    @abstractmethod
    def add_lead(self, rows: Rows) -> None: ...

    def read_result(self, rows: Rows) -> None:
        rows.frame = compiled_apart(rows.frame)
        self.add_lead(rows)
        rows.is_turned, rows.origins = F.col("lead") < 0, F.expr("if(lead < 0, array(1, 0), array(0, 1))")
        rows.add(
            items=F.expr("if(lead < 0, array(other, one), array(one, other))"),
            places=F.expr("if(lead = 0, array(0D, 0D), NULL)"),
        )

    def finish(self, rows: Rows, optional: Sequence[Field]) -> list[Field]:
        sizes = [field for field in (fields.WIN_SHARE, fields.MARGIN) if field.name in rows.frame.columns]
        if rows.settings.mirrored:
            return [*super().finish(rows, optional), *sizes]
        add_mirror(rows)
        return [fields.MIRROR, *sizes]


def _add_graded_lead(rows: Rows, outcome: Column) -> None:
    """A grade's margin is its distance from the middle of the list."""
    grades = rows.settings.grades
    middle = (len(grades) - 1) / 2
    leads = (F.when(cells.is_one_of(outcome, [grade]), middle - at) for at, grade in enumerate(grades))
    rows.add(grade=F.coalesce(*leads))
    rows.add(lead=F.signum("grade"), margin=F.abs("grade"))
    rows.check((rows.is_absent(outcome), "absent", None), (F.col("lead").isNull(), "unknown_grade", outcome))


class Outcomes(_Sides):
    def add_lead(self, rows: Rows) -> None:
        settings, columns = rows.settings, rows.roles.columns
        rows.add(outcome=cells.text(rows.cell("outcome")))
        outcome = F.col("outcome")
        if settings.grades:
            _add_graded_lead(rows, outcome)
            return

        def lead(left: tuple[str, ...], right: tuple[str, ...], ties: tuple[str, ...]) -> Column:
            won, lost, drew = (cells.is_one_of(outcome, labels) for labels in (left, right, ties))
            return F.when(won, 1).when(lost, -1).when(drew, 0)

        def names(side: str) -> Column:
            """Any member stands for its team."""
            if _has_teams(rows):
                return F.array_contains(F.col(side).cast("array<string>"), outcome)
            return F.col(side).cast("string") == outcome

        rows.add(
            mapped=lead(settings.left_wins, settings.right_wins, settings.ties),
            named=F.when(names("one"), 1).when(names("other"), -1),
            usual=lead((*_LEFT_WINS, *columns["left"]), (*_RIGHT_WINS, *columns["right"]), _TIES),
        )
        rows.add(lead=F.coalesce("mapped", "named", "usual"))
        rows.check(
            (rows.is_absent(outcome), "absent", None),
            (F.col("lead").isNull(), "unknown_outcome", outcome),
            (F.expr("mapped IS NULL AND named != usual"), "ambiguous_outcome", outcome),
        )


class Points(_Sides):
    def add_lead(self, rows: Rows) -> None:
        for side in ("left_points", "right_points"):
            written = cells.text(rows.cell(side))
            key, (present, fault, _) = read_result(rows, rows.cell(side), "points")
            rows.add(**{side: key if "" in rows.settings.unranked else F.when(written != "", key)})
            rows.check((~present, "absent", None), (F.col(side).isNull(), fault, written))
        rows.check((F.least("left_points", "right_points") == UNRANKED, "nobody_ahead", None))
        rows.add(lead=F.signum(F.col("right_points") - F.col("left_points")))
        add_how_written(rows, [rows.cell("left_points"), rows.cell("right_points")], "points")
        if rows.settings.margins:
            rows.add(margin=F.abs(F.col("right_points") - F.col("left_points")))
        if rows.settings.low_wins:
            rows.add(pair_points=F.sort_array(F.array("left_points", "right_points")))


class Shares(_Sides):
    def add_lead(self, rows: Rows) -> None:
        cell = rows.cell("left_share")
        written, share = cells.text(cell), F.col("left_share")
        amount = cells.Cell(F.btrim(written, F.lit("% ")), T.StringType())
        percent = F.when(written.endswith("%"), cells.number(amount, F.col("decimal")) / 100)
        is_text = isinstance(cell.kind, T.StringType)
        rows.add(left_share=F.coalesce(cells.number(cell, F.col("decimal")), *[percent] * is_text))
        rows.check(
            (rows.is_absent(written), "absent", None),
            (share.isNull() | ~share.between(0, 1), "bad_share", written),
        )
        rows.add(lead=F.signum(share - 0.5), win_share=F.greatest(share, 1 - share))


class Totals(_Sides):
    splits_rows = True

    def add_lead(self, rows: Rows) -> None:
        """A row for each result, with its number of `games`. Only one accounts for the input's row."""
        roles = [role for role in _LEADS if role in rows.roles.columns]
        for role in roles:
            rows.check((rows.is_absent(cells.text(rows.cell(role))), "absent", None))
            read_amount(rows, role, fields.COUNT)
        results = F.array(
            *(F.struct(F.lit(_LEADS[role]).alias("lead"), F.col(role).alias("games")) for role in roles)
        )
        played = F.filter(F.when(F.col("reason").isNull(), results), lambda result: result["games"] > 0)
        rows.frame = rows.frame.select("*", F.posexplode_outer(played).alias("number", "result"))
        rows.add(
            lead=F.col("result.lead"), games=F.col("result.games"), rows=F.expr("if(number > 0, 0L, rows)")
        )
        rows.check((F.col("games").isNull(), "zero_weight", None))
