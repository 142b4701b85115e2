"""A camera that has been moved: when its alert opens, and when it ends."""

import re
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.sites import hall, write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.video.camera import CameraPipeline
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.camera_moves.view import SourceView
from crowdtwin.twin.estimation.tracks.kalman import TRACK
from crowdtwin.twin.service.actions import BODIES, submit_action
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.situation import AcceptView

CENTRE = 15 + 10j
ROUTES = np.array([(3 + 5j, 27 + 6j), (3 + 15j, 27 + 13j), (9 + 3j, 11 + 17j), (22 + 3j, 19 + 17j)])


def in_place(places):
    return places


def shifted(places):
    return places + 1.5 - 1j


def turned(places):
    return CENTRE + (places - CENTRE) * np.exp(1j * np.radians(10))


class Scene:
    """Two people a second on four routes, seen once a second."""

    def __init__(self, folder, **keys):
        self.folder, self.time, self.events = folder, 0, []
        self.site = load_site(write_site(folder, hall(), **keys))
        self.engine = Engine(self.site)
        rng, self.enters = np.random.default_rng(0), np.arange(-40, 2000) / 2
        ends = rng.permuted(ROUTES[rng.integers(4, size=len(self.enters))], axis=1)
        ends += rng.normal(0, 0.35, (len(ends), 4)).view(complex)
        self._start, self._way = ends[:, 0], ends[:, 1] - ends[:, 0]
        self._seconds = abs(self._way) / rng.normal(1.3, 0.15, len(ends))

    def play(self, seconds, view=in_place):
        for _ in range(seconds):
            share = (self.time - self.enters) / self._seconds
            seen = np.flatnonzero((share >= 0) & (share <= 1))
            places = view((self._start + self._way * share)[seen])
            ids = seen.astype(str)[: len(places)]
            time = self.time * 10**6
            self.take(
                TrackFrame(source="north", time=time, received=time, ids=ids, x=places.real, y=places.imag)
            )
            self.time += 1

    def take(self, *items):
        for item in items:
            self.engine.submit(item)
        self.events += self.engine.advance(items[-1].received)

    def restart(self, **keys):
        self.engine.memory().save(self.folder / "memory.npz")
        self.site = load_site(write_site(self.folder, hall(), **keys)) if keys else self.site
        self.engine = Engine(self.site, Memory.load(self.folder / "memory.npz"))

    @property
    def open(self):
        return [alert.message for alert in self.engine.snapshot().alerts if "been moved" in alert.message]

    @property
    def opened(self):
        return [event.kind for event in self.events if event.state == "open"]


@pytest.mark.parametrize(
    ("move", "how"), [(shifted, "by about 1.8 m"), (turned, "turned by about (9|10|11)°")]
)
def test_a_knock_is_named_within_seconds_and_ends_when_it_is_put_back(tmp_path, move, how):
    scene = Scene(tmp_path)
    scene.play(15)
    scene.play(6, move)
    (message,) = scene.open
    assert re.match(rf"Camera north has been moved \({how}\): put it back", message)
    scene.restart()
    scene.play(90, move)
    assert scene.open
    scene.play(30)
    assert not scene.open
    assert scene.opened == ["sensor"]


@pytest.mark.parametrize("move", [shifted, turned])
def test_a_move_while_nobody_was_in_view_is_found_from_the_traffic_and_so_is_its_end(tmp_path, move):
    scene = Scene(tmp_path)
    scene.play(220)
    scene.play(20, lambda places: places[:0])
    scene.restart()
    scene.play(75, move)
    assert scene.open
    scene.play(20, lambda places: places[:0])
    scene.play(120)
    assert not scene.open
    assert scene.opened == ["sensor"]


def test_an_accepted_view_ends_the_alert_and_is_learned(tmp_path):
    scene = Scene(tmp_path)
    scene.play(330)
    scene.play(20, turned)
    scene.take(AcceptView(source="north", received=scene.time * 10**6))
    scene.play(400, turned)
    assert not scene.open
    assert scene.opened == ["sensor"]


def test_a_window_that_waits_its_turn_holds_only_the_latest_walkers():
    view, tracks = SourceView(), np.zeros(60, TRACK)
    tracks["code"] = np.arange(60)
    for second in range(0, 601, 2):
        tracks["x"] = second
        view.sample(second * 10**6, tracks, np.arange(60))
    view.judge_window()
    assert set(view.pattern.walkers.place.real) == set(range(570, 601, 2))


def test_a_crowd_that_flees_one_way_is_no_moved_camera(tmp_path):
    scene = Scene(tmp_path)
    scene.play(15)
    scene.play(4, lambda places: places + 2.0 * (scene.time - 14))
    scene.play(8, lambda places: places + 8.0)
    assert "sensor" not in scene.opened


def test_frames_that_come_late_are_no_moved_camera(tmp_path):
    scene = Scene(tmp_path)
    scene.play(15)
    scene.enters = scene.enters - 1
    scene.play(10)
    assert "sensor" not in scene.opened


class Video(Scene):
    """A still of boxes, and someone who crosses it."""

    def __init__(self, folder):
        super().__init__(folder, cameras=[{"id": "north"}])
        self.camera, rng = CameraPipeline("north"), np.random.default_rng(0)
        self._still = np.full((240, 900, 3), 120, np.uint8)
        for x, y, width, height, grey in rng.integers(0, [900, 240, 70, 70, 255], (120, 5)).tolist():
            cv2.rectangle(self._still, (x, y), (x + width, y + height), (grey,) * 3, -1)

    def play(self, seconds, pan=0, light=1.0):
        for _ in range(seconds):
            picture = (self._still[:, pan : pan + 320] * light).astype(np.uint8)
            picture[100:160, self.time * 20 % 300 :][:, :20] = 0
            self.take(*self.camera.see(self.time * 10**6, picture))
            self.time += 1


@pytest.mark.parametrize("pan", [12, 500], ids=["a little", "to another scene"])
def test_a_turned_video_camera_alerts_across_a_restart_until_it_is_put_back(tmp_path, pan):
    video = Video(tmp_path)
    video.play(15)
    video.play(15, pan)
    assert video.open
    video.restart()
    video.play(90, pan)
    assert video.open
    video.play(40)
    assert not video.open
    assert video.opened == ["sensor"]


def test_lights_that_dim_or_go_out_are_no_move(tmp_path):
    video = Video(tmp_path)
    for light in (1, 0.4, 0, 1):
        video.play(15, light=light)
        assert not video.open


def test_new_ground_points_end_the_alert(tmp_path):
    video = Video(tmp_path)
    video.play(15)
    video.play(15, 30)
    assert video.open
    points = [[0, 0, 0, 20], [320, 0, 30, 20], [320, 240, 30, 0], [0, 240, 0, 0]]
    video.restart(cameras=[{"id": "north", "ground_points": points}])
    video.play(90, 30)
    assert not video.open


def test_only_a_camera_that_has_been_moved_can_be_accepted(tmp_path):
    scene = Scene(tmp_path)
    scene.play(15)
    driver = SimpleNamespace(site=scene.site, current=scene.engine.snapshot, clock=lambda: scene.engine.now)
    pipeline = SimpleNamespace(driver=driver, act=lambda action, logged: scene.take(action))
    body = BODIES["accept-view"](source="north")
    with pytest.raises(InputError, match=r"no camera .north. is known to have been moved"):
        submit_action(pipeline, "accept-view", body, via="test")
    scene.play(6, shifted)
    submit_action(pipeline, "accept-view", body, via="test")
    scene.play(30, shifted)
    assert [event.state for event in scene.events] == ["open", "close"]
