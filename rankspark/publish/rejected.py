"""The rejected rows, taken back out of the chunks. Runs on the executors."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from rankspark.blocks.chunks import encode, unpack
from rankspark.blocks.selection import Selection
from rankspark.ingest.reasons import REJECTED
from rankspark.storage import path_of

SCHEMA = "reason string, value string, source string, record string, rows long"


def rejected_rows(batches: Iterable[pa.RecordBatch], selection: Selection) -> Iterator[pa.RecordBatch]:
    for rows in (chunk.rows for chunk in unpack(batches) if "reason" in chunk.rows.column_names):
        faulty = pc.is_in(rows["reason"], pa.array(list(REJECTED))).to_numpy()
        rows = rows.filter(faulty & selection.live(rows) & selection.in_period(rows))
        if not len(rows):
            continue
        columns = {
            name: rows[name].cast(pa.string())
            if name in rows.column_names
            else pa.nulls(len(rows), pa.string())
            for name in ("reason", "value", "source", "record")
        }
        files, uris = encode(columns["source"])
        paths = [uri and path_of(uri).removeprefix("file:") for uri in uris.to_pylist()]
        columns["source"] = pa.array(paths, pa.string()).take(files)
        yield from pa.table(columns | {"rows": rows["rows"]}).to_batches()
