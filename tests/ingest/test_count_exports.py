"""Made-up counts, in the words and layouts of makers' exports and of cities' open data."""

import bz2
import csv
import gzip
import io
import zipfile
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pytest

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import DOOR_COUNTS, ZONE_LEVELS
from crowdtwin.ingest.read_options import KnownPlaces, ReadOptions
from crowdtwin.ingest.tables import read_columns, read_recording
from crowdtwin.ingest.times import HOUR, NEVER, from_datetime, to_datetime

BERLIN = ZoneInfo("Europe/Berlin")
# Each hour's start, and its people in and out.
HOURS = [
    (datetime(2026, 4, 13, 8 + n, tzinfo=BERLIN), *people)
    for n, people in enumerate([(5, 1), (9, 4), (2, 7)])
]
ONE_HOUR = timedelta(hours=1)


@pytest.fixture
def read(tmp_path):
    def read(text, *settings, name="export.csv", known=None):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_recording(tmp_path / name, BERLIN, ReadOptions.parse(settings), known)

    return read


def table(header, row):
    """`row` has each hour's start `t` (`u` in seconds), end `e`, people `i` and `o`, and their sum `s`."""
    rows = (row.format(t=t, e=t + ONE_HOUR, i=i, o=o, s=i + o, u=t.timestamp()) for t, i, o in HOURS)
    return "\n".join([header, *rows]) + "\n"


def listed(recording):
    """Each row's door or zone, local time and figures."""
    rows = recording.rows
    names = ("door", "in", "out") if recording.form is DOOR_COUNTS else ("zone", "count")
    times = [f"{to_datetime(time, BERLIN):%d %H:%M}" for time in rows["time"].tolist()]
    return sorted(zip(rows[names[0]], times, *(rows[name].tolist() for name in names[1:]), strict=True))


def both_ways(door):
    return [(door, "13 09:00", 5, 1), (door, "13 10:00", 9, 4), (door, "13 11:00", 2, 7)]


BOTH_WAYS = {
    "SenSource": (
        '"Site Name","Location Name","Record Date","Ins","Outs"',
        '"North","Library","{t:%F %T}","{i}","{o}"',
    ),
    "SenSource's API": ("name,recordDate_hour_1,sumins,sumouts", "North,{t:%FT%T.000%z},{i},{o}"),
    "Axis": (
        "Interval start,Interval stop,Camera serial number,Counter name,"
        "Pedestrians coming in,Pedestrians going out",
        "{t:%F %T},{e:%F %T},00408CAC512B,North,{i},{o}",
    ),
    "Leeds": (
        "Site,LocationName,BRCYear,BRCMonthName,BRCWeekNum,DayName,Date,Hour,InCount,OutCount,ReportCount,"
        "FactoredInCount,FactoredOutCount,FactoredReportCount",
        "Town,North,2026,April,16,Monday,{t:%d-%b-%y,%H:%M},{i},{o},{s},{s},{s},{s}",
    ),
    "Xovis": ("from-time;to-time;line name;fw;bw", "{t:%FT%T%z};{e:%FT%T%z};North;{i};{o}"),
    "FootfallCam": ("BranchName,ValueDateTime,ValueIn,ValueOut", "North,{t:%Y%m%d%H%M%S},{i},{o}"),
    "Density": (
        "Space Name,Timestamp,Local Time,Count,Entrances,Exits",
        "North,{t:%FT%T%z},{t:%F %T},3,{i},{o}",
    ),
    "Zurich": (
        "FK_STANDORT,bezeichnung,DATUM,VELO_IN,VELO_OUT,FUSS_IN,FUSS_OUT,OST,NORD",
        "7,North,{t:%FT%R},,,{i},{o},26,12",
    ),
    "Eco-Counter": (
        "Period,13 April 2026\n\nTime,North,North IN,North OUT",
        '"{t:%b %d, %Y %-I:%M %p}",{s},{i},{o}',
    ),
    "German": ("Datum;Uhrzeit;Eingang;Eintritte;Austritte", "{t:%d.%m.%Y;%H:%M} Uhr;North;{i};{o}"),
    "French": ("Date;Heure;Porte;Entrées;Sorties", "lun. 13 avr. 2026;{t:%Hh%M};North;{i};{o}"),
    "hours as numbers": ("Date,Hour,Gate,Entries,Exits", "{t:%m/%d/%Y,%-H},North,{i},{o}"),
    "digits": ("Date,Time,Gate,Enter,Exit", "{t:%Y%m%d,%H%M},North,{i},{o}"),
    "digits without a zero": ("Date,Time,Gate,People In,People Out", "{t:%F,%-H%M},North,{i},{o}"),
    "ranges": ("Day,Time slot,Entrance,Visitors in,Visitors out", "{t:%F,%-I}-{e:%-I %p},North,{i},{o}"),
    "ranges in dates": ("Interval,Sensor,In,Out", "{t:%F %R} - {e:%R},North,{i},{o}"),
    "edges": ("Date,Start Time,End Time,Location,In,Out", "{t:%F,%R,%H}:59,North,{i},{o}"),
    "parts of dates": ("Year,Month,Day,Hour,Door,Inbound,Outbound", "{t:%Y,%B,%-d,%-H},North,{i},{o}"),
    "milliseconds": ("ts,device,in_count,out_count", "{u:.0f}000,North,{i},{o}"),
    "a row for each direction": (
        "Time,Door,Direction,Count",
        "{t:%F %R},North,IN,{i}\n{t:%F %R},North,OUT,{o}",
    ),
    "a channel for each direction": ("Date,Channel,Value", "{t:%F %R},North IN,{i}\n{t:%F %R},North OUT,{o}"),
    "titles and a sum": (
        "Report;Traffic\nFrom;2026-04-13\nTo;2026-04-14\n\nDate;Site;In;Out",
        "{t:%F %R};North;{i};{o}",
    ),
}


