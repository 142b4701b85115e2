import numpy as np
import pytest
from shapely import box
from support.scenes import Scene, line, spread

from crowdtwin.sim.crowd import RIDING
from crowdtwin.sim.plan import Door, Escalator, Floor, Lift, Link, Stairs

STAIRWAY = {"id": "way", "shape": line(10, 5, 18, 5), "to_storey": "1"}


def storeys(*ways, count=2):
    names = [str(storey) for storey in range(count)]
    return [
        *(Floor(shape=box(0, 0, 30, 10), storey=name) for name in names),
        *(Door(id=f"exit{name}", shape=box(29, 0, 30, 10), storey=name) for name in names),
        *ways,
    ]


def crowd_on(way, count, *, down=False, **options):
    points = spread(count, 19, 1, 28, 9) if down else spread(count, 1, 1, 9, 9)
    return Scene(storeys(way), points, "exit0" if down else "exit1", storey=int(down), **options)


def seconds_ridden(scene):
    return (scene.history["status"] == RIDING).sum(axis=0) * 0.2


@pytest.mark.parametrize(
    ("way", "down", "seconds"),
    [
        (Link(**STAIRWAY, speed=0.8), False, 10),
        (Escalator(**STAIRWAY), False, 16),
        (Stairs(**STAIRWAY), False, 8 / 0.5 / 1.5),
        (Stairs(**STAIRWAY), True, 8 / 0.65 / 1.5),
        (Stairs(**STAIRWAY, climbs=False), False, 8 / 0.65 / 1.5),
    ],
)
def test_a_fast_walker_is_fast_only_on_stairs(way, down, seconds):
    scene = crowd_on(way, 1, down=down, speed=1.34 * 1.5).run(60)
    assert np.isfinite(scene.left_at).all()
    assert seconds_ridden(scene)[0] == pytest.approx(seconds, abs=0.3)


def test_a_rider_moves_along_the_line_and_changes_storey_half_way():
    scene = crowd_on(Stairs(**STAIRWAY | {"shape": line(10, 5, 14, 5, 14, 9)}), 1).run(60)
    x, y, storey = (values[scene.history["status"] == RIDING] for values in scene.tracks)
    assert (np.abs(y[storey == 0] - 5) < 0.6).all()
    assert (np.abs(x[storey == 1] - 14) < 0.6).all()
    assert storey.mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("way", "flow"),
    [(Escalator(**STAIRWAY), 1.67), (Escalator(**STAIRWAY, flow=0.7), 0.7), (Link(**STAIRWAY), 1.5)],
)
def test_a_link_carries_no_more_than_its_flow(way, flow):
    assert 0.85 * flow < crowd_on(way, 100).run(250).flow < 1.05 * flow


def test_the_queue_for_an_escalator_is_no_crush():
    scene = crowd_on(Escalator(**STAIRWAY), 120).run(120)
    assert np.isfinite(scene.left_at).all()
    assert 2 < scene.history["density"].max() < 4


def test_a_slow_walker_holds_up_those_behind_on_narrow_stairs():
    narrow = Stairs(**STAIRWAY, width=0.7, one_way=True)
    scene = Scene(storeys(narrow), [(9.5, 5), (3, 5)], "exit1", speed=[0.67, 1.34]).run(90)
    assert seconds_ridden(scene)[1] > 1.5 * 16


def test_two_crowds_pass_each_other_on_stairs():
    points = [*spread(40, 1, 1, 9, 9), *spread(40, 19, 1, 28, 9)]
    scene = Scene(
        storeys(Stairs(**STAIRWAY)), points, np.repeat(["exit1", "exit0"], 40), storey=np.repeat([0, 1], 40)
    )
    scene.run(250)
    assert np.isfinite(scene.left_at).all()
    assert scene.left_at[:40].min() < scene.left_at[40:].mean()
    assert scene.left_at[40:].min() < scene.left_at[:40].mean()


def test_an_escalator_runs_one_way_until_it_is_reversed():
    scene = crowd_on(Escalator(**STAIRWAY), 3, down=True).run(20)
    assert not seconds_ridden(scene).any()
    assert set(scene.set_doors(way="out_only").run(70).exits_taken) == {"exit0"}
    assert np.isfinite(scene.left_at).all()


def test_when_an_escalator_shuts_its_riders_finish_and_the_rest_take_the_stairs():
    stairs = Stairs(id="stairs", shape=line(10, 9, 18, 9), to_storey="1")
    scene = Scene(storeys(Escalator(**STAIRWAY), stairs), [(9, 5), (1, 4)], "exit1", speed=1.34).run(3)
    scene.set_doors(way="closed").run(60)
    ridden_at = np.where(scene.history["status"] == RIDING, scene.tracks[1], np.nan)
    assert np.nanmean(ridden_at, axis=0) == pytest.approx([5, 9], abs=0.6)
    assert np.isfinite(scene.left_at).all()


def test_a_queue_at_the_escalator_sends_some_to_the_stairs():
    stairs = Stairs(id="stairs", shape=line(10, 9, 18, 9), to_storey="1", speed_up=0.4)
    scene = Scene(storeys(Escalator(**STAIRWAY, flow=0.8), stairs), spread(80, 1, 1, 8, 6), "exit1").run(150)
    by_stairs = ((scene.history["status"] == RIDING) & (scene.tracks[1] > 8)).any(axis=0)
    assert 15 < by_stairs.sum() < 60
    assert np.isfinite(scene.left_at).all()


def test_a_lift_takes_everyone_to_their_storey_and_never_more_than_it_holds():
    lift = Lift(id="lift", shape=box(10, 4, 12, 6), to_storeys=("2", "1"), capacity=4)
    goals = np.tile(["exit1", "exit2", "exit0"], 5)
    scene = Scene(storeys(lift, count=3), spread(15, 2, 2, 8, 8), goals, storey=np.tile([0, 0, 2], 5)).run(
        300
    )
    assert np.isfinite(scene.left_at).all()
    assert (scene.exits_taken == goals).all()
    assert (scene.history["status"] == RIDING).sum(axis=1).max() == 4
    assert seconds_ridden(scene).min() >= 10


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Link(**STAIRWAY, speed=0), "speed is 0"),
        (lambda: Stairs(**STAIRWAY, speed_up=-1), "speed_up is -1"),
        (lambda: Escalator(**STAIRWAY | {"shape": line(1, 1, 1, 1)}), "length is 0"),
        (lambda: Lift(shape=box(0, 0, 1, 1), to_storeys=("0",)), "no other storey"),
    ],
)
def test_a_link_that_cannot_work_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
