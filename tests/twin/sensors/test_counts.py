"""Repeats, clocks, glitches and spikes, by the people that the stage lets through."""

import random

import pytest
from support.counters import DAY, HALL, HOUR, MINUTE, MONDAY, Building
from support.sites import door_count, write_site

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.stage import SensorStage
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.counts import Increments

NOON = MONDAY + 12 * HOUR


class Door:
    def __init__(self, site):
        self.site, self.entered, self.left = site, 0, 0
        self.stage = SensorStage(site, {}, HealthMonitor(site, {}))

    def send(self, *messages):
        for one in (
            one for rows in self.stage.take(messages) if isinstance(rows, Increments) for one in rows
        ):
            self.entered += one.people[0]
            self.left += one.people[1]

    def count(self, time, entered, left=0, **rest):
        self.send(door_count(time, "main", entered, left, **rest))

    def restart(self):
        self.stage = SensorStage(self.site, self.stage.state_dict(), HealthMonitor(self.site, {}))

    @property
    def rows(self):
        (source,) = self.stage.ledger.sources({})
        return source.counted, source.repeats, source.rejected


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(write_site(tmp_path_factory.mktemp("site"), **HALL))


@pytest.fixture
def door(site):
    return Door(site)


@pytest.mark.parametrize(
    ("tick", "people", "to_a_tick"), [(1, 1, 2), (1, 1, 5), (MINUTE, 1, 4), (MINUTE, 2, 4)]
)
def test_crossings_within_one_tick_of_the_clock_all_count(door, tick, people, to_a_tick):
    for early in range(3):
        door.count(NOON - (30 - early**2) * MINUTE, people)
    for number in range(100):
        door.count(
            NOON + number // to_a_tick * tick, people, received=NOON + (number + 0.1) / to_a_tick * tick
        )
    assert (door.entered, door.rows) == (103 * people, (103, 0, 0))


