"""Find the files that the user means."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from rankspark.errors import InputError
from rankspark.ingest.columns import plain
from rankspark.period import Period
from rankspark.settings.base import DAY, instant
from rankspark.storage import Entry, HadoopStorage, LocalStorage, java_cause, local_path, with_scheme

_COMPRESSIONS = r"(\.(gz|bz2|deflate|zst|zstd|lz4|snappy))?$"
_FORMATS = {
    "parquet": "parquet|parq|pq",
    "orc": "orc",
    "csv": "csv|tsv|tab|txt|psv",
    "json": "json|jsonl|ndjson",
    "preflib": "soc|soi|toc|toi",
}
_PARTITIONS = re.compile(r"(/[^/=]+=[^/]*)+(?=/[^/]+$)")


@dataclass(frozen=True)
class LogFile:
    path: str
    size: int
    modified: int
    format: str

    @property
    def version(self) -> int:
        """Changes when the file is rewritten."""
        digest = hashlib.blake2b(repr((self.path, self.size, self.modified)).encode(), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    @property
    def shown(self) -> str:
        return local_path(self.path) or self.path

    @property
    def partitions(self) -> dict[str, str]:
        """The key=value folders directly above the file."""
        found = _PARTITIONS.search(self.path)
        folders = found[0].split("/")[1:] if found else []
        return {unquote(key): unquote(value) for key, _, value in (name.partition("=") for name in folders)}

    @property
    def base(self) -> str | None:
        """The folder above those partitions."""
        found = _PARTITIONS.search(self.path)
        return self.path[: found.start()] if found else None

    def day(self, time_column: str) -> int | None:
        """The start of the file's date, if the time column is a date partition."""
        for key, value in self.partitions.items():
            if plain(key) == plain(time_column):
                try:
                    return instant(date.fromisoformat(value).isoformat())
                except ValueError:
                    return None
        return None


def _walk(storage: HadoopStorage, entry: Entry) -> Iterator[Entry]:
    if not entry.is_folder:
        yield entry
        return
    local = local_path(entry.path)
    for child in storage.list(entry.path) if local is None else LocalStorage().list(local):
        if not _is_hidden(child):
            yield from _walk(storage, child)


def _is_hidden(entry: Entry) -> bool:
    """Spark skips these: markers, checksums and files that are still being written."""
    name = entry.name
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def _format_of(entry: Entry, chosen: str | None) -> str:
    if chosen:
        return {"tsv": "csv", "jsonl": "json"}.get(chosen, chosen)
    for name, endings in _FORMATS.items():
        if re.search(rf"\.({endings}){_COMPRESSIONS}", entry.name, re.IGNORECASE):
            return name
    raise InputError(
        f"{entry.path}: its name does not tell its format. "
        "Add --format if it is Parquet, ORC, CSV, JSON or PrefLib.\n"
        "Unpack archives and save spreadsheets as CSV first, or leave it out with a glob like '*.csv'."
    )


def list_files(
    storage: HadoopStorage, patterns: Sequence[str], chosen_format: str | None, output: str | None = None
) -> list[LogFile]:
    """Every file once, however many patterns match it, apart from those under `output`."""
    found: dict[str, LogFile] = {}
    published = storage.qualified(output) if output else None
    for pattern in patterns:
        try:
            matches = storage.glob(pattern)
        except (Py4JJavaError, PySparkException) as failure:
            raise InputError(f"{pattern} cannot be listed: {java_cause(failure)}") from None
        if not matches:
            raise InputError(f"{pattern}: there is no such file or folder. Check the path.")
        visible = [entry for entry in matches if entry.is_folder or not _is_hidden(entry)]
        if not visible:
            raise InputError(f"{pattern}: Spark skips files whose names start with _ or a dot. Rename it.")
        for match in visible:
            if match.is_folder and _is_hidden(match) and len(matches) > 1:
                continue
            for entry in _walk(storage, match):
                path = with_scheme(entry.path)
                ours = published and re.match(rf"{re.escape(published)}/(runs/|state/|latest\.json$)", path)
                if entry.size and not ours:
                    found[path] = LogFile(path, entry.size, entry.modified, _format_of(entry, chosen_format))
    if not found:
        raise InputError(f"The log is empty: {', '.join(patterns)} holds no data. Check the path.")
    return list(found.values())


def within(files: Sequence[LogFile], time_column: str, period: Period, slack: int) -> list[LogFile]:
    """Drop the date partitions that lie more than `slack` outside the period."""
    days = ((file, file.day(time_column)) for file in files)
    return [
        file for file, day in days if day is None or period.start - slack - DAY < day < period.stop + slack
    ]
