"""The doors on each zone's boundary: kernels that pass their counts to its filter, and judge them together.

A row is a zone with doors, in the order of the occupancy filter. `health` is the doors' `PlaceRow`s.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.base.times import HOUR, NEVER
from crowdtwin.twin.estimation.zones.history import SLOT
from crowdtwin.twin.estimation.zones.occupancy_filter import (
    ZoneFilter,
    add_crossings,
    index_of_highest,
    shift_count,
)
from crowdtwin.twin.estimation.zones.occupancy_model import FLOOR
from crowdtwin.twin.state.counts import IncrementRow, share_after
from crowdtwin.twin.state.tables import array_field, row_step, table_kernel

# All chosen.
_MAX_SILENT_SHARE = 0.25  # of a zone's traffic; while such a door is silent, the zone's count is unknown
_MAX_STUCK_SHARE = 0.5  # likewise, for a door that still reports but has stopped counting
_FULL_OUTAGE = 2 * HOUR  # an outage in which a door's whole share of the peak may have passed unseen
OVERNIGHT = 12 * HOUR  # an outage after which the count before it says nothing


class SparseRows(NamedTuple):
    """A sparse matrix as kernels read it: the entries of row r are from `starts[r]` up to `starts[r + 1]`."""

    starts: Indices
    columns: Indices
    values: Numbers

    @classmethod
    def of(cls, matrix: sparse.csr_array | sparse.csc_array) -> "SparseRows":
        rows = sparse.csr_array(matrix).sorted_indices()
        return cls(rows.indptr.astype(np.intp), rows.indices.astype(np.intp), rows.data.astype(float))

    def entries(self, row: int) -> list[tuple[int, float]]:
        """The column and value of each."""
        within = slice(self.starts[row], self.starts[row + 1])
        return list(zip(self.columns[within].tolist(), self.values[within].tolist(), strict=True))


class Boundaries(NamedTuple):
    filters: Records  # [row]: its `ZoneFilter`
    doors_of: SparseRows  # [row, door]: what one person going in adds to the zone
    rows_of: SparseRows  # its transpose
    traffic: Numbers  # [way]: people counted lately
    shut: Mask  # [door]


@dataclass
class LoggedIncrement:
    start: int = 0
    end: int = 0
    received: int = 0
    people: Numbers = array_field(2)
    previous: int = -1  # the number of its door's increment before it


class IncrementLog(NamedTuple):
    """The latest increments with people, which bring a late true count up to date."""

    ring: Records  # of `LoggedIncrement`s, by their numbers
    latest: NDArray[np.int64]  # the number of each door's latest, and then the number of the next one


@table_kernel
def count_doors(
    boundaries: Boundaries, log: IncrementLog, increments: Records, received: int, cumulative: Mask
) -> None:
    """Take `IncrementRow`s, and note which doors send `cumulative` totals."""
    rows_of = boundaries.rows_of
    for index in range(len(increments)):
        increment: IncrementRow = increments[index]
        door = increment.door
        cumulative[door] = increment.cumulative
        if increment.outage and not boundaries.shut[door]:
            for side in range(rows_of.starts[door], rows_of.starts[door + 1]):
                row = rows_of.columns[side]
                share = _door_traffic(boundaries, door) / _row_traffic(boundaries, row)
                # A true count has seen those who passed unseen before it.
                since_count = max(increment.end - boundaries.filters[row].counted_at, 0)
                _add_outage(boundaries, row, share, min(increment.outage, since_count))
        entered = increment.people[0]
        left = increment.people[1]
        if entered or left:
            logged: LoggedIncrement = log.ring[log.latest[-1] % len(log.ring)]
            logged.start = increment.start
            logged.end = increment.end
            logged.received = received
            logged.people[0] = entered
            logged.people[1] = left
            logged.previous = log.latest[door]
            log.latest[door] = log.latest[-1]
            log.latest[-1] += 1
            boundaries.traffic[2 * door] += entered
            boundaries.traffic[2 * door + 1] += left
            cross(boundaries, door, entered, left, (increment.start, increment.end), (-NEVER, -NEVER))


@table_kernel
def cross(
    boundaries: Boundaries,
    door: int,
    entered: float,
    left: float,
    span: tuple[int, int],
    was: tuple[int, int],
) -> None:
    """Add an increment's people to the zones on both sides, less any added when its span `was` another."""
    rows_of = boundaries.rows_of
    start, end = span
    for side in range(rows_of.starts[door], rows_of.starts[door + 1]):
        row = rows_of.columns[side]
        # A true count has already seen those who passed before it.
        counted_at = boundaries.filters[row].counted_at
        share = share_after(start, end, counted_at) - share_after(was[0], was[1], counted_at)
        if share:
            into, out = (entered, left) if rows_of.values[side] > 0 else (left, entered)
            add_crossings(boundaries.filters, row, share * into, share * out, start, end)


