"""What-ifs, and the real controls that they must not be mistaken for."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import WALL, button, reads, region, zone
from support.live import live
from support.servers import eventually
from support.sites import hall

UNTOLD = {"mode": "normal", "doors": {}}


@pytest.fixture
def client(tmp_path, enter):
    running = enter(live(tmp_path, zones=[{"id": "hall", "capacity": 100}]))
    running.post("/api/observations", json={"zone": "hall", "count": 40})
    return running


def figures_of(page, table, row):
    cells = page.get_by_role("table", name=table).get_by_role("row", name=row).get_by_role("cell")
    expect(cells).to_have_count(3)
    return [cell.strip() for cell in cells.all_inner_texts()]


def test_arrivals_and_an_evacuation_are_compared_and_change_nothing(client, visit):
    page = visit(client)
    page.get_by_role("tab", name="What-if").click()
    page.get_by_label("More people").fill("200")
    button(page, "Add arrivals").click()
    reads(page.get_by_role("banner"), "What-if, not real 200 more by main")
    unchanged, changed, _ = figures_of(page, "peak in 3 h", "hall")
    assert int(changed) > int(unchanged) + 100
    expect(region(page, "Tools").get_by_role("img", name="over capacity")).to_be_visible()
    reads(page.locator(".outlook"), "→")

    button(page, "Undo: 200 more by main").click()
    button(page, "Try an evacuation").click()
    assert figures_of(page, "peak in 3 h", "hall")[1] == "40"  # those who are there now
    assert re.fullmatch(r"\d+:\d\d", figures_of(page, "Whole site", "minutes to clear")[1])
    page.get_by_label("Close a door").select_option("main")
    reads(region(page, "Tools"), "not known to be clear within 3 h")
    assert client.get("/api/situation").json() == UNTOLD

    page.get_by_role("tab", name="Operate").click()
    expect(page.get_by_role("banner")).not_to_contain_text("What-if")
    expect(page.locator(".changed")).to_have_count(0)


def test_a_what_if_that_is_refused_says_why(client, visit):
    page = visit(client)
    page.get_by_role("tab", name="What-if").click()
    page.get_by_label("More people").fill("60000")
    for _ in range(2):
        page.keyboard.press("Enter")
    reads(region(page, "Tools"), "arrivals may add up to 100,000 people at most")
    page.get_by_text("Measures and the schedule").click()
    page.get_by_label("Kind of measure").select_option("divert")
    page.get_by_label("Per cent diverted").fill("150")  # the service would ask for a `share` of up to 1
    button(page, "Add the measure").click()
    expect(page.get_by_label("Per cent diverted")).to_be_focused()
    expect(page.get_by_role("list", name="Edits").get_by_role("listitem")).to_have_count(2)


def test_the_real_state_is_set_only_once_it_is_confirmed(client, visit):
    page = visit(client)
    expect(page.get_by_role("tab")).to_have_count(3)
    page.get_by_role("tab", name="Sensors").press("ArrowLeft")
    door = page.get_by_label("Real state of main")
    door.select_option("closed")
    reads(page.get_by_role("dialog"), "This is not a what-if. You are reporting that main is closed.")
    button(page, "Cancel").click()
    expect(door).to_have_value("open")
    assert client.get("/api/situation").json() == UNTOLD

    door.select_option("out_only")
    button(page, "Confirm").click()
    button(page, "Evacuation").click()
    button(page, "Confirm").click()
    eventually(
        lambda: client.get("/api/situation").json() == {"mode": "evacuation", "doors": {"main": "out_only"}}
    )
    reads(page.get_by_role("banner"), "Evacuation mode")
    expect(door).to_have_value("out_only")


def test_a_click_on_a_door_tries_closing_it_and_never_closes_it(tmp_path, enter, visit):
    client = enter(live(tmp_path, hall(), forecast={"budget": 20_000}))
    client.post("/api/observations", json=[{"id": n, "x": 4, "y": 5 + n} for n in range(10)])
    page = visit(client, WALL)
    expect(page.get_by_role("tab")).to_have_count(3)
    button(page, "Door west").click()
    reads(page.get_by_role("banner"), "What-if, not real west closed")
    assert figures_of(page, "leave by", "west")[1] == "0"
    reads(zone(page, "left"), "→")

    page.get_by_role("tab", name="Operate").click()
    button(page, "Door west").click()
    expect(page.get_by_label("Real state of west")).to_be_focused()
    assert client.get("/api/situation").json() == UNTOLD


def test_a_what_if_waits_while_the_twin_is_busy_with_another(client, visit):
    page = visit(client)
    page.route("**/api/what-if", lambda route: route.fulfill(status=503), times=1)
    page.get_by_role("tab", name="What-if").click()
    button(page, "Try an evacuation").click()
    assert figures_of(page, "peak in 3 h", "hall")[1] == "40"  # those who are there now
