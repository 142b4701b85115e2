"""What is learned from earlier days, and how the calendar changes it."""

import numpy as np
import pytest
from support.counters import DAY, HOUR, MONDAY, Building, entry

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY, CountHistory
from crowdtwin.twin.forecast.zones.flows import FlowRegression

LIBRARY = [{"id": "library"}, {"id": "reading", "within": "library"}, {"id": "maps", "within": "library"}]


def readers(time):
    """100 at 15:00, and none from 22:00 to 08:00."""
    hour = time % DAY / HOUR
    return round(100 * np.sin((hour - 8) / 14 * np.pi)) if 8 < hour < 22 else 0


def open_for(building, days, until_hour, zone="hall", count=readers):
    for time in range(MONDAY, MONDAY + days * DAY + until_hour * HOUR + 1, 1200):
        building.level(time, count(time), zone)
    return building


@pytest.mark.parametrize("last_hour", [21, 24])
@pytest.mark.parametrize("is_new", [False, True])
def test_a_library_whose_sensors_sleep_is_empty_at_night(tmp_path, last_hour, is_new):
    library = Building(tmp_path, zones=LIBRARY)
    now = MONDAY + 4 * DAY + 15 * HOUR
    for time in range(MONDAY, now + 1, 600):
        if 6 <= time % DAY / HOUR < last_hour:
            library.level(time, readers(time), "reading")
            if time == now or not is_new:
                library.level(time, readers(time) // 5, "maps")
    ahead = library.outlook(3 * HOUR, 12 * HOUR).occupancy.value
    assert ahead == pytest.approx(np.array([[93, 78, 15], [0, 0, 0]]), abs=2)
    assert ahead[:, 0].tolist() == ahead[:, 1:].sum(axis=1).tolist()


def test_tomorrow_afternoon_is_forecast_in_the_evening(tmp_path):
    random = np.random.default_rng(0)

    def visitors(time):
        hour = time % DAY / HOUR
        return random.poisson(45 * max(1 - abs(hour - 14) / 5, 0))

    studio = open_for(Building(tmp_path, zones=[{"id": "hall"}]), 20, 20, count=visitors)
    assert studio.ahead(18 * HOUR) == pytest.approx(45, abs=7)


def test_closures_and_shorter_hours_are_followed(tmp_path):
    hall = open_for(Building(tmp_path, zones=[{"id": "hall"}]), 3, 12)
    assert hall.ahead(3 * HOUR, 23 * HOUR) == pytest.approx([100, 62], abs=4)
    works = entry(hall.now + HOUR, hall.now + 5 * HOUR, kind="closed", zone="hall")
    lecture = entry(hall.now + 2 * HOUR, hall.now + 4 * HOUR, zone="hall", people=50)
    assert hall.ahead(3 * HOUR, 23 * HOUR, schedule=(works, lecture)) == pytest.approx([0, 62], abs=4)
    shorter = Building(tmp_path, memory=hall.memory(), zones=[{"id": "hall", "hours": "Mo-Th 08:00-14:00"}])
    shorter.level(hall.now + 1200, readers(hall.now + 1200))
    assert shorter.ahead(HOUR, 3 * HOUR, 23 * HOUR) == pytest.approx([93, 0, 0], abs=4)


def test_a_closure_is_not_learned(tmp_path):
    week = [{"from": "2024-01-10", "to": "2024-01-17", "kind": "closed"}]
    hall = Building(tmp_path, zones=[{"id": "hall"}], calendar=week)
    open_for(hall, 10, 3, count=lambda time: readers(time) * (time < MONDAY + 2 * DAY))
    assert hall.ahead(12 * HOUR) == pytest.approx(100, abs=8)


@pytest.mark.parametrize("is_named_later", [False, True])
def test_a_day_goes_by_earlier_days_of_its_kind(tmp_path, is_named_later):
    calendar = [
        {"from": "2024-01-08", "to": "2024-01-10", "kind": "exams"},
        {"from": "2024-01-18", "kind": "exams"},
    ]
    hall = Building(tmp_path, zones=[{"id": "hall"}], calendar=[] if is_named_later else calendar)
    open_for(hall, 10, 3, count=lambda time: readers(time) * (2 if time < MONDAY + 3 * DAY else 1))
    for days, expected in ((calendar, 200), (calendar[:1], 100)):
        again = Building(tmp_path, memory=hall.memory(), zones=[{"id": "hall"}], calendar=days)
        again.level(hall.now + 1200, 0)
        # Named later, the days are told apart at once, but the regression was fitted without that.
        assert again.ahead(12 * HOUR) == pytest.approx(expected, rel=0.25 if is_named_later else 0.1)


def test_a_term_does_not_excuse_a_surge(tmp_path):
    hall = Building(tmp_path)
    hall.tell(MONDAY, schedule=(entry(MONDAY, MONDAY + 90 * DAY, kind="term"),))
    for time in range(MONDAY, MONDAY + 8 * DAY + 12 * HOUR, 1800):
        hall.count(time, 10, 10)
    hall.count(hall.now + 1800, 300, 10)
    assert hall.layer.evidence(hall.now * SECOND).excesses


def test_flows_learn_that_doors_are_busy_together(tmp_path):
    """Each count is noisy, but the site's 24 ways together show how busy the present hour is."""
    random = np.random.default_rng(0)
    ways = np.arange(24)
    history = CountHistory(tuple(map(str, ways)), Building(tmp_path).site.timezone, {})
    regression = FlowRegression(tuple(history.ids), 0, {})
    errors = []
    for day in range(12):
        slot = MONDAY * SECOND // SLOT + day * SLOTS_A_DAY
        first = history.reach(slot)
        regression.train(history, slot)
        busyness = np.exp(np.convolve(random.normal(0, 0.04, SLOTS_A_DAY + 23), np.ones(24), "valid"))
        history.counts[:, first : first + SLOTS_A_DAY] = random.poisson(30 * busyness, (24, SLOTS_A_DAY))
        for at in range(48, SLOTS_A_DAY, 8) if day >= 9 else ():
            flows = regression.forecast(history, ways, np.full(24, first + at - 1), np.array([first + at]))
            guesses = (flows.people[:, 0], 30 * busyness[at], 30)
            errors.append([abs(history.counts[:, first + at] - guess).mean() for guess in guesses])
    learned, best_possible, profile = np.mean(errors, axis=0)
    assert learned < min(1.15 * best_possible, 0.9 * profile)
    restored = FlowRegression(tuple(history.ids), 0, regression.state_dict())
    np.testing.assert_equal(restored.state_dict(), regression.state_dict())
