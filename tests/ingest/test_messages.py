import json
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdtwin.ingest.messages import MAX_MESSAGE_BYTES, MAX_ROWS, decode_message, message_schema
from crowdtwin.ingest.observations import DoorCounts, TrackFrame, ZoneLevels
from crowdtwin.ingest.times import HOUR, SECOND, parse_time

RECEIVED = 100 * SECOND
PERSON = {"id": "a", "x": 1, "y": 2}
COUNT = {"door": "main", "in": 3, "out": 1}


def decode(content, received=RECEIVED, timezone=UTC):
    payload = content if isinstance(content, bytes) else json.dumps(content).encode()
    return decode_message(payload, source="sensor", received=received, timezone=timezone)


def test_mixed_rows_become_one_observation_for_each_kind_and_moment():
    rows = [
        {"zone": "hall", "count": 7},
        {**PERSON, "time": 99.5, "confidence": 0.9},
        {**COUNT, "time": "1970-01-01T01:01:00+01:00"},
        {"Timestamp": "99.5", "ID": 17, "X": "3.5", "Y": 4, "storey": 2},
    ]
    decoded = decode(rows)
    doors, frame, levels = decoded.observations
    assert [type(one) for one in decoded.observations] == [DoorCounts, TrackFrame, ZoneLevels]
    assert [one.time / SECOND for one in decoded.observations] == [60, 99.5, 100]
    assert {(one.source, one.received) for one in decoded.observations} == {("sensor", RECEIVED)}
    assert (list(frame.ids), list(frame.x), list(frame.storeys)) == (["a", "17"], [1, 3.5], ["", "2"])
    assert (doors.entered[0], doors.left[0], levels.counts[0]) == (3, 1, 7)
    assert not decoded.rejections


def test_counts_carry_their_interval_sequence_or_running_total():
    rows = [COUNT, {**COUNT, "start": 40, "sequence": 0}, {**COUNT, "running_total": True, "source": "z"}]
    assert [(c.source, c.start, c.sequence, c.running_total) for c in decode(rows).observations] == [
        ("sensor", None, None, False),
        ("sensor", 40 * SECOND, 0, False),
        ("z", None, None, True),
    ]


@pytest.mark.parametrize(("storey", "storeys"), [("up", ["up", "up"]), (["up", 0], ["up", "0"])])
def test_a_whole_frame(storey, storeys):
    (frame,) = decode({"time": 5, "ids": [1, "b"], "x": [1, 2], "y": [3, 4], "storey": storey}).observations
    assert (frame.time, list(frame.ids), list(frame.y)) == (5 * SECOND, ["1", "b"], [3, 4])
    assert list(frame.storeys) == storeys


def test_an_empty_frame_says_that_nobody_is_in_view_and_a_broken_one_says_nothing():
    assert len(decode({"ids": [], "x": [], "y": []}).observations[0].ids) == 0
    assert decode({"ids": ["a"], "x": [None], "y": [1]}).observations == ()


