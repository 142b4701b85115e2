"""Simulated people keep to control measures."""

import numpy as np
import pytest
from shapely import LineString, box
from support.halts import halt
from support.sites import feature, write_site

from crowdtwin import load_site
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.crowd import LEFT, WALKING, Crowd
from crowdtwin.twin.forecast.agents.measures import TimedSimulator, doors_under, staffed
from crowdtwin.twin.state.measures import Intervention

PEOPLE = 40
TWO_STOREYS = [
    feature("floor", box(0, 0, 15, 12), storey="0"),
    feature("floor", box(18, 0, 30, 12), storey="1"),
    feature("stairs", LineString([(14.7, 6), (18.3, 6)]), id="entry", storey="0", to_storey="1", width=2),
    feature("door", LineString([(30, 1), (30, 11)]), id="train", storey="1"),
]


def gone_by(folder, features, measure, *seconds, doors=None):
    """Of 40 people who make for the train, how many have left by each time."""
    space = load_site(write_site(folder, features)).space
    crowd = Crowd.of(PEOPLE, space.simulator.settings)
    people = crowd.people[0]
    rank = np.arange(PEOPLE)
    people["x"], people["y"] = space.plane.from_plan(6 + rank // 8, 3 + rank % 8, 0)
    people["goal"] = space.simulator.world.goal_ids.index("train")
    people["status"] = WALKING

    def build(measures):
        return staffed(space.simulator.with_doors(doors_under(doors or {}, measures)), space, measures)

    simulator = TimedSimulator(build, [measure], 0)
    for second in seconds:
        simulator.advance(crowd, round(second / simulator.settings.step) - crowd.step)
        yield int((people["status"] == LEFT).sum())


@pytest.mark.parametrize(
    ("features", "at", "direction", "doors"),
    [
        (halt(), "entry", "in", {"gate": "closed"}),
        (halt(), "train", "out", {}),
        (TWO_STOREYS, "entry", "in", {}),
    ],
)
def test_a_meter_lets_its_rate_through_until_it_ends(tmp_path, features, at, direction, doors):
    meter = Intervention(kind="meter", at=at, direction=direction, per_minute=12).during(0, 90 * SECOND)
    first, minute_later, after = gone_by(tmp_path, features, meter, 30, 90, 160, doors=doors)
    assert minute_later - first == pytest.approx(12, abs=2)
    assert after == PEOPLE


def test_a_closed_door_is_open_for_the_time_of_the_measure(tmp_path):
    opened = Intervention(kind="open", at="train").during(40 * SECOND, 200 * SECOND)
    before, after = gone_by(tmp_path, halt(), opened, 40, 120, doors={"train": "closed", "street": "closed"})
    assert (before, after) == (0, PEOPLE)
