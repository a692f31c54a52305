"""What every kind of storage offers, and the spellings of a path."""

import re
from typing import NamedTuple, Protocol
from urllib.parse import unquote

_SCHEME = re.compile(r"[A-Za-z][\w+.-]+:/")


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
    """A failure of any method is an OSError."""

    def list(self, folder: str) -> list[Entry]:
        """The folder's children; none if it does not exist."""

    def read(self, path: str) -> bytes:
        """Raises FileNotFoundError."""

    def write(self, path: str, content: bytes) -> None:
        """Readers never see a part of the content."""

    def delete(self, path: str) -> None: ...


def local_path(location: str) -> str | None:
    """The path on this machine, if the location has no scheme or `file:`."""
    if location.startswith("file:/"):
        return "/" + location.removeprefix("file:").lstrip("/")
    return None if _SCHEME.match(location) else location


def for_spark(path: str) -> str:
    """A path from `storage_at`, spelt so that Spark's readers take it literally."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", with_scheme(path))


def with_scheme(path: str) -> str:
    return f"file:{path}" if path.startswith("/") else path


def path_of(uri: str) -> str:
    """Undo the URI encoding that Spark gives a row's source file."""
    return unquote(uri.replace(":///", ":/", 1))
