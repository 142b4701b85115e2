"""The openings of a plan, which limit the flow: its doors, and the gaps in its walls."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.sim.outlines import rings_of, to_the_right, unit

# The constants of this module are chosen.
_TOUCHING = 0.01  # m
_MIN_CONTACT = 0.35  # m: a polygon that touches less of the wall stands free
_MAX_THICKNESS = 1.5  # m of a wall: a gap in a thicker one is a corridor
_MAX_GAP = 6.0  # m
_MIN_TURN = 0.6  # the sine of the angle by which an outline turns at each corner of a wall's end
_OPPOSITE = -0.5  # the cosine at most between the wall's two faces
_MIN_OUTLINE = 2.0  # times the gap's width: an obstacle with a shorter outline is a pillar to walk round
_SAME_OPENING = 1.0  # m from a door within which a gap is that door's,
_SAME_WIDTH = 1.25  # unless the door is more than so many times as wide


def outer_width(door: BaseGeometry, floor: BaseGeometry) -> float:
    """Metres across an outer door. A polygon is as wide as the wall that it lies at, or as it is long."""
    if not door.area:
        return float(door.length)
    corners = shapely.get_coordinates(door.minimum_rotated_rectangle)
    longer_side = float(np.hypot(*np.diff(corners, axis=0).T).max())
    walls = shapely.clip_by_rect(floor.boundary, *door.buffer(1).bounds)
    contact = walls.intersection(door.buffer(_TOUCHING, join_style="mitre")).length - 2 * _TOUCHING
    front = door.boundary.intersection(floor).difference(walls.buffer(_TOUCHING)).length + 2 * _TOUCHING
    return min([longer_side, *(length for length in (contact, front) if length >= _MIN_CONTACT)])


def wall_gaps(floor: BaseGeometry, doors: Sequence[BaseGeometry], door_widths: Sequence[float]) -> Numbers:
    """[gap, end, axis]: a line from the end of a wall to the wall that it faces, where no door is drawn."""
    if not (rings := rings_of(floor)):
        return np.zeros((0, 2, 2))
    edges = np.concatenate([np.stack([ring[:-1], ring[1:]], 1) for ring in rings])
    runs = edges[:, 1] - edges[:, 0]
    sizes = [len(ring) - 1 for ring in rings]
    outlines = np.repeat([shapely.LineString(ring).length for ring in rings], sizes)
    is_end = np.concatenate([_turns_back(ring) for ring in rings]) & (np.hypot(*runs.T) <= _MAX_THICKNESS)
    ends = np.flatnonzero(is_end)
    starts = edges[ends].mean(axis=1)
    inwards = -to_the_right(unit(runs[ends]))
    rays = np.asarray(
        shapely.linestrings(np.stack([starts + _TOUCHING * inwards, starts + _MAX_GAP * inwards], 1))
    )
    walls = shapely.STRtree(np.asarray(shapely.linestrings(edges)))
    ray, wall = walls.query(rays, "intersects")
    hits = shapely.intersection(rays[ray], walls.geometries[wall])
    widths = shapely.distance(shapely.points(starts[ray]), hits)
    order = np.lexsort((widths, ray))
    first = order[np.unique(ray[order], return_index=True)[1]]
    first = first[np.minimum(outlines[ends[ray]], outlines[wall])[first] >= _MIN_OUTLINE * widths[first]]
    gaps = np.stack([starts[ray], starts[ray] + widths[:, None] * inwards[ray]], 1)[first]
    return _distinct(gaps[np.argsort(widths[first], kind="stable")], doors, np.array(door_widths))


def _turns_back(ring: Numbers) -> Mask:
    """For each edge, whether it is the end of a wall, round which the outline turns back."""
    ahead = unit(np.diff(ring, axis=0))
    before = np.roll(ahead, 1, axis=0)
    juts = before[:, 1] * ahead[:, 0] - before[:, 0] * ahead[:, 1] >= _MIN_TURN
    is_reversed = (before * np.roll(ahead, -1, axis=0)).sum(axis=1) <= _OPPOSITE
    return np.asarray(juts & np.roll(juts, -1) & is_reversed)


def _distinct(gaps: Numbers, doors: Sequence[BaseGeometry], door_widths: Numbers) -> Numbers:
    """Without those at a door, and those that an earlier one stands for: a gap is found from both sides."""
    middles = np.asarray(shapely.points(gaps.mean(axis=1)))
    lines = np.asarray(shapely.linestrings(gaps))
    is_kept = np.ones(len(gaps), bool)
    gap, door = shapely.STRtree(doors).query(middles, "dwithin", _SAME_OPENING)
    is_kept[gap[door_widths[door] <= _SAME_WIDTH * shapely.length(lines[gap])]] = False
    later, earlier = shapely.STRtree(lines).query(middles, "dwithin", _MIN_CONTACT / 2)
    is_kept[later[earlier < later]] = False
    return gaps[is_kept]
