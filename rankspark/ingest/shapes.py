"""Turn each shape's columns into `items`, best first, and their `places`.

`places` never decreases along an observation, is infinite for the unranked, and is null for a strict order.
A long log's rows get an `item` and its `place` instead, which are gathered by event afterwards.
"""

from collections.abc import Callable

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.errors import InputError
from rankspark.ingest import cells
from rankspark.ingest.cells import UNRANKED, Cell
from rankspark.ingest.rows import Check, Rows

_TIES = ("tie", "tied", "draw", "drawn", "tie (bothbad)", "both_bad")


def _as_integer(cell: Cell) -> Column:
    return cell.value.cast("long")


def _as_text(cell: Cell) -> Column:
    return F.nullif(cells.text(cell), F.lit(""))


def _id_reader(*kinds: T.DataType) -> Callable[[Cell], Column]:
    """Ids stay integers if all are; otherwise they are text. A missing id is null."""
    if unusable := [kind for kind in kinds if not isinstance(kind, T.AtomicType | T.NullType)]:
        raise InputError(f"Items must be text or integers, but these are {unusable[0].simpleString()}.")
    if all(isinstance(kind, T.IntegralType) for kind in kinds):
        return _as_integer
    return _as_text


def _present(rows: Rows, ids: Column) -> Column:
    if not rows.settings.absent:
        return ids
    return F.filter(ids, lambda item: item.isNull() | ~rows.is_absent(item.cast("string")))


def _present_origins(rows: Rows) -> Column:
    """Where `listed` has an item."""

    def origin(item: Column, position: Column) -> Column:
        return F.when(item.isNotNull() & ~rows.is_absent(item.cast("string")), position)

    return F.array_compact(F.transform("listed", origin))


def _ids(listed: Column, kind: T.DataType, read: Callable[[Cell], Column]) -> Column:
    if read is _as_integer:
        return listed.cast("array<long>")
    return F.transform(listed, lambda item: read(Cell(item, kind)))


def _as_tier(written: Column) -> Column:
    return F.coalesce(cells.written_list(written), F.array(written))


def _has_gap(ids: str) -> Check:
    return F.expr(f"exists({ids}, item -> item IS NULL)"), "missing_item", None


def _ranking(rows: Rows) -> None:
    read_list(rows, rows.any_cell("ranking"))


def read_list(rows: Rows, cell: Cell) -> None:
    kind = cells.element(cell.kind)
    read = _id_reader(kind)
    if isinstance(cell.kind, T.ArrayType) and not isinstance(cell.kind.elementType, T.ArrayType):
        rows.listed = _ids(cell.value, kind, read)
        rows.add_strict_order(_present(rows, rows.listed))
    else:
        tiers = cell.value
        if not isinstance(cell.kind, T.ArrayType):
            kind, read, written = T.StringType(), _as_text, cells.text(cell)
            is_chain = ~written.rlike(r"^(\[[^>]*)?$")  # not empty, and not a list that failed to parse
            tiers = F.coalesce(
                F.transform(cells.written_list(written), _as_tier),
                F.when(is_chain, F.transform(F.split(written, ">"), lambda tier: F.split(tier, "="))),
            )
        rows.listed = _ids(F.flatten(tiers), kind, read)
        rows.add(tiers=F.transform(tiers, lambda tier: _present(rows, _ids(tier, kind, read))))
        places = "flatten(transform(tiers, (tier, i) -> array_repeat(cast(i AS double), size(tier))))"
        rows.add(items=F.flatten("tiers"), places=F.expr(places))
    rows.origins = _present_origins(rows)
    rows.check((F.col("items").isNull(), "not_a_list", None), _has_gap("items"))


def _offers(rows: Rows) -> None:
    offered, chosen = cells.as_list(rows.any_cell("offered")), rows.any_cell("chosen")
    kinds = cells.element(offered.kind), cells.element(chosen.kind)
    read = _id_reader(*kinds)
    picks = chosen.value if isinstance(chosen.kind, T.ArrayType) else F.array(chosen.value)
    if isinstance(chosen.kind, T.StringType):
        picks = F.coalesce(cells.written_list(cells.text(chosen)), picks)
    rows.listed = _ids(offered.value, kinds[0], read)
    rows.add(offers=_present(rows, rows.listed), picks=_present(rows, _ids(picks, kinds[1], read)))
    rows.add(picks=F.expr("array_distinct(array_compact(coalesce(picks, array())))"))
    rows.add(passed=F.expr("filter(offers, item -> NOT array_contains(picks, item))"))
    stray = F.expr("cast(get(array_except(picks, offers), 0) AS string)")
    rows.check(
        (F.col("offers").isNull(), "not_a_list", None),
        _has_gap("offers"),
        (stray.isNotNull(), "not_offered", stray),
    )
    places = F.concat(
        F.array_repeat(F.lit(0.0), F.size("picks")), F.array_repeat(F.lit(UNRANKED), F.size("passed"))
    )
    rows.add(items=F.concat("picks", "passed"), places=places)
    rows.origins = F.concat(
        F.expr("transform(picks, item -> cast(array_position(listed, item) AS int) - 1)"),
        F.filter(_present_origins(rows), lambda at: ~F.array_contains("picks", F.get("listed", at))),
    )


def _read_place(rows: Rows, cell: Cell, role: str) -> tuple[Column, Check]:
    """A sort key where low wins, and the check that it could be read."""
    written = cells.text(cell)
    if role == "chosen":
        key, fault = cells.choice_place(written), F.lit("bad_choice")
    elif role == "points":
        key, fault = -cells.number(cell, F.col("decimal")), cells.number_fault(written, "bad_points")
    else:
        key, fault = cells.place(cell, F.col("decimal")), cells.number_fault(written, "bad_place")
    key = F.when(cells.is_one_of(written, ("", *rows.settings.unranked)), UNRANKED).otherwise(key)
    return key, (~rows.is_absent(written), fault, written)


