import numpy as np
import pytest
from shapely import box
from support.counters import DAY, HALL, HOUR, MINUTE, MONDAY, Building, visitors
from support.sites import feature

from crowdtwin.base.state import section, sections
from crowdtwin.ingest.times import NEVER, microseconds
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.memory import Memory

NOON = MONDAY + 12 * HOUR
SUITE = {
    "zones": [{"id": "foyer"}, {"id": "hall"}],
    "doors": [{"id": "main", "into": "foyer"}, {"id": "inner", "into": "hall", "from": "foyer"}],
}


def errors(building, rows):
    found = []
    for time, entered, left, truth in rows:
        building.count(time, entered, left)
        figures = building.figures
        found.append((figures.value[0] - truth, figures.low[0] <= truth <= figures.high[0], truth))
    return np.array(found).T


def test_nothing_is_known_before_anything_is_heard(tmp_path):
    hall = Building(tmp_path)
    hall.wait(NOON)
    assert (hall.people(), hall.basis(), hall.layer.next_due) == (None, Basis.UNKNOWN, NEVER)
    assert np.isnan(hall.ahead(60)).all()


def test_an_inner_door_moves_people(tmp_path):
    suite = Building(tmp_path, **SUITE)
    suite.count(NOON, 30, 0)
    suite.count(NOON + 60, 12, 2, door="inner")
    assert (suite.people("foyer"), suite.people("hall")) == (20, 10)


def test_a_head_count_behind_an_inner_door_corrects_both_sides(tmp_path):
    suite = Building(tmp_path, **SUITE)
    suite.head_count(NOON, 100, "foyer")
    suite.count(NOON + 60, 40, 0, door="inner")
    suite.head_count(NOON + 120, 46)
    assert (suite.people("foyer"), suite.people("hall")) == (54, 46)


def test_drawn_zones_are_sums_of_the_regions_that_tile_them(tmp_path):
    plan = [
        feature("floor", box(0, 0, 20, 10)),
        *(
            feature("zone", box(x, 0, x + 10, 10), id=name)
            for name, x in (("west", 0), ("east", 10), ("mid", 5))
        ),
        feature("zone", box(0, 0, 20, 10), id="all"),
        feature("zone", box(1, 1, 3, 3), id="kiosk"),
    ]
    doors = [{"id": "main", "into": "west"}, {"id": "inner", "into": "east", "from": "west"}]
    site = Building(tmp_path, plan, doors=doors)
    site.count(NOON, 30, 0)
    site.count(NOON + 1, 12, 0, door="inner")
    assert [site.people(zone) for zone in ("west", "east", "all", "mid", "kiosk")] == [18, 12, 30, None, None]
    site.head_count(NOON + 60, 40, "all")
    assert site.people("west") + site.people("east") == site.people("all") == 40


def test_a_level_is_measured_then_inferred_then_unknown(tmp_path):
    hall = Building(tmp_path)
    for minute in range(-2, 6):
        hall.level(NOON + minute * MINUTE, 20 + max(minute, 0))
    seen = []
    for minutes in (1, 4, 8):
        hall.wait(NOON + (5 + minutes) * MINUTE)
        seen.append((hall.people(), hall.basis(), bool(hall.figures.high[0] > 25), "hall" in hall.faults))
    assert seen == [
        (25, Basis.MEASURED, False, False),
        (25, Basis.INFERRED, True, False),
        (None, Basis.UNKNOWN, False, True),
    ]


def test_tracked_counts_are_not_echoed(tmp_path):
    hall = Building(tmp_path)
    hall.wait(NOON)
    hall.layer.follow(
        microseconds(NOON),
        Figures(*np.full((3, 1), 12.0), np.array([Basis.MEASURED], np.int8)),
        np.array([True]),
    )
    assert (hall.people(), hall.ahead(600)) == (None, 12)


def test_a_biased_counter_is_learned_and_does_not_drift(tmp_path):
    shop = Building(tmp_path)
    rows = visitors(8, seen=(0.98, 0.85))
    error, inside, truth = errors(shop, rows)[:, -3 * 48 :]
    bias = shop.layer.biases()["main"]
    assert bias.left / bias.entered == pytest.approx(0.98 / 0.85, abs=0.03)
    assert np.abs(error).mean() < 3  # in minus out is 50 too high by each evening
    assert inside[truth > 0].mean() > 0.7


def test_people_who_stay_all_day_are_not_written_off(tmp_path):
    error, _, _ = errors(Building(tmp_path), visitors(3, daily=100, stay=6 * HOUR))
    assert np.abs(error).max() <= 10


def test_an_audience_that_sits_still_stays_and_a_leftover_goes(tmp_path):
    hall = Building(tmp_path)
    hall.count(NOON, 200, 0)
    hall.wait(NOON + 3 * HOUR)
    assert hall.people() >= 198
    hall.count(NOON + 3 * HOUR, 0, 188)
    hall.wait(NOON + 5 * HOUR)
    assert hall.people() == 0


def test_residents_are_found_out_and_kept_overnight(tmp_path):
    hotel = Building(tmp_path)
    for hour in range(1, 3 * 24 + 6):
        hotel.count(MONDAY + hour * HOUR, 50 * (17 <= hour % 24 <= 20), 50 * (7 <= hour % 24 <= 10))
    assert hotel.people() == pytest.approx(200, abs=10)


