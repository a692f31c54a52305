"""Chunks: the log after its one read, packed for NumPy. Every later step starts from them.

A chunk is two Arrow streams. One has a row for each observation, or row set aside, and a column for each of
its fields. Its items are positions in the other, which lists the chunk's distinct item keys. A key is the
item's id or, with --group-by, the group as JSON, a NUL, and the id.

A stored chunk is one row of `SCHEMA`. A cached one may run over several, of which the last has the checksum.
"""

import json
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from rankspark.core import fields
from rankspark.core.arrays import encode, from_bytes, lengths, lists_of, to_bytes, to_compressed_bytes
from rankspark.core.fields import Field
from rankspark.core.reasons import REFUSED
from rankspark.core.redaction import redact
from rankspark.core.typing import Flags, Ints
from rankspark.spark.blobs import BLOB_BYTES, blob_column, blobs_in
from rankspark.storage import path_of

SCHEMA = "rows binary, keys binary, checksum long"
REMARK = pa.schema(
    (field.name, pa.string() if field.type == "string" else pa.int64())
    for field in (
        *(fields.REASON, fields.VALUE, fields.RECORD, fields.REJECTED_IDS),
        *(fields.SOURCE, fields.REPAIRS, fields.ROWS),
    )
)
"""Columns that may arrive together, as JSON, in one called `remark`."""
_REFUSED = pa.array(list(REFUSED))
CHUNK_ENTRIES = 8_000_000
_EACH_BYTE = np.uint64(0x0101010101010101)
"""A product with this has the sum of a word's bytes in its top byte."""


