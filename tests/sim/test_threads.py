import pickle

import numpy as np
import pytest
from shapely import box
from support.scenes import Scene, line, spread

from crowdtwin.sim import dynamics
from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Escalator, Floor, Lift, Obstacle, Plan, Stairs
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator
from crowdtwin.sim.stepping import run_steps


def crossing(people, members, step=0.1):
    """Two streams through each other and round a block, with some people appearing later."""
    side, settings, rng = round(people**0.5), ModelSettings(step=step), np.random.default_rng(1)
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


@pytest.mark.parametrize(("people", "members", "step"), [(16_000, 1, 0.1), (16_000, 1, 0.01), (300, 7, 0.1)])
@pytest.mark.parametrize("threads", [2, 5])
def test_the_result_is_the_same_to_the_bit_on_any_number_of_threads(people, members, step, threads):
    simulator, start = crossing(people, members, step)
    alone, shared = start.copy(), start.copy()
    simulator.advance(alone, 30, threads=1)
    simulator.advance(shared, 30, threads=threads)
    assert (alone.people["x"] != start.people["x"]).mean() > 0.9
    assert shared.people.tobytes() == alone.people.tobytes()


@pytest.mark.parametrize("step", [0.1, 0.01])
def test_the_result_does_not_depend_on_how_a_run_is_cut_into_calls(step):
    simulator, whole = crossing(300, 2, step)
    pieces = whole.copy()
    simulator.advance(whole, 50)
    for steps in (1, 6, 0, 20, 23):
        simulator.advance(pieces, steps)
    assert pieces.people.tobytes() == whole.people.tobytes()


def test_a_kept_neighbour_list_gives_the_paths_of_one_made_at_every_step(monkeypatch):
    simulator, kept = crossing(900, 1, 0.01)
    simulator.advance(kept, 300)
    fresh = kept.copy()
    assert simulator.settings.steps_per_list == 5
    simulator.advance(kept, 50)
    monkeypatch.setattr(ModelSettings, "steps_per_list", 1)
    simulator.advance(fresh, 50)
    apart = np.hypot(*(kept.people[axis] - fresh.people[axis] for axis in "xy"))
    assert np.quantile(apart, 0.99) < 0.005


def test_someone_placed_while_a_neighbour_list_is_kept_is_felt_at_once():
    scene = Scene([Floor(shape=box(0, 0, 40, 9))], [(5, 5), (30, 5)], None, settings=ModelSettings(step=0.01))
    scene.simulator.advance(scene.crowd, 2)
    assert not scene.people["density"].any()
    scene.people["x"][1] -= 24.5
    scene.simulator.advance(scene.crowd, 1)
    assert scene.people["density"].all()


def test_an_interrupted_thread_leaves_no_other_waiting_for_it(monkeypatch):
    def interrupted_if_first(*given):
        if given[-2].first_strip == 0:
            raise KeyboardInterrupt
        run_steps(*given)

    monkeypatch.setattr(dynamics, "run_steps", interrupted_if_first)
    simulator, crowd = crossing(6400, 1)
    with pytest.raises(KeyboardInterrupt):
        simulator.advance(crowd, 2, threads=2)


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
