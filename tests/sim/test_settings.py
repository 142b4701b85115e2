import numpy as np
import pytest
from scipy.spatial import KDTree
from shapely import box
from support.scenes import Scene, spread
from support.sites import hall, write_site

from crowdtwin.sim.plan import Door, Floor, Obstacle
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.site.reader import SiteError, load_site

HALL = [
    Floor(shape=box(0, 0, 20, 10)),
    Door(id="west", shape=box(0, 0, 1, 10)),
    Door(id="east", shape=box(19, 0, 20, 10)),
]
GAP = [*HALL, Obstacle(shape=box(10, 0, 10.2, 4.4)), Obstacle(shape=box(10, 5.6, 10.2, 10))]


@pytest.mark.parametrize(("asked", "taken"), [(0.01, 0.01), (0.03, 0.2 / 7), (0.15, 0.1), (0.2, 0.2)])
def test_a_step_is_shortened_until_it_divides_the_decision_interval(asked, taken):
    settings = ModelSettings(step=asked)
    assert settings.step == pytest.approx(taken)
    assert ModelSettings(step=settings.step) == settings


def test_the_flow_through_a_door_hardly_depends_on_the_step():
    coarse, fine = (
        Scene(GAP, spread(100, 2, 1, 9, 9), "east", settings=ModelSettings(step=step)).run(120).flow
        for step in (0.1, 0.01)
    )
    assert coarse == pytest.approx(fine, rel=0.08)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"relaxation": 0.05}, "relaxation is 0.05: give 0.1 to 5 s, as nobody"),
        ({"step": 0}, "step is 0"),
        ({"repulsion": -1}, "repulsion is -1: give 0 or more"),
        ({"radius": float("nan")}, "radius is nan"),
        ({"free_speed_spread": 0.6}, "free_speed_spread is 0.6: give at most 0.45"),
        ({"repulsion": 25, "softness": 1}, "too long for the stiffness between people.* 0.057 s or less"),
        ({"wall_repulsion": 25}, "too long for the stiffness of the walls"),
        ({"relaxation": 0.1, "step": 0.2}, "too long for the relaxation"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_reason(values, reason):
    with pytest.raises(ValueError, match=reason):
        ModelSettings(**values)


def test_in_an_evacuation_people_take_up_speed_sooner():
    everyday, evacuation = (
        Scene(HALL, [(2, 5)], "east", speed=1.3, settings=ModelSettings.preset(name)).run(0.4).people["vx"][0]
        for name in ("everyday", "evacuation")
    )
    assert everyday < 0.65 * 1.3 < 0.85 * 1.3 < evacuation


def test_in_a_hospital_people_leave_each_other_more_room():
    def spacing(name):
        scene = Scene(HALL, spread(12, 2, 4, 4, 5.5), "east", speed=1.2, settings=ModelSettings.preset(name))
        places = np.array(scene.run(8).tracks[:2])[:, -1].T
        return KDTree(places).query(places, 2)[0][:, 1].mean()

    assert spacing("hospital") > 1.05 * spacing("everyday")


def test_helbings_constants_give_his_force():
    settings = ModelSettings.preset("helbing", radius_spread=0)
    for distance, newtons in (
        (0.6, 2000),
        (0.68, 2000 / np.e),
        (0.55, 2000 * np.exp(0.05 / 0.08) + 120_000 * 0.05),
    ):
        scene = Scene(HALL, [(10, 5), (10 + distance, 5)], settings=settings)
        assert 80 * scene.simulator.forces(scene.crowd)[0, 1, 0] == pytest.approx(newtons, rel=0.25)


def test_with_helbings_constants_a_room_empties_without_shaking():
    scene = Scene(GAP, spread(50, 2, 1, 9, 9), "east", settings=ModelSettings.preset("helbing")).run(120)
    assert np.isfinite(scene.left_at).all()
    assert np.hypot(scene.history["vx"], scene.history["vy"]).max() < 3
    assert scene.stays_on_the_floor()


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("evacuation", ModelSettings(relaxation=0.2)),
        ({"preset": "hospital", "free_speed": 1.1}, ModelSettings(repulsion_range=0.12, free_speed=1.1)),
        ({"relaxation": 0.3, "preset": "evacuation"}, ModelSettings(relaxation=0.3)),
    ],
)
def test_a_site_file_names_a_preset_and_overrides_it(tmp_path, section, expected):
    assert load_site(write_site(tmp_path, hall(), model=section)).settings.model == expected


@pytest.mark.parametrize(
    ("section", "reason"),
    [
        ({"preset": "panic"}, "no preset 'panic': give one of everyday"),
        ({"preset": "helbing", "step": 0.1}, "too long for the stiffness"),
    ],
)
def test_a_site_file_with_a_model_that_cannot_work_is_refused(tmp_path, section, reason):
    with pytest.raises(SiteError, match=reason):
        load_site(write_site(tmp_path, hall(), model=section))