@pytest.mark.parametrize("layout", BOTH_WAYS)
def test_a_layout_reads_like_the_documented_one(read, layout):
    recording = read(table(*BOTH_WAYS[layout]) + "Total;;16;12\n" * ("sum" in layout))
    assert (listed(recording), recording.rejections) == (both_ways("North"), ())
    assert list(recording.rows["time"] - recording.rows["start"]) == [HOUR] * 3
    assert recording.notes[0].startswith("Read as door counts: time from '")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "Time,North In,North Out,South exit (in),South exit (out),Total In,Total Out",
            "{t:%F %R},{i},{o},{i},{o},1,1",
        ),
        (",North,,South exit,\nTime,In,Out,In,Out", "{t:%F %R},{i},{o},{i},{o}"),
        (
            "Zeit;Eingänge North;Ausgänge North;Eingänge South exit;Ausgänge South exit",
            "{t:%F %R};{i};{o};{i};{o}",
        ),
    ],
)
def test_a_pair_of_columns_for_each_door(read, header, row):
    assert listed(read(table(header, row))) == both_ways("North") + both_ways("South exit")


ONE_WAY = {
    "Melbourne": (
        "ID,Date_Time,Year,Month,Mdate,Day,Time,Sensor_ID,Sensor_Name,Hourly_Counts",
        '28{s},"{t:%B %d, %Y %I:%M:%S %p}",2026,April,13,Monday,{t:%-H},4,Mill Lane,{i}',
    ),
    "Melbourne's newer": (
        "ID,Location_ID,Sensing_Date,HourDay,Direction_1,Direction_2,Total_of_Directions,Sensor_Name,Location",
        '9{s},4,{t:%F,%-H},1,1,{i},Mill Lane,"-37.81, 144.96"',
    ),
    "Auckland": ("Date,Time,Mill Lane", "{t:%F,%-H:00}-{t:%-H}:59,{i}"),
    "hystreet": (
        "location;time of measurement;weekday;pedestrians count;temperature in ºc;weather condition;"
        "towards Neumarkt pedestrians count;adult pedestrians count",
        "Mill Lane;{t:%F %T %z};Monday;{i};12;rain;1;1",
    ),
    "Paris": (
        "Identifiant du compteur;Nom du compteur;Comptage horaire;Date et heure de comptage;"
        "Date d'installation du site de comptage",
        "100-2;Mill Lane;{i};{t:%FT%T%z};2019-05-02",
    ),
    "with an index": (",Date,Mill Lane", "{s},{t:%F %R},{i}"),
    "by mode": ("Time,Site,Mode,Count", "{t:%F %R},Mill Lane,Pedestrian,{i}\n{t:%F %R},Mill Lane,Bike,{o}"),
    "TRAFx": (
        "TRAFx Research Ltd.\n  *Counter name   :Mill Lane  \nPERIOD (1/24/0=Timestamps) :001",
        "{t:%y-%m-%d,%R},{i:05}",
    ),
}


