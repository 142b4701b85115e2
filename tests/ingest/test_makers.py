"""Each maker's other models and layouts, and what no decoder may take for a sign of life or a zero."""

import json
import random
import re

import pytest
from support.payloads import HALF_PAST_EIGHT, NAMES, PATHS, TOPICS, encoded, example, format_of, uplink

from crowdtwin.ingest.registry import DecodedPayload, format_names, read_payload
from crowdtwin.ingest.sources.payload import JsonPaths, Payload
from crowdtwin.ingest.sources.readings import Crossings, Level, Sightings

T = 1773131400


def said(report):
    """Each reading in a few words."""
    return [_words(one) for one in report.readings]


def _words(reading):
    match reading:
        case Crossings():
            return f"{reading.stream.name.lower()} {reading.line}: {reading.entered:g}/{reading.left:g}"
        case Level():
            return f"zone {reading.zone}: {reading.count:g}"
        case Sightings():
            return [f"{x:.3g},{y:.3g}" for x, y in reading.points]
    return type(reading).__name__


def read(name, content, topic=""):
    body = content if isinstance(content, bytes) else encoded(content)
    return read_payload(name, Payload(body, topic, paths=JsonPaths(count="people")))


def lorawan(text):
    return read("milesight-lorawan", uplink(bytes.fromhex(text)))


BOTH = ["totals 1: 61/44", "intervals 1: 6/4"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10f703000200 0dcc40002000", ["totals 1: 64/32", "events 1: 3/2"]),  # VS121
        ("ff0101 ff1f84010001 03d23d000000 04d22c000000 05cc06000400", BOTH),  # VS132
        ("017550 0367c800 04cc3d002c00 05cc06000400", BOTH),  # VS350
        ("04cc3d002c00 0367c800 05cc06000400 017550", BOTH),  # VS351
        ("ff0bff ff0a0101 ffff0100 ff0f00 fffeff ffcc01 8367360101 04cc3d002c00 05cc06000400", BOTH),
        ("017550 02754b 03f40000 05cc06000400 04cc3d002c00", BOTH),  # VS360
        ("84cc3d002c0001 85cc0600040001", ["totals 1: 61/44"]),
        ("20ce7b3af164000b000400 20ceff3df16401070002001d000800 04cc3d002c00 05cc06000400", BOTH),
        ("017550 0367c800 046850 05fd0901 07ff01 08f40200", ["zone all: 265"]),  # VS321
        ("06fe05000400", ["zone 1: 0", "zone 3: 1"]),
        ("017564 03670c01", ["Heartbeat"]),
    ],
)
def test_milesight_lorawan_models(text, expected):
    report = lorawan(text)
    assert (said(report), report.faults) == (expected, ())


@pytest.mark.parametrize(
    ("text", "expected", "cause"),
    [
        ("3f67c800 05cc06000400", ["intervals 1: 6/4"], "channel 3f of type 67 is unknown"),
        ("05cc06000400 3f99 04cc3d002c00", ["intervals 1: 6/4"], "last 6 bytes cannot be read"),
        ("017564 0367c800 046850 077d9001", [], "channel 07 of type 7d"),  # an air quality sensor
        ("017564 0367c800 046850", [], "no count"),  # a thermometer
        ("03d23d000000", [], "one total without the other"),
        ("20ce7b3af164000b000400", [], "history"),
        ("05fd0000 08f40201", [], "cannot see"),
        ("03f40101", [], "counting fault"),
    ],
)
def test_milesight_lorawan_names_what_it_leaves_out(text, expected, cause):
    report = lorawan(text)
    assert said(report) == expected
    assert cause in report.faults[0]


def test_milesight_lorawan_from_a_gateways_own_server_with_the_devices_time():
    (reading,) = read("milesight-lorawan", {"devEUI": "aa", "fCnt": 2, "data": "Cu+I1q9pBMw9ACwA"}).readings
    assert (reading.device, reading.time, reading.modulus) == ("aa", HALF_PAST_EIGHT, 65536)


def xovis_live(*frames):
    return {"live_data": {"frames": [{"time": T} | frame for frame in frames]}}


def crossing(track):
    return {"type": "LINE_CROSS_FORWARD", "attributes": {"track_id": track, "geometry_id": 9}}


