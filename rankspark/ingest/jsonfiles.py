"""JSON Lines and JSON arrays. Keys come from each file's head, since inferring them would read it all twice."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrameReader
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.errors import InputError
from rankspark.ingest.columns import Layout, plain
from rankspark.ingest.rows import FAULT, LINES, RAW, quoted
from rankspark.ingest.scan import Scan

_SPARE_PLACES = 100


def _array_elements(head: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    with suppress(json.JSONDecodeError):  # the head ends in the middle of an element
        while (position := head.find("{", position)) >= 0:
            element, position = decoder.raw_decode(head, position)
            yield element


def _lines(head: str) -> Iterator[Any]:
    for line in head.split("\n"):
        with suppress(json.JSONDecodeError):  # Spark will reject it
            yield json.loads(line)


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


@dataclass(frozen=True)
class Json:
    """What files must share to be read together. Values are read as text, or as arrays of it."""

    is_array: bool
    depths: tuple[tuple[str, int], ...]

    @classmethod
    def sniff(cls, head: str, layout_of: Callable[[Sequence[str]], Layout]) -> "Json | None":
        if re.fullmatch(r"\s*\[\s*\]\s*", head):
            return None
        is_array = bool(re.match(r"\s*\[", head))
        seen: dict[str, set[int]] = {}
        for record in _array_elements(head) if is_array else _lines(head):
            for key, value in record.items() if isinstance(record, dict) else ():
                seen.setdefault(key, set()).update([] if value is None else [_depth(value)])
        if not seen:
            raise InputError(
                "it holds no JSON objects. Give one object on each line, or one array of objects."
            )
        if layout_of(list({plain(key): key for key in seen}.values())).shape == ("place_columns",):
            for key in list(seen):  # longer ballots may come after the head
                if (first := re.fullmatch(r"(?i)(rank[ _]?)1", key)) is not None:
                    seen |= {f"{first[1]}{place}": {0} for place in range(1, _SPARE_PLACES)}
        # A key whose values differ in depth is read as text, which the shapes can still parse as a list.
        return cls(is_array, tuple(sorted((key, min(depths, default=0)) for key, depths in seen.items())))

    def scan(self, reader: DataFrameReader, encoding: str) -> Scan:
        spellings: dict[str, list[str]] = {}
        for key, _ in self.depths:
            spellings.setdefault(plain(key), []).append(key)
        if clash := next((keys for keys in spellings.values() if len(keys) > 1), None):
            raise InputError(
                f"The keys {clash[0]!r} and {clash[1]!r} differ only in case or padding. Use one."
            )
        fields = [T.StructField(key, _text_type(depth)) for key, depth in self.depths]
        reader = reader.format("json").schema(T.StructType([*fields, T.StructField(RAW, T.StringType())]))
        reader = reader.options(multiLine=self.is_array, columnNameOfCorruptRecord=RAW)
        if encoding != "utf-8":
            reader = reader.options(encoding=encoding, **({} if self.is_array else {"lineSep": "\n"}))
        broken = F.col(RAW).isNotNull()
        fault = F.when(F.col(RAW).contains("\ufffd"), "undecodable").when(broken, "malformed")
        notes = {FAULT: fault, RAW: F.substring(RAW, 1, 10_000)}
        if self.is_array:  # one fault loses the whole array, so it weighs as much as its objects
            notes[LINES] = F.when(
                broken, F.greatest(F.lit(1), F.regexp_count(RAW, F.lit(r"\{"))).cast("long")
            )
        return Scan(reader, {key: quoted(key) for key, _ in self.depths}, notes)


def _text_type(depth: int) -> T.DataType:
    return T.ArrayType(_text_type(depth - 1)) if depth else T.StringType()
