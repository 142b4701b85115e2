"""Counters, tracking sensors and cameras, set up in a real browser."""

import re
import time

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from shapely import LineString, box
from support.films import HEIGHT, RATE, WIDTH, RtspCamera, picture, project, write_video
from support.live import counts, live
from support.payloads import totals_uplink, xovis_frame, xovis_interval
from support.servers import Mosquitto, MqttClient, eventually
from support.setting_up import setting_up, site_file
from support.sites import feature

from crowdtwin.ingest.homography import Homography

HALL = [
    feature("floor", box(0, 0, 30, 20)),
    feature("zone", box(0, 0, 30, 20), id="hall"),
    feature("door", LineString([(0, 8), (0, 12)]), id="main", into="hall"),
]
SPOTS = [(-4, 0), (4, 0), (6, 12), (-6, 12), (0, 3), (2, 8), (-3, 6)]  # of the floor, from before the camera
CAMERA = np.array([15, 4])  # where that is on the plan


def test_a_counter_is_heard_on_the_topic_that_the_page_gives(browser, tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        live(tmp_path / "site", mqtt=broker.settings) as client,
        setting_up(browser, client.base_url) as user,
        MqttClient(broker.port) as counter,
    ):
        user.pick("main")
        user.fill("Name", "east/west #1")
        expect(user.side).to_contain_text("Save, and the twin starts to listen")
        user.save()
        expect(user.side).to_contain_text(f"MQTT topic on 127.0.0.1:{broker.port}")
        _, topic, message = user.side.locator("figure code").all_inner_texts()
        eventually(lambda: client.get("/api/links").json()[0]["up"])
        counter.send(topic, message)
        expect(user.side).to_contain_text(re.compile(r"Heard \d+ s ago: 3 in, 1 out"))


def test_a_makers_counter_is_attached_and_tells_the_name_of_its_line(browser, tmp_path):
    with live(tmp_path) as client, setting_up(browser, client.base_url) as user:
        user.pick("main")
        user.choose("Or use a maker's own format", "Xovis")
        user.save()
        address, now = user.side.locator("figure code").inner_text(), time.time()
        client.post(address, content=xovis_interval(now - 120, now - 60, 1, 1, line="Main door"))
        user.button("Use its line “Main door”").click()
        user.page.get_by_label("Its “in” is this door's “out”").check()
        user.save()
        client.post(address, content=xovis_interval(now - 60, now, 4, 11, line="Main door"))
        expect(user.side).to_contain_text("11 in, 4 out")
        source = {"id": "xovis-1", "format": "xovis", "doors": {"Main door": "main"}, "invert": True}
        assert site_file(tmp_path)["sources"] == [source]
        user.button("Detach").click()
        user.choose("Or use a maker's own format", "Milesight over LoRaWAN")
        user.save()
        expect(user.side).to_contain_text("Nothing heard yet")
        expect(user.side).not_to_contain_text("11 in")
        client.post(user.side.locator("figure code").inner_text(), content=totals_uplink(64, 32))
        expect(user.side).to_contain_text(re.compile(r"64 in, 32 out in all.*only a baseline"))
        user.button("Delete").click()
        user.save()
    assert "sources" not in site_file(tmp_path)


def test_a_tracking_sensor_is_placed_by_its_live_tracks(browser, tmp_path):
    plan = [*HALL, feature("zone", box(8, 7, 10, 9), id="desk")]
    with live(tmp_path, plan) as client, setting_up(browser, client.base_url) as user:
        user.choose("Add a camera or tracking sensor", "Tracking sensor: Xovis")
        user.save()
        address, person, at = (
            user.side.locator("figure code").inner_text(),
            user.page.locator(".person"),
            user.on_plan,
        )

        def report():
            return client.post(
                address, content=xovis_frame(time.time(), [(7, "PERSON", 3 + time.time() % 0.01, 1)])
            )

        def is_shown_at(point):
            report()
            shown = person.count() and person.bounding_box()
            return shown and (shown["x"] + 5, shown["y"] + 5) == pytest.approx(at(point), abs=4)

        eventually(lambda: is_shown_at((18, 11)))
        user.drag(at((18, 11)), at((11, 6)))
        turning = user.page.locator(".turning").bounding_box()
        user.drag((turning["x"] + 17, turning["y"] + 17), at((8.05, 12)))
        eventually(lambda: is_shown_at((7, 8)))
        user.page.get_by_label("Mirror").check()
        eventually(lambda: is_shown_at((9, 8)))
        user.button("Draw what it sees").click()
        user.drag(at((4, 2)), at((14, 14)))
        user.save()
        eventually(lambda: report() and counts(client)["desk"] == pytest.approx(1, abs=0.2))
    (source,) = site_file(tmp_path)["sources"]
    assert source["place"] == pytest.approx({"x": 8, "y": 5, "turn": 90, "mirror": True}, abs=0.05)


