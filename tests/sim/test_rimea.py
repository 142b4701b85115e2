"""The 16 verification cases of the RiMEA guideline, as JuPedSim's community test suite describes them.

`pytest -s` prints each case's figures.
"""

from itertools import pairwise

import numpy as np
import pytest
import shapely
from shapely import box
from support.scenes import Scene, line, spread

from crowdtwin.sim.crowd import RIDING, WALKING
from crowdtwin.sim.plan import Door, Floor, Obstacle, Stairs


def report(case, **figures):
    print(f"\nRiMEA {case}:", *(f"{name} {np.round(value, 2)}" for name, value in figures.items()), sep="  ")


def rises(values):
    return all(earlier < later for earlier, later in pairwise(values))


def floors(*boxes, storey="0"):
    return [Floor(shape=box(*bounds), storey=storey) for bounds in boxes]


def corridor(length, width):
    return [*floors((0, 0, length, width)), Door(id="end", shape=line(length, 0, length, width))]


def crossing_times(scene, x):
    return (scene.tracks[0] > x).argmax(axis=0) * 0.2


def stairwell(length, down):
    """A room on one storey, 2 m wide stairs, and an exit on the other."""
    start, end = ("1", "0") if down else ("0", "1")
    return [
        *floors((0, 0, 10, 10), (10, 4, 12, 6), storey=start),
        *floors((12 + length, 4, 16 + length, 6), storey=end),
        Stairs(id="stairs", shape=line(11.8, 5, 11.8 + length, 5), width=2, storey=start, to_storey=end),
        Door(id="end", shape=box(15 + length, 4, 16 + length, 6), storey=end),
    ]


def test_1_a_walker_keeps_their_speed_in_a_corridor():
    seconds = Scene(corridor(40.3, 2), [(0.3, 1)], speed=1.33).run(60).left_at[0]
    report(1, seconds=seconds)
    assert 26 <= seconds <= 34


@pytest.mark.parametrize(("case", "down", "speed"), [(2, False, 0.5), (3, True, 0.65)])
def test_2_and_3_a_walker_keeps_their_speed_on_stairs(case, down, speed):
    scene = Scene(stairwell(10, down), [(9, 5)], speed=1.34).run(60)
    seconds = (scene.history["status"] == RIDING).sum() * 0.2
    report(case, seconds=seconds)
    assert seconds == pytest.approx(10 / speed, abs=0.3)


def test_4_speed_falls_with_density():
    speeds = []
    for density in (0.5, 1, 2, 3, 4, 5, 6):
        x = Scene(corridor(70, 5), spread(round(density * 250), 0, 0, 50, 5)).run(10).tracks[0]
        speeds.append((x[-1] - x[25])[np.abs(x[25] - 25) < 8].mean() / 5)
    report(4, speeds=speeds)
    assert rises(speeds[::-1])
    assert speeds[0] > 1.1 > 0.1 > speeds[-1]


def test_5_each_starts_after_their_own_delay():
    delays = np.arange(10, 101, 10)
    scene = Scene(
        [*floors((0, 0, 8, 5)), Door(id="end", shape=line(8, 2, 8, 3))], spread(10, 0.3, 0.3, 7, 4.7)
    )
    scene.people["appears"] = np.round(delays / scene.settings.step)
    x, y, _ = scene.run(120).tracks
    started = (np.hypot(x - x[0], y - y[0]) > 0.02).argmax(axis=0) * 0.2
    report(5, latest=np.abs(started - delays).max())
    assert started == pytest.approx(delays, abs=0.5)
    assert np.isfinite(scene.left_at).all()


def test_6_nobody_cuts_through_a_corner():
    plan = [*floors((0, 0, 12, 2), (10, 0, 12, 12)), Door(id="end", shape=box(10, 11.5, 12, 12))]
    scene = Scene(plan, spread(20, 0, 0, 6, 2)).run(60)
    paths = shapely.linestrings(np.stack([scene.history["x"].T, scene.history["y"].T], -1))
    nearest = shapely.distance(scene.layout.floor.boundary, paths).min()
    report(6, nearest=nearest)
    assert np.isfinite(scene.left_at).all()
    assert nearest > 0.1


def test_7_walking_speeds_follow_the_table_by_age():
    by_age = np.repeat([1.62, 1.54, 1.48, 1.41, 1.27, 1.07], [10, 10, 10, 10, 5, 5])  # 20 to 70 years
    x = Scene(corridor(70, 100), [(1, y) for y in range(1, 100, 2)], speed=by_age).run(35).tracks[0]
    walked = (x[-1] - x[25]) / 30
    report(7, worst=100 * np.abs(walked / by_age - 1).max())
    assert walked == pytest.approx(by_age, rel=0.01)
    drawn = Scene(corridor(70, 100), spread(3000, 0, 0, 70, 100)).people["free_speed"]
    assert (drawn.mean(), drawn.std()) == pytest.approx((1.34, 0.26), abs=0.02)


