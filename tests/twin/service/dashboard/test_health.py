"""Dead sensors on the page of a real service."""

import time

from playwright.sync_api import expect
from shapely import box
from support.browser import reads, region
from support.live import live
from support.servers import eventually
from support.sites import feature, hall

PLAN = [*hall(), feature("coverage", box(0, 0, 30, 20))]
COUNTED = {"zones": [{"id": "annex"}], "doors": [{"id": "lift", "into": "annex"}]}


def send(client, seconds, *, camera):
    """The counter reports nobody five times a second, and the camera five walkers."""
    for step in range(round(5 * seconds)):
        client.post("/api/observations?source=gate", json={"door": "lift", "in": 0, "out": 0})
        if camera:
            walkers = {"ids": list("abcde"), "x": [3 + step / 5] * 5, "y": [3, 6, 9, 12, 15]}
            client.post("/api/observations?source=camera", json=walkers).raise_for_status()
        time.sleep(0.2)


def sensor_alerts(client):
    return [alert["id"] for alert in client.get("/api/alerts").json() if alert["kind"] == "sensor"]


def test_a_camera_stays_dead_across_a_restart_and_silence_everywhere_is_no_live_data(tmp_path, visit):
    with live(tmp_path, PLAN, state=tmp_path / "state", **COUNTED) as client:
        page = visit(client)
        send(client, 2, camera=True)
        expect(page.get_by_role("status")).to_have_text("Live")
        eventually(lambda: send(client, 0.4, camera=False) or sensor_alerts(client))
        opened = sensor_alerts(client)
        reads(region(page, "Alerts"), "camera has fallen silent")
    with live(tmp_path, PLAN, state=tmp_path / "state", **COUNTED) as client:
        page = visit(client)
        reads(page.get_by_role("list", name="Sources"), "camera silent for")
        reads(page.get_by_role("list", name="Sources"), "gate")
        reads(region(page, "Tools"), "camera has fallen silent")
        reads(region(page, "Alerts"), "camera has fallen silent")
        send(client, 1, camera=False)
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.get_by_role("status")).to_have_text("No live data")
        reads(page.get_by_role("list", name="Sources"), "gate silent for")
        assert sensor_alerts(client) == opened
