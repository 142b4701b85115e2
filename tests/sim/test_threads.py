import numpy as np
import pytest
from shapely import box

from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Floor, Obstacle, Plan
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator


def crossing(people, members):
    """Two streams through each other and round a block, with some people appearing later."""
    side, settings, rng = round(people**0.5), ModelSettings(), np.random.default_rng(1)
    features = (
        Floor(shape=box(0, 0, side, side)),
        Obstacle(shape=box(side / 2, side / 3, side / 2 + 2, side / 2)),
        Door(id="west", shape=box(0, 0, 1, side)),
        Door(id="east", shape=box(side - 1, 0, side, side)),
    )
    layout, crowd = Layout(Plan(features)), Crowd.of(people, settings, members=members)
    rows = crowd.people
    rows["x"], rows["y"] = layout.onto_floor(*layout.plane.from_plan(*rng.uniform(0, side, (2, people)), 0))
    rows["status"], rows["goal"], rows["appears"] = WALKING, *rng.integers(0, (2, 15), (people, 2)).T
    return Simulator(layout.world(settings), settings), crowd


@pytest.mark.parametrize(("people", "members"), [(16_000, 1), (300, 7)])
@pytest.mark.parametrize("threads", [2, 5])
def test_the_result_is_the_same_to_the_bit_on_any_number_of_threads(people, members, threads):
    simulator, start = crossing(people, members)
    alone, shared = start.copy(), start.copy()
    simulator.advance(alone, 30, threads=1)
    simulator.advance(shared, 30, threads=threads)
    assert (alone.people["x"] != start.people["x"]).mean() > 0.9
    assert shared.people.tobytes() == alone.people.tobytes()


def test_the_result_does_not_depend_on_how_a_run_is_cut_into_calls():
    simulator, whole = crossing(300, 2)
    pieces = whole.copy()
    simulator.advance(whole, 50)
    for steps in (1, 6, 0, 20, 23):
        simulator.advance(pieces, steps)
    assert pieces.people.tobytes() == whole.people.tobytes()
