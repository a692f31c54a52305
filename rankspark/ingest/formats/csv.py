"""CSV and its relatives. The driver reads each file's head to find its header; Spark reads the rest."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import islice, product
from operator import and_

from pyspark.sql import Column, DataFrameReader
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.core.errors import InputError
from rankspark.ingest.columns.cells import Cell, needs_trimming, text, trimmed
from rankspark.ingest.columns.roles import Roles
from rankspark.ingest.columns.rows import DECIMAL, FAULT, LINES, RAW
from rankspark.ingest.formats import csv_header
from rankspark.ingest.formats.base import Scan, line_end
from rankspark.ingest.formats.csv_header import REGULAR_ROWS, read_records, unique_names

_DELIMITERS = ",\t;| "
_TITLE_ROWS = 30
_SAMPLED_ROWS = 2000
_SPARE_CELLS = 16
_TELLING_CELLS = 8


def _decimal_mark(head: str, delimiter: str, start: int, numeric: Sequence[int]) -> str | None:
    """The mark that some number in these columns proves: 2,5 and 0,125 do, and 1,234 does not."""
    has_marks = numeric and ("." in head or (delimiter != "," and "," in head) or '"' in head)
    below = read_records(head, delimiter, start + _SAMPLED_ROWS)[start:] if has_marks else []
    numbers = [record[at] for record in below for at in numeric if at < len(record)]
    proven = [
        name
        for name, mark in (("comma", ","), ("point", r"\."))
        if any(re.fullmatch(rf"-?(0{mark}\d+|[\d.,]*\d{mark}(\d\d?|\d{{4,}}))", number) for number in numbers)
    ]
    return proven[0] if len(proven) == 1 else "unknown" if delimiter == ";" else None


def _positions(names: Sequence[str], wanted: Iterable[str]) -> list[int]:
    chosen = set(wanted)
    return [at for at, name in enumerate(unique_names(names)) if name in chosen]


def _telling(names: Sequence[str], roles: Roles) -> tuple[int, ...]:
    """The columns by whose names a header in another order is known. Numbers could be a row's own cells."""
    of_shape = _positions(names, roles.of_shape)
    chosen = of_shape if len(of_shape) > 1 else [*of_shape, *range(len(names))]
    words = [at for at in dict.fromkeys(chosen) if any(map(str.isalpha, names[at]))][:_TELLING_CELLS]
    return tuple(words) if len(words) > 1 else ()


