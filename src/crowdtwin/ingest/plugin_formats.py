"""Read with a sensor format from another package, so that its failure costs only the message."""

import logging
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from crowdtwin.base.plugins import FAILURES, Plugin
from crowdtwin.ingest.sources.payload import Payload
from crowdtwin.ingest.sources.readings import (
    Changes,
    Crossings,
    Heartbeat,
    Ignored,
    Level,
    PositionUnit,
    Reading,
    Sightings,
    Status,
)
from crowdtwin.ingest.times import NEVER

_READINGS = (Crossings, Level, Sightings, Changes, Status, Heartbeat)

log = logging.getLogger(__name__)


class PluginFormat:
    """Whatever goes wrong is raised as ValueError, which rejects the message with that cause."""

    def __init__(self, plugin: Plugin) -> None:
        self._name = plugin.name
        self._format = plugin.loaded
        self._logged: set[type] = set()
        unit = getattr(plugin.loaded, "POSITIONS", None)
        is_usable = callable(getattr(plugin.loaded, "read", None)) and isinstance(unit, PositionUnit | None)
        needs = "it needs a function `read`, and as `POSITIONS` a PositionUnit or None"
        self.fault = plugin.fault or (None if is_usable else needs)
        self.POSITIONS: PositionUnit | None = None if self.fault else unit

    def read(self, payload: Payload) -> Iterator[Reading | Ignored]:
        if self.fault:
            raise ValueError(f"the format {self._name} cannot be used: {self.fault}")
        try:
            for reading in self._format.read(payload):
                yield reading if isinstance(reading, Ignored) else self._checked(reading)
        except (ValueError, msgspec.DecodeError):
            raise
        except FAILURES as error:
            if type(error) not in self._logged:
                self._logged.add(type(error))
                log.exception("the format %s failed", self._name)
            # The exception's text may quote the message, which may hold a name or a face.
            raise ValueError(
                f"the format {self._name} failed with {type(error).__name__}: see the log"
            ) from error

    def _checked(self, reading: Any) -> Reading:
        """With plain values of the declared types, since it goes on to be stored."""
        lead = f"the format {self._name} gave"
        if type(reading) not in _READINGS:
            raise ValueError(f"{lead} a {type(reading).__name__}, which is no reading")
        try:
            plain: Reading = msgspec.convert(msgspec.to_builtins(reading, enc_hook=_plain), type(reading))
        except msgspec.ValidationError as error:
            raise ValueError(f"{lead} a {type(reading).__name__} that cannot be used: {error}") from None
        if any(abs(time or 0) >= NEVER for time in (plain.time, getattr(plain, "start", None))):
            raise ValueError(f"{lead} a time that is too large: make times with payload.time")
        if isinstance(plain, Sightings) and len(plain.ids) != len(plain.points):
            raise ValueError(f"{lead} {len(plain.ids)} ids for {len(plain.points)} points")
        if isinstance(plain, Crossings) and plain.modulus is not None and not 0 < plain.modulus <= NEVER:
            raise ValueError(f"{lead} a modulus that no counter has")
        return plain


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} has no place in a reading")
