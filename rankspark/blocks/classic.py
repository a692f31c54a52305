"""Savings that need a classic driver. Under Spark Connect each has a plain substitute."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

from pyspark.sql import DataFrame, SparkSession

Value = TypeVar("Value")
_ASSUMED_CORES = 16
_ASSUMED_PARTITIONS = 1000


def is_classic(spark: SparkSession) -> bool:
    return "connect" not in type(spark).__module__


def cores(spark: SparkSession) -> int:
    return spark.sparkContext.defaultParallelism if is_classic(spark) else _ASSUMED_CORES


def is_local(spark: SparkSession) -> bool:
    return is_classic(spark) and spark.sparkContext._jsc.sc().isLocal()


def partitions(frame: DataFrame) -> int:
    if not is_classic(frame.sparkSession):
        return _ASSUMED_PARTITIONS
    return frame._jdf.queryExecution().toRdd().getNumPartitions()


def estimated_bytes(frame: DataFrame) -> int:
    """The size of the files behind a frame; 0 if it is unknown."""
    if not is_classic(frame.sparkSession):
        return 0
    size = int(str(frame._jdf.queryExecution().optimizedPlan().stats().sizeInBytes()))
    return size if size < 1 << 56 else 0


def cells_of(frame: Any) -> list[tuple[int, Any]]:
    """Collect rows of a number and a binary cell. Classic `collect` would pickle each cell as text."""
    if not is_classic(frame.sparkSession):
        return [(number, cell) for number, cell in frame.collect()]
    rows = (row for batch in frame._collect_as_arrow() for row in zip(*batch.columns, strict=True))
    return [(number.as_py(), cell.as_buffer()) for number, cell in rows]


def shipped(spark: SparkSession, value: Value, cleanup: ExitStack) -> Callable[[], Value]:
    """A function that gives the value in a task. A broadcast is only loaded by tasks that call it."""
    if not is_classic(spark):
        return lambda: value
    broadcast = spark.sparkContext.broadcast(value)
    cleanup.callback(broadcast.destroy)
    return lambda: broadcast.value


def without_history(frame: DataFrame) -> DataFrame:
    """The same rows behind a one-node plan, so that each pass does not plan and log the whole ingest again.

    Unlike a checkpoint, this keeps the RDD's lineage, so a lost executor's partitions are still recomputed.
    """
    spark: Any = frame.sparkSession
    if not is_classic(spark):
        return frame
    rows = frame._jdf.queryExecution().toRdd()
    return DataFrame(spark._jsparkSession.internalCreateDataFrame(rows, frame._jdf.schema(), False), spark)
