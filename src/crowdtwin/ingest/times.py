"""Times as whole microseconds since the epoch, and their two written forms."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from crowdtwin.base.times import DAY as DAY
from crowdtwin.base.times import HOUR as HOUR
from crowdtwin.base.times import MINUTE as MINUTE
from crowdtwin.base.times import NEVER as NEVER
from crowdtwin.base.times import SECOND as SECOND
from crowdtwin.ingest.dates import DateOrder, read_date
from crowdtwin.ingest.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MIN_INTERVAL = 0.001  # s
_MAX_INTERVAL = 366 * 86_400  # s
_MIN_SECONDS = -2_208_988_800  # the year 1900
_MAX_SECONDS = 7_258_118_400  # the year 2200


def microseconds(seconds: float) -> int:
    return round(seconds * SECOND)


def check_interval(every: float) -> None:
    """Raise InputError unless rows can be written `every` seconds."""
    if not _MIN_INTERVAL <= every <= _MAX_INTERVAL:
        raise InputError(f"every is {every:g} s: give {_MIN_INTERVAL} s to a year")


def to_datetime(time: int, timezone: tzinfo = UTC) -> datetime:
    return (_EPOCH + time * _MICROSECOND).astimezone(timezone)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def parse_time(text: str, timezone: tzinfo) -> int:
    """Read seconds since the epoch, or a date and time. One without an offset is in `timezone`."""
    return TimeReader(timezone)(text)


class TimeReader:
    """Reads the times of one file or message, and notes how they were written. Raises ValueError."""

    def __init__(self, timezone: tzinfo, date_order: Callable[[], DateOrder | None] = lambda: None) -> None:
        self._timezone = timezone
        self._date_order = date_order
        self.form = TimeForm()
        # Local times of the hour that is repeated when clocks go back: the first reading, and the second.
        self.repeated: dict[int, int] = {}

    def __call__(self, text: str) -> int:
        try:
            seconds = float(text.replace(",", "."))
        except ValueError:
            return self.place(read_date(text, self._date_order))
        if not _MIN_SECONDS <= seconds < _MAX_SECONDS:
            raise ValueError("give seconds since 1970 (not milliseconds), or ISO 8601")
        return microseconds(seconds)

    def place(self, moment: datetime) -> int:
        """The time of a date and a time of day, with or without an offset."""
        placed = moment if moment.tzinfo else moment.replace(tzinfo=self._timezone)
        time = from_datetime(placed)
        again = from_datetime(placed.replace(fold=1))
        if not _MIN_SECONDS <= time / SECOND < _MAX_SECONDS:
            raise ValueError("give a date between 1900 and 2200")
        if again > time:
            self.repeated[time] = again
        self.form = TimeForm(self._timezone)
        return time


@dataclass(frozen=True)
class TimeForm:
    """How times are written: as seconds, or with a `timezone` as ISO 8601 with an offset."""

    timezone: tzinfo | None = None

    def __call__(self, time: int) -> float | str:
        return time / SECOND if self.timezone is None else to_datetime(time, self.timezone).isoformat()