@table_kernel
def net_after(boundaries: Boundaries, log: IncrementLog, row: int, time: int) -> float:
    """The people whom a zone has gained since `time`."""
    doors_of = boundaries.doors_of
    zone: ZoneFilter = boundaries.filters[row]
    oldest = max(log.latest[-1] - len(log.ring), 0)
    gained = 0.0
    for side in range(doors_of.starts[row], doors_of.starts[row + 1]):
        inward = 0 if doors_of.values[side] > 0 else 1
        number = log.latest[doors_of.columns[side]]
        while number >= oldest and log.ring[number % len(log.ring)].received > time:
            logged: LoggedIncrement = log.ring[number % len(log.ring)]
            net = zone.gains[0] * logged.people[inward] - zone.gains[1] * logged.people[1 - inward]
            gained += net * share_after(logged.start, logged.end, time)
            number = logged.previous
    return gained


@table_kernel
def add_outages(boundaries: Boundaries, doors: Mask, outage: int) -> None:
    """People may have passed these doors uncounted for so long."""
    doors_of = boundaries.doors_of
    for row in range(len(boundaries.filters)):
        traffic = 0.0
        for side in range(doors_of.starts[row], doors_of.starts[row + 1]):
            if doors[doors_of.columns[side]]:
                traffic += _door_traffic(boundaries, doors_of.columns[side])
        if traffic:
            _add_outage(boundaries, row, traffic / _row_traffic(boundaries, row), outage)


@table_kernel
def judge_slot(boundaries: Boundaries, health: Records, time: int, stuck: Mask, working: Mask) -> None:
    """At a slot's end, allow for the doors that are `stuck`, and mark the rows that are `working`."""
    for door in range(len(health)):  # these report, but not who passes
        is_reporting = time <= health[door].valid_until and not boundaries.shut[door]
        stuck[door] = health[door].failed_since < NEVER and is_reporting
    add_outages(boundaries, stuck, SLOT)
    for row in range(len(working)):
        working[row] = judge_counters(boundaries, health, row, time)[0]


@row_step
def judge_counters(boundaries: Boundaries, health: Records, row: int, now: int) -> tuple[bool, float, bool]:
    """Whether a zone's counters tell how it changes, the share of its traffic unseen, and whether one failed.

    A counter that reports only crossings may be silent.
    """
    doors_of = boundaries.doors_of
    total = silent = stuck = blind = 0.0
    is_heard = has_failed = False
    for side in range(doors_of.starts[row], doors_of.starts[row + 1]):
        door = doors_of.columns[side]
        place = health[door]
        traffic = _door_traffic(boundaries, door)
        is_open = not boundaries.shut[door]
        has_lapsed = place.heard and now > place.valid_until and is_open
        is_broken = place.failed_since < NEVER and is_open
        total += traffic
        silent += traffic * (has_lapsed and place.period > 0)
        stuck += traffic * (is_broken and place.period > 0)
        blind += traffic * (has_lapsed or is_broken)
        is_heard = is_heard or (place.heard and not has_lapsed)
        has_failed = has_failed or place.failed_since < NEVER
    is_counted = is_heard and silent <= _MAX_SILENT_SHARE * total and stuck <= _MAX_STUCK_SHARE * total
    return is_counted, blind / max(total, 1.0), has_failed


@table_kernel
def fill_gains(boundaries: Boundaries, least: Numbers, gains: Numbers) -> None:
    """`gains` [door, in or out], each from the zone in whose traffic the door weighs most.

    `least` [door] is room to work in.
    """
    doors_of = boundaries.doors_of
    for door in range(len(gains)):
        least[door] = np.inf
        gains[door, 0] = gains[door, 1] = 1.0
    for row in range(len(boundaries.filters)):
        traffic = _row_traffic(boundaries, row)
        for side in range(doors_of.starts[row], doors_of.starts[row + 1]):
            door = doors_of.columns[side]
            if traffic <= least[door]:
                least[door] = traffic
                inward = 0 if doors_of.values[side] > 0 else 1
                gains[door, inward] = boundaries.filters[row].gains[0]
                gains[door, 1 - inward] = boundaries.filters[row].gains[1]


@row_step
def _add_outage(boundaries: Boundaries, row: int, share: float, outage: int) -> None:
    """Doors with a `share` of a zone's traffic have been down."""
    zone: ZoneFilter = boundaries.filters[row]
    variance = (share * max(zone.peak, zone.people) / 2) ** 2 * min(outage / _FULL_OUTAGE, 1.0)
    floor = zone.mean[index_of_highest(zone.weight), FLOOR]
    shift_count(boundaries.filters, row, share * (floor - zone.people) * (outage >= OVERNIGHT), variance)


@row_step
def _door_traffic(boundaries: Boundaries, door: int) -> float:
    return float(boundaries.traffic[2 * door] + boundaries.traffic[2 * door + 1] + 1)


@row_step
def _row_traffic(boundaries: Boundaries, row: int) -> float:
    traffic = 0.0
    for side in range(boundaries.doors_of.starts[row], boundaries.doors_of.starts[row + 1]):
        traffic += _door_traffic(boundaries, boundaries.doors_of.columns[side])
    return traffic
