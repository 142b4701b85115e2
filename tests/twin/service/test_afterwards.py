"""Notes, the log of actions, and the printable report."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from shapely import box
from support.browser import DESK, button, open_page, reads, region
from support.harness import MailServer
from support.live import live
from support.servers import Mosquitto, MqttClient, eventually
from support.sites import feature, hall, level, write_site

from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.twin import Acknowledge, AddNote, Engine, MarkFalse, load_site
from crowdtwin.twin.alerts.reviews import ReviewFrame
from crowdtwin.twin.service.dashboard.report.page import report_page
from crowdtwin.twin.service.dashboard.report.record import RecordReader
from crowdtwin.twin.service.store.operations import LoggedAction
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.state.advice import Advice, AdviceOption

START = 1_798_444_800 * SECOND  # Monday 2026-12-28, 08:00 UTC
NOTE = "<b>Steward</b> sent & doors held"
OPTION = AdviceOption(
    id="a",
    zone="left",
    text="Hold west for 6 minutes.",
    measures=(),
    peak=95,
    peak_without=150,
    delay=50,
    is_enough=True,
)


def act(client, action, **body):
    client.post(f"/api/actions/{action}", json=body).raise_for_status()


def overfill(client):
    act(client, "head-count", zone="hall", count=120, by="Ann")
    return eventually(lambda: client.get("/api/alerts").json())[0]["id"]


@pytest.fixture(scope="module")
def morning(tmp_path_factory):
    """A zone for 100 is over from 08:10 to 08:15, and from 08:25 to 08:27, which is marked false at once."""
    folder = tmp_path_factory.mktemp("morning")
    plan = [*hall(), feature("obstacle", box(14, 6, 16, 14))]
    zones = [{"id": "left", "capacity": 100}, {"id": "right"}]
    site = load_site(write_site(folder, plan, zones=zones))
    engine = Engine(load_site(write_site(folder / "counted", zones=zones)), keeps_usage=True)
    store = Store(folder, site)
    counts = [60] * 5 + [80] * 5 + [110, 120, 150, 130, 105] + [70] * 10 + [108] * 2 + [50] * 13
    alerts = []
    with store.opened(Workers()):
        for second in range(0, 60 * len(counts), 5):
            now = START + second * SECOND
            engine.submit(level(now / SECOND, "left", counts[second // 60] - second // 5 % 2))
            if second == 645:
                engine.submit(Acknowledge(received=now, by="Ann", alert=alerts[0]))
            if second in (700, 1200):
                engine.submit(AddNote(received=now, by="Bob", alert=alerts[0], text=NOTE))
            if second == 1510:
                engine.submit(MarkFalse(received=now, by="Ann", alert=alerts[1]))
            for event in engine.advance(now):
                alerts += [event.id] * (event.seq == 0)
                advice = Advice(time=now, options=(OPTION,)) if second == 720 else None
                store.incidents.add(replace(event, advice=advice))
            store.occupancy.add(now, engine.occupancy())
        details = {"door": "west", "state": "closed"}
        store.actions.add(
            LoggedAction(time=START + 13 * MINUTE, action="door", by="Cat", via="MQTT", details=details)
        )
        y, x = np.mgrid[:20, :30]
        crowd = np.exp(-((x - 11) ** 2 + (y - 10) ** 2) / 20).astype(np.float32) * (x < 14)
        forces = np.zeros((20, 30, 2), np.float32)
        frames = [
            ReviewFrame(
                time=START + minute * MINUTE,
                storey="0",
                x=0,
                y=0,
                cell=1,
                density=peak * crowd,
                predicted=forces,
                observed=forces,
            )
            for minute, peak in ((10, 2), (11, 3), (12, 5.5), (15, 1))
        ]
        store.incidents.follow_reviews({alerts[0]: tuple(frames)})
        store.occupancy.flush()
        store.usage.add(engine.take_usage())
        store.writer.await_durable(store.writer.ticket, 60)
        yield site, RecordReader(site, store, engine.snapshot()), alerts, engine.now


def rows_of(page, table):
    rows = page.get_by_role("table", name=table).locator("tbody tr")
    return [[" ".join(cell.split()) for cell in row.locator("td").all_inner_texts()] for row in rows.all()]


def test_an_incidents_page_tells_it_whole_on_one_sheet(morning, browser):
    site, reader, alerts, now = morning
    with browser.new_page() as page:
        page.set_content(report_page(site, reader.incident(alerts[0]), now))
        assert page.locator("dd b").all_inner_texts() == ["Critical", "5 min", "150", "5 min", "45 s"]
        assert [row[:2] for row in rows_of(page, "Timeline")] == [
            ["08:10:00", "Critical"],
            ["08:10:45", "Ann"],
            ["08:11:40", "Bob"],
            ["08:12:00", "Worse"],
            ["08:12:00", "Advice"],
            ["08:13:00", "Cat"],
            ["08:15:25", "Ended"],
            ["08:20:00", "Bob"],
        ]
        said = [row[2] for row in rows_of(page, "Timeline")]
        assert [said[2], *said[4:6]] == [NOTE, "1. Hold west for 6 minutes.", "Door: west, state closed"]
        assert re.findall(r"up to (\S+)", page.locator(".maps").inner_text()) == ["2.0", "5.5", "1.0"]
        assert page.pdf(format="A4").count(b"/Type /Page\n") == 1


def test_a_periods_time_over_capacity_includes_what_was_marked_false(morning, browser):
    site, reader, _, now = morning
    whole = reader.period(START, now, None)
    assert [(zone.zone.id, zone.peak, zone.seconds_over) for zone in whole.zones] == [
        ("left", 150, 420),
        ("right", None, None),
    ]
    (part,) = reader.period(START + 13 * MINUTE, START + 26 * MINUTE, "left").zones
    assert part.peak == 130
    assert part.seconds_over == pytest.approx(180, abs=20)
    with browser.new_page() as page:
        page.set_content(report_page(site, whole, now))
        assert rows_of(page, "Zones") == [
            ["left", "100", "150", "08:12:00", "72", "7 min", "0 s"],
            ["right", "–", "–", "–", "–", "–", "40 min"],
        ]


def test_every_action_can_be_found_also_after_a_restart(tmp_path):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port, "crowdtwin/test/replies") as desk:
        with live(tmp_path, mqtt=broker.settings, state=tmp_path / "state") as client:
            alert = overfill(client)
            eventually(lambda: all(link["up"] for link in client.get("/api/links").json()))
            desk.publish(
                "crowdtwin/test/actions/note",
                json.dumps({"alert": alert, "text": "=Größe passt", "by": "=Bob"}),
            )
            assert json.loads(desk.receive("crowdtwin/test/replies").payload)["ok"]
            act(client, "door", door="main", state="closed")
            for refused in ({"alert": alert, "text": " "}, {"alert": "none", "text": "x"}):
                assert client.post("/api/actions/note", json=refused).status_code == 422
            site = tmp_path / "site.yaml"
            site.write_text(f"{site.read_text()}hours: 24/7\n")
            client.post("/api/reload").raise_for_status()
        with live(tmp_path, state=tmp_path / "state") as client:

            def found(**query):
                return [row["action"] for row in client.get("/api/actions", params=query).json()]

            rows = client.get("/api/actions").json()
            assert [(row["action"], row["by"], row["via"], row["details"]) for row in rows] == [
                ("reload", "HTTP", "HTTP", {"changed": ["hours"]}),
                ("door", "HTTP", "HTTP", {"door": "main", "state": "closed"}),
                ("note", "=Bob", "MQTT", {"alert": alert, "text": "=Größe passt"}),
                ("head-count", "Ann", "HTTP", {"zone": "hall", "count": 120}),
            ]
            assert found(q="GRÖSSE bob") == found(alert=alert) == found(before=3, limit=1) == ["note"]
            assert found(by="Ann") == found(to=rows[-1]["time"]) == ["head-count"]
            assert found(**{"from": rows[1]["time"]}) == ["reload", "door"]
            table = list(
                csv.DictReader(client.get("/api/actions?format=csv").text.lstrip("\ufeff").splitlines())
            )
            assert table[2]["by"] == "'=Bob"
            assert client.get("/api/alerts/history", params={"q": "größe"}).json()[0]["id"] == alert
            queries = ["", "alert=none", "zone=none", "from=2999-01-01", "from=0", f"alert={alert}&zone=hall"]
            assert [client.get(f"/api/report?{query}").status_code for query in queries] == [
                200,
                404,
                *[422] * 4,
            ]


def test_an_operator_tests_a_route_writes_a_note_and_opens_the_report(tmp_path, monkeypatch, browser):
    with MailServer() as mail:
        monkeypatch.setenv("CROWDTWIN_ROUTE_DUTY_URL", mail.url("ann"))
        with (
            live(tmp_path, routes=[{"id": "duty"}]) as client,
            open_page(browser, str(client.base_url), DESK) as page,
        ):
            page.get_by_role("tab", name="Operate").click()
            page.get_by_label("Your name").fill("Bob")
            button(page, "Test duty").click()
            reads(page.get_by_role("list", name="Routes"), "The test was sent")
            assert "Bob: Sent this test" in mail.inbox("ann")[0].get_content()
            mail.stop()
            button(page, "Test duty").click()
            reads(page.get_by_role("list", name="Routes"), "cannot be reached")
            mail.start()
            overfill(client)
            alerts = region(page, "Alerts")
            button(alerts, "Capacity").click()
            alerts.get_by_label("Note", exact=True).fill(NOTE)
            button(alerts, "Add note").click()
            reads(alerts.get_by_role("list", name="Notes"), f"Bob {NOTE}")
            expect(alerts.get_by_label("Note", exact=True)).to_have_value("")
            with page.context.expect_page() as opened:
                alerts.get_by_role("link", name="Report").click()
            reads(opened.value.locator("h1"), "Capacity in hall")
            assert ["Bob", NOTE] in [row[1:] for row in rows_of(opened.value, "Timeline")]
            assert opened.value.locator("dd b").all_inner_texts()[2] == "120"
