"""Milesight VS121, VS133 and VS135 through ChirpStack 4 or The Things Stack. No codec need be installed."""

import struct
from collections.abc import Iterator

from msgspec import Struct

from crowdtwin.ingest.sources.payload import Payload, Stamp
from crowdtwin.ingest.sources.readings import Crossings, Ignored, Level, Reading, Stream

POSITIONS = None

_LONGEST_UPLINK = 255  # bytes
# A value follows its channel and its type, with no length. The type alone fixes the layout.
_TOTAL, _PAIR, _HEADS, _FOUR_REGIONS, _EIGHT_REGIONS, _TIME = 0xD2, 0xCC, 0xC9, 0xE3, 0xD5, 0x85
_LAYOUTS = {
    _TOTAL: "<I",
    _PAIR: "<HH",
    _HEADS: "<B3x",
    _FOUR_REGIONS: "<4B",
    _EIGHT_REGIONS: "<8B",
    _TIME: "<I",
    0xCD: "x",  # the period's peak
    0xDA: "8x",  # flows between sides
    0xE4: "5x",  # dwell times
    0xFC: "3x",  # an occlusion alarm
}
_SETTINGS = {0x01: "x", 0x08: "6x", 0x09: "2x", 0x16: "8x", 0x1F: "4x"}  # versions and serial numbers
_FIRST_REGIONS = {(0x0F, _FOUR_REGIONS): 1, (0x07, _EIGHT_REGIONS): 1, (0x08, _EIGHT_REGIONS): 9}
_LINES = 4

Values = dict[tuple[int, int], tuple[int, ...]]


class _ChirpStackDevice(Struct, rename="camel"):
    dev_eui: str


class _StackDevice(Struct):
    dev_eui: str = ""


class _StackUplink(Struct, frozen=True):
    """The Things Stack leaves out what is zero or empty."""

    f_cnt: int = 0
    frm_payload: bytes = b""


class _Event(Struct, rename={"device_info": "deviceInfo", "f_cnt": "fCnt"}):
    device_info: _ChirpStackDevice | None = None
    time: Stamp | None = None
    f_cnt: int = 0
    data: bytes = b""
    end_device_ids: _StackDevice | None = None
    received_at: Stamp | None = None
    uplink_message: _StackUplink = _StackUplink()


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    event = payload.json(_Event)
    if event.device_info:
        device, stamp, sequence, data = event.device_info.dev_eui, event.time, event.f_cnt, event.data
    elif event.end_device_ids:
        device, stamp = event.end_device_ids.dev_eui, event.received_at
        sequence, data = event.uplink_message.f_cnt, event.uplink_message.frm_payload
    else:
        raise ValueError("it is no JSON event of ChirpStack 4 or The Things Stack")
    if not data:
        yield Ignored()
    values = _values(data[:_LONGEST_UPLINK], payload.faults)
    time = payload.time_if_any(values.get((0x0F, _TIME), [stamp])[0])
    for line, stream, (entered, left) in _lines(values):
        yield Crossings(
            time=time, device=device, line=line, entered=entered, left=left, stream=stream, sequence=sequence
        )
    for count in values.get((0x04, _HEADS), ()):
        yield Level(time=time, device=device, zone="all", count=count)
    for key, first in _FIRST_REGIONS.items():
        for region, count in enumerate(values.get(key, ()), first):
            yield Level(time=time, device=device, zone=str(region), count=count)


def _values(data: bytes, faults: list[str]) -> Values:
    """Up to the first of an unknown type, such as replayed history, which the next totals make good."""
    values: Values = {}
    while len(data) >= 2 and (layout := (_SETTINGS if data[0] == 0xFF else _LAYOUTS).get(data[1])):
        end = 2 + struct.calcsize(layout)
        if len(data) < end:
            faults.append("its bytes end in the middle of a value")
            break
        values[data[0], data[1]], data = struct.unpack(layout, data[2:end]), data[end:]
    return values


def _lines(values: Values) -> Iterator[tuple[str, Stream, tuple[int, ...]]]:
    if totals := values.get((0x0D, _PAIR)):  # the VS121
        yield "1", Stream.TOTALS, totals
    for line in range(1, _LINES + 1):
        totals = values.get((3 * line, _TOTAL), ()) + values.get((3 * line + 1, _TOTAL), ())
        if len(totals) == 2:
            yield str(line), Stream.TOTALS, totals
        if period := values.get((3 * line + 2, _PAIR)):
            yield str(line), Stream.INTERVALS, period
