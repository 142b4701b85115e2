import json
import struct
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.payloads import (
    HALF_PAST_EIGHT,
    NAMES,
    PATHS,
    TOPICS,
    encoded,
    example,
    format_of,
    uplink,
    xovis_frame,
    xovis_interval,
)

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.registry import DecodedPayload, format_named, format_names, read_payload
from crowdtwin.ingest.sources.payload import JsonPaths, Payload
from crowdtwin.ingest.sources.readings import Changes, Crossings, Heartbeat, Level, Sightings, Status, Stream
from crowdtwin.ingest.times import SECOND

EVENTS, INTERVALS, TOTALS = Stream


def at(seconds):
    return None if seconds is None else HALF_PAST_EIGHT + round(seconds * SECOND)


def line(seconds, name, entered, left, stream, start=None, **rest):
    return Crossings(
        time=at(seconds), line=name, entered=entered, left=left, stream=stream, start=at(start), **rest
    )


def level(seconds, zone, count):
    return Level(time=at(seconds), zone=zone, count=count)


def seen(seconds, people, kind=Sightings, **rest):
    return kind(time=at(seconds), ids=tuple(people), points=tuple(people.values()), **rest)


def plain(report):
    """Without devices, and with positions rounded."""
    assert report.faults == ()
    readings = [replace(one, device="") for one in report.readings]
    return [
        replace(one, points=tuple(map(tuple, np.round(one.points, 4)))) if isinstance(one, Sightings) else one
        for one in readings
    ]


def generic(body, **paths):
    return read_payload("generic", Payload(body, paths=JsonPaths(**paths)))


FEET, FRIGATE_ID, UNCLASSED = (
    (0.445, 0.69),
    "1773131400.104211-k3v9qa",
    "e6d8b150-74af-4c3e-92b1-0a5c9f37d4e8",
)
MILESIGHT = [line(0, "1", 1310, 1244, TOTALS), line(0, "1", 6, 2, INTERVALS, -60)]
NINE = 1799053200 - HALF_PAST_EIGHT // SECOND  # on 2027-01-04, in UTC
LOBBY = Status(online=True, areas=("lobby",))
EXPECTED = {
    "deepstream/capital.json": [seen(NINE, {"7": (120, 200)})],
    "hikvision/old_firmware.xml": [line(NINE - 2700, "1", 9, 4, INTERVALS, NINE - 3600)],
    "hikvision/short_offset.xml": [line(NINE + 6 * 3600 + 5, "1", 31, 12, TOTALS)],
    "milesight/total_data.json": [line(NINE - 3540, "1", 64, 32, TOTALS)],
    "milesight/vs121p_regions.json": [
        level(NINE + 600 - 9 * 3600, zone, count) for zone, count in (("all", 7), ("1", 3), ("2", 4))
    ],
    "onvif/class_candidate.xml": [seen(NINE, {"5": (0.5, 0.8)})],
    "onvif/object_transformation.xml": [seen(NINE, {"5": (0.5, 0.8)})],
    "onvif/zero_box.xml": [Heartbeat()],
    "xovis/events_only.json": [line(NINE + 6800, "East", 1, 0, EVENTS)],
    "xovis/referenced.json": [
        seen(NINE + 6800, {"1": (1, 0), "2": (-1, 0)}, may_pause=True),
        line(NINE + 6800, "East", 1, 0, EVENTS),
        line(NINE + 6800, "West", 0, 1, EVENTS),
    ],
    "axis/aoa_crossline.json": [line(0.415, "1", 214, 0, TOTALS)],
    "axis/aoa_occupancy.json": [level(0.415, "2", 9)],
    "axis/people_counter_push.json": [line(0, "1", 7, 3, INTERVALS, -60)],
    "axis/scene_description_beta.json": [seen(0.300112, {"118": FEET})],
    "axis/scene_frame_v1.json": [
        seen(
            0.300112,
            {"3a91c6e0-2b47-4d85-a1f3-58c0d7e4b219": FEET, UNCLASSED: (0.82, 0.41)},
            unclassed={UNCLASSED},
        )
    ],
    "deepstream/full.json": [seen(0.24, {"73": (856.5, 596)})],
    "deepstream/minimal.json": [seen(0.24, {"73": (856.75, 596.75), "74": (1249.25, 640)})],
    "esphome/binary_sensor_state.txt": [level(None, "1", 1)],
    "esphome/sensor_state.txt": [level(None, "1", 3)],
    "fiware/keyvalues.json": [line(0, "1", 101, 42, INTERVALS, -300)],
    "fiware/ngsi_ld_normalized.json": [line(0, "1", 101, 42, INTERVALS, -300)],
    "frigate/event_end.json": [LOBBY, seen(6.704, {}, Changes, gone=(FRIGATE_ID,))],
    "frigate/event_update.json": [LOBBY, seen(1.504, {FRIGATE_ID: (428, 452)}, Changes)],
    "frigate/zone_count.json": [level(None, "lobby", 4)],
    "hikvision/people_counting_realtime.xml": [line(0, "1", 187, 142, TOTALS)],
    "hikvision/people_counting_timerange.xml": [line(0, "1", 31, 12, INTERVALS, -900)],
    "meraki/raw_detections.json": [seen(0.2, {"612": (0.4745, 0.781)})],
    "meraki/zone_count.json": [level(0.2, "0", 5)],
    "milesight/vs121_tts_up.json": [level(0.731204, "all", 7)],
    "milesight/vs125_periodic.json": MILESIGHT,
    "milesight/vs133_chirpstack_up.json": [
        line(0.51234, "1", 1310, 1244, TOTALS, sequence=4410),
        line(0.51234, "1", 6, 2, INTERVALS, sequence=4410),
    ],
    "milesight/vs13x_periodic.json": MILESIGHT,
    "onvif/event_counter.json": [line(0.4, "DoorIn", 132, 0, TOTALS)],
    "onvif/metadata_frame.json": [seen(0.4, {"41": FEET})],
    "onvif/metadata_frame.xml": [seen(0.4, {"41": FEET}, gone=("37",))],
    "scenescape/camera.json": [],
    "scenescape/regulated_scene.json": [seen(0.12, {"b7e2a9c4-1d36-4f80-8c55-72a1e0d4f9b6": (6.42, 3.18)})],
    "xovis/live_push.json": [
        seen(0, {"2207": (0.31, -0.06)}, may_pause=True),
        seen(0.08, {"2207": (0.32, 0.04)}, may_pause=True),
        line(0.08, "Threshold", 1, 0, EVENTS),
    ],
    "xovis/logics_push.json": [line(0, "Main door", 11, 4, INTERVALS, -60), level(0, "Vestibule", 3)],
    "zigbee2mqtt/occupancy.json": [level(0.65, "1", 1)],
}


