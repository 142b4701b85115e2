"""Zones that are `within` others."""

import numpy as np
import pytest
from shapely import box
from support.sites import door_count, feature, frame, level, write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site

ZONES = [
    {"id": "house", "capacity": 12},
    {"id": "upstairs", "within": "house"},
    {"id": "a", "within": "upstairs"},
    {"id": "b", "within": "upstairs"},
]


def after(folder, observations, until, **keys):
    engine = Engine(load_site(write_site(folder, **keys)))
    for observation in observations:
        engine.submit(observation)
    events = engine.advance(until)
    return engine, dict(zip(engine.site.zone_ids, engine.snapshot().occupancy.value, strict=True)), events


def test_a_whole_has_the_sum_of_its_parts_with_a_forecast_and_an_alert_of_its_own(tmp_path):
    heard = [level(60 * minute, zone, count) for minute in range(10) for zone, count in (("a", 9), ("b", 7))]
    engine, people, events = after(tmp_path, heard, 9 * MINUTE, zones=ZONES)
    assert people == {"house": 16, "upstairs": 16, "a": 9, "b": 7}
    assert {(event.kind, event.zone) for event in events} == {("capacity", "house")}
    assert engine.forecast_job([900]).run().occupancy.value[0, 0] == pytest.approx(16, abs=2)


def test_a_whole_with_an_entrance_counts_nobody_twice(tmp_path):
    doors = [
        {"id": "main", "into": "house"},
        {"id": "A", "into": "a", "from": "house"},
        {"id": "B", "into": "b", "from": "a"},
    ]
    heard = [door_count(0, "main", 10, 0), door_count(10, "A", 6, 0), door_count(20, "B", 2, 0)]
    assert after(tmp_path, heard, MINUTE, zones=ZONES, doors=doors)[1] == {
        "house": 10,
        "upstairs": 6,
        "a": 4,
        "b": 2,
    }


def test_drawn_zones_on_two_storeys_sum_their_tracks(tmp_path):
    features = [
        feature(kind, box(0, 0, 9, 9), id=zone, storey=zone) for zone in "ab" for kind in ("floor", "zone")
    ]
    places = {"x": [2, 5, 2], "y": [2, 5, 2], "storeys": np.array(["a", "a", "b"])}
    heard = [frame(step / 2, ["p", "q", "r"], **places) for step in range(9)]
    people = after(tmp_path, heard, 4 * SECOND, features=features, zones=ZONES)[1]
    assert people == pytest.approx({"a": 2, "b": 1, "upstairs": 3, "house": 3}, abs=0.1)


@pytest.mark.parametrize(
    ("zones", "cause"),
    [
        ([{"id": "a", "within": "hose"}, {"id": "house"}], "did you mean 'house'"),
        ([{"id": "a", "within": "a"}], "within itself"),
        ([{"id": "a", "within": "b"}, {"id": "b", "within": "a"}], "within itself"),
        ([{"id": f"z{n}", "within": f"z{n + 1}"} for n in range(9)] + [{"id": "z9"}], "over 8 deep"),
        ([{"id": "a", "within": "drawn"}], "which is drawn"),
    ],
)
def test_a_whole_that_cannot_be_is_a_mistake(tmp_path, zones, cause):
    features = [feature(kind, box(0, 0, 9, 9), id="drawn") for kind in ("floor", "zone")]
    with pytest.raises(InputError, match=cause):
        load_site(write_site(tmp_path, features, zones=zones))
