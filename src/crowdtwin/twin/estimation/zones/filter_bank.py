"""Door counts and true counts, routed to the occupancy filter of each zone that they concern.

A zone with doors has a filter of its own, fed by the doors on its boundary, so the errors of doors within
it do not touch it. A zone without doors is the sum of the largest zones that make it up.
"""

from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crowdtwin.base.arrays import Mask, Numbers, Records
from crowdtwin.base.state import StateDict, Stored, matching, section, sections
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.estimation.zones.boundaries import (
    Boundaries,
    IncrementLog,
    LoggedIncrement,
    SparseRows,
    add_outages,
    count_doors,
    cross,
    fill_gains,
    judge_slot,
    net_after,
)
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.occupancy_filter import (
    USUAL_STAY,
    OccupancyFilter,
    set_count,
    shift_count,
    step_filters,
)
from crowdtwin.twin.state.counts import Increments, Redating
from crowdtwin.twin.state.figures import BAND_DEVIATIONS
from crowdtwin.twin.state.tables import new_table

# All chosen.
_LOGGED = (1024, 2**18)  # increments kept to bring a late true count up to date: for each door, and at most
_TRAFFIC_KEPT = 0.9  # each day

_SHARED = ("anchored", "counted_at", "crossed_at", "person_slots", "visits")  # by regions and filters

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True, kw_only=True)
class CounterBias:
    """True people for each person counted: 1.1 means that the counter misses one in eleven."""

    entered: float
    left: float


class _Ways(Stored):
    """What is known of each direction of each door, whichever zones it joins."""

    ROWS: ClassVar = {"traffic": "traffic", "gain": "gain"}

    def __init__(self, graph: ZoneGraph) -> None:
        self.ids = graph.ways
        self.traffic = np.zeros(len(graph.ways))
        self.gain = np.ones(len(graph.ways))


class _Regions(Stored):
    """What is known of each region. A zone whose filter was not stored starts from its regions."""

    ROWS: ClassVar = {
        "people": "people",
        "variance": "variance",
        "anchored": "anchored",
        "counted_at": "counted_at",
        "crossed_at": "crossed_at",
        "person_slots": "person_slots",
        "visits": "visits",
    }

    def __init__(self, graph: ZoneGraph) -> None:
        self.ids = graph.zones
        self.people, self.variance, self.person_slots, self.visits = np.zeros((4, len(graph.zones)))
        self.anchored = np.zeros(len(graph.zones), bool)
        self.counted_at = np.full(len(graph.zones), -NEVER)
        self.crossed_at = np.full(len(graph.zones), -NEVER)