def test_a_bad_position_costs_only_itself():
    decoded = decode({"ids": [1, 2, 3], "x": [1, float("nan"), 3], "y": [1, 2, 3]})
    assert list(decoded.observations[0].ids) == ["1", "3"]
    assert [rejection.place for rejection in decoded.rejections] == ["row 1, position 2"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (7, "give an object"),
        ({"temperature": 20}, "give an object"),
        ({"id": "b", "x": 1}, "y is missing"),
        ({**PERSON, "x": "left"}, "x is 'left'"),
        ({**PERSON, "x": True}, "x is True"),
        ({**PERSON, "x": float("inf")}, "finite"),
        ({**PERSON, "x": 10**400}, "finite"),
        ({**PERSON, "id": ["a"]}, "single value"),
        ({**PERSON, "id": "x" * 200}, "at most 128"),
        ({**PERSON, "id": "a\nb"}, "printable"),
        ({**PERSON, "id": "\ud800"}, "printable"),
        ({**PERSON, "time": 1.7e12}, "not milliseconds"),
        ({**PERSON, "time": "03/04/2025 10:00"}, "day from the month"),
        ({**COUNT, "in": -1}, "negative"),
        ({**COUNT, "start": 101}, "start is after time"),
        ({**COUNT, "sequence": 1.5}, "whole number"),
        ({**COUNT, "running_total": "maybe"}, "true or false"),
        ({"ids": [1, 2], "x": [1], "y": [1, 2]}, "one length"),
        ({"ids": [1], "x": [1], "y": [1], "time": "soon"}, "time is 'soon'"),
    ],
)
def test_a_malformed_row_is_rejected_and_its_neighbours_are_kept(row, cause):
    decoded = decode([PERSON, row, {**PERSON, "id": "c"}])
    (rejection,) = decoded.rejections
    assert (rejection.source, rejection.place) == ("sensor", "row 2")
    assert cause in rejection.cause
    assert [list(frame.ids) for frame in decoded.observations] == [["a", "c"]]


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "not JSON"),
        (b'[{"id": 1', "not JSON"),
        (b"\xff", "not JSON"),
        (b"[" * 100_000, "nested"),
        (b" " * (MAX_MESSAGE_BYTES + 1), "larger than"),
        (b"[" + b"0," * MAX_ROWS + b"0]", "more than 200,000 rows"),
        (b'{"ids": [' + b"0," * MAX_ROWS + b"0]}", "more than 200,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_message_is_one_rejection(payload, cause):
    (rejection,) = decode(payload).rejections
    assert rejection.place == "message"
    assert cause in rejection.cause


def test_brackets_in_text_are_not_nesting():
    assert not decode({**PERSON, "id": '\\"' + "[" * 40}).rejections


@pytest.mark.parametrize("offset", ["+02:00", "+01:00"])
def test_a_local_time_of_the_repeated_hour_is_the_one_nearest_its_arrival(offset):
    time, local = parse_time(f"2024-10-27T02:30{offset}", UTC), {"time": "2024-10-27 02:30"}
    decoded = decode([COUNT | local, {"ids": []} | local], time + HOUR // 10, ZoneInfo("Europe/Vienna"))
    assert [observation.time for observation in decoded.observations] == [time, time]


def test_every_shape_of_the_schema_decodes():
    def example(schema):
        if "anyOf" in schema:
            return example(schema["anyOf"][0])
        return [1] if schema["type"] == "array" else True if schema["type"] == "boolean" else 1

    _, *shapes = message_schema()["anyOf"]
    for shape in shapes:
        full = {key: example(schema) for key, schema in shape["properties"].items()}
        assert len(decode(full).observations) == 1
        for key in full:
            lacking = decode({other: value for other, value in full.items() if other != key})
            assert bool(lacking.rejections) == (key in shape["required"])


KEYS = st.sampled_from(
    sorted({key for shape in message_schema()["anyOf"][1:] for key in shape["properties"]})
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.integers(0, 9)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(KEYS, SCALARS, max_size=1)
ROWS = st.builds(dict.__or__, st.sampled_from([{}, PERSON, COUNT]), st.dictionaries(KEYS, VALUES, max_size=3))


@given(st.lists(ROWS.filter(lambda row: "ids" not in row), max_size=6))
def test_every_row_is_either_kept_or_rejected(rows):
    decoded = decode(rows)
    names = [
        vars(one).get("ids", vars(one).get("doors", vars(one).get("zones"))) for one in decoded.observations
    ]
    assert sum(map(len, names)) + len(decoded.rejections) == len(rows)


@given(st.binary(max_size=30) | st.dictionaries(KEYS, VALUES).map(lambda row: {"ids": [1], **row}))
def test_anything_gives_observations_or_rejections_and_no_error(content):
    decoded = decode(content)
    assert decoded.observations or decoded.rejections or json.loads(content) == []


def test_a_message_that_would_hold_up_the_engine_is_cut_short():
    def decoded(rows):
        return decode_message(json.dumps(rows).encode(), source="a", received=0, timezone=UTC)

    spread = decoded([{"zone": "a", "count": 1, "time": time} for time in range(10_001)])
    assert (spread.observations, "10,000 frames or times" in spread.rejections[0].cause) == ((), True)
    bad = decoded([{"zone": "a", "count": "x"}] * 1500 + [{"zone": "a", "count": 1}])
    assert (len(bad.observations), bad.rejections[-1].cause) == (1, "500 more rows were left out")
