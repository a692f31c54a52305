"""Savings that need a classic driver. Under Spark Connect each has a plain substitute."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from pyspark.sql import DataFrame, SparkSession

from rankspark.blobs import blobs_in

Value = TypeVar("Value")
UNWEIGHED = 2**31 - 1
"""The cap on a batch's bytes that Spark takes for none."""
READER_BATCH_ROWS = 4096
"""How many rows Spark's Parquet and ORC readers hold at a time."""
_LARGE_BYTES, _UNKNOWN_BYTES = 8 << 20, 1 << 56
_ASSUMED_CORES = 16
_ASSUMED_PARTITIONS = 1000
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"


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


def is_large(frame: DataFrame) -> bool:
    """Whether the files behind a frame are known to be large enough for a saving to repay an extra job."""
    if not is_classic(frame.sparkSession):
        return False
    size = int(str(frame._jdf.queryExecution().optimizedPlan().stats().sizeInBytes()))
    return _LARGE_BYTES <= size < _UNKNOWN_BYTES


def is_columnar(frame: DataFrame) -> bool:
    """Whether all of its sources are read in batches of rows."""
    if not is_classic(frame.sparkSession):
        return False
    leaves = frame._jdf.queryExecution().sparkPlan().collectLeaves()
    return all(leaves.apply(number).supportsColumnar() for number in range(leaves.size()))


@contextmanager
def arrow_batches(spark: SparkSession, most_bytes: int, most_rows: int | None = None) -> Iterator[None]:
    """Size the batches that this thread's jobs send to Python, unless the session has its own sizes."""
    sizes = {_BATCH_BYTES: most_bytes, _BATCH_ROWS: most_rows} if is_classic(spark) else {}
    with ExitStack() as restore:
        for name, size in sizes.items():
            context: Any = spark.sparkContext
            restore.callback(context.setLocalProperty, name, context.getLocalProperty(name))
            context.setLocalProperty(name, size and str(size))
        yield


def collect_blobs(frame: Any) -> list[tuple[int, Any]]:
    """Collect rows of a number and a blob. Classic `collect` would pickle each blob as text."""
    if not is_classic(frame.sparkSession):
        return [(number, blob) for number, blob in frame.collect()]
    columns = ((batch[0].to_pylist(), blobs_in(batch[1])) for batch in frame._collect_as_arrow())
    return [row for numbers, blobs in columns for row in zip(numbers, blobs, strict=True)]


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
