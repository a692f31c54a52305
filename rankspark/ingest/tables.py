"""Read files of any format as one table, with columns matched by name."""

import codecs
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce

from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.errors import InputError
from rankspark.ingest.cells import Cell, text
from rankspark.ingest.columns import Roles, plain
from rankspark.ingest.delimited import Delimited
from rankspark.ingest.files import LogFile
from rankspark.ingest.joined import find_joined
from rankspark.ingest.jsonfiles import Json
from rankspark.ingest.preflib import PrefLib
from rankspark.ingest.rows import SOURCE, quoted
from rankspark.settings.log import FileSettings
from rankspark.storage import HadoopStorage, for_spark, java_cause

_HEAD_BYTES = 1 << 16
_JSON_HEAD_BYTES = 1 << 20
Dialect = Delimited | Json | PrefLib | str


@dataclass(frozen=True)
class Table:
    frame: DataFrame
    known_items: Sequence[str] = ()
    """Items that a header declares."""
    is_counted: bool = False
    """The format itself gives a `count` for each row."""


@dataclass
class FileReader:
    spark: SparkSession
    storage: HadoopStorage
    settings: FileSettings
    roles_of: Callable[[Sequence[str]], Roles]
    """Raises InputError for names that are not a header."""

    def read(self, files: Sequence[LogFile]) -> Table | None:
        """None if the files hold no rows at all."""
        with ThreadPoolExecutor(8) as pool:
            dialects = dict(zip(files, pool.map(self._dialect, files), strict=True))
        dialects |= self._joined_past_their_heads(dialects)
        alike: dict[tuple[Dialect, str | None, str], list[LogFile]] = {}
        for file, dialect in dialects.items():
            if dialect:
                alone = file.path if isinstance(dialect, PrefLib) and dialect.header_lines else ""
                alike.setdefault((dialect, file.base, alone), []).append(file)
        orders = [dialect for dialect, _, _ in alike if isinstance(dialect, PrefLib)]
        if 0 < len(orders) < len(alike):
            raise InputError("PrefLib files cannot be read together with other formats.")
        frames = [self._load(dialect, members) for (dialect, _, _), members in alike.items()]
        known = sorted({name for dialect in orders for _, name in dialect.names})
        return Table(stacked(frames), known, bool(orders)) if frames else None

    def _joined_past_their_heads(self, dialects: Mapping[LogFile, Dialect | None]) -> dict[LogFile, Json]:
        long = {file: its for file, its in dialects.items() if isinstance(its, Json) and its.is_long_array}
        joined = find_joined(self.spark, list(long)) if long else ()
        return {file: replace(its, is_joined=True) for file, its in long.items() if file.path in joined}

    def _head(self, file: LogFile, length: int) -> tuple[str, bool]:
        content = self.storage.head(file.path, length)
        if self.settings.encoding == "utf-8" and b"\0" in content[:8]:
            raise InputError("it is not UTF-8 text. Add --encoding utf-16, or the right --format.")
        decoder = codecs.getincrementaldecoder(self.settings.encoding)(errors="replace")
        return decoder.decode(content).removeprefix("\ufeff"), len(content) < length

    def _dialect(self, file: LogFile) -> Dialect | None:
        def roles_of(names: Sequence[str]) -> Roles:
            own = set(map(plain, names))
            return self.roles_of([*names, *(key for key in file.partitions if plain(key) not in own)])

        if file.format in ("parquet", "orc"):
            return file.format
        length = _JSON_HEAD_BYTES if file.format == "json" else _HEAD_BYTES
        head = ""
        try:
            head, is_whole = self._head(file, length)
            if not head.strip():
                return None
            if file.format == "csv":
                # A number that is cut short, as 1,234 to 1,2, would prove the wrong decimal mark.
                whole_lines = head if is_whole else head.rpartition("\n")[0] or head
                is_tsv = self.settings.format == "tsv" or ".tsv" in file.path.rpartition("/")[2].lower()
                return Delimited.sniff(
                    whole_lines, self.settings.delimiter, roles_of, "\t" if is_tsv else ","
                )
            if file.format == "json":
                return Json.sniff(head, is_whole, roles_of)
            while (dialect := PrefLib.sniff(head, is_whole)) is None:
                head, is_whole = self._head(file, length := length * 8)
            return dialect
        except InputError as error:
            hint = "\nSome bytes do not decode: name the file's --encoding." if "\ufffd" in head else ""
            raise InputError(f"{file.shown}: {error}{hint}") from None
        except (Py4JJavaError, UnicodeError) as error:
            raise InputError(f"{file.shown} cannot be read: {java_cause(error)}") from None

    def _load(self, dialect: Dialect, files: Sequence[LogFile]) -> DataFrame:
        paths, reader = [for_spark(file.path) for file in files], self.spark.read
        if files[0].base:
            reader = reader.option("basePath", files[0].base)
        source = F.col("_metadata.file_path").alias(SOURCE)
        if isinstance(dialect, str):
            return (
                reader.format(dialect).option("mergeSchema", len(files) > 1).load(paths).select("*", source)
            )
        scan = dialect.scan(reader, _java_charset(self.settings.encoding))
        loaded = scan.reader.load(paths).select("*", source)
        if scan.is_data is not None:
            loaded = loaded.where(scan.is_data)
        for name, step in scan.steps.items():
            loaded = loaded.withColumn(name, step)
        if scan.skipped_lines:  # such a file is read by one task, so the ids rise in file order
            in_order = Window.partitionBy(SOURCE).orderBy("_id")
            numbered = loaded.withColumn("_id", F.monotonically_increasing_id())
            loaded = numbered.withColumn("_line", F.row_number().over(in_order)).where(
                F.col("_line") > scan.skipped_lines
            )
        own = set(map(plain, scan.columns))
        partitions = [quoted(key) for key in files[0].partitions if plain(key) not in own]
        named = (column.alias(name) for name, column in (scan.columns | scan.notes).items())
        return loaded.select(*named, *partitions, SOURCE)


def _java_charset(encoding: str) -> str:
    return (
        encoding.replace("-le", "le")
        .replace("-be", "be")
        .replace("iso8859", "iso-8859")
        .replace("mac-", "Mac")
    )


def stacked(frames: Sequence[DataFrame]) -> DataFrame:
    """A union by name, in any letter case. Where files disagree on a column's type, it is read as text."""
    if len(frames) == 1:
        return frames[0]
    names: dict[str, str] = {}
    kinds: dict[str, set[T.DataType]] = {}
    for field in (field for frame in frames for field in frame.schema):
        names.setdefault(plain(field.name), field.name)
        kinds.setdefault(plain(field.name), set()).add(field.dataType)

    def aligned(frame: DataFrame) -> DataFrame:
        columns = []
        for field in frame.schema:
            column, rivals = quoted(field.name), kinds[plain(field.name)]
            if len(rivals) > 1 and not all(isinstance(kind, T.NumericType) for kind in rivals):
                is_list = isinstance(field.dataType, T.ArrayType)
                column = F.to_json(column) if is_list else text(Cell(column, field.dataType))
            columns.append(column.alias(names[plain(field.name)]))
        return frame.select(columns)

    return reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), map(aligned, frames))
