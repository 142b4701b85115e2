"""Staff who let people through one way of a door at a set rate, as a token bucket does.

A barrier earns `rate` passes a second, and saves up no more than a few. Each goes to the nearest person who
is walking towards it. The others stop short of it, and those behind them queue without pressing on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry
from shapely.ops import substring

from crowdtwin.base.arrays import Points
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.doorways import closing_line
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Lift, Link, Zone
from crowdtwin.sim.settings import DECISION_INTERVAL

# All chosen.
_STOP = 1.6  # m before the barrier
_TOO_CLOSE = 0.9  # m, within which someone with no pass steps back
_STEP_BACK = 0.5  # m/s
_BESIDE = 0.6  # m beyond its ends that count as in front of it
_QUEUE_REACH = 10.0  # m
_TOWARDS = 0.2  # cosine of the widest heading that leads to it
_BLOCKED = 0.4  # m/s that those ahead leave room for
_PRESS_ON_EVERY = 20  # decisions, so that no two wait for each other
_THIN = 0.02  # m, by which a line is made an area
_SAVED = 2.0  # s of passes, and one more


@dataclass(frozen=True)
class Barrier(Behaviour):
    name: str  # of its states
    starts: Points  # of its lines, which people reach from the left
    ends: Points
    rate: float  # people a second

    def prepare(self, crowd: Crowd) -> None:
        crowd.states.setdefault(f"passes {self.name}", np.zeros(len(crowd.people)))
        crowd.states.setdefault(f"may pass {self.name}", np.zeros(crowd.people.shape, bool))

    def adjust_motion(self, crowd: Crowd) -> None:
        people = crowd.people
        passes = crowd.states[f"passes {self.name}"]
        may_pass = crowd.states[f"may pass {self.name}"]
        here = np.nonzero((people["status"] == WALKING) & (people["appears"] <= crowd.step))
        lengths = abs(self.ends - self.starts)
        along = (self.ends - self.starts) / lengths
        # In each line's own frame, where it lies on the real axis and people come from above.
        place = ((people["x"][here] + 1j * people["y"][here])[:, None] - self.starts) / along
        heading = (people["heading_x"][here] + 1j * people["heading_y"][here])[:, None] / along
        aside = abs(place.real - place.real.clip(0, lengths))
        is_before = (place.imag > 0) & (aside < _BESIDE + place.imag)
        distance = np.where(is_before, np.hypot(aside, place.imag), np.inf)
        line = np.arange(len(place)), distance.argmin(axis=1)
        gap = np.full(people.shape, np.inf)
        gap[here] = distance[line]
        is_coming = np.zeros(people.shape, bool)
        is_coming[here] = heading[line].imag < -_TOWARDS
        back = np.zeros(people.shape, complex)
        back[here] = 1j * along[line[1]]

        may_pass &= gap < 2 * _STOP
        passes[:] = np.minimum(passes + self.rate * DECISION_INTERVAL, 1 + _SAVED * self.rate)
        waits = is_coming & ~may_pass & (gap < _STOP)
        for member in np.flatnonzero((passes >= 1) & waits.any(axis=1)):
            waiting = np.flatnonzero(waits[member])
            first = waiting[gap[member, waiting].argsort()[: int(passes[member])]]
            may_pass[member, first] = True
            passes[member] -= len(first)
        waits &= ~may_pass
        has_turn = (people["seed"] + crowd.step // 2) % _PRESS_ON_EVERY == 0
        is_behind = is_coming & ~may_pass & (gap < _QUEUE_REACH) & (people["speed_limit"] < _BLOCKED)
        people["desired_speed"][waits | (is_behind & ~has_turn)] = 0
        retreats = waits & (gap < _TOO_CLOSE)
        people["desired_speed"][retreats] = _STEP_BACK
        people["heading_x"][retreats] = back[retreats].real
        people["heading_y"][retreats] = back[retreats].imag


def barrier_at(layout: Layout, way: Door | Link | Lift, *, inward: bool, rate: float) -> Barrier | None:
    """A barrier for one direction. None for the way in by an outer door, which is not on the floor."""
    lines: list[Points]
    if isinstance(way, Door) and way.is_inner:
        zones = {zone.id: layout.shape_of(zone) for zone in layout.plan.of(Zone, way.storey)}
        before, beyond = (zones.get(side or "") for side in (way.from_zone, way.into))
        line = closing_line(layout.shape_of(way), layout.floor, before, beyond)
        lines = [np.asarray(line @ (1, 1j), np.complex128)[:: 1 if inward else -1]]
    elif isinstance(way, Door):
        if inward:
            return None
        lines = _around(layout, way.shape, [way.storey])
    elif isinstance(way, Link):
        path = shapely.LineString(shapely.get_coordinates(way.shape)[:: 1 if inward else -1])
        first_step = substring(path, 0, _THIN)
        lines = _around(layout, first_step.buffer(way.width / 2, cap_style="flat"), [way.storeys[not inward]])
    else:
        lines = _around(layout, way.shape, way.storeys[:1] if inward else way.storeys[1:])
    starts = np.concatenate([line[:-1] for line in lines])
    ends = np.concatenate([line[1:] for line in lines])
    is_line = starts != ends
    return Barrier(f"{'in' if inward else 'out'} {way.id}", starts[is_line], ends[is_line], rate)


def _around(layout: Layout, shape: BaseGeometry, storeys: Sequence[str]) -> list[Points]:
    """A shape's outlines on each storey, with the outside on their left."""
    area = shape if shape.area else shape.buffer(_THIN, cap_style="flat")
    rings = shapely.get_exterior_ring(shapely.get_parts(shapely.orient_polygons(area, exterior_cw=True)))
    origins = (layout.plane.from_plan(0, 0, layout.plane.storeys.index(storey)) for storey in storeys)
    return [shapely.get_coordinates(ring) @ (1, 1j) + complex(x, y) for x, y in origins for ring in rings]
