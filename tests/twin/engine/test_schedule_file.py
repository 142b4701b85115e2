from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from support.counters import HALL
from support.sites import write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import DAY, HOUR, from_datetime
from crowdtwin.twin.engine.schedule_file import load_schedule
from crowdtwin.twin.site.reader import load_site


def local(month, day, hour=0):
    return from_datetime(datetime(2024, month, day, hour, tzinfo=ZoneInfo("Europe/Vienna")))


@pytest.fixture
def load(tmp_path):
    def run(name, text):
        (tmp_path / name).write_text(text)
        site = load_site(write_site(tmp_path, timezone="Europe/Vienna", schedule=name, **HALL))
        return load_schedule(site, local(3, 20))

    return run


def calendar(*events):
    parts = [line for event in events for line in ("BEGIN:VEVENT", *event.split(), "END:VEVENT")]
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *parts, "END:VCALENDAR", ""])


def test_a_table(load):
    loaded = load(
        "plan.csv",
        "Start;End;Zone;Door;Kind;People;Id\n"
        "2024-03-21 09:00;2024-03-21 11:00;HALL;;;;\n"
        "2024-03-21 09:00;2024-03-21 11:00;HALL;;;;\n"
        "2024-03-21 12:00;;;main;Train;300;IC5\n"
        "2024-03-22 12:00;;;main;Train;300;IC5\n"
        "2024-04-01;;;;Holiday;;\n"
        "2024-03-21 09:00;2024-03-21 08:00;hall;;;;\n"
        "2024-03-21 09:00;2024-03-21 11:00;hal;;;;\n"
        "2020-03-21 09:00;2020-03-21 11:00;hall;;;;\n"
        "45372;;hall;;;;\n",
    )
    lecture, train, next_train, holiday = loaded.entries
    assert (lecture.zone, lecture.start, lecture.people) == ("hall", local(3, 21, 9), None)
    assert (train.id, train.people, train.kind) == ("IC5@2024-03-21T12:00", 300, "train")
    assert (next_train.start - train.start, holiday.end - holiday.start) == (DAY, DAY)
    assert [rejection.place for rejection in loaded.rejections] == ["line 10", "line 7", "line 8"]


def test_a_calendar_with_recurrences(load):
    vienna = "TZID=Europe/Vienna:202403"
    loaded = load(
        "plan.ics",
        calendar(
            f"UID:optics SUMMARY:Optics LOCATION:Hall X-PEOPLE:80 DTSTART;{vienna}14T090000 DURATION:PT2H "
            "RRULE:FREQ=WEEKLY;COUNT=5 EXDATE;TZID=Europe/Vienna:20240411T090000",
            f"UID:optics LOCATION:hall RECURRENCE-ID;{vienna}28T090000 "
            f"DTSTART;{vienna}28T140000 DURATION:PT2H",
            "UID:easter CATEGORIES:Holiday DTSTART;VALUE=DATE:20240401",
            "UID:coach LOCATION:main DTSTART:20240322T100000",
            "UID:off STATUS:CANCELLED DTSTART:20240322T100000",
        ),
    )
    assert not loaded.rejections
    assert {
        e.id: (e.start, (e.end - e.start) / HOUR, e.zone or e.door or e.kind) for e in loaded.entries
    } == {
        "optics@2024-03-21T09:00": (local(3, 21, 9), 2, "hall"),
        "optics@2024-03-28T09:00": (local(3, 28, 14), 2, "hall"),
        "optics@2024-04-04T09:00": (local(4, 4, 9), 2, "hall"),
        "easter": (local(4, 1), 24, "holiday"),
        "coach": (local(3, 22, 10), 0, "main"),
    }
    assert loaded.entries[0].people == 80


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("DTSTART:19700101T000000 RRULE:FREQ=SECONDLY", "repeats over"),
        ("DTSTART:20240322T100000 RRULE:FREQ=DAILY;INTERVAL=0", "INTERVAL"),
        ("SUMMARY:Undated", "DTSTART"),
        ("DTSTART:soon", "DTSTART"),
        ("DTSTART:20240322T100000 X-PEOPLE:many", "people"),
        ("DTSTART:20240322T100000 LOCATION:Moon", "no zone"),
    ],
)
def test_a_faulty_event_costs_no_other(load, event, cause):
    loaded = load("plan.ics", calendar(f"UID:bad {event}", "UID:good DTSTART:20240322T100000"))
    assert [entry.id for entry in loaded.entries] == ["good"]
    assert cause in loaded.rejections[0].cause


