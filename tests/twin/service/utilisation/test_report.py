"""The report's figures against those worked out by hand, and its page and files."""

import csv
import io
import json
import re
from datetime import date, datetime, timedelta

import openpyxl
import pytest
from playwright.sync_api import expect
from shapely import box
from support.access import TOKENS
from support.browser import PHONE, button, open_page
from support.live import live
from support.proxy import Nginx
from support.servers import LOOPBACK
from support.sites import feature, hall, write_site
from support.usage import NASTY, SITE, crowdtwin, learned

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.service.http.listener import Exposure
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.service.utilisation.periods import Period
from crowdtwin.twin.service.utilisation.report import ReportQuery
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.utilisation import report_on_files

DAYS = {"from": "2025-03-03", "to": "2025-03-04"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return learned(tmp_path_factory.mktemp("house")).parent


@pytest.fixture(scope="module")
def client(folder):
    with live(folder, state=folder, **SITE) as client:
        yield client


def report(client, **query):
    return client.get("/api/utilisation", params=DAYS | query).raise_for_status().json()


def has(figures, **expected):
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_a_room(client):
    room = report(client, zone="hall")["period"]
    person_hours = 40 + 20 * 36 / 3600 + 20
    has(room["summary"], open_hours=8, known=1, mean=person_hours / 8, mean_share=person_hours / 8 / 50)
    has(room["summary"], peak=60, peak_share=1.2, peak_time="2025-03-03T09:15:00+01:00", hours_over=0.01)
    has(room["summary"], footfall=81, footfall_known=1, stay_minutes=60 * person_hours / 80, in_use=2 / 8)
    has(room["summary"], booked_hours=1.5, booked_known=1, booked_empty_hours=0.5, unbooked_used_hours=1)
    assert [(day["footfall"], day["peak"], day["day_kind"]) for day in room["dates"]] == [
        (61, 60, ""),
        (20, 20, "exams"),
    ]
    means = {(cell["weekday"], cell["hour"]): cell["mean"] for cell in room["hours"] if cell["mean"]}
    assert means == {("monday", 9): 40.2, ("tuesday", 10): 20, (None, 9): 20.1, (None, 10): 10}
    assert room["places"] == [{"id": "main", "name": "main", "entered": 81, "left": 81, "known": 1}]


@pytest.mark.parametrize("zone", ["house", ""])
def test_a_building_adds_up_the_rooms_that_are_known(client, zone):
    house = report(client, zone=zone)["period"]
    has(house["summary"], known=(8 + 3) / 16, mean=68.2 / 8, mean_share=68.2 / (8 * 50 + 3 * 10), capacity=60)
    has(house["summary"], peak=60, footfall=85, footfall_known=(8 + 3) / 16, booked_empty_hours=0.5)
    assert [day["peak"] for day in house["dates"]] == [60, 24]
    lab, second = house["rooms"]
    assert second["id"] == "hall"
    has(lab, known=3 / 8, mean=8 / 3, in_use=2 / 3, booked_hours=None, unbooked_used_hours=None)


def test_time_without_counts_is_unknown_and_not_empty(client):
    week = report(client, zone="hall", to="2025-03-09")["period"]
    has(week["summary"], open_hours=20, known=8 / 20, mean=60.2 / 8)
    has(week["dates"][2], known=0, mean=None, peak=None, footfall=None, hours_over=None)
    has(week["dates"][6], open_hours=0, known=None)


@pytest.mark.parametrize(
    "query",
    [
        {"days": "Exams", "against_days": "ordinary,weekdays"},
        {"days": "tuesday", "against_days": "monday"},
        {"from": "2025-03-04"},
        {"from": "2025-03-04", "against_from": "2025-02-01", "against_to": "2025-03-03"},
    ],
)
def test_one_period_or_kind_of_day_against_another(client, query):
    found = report(client, zone="hall", **query)
    assert [found[key]["footfall_per_day"] for key in ("period", "against")] == [20, 61]


def test_whole_months_are_compared_with_whole_months():
    quarter = Period(date(2025, 1, 1), date(2025, 3, 31)).previous()
    assert (quarter.first, quarter.last) == (date(2024, 10, 1), date(2024, 12, 31))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"zone": "hal"}, "did you mean 'hall'"),
        ({"days": "exam"}, "did you mean 'exams'"),
        ({"from": "3/3/25"}, "give a date"),
        ({"from": "2025-03-05"}, "after its last day"),
        ({"from": "2015-03-05"}, "give up to 1,830"),
    ],
)
def test_a_faulty_query_gets_its_cause(client, query, cause):
    reply = client.get("/api/utilisation", params=DAYS | query)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text
    assert "Not shown as asked" in client.get("/utilisation", params=DAYS | query).text


