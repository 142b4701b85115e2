"""The present flow through each door, from its counters or from the tracks that pass it.

    flow = people who passed in the last minute, in people a minute

A counter's report is spread evenly over its interval. Until the next report is overdue, the minute ends
with the last one, so a counter that reports every quarter of an hour gives that quarter's mean.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import MINUTE, NEVER
from crowdtwin.twin.sensors.health.places import PlaceHealth
from crowdtwin.twin.state.counts import CountIncrement

WINDOW = MINUTE  # chosen

_OVERDUE = 2  # intervals; chosen
_MAX_AT_ONCE = 2  # people who pass at one instant; a larger count is the sum since the last. Chosen


class DoorFlowMeter:
    """Counters come first where a door has both.

    Args:
        doors: the site's, in its order.
        health: of their counters.
    """

    def __init__(self, doors: Sequence[str], health: PlaceHealth) -> None:
        self._index = {door: at for at, door in enumerate(doors)}
        self._health = health
        self._recent: dict[tuple[str, str], deque[CountIncrement]] = defaultdict(deque)  # by door and source
        self._totals: deque[tuple[int, Numbers]] = deque()  # [door, direction] of tracks, at each look
        self.next_change = NEVER  # from when the latest `flows` fall with no more input

    def add(self, increment: CountIncrement) -> None:
        recent = self._recent[increment.door, increment.source]
        if increment.start == increment.end and sum(increment.people) > _MAX_AT_ONCE:
            # Its counter's interval is not known yet. The very first report says nothing of a rate.
            since = min(recent[-1].end, increment.end) if recent else None
            increment = (
                replace(increment, people=(0, 0)) if since is None else replace(increment, start=since)
            )
        if not recent or increment.end >= recent[-1].end:  # a late one is no part of the present
            recent.append(increment)
        while recent[0].end <= recent[-1].end - WINDOW:
            recent.popleft()

    def flows(self, now: int, tracked: Mapping[str, Numbers]) -> Numbers:
        """[door, in or out] in people a minute; NaN where unknown.

        Args:
            now: the time, which must not go back.
            tracked: by door, the running totals of tracks in and out; NaN while it is out of sight.
        """
        counted = np.full((len(self._index), 2), np.nan)
        self.next_change = NEVER
        for (door, _), recent in self._recent.items():
            at = self._index[door]
            slides_from = self._overdue_at(recent[-1], at)
            start = recent[-1].end - WINDOW + max(now - slides_from, 0)
            people = np.array([one.share_after(start) for one in recent]) @ [one.people for one in recent]
            counted[at] = np.nan_to_num(counted[at]) + people
            if people.any():
                self.next_change = min(self.next_change, max(slides_from, now))
        is_down = self._health.failed | (self._health.valid_until < now)
        counted[is_down] = np.nan
        return np.where(np.isnan(counted), self._from_tracks(now, tracked), counted) * (MINUTE / WINDOW)

    def _overdue_at(self, last: CountIncrement, door: int) -> int:
        """When silence begins to mean that nobody passes. From a periodic counter in use, it never does."""
        if self._health.period[door] and last.end >= self._health.last[door]:
            return NEVER
        return max(last.received, last.end) + _OVERDUE * (last.end - last.start)

    def _from_tracks(self, now: int, tracked: Mapping[str, Numbers]) -> Numbers:
        totals = np.full((len(self._index), 2), np.nan)
        for door in tracked.keys() & self._index.keys():
            totals[self._index[door]] = tracked[door]
        self._totals.append((now, totals))
        while len(self._totals) > 1 and self._totals[1][0] <= now - WINDOW:
            self._totals.popleft()
        passed: Numbers = totals - self._totals[0][1]
        return passed
