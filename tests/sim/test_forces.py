import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from shapely import box
from support.scenes import Scene, spread

from crowdtwin.sim.crowd import NO_GOAL, WALKING, Crowd
from crowdtwin.sim.forces import PAIR_REACH
from crowdtwin.sim.plan import Door, Floor
from crowdtwin.sim.settings import ModelSettings

HALL = [Floor(shape=box(0, 0, 30, 20)), Door(id="east", shape=box(29, 0, 30, 20))]


def pairs_by_brute_force(law, people):
    """Push, its doubt, speed limits and density: the documented law over all pairs, in complex numbers."""
    place, velocity, heading = (
        people[f"{n}x"] + 1j * people[f"{n}y"].astype(float) for n in ("", "v", "heading_")
    )
    others = ~np.eye(len(people), dtype=bool)
    offset, relative = np.where(others, place[:, None] - place, 9), velocity[:, None] - velocity
    touching, distance = people["radius"][:, None] + people["radius"], abs(offset)
    nearness, normal = (1 - (distance / PAIR_REACH) ** 2).clip(0), offset / distance
    seen = -offset / heading[:, None]  # ahead is along the real axis
    cosine = seen.real / distance

    when = (-(offset * relative.conj()).real / (abs(relative) ** 2 + 0.01)).clip(0, law.anticipation)
    passing = offset + relative * when
    fall = (1 - (abs(passing) - touching).clip(0) * law.falloff / 8).clip(0) ** 8
    attention = law.rear_weight + (1 - law.rear_weight) * (1 + cosine) / 2
    overlap = (touching - distance).clip(0)
    grip = np.minimum(law.friction * overlap, 0.25 / law.step)
    contact = normal * (law.stiffness * overlap - 1j * grip * (relative / normal).imag)
    oncoming = (cosine.clip(0) * nearness * (-(heading[:, None] / heading).real).clip(0)).sum(1)
    strength = law.repulsion * attention * nearness * fall
    push = (strength * passing / abs(passing) + contact).sum(1)
    # In a near miss, a millimetre of rounding turns the push.
    doubt = (strength * 1e-3 / abs(passing) + abs(contact) * 1e-3 / distance).sum(1)

    headway = (
        distance - touching - law.braking * (relative / heading[:, None]).real + law.sidestep * seen.imag**2
    )
    # Rounding decides whether someone just abreast, or just within reach, is in the way: give both limits.
    edge = np.array([-1e-3, 1e-3])[:, None, None]
    headway = np.where((seen.real > edge) & (distance < PAIR_REACH - edge), headway, 100).min(2)
    time_gap = (law.time_gap or 1) * (1 + law.wariness * (4 * oncoming).clip(max=1))
    crowding = (2 * (cosine - edge / distance).clip(0) * (1 - distance**2).clip(0)).sum(2)
    in_crowd = law.crowd_flow * (1 / (crowding + 1e-3) - 1 / law.jam_density)
    limit = np.minimum(
        (headway / time_gap).clip(law.creep_speed),
        in_crowd.clip(law.creep_speed / 4 * (5 - 4 * crowding / law.jam_density).clip(0, 1)),
    )
    density = nearness.sum(1) * 2 / (np.pi * PAIR_REACH**2)
    return (
        push - 1j * law.keep_right * oncoming * heading,
        doubt,
        limit if law.time_gap else np.full(limit.shape, 9),
        density,
    )


@pytest.mark.parametrize("preset", ["everyday", "helbing"])
@example(count=195, width=19.4375, height=16.5625, seed=271)
@given(count=st.integers(1, 300), width=st.floats(1, 28), height=st.floats(1, 18), seed=st.integers(0, 999))
def test_the_pair_pass_equals_a_sum_over_all_pairs(hall, preset, count, width, height, seed):
    simulator, rng = hall[preset], np.random.default_rng(seed)
    crowd = Crowd.of(min(count, int(6 * width * height)), simulator.settings, seed=seed)
    people = crowd.people[0]
    people["x"], people["y"] = 9 + rng.uniform(0, (width, height), (len(people), 2)).T
    people["vx"], people["vy"], angle = rng.normal(0, 1, (3, len(people))) * [[1], [1], [3]]
    people["heading_x"], people["heading_y"], people["status"] = np.cos(angle), np.sin(angle), WALKING
    simulator.forces(crowd)
    push, doubt, limit, density = pairs_by_brute_force(simulator.settings, people)
    error = abs(people["push_x"] + 1j * people["push_y"] - push) - doubt
    assert (error < 0.03 * (1 + abs(push) + simulator.settings.stiffness / 100)).all()
    found = people["speed_limit"].clip(max=3)
    assert found == pytest.approx(found.clip(*limit.clip(max=3)), abs=0.01)
    assert people["density"] == pytest.approx(density, abs=0.01)


@pytest.fixture(scope="module")
def hall():
    return {
        name: Scene(HALL, [(1, 1)], settings=ModelSettings.preset(name)).simulator
        for name in ("everyday", "helbing")
    }


@pytest.mark.parametrize("view", [0.3, 0.5])
@pytest.mark.parametrize("degrees", [0, 45, 90, 135, 180])
def test_a_wall_pushes_by_one_plus_lambda_cos_phi(view, degrees):
    def push(view):
        scene = Scene(HALL, [(0.3, 10)], settings=ModelSettings(wall_view=view, persistence=0))
        angle = np.radians(degrees)
        scene.people["heading_x"], scene.people["heading_y"] = -np.cos(angle), np.sin(angle)
        return scene.simulator.forces(scene.crowd)[0, 0, 0]

    assert push(0) > 0.1
    assert push(view) / push(0) == pytest.approx(1 + view * np.cos(np.radians(degrees)), rel=1e-3)


def test_a_wall_pushes_the_same_however_finely_it_is_drawn():
    def push(floor):
        scene = Scene(
            [Floor(shape=floor), HALL[1]],
            [(x, 0.25) for x in (5, 10.03, 15.1)],
            settings=ModelSettings(persistence=0),
        )
        return scene.simulator.forces(scene.crowd)

    assert push(HALL[0].shape.segmentize(0.1)) == pytest.approx(push(HALL[0].shape), abs=1e-3)


def test_people_on_different_storeys_never_interact():
    upper = [
        Floor(shape=box(0, 0, 30, 20), storey="1"),
        Door(id="above", shape=box(29, 0, 30, 20), storey="1"),
    ]
    points = spread(200, 20, 0, 30, 20)
    alone = Scene([*HALL, *upper], points, "east").run(5)
    goals, storeys = np.repeat(["east", "above", "above"], 200), np.repeat([0, 1, 1], 200)
    both = Scene([*HALL, *upper], [*points, *points, *points - (20, 0)], goals, storey=storeys).run(5)
    assert both.tracks[0][:, :200] == pytest.approx(alone.tracks[0], abs=0.01)
    assert (both.tracks[2][:, 200:] == 1).all()


def test_people_who_stand_an_arm_apart_stay_where_they_are():
    scene = Scene(HALL, [(10, 10), (10.8, 10), (10.4, 10.7)])
    scene.people["goal"] = NO_GOAL
    x, y, _ = scene.run(10).tracks
    assert np.hypot(x[-1] - x[0], y[-1] - y[0]).max() < 0.1


def test_someone_who_comes_in_during_a_run_is_already_walking():
    scene = Scene(HALL, [(2, 5), (2, 15)], "east", speed=1.3)
    scene.people["appears"][1] = round(1 / scene.settings.step)
    x = scene.run(3).tracks[0][-1]
    assert x - 2 == pytest.approx([1.3 * 2.6, 1.3 * 2], abs=0.1)
