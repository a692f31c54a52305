"""Read single cells as people write them. Each gives null where it cannot, under ANSI mode or not."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

PADDING = " \t\r\n\u00a0\u3000\ufeff"
UNDECODABLE = "\ufffd"
UNRANKED = float("inf")
YES, NO = ("1", "1.0", "1,0", "true", "t", "yes", "y"), ("0", "0.0", "0,0", "false", "f", "no", "n")
GAPS = ("", "na", "n/a", "nan", "null", "none", "-", "?")
"""What stands for no value in a column of numbers."""

_USUAL = r"\A\d{1,20}(\.\d{1,2}|\.\d{4,20})?\z"
"""Most numbers. Three decimals could be thousands."""
_THOUSANDS_GAP = r"(?<=\d)[ \u00a0\u202f'](?=\d{3}(?!\d))"
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$"
_COMMA_DECIMALS = r"^[+-]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d{1,2})?$"
_COMMA_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_POINT_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+$"
_ORDINAL = r"(?i)^(?:[=#T]|DH ?)?(\d+)(?:st|nd|rd|th)? ?(?:=|T|DH|\(DH\))?$"
_CLOCK = r"(?:(\d{1,6}):)?(\d{1,6}):([0-5]\d(?:[.,]\d+)?)"
_DURATION = rf"^(?:INTERVAL ')?(?:(\d{{1,6}})(?: days?,?)? )?{_CLOCK}(?:' DAY TO SECOND)?$"
"""Days, hours, minutes and seconds, as people, pandas and Spark write them."""
_PRINTABLE = r"\A[^\x00-\x1f\x7f\ufffd]*\z"


class Cell(NamedTuple):
    value: Column
    kind: T.DataType


def trimmed(text: Column) -> Column:
    return F.btrim(text, F.lit(PADDING))


def needs_trimming(text: Column) -> Column:
    """True at least for text that is empty or padded. It costs a fraction of what trimming does."""
    starts = [text < "!", *(text.startswith(padding) for padding in PADDING if padding > "!")]
    return reduce(or_, [*starts, *map(text.endswith, PADDING)])


def _binary_text(value: Column) -> Column:
    """Older writers keep text as binary. Other bytes are shown in hexadecimal, and 16 of them as a UUID."""
    digits = F.regexp_replace(F.lower(F.hex(value)), r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")
    return F.when(value.cast("string").rlike(_PRINTABLE), trimmed(value.cast("string"))).otherwise(digits)


def text(cell: Cell) -> Column:
    """The cell as trimmed text; empty if it is null."""
    if isinstance(cell.kind, T.StringType):
        return F.when(~needs_trimming(cell.value), cell.value).otherwise(_short_text(cell))
    return _short_text(cell)


def _short_text(cell: Cell) -> Column:
    """The same by a shorter but slower expression, for those that repeat it and seldom run."""
    if isinstance(cell.kind, T.StringType):
        return F.coalesce(trimmed(cell.value), F.lit(""))
    if isinstance(cell.kind, T.BinaryType):
        return F.coalesce(_binary_text(cell.value), F.lit(""))
    written = cell.value.cast("string")
    if isinstance(cell.kind, T.FractionalType):  # pandas keeps whole numbers with gaps as floats
        exact = F.when(F.abs(cell.value) < 2**53, cell.value.cast("long"))
        written = (
            F.when(F.isnan(cell.value), "").when(exact == cell.value, exact.cast("string")).otherwise(written)
        )
    return F.coalesce(written, F.lit(""))


def filled_text(cell: Cell) -> Column:
    """The cell as trimmed text; null if that is empty."""
    filled = F.nullif(_short_text(cell), F.lit(""))
    if isinstance(cell.kind, T.StringType):
        return F.when(needs_trimming(cell.value), filled).otherwise(cell.value)
    return filled


def key(cell: Cell) -> Column:
    """The cell as part of an event or a group: trimmed, and null if it is empty."""
    return filled_text(cell) if isinstance(cell.kind, T.StringType | T.BinaryType) else cell.value


def is_one_of(written: Column, labels: Iterable[str]) -> Column:
    """In any letter case. A whole number also matches as JSON and pandas write it: 1 is 1.0."""
    wanted = [label.strip().lower() for label in labels]
    wholes = [found[1] for label in wanted if (found := re.fullmatch(r"(0|-?[1-9]\d*)(\.0+)?", label))]
    wanted += [whole + ending for whole in wholes for ending in ("", ".0", ".00", ",0", ",00")]
    lowered = F.lower(written) if any(label != label.upper() for label in wanted) else written
    return lowered.isin(list(dict.fromkeys(wanted))) if wanted else F.lit(False)


def substitute(text: Column, targets: Mapping[str, str]) -> Column:
    """For a few texts: Spark searches a map from end to end."""
    lookup = F.from_json(F.lit(json.dumps(targets)), "map<string,string>")
    return F.coalesce(F.try_element_at(lookup, text), text)


def is_gap(written: Column) -> Column:
    return is_one_of(text(Cell(written, T.StringType())), GAPS)


def as_pattern(literal: str) -> str:
    """A Java regular expression that matches just this text."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in literal)


