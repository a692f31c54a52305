"""CSV and its relatives. The driver reads each file's head to find its header; Spark reads the rest."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import islice, product
from operator import and_, or_

from pyspark.sql import Column, DataFrameReader
from pyspark.sql import functions as F

from rankspark.errors import InputError
from rankspark.ingest.cells import PADDING, trimmed
from rankspark.ingest.columns import Roles
from rankspark.ingest.rows import DECIMAL, FAULT, LINES, RAW
from rankspark.ingest.scan import Scan, line_end

_DELIMITERS = ",\t;| "
_TITLE_ROWS = 30
_REGULAR_ROWS = 5
_SAMPLED_ROWS = 2000
_SPARE_CELLS = 16


def _records(head: str, delimiter: str, most: int) -> list[list[str]]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    records = []
    try:
        for record in islice(reader, most):
            cells = [cell.strip(PADDING) for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            records.append(cells)
    except csv.Error:  # a huge cell, far below any header
        pass
    return records


def _is_regular(records: list[list[str]]) -> bool:
    return len({len(record) for record in records[:_REGULAR_ROWS] if record}) == 1


def _decimal_mark(numbers: list[str]) -> str | None:
    """The mark that some number proves: 2,5 and 0,125 do, and 1,234 does not."""
    proven = [
        name
        for name, mark in (("comma", ","), ("point", r"\."))
        if any(re.fullmatch(rf"-?(0{mark}\d+|[\d.,]*\d{mark}(\d\d?|\d{{4,}}))", number) for number in numbers)
    ]
    return proven[0] if len(proven) == 1 else None


@dataclass(frozen=True)
class Delimited:
    """What files must share to be read together."""

    delimiter: str
    line_end: str
    names: tuple[str, ...]
    titles: tuple[tuple[str, ...], ...]
    decimal: str | None
    """A file with semicolons and no telling number has "unknown": there, 1.234 may well be thousands."""
    ragged: bool
    """Rows may stop early, as ballots do."""

    @classmethod
    def sniff(
        cls, head: str, delimiter: str | None, roles_of: Callable[[Sequence[str]], Roles], usual: str = ","
    ) -> "Delimited":
        """The header is the first row that, under some delimiter, has the columns of a log.

        A header of one column fits every delimiter, and gets the `usual` one.
        """
        # A log may have thousands of files, so no more of each is parsed than it takes to find the header.
        first_row = partial(_records, head, most=1)
        first_rows = cache(partial(_records, head, most=_TITLE_ROWS + _REGULAR_ROWS))
        failures, lone = [], None
        for row, candidate in product(range(_TITLE_ROWS), dict.fromkeys(delimiter or usual + _DELIMITERS)):
            records = first_row(candidate) if row == 0 and candidate != " " else first_rows(candidate)
            if row >= len(records) or not (names := records[row]) or (lone and len(names) == 1):
                continue
            # Spaces split any title or name, so they only count if they split the next rows alike.
            if candidate == " " and not delimiter and not _is_regular(records[row:]):
                continue
            try:
                roles = roles_of(names)
            except InputError as failure:
                failures.append((len(names) > 1 and candidate != " ", len(names), -row, failure))
                continue
            numeric = [position for position, name in enumerate(names) if name in roles.numeric]
            has_marks = numeric and ("." in head or (candidate != "," and "," in head) or '"' in head)
            below = _records(head, candidate, _SAMPLED_ROWS)[row + 1 :] if has_marks else []
            numbers = [record[at] for record in below for at in numeric if at < len(record)]
            decimal = _decimal_mark(numbers) or ("unknown" if candidate == ";" else None)
            titles = tuple(tuple(record) for record in records[:row] if record)
            found = cls(candidate, line_end(head), tuple(names), titles, decimal, roles.is_wide)
            if len(names) > 1:
                return found
            lone = lone or found  # "Ranking" may be a title, with the header still to come
        if lone:
            return lone
        if not failures:
            raise InputError("no header row was found. The first row should name the columns.")
        raise max(failures, key=lambda failure: failure[:3])[3]

    def scan(self, reader: DataFrameReader, encoding: str) -> Scan:
        width = len(self.names)
        options = {
            "sep": self.delimiter.replace("\\", "\\\\"),
            "escape": '"',
            "ignoreLeadingWhiteSpace": "true",
            "ignoreTrailingWhiteSpace": "true",
        }
        schema = ", ".join(f"_c{position} string" for position in range(width)) + f", {RAW} string"
        # Without multiLine, the two halves of a quoted line break could each pass for a row.
        reader = reader.format("csv").schema(schema).options(**options, multiLine=True, encoding=encoding)
        reader = reader.options(header=True, columnNameOfCorruptRecord=RAW, maxColumns=max(20_480, 2 * width))
        reader = reader.option("lineSep", self.line_end)
        cells = [F.col(f"_c{position}") for position in range(width)]
        everything = F.concat_ws("", *cells)

        spare = [f"s{position}" for position in range(width + _SPARE_CELLS)]
        reread = F.from_csv(
            F.btrim(F.col(RAW), F.lit("\r\n")), ", ".join(f"{name} string" for name in spare), options
        )
        too_long = F.to_json(reread).rlike(rf'"({"|".join(spare[width:])})":"[^"]')
        is_uneven = F.col(RAW).isNotNull()

        # An open quote swallows the following rows into one cell, where they still look like rows.
        other = f"[^\\n\\x{{{ord(self.delimiter):x}}}]*+"
        row = f"\\n{other}(?:\\x{{{ord(self.delimiter):x}}}{other}){{{width - 1}}}"
        swallowed = everything.contains("\n") & everything.rlike(
            f"\\A[^\\n]*+(?:{row}){{2,}}+\\n*\\z|{row}\\n+\\z"
        )
        fault = (
            F.when(swallowed, "open_quote")
            .when(is_uneven & too_long, "malformed")
            .when(trimmed(everything) == "", "empty_row")
            .when(is_uneven & F.lit(not self.ragged) & self._too_short(width), "malformed")
        )
        return Scan(
            reader,
            columns=dict(zip(_unique(self.names), cells, strict=True)),
            notes={
                FAULT: fault,
                RAW: F.col(RAW),
                LINES: F.when(swallowed, F.size(F.split(trimmed(everything), "\n")).cast("long")),
                DECIMAL: F.lit(self.decimal).cast("string"),
            },
            is_data=~reduce(or_, (_matches(cells, record) for record in (*self.titles, self.names))),
        )

    def _too_short(self, width: int) -> Column:
        unquoted = F.regexp_replace(F.col(RAW), '"[^"]*"', "")
        return F.length(unquoted) - F.length(F.translate(unquoted, self.delimiter, "")) < width - 1


def _unique(names: Sequence[str]) -> list[str]:
    """Unused columns may be nameless or share a name."""
    return [
        name if name and name not in names[:at] else f"{name} (column {at + 1})"
        for at, name in enumerate(names)
    ]


def _matches(cells: list[Column], record: Sequence[str]) -> Column:
    """Spark drops only a file's first row, so other title rows and the header are known by their cells."""
    padded = [*record, *[""] * len(cells)]
    return reduce(
        and_,
        (F.coalesce(trimmed(cell), F.lit("")) == text for cell, text in zip(cells[:8], padded, strict=False)),
    )
