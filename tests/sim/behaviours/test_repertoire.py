import subprocess
import sys

import numpy as np
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from shapely import Point, box
from support.scenes import line, spread
from support.sites import feature, hall
from support.venues import Venue

from crowdtwin.sim.behaviours.groups import form_groups
from crowdtwin.sim.behaviours.minds import activities
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.crowd import LEFT, WALKING


def everything(folder, points, block=(14, 6), members=1):
    features = [
        *hall(),
        feature("obstacle", box(*block, block[0] + 1, block[1] + 4)),
        feature("service", line(10, 17, 4, 17), id="desk", service_time=2, servers=2),
        feature("service", Point(20, 1), id="kiosk", service_time=2, share=0.3),
        feature("attraction", Point(22, 16), dwell=4),
        feature("terrain", box(5, 0, 12, 20), friction=0.8),
        feature("lighting", box(10, 0, 25, 20), brightness=0.2),
    ]
    steps = [{"serve": ["desk", "kiosk"]}, {"browse": "left", "seconds": 5}, {"wait": "right", "seconds": 5}]
    journeys = [{"id": "visit", "share": 0.5, "steps": steps}]
    venue = Venue(folder, features, points, speed=None, members=members, journeys=journeys, herding={})
    people = venue.people
    people["x"], people["y"] = venue.space.layout.onto_floor(people["x"][0], people["y"][0])
    form_groups(venue.crowd, [(slot, slot + 1, 0.7) for slot in range(0, len(points) - 1, 3)])
    return venue


@pytest.mark.parametrize(("people", "members", "steps"), [(60, 5, 150), (6100, 1, 12)])
def test_threads_and_the_cutting_of_a_run_change_nothing(tmp_path, people, members, steps):
    venue = everything(tmp_path, spread(people, 2, 1, 28, 19), members=members)
    whole, pieces = venue.crowd.copy(), venue.crowd.copy()
    venue.mover.advance(whole, steps)
    for part in (3, 0, steps - 3):
        venue.mover.advance(pieces, part, threads=3)
    assert {Activity.WALK, Activity.QUEUE, Activity.SERVED, Activity.BROWSE} <= set(activities(whole).flat)
    assert whole.people.tobytes() == pieces.people.tobytes()
    assert all(whole.states[name].tobytes() == state.tobytes() for name, state in pieces.states.items())


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    points=st.lists(st.tuples(st.floats(0, 30), st.floats(0, 20)), min_size=1, max_size=25),
    block=st.tuples(st.floats(3, 26), st.floats(3, 12)),
    alarm=st.sampled_from([None, False, True]),
)
def test_with_every_behaviour_on_all_stay_on_the_floor_and_leave(tmp_path, points, block, alarm):
    venue = everything(tmp_path, points, block)
    mover, floor = venue.mover, venue.space.layout.floor.buffer(0.01)
    for _ in range(60):
        mover.advance(venue.crowd, round(10 / mover.settings.step))
        walking = venue.people[venue.people["status"] == WALKING]
        assert shapely.contains_xy(floor, walking["x"], walking["y"]).all()
        if not len(walking):
            break
        if alarm is not None:
            mover = venue.space.evacuation(quick=alarm)
    assert (venue.people["status"] == LEFT).all()


def test_someone_who_cannot_walk_upsets_nothing(tmp_path):
    venue = everything(tmp_path, spread(20, 6, 13, 12, 19))
    venue.people["free_speed"][0, ::2] = 0
    assert np.isfinite(venue.run(30).x).all()
    assert np.isfinite(venue.space.services.waits(venue.crowd)).all()


def test_stepping_needs_no_shapely():
    modules = ("state_machine", "services", "groups", "herding", "terrain", "attraction", "automaton")
    imports = "; ".join(f"import crowdtwin.sim.behaviours.{module}" for module in modules)
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules['shapely'] = None; {imports}"], check=True
    )
