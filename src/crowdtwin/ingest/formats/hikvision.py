"""Hikvision: people counting alerts, as XML alone or in a multipart body, or as JSON."""

import re
from collections.abc import Iterator
from dataclasses import replace

from msgspec import Struct, field

from crowdtwin.ingest.sources.payload import Name, Payload
from crowdtwin.ingest.sources.readings import FIRST, Crossings, Heartbeat, Ignored, Reading, Stream

POSITIONS = None

_OPENING = b"<EventNotificationAlert"
_CLOSING = b"</EventNotificationAlert>"
_ABOUT_COUNTS = re.compile("count|density|number|queue")  # in an event's type


class _Range(Struct, rename="camel"):
    start_time: str
    end_time: str


class _RealTime(Struct):
    time: str


class _Counting(Struct):
    enter: float
    exit: float
    method: str = field(name="statisticalMethods", default="")  # older firmware has none
    range: _Range | None = field(name="TimeRange", default=None)
    real_time: _RealTime | None = field(name="RealTime", default=None)
    region: Name = field(name="regionsID", default=FIRST)


class _Alert(Struct, rename="camel"):
    event_type: str
    date_time: str
    event_state: str = ""
    channel: Name = field(name="channelID", default=FIRST)
    mac_address: str = ""
    people_counting: _Counting | None = None


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    if _OPENING not in payload.body and payload.text().startswith("{"):
        yield _read_alert(payload, payload.json(_Alert))
        return
    if _CLOSING not in payload.body:
        raise ValueError("it holds no EventNotificationAlert: have the camera send XML")
    # Cutting each alert out leaves behind the pictures of a multipart body, and any document type.
    *parts, rest = payload.body.split(_CLOSING)
    for part in parts:
        with payload.record():
            text = part[max(part.find(_OPENING), 0) :] + _CLOSING
            yield _read_alert(payload, replace(payload, body=text).xml(_Alert))
    if _OPENING in rest:
        with payload.record():
            raise ValueError("its last EventNotificationAlert is cut off")


def _read_alert(payload: Payload, alert: _Alert) -> Reading | Ignored:
    kind = alert.event_type.lower()
    if alert.people_counting:
        return _crossings(payload, alert, alert.people_counting)
    if _ABOUT_COUNTS.search(kind):
        raise ValueError("its counts are not in `peopleCounting`: switch on the camera's People Counting")
    if kind == "heartbeat" or (kind == "videoloss" and alert.event_state != "active"):
        return Heartbeat(device=alert.mac_address)
    return Ignored()


def _crossings(payload: Payload, alert: _Alert, counting: _Counting) -> Crossings:
    method = counting.method.lower()
    if method in ("timerange", "") and counting.range:
        stream = Stream.INTERVALS
        start = payload.time(counting.range.start_time)
        end = counting.range.end_time
    elif method == "realtime" or (not method and counting.real_time):
        stream = Stream.TOTALS
        start = None
        end = counting.real_time.time if counting.real_time else alert.date_time
    else:
        raise ValueError("its counts are neither realTime nor for a TimeRange")
    return Crossings(
        time=payload.time(end),
        device=alert.mac_address,
        line=str(alert.channel) if str(counting.region) == FIRST else f"{alert.channel}/{counting.region}",
        entered=counting.enter,
        left=counting.exit,
        stream=stream,
        start=start,
    )