def xovis_logic(*counts, **record):
    config = {"logics": [{"id": 3, "name": "Door"}], "counts": [{"id": 1, "name": "fw"}]}
    records = [{"from": T - 60, "to": T, "counts": counts} | record]
    return {"logics_data": {"config": config, "logics": [{"id": 3, "records": records}]}}


def onvif_frame(appearance, **frame):
    return {"Frame": {"@UtcTime": T, "Object": {"@ObjectId": 1, "Appearance": appearance}} | frame}


def hikvision(kind, rest=""):
    inner = f"<macAddress/><dateTime>2026-03-10T09:30:00+1:00</dateTime><eventType>{kind}</eventType>{rest}"
    return f"<EventNotificationAlert>{inner}</EventNotificationAlert>".encode()


def deepstream(*objects):
    return {"@timestamp": T, "objects": objects}


GROUP = {"track_id": 5, "type": "GROUP", "position": [0, 0, 0]}
SHAPE = {"Shape": {"BoundingBox": {"@left": 0, "@top": 4, "@right": 4, "@bottom": 0}}}
HALVED = {"Transformation": {"Scale": {"@x": 0.5, "@y": 0.5}}}
CANDIDATES = [{"Type": "Vehical", "Likelihood": 0.8}, {"Type": "Human", "Likelihood": 0.2}]
REAL_TIME = """<peopleCounting>
    <RealTime><time>2026-03-10T08:30:00Z</time></RealTime><enter>3</enter><exit>1</exit>
</peopleCounting>"""
CUMULATIVE = {"in_cumulative_counted": 61, "out_cumulative_counted": 44}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("milesight", {"in_counted": 6, "out_counted": 4, "total_data": CUMULATIVE}, BOTH),
        ("milesight", {"line_trigger_data": {"in": 1, "out": 0}}, ["events 1: 1/0"]),
        ("milesight", {"period_data": [{"line": 2, "in": 6, "out": 4}]}, ["intervals 2: 6/4"]),
        ("milesight", {"flow_data": {"A-B": 2}}, ["Heartbeat"]),
        ("xovis", xovis_live({"events": [crossing(1), crossing(2**31 + 1)]}), ["events 9: 1/0"]),
        ("xovis", xovis_live({"tracked_objects": [GROUP]}, {"events": [crossing(5)]}), [[], "Heartbeat"]),
        ("xovis", xovis_live({}), [[]]),
        ("xovis", xovis_live(), ["Heartbeat"]),
        ("xovis", xovis_logic({"id": 1, "value": 4}), ["intervals Door: 4/0"]),
        ("onvif", onvif_frame(SHAPE | HALVED, **HALVED), [["0.75,0.5"]]),
        ("onvif", onvif_frame(SHAPE | {"Class": {"ClassCandidate": CANDIDATES}}), [[]]),
        ("onvif", b'<tt:MetadataStream xmlns:tt="x"/>', ["Heartbeat"]),
        ("hikvision", hikvision("counting", REAL_TIME) * 2, ["totals 1: 3/1"] * 2),
        ("hikvision", hikvision("videoloss", "<eventState>inactive</eventState>"), ["Heartbeat"]),
        ("hikvision", {"eventType": "heartBeat", "dateTime": "2026-03-10T08:30:00Z"}, ["Heartbeat"]),
        ("deepstream", deepstream("1|0|0|0|0|person", "2|0|0|4|6|Pedestrian", "3|0|0|2|2|car"), [["2,6"]]),
        ("deepstream", deepstream(), [[]]),
    ],
)  # fmt: skip
def test_other_layouts(name, content, expected):
    report = read(name, content)
    assert (said(report), report.faults) == (expected, ())


def test_a_vs121p_gives_its_own_timezone():
    times = {"timezone": "UTC-5:00", "dst_status": True, "time": "2026/03/10 04:30:00"}
    assert read("milesight", {"time_info": times, "current_total": 0}).readings[0].time == HALF_PAST_EIGHT


