"""History: the board as of the end of each period, from one read of the log."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from rankspark.blocks.census import Census, Censuses, take_censuses
from rankspark.blocks.held import fetched
from rankspark.blocks.numbering import Numbering
from rankspark.errors import InputError, RanksparkError, SettingsError
from rankspark.job.accounting import check_rows
from rankspark.job.curation import Curation
from rankspark.job.fit import Fit
from rankspark.job.items import Items
from rankspark.job.journal import Journal
from rankspark.job.outcome import Outcome
from rankspark.job.pipeline import read_log, suited_to
from rankspark.job.reading import Log
from rankspark.job.sources import Source
from rankspark.limits import MAX_HISTORY_ROWS, MAX_PERIODS
from rankspark.numerics.methods import METHODS
from rankspark.numerics.sweeps import Floats
from rankspark.period import Period, as_datetime, period_ends
from rankspark.results import Results
from rankspark.settings.using import HistorySettings

_HELD_ROWS = 1_000_000
"""A log of so few rows and entries comes to the driver, where a period then costs no Spark job."""


@dataclass(frozen=True)
class Boards:
    rows: pa.Table
    """`as_of`, then the board's columns: every item of every period, oldest first."""
    last: Results


def _periods(log: Log, settings: HistorySettings) -> list[HistorySettings]:
    """Those of the run that each period equals."""
    first, last = (as_datetime(moment).date() for moment in (log.census.oldest, log.census.newest))
    ends = period_ends(
        settings.every, first, date.fromisoformat(settings.as_of[:10]) if settings.as_of else last
    )
    if len(ends) > MAX_PERIODS or len(ends) * len(log.census.items) > MAX_HISTORY_ROWS:
        raise SettingsError(
            f"--every {settings.every} makes {len(ends):,} periods of up to {len(log.census.items):,} "
            "items. The limits are "
            f"{MAX_PERIODS:,} periods and {MAX_HISTORY_ROWS:,} rows.\nUse longer periods, or --since."
        )
    moments = [*map(date.isoformat, ends[:-1]), settings.as_of or ends[-1].isoformat()]
    return [settings.model_copy(update={"as_of": moment}) for moment in moments]


def _logs(log: Log, periods: Sequence[Period]) -> Iterator[Log]:
    """One pass counts every stretch between two of the periods' ends, and a period sums its stretches."""
    starts = np.unique([(period.start, period.stop) for period in periods])
    of_stretch = log.chunks.totalled(
        partial(take_censuses, selection=log.selection, starts=starts), Censuses()
    )
    summed, covered = Census(), range(0)
    for period in periods:
        wanted = range(*np.searchsorted(starts, [period.start, period.stop]))
        census, added = Census(), wanted
        if covered and covered.start == wanted.start:
            census.add(summed)
            added = range(covered.stop, wanted.stop)
        for stretch in filter(of_stretch.__contains__, added):
            census.add(of_stretch[stretch])
        summed, covered = census.result(), wanted
        yield Log(log.chunks, replace(log.selection, start=period.start, stop=period.stop), summed)


class _Fitter:
    """Fits one period after another, each from the scores of the last."""

    def __init__(self, curation: Curation) -> None:
        self._curation = curation
        self._last: tuple[Numbering, Floats] | None = None
        self._linked_items = 0
        """How many the last period had, if each of its groups was one component."""

    def results(self, log: Log, settings: HistorySettings, journal: Journal, *, is_last: bool) -> Results:
        items, start = Items.of(log), None
        anchors = items.anchors(self._curation.resolved(settings.anchor))
        if self._last:
            start = np.append(self._last[1], 0)[self._last[0](items.keys)]
        with ExitStack() as cleanup:
            fit = Fit(
                log.decayed(settings.half_life, settings.as_of),
                items,
                METHODS[settings.method],
                settings,
                cleanup,
                # Without a window, a period holds all of the last one's links.
                is_linked=not settings.window and len(items) == self._linked_items,
            )
            fitted = fit.solve(settings.prior, journal, start)
            self._linked_items = len(items) if len(fit.components) == len(items.groups) else 0
            self._last = items.numbering, fitted.solution.scores[: len(items)]
            outcome = Outcome(fit, fitted, self._curation, anchors, settings, journal)
            if is_last:
                outcome.review()
            return outcome.results(outcome.rows())


def boards_by_period(
    spark: SparkSession,
    source: Source,
    settings: HistorySettings,
    journal: Journal,
    item_table: DataFrame | None = None,
) -> Boards:
    """`source` must read the log without --window. A period that has no board is left out, with a warning."""
    curation = Curation.read(spark, settings.items if item_table is None else item_table, settings.group_by)
    with ExitStack() as cleanup:
        log = curation.merged(read_log(source, settings, journal, cleanup), journal)
        check_rows(log, settings, journal)
        Items.of(log).anchors(curation.resolved(settings.anchor))
        totals, periods = log.census.totals, _periods(log, suited_to(log, settings))
        if not log.chunks.held and max(totals.rows + totals.outside, totals.counted_entries) <= _HELD_ROWS:
            log = replace(log, chunks=replace(log.chunks, held=fetched(log.chunks.frame)))
        fitter, tables, failures, results = _Fitter(curation), [], [], None
        with journal.stage("periods"):
            for own, part in zip(periods, _logs(log, [Period.of(own) for own in periods]), strict=True):
                day = date.fromisoformat(str(own.as_of)[:10])
                logging.getLogger("rankspark").debug("as of %s", day)
                try:
                    if not part.census.tables:
                        raise InputError("The log is empty in this period.")
                    results = fitter.results(
                        part,
                        own,
                        journal if own is periods[-1] else Journal(is_quiet=True),
                        is_last=own is periods[-1],
                    )
                except RanksparkError as failure:
                    failures.append((day, failure))
                else:
                    tables.append(results.scores.add_column(0, "as_of", pa.repeat(day, len(results.scores))))
    if results is None:
        raise failures[-1][1]
    if failures:
        day, cause = failures[-1]
        journal.warn(
            f"{len(failures):,} of {len(periods):,} periods have no board. As of {day}: "
            f"{str(cause).splitlines()[0]}"
        )
    return Boards(pa.concat_tables(tables), results)