@pytest.mark.parametrize("layout", ONE_WAY)
def test_one_direction(read, layout):
    recording = read(table(*ONE_WAY[layout]))
    assert listed(recording) == [(*row[:3], 0) for row in both_ways("Mill Lane")]
    assert recording.doors["Mill Lane"].is_one_way


def test_places_with_misleading_names_are_still_read(read):
    names = ["Bus Station", "Library", "Staff entrance", "Times Square"]
    recording = read(table(f"Hour,{','.join(names)},Temperature,Total", "{t:%F %R %Z},{i},{i},{i},{i},9,{s}"))
    assert listed(recording) == [(*row[:3], 0) for name in names for row in both_ways(name)]
    assert recording.notes[0].endswith("Not read: 'Temperature', 'Total'.")


def test_a_column_for_each_hour_or_day(read):
    expected = [(*row[:3], 0) for row in both_ways("North")]
    assert listed(read("Date,Gate,8am,9am,10am,Total\n2026-04-13,North,5,9,2,16\n")) == expected
    days = read(",2026-04-13,2026-04-14,2026-04-15\nNorth,5,9,\nSouth,2,0,7\n")
    assert listed(days)[:3] == [
        ("North", "14 00:00", 5, 0),
        ("North", "15 00:00", 9, 0),
        ("South", "14 00:00", 2, 0),
    ]
    by_hour = read("Hour,13/04/2026,14/04/2026,15/04/2026\n8,5,1,1\n9,9,1,1\n10,2,1,1\n", "name=North")
    assert listed(by_hour)[:3] == expected


def test_the_documented_columns_keep_their_meaning_with_date_and_time_apart(read):
    assert listed(read(table("date,time,door,in,out", "{e:%F,%H%M},North,{i},{o}"))) == both_ways("North")
    assert read(table("time,door,in,out", "{e:%F %R},North,{i},{o}")).notes == ()


def test_hours_from_1_to_24_end_their_intervals(read):
    recording = read("Date,Hour,In,Out\n" + "".join(f"2026-04-13,{hour},1,1\n" for hour in range(1, 25)))
    assert [listed(recording)[at][1] for at in (0, -1)] == ["13 01:00", "14 00:00"]


def test_a_log_of_single_crossings(read):
    recording = read(
        "Timestamp,Gate,Event\n" + "2026-04-13 08:00:07,A,Entry\n" * 2 + "2026-04-13 08:03:11,A,Exit\n"
    )
    assert listed(recording) == [("A", "13 08:00", 1, 0)] * 2 + [("A", "13 08:03", 0, 1)]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Date_Time,Time,zone,count", "{t:%F %R,%-H},hall,{i}"),
        ("Date,Time,Room,Occupancy,Capacity", "{t:%F,%R},hall,{i},40"),
        ("Time,Space,Average occupancy,Occupancy %", "{t:%F %R},hall,{i},99"),
        ("Timestamp,hall", "{t:%F %R},{i}"),
        ("Zeitpunkt;Bereich;Personen", "{t:%d.%m.%Y %R};hall;{i}"),
    ],
)
def test_head_counts(read, header, row):
    assert listed(read(table(header, row))) == [("hall", f"13 {t:%R}", count) for t, count, _ in HOURS]


