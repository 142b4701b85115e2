"""Samples from tracks: the force that the model expects on each person, and the one that moved them.

With v0, v1, ... the velocities of a track's legs, the latest first, in m/s:

    intent = median(v3, v4, v5)
    observed = (v0 - v1) / mean duration of the two legs
    predicted = the simulator's force on someone whose desired velocity is the intent

Of a departure from the intent, only the part that v0 and v1 share is used, which removes tracker jumps.
"""

import numpy as np

from crowdtwin.base.arrays import Points
from crowdtwin.detectors.evidence import SCAN_INTERVAL, Tracked
from crowdtwin.detectors.sampling.legs import Legs, LegSegmenter, medians
from crowdtwin.detectors.sampling.samples import Samples, along, direction
from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.simulator import Simulator

# All tuned.
_INTENT_LEG = 3  # the first of three, which lie about 2.5 to 5 s back
_DRIFT_LEGS = 5  # over which the drift is summed
_MAX_LEG_RATIO = 1.25  # the largest ratio that is kept between two legs

_SHIFT = 0.8  # m/s of a jump that most people share when a camera is knocked
_SHIFT_PEOPLE = 6  # who must be in view to tell that


class TrackSampler:
    """Times are seconds since the epoch."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._segmenter = LegSegmenter()
        self._sampled_at = -np.inf
        self.shifted_at = -np.inf  # s: when the whole picture last jumped

    def sample(self, now: float, tracked: Tracked) -> Samples | None:
        """None when it is too soon after the last time, or nothing has been measured since."""
        if now - self._sampled_at < SCAN_INTERVAL or not self._segmenter.extend(now, tracked):
            return None
        self._sampled_at = now
        return self._samples(now, self._segmenter.legs(now), tracked)

    def sample_earlier(self, time: float, tracked: Tracked) -> Samples | None:
        """Of the people in a batch's earlier frame alone. None when it has nothing new."""
        if not self._segmenter.extend(time, tracked):
            return None
        return self._samples(time, self._segmenter.legs(time, tracked.key), tracked)

    def _samples(self, now: float, legs: Legs, tracked: Tracked) -> Samples:
        place = legs.place
        velocities = legs.velocity
        if _shifted(velocities):
            self.shifted_at = now

        has_past = legs.duration[:, 2] > 0
        intent = np.where(has_past, medians(velocities, _INTENT_LEG), velocities[:, :2].mean(axis=1))
        latest, earlier = _common_part(velocities[:, 0] - intent, velocities[:, 1] - intent)
        midway = intent + (latest + earlier) / 2
        older_intent = medians(velocities, _DRIFT_LEGS)
        departures = (velocities - older_intent[:, None]) * legs.duration
        return Samples(
            people=np.ones(len(place)),
            place=place,
            velocity=_common_part(velocities[:, 0], velocities[:, 1])[0],
            intent=intent,
            predicted=self._forces(place, midway, intent),
            observed=(latest - earlier) / legs.duration[:, :2].mean(axis=1),
            drift=departures[:, :_DRIFT_LEGS].sum(axis=1),
            since_walking=legs.since_walking,
            last_turn=legs.last_turn,
            announced=np.isin(legs.key, tracked.key[tracked.announced]),
        )

    def _forces(self, place: Points, velocity: Points, intent: Points) -> Points:
        if not len(place):
            return place
        crowd = Crowd.of(len(place), self._simulator.settings)
        people = crowd.people[0]
        heading = direction(intent)
        people["status"] = WALKING
        people["radius"] = self._simulator.settings.radius
        people["x"], people["y"] = place.real, place.imag
        people["vx"], people["vy"] = velocity.real, velocity.imag
        people["heading_x"], people["heading_y"] = heading.real, heading.imag
        people["desired_speed"] = abs(intent)
        forces: Points = self._simulator.forces(crowd)[0].astype(float).view(complex)[:, 0]
        return forces


def _common_part(latest: Points, earlier: Points) -> tuple[Points, Points]:
    """Two legs' vectors, cut down to what they have in common.

    A tracker's jump shows in one leg alone, so nothing of it is left.
    """
    way = direction(direction(latest) + direction(earlier))
    first = along(earlier, way)
    second = along(latest, way)
    return way * np.minimum(second, _MAX_LEG_RATIO * first), way * np.minimum(first, _MAX_LEG_RATIO * second)


def _shifted(velocities: Points) -> bool:
    """Whether most people made the same jump in the last leg but one, and then went on as before."""
    jumps, _ = _common_part(velocities[:, 1] - velocities[:, 0], velocities[:, 1] - velocities[:, 2])
    if len(jumps) < _SHIFT_PEOPLE or abs(common := jumps.mean()) < _SHIFT:
        return False
    return bool(np.median(abs(jumps - common)) < abs(common) / 2)
