"""The state of one counting line or level sensor, and the test for a counter that is stuck at zero.

While a counter counts nobody, the people whom it has missed are estimated slot by slot in two ways:

    by its neighbours   (people at the other counters between the same two places) * p / (1 - p),
                        where p is its share of their traffic that way; at most 2 * (usual + 1)
    by the usual        its share of the door's usual count at that time

It is stuck once either sum passes both a fixed limit and twice the most that it has missed before and
recovered from. Any count clears the sums. The constants are chosen.
"""

import copy
import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import DAY, HOUR, NEVER
from crowdtwin.twin.sensors.health.cadence import Cadence
from crowdtwin.twin.state.counts import Pair

UNNAMED = ""  # the source of a sensor from a memory of format 1, which kept none
BY_NEIGHBOURS, BY_USUAL_IN, BY_USUAL_OUT = range(3)

_MISSED = (40.0, 200.0, 200.0)  # people, for each of the sums above
_MAX_ODDS = 5.0  # so that a few people at a side door do not mark the main one as stuck
_MAX_OVER_USUAL = 2.0
_ABRUPT = 5.0  # people in the last slot before the zeros; a closing building tails off instead
_ABRUPT_WEIGHT = 5.0  # on the usual after such a stop, which no holiday explains
_USUAL_MARGIN = 2.0
_OUTAGE_LEARNED = 0.6  # of the limit, at most, so that an outage raises the limit only a little
_USUAL_DECAY = 0.98  # each day
_TRAFFIC_DECAY = 0.9  # each day
_SETTLED = 3 * DAY  # of watching a counter, before its usual gaps are known
_SIZEABLE = 10  # people in a reading that is not repeated for hours by chance
_FROZEN = (8, 4 * HOUR)  # readings, and time, without a change


