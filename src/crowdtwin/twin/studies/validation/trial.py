"""Run a crowd on a plan, measure the run, and check the measurements against ranges."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from matplotlib.figure import SubFigure
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers, Points
from crowdtwin.sim.crowd import ANY_EXIT, LEFT, WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Floor, Plan
from crowdtwin.sim.settings import DECISION_INTERVAL, ModelSettings
from crowdtwin.sim.simulator import Simulator

# The numbers below are chosen, not fitted.
_MAX_FRAMES = 600  # a longer run keeps every second frame, then every fourth
_WALL_TOLERANCE = 0.01  # m
_CLEAR_OF_WALLS = 0.25  # m, for someone placed


@dataclass(frozen=True)
class Trial:
    layout: Layout
    times: Numbers  # [frame], s
    places: Points  # [frame, member, slot] in the plane; NaN while not on the floor
    left: Numbers  # [member, slot]: s until they left; NaN if they never did

    @property
    def stuck(self) -> int:
        return int(np.isnan(self.left).sum())

    @property
    def in_walls(self) -> int:
        """How many people were ever off the floor."""
        floor = self.layout.floor.buffer(_WALL_TOLERANCE)
        off = ~shapely.contains_xy(floor, self.places.real, self.places.imag) & ~np.isnan(self.places)
        return int(off.any(axis=0).sum())

    def spacing(self) -> Numbers:
        """For each position of each person, the metres to the nearest other's centre."""
        crowds = (crowd[~np.isnan(crowd)] for frame in self.places for crowd in frame)
        points = (np.column_stack([crowd.real, crowd.imag]) for crowd in crowds if len(crowd) > 1)
        return np.concatenate([np.asarray(KDTree(xy).query(xy, 2)[0])[:, 1] for xy in points])

    def flow(self) -> float:
        """People a second who leave, from the 10th to the 90th percentile, as the mean of the members."""
        early, late = np.percentile(self.left, [10, 90], axis=1)
        return float(np.mean(0.8 * self.left.shape[1] / (late - early)))


class TrialFloor:
    """A plan under a model, without behaviours. Its methods take and give points of the plane."""

    def __init__(self, layout: Layout, model: ModelSettings, threads: int = 1) -> None:
        self.layout = layout
        self.model = model
        self._threads = threads
        self.simulator = Simulator(layout.world(model), model)

    @classmethod
    def drawn(cls, model: ModelSettings, floor: BaseGeometry, *doors: BaseGeometry) -> Self:
        exits = (Door(id=str(number), shape=door) for number, door in enumerate(doors))
        return cls(Layout(Plan((Floor(shape=floor), *exits))), model)

    def at(self, points: ArrayLike) -> Points:
        """Where points of the plan's first storey lie in the plane."""
        return np.asarray(points, np.complex128) + complex(*self.layout.plane.from_plan(0, 0, 0))

    def crowd(self, places: Points, goals: ArrayLike = ANY_EXIT, speeds: ArrayLike | None = None) -> Crowd:
        """People at rest at `places`, which are [member, slot]."""
        crowd = Crowd.of(places.shape[1], self.model, members=len(places))
        people = crowd.people
        people["x"] = places.real
        people["y"] = places.imag
        people["goal"] = goals
        people["status"] = WALKING
        if speeds is not None:
            people["free_speed"] = speeds
        return crowd

    def walk(self, crowd: Crowd, longest: float) -> Trial:
        """Run until everyone has left, or for `longest` seconds."""
        people = crowd.people
        left = np.full(crowd.people.shape, np.nan)
        stride = 1
        frames: list[Points] = []
        for decision in range(round(longest / DECISION_INTERVAL) + 1):
            left[np.isnan(left) & (people["status"] == LEFT)] = (decision - 1) * DECISION_INTERVAL
            if decision % stride == 0:
                frames.append(
                    np.where(people["status"] == WALKING, places_of(crowd), complex(np.nan, np.nan))
                )
            if len(frames) > _MAX_FRAMES:
                frames = frames[::2]
                stride = 2 * stride
            if not np.isnan(left).any():
                break
            self.simulator.advance(crowd, self.model.steps_per_decision, threads=self._threads)
        times = (np.arange(len(frames)) * stride * DECISION_INTERVAL).astype(np.float64)
        return Trial(self.layout, times, np.array(frames), left)


def places_of(crowd: Crowd) -> Points:
    return np.asarray(crowd.people["x"] + 1j * crowd.people["y"], complex)


def scatter(area: BaseGeometry, count: int) -> Points:
    """Up to `count` points spread evenly over an area and clear of its edges, always the same."""
    inner: BaseGeometry = area.buffer(-_CLEAR_OF_WALLS, join_style="mitre")
    inner = area if inner.is_empty else inner
    pitch = 0.9 * np.sqrt(inner.area / count)
    rng = np.random.default_rng(0)
    found: list[complex] = []
    for part in shapely.get_parts(inner):
        left, bottom, right, top = part.bounds
        x, y = np.mgrid[left + pitch / 2 : right : pitch, bottom + pitch / 2 : top : pitch].reshape(2, -1)
        x, y = (axis + rng.uniform(-0.1, 0.1, len(axis)) * pitch for axis in (x, y))
        points = (x + 1j * y)[shapely.contains_xy(part, x, y)]
        found += points.tolist() or [complex(*part.point_on_surface().coords[0])]
    return rng.permutation(found)[:count]


@dataclass(frozen=True)
class Check:
    """A measured figure and the range that it should lie in. NaN, for what never happened, fails."""

    name: str
    value: float
    least: float = -math.inf
    most: float = math.inf

    @property
    def passed(self) -> bool:
        return bool(self.least <= self.value <= self.most)

    @property
    def expected(self) -> str:
        if math.isinf(self.least):
            return f"at most {self.most:.3g}" if self.most else "0"
        return (
            f"at least {self.least:.3g}" if math.isinf(self.most) else f"{self.least:.3g} to {self.most:.3g}"
        )


@dataclass(frozen=True)
class Experiment:
    title: str
    checks: tuple[Check, ...]
    draw: Callable[[SubFigure], None]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)
