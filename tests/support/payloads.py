"""Sensors' messages for tests. The files hold invented values in each vendor's layout."""

import base64
import json
import struct
from pathlib import Path

from crowdtwin.ingest.sources.payload import JsonPaths
from crowdtwin.ingest.times import SECOND

FOLDER = Path(__file__).parents[1] / "ingest" / "payloads"
HALF_PAST_EIGHT = 1_773_131_400 * SECOND  # 2026-03-10, in UTC: the time of most files

_SCENARIO = "axis/020000AA0001/event/CameraApplicationPlatform/ObjectAnalytics/Device1Scenario"
TOPICS = {
    "axis/aoa_crossline.json": f"{_SCENARIO}1",
    "axis/aoa_occupancy.json": f"{_SCENARIO}2",
    "esphome/binary_sensor_state.txt": "room204/binary_sensor/occupancy/state",
    "esphome/sensor_state.txt": "room204/sensor/people_count/state",
    "frigate/event_end.json": "frigate/events",
    "frigate/event_update.json": "frigate/events",
    "frigate/zone_count.json": "frigate/lobby/person",
    "meraki/raw_detections.json": "/merakimv/Q2XX-TEST-0001/raw_detections",
    "meraki/zone_count.json": "/merakimv/Q2XX-TEST-0001/0",
    "onvif/event_counter.json": "cam7/onvif-ej/RuleEngine/CountAggregation/Counter/&1/DoorIn",
    "scenescape/camera.json": "scenescape/data/camera/atrium-cam1",
    "scenescape/regulated_scene.json": "scenescape/regulated/scene/5d0c1f3a",
    "zigbee2mqtt/occupancy.json": "zigbee2mqtt/meeting_room_pir",
}
PATHS = {
    "esphome/binary_sensor_state.txt": JsonPaths(presence="@"),
    "esphome/sensor_state.txt": JsonPaths(count="@"),
    "fiware/keyvalues.json": JsonPaths(
        entered="peopleCountTowards", left="peopleCountAway", start="dateObservedFrom", time="dateObservedTo"
    ),
    "fiware/ngsi_ld_normalized.json": JsonPaths(
        entered="peopleCountTowards.value",
        left="peopleCountAway.value",
        start='dateObservedFrom.value."@value"',
        time='dateObservedTo.value."@value"',
    ),
    "zigbee2mqtt/occupancy.json": JsonPaths(presence="occupancy", time="last_seen"),
}
NAMES = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.glob("*/*"))


def example(name):
    return (FOLDER / name).read_bytes()


def format_of(name):
    if name in PATHS:
        return "generic"
    return "milesight-lorawan" if name.endswith("_up.json") else name.partition("/")[0]


def encoded(content):
    return json.dumps(content).encode()


def uplink(data, seconds=None, *, device="aa01", count=1):
    """A ChirpStack event."""
    event = {"deviceInfo": {"devEui": device}, "fCnt": count, "data": base64.b64encode(data).decode()}
    return encoded(event | ({} if seconds is None else {"time": seconds}))


def totals_uplink(entered, left, seconds=None, **rest):
    return uplink(struct.pack("<BBIBBI", 3, 0xD2, entered, 4, 0xD2, left), seconds, **rest)


def crossline(scenario, total, seconds):
    topic = f"axis:CameraApplicationPlatform/ObjectAnalytics/Device1Scenario{scenario}"
    return encoded(
        {"topic": topic, "timestamp": seconds * 1000, "message": {"data": {"totalHuman": str(total)}}}
    )


def xovis_interval(start, end, entered, left, line="Door"):
    counts = [{"name": "fw", "value": entered}, {"name": "bw", "value": left}]
    logic = {"name": line, "records": [{"from": start, "to": end, "counts": counts}]}
    return encoded({"logics_data": {"logics": [logic]}})


def xovis_frame(seconds, objects, events=()):
    """`objects` are (id, type, x, y), and `events` (id, type)."""
    frame = {
        "time": seconds,
        "tracked_objects": [
            {"track_id": n, "type": kind, "position": [x, y, 1.7]} for n, kind, x, y in objects
        ],
        "events": [
            {"type": kind, "attributes": {"track_id": n, "geometry_name": "Door"}} for n, kind in events
        ],
    }
    return encoded({"live_data": {"frames": [frame]}})


def frigate_event(seconds, name, u, v, kind="update"):
    after = {
        "id": name,
        "camera": "cam",
        "label": "person",
        "frame_time": seconds,
        "box": [u - 9, 0, u + 9, v],
    }
    return encoded({"type": kind, "after": after})
