"""Run-length encoding of rows. An event's rows mostly lie together, and then cross the shuffle as one.

This is a combiner, in MapReduce's sense: what follows must give the same result wherever runs are cut.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rankspark.core.arrays import lengths
from rankspark.core.typing import Flags
from rankspark.spark.tasks import Batches


def as_runs(frame: DataFrame, shared: Sequence[str], listed: Sequence[str], *, combine: bool) -> DataFrame:
    """Neighbouring rows that agree in the `shared` columns become one, with the `listed` ones as `entries`.

    Without `combine` each row is a run, and no Python worker starts.
    """
    single = frame.select(*shared, F.array(F.struct(*listed)).alias("entries"))
    if not combine:
        return single
    encode = partial(encode_runs, listed=listed)
    return frame.select(*shared, *listed).mapInArrow(encode, single.schema)


def encode_runs(batches: Batches, listed: Sequence[str]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        shared, entries = batch.drop_columns(listed), batch.select(listed).to_struct_array()
        is_new = np.any([_differs_from_last(column) for column in shared.columns], axis=0)
        bounds = np.flatnonzero(np.r_[True, is_new, True]).astype(np.int32)
        yield shared.take(bounds[:-1]).append_column("entries", pa.ListArray.from_arrays(bounds, entries))


def _differs_from_last(column: Any) -> Flags:
    """For each value but the first."""
    if column.null_count == len(column):
        return np.zeros(len(column) - 1, bool)
    is_null = column.is_null().to_numpy(zero_copy_only=False)
    if pa.types.is_struct(column.type):
        changes = list(map(_differs_from_last, column.flatten()))
    elif pa.types.is_list(column.type):
        joined = pc.binary_join(column.cast(pa.list_(pa.string())), "\0")
        changes = [np.diff(lengths(column)) != 0, _differs_from_last(joined)]
    else:
        changes = [pc.not_equal(column[1:], column[:-1]).fill_null(False).to_numpy(zero_copy_only=False)]
    return np.any([is_null[1:] != is_null[:-1], *changes], axis=0)
