"""The rejected rows, taken back out of the chunks. Runs on the executors."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from rankspark import fields
from rankspark.blocks.chunks import encode, unpack
from rankspark.blocks.selection import Selection
from rankspark.reasons import REJECTED
from rankspark.storage import path_of

SCHEMA = "reason string, value string, source string, record string, rows long"


def rejected_rows(batches: Iterable[pa.RecordBatch], selection: Selection) -> Iterator[pa.RecordBatch]:
    for chunk in (chunk for chunk in unpack(batches) if fields.REASON in chunk):
        faulty = pc.is_in(chunk[fields.REASON], pa.array(list(REJECTED))).to_numpy()
        rejected = chunk.filter(faulty & selection.live(chunk) & selection.in_period(chunk))
        if not len(rejected):
            continue
        columns = {
            field.name: rejected[field].cast(pa.string())
            if field in chunk
            else pa.nulls(len(rejected), pa.string())
            for field in (fields.REASON, fields.VALUE, fields.SOURCE, fields.RECORD)
        }
        files, uris = encode(columns["source"])
        paths = [uri and path_of(uri).removeprefix("file:") for uri in uris.to_pylist()]
        columns["source"] = pa.array(paths, pa.string()).take(files)
        yield from pa.table(columns | {"rows": rejected[fields.ROWS]}).to_batches()
