"""A recording's tracks, cut at their faults and sampled on one clock."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Numbers, Points
from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.plan import Link
from crowdtwin.sim.settings import DECISION_INTERVAL
from crowdtwin.twin.site.space import Space

TICK = 2 * DECISION_INTERVAL  # s between two samples


# The numbers below are chosen, not fitted.
_MAX_GAP = 2.5  # s
_JITTER = 0.5  # m
_MAX_SPEED = 4.0  # m/s: a longer step than this and the jitter allow is a tracker's jump
_AROUND = 1.5  # m within which people hinder each other
_FREE_AMONG = 1  # at most, of others around
_QUEUEING_AMONG = 4  # at least, of others around
_STANDING = 0.3  # m/s
_MIN_FREE_SAMPLES = 3


@dataclass(frozen=True)
class SampledTracks:
    """Samples, in order of person and then of tick. A track with a gap or a jump is several people."""

    person: Indices
    tick: Indices
    place: Points
    velocity: Points  # over the tick before; for a first sample, the tick after

    @classmethod
    def of(cls, frames: Iterable[TrackFrame], space: Space) -> Self:
        samples = [sample for piece in _pieces(frames, space) if len((sample := _sampled(*piece))[0]) > 1]
        if not samples:
            return cls(*np.zeros((2, 0), np.intp), *np.zeros((2, 0), complex))
        tick, place, velocity = map(np.concatenate, zip(*samples, strict=True))
        person = np.repeat(np.arange(len(samples)), [len(ticks) for ticks, *_ in samples])
        return cls(person, tick, place, velocity)

    @cached_property
    def ends(self) -> Indices:
        """[person]: the index after their last sample."""
        return np.cumsum(np.bincount(self.person))

    @cached_property
    def last_tick(self) -> int:
        return int(self.tick.max())

    @cached_property
    def lingering(self) -> NDArray[np.bool_]:
        """[sample]: standing, with too few around for that to be a queue."""
        return (abs(self.velocity) < _STANDING) & (self._around < _QUEUEING_AMONG)

    @cached_property
    def free_speeds(self) -> Numbers:
        """[person]: their mean speed while walking unhindered; NaN for those who never were."""
        free = (self._around <= _FREE_AMONG) & ~self.lingering
        count = np.bincount(self.person, free)
        total = np.bincount(self.person, free * abs(self.velocity))
        return np.where(count >= _MIN_FREE_SAMPLES, total / count.clip(1), np.nan)

    @cached_property
    def _around(self) -> Indices:
        points = np.column_stack([self.place.real, self.place.imag, self.tick * 2 * _AROUND])
        return np.asarray(KDTree(points).query_ball_point(points, _AROUND, return_length=True), np.intp) - 1


def _pieces(frames: Iterable[TrackFrame], space: Space) -> Iterator[tuple[Numbers, Points]]:
    """Seconds and places of each stretch of a track that is unbroken, and is not on a stair or escalator."""
    keys: dict[tuple[str, str], int] = {}
    rows = []
    for frame in frames:
        x, y = space.plane.from_plan(frame.x, frame.y, space.storey_indices(frame.storeys))
        people = [keys.setdefault((frame.source, name), len(keys)) for name in frame.ids.tolist()]
        rows.append(np.column_stack([people, np.full(len(x), frame.time / SECOND), x, y]))
    table = np.concatenate([np.zeros((0, 4)), *rows])
    table = table[~shapely.contains_xy(_links(space), table[:, 2], table[:, 3])]
    key, seconds, x, y = table[np.argsort(table[:, 0], kind="stable")].T
    place = x + 1j * y
    gap = np.diff(seconds)
    broken = (np.diff(key) != 0) | (gap > _MAX_GAP) | (abs(np.diff(place)) > _JITTER + _MAX_SPEED * gap)
    cuts = np.flatnonzero(broken) + 1
    return zip(np.split(seconds, cuts), np.split(place, cuts), strict=True) if len(key) else iter(())


def _links(space: Space) -> shapely.Geometry:
    footprints = [
        space.layout.shape_of(replace(link, storey=storey)).buffer(link.width / 2, cap_style="flat")
        for link in space.plan.of(Link)
        for storey in link.storeys
    ]
    return shapely.union_all(footprints)


def _sampled(seconds: Numbers, places: Points) -> tuple[Indices, Points, Points]:
    first, last = np.round(seconds[[0, -1]] / TICK, 4)
    ticks = np.arange(np.ceil(first), np.floor(last) + 1).astype(np.intp)
    place = np.interp(ticks * TICK, seconds, places)
    steps = np.diff(place) / TICK
    return ticks, place, np.concatenate([steps[:1], steps])
