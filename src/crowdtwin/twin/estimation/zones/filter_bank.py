"""Door counts and true counts, routed to the occupancy filter of each zone that they concern.

A zone with doors has a filter of its own, fed by the doors on its boundary, so the errors of doors within
it do not touch it. A zone without doors is the sum of the largest zones that make it up.
"""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.base.state import StateDict, Stored, matching, section, sections
from crowdtwin.ingest.times import HOUR, NEVER
from crowdtwin.twin.estimation.zones import occupancy_model as model
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.occupancy_filter import USUAL_STAY, OccupancyFilter
from crowdtwin.twin.state.counts import CountIncrement, Redating
from crowdtwin.twin.state.figures import BAND_DEVIATIONS

# All chosen.
_MAX_RECENT = 1024  # increments kept for each door, to bring a late true count up to date
_TRAFFIC_KEPT = 0.9  # each day
_FULL_OUTAGE = 2 * HOUR  # an outage in which a door's whole share of the peak may have passed unseen
OVERNIGHT = 12 * HOUR  # an outage after which the count before it says nothing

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
        self._boundary = sparse.csr_array(graph.boundary[self._zones])  # [row, door]
        self._touches = sparse.csr_array(abs(self._boundary))
        self._doors_of = _entries(self._boundary)
        self._rows_of = _entries(sparse.csr_array(self._boundary.T))
        # [zone, zone]: the zones whose sum a zone is; one with doors is itself.
        self.terms = sparse.csr_array((graph.sparse_parts @ graph.to_regions) > 0, dtype=float)
        self._terms = _entries(sparse.csr_array(self.terms[:, self._zones]))
        self._term_rows = self.terms[:, self._zones].tocoo().coords
        self._within = _entries(sparse.csr_array(graph.sparse_parts[self._zones][:, self._zones]))
        self._all_doors = graph.sparse_parts @ (~graph.has_doors).astype(float) == 0
        self._recent: list[deque[CountIncrement]] = [deque(maxlen=_MAX_RECENT) for _ in graph.doors]
        self._ways = _Ways(graph)
        self._regions = _Regions(graph)
        self.traffic = self._ways.traffic  # [way]: people counted lately
        if state:
            self._load_state(state)

    def state_dict(self) -> StateDict:
        regions = self._regions
        regions.people = self._graph.to_regions @ self.people
        regions.variance = self.by_zone(self.filter.spread().max(axis=1) / BAND_DEVIATIONS) ** 2
        regions.anchored[self._zones] = self.filter.anchored
        regions.counted_at[self._zones] = self.filter.counted_at
        regions.crossed_at[self._zones] = self.filter.crossed_at
        regions.person_slots[self._zones] = self.filter.person_slots
        regions.visits[self._zones] = self.filter.visits
        self._ways.gain = self.gain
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
        """[way]: true people for each person counted, from the zone in whose traffic the door weighs most."""
        gain = np.ones((len(self._graph.doors), 2))
        sides = self._boundary.tocoo()
        rows, doors = sides.coords
        order = np.argsort(-self._across(self._door_traffic())[rows], kind="stable")
        gains = self.filter.gains[rows]
        gain[doors[order]] = np.where(sides.data[:, None] > 0, gains, gains[:, ::-1])[order]
        return gain.ravel()

    def share(self, doors: Mask) -> Numbers:
        """[zone]: the share of the traffic across its boundary that goes through these doors."""
        traffic = self._door_traffic()
        return self.by_zone(self._across(traffic * doors) / np.maximum(self._across(traffic), 1))

    def crossed_since(self, times: NDArray[np.int64]) -> Mask:
        """[zone]: someone has been counted into or out of it, or one of its terms, after its time."""
        zones, rows = self._term_rows
        crossed = np.zeros(len(times), bool)
        crossed[zones[self.filter.crossed_at[rows] > times[zones]]] = True
        return crossed

    def cross(self, door: int, increment: CountIncrement) -> None:
        self._recent[door].append(increment)
        entered, left = increment.people
        self.traffic[2 * door] += entered
        self.traffic[2 * door + 1] += left
        self._add(door, increment)

    def redate(self, door: int, redating: Redating) -> None:
        """Add those of an increment's people whom a true count had wrongly been taken to include."""
        self._add(door, redating.increment, redating.was)

    def _add(self, door: int, increment: CountIncrement, was: CountIncrement | None = None) -> None:
        entered, left = increment.people
        for row, sign in self._rows_of[door]:
            # A true count has already seen those who passed before it.
            counted_at = self.filter.counted_at[row]
            if share := increment.share_after(counted_at) - (was.share_after(counted_at) if was else 0):
                into, out = (entered, left) if sign > 0 else (left, entered)
                self.filter.add(row, share * into, share * out, increment.start, increment.end)

    def observe_count(self, zone: int, time: int, count: float, variance: float = 0.0) -> None:
        """Take a zone's true count at `time`, which may be past."""
        rows = [row for row, _ in self._terms[zone]]
        if not self._all_doors[zone] or time < self.filter.counted_at[rows].max():
            return
        count = max(count + sum(self._net_after(row, time) for row in rows), 0)
        if len(rows) == 1:
            self._correct_neighbours(rows[0], count)
            self._set_count(rows[0], time, count, variance)
            return
        # The parts share the innovation by their variances.
        people = self.filter.people[rows]
        variances = (self.filter.spread()[rows].max(axis=1) / BAND_DEVIATIONS) ** 2 + (people + 1) * 1e-3
        kalman_gain = variances / variances.sum()
        people = np.maximum(people + kalman_gain * (count - people.sum()), 0)
        people *= count / max(people.sum(), 1e-9)
        for row, each, left in zip(rows, people, variances * (1 - kalman_gain), strict=True):
            self._set_count(row, time, each, left + variance)

    def add_outage(self, doors: Collection[int], outage: int) -> None:
        """People may have passed these doors uncounted for so long."""
        traffic = self._door_traffic()
        for row in {row for door in doors for row, _ in self._rows_of[door]}:
            own = [door for door, _ in self._doors_of[row]]
            share = traffic[[door for door in own if door in doors]].sum() / traffic[own].sum()
            people = self.filter.people[row]
            variance = (share * max(self.filter.peak[row], people) / 2) ** 2 * min(outage / _FULL_OUTAGE, 1)
            floor = self.filter.mean[row, self.filter.weight[row].argmax(), model.FLOOR]
            self.filter.shift(row, share * (floor - people) * (outage >= OVERNIGHT), variance)

    def step(self, hour: int, working: Mask) -> None:
        """End a slot in a local `hour`. `working` marks the zones whose counters can be believed."""
        self.filter.step(hour, working[self._zones])

    def decay_traffic(self, reporting: Mask) -> None:
        """Call once a day. A door that is not `reporting` keeps its traffic, so its silence still counts."""
        self.traffic[np.repeat(reporting, 2)] *= _TRAFFIC_KEPT

    def forget_times(self) -> None:
        """The clock was set back, so no stored time means anything."""
        for times in (self.filter.counted_at, self.filter.crossed_at, self.filter.overdrawn_at):
            times[:] = -NEVER

    def _across(self, by_door: Numbers) -> Numbers:
        """[row]: the sum over the doors on a zone's boundary."""
        return np.asarray(self._touches @ by_door)

    def _door_traffic(self) -> Numbers:
        return self.traffic[::2] + self.traffic[1::2] + 1

    def _set_count(self, row: int, time: int, count: float, variance: float) -> None:
        self.filter.set_count(row, time, count, variance)
        inner = [each for each, _ in self._within[row] if each != row]
        if inner:  # which cannot hold more than the whole
            regions = self._graph.to_regions @ self.people
            held = count - regions[self._zones[row]]
            for each in inner if held > count else ():
                self.filter.shift(each, self.filter.people[each] * (count / held - 1), 0)

    def _correct_neighbours(self, row: int, count: float) -> None:
        """A door's error is also that of the zone on its other side, as far as it is the doors' error."""
        occupancy = self.filter
        doors = self._doors_of[row]
        if all(len(self._rows_of[door]) == 1 for door, _ in doors):
            return
        limit = 3 * np.sqrt(
            occupancy.margins[row].max() ** 2 + occupancy.noise[row] * occupancy.pending[row].sum()
        )
        innovation = min(max(count - occupancy.people[row], -limit), limit)
        traffic = [self.traffic[2 * door] + self.traffic[2 * door + 1] + 1 for door, _ in doors]
        for (door, sign), share in zip(doors, np.divide(traffic, sum(traffic)), strict=True):
            for other, other_sign in self._rows_of[door]:
                if other != row and innovation and occupancy.counted_at[other] < occupancy.crossed_at[row]:
                    occupancy.shift(other, sign * other_sign * share * innovation, 0)

    def _net_after(self, row: int, time: int) -> float:
        """The people whom a zone has gained since `time`."""
        counted = np.zeros(2)
        for door, sign in self._doors_of[row] if time < self.filter.crossed_at[row] else ():
            for increment in reversed(self._recent[door]):
                if increment.received <= time:
                    break
                counted += np.multiply(increment.people[:: int(sign)], increment.share_after(time))
        return float(counted @ (self.filter.gains[row] * (1, -1)))

    def _load_state(self, state: StateDict) -> None:
        occupancy = self.filter
        regions = self._regions
        self._ways.load_state(section(state, "ways"))
        regions.load_state(section(state, "regions"))
        occupancy.load_state(section(state, "filter"))
        new = np.ones(len(self._zones), bool)
        new[matching(occupancy.ids, section(state, "filter"))[0]] = False
        rows = np.flatnonzero(new)
        # A zone that is new behind doors that were in use, as after a rename, holds an unknown number.
        stored = np.zeros(len(self._graph.zones), bool)
        stored[matching(self._graph.zones, section(state, "regions"))[0]] = True
        occupancy.located[rows] = (stored[self._zones] | (self._across(self._door_traffic() - 1) == 0))[rows]
        people = np.asarray(self._graph.sparse_parts @ regions.people)
        for row in rows.tolist():
            zone = self._zones[row]
            traffic, corrected = np.full((2, 2), 1e-9)
            for door, sign in self._doors_of[row]:
                ways = [2 * door, 2 * door + 1][:: int(sign)]
                traffic += self.traffic[ways] + 1
                corrected += (self.traffic[ways] + 1) * self._ways.gain[ways]
            occupancy.start(row, max(people[zone], 0), regions.variance[zone], corrected / traffic)
            occupancy.anchored[row] = regions.anchored[zone]
            occupancy.counted_at[row] = regions.counted_at[zone]
            occupancy.crossed_at[row] = regions.crossed_at[zone]
            occupancy.person_slots[row] = regions.person_slots[zone]
            occupancy.visits[row] = regions.visits[zone]


def _entries(matrix: sparse.csr_array) -> list[list[tuple[int, float]]]:
    """The column and value of each entry, row by row."""
    entries = list(zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True))
    return [entries[start:end] for start, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)]