def test_8_the_time_to_clear_three_storeys_answers_to_speed_and_to_numbers():
    plan = [
        *(Floor(shape=box(0, 0, 30, 12), storey=storey) for storey in "012"),
        Stairs(id="upper", shape=line(22, 9, 28, 9), storey="2", to_storey="1"),
        Stairs(id="lower", shape=line(28, 3, 22, 3), storey="1", to_storey="0"),
        Door(id="end", shape=line(0, 5, 0, 7)),
    ]

    def seconds(count, speed):
        points, storeys = np.tile(spread(count, 1, 1, 20, 11), (3, 1)), np.repeat([0, 1, 2], count)
        return Scene(plan, points, storey=storeys, speed=speed).run(500).left_at.max()

    by_speed, by_count = (
        [seconds(50, speed) for speed in (0.75, 1, 1.3)],
        [seconds(count, 1) for count in (25, 50, 100)],
    )
    report(8, by_speed=by_speed, by_count=by_count)
    assert rises([*by_speed[::-1], np.inf])
    assert rises([*by_count, np.inf])


def test_9_half_the_exits_take_about_twice_as_long():
    doors = [
        Door(id=f"{side}{x}", shape=line(x, y, x + 1, y))
        for side, y in (("south", 0), ("north", 20))
        for x in (7, 22)
    ]
    four, two = (
        Scene([*floors((0, 0, 30, 20)), *doors], spread(1000, 2, 2, 28, 18))
        .set_doors(**shut)
        .run(500)
        .left_at.max()
        for shut in ({}, {"north7": "closed", "north22": "closed"})
    )
    report(9, four=four, two=two)
    assert 1.8 < two / four < 2.2


def test_10_everyone_takes_the_exit_assigned():
    rooms = [(3 * column, y) for column in range(6) for y in (0, 6.4)]
    plan = [
        *floors((0, 5.1, 18, 6.3), (8.9, 6.3, 9.8, 13)),
        *floors(*((x + (0.9 if x >= 9 and y else 0), y, x + 2.8, y + 5) for x, y in rooms)),
        *floors(*((x + 1.4, 4.9 if y == 0 else 6.2, x + 2.3, 5.2 if y == 0 else 6.5) for x, y in rooms)),
        Door(id="main", shape=line(8.9, 13, 9.8, 13)),
        Door(id="side", shape=line(18, 5.1, 18, 6.3)),
    ]
    points = np.array([(x + 1.8, y + up) for x, y in rooms for up in (2, 3.5)][:23])
    assigned = np.where(points[:, 0] < 12, "main", "side")
    assigned[:2] = "side"  # past the nearer exit
    scene = Scene(plan, points, assigned).run(90)
    report(10, seconds=scene.left_at.max())
    assert np.isfinite(scene.left_at).all()
    assert ((scene.tracks[1][-1] > 12) == (assigned == "main")).all()


def test_11_the_nearer_exit_is_preferred_and_some_divert():
    doors = [Door(id="near", shape=line(20, 20, 21, 20)), Door(id="far", shape=line(28, 20, 29, 20))]
    scene = Scene([*floors((0, 0, 30, 20)), *doors], spread(1000, 0, 0, 20, 20)).run(600)
    far = (scene.exits_taken == "far").sum()
    report(11, near=1000 - far, far=far, seconds=scene.left_at.max())
    assert np.isfinite(scene.left_at).all()
    assert 100 < far < 500


def neck(width=1.0, length=1.0, goal=10.0, second=False, seed=0):
    """150 people pass from a 10 m room through a neck into another, whose goal is `goal` m on."""
    sides, start = (5 - width / 2, 5 + width / 2), 10 + length
    plan = floors((0, 0, 10, 10), (10, sides[0], start, sides[1]), (start, 0, start + 25, 10))
    plan += [
        Obstacle(shape=box(start + 10, low, start + 10 + length, high))
        for low, high in ((0, sides[0]), (sides[1], 10))
        if second
    ]
    door = Door(id="end", shape=box(start + goal, 0, start + goal + 0.5, 10))
    return Scene([*plan, door], spread(150, 0, 0, 5, 10), seed=seed).run(300)


