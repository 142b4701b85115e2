"""Turn a plan's service points and a site's journeys into arrays."""

from collections.abc import Sequence, Sized

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Floats, Numbers
from crowdtwin.sim.behaviours.features import ServicePoint
from crowdtwin.sim.behaviours.journeys import JOURNEY, STAGE, Journeys
from crowdtwin.sim.behaviours.queues import DESK, Desks
from crowdtwin.sim.behaviours.settings import JourneySettings, StepSettings
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.outlines import edges_of
from crowdtwin.sim.plan import Door, Feature, Zone
from crowdtwin.sim.routes import EDGE

# Chosen.
_SERVER_SPACING = 0.8  # m
_OFF_THE_WALL = 0.25  # m
_MAX_OFF_FLOOR = 1.5  # m: a desk may be drawn on its counter
_MAX_FENCE_DISTANCE = 1.2  # m from a queue to the fence on either side
_ENTRANCE_REACH = 2.0  # m: someone who appears so near a door came in by it
_SPOT_SPACING = 0.5  # m
_MAX_SPOTS = 4096  # over the bounding box of a zone


class Stops:
    """The places at which people stay. As goals they follow the exits: service points, then zones."""

    def __init__(self, layout: Layout, journeys: Sequence[JourneySettings]) -> None:
        """Raises ValueError for a place that is off the floor."""
        self._layout = layout
        self._journeys = journeys
        plan = layout.plan
        self._exits = [door for door in plan.of(Door) if not door.is_inner]
        visited = {name for journey in journeys for s in journey.steps if not s.serve for name in s.places}
        self.services = list(plan.of(ServicePoint))
        self._zones = [zone for zone in plan.of(Zone) if zone.id in visited]
        self._places = [self._places_of(service) for service in self.services]
        self._fenced = [_is_fenced(places, layout.floor) for places in self._places]
        for zone in self._zones:
            if layout.area_of(zone).is_empty:
                raise ValueError(f"a journey leads to zone {zone.id!r}, which has no floor")

    def features(self) -> list[Feature]:
        """What `Layout.world` routes to. A service point is reached at its desk, or where its fences end."""
        desks = []
        for service, places, is_fenced in zip(self.services, self._places, self._fenced, strict=True):
            x, y, _ = self._layout.plane.to_plan(*places[-1 if is_fenced else 0])
            desks.append(Zone(shape=shapely.Point(float(x), float(y)), id=service.id, storey=service.storey))
        return [*desks, *self._zones]

    def desks(self) -> Desks:
        rows = [self._servers_of(*pair) for pair in zip(self.services, self._places, strict=True)]
        desks = np.zeros(len(self.services), DESK)
        desks["goal"] = len(self._exits) + np.arange(len(desks))
        for name in ("service_time", "spread", "spacing", "reach", "share"):
            desks[name] = [getattr(service, name) for service in self.services]
        desks["is_fenced"] = self._fenced
        desks["half_width"] = [(len(row) - 1) * _SERVER_SPACING / 2 for row in rows]
        desks["length"] = [np.hypot(*(places - places[0]).T).max() for places in self._places]
        desks["first_server"], desks["end_server"] = _ranges(rows)
        desks["first_place"], desks["end_place"] = _ranges(self._places)
        return Desks(desks, _joined(self._places), _joined(rows))

    def journeys(self) -> Journeys:
        steps = [step for journey in self._journeys for step in journey.steps]
        options = [self._goals_of(step) for step in steps]
        stages = np.zeros(len(steps), STAGE)
        stages["activity"] = [_activity_of(step) for step in steps]
        stages["seconds"] = [s.seconds or 0 for s in steps]
        stages["spread"] = [s.spread for s in steps]
        stages["first_option"], stages["end_option"] = _ranges(options)

        outlines = [edges_of(self._entrances_of(journey)) for journey in self._journeys]
        journeys = np.zeros(len(self._journeys), JOURNEY)
        journeys["share"] = [journey.share for journey in self._journeys]
        journeys["first_stage"], journeys["end_stage"] = _ranges([j.steps for j in self._journeys])
        journeys["first_edge"], journeys["end_edge"] = _ranges(outlines)

        spots = [np.zeros((0, 2))] * (len(self._exits) + len(self.services))
        spots += [_spots_in(self._layout.area_of(zone), _SPOT_SPACING) for zone in self._zones]
        suits = np.zeros((len(journeys), len(spots) + 1), bool)
        for row, journey in zip(suits, self._journeys, strict=True):
            row[:] = not journey.exits
            row[: len(self._exits)] |= np.array([door.id in journey.exits for door in self._exits], bool)
        return Journeys(
            journeys=journeys,
            edges=np.concatenate([np.zeros(0, EDGE), *outlines]),
            suits=suits,
            stages=stages,
            options=np.array([goal for goals in options for goal in goals], np.int32),
            spots=_joined(spots),
            first_spots=np.cumsum([0, *map(len, spots)], dtype=np.int32),
        )

    def _places_of(self, service: ServicePoint) -> Numbers:
        line = self._layout.shape_of(service)
        if line.is_empty or not shapely.dwithin(line, self._layout.floor, _MAX_OFF_FLOOR):
            raise ValueError(f"service point {service.id!r} is off the floor")
        x, y = points_along(service.shape, np.arange(0, service.shape.length, service.spacing)).T
        storey = self._layout.plane.storeys.index(service.storey)
        return self._with_room(np.column_stack(self._layout.plane.from_plan(x, y, storey)))

    def _servers_of(self, service: ServicePoint, places: Numbers) -> Numbers:
        """A row across the head of the queue, or else along the nearest wall."""
        to_wall = shapely.shortest_line(shapely.Point(places[0]), self._layout.floor.boundary)
        dx, dy = (places[1] if len(places) > 1 else shapely.get_coordinates(to_wall)[1]) - places[0]
        angle = np.arctan2(dy, dx)
        offsets = (np.arange(service.servers) - (service.servers - 1) / 2) * _SERVER_SPACING
        return self._with_room(places[0] + np.outer(offsets, [-np.sin(angle), np.cos(angle)]))

    def _with_room(self, points: Numbers) -> Numbers:
        """The nearest points at which a body fits, or failing that its centre."""
        points = np.column_stack(self._layout.onto_floor(*points.T))
        near = shapely.MultiPoint(points).buffer(4 * _OFF_THE_WALL, quad_segs=2)
        room = near.intersection(self._layout.floor).buffer(-_OFF_THE_WALL)
        if room.is_empty:
            return points
        moved = shapely.get_coordinates(shapely.shortest_line(room, shapely.points(points)))[::2]
        return np.where(np.hypot(*(moved - points).T)[:, None] < 2 * _OFF_THE_WALL, moved, points)

    def _goals_of(self, step: StepSettings) -> list[int]:
        places = self.services if step.serve else self._zones
        first = len(self._exits) + (0 if step.serve else len(self.services))
        return [first + [place.id for place in places].index(name) for name in step.places]

    def _entrances_of(self, journey: JourneySettings) -> BaseGeometry:
        doors = [self._layout.shape_of(door) for door in self._exits if door.id in journey.entrances]
        return shapely.union_all(doors).buffer(_ENTRANCE_REACH, quad_segs=2)


