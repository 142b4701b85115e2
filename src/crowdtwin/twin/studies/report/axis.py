"""The time axis that all of a report's charts share."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from crowdtwin.ingest.times import DAY, SECOND, from_datetime, to_datetime

_MAX_TICKS = 7
_DAY = DAY // SECOND
_STEPS = (
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    10_800,
    21_600,
    43_200,
    _DAY,
    2 * _DAY,
)
_LONG_STEPS = (7, 14, 28, 56, 91, 182, 364)  # days, in whole weeks
_MONDAY = datetime(1970, 1, 5)  # noqa: DTZ001 (on the wall clock)


@dataclass(frozen=True)
class TimeAxis:
    """Without a timezone, times are written as the seconds that the input gave."""

    start: int
    end: int
    timezone: tzinfo | None

    def share(self, time: int) -> float:
        return min(max((time - self.start) / (self.end - self.start), 0), 1)

    def moment(self, time: int) -> str:
        if self.timezone is None:
            return f"{time / SECOND:,.1f} s"
        return f"{to_datetime(time, self.timezone):%a %Y-%m-%d %H:%M:%S}"

    def ticks(self) -> Iterator[tuple[int, str]]:
        """Round times on the site's wall clock."""
        span = (self.end - self.start) / SECOND
        steps = (*_STEPS, *(days * _DAY for days in _LONG_STEPS))
        step = next((step for step in steps if span / step <= _MAX_TICKS), int(span / _MAX_TICKS))
        if self.timezone is None:
            for time in range(-(-self.start // (step * SECOND)) * step * SECOND, self.end, step * SECOND):
                yield time, f"{time // SECOND:,} s"
            return
        length, first = timedelta(seconds=step), to_datetime(self.start, self.timezone).replace(tzinfo=None)
        local = _MONDAY - (_MONDAY - first) // length * length
        while (time := from_datetime(local.replace(tzinfo=self.timezone))) < self.end:
            yield time, _label(local, step)
            local += length


def _label(local: datetime, step: int) -> str:
    if step >= _LONG_STEPS[-2] * _DAY:
        return f"{local:%b %Y}"
    if local.time() == datetime.min.time():
        return f"{local.day} {local:%b}"
    return f"{local:%H:%M}" if step >= 60 else f"{local:%H:%M:%S}"
