import random
import tracemalloc
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from google.transit.gtfs_realtime_pb2 import FeedMessage
from support.gtfs import TABLES, message, update, write_feed

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.gtfs.reader import read_timetable
from crowdtwin.ingest.gtfs.realtime import read_trip_updates
from crowdtwin.ingest.times import DAY, SECOND, from_datetime, to_datetime

VIENNA = ZoneInfo("Europe/Vienna")
MORNING = "morning@2027-03-01#30"


def at(clock, day="03-01"):
    return from_datetime(datetime.fromisoformat(f"2027-{day} {clock}").replace(tzinfo=VIENNA))


def told(call):
    times = (f"{to_datetime(time, VIENNA):%H:%M}" for time in (call.arrival, call.departure))
    return " ".join([call.stop, *times])


def day_of(timetable, day="03-01"):
    return {call.id: told(call) for call in timetable.calls(at("00:00", day), at("23:59", day))}


@pytest.fixture(scope="module")
def timetable(tmp_path_factory):
    return read_timetable(write_feed(tmp_path_factory.mktemp("gtfs") / "feed.zip"), ["c1"])


MONDAY = {
    "night@2027-02-28#2": "c2 00:30 00:31",
    MORNING: "c1 08:20 08:22",
    "shuttle@2027-03-01T12:00:00#2": "c2 12:05 12:05",
    "shuttle@2027-03-01T12:20:00#2": "c2 12:25 12:25",
}


def test_a_day_has_the_calls_of_the_whole_station(timetable):
    assert day_of(timetable) == MONDAY
    assert not timetable.rejections
    kinds = {(call.vehicle, call.title) for call in timetable.calls(at("08:00"), at("13:00"))}
    assert kinds == {("train", "IC East, fast"), ("metro", "U1 East")}


def test_the_calendar_and_its_exceptions_say_on_which_days(timetable):
    days = ("03-01", "03-02", "03-03", "03-06", "03-07", "03-31", "04-01")
    runs = [day for day in days if f"morning@2027-{day}#30" in day_of(timetable, day)]
    assert runs == ["03-01", "03-03", "03-06", "03-31"]


@pytest.mark.parametrize(("day", "early"), [("03-28", "00:30"), ("10-31", "02:30")])
def test_times_count_from_twelve_hours_before_noon_when_the_clocks_change(tmp_path, day, early):
    times = (
        "trip_id,arrival_time,departure_time,stop_id,stop_sequence\nnight,1:30:00,,c1,1\nnight,9:00:00,,c2,2"
    )
    timetable = read_timetable(write_feed(tmp_path / "feed", stop_times=times), ["central"])
    assert list(day_of(timetable, day).values()) == [f"c1 {early} {early}", "c2 09:00 09:00"]


def test_a_feed_reads_alike_as_it_is_really_saved(tmp_path):
    saved = {name[:-4]: "\ufeff" + text.replace("\n", "\r\n") + "\r\n" for name, text in TABLES.items()}
    saved["stop_times"] = saved["stop_times"].replace(",", ", ")
    for path in (write_feed(tmp_path / "feed", **saved), write_feed(tmp_path / "feed.zip", "rail/", **saved)):
        assert day_of(read_timetable(path, ["central"])) == MONDAY


def test_dates_alone_are_a_calendar_and_a_train_that_passes_makes_no_call(tmp_path):
    times = """trip_id,arrival_time,departure_time,stop_id,stop_sequence,pickup_type,drop_off_type
morning,08:00:00,08:00:00,c1,1,1,1
morning,08:10:00,08:10:00,c2,2,1,0"""
    timetable = read_timetable(write_feed(tmp_path / "feed", calendar=None, stop_times=times), ["c1"])
    assert (day_of(timetable), list(day_of(timetable, "03-06").values())) == ({}, ["c2 08:10 08:10"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("08:20:00", "8.20", "stop_times.txt line 6: '8.20' is no time"),
        ("08:40:00,08:40:00", "00:40:00,00:40:00", "trip 'morning': its times go backwards"),
    ],
)
def test_a_faulty_row_is_named_and_costs_no_other_trip(tmp_path, old, new, cause):
    feed = write_feed(tmp_path / "feed", stop_times=TABLES["stop_times.txt"].replace(old, new))
    timetable = read_timetable(feed, ["central"])
    assert cause in str(*timetable.rejections)
    assert day_of(timetable) == {name: call for name, call in MONDAY.items() if name != MORNING}


