"""What the flow model learns of arrivals, as the agents are given it."""

from zoneinfo import ZoneInfo

import numpy as np
import pytest
from shapely import LineString, box
from support.sites import feature, write_site

from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND, parse_time
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plane import MARGIN
from crowdtwin.twin.forecast.agents.arrivals import AHEAD, arrival_streams
from crowdtwin.twin.forecast.demand.seasonal_rate import SLOT, SeasonalArrivalRate
from crowdtwin.twin.forecast.flow.tracked.estimator import FlowModelEstimator
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Mode, ScheduleEntry, Situation

BERLIN = ZoneInfo("Europe/Berlin")
WEST, EAST = 0, 1
TICK = 4 * SECOND
NORMAL = Situation()
HALL = [
    feature("floor", box(0, 0, 20, 10)),
    feature("door", LineString([(0, 1), (0, 9)]), id="west"),
    feature("door", LineString([(20, 1), (20, 9)]), id="east"),
]


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    return load_site(write_site(tmp_path_factory.mktemp("hall"), HALL)).space


@pytest.fixture
def arrivals(space):
    return FlowModelEstimator(space, {})


def show(arrivals, now, people, situation=NORMAL, door=WEST):
    """So many new people stand inside a door, and then in the middle of the hall."""
    for time, x in ((now - TICK // 2, 19 if door == EAST else 1), (now, 10)):
        x, y = np.full(people, x + MARGIN), np.full(people, 5 + MARGIN)
        crowd = People(
            time=time, key=now + np.arange(people), ids=np.full(people, ""), x=x, y=y, vx=0 * x, vy=0 * x,
            seen=x > 0, presence=np.ones(people), arrived=x > 0,
            measured_at=np.full(people, time), measured_x=x, measured_y=y, group=np.full(people, -1),
        )  # fmt: skip
        arrivals.learn(crowd, situation, np.zeros(0), np.zeros(0, bool))


def observe(arrivals, start, end, people, situation=NORMAL, door=WEST):
    """`people` gives the number who come in the tick that ends at a time."""
    for now in range(start + TICK, end + 1, TICK):
        show(arrivals, now, people(now), situation, door)


def expected(arrivals, now, seconds, situation=NORMAL, door=WEST):
    streams = arrival_streams(
        arrivals.expected_arrivals(now, situation, seconds), arrivals.origins, situation
    )
    return sum(np.interp(seconds, AHEAD, stream.arrived) for stream in streams if stream.door == door)


def test_the_first_minute_gives_a_sensible_rate(arrivals):
    observe(arrivals, 0, MINUTE, lambda now: 4)
    assert expected(arrivals, MINUTE, 60) == pytest.approx(60, rel=0.2)


def test_a_burst_is_expected_to_last_as_long_as_earlier_ones(space):
    def surplus(length):
        arrivals, starts = FlowModelEstimator(space, {}), np.random.default_rng(0).uniform(0, HOUR, 12)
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
    show(arrivals, HOUR, 20)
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


def test_the_size_and_timing_of_a_train_are_learned_and_remembered(arrivals, space):
    def people(now):  # 100, from 40 s after each train is due
        return 20 * (now // MINUTE in (5, 12, 17, 25) and now % MINUTE >= 40 * SECOND)

    observe(arrivals, 0, 30 * MINUTE, people, trains(5, 12, 17, 25))
    for twin in (arrivals, FlowModelEstimator(space, arrivals.state_dict())):
        show(twin, 30 * MINUTE, 0, trains(32))
        coming = [expected(twin, 30 * MINUTE, seconds, trains(32)) for seconds in (120, 240)]
        assert coming == pytest.approx([0, 100], abs=12)
        ((_, train),) = twin.expected_arrivals(30 * MINUTE, trains(32), 240).entries
        assert np.median(train.lateness) == pytest.approx(38, abs=5)
    assert expected(arrivals, 30 * MINUTE, 240, trains(32, people=300)) == pytest.approx(300, rel=0.05)
    assert expected(arrivals, 30 * MINUTE, 240) == pytest.approx(0, abs=1)  # it was cancelled