@dataclass(frozen=True)
class Delimited:
    """What files must share to be read together."""

    delimiter: str
    line_end: str
    names: tuple[str, ...]
    header: tuple[str, ...]
    """As it is written. Empty if there is none."""
    titles: tuple[tuple[str, ...], ...]
    decimal: str | None
    """A file with semicolons and no telling number has "unknown": there, 1.234 may well be thousands."""
    ragged: bool
    """Rows may stop early, as ballots do."""
    is_chosen: bool = False
    """The user named the header's line, so the titles may be another table, with rows like those below."""
    telling: tuple[int, ...] = ()
    lacks_header: bool = False
    """What was taken for the header looks like a row of data."""
    is_split: bool = False
    """Each line is known to be one row, so several tasks may read the file."""

    @classmethod
    def sniff(
        cls,
        head: str,
        delimiter: str | None,
        roles_of: Callable[[Sequence[str]], Roles],
        usual: str = ",",
        header_row: int | None = None,
    ) -> "Delimited":
        """The header is the first row that, under some delimiter, has the columns of a log.

        A header of one column fits every delimiter, and gets the `usual` one.
        """
        # A log may have thousands of files, so no more of each is parsed than it takes to find the header.
        first_row = partial(read_records, head, most=2)
        first_rows = cache(partial(read_records, head, most=(header_row or _TITLE_ROWS) + REGULAR_ROWS))
        delimiters = dict.fromkeys(delimiter or usual + _DELIMITERS)
        if header_row == 0:
            found, width, roles = csv_header.count_columns(head, delimiters, roles_of)
            decimal = _decimal_mark(head, found, 0, _positions([""] * width, roles.numeric))
            return cls(found, line_end(head), ("",) * width, (), (), decimal, roles.is_wide)
        places: Iterable[tuple[int, str]] = product(range(_TITLE_ROWS), delimiters)
        if header_row:
            above = "".join(islice(io.StringIO(head, newline=""), header_row - 1))
            places = ((len(read_records(above, each, header_row)), each) for each in delimiters)
        failures, lone = [], None
        for row, candidate in places:
            records = first_row(candidate) if row == 0 and candidate != " " else first_rows(candidate)
            if row >= len(records) or not (header := records[row]) or (lone and len(header) == 1):
                continue
            names = ["", *header] if csv_header.has_row_names(header, records[row + 1 :]) else header
            # Spaces split any title or name, so they only count if they split the next rows alike.
            if candidate == " " and not delimiter and not csv_header.is_regular([names, *records[row + 1 :]]):
                continue
            try:
                roles = roles_of(unique_names(names))
            except InputError as failure:
                failures.append((len(names) > 1 and candidate != " ", len(names), -row, failure))
                continue
            if not header_row:
                line = 1 + row + sum("".join(each).count("\n") for each in records[:row])
                csv_header.require_distinct(names, roles, line)
            lacks_header = not header_row and csv_header.is_first_row_data(head, candidate, row, names, roles)
            dialect = cls(
                candidate,
                line_end(head),
                tuple(names),
                tuple(header),
                titles=tuple(tuple(record) for record in records[:row] if record),
                decimal=_decimal_mark(head, candidate, row + 1, _positions(names, roles.numeric)),
                ragged=roles.is_wide,
                is_chosen=bool(header_row),
                telling=() if lacks_header else _telling(names, roles),
                lacks_header=lacks_header,
            )
            if len(names) > 1:
                return dialect
            lone = lone or dialect  # "Ranking" may be a title, with the header still to come
        if lone:
            return lone
        if not failures and header_row:
            raise InputError(f"line {header_row} is empty, or past its first 64 kB. Check --header-row.")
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
        reader = (
            reader.format("csv")
            .schema(schema)
            .options(**options, multiLine=not self.is_split, encoding=encoding)
        )
        reader = reader.options(columnNameOfCorruptRecord=RAW, maxColumns=max(20_480, 2 * width))
        reader = reader.options(header=bool(self.header), lineSep=self.line_end)
        cells = [F.col(f"_c{position}") for position in range(width)]
        if not self.header:  # then the byte-order mark is in the first cell, and hides its quotes
            bare = F.regexp_replace(cells[0], '^\ufeff(?:"(.*)"$)?', "$1")
            cells[0] = F.when(cells[0].startswith("\ufeff"), bare).otherwise(cells[0])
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
        may_be_empty = F.coalesce(needs_trimming(cells[0]), F.lit(True))
        fault = (
            F.when(swallowed, "open_quote")
            .when(is_uneven & too_long, "malformed")
            .when(may_be_empty & (trimmed(everything) == ""), "empty_row")
            .when(is_uneven & F.lit(not self.ragged) & self._too_short(width), "malformed")
        )
        is_header, telling = _is_among(cells, [self.header]), min(width, _TELLING_CELLS)
        is_title = is_header if self.is_chosen else _is_among(cells, (*self.titles, self.header))
        if self.telling:
            is_respelt, is_reordered = self._second_headers(cells)
            is_title, fault = is_title | is_respelt, F.when(is_reordered, "second_header").otherwise(fault)
        # Spark has dropped the first row.
        headers = sum(row[:telling] == self.header[:telling] for row in (*self.titles, self.header)[1:])
        return Scan(
            reader,
            columns=dict(zip(unique_names(self.names), cells, strict=True)),
            notes={
                FAULT: fault,
                RAW: F.col(RAW),
                LINES: F.when(swallowed, F.size(F.split(trimmed(everything), "\n")).cast("long")),
                DECIMAL: F.lit(self.decimal).cast("string"),
            },
            is_data=~is_title if self.header else None,
            skipped=(headers, is_header) if self.is_chosen and headers else None,
        )

    def _second_headers(self, cells: list[Column]) -> tuple[Column, Column]:
        """Whether a row is the header in another letter case; and whether it has its names elsewhere."""
        forms = {form for name in self.header for form in (name, name.lower(), name.upper(), name.title())}
        is_name = cells[self.telling[0]].isin(
            [mark + form for form in sorted(forms) for mark in ("", "\ufeff")]
        )
        is_name = is_name.eqNullSafe(True)  # which spares most rows the rest
        names = [self.names[at].lower() for at in self.telling]
        # Lowered first: were `trimmed(cell)` here as in `_is_among`, Spark would hoist it, and trim all rows.
        in_place = (
            trimmed(F.lower(cells[at])).eqNullSafe(name) for at, name in zip(self.telling, names, strict=True)
        )
        row = F.split(F.lower(F.translate(F.concat_ws("\0", *cells), "\ufeff", "")), "\0")
        return reduce(and_, in_place, is_name), is_name & (F.size(F.array_except(F.lit(names), row)) == 0)

    def may_span_lines(self, line: Column) -> Column:
        """False if each quote of this line belongs to a quoted cell that also ends in it."""
        delimiter = f"\\x{{{ord(self.delimiter):x}}}"
        cell = f'(?:"(?:[^"]++|"")*+"|[^"{delimiter}]*+)'
        return line.contains('"') & ~line.rlike(f"\\A{cell}(?:{delimiter}{cell})*+\\r?\\z")

    def _too_short(self, width: int) -> Column:
        unquoted = F.regexp_replace(F.col(RAW), '"[^"]*"', "")
        return F.length(unquoted) - F.length(F.translate(unquoted, self.delimiter, "")) < width - 1


def _is_among(cells: list[Column], records: Sequence[Sequence[str]]) -> Column:
    """Spark drops only a file's first row, so other title rows and the header are known by their cells."""
    texts = [F.coalesce(trimmed(cell), F.lit("")) for cell in cells[:_TELLING_CELLS]]
    padded = [[*record, *[""] * len(texts)][: len(texts)] for record in records]
    # This spares most rows the trimming and the joining.
    starts_alike = text(Cell(cells[0], T.StringType())).isin([record[0] for record in padded])
    return starts_alike & F.concat_ws("\0", *texts).isin(["\0".join(record) for record in padded])
