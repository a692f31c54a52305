"""Read observations once, into cached chunks, and count what they hold."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rankspark.blocks import classic
from rankspark.blocks.census import NEVER, Census, take_census
from rankspark.blocks.chunks import SCHEMA, pack
from rankspark.blocks.cluster import cached, gather
from rankspark.blocks.selection import Selection
from rankspark.breaking import with_pairs
from rankspark.ingest.observations import Observations
from rankspark.period import Period
from rankspark.settings.base import instant, microseconds
from rankspark.settings.ranking import LogSettings


@dataclass(frozen=True)
class Chunks:
    frame: DataFrame
    item_type: str
    is_long: bool


@dataclass(frozen=True)
class Log:
    """Chunks, the part of them that counts, and its census."""

    chunks: Chunks
    selection: Selection
    census: Census

    @classmethod
    def of(cls, chunks: Chunks, selection: Selection) -> "Log":
        census = Census()
        gather(
            chunks.frame, partial(take_census, selection=selection), census, classic.partitions(chunks.frame)
        )
        return cls(chunks, selection, census.result())

    def decayed(self, half_life: str | None, as_of: str | None) -> "Log":
        """Age runs from --as-of, or from the newest observation if that is later in the same day."""
        if not half_life:
            return self
        now = max(self.census.newest, instant(as_of) if as_of else NEVER)
        return replace(self, selection=replace(self.selection, half_life=microseconds(half_life), now=now))


def packed(
    observations: Observations,
    settings: LogSettings,
    cleanup: ExitStack,
    *,
    pairs: bool,
    circles: bool = False,
    versions: Mapping[str, int] | None = None,
) -> Chunks:
    """Chunks for this run alone or, given the files' `versions`, to be stored for later runs."""
    frame = with_pairs(observations, settings.breaking, settings.seed) if pairs else observations.frame
    if not circles:
        frame = frame.drop("circle")
    if versions is None:
        frame = frame.drop("event").withColumn("source", F.when(F.col("record").isNotNull(), F.col("source")))
    # Spark takes quadratic time to write a run of null arrays to Arrow.
    lists = [name for name, kind in frame.dtypes if kind.startswith("array")]
    frame = frame.withColumns({name: F.coalesce(name, F.array()) for name in lists})
    chunks = cached(
        classic.without_history(frame.mapInArrow(partial(pack, versions=versions), SCHEMA)), cleanup
    )
    return Chunks(chunks, observations.item_type, observations.spans_rows)


def survey(chunks: Chunks, settings: LogSettings, versions: frozenset[int] | None = None) -> Log:
    """The log within the settings' period. A window that ends at the newest observation must find it first."""
    period = Period.of(settings)
    log = Log.of(chunks, Selection(period.start, period.stop, versions=versions))
    if log.census.newest == NEVER or (window := Period.of(settings, log.census.newest)) == period:
        return log
    return Log.of(chunks, replace(log.selection, start=window.start))
