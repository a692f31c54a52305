"""Times as whole microseconds since 1970, in UTC."""

from datetime import UTC, datetime, timedelta

DAY = 86_400_000_000
"""Times are held as microseconds since 1970, in UTC."""


def instant(moment: str | datetime) -> int:
    parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    since_epoch = parsed.replace(tzinfo=parsed.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return since_epoch // timedelta(microseconds=1)


def as_datetime(moment: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=moment)


def as_of_stop(as_of: str) -> int:
    """The first moment that --as-of leaves out. A date includes its whole day."""
    return instant(as_of) + (1 if "T" in as_of else DAY)