@pytest.mark.parametrize(
    ("stop", "tables", "cause"),
    [
        ("Central", {}, "no stop 'Central': did you mean its id, 'central'"),
        ("c1", {"stop_times": None}, "no stop_times.txt"),
        ("c1", {"calendar": None, "calendar_dates": None}, "no calendar.txt"),
        ("c1", {"agency": "agency_timezone\nVienna"}, "'Vienna' is no timezone"),
        ("c1", {"trips": TABLES["trips.txt"].replace(",", ";")}, "no column trip_id"),
        ("c1", {"frequencies": "trip_id,start_time,end_time,headway_secs\nshuttle,0:00,99:00,1"}, "200,000"),
    ],
)
def test_an_unusable_feed_is_refused_with_the_cause(tmp_path, stop, tables, cause):
    with pytest.raises(InputError, match=cause):
        read_timetable(write_feed(tmp_path / "feed.zip", **tables), [stop])


def test_a_damaged_zip_file_is_read_or_refused(tmp_path):
    whole = write_feed(tmp_path / "feed.zip").read_bytes()
    rng = random.Random(0)
    refused = 0
    for _ in range(150):
        place = rng.randrange(len(whole))
        (tmp_path / "feed.zip").write_bytes(whole[:place] + rng.randbytes(2) + whole[place + 2 :])
        try:
            read_timetable(tmp_path / "feed.zip", ["c1"])
        except InputError:
            refused += 1
    assert refused > 50


