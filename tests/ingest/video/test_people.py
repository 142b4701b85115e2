import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.films import GROUND, RATE, SCENERY, picture, project, scenery, three_walkers

from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import microseconds
from crowdtwin.ingest.video.camera import CameraPipeline, CameraPlacement
from crowdtwin.ingest.video.pictures import box_at
from crowdtwin.ingest.video.tracker import BoxTracker


def watch(scene, seconds):
    """The tracks at each tenth of a second; None where they are unknown."""
    camera = CameraPipeline("camera", CameraPlacement(ground=GROUND, is_on_plan=lambda x, y: np.isfinite(x)))
    seen = [camera.see(microseconds(n / RATE), scene(n / RATE))[0] for n in range(seconds * RATE)]
    return [one if isinstance(one, TrackFrame) else None for one in seen]


def assert_at(frame, places):
    assert len(frame.ids) == len(places)
    for x, y in places:
        assert np.hypot(frame.x - x, frame.y - y).min() < 0.5


@given(st.floats(-4, 4), st.floats(0, 12))
def test_the_floor_alone_tells_how_tall_a_person_looks(x, y):
    u, v = project(x, y)
    (box,) = box_at(GROUND, np.array([u]), np.array([v]))
    assert box[3] - box[1] == pytest.approx(v - project(x, y, 1.8)[1], rel=0.2)


def test_people_in_the_first_picture_are_placed_and_leave_no_ghosts():
    frames = watch(lambda t: picture(three_walkers(t)), 5)
    assert frames[0] is None
    for n in range(30, 50):
        assert_at(frames[n], three_walkers(n / RATE))
        assert set(frames[n].ids) == set(frames[30].ids)


def test_two_who_touch_are_two_and_stay_while_they_stand():
    def pair(t):
        return [(min(t, 3) - 3 + side, 3) for side in (0, 0.5)] if t else []

    assert_at(watch(lambda t: picture(pair(t)), 15)[-1], pair(15))


def test_people_who_cross_keep_their_ids():
    frames = watch(lambda t: picture([(t - 3, 4), (3 - t, 4.3)] if t else []), 5)
    before, after = (frame.ids[np.argsort(frame.x)].tolist() for frame in (frames[15], frames[-1]))
    assert len(before) == 2
    assert after == before[::-1]


@pytest.mark.parametrize("columns", [slice(None), slice(0, 60)], ids=["all over", "a patch"])
def test_a_change_of_light_adds_nobody(columns):
    dimmed = SCENERY.copy()
    dimmed[:, columns] = SCENERY[:, columns] * 0.6
    frames = watch(lambda t: picture(three_walkers(t) if t else [], dimmed if t > 2 else None), 4)
    assert all(len(frame.ids) <= 3 for frame in frames if frame)
    assert_at(frames[-1], three_walkers(3.9))


def test_another_scene_is_learned_afresh():
    other = scenery(5)
    frames = watch(lambda t: picture(three_walkers(t), other if t > 2 else None), 6)
    assert frames[25] is None
    assert_at(frames[-1], three_walkers(5.9))


def test_a_dense_crowd_is_unknown_rather_than_miscounted():
    crowd = np.random.default_rng(0).uniform([-6, 0], [6, 12], (300, 2))
    frames = watch(lambda t: picture(crowd + t / 3 if t > 1.5 else []), 3)
    assert len(frames[14].ids) == 0
    assert frames[17:] == [None] * 13


def test_a_camera_may_change_its_resolution():
    assert len(watch(lambda t: cv2.resize(SCENERY, (200, 100)) if t > 1 else SCENERY, 3)[-1].ids) == 0


@given(st.lists(st.lists(st.tuples(st.floats(0, 99), st.floats(0, 99), st.floats(1, 50)), max_size=6)))
def test_any_boxes_give_distinct_ids_and_finite_places(frames):
    tracker = BoxTracker()
    for rows in frames:
        found = np.reshape([(u, v, u + side, v + 2 * side, 1) for u, v, side in rows], (-1, 5))
        ids, boxes = tracker.follow(0.1, found)
        assert len(set(ids)) == len(boxes)
        assert np.isfinite(boxes).all()


def test_someone_who_stirs_now_and_then_stays_and_a_trolley_does_not(monkeypatch):
    monkeypatch.setattr("crowdtwin.ingest.video.background._PERSON_TIMEOUT", 9.0)

    def scene(t):
        come, sway = min(t, 2) - 2, 0.04 * (t // 4 % 2)
        return picture([(come - 1 + sway, 3), (come + 3, 3)] if t else [])

    frames = watch(scene, 18)
    assert_at(frames[80], [(-1, 3), (3, 3)])
    assert_at(frames[-1], [(-1, 3)])
