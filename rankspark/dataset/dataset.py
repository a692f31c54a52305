"""Read observations once, into cached chunks, and count what they hold."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from rankspark.core.time import instant
from rankspark.dataset.chunks import REMARK, SCHEMA, pack
from rankspark.dataset.memory import BoundedStats, CardinalityEstimate, MemoryBudget
from rankspark.dataset.selection import Selection
from rankspark.dataset.stats import NEVER, DatasetStats, compute_stats
from rankspark.ingest.observations.build import Observations
from rankspark.ingest.observations.rank_breaking import with_pairs
from rankspark.numerics.data.sweeps import Accumulator, Result
from rankspark.settings.base import microseconds
from rankspark.settings.input import LogSettings
from rankspark.settings.period import Period
from rankspark.spark import internals
from rankspark.spark.frames import frame_of
from rankspark.spark.machine import machine_memory
from rankspark.spark.properties import in_small_methods
from rankspark.spark.reduce import collect_batches, combiner_count, keep_blobs, reduce_tasks
from rankspark.spark.tasks import Batches, spool

_SHARES_PER_COMBINER = 4
"""Spark deals them out by a hash, which would leave a third of the tasks without one."""


@dataclass(frozen=True)
class Segment:
    """Chunks whose statistics are known, as long as all of their rows count."""

    frame: DataFrame
    versions: Sequence[int]
    stats: Callable[[], DatasetStats]

    def stats_under(self, selection: Selection) -> DatasetStats | None:
        if (
            selection.aliases
            or selection.categories
            or not set(self.versions) <= (selection.versions or set())
        ):
            return None
        stats = self.stats()
        return stats if selection.start <= stats.span[0] and stats.span[1] < selection.stop else None


@dataclass(frozen=True)
class Chunks:
    frame: DataFrame
    item_type: str
    is_long: bool
    parts: Sequence[Segment] = ()
    """Under --incremental, the same chunks by segment."""
    on_driver: Sequence[pa.RecordBatch] = ()
    """The same chunks on the driver, if they are few."""

    def as_read(self) -> DataFrame:
        """Chunks that were packed on the driver are in no cache, so `frame` would read their files again."""
        if not self.on_driver:
            return self.frame
        return frame_of(self.frame.sparkSession, pa.Table.from_batches(self.on_driver))

    def reduce(self, work: Callable[[Batches], Iterable[Any]], total: Accumulator[Result]) -> Result:
        """Of all that `work` yields, wherever the chunks are."""
        if self.on_driver:
            for piece in work(self.on_driver):
                total.add(piece)
        else:
            reduce_tasks(self.frame, work, total, internals.partitions(self.frame))
        return total.result()


def union(frames: Iterable[DataFrame]) -> DataFrame:
    return functools.reduce(lambda one, other: one.union(other), frames)


def _memory_budget(spark: SparkSession) -> MemoryBudget:
    return MemoryBudget(machine_memory(), internals.cores(spark) if internals.is_local(spark) else 0)


def collect_stats(frame: DataFrame, selection: Selection) -> DatasetStats:
    spark, task_count = frame.sparkSession, internals.partitions(frame)
    # Each task replies with nearly every item, so fewer are quicker. But a cluster may still gain cores.
    if internals.is_local(spark) and task_count > 4 * (cores := internals.cores(spark)):
        frame, task_count = frame.coalesce(cores), cores
    shares = _SHARES_PER_COMBINER * combiner_count(task_count, internals.cores(spark))
    stats = BoundedStats(budget=_memory_budget(spark), shares=shares)
    reduce_tasks(frame, partial(compute_stats, selection=selection), stats, task_count)
    return stats.result()


@dataclass(frozen=True)
class Dataset:
    """Chunks, the part of them that counts, and its statistics."""

    chunks: Chunks
    selection: Selection
    stats: DatasetStats

    @classmethod
    def of(cls, chunks: Chunks, selection: Selection) -> "Dataset":
        if chunks.on_driver:
            return cls(
                chunks,
                selection,
                chunks.reduce(partial(compute_stats, selection=selection), DatasetStats()),
            )
        stats, uncounted = DatasetStats(), [] if chunks.parts else [chunks.frame]
        for part in chunks.parts:
            if known := part.stats_under(selection):
                stats.add(known)
            else:
                uncounted.append(part.frame)
        if uncounted:
            stats.add(collect_stats(union(uncounted), selection))
        return cls(chunks, selection, stats.result())

    def decayed(self, half_life: str | None, as_of: str | None) -> "Dataset":
        """Age runs from --as-of, or from the newest observation if that is later in the same day."""
        if not half_life:
            return self
        now = max(self.stats.newest, instant(as_of) if as_of else NEVER)
        return replace(self, selection=replace(self.selection, half_life=microseconds(half_life), now=now))


def _pack_rare_columns(frame: DataFrame, *, every_source: bool, many_rows: bool) -> DataFrame:
    """Every column costs time in every row on its way to Arrow, so those that are seldom filled share one."""
    own = {"source": every_source, "rows": many_rows}
    rare = [name for name in REMARK.names if not own.get(name)]
    remarked = "reason IS NOT NULL OR repairs > 0" + ("" if many_rows else " OR rows > 1")
    remark = F.when(F.expr(remarked), F.to_json(F.struct(*rare))).alias("remark")
    # Spark takes quadratic time to write a run of null arrays to Arrow.
    columns = (
        F.coalesce(name, F.array()).alias(name) if kind.startswith("array") else F.col(name)
        for name, kind in frame.dtypes
        if name not in rare
    )
    return frame.select(*columns, remark)


def pack_observations(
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
    frame = _pack_rare_columns(frame.drop(*unneeded), every_source=versions is not None, many_rows=many_rows)
    frame = in_small_methods(frame)
    budget = _memory_budget(frame.sparkSession)
    packer = partial(
        pack,
        versions=versions,
        size=budget.chunk_entries,
        on_chunk=CardinalityEstimate(budget),
        whole=bool(settings.scratch),
    )
    chunks = frame.mapInArrow(spool(packer), SCHEMA)
    if on_driver and (batches := list(pack(collect_batches(frame)))):
        return Chunks(chunks, observations.item_type, observations.spans_rows, on_driver=batches)
    pairs_are_few = observations.only_pairs or settings.breaking == "circular" or not pairs
    if observations.is_bulk and pairs_are_few and not settings.scratch:
        # Spark 4 weighs a batch after every row, which takes longer than reading the row. A job of its own
        # keeps the chunks, which must be weighed, out of these batches.
        rows = None if observations.spans_rows else internals.READER_BATCH_ROWS
        with internals.arrow_batches(frame.sparkSession, internals.UNWEIGHED, rows):
            chunks = keep_blobs(chunks, None, cleanup)
            chunks.count()
    else:
        chunks = keep_blobs(chunks, settings.scratch, cleanup)
    return Chunks(chunks, observations.item_type, observations.spans_rows)


def build_dataset(chunks: Chunks, settings: LogSettings, versions: frozenset[int] | None = None) -> Dataset:
    """The log within the settings' period. A window that ends at the newest row must find it first."""
    period = Period.of(settings)
    dataset = Dataset.of(chunks, Selection(period.start, period.stop, versions=versions))
    if dataset.stats.newest == NEVER or (window := Period.of(settings, dataset.stats.newest)) == period:
        return dataset
    return Dataset.of(chunks, replace(dataset.selection, start=window.start))
