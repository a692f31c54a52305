"""Files on any filesystem that Spark can reach, with Spark's own credentials."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast
from urllib.parse import unquote, urlsplit

from rankspark.errors import SettingsError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_WHOLE_OBJECT_STORES = ("s3", "s3a", "s3n", "gs", "oss", "cos")


class Entry(NamedTuple):
    path: str
    size: int
    modified: int
    """Milliseconds since 1970, or finer."""
    is_folder: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Storage(Protocol):
    def list(self, folder: str) -> list[Entry]:
        """The folder's children; none if it does not exist."""

    def read(self, path: str) -> bytes:
        """Raises FileNotFoundError."""

    def write(self, path: str, content: bytes) -> None:
        """Readers see the old content or the new, never a part."""

    def delete(self, path: str) -> None: ...


class LocalStorage:
    def list(self, folder: str) -> list[Entry]:
        found = []
        for child in Path(folder).iterdir() if Path(folder).is_dir() else ():
            try:
                status = child.stat()
            except FileNotFoundError:  # another run has just removed it
                continue
            found.append(Entry(str(child), status.st_size, status.st_mtime_ns, child.is_dir()))
        return sorted(found)

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def write(self, path: str, content: bytes) -> None:
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)

    def delete(self, path: str) -> None:
        if Path(path).is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            Path(path).unlink(missing_ok=True)


class HadoopStorage:
    """Hadoop's FileSystem API, through the driver's JVM."""

    def __init__(self, spark: "SparkSession") -> None:
        from rankspark.classic import is_classic  # `show` uses this module without Spark

        if not is_classic(spark):
            raise SettingsError(
                "Files and --output need the driver's JVM, which Spark Connect does not expose.\n"
                "Pass a DataFrame to rankspark.rank and write board.scores, or use spark-submit."
            )
        self._hadoop = cast(Any, spark._jvm).org.apache.hadoop
        self._path_class, self._rename = self._hadoop.fs.Path, getattr(self._hadoop.fs, "Options$Rename")
        self._gateway: Any = spark.sparkContext._gateway
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()

    def _open(self, path: str) -> tuple[Any, Any]:
        located = self._path_class(path)
        return located.getFileSystem(self._conf), located

    def qualified(self, path: str) -> str:
        system, located = self._open(path)
        return system.makeQualified(located).toString()

    @staticmethod
    def _entries(statuses: Any) -> list[Entry]:
        return sorted(
            Entry(
                status.getPath().toString(),
                status.getLen(),
                status.getModificationTime(),
                status.isDirectory(),
            )
            for status in statuses or ()
        )

    def glob(self, pattern: str) -> list[Entry]:
        """What is at this very path or, failing that, what matches it."""
        system, located = self._open(pattern)
        return self._entries(
            [system.getFileStatus(located)] if system.exists(located) else system.globStatus(located)
        )

    def list(self, folder: str) -> list[Entry]:
        system, located = self._open(folder)
        return self._entries(system.listStatus(located)) if system.exists(located) else []

    def head(self, path: str, length: int) -> bytes:
        """The first bytes of a file, decompressed as Spark's readers would."""
        system, located = self._open(path)
        codec = self._hadoop.io.compress.CompressionCodecFactory(self._conf).getCodec(located)
        stream = system.open(located)
        try:
            return bytes((codec.createInputStream(stream) if codec else stream).readNBytes(length))
        finally:
            stream.close()

    @contextmanager
    def _scratch(self) -> Iterator[tuple[Path, Any]]:
        """Bulk bytes cross to the JVM as a local file, which is far quicker than as an argument."""
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder, "content")
            yield local, self._path_class(f"file:{local}")

    def read(self, path: str) -> bytes:
        system, located = self._open(path)
        if not system.exists(located):
            raise FileNotFoundError(path)
        with self._scratch() as (local, scratch):
            system.copyToLocalFile(False, located, scratch, True)
            return local.read_bytes()

    def write(self, path: str, content: bytes) -> None:
        system, target = self._open(path)
        with self._scratch() as (local, scratch):
            local.write_bytes(content)
            if (
                system.getUri().getScheme() in _WHOLE_OBJECT_STORES
            ):  # an upload appears whole; a rename does not
                system.copyFromLocalFile(False, True, scratch, target)
                return
            draft = self._path_class(target.getParent(), f".{target.getName()}.{uuid.uuid4().hex}")
            system.copyFromLocalFile(False, True, scratch, draft)
        if not system.rename(draft, target):  # as on HDFS, when the target exists
            overwrite = self._gateway.new_array(self._rename, 1)
            overwrite[0] = self._rename.OVERWRITE
            self._hadoop.fs.FileContext.getFileContext(target.toUri(), self._conf).rename(
                draft, target, overwrite
            )

    def delete(self, path: str) -> None:
        system, located = self._open(path)
        system.delete(located, True)


def java_cause(failure: Exception) -> str:
    """A filesystem's complaint, without its stack trace."""
    return failure.java_exception.toString() if hasattr(failure, "java_exception") else str(failure)


def local_path(location: str) -> str | None:
    """The path on this machine, if the location has no scheme or `file:`."""
    scheme = re.match(r"([A-Za-z][\w+.-]+):/", location)
    if scheme and scheme[1] != "file":
        return None
    return re.sub(r"^file:/+", "/", location)


def storage_at(location: str, spark: "SparkSession") -> tuple[Storage, str]:
    """The storage that Spark means by this location, and the location's path on it."""
    hadoop = HadoopStorage(spark)
    qualified = hadoop.qualified(location)
    local = local_path(qualified)
    return (hadoop, qualified) if local is None else (LocalStorage(), local)


def for_spark(path: str) -> str:
    """A path from `storage_at`, spelt so that Spark's readers take it literally."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", with_scheme(path))


def with_scheme(path: str) -> str:
    return f"file:{path}" if path.startswith("/") else path


def path_of(uri: str) -> str:
    """Undo the URI encoding that Spark gives a row's source file."""
    parts = urlsplit(uri)
    return with_scheme(unquote(parts.path)) if parts.scheme == "file" else unquote(uri)
