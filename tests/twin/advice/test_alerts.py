"""Advice through the engine: a tracked halt whose next trains are cancelled."""

from dataclasses import replace

import msgspec
import pytest
from support.halts import BOARDING_RATE, HEADWAY, frames, walks, watched_halt

from crowdtwin import (
    Engine,
    InputError,
    LiftMeasures,
    Mode,
    PlannedMeasure,
    Schedule,
    SetMode,
    TakeAdvice,
    TimeForm,
    WhatIf,
)
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.alerts.events import written

CAPACITY = 115  # the platform's usual peak is 90, and 210 after two cancelled trains
NOW = 5 * HEADWAY - 5
HALL, PLATFORM = range(2)


def look(engine):
    """One forecast, and then advice. Returns the events of both."""
    engine.submit(engine.forecast_job().run())
    events = engine.advance(engine.now)
    if job := engine.advice_job():
        engine.submit(job.run())
    return events + engine.advance(engine.now)


def act(engine, kind, **keys):
    engine.submit(kind(received=engine.now, **keys))
    return engine.advance(engine.now)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """It has made forecasts for six minutes, so that some have been verified."""
    zones = [{"id": "platform", "capacity": CAPACITY}]
    levers = [{"kind": kind, "at": door} for kind in ("meter", "hold") for door in ("entry", "street")]
    engine = watched_halt(tmp_path_factory.mktemp("halt"), NOW - 360, zones=zones, levers=levers)
    for second, frame in enumerate(frames(list(walks(NOW)), NOW - 359, NOW), 1):
        engine.submit(frame)
        engine.advance(frame.time)
        if second % 45 == 0:
            assert not [event for event in look(engine) if event.advice], "an ordinary day gets no advice"
    return engine


def test_what_ifs_take_timed_measures_and_changed_entries(engine):
    def platform(**edits):
        forecast = engine.what_if_job(WhatIf(**edits), [60, 140]).changed.run()
        return forecast.occupancy.value[:, PLATFORM] - forecast.start[PLATFORM]

    assert platform()[1] < 0  # the train has been
    assert platform(cancelled=("train-5",))[1] == pytest.approx(140 * BOARDING_RATE, abs=8)
    assert platform(late={"train-5": 140})[1] == pytest.approx(140 * BOARDING_RATE, abs=8)
    meter = PlannedMeasure(kind="meter", at="entry", per_minute=6, after=60, seconds=80)
    assert platform(cancelled=("train-5",), measures=(meter,)) == pytest.approx([24, 24 + 8], abs=6)
    with pytest.raises(InputError, match="no schedule entry 'train-55'"):
        platform(cancelled=("train-55",))


def test_trains_are_taken_to_go_on_where_the_schedule_runs_out_but_not_where_they_are_cancelled(engine):
    def peak(**edits):
        job = engine.what_if_job(WhatIf(**edits), [2400]).changed
        return replace(job, ensemble=None).run().peak.value[0, PLATFORM]

    assert peak() < CAPACITY  # the last train is in 18 minutes
    assert peak(cancelled=("train-10", "train-11", "train-12")) == pytest.approx(
        4 * HEADWAY * BOARDING_RATE, rel=0.2
    )


def test_a_warning_gets_advice_and_follows_the_option_taken_to_its_end(engine):
    act(engine, Schedule, cancel=("train-5", "train-6"))
    *_, advised = look(engine)
    assert advised.severity == "warning"
    option, *_ = advised.advice.options
    assert option.peak <= CAPACITY < option.peak_without
    assert {one.at for one in option.measures} <= {"entry", "street"}
    sent = msgspec.to_builtins(written(advised, TimeForm()))["advice"]["options"][0]
    assert sent["measures"][0]["start"] == option.measures[0].start / SECOND
    assert engine.advice_job() is None  # not due again yet
    planned = tuple(
        PlannedMeasure(
            kind=one.kind,
            at=one.at,
            per_minute=one.per_minute,
            after=(one.start - engine.now) / SECOND,
            seconds=(one.end - one.start) / SECOND,
        )
        for one in option.measures
    )
    preview = engine.what_if_job(WhatIf(measures=planned), [330]).run()
    peaks = [one.peak.value[0, PLATFORM] for one in (preview.changed, preview.unchanged)]
    assert peaks == pytest.approx([option.peak, option.peak_without], rel=0.15)

    act(engine, TakeAdvice, alert=advised.id, option=option, by="control room")
    look(engine)
    forecast = engine.snapshot().forecast
    assert forecast.peak.value[forecast.horizons.index(300), PLATFORM] <= CAPACITY
    (alert,) = engine.snapshot().alerts
    assert alert.id == advised.id
    assert "can be lifted at" in alert.advice.lines[0]
    assert f"expected {option.peak}, or {option.peak_without} without" in alert.advice.lines[0]

    restarted = Engine(engine.site, engine.memory())
    restarted.advance(engine.now + 40 * SECOND)
    assert restarted.snapshot().situation.measures == option.measures
    (kept,) = (one for one in restarted.snapshot().alerts if one.kind == "capacity")
    assert kept.advice.taken.by == "control room"

    act(restarted, LiftMeasures)
    events = restarted.advance(restarted.now + 200 * SECOND)
    assert "has ended" in [event for event in events if event.id == alert.id][-1].advice.taken.text

    act(engine, SetMode, mode=Mode.EVACUATION)
    assert engine.advice_job() is None