@pytest.mark.parametrize(("day", "length"), [("2025-03-30", 23), ("2025-10-26", 25)])
def test_a_day_is_local_when_the_clocks_change(tmp_path, day, length):
    start = datetime.fromisoformat(f"{day}T00:00+0{1 + (length == 25)}:00").timestamp()
    rows = [f"{start + 900 * n},gate,5,0" for n in range(-20, 130)]
    (tmp_path / "counts.csv").write_text("\n".join(["time,door,in,out", *rows]))
    site = write_site(tmp_path, timezone="Europe/Vienna", doors=[{"id": "gate"}])
    out = tmp_path / "report.json"
    files = "--out", out, "--out", tmp_path / "report.html"
    crowdtwin("report", site, tmp_path / "counts.csv", "--from", day, "--to", day, *files)
    period = json.loads(out.read_text())["period"]
    has(period["summary"], open_hours=length, footfall=20 * length, footfall_known=1, mean=None)
    by_hour = {cell["hour"]: cell["footfall"] for cell in period["hours"] if cell["weekday"]}
    assert (by_hour.get(2, 0), by_hour[3], by_hour[23]) == (20 * (length - 23), 20, 20)


def visits(folder, counter_hours, level_hours):
    """The report, made at the last row, of ten people who come every other hour and stay for one."""
    start = 1_740_960_000  # a midnight
    doors = (
        f"{start + 600 * n},main,{10 * (n % 12 == 3)},{10 * (n % 12 == 9)}"
        for n in range(6 * counter_hours + 1)
    )
    levels = (f"{start + 600 * n},hall,{10 * (3 <= n % 12 < 9)}" for n in range(6 * level_hours + 1))
    files = {
        folder / "doors.csv": ["time,door,in,out", *doors],
        folder / "levels.csv": ["time,zone,count", *levels],
    }
    for path, rows in files.items():
        path.write_text("\n".join(rows))
    site = load_site(write_site(folder, zones=[{"id": "hall"}], doors=[{"id": "main", "into": "hall"}]))
    return report_on_files(site, [*files], ReportQuery(), start * SECOND)[0].period


def test_the_time_of_stay_leaves_out_the_time_in_which_the_counter_was_dead(tmp_path):
    assert visits(tmp_path, 24, 72).summary.stay_minutes == pytest.approx(60, abs=1)


@pytest.mark.parametrize("level_hours", [30, 72], ids=["today", "the counter died"])
def test_part_of_a_day_does_not_lower_the_footfall_per_day(tmp_path, level_hours):
    period = visits(tmp_path, 30, level_hours)
    assert (period.summary.footfall, period.footfall_per_day) == (150, 120)


def test_daily_totals_give_each_day_and_no_hour(tmp_path):
    days = {str(date(2025, 3, 20) + timedelta(n)): 500 + n * 137 % 200 for n in range(20)}
    (tmp_path / "days.csv").write_text("Date,front\n" + "".join(f"{day},{n}\n" for day, n in days.items()))
    site = write_site(tmp_path, timezone="Europe/Vienna", doors=[{"id": "front"}])
    out = tmp_path / "report.json"
    said = crowdtwin("report", site, tmp_path / "days.csv", "--out", out, "--out", tmp_path / "report.html")
    period = json.loads(out.read_text())["period"]
    assert {day["date"]: day["footfall"] for day in period["dates"]} == pytest.approx(days, abs=0.01)
    assert {cell["footfall"] for cell in period["hours"]} == {None}
    assert "The busiest day was Saturday 5 Apr 2025, when 692 came in." in said


