"""Milesight VS125, VS133 and VS135 on Ethernet or a mobile network."""

from collections.abc import Iterator

from msgspec import Struct, field

from crowdtwin.ingest.sources.payload import Name, Payload, Records, Stamp
from crowdtwin.ingest.sources.readings import Crossings, Level, Reading, Stream

POSITIONS = None


class _Numbers(Struct, kw_only=True):
    entered: float | None = field(name="in", default=None)
    out: float | None = None
    in_counted: float | None = None
    out_counted: float | None = None
    current_total: float | None = None


class _Line(_Numbers):
    line: Name
    total: _Numbers | None = None  # the VS125 nests its numbers


class _Region(_Numbers):
    region: Name
    total: _Numbers | None = None


class _Regions(Struct):
    region_count_data: Records = []


class _Device(Struct):
    device_sn: str = ""


class _Times(Struct, frozen=True):
    start_time: Stamp | None = None
    end_time: Stamp | None = None
    time: Stamp | None = None


class _Report(Struct):
    device_info: _Device | None = None
    time_info: _Times = _Times()
    line_total_data: Records = []
    line_periodic_data: Records = []
    line_trigger_data: Records = []
    region_data: _Regions | None = None
    region_trigger_data: _Regions | None = None


def read(payload: Payload) -> Iterator[Reading]:
    report = payload.json(_Report)
    if report == _Report():
        raise ValueError("it has no line or region data; for LoRaWAN, the format is milesight-lorawan")
    times, device = report.time_info, report.device_info.device_sn if report.device_info else ""
    time = payload.time_if_any(times.end_time or times.time)
    for stream, lines, start in (
        (Stream.TOTALS, report.line_total_data, None),
        (Stream.INTERVALS, report.line_periodic_data, payload.time_if_any(times.start_time)),
        (Stream.EVENTS, report.line_trigger_data, None),
    ):
        for line in payload.each(lines, _Line):
            of, name = line.total or line, str(line.line)
            entered, left = (
                (of.in_counted, of.out_counted) if stream is Stream.TOTALS else (of.entered, of.out)
            )
            if entered is None or left is None:
                payload.faults.append("a line lacks its in or its out: switch both on in the report")
                continue
            yield Crossings(
                time=time, device=device, line=name, entered=entered, left=left, stream=stream, start=start
            )
    if regions := report.region_data or report.region_trigger_data:
        for region in payload.each(regions.region_count_data, _Region):
            if (count := (region.total or region).current_total) is not None:
                yield Level(time=time, device=device, zone=str(region.region), count=count)
