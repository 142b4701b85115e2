import pickle

import numpy as np
import pytest
from shapely import box
from support.scenes import Scene, line, spread

from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Escalator, Floor, Lift, Obstacle, Plan, Stairs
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


def test_members_ride_and_go_round_queues_alike_on_any_number_of_threads_and_on_another_host():
    plan = [
        *(Floor(shape=box(0, 0, 30, 10), storey=storey) for storey in "01"),
        Escalator(id="escalator", shape=line(10, 5, 14, 5), to_storey="1", flow=0.5),
        Stairs(id="stairs", shape=line(10, 9, 18, 9), to_storey="1", width=1),
        Lift(id="lift", shape=box(10, 0, 12, 2), to_storeys=("1",)),
        Door(id="exit", shape=line(30, 4, 30, 5), storey="1"),
    ]
    scene = Scene(plan, spread(100, 0, 0, 9, 10))
    alone = Crowd.of(100, scene.settings, members=4)
    for name in ("x", "y", "status", "goal"):
        alone.people[name] = scene.people[name]
    shared = alone.copy()
    scene.simulator.advance(alone, 600)
    for steps in (255, 345):
        pickle.loads(pickle.dumps(scene.simulator)).advance(shared, steps, threads=3)
    assert alone.states["delays"].any()
    assert shared.people.tobytes() == alone.people.tobytes()
