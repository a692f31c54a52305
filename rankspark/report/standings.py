"""The scores table, cut into groups. Only rows that are shown become Python objects."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rankspark.report.wording import text

Ints = NDArray[np.int64]
Row = dict[str, Any]


class Standings:
    """Ranks are 0 where an item has none. A group is known by its position, from zero."""

    def __init__(self, scores: pa.Table, group_columns: Sequence[str]) -> None:
        self._keys = scores.select(list(group_columns))
        self.table = scores.drop_columns(list(group_columns))
        self.rank = self._integers("rank")
        self.previous_rank = self._integers("previous_rank")
        self.observations = self._integers("observations")
        self.component = self._integers("component")

        opens_group = np.arange(len(scores)) == 0
        if len(scores) > 1:
            for column in self._keys.columns:
                opens_group[1:] |= _changes(column)
        self.starts = np.flatnonzero(opens_group)
        self.sizes = np.diff(self.starts, append=len(scores))
        self.group = np.cumsum(opens_group) - 1
        self.ranked = np.add.reduceat(self.rank > 0, self.starts, dtype=np.int64)

    def _integers(self, name: str) -> Ints:
        if not self.has(name):
            return np.zeros(len(self.table), np.int64)
        return self.table[name].cast(pa.int64()).fill_null(0).to_numpy()

    def has(self, column: str) -> bool:
        return column in self.table.column_names

    def span(self, group: int) -> slice:
        return slice(int(self.starts[group]), int(self.starts[group] + self.sizes[group]))

    def label(self, group: int) -> list[str]:
        return [text(column[int(self.starts[group])].as_py(), 60) for column in self._keys.columns]

    def rows(self, positions: Iterable[int]) -> list[Row]:
        # `take` would first join the table's chunks, which copies every name.
        return [self.table.slice(position, 1).to_pylist()[0] for position in positions]

    def busiest(self, count: int) -> list[int]:
        """The groups whose items were observed most, in the table's order."""
        appearances = np.add.reduceat(self.observations, self.starts, dtype=float)
        return sorted(np.argsort(-appearances, kind="stable")[:count].tolist())

    def count(self, column: str, value: object, group: int | None = None) -> int:
        """The rows that hold this value, in one group or in all."""
        if not self.has(column):
            return 0
        cells = self.table[column] if group is None else self.table[column][self.span(group)]
        return pc.sum(pc.equal(cells, value)).as_py() or 0


def _changes(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    """Where a value differs from the one before. As in Spark's groups, nulls are equal, and so are NaNs."""
    if column.null_count == len(column):
        return np.zeros(len(column) - 1, bool)
    if pa.types.is_nested(column.type):  # Arrow cannot compare arrays or structs
        column = pa.chunked_array([[repr(key) for key in column.to_pylist()]])
    before, after = column[:-1], column[1:]
    differs = pc.coalesce(pc.not_equal(before, after), pc.xor(before.is_null(), after.is_null()))
    if pa.types.is_floating(column.type):
        differs = pc.and_not(differs, pc.and_(pc.is_nan(before), pc.is_nan(after)).fill_null(False))
    return differs.to_numpy()
