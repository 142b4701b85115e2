"""Exports through `init`, `learn` and `replay`, and calendars' lists of rooms."""

import csv
import time
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from crowdtwin.twin.cli.main import app
from crowdtwin.twin.engine.schedule_file import load_schedule
from crowdtwin.twin.site.reader import load_site

SITE = "name: t\nzones: [{id: hall}]\ndoors: [{id: main, into: hall}]\n"
DAILY = "Date,Entrance,Ins,Outs\n" + "".join(
    f"2026-04-{day},main,{900 + day % 3},800\n" for day in range(13, 17)
)
ONE_WAY = "Date,Hour,Entrance,Visitors\n" + "".join(
    f"2026-04-13,{h},main,{30 + h % 3}\n" for h in range(8, 12)
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.yaml").write_text(SITE)

    def run(command, status=0):
        result = CliRunner().invoke(app, command.split())
        assert result.exit_code == status, result.output
        return result.output

    return run


def column(path, name):
    with path.open() as file:
        return [row[name] for row in csv.DictReader(file)]


def test_totals_in_the_documented_columns_give_the_people_since_the_first(run, tmp_path):
    rows = (f"{1_776_070_800 + 900 * n},main,{1200 + 30 * n},{1150 + 29 * n}\n" for n in range(33))
    (tmp_path / "gate.csv").write_text("time,door,in,out\n" + "".join(rows))
    assert "read as running totals" in run("replay site.yaml gate.csv --out r --every 900 --no-forecast")
    assert 25 <= float(column(tmp_path / "r/occupancy.csv", "count")[-1]) <= 82


@pytest.mark.parametrize(("text", "people"), [(DAILY, 3604), (ONE_WAY, 125)], ids=["daily", "one way"])
def test_footfall_gives_no_occupancy(run, tmp_path, text, people):
    (tmp_path / "a.csv").write_text(text)
    assert "no occupancy of 'hall'" in run("replay site.yaml a.csv --out r --no-forecast")
    assert set(column(tmp_path / "r/occupancy.csv", "count")) == {""}
    assert "`footfall: true`" in run("learn site.yaml a.csv --state s", status=1)
    assert "Warning" not in run("init a.csv --out new --timezone UTC")
    assert [(door.into, door.footfall) for door in load_site(tmp_path / "new").doors] == [(None, True)]
    assert "Learned 4 rows" in run("learn new a.csv --state s")
    run("replay new a.csv --out r --no-forecast")
    assert sum(map(float, column(tmp_path / "r/crossings.csv", "in"))) == people


def test_an_entrance_and_an_exit_that_count_one_way_each_give_occupancy(run, tmp_path):
    (tmp_path / "site.yaml").write_text(SITE.replace("into: hall}", "into: hall}, {id: back, into: hall}"))
    (tmp_path / "main.csv").write_text("Time,Entries\n2026-04-13 08:00,30\n2026-04-13 09:00,10\n")
    (tmp_path / "back.csv").write_text("Time,Exits\n2026-04-13 08:00,5\n2026-04-13 09:00,20\n")
    run("replay site.yaml main.csv back.csv --out r --no-forecast")
    assert list(map(float, column(tmp_path / "r/occupancy.csv", "count"))) == pytest.approx([25, 15], abs=1)


def test_the_site_file_keeps_the_options_for_later_exports(run, tmp_path):
    for month in ("04", "05"):
        (tmp_path / f"s-2026-{month}.csv").write_text(f"Time,Sensor,Value\n2026-{month}-13 08:03,s1,4\n")
    assert "`--read values=levels`" in run("init s-2026-04.csv --out new", status=1)
    run("init s-2026-04.csv --out new --read values=levels")
    assert "Read as head counts" in run("learn new s-2026-05.csv --state s")
    assert "the site has no zone 's1'" in run(
        "replay site.yaml s-2026-05.csv --out r --read values=levels", 1
    )


def test_an_export_that_lists_the_rest_of_today_is_learned_up_to_now(run, tmp_path):
    hour = datetime.fromtimestamp(time.time() // 3600 * 3600, UTC)
    rows = (f"{hour + timedelta(hours=n)},{3 + n % 2},3\n" for n in (-3, -2, 1, 2))
    (tmp_path / "a.csv").write_text("Time,In,Out\n" + "".join(rows))
    assert "Left out 2 rows" in run("learn site.yaml a.csv --state s")


@pytest.mark.parametrize(
    ("location", "people"),
    [
        ("A101\\, A102", {"A101": 20, "A102": 40}),
        ("Rooms A101 and A102", {"A101": 20, "A102": 40}),
        ("A102 [North wing]", {"A102": 60}),
        ("Main building - a102", {"A102": 60}),
        ("Arts\\, Studio", {"Studio": 60}),
        ("Room Studio (Arts)", {"Studio": 60}),
        ("Studio 2", {}),
        ("A1010", {}),
    ],
)
def test_a_calendars_location_may_list_rooms_or_add_their_building(tmp_path, location, people):
    zones = "[{id: A101, capacity: 25}, {id: A102, capacity: 50}, {id: Arts}, {id: Studio, within: Arts}]"
    (tmp_path / "site.yaml").write_text(f"name: t\nschedule: term.ics\nzones: {zones}\n")
    event = f"UID:e\nDTSTART:20260413T090000Z\nDTEND:20260413T100000Z\nX-PEOPLE:60\nLOCATION:{location}"
    (tmp_path / "term.ics").write_text(f"BEGIN:VCALENDAR\nBEGIN:VEVENT\n{event}\nEND:VEVENT\nEND:VCALENDAR\n")
    loaded = load_schedule(load_site(tmp_path), 1_776_070_000 * 10**6)
    assert {entry.zone: entry.people for entry in loaded.entries} == people
    assert len(loaded.rejections) == (not people)
