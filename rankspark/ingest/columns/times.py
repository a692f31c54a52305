"""Read times in their usual spellings as microseconds since 1970, whatever the session's time zone."""

import re
from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.core.time import DAY
from rankspark.ingest.columns import cells
from rankspark.spark.properties import compiled_apart

_EXCEL_EPOCH_DAYS = 25_569
_FIRST_SHORT_YEAR = "69"
"""As in POSIX, a year of two digits lies between 1969 and 2068."""
_STRFTIME = {"Y": "yyyy", "y": "yy", "m": "MM", "d": "dd", "H": "HH", "I": "hh", "M": "mm", "S": "ss"}
_STRFTIME |= {"p": "a", "b": "MMM", "B": "MMMM", "f": "SSSSSS", "z": "XX"}
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"

_YEAR_LAST = re.compile(r"(?i)(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(,? \d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)?")
_ISO = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?"
# The digits tell seconds from milli-, micro- and nanoseconds for any time since 1973.
# But 202401151030 is more likely a date and a clock than a time in 1976.
_USUAL = rf"""CASE
    WHEN octet_length(_text) = 10 AND substr(_text, 5, 1) = '-' AND substr(_text, 8, 1) = '-'
        THEN unix_date(try_cast(_text AS date)) * {DAY}L
    WHEN _text RLIKE r'{_ISO}$' THEN unix_micros(try_cast(concat(_text, 'Z') AS timestamp))
    WHEN _text RLIKE r'{_ISO}(?:Z|[+-]\d\d:\d\d)$' THEN unix_micros(try_cast(_text AS timestamp))
    WHEN _text RLIKE r'^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d$' THEN NULL
    WHEN _text RLIKE r'^\d{{9,10}}(\.\d+)?$' THEN cast(cast(_text AS decimal(20, 6)) * 1000000 AS long)
    WHEN _text RLIKE r'^\d{{12,13}}$' THEN cast(_text AS long) * 1000
    WHEN _text RLIKE r'^\d{{15,16}}$' THEN cast(_text AS long)
    WHEN _text RLIKE r'^\d{{18,19}}$' THEN try_cast(_text AS long) div 1000 END"""

# Each step is a column, so that it is computed once. Other spellings are brought to ISO 8601, which is slow.
_STEPS = (
    {"_usual": _USUAL},
    {"_when": "if(_usual IS NULL, _text, NULL)"},
    {
        "_day": r"""regexp_replace(
            lower(_when), r'^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |[t, ]+\d\d?:\d\d.*$', '')""",
        "_clock": r"regexp_extract(_when, r'(?i)[T ](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)', 1)",
        "_after": r"trim(regexp_extract(_when, r'(?i)[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(.*)$', 1))",
    },
    {
        "_day": rf"""CASE
            WHEN _day RLIKE r'^\d\d?[-/. ](\d\d?|[a-z]+)[-/. ]\d\d$'
                AND (_day_first IS NOT NULL OR _day RLIKE '[a-z]')
            THEN concat(
                left(_day, length(_day) - 2),
                if(right(_day, 2) >= '{_FIRST_SHORT_YEAR}', '19', '20'),
                right(_day, 2))
            ELSE _day END"""
    },
    {
        "_parts": r"split(regexp_replace(_day, r'(?<=\d)(st|nd|rd|th)', ''), '[-/., ]+')",
        "_month": f"""array_position(
            array('jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'),
            regexp_extract(_day, '{MONTH}', 0))""",
        "_zone": "regexp_replace(_after, '(?i)^[ap]m *', '')",
        "_clock": r"""CASE
            WHEN _clock = '' THEN '00:00'
            WHEN _after RLIKE '(?i)^[ap]m' THEN concat(
                cast(substring_index(_clock, ':', 1) AS int) % 12 + if(_after RLIKE '(?i)^p', 12, 0),
                regexp_replace(_clock, r'^\d+', ''))
            ELSE _clock END""",
    },
    {
        "_date": r"""CASE
            WHEN _day RLIKE r'^\d{4}[-/.]\d\d?[-/.]\d\d?$' THEN array_join(_parts, '-')
            WHEN _day RLIKE r'^[12]\d{7}$' THEN regexp_replace(_day, '(....)(..)(..)', '$1-$2-$3')
            WHEN _day RLIKE r'^[12]\d{3}$' THEN concat(_day, '-01-01')
            WHEN size(_parts) != 3 OR NOT _parts[2] RLIKE r'^\d{4}$' THEN NULL
            WHEN _month > 0 THEN concat_ws('-', _parts[2], _month, _parts[if(_day RLIKE r'^\d', 0, 1)])
            WHEN try_cast(_parts[1] AS int) > 12 THEN concat_ws('-', _parts[2], _parts[0], _parts[1])
            WHEN try_cast(_parts[0] AS int) > 12 OR _parts[0] = _parts[1] OR _day_first
                THEN array_join(reverse(_parts), '-')
            WHEN NOT _day_first THEN concat_ws('-', _parts[2], _parts[0], _parts[1]) END""",
        "_clock": "if(_clock RLIKE ':.*:', _clock, concat(_clock, ':00'))",
    },
    {
        "time": """coalesce(_usual, unix_micros(
            try_cast(concat(_date, 'T', _clock, if(_zone = '', 'Z', _zone)) AS timestamp)))"""
    },
)


