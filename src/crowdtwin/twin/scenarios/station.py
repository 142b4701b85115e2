"""Riverside, a two-storey station, run on simulated time. One seed always gives the same run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.observations import DoorCounts, TrackFrame
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND, microseconds
from crowdtwin.sim.plan import Coverage
from crowdtwin.twin.scenarios.gates import GATES
from crowdtwin.twin.scenarios.incidents import ScriptedCrowd, ScriptedIncident, ScriptedOutage
from crowdtwin.twin.scenarios.passengers import COUPLES, SLOTS, Passengers
from crowdtwin.twin.scenarios.sensors import Noise, Passages, SimulatedCamera, SimulatedCounters
from crowdtwin.twin.scenarios.traffic import STREETS, WEEKDAY, Traffic, Train
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.measures import ControlMeasure
from crowdtwin.twin.state.situation import Action, Schedule, ScheduleEntry, SetDoor

SITE_FILE = Path(__file__).with_name("site") / "site.yaml"

# The constants of this module are chosen: the station is made up.
_WARM_UP = 4 * MINUTE  # simulated before the start, so that the station is not empty
_BOARDING_FROM = 12 * SECOND  # after a train has come
_PASSERS_BY = 0.5  # for each person who comes to board
_COUNTS_EVERY = 2 * SECOND

Scripted = ScriptedIncident | ScriptedOutage | ScriptedCrowd
Event = TypeVar("Event", bound=Train | Scripted)


@dataclass(frozen=True, kw_only=True)
class StationFrame:
    time: int
    observations: tuple[TrackFrame | DoorCounts, ...]  # all that a twin is given
    occupancy: Numbers  # the truth, for each of the site's zones


class Station:
    """The simulated station, with its sensors.

    Args:
        start: the time of the first frame, in microseconds since the epoch.
        seed: of every random number in the run.
        frame_rate: frames a second, rounded so that a frame lasts whole steps of the model.
        traffic: people and trains, by the hour.
        noise: the sensors' errors.
        script: incidents, outages and crowds in order of start. It may be endless.
        site: the bundled one with other settings, such as another walking speed.
        slots: the most people at once, with those who wait outside. Any more are turned away.
    """

    def __init__(
        self,
        *,
        start: int,
        seed: int = 0,
        frame_rate: float = 2.5,
        traffic: Traffic = WEEKDAY,
        noise: Noise | None = None,
        script: Iterable[Scripted] = (),
        site: Site | None = None,
        slots: int = SLOTS,
    ) -> None:
        self.site = site or load_site(SITE_FILE)
        space = self.site.space
        noise = noise or Noise()
        assert space, "the bundled site has a plan"
        self._seed = seed
        self._traffic = traffic
        step = microseconds(space.simulator.settings.step)
        self._interval = max(round(SECOND / frame_rate / step), 1) * step
        self._now = start - self._interval - _WARM_UP
        self._rng, sensing = np.random.default_rng(seed).spawn(2)
        self._trains = _EventQueue(traffic.timetable(self._now, seed))
        self._script = _EventQueue(script)
        self._passengers = Passengers(space, self._rng, self._incidents, slots)
        self._measures: Sequence[ControlMeasure[int]] = ()
        self._cameras = [SimulatedCamera(area, noise, sensing) for area in space.plan.of(Coverage)]
        self._counters = SimulatedCounters("door-counters", (*STREETS, *GATES, "cafe-door"), noise, sensing)
        for _ in range(_WARM_UP // SECOND):
            self._advance(SECOND)

    def run(self, until: int = NEVER) -> Iterator[StationFrame]:
        """Each frame from the start, or from where the last run stopped, up to and including `until`."""
        while self._now + self._interval <= until:
            self._counters.note(self._advance(self._interval))
            yield StationFrame(
                time=self._now, observations=self._sense(), occupancy=self._passengers.occupancy()
            )

    def control(self, measures: Sequence[ControlMeasure[int]]) -> None:
        """Have staff keep to these measures from now on, in place of any earlier ones."""
        self._measures = measures

    def on_their_way(self) -> int:
        """Everyone who has come and not yet left, with those who wait outside."""
        return self._passengers.on_their_way()

    def told(self, until: int) -> list[Action]:
        """The actions that the station's own systems would send: the gates' directions and the timetable."""
        gates = [SetDoor(received=self._now, door=door, state=state) for door, state in GATES.items()]
        return [*gates, Schedule(received=self._now, entries=self.schedule(until))]

    def schedule(self, until: int) -> tuple[ScheduleEntry, ...]:
        """The coming trains as published, without their delays and with their usual loads."""
        trains = takewhile(lambda train: train.due <= until, self._traffic.timetable(self._now, self._seed))
        return tuple(train.entry for train in trains)

    def _advance(self, interval: int) -> Passages:
        now = self._now
        seconds = interval / SECOND
        passengers = self._passengers
        self._script.move_to(now)
        passengers.control(tuple(one for one in self._measures if one.start <= now < one.end))
        for train in self._trains.move_to(now):
            passengers.alight(train.door, train.alighting)
        passengers.open_trains([t.door for t in self._trains.current if now >= t.start + _BOARDING_FROM])
        expected = self._traffic.boarding_rate(now) * seconds
        passengers.come_to_board(self._rng.poisson(expected / (1 + COUPLES)))
        passengers.pass_through(self._rng.poisson(_PASSERS_BY * expected))
        for crowd in self._script.current:
            if isinstance(crowd, ScriptedCrowd):
                expected = crowd.people * interval / (crowd.end - crowd.start)
                passengers.come_to_board(self._rng.poisson(expected / (1 + COUPLES)), crowd.door)
        self._now += interval
        return passengers.advance(seconds)

    def _sense(self) -> tuple[TrackFrame | DoorCounts, ...]:
        now = self._now
        walkers = self._passengers.walkers()
        readings: list[TrackFrame | DoorCounts] = [
            c.frame(now, self._interval, walkers) for c in self._cameras
        ]
        if now % _COUNTS_EVERY < self._interval:
            readings.append(self._counters.report(now))
        silent = {event.source for event in self._script.current if isinstance(event, ScriptedOutage)}
        return tuple(reading for reading in readings if reading.source not in silent)

    def _incidents(self) -> list[ScriptedIncident]:
        return [event for event in self._script.current if isinstance(event, ScriptedIncident)]


class _EventQueue(Generic[Event]):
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
