"""A made-up halt: a hall with two street doors, a gate each way, and a platform with a train's door."""

from dataclasses import replace

import numpy as np
import pytest
from shapely import LineString, box
from support.sites import feature
from support.walks import ObservedSite, procession, walk

from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.state.situation import ScheduleEntry

HALT = [
    feature("floor", box(0, 0, 50, 20)),
    *(feature("obstacle", box(29.8, low, 30.2, high)) for low, high in ((0, 4), (8, 12), (16, 20))),
    feature("door", LineString([(40, 20), (48, 20)]), id="train"),
    feature("door", LineString([(0, 4), (0, 16)]), id="west"),
    feature("door", LineString([(2, 0), (6, 0)]), id="south"),
    feature("door", LineString([(30, 12), (30, 16)]), id="gate-in", into="platform", **{"from": "hall"}),
    feature("door", LineString([(30, 4), (30, 8)]), id="gate-out", into="platform", **{"from": "hall"}),
    feature("zone", box(0, 0, 30, 20), id="hall"),
    feature("zone", box(30, 0, 50, 20), id="platform"),
    feature("zone", box(30, 1, 36, 11), id="at-the-gate"),
]
HALL, PLATFORM, AT_THE_GATE = range(3)
IN, OUT = range(2)
HEADWAY = 120  # s
NOW = 5 * HEADWAY - 40
GATES = {"gate-in": Passage.IN_ONLY, "gate-out": Passage.OUT_ONLY}


def trains(*times):
    return tuple(
        ScheduleEntry(id=str(time), kind="train", door="train", start=time * SECOND, end=(time + 20) * SECOND)
        for time in times
    )


SCHEDULE = trains(*range(HEADWAY, 8 * HEADWAY, HEADWAY))


@pytest.fixture(scope="module")
def halt(tmp_path_factory):
    """Every 4 s someone comes, reads the board for 30 s, and takes the next train. Each train brings 20."""
    random = np.random.default_rng(0)
    walks = []
    for start in range(1, NOW + 300, 4):
        spot = random.uniform((40, 13), (48, 16))
        way = walk(start, (0.5, 14), random.uniform((8, 12), (18, 17)), (29, 14), (31, 14), spot, pause=30)
        boards = np.ceil(way.times[-1] / HEADWAY) * HEADWAY + random.uniform(2, 8)
        way.times = np.append(way.times, [boards, boards + 4])
        way.points = np.append(way.points, [way.points[-1], spot[0] + 19.6j])
        walks.append(way)
    for train in range(HEADWAY, 8 * HEADWAY, HEADWAY):
        walks += procession((44, 19), (33, 6), (27, 6), (1, 6), start=train, until=train + 10, every=0.5)
    observed = ObservedSite(tmp_path_factory.mktemp("halt"), HALT, walks)
    return observed.until(NOW, schedule=SCHEDULE, doors=GATES)


def outlook(halt, *horizons, closed=(), schedule=SCHEDULE):
    return halt.outlook(*horizons, schedule=schedule, doors=GATES | dict.fromkeys(closed, Passage.CLOSED))


def test_gates_that_are_one_way_as_ever_do_not_cut_stays_short(halt):
    for horizon in (30, 140):
        forecast = outlook(halt, horizon).occupancy.value[0, :2]
        assert forecast == pytest.approx(halt.truth(horizon)[:2], rel=0.2, abs=2)


@pytest.mark.parametrize("delay", [0, 60])
def test_passengers_board_only_once_their_train_is_there(halt, delay):
    due = 5 * HEADWAY + delay
    forecast = outlook(halt, due - NOW - 4, due - NOW + 50, schedule=trains(due))
    waiting = halt.truth(0)[PLATFORM] + (due - NOW - 4) / 4
    assert forecast.occupancy.value[0, PLATFORM] == pytest.approx(waiting, rel=0.15)
    assert forecast.flows["train"].high[0, OUT] == 0
    assert forecast.flows["train"].value[1, OUT] == pytest.approx(waiting + 3, rel=0.2)


def test_with_the_way_out_shut_people_wait_at_it_and_take_no_train(halt):
    usual, changed = (outlook(halt, 220, closed=closed) for closed in ((), ["gate-out"]))
    came = changed.flows["train"].value[0, IN]
    assert came == pytest.approx(40, abs=6)
    assert changed.occupancy.value[0, AT_THE_GATE] == pytest.approx(came, abs=4)
    assert changed.flows["train"].value[0, OUT] == pytest.approx(usual.flows["train"].value[0, OUT], abs=3)


def test_with_the_way_in_shut_passengers_do_not_go_back_to_the_street(halt):
    usual, changed = (outlook(halt, 150, closed=closed) for closed in ((), ["gate-in"]))
    assert changed.occupancy.value[0, HALL] == pytest.approx(halt.truth(0)[HALL] + 150 / 4, rel=0.15)
    assert changed.flows["west"].value[0, OUT] <= usual.flows["west"].value[0, OUT] + 1


def test_street_doors_stand_in_for_each_other_and_a_train_for_neither(halt):
    usual, one, both = (outlook(halt, 140, closed=c).flows for c in ((), ["west"], ["west", "south"]))
    assert one["south"].value[0] == pytest.approx(usual["west"].value[0], abs=3)
    assert one["train"].value[0, IN] == both["train"].value[0, IN] == usual["train"].value[0, IN]
    assert both["train"].value[0, OUT] <= usual["train"].value[0, OUT] + 2


def test_nobody_comes_from_a_shut_train_door_and_its_passengers_stay(halt):
    forecast = outlook(halt, 100, closed=["train"])
    assert not forecast.flows["train"].high.any()
    assert forecast.flows["west"].value[0] == pytest.approx([25, 0], abs=4)
    assert forecast.occupancy.value[0, PLATFORM] == pytest.approx(halt.truth(0)[PLATFORM] + 25, rel=0.15)


@pytest.mark.parametrize("seed", range(6))
def test_every_member_conserves_people_whatever_is_shut(halt, seed):
    random = np.random.default_rng(seed)
    doors = ("train", "west", "south")
    states = {door: Passage(random.choice(list(Passage))) for door in (*doors, *GATES)}
    job = halt.job(200, schedule=SCHEDULE, doors=states)
    forecast = replace(job, max_members=1)(1)
    came, left = sum(forecast.flows[door].value[0] for door in doors)
    assert forecast.occupancy.value[0, :2].sum() == len(halt.people.key) + came - left
