"""How often a counter or a level sensor reports, and so when its silence is a fault.

A periodic sensor is silent after `_MISSED_REPORTS` periods, unless it is off at that hour on most days. One
that reports on change is silent after 1.5 times its longest silence at that time of the week.
The constants are chosen.
"""

from dataclasses import dataclass, field
from statistics import median_low

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, NEVER, SECOND

_MISSED_REPORTS = 6.5
_OVERDUE_REPORTS = 2.5  # after which a periodic sensor no longer counts as reporting
_MIN_SILENCE = MINUTE
_MIN_OVERDUE = 10 * SECOND
_QUIET = (30 * SECOND, 15 * MINUTE)  # bounds on how long a sensor without a period counts as reporting
LONG_WEEKEND = 4 * DAY  # allowed to a sensor that reports on change, until its week is known
_WEEK_KNOWN_AFTER = 15 * DAY
_MARGIN = 1.5  # on the longest usual silence
_MAX_DAYS = 35
_MAX_GAPS = 16
_MIN_NIGHT = 3 * HOUR
# Evenly spaced reports that prove a clock. People too come evenly for a while, as from a queue.
_EVEN_GAPS = 12
_EVEN_GAPS_IF_SUMMED = 3


@stored(
    first="first",
    last="last",
    period="period",
    allowed="allowed",
    lag="lag",
    closed_for="rested",
    downtime="excused",
    gaps="gaps",
    idle_gaps="idle_gaps",
    silences="silences",
)
@dataclass
class Cadence:
    """Times and lengths are in microseconds."""

    first: int = NEVER
    last: int = -NEVER  # when the latest report was measured
    period: int = 0  # between reports; 0 unless it reports by the clock
    allowed: int = 0  # the longest silence that would be ordinary now
    lag: int = 0  # of the latest report, on its way
    closed_for: int = 0  # of the present silence, while the door was shut
    downtime: int = 0  # of it, while the twin was down
    gaps: list[int] = field(default_factory=list)  # 0 before a single crossing
    idle_gaps: list[int] = field(default_factory=list)  # before reports that had no news
    silences: dict[int, tuple[int, int]] = field(default_factory=dict)  # by day: the longest's start, length

    @property
    def heard(self) -> bool:
        return self.first != NEVER

    @property
    def valid_until(self) -> int:
        """When its last report stops being current."""
        return self.last + self.lag + self.allowed + self.closed_for

    @property
    def fails_at(self) -> int:
        return self.valid_until + self.downtime if self.heard else NEVER

    @property
    def overdue_at(self) -> int:
        """When it stops counting as reporting, which is long before its silence is a fault."""
        if self.period:
            wait = max(round(_OVERDUE_REPORTS * self.period), _MIN_OVERDUE)
        else:
            wait = min(max(3 * max(self.gaps, default=0) or _QUIET[1] // 3, _QUIET[0]), _QUIET[1])
        return self.last + self.lag + wait

    def is_missed(self, now: int) -> bool:
        """Whether it is overdue by its clock, at an hour at which it usually reports."""
        is_expected = self.allowed <= max(_MISSED_REPORTS * self.period + 1, _MIN_SILENCE)
        return now > self.valid_until or (bool(self.period) and is_expected and now > self.overdue_at)

    def update(
        self, time: int, received: int, *, idle: bool, lone: bool = False, summed: bool = False
    ) -> None:
        """Record a report measured at `time`.

        An `idle` report has no news, so a clock probably sent it. A `lone` crossing says nothing of a clock.
        A `summed` report covers a whole interval.
        """
        if time <= self.last:
            return
        if self.heard:
            gap = time - self.last
            self.gaps = [*self.gaps, 0 if lone and not summed else gap][-_MAX_GAPS:]
            if idle and not self.downtime and not self._ends_night(gap):
                self.idle_gaps = [*self.idle_gaps, gap][-_MAX_GAPS:]
            self._record_silence(gap - self.downtime - self.closed_for)
        self.first = min(self.first, time)
        self.last = time
        self.lag = received - time
        self.closed_for = self.downtime = 0
        self.period = self._period(summed)
        self.allowed = self._allowed()

    def _ends_night(self, gap: int) -> bool:
        """Whether evenly spaced reports resume after hours off. The first may be idle, yet is no tick."""
        return gap > _MIN_NIGHT and len(self.gaps) == _MAX_GAPS and 0 < self._even_gap() < gap / _MAX_GAPS

    def _even_gap(self) -> int:
        """The gap that most recent reports have come at; 0 if there is none."""
        usual = median_low(self.gaps)
        even = sum(abs(gap - usual) <= usual / 10 for gap in self.gaps)
        return usual if usual >= SECOND and even >= 0.7 * len(self.gaps) else 0

    def _record_silence(self, length: int) -> None:
        day = self.last // DAY
        ordinary = _MISSED_REPORTS * self.period if self.period else 10 * MINUTE
        if length > max(ordinary, _MIN_SILENCE, self.silences.get(day, (0, 0))[1]):
            self.silences = {kept: each for kept, each in self.silences.items() if kept > day - _MAX_DAYS}
            self.silences[day] = (self.last, length)

    def _period(self, summed: bool) -> int:
        # One idle report may be a value that was sent again on reconnecting.
        if len(self.idle_gaps) > 1:
            # Reports with news come between the ticks and shorten gaps; the longest few may be outages.
            return sorted(self.idle_gaps)[(len(self.idle_gaps) - 1) * 3 // 4]
        omits_zeros = len(self.silences) >= max(2, (self.last - self.first) // (4 * DAY))
        needed = _EVEN_GAPS_IF_SUMMED if summed or self.idle_gaps else _EVEN_GAPS
        if len(self.gaps) < needed or omits_zeros:
            return 0
        return self._even_gap()

    def _allowed(self) -> int:
        if self.period:
            # It may be off at the same hour on most nights, whereas a weekly outage is a fault.
            nightly = self._silences_like_now(DAY, 2 * HOUR)
            days = min((self.last - self.first) // DAY, _MAX_DAYS)
            usual_max = median_low(nightly) if len(nightly) >= max(2, days / 3) else 0
            return round(max(_MISSED_REPORTS * self.period, _MARGIN * usual_max, _MIN_SILENCE))
        if self.last - self.first < _WEEK_KNOWN_AFTER:
            return LONG_WEEKEND
        return round(max(_MARGIN * max(self._silences_like_now(7 * DAY, DAY), default=0), HOUR))

    def _silences_like_now(self, cycle: int, within: int) -> list[int]:
        """The lengths of those that began within `within` of this time of the `cycle`."""
        return [
            length
            for start, length in self.silences.values()
            if (self.last - start + within) % cycle <= 2 * within
        ]
