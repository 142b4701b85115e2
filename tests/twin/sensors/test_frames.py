from dataclasses import replace

import numpy as np
import pytest
from support.sites import frame, hall, level, write_site

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.stage import SensorStage
from crowdtwin.twin.site.reader import load_site


def test_one_frame_from_the_future_does_not_blind_its_source(tmp_path):
    engine, events = Engine(load_site(write_site(tmp_path, hall()))), []
    for step in range(40):
        now = step / 5
        walkers = list("abcde"), [3 + now] * 5, [2, 5, 8, 11, 14]
        engine.submit(frame(now + 290 * (step == 10), *walkers, received=now))
        events += engine.advance(round(now * SECOND))
        assert not engine.snapshot().sources[0].silent
    assert (events, engine.snapshot().sources[0].rejected) == ([], 0)


@pytest.fixture
def stage(tmp_path):
    site = load_site(write_site(tmp_path, hall()))
    return SensorStage(site, {}, HealthMonitor(site, {}))


@pytest.mark.parametrize("offset", [100, 3600, -3600, -100_000_000])
def test_frames_are_put_on_the_twins_clock(stage, offset):
    start = 1_700_000_000
    for step in range(20):
        now = start + step / 2
        (taken,) = stage.take([frame(now + offset, ["a"], [1 + step / 2], [1], received=now)])
        assert taken.time == now * SECOND


def test_the_people_of_all_sources_together_are_limited(stage):
    ids, places = np.arange(100_000), np.ones(100_000)

    def is_taken(source, seconds):
        return bool(stage.take([frame(seconds, ids, places, places, source=source)]))

    assert all(is_taken(source, 0) for source in "ab")
    assert not is_taken("c", 2)
    assert "250,000 people" in stage.ledger.sources({})[2].recent_rejections[0].cause
    assert is_taken("a", 9)
    assert is_taken("c", 12)  # b has fallen silent


@pytest.mark.parametrize(("observation", "most"), [(frame(0, [], [], []), 1000), (level(0, "left", 1), 20)])
def test_one_source_too_many_is_refused_and_the_known_ones_are_not(stage, monkeypatch, observation, most):
    monkeypatch.setattr("crowdtwin.twin.sensors.ledger.MAX_SOURCES", 2000 if most == 1000 else most)
    names = (*range(most + 1), 0)
    taken = [
        stage.take([replace(observation, source=str(name), time=n, received=n)])
        for n, name in enumerate(names)
    ]
    assert [*map(bool, taken)] == [True] * most + [False, True]
