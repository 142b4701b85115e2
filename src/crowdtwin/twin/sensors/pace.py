"""The times of one door's or zone's observations, which several sources may share."""

from dataclasses import dataclass

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import MINUTE, NEVER

_RESTATED_EVERY = MINUTE


@stored(last="last")
@dataclass
class Pace:
    last: int = -NEVER

    def stamp(self, time: int) -> int:
        """A time just before the last is moved past it, or the engine would take it for old news."""
        if self.last - _RESTATED_EVERY < time:
            time = self.last = max(time, self.last + 1)
        return time

    def is_due(self, now: int) -> bool:
        """Also when the clock was set back between runs."""
        return abs(now - self.last) >= _RESTATED_EVERY
