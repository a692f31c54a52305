"""Where a log comes from: a DataFrame, tables or files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from pyspark.sql import DataFrame, SparkSession

from rankspark.errors import InputError
from rankspark.ingest.columns import find_roles
from rankspark.ingest.files import LogFile, are_small, list_files, within
from rankspark.ingest.observations import Observations, observations_of
from rankspark.ingest.optional import CLOCK_SLACK
from rankspark.ingest.rows import READER_COLUMNS
from rankspark.ingest.table_folders import partition_keys
from rankspark.ingest.tables import FileReader, Table, schemas_of
from rankspark.job.packing import LONGEST_EVENT, Packing, Source
from rankspark.job.reading import Log, survey
from rankspark.job.table_source import TableSource, catalog_source
from rankspark.period import Period
from rankspark.publish.store import Store
from rankspark.session import reading_session
from rankspark.settings.log import LogSettings
from rankspark.settings.ranking import EvaluateCommand, RankCommand
from rankspark.storage import HadoopStorage

__all__ = ["FileSource", "FrameSource", "Packing", "Source", "catalog_source", "empty_files"]


@dataclass
class FrameSource(Source):
    frame: DataFrame
    settings: LogSettings

    def read(self, packing: Packing, store: Store | None) -> Log:
        observations = observations_of(
            self.frame,
            self.settings,
            packing.journal.now,
            period=Period.of(self.settings),
            proves_dates=packing.proves_dates,
        )
        return survey(packing.of(observations, self.settings), self.settings)


@dataclass
class FileSource(Source):
    spark: SparkSession
    settings: RankCommand | EvaluateCommand

    def __post_init__(self) -> None:
        self.spark = reading_session(self.spark, self.settings.spark_conf)

    @cached_property
    def _reader(self) -> FileReader:
        roles_of = partial(find_roles, settings=self.settings)
        return FileReader(self.spark, HadoopStorage(self.spark), self.settings, roles_of)

    def read(self, packing: Packing, store: Store | None) -> Log:
        settings, output = self.settings, getattr(self.settings, "output", None)
        files = list_files(
            self._reader.storage,
            settings.input,
            settings.format,
            output,
            lambda told: packing.caution([told]),
        )
        if any(file.is_table for file in files):
            return self._tables(files, packing).read(packing, store)
        if not settings.time or settings.unlisted == "last":  # there, any row can add an item to the others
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

    def _tables(self, files: Sequence[LogFile], packing: Packing) -> TableSource:
        if self.is_incremental:
            packing.journal.note("Kept no state: a table is read by its own source, within the period.")
        parts = self._reader.open(files)
        keys = [
            key for file in files if file.is_table for key in partition_keys(self._reader.storage, file.path)
        ]
        agreement = self._reader.agree(files, schemas_of(parts))
        return TableSource([part.frame for part in parts], agreement, keys, self.settings)

    def _within(self, files: Sequence[LogFile], period: Period) -> list[LogFile]:
        column = str(self.settings.time)
        needed = within(files, column, period, 0)
        if len(needed) < len(files) and self._may_be_long((needed or files)[-1]):
            needed = within(files, column, period, LONGEST_EVENT)
        return needed or [files[-1]]

    def _may_be_long(self, sample: LogFile) -> bool:
        names = [name for part in self._reader.open([sample]) for name in part.frame.columns]
        try:
            return find_roles([name for name in names if name not in READER_COLUMNS], self.settings).is_long
        except InputError:  # the other files may have the columns that this one lacks
            return True

    def _read(self, files: Sequence[LogFile], packing: Packing, store: Store | None) -> Log:
        if (table := self._reader.read(files)) is None:
            raise empty_files(self.settings)
        packing.caution(table.cautions)
        observations = self._observed(table, packing, Period.of(self.settings))
        settings = self.settings
        named = table.frame.columns if settings.item_columns or settings.points_columns else table.known_items
        return survey(packing.of(observations, settings, is_small=are_small(files, named)), settings)

    def _observed(self, table: Table, packing: Packing, period: Period | None = None) -> Observations:
        return observations_in(
            table, self.settings, packing.journal.now, period, proves_dates=packing.proves_dates
        )


def observations_in(
    table: Table, settings: LogSettings, now: int, period: Period | None = None, *, proves_dates: bool = False
) -> Observations:
    if table.is_counted:
        settings = settings.model_copy(update={"count": "count"})
    return observations_of(table.frame, settings, now, table.known_items, period, proves_dates=proves_dates)


def empty_files(settings: RankCommand | EvaluateCommand) -> InputError:
    return InputError(f"The log is empty: {', '.join(settings.input)} holds no data. Check the path.")