def test_tracks_far_off_are_fetched_and_turn_on_the_spot(browser, tmp_path):
    sources = [{"id": "far", "format": "xovis", "place": {"x": 1}}]
    with live(tmp_path, HALL, sources=sources) as client, setting_up(browser, client.base_url) as user:

        def shown_at():
            client.post("/api/push/far", content=xovis_frame(time.time(), [(7, "PERSON", 70, 60)]))
            box = user.page.locator(".person").count() and user.page.locator(".person").bounding_box()
            return box and (box["x"] + 5, box["y"] + 5)

        user.pick("far")
        eventually(shown_at)
        user.button("Bring them onto the plan").click()
        user.fill("Turn, °", "90")
        user.page.get_by_label("Mirror").check()
        expect(user.page.locator(".turning")).to_be_in_viewport()
        assert eventually(shown_at) == pytest.approx(user.on_plan((15, 10)), abs=4)


def match(user, spots, slip=(0, 0)):
    for spot in spots:
        user.click(user.on_still(project(*spot), (WIDTH, HEIGHT)), user.on_plan(CAMERA + spot + slip))


def miss_of(entry, scale=(1, 1)):
    """Metres by which a spot that was not matched is put wrong."""
    found = Homography.fit(entry["ground_points"]).to_floor(*np.divide(project(3, 4), scale))
    return np.hypot(*(found - (CAMERA + np.array([3, 4]))))


def test_a_camera_is_calibrated_on_a_loaded_still_and_a_slip_is_named(browser, tmp_path):
    cv2.imwrite(tmp_path / "still.png", picture([]))
    with live(tmp_path, HALL) as client, setting_up(browser, client.base_url) as user:
        verdict = user.side.get_by_role("status")
        user.choose("Add a camera or tracking sensor", "Camera: Meraki")
        user.page.get_by_label("Load a still").set_input_files(tmp_path / "still.png")
        match(user, SPOTS[:4])
        expect(verdict).to_contain_text("four points always fit exactly")
        match(user, SPOTS[4:6])
        expect(verdict).to_contain_text(re.compile(r"Error 0\.[01]\d m"))
        match(user, SPOTS[6:], slip=(0, 2.5))
        expect(verdict).to_contain_text(re.compile(r"Point 7 lies 2\.\d m from"))
        user.drag(user.on_plan(CAMERA + SPOTS[6] + (0, 2.5)), user.on_plan(CAMERA + SPOTS[6]))
        expect(verdict).to_contain_text(re.compile(r"Error 0\.[01]\d m"))
        user.save()
    assert miss_of(site_file(tmp_path)["sources"][0], (WIDTH, HEIGHT)) < 0.15


def test_points_follow_a_stream_width_that_is_typed_after_them(browser, tmp_path):
    cv2.imwrite(tmp_path / "still.png", picture([]))
    with live(tmp_path, HALL) as client, setting_up(browser, client.base_url) as user:
        user.choose("Add a camera or tracking sensor", "Camera: Frigate")
        user.page.get_by_label("Load a still").set_input_files(tmp_path / "still.png")
        match(user, SPOTS[:3])
        user.fill("Stream width, px", str(4 * WIDTH))
        match(user, SPOTS[3:6])
        user.fill("Stream width, px", str(2 * WIDTH))
        user.save()
        saved = site_file(tmp_path)
        # Saved points are in the stream's pixels already, so its width only shows them where they belong.
        user.page.reload()
        user.pick("camera-1")
        user.button("Match points on a still").click()
        user.page.get_by_label("Load a still").set_input_files(tmp_path / "still.png")
        user.fill("Stream width, px", str(2 * WIDTH))
        expect(user.button("Rescale the saved points too")).to_be_visible()
        user.save()
    assert site_file(tmp_path) == saved
    assert miss_of(saved["sources"][0], 0.5) < 0.15


def test_a_live_camera_gives_the_still(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDTWIN_CAMERA_PASSWORD", RtspCamera.password)
    video = write_video(tmp_path / "loop.avi", [picture([])] * 2 * RATE)
    with (
        RtspCamera(tmp_path, video) as camera,
        live(tmp_path / "site", HALL, cameras=[{"id": "north", "url": camera.url}]) as client,
        setting_up(browser, client.base_url) as user,
    ):
        assert "rtsp" not in client.get("/api/setup/site").text
        eventually(lambda: client.get("/api/setup/still?camera=north").is_success)
        user.pick("north")
        user.button("Match points on a still").click()
        match(user, SPOTS[:6])
        user.save()
    (entry,) = site_file(tmp_path / "site")["cameras"]
    assert entry["url"] == camera.url
    assert miss_of(entry) < 0.15
