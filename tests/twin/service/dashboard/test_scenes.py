import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.dashboard import Stage, alert, two_storeys
from support.plan import believe, fields_round, moments, read_points, walk
from support.sites import feature, hall, write_site

from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.service.dashboard.overlays import FORCES, describe_coverage, write_forces
from crowdtwin.twin.service.dashboard.people import PERSON, PeopleWriter, PersonActivity
from crowdtwin.twin.service.dashboard.scenes import PAST, Scenes, TimeBuffer
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.plan_view import CoverageState, DwellTimes


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return two_storeys(tmp_path_factory.mktemp("site"))


def people_of(stage):
    snapshot = stage.snapshot
    return read_points(
        PeopleWriter(stage.site.space).present(snapshot.people, snapshot.plan_view.stays), PERSON
    )


@given(st.lists(st.tuples(st.floats(0, 30), st.floats(0, 20), st.integers(0, 1), st.booleans()), max_size=20))
def test_people_keep_their_places_to_a_millimetre(site, people):
    x, y, storey, seen = np.array(people).reshape(-1, 4).T
    stage = Stage(site)
    stage.place(x, y, storey=storey, seen=seen > 0)
    rows, places, _ = people_of(stage)
    np.testing.assert_allclose(places, np.column_stack([x, y]), atol=1e-3)
    assert (rows["storey"] == storey).all()
    assert ((rows["presence"] == 255) == seen).all()


def test_what_people_are_doing_follows_from_their_speed_their_place_and_their_stay(tmp_path):
    desk = feature("service", shapely.LineString([(20, 2), (20, 8)]), id="desk")
    stage = Stage(load_site(write_site(tmp_path, [*hall(), desk])))
    cases = [  # x, speed, seconds in one spot
        (5, 1.3, 0, PersonActivity.WALKING),
        (5, 3.0, 0, PersonActivity.RUNNING),
        (5, 0.1, 4, PersonActivity.STANDING),
        (5, 0.1, 60, PersonActivity.WAITING),
        (5, 1.3, 60, PersonActivity.WALKING),
        (21, 0.1, 60, PersonActivity.QUEUEING),
        (21, 1.3, 0, PersonActivity.WALKING),
    ]
    x, speed, stayed, doing = np.array(cases).T
    stage.place(x, 0 * x + 5)
    walk(stage, speed)
    people = stage.snapshot.people
    believe(stage, stays=DwellTimes(people.key, people.time / SECOND - stayed))
    assert people_of(stage)[0]["doing"].tolist() == doing.tolist()


def test_forces_are_sent_where_people_are_and_saturate(site):
    fields = fields_round(site, 10.5, 4.5, predicted=(1, -0.5), observed=(99, -99), radius=0.5)
    rows, places, apart = read_points(write_forces(fields, site.space.plane), FORCES)
    np.testing.assert_allclose(places, [(10.5, 4.5)], atol=1e-3)
    assert (rows["predicted"].tolist(), rows["observed"].tolist(), apart) == ([[20, -10]], [[127, -127]], 1)


def test_a_large_field_is_thinned_evenly(tmp_path):
    site = load_site(write_site(tmp_path, hall(150, 150)))
    fields = fields_round(site, 75, 75, predicted=1, observed=1, radius=70)
    rows, _, apart = read_points(write_forces(fields, site.space.plane), FORCES)
    assert (apart, len(rows)) == (2, pytest.approx(fields.density.sum() / 4, rel=0.02))


@given(arrays(bool, (4, 12)))
def test_the_paths_of_learned_cells_cover_just_those_cells(cells):
    view = CoverageState(owners=(), live=frozenset(), live_cells=cells, lost_cells=~cells)
    covered = np.zeros_like(cells)
    for storey, path in enumerate(describe_coverage(view, Plane(("0", "1"), -3, 20, 6, 4))["live"]):
        for box in path.split("M")[1:]:
            x, y, length = map(int, box.split("v")[0].replace("h", ",").split(","))
            covered[-y - 20, 6 * storey + x + 3 :][:length] = True
    assert (covered == cells).all()


@given(st.lists(st.tuples(st.integers(0, 8 * SECOND), st.integers(0, 400)), max_size=60))
def test_the_recent_past_stays_within_its_span_and_its_room(steps):
    recent, time = TimeBuffer(span=30 * SECOND, max_bytes=1000), 0
    for wait, size in steps:
        time += wait
        if recent.is_due(time):
            recent.add(time, (time, size), size)
        recent.forget(time)
        kept = {item for moment in range(0, time + SECOND, SECOND) for item in recent.since(moment, 99)}
        assert sum(size for _, size in kept) == recent.size <= 1000
        assert all(time - 30 * SECOND <= then for then, _ in kept)
        assert recent.since(time, 1)


def test_the_past_has_each_seconds_people_alerts_and_forces_for_five_minutes(site):
    stage, scenes = Stage(site), Scenes(site.space)
    fields = fields_round(site, 3, 4, predicted=1, observed=0)
    for tick in range(800):
        time = tick * SECOND // 2
        stage.place([tick / 40], [4])
        believe(stage, fields=replace(fields, time=time))
        list(scenes.take(replace(stage.snapshot, time=time, alerts=(alert("stall"),) * (tick == 400))))

    first, second, *_ = moments(scenes.past(200 * SECOND + 1, ()))
    assert read_points(first["people"], PERSON)[1][0] == pytest.approx((10, 4), abs=1e-3)
    assert [len(json.loads(moment["then"])["alerts"]) for moment in (first, second)] == [1, 0]
    assert set(moments(scenes.past(200 * SECOND, ["forces"]))[0]) - set(first) == {"forces"}
    assert scenes.past(time - PAST, ())
    assert not scenes.past(time - PAST - 5 * SECOND, ())
