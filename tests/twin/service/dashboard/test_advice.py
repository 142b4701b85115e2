"""Advice on the page, from a site with counters alone."""

import re
from datetime import datetime

import pytest
from playwright.sync_api import expect
from support.browser import button, reads, region
from support.live import live
from support.servers import eventually


@pytest.fixture
def client(tmp_path, enter):
    """The hall is over its capacity, and a crowd is due."""
    running = enter(live(tmp_path))
    now = running.post("/api/actions/head-count", json={"zone": "hall", "count": 105}).json()["time"]
    running.post("/api/observations", json={"door": "main", "in": 1, "out": 0})
    start = datetime.fromisoformat(now).timestamp() + 600
    entry = {"id": "fair", "title": "Fair", "door": "main", "people": 300, "start": start, "end": start + 600}
    running.post("/api/actions/schedule", json={"entries": [entry]}).raise_for_status()
    return running


def test_an_option_is_previewed_taken_and_lifted(client, visit):
    page = visit(client)
    advice = page.get_by_role("group", name="Advice")
    expect(advice).to_contain_text(re.compile(r"(Hold|Meter) main .* hall peak \d+, not \d+"))
    advice.get_by_role("button", name="Preview").first.click()
    reads(page.get_by_role("banner"), "What-if, not real main")
    cells = page.get_by_role("table", name="peak in").get_by_role("cell")
    expect(cells).to_have_count(3)
    unchanged, changed, _ = cells.all_inner_texts()
    assert int(changed) < 150 < 300 < int(unchanged)  # as the option says
    assert client.get("/api/measures").json() == []

    advice.get_by_role("button", name="Mark as taken").first.click()
    reads(advice, "can be lifted at")
    reads(advice, "Peak in hall since: 10")
    assert {one["at"] for one in client.get("/api/measures").json()} == {"main"}
    button(page, "Mark as lifted").click()
    eventually(lambda: client.get("/api/measures").json() == [])


def test_an_option_that_is_not_on_offer_is_refused(client):
    eventually(lambda: client.get("/api/alerts").json())
    alert = client.get("/api/alerts").json()[0]["id"]
    reply = client.post("/api/actions/take-advice", json={"alert": alert, "option": "old"})
    assert (reply.status_code, "does not offer the option" in reply.text) == (422, True)


def test_a_what_if_takes_a_measure_and_a_cancelled_entry(client, visit):
    page = visit(client)
    page.get_by_role("tab", name="What-if").click()
    page.get_by_text("Measures and the schedule").click()
    page.get_by_label("People a minute").fill("2")
    page.get_by_label("Starting").select_option("120")
    button(page, "Add the measure").click()
    button(page, "Add the change").click()
    reads(page.get_by_role("banner"), "main 2 a minute in 2 min for 5 min, fair cancelled")
    cells = region(page, "Tools").get_by_role("row", name="hall").get_by_role("cell")
    expect(cells).to_have_count(3)
    unchanged, changed, _ = cells.all_inner_texts()
    assert int(changed) < int(unchanged) - 100