def test_the_rest_of_a_large_feed_is_not_held(tmp_path):
    others = "".join(f"trip-{n // 10},08:00:00,08:00:00,stop-{n},{n % 10}\n" for n in range(50_000))
    feed = write_feed(tmp_path / "feed.zip", stop_times=TABLES["stop_times.txt"] + others)
    tracemalloc.start()
    timetable = read_timetable(feed, ["c1"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert day_of(timetable) == MONDAY
    assert peak < len(others) / 4


def live(timetable, *updates, now="08:05"):
    calls = read_trip_updates(message(*updates), timetable, at(now)).calls
    return {name: call and told(call) for name, call in calls.items()}


def stop(sequence=None, relationship="SCHEDULED", **fields):
    return {"stop_sequence": sequence, "schedule_relationship": relationship, **fields}


def late(minutes):
    return {"delay": 60 * minutes}


def exactly(clock):
    return {"time": at(clock) // SECOND}


@pytest.mark.parametrize(
    ("stops", "call"),
    [
        ([stop(30, arrival=late(5))], "c1 08:25 08:27"),
        ([stop(30, arrival=late(5), departure=late(4))], "c1 08:25 08:26"),
        ([stop(30, arrival=exactly("08:30") | late(1))], "c1 08:30 08:32"),
        ([stop(stop_id="c1", departure=late(-2))], "c1 08:18 08:20"),
        ([stop(10, departure=exactly("08:07"))], "c1 08:27 08:29"),
        ([stop(10, departure=late(7)), stop(20, arrival=late(7), departure=late(0))], "c1 08:20 08:22"),
        ([stop(10, departure=late(7)), stop(20, "SKIPPED")], "c1 08:27 08:29"),
        ([stop(10, departure=late(1)), stop(30, departure=late(9))], "c1 08:21 08:31"),
        ([stop(30, "SKIPPED")], None),
        ([stop(30, "NO_DATA", stop_time_properties={"assigned_stop_id": "c2"})], "c2 08:20 08:22"),
        ([stop(30, stop_id="c2", arrival=late(1))], "c2 08:21 08:23"),
        ([stop(stop_id="c2", arrival=late(1))], "c2 08:21 08:23"),
        (
            [stop(30, stop_id="mill", arrival=late(3))],
            "c1 08:23 08:25",
        ),  # numbered otherwise than the timetable
    ],
)
def test_updates_of_stops_move_a_call(timetable, stops, call):
    assert live(timetable, update("morning", *stops)) == {MORNING: call}


@pytest.mark.parametrize(
    "stops",
    [
        [stop(10, departure=late(7)), stop(20, "NO_DATA")],
        [stop(40, arrival=late(7))],
        [stop(30, arrival={"time": 10**15})],
    ],
)
def test_updates_that_tell_nothing_of_a_call_leave_it(timetable, stops):
    assert live(timetable, update("morning", *stops)) == {}


def test_the_delay_of_a_trip_holds_up_to_its_first_update(timetable):
    assert live(timetable, update("morning", stop(40, arrival=late(1)), delay=180)) == {
        MORNING: "c1 08:23 08:25"
    }


@pytest.mark.parametrize("relationship", ["CANCELED", "DELETED"])
def test_a_trip_is_cancelled_on_its_own_day_alone(timetable, relationship):
    cancelled = update(
        "morning", stop(30, arrival=late(1)), start_date="20270303", schedule_relationship=relationship
    )
    assert live(timetable, cancelled) == {"morning@2027-03-03#30": None}


def test_a_trip_is_found_without_its_date_or_its_id(timetable):
    assert live(timetable, update("night", delay=600), now="00:10") == {
        "night@2027-02-28#2": "c2 00:40 00:41"
    }
    unnamed = update(
        None, delay=60, route_id="ic", direction_id=0, start_time="08:00:00", start_date="20270301"
    )
    assert live(timetable, unnamed) == {MORNING: "c1 08:21 08:23"}


def test_a_vehicle_with_a_headway_takes_the_place_of_the_nearest_run(timetable):
    vehicles = [update("shuttle", stop(2, arrival=exactly("12:29")), start_time="12:23:00")]
    assert live(timetable, *vehicles, now="12:24") == {
        "shuttle@2027-03-01T12:20:00#2": None,
        "shuttle@2027-03-01T12:23:00#2": "c2 12:29 12:29",
    }
    vehicles.insert(0, update("shuttle", delay=0, start_time="12:20:00"))
    assert list(live(timetable, *vehicles, now="12:24").values()) == ["c2 12:25 12:25", "c2 12:29 12:29"]


EXTRA = stop(stop_id="c2", arrival=exactly("09:20"), departure=exactly("09:22"))
COPY = {"trip_id": "relief", "start_date": "20270301", "start_time": "09:00:00"}


@pytest.mark.parametrize(
    ("added", "calls"),
    [
        (update("extra", EXTRA, route_id="ic", schedule_relationship="NEW"), ["c2 09:20 09:22"]),
        (update("extra", EXTRA, schedule_relationship="ADDED"), ["c2 09:20 09:22"]),
        (update("morning", start_time="09:00:00", schedule_relationship="ADDED"), ["c1 09:20 09:22"]),
        (update("morning", properties=COPY, schedule_relationship="DUPLICATED"), ["c1 09:20 09:22"]),
    ],
)
def test_an_added_trip_calls_besides_the_timetabled_one(timetable, added, calls):
    told = live(timetable, added)
    assert (list(told.values()), MORNING in told) == (calls, False)


def test_a_replacement_calls_in_its_place(timetable):
    told = live(timetable, update("morning", EXTRA, schedule_relationship="REPLACEMENT"))
    assert (told.pop(MORNING), list(told.values())) == (None, ["c2 09:20 09:22"])


def test_a_faulty_or_unknown_trip_is_counted_and_costs_no_other(timetable):
    updates = update("unknown", EXTRA), update("night", EXTRA, start_date="soon"), update("morning", delay=60)
    told = read_trip_updates(message(*updates), timetable, at("08:00"))
    assert (list(told.calls), told.matched, told.unmatched) == ([MORNING], 1, 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no GTFS Realtime message"),
        (b"<html>Sign in</html>", "no GTFS Realtime message"),
        (message(update("morning", delay=60))[:-3], "no GTFS Realtime message"),
        (message(incrementality="DIFFERENTIAL"), "DIFFERENTIAL"),
        (
            message() + FeedMessage(entity=[{"id": "1", "vehicle": {}}]).SerializePartialToString(),
            "positions",
        ),
    ],
)
def test_what_is_no_whole_message_is_refused(timetable, content, cause):
    with pytest.raises(InputError, match=cause):
        read_trip_updates(content, timetable, at("08:00"))


def test_a_damaged_message_is_refused_or_gives_sound_calls(timetable):
    whole = message(
        update("morning", stop(10, departure=late(7)), stop(30, stop_id="c2", arrival=exactly("08:30"))),
        update("extra", EXTRA, start_date="20270301", schedule_relationship="NEW"),
        update("shuttle", delay=60, start_time="12:23:00", start_date="20270301"),
    )
    rng = random.Random(0)
    for _ in range(1500):
        place = rng.randrange(len(whole))
        try:
            told = read_trip_updates(
                whole[:place] + rng.randbytes(1) + whole[place + 1 :], timetable, at("08:00")
            )
        except InputError:
            continue
        for call in filter(None, told.calls.values()):
            assert isinstance(call.stop, str)
            assert 0 <= call.departure - call.arrival < 3 * DAY
