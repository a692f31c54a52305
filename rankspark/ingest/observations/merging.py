"""Millions of votes among a few items hold few distinct rows. Counting those first spares all later work."""

from pyspark.sql import functions as F
from pyspark.sql import types as T

from rankspark.ingest.columns.rows import Rows

_SAMPLED_ROWS = 20_000
_MOST_DISTINCT = 0.8
"""A sample this repetitive suggests under 50,000 distinct rows, which Spark counts in its fastest table."""


def merge_if_repetitive(rows: Rows) -> bool:
    """If the first rows of a large log often repeat, merge identical rows and add their number, `copies`."""
    kinds = [rows.kinds[name] for name in rows.roles.used]
    is_flat = all(isinstance(kind, T.AtomicType) for kind in kinds)
    if not is_flat or not rows.is_large:
        return False
    cells = (f"c{position}" for position in range(len(kinds)))
    sample = rows.frame.select(F.xxhash64(*cells)).take(_SAMPLED_ROWS)
    if len(set(sample)) >= _MOST_DISTINCT * len(sample):
        return False
    merged = rows.frame.groupBy(rows.frame.columns).agg(F.count("*").alias("copies"))
    rows.frame = merged.withColumn("rows", F.col("rows") * F.col("copies"))
    return True
