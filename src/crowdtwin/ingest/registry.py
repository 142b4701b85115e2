"""Look up a sensor format by name, and decode a payload with it."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Protocol, cast

import msgspec

from crowdtwin.base.plugins import FORMATS, Plugin, check_plugin_name, installed, load_plugin
from crowdtwin.ingest import formats
from crowdtwin.ingest.columns import MAX_NUMBER, check_name
from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.ingest.plugin_formats import PluginFormat
from crowdtwin.ingest.sources.payload import MAX_RECORDS, Payload, TooManyRecordsError
from crowdtwin.ingest.sources.readings import Crossings, Ignored, Level, PositionUnit, Reading, Sightings

GENERIC = "generic"
# The numbers below are chosen, not fitted.
_MAX_IN_VIEW = 20_000  # people in one frame
_MAX_OFF_CENTRE = 1.5  # image widths; chosen, since a box may overhang the image

_MAX_SEQUENCE = 10**18


class Format(Protocol):
    POSITIONS: PositionUnit | None

    def read(self, payload: Payload) -> Iterable[Reading | Ignored]: ...


@dataclass(frozen=True)
class DecodedPayload:
    """What one message says. At least one field is set, and only a reading is a sign of life."""

    readings: tuple[Reading, ...] = ()
    faults: tuple[str, ...] = ()  # the cause of each rejected record, or of the whole message
    ignored: bool = False  # it is a known message that is not about people


_registered: dict[str, PluginFormat] = {}


def register_format(name: str, reader: Format) -> None:
    """Add a sensor format for this process, before loading a site that names it.

    Args:
        name: as a source's `format` gives it. It replaces any plug-in of that name.
        reader: a module or an object with `read(payload)` and, if it gives positions, `POSITIONS`.
    """
    if check_plugin_name(name) in _own_names():
        raise ValueError(f"{name} is one of crowdtwin's own formats: give another name")
    _registered[name] = PluginFormat(Plugin(name, reader))


def format_names() -> tuple[str, ...]:
    """Those of crowdtwin, and then those of plug-ins."""
    return tuple(dict.fromkeys([*_own_names(), *installed(FORMATS), *_registered]))


def format_named(name: str) -> Format:
    return _registered.get(name) or _imported(name)


def format_fault(name: str) -> str | None:
    """Why a plug-in's format rejects every message, if it does."""
    reader = format_named(name)
    return reader.fault if isinstance(reader, PluginFormat) else None


@cache
def _own_names() -> tuple[str, ...]:
    return tuple(found.name.replace("_", "-") for found in pkgutil.iter_modules(formats.__path__))


@cache
def _imported(name: str) -> Format:
    if name in _own_names():
        return cast(Format, importlib.import_module(f"{formats.__name__}.{name.replace('-', '_')}"))
    if name not in installed(FORMATS):
        raise InputError(f"there is no format {quoted(name)}: {suggest(name, format_names())}")
    return PluginFormat(load_plugin(FORMATS, name))


def read_payload(name: str, payload: Payload) -> DecodedPayload:
    """Decode `payload` in the format `name`. No payload makes it raise.

    Readings that came before a fault are kept. A payload in which the format finds nothing is rejected.
    """
    reader = format_named(name)
    readings: list[Reading] = []
    ignored = False
    if not payload.body:
        return DecodedPayload(faults=("it is empty",))
    try:
        for number, reading in enumerate(islice(reader.read(payload), MAX_RECORDS + 1)):
            if number == MAX_RECORDS:
                raise TooManyRecordsError
            if isinstance(reading, Ignored):
                ignored = True
            elif cause := next(_faults(reading, reader.POSITIONS), None):
                payload.faults.append(cause)
            else:
                readings.append(reading)
    except msgspec.ValidationError as error:
        payload.faults.append(f"it is not in the {name} format: {error}")
    except (msgspec.DecodeError, ValueError) as error:
        payload.faults.append(str(error))
    except RecursionError:
        payload.faults.append("it is nested too deeply")
    if readings or payload.faults:
        return DecodedPayload(tuple(readings), tuple(payload.faults))
    if ignored:
        return DecodedPayload(ignored=True)
    return DecodedPayload(faults=(f"it has no count, position or heartbeat of the {name} format",))


def _faults(reading: Reading, unit: PositionUnit | None) -> Iterator[str]:
    names = [reading.device]
    counts = []
    match reading:
        case Crossings():
            names = [*names, reading.line]
            counts = [reading.entered, reading.left]
            if not reading.line:
                yield "a line has neither a name nor an id"
            if reading.start is not None and (reading.time is None or reading.start > reading.time):
                yield "an interval ends before it starts, or has no end"
            if not 0 <= (reading.sequence or 0) < _MAX_SEQUENCE:
                yield "a sequence number is negative or too large"
        case Level():
            names = [*names, reading.zone]
            counts = [reading.count]
        case Sightings():
            names += reading.ids
            yield from _position_faults(reading, unit)
    if not all(0 <= count <= MAX_NUMBER for count in counts):
        yield "a number of people is negative or not finite"
    try:
        for name in names:
            check_name(name)
    except ValueError as error:
        yield f"a name or id in it cannot be used: {error}"


def _position_faults(sightings: Sightings, unit: PositionUnit | None) -> Iterator[str]:
    points = sightings.points
    if len(points) > _MAX_IN_VIEW:
        yield f"a frame has more than {_MAX_IN_VIEW:,} people"
    if not all(abs(x) + abs(y) <= MAX_NUMBER for x, y in points):
        yield "a position is not a finite number"
    if unit is PositionUnit.FRACTIONS and any(
        max(abs(x - 0.5), abs(y - 0.5)) > _MAX_OFF_CENTRE for x, y in points
    ):
        yield "a position lies far outside the image: its coordinates are not in the format's unit"
