"""A page that stays open as the hours pass, and alerts from long ago."""

import re
from datetime import datetime

import numpy as np
import pytest
from playwright.sync_api import expect
from support.browser import DESK, WALL, button, open_page, reads, zone
from support.clocks import SystemClock
from support.live import counts, live
from support.plan import opacity_at
from support.servers import eventually
from support.sites import hall, write_site

from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.replay.viewer import ReplayService, ViewerOptions

# Keeps the labels that each canvas has drawn since it was last cleared, with their places.
_KEEP_LABELS = """
const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
Object.assign(CanvasRenderingContext2D.prototype, {
  clearRect(...area) { this.canvas.labels = []; clearRect.apply(this, area); },
  fillText(text, x, y) { this.canvas.labels?.push([String(text), x]); fillText.call(this, text, x, y); },
});
"""


@pytest.fixture
def clock(monkeypatch):
    return SystemClock(monkeypatch)


def time_labels(page):
    """Those of the whole site's chart, with their pixels from the left."""
    labels = page.locator(".whole canvas").evaluate("(canvas) => canvas.labels ?? []")
    return {text: x for text, x in labels if not text.replace(",", "").isdecimal()}


def recall(page, kind):
    button(page, "History").click()
    button(page.get_by_role("dialog", name="Alert history"), kind).click()


def test_a_page_stays_right_through_midnight_after_the_clocks_have_changed(tmp_path, browser, enter, clock):
    def go_to(time):
        clock.skip(datetime.fromisoformat(time).timestamp() - clock.true())

    go_to("2027-03-28T23:55+02:00")  # that day had 23 hours
    client = enter(live(tmp_path, timezone="Europe/Vienna"))
    client.post("/api/actions/head-count", json={"zone": "hall", "count": 30})
    client.post("/api/actions/test-alert", json={"zone": "hall"})
    page = enter(open_page(browser, str(client.base_url), WALL, timezone_id="Asia/Tokyo"))
    page.evaluate(f"() => {{ {_KEEP_LABELS} }}")
    header = page.get_by_role("banner")
    reads(header, "28 Mar 2027 23:5")
    before = eventually(lambda: time_labels(page))
    assert {"06:00", "21:00", "Mon 29"} <= before.keys()

    go_to("2027-03-29T00:00:05+02:00")
    client.post("/api/observations", json={"door": "main", "in": 0, "out": 0})
    reads(header, "29 Mar 2027 00:0")
    expect(header.get_by_role("status")).to_have_text("Live")
    reads(zone(page, "hall"), "30 of 100")
    reads(page.locator(".ended li"), "Sun 23:55")
    button(page, "History").click()
    history = page.get_by_role("dialog", name="Alert history")
    reads(history, "28 Mar 2027 23:55")
    history.get_by_label("To", exact=True).fill("2027-03-27")
    reads(history, "No alert matches.")
    page.keyboard.press("Escape")

    # The chart's highest value stays, and its labels must move all the same: by 3 h, here.
    go_to("2027-03-29T02:55+02:00")
    moved = before["Mon 29"] - 3 / 48 * page.locator(".whole .u-over").bounding_box()["width"]
    eventually(lambda: abs(time_labels(page).get("Mon 29", 0) - moved) < 5)
    button(page, "7 d").click()
    eventually(lambda: {"Tue 23", "Sat 27", "Sun 28", "Mon 29"} <= time_labels(page).keys())


def test_an_old_alert_on_a_plan_shows_its_stored_density_and_counts(tmp_path, browser, enter, clock):
    client = enter(live(tmp_path, hall(), zones=[{"id": "left", "capacity": 20}]))
    x, y = np.mgrid[5:10, 8:14].reshape(2, -1).tolist()

    def film(people):
        rows = [{"time": clock.true(), "id": n, "x": x[n], "y": y[n]} for n in range(people)]
        client.post("/api/observations", json=rows).raise_for_status()

    def frames():
        alerts = client.get("/api/alerts", params={"kind": "capacity"}).json()
        return [row for one in alerts for row in client.get(f"/api/alerts/{one['id']}/review").json()]

    clock.skip(-clock.true() % 10)
    began = clock.true()
    eventually(lambda: film(30) or clock.skip(0.2) or (clock.true() > began + 22 and len(frames()) > 2))
    (alert,) = (one for one in client.get("/api/alerts").json() if one["kind"] == "capacity")
    client.post("/api/actions/mark-false", json={"alert": alert["id"]})
    clock.skip(3 * 86_400)
    eventually(lambda: counts(client)["left"] is None)

    page = enter(open_page(browser, str(client.base_url), DESK, reduced_motion="reduce"))
    recall(page, "Capacity")
    reads(page.locator(".not-now"), "3 d ago")
    page.get_by_role("slider", name="Time shown").fill("600")
    reads(zone(page, "left"), "30 of 20 over capacity earlier")
    expect(page.get_by_text("Only the density round the alert is kept")).to_be_visible()
    assert float(page.locator(".peak").inner_text().split()[0]) == pytest.approx(1, abs=0.25)
    assert (opacity_at(page, "density", 7, 10) > 0, opacity_at(page, "density", 25, 10)) == (True, 0)
    reads(page.locator(".label.of-zone").first, "left 30")
    reads(page.locator(".ended .selected"), "over its capacity of 20")
    button(page, "Back to live").click()
    reads(zone(page, "left"), "– of 20 unknown")


def test_an_alert_in_a_replay_of_counters_is_shown_at_its_worst(tmp_path, enter, visit):
    site = load_site(write_site(tmp_path, zones=[{"id": "room", "capacity": 20}, {"id": "annex"}]))
    peaks = {20: 25, 21: 44, 22: 30}
    rows = (f"{60 * n},room,{peaks.get(n, 5)}\n{60 * n},annex,{n % 50}\n" for n in range(120))
    (tmp_path / "levels.csv").write_text("time,zone,count\n" + "".join(rows))
    options = ViewerOptions(port=0, speed=100_000, forecast=False)
    viewer = enter(ReplayService(site, [tmp_path / "levels.csv"], options))
    viewer.wait_for_end()
    page = visit(viewer.url)
    recall(page, "Capacity")
    reads(zone(page, "room"), "44 of 20 over capacity earlier")
    reads(zone(page, "annex"), "21 earlier")
    expect(page.locator(".time-shown")).to_have_text(re.compile("00:21:"))
    drawn = page.locator(".whole canvas").evaluate("(canvas) => canvas.toDataURL()")
    page.emulate_media(color_scheme="dark")  # nothing else changes once a replay has ended
    eventually(lambda: page.locator(".whole canvas").evaluate("(canvas) => canvas.toDataURL()") != drawn)
    page.locator(".ended .row").click()
    reads(zone(page, "room"), "5 of 20")

    page.goto(f"{viewer.url}/?site=nowhere")
    expect(page.get_by_role("alert")).to_contain_text("There is no site “nowhere” here.")
