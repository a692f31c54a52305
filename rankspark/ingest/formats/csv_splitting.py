"""Large CSV files that several tasks may read. As a rule only one may, since a quoted cell can span lines."""

import math
from collections.abc import Mapping

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from rankspark.ingest.formats.csv import Delimited
from rankspark.ingest.listing.files import LogFile
from rankspark.spark import internals
from rankspark.storage import for_spark, path_of

_WORTH_SPLITTING_BYTES = 32 << 20
_SPLIT_SLOWDOWN = 1.5
"""A file that is split is searched first, and Spark parses single lines more slowly than a stream."""
_TASK_BYTES = 120 << 20
"""A little under Spark's most."""
_FEWEST_TASKS = "spark.sql.files.minPartitionNum"


def splittable(spark: SparkSession, dialects: Mapping[LogFile, Delimited]) -> set[LogFile]:
    """Of files in UTF-8, those that would hold up the others. The search for open quotes parses nothing."""
    fair_share = sum(file.size for file in dialects) / internals.cores(spark)
    large = {
        file: dialect
        for file, dialect in dialects.items()
        if file.size > max(_WORTH_SPLITTING_BYTES, _SPLIT_SLOWDOWN * fair_share)
        and file.is_unpacked
        and dialect.line_end == "\n"
        and ":" not in file.name
    }
    spanning: set[str] = set()
    for dialect in {dialect.delimiter: dialect for dialect in large.values()}.values():
        paths = [for_spark(file.path) for file, its in large.items() if its.delimiter == dialect.delimiter]
        lines = spark.read.text(paths, lineSep="\n").where(dialect.may_span_lines(F.col("value")))
        spanning |= {path_of(uri) for [uri] in lines.select("_metadata.file_path").distinct().collect()}
    return {file for file in large if file.path not in spanning}


def with_even_tasks(spark: SparkSession, size: int) -> SparkSession:
    """A session that gives each core an equal share of these bytes, so that none idles at the end."""
    cores = internals.cores(spark)
    if size <= cores * _TASK_BYTES or not internals.is_classic(spark) or spark.conf.get(_FEWEST_TASKS, None):
        return spark
    return internals.with_properties(
        spark, {_FEWEST_TASKS: str(cores * math.ceil(size / _TASK_BYTES / cores))}
    )
