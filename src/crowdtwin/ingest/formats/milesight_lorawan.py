"""Milesight's LoRaWAN people counters: VS121, VS132, VS133, VS135, VS321, VS350, VS351 and VS360.

An uplink is a run of values, each after a channel byte and a type byte, with no length. The layouts are
those of the maker's decoders (github.com/Milesight-IoT/SensorDecoders); no codec need be installed.
"""

import struct
from collections.abc import Iterator

from msgspec import Raw, Struct, field

from crowdtwin.ingest.sources.payload import Payload, Stamp
from crowdtwin.ingest.sources.readings import (
    FIRST,
    WHOLE_VIEW,
    Crossings,
    Heartbeat,
    Ignored,
    Level,
    Reading,
    Stream,
)

POSITIONS = None

MAX_UPLINK = 255  # bytes

# A key is a channel byte and a type byte. Line n of a VS13x has the channels 3n, 3n + 1 and 3n + 2.
_LINES = range(1, 5)
_TOTALS_IN = {3 * line << 8 | 0xD2: str(line) for line in _LINES}
_NEXT_CHANNEL = 0x100
_PAIRS = {
    0x0DCC: (FIRST, Stream.TOTALS),  # VS121
    0x04CC: (FIRST, Stream.TOTALS),  # VS35x and VS360
    0x84CC: (FIRST, Stream.TOTALS),  # the same, with a threshold alarm
    **{(3 * line + 2) << 8 | 0xCC: (str(line), Stream.INTERVALS) for line in _LINES},
    0x10F7: (FIRST, Stream.EVENTS),  # VS121
}
_HEAD_COUNTS = (0x04C9, 0x05FD)  # VS121, VS321
_FIRST_REGIONS = {0x0FE3: 1, 0x07D5: 1, 0x08D5: 9}
_DESKS = 0x06FE  # VS321: a mask of the regions that are drawn, and one of those that are taken
_TIMES = (0x0F85, 0x0AEF)
_TOO_DARK = 0x08F4  # VS321
_ALARMS = {0x03F4: "a counting fault, or that its two halves are out of touch", 0x50FC: "that it is covered"}
_HUMIDITY = 0x0468  # a VS321 sends it with its count; alone, it is from a climate sensor
_HISTORY = 0x20CE
# The lengths that a history record has in one model or another, by its fifth byte. Most have 9.
_HISTORY_LENGTHS = {0x00: (9, 7), 0x01: (13, 9), 0x03: (9, 6), 0x10: (9, 8), 0x11: (9, 10), 0x20: (8,)}

_LAYOUTS = {
    **{channel << 8 | 0xD2: "<I" for channel in range(0x03, 0x1C)},  # totals; from 0x11, children's
    **dict.fromkeys([*_PAIRS, 0x13CC, 0x16CC, 0x19CC, 0x1CCC], "<HH"),
    **dict.fromkeys(_TIMES, "<I"),
    0x84CC: "<HHx",
    0x85CC: "5x",  # a period's count so far, with a threshold alarm; the period's own report has these people
    0x04C9: "<B3x",
    0x05FD: "<H",
    0x0FE3: "<4B",
    0x07D5: "<8B",
    0x08D5: "<8B",
    _DESKS: "<HH",
    _TOO_DARK: "<xB",
    0x03F4: "<xB",
    0x50FC: "<2xB",
    0x06CD: "x",  # the period's peak
    0x1DE3: "4x",  # children in each region
    **dict.fromkeys([0x09DA, 0x0ADA, 0x0BDA, 0x0CDA], "8x"),  # flows between sides
    **dict.fromkeys([0x0EE4, 0x10E4, 0x1EE4], "5x"),  # dwell times
    **dict.fromkeys([0x0175, 0x0275, _HUMIDITY, 0x07FF], "x"),  # batteries, humidity, light
    0x0367: "2x",  # temperature
    0x8367: "3x",  # temperature alarm
    0x8468: "2x",  # humidity alarm
    # Versions, serial numbers and power, sent on joining.
    **dict.fromkeys([0xFF01, 0xFF0B, 0xFF0F, 0xFFCC, 0xFFFE], "x"),
    **dict.fromkeys([0xFF09, 0xFF0A, 0xFFFF], "2x"),
    0xFF1F: "4x",
    0xFF08: "6x",
    0xFF16: "8x",
}
# Below channel 0x80 the type alone fixes the length, so an unknown channel can be stepped over.
_LAYOUTS_OF_TYPES = {key & 0xFF: layout for key, layout in _LAYOUTS.items() if key < 0x8000}

Values = dict[int, tuple[int, ...]]


class _ChirpStackDevice(Struct, rename="camel"):
    dev_eui: str


class _StackDevice(Struct):
    dev_eui: str = ""


class _StackUplink(Struct, frozen=True):
    """The Things Stack leaves out what is zero or empty."""

    f_cnt: int = 0
    frm_payload: bytes = b""
    decoded_payload: Raw = Raw()


