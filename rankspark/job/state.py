"""What --incremental stores: state.json in a run's folder, and the segments that it lists."""

import json
import zlib
from collections import Counter
from dataclasses import asdict, dataclass, fields
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter
from pyspark.sql import SparkSession

from rankspark.blocks.census import Census, Totals
from rankspark.blocks.chunks import SCHEMA, from_bytes, to_bytes
from rankspark.job.reading import Counted
from rankspark.publish.store import Store
from rankspark.storage import for_spark, with_scheme

STATE_VERSION = 1
_CENSUS = "_census.arrow"  # the underscore hides it from Spark's reader
# A reader holds a file's blobs in memory at once, and they are too dense to compress.
_PARQUET = {
    "maxRecordsPerFile": "1",
    "compression": "none",
    "parquet.enable.dictionary": "false",
    "parquet.column.statistics.enabled": "false",
}


class UnusableState(Exception):
    """Says why."""


@dataclass(frozen=True)
class Segment:
    run: str
    versions: list[int]
    files: int
    census_checksum: int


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


def read_state(store: Store) -> State:
    try:
        if (latest := store.latest()) is None:
            raise FileNotFoundError
        content = json.loads(store.read(latest.run, "state.json"))
        if content["format_version"] != STATE_VERSION:
            raise UnusableState(f"it has format version {content['format_version']}")
        return TypeAdapter(State).validate_python(content)
    except FileNotFoundError:
        raise UnusableState("the latest run in --output left none") from None
    except (ValueError, KeyError, TypeError):
        raise UnusableState("its state.json is damaged") from None


def write_state(store: Store, run: str, state: State) -> None:
    store.write(run, "state.json", json.dumps(asdict(state)).encode())


def _file_count(store: Store, run: str) -> int:
    return sum(
        entry.name.startswith(("part-", _CENSUS)) for entry in store.storage.list(store.segment_path(run))
    )


def write_segment(store: Store, run: str, counted: Counted) -> Segment:
    folder, census = store.segment_path(run), counted.census()
    counted.frame.write.options(**_PARQUET).parquet(with_scheme(folder))
    summary = {field.name: getattr(census, field.name) for field in fields(census) if field.name != "tables"}
    summary["totals"] = asdict(census.totals)
    items = census.items if census.tables else pa.table({})
    content = to_bytes(items.replace_schema_metadata({"summary": json.dumps(summary)})).to_pybytes()
    store.storage.write(f"{folder}/{_CENSUS}", content)
    return Segment(run, list(counted.versions), _file_count(store, run), zlib.crc32(content))


def read_segment(spark: SparkSession, store: Store, segment: Segment) -> Counted:
    folder = store.segment_path(segment.run)
    if _file_count(store, segment.run) != segment.files:
        raise UnusableState("some of its files are missing")

    def census() -> Census:
        content = store.storage.read(f"{folder}/{_CENSUS}")
        if zlib.crc32(content) != segment.census_checksum:
            raise UnusableState("it is damaged")
        items = from_bytes(content)
        summary = json.loads(items.schema.metadata[b"summary"])
        summary["examples"] = {reason: Counter(values) for reason, values in summary["examples"].items()}
        summary |= {"totals": Totals(**summary["totals"]), "reasons": Counter(summary["reasons"])}
        return Census(**summary, tables=[items.replace_schema_metadata()] if len(items) else [])

    return Counted(spark.read.schema(SCHEMA).parquet(for_spark(folder)), segment.versions, census)
