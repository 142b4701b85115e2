"""Infer a floor and its doors from tracks.

The floor is the morphological closing of the rasterised steps, widened by a margin. A hole stays an obstacle
only if many people passed it. Each track's ends are extended along its heading to the floor's edge, and a
door is a stretch of the edge where their smoothed density is above half of its mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from shapely.geometry.base import BaseGeometry
from shapely.ops import substring

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import Recording
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.plan import GROUND
from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft
from crowdtwin.twin.authoring.importers.drafting.building import draw_building
from crowdtwin.twin.authoring.importers.drafting.shapes import Shape, filled, merged, parts_of
from crowdtwin.twin.site.rules import MAX_SIDE, MAX_STOREYS

# The numbers below are chosen, not fitted.
_MAX_SPEED = 4.0  # m/s: a faster step is the tracker's jump
_MAX_STEP = 5.0  # m
_CELL = 0.1  # m, on a floor that is small enough
_MAX_CELLS = 2000  # to a side
_MARGIN = 0.4  # m from a person's middle to the wall
_BRIDGED = 1.0  # m: twice this between two tracks is floor
_MIN_SHARE = 0.02  # of the steps, on a piece of floor that is no stray
_MIN_PASSERS = 50  # people who went round a place, of whom none crossed it
_MIN_WALK = 1.5  # m
_DOOR_REACH = 5.0  # m ahead of a track's end, within which the floor's edge is its door
_STRETCH = 0.25  # m of the edge in which ends are counted
_BLUR = 0.6  # m
_MIN_AT_A_DOOR = 5, 0.005  # ends, and their share of all


@dataclass(frozen=True)
class _Walks:
    """On one storey."""

    steps: Numbers  # [step, from and to, x and y]
    walker: NDArray[np.intp]  # of each step
    ends: Numbers  # likewise: from where someone appeared or vanished, on along their way out of view

    @classmethod
    def of(cls, rows: dict[str, NDArray[np.generic]], chosen: NDArray[np.bool_]) -> Self:
        numbers: dict[object, int] = {}
        names = zip(rows["id"][chosen], rows.get("source", rows["id"])[chosen], strict=True)
        walker = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)
        order = np.argsort(walker, kind="stable")
        walker = walker[order]
        time = rows["time"][chosen][order].astype(float) / SECOND
        points = np.column_stack([rows["x"][chosen], rows["y"][chosen]])[order].astype(float)
        lengths = np.hypot(*np.diff(points, axis=0).T)
        seconds = np.diff(time)
        same = np.diff(walker) == 0
        same_time = same & (seconds > 0)
        _check_pace(lengths[same_time] / seconds[same_time])
        walked = np.flatnonzero(same_time & (lengths <= np.minimum(_MAX_SPEED * seconds, _MAX_STEP)))
        first, last = np.flatnonzero(np.append(True, ~same)), np.flatnonzero(np.append(~same, True))
        far = np.bincount(walker[walked], lengths[walked], len(first)) >= _MIN_WALK
        came = far & (time[first] > time.min())
        went = far & (time[last] < time.max())
        ends = np.concatenate([first[came], last[went]])
        path = np.append(0, np.cumsum(np.where(same, lengths, 2 * _MIN_WALK)))  # m, walker after walker
        after = np.minimum(path.searchsorted(path[first] + _MIN_WALK), last)
        before = np.maximum(path.searchsorted(path[last] - _MIN_WALK, "right") - 1, first)
        heading = points[ends] - points[np.concatenate([after[came], before[went]])]
        onward = heading / np.hypot(*heading.T).clip(min=_CELL)[:, None] * _DOOR_REACH
        steps = np.stack([points[walked], points[walked + 1]], 1)
        return cls(steps, walker[walked], np.stack([points[ends], points[ends] + onward], 1))


def draft_tracks(recording: Recording) -> Draft:
    draft = Draft()
    rows = recording.rows
    storeys = rows.get("storey", np.full(len(recording), "", object))
    if len(names := dict.fromkeys(storeys.tolist())) > MAX_STOREYS:
        raise InputError(f"it has {len(names):,} storeys, and the limit is {MAX_STOREYS}")
    shapes = []
    at_doors = 0
    ends = 0
    for storey in names:
        walks = _Walks.of(rows, storeys == storey)
        if not len(walks.steps):
            continue
        floor = shapely.from_wkt(recording.walkable_area) if recording.walkable_area else _floor(walks)
        doors = _doors(floor, walks.ends)
        shapes += [Shape(Role.FLOOR, floor, storey or GROUND)]
        shapes += [
            Shape(Role.EXIT, door, storey or GROUND, f"door-{n}") for n, (door, _) in enumerate(doors, 1)
        ]
        at_doors = at_doors + sum(people for _, people in doors)
        ends = ends + len(walks.ends)
    if not shapes:
        raise InputError("nobody in it takes a step: give several rows for each id, with x and y in metres")
    draw_building(shapes, [], draft)
    if recording.walkable_area:
        draft.note("The floor is the file's own walkable area.")
    else:
        draft.note(
            "The floor is where people walked, so it lacks whatever they did not reach, or went unseen."
        )
    if at_doors:
        draft.note(f"The doors, busiest first, are where {at_doors / ends:.0%} of the tracks begin and end.")
    return draft


def _check_pace(speeds: Numbers) -> None:
    brisk = np.quantile(speeds, 0.9) if len(speeds) else 1.0
    if not 0.01 < brisk < 3 * _MAX_SPEED:
        raise InputError(
            f"its people walk at up to {brisk:.3g} m/s: give x and y in metres, or their unit with --units, "
            "and time in seconds"
        )


def _floor(walks: _Walks) -> BaseGeometry:
    """The tracks, drawn as wide as a person and with the gaps between them closed."""
    low, high = np.quantile(walks.steps[:, 0], [_MIN_SHARE / 4, 1 - _MIN_SHARE / 4], axis=0)
    if (span := (high - low).max()) > MAX_SIDE:
        raise InputError(f"its tracks lie {span:,.0f} m apart, and the limit is {MAX_SIDE:,.0f} m")
    rim = span / 4 + 2 * (_BRIDGED + _MARGIN)
    corner = low - rim
    cell = max(_CELL, (span + 2 * rim) / _MAX_CELLS)
    near = ((walks.steps > low - span / 4) & (walks.steps < high + span / 4)).all(axis=(1, 2))
    cells = ((walks.steps[near] - corner) / cell).astype(np.int32)
    untrodden = np.ones(((high + rim - corner) / cell + 1).astype(int)[::-1], np.uint8)
    cv2.polylines(untrodden, list(np.unique(cells, axis=0)), False, (0,))
    wide = _distance(untrodden) <= max(_BRIDGED + _MARGIN, 2 * cell) / cell
    pieces = ndimage.label(_distance(wide) > _BRIDGED / cell)[0]
    share = np.bincount(pieces[cells[:, 0, 1], cells[:, 0, 0]], minlength=pieces.max() + 1) / len(cells)
    kept = (share >= min(_MIN_SHARE, share.max()))[pieces] & (pieces > 0)
    floor = shapely.transform(_outline(kept), lambda points: (points + 0.5) * cell + corner)
    holes = parts_of(filled(floor).difference(floor), 2)
    solid = [hole for hole in holes if _passers(walks, hole) >= _MIN_PASSERS]
    return filled(floor).difference(merged(solid)).simplify(max(_MARGIN / 2, cell))


def _distance(mask: NDArray[np.generic]) -> NDArray[Any]:
    """In cells, to the nearest one outside the mask."""
    return cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _outline(mask: NDArray[np.bool_]) -> BaseGeometry:
    contours = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    rings = [shapely.LinearRing(contour[:, 0]) for contour in contours if len(contour) > 2]
    return shapely.build_area(shapely.union_all(rings))


def _passers(walks: _Walks, hole: BaseGeometry) -> int:
    surroundings = hole.buffer(np.clip(np.sqrt(hole.area) / 2, _BRIDGED, 3 * _BRIDGED))
    return len(np.unique(walks.walker[shapely.contains_xy(surroundings, walks.steps[:, 0])]))


def _busy_stretches(floor: BaseGeometry, ends: Numbers) -> Iterator[tuple[BaseGeometry, int]]:
    """Each stretch of the floor's edge at which many tracks end, and how many do."""
    ways = np.asarray(shapely.linestrings(ends))
    fewest = max(_MIN_AT_A_DOOR[0], _MIN_AT_A_DOOR[1] * len(ends))
    for edge in shapely.get_rings(parts_of(floor, 2)):
        leaving = ways[shapely.intersects(edge, ways)]
        near = shapely.get_point(leaving, 0)
        crossings = shapely.get_point(shapely.shortest_line(shapely.intersection(leaving, edge), near), 0)
        count = int(edge.length / _STRETCH) + 1
        stretch = (shapely.line_locate_point(edge, crossings, normalized=True) * count).astype(int) % count
        busy = ndimage.gaussian_filter1d(
            np.bincount(stretch, minlength=count) * 1.0, _BLUR / _STRETCH, mode="wrap"
        )
        quietest = int(busy.argmin())  # so that no door lies across the start of the edge
        runs = ndimage.label(np.roll(busy, -quietest) > busy.mean() / 2)[0]
        twice = shapely.LineString([*edge.coords, *edge.coords[1:]])
        for (run,) in ndimage.find_objects(runs):
            own = near[runs[(stretch - quietest) % count] == runs[run.start]]
            if len(own) >= fewest:
                start, end = ((at + quietest) * edge.length / count for at in (run.start, run.stop))
                depth = float(np.median(shapely.distance(edge, own))) + _MARGIN
                yield substring(twice, start, end).buffer(depth, cap_style="flat"), len(own)


def _doors(floor: BaseGeometry, ends: Numbers) -> list[tuple[BaseGeometry, int]]:
    """Stretches that overlap are one door. The busiest comes first."""
    stretches = list(_busy_stretches(floor, ends))
    doors = []
    for area in parts_of(shapely.union_all([stretch for stretch, _ in stretches]), 2):
        smooth = filled(area.buffer(_MARGIN)).buffer(-1.5 * _MARGIN).buffer(_MARGIN / 2)
        if on_floor := parts_of(smooth.simplify(_MARGIN / 2).intersection(floor), 2):
            people = sum(people for stretch, people in stretches if stretch.intersects(area))
            doors.append((max(on_floor, key=shapely.area), people))
    return sorted(doors, key=lambda door: -door[1])
