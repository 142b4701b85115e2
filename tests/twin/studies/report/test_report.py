import re
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from support.browser import PHONE, open_page
from support.sites import write_site

from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND, TimeForm, parse_time
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.usage.meter import UsageMeter
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.studies.replay.batch import ReplayOptions, replay_recordings
from crowdtwin.twin.studies.report.charts import TimeAxis, time_chart
from crowdtwin.twin.studies.report.data import ReportData
from crowdtwin.twin.studies.report.page import MAX_LISTED, render_report

NASTY = "<img src=x onerror=alert(1)>&\"'"
VIENNA = ZoneInfo("Europe/Vienna")


def reported(folder, **options):
    zones = [{"id": NASTY, "capacity": 20}, {"id": "unseen"}]
    site = load_site(write_site(folder, zones=zones, timezone="Europe/Vienna"))
    zone = '"' + NASTY.replace('"', '""') + '"'
    rows = [f"2025-03-03 09:{minute:02}:00,{zone},{40 - abs(minute - 40)}\n" for minute in range(60)]
    (folder / "levels.csv").write_text("time,zone,count\n" + "".join(rows) + "soon,<b>,1\n")
    options = ReplayOptions(every=60, horizons=(300,), **{"report": True} | options)
    replay_recordings(site, [folder / "levels.csv"], folder / "out", options)
    return folder / "out/report.html"


def test_the_page_shows_occupancy_skill_and_alerts_and_keeps_names_as_text(browser, tmp_path):
    with open_page(browser, reported(tmp_path).as_uri(), PHONE) as page:
        zone = page.locator("article").first
        expect(zone.locator("h3")).to_have_text(NASTY)
        expect(zone).to_contain_text("Peak 40 of 20 at Mon 2025-03-03 09:40:00")
        expect(zone).to_contain_text("over capacity for 38 min")  # from 09:21 to the last row
        assert zone.locator("g.count path").bounding_box()["width"] > 200
        expect(page.locator("article").last).to_contain_text("Never known")
        expect(page.locator("table.skill tr").last).to_contain_text("5 min")
        expect(page.locator("details tr").last).to_contain_text("capacity")
        expect(page.locator("section").last).to_contain_text("time is 'soon'")
        assert page.locator("img, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_it_is_the_same_each_time_and_goes_with_a_run_that_has_none(tmp_path):
    assert reported(tmp_path).read_text() == reported(tmp_path).read_text()
    late = reported(tmp_path, forecast=False, since=parse_time("2025-03-03 09:50", VIENNA)).read_text()
    assert ("Peak 30 " in late, "No forecast was made" in late) == (True, True)
    assert not reported(tmp_path, report=False).exists()


@pytest.mark.parametrize("every", [60, 3600, 7200])
def test_peaks_and_time_over_capacity_do_not_depend_on_the_reports(tmp_path, every):
    keys = {"zones": [{"id": "foyer", "capacity": 100}], "doors": [{"id": "main", "into": "foyer"}]}
    people = {20: "110,0", 25: "70,0", 45: "0,180"}  # by minute: in and out
    rows = [
        f"2026-11-02 {19 + at // 60}:{at % 60:02},main,{people.get(at, '0,0')}\n" for at in range(0, 125, 5)
    ]
    (tmp_path / "doors.csv").write_text("time,door,in,out\n" + "".join(rows))
    options = ReplayOptions(every=every, forecast=False, report=True)
    replay_recordings(load_site(write_site(tmp_path, **keys)), [tmp_path / "doors.csv"], tmp_path, options)
    html = (tmp_path / "report.html").read_text()
    assert "<b>180</b>in foyer" in html
    assert "Peak 180 of 100 at Mon 2026-11-02 19:25:00" in html
    assert "over capacity for 25 min" in html


def test_a_month_of_a_hundred_zones_stays_small_and_keeps_each_peak(tmp_path):
    site = load_site(write_site(tmp_path, zones=[{"id": f"room {n}", "capacity": 90} for n in range(100)]))
    data, empty, rng = (
        ReportData(site, 0, 31 * DAY, 15 * MINUTE),
        Engine(site).snapshot(),
        np.random.default_rng(0),
    )
    meter = UsageMeter(site, HealthMonitor(site, {}).doors)
    for time in range(0, 31 * DAY + 1, 15 * MINUTE):
        people = rng.integers(0, 100, 100) + 900.0 * (time == 9 * DAY + 15 * MINUTE)
        figures = Figures(people, people, people, np.ones(100, np.int8))
        data.take_snapshot(replace(empty, time=time, occupancy=figures))
        meter.add_occupancy(time, figures)
        alert = {
            "kind": Kind.SURGE,
            "severity": Severity.WARNING,
            "zone": f"room {time % 97}",
            "message": "Busy.",
        }
        data.take_alert(
            AlertEvent(
                id=str(time),
                seq=0,
                state=AlertState.CLOSE,
                time=time + HOUR,
                opened=time,
                site="test",
                **alert,
            )
        )
    data.take_usage(meter.take(31 * DAY, ScheduleIndex(site, ZoneGraph(site), ())))
    html = render_report(data, TimeForm(VIENNA), files=["month.csv"], rows=1)
    assert len(html) < 1_500_000
    assert len(re.findall(r"Peak 9\d\d ", html)) == 100
    assert (data.count.most.max(axis=0) >= 900).all()
    assert html.count("<tr><td>") == MAX_LISTED


def drawn(axis, values):
    return time_chart(axis, {"count": np.array(values, float)}, top=10, lanes={}, wide=False)


def test_a_line_is_broken_where_the_count_is_unknown_and_a_lone_value_shows():
    svg = drawn(TimeAxis(0, HOUR, None), [0, 5, np.nan, 10])
    path = re.search(r'class="count"><path d="([^"]*)"', svg)[1]
    assert re.fullmatch(r"M\d+ \d+L\d+ \d+M(\d+ \d+)L\1", path)


def test_ticks_are_on_the_sites_clock():
    start = parse_time("2025-07-01 21:30", VIENNA)
    labels = re.findall(r">([^<]+)</text>", drawn(TimeAxis(start, start + 4 * HOUR, VIENNA), [1, 2]))
    assert labels[:4] == ["22:00", "23:00", "02 Jul", "01:00"]


@pytest.mark.parametrize("timezone", [None, VIENNA])
@settings(max_examples=25, deadline=None)
@given(start=st.integers(0, 2 * 10**9), length=st.integers(2, 10**9) | st.integers(2, 10**5))
def test_an_axis_has_a_few_ticks(timezone, start, length):
    svg = drawn(TimeAxis(start * SECOND, (start + length) * SECOND, timezone), [1, 2])
    assert 1 <= svg.count("text-anchor: middle") <= 9
