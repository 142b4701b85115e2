import numpy as np
import pytest
from shapely import LineString, box
from support.sites import feature
from support.walks import ObservedSite, procession, walk

from crowdtwin.ingest.times import microseconds
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.state.figures import Basis
from crowdtwin.twin.state.situation import Mode, ScheduleEntry

ROOM = [
    feature("floor", box(0, 0, 30, 20)),
    feature("door", LineString([(0, 7), (0, 13)]), id="west"),
    feature("door", LineString([(30, 7), (30, 13)]), id="east"),
    feature("door", LineString([(24, 20), (25, 20)]), id="side"),
    feature("zone", box(0, 0, 30, 20), id="room"),
    feature("zone", box(20, 15, 30, 20), id="by-the-side"),
]
IN, OUT = 0, 1


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """Three people a second cross from west to east. They react to an alarm at once."""
    lanes = [procession((0.6, y), (29.4, y), until=200, every=1, start=1 + y / 20) for y in (8, 10, 12)]
    walks = [w for lane in lanes for w in lane]
    behaviours = {"evacuation": {"reaction": [0, 0]}}
    return ObservedSite(tmp_path_factory.mktemp("room"), ROOM, walks, behaviours=behaviours).until(120)


def surge(observed, door, people, *, start=0, seconds=20):
    start = microseconds(observed.now + start)
    return (
        ScheduleEntry(id="surge", door=door, people=people, start=start, end=start + microseconds(seconds)),
    )


@pytest.mark.parametrize("state", [Passage.CLOSED, Passage.IN_ONLY])
def test_a_queue_grows_at_the_narrow_door_when_the_wide_one_lets_nobody_out(room, state):
    usual, changed = room.outlook(60), room.outlook(60, doors={"east": state, "west": Passage.IN_ONLY})
    assert changed.flows["east"].value[0, OUT] == 0
    assert 45 < changed.flows["side"].value[0, OUT] < 130  # what a metre of door passes in a minute
    assert changed.occupancy.value[0, 1] > usual.occupancy.value[0, 1] + 30
    assert changed.peak_density.value[0] > 1.5 * usual.peak_density.value[0]


def test_arrivals_go_to_the_nearest_door_that_lets_them_in(room):
    usual, changed = room.outlook(30).flows, room.outlook(30, doors={"west": Passage.CLOSED}).flows
    assert changed["west"].value[0, IN] == 0
    assert changed["side"].value[0, IN] == pytest.approx(usual["west"].value[0, IN], abs=8)


def test_with_every_door_shut_nobody_comes_or_goes(room):
    outlook = room.outlook(40, doors=dict.fromkeys(("west", "east", "side"), Passage.CLOSED))
    assert outlook.occupancy.value[0, 0] == len(room.people.key)
    assert outlook.time_to_clear.basis == Basis.UNKNOWN


def test_a_closed_site_drains(room):
    outlook = room.outlook(10, 60, mode=Mode.CLOSED)
    assert outlook.occupancy.value[:, 0] == pytest.approx([len(room.people.key) - 30, 0], abs=5)
    assert outlook.time_to_clear.value == pytest.approx(24, abs=4)


def test_a_surge_adds_exactly_its_people_and_changes_nothing_before_it(room):
    usual, changed = room.outlook(25, 70), room.outlook(25, 70, schedule=surge(room, "side", 40, start=30))
    assert changed.occupancy.value[0].tolist() == usual.occupancy.value[0].tolist()
    assert changed.occupancy.high[0].tolist() == usual.occupancy.high[0].tolist()
    assert changed.flows["side"].value[1, IN] == 40


def test_a_surge_comes_in_no_faster_than_its_door_lets_it(room):
    came = room.outlook(20, schedule=surge(room, "side", 100_000)).flows["side"].value[0, IN]
    assert came == pytest.approx(20 * room.site.door_capacities["side"].flow, abs=1)


def test_an_evacuation_lets_nobody_in_and_takes_longer_by_fewer_doors(room):
    one_door = dict.fromkeys(("west", "east"), Passage.CLOSED)
    quick, slow = (room.outlook(240, mode=Mode.EVACUATION, doors=d, paths=True) for d in ({}, one_door))
    assert not quick.occupancy.high.any()
    assert sum(flow.value[0] for flow in quick.flows.values()) == pytest.approx(
        [0, len(room.people.key)], abs=1
    )
    # The wide doors hold nobody up, and the last person walks half the room: 15 m at 1.25 m/s.
    assert quick.time_to_clear.value == pytest.approx(12, abs=4)
    # The first walks 8 m to the side door, in 6 s. Then 69 people pass it at 1.82 a second, in 38 s.
    assert slow.time_to_clear.value == pytest.approx(6 + 38, abs=4)
    assert 10 < quick.time_to_clear.low < slow.time_to_clear.low - 10
    assert np.hypot(slow.paths.x - 24.5, slow.paths.y - 20).max() < 2


def test_the_wait_at_a_desk_falls_as_its_queue_is_served(tmp_path):
    desk = feature("service", LineString([(5, 3), (20, 3)]), id="desk", servers=1, service_time=10)
    queue = [walk(-1, (5 + 0.7 * place, 3), (5 + 0.7 * place, 3), pause=99) for place in range(8)]
    waits = ObservedSite(tmp_path, [*ROOM, desk], queue).until(4).outlook(1, 40, 200).waits["desk"]
    assert waits.value == pytest.approx([75, 40, 0], abs=20)


def test_a_door_without_a_shape_changes_nothing(room):
    changed = room.outlook(10, doors={"loading-bay": Passage.CLOSED})
    assert changed.occupancy.value.tolist() == room.outlook(10).occupancy.value.tolist()


def test_people_go_round_by_another_inner_door(tmp_path):
    walls = [feature("obstacle", box(14.8, low, 15.2, high)) for low, high in ((0, 9), (11, 16), (18, 20))]
    gates = [
        feature("door", LineString(ends), id=name, into="far", **{"from": "near"})
        for name, ends in (("main", [(15, 9), (15, 11)]), ("spare", [(15, 18), (15, 16)]))
    ]
    zones = [feature("zone", box(0, 0, 15, 20), id="near"), feature("zone", box(15, 0, 30, 20), id="far")]
    walks = procession((0.6, 10), (29.4, 10), until=150)
    observed = ObservedSite(tmp_path, [*ROOM[:3], *walls, *gates, *zones], walks).until(100)
    usual, changed = observed.outlook(60).flows, observed.outlook(60, doors={"main": Passage.CLOSED}).flows
    assert usual["main"].value[0] == pytest.approx([30, 0], abs=4)
    assert changed["main"].value[0].tolist() == [0, 0]
    assert changed["spare"].value[0] == pytest.approx([30, 0], abs=5)
