"""A log's rows under internal column names, each carrying the first reason found not to use it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.core.errors import InputError, SettingsError
from rankspark.core.flags import flag
from rankspark.core.reasons import REFUSED
from rankspark.ingest.columns.cells import Cell, is_one_of, text
from rankspark.ingest.columns.roles import Roles
from rankspark.settings.input import LogSettings

# File readers add these beside the user's columns.
_PREFIX = "_rankspark_"
SOURCE, FAULT, RAW, LINES, DECIMAL = (
    _PREFIX + name for name in ("source", "fault", "raw", "lines", "decimal")
)
BLAMED = _PREFIX + "blamed"
"""The cell behind a `FAULT` that --where or --derive found."""
READER_COLUMNS = {SOURCE: "string", FAULT: "string", RAW: "string", LINES: "long", DECIMAL: "string"}

Check = tuple[Column, Column | str, Column | None]
"""When a row is set aside, the reason's code, and the value to blame."""


def quoted(name: str) -> Column:
    """The column of exactly this name, dots and all."""
    return F.col("`" + name.replace("`", "``") + "`")


def cell_of(table: DataFrame, name: str) -> Cell:
    return Cell(quoted(name), table.schema[name].dataType)


def own_columns(table: DataFrame) -> list[str]:
    """The user's."""
    return [name for name in table.columns if not name.startswith(_PREFIX)]


def sample_cells(table: DataFrame, names: Sequence[str], count: int) -> list[tuple[str, ...]]:
    """These columns of the first rows that could be parsed, as text."""
    sound = table.where(F.col(FAULT).isNull()) if FAULT in table.columns else table
    return [tuple(row) for row in sound.select([text(cell_of(table, name)) for name in names]).take(count)]


def set_aside(frame: DataFrame, *checks: Check) -> DataFrame:
    """Give rows that have no `reason` yet that of the first check they fail."""
    known = F.col("reason").isNotNull()

    def by_first_failure(name: str, outcomes: list[Any]) -> dict[str, Column]:
        chosen = F.when(known, F.col(name))
        for (failed, _, _), outcome in zip(checks, outcomes, strict=True):
            chosen = chosen.when(failed, outcome)
        return {name: chosen}

    changed = by_first_failure("reason", [code for _, code, _ in checks])
    if any(blamed is not None for _, _, blamed in checks):  # this runs every check a second time
        changed |= by_first_failure("value", [blamed for _, _, blamed in checks])
    frame = frame.withColumns(changed)
    if any(isinstance(code, str) and code in REFUSED for _, code, _ in checks):
        # Later stages take any row that has items for a used one, and would miss the refusal.
        return frame.withColumn("items", F.expr("if(reason IS NULL, items, NULL)"))
    return frame


@dataclass
class Rows:
    """Users' column names never reach SQL: the used columns are renamed c0, c1, and so on."""

    frame: DataFrame
    roles: Roles
    settings: LogSettings
    kinds: dict[str, T.DataType]
    proves_dates: bool = False
    """Whether to read each file once more, for dates that prove its order of day and month."""
    event_spellings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By event column: the spellings that an earlier read showed, and what each becomes."""
    is_large: bool = False
    """Whether the log is known to be large enough for a saving to repay an extra step."""
    is_strict: bool = False
    listed: Column | None = None
    """The ids of a row that is a whole observation, in the order in which it lists them."""
    origins: Column | None = None
    """Where each of its `items` is in that list, from zero. It may read a column `listed`."""
    is_turned: Column = field(default_factory=lambda: F.lit(False))
    """Whether a pair's second side won."""

    @classmethod
    def of(cls, table: DataFrame, roles: Roles, settings: LogSettings) -> "Rows":
        names = table.columns
        kinds = {column.name: column.dataType for column in table.schema}
        numbered = table.toDF(*(f"t{position}" for position in range(len(names))))

        def column(name: str) -> Column:
            if name in names:
                return F.col(f"t{names.index(name)}")
            return F.lit(None).cast(READER_COLUMNS.get(name, "string"))

        opening = F.trim(F.regexp_replace(F.substring(column(RAW), 1, 60), r"\s+", " "))
        is_unparsed = column(FAULT).isin("malformed", "open_quote")
        frame = numbered.select(
            *(column(name).alias(f"c{position}") for position, name in enumerate(roles.used)),
            column(SOURCE).alias("source"),
            column(RAW).alias("raw"),
            F.coalesce(column(LINES), F.lit(1).cast("long")).alias("rows"),
            F.coalesce(F.lit(settings.decimal), column(DECIMAL)).alias("decimal"),
            column(FAULT).alias("reason"),
            F.when(is_unparsed, opening).otherwise(column(BLAMED)).alias("value"),
        )
        return cls(frame, roles, settings, kinds)

    def _cell(self, name: str) -> Cell:
        return Cell(F.col(f"c{self.roles.used.index(name)}"), self.kinds[name])

    def any_cells(self, role: str) -> list[Cell]:
        return [self._cell(name) for name in self.roles.columns.get(role, [])]

    def any_cell(self, role: str) -> Cell:
        return self.any_cells(role)[0]

    def cells(self, role: str) -> list[Cell]:
        """The cells of a setting whose columns must hold single values."""
        for name in self.roles.columns.get(role, []):
            if not isinstance(self.kinds[name], T.AtomicType | T.NullType):
                kind = self.kinds[name].simpleString()
                raise InputError(f"{flag(role)} needs single values, but column {name!r} holds {kind}.")
        return self.any_cells(role)

    def cell(self, role: str) -> Cell:
        return self.cells(role)[0]

    def event_cells(self) -> list[Cell]:
        if not self.settings.file_is_event:
            return self.cells("event")
        if SOURCE not in self.kinds:
            raise SettingsError("--file-is-event needs files. For a table, name the event's columns.")
        return [*self.cells("event"), Cell(F.col("source"), T.StringType())]

    def add(self, **columns: Column) -> None:
        self.frame = self.frame.withColumns(columns)

    def add_strict_order(self, items: Column) -> None:
        self.add(items=items, places=F.expr("cast(NULL AS array<double>)"))
        self.is_strict = True

    def check(self, *checks: Check) -> None:
        self.frame = set_aside(self.frame, *checks)

    def is_absent(self, written: Column) -> Column:
        return is_one_of(written, self.settings.absent)

    def record(self) -> Column:
        """The row as it was read, for rejected/."""
        used = (self._cell(name).value.alias(name) for name in self.roles.used)
        return F.coalesce(F.col("raw"), F.to_json(F.struct(*used)))
