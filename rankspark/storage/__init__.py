"""Files on this machine, on any filesystem that Spark can reach, and on S3 without Spark."""

from typing import TYPE_CHECKING

from rankspark.storage.base import Entry, Storage, for_spark, local_path, path_of, with_scheme
from rankspark.storage.hadoop import HadoopStorage, NoConnector, java_cause
from rankspark.storage.local import LocalStorage

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = [
    "Entry",
    "HadoopStorage",
    "LocalStorage",
    "Storage",
    "for_spark",
    "java_cause",
    "local_path",
    "path_of",
    "storage_at",
    "storage_without_spark",
    "with_scheme",
]


def storage_without_spark(location: str) -> tuple[Storage, str] | None:
    """The storage for a local or an s3:// location, and the location's path on it."""
    if location.startswith("s3://"):
        from rankspark.storage.s3 import S3Storage  # Arrow's filesystems are slow to import

        return S3Storage(location), location.rstrip("/")
    local = local_path(location)
    return None if local is None else (LocalStorage(), local)


def storage_at(location: str, spark: "SparkSession") -> tuple[Storage, str]:
    """The storage that Spark means by this location, and the location's path on it."""
    hadoop = HadoopStorage(spark)
    try:
        qualified = hadoop.qualified(location)
    except NoConnector:
        if own := storage_without_spark(location):
            return own
        raise
    local = local_path(qualified)
    return (hadoop, qualified) if local is None else (LocalStorage(), local)
