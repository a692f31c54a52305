"""Give each entry its effects and its levels. A row that lacks any of them is set aside whole."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.core import fields
from rankspark.core.errors import SettingsError
from rankspark.core.fields import Field
from rankspark.ingest.columns import cells
from rankspark.ingest.columns.cells import Cell
from rankspark.ingest.columns.roles import factor_role
from rankspark.ingest.columns.rows import Check, Rows
from rankspark.spark.properties import compiled_apart


def read_covariates(rows: Rows) -> list[Field]:
    """Add the fields that --effect and --factor ask for, and name them."""
    readers = [_effects] * bool(rows.settings.effect) + [_levels] * bool(rows.settings.factor)
    if readers:
        rows.frame = compiled_apart(rows.frame)
    return [read(rows) for read in readers]


def _struct(values: Sequence[Column]) -> Column:
    return F.struct(*(value.alias(f"v{number}") for number, value in enumerate(values)))


def _effects(rows: Rows) -> Field:
    names, given = list(rows.settings.effect), rows.any_cells("effect")
    is_listed, values = not (rows.roles.is_long or rows.roles.is_pairs), [cell.value for cell in given]
    for name, cell in zip(names, given, strict=True):
        if isinstance(cell.kind, T.ArrayType) != is_listed:
            wanted = (
                "an array with a value for each item of the list" if is_listed else "one value for each row"
            )
            raise SettingsError(f"--effect {name} should be {wanted}, but is {cell.kind.simpleString()}.")
    if is_listed:
        _add_in_finishing_order(rows, fields.EFFECTS, dict(zip(names, values, strict=True)), "bad_effect")
        return fields.EFFECTS
    rows.check(
        *((value.isNull(), "bad_effect", F.lit(name)) for name, value in zip(names, values, strict=True))
    )
    if rows.roles.is_long:
        rows.add(effects=_struct(values))
        return fields.EFFECTS
    # Adding zero turns -0 into 0, so that identical observations still merge.
    rows.add(leads=_struct([F.when(rows.is_turned, 0 - value).otherwise(value) + 0 for value in values]))
    return fields.DIFFERENCES


def _level(cell: Cell) -> Column:
    written = cells.text(cell)
    return F.when((written != "") & ~written.contains(cells.UNDECODABLE), written)


def _listed_levels(rows: Rows, name: str) -> Column:
    """One for each entry of a row that is a whole observation, in the order in which it lists them."""
    given, roles = rows.any_cells(factor_role(name)), rows.roles
    is_spread = roles.is_wide or len(roles.columns[roles.shape[0]]) > 1
    if len(given) > 1 and (roles.is_pairs or is_spread):
        return F.array(*map(_level, rows.cells(factor_role(name))))
    if len(given) > 1 or not (
        isinstance(given[0].kind, T.ArrayType)
        or (isinstance(given[0].kind, T.StringType) and not roles.is_pairs)
    ):
        wanted = (
            f"a column for each side, as in --factor {name}=LEFT,RIGHT" if roles.is_pairs else "one array"
        )
        raise SettingsError(f"--factor {name} needs {wanted}.")
    listed = cells.as_list(given[0])
    return F.transform(listed.value, lambda value: _level(Cell(value, cells.element(listed.kind))))


def _levels(rows: Rows) -> Field:
    names = list(rows.settings.factor)
    if not rows.roles.is_long:
        _add_in_finishing_order(
            rows, fields.LEVELS, {name: _listed_levels(rows, name) for name in names}, "missing_level"
        )
        return fields.LEVELS
    for name in (name for name in names if len(rows.cells(factor_role(name))) > 1):
        raise SettingsError(f"--factor {name} needs one column in a long log. Repeat --factor for each.")
    values = [_level(rows.cell(factor_role(name))) for name in names]
    rows.check(
        *((value.isNull(), "missing_level", F.lit(name)) for name, value in zip(names, values, strict=True))
    )
    rows.add(levels=_struct(values))
    return fields.LEVELS


def _add_in_finishing_order(rows: Rows, field: Field, arrays: dict[str, Column], missing: str) -> None:
    """From arrays that follow the row's list. The values of absent items do not matter."""
    assert rows.listed is not None and rows.origins is not None
    columns = [f"{field.name}{number}" for number in range(len(arrays))]
    rows.add(listed=rows.listed, **dict(zip(columns, arrays.values(), strict=True)))
    rows.add(
        **{
            field.name: F.transform(
                rows.origins, lambda at: _struct([F.get(column, at) for column in columns])
            )
        }
    )
    checks: list[Check] = []
    for number, (name, column) in enumerate(zip(arrays, columns, strict=True)):
        has_gap = F.exists(F.col(field.name)[f"v{number}"], lambda value: value.isNull())
        is_uneven = F.col(column).isNotNull() & (F.size(column) != F.size("listed"))
        checks += [(is_uneven, "wrong_length", F.lit(name)), (has_gap, missing, F.lit(name))]
    rows.check(*checks)
