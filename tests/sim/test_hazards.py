"""What has gone wrong in other crowd simulators."""

import hypothesis
import numpy as np
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from shapely import box
from shapely.affinity import rotate
from support.scenes import Scene, line, spread

from crowdtwin.sim.crowd import ARRIVED, NO_GOAL, NO_WAY, WALKING
from crowdtwin.sim.plan import Door, Floor, Obstacle, Zone
from crowdtwin.sim.settings import ModelSettings

HALL = [
    Floor(shape=box(0, 0, 20, 10)),
    Door(id="west", shape=box(0, 0, 1, 10)),
    Door(id="east", shape=box(19, 0, 20, 10)),
]
PRESETS = pytest.mark.parametrize(
    "settings", [ModelSettings.preset(name) for name in ("everyday", "evacuation", "helbing")]
)


def wall_with_gap(width):
    return [
        Obstacle(shape=box(10, 0, 10.02, 5 - width / 2)),
        Obstacle(shape=box(10, 5 + width / 2, 10.02, 10)),
    ]


def press_east(scene, speed):
    people = scene.people
    people["goal"], people["heading_x"], people["desired_speed"] = NO_GOAL, 1, speed
    return scene


@PRESETS
def test_a_jam_at_six_people_a_square_metre_stays_behind_a_thin_wall(settings):
    scene = Scene(
        [*HALL, Obstacle(shape=box(10, 0, 10.02, 10))], spread(240, 6, 0, 10, 10), settings=settings
    )
    assert press_east(scene, 3).run(6).tracks[0].max() < 10
    assert scene.stays_on_the_floor()


@pytest.mark.parametrize("step", [0.01, 0.1, 0.2])
def test_a_runner_does_not_tunnel_through_a_thin_wall(step):
    walled = [*HALL, Obstacle(shape=box(10, 0, 10.02, 10))]
    scene = Scene(
        walled, [(x, y) for y, x in enumerate(np.linspace(1, 3, 9), 1)], settings=ModelSettings(step=step)
    )
    assert 9.7 < press_east(scene, 10).run(4).tracks[0].max() < 10


def test_a_crowd_that_presses_on_a_wall_is_not_squeezed_without_limit():
    scene = Scene([*HALL, Obstacle(shape=box(15, 0, 15.1, 10))], spread(500, 1, 0, 15, 10))
    x, y, _ = press_east(scene, 1.3).run(90).tracks
    assert 4 < ((x[-1] > 13) & (y[-1] > 2) & (y[-1] < 8)).sum() / 12 < 9
    assert not KDTree(np.c_[x[-1], y[-1]]).query_pairs(0.15)


@pytest.mark.parametrize(
    "pillar", [box(9, 4, 11, 6), shapely.Point(10, 5).buffer(1), rotate(box(9, 4, 11, 6), 45)]
)
def test_a_goal_straight_behind_a_pillar_is_reached(pillar):
    plan = [HALL[0], Door(id="east", shape=box(14, 4.9, 14.2, 5.1)), Obstacle(shape=pillar)]
    assert Scene(plan, [(5, 5)], "east", speed=1.3, settings=ModelSettings(sway=0)).run(12).left_at[0] < 9


@pytest.mark.parametrize("width", [0.5, 0.7])
def test_two_people_symmetric_at_a_door_both_get_through(width):
    scene = Scene(
        [*HALL, *wall_with_gap(width)],
        [(8, 4), (8, 6)],
        "east",
        speed=1.3,
        settings=ModelSettings(radius_spread=0),
    )
    assert scene.run(20).left_at.max() < 12


@pytest.mark.parametrize("side", [1, -1])
def test_two_people_head_on_pass_on_the_customary_side(side):
    scene = Scene(
        HALL,
        [(5, 5), (15, 5)],
        ["east", "west"],
        speed=1.3,
        settings=ModelSettings(keep_right=1.2 * side, sway=0),
    )
    x, y, _ = scene.run(20).tracks
    assert scene.left_at.max() < 13
    assert np.hypot(np.diff(x), np.diff(y)).min() > 0.3
    assert (y[-1, 1] - y[-1, 0]) * side > 0.4


def test_a_walker_goes_round_someone_who_stands_in_the_way():
    scene = Scene(HALL, [(5, 5), (10, 5)], "east", speed=1.3)
    scene.people["goal"][1] = NO_GOAL
    x, y, _ = scene.run(20).tracks
    assert scene.left_at[0] < 13
    assert np.hypot(x[-1, 1] - 10, y[-1, 1] - 5) < 0.4


