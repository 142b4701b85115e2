"""A recording's tracks, cut at their faults and sampled on one clock."""

from collections.abc import Iterable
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
_TICKS_APART = 10.0  # m: more than the reach of any search for neighbours


@dataclass(frozen=True)
class SampledTracks:
    """Samples, in order of person and then of tick. A track with a gap or a jump is several people."""

    person: Indices
    tick: Indices
    place: Points
    velocity: Points  # over the tick before; for a first sample, the tick after

    @classmethod
    def of(cls, frames: Iterable[TrackFrame], space: Space) -> Self:
        piece, seconds, places = _pieces(frames, space)
        ends = np.cumsum(np.bincount(piece))
        first = np.ceil(np.round(seconds[ends - np.bincount(piece)] / TICK, 4)).astype(np.intp)
        counts = np.floor(np.round(seconds[ends - 1] / TICK, 4)).astype(np.intp) - first + 1
        kept = np.flatnonzero(counts > 1)
        if not len(kept):
            return cls(*np.zeros((2, 0), np.intp), *np.zeros((2, 0), complex))
        starts = np.cumsum(counts[kept]) - counts[kept]
        person = np.repeat(np.arange(len(kept)), counts[kept])
        tick = np.arange(len(person)) + (first[kept] - starts)[person]
        # One interpolation serves all, with the pieces laid end to end on one axis of time.
        lengths = counts + 2
        shift = np.cumsum(lengths) - lengths - first
        place = np.interp(tick + shift[kept][person], np.round(seconds / TICK, 4) + shift[piece], places)
        velocity = np.diff(place, prepend=0) / TICK
        velocity[starts] = velocity[starts + 1]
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
        """[sample]: others within _AROUND, counted up to _QUEUEING_AMONG."""
        points = in_space_and_time(self.place, self.tick)
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        away, _ = tree.query(points, _QUEUEING_AMONG + 1, distance_upper_bound=_AROUND)
        return np.asarray(np.isfinite(away).sum(axis=1) - 1)


def in_space_and_time(place: Points, tick: Indices) -> Numbers:
    """Rows for a k-d tree, in which samples of different ticks lie too far apart to be neighbours."""
    return np.column_stack([place.real, place.imag, tick * _TICKS_APART])


def _pieces(frames: Iterable[TrackFrame], space: Space) -> tuple[Indices, Numbers, Points]:
    """Each row's piece, seconds and place. A piece is an unbroken stretch of a track, off any stairs."""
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
    return np.cumsum(np.append(False, broken))[: len(key)], seconds, place


def _links(space: Space) -> shapely.Geometry:
    footprints = [
        space.layout.shape_of(replace(link, storey=storey)).buffer(link.width / 2, cap_style="flat")
        for link in space.plan.of(Link)
        for storey in link.storeys
    ]
    return shapely.union_all(footprints)
