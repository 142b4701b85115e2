import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.counters import DAY, HOUR, MINUTE, MONDAY, Building
from support.sites import door_count

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.state.figures import Basis

NOON = MONDAY + 12 * HOUR


@pytest.fixture
def hall(tmp_path):
    return Building(tmp_path)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=12), st.data())
def test_order_and_repeats_do_not_change_the_count(tmp_path_factory, counts, data):
    there = 0
    rows = []
    for minute, (entered, leaving) in enumerate(counts):
        left = min(leaving, there + entered)
        there += entered - left
        rows.append((NOON + minute * MINUTE, entered, left))
    hall = Building(tmp_path_factory.getbasetemp() / "shuffled")
    delivered = data.draw(st.permutations(rows + data.draw(st.lists(st.sampled_from(rows), max_size=5))))
    for turn, (time, entered, left) in enumerate(delivered):
        hall.count(time, entered, left, received=NOON + 12 * MINUTE + turn, start=microseconds(time - MINUTE))
    assert hall.people() == there


def test_a_sequence_number_tells_repeats_from_twins(hall):
    hall.count(NOON, 1, 0, sequence=1)
    hall.count(NOON, 1, 0, sequence=2)
    hall.count(NOON + 5, 1, 0, sequence=2)
    assert hall.people() == 2


@pytest.mark.parametrize(("entered", "people"), [([1, 1], 2), ([5, 5], 10), ([5, 3], 8)])
def test_rows_of_one_moment(hall, entered, people):
    one = door_count(NOON, "main", 0, 0)
    columns = {"doors": one.doors.repeat(2), "entered": one.entered + entered, "left": one.left.repeat(2)}
    hall.feed(type(one)(**vars(one) | columns))
    assert hall.people() == people


@pytest.mark.parametrize(
    ("totals", "people"),
    [
        ([(900, 880), (910, 882), (915, 883)], 12),
        ([(900, 880), (910, 882), (4, 1)], 11),
        ([(65_530, 100), (4, 103)], 7),
        ([(900, 880), (0, 0), (910, 882)], 8),
        ([(900, 880), (910, 880), (909, 880), (911, 880)], 11),
        ([(900, 880), (910, 880), (5_000_000, 880), (5_000_002, 880)], 12),
    ],
    ids=["rising", "reset", "wrap", "zero glitch", "correction", "set by hand"],
)
def test_running_totals(hall, totals, people):
    for minute, (entered, left) in enumerate(totals):
        hall.count(NOON + minute * MINUTE, entered, left, running_total=True)
    assert hall.people() == people


def test_an_old_total_is_not_a_reset(hall):
    for time, received, total in ((0, 0, 100), (120, 120, 130), (60, 125, 20), (180, 180, 135)):
        hall.count(NOON + time, total, 0, received=NOON + received, running_total=True)
    assert hall.people() == 35


def test_a_late_count_is_not_added_to_the_head_count_that_saw_it(hall):
    hall.head_count(NOON, 30)
    hall.count(NOON - 60, 10, 0, received=NOON + 60)
    hall.count(NOON + 120, 8, 0, start=microseconds(NOON - 120))
    assert hall.people() == 34


def test_a_late_level_is_brought_up_to_date(hall):
    hall.count(NOON + 30, 5, 0)
    hall.level(NOON, 20, received=NOON + 60)
    assert (hall.people(), hall.basis()) == (25, Basis.INFERRED)


def test_a_counter_whose_clock_was_never_set_keeps_counting(hall):
    hall.count(0, 3, 3, received=NOON)
    hall.count(DAY, 6, 0, received=NOON + DAY)
    hall.count(DAY + 10, 2, 0, received=NOON + DAY + 10)
    assert hall.people() == 8


def test_a_repeat_from_a_clock_that_runs_ahead(hall):
    for received in (NOON, NOON + 3):
        hall.count(NOON + 100, 4, 0, received=received)
    assert hall.people() == 4


def test_a_glitch_in_a_new_counters_total_is_left_out(hall):
    for minute, total in enumerate([0, 4e9, 5]):
        hall.count(NOON + minute * MINUTE, total, 0, running_total=True)
    assert hall.people() == 5


def test_a_head_count_outlasts_the_outage_that_it_was_made_in(tmp_path):
    hall = Building(tmp_path)
    for minute in range(60):
        hall.count(MONDAY + minute * 60, minute % 3, minute % 2)
    back = MONDAY + DAY + 2 * HOUR
    hall.head_count(back, 8)
    hall.count(back + 2, 0, 0)
    hall.count(back + 62, 1, 0)
    assert hall.people() == 9