@pytest.mark.parametrize("width", [0.8, 1.5])
def test_two_crowds_get_through_one_door_in_opposite_directions(width):
    points = [*spread(40, 3, 2, 9, 8), *spread(40, 11, 2, 17, 8)]
    scene = Scene([*HALL, *wall_with_gap(width)], points, np.repeat(["east", "west"], 40)).run(200)
    assert scene.flow > 0.8 * width
    assert scene.stays_on_the_floor()


@PRESETS
def test_people_at_one_point_and_at_rest_come_apart(settings):
    scene = Scene(HALL, [(10, 5)] * 5, settings=settings)
    scene.people["goal"] = NO_GOAL
    assert np.isfinite(scene.simulator.forces(scene.crowd)).all()
    x, y, _ = scene.run(8).tracks
    assert not KDTree(np.c_[x[-1], y[-1]]).query_pairs(0.3)
    assert scene.stays_on_the_floor()


def test_a_runner_does_not_overshoot_an_exit_drawn_as_a_line():
    plan = [HALL[0], Door(id="east", shape=line(15, 0, 15, 10))]
    scene = Scene(plan, [(x, y) for y, x in enumerate(np.linspace(1, 2, 9), 1)], "east", speed=5).run(6)
    assert scene.left_at.max() < 3.6
    assert scene.tracks[0][-1] == pytest.approx(15, abs=0.55)


def test_a_goal_is_reached_by_the_part_of_it_that_is_not_behind_a_wall():
    stop = Zone(id="stop", shape=shapely.Polygon([(10.1, 1), (12, 1), (12, 9), (7, 9), (7, 8), (10.1, 8)]))
    scene = Scene([*HALL, Obstacle(shape=box(10, 0, 10.05, 10))], [(9.5, 2)], "stop", stops=[stop]).run(12)
    assert scene.people["waypoint"][0] == ARRIVED
    assert scene.tracks[1][-1, 0] > 7.8


def test_someone_cut_off_from_their_own_door_waits_and_takes_no_other():
    scene = Scene([*HALL, Obstacle(shape=box(10, 0, 10.05, 10))], [(5, 5)], "east").run(20)
    assert (scene.people["status"][0], scene.people["waypoint"][0]) == (WALKING, NO_WAY)
    scene.people["x"] += 10
    assert np.isfinite(scene.run(30).left_at[0])


def hundredths(least, most):
    return st.integers(round(least * 100), round(most * 100)).map(lambda count: count / 100)


obstacles = st.builds(
    lambda x, y, length, depth, angle, is_round: (
        shapely.Point(x, y).buffer(length / 4)
        if is_round
        else rotate(box(x, y, x + length, y + depth), angle)
    ),
    hundredths(2, 16),
    hundredths(0, 10),
    hundredths(0.3, 7),
    hundredths(0.02, 2),
    hundredths(0, 180),
    st.booleans(),
)


@hypothesis.settings(phases=[hypothesis.Phase.generate])  # shrinking takes minutes
@given(shapes=st.lists(obstacles, min_size=3, max_size=12), seed=st.integers(0, 999))
def test_on_any_plan_nobody_crosses_a_wall_and_everyone_with_a_way_gets_out(shapes, seed):
    floor = HALL[0].shape.difference(shapely.union_all(shapes))
    passable = max(shapely.get_parts(floor.buffer(-0.25)), key=lambda part: part.area)
    assume(passable.bounds[0] < 0.5 and passable.bounds[2] > 19.5)
    points = np.random.default_rng(seed).uniform(0, (20, 10), (40, 2))
    points = points[shapely.contains_xy(passable, *points.T)]
    goals = np.resize(["east", "west"], len(points))
    scene = Scene([*HALL, *(Obstacle(shape=shape) for shape in shapes)], points, goals, seed=seed).run(150)
    assert np.isfinite(scene.left_at).all()
    assert shapely.covers(
        floor.buffer(0.005), shapely.linestrings(np.stack(scene.tracks[:2], -1).swapaxes(0, 1))
    ).all()


def test_the_way_through_thousands_of_corners_is_near_the_straight_one():
    pillars = [
        Obstacle(shape=shapely.Point(x, y).buffer(0.6, quad_segs=6))
        for x in range(5, 60, 5)
        for y in range(5, 50, 5)
    ]
    plan = [Floor(shape=box(0, 0, 60, 50)), Door(id="far", shape=box(59, 49, 60, 50)), *pillars]
    points = spread(20, 0, 0, 4, 50)
    scene = Scene(plan, points, "far", speed=1.4).run(90)
    straight = np.hypot(59 - points[:, 0], 49 - points[:, 1])
    assert scene.simulator.distances(0, scene.frames[0]["x"], scene.frames[0]["y"]) == pytest.approx(
        straight, rel=0.04
    )
    assert (scene.left_at < 1.15 * straight / 1.4).all()
