"""300 people leave a hall by one door of 1 m."""

import numpy as np
import pytest
from shapely import LineString, box
from support.sites import feature, frame, write_site

from crowdtwin import Engine, WhatIf, load_site
from crowdtwin.sim.behaviours.minds import agent_states
from crowdtwin.sim.behaviours.settings import EvacuationSettings
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.forecast.agents.uncertainty import spread_reactions

PLACES = np.mgrid[1:19:20j, 1:14:15j].reshape(2, -1)


def seconds_to_clear(folder, people=300, horizon=600, drawn=None, **keys):
    """The low end of the band, the best guess and the high end."""
    door = feature("door", LineString([(20, 7), (20, 8)]), id="exit", **drawn or {})
    plan = [feature("floor", box(0, 0, 20, 15)), feature("zone", box(0, 0, 20, 15), id="hall"), door]
    engine = Engine(load_site(write_site(folder, plan, **keys)))
    for second in range(3):
        engine.submit(frame(second, range(people), *PLACES[:, :people]))
    engine.advance(2_000_000)
    figures = engine.what_if_job(WhatIf(evacuate=True), [horizon]).changed.run().time_to_clear
    return figures.low[0], figures.value[0], figures.high[0]


@pytest.mark.parametrize("horizon", [200, 600])
def test_the_band_reaches_from_the_laboratory_to_the_design_flow(tmp_path, horizon):
    low, best, high = seconds_to_clear(tmp_path, horizon=horizon)
    assert low < 300 / 1.9 <= best < 190
    assert 225 < high < 280


@pytest.mark.parametrize("keys", [{"drawn": {"flow": 1.3}}, {"doors": [{"id": "exit", "flow": 1.3}]}])
def test_a_design_flow_is_taken_from_the_plan_or_the_site_file(tmp_path, keys):
    low, best, high = seconds_to_clear(tmp_path, **keys)
    assert best == pytest.approx(300 / 1.3, rel=0.04)
    assert low < 0.93 * best < 1.07 * best < high


def test_few_people_are_out_as_soon_as_they_react(tmp_path):
    low, best, high = seconds_to_clear(tmp_path, people=20)
    assert low < 50 < best < 100 < high
    low, best, high = seconds_to_clear(tmp_path, people=20, behaviours={"evacuation": {"reaction": [10, 10]}})
    assert 25 < low <= best <= high < 50


def test_reactions_count_from_the_start_of_the_alarm():
    crowd = Crowd.of(2000, ModelSettings(), members=3)
    spread_reactions(crowd, EvacuationSettings(), elapsed=45)
    yet_to_react = (agent_states(crowd)["hesitation"] > 0).mean(axis=1)
    assert yet_to_react == pytest.approx([0, 1 - 45 / 60, 1 - 45 / 147], abs=0.03)