@pytest.mark.parametrize("tick", [1, MINUTE])
def test_crossings_both_ways_within_one_tick_all_count(door, tick):
    for number, way in enumerate([(1, 0), (0, 1), (1, 0), (0, 1), (1, 0), (1, 0)] * 10):
        door.count(NOON + number // 6 * tick, *way, received=NOON + (number + 0.1) / 6 * tick)
    assert (door.entered, door.left) == (40, 20)


@pytest.mark.parametrize("minutes", [1, 2, 5])
@pytest.mark.parametrize("in_one_message", [False, True])
def test_groups_that_come_at_an_even_pace_are_no_interval_reports(door, minutes, in_one_message):
    for time in range(NOON, NOON + 10 * minutes * MINUTE, minutes * MINUTE):
        arrivals = [time + 50] * 4 if in_one_message else range(time + 5, time + 45, 10)
        door.send(*(door_count(time, "main", 1, 0, received=received) for received in arrivals))
    assert door.entered == 40


def test_one_heartbeat_does_not_make_a_busy_gate_an_interval_counter(door):
    door.count(NOON, 0)
    for time in range(NOON + MINUTE, NOON + 11 * MINUTE, MINUTE):
        door.send(*[door_count(time, "main", 1, 0, received=time + 59)] * 4)
    assert door.entered == 40


@pytest.mark.parametrize(
    "numbers", [[1, 2, 3, 1, 2, 3, 4, *range(1, 21)], [*range(1000, 1020)] * 2], ids=["early", "from 1000"]
)
def test_timed_rows_count_after_any_reboot_and_their_retries_do_not(door, numbers):
    for turn, number in enumerate(numbers):
        time = NOON + 7 * turn
        for stamp, received in ((time, time + 0.2), (time, time + 2), (time + 2, time + 3)):
            door.count(stamp, 1, sequence=number, received=received)
    assert door.entered == len(numbers)


def test_the_rows_of_a_message_may_share_its_sequence_number(door):
    rows = [(NOON + 5 * step, "main", 1, 0) for step in range(5)]
    for received in (NOON + 50, NOON + 55):
        door.send(*(door_count(*row, sequence=7, received=received) for row in rows))
    assert (door.entered, door.rows) == (5, (5, 5, 0))


def test_a_log_that_is_sent_again_at_its_own_pace_counts_once(door):
    for lag in (0.2, 30 * MINUTE):
        for minute in range(20):
            door.count(NOON + minute * MINUTE, 3 + minute % 3, received=NOON + minute * MINUTE + lag)
    assert door.entered == 79


def test_one_time_of_1970_does_not_wipe_the_memory_of_rows(door):
    for minute in range(10):
        door.count(5 if minute == 5 else NOON + minute * MINUTE, 3, received=NOON + minute * MINUTE + 1)
    door.count(NOON + 4 * MINUTE, 3, received=NOON + 10 * MINUTE)
    assert door.entered == 30


@pytest.mark.parametrize(
    ("time", "entered", "retried_after"), [(NOON + 7, 1, 5), (NOON + 7.25, 1, 0.1), (NOON + 7, 6, 0.1)]
)
def test_a_retried_row_counts_once(door, time, entered, retried_after):
    for received in (time + 0.3, time + 0.3 + retried_after):
        door.count(time, entered, received=received)
    assert (door.entered, door.rows) == (entered, (1, 1, 0))


def test_a_batch_with_equal_rows_counts_whole_and_once(door):
    for received in (NOON + 2, NOON + 2.5):
        door.send(*(door_count(NOON + second, "main", 1, 0, received=received) for second in (0, 0, 1, 1)))
    assert (door.entered, door.rows) == (4, (4, 4, 0))


def test_an_interval_counter_has_one_row_for_each_time(door):
    for minute, entered in enumerate([0, 1, 1, 4]):
        door.send(*[door_count(NOON + 10 * MINUTE * minute, "main", entered, 0)] * (1 + minute))
    assert door.entered == 6


@pytest.mark.parametrize(
    ("numbers", "people"),
    [
        ([*range(1, 21), *range(1, 21)], 40),
        ([*range(20), *range(2, 20)], 38),
        ([*range(1, 21), 19, 20, 20, 21], 21),
        ([*range(250, 256), *range(256), 0], 263),
    ],
    ids=["reboot", "reboot and loss", "retries", "wrap"],
)
def test_sequence_numbers_without_times(door, numbers, people):
    for turn, number in enumerate(numbers):
        door.count(NOON + turn / 50, 1, sequence=number)
    assert door.entered == people


@pytest.mark.parametrize("rows", [20, 100])
def test_a_numbered_batch_that_is_sent_again_is_no_reboot(door, rows):
    for time in (NOON, NOON + 5):
        door.send(*(door_count(time, "main", 1, 0, sequence=number + 1) for number in range(rows)))
    assert door.entered == rows


@pytest.mark.parametrize("earlier", [0, 300])
def test_a_backlog_counts_once_after_any_number_of_newer_rows(door, earlier):
    times = [NOON + 10 * number for number in range(earlier + 60 + 3000)]
    backlog = times[earlier : earlier + 60]
    for time in times[:earlier] + times[earlier + 60 :]:
        door.count(time, 1)
    door.restart()
    for turn, time in enumerate(backlog + times):
        door.count(time, 1, received=times[-1] + 1 + turn / 1000)
    assert (door.entered, door.rows) == (len(times), (60, len(times), 0))


@pytest.mark.parametrize("is_total", [False, True])
def test_a_live_source_carries_on_from_past_counts_under_another_name(door, is_total):
    rows = [(NOON + 10 * MINUTE * n, 500 + 3 * n if is_total else 3) for n in range(2001)]
    for time, entered in rows[:-1]:
        door.count(time, entered, running_total=is_total, source="export")
    door.stage.mark_historic()
    door.restart()
    before, now = door.entered, rows[-1][0] + 2
    door.send(
        *(door_count(t, "main", n, 0, running_total=is_total, source="http", received=now) for t, n in rows)
    )
    assert (door.entered - before, door.rows) == (3, (1, 2000, 0))


def test_two_counters_on_a_door_add_up_also_when_they_agree(door):
    for end in (NOON, NOON + MINUTE):
        for source in ("left", "right", "left"):
            door.count(end, 5, 1, start=microseconds(end - MINUTE), source=source)
    assert (door.entered, door.left) == (20, 4)


def busy_days(door, **rest):
    """Two days of ten-minute reports. Returns the time and the totals at their end."""
    rng, totals = random.Random(1), [7000, 7000]
    for time in range(MONDAY, MONDAY + 2 * DAY, 10 * MINUTE):
        people = rng.randrange(15), rng.randrange(15)
        totals = [totals[0] + people[0], totals[1] + people[1]]
        door.count(time, *(totals if rest else people), **rest)
    door.entered = door.left = 0
    return time, totals


@pytest.mark.parametrize(
    "glitch",
    [
        lambda total: [0],
        lambda total: [0] * 30,
        lambda total: [1, 3],
        lambda total: [total // 10],
        lambda total: [total - 20],
        lambda total: [total - 1000] * 2,
        lambda total: [total + 4096],
        lambda total: [total + 500],
        lambda total: [65_535] * 3,
        lambda total: [2**32 - 1, 0, 40_000],
    ],
)
@pytest.mark.parametrize("both_ways", [False, True])
def test_a_glitch_in_a_total_adds_and_loses_nobody(door, glitch, both_ways):
    time, (entered, left) = busy_days(door, running_total=True)
    wrong = zip(glitch(entered), glitch(left), strict=True)
    readings = [(one, other if both_ways else left) for one, other in wrong]
    for step, reading in enumerate([*readings, (entered + 9, left + 4), (entered + 12, left + 5)], 1):
        door.count(time + step * 10 * MINUTE, *reading, running_total=True)
    assert (door.entered, door.left) == (12, 5)


@pytest.mark.parametrize("modulus", [10**4, 10**5, 2**15, 2**16, 2**32])
def test_a_total_wraps_in_one_direction_alone(door, modulus):
    for minute, total in enumerate([-9, -2, 6, 11]):
        door.count(NOON + minute * MINUTE, total % modulus, 5000 + minute, running_total=True)
    assert (door.entered, door.left) == (20, 3)


def test_totals_that_are_reset_each_night_and_then_pass_yesterdays(door):
    for step in range(3 * 144):
        day, slot = divmod(step, 144)
        door.count(MONDAY + step * 10 * MINUTE, max(slot - 50, 0) * (3 + day), 0, running_total=True)
    assert door.entered == 93 * (3 + 4 + 5)


@pytest.mark.parametrize("spikes", [[65_535] * 5, [9999], [4095] * 2, [40_000, 51_234], [3000], [3000] * 2])
def test_spikes_are_rejected_and_the_other_direction_is_kept(door, spikes):
    time, _ = busy_days(door)
    for step, entered in enumerate([*spikes, 7], 1):
        door.count(time + step * 10 * MINUTE, entered, 2)
    assert (door.entered, door.left, door.rows[2]) == (7, 2 * len(spikes) + 2, len(spikes))


@pytest.mark.parametrize("crowd", [[900], [3000, 2500, 40]])
@pytest.mark.parametrize("rest", [{}, {"running_total": True}])
def test_a_crowd_larger_than_any_before_is_counted(door, crowd, rest):
    time, (entered, left) = busy_days(door, **rest)
    for step, people in enumerate([*crowd, 0], 1):
        entered += people
        door.count(time + step * 10 * MINUTE, *((entered, left) if rest else (people, 0)), **rest)
    assert door.entered == sum(crowd)


@pytest.mark.parametrize(
    "error", [-HOUR, -47 * MINUTE, -9 * DAY, -5.5 * HOUR, -NOON + 100, HOUR, 10 * MINUTE]
)
def test_people_after_a_head_count_are_added_whatever_the_counters_clock(tmp_path, error):
    hall = Building(tmp_path)
    hall.head_count(NOON, 10)
    for second in range(1, 13):
        hall.count(NOON + second + error, 10, 0, received=NOON + second + 0.2)
    assert hall.people() == 130


@pytest.mark.parametrize(("lag", "jitter"), [(47 * MINUTE, 30), (47 * MINUTE, 100), (HOUR, 50)])
def test_a_slow_clock_is_found_through_uneven_delivery(tmp_path, lag, jitter):
    hall, rng = Building(tmp_path), random.Random(1)
    hall.head_count(NOON, 10)
    for time in range(NOON + 2 * MINUTE, NOON + 42 * MINUTE, 2 * MINUTE):
        hall.count(time - lag, 6, 0, received=time + rng.uniform(0, jitter))
    assert hall.people() == 130


@pytest.mark.parametrize("speed", [1.5, 10, 100])
def test_a_backlog_that_catches_up_is_not_taken_for_a_slow_clock(door, speed):
    for step in range(30):
        time = NOON + 10 * step
        row = door_count(time, "main", 1, 0, received=NOON + 47 * MINUTE + 10 * step / speed)
        assert [one.end for rows in door.stage.take([row]) for one in rows] == [microseconds(time)]


@pytest.mark.parametrize(
    ("totals", "every", "people"),
    [
        ([*range(1000, 1200, 10), 1200 + 4096, *range(1210, 1301, 10)], 15 * MINUTE, 300),
        ([*range(0, 501, 5), *range(0, 481, 5), *range(520, 601, 5)], MINUTE, 1100),
        ([*range(0, 501, 5), *range(0, 41, 5), 0, *range(50, 101, 5)], MINUTE, 600),
    ],
    ids=["a spike on its first day", "a class passes yesterday's total", "a zero after a reset"],
)
def test_totals_of_a_new_or_lately_reset_counter(door, totals, every, people):
    for step, total in enumerate(totals):
        door.count(NOON + step * every, total, running_total=True)
    assert door.entered == people


@pytest.mark.parametrize(("counts", "people"), [([4106, 10], 10), ([4106, 3000], 7106)])
def test_a_new_counter_tells_a_spike_from_a_crowd(door, counts, people):
    for step, entered in enumerate([10] * 20 + counts):
        door.count(NOON + step * 15 * MINUTE, entered)
    assert door.entered == 200 + people
