import pytest
from support.counters import DAY, HALL, HOUR, MINUTE, MONDAY, Building, visitors

from crowdtwin.sim.doors import Passage
from crowdtwin.twin.state.figures import Basis

NOON = MONDAY + 12 * HOUR
TWO_DOORS = HALL | {"doors": [*HALL["doors"], {"id": "side", "into": "hall"}]}


@pytest.fixture
def hall(tmp_path):
    return Building(tmp_path)


def test_a_counter_with_a_clock_is_missed_soon_but_not_for_a_few_lost_messages(hall):
    for minute in range(8):
        hall.count(NOON + minute * MINUTE, minute % 3, 0)
    hall.wait(NOON + 12 * MINUTE)
    assert (hall.people(), hall.faults) == (7, {})
    hall.wait(NOON + 15 * MINUTE)
    assert (hall.people(), "silent" in hall.faults["main"]) == (None, True)
    hall.count(NOON + 20 * MINUTE, 2, 0)
    assert (hall.people(), hall.faults) == (9, {})


def test_a_light_gate_may_rest_at_night_and_at_weekends_but_not_midweek(hall):
    for day in [day for day in range(23) if day % 7 < 5]:
        for hour in (8, 12.3, 17):
            hall.wait(MONDAY + day * DAY + hour * HOUR - 1)
            assert not hall.faults
            assert hall.basis() is Basis.INFERRED or (day, hour) == (0, 8)
            hall.count(hall.now + 1, hour < 12, hour > 12)
    hall.wait(hall.now + DAY)
    assert (hall.people(), list(hall.faults)) == (None, ["main"])


def test_a_gate_in_a_closed_door_is_not_missed(tmp_path):
    hall = Building(tmp_path, **TWO_DOORS)
    for door in ("main", "side"):
        hall.count(NOON, 1, 0, door=door)
    hall.tell(NOON + 1, doors={"side": Passage.CLOSED})
    hall.wait(NOON + 5 * DAY)
    assert list(hall.faults) == ["main"]


def test_a_sensor_that_sleeps_every_night_is_no_fault_once_that_is_known(hall):
    for day in range(4):
        hall.wait(MONDAY + day * DAY + 8 * HOUR - 1)
        assert (hall.people(), bool(hall.faults)) == (None, day in (1, 2))
        for slot in range(48, 120):
            hall.level(MONDAY + day * DAY + slot * 600, slot // 2 % 7)


@pytest.mark.parametrize(
    ("stuck", "cause"), [((0, 0), "doors beside it"), ((9, 8), "same reading")], ids=["at zero", "repeating"]
)
def test_a_stuck_counter(tmp_path, stuck, cause):
    hall = Building(tmp_path, **TWO_DOORS)
    for main, side in zip(visitors(5)[:-16], visitors(5, seed=1), strict=False):
        if main[0] < MONDAY + 4 * DAY + 9 * HOUR:
            assert not hall.faults
        else:
            side[1:3] = stuck
        hall.count(*main[:3])
        hall.count(*side[:3], door="side")
    assert list(hall.faults) == ["side"]
    assert cause in hall.faults["side"]
    assert hall.figures.high[0] > 1.5 * hall.people()
    restarted = Building(tmp_path, memory=hall.memory(), **TWO_DOORS)
    restarted.tell(hall.now + 5)
    assert restarted.faults == hall.faults


def test_an_impossible_count_is_left_out_and_reported(hall):
    for minute, entered in enumerate((3, 4, 65_535, 2)):
        hall.count(NOON + minute * MINUTE, entered, 0)
    assert (hall.people(), "no door could pass" in hall.faults["main"]) == (9, True)
