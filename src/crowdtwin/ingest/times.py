"""Times as whole microseconds since the epoch, and their two written forms."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = 2**62

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def microseconds(seconds: float) -> int:
    return round(seconds * SECOND)


def to_datetime(time: int, timezone: tzinfo = UTC) -> datetime:
    return (_EPOCH + time * _MICROSECOND).astimezone(timezone)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def parse_time(text: str, timezone: tzinfo) -> int:
    """Read seconds since the epoch, or ISO 8601. A time without an offset is in `timezone`."""
    try:
        return microseconds(float(text))
    except ValueError:
        moment = datetime.fromisoformat(text)
        return from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=timezone))


@dataclass(frozen=True)
class TimeForm:
    """How times are written: as seconds, or with a `timezone` as ISO 8601 with an offset."""

    timezone: tzinfo | None = None

    def __call__(self, time: int) -> float | str:
        return time / SECOND if self.timezone is None else to_datetime(time, self.timezone).isoformat()