def test_home_assistants_history(read):
    header = "entity_id,state,last_changed"
    people = read(
        table(header, "sensor.people,{i},{t:%FT%T%z}") + "sensor.people,unavailable,2026-04-13T12:00Z\n"
    )
    assert (people.form, len(people), people.rejections[0].place) == (ZONE_LEVELS, 3, "line 5")
    rows = [
        f"sensor.door_{way},{7000 + 9 * n},2026-04-13T08:{n}{at}Z"
        for at, way in enumerate(["in", "out"])
        for n in range(5)
    ]
    totals = read("\n".join([header, *rows]))
    assert listed(totals)[2:4] == [
        ("sensor.door", "13 10:10", 7009, 7000),
        ("sensor.door", "13 10:11", 7009, 7009),
    ]
    assert totals.rows["running_total"].all()


def test_a_stations_turnstiles_are_counters_of_one_door(read):
    rows = [
        f"A002,R051,02-00-0{gate},MILL LN,NQR,BMT,04/13/2026,{4 * n:02}:00:00,REGULAR,"
        f"{base + 40 * n:010},{base + n * 9:010}   "
        for gate, base in enumerate([7_000_000, 52_000])
        for n in range(6)
    ]
    recording = read(
        "\n".join(["C/A,UNIT,SCP,STATION,LINENAME,DIVISION,DATE,TIME,DESC,ENTRIES,EXITS   ", *rows])
    )
    assert (set(recording.rows["source"]), recording.rows["running_total"].all()) == (
        {"02-00-00", "02-00-01"},
        True,
    )
    assert (recording.doors["MILL LN"].entered, recording.doors["MILL LN"].left) == (400, 90)


def hourly(people, header="time,door,in,out"):
    start = datetime(2026, 4, 13, tzinfo=UTC)
    return header + "".join(f"\n{start + n * ONE_HOUR},a,{i},{o}" for n, (i, o) in enumerate(people))


@pytest.mark.parametrize("seed", range(30))
def test_totals_are_told_from_intervals(read, seed):
    rng = np.random.default_rng(seed)
    rate = rng.choice([3, 30, 3000]) * np.sin(np.linspace(0, np.pi, 24)) ** rng.choice([1, 6])
    people = rng.poisson(np.tile(rate, (2, rng.integers(2, 6))).T)
    by_day = people.reshape(-1, 24, 2).cumsum(axis=1).reshape(-1, 2)
    assert "running_total" not in read(hourly(people)).rows
    for totals in (people.cumsum(axis=0), people.cumsum(axis=0) + 10**6, by_day)[: 2 + (rate.max() > 5)]:
        assert read(hourly(totals)).rows["running_total"].all()


def daily(figures):
    return "Date,Visitors" + "".join(
        f"\n{date(2026, 4, 1) + timedelta(n)},{v}" for n, v in enumerate(figures)
    )


@pytest.mark.parametrize(
    "text",
    [
        daily([900, 950, 1010, 1100, 1300, 1700, 1801] * 4),
        daily([90, 950, 1010, 1100, 1300, 1700, 1801] * 4),
        daily([5000, 5030, 5041, 5090, 5120]),
        hourly(((n, n) for n in np.cumsum([20, 40, 55, 60, 90, 80, 50, 40, 33, 20])), "Time,Gate,Ins,Outs"),
        hourly(((7_000_000 + 40 * n, 6_000_000 + 30 * n) for n in range(3)), "Time,Gate,Ins,Outs"),
    ],
)
def test_figures_that_may_be_totals_or_intervals_are_not_guessed(read, text):
    with pytest.raises(InputError, match="values=totals"):
        read(text)


def test_daily_readings_of_a_meter_are_totals(read):
    for base, days in ((0, 30), (900_000, 5)):
        assert read(daily(base + np.cumsum(100 + np.arange(days) % 7))).rows["running_total"].all()


@pytest.mark.parametrize("heading", ["People in room", "Visitors in the building", "In store"])
def test_people_in_a_place_are_a_head_count(read, heading):
    recording = read(table(f"Time,{heading}", "{t:%F %R},{i}"))
    assert (recording.form, recording.rows["count"].tolist()) == (ZONE_LEVELS, [5, 9, 2])


