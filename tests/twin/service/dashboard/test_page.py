"""The page as a whole: whether it can be trusted, who may do what, and where it fits."""

from contextlib import ExitStack
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support.access import TOKENS, protected
from support.browser import PHONE, button, reads, region, zone
from support.dashboard import Stage, alert, now, two_storeys
from support.live import ROOMS, client_for, live
from support.servers import eventually, free_port
from support.sites import write_site

from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.observations import Rejection
from crowdtwin.twin.estimation.zones.filter_bank import CounterBias
from crowdtwin.twin.sensors.ledger import SourceHealth
from crowdtwin.twin.service.runtime.load import Load, LoadShedder
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def stage(tmp_path):
    return Stage(two_storeys(tmp_path))


@pytest.fixture
def page(stage, enter, visit):
    opened = visit(enter(stage.served()))
    expect(opened.get_by_role("status")).to_have_text("Live")
    return opened


def test_users_text_stays_text(tmp_path, enter, visit):
    site = load_site(write_site(tmp_path, zones=[{"id": MARKUP}], doors=[{"id": "toString", "into": MARKUP}]))
    stage = Stage(site)
    rejection = Rejection(source=MARKUP, place="row 3", cause=f"{MARKUP} is no door")
    source = SourceHealth(id=MARKUP, last_heard=now(), rejected=1200, recent_rejections=(rejection,))
    stage.show(sources=(source,), alerts=(alert("surge", message=MARKUP, zone=MARKUP),))
    page = visit(enter(stage.served()))
    page.get_by_text("1,200 rejected").click()
    expect(page.get_by_text(f"row 3: {MARKUP} is no door")).to_be_visible()
    reads(region(page, "Alerts"), MARKUP)
    reads(page.get_by_role("table", name="Doors"), f"toString outside → {MARKUP} – in – out")
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_a_phone_needs_no_sideways_scrolling(page, stage):
    stage.show(alerts=(alert("stall", x=29, y=19, message="W" * 200),))
    page.set_viewport_size(PHONE)
    reads(region(page, "Alerts"), "WWW")
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"])
    assert region(page, "Plan").bounding_box()["width"] > 0.9 * PHONE["width"]
    button(page, "Tools").click()
    expect(page.get_by_role("tab", name="Sensors")).to_be_in_viewport()
    expect(button(page, "Alerts 1")).to_be_in_viewport()


def test_sensors_show_their_rate_their_faults_and_their_bias(page, stage):
    stage.show(
        sources=(
            SourceHealth(id="camera", last_heard=now(), interval=120),
            SourceHealth(id="lost"),
        ),
        faults=(SensorFault("west", "The counter at west is stuck."),),
        checks_off={"camera": "Stall cannot be found there."},
        biases={"west": CounterBias(entered=1.25, left=0.95), "east": CounterBias(entered=1, left=1)},
    )
    tools = region(page, "Tools")
    for text in (
        "lost nothing usable yet camera every 2 min",
        "west is stuck",
        "Stall cannot",
        "in 1 counter.",
    ):
        reads(tools, text)
    expect(tools.get_by_role("row", name="west 20% too few 5% too many")).to_be_visible()
    reads(tools.get_by_role("tab", name="Sensors"), "3")


def test_a_broker_out_of_reach_and_an_overload_are_shown(tmp_path, enter, visit, monkeypatch):
    client = enter(live(tmp_path, mqtt={"host": "127.0.0.1", "port": free_port()}))
    monkeypatch.setattr(
        LoadShedder, "load", Load(thinning="forecasts", notice="It forecasts less often.", lag=3)
    )
    client.post("/api/observations", json={"zone": "hall", "count": 4})
    page = visit(client)
    expect(page.get_by_role("alert")).to_have_text("It forecasts less often.")
    for text in ("MQTT input down", "Engine 3 s behind"):
        reads(region(page, "Tools"), text)


def test_silent_sensors_and_a_stalled_twin_are_announced(page, stage):
    stage.show(sources=(replace(stage.snapshot.sources[0], silent=True),))
    expect(page.get_by_role("alert")).to_contain_text("No sensor is reporting")
    reads(region(page, "Tools"), "silent for")
    stage.stalled = True
    expect(page.get_by_role("alert")).to_contain_text("Stale data")
    expect(page.get_by_role("main")).to_have_css("filter", "grayscale(1)")


def test_sensors_that_may_have_nothing_to_say_are_quiet_unless_another_has_failed(page, stage):
    stage.show(sources=(replace(stage.snapshot.sources[0], quiet=True),))
    expect(page.get_by_role("status")).to_have_text("Sensors quiet")
    reads(region(page, "Tools"), "quiet for")
    stage.show(faults=(SensorFault("west", "The counter at west is stuck."),))
    expect(page.get_by_role("status")).to_have_text("No live data")


def test_a_lost_connection_is_announced_and_mended(stage, visit):
    with ExitStack() as server:
        page = visit(server.enter_context(stage.served()))
        expect(page.get_by_role("status")).to_have_text("Live")
        server.close()
        expect(page.get_by_role("alert")).to_contain_text("Connection lost")
        expect(region(page, "Alerts")).not_to_contain_text("No open alerts")
        server.enter_context(stage.served())
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.get_by_role("alert")).to_have_count(0)


def test_several_sites_have_an_overview_and_each_page_acts_on_its_own(tmp_path, enter, visit):
    names = ("east", "west & co", "north", "south")
    titles = {"south": "South Stand"}
    sites = [
        load_site(write_site(tmp_path / name, name=name, display_name=titles.get(name), **ROOMS))
        for name in names
    ]
    client = enter(client_for(enter(Service(*sites, port=0)).url))
    for site, count in zip(sites[:2], (20, 150), strict=True):
        client.post("/api/observations", params={"site": site.name}, json={"zone": "hall", "count": count})
    levels = [{"zone": "hall", "count": 96}, {"zone": "annex", "count": 7}]
    client.post("/api/observations", params={"site": "south"}, json=levels)
    client.post("/api/actions/mode", params={"site": "south"}, json={"mode": "evacuation"})
    page = visit(client)
    cards = page.get_by_role("listitem")
    reads(cards.first, "South Stand Evacuation mode 103 people Fullest: hall 96% nearly full")
    reads(cards.nth(1), "west & co 1 alert ≥150 people Fullest: hall 150% over capacity 1 zone with no count")
    reads(cards.nth(2), "north No live data")
    page.get_by_role("link", name="east").click()
    reads(zone(page, "hall"), "20 of 100")

    page.get_by_role("button", name="Sites critical").click()
    page.get_by_role("link", name="west & co").click()
    button(page, "Acknowledge").click()
    eventually(lambda: client.get("/api/alerts", params={"site": "west & co"}).json()[0]["acknowledged"])
    assert page.get_by_role("link", name="Set up").get_attribute("href").endswith("/setup?site=west+%26+co")


def test_a_viewer_has_no_controls_until_signed_in_as_an_operator(tmp_path, enter, visit):
    def sign_in(role):
        page.get_by_label("Token").fill(TOKENS[role])
        page.keyboard.press("Enter")

    page = visit(enter(protected(tmp_path))[1])
    sign_in("view")
    expect(page.get_by_role("link", name="View only")).to_be_visible()
    expect(page.get_by_role("tab")).to_have_text(["Sensors"])
    expect(page.get_by_role("link", name="Set up")).to_have_count(0)

    page.get_by_role("link", name="View only").click()
    sign_in("operate")
    expect(page.get_by_role("tab")).to_have_text(["Sensors", "What-if", "Operate"])
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("fetch('api/occupancy').then((reply) => reply.status)") == 401