def group_keys(groups: pa.StructArray) -> tuple[Ints, pa.Array, pa.StructArray]:
    """Each row's group as a position, and each distinct group's key and values."""
    codes: Ints = np.zeros(len(groups), np.int64)
    for column in groups.flatten():
        values, distinct = encode(column.cast(pa.string()) if column.null_count else column)
        codes = encode(pa.array(codes.astype(np.int64) * len(distinct) + values))[0]
    examples = np.zeros(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(len(codes))
    distinct = groups.take(examples)
    keys = [json.dumps(list(group.values()), default=str) for group in distinct.to_pylist()]
    return codes, pa.array(keys, pa.large_string()), distinct


def item_keys(groups: pa.Array, items: Any) -> Any:
    return pc.binary_join_element_wise(
        groups, items.cast(pa.large_string()), pa.scalar("\0", pa.large_string())
    )


def ids_of(keys: pa.Table) -> pa.Array:
    """The id in each row's key, as text."""
    ids = keys["key"].combine_chunks().cast(pa.large_string())
    if "group" not in keys.column_names:
        return ids
    return pc.list_element(pc.split_pattern(ids, "\0", max_splits=1), 1)


def team_lists(sizes: Ints, team_sizes: Ints, members: Ints) -> dict[str, pa.ListArray]:
    return {
        fields.ITEMS.name: lists_of(sizes, members[np.cumsum(team_sizes) - team_sizes]),
        fields.MEMBERS.name: lists_of(sizes, lists_of(team_sizes, members)),
    }


def _dictionary_encode(levels: pa.StructArray) -> pa.StructArray:
    encoded = [factor.dictionary_encode() for factor in levels.flatten()]
    return pa.StructArray.from_arrays(encoded, [field.name for field in levels.type])


def _count_values(column: pa.Array) -> int:
    if pa.types.is_list(column.type):
        return _count_values(column.values)
    return len(column) * max(column.type.num_fields, 1)


def _unpack_pairs(pairs: Any, short_pairs: Any, position: np.dtype[Any]) -> dict[str, pa.ListArray]:
    """Each row's losers and winners, from either of the forms in which `breaking` gives its pairs."""
    counts, halves = lengths(pairs), pc.list_flatten(pairs).to_numpy().view(np.int32)
    sides = {"losers": halves[0::2].astype(position), "winners": halves[1::2].astype(position)}
    if short_pairs is not None:
        packed = short_pairs.fill_null(0).to_numpy().view(np.uint8)
        is_pair = packed != 0
        counts, is_long = (
            counts + (is_pair.view(np.uint64) * _EACH_BYTE >> np.uint64(56)).astype(np.int32),
            counts > 0,
        )
        packed, from_long = packed[is_pair], np.repeat(is_long, counts)
        for name, from_short in (("losers", packed & 15), ("winners", packed >> 4)):
            merged = np.empty(len(from_long), position)
            merged[from_long], merged[~from_long] = sides[name], from_short
            sides[name] = merged
    return {name: lists_of(counts, positions) for name, positions in sides.items()}


@dataclass(frozen=True)
class Chunk:
    rows: pa.Table
    keys: pa.Table
    checksum: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, field: Field) -> bool:
        """A field that is null throughout is left out."""
        return field.name in self.rows.column_names

    def __getitem__(self, field: Field) -> Any:
        return self.rows[field.name]

    def numbers(self, field: Field, default: float | None = None) -> Any:
        """One for each row, with the field's default or this one in place of nulls."""
        default = field.default if default is None else default
        return self[field].fill_null(default).to_numpy() if field in self else np.full(len(self), default)

    def lengths(self, field: Field) -> Ints:
        return lengths(self[field])

    def values(self, field: Field) -> pa.Array:
        """Those of a field of entries or pairs are laid end to end."""
        column = self[field] if field.per == "observation" else pc.list_flatten(self[field])
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def flat(self, field: Field) -> Any:
        """The same, for a field of numbers."""
        return pc.list_flatten(self[field]).to_numpy()

    def filter(self, kept: Flags) -> "Chunk":
        return self if kept.all() else replace(self, rows=self.rows.filter(kept))

    @classmethod
    def of(cls, table: pa.Table, versions: Mapping[str, int] | None) -> "Chunk":
        """Pack observations. `versions` numbers the files, if each row is to remember its own."""
        sizes, ids = lengths(table["items"]), pc.list_flatten(table["items"])
        team_sizes = lengths(ids) if pa.types.is_list(ids.type) else None
        codes, keys = encode(ids if team_sizes is None else pc.list_flatten(ids))
        vocabulary = {"key": keys if pa.types.is_integer(keys.type) else keys.cast(pa.large_string())}
        columns = dict(zip(table.column_names, table.columns, strict=True))
        if "group" in columns:
            groups, names, values = group_keys(columns.pop("group").combine_chunks())
            groups = np.repeat(groups.astype(np.int64), sizes)
            groups = groups if team_sizes is None else np.repeat(groups, team_sizes)
            codes, both = encode(pa.array(groups * len(keys) + codes))
            group, item = np.divmod(both.to_numpy(), max(len(keys), 1))
            vocabulary = {"key": item_keys(names.take(group), keys.take(item)), "group": values.take(group)}
        codes = codes.astype(np.min_scalar_type(max(len(vocabulary["key"]), 1)))
        columns |= (
            {"items": lists_of(sizes, codes)} if team_sizes is None else team_lists(sizes, team_sizes, codes)
        )
        if "levels" in columns:
            columns["levels"] = lists_of(
                sizes, _dictionary_encode(pc.list_flatten(columns["levels"]).combine_chunks())
            )

        position = np.min_scalar_type(sizes.max(initial=0))
        if "pairs" in columns:
            columns |= _unpack_pairs(columns.pop("pairs"), columns.pop("short_pairs", None), position)
        if "circle" in columns:
            columns["circle"] = lists_of(
                sizes, pc.list_flatten(columns["circle"]).to_numpy().astype(position)
            )
        if versions is not None:
            files, paths = encode(columns["source"])
            columns["version"] = pa.array(
                np.array([versions[path_of(uri)] for uri in paths.to_pylist()])[files]
            )
            sources = columns.pop("source")
            if "record" in columns:
                columns["source"] = pc.if_else(pc.is_valid(columns["record"]), sources, None)
        if "source" in columns and columns["source"].null_count < len(columns["source"]):
            files, paths = encode(columns["source"])  # these reach the state and rejected/
            redacted = [uri and redact(uri) for uri in paths.to_pylist()]
            columns["source"] = pa.array(redacted, pa.string()).take(files)
        for name in (fields.PLACES.name, fields.SHARES.name):  # a null list arrives as an empty one
            if name in columns and not lengths(columns[name]).any():
                del columns[name]
        filled = {name: column for name, column in columns.items() if column.null_count < len(column)}
        return cls(pa.table(filled).combine_chunks(), pa.table(vocabulary))

    def as_batches(self, whole: bool) -> Iterator[pa.RecordBatch]:
        is_stored = fields.VERSION in self  # then every night reads it twice, which repays compression
        rows, keys = map(to_compressed_bytes if is_stored else to_bytes, (self.rows, self.keys))
        count = 1 if whole else math.ceil((len(rows) + len(keys)) / BLOB_BYTES)
        checksums = [None] * (count - 1) + [zlib.crc32(keys, zlib.crc32(rows))]
        for *pieces, checksum in zip(_cut(rows, count), _cut(keys, count), checksums, strict=True):
            columns = [*map(blob_column, pieces), pa.array([checksum], pa.int64())]
            yield pa.record_batch(columns, ["rows", "keys", "checksum"])


