"""Hikvision: people counting alerts, as XML alone or in a multipart body."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import Struct

from crowdtwin.ingest.sources.payload import Payload
from crowdtwin.ingest.sources.readings import FIRST, Crossings, Heartbeat, Reading, Stream

POSITIONS = None

_OPENING, _CLOSING = b"<EventNotificationAlert", b"</EventNotificationAlert>"


class _Range(Struct, rename="camel"):
    start_time: str
    end_time: str


class _Counting(Struct, rename={"method": "statisticalMethods", "range": "TimeRange", "region": "regionsID"}):
    method: str
    enter: float
    exit: float
    range: _Range | None = None
    region: str = FIRST


class _Alert(Struct, rename={"kind": "eventType", "time": "dateTime", "counting": "peopleCounting",
                             "channel": "channelID", "device": "macAddress"}):  # fmt: skip
    kind: str
    time: str
    channel: str = FIRST
    device: str = ""
    counting: _Counting | None = None


def read(payload: Payload) -> Iterator[Reading]:
    # Cutting the alert out leaves behind the pictures of a multipart body, and any document type.
    begin = payload.body.find(_OPENING)
    end = payload.body.find(_CLOSING, begin)
    if min(begin, end) < 0:
        raise ValueError("it holds no EventNotificationAlert: have the camera send XML")
    alert = replace(payload, body=payload.body[begin : end + len(_CLOSING)]).xml(_Alert)
    if alert.kind.lower() != "peoplecounting" or not (counting := alert.counting):
        yield Heartbeat(device=alert.device)
        return
    if counting.method == "realTime":
        stream, start, time = Stream.TOTALS, None, alert.time
    elif counting.method == "timeRange" and counting.range:
        stream, start, time = Stream.INTERVALS, counting.range.start_time, counting.range.end_time
    else:
        raise ValueError("its counts are neither realTime nor for a TimeRange")
    yield Crossings(
        time=payload.time(time),
        device=alert.device,
        line=alert.channel if counting.region == FIRST else f"{alert.channel}/{counting.region}",
        entered=counting.enter,
        left=counting.exit,
        stream=stream,
        start=payload.time_if_any(start),
    )
