"""The functions that run in executors' Python workers.

A block is written once to its executor's scratch disk and memory-mapped in every pass, because copying it
from the JVM's cache would take several times as long as multiplying by it. Scratch files and shuffled
fragments never outlive their run, so they are plain pickles.
"""

import gc
import mmap
import os
import pickle
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rankspark.blobs import blob_column, blobs_in
from rankspark.blocks.layout import Layout
from rankspark.blocks.numbering import Numbering
from rankspark.blocks.selection import Selection
from rankspark.numerics.sweeps import Kernel, Total

Batches = Iterable[pa.RecordBatch]
PARCELS = "number int, parcel binary"
_SPOOLED_IN_MEMORY = 256 << 20
MISSING = -1
"""The number of a parcel that names a block which was not on the task's disk."""


def _local_disk() -> str:
    return os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")[0]


def _settle_worker() -> None:
    """Around each task, a worker collects garbage and may reread its zip files. Each can outlast the task."""
    _freeze(len(sys.modules))


@cache
def _freeze(modules: int) -> None:
    """Once for each number of modules, since some are only loaded by a later task."""
    sys.path_importer_cache.clear()  # an import fills it again
    gc.collect()
    gc.freeze()


def spooled(work: Callable[[Batches], Batches]) -> Callable[[Batches], Iterator[pa.RecordBatch]]:
    """`work`, with its replies held back until all of its input has been read.

    When large blobs cross a worker's socket in both directions at once, Linux can drop the packets that
    would reopen the full side's window, and the task then stalls for good.
    """

    def replies(batches: Batches) -> Iterator[pa.RecordBatch]:
        held, size, spilled = [], 0, 0
        with tempfile.TemporaryFile(dir=_local_disk()) as spill:
            for reply in work(batches):
                if (size := size + reply.nbytes) <= _SPOOLED_IN_MEMORY:
                    held.append(reply)
                else:
                    pickle.dump(reply, spill, protocol=5)
                    spilled += 1
            yield from held
            spill.seek(0)
            yield from (pickle.load(spill) for _ in range(spilled))
        _settle_worker()

    return replies


def parcel(number: int, content: Any) -> pa.RecordBatch:
    blob = blob_column(pickle.dumps(content, protocol=5))
    return pa.record_batch([pa.array([number], pa.int32()), blob], ["number", "parcel"])


def opened(batches: Batches) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for number, content in zip(batch["number"].to_pylist(), blobs_in(batch["parcel"]), strict=True):
            yield number, pickle.loads(content)


@dataclass(frozen=True)
class Missing:
    block: int


def totalled(pieces: Iterable[Any], total: Total[Any]) -> Iterator[pa.RecordBatch]:
    for piece in pieces:
        if isinstance(piece, Missing):
            yield parcel(MISSING, piece)
        else:
            total.add(piece)
    yield from (parcel(number, part) for number, part in total.parts())
    _settle_worker()


@dataclass(frozen=True)
class Sharded:
    """A vector in separately shipped shards. A task loads only those that it slices."""

    shards: Sequence[Callable[[], Any]]
    rows_per_shard: int
    shape: tuple[int, ...]

    def __getitem__(self, rows: slice) -> Any:
        first, last = rows.start // self.rows_per_shard, (rows.stop - 1) // self.rows_per_shard
        loaded = [shard() for shard in self.shards[first : last + 1]]
        offset = first * self.rows_per_shard
        return (loaded[0] if first == last else np.concatenate(loaded))[
            rows.start - offset : rows.stop - offset
        ]


def cut_fragments(
    batches: Batches,
    selection: Selection,
    numbering: Callable[[], Numbering],
    layout: Layout,
    slots: Sequence[int],
) -> Iterator[pa.RecordBatch]:
    for chunk in selection.chunks(batches):
        selected = selection.of(chunk)
        if len(selected):
            for block, fragment in layout.fragments(selected, numbering()(chunk.keys["key"])):
                yield parcel(slots[block], fragment)


@dataclass(frozen=True)
class Scratch:
    """One run's blocks on the local disks, inside the folder that Spark removes with its executor."""

    name: str
    layout: Layout
    slots: Sequence[int]

    @property
    def _folder(self) -> Path:
        return Path(_local_disk(), self.name)

    def store(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        """Assemble this task's blocks, and yield their numbers."""
        fragments: dict[int, list[Any]] = {}
        for slot, fragment in opened(batches):
            fragments.setdefault(slot, []).append(fragment)
        while fragments:
            slot, its_fragments = fragments.popitem()
            self._write(slot, self.layout.assemble(self.slots.index(slot), its_fragments))
            yield pa.record_batch([pa.array([slot], pa.int32())], ["number"])

    def _write(self, slot: int, block: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(block, protocol=5, buffer_callback=buffers.append)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._folder / uuid.uuid4().hex
        with draft.open("wb") as file:
            pickle.dump((skeleton, [len(buffer.raw()) for buffer in buffers]), file)
            for buffer in buffers:
                file.write(bytes(-file.tell() % 64))
                file.write(buffer.raw())
        draft.replace(self._folder / str(slot))

    def _map(self, slot: int) -> Any:
        with (self._folder / str(slot)).open("rb") as file:
            skeleton, lengths = pickle.load(file)
            position, mapped = file.tell(), memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        buffers = []
        for length in lengths:
            position += -position % 64
            buffers.append(mapped[position : position + length])
            position += length
        return pickle.loads(skeleton, buffers=buffers)

    def sweep(self, batches: Batches, kernel: Kernel, vectors: Sequence[Any]) -> Iterator[Any]:
        for slot in (slot for batch in batches for slot in batch["number"].to_pylist()):
            try:
                block = self._map(slot)
            except FileNotFoundError:  # Spark ran this task away from its block
                yield Missing(slot)
            else:
                yield from kernel(block, *vectors)

    def clear(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        shutil.rmtree(self._folder, ignore_errors=True)
        yield from batches