def test_the_history_has_the_flows_and_peaks_of_local_days(client):
    query = {"from": "2025-03-03", "to": "2025-03-06", "step": 86_400}
    flows = client.get("/api/history/flows", params=query | {"place": "side"}).json()
    assert [list(row.values()) for row in flows] == [
        ["2025-03-03T00:00:00+01:00", "side", None, None, 0],
        ["2025-03-04T00:00:00+01:00", "side", 4, 4, 3 / 24],
        ["2025-03-05T00:00:00+01:00", "side", None, None, 0],
    ]
    counts = client.get("/api/history", params=query | {"zone": "hall"}).json()
    assert [(row["time"], row["peak"]) for row in counts] == [
        (row["time"], peak) for row, peak in zip(flows, (60, 20, None), strict=True)
    ]


def test_the_files_keep_text_as_text_and_the_command_writes_the_same(client, folder):
    def fetched(kind):
        return client.get("/api/utilisation", params=DAYS | {"format": kind}).content

    rows = list(csv.DictReader(io.StringIO(fetched("csv").decode("utf-8-sig"))))
    assert [row["name"] for row in rows] == ["test", "house", f"'{NASTY}", "hall"]
    book = openpyxl.load_workbook(io.BytesIO(fetched("xlsx")))
    assert book.sheetnames == ["Rooms", "Days", "Hours", "Doors", "Notes"]
    lab = dict(zip(rows[0], book["Rooms"][4], strict=True))
    assert (lab["name"].value, lab["name"].data_type, lab["known"].value) == (NASTY, "s", 3 / 8)
    out = folder / "out" / "rooms.csv"
    crowdtwin("report", folder, "--state", folder, "--from", DAYS["from"], "--to", DAYS["to"], "--out", out)
    assert out.read_bytes() == fetched("csv")
    assert "has no state" in crowdtwin("report", folder, "--state", folder / "out", "--out", out, status=1)


def test_the_page_on_a_phone_behind_a_proxy_and_on_paper(browser, tmp_path, monkeypatch):
    site = load_site(learned(tmp_path))
    exposure = Exposure(proxies=(LOOPBACK,))
    monkeypatch.setenv("CROWDTWIN_VIEW_TOKEN", TOKENS["view"])
    with (
        Service(site, port=0, state=tmp_path, exposure=exposure) as service,
        Nginx(tmp_path, service.url.rstrip("/")) as proxy,
        open_page(browser, f"{proxy.url}?site=test", PHONE, ignore_https_errors=True) as page,
    ):
        page.get_by_label("Token").fill(TOKENS["view"])
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Utilisation").click()
        page.get_by_label("From", exact=True).fill(DAYS["from"])
        page.get_by_label("To", exact=True).fill(DAYS["to"])
        button(page, "Show").click()
        expect(page.get_by_label("Summary")).to_contain_text("69% known")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        page.get_by_role("link", name=NASTY).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(NASTY)
        page.get_by_role("link", name="Page to print").click()
        expect(page.get_by_role("navigation")).to_have_count(0)
        assert page.url.startswith(f"{proxy.url}api/utilisation?site=test")
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_a_storey_of_a_plan_adds_up_the_zones_on_it(tmp_path):
    upstairs = [feature(kind, box(0, 0, 10, 10), id=kind, storey="1") for kind in ("floor", "zone")]
    site = write_site(tmp_path, [*hall(), *upstairs])
    levels = {"left": 3, "right": 4, "zone": 20}
    rows = [f"{60 * n},{zone},{count + (n == 7)}" for n in range(11) for zone, count in levels.items()]
    (tmp_path / "levels.csv").write_text("\n".join(["time,zone,count", *rows]))
    out = tmp_path / "report.json"
    crowdtwin("report", site, tmp_path / "levels.csv", "--storey", "0", "--out", out)
    period = json.loads(out.read_text())["period"]
    has(period["summary"], name="Storey 0", mean=7.2, peak=9, footfall=None)
    assert [room["id"] for room in period["rooms"]] == ["right", "left"]


def test_a_new_site_has_a_page_that_says_it_knows_nothing(tmp_path):
    with live(tmp_path) as client:
        assert "Nothing was counted in this period." in client.get("/utilisation").text
        client.get("/api/utilisation", params={"format": "xlsx"}).raise_for_status()
