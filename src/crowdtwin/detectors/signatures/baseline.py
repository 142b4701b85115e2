"""What is usual at each place: fields over the whole day, and the shares of indicators by period.

A period is an hour of the day, or a phase of the schedule. With sums of person-seconds,
an indicator's share at a place is

    whole day = (indicator within 2 m + 3 s/m² prior) / (presence within 2 m + 3 s/m²)
    period = (indicator in the block of 4 m + 900 s whole day) / (presence in the block + 900 s)

so a period that has seldom been seen at a place is judged like the whole day there. The sums decay and
leave out incidents as in `place_table`.
"""

from collections import defaultdict
from functools import partial

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points
from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.detectors.evidence import Phase
from crowdtwin.detectors.grid import NOWHERE, FieldGrid, footprint
from crowdtwin.detectors.place_table import HALF_LIFE, PlaceTable, places_in_plan, places_in_plane
from crowdtwin.detectors.signatures.stop_rates import StopRates
from crowdtwin.sim.jit import routine
from crowdtwin.sim.plane import Plane

_HOURS = 24
_PERIODS = _HOURS + len(Phase) - 1  # the hours of the day, and then the phases of a schedule entry

SCHEDULED = "scheduled"  # the stored name of the seconds for which entries have been watched in each cell
_PREFIX = "place."
# Stored names. Their order is that of the stored sums by period.
_INDICATORS = ("presence", "standing", "halted", "drawn", "running", "fleeing", "swerving")

# Both tuned.
KERNEL_RADIUS = 2.0  # m: the radius over which forces are averaged and baselines are learned
_PRIOR_WEIGHT = 3.0  # person-seconds per m² at which a place's own data weigh as much as the prior
# All chosen.
_SCHEDULED_WARM_UP = (150.0, 900.0)  # s: from after the first train to about the fifth
_PERIOD_BLOCK = 4.0  # m
_PERIOD_PRIOR_WEIGHT = 900.0  # person-seconds at which a period's data weigh as much as the whole day's


class FieldBaseline:
    """Named fields. Amounts are held back for one window, since an incident begins before it is found."""

    def __init__(self, plane: Plane, grid: FieldGrid, memory: StateDict) -> None:
        self._plane = plane
        self._grid = grid
        self._blank = partial(np.zeros, self._grid.size)
        self._sums: defaultdict[str, Numbers] = defaultdict(self._blank)
        self._current: defaultdict[str, Numbers] = defaultdict(self._blank)
        self._pending: dict[str, Numbers] = {}
        self._unspread = np.zeros((len(_INDICATORS), grid.size))  # person-seconds, by the people's own cells
        self.periods = PlaceTable(
            plane, _PERIOD_BLOCK, (_PERIODS, len(_INDICATORS)), section(memory, "periods")
        )
        self.stops = StopRates(plane, grid, section(memory, "stops"))
        if "x" in memory:
            self._load_state(memory)

    def __getitem__(self, name: str) -> Numbers:
        return self._sums[name]

    def current(self, name: str) -> Numbers:
        """The present window's amounts, to add to."""
        return self._current[name]

    def record(self, name: str, cells: Indices, slots: Indices, seconds: Numbers) -> None:
        """Add to an indicator for each sample. `slots` are from `period_slots`."""
        column = _INDICATORS.index(name)
        _record(self._unspread[column], self.periods.current, cells, slots, column, seconds)

    def share(self, name: str, cells: Indices, slots: Indices, prior: float, floor: Numbers) -> Numbers:
        """An indicator's usual mean for each sample. The whole day's counts as at least `floor`."""
        by_period = self.periods.learned.reshape(-1)
        column = _INDICATORS.index(name)
        return _share(self[name], self["presence"], by_period, cells, slots, column, prior, floor)

    def standing_share(self, cells: Indices) -> Numbers:
        """Of the people in these cells, over the whole day."""
        return self["standing"][cells] / (self["presence"][cells] + _PRIOR_WEIGHT)

    def experience(self, cells: Indices) -> Numbers:
        """0 to 1: how well the crowds of schedule entries are known in these cells."""
        return np.interp(self[SCHEDULED][cells], _SCHEDULED_WARM_UP, (0, 1))

    def period_slots(self, places: Points, hour: int, phase: Indices) -> Indices:
        """Where the sums of each sample's block and period begin."""
        periods = np.where(phase == Phase.ORDINARY.value, hour, _HOURS - 1 + phase)
        return (self.periods.rows(places) * _PERIODS + periods) * len(_INDICATORS)

    def end_window(self, seconds: float, incident_free: Mask) -> None:
        """Learn the window before this one, in the cells that no incident has touched since it began."""
        visited = np.flatnonzero(self._unspread[0])
        amounts = self._unspread[:, visited] / footprint(KERNEL_RADIUS)
        fields = self._grid.spread(self._grid.centres(visited), KERNEL_RADIUS, *amounts)
        self._current.update(zip(_INDICATORS, fields, strict=True))
        self._unspread[:, visited] = 0
        for field in self._sums.values():
            field *= 0.5 ** (seconds / HALF_LIFE)
        for name, pending in self._pending.items():
            self._sums[name] += pending * incident_free
        self._pending = {name: current * incident_free for name, current in self._current.items()}
        self._current.clear()
        for table in (self.periods, self.stops.table):
            table.end_window(seconds, lambda places: incident_free[self._grid.cells(places)])

    def forget(self, cells: Mask) -> None:
        for field in self._sums.values():
            field[cells] = 0
        for table in (self.periods, self.stops.table):
            table.forget(lambda places: cells[self._grid.cells(places)])

    def state_dict(self) -> StateDict:
        cells = np.flatnonzero(sum(self._sums.values(), self._blank()))
        return {
            **places_in_plan(self._plane, self._grid.centres(cells)),
            **{_PREFIX + name: field[cells] for name, field in self._sums.items()},
            **sections(periods=self.periods.state_dict(), stops=self.stops.table.state_dict()),
        }

    def _load_state(self, memory: StateDict) -> None:
        """Places that the plan no longer has are dropped."""
        kept, places = places_in_plane(self._plane, memory)
        cells = self._grid.cells(places)
        kept &= cells != NOWHERE
        for name, values in memory.items():
            if name.startswith(_PREFIX):
                self._sums[name.removeprefix(_PREFIX)][cells[kept]] = values[kept]


@routine
def _record(
    by_cell: Numbers,
    by_period: NDArray[np.float32],
    cells: Indices,
    slots: Indices,
    column: int,
    seconds: Numbers,
) -> None:
    by_slot = by_period.reshape(-1)
    for sample in range(len(cells)):
        by_cell[cells[sample]] += seconds[sample]
        by_slot[slots[sample] + column] += seconds[sample]


@routine
def _share(
    field: Numbers,
    presence: Numbers,
    by_period: NDArray[np.float32],
    cells: Indices,
    slots: Indices,
    column: int,
    prior: float,
    floor: Numbers,
) -> Numbers:
    shares = np.empty(len(cells))
    for sample, cell in enumerate(cells):
        whole_day = max(
            (field[cell] + _PRIOR_WEIGHT * prior) / (presence[cell] + _PRIOR_WEIGHT), floor[sample]
        )
        seen = by_period[slots[sample] + column] + _PERIOD_PRIOR_WEIGHT * whole_day
        shares[sample] = seen / (by_period[slots[sample]] + _PERIOD_PRIOR_WEIGHT)
    return shares
