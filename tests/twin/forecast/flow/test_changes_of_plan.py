"""Forecasts of a tracked hall with a steady stream of people, when the day is not like the last minutes."""

from copy import deepcopy

import numpy as np
import pytest
from shapely import LineString, box
from support.halts import frames
from support.sites import door_count, feature, level, write_site

from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.doors import Passage
from crowdtwin.twin import Engine, HeadCount, Schedule, ScheduleEntry, SetDoor, load_site
from crowdtwin.twin.forecast.what_if import WhatIf

NOW, RATE, WALK = 600, 0.5, 20  # s, people a second, s
HALL, CAFE = range(2)


def watch(engine, start, end, entrances=(5, 15)):
    """People come in by the doors at these y in turn, and cross the hall. The cafe gains four a minute."""
    people = [
        (np.array([time, time + WALK]), np.array([0.2 + 1j * entrances[n % len(entrances)], 29.8 + 10j]))
        for n, time in enumerate(np.arange(1, end, 1 / RATE))
    ]
    for second, one in enumerate(frames(people, start, end), start):
        engine.submit(one)
        if second % 30 == 0:
            engine.submit(door_count(second, "cafe-door", 2, 0))
            engine.submit(level(second, "annex", 7))
        engine.advance(one.time)
    return engine


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    plan = [
        feature("floor", box(0, 0, 30, 30)),
        *(feature("obstacle", box(left, 19.9, right, 20.1)) for left, right in ((0, 14), (16, 30))),
        feature("door", LineString([(0, 3), (0, 7)]), id="south"),
        feature("door", LineString([(0, 13), (0, 17)]), id="north"),
        feature("door", LineString([(30, 8), (30, 12)]), id="exit"),
        feature("door", LineString([(14, 20), (16, 20)]), id="cafe-door", into="cafe", **{"from": "hall"}),
        feature("zone", box(0, 0, 30, 20), id="hall"),
        feature("zone", box(0, 20, 30, 30), id="cafe"),
        feature("coverage", box(0, 0, 30, 20)),
    ]
    zones = [*({"id": zone, "within": "site"} for zone in ("hall", "cafe", "annex")), {"id": "site"}]
    engine = Engine(load_site(write_site(tmp_path_factory.mktemp("hall"), plan, zones=zones)))
    engine.submit(HeadCount(received=0, zone="cafe", count=0))
    return watch(engine, 0, NOW)


def scheduled(engine, **entry):
    engine = deepcopy(engine)
    engine.submit(Schedule(received=engine.now, entries=(ScheduleEntry(id="entry", **entry),)))
    engine.advance(engine.now + 1)
    return engine


def test_one_long_entry_does_not_make_people_wait_at_a_street_door(watched):
    engine = scheduled(watched, door="exit", start=NOW * SECOND, end=(NOW + 150) * SECOND, people=1)
    flow = watch(engine, NOW + 1, NOW + 130).forecast_job().flow
    assert not flow.network.stages.is_held.any()


def test_people_are_conserved_and_wholes_add_up_where_tracked_and_counted_zones_mix(watched):
    job = watched.what_if_job(WhatIf(doors={"exit": Passage.CLOSED, "south": Passage.IN_ONLY}), [60, 300])
    assert job.changed.tracked[[HALL, CAFE]].tolist() == [True, False]
    forecast = job.changed.run()
    assert forecast.start[-1] == pytest.approx(WALK * RATE + 4 * NOW / 60 + 7, abs=2)
    count = dict(zip(forecast.zones, forecast.occupancy.value.T, strict=True))
    net = {door: flow.value[:, 0] - flow.value[:, 1] for door, flow in forecast.flows.items()}
    assert count["cafe"][1] > forecast.start[CAFE] + 5
    assert count["cafe"] - forecast.start[CAFE] == pytest.approx(net["cafe-door"], abs=0.01)
    assert count["site"] == pytest.approx(count["hall"] + count["cafe"] + count["annex"], abs=0.01)


def test_a_show_in_a_tracked_zone_brings_its_audience(watched):
    engine = scheduled(watched, zone="hall", start=1500 * SECOND, end=5000 * SECOND, people=200)
    forecast = engine.forecast_job([1800]).run()
    assert 150 < forecast.occupancy.value[0, HALL] < 230


def test_nobody_comes_after_the_site_has_closed(watched):
    engine = scheduled(watched, kind="closed", start=(NOW + 120) * SECOND, end=9000 * SECOND)
    forecast = engine.forecast_job([600]).run()
    came = sum(forecast.flows[door].value[0, 0] for door in ("south", "north"))
    assert came == pytest.approx(120 * RATE + 8, rel=0.2)  # with those whom the cafe counts
    assert forecast.occupancy.value[0, CAFE] < forecast.start[CAFE]


def test_those_who_go_round_a_shut_entrance_are_not_counted_twice(watched):
    engine = deepcopy(watched)
    engine.submit(SetDoor(received=engine.now, door="south", state=Passage.CLOSED))
    demand = watch(engine, NOW + 1, 2 * NOW, entrances=(15,)).forecast_job([300]).flow.demand
    assert np.interp(300, demand.times, demand.arrived.sum(axis=0)) == pytest.approx(300 * RATE, rel=0.1)
