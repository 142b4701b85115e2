"""What the flow model makes of desks, and of doors that have been metered."""

import numpy as np
import pytest
from shapely import LineString, box
from support.halts import frames, timetable, walks
from support.halts import halt as halt_plan
from support.sites import door_count, feature, write_site

from crowdtwin import Engine, HeadCount, PlannedMeasure, TakeMeasure, WhatIf, load_site
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.forecast.flow.model import FlowModel

WATCHED = 300  # s
SHUT = PlannedMeasure(kind="desks", at="tickets", desks=0, seconds=600)


def flow_counts(job, *seconds):
    """[second, zone], by the flow model alone."""
    flow = job.flow
    run = FlowModel(flow.network, flow.present, flow.demand, max(seconds)).run(flow.controls)
    return run.at(run.zones, seconds)


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """Six a minute cross a ticket office in 40 s, and all use its two desks, which can serve twelve."""
    plan = [
        feature("floor", box(0, 0, 30, 10)),
        feature("door", LineString([(0, 3), (0, 7)]), id="in"),
        feature("door", LineString([(30, 3), (30, 7)]), id="out"),
        feature("service", LineString([(15, 9), (5, 9)]), id="tickets", servers=2, service_time=10),
        feature("zone", box(0, 0, 30, 10), id="office"),
    ]
    keys = {
        "zones": [{"id": "office", "capacity": 40}],
        "behaviours": {"journeys": [{"id": "buy", "steps": [{"serve": "tickets"}]}]},
        "levers": [{"kind": "desks", "at": "tickets", "desks": 2}],
        "forecast": {"budget": 20_000},
    }
    engine = Engine(load_site(write_site(tmp_path_factory.mktemp("office"), plan, **keys)))
    path = np.array([0.2 + 5j, 15 + 8j, 15 + 8j, 29.8 + 5j])
    people = [(start + np.array([0, 14, 26, 40]), path) for start in range(1, WATCHED, 10)]
    for second, frame in enumerate(frames(people, 0, WATCHED)):
        engine.submit(frame)
        engine.advance(frame.time)
        if second % 60 == 59:
            engine.submit(engine.forecast_job().run())
    return engine


def test_a_queue_grows_at_closed_desks_and_drains_when_they_open(office):
    job = office.what_if_job(WhatIf(measures=(SHUT,)), [1500])
    assert flow_counts(job.unchanged, 600, 1500)[:, 0] == pytest.approx([4, 4], abs=1)
    # Those who were served leave. After ten minutes the queue of 60 falls by 12 - 6 a minute.
    assert flow_counts(job.changed, 300, 600, 900, 1500)[:, 0] == pytest.approx([30, 60, 38, 4], rel=0.2)


def test_another_desk_is_advised(office):
    office.submit(TakeMeasure(received=office.now, **vars(SHUT)))
    office.advance(office.now)
    office.submit(office.forecast_job().run())
    office.advance(office.now)
    (option,) = office.advice_job().run().zones["office"].options
    assert option.text.startswith("Staff ")
    assert option.measures[-1].end >= office.now + SHUT.seconds * SECOND  # or the desks would be shut again
    assert option.peak <= 40 < option.peak_without


def test_a_metered_rate_is_not_learned_as_the_doors_capacity(tmp_path):
    """The halt's gate passes one a second with a queue before it, which is less than its width allows."""

    def capacity(*measures):
        engine = Engine(load_site(write_site(tmp_path, halt_plan())))
        for action in (timetable(), *measures):
            engine.submit(action)
        for frame in frames(list(walks(220)), 150, 220):
            engine.submit(frame)
            engine.advance(frame.time)
        links = engine.forecast_job().flow.network.links
        return links.capacity[links.ways("gate")[1]].item()

    meter = TakeMeasure(received=0, kind="meter", at="gate", direction="out", per_minute=60)
    assert capacity() < 0.95 * capacity(meter)


def test_those_who_stand_at_a_held_door_come_through_when_it_opens(tmp_path):
    """A tenth of those who cross a hall turn into a room. Twelve stand at its door, and five far from it."""
    plan = [
        feature("floor", box(0, 0, 30, 30)),
        *(feature("obstacle", box(left, 19.9, right, 20.1)) for left, right in ((0, 14), (16, 30))),
        feature("door", LineString([(0, 8), (0, 12)]), id="in"),
        feature("door", LineString([(30, 8), (30, 12)]), id="out"),
        feature("door", LineString([(14, 20), (16, 20)]), id="door", into="room", **{"from": "hall"}),
        feature("zone", box(0, 0, 30, 20), id="hall"),
        feature("zone", box(0, 20, 30, 30), id="room"),
    ]
    crossing = [(start + np.array([0, 24]), np.array([0.2 + 10j, 29.8 + 10j])) for start in range(1, 60, 2)]
    turning = [
        (np.array([start, start + 14, start + 18, 999]), np.array([0.2 + 10j, 15 + 19j, spot, spot]))
        for start, spot in ((2, 13 + 24j), (12, 15 + 24j), (22, 17 + 24j))
    ]
    spots = [complex(13.5 + n % 4, 19 - n // 4) for n in range(12)] + [3 + n + 2j for n in range(5)]
    standing = [
        (np.array([50 + n, 65 + n, 999]), np.array([0.2 + 10j, spot, spot])) for n, spot in enumerate(spots)
    ]
    engine = Engine(load_site(write_site(tmp_path, plan)))
    engine.submit(TakeMeasure(received=55 * SECOND, kind="hold", at="door", seconds=60))
    for frame in frames([*crossing, *turning, *standing], 0, 100):
        engine.submit(frame)
        engine.advance(frame.time)
    flow = engine.forecast_job().flow
    run = FlowModel(flow.network, flow.present, flow.demand, 60).run(flow.controls)
    passed = run.at(run.passed, [10, 25])[:, flow.network.links.ways("door")[0]].sum(axis=1)
    assert passed == pytest.approx([0, 13], abs=1.5)
    assert run.zones[0].tolist() == pytest.approx([17, 3])


@pytest.mark.parametrize(("per_minute", "least", "most"), [(10, 300, 500), (2, 20, 200)])
def test_a_counted_site_knows_the_queue_outside_a_metered_door(tmp_path, per_minute, least, most):
    """30 a minute came until the door was metered to 10. If fewer than that come in, nobody is waiting."""
    keys = {"zones": [{"id": "hall"}], "doors": [{"id": "main", "into": "hall"}]}
    engine = Engine(load_site(write_site(tmp_path, **keys)))
    engine.submit(HeadCount(received=0, zone="hall", count=0))
    engine.submit(TakeMeasure(received=900 * SECOND, kind="meter", at="main", per_minute=10, seconds=900))
    for minute in range(1, 26):
        engine.submit(door_count(60 * minute, "main", 30 if minute <= 15 else per_minute, 0))
    engine.advance(1500 * SECOND)
    passed = engine.forecast_job([300, 600]).run().flows["main"].value[:, 0]
    assert passed[0] <= 51
    assert least <= passed[1] <= most  # those who come in ten minutes, and 200 in the queue
