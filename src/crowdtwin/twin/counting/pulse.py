"""When a sensor's silence stops being its habit."""

from dataclasses import dataclass, field
from statistics import median_low

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, NEVER, SECOND

_MISSED_REPORTS = 6.5  # in a row, before a sensor that reports by the clock is silent
_SHORTEST_SILENCE = MINUTE
_LONG_WEEKEND = 4 * DAY  # allowed to a sensor that reports on change, until its week is known
_KNOWN_AFTER = 15 * DAY
_MARGIN = 1.5  # on the longest habitual silence
_DAYS_KEPT = 35
_GAPS_KEPT = 16


@stored(
    first="first",
    last="last",
    period="period",
    allowed="allowed",
    lag="lag",
    rested="rested",
    excused="excused",
    gaps="gaps",
    idle_gaps="idle_gaps",
    silences="silences",
)
@dataclass
class Pulse:
    """Some sensors report by the clock, and others only when somebody passes."""

    first: int = NEVER
    last: int = -NEVER
    period: int = 0  # between reports; 0 unless it reports by the clock
    allowed: int = 0  # the longest silence that would be ordinary now
    lag: int = 0  # of the last report, on its way
    rested: int = 0  # of the present silence, while the door was shut
    excused: int = 0  # of it, while the twin was down
    gaps: list[int] = field(default_factory=list)
    idle_gaps: list[int] = field(default_factory=list)  # before reports that had no news
    silences: dict[int, tuple[int, int]] = field(
        default_factory=dict
    )  # by day: start and length of the longest

    @property
    def heard(self) -> bool:
        return self.first != NEVER

    @property
    def lapses_at(self) -> int:
        """When its last report stops standing for the present."""
        return self.last + self.lag + self.allowed + self.rested

    @property
    def fails_at(self) -> int:
        return self.lapses_at + self.excused if self.heard else NEVER

    def hear(self, time: int, received: int, *, idle: bool, lone: bool = False) -> None:
        """An `idle` report has no news, so a clock sent it. A `lone` crossing says nothing of a clock."""
        if time <= self.last:
            return
        if self.heard:
            gap = time - self.last
            self.gaps = [*self.gaps, 0 if lone else gap][-_GAPS_KEPT:]
            if idle and not self.excused:
                self.idle_gaps = [*self.idle_gaps, gap][-_GAPS_KEPT:]
            self._note_silence(gap - self.excused - self.rested)
        self.first, self.last, self.lag = min(self.first, time), time, received - time
        self.rested = self.excused = 0
        self.period = self._period()
        self.allowed = self._allowed()

    def _note_silence(self, length: int) -> None:
        day = self.last // DAY
        ordinary = _MISSED_REPORTS * self.period if self.period else 10 * MINUTE
        if length > max(ordinary, _SHORTEST_SILENCE, self.silences.get(day, (0, 0))[1]):
            self.silences = {kept: each for kept, each in self.silences.items() if kept > day - _DAYS_KEPT}
            self.silences[day] = (self.last, length)

    def _period(self) -> int:
        if self.idle_gaps:
            # Reports with news come between the ticks and shorten gaps; the longest few may be outages.
            return sorted(self.idle_gaps)[(len(self.idle_gaps) - 1) * 3 // 4]
        leaves_out_zeros = len(self.silences) >= max(2, (self.last - self.first) // (4 * DAY))
        if len(self.gaps) < 3 or leaves_out_zeros:
            return 0
        usual = median_low(self.gaps)
        even = sum(abs(gap - usual) <= usual / 10 for gap in self.gaps)
        return usual if usual >= SECOND and even >= 0.7 * len(self.gaps) else 0

    def _allowed(self) -> int:
        if self.period:
            # It may sleep at the same hour on most nights. A weekly outage is no habit.
            nightly = [length for start, length in self.silences.values() if self._like(start, DAY, 2 * HOUR)]
            days = min((self.last - self.first) // DAY, _DAYS_KEPT)
            habit = median_low(nightly) if len(nightly) >= max(2, days / 3) else 0
            return round(max(_MISSED_REPORTS * self.period, _MARGIN * habit, _SHORTEST_SILENCE))
        if self.last - self.first < _KNOWN_AFTER:
            return _LONG_WEEKEND
        weekly = [length for start, length in self.silences.values() if self._like(start, 7 * DAY, DAY)]
        return round(max(_MARGIN * max(weekly, default=0), HOUR))

    def _like(self, time: int, cycle: int, within: int) -> bool:
        return (self.last - time + within) % cycle <= 2 * within
