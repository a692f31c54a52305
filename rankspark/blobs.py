"""Blobs: the values of a binary column. They go into and out of Arrow here, without a copy."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa


def blob_column(content: Any) -> pa.Array:
    """A column of one value."""
    offsets = pa.py_buffer(np.array([0, len(content)], np.int32))
    return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(content)])


def blobs_in(column: pa.Array) -> list[pa.Buffer]:
    """The values of a column that has no nulls."""
    column = column.cast(pa.large_binary())
    _, offsets, content = column.buffers()
    bounds = np.frombuffer(offsets, np.int64)[column.offset :][: len(column) + 1]
    return [content[start:stop] for start, stop in pairwise(bounds.tolist())]
