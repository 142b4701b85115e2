from dataclasses import replace

import numpy as np
import pytest
from support.sites import frame, hall, level, write_site

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.sensors.admission import Admission
from crowdtwin.twin.sensors.ledger import Sources
from crowdtwin.twin.site.reader import load_site


def test_one_frame_from_the_future_does_not_blind_its_source(tmp_path):
    engine, events = Engine(load_site(write_site(tmp_path, hall()))), []
    for step in range(40):
        now = step / 5
        walkers = list("abcde"), [3 + now] * 5, [2, 5, 8, 11, 14]
        engine.submit(frame(now + 290 * (step == 10), *walkers, received=now))
        events += engine.advance(round(now * SECOND))
        assert not engine.snapshot().sources[0].silent
    assert (events, engine.snapshot().sources[0].rejected) == ([], 5)


def test_a_clock_that_stays_ahead_costs_one_frame():
    admission = Admission()
    times = [(100, 0), (100, 0), (101, 1), (97, 2), (102, 2)]
    refused = [admission.refusal(frame(time, ["a"], [1], [1], received=at)) for time, at in times]
    assert list(map(bool, refused)) == [True, True, False, False, False]


def test_the_people_of_all_sources_together_are_limited():
    admission, crowd = Admission(), np.arange(100_000)

    def refusal(source, seconds):
        return admission.refusal(frame(seconds, crowd, crowd, crowd, source=source))

    assert not any(refusal(source, seconds) for seconds in (0, 1) for source in "ab")
    assert "250,000 people" in refusal("c", 2).cause
    assert not refusal("a", 9)
    assert not refusal("c", 12)  # b has fallen silent


@pytest.mark.parametrize(
    ("observation", "most"), [(frame(0, [], [], []), 1000), (level(0, "hall", 1), 10_000)]
)
def test_one_source_too_many_is_refused_and_the_known_ones_are_not(observation, most):
    sources = Sources()
    admitted = [sources.admit(replace(observation, source=str(name))) for name in (*range(most + 1), 0)]
    assert admitted == [True] * most + [False, True]
