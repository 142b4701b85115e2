import numpy as np
import pytest
from shapely import box
from support.scenes import Scene, line, spread

from crowdtwin.sim.crowd import ANY_EXIT, WALKING
from crowdtwin.sim.plan import Door, Floor, Obstacle, Zone

ROOM = [
    Floor(shape=box(0, 0, 20, 10)),
    Door(id="west", shape=line(0, 4.5, 0, 5.5)),
    Door(id="east", shape=box(19, 4, 20, 6)),
]


def two_rooms(near=None):
    """A wall at x = 10, with 1 m doors `near` at y = 2 and `far` at y = 8."""
    sides = {"from_zone": "left", "into": "right"}
    return [
        Floor(shape=box(0, 0, 20, 10)),
        *(Obstacle(shape=box(9.9, low, 10.1, high)) for low, high in ((0, 1.5), (2.5, 7.5), (8.5, 10))),
        Door(id="near", shape=near or line(10, 1.5, 10, 2.5), **sides),
        Door(id="far", shape=line(10, 8.5, 10, 7.5), **sides),
        Door(id="west", shape=box(0, 0, 1, 4)),
        Door(id="east", shape=box(19, 0, 20, 4)),
        Zone(id="left", shape=box(0, 0, 10, 10)),
        Zone(id="right", shape=box(10, 0, 20, 10)),
    ]


def doors_passed(scene):
    x, y, _ = scene.tracks
    crossing = ((x > 10) != (x[0] > 10)).argmax(axis=0)
    return np.where(y[crossing, np.arange(x.shape[1])] < 5, "near", "far").tolist()


def test_people_leave_a_door_on_the_wall_at_its_line():
    scene = Scene(ROOM, spread(30, 1, 1, 8, 9), "west").run(60)
    x, y, _ = scene.tracks
    last = (scene.history["status"] == WALKING).sum(axis=0) - 1, np.arange(30)
    assert np.isfinite(scene.left_at).all()
    assert scene.stays_on_the_floor()
    assert x[last].max() < 0.4
    assert np.abs(y[last] - 5).max() < 0.6


def test_a_door_on_the_wall_passes_as_many_as_a_gap_of_its_width():
    gap = [ROOM[0], Floor(shape=box(-2, 4.5, 0, 5.5)), Door(id="west", shape=box(-2, 4.5, -1, 5.5))]
    by_line, by_gap = (Scene(plan, spread(100, 1, 1, 8, 9), "west").run(120).flow for plan in (ROOM, gap))
    assert by_line == pytest.approx(by_gap, rel=0.15)


def test_nobody_is_pushed_out_of_a_door_that_is_not_theirs():
    scene = Scene(ROOM, [(0.2, 5), *spread(40, 0.5, 3, 4, 7)], ["east"] + ["west"] * 40).run(90)
    assert scene.exits_taken[0] == "east"
    assert scene.stays_on_the_floor()


def test_any_exit_is_the_nearest_and_is_recorded():
    scene = Scene(ROOM, [(4, 5), (16, 5)]).run(10)
    assert scene.exits_taken.tolist() == ["west", "east"]


@pytest.mark.parametrize("state", ["closed", "in_only"])
@pytest.mark.parametrize(("shut", "other"), [("west", "east"), ("east", "west")])
def test_people_take_another_exit_when_theirs_shuts(state, shut, other):
    scene = Scene(ROOM, spread(10, 8, 2, 12, 8), shut).run(2).set_doors(**{shut: state}).run(40)
    assert np.isfinite(scene.left_at).all()
    assert set(scene.exits_taken) == {other}


def test_with_every_door_shut_people_wait_and_then_go_on():
    scene = (
        Scene(ROOM, spread(10, 8, 2, 12, 8), "west").run(2).set_doors(west="closed", east="closed").run(30)
    )
    assert scene.crowd.present().all()
    assert np.hypot(scene.people["vx"], scene.people["vy"]).max() < 0.05
    assert set(scene.set_doors().run(30).exits_taken) == {"west"}
    assert np.isfinite(scene.left_at).all()


@pytest.mark.parametrize("near", [line(10, 1.5, 10, 2.5), line(10, 2.3, 10, 1.7), box(9.3, 1.5, 10.7, 2.5)])
@pytest.mark.parametrize(
    ("state", "inwards", "outwards"),
    [
        ("open", "near", "near"),
        ("closed", "far", "far"),
        ("in_only", "near", "far"),
        ("out_only", "far", "near"),
    ],
)
def test_an_inner_door_lets_people_through_as_its_state_says(near, state, inwards, outwards):
    scene = Scene(two_rooms(near), [(2, 2), (18, 2)], ["east", "west"]).run(1).set_doors(near=state).run(40)
    assert np.isfinite(scene.left_at).all()
    assert doors_passed(scene) == [inwards, outwards]


def test_a_shut_door_holds_against_a_crowd_that_runs_at_it():
    scene = Scene(two_rooms(), spread(60, 6, 0.3, 9.6, 4), "east", speed=3).run(1.6)
    before = scene.tracks[0][-1] < 10
    scene.people["goal"] = -1  # they press on as they were
    scene.set_doors(near="closed", far="closed").run(10)
    assert before.sum() > 40
    assert (scene.tracks[0][-1][before] < 10).all()


def test_people_walk_round_a_shut_door_that_stands_free():
    gate = Door(id="gate", shape=line(10, 3, 10, 7), from_zone="left")
    scene = Scene([*ROOM, gate], [(5, 5)], "east").set_doors(gate="closed").run(30)
    x, y, _ = scene.tracks
    assert np.isfinite(scene.left_at).all()
    assert abs(y[(x > 10).argmax(), 0] - 5) > 2


def test_some_go_round_a_long_queue_and_nobody_round_a_short_one():
    few, many = (Scene(two_rooms(), spread(count, 2, 0.3, 9, 4.5), "east").run(150) for count in (8, 120))
    assert set(doors_passed(few)) == {"near"}
    assert 15 < doors_passed(many).count("far") < 65
    assert (
        many.left_at.max()
        < 0.85
        * Scene(two_rooms(), spread(120, 2, 0.3, 9, 4.5), "east")
        .set_doors(far="closed")
        .run(150)
        .left_at.max()
    )


def test_distances_follow_the_route_and_the_doors():
    scene = Scene(two_rooms(), [(2, 2)])
    x, y = scene.layout.plane.from_plan([2, 15], [2, 2], 0)
    east = scene.simulator.world.goal_ids.index("east")
    assert scene.simulator.distances(east, x, y) == pytest.approx([17, 4], abs=0.01)
    assert scene.simulator.distances(ANY_EXIT, x, y) == pytest.approx([1, 4], abs=0.01)
    assert scene.set_doors(near="closed").simulator.distances(east, x, y)[0] == pytest.approx(20, abs=0.6)
    assert scene.set_doors(near="closed", far="out_only").simulator.distances(east, x, y)[0] == np.inf


def test_simulators_are_shared_by_state_and_never_changed():
    simulator = Scene(two_rooms(), [(2, 2)]).simulator
    shut = simulator.with_doors({"near": "closed", "far": "open"})
    assert shut is simulator.with_doors({"far": "closed"}).with_doors({"near": "closed"})
    assert simulator.with_doors({"near": "open"}) is simulator
    assert (simulator.doors, shut.doors) == ({}, {"near": "closed"})
    with pytest.raises(ValueError, match="no door or link 'hatch'"):
        simulator.with_doors({"hatch": "closed"})
