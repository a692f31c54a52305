"""One read of a log, as the datasets of many periods."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np

from rankspark.core.errors import SettingsError
from rankspark.core.limits import MAX_HISTORY_ROWS, MAX_PERIODS
from rankspark.core.time import as_datetime
from rankspark.core.typing import Ints
from rankspark.dataset.dataset import Dataset
from rankspark.dataset.stats import DatasetStats, StatsBySelection, compute_stats_by_selection
from rankspark.settings.period import Period, period_ends
from rankspark.spark.reduce import collect_batches

_DRIVER_ROWS = 1_000_000
"""A log of so few rows and entries comes to the driver, where a period then costs no Spark job."""


def list_period_ends(dataset: Dataset, every: str, as_of: str | None) -> list[str]:
    """Each as an --as-of."""
    first, last = (as_datetime(moment).date() for moment in (dataset.stats.oldest, dataset.stats.newest))
    ends = period_ends(every, first, date.fromisoformat(as_of[:10]) if as_of else last)
    if len(ends) > MAX_PERIODS or len(ends) * len(dataset.stats.items) > MAX_HISTORY_ROWS:
        raise SettingsError(
            f"--every {every} makes {len(ends):,} periods of up to {len(dataset.stats.items):,} items. "
            f"The limits are {MAX_PERIODS:,} periods and {MAX_HISTORY_ROWS:,} rows.\n"
            "Use longer periods, or --since."
        )
    return [*map(date.isoformat, ends[:-1]), as_of or ends[-1].isoformat()]


def stretch_starts(periods: Sequence[Period]) -> Ints:
    """A stretch runs from one time at which a period starts or stops to the next."""
    return np.unique([(period.start, period.stop) for period in periods])


def datasets_by_period(dataset: Dataset, periods: Sequence[Period]) -> Iterator[Dataset]:
    """One pass counts every stretch, and a period sums its stretches."""
    starts = stretch_starts(periods)
    of_stretch = dataset.chunks.reduce(
        partial(compute_stats_by_selection, selection=dataset.selection, starts=starts), StatsBySelection()
    )
    summed, covered = DatasetStats(), range(0)
    for period in periods:
        wanted = range(*np.searchsorted(starts, [period.start, period.stop]))
        stats, added = DatasetStats(), wanted
        if covered and covered.start == wanted.start:
            stats.add(summed)
            added = range(covered.stop, wanted.stop)
        for stretch in filter(of_stretch.__contains__, added):
            stats.add(of_stretch[stretch])
        summed, covered = stats.result(), wanted
        yield Dataset(
            dataset.chunks, replace(dataset.selection, start=period.start, stop=period.stop), summed
        )


def collect_if_small(dataset: Dataset) -> Dataset:
    totals, chunks = dataset.stats.totals, dataset.chunks
    if chunks.on_driver or max(totals.rows + totals.outside, totals.counted_entries) > _DRIVER_ROWS:
        return dataset
    return replace(dataset, chunks=replace(chunks, on_driver=collect_batches(chunks.frame)))