def number(cell: Cell, decimal: Column) -> Column:
    """A finite number. `decimal` is "comma", "point", "unknown" or null, and settles 1,234 and 1.234."""
    if isinstance(cell.kind, T.NumericType | T.BooleanType):
        value = cell.value.cast("double")
        return F.when(F.abs(value) < 1e100, value)
    return _unless_usual(cell, _unusual_number(cell, decimal))


def is_below_100(raw: Column) -> Column:
    """One or two digits, as most places and scores are. It costs a fraction of what a pattern does."""
    return (F.octet_length(raw) <= 2) & raw.between("0", "99") & raw.substr(-1, 1).between("0", "9")


def _unless_usual(cell: Cell, otherwise: Column) -> Column:
    raw = cell.value if isinstance(cell.kind, T.StringType) else _short_text(cell)
    return (
        F.when(is_below_100(raw), raw.cast("int"))
        .when(raw.rlike(_USUAL), raw.cast("double"))
        .otherwise(otherwise)
    )


def _unusual_number(cell: Cell, decimal: Column) -> Column:
    written = F.regexp_replace(F.translate(_short_text(cell), "\u2212", "-"), _THOUSANDS_GAP, "")
    grouped, comma_decimals = written.rlike(_COMMA_THOUSANDS), written.rlike(_COMMA_DECIMALS)
    by_comma = decimal == "comma"
    standard = (
        F.when(
            decimal.isin("comma", "unknown") & written.rlike(_POINT_THOUSANDS),
            F.when(by_comma, F.translate(written, ".", "")),
        )
        .when(written.rlike(_PLAIN), written)
        .when(comma_decimals & (~grouped | by_comma), F.translate(written, ",.", "."))
        .when(grouped & (~comma_decimals | (decimal == "point")), F.translate(written, ",", ""))
    )
    return standard.cast("double")


def _seconds(written: Column) -> Column:
    def part(number: int) -> Column:
        return F.concat(F.lit("0"), F.translate(F.regexp_extract(written, _DURATION, number), ",", ".")).cast(
            "double"
        )

    return F.when(written.rlike(_DURATION), ((part(1) * 24 + part(2)) * 60 + part(3)) * 60 + part(4))


def points(cell: Cell, decimal: Column) -> Column:
    """A number, which may end in %; or a duration such as 59:58.1, in seconds."""
    if isinstance(cell.kind, T.NumericType | T.BooleanType):
        return number(cell, decimal)
    return _unless_usual(cell, _unusual_points(cell, decimal))


def _unusual_points(cell: Cell, decimal: Column) -> Column:
    written = _short_text(cell)
    without_unit = Cell(
        F.when(written.endswith("%"), F.btrim(written, F.lit("%"))).otherwise(written), T.StringType()
    )
    return F.when(written.contains(":"), _seconds(written)).otherwise(_unusual_number(without_unit, decimal))


def number_fault(written: Column, otherwise: str) -> Column:
    """The reason to give for text that `number` could not read."""
    unclear = written.rlike(f"{_COMMA_THOUSANDS}|{_POINT_THOUSANDS}")
    return F.when(unclear, "ambiguous_number").otherwise(otherwise)


def place(cell: Cell, decimal: Column) -> Column:
    """As points; or an ordinal such as 1st, =3, T3 or 3 DH."""
    if not isinstance(cell.kind, T.StringType):
        return points(cell, decimal)
    digits = F.nullif(F.regexp_extract(trimmed(cell.value), _ORDINAL, 1), F.lit(""))
    return _unless_usual(cell, F.coalesce(digits.cast("double"), _unusual_points(cell, decimal)))


def truth(written: Column) -> Column:
    return F.when(is_one_of(written, YES), True).when(is_one_of(written, NO), False)


def choice_place(written: Column) -> Column:
    """First place for a yes; unranked for a no."""
    return F.when(is_one_of(written, YES), 0.0).when(is_one_of(written, NO), UNRANKED)


def written_list(written: Column) -> Column:
    """A list that was saved as text, as pandas does to CSV."""
    return F.when(written.startswith("["), F.from_json(written, "array<string>"))


def as_list(cell: Cell) -> Cell:
    """An array as it is; anything else as the list that it spells."""
    if isinstance(cell.kind, T.ArrayType):
        return cell
    return Cell(written_list(text(cell)), T.ArrayType(T.StringType()))


def element(kind: T.DataType) -> T.DataType:
    return element(kind.elementType) if isinstance(kind, T.ArrayType) else kind