def test_a_rooms_limit_is_not_its_head_count(read):
    recording = read(table("Time,Room,Max occupancy,People count", "{t:%F %R},a,50,{i}"))
    assert recording.rows["count"].tolist() == [5, 9, 2]


@pytest.mark.parametrize("name", ["Grand Total", "All entrances", "Site total"])
def test_a_sum_is_no_door(read, name):
    rows = "{t:%F %R},North,{i},{o}\n{t:%F %R},South,{i},{o}\n{t:%F %R}," + name + ",{s},{s}"
    assert listed(read(table("Time,Entrance,In,Out", rows))) == both_ways("North") + both_ways("South")


@pytest.mark.parametrize("name", ["Grand Total", "All doors", "Forecast"])
def test_a_pair_of_sums_or_forecasts_is_no_door(read, name):
    header = f"Time,North In,North Out,South In,South Out,{name} In,{name} Out"
    recording = read(table(header, "{t:%F %R},{i},{o},{i},{o},{s},{s}"))
    assert listed(recording) == both_ways("North") + both_ways("South")


@pytest.mark.parametrize(
    ("header", "cells", "end"),
    [
        ("Date,Time,AM/PM", "2026-04-13,1:00,PM", "13 13:00"),
        ("Date,Hour,Half", "2026-04-13,12,am", "13 00:00"),
        ("Date (UTC),Time", "2026-04-13,08:00", "13 10:00"),
        ("Time (GMT+1)", "2026-04-13 08:00", "13 08:00"),
        ("Time (UTC-05:00)", "2026-04-13 08:00", "13 15:00"),
    ],
)
def test_the_half_of_the_day_and_the_zone_may_stand_apart(read, header, cells, end):
    assert listed(read(f"{header},Ins,Outs\n{cells},5,1\n"))[0][1] == end


@pytest.mark.parametrize(
    ("header", "cells", "end"),
    [
        ("Time,Timezone", "08:00,UTC", "13 10:00"),
        ("Time,Time Zone", "08:00,America/New_York", "13 14:00"),
        ("Time,Zona horaria", "08:00,Europe/London", "13 09:00"),
        ("Time,TZ", "08:00,CEST", "13 08:00"),
        ("Time,UTC offset", "08:00,-05:00", "13 15:00"),
        ("Time,UTC offset", "08:00,5.5", "13 04:30"),
        ("Time,Timezone", "08:00,", "13 08:00"),
        ("Time (UTC),Timezone", "08:00,America/New_York", "13 10:00"),
        ("Time,Timezone", "08:00Z,Eastern", "13 10:00"),
    ],
)
def test_a_column_gives_the_timezone_of_times_that_state_none(read, header, cells, end):
    assert listed(read(f"{header},Ins,Outs\n2026-04-13 {cells},5,1\n")) == [("export", end, 5, 1)]


@pytest.mark.parametrize("zones", [("CET", "CEST"), ("+01:00", "+02:00")])
def test_a_column_may_name_both_seasons_of_the_sites_timezone(read, zones):
    text = "Time,Timezone,Room,Count\n2026-03-28 08:00,{},a,1\n2026-03-29 08:00,{},a,2\n".format(*zones)
    assert listed(read(text)) == [("a", "28 08:00", 1), ("a", "29 08:00", 2)]


@pytest.mark.parametrize("zones", [("EST", "EST"), ("UTC", "Asia/Tokyo"), ("Europe/Nowhere", "")])
def test_unclear_timezones_are_refused(read, zones):
    text = "Time,Timezone,Room,Count\n2026-04-13 08:00,{},a,1\n2026-04-13 09:00,{},a,2\n".format(*zones)
    with pytest.raises(InputError, match=f"'Timezone'.*{zones[0]}.*`--read timezone="):
        read(text)
    assert listed(read(text, "timezone=UTC")) == [("a", "13 10:00", 1), ("a", "13 11:00", 2)]


def test_other_numbers_are_not_taken_for_offsets(read):
    assert listed(read(table("Time,TZ Mall In,TZ Mall Out", "{t:%F %R},{i},{o}"))) == both_ways("TZ Mall")
    with pytest.raises(InputError, match="no certain timezone: '3'"):
        read(table("Time,Timezone ID,Ins,Outs", "{t:%F %R},3,{i},{o}"))