def _long(rows: Rows) -> None:
    role, item = rows.roles.shape[-1], rows.cell("item")
    key, (present, fault, written) = _read_place(rows, rows.cell(role), role)
    rows.add(item=_id_reader(item.kind)(item), place=key)
    rows.check(
        (~present | rows.is_absent(F.col("item").cast("string")), "absent", None),
        (F.col("item").isNull(), "missing_item", None),
        (F.col("place").isNull(), fault, written),
    )


def _place_columns(rows: Rows) -> None:
    places = rows.cells("place_columns")
    read = _id_reader(*(cell.kind for cell in places if not isinstance(cell.kind, T.NullType)))
    rows.listed, rows.origins = F.array(*map(read, places)), _present_origins(rows)
    rows.add_strict_order(_present(rows, F.array_compact(rows.listed)))


def _item_columns(rows: Rows) -> None:
    # As text in one array, hundreds of columns share one copy of the expression that reads a place.
    names = [name.strip(cells.PADDING) for name in rows.roles.columns["item_columns"]]

    def entry(written: Column, name: Column) -> Column:
        key, (present, _, _) = _read_place(rows, Cell(written, T.StringType()), "place")
        found = F.struct(key.alias("place"), name.alias("item"), written.alias("written"))
        return F.when(present & (written != ""), found)

    rows.listed = F.lit(names)
    written = F.array(*map(cells.text, rows.cells("item_columns")))
    rows.add(entries=F.sort_array(F.array_compact(F.zip_with(written, rows.listed, entry))))
    first = F.expr("get(entries, 0)")  # an unreadable place is null, and sorts first
    unreadable = first.isNotNull() & first["place"].isNull()
    rows.check((unreadable, cells.number_fault(first["written"], "bad_place"), first["written"]))
    rows.add(items=F.col("entries.item"), places=F.col("entries.place"))
    rows.origins = F.expr("transform(items, item -> cast(array_position(listed, item) AS int) - 1)")


def _has_teams(rows: Rows) -> bool:
    """Whether a side of a pair has an array, or several columns."""
    given = [cell for role in rows.roles.shape[:2] for cell in rows.any_cells(role)]
    return len(given) > 2 or any(isinstance(cell.kind, T.ArrayType) for cell in given)


def sides(rows: Rows) -> list[Column]:
    """Each side's id or, if either is a team, its list of ids."""
    both = [rows.any_cells(role) for role in rows.roles.shape[:2]]
    kinds = (getattr(cell.kind, "elementType", cell.kind) for side in both for cell in side)
    read = _id_reader(*kinds)
    if not _has_teams(rows):
        return [read(cell) for [cell] in both]

    def members(cell: Cell) -> Column:
        if isinstance(cell.kind, T.ArrayType):
            return _ids(cell.value, cell.kind.elementType, read)
        return F.array(read(cell))

    return [F.array_compact(F.concat(*map(members, side))) for side in both]


def _lead_by_outcome(rows: Rows) -> None:
    settings, columns = rows.settings, rows.roles.columns
    rows.add(outcome=cells.text(rows.cell("outcome")))
    outcome = F.col("outcome")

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
        usual=lead(("left", "model_a", *columns["left"]), ("right", "model_b", *columns["right"]), _TIES),
    )
    rows.add(lead=F.coalesce("mapped", "named", "usual"))
    rows.check(
        (rows.is_absent(outcome), "absent", None),
        (F.col("lead").isNull(), "unknown_outcome", outcome),
        (F.expr("mapped IS NULL AND named != usual"), "ambiguous_outcome", outcome),
    )


def _lead_by_points(rows: Rows) -> None:
    for side in ("left_points", "right_points"):
        written = cells.text(rows.cell(side))
        key, (present, fault, _) = _read_place(rows, rows.cell(side), "points")
        rows.add(**{side: F.when(written != "", key)})
        rows.check((~present, "absent", None), (F.col(side).isNull(), fault, written))
    rows.check((F.least("left_points", "right_points") == UNRANKED, "nobody_ahead", None))
    rows.add(lead=F.signum(F.col("right_points") - F.col("left_points")))


def _pairs(rows: Rows) -> None:
    one, other = sides(rows)
    rows.add(one=one, other=other)
    rows.listed, rows.origins = F.array("one", "other"), F.expr("array(0, 1)")
    rows.check(
        (
            rows.is_absent(F.col("one").cast("string")) | rows.is_absent(F.col("other").cast("string")),
            "absent",
            None,
        ),
        (F.expr("one IS NULL OR other IS NULL"), "missing_item", None),
        (F.expr("one = other"), "one_item", None),
    )
    if "winner" in rows.roles.shape:
        rows.add_strict_order(rows.listed)
        return
    (_lead_by_outcome if "outcome" in rows.roles.shape else _lead_by_points)(rows)
    rows.is_turned, rows.origins = F.col("lead") < 0, F.expr("if(lead < 0, array(1, 0), array(0, 1))")
    rows.add(
        items=F.expr("if(lead < 0, array(other, one), array(one, other))"),
        places=F.expr("if(lead = 0, array(0D, 0D), NULL)"),
    )


READERS: dict[str, Callable[[Rows], None]] = {
    "ranking": _ranking,
    "offered": _offers,
    "event": _long,
    "winner": _pairs,
    "left": _pairs,
    "place_columns": _place_columns,
    "item_columns": _item_columns,
}
"""By the first setting of each shape."""
