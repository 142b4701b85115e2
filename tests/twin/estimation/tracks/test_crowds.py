"""Many cameras and many people."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from shapely import box
from support.sites import feature, frame, hall, write_site

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.tracks import occluded
from crowdtwin.twin.estimation.tracks.association import fused, mutually_nearest
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex, codes_of
from crowdtwin.twin.site.reader import load_site

GAP = 0.2  # s
CAMERAS = 16
VIEW = 5  # m along the hall
LENGTH = CAMERAS * VIEW
WIDTH = 60


def site_with(folder, cameras, **keys):
    views = [
        feature("coverage", box(n * VIEW - 1, 0, (n + 1) * VIEW + 1, WIDTH), id=f"camera{n}") for n in cameras
    ]
    band = feature("zone", box(31, 0, 49, WIDTH), id="band")
    return load_site(write_site(folder, [*hall(LENGTH, WIDTH), band, *views], **keys))


def film(engine, cameras, seconds, *, until=30):
    """People fill the hall up to `until`, and walk east at 1.2 m/s. Yields how many are in the band."""
    x, y = np.mgrid[2:until:1.5, 2 : WIDTH - 1 : 1.5].reshape(2, -1)
    for tick in range(round(seconds / GAP)):
        for camera in cameras:
            now = (tick + camera / CAMERAS) * GAP
            rows = np.flatnonzero(abs(x + 1.2 * now - (camera + 0.5) * VIEW) < VIEW / 2 + 1)
            engine.submit(frame(now, rows, x[rows] + 1.2 * now, y[rows], source=f"camera{camera}"))
        engine.advance(microseconds(now))
        yield np.count_nonzero(abs(x + 1.2 * now - 40) < 9)


def test_cameras_that_are_out_of_step_hand_a_crowd_on_and_count_nobody_twice(tmp_path):
    engine = Engine(site_with(tmp_path, range(CAMERAS)))
    crowds = [engine.snapshot().people for _ in film(engine, range(CAMERAS), 7)][3:]
    assert len(crowds[0].key) == 19 * 38
    assert all(np.array_equal(people.key, crowds[0].key) and people.seen.all() for people in crowds)
    assert not crowds[-1].arrived[crowds[-1].x < 15].any()


def test_reading_between_ticks_changes_nothing(tmp_path):
    site = site_with(tmp_path, range(CAMERAS))
    read = Engine(site)
    unread = Engine(site)
    for _ in zip(film(read, range(6), 4), film(unread, range(6), 4), strict=True):
        read.snapshot()
    assert np.array_equal(read.snapshot().people.x, unread.snapshot().people.x)


@pytest.mark.parametrize("detail", ["full", "auto"])
def test_a_large_crowd_is_carried_into_an_unseen_band_at_either_detail(tmp_path, detail):
    cameras = [n for n in range(CAMERAS) if not 6 <= n < 10]
    engine = Engine(site_with(tmp_path, cameras, forecast={"detail": detail}))
    *_, truth = film(engine, cameras, 8)
    band = engine.snapshot().occupancy.value[engine.site.zone_ids.index("band")]
    assert truth > 200
    assert band == pytest.approx(truth, rel=0.15)


def test_the_few_who_were_out_of_sight_stay_when_the_crowd_grows_large(tmp_path):
    engine = Engine(site_with(tmp_path, [0, 1]))
    x, y = np.mgrid[1:5:0.4, 1:59:0.8].reshape(2, -1)
    for now in np.arange(50) * GAP:
        engine.submit(frame(now, *(([], [], []) if now > 1 else (["a"], [9.8 + now], [9])), source="camera1"))
        rows = np.arange(len(x) * (now > 4) * (now < 5))
        if now < 5:
            engine.submit(frame(now, rows, x[rows], y[rows], source="camera0"))
    engine.advance(microseconds(9))
    people = engine.snapshot().people
    assert len(people.key) == len(x) + 1
    assert people.presence[people.ids == "a"] > 0.8


def test_no_more_people_are_carried_than_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(occluded, "MAX_OCCLUDED", 50)
    engine = Engine(site_with(tmp_path, range(6)))
    list(film(engine, range(6), 1, until=8))
    engine.advance(microseconds(12))  # cameras heard for under a second get 10 s to go on
    assert len(engine.snapshot().people.key) == 50


@settings(max_examples=30, deadline=None)
@given(st.lists(st.text(st.characters(min_codepoint=1), max_size=40), unique=True), st.integers(0, 999))
def test_an_id_is_found_again_in_any_frame_of_its_own_source_alone(names, source):
    index = CodeIndex(codes_of(source, np.array(names, str)))
    wider = np.array([*names[::-1], "x" * 50])
    assert index.find(codes_of(source, wider)).tolist() == [*reversed(range(len(names))), UNKNOWN_ID]
    assert (index.find(codes_of(source + 1, wider)) == UNKNOWN_ID).all()


@settings(max_examples=30, deadline=None)
@given(st.integers(0, 999))
def test_mutually_nearest_points_are_those_that_all_distances_give(seed):
    first, second = np.random.default_rng(seed).uniform(0, 6, (2, 30, 2))
    apart = cdist(first, second)
    expected = (apart == apart.min(axis=0)) & (apart == apart.min(axis=1)[:, None]) & (apart < 0.7)
    assert sorted(zip(*mutually_nearest(first, second, 0.7), strict=True)) == [
        *zip(*expected.nonzero(), strict=True)
    ]


@settings(max_examples=30, deadline=None)
@given(st.integers(0, 999))
def test_no_person_gets_two_tracks_of_one_source_however_tight_the_crowd(seed):
    random = np.random.default_rng(seed)
    sources = random.integers(4, size=60)
    keys = np.arange(60)
    for _ in range(2):
        keys = fused(keys, sources, random.uniform(0, 3, (60, 2)))
    assert len(set(keys)) < 30
    assert len(set(zip(keys, sources, strict=True))) == 60


def test_cameras_that_fail_together_cost_a_tick_or_two_and_not_one_each(tmp_path):
    engine = Engine(site_with(tmp_path, range(CAMERAS)))
    ticks = 0
    list(film(engine, range(CAMERAS), 1, until=LENGTH - 2))
    while not all(source.silent for source in engine.snapshot().sources):
        engine.advance(engine.next_due)
        ticks += 1
    assert ticks < CAMERAS / 2


def test_codes_that_are_assigned_over_and_over_are_found_and_the_old_ones_are_not():
    random = np.random.default_rng(0)
    codes = codes_of(0, np.arange(20).astype(str))
    index = CodeIndex(codes)
    for step in range(200):
        rows = random.permutation(20)[:2]
        old = codes[rows]
        codes[rows] = old[::-1] if step % 3 else codes_of(step + 1, np.array(["a", "b"]))
        index.assign(rows, codes[rows])
        assert index.find(codes).tolist() == list(range(20))
        assert step % 3 or (index.find(old) == UNKNOWN_ID).all()