@pytest.mark.parametrize("name", NAMES)
def test_each_example_is_read_by_its_own_format_and_no_other(name):
    def read(format_name):
        # The site's timezone must not touch times that are UTC by definition.
        payload = Payload(example(name), TOPICS.get(name, ""), ZoneInfo("Asia/Tokyo"), PATHS.get(name))
        return read_payload(format_name, payload)

    assert plain(read(format_of(name))) == EXPECTED[name]
    assert not any(read(other).readings for other in format_names() if other != format_of(name))


def test_an_unknown_format_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'xovis'"):
        format_named("Xovis5")


@pytest.mark.parametrize("end", [1773131400, 1773131400000, "1773131400000", "2026-03-10T09:30:00+01:00"])
def test_xovis_times_in_each_unit(end):
    (reading,) = plain(read_payload("xovis", Payload(b"[%s]" % xovis_interval(1773131340, end, 1, 0))))
    assert (reading.start, reading.time) == (at(-60), at(0))


def test_xovis_groups_cross_no_line_and_two_people_cross_at_once():
    objects = [(1, "PERSON", 0, 0), (2, "PERSON", 1, 0), (3, "GROUP", 0, 0)]
    body = xovis_frame(1773131400, objects, [(n, "LINE_CROSS_BACKWARD") for n in (1, 2, 3)])
    assert plain(read_payload("xovis", Payload(body)))[1:] == [line(0, "Door", 0, 2, EVENTS)]


def test_xovis_earlier_firmware():
    values = [{"label": "fw", "value": 3}, {"label": "bw", "value": 1}]
    element = {"element-name": "A", "measurement": [{"from": 1773131340, "to": 1773131400, "value": values}]}
    report = read_payload("xovis", Payload(encoded({"content": {"element": [element]}})))
    assert plain(report) == [line(0, "A", 3, 1, INTERVALS, -60)]


def test_a_bad_record_costs_only_itself():
    push = json.loads(example("xovis/logics_push.json"))
    push["logics_data"]["logics"][0]["records"].insert(0, {"from": []})
    push["logics_data"]["logics"][1]["records"][0]["counts"][0]["value"] = -2
    report = read_payload("xovis", Payload(encoded(push)))
    assert [reading.entered for reading in report.readings] == [11]
    assert len(report.faults) == 2


def test_milesight_triggers_and_regions():
    regions = [{"region": 1, "current_total": 4}, {"region": 2, "total": {"current_total": 0}}]
    report = {
        "time_info": {"time": "2026-03-10T09:30:00+01:00"},
        "line_trigger_data": [{"line": 2, "in": 0, "out": 1}],
        "region_trigger_data": {"region_count_data": regions},
    }
    expected = [line(0, "2", 0, 1, EVENTS), level(0, "1", 4), level(0, "2", 0)]
    assert plain(read_payload("milesight", Payload(encoded(report)))) == expected


@given(st.integers(1, 4), *[st.integers(0, 2**32 - 1)] * 2, st.binary(min_size=4, max_size=4))
def test_milesight_totals_of_any_line_survive_what_surrounds_them(number, entered, left, history):
    children = bytes.fromhex("ff0101 11d201000000 13cc01000100")
    totals = struct.pack("<BBIBBI", 3 * number, 0xD2, entered, 3 * number + 1, 0xD2, left)
    report = read_payload(
        "milesight-lorawan", Payload(uplink(children + totals + b"\x20\xce%s\x04%s" % (history, history)))
    )
    assert plain(report) == [line(None, str(number), entered, left, TOTALS, sequence=1)]


