from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from crowdtwin.ingest.times import from_datetime
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.site.errors import SiteError
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import ScheduleEntry

LIBRARY = """
name: library
timezone: Europe/Vienna
hours: Mo-Fr 08:00-22:00; Sa 10:00-18:00
calendar:
  - {from: 2027-01-04, to: 2027-03-28, kind: Term}
  - {from: 2027-03-08, to: 2027-03-28, kind: exams, hours: 07:00-04:00}
  - {from: 2027-03-29, kind: holiday}
  - {from: 2027-12-24, to: 2028-01-02, kind: closed}
zones:
  - {id: hall}
  - id: archive
    hours: Tue,Thursday 09:00-12:00, 13:00-23:00
    calendar: [{from: 2027-02-02, kind: closed}, {from: 2027-02-04, kind: open day}]
  - {id: vault, within: archive}
"""


def at(text):
    return from_datetime(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("Europe/Vienna")))


def site_of(folder, text):
    (folder / "site.yaml").write_text(text)
    return load_site(folder)


@pytest.mark.parametrize(
    ("time", "hall", "archive"),
    [
        ("2027-01-05 07:59", False, False),
        ("2027-01-05 08:00", True, False),
        ("2027-01-05 09:00", True, True),
        ("2027-01-05 12:30", True, False),
        ("2027-01-05 22:00", False, False),  # the archive closes with the site
        ("2027-01-10 12:00", False, False),  # a Sunday
        ("2027-02-02 10:00", True, False),
        ("2027-03-28 03:59", True, False),  # Saturday's exam hours, as the clocks change
        ("2027-03-28 04:00", False, False),
        ("2027-03-29 12:00", False, False),  # a holiday has Sunday's hours
        ("2027-12-28 10:00", False, False),
    ],
)
def test_hours_and_closures(tmp_path, time, hall, archive):
    calendar = SiteCalendar(site_of(tmp_path, LIBRARY))
    assert calendar.open_zones([at(time)])[:, 0].tolist() == [hall, archive, archive]
    assert (calendar.is_open(at(time)), calendar.is_open(at(time), "vault")) == (hall, archive)


def test_the_shortest_period_gives_the_kind_of_day(tmp_path):
    calendar = SiteCalendar(site_of(tmp_path, LIBRARY))
    days = [at(f"2027-{day}") for day in ("01-03", "02-04", "03-08", "03-29", "03-30")]
    assert calendar.day_kinds(days).tolist() == ["", "term", "exams", "holiday", ""]
    assert calendar.day_kinds(days, "vault")[1] == "open day"


def test_the_schedule_closes_a_zone_and_names_a_day(tmp_path):
    span = {"start": at("2027-01-05 10:00"), "end": at("2027-01-05 11:00")}
    entries = [
        ScheduleEntry(id="works", kind="Closure", zone="archive", **span),
        ScheduleEntry(id="day", kind="open day", **span),
        ScheduleEntry(id="talk", kind="lecture", zone="hall", **span),
    ]
    calendar = SiteCalendar(site_of(tmp_path, LIBRARY), entries)
    assert calendar.closures(list(span.values())).tolist() == [[False, False], [True, False], [True, False]]
    assert calendar.day_kinds(list(span.values())).tolist() == ["open day", "term"]
    assert [calendar.describes(entry) for entry in entries] == [True, True, False]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("hours: Mo-Fr 8-18", "cannot read the times"),
        ("hours: Mo-Fr 08:00-25:00", "cannot read the times"),
        ("hours: Mo-Xx 08:00-18:00", "is no day"),
        ("hours: weekdays", "cannot read the hours"),
        ("calendar: [{from: 2027-02-02, to: 2027-02-01, kind: exams}]", "before it starts"),
        ("calendar: [{from: 2027-02-02, to: 9999-12-31, kind: exams}]", "out of range"),
        ("calendar: [{from: 2027-02-02}]", "give a `kind`"),
        ('calendar: [{from: 2027-02-02, kind: "a\\x01b"}]', "printable"),
        ("calendar: [{from: 2027-02-30, kind: exams}]", "from"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, line, cause):
    with pytest.raises(SiteError, match=f"line 2.*{cause}"):
        site_of(tmp_path, f"name: library\n{line}\n")
