"""Open an --output folder for reading, with Spark only where nothing else can reach it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import pyarrow as pa

from rankspark.errors import InputError, RanksparkError
from rankspark.publish.store import Store
from rankspark.run import Run
from rankspark.session import is_submitted, spark_session
from rankspark.settings.base import SparkSettings
from rankspark.storage import LocalStorage, local_path, storage_at

_SUGGESTED_RUNS = 5


@contextmanager
def _store_at(location: str, settings: SparkSettings) -> Iterator[Store]:
    if (local := local_path(location)) is not None and not is_submitted():
        yield Store(LocalStorage(), local)
        return
    with spark_session(settings) as spark:
        yield Store(*storage_at(location, spark))


def _latest(store: Store, location: str) -> Run:
    if (run := store.latest()) is None:
        raise InputError(
            f"{location} holds no whole run. Publish one with: rankspark rank INPUT --output DIR"
        )
    if trouble := store.pointer_trouble(run):
        logging.getLogger("rankspark").warning("%s", trouble)
    return run


def _named(store: Store, location: str, name: str) -> Run:
    if run := store.record(name):
        return run
    newest = ", ".join(run.run for run in islice(store.newest(), _SUGGESTED_RUNS))
    hint = f"The newest are: {newest}." if newest else "It holds none at all."
    raise InputError(f"{location} holds no whole run called {name!r}. {hint}")


@contextmanager
def latest_run(location: str, settings: SparkSettings, run: str | None = None) -> Iterator[tuple[Store, Run]]:
    """The folder and its latest run, or the run with the given id."""
    with _store_at(location, settings) as store:
        try:
            yield store, _latest(store, location) if run is None else _named(store, location, run)
        except RanksparkError:
            raise
        except (OSError, ValueError, pa.ArrowException) as failure:
            which = "The latest run" if run is None else f"Run {run}"
            raise InputError(f"{which} in {location} cannot be read: {failure}") from None
