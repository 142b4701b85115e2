"""Rows and alert events as InfluxDB's line protocol."""

from collections.abc import Iterator, Mapping

import msgspec
from influxdb_client import Point

from crowdtwin.ingest.times import TimeForm, microseconds
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.escaping import escaped
from crowdtwin.twin.service.outputs.tables import PublishedTable

_TAGS = {"zone", "door", "place", "direction", "service", "basis"}
NANOSECONDS = 1000  # in a microsecond


def report_lines(report: PublishedTable, snapshot: Snapshot, site: str) -> Iterator[str]:
    """One point a row. A forecast stands at its target time."""
    for row in report.rows(snapshot, TimeForm()):
        cells = msgspec.to_builtins(row)
        time = microseconds(cells.pop("time"))
        tags = {"site": site}
        if (horizon := cells.pop("horizon", None)) is not None:
            tags["horizon"] = f"{horizon:g}"
            time += microseconds(horizon) if report.is_forecast else 0
        tags |= {name: cells.pop(name) for name in _TAGS & cells.keys()}
        fields = {
            name: cell if isinstance(cell, str) else float(cell)
            for name, cell in cells.items()
            if cell is not None
        }
        if "basis" in tags:  # a point needs a field, also when its figure is unknown
            fields["known"] = float(tags["basis"] != "unknown")
        yield _line(report.name, tags, fields, time * NANOSECONDS)


def alert_line(event: AlertEvent) -> str:
    tags = {
        name: getattr(event, name) for name in ("site", "id", "state", "kind", "severity", "zone", "storey")
    }
    numbers = {
        name: getattr(event, name)
        for name in ("seq", "x", "y", "extent", "people", "lead", "chance", "acknowledged", "test")
    }
    fields = {name: float(number) for name, number in numbers.items() if number is not None}
    one_line = " ".join(event.message.split())
    # Two updates at one moment would be one point, so `seq` sets them nanoseconds apart.
    return _line("alert", tags, {**fields, "message": one_line}, event.time * NANOSECONDS + event.seq)


def series_key(measurement: str, **tags: str) -> str:
    """A line up to its fields."""
    return _line(measurement, tags, {"x": 0.5}, 0).removesuffix(" x=0.5 0")


def _line(measurement: str, tags: Mapping[str, str | None], fields: Mapping[str, object], time: int) -> str:
    # Servers disagree on what a backslash in a tag means, and the client leaves it as it is.
    safe = {name: escaped(text, lambda letter: letter == "\\") for name, text in tags.items() if text}
    point = Point.from_dict({"measurement": measurement, "tags": safe, "fields": fields, "time": time})
    return str(point.to_line_protocol())
