"""The stretch of time that a board covers."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import numpy as np

from rankspark.settings.base import DAY, instant, microseconds
from rankspark.settings.log import LogSettings

_FOREVER = 2**62


def as_datetime(moment: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=moment)


def as_of_stop(as_of: str) -> int:
    """The first moment that --as-of leaves out. A date includes its whole day."""
    return instant(as_of) + (1 if "T" in as_of else DAY)


@dataclass(frozen=True)
class Period:
    """Microseconds since 1970, from `start` up to but not including `stop`."""

    start: int = -_FOREVER
    stop: int = _FOREVER

    @classmethod
    def of(cls, settings: LogSettings, newest: int | None = None) -> "Period":
        """Without --as-of, a window ends at the `newest` observation, and is left open if that is unknown."""
        start = instant(settings.since) if settings.since else -_FOREVER
        stop = as_of_stop(settings.as_of) if settings.as_of else _FOREVER
        if settings.window:
            length = microseconds(settings.window)
            in_days = not settings.window.lower().endswith("h")
            if in_days:
                length = max(1, round(length / DAY)) * DAY
            if settings.as_of:
                start = max(start, stop - length)
            elif newest is not None:
                start = max(start, ((newest // DAY + 1) * DAY if in_days else newest + 1) - length)
        return cls(start, stop)

    def __bool__(self) -> bool:
        return self != Period()


def period_ends(every: str, first: date, last: date) -> list[date]:
    """The last day of each period from that of `first` on, and then `last`.

    Years and months are the calendar's, and weeks end on Sunday. So a longer log has the same periods.
    """
    count, unit = int(every[:-1]), every[-1]
    step, length, origin = {
        "y": ("M", 12 * count, "0000-01"),
        "m": ("M", count, "0000-01"),
        "w": ("D", 7 * count, "1970-01-05"),
        "d": ("D", count, "1970-01-01"),
    }[unit]
    zero, low, high = np.array([origin, first, last], f"datetime64[{step}]").astype(np.int64)
    starts = np.arange(low + length - (low - zero) % length, high + 1, length)
    return [*(starts.astype(f"datetime64[{step}]").astype("datetime64[D]") - 1).tolist(), last]
