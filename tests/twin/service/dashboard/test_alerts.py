import csv
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from support.browser import button, reads, region
from support.dashboard import Stage, alert, two_storeys
from support.live import live
from support.servers import eventually

from crowdtwin.detectors.findings import Comparison, Severity

# Counts the notes that the page plays.
LISTEN = """() => {
    const start = OscillatorNode.prototype.start;
    window.notes = 0;
    OscillatorNode.prototype.start = function (...when) { window.notes += 1; start.apply(this, when); };
}"""


@pytest.fixture
def stage(tmp_path):
    return Stage(two_storeys(tmp_path))


@pytest.fixture
def client(tmp_path, enter):
    """The hall is over capacity."""
    running = enter(live(tmp_path, state=tmp_path / "state"))
    running.post("/api/observations", json={"zone": "hall", "count": 150})
    return running


def test_alerts_come_by_urgency_and_the_keyboard_takes_one_to_its_storey(stage, enter, visit):
    stall = alert("stall", age=20, x=15, y=10, storey="1", evidence=(Comparison("speed", "m/s", 1.31, 0.2),))
    crush, seen = alert("crush", "critical", age=60, x=25, y=5), alert("surge", acknowledged=True)
    stage.show(alerts=(seen, stall, alert("capacity", zone="left"), crush))
    page = visit(enter(stage.served()))
    alerts = region(page, "Alerts")
    expect(alerts.locator("h3 button")).to_have_text(["Crush", "Capacity", "Stall", "Surge"])
    expect(page).to_have_title("(4) test · crowdtwin")

    button(alerts, "Capacity").focus()
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):  # past its three responses
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Storey 1")).to_have_attribute("aria-pressed", "true")
    expect(alerts.get_by_role("row", name="speed, m/s 1.31 0.2")).to_be_visible()

    stage.show(alerts=(), closed_alerts=stage.snapshot.alerts)
    reads(alerts, "No open alerts.")
    expect(page.locator(".ended li")).to_have_count(4)


def test_one_click_acknowledges_mutes_unmutes_or_marks_false(client, visit):
    alerts = region(visit(client), "Alerts")
    button(alerts, "Acknowledge").click()
    reads(alerts, "acknowledged by dashboard")

    button(alerts, "Mute").click()
    reads(alerts, "Capacity alerts in hall muted for 15 min")
    assert [(mute["zone"], mute["kind"]) for mute in client.get("/api/mutes").json()] == [
        ("hall", "capacity")
    ]
    button(alerts, "+1 h").click()
    expect(alerts.get_by_role("list", name="Mutes")).not_to_contain_text("15 min")
    button(alerts, "Unmute").click()
    eventually(lambda: client.get("/api/mutes").json() == [])

    button(alerts, "Mark false").click()
    reads(alerts, "Capacity hall · false")
    assert client.get("/api/alerts").json() == []


def test_a_refused_action_says_why(client, visit):
    page = visit(client)
    page.route("**/api/actions/*", lambda route: route.continue_(post_data='{"alert": "gone"}'))
    button(page, "Acknowledge").click()
    expect(page.get_by_text("Not done: no open or recently closed alert has the id 'gone'")).to_be_visible()