@pytest.mark.parametrize("kind", ["videoloss", "PIR"])
def test_a_cameras_other_alarms_are_no_sign_of_life(kind):
    assert read("hikvision", hikvision(kind, "<eventState>active</eventState>")) == DecodedPayload(
        ignored=True
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("milesight", {"device_info": {"device_sn": "1"}, "distance": 2}, "no line or region counts"),
        ("milesight-lorawan", {"deviceInfo": {"devEui": "a"}, "object": {"total_in": 1}}, "bytes"),
        ("hikvision", hikvision("regionTargetNumberCounting"), "not in `peopleCounting`"),
        ("hikvision", hikvision("PeopleCounting"), "not in `peopleCounting`"),
        ("xovis", xovis_live({"objects": [GROUP]}), "under a key"),
        ("xovis", xovis_live({"events": [{"type": "COUNT_INCREMENT"}]}), "scene events"),
        ("xovis", xovis_logic({"id": 1, "value": 0}, samples=0), "no samples"),
        ("xovis", xovis_logic({"name": "dwell", "value": 4}), "no count"),
        ("xovis", {"live_data": {}}, "no count"),
        ("onvif", onvif_frame(SHAPE | {"Transformation": {"Scale": {"@x": 99, "@y": 99}}}), "far outside"),
        ("onvif", {"UtcTime": T, "Data": {"Total": 3}}, "no `Count`"),
        ("onvif", b"<html><body>Hello</body></html>", "no count"),
        ("deepstream", {"@timestamp": T}, "neither"),
        ("deepstream", deepstream("1|0|0|4|6|"), "no class name"),
        ("axis", {"topic": "ObjectAnalytics/Device1Scenario1", "message": {"data": {"total": 3}}}, "humans"),
        ("meraki", {"ts": T, "counts": {"people": 3}}, "no count"),
    ],
)
def test_what_is_not_understood_is_rejected_with_the_cause(name, content, cause):
    report = read(name, content)
    assert (report.readings, report.ignored) == ((), False)
    assert cause in report.faults[0]


def made_up(rng, depth=3):
    if depth and rng.random() < 0.7:
        parts = [made_up(rng, depth - 1) for _ in range(rng.randrange(4))]
        keys = ["time", "id", "data", "value", "type", "status", "battery", "frames", "items", "message"]
        return rng.choice([parts, {rng.choice(keys): part for part in parts}])
    return rng.choice([0, 1, T, "", "on", None, True])


@pytest.mark.parametrize("name", format_names())
def test_a_foreign_payload_is_never_a_sign_of_life_or_a_zero(name):
    rng = random.Random(13)
    foreign = [example(other) for other in NAMES if format_of(other) != name]
    for body in foreign + [encoded(made_up(rng)) for _ in range(300)]:
        report = read(name, body)
        assert (report.readings, report.ignored) == ((), False), body
        assert report.faults


def nobody(readings):
    """Whether they amount to a sign of life or to zeros."""
    keys = ("ids", "gone", "count", "entered", "left")
    return not any(getattr(one, key, 0) for one in readings for key in keys)


@pytest.mark.parametrize("name", [name for name in NAMES if example(name)[:1] == b"{"])
def test_renaming_keys_never_turns_people_into_a_zero_or_a_heartbeat(name):
    def report_of(text):
        return read_payload(
            format_of(name), Payload(text.encode(), TOPICS.get(name, ""), paths=PATHS.get(name))
        )

    text = json.dumps(json.loads(example(name)))
    keys = sorted(set(re.findall(r'"([^"]+)":', text)))
    rng = random.Random(name)
    for renamed in [[key] for key in keys] + [rng.sample(keys, 2) for _ in range(40)]:
        report = report_of(re.sub(rf'"({"|".join(map(re.escape, renamed))})":', r'"x\1":', text))
        assert report.faults or report.ignored or report == report_of(text) or not nobody(report.readings), (
            renamed
        )


def test_an_alert_that_is_cut_off_after_a_whole_one_is_rejected():
    whole = hikvision("heartBeat")
    report = read("hikvision", whole + whole[:-30])
    assert said(report) == ["Heartbeat"]
    assert ["cut off" in cause for cause in report.faults] == [True]


def test_a_device_may_be_numbered_zero():
    paths = JsonPaths(count="people", device="unit")
    report = read_payload("generic", Payload(b'{"unit": 0, "people": 4}', paths=paths))
    assert [(level.device, level.count) for level in report.readings] == [("0", 4)]
