from datetime import UTC, datetime, timedelta
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.tables import read_recording
from crowdtwin.ingest.times import SECOND, from_datetime, parse_time

VIENNA = ZoneInfo("Europe/Vienna")
CLEAN = "time,id,x,y\n0.5,007,1.25,-2\n0.5,b,3,4\n1,007,1.5,-2\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="sensor.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_recording(tmp_path / name, VIENNA)

    return read


def positions(recording):
    return [(f.time / SECOND, *row) for f in recording for row in zip(f.ids, f.x, f.y, strict=True)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ", "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",,\n\n,,,,,\n"),
        'Tracks, "hall 2\n\n' + CLEAN,
        CLEAN.replace("time,id,x,y", '# Timestamp,"ID",X (m), y [m] '),
        CLEAN.replace("\n1,", "\ntime,id,x,y\n1,"),
        'y,note,x,id,time\n-2,"two\nlines",1.5,007,1\n-2,,1.25,007,0.5\n4,"a ""b""",3,b,0.5\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    recording = read(text)
    assert positions(recording) == [(0.5, "007", 1.25, -2), (0.5, "b", 3, 4), (1, "007", 1.5, -2)]
    assert not recording.rejections


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"2,c,1", "y is missing"),
        (b"2,c,1,5,2,5", "6 cells"),
        (b"2,c,NaN,1", "finite"),
        (b"2,,1,1", "id is missing"),
        (b"2,M\xfcller,1,1", "UTF-8"),
        (b'2,"c,1,1', "quotation mark"),
        (b"2024-02-30 10:00,c,1,1", "no such date"),
        (b"1700000000000,c,1,1", "milliseconds"),
        (b"\0\0\0,c,1,1", "time is"),
        pytest.param(b"2," + b"c" * 200_000 + b",1,1", "far too long", id="long"),
    ],
)
def test_a_bad_row_is_rejected_by_line_and_its_neighbours_are_kept(read, row, cause):
    many = b"1,a,1,1\n" * 5000  # more than one block
    recording = read(b"title\ntime,id,x,y\n" + many + row + b"\n" + many + b'1,"b",1,1\n3,z,?,1\n')
    assert [rejection.place for rejection in recording.rejections] == ["line 5003", "line 10005"]
    assert cause in recording.rejections[0].cause
    assert len(recording) == 10_001