def _cut(content: pa.Buffer, count: int) -> list[Any]:
    return np.array_split(np.frombuffer(content, np.uint8), count)


def _is_valid(batch: pa.RecordBatch) -> bool:
    """Spark takes the bytes of a Parquet file's text on trust."""
    try:
        for column in batch.columns:
            column.validate(full="string" in str(column.type))
    except pa.ArrowInvalid:
        return False
    return True


def _refusal_of(batch: pa.RecordBatch, reason: str) -> pa.RecordBatch:
    row = {"items": [], "remark": json.dumps({"reason": reason})}
    row |= {"source": batch["source"][0].as_py()} if "source" in batch.schema.names else {}
    return pa.RecordBatch.from_pylist([row], pa.schema(batch.schema.field(name) for name in row))


def _unpack_rare_columns(batch: pa.RecordBatch) -> pa.Table:
    remarks, table = batch["remark"], pa.Table.from_batches([batch]).drop_columns("remark")
    if remarks.null_count == len(remarks):
        return table
    filled = remarks.drop_null()
    [lines] = pc.binary_join(lists_of(np.array([len(filled)]), filled), "\n")
    opened = arrow_json.read_json(
        pa.BufferReader(lines.as_buffer()),
        arrow_json.ReadOptions(use_threads=False, block_size=len(lines.as_buffer()) + 1),
        arrow_json.ParseOptions(explicit_schema=REMARK),
    )
    has_one = pc.is_valid(remarks).to_numpy(zero_copy_only=False)
    opened = opened.take(pa.array(np.cumsum(has_one) - 1, mask=~has_one))
    return pa.table({name: source[name] for source in (opened, table) for name in source.column_names})


def pack(
    batches: Iterable[pa.RecordBatch],
    versions: Mapping[str, int] | None = None,
    size: int = CHUNK_ENTRIES,
    on_chunk: Callable[[Chunk], None] = lambda chunk: None,
    whole: bool = False,
) -> Iterator[pa.RecordBatch]:
    """Into chunks of about `size` entries. Those that go to files must be `whole`: one row each."""

    def seal(tables: list[pa.Table]) -> Iterator[pa.RecordBatch]:
        chunk = Chunk.of(pa.concat_tables(tables, promote_options="default"), versions)
        on_chunk(chunk)
        return chunk.as_batches(whole or versions is not None)

    buffered: list[pa.Table] = []
    entries = 0
    for batch in batches:
        table = _unpack_rare_columns(batch if _is_valid(batch) else _refusal_of(batch, "invalid_text"))
        # A row that has a time may yet lie outside the period.
        may_stop = "reason" in table.column_names and "time" not in table.column_names
        if may_stop and len(refused := table.filter(pc.is_in(table["reason"], _REFUSED))):
            yield from seal([refused])
            return  # the job is lost, so the rest is not worth reading
        buffered.append(table)
        entries += max(map(_count_values, batch.columns))
        if entries >= size:
            yield from seal(buffered)
            buffered, entries = [], 0
    if entries:
        yield from seal(buffered)


def _concatenate(pieces: Sequence[pa.Buffer]) -> Any:
    """NumPy asks for large pages, which halves the cost of fresh memory."""
    return pa.py_buffer(np.concatenate([np.frombuffer(piece, np.uint8) for piece in pieces]))


def unpack(batches: Iterable[pa.RecordBatch], verify: bool = False) -> Iterator[Chunk]:
    pieces = []
    for batch in batches:
        columns = blobs_in(batch["rows"]), blobs_in(batch["keys"]), batch["checksum"].to_pylist()
        for *blobs, checksum in zip(*columns, strict=True):
            pieces.append(blobs)
            if checksum is None:
                continue
            (rows, keys), pieces = map(_concatenate, zip(*pieces, strict=True)), []
            if verify and zlib.crc32(keys, zlib.crc32(rows)) != checksum:
                raise ValueError("A chunk does not match its checksum.")
            yield Chunk(from_bytes(rows), from_bytes(keys), checksum)
    if pieces:
        raise ValueError("A chunk is cut short.")
