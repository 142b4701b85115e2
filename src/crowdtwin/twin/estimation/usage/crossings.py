"""Count the tracked people who cross a plan's lines, and tell which doors and lines are in view.

Each person near a line has a mark, which moves to where they were last measured unless that is on the line.
They have crossed if such a move cuts it, so a tracker's jitter round someone who stands on the line is not
counted. `in` is from a line's right to its left.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdtwin.base.arrays import Mask, Numbers, Points
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.plan import Door, Line
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.plan_view import CoverageState

# All chosen.
_INTERVAL = SECOND // 2  # between looks at the people
_CLEARANCE = 0.2  # m from a line, within which a person is on neither side
_LEAP = 8.0  # m between two looks: a change of storey, or an id that has passed to someone else
_SURROUNDINGS = 1.0  # m round a door or a line, of which a source must see some


class TrackCrossings:
    """Arrays by place have the site's `doors`, drawn or not, and then its lines."""

    def __init__(self, space: Space, doors: Sequence[str]) -> None:
        layout = space.layout
        lines = [layout.shape_of(line) for line in space.plan.of(Line)]
        self._doors = doors
        self._crossed = np.zeros((len(lines), 2))  # [line, in or out]
        self._corners = [shapely.get_coordinates(line).view(complex).ravel() for line in lines]
        self._reach = [line.buffer(_LEAP).bounds for line in lines]
        self._marks = [(np.zeros(0, np.int64), np.zeros(0, complex))] * len(lines)  # keys, and places
        drawn = {door.id: layout.shape_of(door) for door in space.plan.of(Door)}
        shapes = np.array([drawn.get(door, shapely.Point()) for door in doors] + lines, object)
        rims = shapely.segmentize(shapely.buffer(shapes, _SURROUNDINGS, quad_segs=2), _SURROUNDINGS)
        self._rim, self._rim_of = shapely.get_coordinates(rims, return_index=True)
        self._in_view = np.zeros(len(shapes), bool)
        self._coverage: CoverageState | None = None
        self._looked_at = -NEVER

    def is_due(self, now: int, coverage: CoverageState) -> bool:
        return bool(len(self._rim)) and (now >= self._looked_at + _INTERVAL or coverage is not self._coverage)

    def in_view(self, coverage: CoverageState, sees: Callable[[Numbers, Numbers], Mask]) -> Mask:
        """[place]. `sees` tells whether that coverage holds each of some points."""
        if coverage is not self._coverage:
            self._coverage = coverage
            self._in_view = np.bincount(self._rim_of, sees(*self._rim.T.copy()), len(self._in_view)) > 0
        return self._in_view

    def totals(self, people: People, doors: Mapping[str, Numbers]) -> Numbers:
        """[place, in or out]: those who have passed so far, given those of the `doors`; NaN if unknown."""
        self._looked_at = people.time
        x = people.measured_x
        y = people.measured_y
        for line, (left, bottom, right, top) in enumerate(self._reach):
            near = np.flatnonzero(people.seen & (left < x) & (x < right) & (bottom < y) & (y < top))
            self._count(line, people.key[near], x[near] + 1j * y[near])
        return np.vstack([*(doors.get(door, (np.nan, np.nan)) for door in self._doors), self._crossed])

    def _count(self, line: int, keys: NDArray[np.int64], places: Points) -> None:
        corners = self._corners[line][:, None]
        sides = np.diff(corners, axis=0)
        is_side = abs(sides[:, 0]) > 0
        sides = sides[is_side]
        starts = corners[:-1][is_side]
        here = (places - starts) / sides  # [side, person]: each side now runs from 0 to 1
        is_clear = (abs((here - here.real.clip(0, 1)) * sides) >= _CLEARANCE).all(axis=0)
        marked, marks = self._marks[line]
        _, known, their = np.intersect1d(keys, marked, assume_unique=True, return_indices=True)
        before = places.copy()
        before[known] = marks[their]
        there = (before - starts) / sides
        changes_side = (here.imag > 0) != (there.imag > 0)
        along = there.real - there.imag * (here - there).real / np.where(changes_side, (here - there).imag, 1)
        cuts = changes_side & (along >= 0) & (along < 1) & is_clear & (abs(places - before) < _LEAP)
        net = (cuts * np.where(here.imag > 0, 1, -1)).sum(axis=0)  # a corner may be cut in and out again
        self._crossed[line] += (net > 0).sum(), (net < 0).sum()
        has_mark = is_clear.copy()
        has_mark[known] = True
        self._marks[line] = keys[has_mark], np.where(is_clear, places, before)[has_mark]
