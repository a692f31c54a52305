"""What a text column's cells spell, judged from its first ones, so that SQL can do arithmetic on them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Literal

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.ingest import cells
from rankspark.ingest.cells import Cell

Kind = Literal["number", "truth"]

_SAMPLED_ROWS = 500
_GAPS = ("", "na", "n/a", "nan", "null", "none", "-", "?")
_NUMBER = re.compile(r"[-+\u2212]?(\d*[.,]?\d+\.?|\d{1,3}([.,\s']\d{3})+([.,]\d+)?)(e[-+]?\d+)?")
_NEARLY_ALL = 0.9
"""Letters such as N and T often mean something else, so a column of truth values may have few other cells."""


@dataclass(frozen=True)
class Spelling:
    kind: Kind
    is_list: bool
    is_either: bool
    """It has two values, so it can be read as either kind."""

    def read(self, cell: Cell, decimal: Column, two_values_as: Kind | None) -> tuple[Column, Column]:
        """The value, which is null for a gap; and whether the cell is neither a value nor a gap."""
        kind = (two_values_as if self.is_either else None) or self.kind

        def value(written: Column) -> Column:
            truth = cells.truth(cells.trimmed(written))
            if kind == "truth":
                return truth
            return (
                truth.cast("double")
                if self.kind == "truth"
                else cells.number(Cell(written, T.StringType()), decimal)
            )

        def is_unreadable(written: Column) -> Column:
            return value(written).isNull() & ~_is_gap(written)

        if not self.is_list:
            return value(cell.value), is_unreadable(cell.value)
        listed = cells.as_list(cell).value
        return F.transform(listed, value), F.coalesce(F.exists(listed, is_unreadable), F.lit(False))


def _is_gap(written: Column) -> Column:
    return cells.is_one_of(cells.text(Cell(written, T.StringType())), _GAPS)


def _spelling(sample: Sequence[str]) -> Spelling | None:
    """None for plain text."""
    if is_list := all(written.startswith("[") for written in sample):
        sample = [part.strip(""" "'""") for written in sample for part in written.strip("[]").split(",")]
    words = [word for written in sample if (word := written.strip(cells.PADDING).lower()) not in _GAPS]
    truths = sum(word in (*cells.YES, *cells.NO) for word in words)
    is_either = truths >= _NEARLY_ALL * len(words)
    if 2 * sum(bool(_NUMBER.fullmatch(word)) for word in words) >= len(words):
        return Spelling("number", is_list, is_either)
    return Spelling("truth", is_list, is_either) if is_either else None


def spellings(table: DataFrame, columns: Mapping[str, Cell]) -> dict[str, Spelling]:
    """Of those columns that hold text, and spell something else. One that is all gaps counts as numbers."""
    pending = {
        name: F.to_json(cell.value) if isinstance(cell.kind, T.ArrayType) else cells.text(cell)
        for name, cell in columns.items()
        if cell.kind == T.StringType() or getattr(cell.kind, "elementType", None) == T.StringType()
    }
    found: dict[str, Spelling | None] = {}
    while pending:
        filled = [F.when(~_is_gap(written), written) for written in pending.values()]
        rows = (
            table.where(reduce(or_, (each.isNotNull() for each in filled))).select(filled).take(_SAMPLED_ROWS)
        )
        for position, name in enumerate(list(pending)):
            if sample := [row[position] for row in rows if row[position] is not None]:
                found[name] = _spelling(sample)
            elif not rows:
                found[name] = Spelling("number", isinstance(columns[name].kind, T.ArrayType), True)
        pending = {name: written for name, written in pending.items() if name not in found}
    return {name: spelling for name in columns if (spelling := found.get(name))}
