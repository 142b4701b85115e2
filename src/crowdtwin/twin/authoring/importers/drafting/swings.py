"""Recognise door swings: an arc about a hinge, mostly with a leaf from the hinge to one of its ends.

The tolerances are shares of an arc's radius, so swings are found before the drawing's unit is known.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers, Points
from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.drafting.shapes import Shape, parts_of

# The numbers below are chosen, not fitted.
LEAF_WIDTHS = (0.55, 1.4)  # m

_NARROWEST_LEAF = 0.25  # m, beside a wider one in a double door
_WIDEST_LEAF = 3.0  # m, of a gate on a layer of doors
_CORNER = np.radians(35)  # a sharper turn ends an arc
_MIN_CHORDS = 3
_MIN_UNNAMED = 3  # swings
_SWEEPS = np.radians((15, 125))  # of a door that opens one way
_BOTH_WAYS = np.radians((165, 195))
_ROUND = 0.03  # of the radius, by which a point may miss the circle
_ON_LEAF = 0.1  # of the radius
_JAMB = 0.35  # of the radius, from a hinge or a latch to its wall
_FRAME = 0.45  # of the radius, to each side of a threshold
_DOORS = (Role.DOOR, Role.OPENING, Role.EXIT)
_MAY_HAVE_DOORS = (Role.WALL, Role.ROOM, Role.FLOOR, Role.IGNORE)


@dataclass(frozen=True)
class Swing:
    stroke: int  # the index of the shape that has the arc
    hinge: complex
    ends: tuple[complex, ...]  # the leaf is shut at one of them

    @property
    def radius(self) -> float:
        return abs(self.ends[0] - self.hinge)


def find_swings(shapes: Sequence[Shape]) -> list[Swing]:
    """The arcs on layers of doors, and those with a leaf on layers of walls, rooms or no known role."""
    lines = shapely.STRtree([shape.geometry for shape in shapes])
    points = shapely.get_num_points(lines.geometries)
    swings = []
    for index, shape in enumerate(shapes):
        is_door = shape.role in _DOORS
        if (is_door or shape.role in _MAY_HAVE_DOORS) and points[index] > _MIN_CHORDS:
            for hinge, ends in _arcs(_points(shape.geometry)):
                if is_door or any(_is_drawn(hinge, end, lines) for end in ends):
                    swings.append(Swing(index, hinge, ends if len(ends) == 2 else ends[1:2]))
    return swings


def usual_leaf(shapes: Sequence[Shape], swings: Sequence[Swing]) -> float | None:
    """The median width of the doors' leaves. One or two arcs on other layers could be anything."""
    on_doors = [swing.radius for swing in swings if shapes[swing.stroke].role in _DOORS]
    widths = on_doors or [swing.radius for swing in swings if len(swings) >= _MIN_UNNAMED]
    return float(np.quantile(widths, 0.5, method="higher")) if widths else None


def with_thresholds(shapes: Sequence[Shape], swings: Sequence[Swing], metres: float) -> list[Shape]:
    """The shapes, with each door's swings, leaves and frame replaced by one line across its opening.

    Args:
        shapes: those in which the swings were found.
        swings: from `find_swings`.
        metres: the length of the drawing's unit.
    """
    geometries = shapely.STRtree([shape.geometry for shape in shapes])
    swings = [swing for swing in swings if _NARROWEST_LEAF <= swing.radius * metres <= _WIDEST_LEAF]
    strokes = [_strokes_of(swing, shapes, geometries) for swing in swings]
    of_doors = set().union(*strokes)
    structure = (Role.WALL, Role.ROOM, Role.FLOOR, Role.OBSTACLE)
    rest = [s.geometry for i, s in enumerate(shapes) if s.role in structure and i not in of_doors]
    walls = shapely.STRtree([*parts_of(rest, 1), *shapely.boundary(parts_of(rest, 2))])
    ends = shapely.STRtree([_point(end) for swing in swings for end in swing.ends])
    leaves = [(swing.hinge, _latch(swing, geometries, walls, ends)) for swing in swings]
    doors: list[Shape] = []
    replaced: set[int] = set()
    for members, threshold in _doors(leaves):
        first = shapes[swings[members[0]].stroke]
        width = max(swings[member].radius for member in members)
        if first.role not in _DOORS and not _is_in_wall(threshold, width, metres, walls):
            continue
        role = Role.EXIT if first.role is Role.EXIT else Role.DOOR
        doors.append(Shape(role, threshold, group=-1 - len(doors)))
        frame = threshold.buffer(_FRAME * width, cap_style="square")
        replaced.update(i for i in geometries.query(frame, "contains").tolist() if shapes[i].role in _DOORS)
        replaced.update(*(strokes[member] for member in members))
    blocks = {shapes[index].group for index in replaced} - {None}
    return doors + [
        shape
        for index, shape in enumerate(shapes)
        if index not in replaced and not (shape.group in blocks and shape.role in _DOORS)
    ]


def _points(line: BaseGeometry) -> Points:
    points: Points = shapely.get_coordinates(line) @ np.array([1, 1j])
    return points