def points_along(shape: BaseGeometry, distances: Numbers) -> Numbers:
    """At distances along a line. A point stands for itself."""
    return shapely.get_coordinates(shape.interpolate(distances) if shape.length else shape)


def _is_fenced(places: Numbers, floor: BaseGeometry) -> bool:
    """Whether a queue bends out of sight of its desk, or runs between walls for most of its length."""
    if len(places) < 3:
        return False
    across = np.diff(places, axis=0)[:, ::-1] * (-1, 1)
    across *= _MAX_FENCE_DISTANCE / np.hypot(*across.T).clip(1e-6)[:, None]
    left, right = (shapely.linestrings(np.stack([places[1:], places[1:] + a], 1)) for a in (across, -across))
    hemmed_in = ~shapely.covers(floor, left) & ~shapely.covers(floor, right)
    to_desk = shapely.linestrings(np.stack(np.broadcast_arrays(places[1:], places[0]), 1))
    return bool(hemmed_in.mean() > 0.5 or not shapely.covers(floor, to_desk).all())


def _spots_in(area: BaseGeometry, spacing: float) -> Numbers:
    """Points on a lattice in an area: at least one."""
    left, bottom, right, top = area.bounds
    spacing = max(spacing, np.sqrt((right - left) * (top - bottom) / _MAX_SPOTS))
    x, y = np.mgrid[left + spacing / 2 : right : spacing, bottom + spacing / 2 : top : spacing].reshape(2, -1)
    inside = np.c_[x, y][shapely.contains_xy(area, x, y)]
    return inside if len(inside) else shapely.get_coordinates(area.representative_point())


def _activity_of(step: StepSettings) -> Activity:
    if step.serve:
        return Activity.QUEUE
    if step.walk:
        return Activity.WALK
    return Activity.WAIT if step.wait else Activity.BROWSE


def _ranges(parts: Sequence[Sized]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each part starts and ends, once they are joined."""
    ends = np.cumsum([0, *map(len, parts)])
    return ends[:-1], ends[1:]


def _joined(points: Sequence[Numbers]) -> Floats:
    return np.concatenate([np.zeros((0, 2)), *points]).astype(np.float32)
