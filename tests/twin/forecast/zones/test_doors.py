"""Counted sites under closed and narrow doors, and crowds that come unannounced."""

import numpy as np
import pytest
from support.counters import DAY, HOUR, MINUTE, MONDAY, Building, entry
from support.sites import door_count, write_site

from crowdtwin.ingest.times import microseconds
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.state.measures import ControlMeasure
from crowdtwin.twin.state.situation import Mode

NOON = MONDAY + 12 * HOUR
ARENA = {
    "zones": [{"id": "concourse", "capacity": 2000}, {"id": "bowl", "capacity": 9000}],
    "doors": [
        {"id": "north", "into": "concourse"},
        {"id": "south", "into": "concourse"},
        {"id": "aisle", "from": "concourse", "into": "bowl"},
    ],
}
PLATFORM = {
    "zones": [{"id": "platform", "capacity": 400}],
    "doors": [{"id": "gates", "into": "platform"}, {"id": "train", "into": "platform"}],
}


def show(start):
    return entry(start, start + 2 * HOUR, zone="bowl", kind="show", people=6000)


def closed(*doors):
    return dict.fromkeys(doors, Passage.CLOSED)


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    """Five minutes before its second show ends. The first filled it in an hour, and its exits were full."""
    arena = Building(tmp_path_factory.mktemp("arena"), **ARENA)
    arena.tell(NOON - 3 * HOUR, schedule=(show(NOON), show(NOON + 6 * HOUR)))
    for minute in range(-180, 476):
        into = (minute + 180) % 360 - 180
        coming = 50 * (-60 < into <= 0)
        for door in ("north", "south"):
            arena.count(NOON + minute * MINUTE, coming, 150 * (120 < into <= 140), door)
        arena.count(NOON + minute * MINUTE, 2 * coming, 400 * (120 < into <= 135), "aisle")
    return arena


def test_with_its_exits_shut_a_show_ends_in_the_concourse(arena):
    assert arena.outlook(1800).occupancy.value[0] == pytest.approx([0, 0], abs=30)
    shut = arena.outlook(1800, doors=closed("north", "south"), schedule=arena.situation.schedule)
    assert shut.occupancy.value[0] == pytest.approx([6000, 0], abs=1)
    assert shut.cut_off[0] == pytest.approx([6000, 0], abs=1)


def test_one_exit_passes_what_it_did_when_it_was_saturated(arena):
    shut = arena.outlook(900, 1500, doors=closed("north"), schedule=arena.situation.schedule)
    assert np.diff(shut.flows["south"].value[:, 1]) == pytest.approx(1500, abs=1)
    assert shut.occupancy.value[1, 0] > 2000
    assert not shut.cut_off.any()


def test_a_show_fills_as_early_as_the_last_one_did_and_waits_at_a_closed_door(arena):
    later = (*arena.situation.schedule, show(arena.now + 3 * HOUR))
    filling = arena.outlook(2.5 * HOUR, 3.5 * HOUR, schedule=later)
    assert filling.occupancy.value[:, 1] == pytest.approx([3000, 6000], rel=0.1)
    assert filling.flows["north"].value[1, 0] == pytest.approx(3000, rel=0.1)
    barred = arena.outlook(3.5 * HOUR, schedule=later, doors={"aisle": Passage.OUT_ONLY})
    assert barred.occupancy.value[0] == pytest.approx([6000, 0], abs=100)
    assert barred.cut_off[0, 0] == pytest.approx(6000, abs=100)


def test_free_traffic_is_not_taken_for_a_doors_capacity(tmp_path):
    hall = Building(tmp_path)
    hall.head_count(NOON, 2000)
    for minute, (entered, left) in enumerate(np.random.default_rng(0).poisson(40, (180, 2)), 1):
        hall.count(NOON + minute * MINUTE, entered, left)
    assert not hall.state_dict()["capacity.flow"].any()


def platform_rows(minutes):
    """A train takes 25 every five minutes. From noon on the second day none comes, and 40 do a minute."""
    for minute in range(-25 * 60, minutes + 1):
        time = NOON + DAY + minute * MINUTE
        yield door_count(time, "gates", 40 if minute > 0 else 5, 0)
        yield door_count(time, "train", 0, 25 * (minute % 5 == 0 and minute <= 0))


def test_a_filling_platform_is_followed_and_warned_of(tmp_path):
    engine = Engine(load_site(write_site(tmp_path, **PLATFORM)))
    ahead = {}
    warned = []
    for row in platform_rows(15):
        engine.submit(row)
        minute = round((row.time - microseconds(NOON + DAY)) / 60e6)
        if minute >= -10 and row.doors[0] == "train":
            events = engine.advance(row.time)
            forecast = engine.forecast_job([300]).run()
            engine.submit(forecast)
            ahead[minute] = forecast.occupancy.value[0, 0]
            warned += [minute for event in events if event.kind == "capacity"]
    assert max(ahead[minute] for minute in range(-10, 1)) <= 30
    assert [ahead[7], ahead[15]] == pytest.approx([480, 800], abs=10)
    assert 0 < warned[0] <= 8  # it is full after 10


