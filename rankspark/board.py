"""A finished leaderboard, as the library returns it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from scipy.special import softmax

from rankspark.blocks.chunks import to_bytes
from rankspark.errors import SettingsError
from rankspark.job.scores import top_rows
from rankspark.run import Run

_ROWS_PER_BLOB = 100_000


@dataclass(frozen=True)
class Board:
    """Holds its rows itself, so it outlives the log and leaves nothing cached."""

    run: Run
    _rows: pa.Table = field(repr=False)
    _spark: SparkSession = field(repr=False)

    @property
    def scores(self) -> DataFrame:
        """Every item, best first within its group."""
        return self._frame(self._rows)

    def top(self, k: int | None = None) -> DataFrame:
        """The first `k` rows of each group's board; by default, the run's `top_k`."""
        if k is not None and (not isinstance(k, int | np.integer) or k < 1):
            raise SettingsError(f"k should be a whole number, 1 or more, but is {k!r}.")
        return self._frame(top_rows(self._rows, self.run.group_columns, k or self.run.settings["top_k"]))

    def chances(self, items: Iterable[Any], group: Mapping[str, Any] | None = None) -> dict[Any, float]:
        """The chance that each item comes first, when just these meet. `group` gives its columns' values."""
        items, group, rows = list(dict.fromkeys(items)), group or {}, self._rows
        if set(group) != set(self.run.group_columns):
            raise SettingsError(f"`group` needs a value for each of {self.run.group_columns}, and no more.")
        for name, value in group.items():
            rows = rows.filter(pc.is_null(rows[name]) if value is None else pc.equal(rows[name], value))
        wanted = pa.array([str(item) for item in items], pa.string())
        found = pc.index_in(wanted, value_set=rows["item"].cast(pa.string()).combine_chunks())
        if found.null_count:
            raise SettingsError(f"{items[found.to_pylist().index(None)]!r} is not on this board.")
        rivals = rows.take(found)
        if len(rivals["component"].unique()) > 1:
            raise SettingsError("No chain of observations links these items, so they cannot be compared.")
        return dict(zip(items, softmax(rivals["score"].to_numpy()).tolist(), strict=True)) if items else {}

    def _frame(self, rows: pa.Table) -> DataFrame:
        def opened(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for blob in [blob for batch in batches for blob in batch["blob"]]:
                yield from pa.ipc.open_stream(blob.as_buffer())

        starts = range(0, max(len(rows), 1), _ROWS_PER_BLOB)
        blobs = [(bytearray(to_bytes(rows.slice(start, _ROWS_PER_BLOB))),) for start in starts]
        schema = from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
        return self._spark.createDataFrame(blobs, "blob binary").mapInArrow(opened, schema)
