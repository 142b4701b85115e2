"""Decode a maker's payload, and give each source that listens for it the readings that are its own.

It keeps no state, so any thread may call it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import tzinfo

import msgspec

from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.observations import Decoded, DeviceReport, Rejection
from crowdtwin.ingest.registry import DecodedPayload, read_payload
from crowdtwin.ingest.sources.payload import JsonPaths, Payload
from crowdtwin.ingest.sources.readings import Changes, Crossings, Level, Reading, Sightings, Status, rows_of
from crowdtwin.twin.site.settings.sources import SourceEntry

RETAINED = "the broker had retained it, so its age is unknown: publish without the retain flag"

_MAX_CAUSES = 20  # chosen: for one message and source


class _Availability(msgspec.Struct):
    state: str


def route_payload(
    entries: Sequence[SourceEntry],
    body: bytes,
    *,
    received: int,
    timezone: tzinfo,
    topic: str = "",
    retained: bool = False,
) -> Decoded:
    """One report for each of the `entries` that the message concerns. No payload makes it raise."""
    decoded: dict[tuple[str, JsonPaths | None], DecodedPayload] = {}
    reports: list[DeviceReport] = []
    rejections: list[Rejection] = []
    for entry in entries:
        how = entry.format, entry.paths
        if how not in decoded:
            decoded[how] = read_payload(entry.format, Payload(body, topic, timezone, entry.paths))
        rejections += _rejections(entry.id, decoded[how].faults)
        if own := [reading for reading in decoded[how].readings if _owns(entry, reading)]:
            reports.append(_report(entry.id, own, received, retained))
    # A topic may well carry other devices, but whoever posts means to be counted.
    if not (topic or reports) and (unclaimed := next((one.readings for one in decoded.values()), ())):
        cause = f"no source has the `device` {quoted(unclaimed[0].device)}"
        rows = sum(map(rows_of, unclaimed))
        rejections.append(Rejection(source=entries[0].id, place="message", cause=cause, rows=rows))
    return Decoded(tuple(reports), tuple(rejections))


def route_status(entries: Iterable[SourceEntry], body: bytes, *, received: int) -> list[DeviceReport]:
    """A message on the entries' `status` topic: a word, or JSON with it as `state`."""
    word = body[:100].decode(errors="replace")
    with suppress(msgspec.DecodeError):
        word = msgspec.json.decode(word, type=_Availability).state
    status = Status(online=word.strip().lower() == "online")
    return [_report(entry.id, [status], received, retained=False) for entry in entries]


def _owns(entry: SourceEntry, reading: Reading) -> bool:
    return not (entry.device and reading.device) or entry.device.casefold() == reading.device.casefold()


def _report(source: str, readings: Sequence[Reading], received: int, retained: bool) -> DeviceReport:
    return DeviceReport(
        source=source,
        time=received,
        received=received,
        crossings=tuple(one for one in readings if isinstance(one, Crossings)),
        levels=tuple(one for one in readings if isinstance(one, Level)),
        sightings=tuple(one for one in readings if type(one) is Sightings),
        changes=tuple(one for one in readings if isinstance(one, Changes)),
        statuses=tuple(one for one in readings if isinstance(one, Status)),
        retained=retained,
    )


def _rejections(source: str, faults: Sequence[str]) -> list[Rejection]:
    causes = list(Counter(faults).items())
    if rest := causes[_MAX_CAUSES:]:
        causes[_MAX_CAUSES:] = [("for several other causes", sum(rows for _, rows in rest))]
    return [Rejection(source=source, place="message", cause=cause, rows=rows) for cause, rows in causes]
