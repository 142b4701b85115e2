"""A large simulated site for the benchmarks of scale: its plan, its crowd, and what its cameras report."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from harness import feature, write_site

from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import microseconds
from crowdtwin.sim.crowd import LEFT, NO_GOAL, UNDECIDED, WALKING, Crowd
from crowdtwin.twin.site.reader import load_site

DENSITY = 0.4  # people per m² in a generated hall
PILLARS_APART, PILLAR = 30.0, 1.0  # m
DOORS, DOOR_REACH = 64, 2.0  # m round a point of the outline
ZONES = 40  # about
OVERLAP = 1.0  # m that a camera sees beyond its own square
NOISE = 0.02  # m
PANIC, PANIC_REACH, RUNNING = 4, 7.0, 3.5  # s, m and m/s
SETTLING = 3.0  # s that the crowd walks before it is filmed


def hall_for(people):
    side = math.sqrt(people / DENSITY)
    along = np.arange(PILLARS_APART / 2, side - PILLARS_APART / 4, PILLARS_APART)
    x, y = np.meshgrid(along, along)
    return shapely.box(0, 0, side, side) - shapely.union_all(shapely.box(x, y, x + PILLAR, y + PILLAR))


def read_floor(path):
    return shapely.union_all(shapely.get_parts(shapely.from_wkt(Path(path).read_text())))


def squares_over(floor, count):
    """Squares that cover the floor, each a `count`th of its area."""
    side, (left, bottom, right, top) = math.sqrt(floor.area / count) * 1.01, floor.bounds
    x, y = np.meshgrid(np.arange(left, right, side), np.arange(bottom, top, side))
    squares = shapely.box(x, y, x + side, y + side).ravel()
    return squares[shapely.intersects(floor, squares)]


@dataclass(frozen=True)
class Moment:
    """Where everyone truly is, as x + iy on the plan."""

    seconds: float
    person: np.ndarray
    place: np.ndarray
    velocity: np.ndarray


class Venue:
    """People cross from door to door, and whoever leaves comes in again as someone new.

    `cameras` share the floor in squares, number people by themselves and are not in step. A share `blind`
    of the squares has none.
    """

    def __init__(self, folder, people, *, floor=None, cameras=1, blind=0.0, extra=(), **keys):
        self.floor, self.people = floor or hall_for(people), people
        self._random, self._runners = np.random.default_rng(0), {}
        squares = squares_over(self.floor, cameras) if cameras > 1 else np.array([self.floor.envelope])
        squares = self._random.permutation(squares)[round(blind * len(squares)) :]
        self.views = shapely.bounds(squares) + OVERLAP * np.array([-1, -1, 1, 1])
        outline = max(shapely.get_parts(self.floor), key=lambda part: part.area).exterior
        posts = shapely.line_interpolate_point(outline, (np.arange(DOORS) + 0.5) / DOORS, normalized=True)
        self._doors = shapely.buffer(posts, DOOR_REACH, quad_segs=1)
        features = [
            feature("floor", self.floor),
            *(feature("door", door, id=f"door{n}") for n, door in enumerate(self._doors)),
            *(feature("zone", zone, id=f"zone{n}") for n, zone in enumerate(squares_over(self.floor, ZONES))),
            *(feature("coverage", shapely.box(*view), id=f"camera{n}") for n, view in enumerate(self.views)),
        ]
        self.site_file = write_site(Path(folder), [*features, *extra], **keys)
        self.site = load_site(self.site_file)

    def walk(self, seconds, rate, panics=None) -> Iterator[Moment]:
        """`panics` has the place that people run from at some whole seconds."""
        simulator, plane = self.site.space.plain_simulator, self.site.space.plane
        crowd = Crowd.of(self.people, simulator.settings)
        people, person = crowd.people[0], np.arange(self.people)
        inner = self.floor.buffer(-0.3)
        ways_in = self._points_in(shapely.union_all(self._doors).buffer(1.0) & inner, 50 * DOORS)
        self._start(people, person, self._points_in(inner, self.people))
        simulator.advance(crowd, round(SETTLING / simulator.settings.step))
        for number in range(round(seconds * rate) + 1):
            gone = np.flatnonzero(people["status"] == LEFT)
            person = person + self.people * (people["status"] == LEFT)
            self._start(people, gone, self._random.choice(ways_in, len(gone)))
            x, y, _ = plane.to_plan(people["x"], people["y"])
            self._stir(people, x + 1j * y, panics or {}, number / rate)
            yield Moment(number / rate, person, x + 1j * y, people["vx"] + 1j * people["vy"])
            simulator.advance(crowd, round(1 / rate / simulator.settings.step))

    def film(self, moments, rate) -> Iterator[TrackFrame]:
        for moment in moments:
            order = moment.place.real.argsort()
            columns = np.searchsorted(moment.place.real[order], self.views[:, ::2])
            for camera, ((first, end), (bottom, top)) in enumerate(
                zip(columns, self.views[:, 1::2], strict=True)
            ):
                rows, delay = order[first:end], camera / len(self.views) / rate
                rows = np.sort(rows[(bottom < moment.place.imag[rows]) & (moment.place.imag[rows] < top)])
                place = moment.place[rows] + delay * moment.velocity[rows]
                x, y = self._random.normal([place.real, place.imag], NOISE).round(3)
                ids, now = moment.person[rows].astype("U8"), microseconds(moment.seconds + delay)
                yield TrackFrame(source=f"camera{camera}", time=now, received=now, ids=ids, x=x, y=y)

    def _stir(self, people, places, panics, now):
        if now in panics:
            slots = np.flatnonzero(abs(places - panics[now]) < PANIC_REACH)
            away = np.exp(1j * np.angle(places[slots] - panics[now]))
            people["heading_x"][slots], people["heading_y"][slots] = away.real, away.imag
            people["goal"][slots], people["desired_speed"][slots] = NO_GOAL, RUNNING
            self._runners[now + PANIC] = slots
        if (calmed := self._runners.pop(now, None)) is not None:
            people["goal"][calmed] = self._random.integers(DOORS, size=len(calmed))

    def _start(self, people, slots, places):
        people["x"][slots], people["y"][slots] = self.site.space.plane.from_plan(places.real, places.imag, 0)
        people["goal"][slots] = self._random.integers(DOORS, size=len(slots))
        for name, value in {"status": WALKING, "waypoint": UNDECIDED}.items():
            people[name][slots] = value
        for name in ("vx", "vy", "wall_slack", "in_porch"):
            people[name][slots] = 0

    def _points_in(self, shape, count):
        corners = shapely.get_coordinates(
            triangles := shapely.get_parts(shapely.constrained_delaunay_triangles(shape))
        )
        corners, areas = corners.view(complex).reshape(-1, 4)[:, :3], shapely.area(triangles)
        chosen = self._random.choice(len(areas), count, p=areas / areas.sum())
        return (corners[chosen] * self._random.dirichlet(np.ones(3), count)).sum(axis=1)
