"""What is counted while an ensemble runs: crossings, the peak density, and when the site empties."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Floats, Indices, Integers, Numbers, Records
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import RIDING, WALKING, Crowd, Person
from crowdtwin.sim.jit import ZERO, f32, scalar
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Line, Zone
from crowdtwin.sim.processor import add_to, each, raise_to

# Keys in `Crowd.states`.
CROSSINGS = "crossings"
PEAK = "peak_density"
OCCUPIED_UNTIL = "occupied_until"
_MARKS = "marks"

# All chosen.
_MIN_MOVE = f32(0.4)  # m that must be walked to cross, so that someone who stands on a line is not counted
_LEAP = f32(4)  # m between two decisions: a change of storey
_ASIDE = 0.5  # m from a door at which its sides are told apart


@dataclass(frozen=True)
class EnsembleMetrics(Behaviour):
    """Lines and inner doors. `in` is into a door's `into` zone, or from a line's right to its left."""

    ids: tuple[str, ...]
    segments: Floats  # [segment, (x, y, end x, end y)]
    owners: Integers

    @classmethod
    def of(cls, layout: Layout) -> Self:
        zones = {zone.id: layout.shape_of(zone) for zone in layout.plan.of(Zone)}
        gates = {line.id: shapely.get_coordinates(layout.shape_of(line)) for line in layout.plan.of(Line)}
        for door in layout.plan.of(Door):
            if door.is_inner:
                sides = zones.get(door.into or ""), zones.get(door.from_zone or "")
                gates[door.id] = _facing(_threshold(layout.shape_of(door)), *sides)
        segments = [np.hstack([points[:-1], points[1:]]) for points in gates.values()]
        owners = np.repeat(np.arange(len(gates), dtype=np.int32), list(map(len, segments)))
        return cls(tuple(gates), np.concatenate([np.zeros((0, 4)), *segments], dtype=np.float32), owners)

    def passing(self, id: str, samples: Records) -> tuple[Indices, Indices]:
        """The samples of trails whose next stride passes a line or inner door inwards, and outwards.

        A stride against the walker's course is a tracker's jitter, and does not count.
        """
        starts, ends = self.segments[self.owners == self.ids.index(id)].view(np.complex64).T[..., None]
        near = np.flatnonzero(abs(samples["x"] - starts[0].real) < abs(ends - starts).sum() + _LEAP)
        place, stride, course = (
            (samples[x][near] + 1j * samples[y][near] - offset)
            / (ends - starts)  # each segment is now 0 to 1
            for x, y, offset in (("x", "y", starts), ("dx", "dy", 0), ("course_x", "course_y", 0))
        )
        changes_side = ((place.imag > 0) != ((place + stride).imag > 0)) & (course.imag * stride.imag > 0)
        along = place.real - place.imag * stride.real / np.where(changes_side, stride.imag, 1)
        crosses = changes_side & (along >= 0) & (along <= 1)
        is_inward = stride.imag > 0
        return near[(crosses & is_inward).any(axis=0)], near[(crosses & ~is_inward).any(axis=0)]

    def prepare(self, crowd: Crowd) -> None:
        if _MARKS not in crowd.states:
            members = len(crowd.people)
            crowd.states[_MARKS] = np.stack([crowd.people["x"], crowd.people["y"]], axis=2)
            crowd.states[CROSSINGS] = np.zeros((members, len(self.ids), 2), np.int32)
            crowd.states[PEAK], crowd.states[OCCUPIED_UNTIL] = np.zeros((2, members), np.float32)

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        states = crowd.states
        crowd.each(_record_density, crowd.step, states[PEAK], states[OCCUPIED_UNTIL])
        if self.ids:
            crowd.each(_record_crossings, self.segments, self.owners, states[_MARKS], states[CROSSINGS])


def _threshold(door: BaseGeometry) -> Numbers:
    """The line of a door; for one drawn as an area, its longer axis."""
    if door.area == 0:
        return shapely.get_coordinates(door)
    corners = shapely.get_coordinates(shapely.oriented_envelope(door))
    medians = (corners[:-1] + corners[1:]) / 2
    return max(medians[::2], medians[1::2], key=lambda ends: np.linalg.norm(ends[1] - ends[0]))


def _facing(points: Numbers, into: BaseGeometry | None, from_zone: BaseGeometry | None) -> Numbers:
    """The line, drawn so that `into` is on its left."""
    dx, dy = points[-1] - points[0]
    aside = np.array([-dy, dx]) * _ASIDE / np.hypot(dx, dy)
    left, right = shapely.points(points.mean(axis=0) + np.array([aside, -aside]))
    lean = sum(
        sign * (zone.distance(right) - zone.distance(left))
        for sign, zone in ((1, into), (-1, from_zone))
        if zone
    )
    return points if lean >= 0 else points[::-1]


@each
def _record_density(
    people: Records, member: int, slot: int, step: int, peak: Floats, occupied_until: Floats
) -> None:
    person: Person = people[member, slot]
    if (person.status == WALKING or person.status == RIDING) and person.appears <= step:
        raise_to(peak, member, person.density)
        raise_to(occupied_until, member, f32(step))


@each
def _record_crossings(
    people: Records,
    member: int,
    slot: int,
    segments: Floats,
    owners: Integers,
    marks: Floats,
    crossings: Integers,
) -> None:
    person: Person = people[member, slot]
    x, y = marks[member, slot, 0], marks[member, slot, 1]
    moved = (person.x - x) * (person.x - x) + (person.y - y) * (person.y - y)
    if moved < _MIN_MOVE * _MIN_MOVE:
        return
    marks[member, slot, 0] = person.x
    marks[member, slot, 1] = person.y
    for index in range(len(segments) if moved < _LEAP * _LEAP else 0):
        ax, ay = segments[index, 0], segments[index, 1]
        bx, by = segments[index, 2], segments[index, 3]
        was_left = _is_left(ax, ay, bx, by, x, y)
        if was_left != _is_left(ax, ay, bx, by, person.x, person.y) and _is_left(
            x, y, person.x, person.y, ax, ay
        ) != _is_left(x, y, person.x, person.y, bx, by):
            add_to(crossings, (member, owners[index], int(was_left)), 1)


@scalar
def _is_left(from_x: float, from_y: float, to_x: float, to_y: float, x: float, y: float) -> bool:
    return (to_x - from_x) * (y - from_y) - (to_y - from_y) * (x - from_x) > ZERO
