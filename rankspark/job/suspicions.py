"""Warn where a log was readable, but probably means something else.

Each warning names the flag that mends it.
"""

import shlex

import pyarrow as pa
import pyarrow.compute as pc

from rankspark.ingest.columns import SUMMARIES
from rankspark.job.items import Items
from rankspark.job.journal import Journal
from rankspark.job.reading import Log
from rankspark.settings.base import as_listed
from rankspark.settings.log import LogSettings

_ONE_BASED = 0.2
"""If places start at 1 in this share of the observations, a zero in the others is no first place."""
_UNMIRRORED, _TELLING_BUCKETS = 0.1, 30
"""With fewer different games than the second, chance may leave as small a share as the first.

Then none may be.
"""


def _as_points(log: Log, settings: LogSettings) -> str:
    if log.chunks.is_long:
        return f"--points {shlex.quote(settings.place or 'place')} instead of --place"
    return f"--points-columns {as_listed(settings.item_columns)} instead of --item-columns"


def _tell_of_places(log: Log, settings: LogSettings, journal: Journal) -> None:
    doubts = log.census.doubts
    if doubts.unlike_places > doubts.placed / 2:
        journal.warn(
            f"The places look like points: {doubts.unlike_places:,} of {doubts.placed:,} observations "
            "have no first "
            "place, or have fractions. As places, the lowest wins. "
            f"Use {_as_points(log, settings)}, and add --low-wins only if the lowest does win."
        )
    elif doubts.with_zero and doubts.from_one >= _ONE_BASED * doubts.placed:
        journal.warn(
            f"Places seem to start at 1, but {doubts.with_zero:,} of {doubts.placed:,} observations "
            "have a 0, which then wins. "
            "Add --absent 0 if it means that the item was not there, or --unranked 0 if it lost to "
            "the others."
        )
    if doubts.timed_points and not settings.low_wins:
        journal.warn(
            "The points are durations, and the longest wins. If the shortest should, add --low-wins."
        )


def _tell_of_mirrors(log: Log, settings: LogSettings, journal: Journal) -> None:
    census = log.census
    share, buckets = census.doubts.unmirrored
    if share == 0 or (share < _UNMIRRORED and buckets >= _TELLING_BUCKETS):
        journal.warn(
            f"{'Nearly every' if share else 'Every'} game has a twin with the sides swapped and the "
            "same result. "
            "Both count, so errors may be too small. If each game is listed from both sides, add --mirrored."
        )
    used = census.totals.rows - census.reasons.total()
    if settings.mirrored and (alone := used - census.reasons["mirrored"]) > 0:
        (journal.warn if alone > _UNMIRRORED * used else journal.note)(
            f"{alone:,} of {used:,} games are listed from one side only, and count once too. "
            "A game's two rows must agree on the result, and on any time, group and voter."
        )


def _tell_of_summaries(log: Log, settings: LogSettings, journal: Journal) -> None:
    if log.census.doubts.summaries:
        journal.warn(
            "A row that is called Total, Average or the like counts as one more event. "
            "If it sums up the others, leave it out with --where."
        )
    if not settings.event_columns or log.chunks.item_type != "string":
        return
    ids = Items.of(log).ids
    for name in ids.filter(pc.is_in(pc.utf8_lower(ids), pa.array(SUMMARIES))).unique().to_pylist():
        column = (settings.item or "item").replace("`", "``")
        condition = f'`{column}` != "{name}"'
        journal.warn(
            f"The row {name!r} is ranked as an item. If it sums up the others, "
            f"add --where {shlex.quote(condition)}"
        )


def tell_of_suspicions(log: Log, settings: LogSettings, journal: Journal) -> None:
    _tell_of_places(log, settings, journal)
    _tell_of_mirrors(log, settings, journal)
    _tell_of_summaries(log, settings, journal)