@pytest.mark.parametrize("text", ["", "start,end\n", "BEGIN:VCALENDAR\nBEGIN:VEVENT\n"])
def test_what_is_no_calendar_is_refused(load, text):
    with pytest.raises(InputError, match=r"plan\.ics"):
        load("plan.ics", text)


def test_spaces_at_the_ends_of_lines(load):
    text = calendar("UID:show DTSTART:20240322T100000").replace("\r\n", "  \r\n")
    assert [entry.id for entry in load("plan.ics", text).entries] == ["show"]


def test_reloading_sends_only_what_changed(load):
    table = "id,start,zone\na,2024-03-21 09:00,hall\nb,2024-03-21 {}:00,hall\n{},2024-03-21 15:00,hall\n"
    before = load("plan.csv", table.format(10, "c"))
    action = load("plan.csv", table.format(11, "d")).action(before.entries)
    assert ([entry.id for entry in action.entries], action.cancel) == (["b", "d"], ("c",))


@pytest.mark.parametrize("heading", ["room", "Location", "Raum", "zoen", "Room name", "教室"])
def test_a_column_of_places_is_known_under_any_heading(load, heading):
    loaded = load("plan.csv", f"start,{heading},teacher\n2024-03-21 09:00,Hall,X\n2024-03-21 12:00,main,X\n")
    assert [(entry.zone, entry.door) for entry in loaded.entries] == [("hall", None), (None, "main")]
    assert not loaded.rejections


@pytest.mark.parametrize(
    ("headings", "cells", "cause"),
    [
        ("room", "Aula", "no zone"),
        ("zone,dor", ",side", "no zone"),
        ("Raum", "Aula", "'raum' is not read"),
        ("door,Raum", ",Aula", "'raum' is not read"),
        ("from,to", "hall,main", "head one of them zone"),
    ],
)
def test_an_unread_place_never_becomes_the_whole_site(load, headings, cells, cause):
    loaded = load("plan.csv", f"start,{headings}\n2024-03-21 09:00,{cells}\n")
    assert loaded.entries == ()
    assert cause in loaded.rejections[0].cause


@pytest.mark.parametrize(
    ("headings", "cells"), [("room", ""), ("notes", "fair"), ("zone,host", ",X"), ("kind,host", "holiday,X")]
)
def test_an_entry_can_still_concern_the_whole_site(load, headings, cells):
    loaded = load("plan.csv", f"start,{headings}\n2024-03-21 09:00,{cells}\n")
    assert ([(entry.zone, entry.door) for entry in loaded.entries], loaded.rejections) == ([(None, None)], ())


def test_a_holiday_ends_at_midnight_when_the_clocks_change(load):
    assert load("plan.csv", "start,kind\n2024-03-31,holiday\n").entries[0].end == local(4, 1)


@pytest.mark.parametrize(("zone", "hour", "remarks"), [("Europe/Vienna", 9, 0), ("Atlantis", 10, 1)])
def test_a_calendars_own_timezone_holds_when_the_clocks_change(load, zone, hour, remarks):
    text = calendar("UID:a DTSTART:20240325T080000Z RRULE:FREQ=WEEKLY;COUNT=2")
    loaded = load("plan.ics", text.replace("VERSION:2.0", f"X-WR-TIMEZONE:{zone}"))
    assert [entry.start for entry in loaded.entries] == [local(3, 25, 9), local(4, 1, hour)]
    assert len(loaded.rejections) == remarks


@pytest.mark.parametrize(
    "unused",
    ["CREATED:00001231T000000Z", "GEO:here", "stray", "BEGIN:VALARM TRIGGER:soon DURATION:long END:VALARM"],
)
def test_a_fault_in_what_is_not_read_costs_nothing(load, unused):
    text = calendar(f"UID:a DTSTART:20240322T100000 {unused} LOCATION:hall")
    loaded = load(
        "plan.ics", text.replace("VERSION:2.0", "LAST-MODIFIED:never").replace(":hall", ":ha\r\n ll")
    )
    assert ([entry.zone for entry in loaded.entries], loaded.rejections) == (["hall"], ())
