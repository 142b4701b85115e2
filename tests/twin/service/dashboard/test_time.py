"""The plan in a browser, at other times than now."""

import re
import time
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from support.browser import DESK, button, open_page, region
from support.dashboard import Stage, alert, now, two_storeys
from support.live import counts, live
from support.plan import on_plan, opacity_at, pixel_of
from support.servers import eventually
from support.sites import hall
from support.walkers import Walkers

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.layer_forecast import PlaybackFrame

INKED = """(canvas) =>
    canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.filter(Boolean).length / 4"""


@pytest.fixture
def stage(tmp_path):
    return Stage(two_storeys(tmp_path))


def slider(page):
    return page.get_by_role("slider", name="Time shown")


def banner(page):
    return page.locator(".not-now")


def test_the_past_is_shown_framed_and_played_and_one_click_returns(browser, stage):
    stage.place([5], [5])
    untold, present = (
        [replace(stage.snapshot, time=now() - ago * SECOND) for ago in range(60, 30, -3)],
        stage.latest,
    )
    stage.latest = lambda: untold.pop(0) if untold else present()
    then = untold[5].time / SECOND
    stage.place([25], [15])
    with stage.served() as url, open_page(browser, url, DESK) as page:
        eventually(lambda: not untold and opacity_at(page, "people", 25, 15))
        expect(on_plan(page, "Back to live")).to_be_disabled()
        slider(page).fill(str(round(700 * (1 - (time.time() - then) / 300))))
        expect(banner(page)).to_contain_text("Replay")
        expect(slider(page)).to_have_attribute("aria-valuetext", re.compile("ago"))
        eventually(lambda: opacity_at(page, "people", 5, 5) == 255)
        assert opacity_at(page, "people", 25, 15) == 0

        slider(page).fill("100")
        expect(page.get_by_text("People are not in memory for this time.")).to_be_visible()
        assert opacity_at(page, "people", 5, 5) == 0
        on_plan(page, "Back to live").click()
        expect(banner(page)).to_have_count(0)
        eventually(lambda: opacity_at(page, "people", 25, 15) == 255)

        slider(page).press("ArrowLeft")
        on_plan(page, "1×").click()
        on_plan(page, "Play").click()
        expect(banner(page)).to_have_count(0)  # it has caught up


def test_the_future_shows_one_member_and_the_density_of_all(browser, stage):
    def frame(ahead):
        x, y = stage.site.space.plane.from_plan([5 + ahead / 4, 10], [5, 15], 0)
        moving = {"slot": np.zeros(2, int), "vx": np.zeros(2), "vy": np.zeros(2)}
        return PlaybackFrame(ahead=ahead, weight=0.5, sample=1, x=x, y=y, **moving)

    engine = Engine(stage.site)
    engine.advance(now())
    stage.show(
        forecast=replace(engine.forecast_job([1e4]).run(), playback=tuple(map(frame, range(0, 81, 20))))
    )
    with stage.served() as url, open_page(browser, url, DESK) as page:
        on_plan(page, "Density").click()
        slider(page).fill("850")
        ahead = time.time() + 30 - stage.snapshot.forecast.time / SECOND
        expect(banner(page)).to_contain_text("Forecast")
        expect(page.get_by_role("img", name="1 people expected")).to_be_visible()
        expect(page.locator(".peak")).to_have_text(re.compile(r"0.0[78] \(A\)"))  # half a person
        assert opacity_at(page, "density", 10, 15) > 0
        walked = [x for x in np.arange(8, 25, 0.1) if opacity_at(page, "people", x, 5)]
        assert np.mean(walked) == pytest.approx(5 + ahead / 4, abs=1)

        slider(page).fill("960")
        on_plan(page, "Play").click()
        expect(on_plan(page, "Pause")).to_be_visible()
        expect(on_plan(page, "Play")).to_be_visible()  # it has reached the end
        slider(page).press("Escape")
        expect(banner(page)).to_have_count(0)


def test_an_old_alert_is_shown_at_its_place_though_nothing_is_left_to_play(browser, stage):
    stage.show(alerts=(alert("capacity", zone="gallery", age=3600),))
    with stage.served() as url, open_page(browser, url, DESK) as page:
        page.get_by_role("region", name="Alerts").get_by_role("button", name="Capacity").first.click()
        expect(on_plan(page, "Zone gallery")).to_be_visible()
        expect(page.get_by_text("Nothing is kept of how this alert began.")).to_be_visible()
        expect(banner(page)).to_have_count(0)


def test_an_alert_that_ended_long_ago_plays_its_forces_without_people_and_stops(browser, stage):
    ended = alert("stall", age=3600, x=11, y=11, extent=2)
    stage.show(closed_alerts=(ended,))
    stage.place([11], [11])
    cells = {"density": [[1]], "predicted": [[(2, 0)]], "observed": [[(0, 0)]]}
    corner = {"storey": "0", "x": 10, "y": 10, "cell": 2}
    review = [{"time": ended.opened / SECOND + after, **corner, **cells} for after in (-1, 0, 1)]
    with stage.served() as url, open_page(browser, url, DESK, reduced_motion="reduce") as page:
        page.route("**/api/alerts/stall/review", lambda route: route.fulfill(json=review))
        button(region(page, "Alerts"), re.compile("Stall")).first.click()
        expect(page.get_by_text("Only the density round the alert is kept for this time.")).to_be_visible()
        expect(slider(page)).to_have_value("1000")
        expect(on_plan(page, "Play")).to_be_visible()
        expect(banner(page)).to_contain_text("1 h ago")
        assert page.locator("canvas.forces").evaluate(INKED) > 50
        assert opacity_at(page, "people", 11, 11) == 0


def test_selecting_a_real_alert_goes_there_and_plays_its_evidence(browser, enter, tmp_path):
    walkers = Walkers(150)
    x, y = walkers.length * 0.4, walkers.width / 2
    api = enter(live(tmp_path, hall(walkers.length, 3 * walkers.width), forecast={"budget": 10_000}))
    api.post("/api/observations", content=walkers.frame(time.time()))
    eventually(lambda: counts(api)["left"])
    start = time.time() - walkers.elapsed

    def film(seconds):
        for frame in walkers.live(start, seconds):
            api.post("/api/observations", content=frame)

    film(10)
    walkers.flee(x, y, radius=5)
    eventually(lambda: film(1) or api.get("/api/alerts").json())
    page = enter(open_page(browser, str(api.base_url), DESK, reduced_motion="reduce"))
    whole = pixel_of(page, 0, 0)[1] - pixel_of(page, 0, 1)[1]
    button(region(page, "Alerts"), re.compile("Dispersal")).first.click()
    expect(banner(page)).to_contain_text("Evidence")
    slider(page).press("End")
    eventually(lambda: pixel_of(page, 0, 0)[1] - pixel_of(page, 0, 1)[1] > 1.2 * whole)
    expect(page.get_by_role("img", name="Forces: expected and observed")).to_be_visible()
    expect(page.get_by_role("img", name=re.compile(r"1\d\d people seen"))).to_be_visible()
    eventually(lambda: page.locator("canvas.forces").evaluate(INKED) > 500)

    on_plan(page, "Back to live").click()
    expect(page.get_by_role("img", name="Forces")).to_have_count(0)
    on_plan(page, "Play the evidence").click()
    expect(on_plan(page, "Pause")).to_be_visible()
