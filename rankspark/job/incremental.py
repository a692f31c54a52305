"""--incremental: keep the chunks of files that have been read, and read only the others.

The state is a list of segments. Each holds the chunks that one run read, before any window or decay, and
each row remembers its file's version, so the rows of a rewritten or deleted file are simply masked. An
event of a long log can draw on several files, so there a whole segment is read again if any of its files or
events is touched.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rankspark.blocks.chunks import SCHEMA, from_bytes
from rankspark.ingest.files import LogFile
from rankspark.ingest.observations import CLOCK_SLACK, Observations
from rankspark.job.failures import SPARK_FAILURES
from rankspark.job.log import Chunks, Log, survey
from rankspark.job.sources import FileSource, Packing, empty_files
from rankspark.publish.store import Store
from rankspark.settings.base import flag
from rankspark.settings.ranking import LogSettings
from rankspark.storage import for_spark, with_scheme

STATE_VERSION = 1
_APPLIED_LATER = {"since", "as_of", "window", "max_rejected", "max_repaired"}
_CHANGEABLE = re.compile(
    r"(?i)\b(current_\w+|curdate|now|localtimestamp|unix_timestamp|rand\w*|uniform|uuid)\b"
)


class _UnusableState(Exception):
    """Says why."""


@dataclass(frozen=True)
class Segment:
    run: str
    versions: list[int]
    chunks: int


@dataclass(frozen=True)
class State:
    format_version: int
    signature: dict[str, Any]
    """The settings that shaped the chunks."""
    types: list[str]
    """Of the items, and of the group if there is one."""
    is_long: bool
    expires: int
    """When a row that was rejected as lying in the future stops doing so."""
    segments: list[Segment]


def _events(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for rows, run in zip(batch["rows"], batch["run"], strict=True):
            events = from_bytes(rows.as_buffer())["event"].combine_chunks()
            yield pa.record_batch([events, pa.repeat(run, len(events))], ["event", "run"])


def _union(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda one, other: one.union(other), frames)


def _types(observations: Observations) -> list[str]:
    return [observations.item_type, *(kind for name, kind in observations.frame.dtypes if name == "group")]


@dataclass
class IncrementalSource(FileSource):
    is_incremental = True
    _state: State | None = field(default=None, init=False)
    _unsaved: tuple[DataFrame, Segment] | None = field(default=None, init=False)

    def _read(self, files: Sequence[LogFile], packing: Packing, store: Store | None) -> Log:
        assert store is not None
        if self.settings.unlisted == "last" or _CHANGEABLE.search(self.settings.where or ""):
            cause = (
                "--unlisted last"
                if self.settings.unlisted == "last"
                else "a --where that depends on the time or chance"
            )
            packing.journal.note(f"Read every file: under {cause}, old rows can change their meaning.")
            return super()._read(files, packing, store)
        try:
            return self._extend(self._stored(store, packing), files, packing, store)
        except _UnusableState as cause:
            packing.journal.note(f"Rebuilt the state from every file: {cause}.")
            return self._extend(None, files, packing, store)

    def _signature(self, packing: Packing) -> dict[str, Any]:
        names = {*LogSettings.model_fields, "format", "delimiter", "encoding"} - _APPLIED_LATER
        shaping = self.settings.model_dump(mode="json", include=names)
        return shaping | {"method": packing.pairs, "intervals": packing.circles}

    def _stored(self, store: Store, packing: Packing) -> State:
        try:
            content = json.loads(store.read(str(store.pointer()), "state.json"))
            if content["format_version"] != STATE_VERSION:
                raise _UnusableState(f"it has format version {content['format_version']}")
            state = TypeAdapter(State).validate_python(content)
        except FileNotFoundError:
            raise _UnusableState("the latest run in --output left none") from None
        except (ValueError, KeyError, TypeError):
            raise _UnusableState("its state.json is damaged") from None
        if changed := [
            name for name, value in self._signature(packing).items() if state.signature.get(name) != value
        ]:
            raise _UnusableState(f"{', '.join(map(flag, changed))} changed")
        if state.expires <= packing.journal.now + CLOCK_SLACK:
            raise _UnusableState("the time of a row that lay in the future has come")
        return state

    def _extend(self, state: State | None, files: Sequence[LogFile], packing: Packing, store: Store) -> Log:
        live = frozenset(file.version for file in files)
        serves = all if state and state.is_long else any
        kept = [
            segment
            for segment in (state.segments if state else [])
            if serves(map(live.__contains__, segment.versions))
        ]
        try:
            while True:
                known = {version for segment in kept for version in segment.versions}
                unread = [file for file in files if file.version not in known]
                state, new = self._pack(state, unread, packing)
                stored = {segment.run: self._load(store, segment) for segment in kept}
                if not (new and stored and state.is_long and (touched := _sharing_events(stored, new))):
                    break
                kept = [segment for segment in kept if segment.run not in touched]
            if not (stored or new):
                raise empty_files(self.settings)
            frame = _union([*stored.values(), *([new] if new else [])])
            log = survey(Chunks(frame, state.types[0], state.is_long), self.settings, live)
        except SPARK_FAILURES:
            if not kept:
                raise
            raise _UnusableState("it is damaged") from None  # or a new file is, which the rebuild will report
        new_chunks = new.count() if new else 0
        if log.census.totals["chunks"] != new_chunks + sum(segment.chunks for segment in kept):
            raise _UnusableState("some of its files are missing")
        self._state = replace(state, segments=kept, expires=log.census.soonest_future)
        self._unsaved = (new, Segment("", [file.version for file in unread], new_chunks)) if new else None
        if kept:
            packing.journal.note(
                f"Read {len(unread):,} of {len(files):,} files; the rest came from the stored state."
            )
        return log

    def _pack(
        self, state: State | None, files: Sequence[LogFile], packing: Packing
    ) -> tuple[State, DataFrame | None]:
        observations = self.observations(files, packing.journal.now) if files else None
        if observations is None:
            if state is None:
                raise empty_files(self.settings)
            return state, None
        found = State(
            STATE_VERSION, self._signature(packing), _types(observations), observations.spans_rows, 0, []
        )
        if state and (state.types, state.is_long) != (found.types, found.is_long):
            raise _UnusableState("the new files have other types of column")
        return found, packing.of(
            observations, self.settings, {file.path: file.version for file in files}
        ).frame

    def _load(self, store: Store, segment: Segment) -> DataFrame:
        return self.spark.read.schema(SCHEMA).parquet(for_spark(store.segment_path(segment.run)))

    def save_state(self, store: Store, run: str) -> None:
        if self._state is None:
            return
        added = [replace(self._unsaved[1], run=run)] if self._unsaved else []
        state = replace(self._state, segments=self._state.segments + added)
        store.write(run, "state.json", json.dumps(asdict(state)).encode())
        if self._unsaved:
            # A reader holds a file's cells in memory at once, and they are too dense to compress.
            options = {"compression": "none", "maxRecordsPerFile": "1", "parquet.enable.dictionary": "false"}
            options |= {"parquet.column.statistics.enabled": "false"}
            self._unsaved[0].write.options(**options).parquet(with_scheme(store.segment_path(run)))


def _sharing_events(stored: dict[str, DataFrame], new: DataFrame) -> set[str]:
    def events(chunks: DataFrame, run: str) -> DataFrame:
        return chunks.select("rows", F.lit(run).alias("run")).mapInArrow(_events, "event long, run string")

    old = _union((events(chunks, run) for run, chunks in stored.items()))
    return {
        row.run
        for row in old.join(events(new, ""), "event", how="left_semi").select("run").distinct().collect()
    }
