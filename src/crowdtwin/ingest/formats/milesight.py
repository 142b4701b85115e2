"""Milesight VS121-P, VS125, VS132-P, VS133 and VS135 on Ethernet or a mobile network."""

import re
from collections.abc import Iterator
from datetime import timedelta, timezone, tzinfo

from msgspec import Raw, Struct, field

from crowdtwin.ingest.sources.payload import Name, Payload, Records, Stamp, one_or_many
from crowdtwin.ingest.sources.readings import FIRST, WHOLE_VIEW, Crossings, Heartbeat, Level, Reading, Stream

POSITIONS = None

_OFFSET = re.compile(r"UTC([-+])(1?\d):([0-5]\d)")


class _Numbers(Struct, kw_only=True):
    entered: float | None = field(name="in", default=None)
    out: float | None = None
    in_counted: float | None = None
    out_counted: float | None = None
    in_cumulative_counted: float | None = None  # the VS121-P's totals
    out_cumulative_counted: float | None = None
    current_total: float | None = None

    def people(self, stream: Stream) -> tuple[float, float]:
        """Those who went in and out. The VS121-P calls an interval's what the others call totals."""
        counted = self.in_counted, self.out_counted
        cumulative = self.in_cumulative_counted, self.out_cumulative_counted
        for entered, left in (cumulative if stream is Stream.TOTALS else (self.entered, self.out), counted):
            if entered is not None and left is not None:
                return entered, left
        raise ValueError("a line lacks its in or its out: switch both on in the report")


class _Line(_Numbers):
    line: Name = FIRST
    total: _Numbers | None = None  # the VS125 nests its numbers


class _Region(_Numbers):
    region: Name
    total: _Numbers | None = None


class _Regions(Struct, frozen=True):
    region_count_data: Records = []
    dwell_time_data: Records = []


class _Device(Struct):
    device_sn: str = ""


class _Times(Struct, frozen=True):
    start_time: Stamp | None = None
    end_time: Stamp | None = None
    time: Stamp | None = None
    report_time: Stamp | None = None
    trigger_time: Stamp | None = None
    timezone: str = ""  # of the VS121-P, whose times have no offset
    dst_status: bool = False

    def zone(self) -> tzinfo | None:
        if not (match := _OFFSET.match(self.timezone)):
            return None
        offset = timedelta(hours=int(match[2]), minutes=int(match[3])) * (-1 if match[1] == "-" else 1)
        return timezone(offset + timedelta(hours=self.dst_status))


class _Report(_Numbers):
    device_info: _Device | None = None
    time_info: _Times = _Times()
    report_type: str = ""
    # Earlier firmware leaves out the `line_`, and a model with one line gives it without a list.
    line_total_data: Raw = Raw()
    total_data: Raw = Raw()
    line_periodic_data: Raw = Raw()
    period_data: Raw = Raw()
    line_trigger_data: Raw = Raw()
    trigger_data: Raw = Raw()
    region_data: _Regions | None = None
    region_trigger_data: _Regions | None = None
    numbering_regions: list[int] = []
    current_counted: list[float] = []
    # Reports that are about neither crossings nor head counts.
    dwell_time_data: Records = []
    flow_data: dict[str, Raw] = {}
    attention_region_trigger_data: dict[str, Raw] = {}
    di_trigger_data: dict[str, Raw] = {}


def read(payload: Payload) -> Iterator[Reading]:
    report = payload.json(_Report)
    times = report.time_info
    device = report.device_info.device_sn if report.device_info else ""
    stamp = times.end_time or times.time or times.report_time or times.trigger_time
    time = payload.time_if_any(stamp, times.zone())
    readings = [*_lines(payload, report, time, device), *_regions(payload, report, time, device)]
    if readings or payload.faults:
        yield from readings
    elif _is_about_other_things(report):
        yield Heartbeat(device=device)
    else:
        raise ValueError("it has no line or region counts; for LoRaWAN, the format is milesight-lorawan")


def _lines(payload: Payload, report: _Report, time: int | None, device: str) -> Iterator[Reading]:
    lines: list[tuple[Stream, Name, _Numbers]] = [
        (stream, line.line, line.total or line)
        for stream, data in (
            (Stream.TOTALS, report.line_total_data or report.total_data),
            (Stream.INTERVALS, report.line_periodic_data or report.period_data),
            (Stream.EVENTS, report.line_trigger_data or report.trigger_data),
        )
        for line in payload.each(one_or_many(data), _Line)
    ]
    if report.in_counted is not None or report.out_counted is not None:
        lines.append((Stream.EVENTS if report.report_type == "trigger" else Stream.INTERVALS, FIRST, report))
    start = payload.time_if_any(report.time_info.start_time, report.time_info.zone())
    for stream, name, numbers in lines:
        with payload.record():
            entered, left = numbers.people(stream)
            yield Crossings(
                time=time,
                device=device,
                line=str(name),
                entered=entered,
                left=left,
                stream=stream,
                start=start if stream is Stream.INTERVALS else None,
            )


def _regions(payload: Payload, report: _Report, time: int | None, device: str) -> Iterator[Reading]:
    if report.current_total is not None:
        yield Level(time=time, device=device, zone=WHOLE_VIEW, count=report.current_total)
    names = report.numbering_regions or range(1, len(report.current_counted) + 1)
    if report.current_counted and len(names) != len(report.current_counted):
        payload.faults.append("`current_counted` and `numbering_regions` differ in length")
    else:
        for name, people in zip(names, report.current_counted, strict=False):
            yield Level(time=time, device=device, zone=str(name), count=people)
    regions = report.region_data or report.region_trigger_data or _Regions()
    for region in payload.each(regions.region_count_data, _Region):
        if (count := (region.total or region).current_total) is None:
            payload.faults.append("a region lacks its `current_total`: switch it on in the report")
        else:
            yield Level(time=time, device=device, zone=str(region.region), count=count)


def _is_about_other_things(report: _Report) -> bool:
    regions = report.region_data or report.region_trigger_data or _Regions()
    dwell_times = report.dwell_time_data or regions.dwell_time_data
    return any((dwell_times, report.flow_data, report.attention_region_trigger_data, report.di_trigger_data))