class FilterBank:
    """Arrays are by zone, and hold nothing for a zone without doors."""

    def __init__(self, graph: ZoneGraph, state: StateDict) -> None:
        self._graph = graph
        self._zones = np.flatnonzero(graph.has_doors)  # the zone of each row of the filter
        self.filter = OccupancyFilter([graph.zones[zone] for zone in self._zones])
        self._table = self.filter.zones
        boundary = graph.boundary[self._zones]
        self._ways = _Ways(graph)
        self._regions = _Regions(graph)
        self.traffic = self._ways.traffic  # [way]: people counted lately
        doors = len(graph.doors)
        self._doors_of = SparseRows.of(boundary)
        self._rows_of = SparseRows.of(boundary.T)
        self.boundaries = Boundaries(
            self._table, self._doors_of, self._rows_of, self.traffic, np.zeros(doors, bool)
        )
        # [zone, zone]: the zones whose sum a zone is; one with doors is itself.
        self.terms = sparse.csr_array((graph.sparse_parts @ graph.to_regions) > 0, dtype=float)
        self._terms = SparseRows.of(self.terms[:, self._zones])
        self._within = SparseRows.of(graph.sparse_parts[self._zones][:, self._zones])
        self.is_enclosed: Mask = graph.sparse_parts @ (~graph.has_doors).astype(float) == 0  # by doors
        ring = new_table(LoggedIncrement, min(_LOGGED[0] * doors, _LOGGED[1]))
        self._log = IncrementLog(ring, np.append(np.full(doors, -1), 0))
        self._stuck = np.zeros(doors, bool)
        self._working = np.zeros(len(self._zones), bool)
        if state:
            self._load_state(state)

    def state_dict(self) -> StateDict:
        regions = self._regions
        regions.people = self._graph.to_regions @ self.people
        regions.variance = self.by_zone(self.filter.spread().max(axis=1) / BAND_DEVIATIONS) ** 2
        for name in _SHARED:
            getattr(regions, name)[self._zones] = self._table[name]
        self._ways.gain = self.gain.ravel()
        return sections(
            ways=self._ways.state_dict(), regions=regions.state_dict(), filter=self.filter.state_dict()
        )

    def by_zone(self, rows: NDArray[Scalar]) -> NDArray[Scalar]:
        """[zone, ...] from an array of the filter's."""
        zones = np.zeros((len(self._graph.zones), *rows.shape[1:]), rows.dtype)
        zones[self._zones] = rows
        return zones

    @property
    def people(self) -> Numbers:
        return self.by_zone(self.filter.people)

    @property
    def stay(self) -> Numbers:
        """[zone]: the mean stay in seconds."""
        return np.where(self._graph.has_doors, self.by_zone(self.filter.stay), USUAL_STAY)

    @property
    def gain(self) -> Numbers:
        """[door, in or out]: true people for each person counted."""
        gain = np.empty((len(self._stuck), 2))
        fill_gains(self.boundaries, np.empty(len(gain)), gain)
        return gain

    def count(self, increments: Increments, cumulative: Mask) -> None:
        """Also note in `cumulative` [door] which of them come from totals."""
        count_doors(self.boundaries, self._log, increments.rows, increments.received, cumulative)

    def redate(self, door: int, redating: Redating) -> None:
        """Add those of an increment's people whom a true count had wrongly been taken to include."""
        increment = redating.increment
        was = redating.was
        cross(self.boundaries, door, *was.people, (increment.start, increment.end), (was.start, was.end))

    def observe_count(self, zone: int, time: int, count: float) -> None:
        """Take the true count at `time`, which may be past, of a zone that `is_enclosed`."""
        rows = [row for row, _ in self._terms.entries(zone)]
        if time < self._table["counted_at"][rows].max():
            return
        count = max(count + sum(net_after(self.boundaries, self._log, row, time) for row in rows), 0.0)
        if len(rows) == 1:
            self._correct_neighbours(rows[0], count)
            self._set_count(rows[0], time, count, 0.0)
            return
        # The parts share the innovation by their variances.
        people = self.filter.people[rows]
        variances = (self.filter.spread(rows).max(axis=1) / BAND_DEVIATIONS) ** 2 + (people + 1) * 1e-3
        kalman_gain = variances / variances.sum()
        people = np.maximum(people + kalman_gain * (count - people.sum()), 0)
        people *= count / max(people.sum(), 1e-9)
        for row, each, left in zip(rows, people, variances * (1 - kalman_gain), strict=True):
            self._set_count(row, time, each, left)

    def add_outage(self, doors: Mask, outage: int) -> None:
        """People may have passed these doors uncounted for so long."""
        add_outages(self.boundaries, doors, outage)

    def step(self, health: Records, time: int, hour: int) -> None:
        """End a slot at `time`, in a local `hour`. `health` is the doors' `PlaceRow`s."""
        judge_slot(self.boundaries, health, time, self._stuck, self._working)
        step_filters(self._table, hour, self._working)

    def decay_traffic(self, reporting: Mask) -> None:
        """Call once a day. A door that is not `reporting` keeps its traffic, so its silence still counts."""
        self.traffic[np.repeat(reporting, 2)] *= _TRAFFIC_KEPT

    def forget_times(self) -> None:
        """The clock was set back, so no stored time means anything."""
        for name in ("counted_at", "crossed_at", "overdrawn_at"):
            self._table[name] = -NEVER

    def _set_count(self, row: int, time: int, count: float, variance: float) -> None:
        set_count(self._table, row, time, count, variance)
        inner = [each for each, _ in self._within.entries(row) if each != row]
        if inner:  # which cannot hold more than the whole
            regions = self._graph.to_regions @ self.people
            held = count - regions[self._zones[row]]
            for each in inner if held > count else ():
                shift_count(self._table, each, self.filter.people[each] * (count / held - 1), 0.0)

    def _correct_neighbours(self, row: int, count: float) -> None:
        """A door's error is also that of the zone on its other side, as far as it is the doors' error."""
        table = self._table
        doors = self._doors_of.entries(row)
        sides = [self._rows_of.entries(door) for door, _ in doors]
        if all(len(rows) == 1 for rows in sides):
            return
        limit = 3 * np.sqrt(
            table["margins"][row].max() ** 2 + table["noise"][row] * table["pending"][row].sum()
        )
        innovation = min(max(count - self.filter.people[row], -limit), limit)
        traffic = [self.traffic[2 * door] + self.traffic[2 * door + 1] + 1 for door, _ in doors]
        for (_, sign), rows, share in zip(doors, sides, np.divide(traffic, sum(traffic)), strict=True):
            for other, other_sign in rows:
                if other != row and innovation and table["counted_at"][other] < table["crossed_at"][row]:
                    shift_count(table, other, sign * other_sign * share * innovation, 0.0)

    def _load_state(self, state: StateDict) -> None:
        occupancy = self.filter
        regions = self._regions
        self._ways.load_state(section(state, "ways"))
        regions.load_state(section(state, "regions"))
        occupancy.load_state(section(state, "filter"))
        new = np.ones(len(self._zones), bool)
        new[matching(occupancy.ids, section(state, "filter"))[0]] = False
        stored = np.zeros(len(self._graph.zones), bool)
        stored[matching(self._graph.zones, section(state, "regions"))[0]] = True
        people = np.asarray(self._graph.sparse_parts @ regions.people)
        for row in np.flatnonzero(new).tolist():
            zone = self._zones[row]
            traffic, corrected = np.full((2, 2), 1e-9)
            was_used = False
            for door, sign in self._doors_of.entries(row):
                ways = [2 * door, 2 * door + 1][:: int(sign)]
                was_used |= bool(self.traffic[ways].any())
                traffic += self.traffic[ways] + 1
                corrected += (self.traffic[ways] + 1) * self._ways.gain[ways]
            occupancy.start(row, max(people[zone], 0), regions.variance[zone], corrected / traffic)
            # A zone that is new behind doors that were in use, as after a rename, holds an unknown number.
            self._table["located"][row] = stored[zone] or not was_used
            for name in _SHARED:
                self._table[name][row] = getattr(regions, name)[zone]
