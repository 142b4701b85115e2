"""Work out when an increment's people passed, from how its line usually reports."""

from crowdtwin.base.arrays import Records
from crowdtwin.base.times import MINUTE, NEVER
from crowdtwin.twin.sensors.counter_line import NO_LENGTH, LineIncrement, LineRow
from crowdtwin.twin.sensors.health.assessment import record_count
from crowdtwin.twin.sensors.health.cadence import valid_until
from crowdtwin.twin.sensors.health.count_sensor import SensorRow
from crowdtwin.twin.state.counts import IncrementRow
from crowdtwin.twin.state.tables import row_step, table_kernel

# All chosen.
_MISSED_PERIODS = 3.5  # after which a report is a backlog
# More people than this, after a longer gap than this, did not all pass at one instant.
_BACKLOG_PEOPLE = 10
_BACKLOG_GAP = 30 * MINUTE


@table_kernel
def date_increments(
    lines: Records,
    sensors: Records,
    places: Records,
    added: Records,
    received: int,
    cumulative: bool,
    increments: Records,
) -> tuple[int, bool]:
    """Fill in an `IncrementRow` for each line, time and length of the `LineIncrement`s that were `added`.

    Each is recorded in its row of `sensors`, which like `places` is the health monitor's table.

    Returns:
        How many there are, and whether they are in order of their ends.
    """
    size = 0
    is_ordered = True
    entered = left = 0.0
    for index in range(len(added)):
        addition: LineIncrement = added[index]
        entered += addition.people[0]
        left += addition.people[1]
        if index + 1 < len(added):
            later: LineIncrement = added[index + 1]
            if (
                later.line == addition.line
                and later.time == addition.time
                and later.length == addition.length
            ):
                continue
        line: LineRow = lines[addition.line]
        increment: IncrementRow = increments[size]
        increment.door = line.door
        increment.end = addition.time
        increment.people[0] = left if line.is_inverted else entered
        increment.people[1] = entered if line.is_inverted else left
        increment.cumulative = cumulative
        _date(line, sensors[line.sensor], places, addition.length, received, increment)
        is_ordered = is_ordered and (size == 0 or increments[size - 1].end <= increment.end)
        size += 1
        entered = left = 0.0
    return size, is_ordered


@row_step
def _date(
    line: LineRow, sensor: SensorRow, places: Records, length: int, received: int, increment: IncrementRow
) -> None:
    time = increment.end
    previous = sensor.cadence.last
    period = sensor.cadence.period
    gap = max(time - previous, 0) if previous > -NEVER else 0
    has_lapsed = gap > 0 and time > valid_until(sensor.cadence)
    increment.outage = gap if has_lapsed and not increment.cumulative else 0
    if previous == -NEVER and not (increment.cumulative and line.reports > 1):
        # A new counter says nothing of the time since the door's last one, or its past counts, ended.
        door = places[line.door]
        increment.outage = time - door.last if door.heard and time > door.valid_until else 0
    if line.outage_from != NEVER and length == NO_LENGTH and 0 <= time - previous < period / 2:
        # Far too soon for the next report: it is a held one, stamped when it arrived.
        increment.start = line.outage_from
        increment.backlog = True
        return
    if period:
        increment.backlog = gap > _MISSED_PERIODS * period
    else:
        is_crowd = increment.people[0] + increment.people[1] > _BACKLOG_PEOPLE
        increment.backlog = has_lapsed or (gap > _BACKLOG_GAP and is_crowd)
    if gap:
        line.outage_from = previous if increment.backlog and period else NEVER
    record_count(sensor, places, time, received, increment.people[0], increment.people[1], length > 0)
    if increment.cumulative:  # equal rises of a running total are no repeated reading
        sensor.same_readings = 0
    if length != NO_LENGTH:
        increment.start = time - length
    elif time < previous:
        increment.start = time - period
    else:
        increment.start = time - gap if period or increment.backlog else time
