"""How each person present has been moving, from their last few measurements."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points, Records
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.jit import at, routine, scalar
from crowdtwin.twin.forecast.agents.samples import LOOK_BACK, STRIDE, TrailSample, blank_samples
from crowdtwin.twin.state.people import People

# All chosen.
_KEPT = 18  # measurements a person: LOOK_BACK at 5 Hz
_UNSEEN_AFTER = 3.0  # s, from which the twin's estimate stands in for a measurement
_STANDING_RADIUS = 1.0  # m that someone can drift and still be standing
_PASSING_TIME = 2.0  # s in which even a slow walker leaves that radius
_LEAP = 4.0  # m between two measurements, beyond a sprint: another storey, or a tracker's jump
_MAX_SPEED = 4.0  # m/s


@dataclass(frozen=True)
class MotionHistories:
    """The people more likely on the site than not, in order of key. It is never written to."""

    key: NDArray[np.int64]
    fixes: Numbers  # [person, newest first, (s since the epoch, x, y)]; the oldest fills what is unused
    anchors: Numbers  # [person, (s, x, y)]: since when, and where, they have stayed

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros((0, _KEPT, 3)), np.zeros((0, 3)))

    def after(self, people: People, chosen: Mask, interval: float = 0.0) -> tuple[Self, Indices]:
        """The histories of the `chosen` people, and the row that each had in these; -1 for a newcomer.

        Where updates are at least `interval` s apart, fewer measurements span the same time.
        """
        kept = math.ceil((LOOK_BACK + STRIDE) / interval) + 1 if interval else _KEPT
        measured = np.array((people.measured_at / SECOND, people.measured_x, people.measured_y))
        is_carried = ~people.seen & (people.measured_at < people.time - _UNSEEN_AFTER * SECOND)
        if len(carried := is_carried.nonzero()[0]):
            measured[0, carried] = people.time / SECOND
            measured[1:, carried] = people.x[carried], people.y[carried]
        key = people.key[chosen]
        before = self.rows_of(key)
        fixes, anchors = _extend(self.fixes, self.anchors, before, measured.compress(chosen, 1), kept)
        return type(self)(key, fixes, anchors), before

    def rows_of(self, key: NDArray[np.int64]) -> Indices:
        """The row of each key, or -1."""
        first = self.key.searchsorted(key)
        return np.where(first < self.key.searchsorted(key, "right"), first, -1)

    @property
    def latest(self) -> Numbers:
        """When each was last placed, in seconds since the epoch."""
        return self.fixes[:, 0, 0]

    @property
    def places(self) -> Points:
        """Where each was last placed, as x + iy."""
        return self.fixes[:, 0, 1] + 1j * self.fixes[:, 0, 2]

    def velocities(self, spans: Numbers) -> Points:
        """[person, span]: the mean over so many seconds up to the latest, as x + iy."""
        return _velocities(self.fixes, spans)

    def samples(self, rows: Indices, times: Numbers) -> Records:
        samples = blank_samples(len(rows))
        _describe(self.fixes, self.anchors, rows, times, samples)
        return samples


@scalar
def _position_at(fixes: Numbers, time: float) -> tuple[float, float]:
    for newer in range(len(fixes) - 1):
        older = newer + 1
        if fixes[older, 0] <= time:
            share = min((time - fixes[older, 0]) / max(fixes[newer, 0] - fixes[older, 0], 1e-3), 1.0)
            return (
                fixes[older, 1] + share * (fixes[newer, 1] - fixes[older, 1]),
                fixes[older, 2] + share * (fixes[newer, 2] - fixes[older, 2]),
            )
    return fixes[-1, 1], fixes[-1, 2]


@scalar
def _velocity_before(fixes: Numbers, time: float, span: float) -> tuple[float, float]:
    """The mean velocity over the `span` up to `time`, or over as much of it as is known."""
    span = max(min(span, time - fixes[-1, 0]), 1e-3)
    x, y = _position_at(fixes, time)
    earlier_x, earlier_y = _position_at(fixes, time - span)
    return (x - earlier_x) / span, (y - earlier_y) / span


@routine
def _extend(
    fixes: Numbers, anchors: Numbers, before: Indices, measured: Numbers, kept: int
) -> tuple[Numbers, Numbers]:
    new_fixes = np.empty((len(before), kept, 3))
    new_anchors = np.empty((len(before), 3))
    for row in range(len(before)):
        old = before[row]
        time, x, y = measured[0, row], measured[1, row], measured[2, row]
        new = kept  # fixes that are this measurement
        moved = True
        if old >= 0:
            elapsed = time - fixes[old, 0, 0]
            step = math.sqrt((x - fixes[old, 0, 1]) ** 2 + (y - fixes[old, 0, 2]) ** 2)
            if step <= _LEAP + _MAX_SPEED * abs(elapsed):
                new = 1 if elapsed > 0 else 0
            moved = (x - anchors[old, 1]) ** 2 + (y - anchors[old, 2]) ** 2 > _STANDING_RADIUS**2
        for part in range(3):
            new_anchors[row, part] = measured[part, row] if moved else anchors[old, part]
        for age in range(new):
            for part in range(3):
                new_fixes[row, age, part] = measured[part, row]
        for age in range(new, kept):
            earlier = min(age - new, fixes.shape[1] - 1)
            for part in range(3):
                new_fixes[at(row), at(age), part] = fixes[at(old), at(earlier), part]
    return new_fixes, new_anchors


@routine
def _velocities(fixes: Numbers, spans: Numbers) -> Points:
    velocities = np.empty((len(fixes), len(spans)), np.complex128)
    for row in range(len(fixes)):
        for column, span in enumerate(spans):
            vx, vy = _velocity_before(fixes[row], fixes[row, 0, 0], span)
            velocities[row, column] = complex(vx, vy)
    return velocities


@routine
def _describe(fixes: Numbers, anchors: Numbers, rows: Indices, times: Numbers, samples: Records) -> None:
    for index in range(len(rows)):
        sample: TrailSample = samples[index]
        own = fixes[rows[index]]
        time = times[index]
        sample.x, sample.y = _position_at(own, time)
        sample.vx, sample.vy = _velocity_before(own, time, STRIDE)
        sample.course_x, sample.course_y = _velocity_before(own, time, LOOK_BACK)
        sample.stood = math.log1p(max(time - anchors[rows[index], 0] - _PASSING_TIME, 0.0))
        sample.known = min(max(time - own[-1, 0], 0.0), LOOK_BACK)


@dataclass(frozen=True, kw_only=True)
class CurrentCrowd:
    """The people at one time, as forecasts read them. All by row of `people`."""

    people: People
    histories: MotionHistories
    motion: Records  # a `Sample` of each, as last measured

    @property
    def lag(self) -> Numbers:
        """Seconds since each was last measured."""
        return (self.people.time / SECOND - self.histories.latest).clip(min=0)
