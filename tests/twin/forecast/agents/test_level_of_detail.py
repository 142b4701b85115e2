from dataclasses import replace

import numpy as np
import pytest
from shapely import LineString, box
from support.sites import feature
from support.walks import ObservedSite, procession

from crowdtwin.ingest.times import microseconds
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.forecast.agents import level_of_detail
from crowdtwin.twin.site.settings.forecast import ForecastSettings
from crowdtwin.twin.state.situation import ScheduleEntry

HALL = [
    feature("floor", box(0, 0, 80, 30)),
    feature("door", LineString([(0, 2), (0, 28)]), id="west"),
    feature("door", LineString([(80, 2), (80, 28)]), id="east"),
    feature("door", LineString([(70, 30), (71, 30)]), id="side"),
    feature("line", LineString([(40, 0), (40, 30)]), id="middle"),
    *(feature("zone", box(x, 0, x + 20, 30), id=str(x)) for x in range(0, 80, 20)),
]
OUT = 1


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    """Two people a second cross from west to east, well apart."""
    lanes = [procession((0.6, y), (79.4, y), until=200, every=2, start=1 + y / 20) for y in (6, 12, 18, 24)]
    return ObservedSite(tmp_path_factory.mktemp("hall"), HALL, [w for lane in lanes for w in lane]).until(150)


def at_both_levels(job):
    return (replace(job, is_low_detail=is_low)(1) for is_low in (False, True))


def test_most_of_a_thin_crowd_gets_low_detail_and_is_counted_as_at_full_detail(hall, monkeypatch):
    extrapolate, shares = level_of_detail._extrapolate, []

    def noted(people, references, samples, routes, leg, *rest):
        walking = people["appears"] <= leg.first
        extrapolate(people, references, samples, routes, leg, *rest)
        shares.append((people["appears"] == leg.end)[walking].mean())

    monkeypatch.setattr(level_of_detail, "_extrapolate", noted)
    full, low = at_both_levels(hall.job(9.6, 30))
    assert np.mean(shares) > 0.6
    assert low.occupancy.value == pytest.approx(full.occupancy.value, abs=2)
    for place in ("middle", "east"):
        assert low.flows[place].value == pytest.approx(full.flows[place].value, abs=3)


def test_a_queue_still_forms_at_a_narrow_door(hall):
    full, low = at_both_levels(hall.job(90, doors={"east": Passage.CLOSED, "west": Passage.IN_ONLY}))
    assert low.flows["east"].value[0, OUT] == 0
    assert low.flows["side"].value[0, OUT] == pytest.approx(full.flows["side"].value[0, OUT], rel=0.1)
    assert low.peak_density.value[0] == pytest.approx(full.peak_density.value[0], rel=0.15)


def test_a_surge_is_too_dense_for_low_detail(hall):
    start = microseconds(hall.now)
    surge = ScheduleEntry(id="surge", door="west", people=500, start=start, end=start + microseconds(10))
    full, low = at_both_levels(hall.job(20, schedule=(surge,)))
    assert low.peak_density.value[0] == pytest.approx(full.peak_density.value[0], rel=0.15)
    assert low.occupancy.value == pytest.approx(full.occupancy.value, abs=15)


@pytest.mark.parametrize(
    ("detail", "people", "was_low", "is_low"),
    [
        ("auto", 500, False, False),
        ("auto", 500, True, True),
        ("auto", 300, True, False),
        ("auto", 700, False, True),
        ("full", 10**5, True, False),
        ("low", 1, False, True),
    ],
)
def test_the_detail_is_low_in_a_large_crowd_or_as_told(detail, people, was_low, is_low):
    assert ForecastSettings(detail=detail).is_low_detail(people, was_low=was_low) == is_low
