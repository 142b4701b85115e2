"""The state of one counting line or level sensor, and the test for a counter that is stuck at zero.

While a counter counts nobody, the people whom it has missed are estimated slot by slot in two ways:

    by its neighbours   (people at the other counters between the same two places) * p / (1 - p),
                        where p is its share of their traffic that way; at most 2 * (usual + 1)
    by the usual        its share of the door's usual count at that time

It is stuck once either sum passes both a fixed limit and twice the most that it has missed before and
recovered from. Any count clears the sums. The constants are chosen.
"""

import math
from dataclasses import dataclass, field

from crowdtwin.base.arrays import Mask, Numbers, Records
from crowdtwin.base.records import stored
from crowdtwin.base.times import DAY, NEVER
from crowdtwin.twin.sensors.health.cadence import Cadence
from crowdtwin.twin.sensors.health.places import NONE, PlaceRow
from crowdtwin.twin.state.tables import array_field, row_step, table_kernel

UNNAMED = ""  # the source of a sensor from a memory of format 1, which kept none
BY_NEIGHBOURS, BY_USUAL_IN, BY_USUAL_OUT = range(3)

_MISSED = (40.0, 200.0, 200.0)  # people, for each of the sums above
_MAX_ODDS = 5.0  # so that a few people at a side door do not mark the main one as stuck
_MAX_OVER_USUAL = 2.0
_ABRUPT = 5.0  # people in the last slot before the zeros; a closing building tails off instead
_ABRUPT_WEIGHT = 5.0  # on the usual after such a stop, which no holiday explains
_USUAL_MARGIN = 2.0
_OUTAGE_LEARNED = 0.6  # of the limit, at most, so that an outage raises the limit only a little
_USUAL_DECAY = 0.98  # each day
_TRAFFIC_DECAY = 0.9  # each day
_SETTLED = 3 * DAY  # of watching a counter, before its usual gaps are known
_SIZEABLE = 10  # people in a reading that is not repeated for hours by chance


@stored(
    declared="declared",
    replaced="replaced",
    cadence="cadence",
    reading="reading",
    same_since="same_since",
    same_readings="same_readings",
    active_at="active_at",
    impossible_at="garbled_at",
    void_at="void_at",
    void_downtime="void_excused",
    watched_since="watched_since",
    counted="counted",
    traffic="traffic",
    abrupt="abrupt",
    missed="missed",
    usual_max="habit",
    stuck="stuck",
)
@dataclass
class CountSensor:
    """A line across a door, or an area of a zone. Times are in microseconds."""

    declared: bool = False  # in the site file
    replaced: bool = False  # another source has begun on its door or zone, and it has not been heard since
    cadence: Cadence = field(default_factory=Cadence)
    reading: Numbers = array_field(2, fill=NONE)
    same_since: int = NEVER  # NEVER until the reading has changed once
    same_readings: int = 0
    active_at: int = -NEVER  # when it last reported anybody
    impossible_at: int = -NEVER
    void_at: int = NEVER  # from when its level may have changed unreported
    void_downtime: int = 0  # after that, while the twin was down
    watched_since: int = NEVER  # this counter, or the one that it replaced
    counted: Numbers = array_field(2)  # in the present slot
    traffic: Numbers = array_field(2)  # lately
    abrupt: bool = False  # its latest count was a busy one
    missed: Numbers = array_field(len(_MISSED))
    usual_max: Numbers = array_field(len(_MISSED))
    stuck: int = NONE  # the sum that is over its limit


@dataclass
class SensorRow(CountSensor):
    """A sensor as the monitor's table holds it. The further fields are not stored."""

    place: int = NONE
    following: int = NONE  # the place's next sensor
    is_part: bool = False  # an entry of `sources` lists it, so as an area it adds up with its zone's others
    # What its source says of itself, if that is declared.
    offline_since: int = NEVER
    unchanged_until: int = -NEVER  # its silence means no change; -NEVER if it makes no such promise
    source_downtime: int = 0
    is_awaited: bool = False  # the source reports, and its lines have had their time to
    # As last assessed.
    cause: int = 0  # of its fault; 0 if it has none
    has_news: bool = False  # its fault is yet to be reported or cleared
    valid_until: int = -NEVER  # its last report is current
    overdue_at: int = -NEVER  # it stops counting as reporting
    fresh_until: int = -NEVER  # its level counts as measured
    failed_since: int = NEVER  # when it last worked, if its fault makes its data unusable


@row_step
def read(sensor: SensorRow, time: int, received: int, first: float, second: float) -> None:
    """Take a reading: people in and out, or a level and 0."""
    if first or second:
        sensor.active_at = received
    if time <= sensor.cadence.last:
        return
    if first == sensor.reading[0] and second == sensor.reading[1]:
        sensor.same_readings += 1
    elif sensor.reading[0] != NONE:
        sensor.same_since = time
        sensor.same_readings = 1
    sensor.reading[0] = first
    sensor.reading[1] = second


