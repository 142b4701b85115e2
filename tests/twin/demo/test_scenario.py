"""The demo's station and script, through the engine on simulated time."""

import math
from itertools import islice

import pytest

from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.twin.alerts.events import AlertState
from crowdtwin.twin.demo.station import demo_station, script
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.scenarios.incidents import ScriptedOutage

soak = pytest.mark.soak


def alert_events(seed, until, forecast_every=None):
    station = demo_station(seed)
    engine, events = Engine(station.site), []
    for action in station.told(until + 20 * MINUTE):
        engine.submit(action)
    for moment in station.run(until):
        for observation in moment.observations:
            engine.submit(observation)
        events += engine.advance(moment.time)
        if forecast_every and moment.time % forecast_every == 0:
            engine.submit(engine.forecast_job().run())
            events += engine.advance(moment.time)
            if job := engine.advice_job():
                engine.submit(job.run())
    return events


def is_about(event, scripted):
    if not scripted.start < event.opened <= scripted.end + 10 * SECOND:
        return False
    if isinstance(scripted, ScriptedOutage):
        return event.kind == "sensor"
    near = scripted.radius + 5
    return event.storey == scripted.storey and math.dist((event.x, event.y), (scripted.x, scripted.y)) < near


@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(seed, marks=soak) for seed in range(3, 12))])
def test_the_first_alert_is_of_the_first_incident_and_comes_within_a_minute(seed):
    incident = next(script(0))
    first, *_ = events = alert_events(seed, incident.start + 5 * SECOND)
    assert is_about(first, incident)
    assert first.time < MINUTE
    assert incident.kind in {event.kind for event in events if event.id == first.id}


@soak
@pytest.mark.parametrize("seed", [0, 2])
def test_each_incident_of_a_round_is_found_and_nothing_else(seed):
    first, _second_wave_of_the_first, *rest, next_round = islice(script(0), 8)
    scripted = [first, *rest]
    opened = [event for event in alert_events(seed, next_round.start) if event.state is AlertState.OPEN]
    # The cancelled trains are scripted to overfill the platform.
    opened = [event for event in opened if (event.kind, event.zone) != ("capacity", "platform")]
    assert all(any(is_about(event, incident) for event in opened) for incident in scripted)
    assert len(opened) == len(scripted)


@soak
def test_the_first_five_minutes_have_one_warning_with_advice():
    events = [event for event in alert_events(0, 5 * MINUTE, 10 * SECOND) if event.kind == "capacity"]
    assert {(event.zone, event.severity) for event in events} == {("platform", "warning")}
    assert len({event.id for event in events}) == 1
    option, *_ = events[-1].advice.options
    assert option.peak <= 350 < option.peak_without
