from zoneinfo import ZoneInfo

import numpy as np
import pytest
from support.sites import hall, write_site

from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND, parse_time
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.forecast.agents.arrivals import AHEAD, ArrivalModel
from crowdtwin.twin.forecast.agents.origins import Origins
from crowdtwin.twin.forecast.agents.samples import NONE
from crowdtwin.twin.forecast.demand.seasonal_rate import SLOT, SeasonalArrivalRate
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import Mode, ScheduleEntry, Situation

BERLIN = ZoneInfo("Europe/Berlin")
WEST, EAST = 0, 1
TICK = 4 * SECOND
NORMAL = Situation()


@pytest.fixture
def origins(tmp_path):
    return Origins(load_site(write_site(tmp_path, hall())).space.layout)


@pytest.fixture
def arrivals(origins):
    return ArrivalModel(origins, BERLIN, {})


def observe(arrivals, start, end, people, situation=NORMAL, door=WEST):
    """`people` gives the number who come in the tick that ends at a time."""
    for now in range(start + TICK, end + 1, TICK):
        arrivals.learn(now, np.full(people(now), door), situation)


def expected(arrivals, now, seconds, situation=NORMAL, door=WEST):
    streams = arrivals.streams(now, situation)
    return sum(np.interp(seconds, AHEAD, stream.arrived) for stream in streams if stream.origin == door)


def test_the_first_minute_gives_a_sensible_rate(arrivals):
    observe(arrivals, 0, MINUTE, lambda now: 4)
    assert expected(arrivals, MINUTE, 60) == pytest.approx(60, rel=0.2)


def test_a_burst_is_expected_to_last_as_long_as_earlier_ones(origins):
    def surplus(length):
        arrivals, starts = ArrivalModel(origins, BERLIN, {}), np.random.default_rng(0).uniform(0, HOUR, 12)
        starts = np.append(starts[starts < HOUR - 5 * MINUTE], HOUR - 2 * TICK)
        observe(arrivals, 0, HOUR, lambda now: 1 + 10 * ((starts < now) & (now <= starts + length)).any())
        return expected(arrivals, HOUR, 40) - 10

    assert surplus(80 * SECOND) > 30 > surplus(8 * SECOND)


def test_the_seasonal_rate_keeps_to_local_time_and_tells_weekdays_from_weekends():
    seasonal, monday = (
        SeasonalArrivalRate(1, BERLIN, {}, np.zeros(0, np.int32)),
        parse_time("2026-03-02T00:00", BERLIN),
    )
    for slot in range(4 * 7 * 96 - 8):
        is_rush = slot % 96 == 32 and slot // 96 % 7 < 5
        seasonal.add(monday + slot * SLOT, np.array([900.0 * is_rush]), np.array([900.0]))
    # Summer time has begun since.
    rates = [
        seasonal.rates(parse_time(f"2026-{t}", BERLIN))[0]
        for t in ("03-30T08:05", "03-30T09:05", "04-04T08:05")
    ]
    assert rates[0] > 0.85
    assert rates[1] == pytest.approx(0, abs=0.01)
    assert rates[2] < 0.25


def test_the_morning_is_forecast_after_nights_without_a_tick(arrivals):
    for day in range(3):
        observe(
            arrivals,
            day * DAY + 8 * HOUR,
            day * DAY + 8 * HOUR + 15 * MINUTE,
            lambda now: 2 * (now % MINUTE > 0),
        )
    assert expected(arrivals, 3 * DAY + 8 * HOUR - 5 * MINUTE, 240) < 12  # a tenth of the rush
    assert expected(arrivals, 3 * DAY + 8 * HOUR - 5 * MINUTE, 900) == pytest.approx(280, rel=0.25)


def test_a_silent_sensor_and_a_closed_site_are_not_learned(arrivals):
    observe(arrivals, 0, 10 * MINUTE, lambda now: 2)
    arrivals.learn(HOUR, np.full(20, NONE), NORMAL)
    observe(arrivals, HOUR, HOUR + 20 * MINUTE, lambda now: 0, Situation(mode=Mode.CLOSED))
    assert expected(arrivals, HOUR + 20 * MINUTE, 60) == pytest.approx(30, rel=0.1)


def test_people_sent_to_another_door_are_not_expected_twice(arrivals):
    shut = Situation(doors={"west": Passage.CLOSED})
    observe(arrivals, 0, 10 * MINUTE, lambda now: 2)
    observe(arrivals, 10 * MINUTE, 30 * MINUTE, lambda now: 2, shut, door=EAST)
    assert expected(arrivals, 30 * MINUTE, 60, shut, door=EAST) == pytest.approx(30, rel=0.1)
    assert expected(arrivals, 30 * MINUTE, 60) == pytest.approx(30, rel=0.1)


def trains(*minutes, people=None):
    entries = (
        ScheduleEntry(
            id=str(m), kind="train", door="west", start=m * MINUTE, end=(m + 1) * MINUTE, people=people
        )
        for m in minutes
    )
    return Situation(schedule=tuple(entries))


def test_the_size_and_timing_of_a_train_are_learned_and_remembered(arrivals, origins):
    def people(now):  # 100, from 40 s after each train is due, on top of 15 a minute
        return 1 + 20 * (now // MINUTE in (5, 12, 17, 25) and now % MINUTE >= 40 * SECOND)

    observe(arrivals, 0, 30 * MINUTE, people, trains(5, 12, 17, 25))
    for twin in (arrivals, ArrivalModel(origins, BERLIN, arrivals.state_dict())):
        coming = [
            expected(twin, 30 * MINUTE, seconds, trains(32)) - seconds / 4 for seconds in (120, 148, 240)
        ]
        assert coming == pytest.approx([0, 0, 100], abs=12)
    assert expected(arrivals, 30 * MINUTE, 240, trains(32, people=300)) == pytest.approx(360, rel=0.05)
    assert expected(arrivals, 30 * MINUTE, 240) == pytest.approx(60, rel=0.15)  # it was cancelled