@row_step
def is_steady(sensor: SensorRow, readings: int, duration: int) -> bool:
    """Whether it has given one sizeable reading so often and so long, having once varied."""
    same = sensor.same_readings >= readings and sensor.cadence.last - sensor.same_since >= duration
    return bool(same and sensor.reading[0] + sensor.reading[1] >= _SIZEABLE)


@table_kernel
def end_slot(
    sensors: Records,
    doors: Records,
    time: int,
    length: int,
    usual: Numbers,
    in_use: Mask,
    is_normal: bool,
    changed: Mask,
) -> int:
    """Update each counter's sums, as `HealthMonitor.check_counters` describes.

    Returns how many doors need assessing anew, which are marked in `changed`.
    """
    for index in range(len(doors)):
        door: PlaceRow = doors[index]
        changed[index] = False
        door.traffic = 0.0
        for way in range(2):
            door.group_traffic[way] = door.group_counted[way] = 0.0
    for index in range(len(sensors)):
        sensor: SensorRow = sensors[index]
        if _is_counter_in_use(sensor, len(doors)):
            door = doors[sensor.place]
            door.traffic += sensor.traffic[0] + sensor.traffic[1]
            for way in range(2):
                doors[door.group].group_traffic[way ^ door.is_reversed] += sensor.traffic[way]
                doors[door.group].group_counted[way ^ door.is_reversed] += sensor.counted[way]
    changes = 0
    for index in range(len(sensors)):
        sensor = sensors[index]
        if not _is_counter_in_use(sensor, len(doors)):
            continue
        place = sensor.place
        door = doors[place]
        was_stuck = sensor.stuck
        share = (sensor.traffic[0] + sensor.traffic[1] + 1) / (door.traffic + 1)
        own = share * usual[place, 0], share * usual[place, 1]
        ways = in_use[2 * place] and is_normal, in_use[2 * place + 1] and is_normal
        _update_sums(sensor, time, _by_neighbours(sensor, doors[door.group], door.is_reversed), own, ways)
        if time % DAY == 0:
            _decay(sensor)
        is_closed = not (in_use[2 * place] or in_use[2 * place + 1] or sensor.cadence.period)
        sensor.cadence.closed_for += length * is_closed
        if is_closed or sensor.stuck != was_stuck:
            changed[place] = True
            changes += 1
    return changes


@row_step
def _is_counter_in_use(sensor: SensorRow, doors: int) -> bool:
    return 0 <= sensor.place < doors and sensor.watched_since < NEVER and not sensor.replaced


@row_step
def _by_neighbours(sensor: SensorRow, group: PlaceRow, is_reversed: bool) -> float:
    """A counter's people in this slot, going by the others' counts between the same two places."""
    missed = 0.0
    for way in range(2):
        others = group.group_traffic[way ^ is_reversed] - sensor.traffic[way]
        odds = min(sensor.traffic[way] / (others + 1), _MAX_ODDS)
        missed += odds * (group.group_counted[way ^ is_reversed] - sensor.counted[way])
    return missed


@row_step
def _update_sums(
    sensor: SensorRow, time: int, by_neighbours: float, usual: tuple[float, float], in_use: tuple[bool, bool]
) -> None:
    """Add the people whom its neighbours and the `usual` (NaN: unknown) suggest."""
    all_usual = usual[0] + usual[1]
    counted = sensor.counted[0] + sensor.counted[1]
    if counted:
        sensor.abrupt = counted >= _ABRUPT and not counted < all_usual / 2
    elif all_usual < 1:  # a lull was due, as at closing time
        sensor.abrupt = False
    # A door may serve one way only for a while, and a gate without a period may have a day off.
    weight = (_ABRUPT_WEIGHT if sensor.abrupt and not counted else 1.0) * (sensor.cadence.period > 0)
    is_settled = time - sensor.watched_since > _SETTLED
    sensor.stuck = NONE
    for test in range(len(_MISSED)):
        way = test - BY_USUAL_IN
        limit = max(_MISSED[test], _USUAL_MARGIN * sensor.usual_max[test])
        if counted if test == BY_NEIGHBOURS else sensor.counted[way]:
            recovered = (
                min(sensor.missed[test], _OUTAGE_LEARNED * limit) if is_settled else sensor.missed[test]
            )
            sensor.usual_max[test] = max(sensor.usual_max[test], recovered)
            sensor.missed[test] = 0.0
        elif test == BY_NEIGHBOURS:
            most = _MAX_OVER_USUAL * (all_usual + 1)  # a light door's usual is 0
            sensor.missed[test] += (most if most < by_neighbours else by_neighbours) * (
                in_use[0] or in_use[1]
            )
        elif in_use[way] and not math.isnan(usual[way]):
            sensor.missed[test] += weight * usual[way]
        if sensor.missed[test] > limit and is_settled and sensor.stuck == NONE:
            sensor.stuck = test
    for way in range(2):
        sensor.traffic[way] += sensor.counted[way]
        sensor.counted[way] = 0.0


@row_step
def _decay(sensor: SensorRow) -> None:
    for test in range(len(_MISSED)):
        sensor.usual_max[test] *= _USUAL_DECAY
    if not sensor.cause:
        for way in range(2):
            sensor.traffic[way] *= _TRAFFIC_DECAY