def test_the_history_is_paged_searched_and_exported(client, visit):
    for _ in range(55):
        client.post("/api/actions/test-alert", json={"zone": "annex"})
    eventually(lambda: len(client.get("/api/alerts/history?limit=99").json()) == 56)
    page = visit(client)
    button(page, "History").click()
    history = page.get_by_role("dialog", name="Alert history")
    expect(history.get_by_role("listitem")).to_have_count(50)
    button(history, "Show older").click()
    expect(history.get_by_role("listitem")).to_have_count(56)

    history.get_by_label("To", exact=True).fill("2001-01-01")
    reads(history, "No alert matches.")
    history.get_by_label("To", exact=True).fill("")
    history.get_by_label("Search").fill("capacity")
    expect(history.get_by_role("listitem")).to_have_count(1)
    with page.expect_download() as download:
        history.get_by_role("link", name="Export CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["kind"], row["zone"]) for row in rows] == [("capacity", "hall")]

    page.keyboard.press("Escape")
    expect(button(page, "History")).to_be_focused()


def test_a_new_alert_sounds_only_for_those_who_want_it(stage, enter, visit):
    page = visit(enter(stage.served()))
    page.evaluate(LISTEN)
    stage.show(alerts=(alert("stall"),))
    reads(region(page, "Alerts"), "Stall")
    button(page, "Sound").click()
    expect(button(page, "Sound")).to_have_attribute("aria-pressed", "true")
    assert page.evaluate("notes") == 0

    stage.show(alerts=(alert("stall"), alert("surge")))
    eventually(lambda: page.evaluate("notes") == 2)
    stage.show(alerts=(alert("stall"), alert("surge", "critical")))
    eventually(lambda: page.evaluate("notes") == 6)
    page.reload()
    button(page, "History").click()
    page.keyboard.press("Escape")
    expect(button(page, "Sound")).to_have_attribute("aria-pressed", "true")


@pytest.fixture
def full_rooms(tmp_path, enter):
    """A client for eight rooms of 25, and a function that gives a room its count."""
    zones = [{"id": f"room-{number}", "capacity": 25} for number in range(8)]
    running = enter(live(tmp_path, state=tmp_path / "state", zones=zones, doors=[]))
    return running, lambda room, count: running.post(
        "/api/actions/head-count", json={"zone": f"room-{room}", "count": count}
    )


@pytest.mark.parametrize("pause_ms", [0, 400, 1500])
def test_two_clicks_on_mark_false_dismiss_one_alert_which_can_be_undone(full_rooms, visit, pause_ms):
    client, fill = full_rooms
    for room in range(3):
        fill(room, 40)
    page = visit(client)
    alerts = region(page, "Alerts")
    spot = button(alerts, "Mark false").first.bounding_box()
    for _ in range(2):
        page.mouse.click(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
        page.wait_for_timeout(pause_ms)
    expect(button(alerts, "Marked false")).to_have_count(1)
    assert [alert["zone"] for alert in client.get("/api/alerts").json()] == ["room-0", "room-1"]

    button(alerts, "Undo").click()
    expect(button(alerts, "Acknowledge")).to_have_count(3)
    assert [row["closed"] for row in client.get("/api/alerts/history").json()] == [None] * 3


def test_a_click_does_not_cover_what_came_while_it_was_on_its_way(client, visit):
    def delay(route):
        client.post("/api/actions/head-count", json={"zone": "hall", "count": 250})
        client.get("/api/alerts")
        route.continue_()

    page = visit(client)
    page.route("**/api/actions/mark-false", delay)
    button(page, "Mark false").click()
    reads(region(page, "Alerts"), "250 people · worse than dashboard saw")
    expect(button(page, "Acknowledge")).to_be_enabled()


def test_ended_and_the_history_show_the_worst(full_rooms, visit):
    client, fill = full_rooms
    for count in (40, 80, 2):
        fill(0, count)
    page = visit(client)
    alerts = region(page, "Alerts")
    reads(alerts, "2 people · peak 80")
    client.post("/api/actions/mark-false", json={"alert": client.get("/api/alerts").json()[0]["id"]})
    summary = re.compile(r"over its capacity of 25 for \d+ s, with 80 people at most")
    expect(page.locator(".ended li")).to_contain_text(summary)
    expect(page.locator(".ended li").get_by_role("img", name="critical")).to_be_visible()
    expect(button(alerts, "Undo")).to_be_visible()
    button(page, "History").click()
    expect(page.get_by_role("dialog", name="Alert history").get_by_role("listitem")).to_contain_text(summary)


@pytest.mark.parametrize("size", [(1280, 800), (390, 800)], ids=["desk", "phone"])
def test_a_critical_alert_comes_into_view_in_a_scrolled_panel(stage, enter, visit, size):
    stalls = tuple(replace(alert("stall", age=age), id=f"stall-{age}") for age in range(12))
    stage.show(alerts=stalls)
    page = visit(enter(stage.served()))
    page.set_viewport_size({"width": size[0], "height": size[1]})
    cards = page.locator(".card.alert")
    expect(cards).to_have_count(12)
    cards.last.scroll_into_view_if_needed()
    expect(cards.first).not_to_be_in_viewport()
    stage.show(alerts=(*stalls, alert("crush", "critical")))
    expect(cards.filter(has_text="Crush")).to_be_in_viewport(ratio=1)

    cards.last.scroll_into_view_if_needed()
    stage.show(alerts=(*stalls[1:], replace(stalls[0], kind="dispersal", severity=Severity.CRITICAL)))
    expect(cards.filter(has_text="Dispersal")).to_be_in_viewport(ratio=1)


def test_a_kind_is_muted_everywhere_and_a_repeated_acknowledgement_is_one_note(full_rooms, visit):
    client, fill = full_rooms
    fill(0, 40)
    page = visit(client)
    alerts = region(page, "Alerts")
    expect(alerts.get_by_role("columnheader")).to_have_text(["limit", "observed"])
    button(alerts, "Acknowledge").dblclick()
    (opened,) = client.get("/api/alerts").json()
    client.post("/api/actions/acknowledge", json={"alert": opened["id"], "seq": 0, "by": "dashboard"})
    assert [note["action"] for note in client.get("/api/alerts").json()[0]["notes"]] == ["acknowledged"]

    button(alerts, "Capacity").click()
    button(alerts, "Mute everywhere").click()
    reads(alerts, "Capacity alerts everywhere muted for 15 min")
    fill(1, 40)
    assert [one["zone"] for one in client.get("/api/alerts").json()] == ["room-0"]


def test_ended_alerts_are_in_the_order_of_the_times_that_they_show(stage, enter, visit):
    ages = {"stall": 600, "surge": 7200, "crush": 3600}
    stage.show(closed_alerts=tuple(alert(kind, age=age) for kind, age in ages.items()))
    page = visit(enter(stage.served()))
    expect(page.locator(".ended .row > span")).to_have_text(["Stall", "Crush", "Surge"])
