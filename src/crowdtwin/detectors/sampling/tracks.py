"""Samples from tracks: the force that the model expects on each person, and the one that moved them.

With v0, v1, ... the velocities of a track's legs, the latest first, in m/s:

    intent = median(v3, v4, v5), turned or slowed as is usual there (see `routes`)
    observed = (v0 - v1) / mean duration of the two legs
    predicted = the simulator's force on someone whose desired velocity is the intent

Of a departure from the intent, only the part that v0 and v1 share is used, which removes tracker jumps.
A track counts for less the more its older legs jitter, and those who walk as a group share one decision:

    jitter = median of |v(k-1) - 2 v(k) + v(k+1)| for k = 4, 5, 6
    reliability = min(1.5 / jitter, 1)
    decisions = reliability (2 - 1 / n) / n, for a group of n

So a couple counts as 1.5 people and no group as 2. The part above 1 allows for strangers taken for members.
"""

import numpy as np

from crowdtwin.base.arrays import Numbers, Points, Records
from crowdtwin.detectors.evidence import SCAN_INTERVAL, Tracked
from crowdtwin.detectors.sampling.legs import Legs, LegSegmenter, median_velocity
from crowdtwin.detectors.sampling.routes import RouteModel
from crowdtwin.detectors.sampling.samples import Samples, length, unit
from crowdtwin.detectors.sampling.schedule import ScheduleMap
from crowdtwin.sim.crowd import PERSON, WALKING, Crowd
from crowdtwin.sim.jit import inlined, routine
from crowdtwin.sim.simulator import Simulator

# All tuned.
_INTENT_LEG = 3  # the first of three, which lie about 2.5 to 5 s back
_DRIFT_LEGS = 5  # over which the drift is summed
_MAX_LEG_RATIO = 1.25  # the largest ratio that is kept between two legs

_JITTER = 1.5  # m/s, which position noise of 0.2 m gives at 1.25 Hz; chosen


class TrackSampler:
    """Times are seconds since the epoch."""

    def __init__(self, simulator: Simulator, routes: RouteModel, schedule: ScheduleMap) -> None:
        self._routes = routes
        self._schedule = schedule
        self._simulator = simulator
        self._segmenter = LegSegmenter()
        self._blank = np.zeros(0, PERSON)  # drawn once, which costs more than their forces
        self._sampled_at = -np.inf

    def sample(self, now: float, tracked: Tracked) -> Samples | None:
        """None when it is too soon after the last time, or nothing has been measured since."""
        if now - self._sampled_at < SCAN_INTERVAL or not self._segmenter.extend(now, tracked):
            return None
        self._sampled_at = now
        return self._samples(self._segmenter.legs(now))

    def sample_earlier(self, time: float, tracked: Tracked) -> Samples | None:
        """Of the people in a batch's earlier frame alone. None when it has nothing new."""
        if not self._segmenter.extend(time, tracked):
            return None
        return self._samples(self._segmenter.legs(time, tracked.key))

    def _samples(self, legs: Legs) -> Samples:
        earlier, velocity, travelled, reliability = _summarise(legs.velocity, legs.duration)
        intent, familiar, choice = self._routes.expect(legs.place, earlier, velocity)
        midway, observed, drift = _departures(legs.velocity, legs.duration, intent)
        phase, to_door = self._schedule.at(legs.place)
        return Samples(
            reliability=reliability,
            decisions=reliability * (2 - 1 / legs.group_size) / legs.group_size,
            place=legs.place,
            earlier_place=legs.place - travelled,
            velocity=velocity,
            intent=intent,
            predicted=self._forces(legs.place, midway, intent),
            observed=observed,
            drift=drift * (1 - familiar),
            since_walking=legs.since_walking,
            last_turn=legs.last_turn,
            last_heading=legs.last_heading,
            wandering=legs.wandering,
            route_choice=choice,
            phase=phase,
            to_door=to_door,
        )

    def _forces(self, place: Points, velocity: Points, intent: Points) -> Points:
        if not len(place):
            return place
        if len(place) > len(self._blank):
            self._blank = Crowd.of(len(place) * 5 // 4, self._simulator.settings).people[0]
        crowd = Crowd(_people(self._blank, self._simulator.settings.radius, place, velocity, intent)[None])
        forces: Points = self._simulator.forces(crowd)[0].astype(float).view(complex)[:, 0]
        return forces


@routine
def _people(blank: Records, radius: float, place: Points, velocity: Points, intent: Points) -> Records:
    people = blank[: len(place)].copy()
    for index, person in enumerate(people):
        heading = unit(intent[index])
        person["status"] = WALKING
        person["radius"] = radius
        person["x"] = place[index].real
        person["y"] = place[index].imag
        person["vx"] = velocity[index].real
        person["vy"] = velocity[index].imag
        person["heading_x"] = heading.real
        person["heading_y"] = heading.imag
        person["desired_speed"] = length(intent[index])
    return people


@routine
def _summarise(velocities: Points, durations: Numbers) -> tuple[Points, Points, Points, Numbers]:
    """Each person's velocity some seconds ago and now, their displacement since, and their reliability."""
    earlier = np.empty(len(velocities), np.complex128)
    velocity = np.empty(len(velocities), np.complex128)
    travelled = np.zeros(len(velocities), np.complex128)
    reliability = np.empty(len(velocities))
    for person, way in enumerate(velocities):
        has_past = durations[person, 2] > 0
        earlier[person] = median_velocity(way, _INTENT_LEG) if has_past else (way[0] + way[1]) / 2
        velocity[person] = _common_part(way[0], way[1])[0]
        for leg in range(_INTENT_LEG + 1):
            travelled[person] += way[leg] * durations[person, leg]
        one = length(way[3] - 2 * way[4] + way[5])
        two = length(way[4] - 2 * way[5] + way[6])
        three = length(way[5] - 2 * way[6] + way[7])
        jitter = max(min(one, two), min(max(one, two), three))
        reliability[person] = _JITTER / max(jitter, _JITTER)
    return earlier, velocity, travelled, reliability


@routine
def _departures(velocities: Points, durations: Numbers, intent: Points) -> tuple[Points, Points, Points]:
    """Each person's velocity between the last two legs, their acceleration, and their drift."""
    midway = np.empty_like(intent)
    observed = np.empty_like(intent)
    drift = np.zeros_like(intent)
    for person, way in enumerate(velocities):
        duration = durations[person]
        latest, earlier = _common_part(way[0] - intent[person], way[1] - intent[person])
        midway[person] = intent[person] + (latest + earlier) / 2
        observed[person] = (latest - earlier) * (2 / (duration[0] + duration[1]))
        older_intent = median_velocity(way, _DRIFT_LEGS)
        for leg in range(_DRIFT_LEGS):
            drift[person] += (way[leg] - older_intent) * duration[leg]
    return midway, observed, drift


@inlined
def _common_part(latest: complex, earlier: complex) -> tuple[complex, complex]:
    """Two legs' vectors, cut down to what they have in common.

    A tracker's jump shows in one leg alone, so nothing of it is left.
    """
    way = unit(unit(latest) + unit(earlier))
    first = (earlier * way.conjugate()).real
    second = (latest * way.conjugate()).real
    return way * min(second, _MAX_LEG_RATIO * first), way * min(first, _MAX_LEG_RATIO * second)
