from dataclasses import fields, replace

import numpy as np
import pytest
from shapely import LineString, box
from support.sites import feature, hall
from support.walks import ObservedSite, procession, walk

from crowdtwin.sim.doors import Passage
from crowdtwin.twin.state.figures import Basis

YARD = [
    feature("floor", box(0, 0, 30, 30)),
    feature("zone", box(10, 18, 20, 30), id="north"),
    feature("zone", box(18, 10, 30, 20), id="east"),
    feature("zone", box(10, 0, 20, 12), id="south"),
]
TURN_NORTH, TURN_SOUTH = ((1, 15), (15, 15), (15, 29)), ((1, 15), (15, 15), (15, 1))


@pytest.fixture(scope="module")
def turning(tmp_path_factory):
    return ObservedSite(tmp_path_factory.mktemp("yard"), YARD, procession(*TURN_NORTH, until=300)).until(160)


def test_a_turn_is_learned_on_a_plan_without_doors(turning):
    occupancy = turning.outlook(8, 60).occupancy
    assert occupancy.value == pytest.approx(np.array([turning.truth(8), turning.truth(60)]), abs=1)
    assert occupancy.high[:, 1:].max() <= 1


def test_paths_take_the_turn_and_stay_where_they_leave(turning):
    paths = turning.outlook(4, 12, 40, paths=True).paths
    truth = np.array([turning.places(paths.ids.astype(int), turning.now + ahead) for ahead in (4, 12, 40)])
    assert abs(paths.x + 1j * paths.y - truth).mean(axis=1).max() < 0.8


def test_with_nothing_learned_people_keep_walking_to_the_edge(tmp_path):
    observed = ObservedSite(tmp_path, YARD, [walk(-1, (1, 15), (29, 15))]).until(2.4)
    outlook = observed.outlook(4, 16, 40, paths=True)
    assert outlook.occupancy.value[:, 1].tolist() == [0, 1, 0]
    assert outlook.paths.x[:, 0] == pytest.approx([10.25, 25.25, 30], abs=1)
    assert outlook.time_to_clear.value == pytest.approx(20, abs=2)


def test_a_place_where_people_linger_is_learned(tmp_path):
    walks = procession((1, 15), (24, 15), (29, 15), until=400, every=8, pause=40)
    observed = ObservedSite(tmp_path, YARD, walks).until(260)
    assert observed.outlook(20, 60).occupancy.value[:, 1] == pytest.approx(
        [observed.truth(20)[1], observed.truth(60)[1]], abs=1.5
    )


def test_people_do_not_pile_up_for_ever_where_nobody_has_left_yet(tmp_path):
    walks = procession((0.6, 10), (20, 10), (29.4, 10), until=60, pause=900)
    waiting = ObservedSite(tmp_path, hall(), walks).until(56).outlook(600).occupancy.value[0, 1]
    assert 30 < waiting < 170  # of the 300 who will have come


def test_a_trail_crosses_a_blind_band_under_a_new_key(tmp_path):
    def view(people):
        x = observed.site.space.plane.to_plan(people.x, people.y)[0]
        in_band, key = (x > 12) & (x < 18), people.key + 1000 * (x >= 18)
        order = key.argsort()
        columns = {f.name: getattr(people, f.name)[order] for f in fields(people) if f.name != "time"}
        return replace(people, **columns | {"key": key[order], "seen": ~in_band[order]})

    observed = ObservedSite(tmp_path, hall(), procession((0.6, 10), (29.4, 10), until=200), view=view)
    observed.until(160)
    assert observed.outlook(40).flows["east"].value[0] == pytest.approx([0, 20], abs=3)
    assert not observed.outlook(
        60, doors={"west": Passage.OUT_ONLY, "east": Passage.OUT_ONLY}
    ).occupancy.high.any()


def test_a_change_of_route_is_followed(tmp_path):
    walks = procession(*TURN_NORTH, until=300) + procession(*TURN_SOUTH, start=301, until=700)
    north, _, south = ObservedSite(tmp_path, YARD, walks).until(600).outlook(30).occupancy.value[0]
    assert south >= 3 * max(north, 1)


