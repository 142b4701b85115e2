"""Readings in words, for whoever sets a sensor up."""

from collections.abc import Iterator
from datetime import tzinfo

from crowdtwin.ingest.sources.readings import (
    Changes,
    Crossings,
    Heartbeat,
    Level,
    PositionUnit,
    Reading,
    Sightings,
    Status,
    Stream,
)
from crowdtwin.ingest.times import SECOND, to_datetime
from crowdtwin.twin.sensors.sightings import PlanTransform
from crowdtwin.twin.site.settings.sources import SourceEntry


def describe_reading(
    reading: Reading, unit: PositionUnit | None, timezone: tzinfo, entry: SourceEntry | None
) -> str:
    """With an `entry`, each line also says what the reading means on the site."""
    when = "on arrival" if reading.time is None else to_datetime(reading.time, timezone).isoformat()
    device = f"  device {reading.device!r}" if reading.device else ""
    return f"{when}{device}  " + "\n    ".join(_lines(reading, unit, entry))


def _lines(reading: Reading, unit: PositionUnit | None, entry: SourceEntry | None) -> Iterator[str]:
    match reading:
        case Crossings():
            said = (
                f"line {reading.line!r}: {reading.entered:.12g} in, {reading.left:.12g} out{_span(reading)}"
            )
            turned = ", inverted" if entry and entry.inverts(reading.line) else ""
            yield said + (_target("door", entry.door_of_line.get(reading.line)) + turned if entry else "")
        case Level():
            said = f"zone {reading.zone!r}: {reading.count:.12g} inside"
            yield said + (_target("zone", entry.zone_of_area.get(reading.zone)) if entry else "")
        case Sightings():
            kind = "moved" if isinstance(reading, Changes) else "in view"
            yield f"{len(reading.ids)} {kind}" + (f", in {unit.value}" if unit and reading.ids else "")
            yield from _people(reading, entry)
        case Status(areas=[_, *_]):
            yield f"watches {', '.join(map(repr, reading.areas))}"
        case Status():
            yield "online" if reading.online else reading.aspect or "offline"
        case Heartbeat():
            yield "a sign of life, with nothing about people"


def _people(sightings: Sightings, entry: SourceEntry | None) -> Iterator[str]:
    places = [""] * len(sightings.ids)
    if entry and entry.is_placed:
        places = [f" -> plan {x:.2f}, {y:.2f}" for x, y in zip(*PlanTransform(entry)(sightings), strict=True)]
    for name, (x, y), place in zip(sightings.ids, sightings.points, places, strict=True):
        caveat = " (used only if it was classed as a person before)" * (name in sightings.unclassed)
        yield f"{name}: {x:g}, {y:g}{place}{caveat}"
    if isinstance(sightings, Changes):
        yield from (f"{name}: gone" for name in sightings.gone)


def _span(crossings: Crossings) -> str:
    if crossings.stream is Stream.TOTALS:
        return " since the last reset"
    if crossings.start is not None and crossings.time is not None:
        return f" in {(crossings.time - crossings.start) / SECOND:g} s"
    return " since the last report" if crossings.stream is Stream.INTERVALS else ""


def _target(kind: str, name: str | None) -> str:
    return " -> not used" if name is None else f" -> {kind} {name!r}"