def test_a_cell_may_span_lines_anywhere_in_a_long_file(read):
    recording = read("time,zone,count,note\n" + '1,a,2,"x\n\ny"\n' * 9000 + "2,a,?,\n")
    assert (len(recording), recording.rejections[0].place) == (9000, "line 27002")


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("", "a.csv", "no header"),
        ("0,1,2.5,3.5\n", "a.csv", "time,id,x,y or time,door,in,out or time,zone,count"),
        ("time,zone,counts\n", "a.csv", r"line 1: the header has no column count \(is it 'counts'\?\)"),
        ("time,id,x,y,X\n", "a.csv", "two columns are named x"),
        (CLEAN.encode("utf-16"), "a.csv", "UTF-8"),
        (b"\0\0\0 ftypisom", "a.mp4", "only `replay` reads video"),
        ("time,zone,count\n03/04/2025 10:00,a,1\n", "a.csv", "line 2: .* day from the month"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(read, text, name, cause):
    with pytest.raises(InputError, match=cause):
        read(text, name)


@pytest.mark.parametrize(
    ("spelled", "other"),
    [
        ("2025-03-04T13:05:00Z", ""),
        ("2025/3/4 14:05", ""),
        ("04.03.2025 14:05:00,0", ""),
        ("4 Mar 2025 13:05 UTC", ""),
        ("Tue, 04-Mar-25 15:05 +0200", ""),
        ("March 4, 2025 2:05 PM", ""),
        ("04/03/2025 14:05", "13/03/2025 00:00"),
        ("3/4/25 2:05:00 pm", "3/13/25 12:00 am"),
    ],
)
def test_dates_in_any_spelling(read, spelled, other):
    recording = read(f"time;zone;count\n{spelled};a;1\n{other and other + ';a;1'}")
    assert recording.time_form(next(iter(recording)).time) == "2025-03-04T14:05:00+01:00"
    assert not recording.rejections


@pytest.mark.parametrize(
    ("separator", "cell", "count"),
    [
        (",", "1.234", 1.234),
        (";", "1,5", 1.5),
        (";", "1 234", 1234),
        (";", "1.234", None),
        (",", '"1,234"', None),
    ],
)
def test_a_mark_in_a_count_is_read_only_where_it_is_clear(read, separator, cell, count):
    recording = read(f"time|zone|count\n0|a|0\n1|a|{cell}\n".replace("|", separator))
    assert list(recording.rows["count"][1:]) == ([count] if count else [])
    assert len(recording.rejections) == (count is None)


def test_rows_are_grouped_by_moment_and_source(read):
    recording = read("time,id,x,y,source\n1,a,0,0,north\n1,a,0,0,\n0,a,0,0,north\n1,b,0,0,north\n")
    assert [(f.time / SECOND, f.source, list(f.ids)) for f in recording] == [
        (0, "north", ["a"]),
        (1, "sensor", ["a"]),
        (1, "north", ["a", "b"]),
    ]


def local_rows(start, minutes, doors="ab"):
    """Five hours of rows in local time, each of which holds its true time as its count."""
    moments = [start + timedelta(minutes=m) for m in range(0, 300, minutes)]
    return [
        f"{moment.astimezone(VIENNA):%Y-%m-%d %H:%M},{door},{from_datetime(moment) // SECOND},0\n"
        for moment in moments
        for door in doors
    ]


AUTUMN, SPRING = datetime(2024, 10, 26, 22, tzinfo=UTC), datetime(2024, 3, 30, 23, tzinfo=UTC)
ORDERS = {
    "by time": list,
    "newest first": lambda rows: rows[::-1],
    "by door": lambda rows: sorted(rows, key=lambda row: row.split(",")[1]),
    "by text": sorted,
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("minutes", [5, 30, 60])
@pytest.mark.parametrize("start", [AUTUMN, SPRING])
def test_local_times_through_both_clock_changes(read, start, minutes, order):
    recording = read("time,door,in,out\n" + "".join(ORDERS[order](local_rows(start, minutes))))
    assert not recording.rejections
    assert list(recording.rows["time"] // SECOND) == list(recording.rows["in"])


def test_the_repeated_hour_of_a_shuffled_file_is_rejected_not_guessed(read):
    rows = local_rows(AUTUMN, 10, "a")
    recording = read("time,door,in,out\n" + "".join(rows[index * 11 % 30] for index in range(30)))
    assert len(recording.rejections) == 12
    assert list(recording.rows["time"] // SECOND) == list(recording.rows["in"])


def test_a_clock_that_has_not_gone_forward_yet_is_understood():
    assert parse_time("2024-03-31 02:30", VIENNA) == parse_time("2024-03-31T03:30+02:00", UTC)


@given(st.lists(st.text('0123456789,;."-: \ta\0é', max_size=14), max_size=8))
def test_any_lines_leave_the_sound_rows_around_them(tmp_path_factory, lines):
    path = tmp_path_factory.mktemp("rows") / "levels.csv"
    path.write_text("\n".join(["time,zone,count", "0,first,1", *lines, "9,last,1"]), encoding="utf-8")
    assert {"first", "last"} <= set(read_recording(path, UTC).rows["zone"])


@given(
    separator=st.sampled_from(",;\t "),
    rows=st.lists(
        st.lists(st.sampled_from(["1", "2.5", "a", "", " 1", "x", "1 "]), min_size=3, max_size=5), max_size=4
    ),
)
def test_the_quick_split_reads_what_the_careful_one_does(tmp_path_factory, separator, rows):
    path = tmp_path_factory.mktemp("sheet") / "sensor.csv"
    path.write_text("\n".join(map(separator.join, [["time", "id", "x", "y"], ["0", "a", "1", "1"], *rows])))
    quick = read_recording(path, VIENNA)
    with patch("crowdtwin.ingest.csv_reader._plain_block", return_value=None):
        careful = read_recording(path, VIENNA)
    assert (positions(quick), quick.rejections) == (positions(careful), careful.rejections)