def test_12a_a_neck_passes_as_many_wherever_the_goal_lies():
    near, far = (neck(goal=goal).flow for goal in (0.0, 10.0))
    report("12a", near=near, far=far)
    assert near == pytest.approx(far, rel=0.05)


def test_12b_a_longer_neck_is_slower():
    short, long = (neck(length=length).flow for length in (0.2, 5))
    report("12b", short=short, long=long)
    assert long < short


def test_12c_no_jam_forms_at_a_second_equal_neck():
    x = neck(length=0.2, goal=20, second=True).tracks[0]
    first, second = (((x > mouth - 3) & (x < mouth)).sum(axis=1).max() for mouth in (10, 20.2))
    report("12c", first=first, second=second)
    assert second < first / 4


def test_12d_flow_rises_with_width():
    flows = [
        np.mean([neck(width=width, length=5, seed=seed).flow for seed in range(3)])
        for width in (0.8, 1.0, 1.2)
    ]
    report("12d", flows=flows)
    assert rises(flows)


def test_13_crowded_stairs_are_in_the_measured_band_and_faster_down():
    # Corbetta's band as JuPedSim's suite gives it, where it is narrowest from 0.6 to 1.5 people/m².
    speeds = {}
    for way, (slowest, fastest) in {"up": (0.43, 0.74), "down": (0.52, 0.73)}.items():
        history = Scene(stairwell(5, way == "down"), spread(100, 0, 0, 10, 10)).run(200).history
        riding = history["status"] == RIDING
        crowded = riding & (riding.sum(axis=1, keepdims=True) >= 6)
        speed = np.hypot(history["vx"], history["vy"])[crowded]
        speeds[way], inside = speed.mean(), ((speed >= slowest) & (speed <= fastest)).mean()
        report(f"13 {way}", speed=speed.mean(), inside=inside, most_dense=riding.sum(axis=1).max() / 10)
        assert slowest < speed.mean() < fastest
        assert inside > 0.5
    assert speeds["down"] > speeds["up"]


@pytest.mark.parametrize(("way_round", "takes_stairs"), [(10, False), (40, True)])
def test_14_the_quicker_of_stairs_and_a_way_round_is_taken(way_round, takes_stairs):
    plan = [
        *floors((0, 0, 3, way_round), (0, way_round - 3, 21, way_round), (18, 0, 21, way_round), storey="1"),
        *floors((7, 0, 14, 3)),
        Stairs(id="down", shape=line(2.5, 1.5, 7.5, 1.5), storey="1", to_storey="0"),
        Stairs(id="up", shape=line(13.5, 1.5, 18.5, 1.5), to_storey="1"),
        Door(id="end", shape=box(20, 0, 21, 3), storey="1"),
    ]
    scene = Scene(plan, spread(4, 0, 0, 2, 3)).run(120)
    assert np.isfinite(scene.left_at).all()
    assert ((scene.history["status"] == RIDING).any(axis=0) == takes_stairs).all()


def test_15_a_corner_takes_longer_than_a_short_straight_way_and_less_than_a_long_one():
    def seconds(*ways, door):
        plan = [*floors((-20, -10, 0, 10), *ways), Door(id="end", shape=box(*door))]
        return Scene(plan, spread(500, -20, -10, 0, 10), speed=1.34).run(300).left_at.max()

    short = seconds((0, -3, 45, 3), door=(44, -3, 45, 3))
    corner = seconds((0, -3, 30, 3), (24, -3, 30, 24), door=(24, 23, 30, 24))
    long = seconds((0, -3, 76, 3), door=(75, -3, 76, 3))
    report(15, short=short, corner=corner, long=long)
    assert short < corner < long


@pytest.mark.parametrize(
    ("density", "slowest", "fastest"),  # people/m; m/s at the 10th and 90th percentile of RiMEA's reference
    [
        (0.5, 0.71, 1.39),
        (0.9, 0.45, 1.1),
        (1.3, 0.19, 0.61),
        (1.7, 0.07, 0.38),
        (2.1, 0.035, 0.27),
        (2.5, 0.022, 0.22),
    ],
)
def test_16_single_file_is_in_the_measured_band(density, slowest, fastest):
    points = np.c_[0.3 + np.arange(round(density * 80)) / density, np.full(round(density * 80), 0.3)]
    scene = Scene(corridor(120, 0.6), points).run(20)
    x = scene.tracks[0]
    speed = (x[-1] - x[50])[(np.abs(x[50] - 35) < 20) & (scene.people["status"] == WALKING)].mean() / 10
    report(16, density=density, speed=speed)
    assert slowest < speed < fastest