def test_the_documented_columns_are_read_whatever_stands_beside_them(read):
    header = "time,door,in,out,Timezone,Shop,Adults In,Children In"
    recording = read(table(header, "{e:%F %R},Total,{i},{o},UTC,A,1,1\n{e:%F %R},North,{i},{o},UTC,A,1,1"))
    assert listed(recording) == both_ways("North") + both_ways("Total")


@pytest.mark.parametrize(
    ("places", "doors"),
    [
        ("A,Main|A,Total|B,Main|B,Total", ["A Main", "B Main"]),
        ("A,North|A,All doors|B,South|B,All doors", ["North", "South"]),
        ("A,Main|B,Main|All shops,Main|Grand Total,", ["A Main", "B Main"]),
        ("A,Main|A Total,|B,Main|B,Total B", ["A Main", "B Main"]),
        ("A,Main|A,Total|B,Total", ["A Main", "B Total"]),
        ("All Saints,Main|Total Fitness,Main", ["All Saints Main", "Total Fitness Main"]),
    ],
)
def test_a_shops_sum_is_no_door_unless_it_has_no_other(read, places, doors):
    rows = "\n".join("{t:%F %R}," + place + ",{i},{o}" for place in places.split("|"))
    recording = read(table("Time,Shop,Entrance,In,Out", rows))
    assert (listed(recording), recording.rejections) == ([row for d in doors for row in both_ways(d)], ())
    assert "source" not in recording.rows


def test_a_shops_sum_is_none_of_its_counters(read):
    rows = "{t:%F %R},A,s1,{i},0\n{t:%F %R},A,s2,0,{o}\n{t:%F %R},A,Total,{i},{o}"
    door = read(table("Time,Shop,Sensor,In,Out", rows)).doors["A"]
    assert (door.entered, door.left) == (16, 12)


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Adults In,Adults Out,Children In,Children Out", "5,3,2,", [("export", 7, 3)]),
        ("Gate,in_adult,in_child,in_senior,out_adult,out_child,Staff In", "a,5,2,1,3,1,9", [("a", 8, 4)]),
        ("Adults In,Adults Out,Kids In,Kids Out,Total In,Total Out", "5,3,2,1,8,4", [("export", 8, 4)]),
        ("A adults in,A kids in,B adults in,B kids in", "5,2,3,1", [("A", 7, 0), ("B", 4, 0)]),
        ("A In,A Out,B In,B Out,Adults In,Kids In", "5,3,2,1,6,1", [("A", 5, 3), ("B", 2, 1)]),
    ],
)
def test_adults_and_children_add_up_where_no_column_has_them_all(read, header, cells, expected):
    recording = read(f"Time,{header}\n2026-04-13 08:00,{cells}\n")
    assert [(door, *people) for door, _, *people in listed(recording)] == expected


def test_each_age_groups_cells_are_read_like_any_count(read):
    rows = ["13,940,10", '14,"1,204",20', "15,5,-1", "16,,", "17,7,3"]
    recording = read("Date,Adults In,Children In\n" + "".join(f"2026-04-{row}\n" for row in rows))
    assert recording.rows["in"].tolist() == [950, 1224, 10]
    assert [one.place for one in recording.rejections] == ["line 4"]
    assert "in from 'Adults In + Children In'" in recording.notes[0]


def test_a_row_for_each_person_adds_up_within_its_hour(read):
    rows = [f"2026-04-13,{hour},a,{way},1" for hour in (8, 9) for way in ["in"] * 5 + ["out"] * 3]
    door = read("\n".join(["Date,Hour,Door,Direction,Count", *rows])).doors["a"]
    assert (door.entered, door.left) == (10, 6)


def test_overlapping_exports_by_the_minute_count_once(read):
    rows = [f"2026-04-13 08:{n:02},a,3,1" for n in [*range(20), *range(10, 30)]]
    assert read("\n".join(["Time,Gate,Ins,Outs", *rows])).doors["a"].entered == 90


