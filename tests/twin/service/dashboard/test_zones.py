from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from support.browser import PHONE, WALL, button, reads, region, zone
from support.dashboard import Stage, figures, now
from support.live import counts, live
from support.servers import eventually
from support.sites import write_site

from crowdtwin.ingest.times import MINUTE
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.figures import Basis

STOREYS = [f"storey {number}" for number in range(5)]
HUNDRED_ROOMS = [
    {"id": "library"},
    *({"id": storey, "within": "library"} for storey in STOREYS),
    *({"id": f"room {n:02}", "within": STOREYS[n // 20], "capacity": 50} for n in range(100)),
]


@pytest.fixture
def stage(tmp_path):
    zones = [{"id": "left", "capacity": 40}, {"id": "right"}, {"id": "gallery"}]
    staged = Stage(load_site(write_site(tmp_path, zones=zones, forecast={"horizons": [600, 1200]})))
    engine = Engine(staged.site)
    engine.advance(now())
    ahead = figures([[45, 9, np.nan], [52, 7, np.nan]], Basis.INFERRED, spread=6)
    bases = [Basis.MEASURED, Basis.INFERRED, Basis.UNKNOWN]
    staged.show(
        occupancy=figures([43, 12, np.nan], bases, spread=np.array([0, 3, 0])),
        forecast=replace(engine.forecast_job().run(), occupancy=ahead),
    )
    return staged


def test_zones_show_count_capacity_basis_and_forecast_with_no_empty_map(stage, enter, visit):
    page = visit(enter(stage.served()), WALL)
    reads(zone(page, "left"), "43 of 40 over capacity measured")
    reads(zone(page, "left"), "52 in 20 min 46–58")
    reads(zone(page, "right"), "12 inferred 9–15")
    reads(zone(page, "gallery"), "– unknown no forecast")
    expect(zone(page, "left").locator("canvas")).to_be_visible()
    for text in ("≥55", "Leaves out 1 zone with no count."):
        reads(page.get_by_role("group", name="Whole site"), text)
    expect(region(page, "Plan")).to_have_count(0)


def test_a_peak_beyond_the_next_hour_is_named(stage, enter, visit):
    ahead = figures([[30] * 3, [10] * 3, [25] * 3, [20] * 3], Basis.INFERRED)
    stage.show(forecast=replace(stage.snapshot.forecast, horizons=(3600, 7200, 9000, 9900), occupancy=ahead))
    reads(zone(visit(enter(stage.served())), "left"), "30 in 1 h 30–30 25 next peak at")


def test_a_forecast_that_has_aged_is_not_passed_off_as_new(stage, enter, visit):
    stage.show(forecast=replace(stage.snapshot.forecast, time=stage.snapshot.time - 11 * MINUTE))
    stage.stalled = True
    reads(zone(visit(enter(stage.served())), "left"), "52 in 9 min")


def test_cards_follow_the_time_slider(stage, enter, visit):
    page = visit(enter(stage.served()))
    button(page, "40 min").click()
    page.get_by_role("slider").fill("1000")
    reads(zone(page, "left"), "of 40 over capacity forecast")
    page.get_by_role("slider").fill("0")
    reads(zone(page, "left"), "– of 40 unknown")
    button(page, "Back to live").click()
    reads(zone(page, "left"), "43 of 40 over capacity measured")


def test_a_figure_is_the_last_count_before_a_time_or_the_forecast_for_it(stage, enter, visit):
    found = visit(enter(stage.served())).evaluate("""async () => {
        const { figureAt } = await import("./static/panels/zones/series.js");
        const point = (time, count) => ({ time, horizon: time - 99, count, low: count, high: count });
        const past = [point(80, 3), point(85, null), point(90, 5)];
        const series = { past, now: point(100, 10), ahead: [point(110, 20), point(120, 40)] };
        return [70, 82, 87, 95, null, 105, 115, 120.5, 130].map((time) => figureAt(series, time).count);
    }""")
    assert found == [None, 3, None, 5, 10, 15, 30, 40, None]


def test_a_zone_has_its_doors_and_skill_and_takes_a_head_count(tmp_path, enter, visit):
    client = enter(live(tmp_path, forecast={"horizons": [0.5]}))
    client.post("/api/observations", json={"door": "main", "in": 30, "out": 8})
    eventually(lambda: client.get("/api/skill").json())
    page = visit(client)
    reads(zone(page, "hall"), "usual error at")
    button(page, "Details of hall").click()
    details = page.get_by_role("dialog", name="hall")
    expect(details.get_by_role("table", name="Forecast skill").get_by_role("row")).to_have_count(2)
    reads(details.get_by_role("table", name="Doors"), "main outside → hall 30 in 8 out")

    details.get_by_label("Head count").fill("61")
    page.keyboard.press("Enter")
    reads(details, "61 of 100")
    assert counts(client)["hall"] == 61


def test_a_chart_has_the_stored_past_and_the_day_ahead(tmp_path, enter, visit):
    def with_a_past(route):
        rows = route.fetch().json()
        route.fulfill(json=[row | {"count": 33} for row in rows if row["zone"] == "hall"])

    client = enter(live(tmp_path))
    client.post("/api/observations", json={"zone": "hall", "count": 70})
    page = visit(client, WALL)
    chart = zone(page, "hall").locator(".u-over")
    chart.hover(position={"x": 0.9 * chart.bounding_box()["width"], "y": 20})
    expect(page.locator(".reading b")).to_have_text("70")
    page.route("**/api/history?*step=3600*", with_a_past)
    button(page, "7 d").click()
    chart.hover(position={"x": 20, "y": 20})
    expect(page.locator(".reading b")).to_have_text("33")


def test_a_hundred_rooms_fit_a_wall_and_roll_up(tmp_path, enter, visit):
    client = enter(live(tmp_path, zones=HUNDRED_ROOMS, doors=[]))
    levels = [{"zone": f"room {n:02}", "count": 45 if n == 77 else 2} for n in range(1, 100)]
    client.post("/api/observations", json=levels)
    page = visit(client, WALL)
    reads(page.get_by_role("group", name="Whole site"), "≥241 of 5,000")
    reads(zone(page, "storey 0"), "≥38 / 1,000")
    reads(zone(page, "storey 3"), "83 / 1,000")
    reads(zone(page, "room 00"), "? / 50")
    expect(zone(page, "room 99")).to_be_in_viewport(ratio=1)

    button(page, "Fullest first").click()
    reads(page.locator(".tile").first, "room 77 45")
    page.get_by_label("Find a zone").fill("Room 9")
    expect(page.locator(".tile")).to_have_count(10)
    page.set_viewport_size(PHONE)
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"])