def full_year(year: str) -> str:
    return year if len(year) > 2 else ("19" if year >= _FIRST_SHORT_YEAR else "20") + year


def _spark_pattern(pattern: str) -> str:
    if "%" in pattern:
        pattern = re.sub(r"(?<!%)[A-Za-z]+", r"'\g<0>'", pattern)
        pattern = re.sub(r"%(.)", lambda code: _STRFTIME.get(code[1], code[0]), pattern)
    return re.sub(r"(?<![A-Za-z])([dMHh])\1(?![A-Za-z])", r"\1", pattern)  # so that dd takes 5 as well as 05


def _with_proof(rows: DataFrame) -> DataFrame:
    """Add `_day_first`, which is null unless the dates of the row's file prove one order, and only one."""
    day, month = r"(1[3-9]|2\d|3[01])", "(0?[1-9]|1[0-2])"
    shows = [
        F.bool_or(F.col("_text").rlike(rf"(^|\s){one}[-/.]{other}[-/.]\d\d"))
        for one, other in ((day, month), (month, day))
    ]
    # Days vary more than years do, so 24/01/15, 24/01/16 and 24/01/17 start with their year.
    firsts, lasts = (
        F.collect_set(F.regexp_extract("_text", r"^(\d\d?)[-/.]\d\d?[-/.](\d\d)\b", part)) for part in (1, 2)
    )
    may_start_with_year = (F.size(lasts) > F.size(firsts)) & (F.array_max(lasts) <= "31")
    is_proven = (shows[0] != shows[1]) & ~may_start_with_year
    rows = rows.withColumn("_file", F.coalesce("source", F.lit("")))
    proofs = rows.groupBy("_file").agg(F.when(is_proven, shows[0]).alias("_day_first"))
    return rows.join(F.broadcast(proofs), "_file", how="left")


def patterns_for(examples: Sequence[str]) -> list[str]:
    """The values of --time-format that may read dates like these, whose year comes last."""
    found = [match for example in examples if (match := _YEAR_LAST.fullmatch(example))]
    if not found:
        return []
    _, mark, _, year, clock = found[0].groups("")
    hours = "h" if re.search("(?i)[ap]m", clock) else "H"
    for written, code in (
        (r"\d+(?=:)", hours),
        (r"(?<=:)\d\d", "mm"),
        (r"(?<=:)\d\d", "ss"),
        ("(?i)[ap]m", "a"),
    ):
        clock = re.sub(written, code, clock, count=1)
    orders = {("dd", "MM"): 3, ("MM", "dd"): 1}  # and the group that would hold the month
    possible = (order for order, month in orders.items() if all(int(match[month]) <= 12 for match in found))
    return [mark.join([*order, "y" * len(year)]) + clock for order in possible]


def with_time(rows: DataFrame, cell: cells.Cell, pattern: str | None, *, by_proof: bool = False) -> DataFrame:
    """Add `time`, which is null where the cell cannot be read. `by_proof` takes a second read."""
    if isinstance(cell.kind, T.TimestampType):
        return rows.withColumn("time", F.unix_micros(cell.value))
    if isinstance(cell.kind, T.DateType):
        return rows.withColumn("time", F.unix_date(cell.value).cast("long") * DAY)
    if isinstance(cell.kind, T.TimestampNTZType):
        return rows.withColumn(
            "time", F.unix_micros(F.concat(cell.value.cast("string"), F.lit("Z")).cast("timestamp"))
        )
    if pattern in ("excel", "epoch"):
        value = cells.number(cell, F.lit("point"))
        seconds = (value - _EXCEL_EPOCH_DAYS) * 86_400 if pattern == "excel" else value
        return rows.withColumn("time", F.when(F.abs(seconds) < 1e12, F.round(seconds * 1e6).cast("long")))
    if isinstance(cell.kind, T.FractionalType):
        cell = cells.Cell(
            F.when(F.abs(cell.value) < 1e19, cell.value.cast("decimal(26, 6)")), T.DecimalType(26, 6)
        )
    written = cells.text(cell)
    if pattern:
        pattern = _spark_pattern(pattern)
        if not re.search("[XxZzVO]", re.sub("'[^']*'", "", pattern)):
            written, pattern = F.concat(written, F.lit(" Z")), pattern + " X"
        return rows.withColumn("time", F.unix_micros(F.try_to_timestamp(written, F.lit(pattern))))
    rows = compiled_apart(rows).withColumn("_text", written)
    rows = _with_proof(rows) if by_proof else rows.withColumn("_day_first", F.lit(None).cast("boolean"))
    for step in _STEPS:
        rows = rows.withColumns({name: F.expr(expression) for name, expression in step.items()})
    return compiled_apart(rows)


AMBIGUOUS_DATE = r"^(0?[1-9]|1[0-2])[-/.](0?[1-9]|1[0-2])[-/.]\d{4}\b|^\d\d?[-/.]\d\d?[-/.]\d\d\b"
"""Only the other dates of its file can settle it."""
