"""Imperfect sensors: cameras that track the people in their coverage, and counters at doors."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.observations import DoorCounts, TrackFrame
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.plan import Coverage

Passages = Counter[tuple[str, bool]]  # people through a door, by its id and whether they went in

# The constants of this module are chosen: the station is made up.
_SWAP_REACH = 0.6  # m between two people whom a tracker can mix up


@dataclass(frozen=True, kw_only=True)
class Noise:
    position: float = 0.04  # m: the standard deviation of each coordinate
    missed: float = 0.01  # the chance that a frame lacks someone in view
    new_ids: float = 0.005  # a second, for each person
    swaps: float = 0.02  # a second, for each pair within reach
    uncounted: float = 0.03  # the chance that a counter misses someone


@dataclass(frozen=True, kw_only=True)
class TruePositions:
    """Where people really are, in plan coordinates."""

    person: NDArray[np.int64]  # never used again for anyone else
    x: Numbers
    y: Numbers
    storey: NDArray[np.str_]


class SimulatedCamera:
    """The source with the id of a coverage area. Someone who comes back into view gets a new id."""

    def __init__(self, coverage: Coverage, noise: Noise, rng: np.random.Generator) -> None:
        self._coverage = coverage
        self._noise = noise
        self._rng = rng
        self._tracks: dict[int, int] = {}  # by person
        self._issued = 0
        shapely.prepare(coverage.shape)

    def frame(self, time: int, interval: int, walkers: TruePositions) -> TrackFrame:
        area = self._coverage
        noise = self._noise
        rng = self._rng
        inside = (walkers.storey == area.storey) & shapely.contains_xy(area.shape, walkers.x, walkers.y)
        places = np.column_stack([walkers.x[inside], walkers.y[inside]])
        tracks = self._follow(walkers.person[inside].tolist(), places, interval / SECOND)
        found = rng.random(len(tracks)) >= noise.missed
        x, y = rng.normal(places[found], noise.position).round(2).T
        return TrackFrame(
            source=area.id,
            time=time,
            received=time,
            ids=tracks[found].astype(str),
            x=x,
            y=y,
            storeys=np.full(len(x), area.storey),
        )

    def _follow(self, people: list[int], places: Numbers, seconds: float) -> NDArray[np.int64]:
        tracks = np.array([self._tracks.get(person, 0) for person in people], np.int64)
        fresh = (tracks == 0) | (self._rng.random(len(tracks)) < self._noise.new_ids * seconds)
        tracks[fresh] = self._issued + 1 + np.arange(fresh.sum())
        self._issued += int(fresh.sum())
        pairs = KDTree(places, balanced_tree=False).query_pairs(_SWAP_REACH, output_type="ndarray")
        for pair in pairs[self._rng.random(len(pairs)) < self._noise.swaps * seconds]:
            tracks[pair] = tracks[pair[::-1]]
        self._tracks = dict(zip(people, tracks.tolist(), strict=True))
        return tracks


class SimulatedCounters:
    """One source that reports several doors together."""

    def __init__(self, source: str, doors: tuple[str, ...], noise: Noise, rng: np.random.Generator) -> None:
        self._source = source
        self._doors = doors
        self._noise = noise
        self._rng = rng
        self._passed: Passages = Counter()

    def note(self, passages: Passages) -> None:
        self._passed += passages

    def report(self, time: int) -> DoorCounts:
        """Those counted since the last report."""
        passed = [[self._passed[door, inward] for door in self._doors] for inward in (True, False)]
        self._passed.clear()
        entered, left = self._rng.binomial(passed, 1 - self._noise.uncounted).astype(float)
        return DoorCounts(
            source=self._source,
            time=time,
            received=time,
            doors=np.array(self._doors),
            entered=entered,
            left=left,
        )
