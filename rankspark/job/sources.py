"""Where a log comes from: a DataFrame, catalog tables or files."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from rankspark.errors import InputError
from rankspark.ingest.columns import find_roles
from rankspark.ingest.files import LogFile, list_files, within
from rankspark.ingest.observations import Observations, observations_of
from rankspark.ingest.optional import CLOCK_SLACK
from rankspark.ingest.tables import FileReader, stacked
from rankspark.job.journal import Journal
from rankspark.job.reading import Chunks, Log, packed, survey
from rankspark.period import Period
from rankspark.publish.store import Store
from rankspark.settings.base import DAY
from rankspark.settings.log import LogSettings
from rankspark.settings.ranking import EvaluateCommand, RankCommand
from rankspark.storage import HadoopStorage

_LONGEST_EVENT = 7 * DAY


@dataclass(frozen=True)
class Packing:
    """What the later stages need in the chunks."""

    journal: Journal
    cleanup: ExitStack
    pairs: bool
    circles: bool = False

    def of(
        self, observations: Observations, settings: LogSettings, versions: Mapping[str, int] | None = None
    ) -> Chunks:
        return packed(
            observations, settings, self.cleanup, pairs=self.pairs, circles=self.circles, versions=versions
        )


class Source:
    is_incremental = False

    def read(self, packing: Packing, store: Store | None) -> Log:
        raise NotImplementedError

    def distrust_state(self) -> bool:
        """Whether the log came in part from stored state, which the next `read` will then do without."""
        return False

    def save_state(self, store: Store, run: str) -> None:
        """Keep what a later run can use instead of reading the log again."""


@dataclass
class FrameSource(Source):
    frame: DataFrame
    settings: LogSettings

    def read(self, packing: Packing, store: Store | None) -> Log:
        observations = observations_of(
            self.frame, self.settings, packing.journal.now, period=Period.of(self.settings)
        )
        return survey(packing.of(observations, self.settings), self.settings)


def catalog_source(spark: SparkSession, settings: RankCommand | EvaluateCommand) -> Source:
    try:
        return FrameSource(stacked([spark.table(name) for name in settings.input]), settings)
    except AnalysisException as failure:
        raise InputError(f"The table cannot be read: {str(failure).splitlines()[0]}") from None


@dataclass
class FileSource(Source):
    spark: SparkSession
    settings: RankCommand | EvaluateCommand

    def read(self, packing: Packing, store: Store | None) -> Log:
        settings = self.settings
        files = list_files(
            HadoopStorage(self.spark), settings.input, settings.format, getattr(settings, "output", None)
        )
        if (
            not settings.time or settings.unlisted == "last"
        ):  # there, any row can add an item to all the others
            return self._read(files, packing, store)
        # A window ends at the newest observation, which should be in the newest partition.
        days = [day for file in files if (day := file.day(settings.time)) is not None]
        expected = Period.of(
            settings, max((day for day in days if day <= packing.journal.now + CLOCK_SLACK), default=None)
        )
        needed = self._within(files, expected)
        log = self._read(needed, packing, store)
        if log.selection.start < expected.start and len(needed) < len(files):
            needed = self._within(files, Period(log.selection.start, log.selection.stop))
            log = self._read(needed, packing, store)
        if len(needed) < len(files):
            packing.journal.note(
                f"Left {len(files) - len(needed):,} of {len(files):,} files unread, outside the period."
            )
        return log

    def _within(self, files: Sequence[LogFile], period: Period) -> list[LogFile]:
        """A long log keeps a margin, because an event's rows may lie in several days' partitions."""
        column = str(self.settings.time)
        needed = within(files, column, period, 0)
        if len(needed) < len(files):
            sample = self.observations(needed[-1:] or files[-1:], 0)
            if sample is None or sample.spans_rows:
                needed = within(files, column, period, _LONGEST_EVENT)
        return needed or [files[-1]]

    def _read(self, files: Sequence[LogFile], packing: Packing, store: Store | None) -> Log:
        if (observations := self.observations(files, packing.journal.now, Period.of(self.settings))) is None:
            raise empty_files(self.settings)
        return survey(packing.of(observations, self.settings), self.settings)

    def observations(
        self, files: Sequence[LogFile], now: int, period: Period | None = None
    ) -> Observations | None:
        """None if the files hold no rows."""
        settings = self.settings
        reader = FileReader(
            self.spark, HadoopStorage(self.spark), settings, partial(find_roles, settings=settings)
        )
        if (table := reader.read(files)) is None:
            return None
        if table.is_counted:
            settings = settings.model_copy(update={"count": "count"})
        return observations_of(table.frame, settings, now, table.known_items, period)


def empty_files(settings: RankCommand | EvaluateCommand) -> InputError:
    return InputError(f"The log is empty: {', '.join(settings.input)} holds no data. Check the path.")
