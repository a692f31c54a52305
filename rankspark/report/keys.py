"""Finding the same group and item in tables whose ids may be of other types."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

_TEXT = pa.large_string()
_SEPARATOR, _NULL = "\x1f", "\x00"


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return column.cast(_TEXT)
    except pa.ArrowException:  # arrays, structs, and bytes that are not text
        return pa.chunked_array([[repr(value) for value in column.to_pylist()]], _TEXT)


def row_keys(table: pa.Table, columns: Sequence[str]) -> pa.ChunkedArray:
    """One text for each row, from these columns."""
    parts = [as_text(table[name]).fill_null(_NULL) for name in columns]
    return pc.binary_join_element_wise(*parts, pa.scalar(_SEPARATOR, _TEXT))


def look_up(wanted: pa.Table, table: pa.Table, column: str) -> list[float | None]:
    """For each row of the few that are `wanted`, its value in the large `table`, if it is there.

    The wanted columns are `item`, and the group's.
    """
    names = wanted.column_names
    is_candidate = pc.is_in(as_text(table["item"]), as_text(wanted["item"]).combine_chunks())
    candidates = table.select([*names, column]).filter(is_candidate)
    found = pc.index_in(row_keys(wanted, names), row_keys(candidates, names).combine_chunks())
    return candidates[column].take(found).to_pylist()
