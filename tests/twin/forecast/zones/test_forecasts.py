from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from support.counters import DAY, HALL, HOUR, MINUTE, MONDAY, Building, entry, visitors

from crowdtwin.sim.capacity import REACTION_TIME
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.state.situation import Mode

NOON = MONDAY + 12 * HOUR
TWO_DOORS = HALL | {"doors": [*HALL["doors"], {"id": "side", "into": "hall"}]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """At 11:00 on its second Friday. It is shut at weekends."""
    shop = Building(tmp_path_factory.mktemp("shop"), **TWO_DOORS)
    for time, entered, left, _ in visitors(12, weekends=False)[:-26]:
        shop.count(time, entered - entered // 4, left - left // 4)
        shop.count(time, entered // 4, left // 4, door="side")
    return shop


def test_the_first_minute_has_a_forecast_with_a_band_that_widens(tmp_path):
    hall = Building(tmp_path)
    hall.level(NOON + 100, 40)
    ahead = hall.outlook(0.4, 60, HOUR, DAY).occupancy
    assert (ahead.value == 40).all()
    assert (np.diff(ahead.high[:, 0]) > 0).all()
    assert (ahead.low < 40).all()


def test_young_flows_go_by_the_present_rate(tmp_path):
    hall = Building(tmp_path)
    for minute in range(5):
        hall.count(NOON + minute * MINUTE, 6, 2)
    assert hall.outlook(600).flows["main"].value[0] == pytest.approx([60, 20], rel=0.1)


def test_days_and_weekends_are_learned(shop):
    peak, night, saturday = shop.ahead(2.5 * HOUR, 14 * HOUR, DAY)
    assert peak == pytest.approx(73, rel=0.2)
    assert night == 0
    assert saturday < shop.people() / 4  # from the one weekend that it has seen


def test_flows_follow_the_day(shop):
    flows = shop.outlook(12 * HOUR).flows
    assert flows["main"].value[0, 0] + flows["side"].value[0, 0] == pytest.approx(328, rel=0.1)
    assert flows["side"].low[0, 0] < flows["side"].value[0, 0] < flows["side"].high[0, 0] < 120


def test_forecasting_changes_nothing(shop):
    before = shop.state_dict()
    shop.outlook(60, DAY)
    shop.outlook(60, DAY, schedule=(entry(shop.now, shop.now + DAY, kind="holiday"),))
    np.testing.assert_equal(shop.state_dict(), before)


def test_a_holiday_is_a_sunday(shop, tmp_path):
    later = Building(tmp_path, memory=shop.memory(), **TWO_DOORS)
    tuesday = MONDAY + 15 * DAY
    later.count(tuesday + 6 * HOUR, 0, 0)
    holiday = entry(tuesday, tuesday + DAY, kind="holiday")
    assert later.ahead(7.5 * HOUR, schedule=(holiday,)) < 20 < 50 < later.ahead(7.5 * HOUR)


def test_a_closed_door_hands_its_people_to_the_other(shop):
    usual = shop.outlook(HOUR).flows
    flows = shop.outlook(HOUR, doors={"main": Passage.CLOSED}).flows
    assert flows["main"].value.tolist() == [[0, 0]]
    assert flows["side"].value == pytest.approx(usual["main"].value + usual["side"].value, abs=0.1)


@pytest.mark.parametrize(
    "told", [{"mode": Mode.CLOSED}, {"doors": dict.fromkeys(("main", "side"), Passage.OUT_ONLY)}]
)
def test_with_no_way_in_it_drains(shop, told):
    assert shop.ahead(2 * HOUR, **told) < shop.people() / 4


def test_a_surge_at_a_door_comes_and_disperses(shop):
    surge = (entry(shop.now, shop.now + 5 * MINUTE, door="side", people=300),)
    usual = shop.outlook(300, 6 * HOUR)
    edited = shop.outlook(300, 6 * HOUR, schedule=surge)
    assert (edited.occupancy.value - usual.occupancy.value)[:, 0] == pytest.approx([290, 0], abs=10)
    assert (edited.flows["side"].value - usual.flows["side"].value)[:, 0] == pytest.approx(300, abs=0.5)


def test_an_evacuation_takes_as_long_as_its_narrowest_way(tmp_path):
    doors = [{"id": "main", "into": "foyer"}, {"id": "inner", "into": "hall", "from": "foyer"}]
    suite = Building(tmp_path, zones=[{"id": "hall"}, {"id": "foyer"}], doors=doors)
    suite.count(NOON, 351, 0)
    suite.count(NOON, 234, 0, door="inner")
    flow = suite.site.door_capacities["main"].flow
    outlook = suite.outlook(100, 900, mode=Mode.EVACUATION)
    clear = outlook.time_to_clear
    assert clear.value == pytest.approx(REACTION_TIME + 351 / flow, abs=3)
    assert clear.low < 0.7 * clear.value < 1.5 * clear.value < clear.high
    assert outlook.occupancy.value[:, 0] == pytest.approx([234 - (100 - REACTION_TIME) * flow, 0], abs=1)
    assert outlook.flows["main"].value[1] == pytest.approx([0, 351])
    trapped = suite.outlook(900, mode=Mode.EVACUATION, doors={"inner": Passage.CLOSED})
    assert (trapped.time_to_clear, trapped.occupancy.value[0].tolist()) == (None, [234, 0])
    assert trapped.cut_off.tolist() == [[234, 0]]


def test_a_schedule_is_learned_moved_and_cancelled(tmp_path):
    hall = Building(tmp_path)
    starts = [MONDAY + day * DAY + hour * HOUR for day, hour in enumerate((9, 14, 11))]
    hall.tell(MONDAY, schedule=tuple(entry(t, t + 2 * HOUR, zone="hall", title="Optics") for t in starts))
    for time in range(MONDAY, MONDAY + 3 * DAY + 8 * HOUR, 600):
        hall.level(time, 80 * any(start <= time < start + 2 * HOUR for start in starts))

    def at(hours):
        lecture = entry(hall.now + hours * HOUR, hall.now + (hours + 2) * HOUR, zone="hall", title="Optics")
        return hall.ahead(2 * HOUR, 9 * HOUR, schedule=(lecture,))

    assert at(1) == pytest.approx([80, 0], abs=8)
    assert at(8) == pytest.approx([0, 80], abs=8)
    assert hall.ahead(2 * HOUR, 4 * HOUR, 7 * HOUR).max() == 0


def test_the_daily_pattern_keeps_local_time_when_the_clocks_change(tmp_path):
    vienna = ZoneInfo("Europe/Vienna")
    hall = Building(tmp_path, timezone="Europe/Vienna", zones=[{"id": "hall"}])
    first = int(datetime(2024, 3, 25, tzinfo=vienna).timestamp())
    for time in range(first, first + 6 * DAY, 600):  # to midnight before the change
        hall.level(time, 50 * (datetime.fromtimestamp(time, vienna).hour == 9))
    assert hall.ahead(8.7 * HOUR, 9.7 * HOUR) == pytest.approx([50, 0], abs=8)


def test_the_daily_pattern_follows_a_change(tmp_path):
    hall = Building(tmp_path)
    for time in range(MONDAY, MONDAY + 11 * DAY + 6 * HOUR, 1200):
        busy = (9, 10) if time < MONDAY + 7 * DAY else (15, 16)
        hall.level(time, 50 * (time % DAY // HOUR in busy))
    morning, afternoon = hall.ahead(4 * HOUR, 10 * HOUR)
    assert morning < 15 < 35 < afternoon