def test_a_small_ramp_is_counts(read):
    assert "running_total" not in read(hourly((n, n) for n in range(24))).rows


@pytest.mark.parametrize(
    ("text", "cause", "setting", "rows"),
    [
        (table("date,gate_start,gate_end", "{t:%F %R},{i},{o}"), "any of 'gate_start'", "count=gate_end", 3),
        (hourly((30 * n, 29 * n) for n in range(15)), "running totals", "values=totals", 15),
        (table("Time,Sensor,Value", "{t:%F %R},s1,{i}"), "present, or those who passed", "values=levels", 3),
        (
            table("Time,Sensor,A to B,B to A", "{t:%F %R},s1,{i},{o}"),
            "any of 'A to B', 'B to A'",
            "in=a to b",
            3,
        ),
        (
            table("Date,Time,In,Out", "03/04/2026,{t:%R},{i},{o}"),
            "line 2: .* day from the month",
            "dates=dmy",
            3,
        ),
        (
            table("Time,Site,Fare,Visitors", "{t:%F %R},a,full,{i}\n{t:%F %R},a,reduced,{o}"),
            r"same place and time.* \('Fare'",
            "source=Fare",
            6,
        ),
        (
            table("Zeit;Eingänge;Ausgänge", "{t:%F %R};{i};{o}").encode("cp1252"),
            "UTF-8",
            "encoding=cp1252",
            3,
        ),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(read, text, cause, setting, rows):
    with pytest.raises(InputError, match=f"{cause}.*`--read {setting.partition('=')[0]}="):
        read(text)
    assert len(read(text, setting)) == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("day,time,zone,count\nMon,8,a,1\nMon,9,a,2\n", "'time' holds times of day, but 'day' no dates"),
        ("date,time,zone,count\n2026-04-13,2700,a,1\n2026-04-13,3600,a,2\n", "which are no times of day"),
    ],
)
def test_times_of_day_are_never_taken_for_seconds_since_1970(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("days", "last"),
    [
        (["01/03/2026", "02/03/2026"], date(2026, 3, 2)),
        (["03/01/2026", "03/02/2026"], date(2026, 3, 2)),
        (["26-03-11", "26-03-12", "26-03-13"], date(2026, 3, 13)),
        (["46082", "46083"], date(2026, 3, 2)),
    ],
)
def test_a_run_of_days_shows_how_its_dates_are_written(read, days, last):
    recording = read(
        "Date,Time,Room,Count\n" + "".join(f"{day},{h}:00,a,1\n" for day in days for h in (8, 9))
    )
    assert recording.rows["time"][-1] == from_datetime(datetime.combine(last, time(9), BERLIN))


def test_a_blank_a_bad_cell_or_a_clash_costs_only_itself(read):
    rows = ["08:00,5,,1,1", "09:00,,4,oops,2", "10:00,,,3,3", "11:00,2,2,4,4", "11:00,1,1,,"]
    recording = read("Time,A in,A out,B in,B out\n" + "".join(f"2026-04-13 {row}\n" for row in rows))
    assert [row[1:] for row in listed(recording) if row[0] == "A"] == [
        ("13 09:00", 5, 0),
        ("13 10:00", 0, 4),
        ("13 12:00", 2, 2),
    ]
    assert ([one.place for one in recording.rejections], len(recording)) == (["line 3", "line 6"], 6)
    own = read("time,door,in,out\n0,a,3,\n60,a,,2\n120,a,,\n")
    assert (own.rows["in"].tolist(), own.rows["out"].tolist(), len(own.rejections)) == ([3, 0], [0, 2], 1)


def test_thousands_are_known_by_the_rest_of_their_column(read):
    recording = read('Date,Visitors\n2026-04-13,940\n2026-04-14,"1,204"\n')
    assert recording.rows["in"].tolist() == [940, 1204]


