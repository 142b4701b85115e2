"""The plan in a browser: people, moving about it, and its layers."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from shapely import box
from support.browser import DESK, PHONE, open_page
from support.dashboard import Stage, alert, now, two_storeys
from support.live import live
from support.plan import believe, fields_round, ink_at, on_plan, opacity_at, pixel_of, walk
from support.servers import eventually
from support.sites import feature, hall, write_site

from crowdtwin.sim.doors import Passage
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import Situation

TALL = {"width": 1280, "height": 1000}  # so that arrows stand 2 m apart


@pytest.fixture
def stage(tmp_path):
    return Stage(two_storeys(tmp_path))


@pytest.fixture
def page(browser, stage):
    with stage.served() as url, open_page(browser, url, TALL, reduced_motion="reduce") as opened:
        expect(opened.locator("canvas.people")).to_be_visible()
        yield opened


def legend(page):
    return page.get_by_role("list", name="Legend")


def scale_of(page):
    return pixel_of(page, 1, 0)[0] - pixel_of(page, 0, 0)[0]


def test_people_are_drawn_where_they_are_and_the_inferred_are_hollow(page, stage):
    stage.place([5, 20, 10], [4, 15, 10], storey=[0, 0, 1], seen=[True, False, True])
    expect(page.get_by_role("img", name="1 people seen and 1 inferred")).to_be_visible()
    eventually(lambda: opacity_at(page, "people", 5, 4) == 255)
    assert opacity_at(page, "people", 20, 15) == opacity_at(page, "people", 10, 10) == 0
    assert max(opacity_at(page, "people", 20 + offset, 15) for offset in (0.18, 0.23, 0.28)) > 100

    on_plan(page, "Storey 1").click()
    eventually(lambda: opacity_at(page, "people", 10, 10) == 255)
    assert opacity_at(page, "people", 5, 4) == 0

    halfway = page.evaluate("""async () => {
        const motion = new (await import("./static/plan/motion.js")).Motion();
        const people = (key, x) => ({ count: 3, key, x, y: [0, 0, 0], storey: [0, 0, 0] });
        motion.follow(people([1, 2, 3], [0, 10, 20]), 0);
        motion.follow(people([2, 3, 4], [11, 50, 21]), 200);
        return [0, 1, 2].map((row) => motion.x(row, 0.5));
    }""")
    assert halfway == [10.5, 50, 21], "people glide between updates, but not across a jump"


def test_the_wheel_the_mouse_and_the_keys_move_the_plan(page, stage):
    stage.place([12], [9])
    whole, under_pointer = scale_of(page), pixel_of(page, 12, 9).round()
    page.mouse.move(*under_pointer)
    page.mouse.wheel(0, -700)
    eventually(lambda: scale_of(page) > 2 * whole)
    assert pixel_of(page, 12, 9) == pytest.approx(under_pointer, abs=3)

    before = pixel_of(page, 12, 9)
    page.mouse.down()
    page.mouse.move(under_pointer[0] - 60, under_pointer[1] + 40, steps=3)
    page.mouse.up()
    eventually(lambda: pixel_of(page, 12, 9) - before == pytest.approx((-60, 40), abs=1))
    eventually(lambda: opacity_at(page, "people", 12, 9) == 255)
    expect(on_plan(page, "Zone left")).to_have_attribute("aria-pressed", "false")  # a drag is no click

    page.locator(".stage").press("ArrowLeft")
    eventually(lambda: pixel_of(page, 12, 9) - before == pytest.approx((20, 40), abs=1))
    page.keyboard.press("0")
    eventually(lambda: scale_of(page) == pytest.approx(whole))
    expect(on_plan(page, "Zoom out")).to_be_disabled()


def test_two_fingers_zoom_on_a_phone(browser, stage):
    with stage.served() as url, open_page(browser, url, PHONE, has_touch=True, is_mobile=True) as page:
        page.locator("canvas.people").scroll_into_view_if_needed()
        whole, (x, y), touches = scale_of(page), pixel_of(page, 15, 10), page.context.new_cdp_session(page)
        for kind, apart in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90), ("touchEnd", 0)):
            fingers = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1) if apart]
            touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        eventually(lambda: scale_of(page) == pytest.approx(3 * whole, rel=0.02))
        on_plan(page, "Show the whole storey").tap()
        eventually(lambda: scale_of(page) == pytest.approx(whole))


def test_zones_and_doors_are_reached_by_pointer_and_keyboard(page, stage):
    page.mouse.click(*pixel_of(page, 20, 5))
    expect(on_plan(page, "Zone right")).to_have_attribute("aria-pressed", "true")
    for key in ("ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(on_plan(page, "Zone left")).to_have_attribute("aria-pressed", "true")
    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(on_plan(page, "Door east")).to_be_focused()

    stage.show(situation=Situation(doors={"west": Passage.CLOSED}))
    page.keyboard.press("Enter")
    expect(page.locator(".of-closure")).to_have_text("west closed")
    expect(page.locator(".of-what-if")).to_have_text("what if east closed")
    strokes = page.locator(".layer .door").evaluate_all(
        "doors => doors.map((one) => getComputedStyle(one).stroke)"
    )
    assert len(set(strokes)) == 2


def test_a_large_crowd_is_drawn_where_it_is(page, stage):
    x, y = np.meshgrid(np.arange(1, 20, 0.5), np.arange(1, 19, 0.5))
    stage.place([*x.flat, 25, 25], [*y.flat, 5, 15], seen=np.arange(x.size + 2) <= x.size)
    eventually(lambda: opacity_at(page, "people", 25, 5) == 255)
    assert opacity_at(page, "people", 25.5, 5) == opacity_at(page, "people", 25, 15) == 0
    assert max(opacity_at(page, "people", 25 + offset, 15) for offset in (0.18, 0.23, 0.28)) > 100


def test_the_plans_picture_lies_under_its_own_storey_to_scale(visit, enter, tmp_path):
    cv2.imwrite(str(tmp_path / "plan.png"), np.full((100, 200, 3), 200, np.uint8))
    backdrop = {"image": "plan.png", "width": 16, "x": 12, "y": 2, "turn": 90}
    upstairs = feature("floor", box(0, 0, 30, 20), storey="1")
    page = visit(enter(live(tmp_path, [*hall(), upstairs], backdrops=[backdrop])))
    picture = page.locator(".plan image").bounding_box()
    assert (picture["x"], picture["y"]) == pytest.approx(pixel_of(page, 4, 18), abs=1)
    assert (picture["width"], picture["height"]) == pytest.approx(np.array([8, 16]) * scale_of(page), abs=1)
    on_plan(page, "Storey 1").click()
    expect(page.locator(".plan image")).to_have_count(0)


def test_an_alert_is_ringed_and_its_tag_stays_on_the_screen(page, stage):
    stage.show(alerts=(alert("stall", x=3, y=3, extent=2),))
    expect(page.locator(".ring")).to_be_visible()
    ring = page.locator(".ring").bounding_box()
    assert ring["x"] + ring["width"] / 2 == pytest.approx(pixel_of(page, 3, 3)[0], abs=1)
    assert ring["width"] == pytest.approx(4 * scale_of(page), abs=1)
    for _ in range(4):
        on_plan(page, "Zoom in").click()
    expect(page.locator(".ring")).not_to_be_in_viewport()
    expect(page.locator(".alert-mark button")).to_be_in_viewport(ratio=1)


def test_density_is_by_the_floor_that_there_is_and_the_choice_of_layers_is_kept(browser, tmp_path):
    corridor = [feature("floor", box(0, 0, 30, 2)), feature("floor", box(28, 0, 30, 12))]
    stage = Stage(load_site(write_site(tmp_path, corridor)))
    x, y = np.meshgrid(np.arange(2.25, 14, 0.5), [1 / 3, 1, 5 / 3])
    stage.place(x.ravel(), y.ravel())  # 3 people per m²
    with stage.served() as url, open_page(browser, url, DESK, color_scheme="dark") as page:
        on_plan(page, "Density").click()
        page.reload()
        expect(legend(page).locator(".peak")).to_contain_text("(F)")
        assert float(legend(page).locator(".peak").inner_text().split()[0]) == pytest.approx(3, abs=0.06)
        assert ink_at(page, "density", 8, 1)[:3] == pytest.approx([0xFD, 0xE5, 0x90], abs=2)
        assert opacity_at(page, "density", 22, 1) == opacity_at(page, "density", 8, 2.5) == 0


def test_opposite_streams_each_get_an_arrow(page, stage):
    stage.place([11, 11], [11, 11])
    walk(stage, np.array([1, -1]))
    on_plan(page, "Flow").click()
    expect(legend(page)).to_contain_text("flow of 0.2 people/m/s")
    for side in (-5, 5):
        eventually(lambda side=side: opacity_at(page, "flow", 11, 11, shift=(0, side)) > 200)


def test_the_expected_the_observed_and_the_residual_force_point_their_own_ways(page, stage):
    fields = fields_round(stage.site, 11, 11, predicted=(1, 0), observed=(0, 1))
    on_plan(page, "Flow").click()
    on_plan(page, "Forces").click()
    expect(on_plan(page, "Flow")).to_have_attribute("aria-pressed", "false")

    def arrows():
        believe(stage, fields=replace(fields, time=now()))
        ways = {"east": (12, 0), "north": (0, -12), "north-west": (-9, -9)}
        return {way for way, shift in ways.items() if opacity_at(page, "forces", 11, 11, shift=shift) > 200}

    shown = {
        "Both": {"east", "north"},
        "Expected": {"east"},
        "Observed": {"north"},
        "Residual": {"north-west"},
    }
    for choice, ways in shown.items():
        on_plan(page, choice).click()
        eventually(lambda ways=ways: arrows() == ways)
    believe(stage, fields=replace(fields, time=now() - 60_000_000))
    expect(legend(page)).to_contain_text("none measured")


def test_behaviours_are_counted_and_drawn_apart(page, stage):
    stage.place([5, 10, 15, 20], [5, 5, 5, 5])
    walk(stage, np.array([1.2, 1.3, 3, 0]))
    on_plan(page, "Behaviour").click()
    expect(legend(page)).to_contain_text("walking 2running 1standing 1waiting 0")
    eventually(lambda: len({tuple(ink_at(page, "people", x, 5)) for x in (5, 10, 15, 20)}) == 3)


def test_a_silent_sensors_area_is_unknown_whatever_the_layers(browser, tmp_path):
    drawn = [feature("coverage", box(0, 0, 10, 20), id="cam-1"), feature("coverage", box(10, 0, 20, 20))]
    stage = Stage(load_site(write_site(tmp_path, hall() + drawn)))
    learned = stage.snapshot.plan_view.in_view.live_cells.copy()
    learned[10:14, 30:33] = True
    view = replace(stage.snapshot.plan_view.in_view, owners=("cam-1", None), live_cells=learned)
    believe(stage, in_view=replace(view, live=frozenset({"cam-1"})))
    with stage.served() as url, open_page(browser, url, DESK) as page:
        on_plan(page, "Coverage").click()
        for meaning in ("in view, as drawn", "in view, learned from tracks", "drawn, no tracks yet"):
            expect(legend(page)).to_contain_text(meaning)
        cells = page.locator(".coverage .learned").bounding_box()
        assert (cells["x"], cells["y"]) == pytest.approx(pixel_of(page, 22, 6), abs=1)
        expect(page.get_by_role("img", name="Unknown areas")).to_have_count(0)

        on_plan(page, "Coverage").click()
        believe(stage, in_view=view)
        expect(page.get_by_role("img", name="Unknown areas")).to_be_visible()
        expect(page.locator(".of-silence")).to_have_text("cam-1 is silent: unknown")


def test_companions_are_joined_by_a_band_and_strangers_are_not(page, stage):
    stage.place([5, 7, 7, 12, 14], [4, 4, 6, 4, 4], group=[0, 0, 0, -1, -1])
    expect(legend(page)).to_contain_text("walking together")
    eventually(lambda: opacity_at(page, "people", 6, 4) > 50)
    assert opacity_at(page, "people", 7, 5) > 50
    assert opacity_at(page, "people", 6, 5) == opacity_at(page, "people", 13, 4) == 0
