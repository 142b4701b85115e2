"""Riverside, a two-storey station, run on simulated time. One seed always gives the same run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from crowdtwin.ingest.observations import DoorCounts, Numbers, TrackFrame
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND, microseconds
from crowdtwin.sim.plan import Coverage
from crowdtwin.twin.scenarios.gates import GATES
from crowdtwin.twin.scenarios.incidents import Incident, Outage
from crowdtwin.twin.scenarios.passengers import COUPLES, Passengers
from crowdtwin.twin.scenarios.sensors import Camera, Counters, Noise, Passages
from crowdtwin.twin.scenarios.traffic import DWELL, STREETS, WEEKDAY, Traffic, Train
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import Action, Schedule, ScheduleEntry, SetDoor

SITE_FILE = Path(__file__).with_name("site") / "site.yaml"

_WARM_UP = 4 * MINUTE  # simulated before the start, so that the station is not empty
_BOARDING_FROM = 12 * SECOND  # after a train has come
_PASSERS_BY = 0.5  # for each person who comes to board
_COUNTS_EVERY = 2 * SECOND

Event = TypeVar("Event", bound=Train | Incident | Outage)


@dataclass(frozen=True, kw_only=True)
class Moment:
    time: int
    observations: tuple[TrackFrame | DoorCounts, ...]  # all that a twin may be told
    occupancy: Numbers  # the truth, for each of the site's zones


class Station:
    """`script` is in order of start, and may be endless. A frame lasts whole steps of the model."""

    def __init__(
        self,
        *,
        start: int,
        seed: int = 0,
        frame_rate: float = 2.5,
        traffic: Traffic = WEEKDAY,
        noise: Noise | None = None,
        script: Iterable[Incident | Outage] = (),
    ) -> None:
        self.site = load_site(SITE_FILE)
        space, noise = self.site.space, noise or Noise()
        assert space, "the bundled site has a plan"
        self._seed, self._traffic = seed, traffic
        step = microseconds(space.simulator.settings.step)
        self._interval = max(round(SECOND / frame_rate / step), 1) * step
        self._now = start - self._interval - _WARM_UP
        self._chance, sensing = np.random.default_rng(seed).spawn(2)
        self._trains, self._script = _Agenda(traffic.timetable(self._now, seed)), _Agenda(script)
        self._passengers = Passengers(space, self._chance, self._incidents)
        self._cameras = [Camera(area, noise, sensing) for area in space.plan.of(Coverage)]
        self._counters = Counters("door-counters", (*STREETS, *GATES, "cafe-door"), noise, sensing)
        for _ in range(_WARM_UP // SECOND):
            self._advance(SECOND)

    def run(self, until: int = NEVER) -> Iterator[Moment]:
        """Each frame from the start, or from where the last run stopped, up to and including `until`."""
        while self._now + self._interval <= until:
            self._counters.note(self._advance(self._interval))
            yield Moment(time=self._now, observations=self._sense(), occupancy=self._passengers.occupancy())

    def told(self, until: int) -> list[Action]:
        """What the station's own systems would tell a twin: which way the gates lead, and the timetable."""
        gates = [SetDoor(received=self._now, door=door, state=state) for door, state in GATES.items()]
        return [*gates, Schedule(received=self._now, entries=self.schedule(until))]

    def schedule(self, until: int) -> tuple[ScheduleEntry, ...]:
        """The coming trains as published, without their delays and with their usual loads."""
        trains = takewhile(lambda train: train.due <= until, self._traffic.timetable(self._now, self._seed))
        return tuple(
            ScheduleEntry(
                id=f"{train.door}-{train.due // SECOND}",
                kind="train",
                start=train.due,
                end=train.due + DWELL,
                door=train.door,
                people=train.expected,
            )
            for train in trains
        )

    def _advance(self, interval: int) -> Passages:
        now, seconds, passengers = self._now, interval / SECOND, self._passengers
        self._script.move_to(now)
        for train in self._trains.move_to(now):
            passengers.alight(train.door, train.alighting)
        passengers.open_trains([t.door for t in self._trains.current if now >= t.start + _BOARDING_FROM])
        expected = self._traffic.boarding_rate(now) * seconds
        passengers.come_to_board(self._chance.poisson(expected / (1 + COUPLES)))
        passengers.pass_through(self._chance.poisson(_PASSERS_BY * expected))
        self._now += interval
        return passengers.advance(seconds)

    def _sense(self) -> tuple[TrackFrame | DoorCounts, ...]:
        now, walkers = self._now, self._passengers.walkers()
        readings: list[TrackFrame | DoorCounts] = [
            c.frame(now, self._interval, walkers) for c in self._cameras
        ]
        if now % _COUNTS_EVERY < self._interval:
            readings.append(self._counters.report(now))
        silent = {event.source for event in self._script.current if isinstance(event, Outage)}
        return tuple(reading for reading in readings if reading.source not in silent)

    def _incidents(self) -> list[Incident]:
        return [event for event in self._script.current if isinstance(event, Incident)]


class _Agenda(Generic[Event]):
    """Events in order of start, of which only those under way are held."""

    def __init__(self, events: Iterable[Event]) -> None:
        self._coming = iter(events)
        self._next = next(self._coming, None)
        self.current: list[Event] = []

    def move_to(self, now: int) -> list[Event]:
        """Returns the events that have just begun."""
        begun = []
        while self._next and self._next.start <= now:
            begun.append(self._next)
            self._next = next(self._coming, None)
        self.current = [event for event in (*self.current, *begun) if event.end > now]
        return begun
