"""Spark's properties: those on which a result depends, and those that save time."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rankspark.core.errors import SettingsError, first_line
from rankspark.spark.machine import machine_memory

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

READING = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",  # so that --where fails on a bad cast instead of dropping the row
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",  # item=007 stays 007
    "spark.sql.csv.parser.columnPruning.enabled": "false",  # pruning hides malformed rows
    "spark.sql.legacy.javaCharsets": "true",
    "spark.sql.legacy.codingErrorAction": "true",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
}
"""How files are read. The result depends on these, so they hold in anyone's session."""

_JVM_SHARE = 0.4
_JVM_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseParallelGC -XX:+UseTransparentHugePages "
    "-XX:+ExitOnOutOfMemoryError"  # or a job whose result did not fit would wait for it for ever
)
# The JVM only interprets a method of over 8,000 bytes, which is several times slower. Told of that limit,
# Spark runs the steps that such a method would hold one by one.
_SMALL_METHODS = {"spark.sql.codegen.hugeMethodLimit": "8000"}
_COMPILE_ALL = "-XX:-DontCompileHugeMethods"
_ANY_METHODS = {
    "spark.driver.extraJavaOptions": f"{_JVM_OPTIONS} {_COMPILE_ALL}",
    "spark.sql.codegen.hugeMethodLimit": "65535",
}
"""Each step that runs by itself copies the row. So where tasks run in our own JVM, it has no such limit."""
# Given over 32 paths, Spark looks them up in a job, by default with a task for each.
_FEW_LISTING_TASKS = {"spark.sql.sources.parallelPartitionDiscovery.parallelism": "8"}

BRIEF = {
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+ExitOnOutOfMemoryError",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
}
"""For a command on a small log, which ends before any thorough compiling or planning could repay itself."""


def _savings(master: str) -> dict[str, str]:
    """Those that can still be chosen once the JVM has started."""
    savings = _SMALL_METHODS | {"spark.python.sql.dataFrameDebugging.enabled": "false"}
    if master.startswith("local"):
        # Nothing crosses a network, and packed blobs hardly compress.
        savings |= {f"spark.{data}.compress": "false" for data in ("shuffle", "broadcast", "rdd")}
        savings |= dict.fromkeys(("spark.shuffle.checksum.enabled", "spark.broadcast.checksum"), "false")
        savings["spark.task.maxDirectResultSize"] = "64m"
        # Or a task is dealt every other block, touches all rows, and replies with the whole vector.
        savings["spark.shuffle.reduceLocality.enabled"] = "false"
        # Workers then reuse their large arrays' memory, instead of faulting it in anew for each.
        savings["spark.executorEnv.MALLOC_MMAP_MAX_"] = "0"
        savings["spark.executorEnv.MALLOC_TRIM_THRESHOLD_"] = str(1 << 30)
        savings |= _FEW_LISTING_TASKS
    return savings


def own_properties(master: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """For a Spark that this process starts. The `chosen` ones come first."""
    properties = _savings(master) | {
        "spark.master": master,
        "spark.driver.memory": f"{max(1024, int(machine_memory() * _JVM_SHARE) >> 20)}m",
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": _JVM_OPTIONS,
        "spark.ui.showConsoleProgress": "false",
    }
    if master.startswith("local"):
        properties |= {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    if master.partition("[")[0] == "local" and not _ANY_METHODS.keys() & chosen.keys():
        properties |= _ANY_METHODS
    return properties | dict(chosen)


def submitted_savings(master: str | None) -> dict[str, str]:
    """Whatever was given to spark-submit stays as it is."""
    from pyspark import SparkConf

    from rankspark.spark.internals import jvm

    jvm()  # until it is reached, a SparkConf is empty
    given = dict(SparkConf().getAll())
    savings = _savings(master or given.get("spark.master", ""))
    return {name: value for name, value in savings.items() if name not in given}


def reading_session(spark: "SparkSession", chosen: Mapping[str, str | bool]) -> "SparkSession":
    """The session if it has `READING`, or else a copy that has: its owner's settings stay as they are.

    The user's `chosen` properties come before those.
    """
    from pyspark.errors import PySparkException

    from rankspark.spark import internals

    wanted = {name: str(chosen.get(name, value)) for name, value in READING.items()}
    if all(str(spark.conf.get(name, None)).lower() == value.lower() for name, value in wanted.items()):
        return spark
    quicker = _FEW_LISTING_TASKS if internals.is_local(spark) else {}
    try:
        return internals.with_properties(spark, quicker | wanted)
    except (AttributeError, PySparkException) as failure:
        raise SettingsError(
            "Reading by name through Spark Connect needs Spark 4.1, and a server that lets a session set how "
            f"files are read: {first_line(failure)}\nPass a DataFrame to rankspark.rank instead."
        ) from None


def compiled_apart(frame: "DataFrame") -> "DataFrame":
    """The same partitions, but the steps that follow get a generated method of their own, if size matters."""
    if _COMPILE_ALL in (frame.sparkSession.conf.get("spark.driver.extraJavaOptions", None) or ""):
        return frame
    return frame.coalesce(2**31 - 1)


def in_small_methods(frame: "DataFrame") -> "DataFrame":
    """The same frame, in a session that has a limit on the size of generated methods."""
    from rankspark.spark import internals

    spark = frame.sparkSession
    if not internals.is_classic(spark) or all(spark.conf.get(name, None) for name in _SMALL_METHODS):
        return frame
    return internals.moved_to(internals.with_properties(spark, _SMALL_METHODS), frame)
