"""What the timetable predicts at each place: that people wait, or that a crowd comes and goes by a door."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Indices, Points
from crowdtwin.detectors.evidence import Phase, ScheduledPlace
from crowdtwin.detectors.grid import NOWHERE, FieldGrid
from crowdtwin.detectors.sampling.samples import direction

_DOOR_REACH = 12.0  # m; chosen


class ScheduleMap:
    """The schedule's phase in each cell, and the way to the nearest door whose entry is due or under way."""

    def __init__(self, grid: FieldGrid) -> None:
        self._grid = grid
        self._places: Sequence[ScheduledPlace] = ()
        self._phase = np.full(grid.size, Phase.ORDINARY, np.intp)
        self.scheduled_cells = np.zeros(0, np.intp)  # in which an entry is due or under way
        self._to_door = np.zeros(grid.size, complex)  # m
        self._surroundings: dict[BaseGeometry, tuple[Indices, Points]] = {}  # of the site's doors and zones

    def follow(self, places: Sequence[ScheduledPlace]) -> None:
        if places is self._places or places == self._places:
            return
        self._places = places
        self._phase[:] = Phase.ORDINARY
        self._to_door[:] = 0
        distance = np.full(self._grid.size, np.inf)
        for place in sorted(places, key=lambda place: place.phase):
            cells, way = self._around(place)
            self._phase[cells] = place.phase
            if place.phase >= Phase.DUE and place.is_door:
                is_nearer = abs(way) < distance[cells]
                distance[cells[is_nearer]] = abs(way[is_nearer])
                self._to_door[cells[is_nearer]] = direction(way[is_nearer])
        self.scheduled_cells = np.flatnonzero(self._phase >= Phase.DUE)

    def at(self, places: Points) -> tuple[Indices, Points]:
        """Each place's phase, and the unit vector to its door, or 0."""
        cells = self._grid.cells(places)
        return self._phase[cells], self._to_door[cells]

    def _around(self, place: ScheduledPlace) -> tuple[Indices, Points]:
        """The cells of a zone, or those near a door, and the way from each to its nearest point."""
        if place.shape not in self._surroundings:
            reach = _DOOR_REACH if place.is_door else 0.0
            left, bottom, right, top = place.shape.bounds
            half_side = max(right - left, top - bottom) / 2 + reach
            cells = self._grid.window((left + right) / 2, (bottom + top) / 2, half_side)[1].ravel()
            cells = cells[cells != NOWHERE]
            centres = self._grid.centres(cells)
            lines = shapely.shortest_line(shapely.points(centres.real, centres.imag), place.shape)
            way = shapely.get_coordinates(lines)[1::2] @ np.array([1, 1j]) - centres
            is_near = abs(way) <= reach
            self._surroundings[place.shape] = cells[is_near], way[is_near]
        return self._surroundings[place.shape]