@stored(
    source="source",
    line="line",
    door="door",
    zone="zone",
    declared="declared",
    replaced="replaced",
    cadence="cadence",
    reading="reading",
    same_since="same_since",
    same_readings="same_readings",
    active_at="active_at",
    impossible_at="garbled_at",
    void_at="void_at",
    void_downtime="void_excused",
    watched_since="watched_since",
    counted="counted",
    traffic="traffic",
    abrupt="abrupt",
    missed="missed",
    usual_max="habit",
    stuck="stuck",
)
@dataclass
class CountSensor:
    """A line across a door, or an area of a zone. Times are in microseconds."""

    source: str
    line: str  # or area; empty for plain rows
    door: str | None = None
    zone: str | None = None
    declared: bool = False  # in the site file
    replaced: bool = False  # another source has begun on its door or zone, and it has not been heard since
    cadence: Cadence = field(default_factory=Cadence)
    reading: Pair | None = None
    same_since: int = NEVER  # NEVER until the reading has changed once
    same_readings: int = 0
    active_at: int = -NEVER  # when it last reported anybody
    impossible_at: int = -NEVER
    void_at: int = NEVER  # from when its level may have changed unreported
    void_downtime: int = 0  # after that, while the twin was down
    watched_since: int = NEVER  # this counter, or the one that it replaced
    counted: Pair = (0.0, 0.0)  # in the present slot
    traffic: Pair = (0.0, 0.0)  # lately
    abrupt: bool = False  # its latest count was a busy one
    missed: list[float] = field(default_factory=lambda: [0.0] * len(_MISSED))
    usual_max: list[float] = field(default_factory=lambda: [0.0] * len(_MISSED))
    stuck: int | None = None  # the sum that is over its limit

    @property
    def place(self) -> tuple[str | None, str | None]:
        return self.door, self.zone

    @cached_property
    def key(self) -> str:
        """Its identity among faults."""
        return repr((self.door, self.zone, self.source, self.line))

    def add_downtime(self, downtime: int) -> None:
        """The twin was down for so long, which counts towards no fault."""
        self.cadence.downtime += downtime
        self.void_downtime += downtime

    def inherit(self, other: "CountSensor", *, has_status: bool) -> None:
        """Take over what was learned of the sensor that this one replaces.

        An unnamed one was this very sensor, but format 1 made up a period for a source that `has_status`.
        """
        self.watched_since = min(self.watched_since, other.watched_since)
        self.traffic = other.traffic
        self.usual_max = other.usual_max.copy()
        if other.source == UNNAMED and not has_status:
            self.cadence = copy.deepcopy(other.cadence)

    def read(self, time: int, received: int, reading: Pair) -> None:
        if any(reading):
            self.active_at = received
        if time <= self.cadence.last:
            return
        if reading == self.reading:
            self.same_readings += 1
        elif self.reading is not None:
            self.same_since = time
            self.same_readings = 1
        self.reading = reading

    def is_steady(self, readings: int, duration: int) -> bool:
        """Whether it has given one sizeable reading so often and so long, having once varied."""
        same = self.same_readings >= readings and self.cadence.last - self.same_since >= duration
        return same and sum(self.reading or ()) >= _SIZEABLE

    @property
    def is_frozen(self) -> bool:
        return self.is_steady(*_FROZEN)

    def end_slot(self, time: int, by_neighbours: float, usual: Pair, in_use: Sequence[bool]) -> None:
        """Update the sums with the people whom its neighbours and the `usual` (NaN: unknown) suggest."""
        if not math.isnan(sum(usual)):
            by_neighbours = min(
                by_neighbours, _MAX_OVER_USUAL * (sum(usual) + 1)
            )  # a light door's usual is 0
        moved = (any(self.counted), self.counted[0] > 0, self.counted[1] > 0)
        if any(self.counted):
            self.abrupt = sum(self.counted) >= max(_ABRUPT, sum(usual) / 2)
        elif sum(usual) < 1:  # a lull was due, as at closing time
            self.abrupt = False
        # A door may serve one way only for a while, and a gate without a period may have a day off.
        weight = (_ABRUPT_WEIGHT if self.abrupt and not moved[0] else 1.0) * bool(self.cadence.period)
        expected = (by_neighbours, *(0.0 if math.isnan(people) else weight * people for people in usual))
        settled = time - self.watched_since > _SETTLED
        self.stuck = None
        for test, used in enumerate((any(in_use), *in_use)):
            limit = max(_MISSED[test], _USUAL_MARGIN * self.usual_max[test])
            if moved[test]:
                recovered = min(self.missed[test], _OUTAGE_LEARNED * limit) if settled else self.missed[test]
                self.usual_max[test] = max(self.usual_max[test], recovered)
                self.missed[test] = 0.0
            elif used:
                self.missed[test] += expected[test]
            if self.missed[test] > limit and settled and self.stuck is None:
                self.stuck = test
        self.traffic = (self.traffic[0] + self.counted[0], self.traffic[1] + self.counted[1])
        self.counted = (0.0, 0.0)

    def decay_daily(self, *, working: bool) -> None:
        self.usual_max = [people * _USUAL_DECAY for people in self.usual_max]
        if working:
            self.traffic = (self.traffic[0] * _TRAFFIC_DECAY, self.traffic[1] * _TRAFFIC_DECAY)


def missed_by_neighbours(
    neighbours: Sequence[CountSensor], reversed_doors: Container[str | None]
) -> list[float]:
    """For each counter between two places: its people in this slot, going by the others' counts.

    "In" at one of the `reversed_doors` is "out" at the others.
    """
    missed = [0.0] * len(neighbours)
    for direction in (0, 1):
        ways = [direction ^ (one.door in reversed_doors) for one in neighbours]
        traffic = [one.traffic[way] for one, way in zip(neighbours, ways, strict=True)]
        counted = [one.counted[way] for one, way in zip(neighbours, ways, strict=True)]
        all_traffic = sum(traffic)
        all_counted = sum(counted)
        for row, (own_traffic, own_count) in enumerate(zip(traffic, counted, strict=True)):
            odds = min(own_traffic / (all_traffic - own_traffic + 1), _MAX_ODDS)
            missed[row] += odds * (all_counted - own_count)
    return missed
