"""Open an --output folder for reading, with Spark only where nothing else can reach it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from rankspark.errors import InputError
from rankspark.publish.store import Store
from rankspark.run import Run
from rankspark.session import is_submitted, spark_session
from rankspark.settings.base import SparkSettings
from rankspark.storage import LocalStorage, local_path, storage_at


@contextmanager
def _store_at(location: str, settings: SparkSettings) -> Iterator[Store]:
    if (local := local_path(location)) is not None and not is_submitted():
        yield Store(LocalStorage(), local)
        return
    with spark_session(settings) as spark:
        yield Store(*storage_at(location, spark))


@contextmanager
def latest_run(location: str, settings: SparkSettings) -> Iterator[tuple[Store, Run]]:
    with _store_at(location, settings) as store:
        try:
            if (run := store.latest()) is None:
                raise InputError(
                    f"{location} holds no whole run. Publish one with: rankspark rank INPUT --output DIR"
                )
            if trouble := store.pointer_trouble(run):
                logging.getLogger("rankspark").warning("%s", trouble)
            yield store, run
        except (OSError, ValueError, pa.ArrowException) as failure:
            raise InputError(f"The latest run in {location} cannot be read: {failure}") from None
