"""The doors by which an evacuation leaves."""

import numpy as np
import pytest
from support.sites import frame, hall, write_site

from crowdtwin.ingest.times import MINUTE
from crowdtwin.twin import Engine, Schedule, ScheduleEntry, load_site
from crowdtwin.twin.forecast.what_if import WhatIf


@pytest.mark.parametrize(
    ("escape", "kind", "way_out"),
    [(None, "show", "west"), (None, "Train", "east"), (False, "show", "east"), (True, "train", "west")],
)
def test_nobody_escapes_into_a_train(tmp_path, escape, kind, way_out):
    doors = [{"id": "west", "escape": escape}]
    engine = Engine(load_site(write_site(tmp_path, hall(), doors=doors, forecast={"budget": 20_000})))
    due = ScheduleEntry(id="next", kind=kind, door="west", start=30 * MINUTE, end=31 * MINUTE)
    engine.submit(Schedule(received=0, entries=(due,)))
    engine.submit(frame(0, range(10), np.full(10, 5), np.arange(5, 15)))
    engine.advance(1)
    flows = engine.what_if_job(WhatIf(evacuate=True), [240]).changed.run().flows
    assert {door: round(flow.value[0, 1]) for door, flow in flows.items()} == {
        "west": 0,
        "east": 0,
        way_out: 10,
    }