def test_flows_count_doors_and_lines_by_direction(tmp_path):
    features = [*hall(), feature("line", LineString([(15, 0), (15, 20)]), id="middle")]
    observed = ObservedSite(tmp_path, features, procession((0.6, 10), (29.4, 10), until=200)).until(160)
    flows = {name: figures.value[0] for name, figures in observed.outlook(40).flows.items()}
    assert flows["west"] == pytest.approx([20, 0], abs=3)
    assert flows["east"] == pytest.approx([0, 20], abs=3)
    assert flows["middle"] == pytest.approx([0, 20], abs=3)  # from its left to its right


def test_people_out_of_sight_count_by_their_presence(tmp_path):
    standing = [walk(-1, (2 + index, 5), (2 + index, 5), pause=99) for index in range(12)]
    observed = ObservedSite(tmp_path, hall(), standing).until(2)
    observed.people = replace(observed.people, seen=np.zeros(12, bool), presence=np.full(12, 0.25))
    outlook = observed.outlook(5, paths=True)
    assert outlook.occupancy.value.tolist() == [[3, 0]]
    assert len(outlook.paths.ids) == 0


def test_paths_of_people_on_a_collision_course_are_kept_apart(tmp_path):
    walks = [walk(-4, (0, 15), (30, 15)), walk(-4, (30, 15), (0, 15))]
    paths = ObservedSite(tmp_path, YARD, walks).until(4).outlook(*np.arange(3.6, 5.2, 0.1), paths=True).paths
    assert np.hypot(np.diff(paths.x), np.diff(paths.y)).min() > 0.3


@pytest.mark.parametrize("model", ["evacuation", "helbing", {"repulsion": 12}])
def test_a_stiffer_model_forecasts_at_a_step_that_it_can_take(tmp_path, model):
    observed = ObservedSite(tmp_path, hall(), [walk(-1, (2, 10), (29, 10))], model=model).until(2.4)
    assert observed.outlook(2, 12).occupancy.value.tolist() == [[1, 0], [0, 1]]


def test_an_empty_site_stays_empty(tmp_path):
    outlook = ObservedSite(tmp_path, hall(), []).until(2).outlook(5, 300, paths=True)
    assert not outlook.occupancy.high.any()
    assert outlook.paths.x.shape == (2, 0)


def test_the_outlook_is_unknown_beyond_a_quarter_of_an_hour(turning):
    assert turning.outlook(900, 901).occupancy.basis[:, 0].tolist() == [Basis.INFERRED, Basis.UNKNOWN]
    far = turning.outlook(3600, paths=True)
    assert (far.occupancy.basis == Basis.UNKNOWN).all()
    assert np.isfinite(far.paths.x).all()


def _numbers(outlook):
    figures = (outlook.occupancy, outlook.peak_density)
    return [outlook.paths.x.tolist(), *([f.value.tolist(), f.low.tolist(), f.high.tolist()] for f in figures)]


def test_threads_do_not_change_a_forecast(turning):
    job = turning.job(10, 100, paths=True)
    assert _numbers(job(1)) == _numbers(job(3))


def test_forecasts_and_learning_leave_each_other_alone(tmp_path):
    busy, idle = (ObservedSite(tmp_path, YARD, procession(*TURN_NORTH, until=90)) for _ in range(2))
    job = busy.until(30).job(10, paths=True)
    before = _numbers(job(1))
    later = [_numbers(observed.until(60).outlook(10, paths=True)) for observed in (busy, idle)]
    assert later[0] == later[1]
    assert _numbers(job(1)) == before


def test_a_group_takes_one_way_where_strangers_part(tmp_path):
    walks = [
        *procession((1, 15), (15, 15), (15, 29), until=120, every=4),
        *procession((1, 15), (15, 15), (15, 1), start=3, until=120, every=4),
        *(walk(140, (1, y), (29, y)) for y in (14.7, 15.3)),
    ]
    observed = ObservedSite(tmp_path, [feature("floor", box(0, 0, 30, 30))], walks).until(146)

    def apart(group):
        job = observed.job(12)
        people = replace(job.current.people, group=np.full(2, group))
        end = replace(job, current=replace(job.current, people=people), wants_playback=True)(1).playback[-1]
        return abs(np.diff((end.x + 1j * end.y)[end.slot < 2].reshape(-1, 2)))

    assert apart(group=7).max() < 2
    assert apart(group=-1).max() > 8