def test_milesight_vs121_totals_regions_and_a_cut_uplink():
    report = read_payload(
        "milesight-lorawan", Payload(uplink(bytes.fromhex("0dccffff0200 08d50100000000000005 05cc01")))
    )
    assert (report.readings[0].entered, report.readings[0].left) == (65535, 2)
    assert {one.zone: one.count for one in report.readings[1:] if one.count} == {"9": 1, "16": 5}
    assert report.faults == ("its bytes end in the middle of a value",)


@pytest.mark.parametrize(
    ("name", "topic", "body"),
    [
        ("frigate", "frigate/lobby/person/active", b"2"),
        ("frigate", "frigate/cam/person/snapshot", b"\xff\xd8\xff"),
        ("frigate", "frigate/lobby/car", b"2"),
        ("frigate", "frigate/events", example("frigate/event_update.json").replace(b"person", b"dog")),
        ("meraki", "/merakimv/Q2/light", b'{"lux": 3}'),
        ("meraki", "/merakimv/Q2/0", b'{"ts": 1773131400200, "counts": {"vehicle": 2}}'),
        ("deepstream", "", example("deepstream/full.json").replace(b'"person"', b'"vehicle"')),
        ("deepstream", "", example("deepstream/full.json").replace(b'"73"', b'"18446744073709551615"')),
        ("milesight-lorawan", "", b'{"end_device_ids": {"dev_eui": "AA"}, "join_accept": {}}'),
        ("axis", "", example("axis/aoa_occupancy.json").replace(b"Scenario2", b"Scenario2Threshold")),
        ("xovis", "", b'{"connection_test": {}}'),
    ],
)
def test_what_is_not_about_people_is_no_rejection(name, topic, body):
    report = read_payload(name, Payload(body, topic))
    assert report == DecodedPayload(ignored=True) or plain(report) in ([Heartbeat()], [LOBBY, Heartbeat()])


def test_frigate_says_when_it_stops():
    assert plain(read_payload("frigate", Payload(b"stopped", "frigate/available"))) == [Status(online=False)]


def test_hikvision_multipart_with_a_picture_and_children_counted_apart():
    children = b"<childCounting><enter>3</enter><exit>1</exit></childCounting><peopleCounting>"
    alert = example("hikvision/people_counting_realtime.xml").replace(b"<peopleCounting>", children)
    parts = [
        b"Content-Type: application/xml\r\n\r\n" + alert,
        b"Content-Type: image/jpeg\r\n\r\n" + b"\xff" * 2**20,
    ]
    body = b"".join(b"--boundary\r\n%s\r\n" % part for part in parts) + b"--boundary--\r\n"
    assert plain(read_payload("hikvision", Payload(body))) == [line(0, "1", 187, 142, TOTALS)]


@pytest.mark.parametrize("name", ["hikvision/people_counting_realtime.xml", "onvif/metadata_frame.xml"])
def test_xml_entities_are_never_expanded(name):
    declaration, _, rest = example(name).partition(b"\n")
    rest = rest.replace(b">187<", b">&n;<").replace(b'"41"', b'"&n;"')
    report = read_payload(format_of(name), Payload(declaration + b'<!DOCTYPE a [<!ENTITY n "7">]>' + rest))
    assert (report.readings, len(report.faults)) == ((), 1)


def test_generic_lists_take_the_time_of_the_whole_message():
    body = encoded(
        {"t": 1773131400, "rooms": [{"n": "a", "v": "4"}, {"n": "b", "v": "many"}, {"n": 7, "v": 0}]}
    )
    report = generic(body, each="rooms", name="n", count="v", time="t")
    assert report.readings == (level(0, "a", 4), level(0, "7", 0))
    assert report.faults == ("the path 'v' finds something other than a number",)


def test_generic_tracks_and_an_empty_view():
    paths = {"each": "people", "id": "id", "x": "at[0]", "y": "at[1]"}
    assert plain(generic(b'{"people": [{"id": 0, "at": [1, 2]}]}', **paths)) == [seen(None, {"0": (1, 2)})]
    assert plain(generic(b'{"people": []}', **paths)) == [seen(None, {})]
    assert generic(b'{"people": [{"id": 0}]}', **paths).readings == ()


@pytest.mark.parametrize(
    ("body", "paths", "cause"),
    [
        (b'{"a": 5}', {"total_in": "a", "total_out": "b"}, "one total without the other"),
        (b'{"a": true}', {"count": "a"}, "other than a number"),
        (b'{"a": 5}', {"count": "b"}, "find no number"),
        (b"nan", {"count": "@"}, "not finite"),
        (b"unavailable", {"presence": "@"}, "finds none of"),
        (b'{"a": "Ada"}', {"count": "sum(a)"}, "does not suit the types"),
    ],
)
def test_generic_never_guesses(body, paths, cause):
    report = generic(body, **paths)
    assert report.readings == ()
    assert cause in report.faults[0]