@pytest.mark.parametrize(
    "start", [datetime(2026, 10, 24, 22, tzinfo=UTC), datetime(2026, 3, 28, 23, tzinfo=UTC)]
)
def test_hourly_rows_through_a_change_of_clocks(read, start):
    hours = [start + n * ONE_HOUR for n in range(6)]
    recording = read(
        "Date,Hour,North St,South St\n" + "".join(f"{t.astimezone(BERLIN):%F,%H},1,2\n" for t in hours)
    )
    assert recording.rows["start"][::2].tolist() == list(map(from_datetime, hours))
    assert set(recording.rows["time"] - recording.rows["start"]) == {HOUR}


def test_the_sites_names_choose_the_column(read):
    text = table("Time,Sensor ID,Sensor name,In,Out", "{t:%F %R},S1,Front,{i},{o}")
    assert listed(read(text, known=KnownPlaces(doors={"s1": "s1"}))) == both_ways("s1")
    lone = table("Time,In,Out", "{t:%F %R},{i},{o}")
    assert listed(read(lone, known=KnownPlaces(doors={"main": "main"}))) == both_ways("main")


_HEADINGS = (
    "time Date Hour start end Year Month door zone Site in out count Ins Visitors A Direction id x y frame"
)
_CELLS = "|0|3|24|0830|-1|1,234|a|in|out|Total|2026-04-13|2026-04-14 08:00|03/04/26|8:00|8-9am|46082"


@pytest.mark.parametrize("seed", range(4))
def test_any_table_is_read_or_refused(read, seed):
    rng = np.random.default_rng(seed)
    cells = _CELLS.split("|")
    for _ in range(60):
        headings = rng.choice(_HEADINGS.split(), rng.integers(2, 7), replace=False)
        kinds = [rng.choice(cells, rng.integers(1, 4)) for _ in headings]
        rows = [headings, *([rng.choice(kind) for kind in kinds] for _ in range(rng.integers(0, 9)))]
        with suppress(InputError):
            recording = read("\n".join(map(";".join, rows)))
            assert (np.diff(recording.rows["time"]) >= 0).all()
            assert (abs(recording.rows["time"]) < NEVER // 2).all()
            assert all(np.isfinite(one).all() for one in recording.rows.values() if one.dtype == float)


def packed(text, form):
    content = io.BytesIO()
    if form == "zip":
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr("readme.txt", "Counts of one day.")
            archive.writestr("counts.csv", text)
    elif form == "xlsx":
        book = openpyxl.Workbook()
        header, *rows = csv.reader(io.StringIO(text))
        for day, clock, door, *people in rows:  # a sheet each, with typed cells
            sheet = book.create_sheet()
            sheet.append(header)
            sheet.append([date.fromisoformat(day), time.fromisoformat(clock), door, *map(int, people)])
        book.save(content)
    else:
        content.write({"csv.gz": gzip, "csv.bz2": bz2}[form].compress(text.encode()))
    return content.getvalue()


@pytest.mark.parametrize("form", ["csv.gz", "csv.bz2", "zip", "xlsx"])
def test_every_form_of_a_file(read, form):
    content = packed(table("Date,Time,Gate,In,Out", "{t:%F,%R},North,{i},{o}"), form)
    recording = read(content, name=f"april.{form}")
    assert (listed(recording), recording.source) == (both_ways("North"), "april")
    with pytest.raises(InputError, match="damaged or cut short"):
        read(content[:-20], name=f"cut.{form}")


def test_columns_in_memory():
    starts, entered, left = zip(*HOURS, strict=True)
    naive = np.array([start.replace(tzinfo=None) for start in starts], "datetime64[ns]")
    for times in (starts, naive):
        columns = {"When": times, "Gate": ["North"] * 3, "Ins": np.array(entered, float), "Outs": left}
        assert listed(read_columns(columns, BERLIN)) == both_ways("North")
    tracks = read_columns({"time": [0, 0.5], "id": np.array([7, 7]), "x": [1, None], "y": np.ones(2)}, UTC)
    assert (tracks.rows["id"].tolist(), str(tracks.rejections[0])) == (["7"], "table, row 2: x is missing")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("valus=totals", "did you mean 'values'"), ("fps=0", "fps: .* 0.1"), ("encoding=zip", "no encoding")],
)
def test_a_wrong_option_is_named(setting, cause):
    with pytest.raises(InputError, match=cause):
        ReadOptions.parse([setting])