def test_those_held_at_the_gates_do_not_come_in_by_the_trains_door(tmp_path):
    station = Building(tmp_path, **PLATFORM)
    station.feed(*list(platform_rows(0))[-240:])
    assert station.outlook(600, doors=closed("gates")).flows["train"].value[0, 0] == 0
    stranded = station.outlook(600, doors=closed("train"))
    assert stranded.occupancy.value[0, 0] == pytest.approx(50, abs=8)
    assert stranded.cut_off[0, 0] == pytest.approx(50, abs=15)


def test_a_level_sensor_shows_a_rise_too(tmp_path):
    hall = Building(tmp_path, zones=[{"id": "hall"}])
    for minute in range(-60, 9):
        hall.level(NOON + minute * MINUTE, 20 + 15 * max(minute, 0))
    assert hall.ahead(300) == pytest.approx(215, abs=5)


def test_one_burst_is_no_trend(tmp_path):
    hall = Building(tmp_path)
    for minute in range(-60, 1):
        hall.count(NOON + minute * MINUTE, 2 + 200 * (minute == 0), 2)
    assert hall.ahead(300) == pytest.approx(200, abs=20)


@pytest.mark.parametrize("seed", range(12))
def test_people_are_conserved_on_drawn_sites_under_drawn_edits(tmp_path, seed):
    random = np.random.default_rng(seed)
    rooms = [f"room-{index}" for index in range(random.integers(2, 6))]
    ends = [(random.integers(-1, room), room) for room in [*range(len(rooms)), *random.choice(len(rooms), 2)]]
    doors = [
        {"id": f"door-{index}", "from": [*rooms, "outside"][outer], "into": rooms[inner]}
        for index, (outer, inner) in enumerate(ends)
    ]
    zones = [*({"id": room, "within": "all"} for room in rooms), {"id": "all"}]
    site = Building(tmp_path, zones=zones, doors=doors)
    for room in rooms:
        site.head_count(NOON, random.integers(200, 400), room)
    rates = random.uniform(0, 6, (len(doors), 2))
    for minute in range(1, 16):
        for door, (entered, left) in zip(doors, random.poisson(rates), strict=True):
            site.count(NOON + minute * MINUTE, entered, left, door["id"])
    states = {door["id"]: list(Passage)[random.integers(len(Passage))] for door in doors[:: 1 + seed % 3]}
    talk = entry(site.now + 20 * MINUTE, site.now + HOUR, zone=random.choice([*rooms, "all"]), people=500)
    mode = [Mode.NORMAL, Mode.NORMAL, Mode.CLOSED, Mode.EVACUATION][seed % 4]
    for edits in ({}, {"doors": states, "schedule": (talk,), "mode": mode}):
        outlook = site.outlook(60, 900, 2 * HOUR, **edits)
        counts = np.tile(np.append(site.figures.value[:-1], 0), (3, 1))
        for door, (outer, inner) in zip(doors, ends, strict=True):
            entered, left = outlook.flows[door["id"]].value.T
            counts[:, inner] += entered - left
            counts[:, outer] -= entered - left
            state = edits.get("doors", {}).get(door["id"], Passage.OPEN)
            assert state.lets_in or entered.max() < 0.01
            assert state.lets_out or left.max() < 0.01
        ahead = outlook.occupancy.value
        assert ahead[:, :-1] == pytest.approx(counts[:, :-1], abs=0.05)
        assert ahead[:, -1] == pytest.approx(ahead[:, :-1].sum(axis=1))


def test_a_counter_that_is_off_at_night_has_a_forecast_on_monday_morning(tmp_path):
    """Its first report of each day counts nobody, which must not make the night its period."""
    station = Building(tmp_path)
    for day, hours in ((1, 18), (2, 18), (3, 18), (4, 18), (7, 2)):
        for report in range(6 * hours):
            station.count(
                MONDAY + day * DAY + 5 * HOUR + report * 600, *[(60 + report % 3) * (report > 0)] * 2
            )
    assert station.layer.passed(microseconds(station.now))["main"][0] == pytest.approx(366)
    assert station.health.doors.period[0] <= microseconds(600)
    assert station.outlook(600).flows["main"].value[0, 0] == pytest.approx(61, abs=5)


def test_people_wait_at_a_door_that_is_held_and_then_go_on(arena):
    now = microseconds(arena.now)
    hold = ControlMeasure(kind=MeasureKind.HOLD, at="aisle", start=now, end=now + microseconds(3 * HOUR))
    later = (*arena.situation.schedule, show(arena.now + 3 * HOUR))
    held = arena.outlook(3 * HOUR, 4 * HOUR, schedule=later, measures=(hold,))
    assert held.occupancy.value == pytest.approx(np.array([[6000, 0], [0, 6000]]), abs=400)


def test_those_who_alight_do_not_pile_up_where_no_counter_shows_them_leave(tmp_path):
    station = Building(tmp_path, **PLATFORM)
    station.level(NOON, 20, "platform")
    starts = range(NOON + MINUTE, NOON + 15 * MINUTE, 3 * MINUTE)
    trains = tuple(entry(start, start + 30, door="train", kind="train", people=200) for start in starts)
    assert 20 < station.ahead(15.9 * MINUTE, schedule=trains) < 40
