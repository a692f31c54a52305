"""The keys in the head of a JSON file, and what each holds: text, list, tiers or object."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from rankspark.errors import InputError

Kinds = dict[str, set[str]]
_LINES_WORTH_ARROW = 100


def kinds_in_array(head: str) -> Kinds:
    return _kinds_in(_array_elements(head))


def kinds_in_lines(head: str) -> Kinds:
    """Arrow parses far more quickly than Python, but only lines that are sound and agree on their types."""
    lines, _, last = head.rpartition("\n")  # the last may be cut short
    if (count := lines.count("\n") + 1) >= _LINES_WORTH_ARROW:
        with suppress(pa.ArrowException):
            content = lines.encode()
            options = arrow_json.ReadOptions(use_threads=False, block_size=len(content) + 1)
            table = arrow_json.read_json(pa.BufferReader(content), options)
            # Arrow also accepts two objects on a line, or one over several.
            if len(table) == count == ("\n" + lines).count("\n{"):
                return _kinds_in(_lines(last), {each.name: _arrow_kinds(each.type) for each in table.schema})
    return _kinds_in(_lines(head))


def _arrow_kinds(kind: pa.DataType) -> set[str]:
    def example(kind: pa.DataType) -> Any:
        return (
            [example(kind.value_type)] if pa.types.is_list(kind) else {} if pa.types.is_struct(kind) else ""
        )

    return set() if pa.types.is_null(kind) else {_kind(example(kind))}


def _kinds_in(records: Iterable[Any], known: Kinds | None = None) -> Kinds:
    seen = known or {}
    for record in records:
        for key, value in record.items() if isinstance(record, dict) else ():
            seen.setdefault(key, set()).update([] if value is None else [_kind(value)])
    return seen


def _array_elements(head: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    with suppress(json.JSONDecodeError):  # the head ends in the middle of an element
        while (position := head.find("{", position)) >= 0:
            element, position = decoder.raw_decode(head, position)
            yield element


def _lines(head: str) -> Iterator[Any]:
    for line in re.split("[\r\n]", head):
        try:
            yield json.loads(line)
        except json.JSONDecodeError:  # Spark will reject it
            if has_second_value(line):
                raise InputError(f"a line holds more than one JSON object: {line[:60]}") from None


def _kind(value: Any) -> str:
    if isinstance(value, list):
        inner = set(map(_kind, value))
        return "object" if "object" in inner else "tiers" if inner - {"text"} else "list"
    return "object" if isinstance(value, dict) else "text"


def has_second_value(text: str) -> bool:
    """Spark would read the first, and ignore the rest."""
    with suppress(json.JSONDecodeError):
        first, end = json.JSONDecoder().raw_decode(text := text.lstrip())
        return isinstance(first, dict | list) and "{" in text[end:]
    return False
