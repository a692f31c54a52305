"""The schema in a Parquet or ORC file's footer.

It only tells which files are alike: Spark then gives their types. Spark's own merging of schemas refuses
files that differ in a type, and forgets which file had which column.
"""

import io
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

from rankspark.ingest.files import LogFile
from rankspark.storage import HadoopStorage, local_path

_SPARK_TYPES = b"org.apache.spark.sql.parquet.row.metadata"


class _RemoteFile(io.RawIOBase):
    """As much of a file as Arrow needs to find a footer."""

    def __init__(self, storage: HadoopStorage, file: LogFile) -> None:
        self._storage, self._file, self._position = storage, file, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        content = self._storage.stretch(
            self._file.path, self._position, self._file.size if size < 0 else size
        )
        self._position += len(content)
        return content


@dataclass(frozen=True)
class Columnar:
    """What files must share to be read together."""

    format: str
    schema: str | None
    """None if Arrow cannot open it. Spark may still, as when it is encrypted, or will say why not."""

    @classmethod
    def sniff(cls, storage: HadoopStorage, file: LogFile) -> "Columnar":
        local = local_path(file.path)
        try:
            with (
                pa.PythonFile(_RemoteFile(storage, file), "r")
                if local is None
                else pa.OSFile(local) as source
            ):
                return cls(
                    file.format, (_parquet_schema if file.format == "parquet" else _orc_schema)(source)
                )
        except (OSError, ValueError, pa.ArrowException):
            return cls(file.format, None)


def _parquet_schema(source: Any) -> str:
    footer = pq.read_metadata(source)
    declared = str(footer.schema).partition("\n")[2]  # the first line names the Python object
    return f"{declared}{(footer.metadata or {}).get(_SPARK_TYPES)!r}"


def _orc_schema(source: Any) -> str:
    schema = orc.ORCFile(source).schema
    return str([schema.names, schema.types])
