import numpy as np
import pytest
import shapely
from shapely import box
from support.scenes import line, spread
from support.sites import feature, hall
from support.venues import Venue

from crowdtwin.sim.crowd import LEFT, RIDING, WALKING
from crowdtwin.sim.doors import Passage


def room(width):
    return [feature("floor", box(0, 0, 12, 10)), feature("door", line(12, 4.5, 12, 4.5 + width), id="east")]


def evacuate(folder, features, points, *, quick=True, doors=None, seconds=400, **keys):
    venue = Venue(folder, features, points, **keys)
    venue.mover = venue.space.evacuation(doors, quick=quick)
    return venue.run(seconds)


@pytest.mark.parametrize("speed", [0.7, 1.34, 1.8])
def test_someone_alone_walks_at_their_own_speed(tmp_path, speed):
    venue = evacuate(tmp_path, hall(100), [(60, 10)], speed=speed)
    assert venue.left_at[0] == pytest.approx(39 / speed, rel=0.08)


@pytest.mark.parametrize("width", [0.9, 2.3])
def test_the_time_to_clear_is_near_that_of_the_force_model(tmp_path, width):
    points = spread(150, 1, 1, 11, 9)
    quick, full = (evacuate(tmp_path, room(width), points, quick=q, speed=None) for q in (True, False))
    assert quick.left_at.max() == pytest.approx(full.left_at.max(), rel=0.25)


def test_no_two_share_a_cell_and_nobody_crosses_a_thin_wall(tmp_path):
    wall = box(6, 0, 6.05, 8.5)
    venue = evacuate(tmp_path, [*room(1), feature("obstacle", wall)], spread(120, 1, 1, 5.9, 6), speed=None)
    assert np.isfinite(venue.left_at).all()
    for frame in venue.history[5:]:
        places = frame[frame["status"] == WALKING][["x", "y"]]
        assert len(np.unique(places)) == len(places)
    assert not wall.intersects(shapely.linestrings(venue.x.T, venue.y.T)).any()


def test_people_go_round_a_closed_exit_and_wait_if_there_is_none(tmp_path):
    closed = {"east": Passage.CLOSED}
    assert evacuate(tmp_path, hall(), [(27, 10)], doors=closed).x[-1, 0] < 1.5
    shut_in = evacuate(tmp_path, hall(), [(27, 10)], doors=closed | {"west": Passage.IN_ONLY}, seconds=10)
    assert (shut_in.people["status"] == WALKING).all()
    assert shut_in.x[-1, 0] == pytest.approx(27, abs=0.3)


def test_terrain_and_reaction_times_count(tmp_path):
    slope = [*hall(60), feature("terrain", box(0, 0, 60, 20), friction=0.5)]
    venue = evacuate(tmp_path, slope, [(39, 10)], speed=1, evacuation={"reaction": [10, 10]})
    assert venue.left_at[0] == pytest.approx(10 + 40, rel=0.08)


def test_the_dynamic_field_draws_people_onto_trodden_cells(tmp_path):
    def cells_used(weight):
        keys = {"appear": np.arange(40) * 1.5, "automaton": {"dynamic_weight": weight, "trace_life": 30}}
        venue = evacuate(tmp_path, hall(60), [(35, 10)] * 40, **keys)
        return len(np.unique(venue.history[["x", "y"]]))

    assert cells_used(5) < 0.7 * cells_used(0)


def test_a_crowd_can_change_models_and_back_while_people_are_on_the_stairs(tmp_path):
    upstairs = [
        feature("floor", box(0, 0, 12, 10), storey="1"),
        feature("stairs", line(3, 5, 8, 5), id="stairs", storey="1", to_storey="0"),
    ]
    venue = Venue(tmp_path, room(1.5) + upstairs, spread(40, 0.5, 1, 3, 9), speed=None)
    venue.people["x"] += venue.space.plane.storey_width
    for quick in (False, True, False):
        venue.mover = venue.space.evacuation(quick=quick)
        assert (venue.run(6).people["status"] == RIDING).any()
    venue.mover = venue.space.evacuation(quick=True)
    assert (venue.run(100).people["status"] == LEFT).all()
    assert (venue.history["status"] == RIDING).any(axis=0).all()


def test_members_differ_and_threads_change_nothing(tmp_path):
    venue = Venue(tmp_path, room(1), spread(60, 1, 1, 11, 9), members=5)
    automaton, alone, shared = venue.space.evacuation(quick=True), venue.crowd.copy(), venue.crowd.copy()
    automaton.advance(alone, 101)
    for steps in (3, 0, 51, 47):
        automaton.advance(shared, steps, threads=3)
    assert alone.people.tobytes() == shared.people.tobytes()
    assert (alone.people["x"][0] != alone.people["x"][1]).any()
    assert 1 < alone.people["density"][alone.present()].max() < 6.3


def test_an_exit_s_flow_follows_its_width_and_not_the_cells_in_it(tmp_path):
    points = spread(150, 5, 1, 11, 9)
    ends = [evacuate(tmp_path, room(width), points).left_at.max() * width for width in (0.8, 1.0, 1.1, 1.4)]
    assert max(ends) < 1.25 * min(ends)