def _line(*points: complex) -> BaseGeometry:
    return shapely.LineString([(point.real, point.imag) for point in points])


def _point(point: complex) -> BaseGeometry:
    return shapely.Point(point.real, point.imag)


def _arcs(points: Points) -> Iterator[tuple[complex, tuple[complex, ...]]]:
    """The centre and the ends of each circular run of a line, with its middle too for a half circle."""
    points = points[np.append(True, np.diff(points) != 0)]
    chords = np.diff(points)
    turns: Numbers = np.angle(chords[1:] / chords[:-1])
    corners = np.concatenate([[0], np.flatnonzero(abs(turns) > _CORNER) + 1, [len(chords)]])
    for run in np.flatnonzero(np.diff(corners) >= _MIN_CHORDS):
        arc = points[corners[run] : corners[run + 1] + 1]
        first = arc[0]
        middle = arc[len(arc) // 2] - first
        last = arc[-1] - first
        if abs((middle.conjugate() * last).imag) <= _ROUND * abs(middle * last):
            continue
        centre = first + (abs(middle) ** 2 * last - abs(last) ** 2 * middle) / (
            2j * (middle.conjugate() * last).imag
        )
        spokes = np.append(arc, (arc[1:] + arc[:-1]) / 2) - centre
        if (abs(abs(spokes / spokes[0]) - 1) > _ROUND).any():
            continue
        sweep = np.angle((arc[1:] - centre) / (arc[:-1] - centre)).sum()
        if _SWEEPS[0] <= abs(sweep) <= _SWEEPS[1]:
            yield complex(centre), (complex(first), complex(arc[-1]))
        elif _BOTH_WAYS[0] <= abs(sweep) <= _BOTH_WAYS[1]:
            halfway = centre + spokes[0] * np.exp(0.5j * sweep)
            yield complex(centre), (complex(first), complex(halfway), complex(arc[-1]))


def _is_drawn(hinge: complex, end: complex, strokes: shapely.STRtree) -> bool:
    """Whether one stroke runs from a hinge to an end."""
    reach = _ON_LEAF * abs(end - hinge)
    near = [
        strokes.query(_point(hinge + share * (end - hinge)), "dwithin", reach) for share in (0.2, 0.5, 0.8)
    ]
    return bool(set(near[0]) & set(near[1]) & set(near[2]))


def _strokes_of(swing: Swing, shapes: Sequence[Shape], geometries: shapely.STRtree) -> set[int]:
    """Its arc, and what lies along its leaf. A wall beside the leaf reaches beyond it."""
    arc = shapes[swing.stroke]
    ends = [*swing.ends, *_points(arc.geometry)[[0, -1]].tolist()]
    leaves = [_line(swing.hinge, end).buffer(_ON_LEAF * swing.radius) for end in ends if end != swing.hinge]
    along = geometries.query(leaves, "contains")[1].tolist()
    return {swing.stroke} | {index for index in along if shapes[index].role in (arc.role, *_DOORS)}


def _latch(
    swing: Swing, geometries: shapely.STRtree, walls: shapely.STRtree, ends: shapely.STRtree
) -> complex:
    """The end at which the door is shut: no leaf is drawn to it, and a wall or a leaf goes on."""

    def unlikeness(end: complex) -> float:
        step = _ON_LEAF * (end - swing.hinge)
        has_partner = len(ends.query(_point(end), "dwithin", _JAMB * swing.radius)) > 1
        beyond = [_point(swing.hinge - step), *[_point(end + step)] * (not has_partner)]
        gaps = walls.query_nearest(beyond, return_distance=True, all_matches=False)[1]
        return float(gaps.sum() / swing.radius + _is_drawn(swing.hinge, end, geometries) / 2)

    return min(swing.ends, key=unlikeness)


def _doors(leaves: Sequence[tuple[complex, complex]]) -> Iterator[tuple[list[int], BaseGeometry]]:
    """The leaves of each door, and its threshold. Those that shut at the same place are one door."""
    tree = shapely.STRtree([_point(latch) for _, latch in leaves])
    taken: set[int] = set()
    for index, (hinge, latch) in enumerate(leaves):
        if index in taken:
            continue
        near = tree.query(_point(latch), "dwithin", _JAMB * abs(latch - hinge)).tolist()
        along = {other: (leaves[other][0] - latch) / (hinge - latch) for other in near if other not in taken}
        members = sorted(other for other, way in along.items() if abs(way.imag) < _JAMB * abs(way.real))
        taken.update(members)
        far = min(members, key=lambda other: along[other].real)
        yield members, _line(hinge, leaves[far][0] if along[far].real < 0 else latch)


def _is_in_wall(threshold: BaseGeometry, leaf: float, metres: float, walls: shapely.STRtree) -> bool:
    """Unlike a cupboard's door, or a quarter of a round table."""
    jambs = walls.query(shapely.get_parts(threshold.boundary), "dwithin", _JAMB * leaf)[0]
    return LEAF_WIDTHS[0] <= leaf * metres <= LEAF_WIDTHS[1] and len(set(jambs)) == 2
