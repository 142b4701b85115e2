"""Kernels that write counts into the history's slots and into the last hour's minutes.

The rows of both are the zones, and then the ways. `origin` is the history's column of slot 0, and `health`
the doors' `PlaceRow`s.
"""

import math

from crowdtwin.base.arrays import Floats, Mask, Numbers, Records
from crowdtwin.base.times import NEVER
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY, slot_of
from crowdtwin.twin.estimation.zones.recent import RecentCounts, add_recent
from crowdtwin.twin.estimation.zones.zone_figures import ZoneRow
from crowdtwin.twin.state.counts import IncrementRow, LevelRow
from crowdtwin.twin.state.tables import table_kernel

_MAX_SPREAD = 7 * SLOTS_A_DAY  # slots before an increment's last one; chosen


@table_kernel
def record_increments(
    counts: Floats, planned: Floats, origin: int, recent: RecentCounts, health: Records, increments: Records
) -> None:
    """Spread each increment's people evenly over its interval."""
    first_way = len(counts) - 2 * len(health)
    for index in range(len(increments)):
        increment: IncrementRow = increments[index]
        start = increment.start
        end = increment.end
        last = slot_of(end)
        first = max(min(start // SLOT + 1, last), last - _MAX_SPREAD)
        is_untimed = increment.backlog or health[increment.door].failed_since < NEVER
        for way in range(2):
            row = first_way + 2 * increment.door + way
            people = increment.people[way]
            for slot in range(max(first, -origin), last + 1):
                overlap = min(slot * SLOT, end) - max((slot - 1) * SLOT, start)
                before = counts[row, slot + origin]
                added = people if first == last else people * (overlap / (end - start))
                counts[row, slot + origin] = before + added if before > 0 else added
                if is_untimed:
                    planned[row, slot + origin] = math.nan
            if is_untimed:
                recent.since[row] = NEVER
            else:
                add_recent(recent, row, start, end, people)


@table_kernel
def record_levels(
    counts: Floats,
    origin: int,
    ended: int,
    recent: RecentCounts,
    zones: Records,
    levels: Records,
    is_new: Mask,
) -> None:
    """Also make each level its zone's, unless that has a later one. `ended` is the last slot that has."""
    for index in range(len(levels)):
        level: LevelRow = levels[index]
        zone: ZoneRow = zones[level.zone]
        previous = zone.level_at
        if level.time > previous:
            add_recent(recent, level.zone, previous, level.time, level.count - zone.level)
        is_new[index] = level.time >= previous
        if is_new[index]:
            zone.level = level.count
            zone.level_at = level.time
            zone.by_hand = False
        # A slot that has ended takes the reading nearest to its end, also one that comes after.
        slot = round(level.time / SLOT)
        if -origin <= slot <= ended:
            is_nearer = abs(level.time - slot * SLOT) < abs(previous - slot * SLOT) and level.time > previous
            if is_nearer or math.isnan(counts[level.zone, slot + origin]):
                counts[level.zone, slot + origin] = level.count


@table_kernel
def record_slot(
    counts: Floats,
    planned: Floats,
    column: int,
    time: int,
    people: Numbers,
    is_trusted: Mask,
    health: Records,
    open_ways: Mask,
) -> None:
    """Write the zones' `people` into a slot that ends at `time`, and mark what is not to be learned from."""
    for zone in range(len(people)):
        counts[zone, column] = people[zone] if is_trusted[zone] else math.nan
    for way in range(len(open_ways)):
        door = health[way // 2]
        row = len(people) + way
        # A counter that reports only crossings is silent when nobody comes.
        if door.heard and not door.period and time <= door.valid_until and math.isnan(counts[row, column]):
            counts[row, column] = 0.0
        if door.failed_since < NEVER or not open_ways[way]:
            planned[row, column] = math.nan
