"""Arrow's tables and columns, to and from bytes and NumPy, with few copies."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankspark.core.typing import Ints


def to_bytes(table: pa.Table) -> pa.Buffer:
    def write_to(sink: Any) -> None:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)

    write_to(measure := pa.MockOutputStream())  # a buffer that grows would be copied each time
    write_to(pa.FixedSizeBufferWriter(content := pa.py_buffer(np.empty(measure.size(), np.uint8))))
    return content


def to_compressed_bytes(table: pa.Table) -> pa.Buffer:
    options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def from_bytes(content: Any) -> pa.Table:
    return pa.ipc.open_stream(content).read_all()


def lengths(lists: Any) -> Ints:
    sizes = pc.list_value_length(lists)
    return (sizes.fill_null(0) if sizes.null_count else sizes).to_numpy()


def _as_numpy(values: Any) -> Any:
    """NumPy asks for large pages, so it joins pieces several times as fast as Arrow does."""
    pieces = [piece.to_numpy(zero_copy_only=False) for piece in getattr(values, "chunks", [values])]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def encode(values: Any) -> tuple[Ints, pa.Array]:
    """The position of each value among the distinct values, and those."""
    if pa.types.is_integer(values.type) and len(values):
        numbers = _as_numpy(values)
        lowest, highest = int(numbers.min()), int(numbers.max())
        if highest - lowest < 4 * len(numbers):  # a table of flags is several times quicker than hashing
            offsets = numbers - lowest if lowest else numbers
            seen = np.zeros(highest - lowest + 1, bool)
            seen[offsets] = True
            return (np.cumsum(seen, dtype=np.int32) - 1)[offsets], pa.array(np.flatnonzero(seen) + lowest)
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):  # whose pieces share one dictionary
        pieces = encoded.chunks or [encoded.combine_chunks()]
        return np.concatenate([piece.indices.to_numpy() for piece in pieces]), pieces[-1].dictionary
    return encoded.indices.to_numpy(), encoded.dictionary


def lists_of(sizes: Ints, values: Any) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.r_[0, np.cumsum(sizes)].astype(np.int32), values)