class _Event(Struct):
    device_info: _ChirpStackDevice | None = field(name="deviceInfo", default=None)
    dev_eui: str = field(name="devEUI", default="")  # ChirpStack 3, which Milesight's gateways have built in
    time: Stamp | None = None
    f_cnt: int = field(name="fCnt", default=0)
    data: bytes = b""
    object: Raw = Raw()
    end_device_ids: _StackDevice | None = None
    received_at: Stamp | None = None
    uplink_message: _StackUplink = _StackUplink()


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    event = payload.json(_Event)
    uplink = event.uplink_message
    device = event.device_info or event.end_device_ids
    if not (device or (event.dev_eui and event.data)):
        raise ValueError("it is no JSON event of ChirpStack or The Things Stack with a device's bytes")
    if data := event.data or uplink.frm_payload:
        name = device.dev_eui if device else event.dev_eui
        yield from _read_uplink(
            payload, data, name, event.time or event.received_at, event.f_cnt or uplink.f_cnt
        )
    elif event.object or uplink.decoded_payload:
        raise ValueError("it has a codec's output but not the device's bytes: have the server send them too")
    else:
        yield Ignored()  # a join, an acknowledgement or the server's log


def _read_uplink(
    payload: Payload, data: bytes, device: str, stamp: Stamp | None, sequence: int
) -> Iterator[Reading]:
    if len(data) > MAX_UPLINK:
        raise ValueError(f"its uplink is longer than the {MAX_UPLINK} bytes that LoRaWAN allows")
    faults = payload.faults
    values = _values(data, faults)
    time = payload.time_if_any(next((values[key][0] for key in _TIMES if key in values), stamp))
    lines = list(_lines(values, faults))
    zones = list(_zones(values, faults))
    for line, stream, (entered, left), modulus in lines:
        yield Crossings(
            time=time,
            device=device,
            line=line,
            entered=entered,
            left=left,
            stream=stream,
            sequence=sequence,
            modulus=modulus,
        )
    for zone, count in zones:
        yield Level(time=time, device=device, zone=zone, count=count)
    faults += [f"the device reports {what}" for key, what in _ALARMS.items() if values.get(key) == (1,)]
    if _HISTORY in values and not any(stream is Stream.TOTALS for _, stream, *_ in lines):
        faults.append("its replayed history is not counted: totals, if switched on, include those people")
    if not (lines or zones or faults or _HUMIDITY in values):
        yield Heartbeat(device=device)


def _values(data: bytes, faults: list[str]) -> Values:
    """Each value by its key. What cannot be read is added to `faults`."""
    values: Values = {}
    while data:
        key = int.from_bytes(data[:2])
        data = data[2:]
        layout = _history_layout(data) if key == _HISTORY else _LAYOUTS.get(key)
        if layout is None:
            layout = _LAYOUTS_OF_TYPES.get(key & 0xFF) if key < 0x8000 else None
            loss = "" if layout else f", so its last {len(data)} bytes cannot be read"
            faults.append(f"channel {key >> 8:02x} of type {key & 0xFF:02x} is unknown{loss}")
            if layout is None:
                break
        end = struct.calcsize(layout)
        if len(data) < end:
            faults.append("its bytes end in the middle of a value")
            break
        values[key] = struct.unpack(layout, data[:end])
        data = data[end:]
    return values


def _history_layout(data: bytes) -> str:
    """Nothing names the model, so take the first length after which the uplink ends or a known key comes."""
    lengths = _HISTORY_LENGTHS.get(int.from_bytes(data[4:5]), (9,))
    for length in lengths:
        following = int.from_bytes(data[length : length + 2])
        if length == len(data) or following == _HISTORY or following in _LAYOUTS:
            return f"{length}x"
    return f"{lengths[0]}x"


def _lines(values: Values, faults: list[str]) -> Iterator[tuple[str, Stream, tuple[int, ...], int | None]]:
    """Each line's name, stream, in and out, and the modulus of its totals."""
    for key, line in _TOTALS_IN.items():
        totals = values.get(key, ()) + values.get(key + _NEXT_CHANNEL, ())
        if len(totals) == 2:
            yield line, Stream.TOTALS, totals, None
        elif totals:
            faults.append(f"line {line} has one total without the other: raise the device's data rate")
    for key, (line, stream) in _PAIRS.items():
        if key in values:
            yield line, stream, values[key], 2**16 if stream is Stream.TOTALS else None


def _zones(values: Values, faults: list[str]) -> Iterator[tuple[str, int]]:
    if values.get(_TOO_DARK) == (1,):
        faults.append("the device reports that it cannot see")
        return
    yield from ((WHOLE_VIEW, values[key][0]) for key in _HEAD_COUNTS if key in values)
    for key, first in _FIRST_REGIONS.items():
        yield from ((str(region), count) for region, count in enumerate(values.get(key, ()), first))
    drawn, taken = values.get(_DESKS, (0, 0))
    yield from ((str(bit + 1), taken >> bit & 1) for bit in range(drawn.bit_length()) if drawn >> bit & 1)