def test_head_counts_teach_the_bias(tmp_path):
    hall = Building(tmp_path)
    hall.head_count(NOON, 0)
    for turn in range(1, 5):
        hall.count(NOON + turn * 600, 200, 0)
        hall.head_count(NOON + turn * 600 + 1, turn * 240)
    assert hall.layer.biases()["main"].entered == pytest.approx(1.2, abs=0.08)


def saved(building, folder):
    others = {name: section(building.memory(), name) for name in ("health", "sensors")}
    Memory({"zones": building.state_dict(), **others}).save(folder / "memory.npz")
    kept = Memory.load(folder / "memory.npz")
    return {**kept.section("zones"), **sections(**{name: kept.section(name) for name in others})}


def test_memory_survives_a_zone_and_a_door_being_added(tmp_path):
    shop = Building(tmp_path)
    rows = visitors(3, seen=(1, 0.9))[:-20]
    errors(shop, rows)
    wider = {
        "zones": [{"id": "annex"}, *HALL["zones"]],
        "doors": [{"id": "a", "into": "annex"}, *HALL["doors"]],
    }
    again = Building(tmp_path, memory=saved(shop, tmp_path), **wider)
    again.count(*rows[-1][:3])  # a repeat
    assert (again.people(), again.people("annex")) == (shop.people(), None)
    assert again.layer.biases() == shop.layer.biases()
    assert again.outlook(HOUR, DAY).occupancy.value[:, 1].tolist() == shop.ahead(HOUR, DAY).tolist()


def test_a_restart_takes_up_the_totals_and_blames_no_sensor(tmp_path):
    hall = Building(tmp_path)
    for minute in range(-2, 6):
        hall.count(NOON + minute * MINUTE, 500 + 4 * max(minute, 0), 490, running_total=True)
    again = Building(tmp_path, memory=saved(hall, tmp_path))
    again.tell(NOON + HOUR)
    assert (again.people(), again.faults) == (None, {})
    again.count(NOON + HOUR + 30, 560, 500, running_total=True)
    assert again.people() == 50


def test_a_clock_set_back_loses_no_daily_pattern(tmp_path):
    shop = Building(tmp_path)
    errors(shop, visitors(3))
    again = Building(tmp_path, memory=saved(shop, tmp_path))
    again.count(MONDAY - 700 * DAY + 8 * HOUR, 3, 0)
    assert again.people() == 3
    assert again.ahead(5 * HOUR) > 40


def test_an_empty_building_lets_the_engine_sleep(tmp_path):
    hall = Building(tmp_path)
    hall.count(NOON, 1, 0)
    hall.count(NOON + 60, 0, 1)
    assert hall.layer.next_due > microseconds(NOON + DAY)


def test_a_crowd_that_stays_the_night_is_still_there_in_the_morning(tmp_path):
    hall = Building(tmp_path)
    rows = visitors(4)
    rows[3 * 48 - 5][1] += 200  # at 22:00
    errors(hall, rows[: 3 * 48 + 14])
    assert hall.people() == pytest.approx(200, abs=3)
    assert 150 < hall.figures.low[0] <= 200 <= hall.figures.high[0]


def test_a_zone_renamed_in_the_file_alone_is_unknown_until_it_is_counted(tmp_path):
    hall = Building(tmp_path)
    hall.count(NOON, 26, 0)
    renamed = {"zones": [{"id": "aula"}], "doors": [{"id": "main", "into": "aula"}]}
    aula = Building(tmp_path, memory=saved(hall, tmp_path), **renamed)
    aula.count(NOON + MINUTE, 1, 0)
    assert aula.people("aula") is None
    aula.head_count(NOON + 2 * MINUTE, 27, "aula")
    aula.count(NOON + 3 * MINUTE, 0, 2)
    assert aula.people("aula") == 25


def test_a_backlog_after_a_head_count_adds_only_those_who_came_later(tmp_path):
    hall = Building(tmp_path)
    hall.count(NOON - HOUR, 1, 0)
    hall.head_count(NOON, 10)
    for turn, minute in enumerate(range(-25, 30, 10)):
        hall.count(NOON + minute * MINUTE, 20, 0, received=NOON + 30 * MINUTE + turn)
    assert hall.people() == pytest.approx(70, abs=1)


def test_a_silent_side_door_widens_the_band_at_once(tmp_path):
    hall = Building(tmp_path, zones=HALL["zones"], doors=[*HALL["doors"], {"id": "side", "into": "hall"}])
    hall.head_count(NOON, 0)
    widths = []
    for minute in range(1, 30):
        hall.count(NOON + minute * MINUTE, 20 * (minute < 11), 0)
        if minute < 20:
            hall.count(NOON + minute * MINUTE, 4 * (minute < 11), 0, door="side")
        widths.append(hall.figures.high[0] - hall.figures.low[0])
    assert list(hall.faults) == ["side"]
    assert widths[-1] > max(2 * widths[18], 80)


@pytest.mark.parametrize("outage", [30, 120])
def test_an_outage_widens_the_band_but_does_not_remove_a_crowd(tmp_path, outage):
    hall = Building(tmp_path)
    for minute in range(0, 480, 2):
        if not 60 < minute < 60 + outage:
            hall.count(NOON + minute * MINUTE, 20 * (20 <= minute < 40), 0)
    assert hall.people() == pytest.approx(200, abs=5)
    assert hall.figures.low[0] < 160
