from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from support.browser import PHONE, chromium, open_page
from support.peers import eventually
from support.sites import write_site
from support.stage import Stage, alert, figures, now, two_storeys

from crowdtwin.detectors.findings import Comparison
from crowdtwin.ingest.observations import Rejection
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.sources import SourceHealth
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.figures import Basis

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def stage(tmp_path):
    return Stage(two_storeys(tmp_path))


@pytest.fixture
def page(browser, stage):
    with stage.served() as url, open_page(browser, url, {"width": 1280, "height": 720}) as opened:
        expect(opened.get_by_role("status")).to_have_text("Live")
        yield opened


def region(page, name):
    return page.get_by_role("region", name=name)


def zone(page, name):
    return region(page, "Zones").get_by_role("listitem").filter(has=page.get_by_role("heading", name=name))


def test_zones_show_count_capacity_basis_and_forecast(browser, tmp_path):
    zones = [{"id": "left", "capacity": 40}, {"id": "right"}, {"id": "gallery"}]
    stage = Stage(load_site(write_site(tmp_path, zones=zones)))
    engine = Engine(stage.site)
    engine.advance(now())
    ahead = figures([[45, 9, np.nan], [52, 7, np.nan]], Basis.INFERRED, spread=6)
    bases = [Basis.MEASURED, Basis.INFERRED, Basis.UNKNOWN]
    stage.show(
        occupancy=figures([43, 12, np.nan], bases, spread=np.array([0, 3, 0])),
        forecast=replace(engine.forecast_job([60, 120]).run(), occupancy=ahead),
    )
    with stage.served() as url, open_page(browser, url) as page:
        for name, text in {
            "left": "43 of 40 over capacity measured in 2 min 52 46–58",
            "right": "12 inferred 9–15",
            "gallery": "– unknown no forecast",
        }.items():
            expect(zone(page, name)).to_contain_text(text, use_inner_text=True)
        expect(zone(page, "left").locator("canvas")).to_be_visible()


def test_alerts_come_by_urgency_and_the_keyboard_takes_one_to_its_storey(page, stage):
    evidence = (Comparison("speed", "m/s", 1.31, 0.2),)
    stall = alert("stall", age=20, x=15, y=10, storey="1", extent=3, evidence=evidence)
    stage.show(alerts=(stall, alert("capacity", zone="left"), alert("crush", "critical", age=60, x=25, y=5)))
    expect(region(page, "Alerts").get_by_role("button")).to_have_text(["Crush", "Capacity", "Stall"])
    expect(region(page, "Alerts").get_by_role("row", name="speed, m/s 1.31 0.2")).to_be_visible()
    expect(page.locator(".alert-mark")).to_have_text(["Capacity", "Crush"])
    expect(page).to_have_title("(3) test · crowdtwin")

    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Storey 1")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".alert-mark")).to_have_text(["Stall"])

    stage.show(alerts=(), closed_alerts=stage.snapshot.alerts)
    expect(region(page, "Alerts")).to_contain_text("No open alerts.")
    expect(page.locator(".ended li")).to_have_count(3)


def test_users_text_stays_text(browser, tmp_path):
    stage = Stage(load_site(write_site(tmp_path, zones=[{"id": MARKUP}])))
    rejection = Rejection(source=MARKUP, place="row 3", cause=f"{MARKUP} is no door")
    source = SourceHealth(id=MARKUP, last_heard=now(), rejected=1200, recent_rejections=(rejection,))
    stage.show(sources=(source,), alerts=(alert("surge", message=MARKUP, zone=MARKUP),))
    with stage.served() as url, open_page(browser, url) as page:
        page.get_by_text("1,200 rejected").click()
        expect(region(page, "Sources").get_by_text(f"row 3: {MARKUP} is no door")).to_be_visible()
        for part in (region(page, "Alerts"), region(page, "Zones")):
            expect(part).to_contain_text(MARKUP)
        expect(page.locator("img[src=x]")).to_have_count(0)


def test_a_site_with_counters_alone_has_no_map(browser, tmp_path):
    stage = Stage(load_site(write_site(tmp_path, zones=[{"id": "hall"}])))
    with stage.served() as url, open_page(browser, url) as page:
        expect(zone(page, "hall")).to_be_visible()
        expect(region(page, "Plan")).to_have_count(0)


def test_a_phone_needs_no_sideways_scrolling(page, stage):
    stage.show(alerts=(alert("stall", x=29, y=19, message="W" * 200),))
    page.set_viewport_size(PHONE)
    expect(page.locator(".ring")).to_be_visible()
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"])
    assert page.locator(".solid").bounding_box()["width"] > 0.7 * PHONE["width"]


def test_silent_sensors_and_a_stalled_twin_are_announced(page, stage):
    stage.show(sources=(SourceHealth(id="camera", last_heard=now(), silent=True),))
    expect(page.get_by_role("alert")).to_contain_text("No sensor is reporting")
    expect(region(page, "Sources")).to_contain_text("silent for")
    stage.stalled = True
    expect(page.get_by_role("alert")).to_contain_text("Stale data")
    expect(page.get_by_role("main")).to_have_css("filter", "grayscale(1)")


def test_a_lost_connection_is_announced_and_mended(browser, stage):
    with ExitStack() as server, open_page(browser, server.enter_context(stage.served())) as page:
        expect(page.get_by_role("status")).to_have_text("Live")
        server.close()
        expect(page.get_by_role("alert")).to_contain_text("Connection lost")
        expect(region(page, "Alerts")).not_to_contain_text("No open alerts")
        server.enter_context(stage.served())
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.get_by_role("alert")).to_have_count(0)
