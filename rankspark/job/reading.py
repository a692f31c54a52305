"""Read observations once, into cached chunks, and count what they hold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from rankspark import classic
from rankspark.blocks.capacity import BoundedCensus, Lookout, Room
from rankspark.blocks.census import NEVER, Census, take_census
from rankspark.blocks.chunks import REMARK, SCHEMA, pack
from rankspark.blocks.executors import cached, combiners, gather
from rankspark.blocks.held import fetched
from rankspark.blocks.selection import Selection
from rankspark.blocks.tasks import Batches, spooled
from rankspark.breaking import with_pairs
from rankspark.frames import frame_of
from rankspark.ingest.observations import Observations
from rankspark.numerics.sweeps import Result, Total
from rankspark.period import Period
from rankspark.session import in_small_methods, machine_memory
from rankspark.settings.base import instant, microseconds
from rankspark.settings.log import LogSettings

_SHARES_PER_COMBINER = 4
"""Spark deals them out by a hash, which would leave a third of the tasks without one."""


@dataclass(frozen=True)
class Counted:
    """Chunks whose census is known, as long as all of their rows count."""

    frame: DataFrame
    versions: Sequence[int]
    census: Callable[[], Census]

    def census_under(self, selection: Selection) -> Census | None:
        if selection.aliases or not set(self.versions) <= (selection.versions or set()):
            return None
        census = self.census()
        return census if selection.start <= census.span[0] and census.span[1] < selection.stop else None


@dataclass(frozen=True)
class Chunks:
    frame: DataFrame
    item_type: str
    is_long: bool
    parts: Sequence[Counted] = ()
    """Under --incremental, the same chunks by segment."""
    held: Sequence[pa.RecordBatch] = ()
    """The same chunks on the driver, if they are few."""

    def as_read(self) -> DataFrame:
        """Chunks that were packed on the driver are in no cache, so `frame` would read their files again."""
        return (
            frame_of(self.frame.sparkSession, pa.Table.from_batches(self.held)) if self.held else self.frame
        )

    def totalled(self, work: Callable[[Batches], Iterable[Any]], total: Total[Result]) -> Result:
        """Of all that `work` yields, wherever the chunks are."""
        if self.held:
            for piece in work(self.held):
                total.add(piece)
        else:
            gather(self.frame, work, total, classic.partitions(self.frame))
        return total.result()


def union(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda one, other: one.union(other), frames)


def _room(spark: SparkSession) -> Room:
    return Room(machine_memory(), classic.cores(spark) if classic.is_local(spark) else 0)


def census_of(frame: DataFrame, selection: Selection) -> Census:
    spark, task_count = frame.sparkSession, classic.partitions(frame)
    # Each task replies with nearly every item, so fewer are quicker. But a cluster may still gain cores.
    if classic.is_local(spark) and task_count > 4 * (cores := classic.cores(spark)):
        frame, task_count = frame.coalesce(cores), cores
    shares = _SHARES_PER_COMBINER * combiners(task_count, classic.cores(spark))
    census = BoundedCensus(room=_room(spark), shares=shares)
    gather(frame, partial(take_census, selection=selection), census, task_count)
    return census.result()


@dataclass(frozen=True)
class Log:
    """Chunks, the part of them that counts, and its census."""

    chunks: Chunks
    selection: Selection
    census: Census

    @classmethod
    def of(cls, chunks: Chunks, selection: Selection) -> "Log":
        if chunks.held:
            return cls(
                chunks, selection, chunks.totalled(partial(take_census, selection=selection), Census())
            )
        census, uncounted = Census(), [] if chunks.parts else [chunks.frame]
        for part in chunks.parts:
            if known := part.census_under(selection):
                census.add(known)
            else:
                uncounted.append(part.frame)
        if uncounted:
            census.add(census_of(union(uncounted), selection))
        return cls(chunks, selection, census.result())

    def decayed(self, half_life: str | None, as_of: str | None) -> "Log":
        """Age runs from --as-of, or from the newest observation if that is later in the same day."""
        if not half_life:
            return self
        now = max(self.census.newest, instant(as_of) if as_of else NEVER)
        return replace(self, selection=replace(self.selection, half_life=microseconds(half_life), now=now))


def _narrowed(frame: DataFrame, *, every_source: bool, many_rows: bool) -> DataFrame:
    """Every column costs time in every row on its way to Arrow, so those that are seldom filled share one."""
    own = {"source": every_source, "rows": many_rows}
    seldom = [name for name in REMARK.names if not own.get(name)]
    remarked = "reason IS NOT NULL OR repairs > 0" + ("" if many_rows else " OR rows > 1")
    remark = F.when(F.expr(remarked), F.to_json(F.struct(*seldom))).alias("remark")
    # Spark takes quadratic time to write a run of null arrays to Arrow.
    columns = (
        F.coalesce(name, F.array()).alias(name) if kind.startswith("array") else F.col(name)
        for name, kind in frame.dtypes
        if name not in seldom
    )
    return frame.select(*columns, remark)


def packed(
    observations: Observations,
    settings: LogSettings,
    cleanup: ExitStack,
    *,
    pairs: bool,
    circles: bool = False,
    versions: Mapping[str, int] | None = None,
    on_driver: bool = False,
) -> Chunks:
    """Chunks for this run alone or, given the files' `versions`, to be stored for later runs.

    Packing a small log `on_driver` takes one Spark job for the whole run, and starts no Python worker.
    """
    frame, pairs = observations.frame, pairs and not observations.has_teams  # teams take the exact fit
    if pairs:
        frame = with_pairs(observations, settings.breaking, settings.seed, circles)
    unneeded = ["event"] if versions is None else []
    if observations.is_strict:
        unneeded += ["places", "shares"] if settings.breaking == "circular" else ["places"]
    many_rows = observations.spans_rows or observations.is_merged
    frame = _narrowed(frame.drop(*unneeded), every_source=versions is not None, many_rows=many_rows)
    frame = in_small_methods(frame)
    room = _room(frame.sparkSession)
    packer = partial(pack, versions=versions, size=room.chunk_entries, on_chunk=Lookout(room))
    chunks = frame.mapInArrow(spooled(packer), SCHEMA)
    if on_driver and (held := list(pack(fetched(frame)))):
        return Chunks(chunks, observations.item_type, observations.spans_rows, held=held)
    chunks = cached(classic.without_history(chunks), cleanup)
    pairs_are_few = observations.only_pairs or settings.breaking == "circular" or not pairs
    if observations.is_bulk and pairs_are_few:
        # Spark 4 weighs a batch after every row, which takes longer than reading the row. A job of its own
        # keeps the chunks, which must be weighed, out of these batches.
        with classic.arrow_batches(frame.sparkSession, classic.UNWEIGHED, classic.READER_BATCH_ROWS):
            chunks.count()
    return Chunks(chunks, observations.item_type, observations.spans_rows)


def survey(chunks: Chunks, settings: LogSettings, versions: frozenset[int] | None = None) -> Log:
    """The log within the settings' period. A window that ends at the newest row must find it first."""
    period = Period.of(settings)
    log = Log.of(chunks, Selection(period.start, period.stop, versions=versions))
    if log.census.newest == NEVER or (window := Period.of(settings, log.census.newest)) == period:
        return log
    return Log.of(chunks, replace(log.selection, start=window.start))
