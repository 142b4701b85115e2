"""The `polled` list of a site file: devices that `serve` asks for their counts."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from crowdtwin.ingest.columns import check_name
from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.ingest.polling.points import NumberType, WordOrder, parse_point
from crowdtwin.ingest.polling.rounds import PolledLevel, PolledTotals

# The numbers below are chosen, not fitted.
MAX_DEVICES = 200  # each has a thread
MAX_POINTS = 1000  # of a device

_PORTS = {"bacnet": 47808, "modbus": 502}


@dataclass(frozen=True, kw_only=True)
class PolledPoint:
    """A zone's head count, or a door's two running totals."""

    zone: str | None = None
    count: str | None = None
    door: str | None = None
    entered: Annotated[str | None, Field(alias="in")] = None
    left: Annotated[str | None, Field(alias="out")] = None
    type: NumberType | None = None  # Modbus; by default uint16
    scale: Annotated[float, Field(gt=0)] = 1.0  # people for each unit of the value

    def wanted(self, protocol: str) -> PolledLevel | PolledTotals:
        """Raises ValueError."""
        if self.zone and self.count and not (self.door or self.entered or self.left):
            return PolledLevel(self.zone, parse_point(protocol, self.count, self.type), self.scale)
        if self.door and self.entered and self.left and not (self.zone or self.count):
            entered, left = (parse_point(protocol, way, self.type) for way in (self.entered, self.left))
            if entered == left:
                raise ValueError(f"door {quoted(self.door)} has {entered} as both `in` and `out`")
            return PolledTotals(self.door, entered, left, self.scale)
        raise ValueError("give each point either `zone` and `count`, or `door`, `in` and `out`")


@dataclass(frozen=True, kw_only=True)
class PolledDevice:
    id: Annotated[str, Field(min_length=1), AfterValidator(check_name)]
    protocol: Literal["bacnet", "modbus"]
    host: Annotated[str, Field(max_length=253)]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None  # by default the protocol's
    every: Annotated[float, Field(ge=0.1, le=3600)] = 10.0  # s
    timeout: Annotated[float, Field(ge=0.1, le=30)] = 3.0  # s
    unit: Annotated[int, Field(ge=0, le=255)] | None = None  # Modbus; by default 1
    word_order: WordOrder | None = None  # Modbus
    points: Annotated[tuple[PolledPoint, ...], Field(max_length=MAX_POINTS)]

    def __post_init__(self) -> None:
        if not _is_host(self.host):
            raise ValueError("give `host` as a bare name or IPv4 address, and any port as `port`")
        if not self.wanted:
            raise ValueError("give one or more `points`")
        types = {point.type for point in self.points} - {None}
        if self.protocol == "bacnet" and (types or self.word_order or self.unit is not None):
            raise ValueError("`unit`, `word_order` and `type` are for Modbus: leave them out")
        # Vendors differ, and the wrong order turns one person into 65,536.
        if types - {"uint16", "int16"} and self.word_order is None:
            raise ValueError("values of several registers need `word_order`: give high-first or low-first")

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or _PORTS[self.protocol]

    @property
    def wanted(self) -> list[PolledLevel | PolledTotals]:
        return [point.wanted(self.protocol) for point in self.points]


@dataclass(frozen=True, kw_only=True)
class PollingKeys:
    """Top-level keys of the site file."""

    polled: Annotated[tuple[PolledDevice, ...], Field(max_length=MAX_DEVICES)] = ()


def polling_faults(
    devices: tuple[PolledDevice, ...], zones: Collection[str], doors: Collection[str]
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """The keys and cause of each name that the site lacks, or that is given twice."""
    seen: set[tuple[str, str]] = set()
    for index, device in enumerate(devices):
        if ("device", device.id) in seen:
            yield ("polled", index), f"polled lists {quoted(device.id)} twice: merge or rename"
        seen.add(("device", device.id))
        for row, point in enumerate(device.points):
            kind, name, known = (
                ("zone", point.zone, zones) if point.zone else ("door", point.door or "", doors)
            )
            keys = "polled", index, "points", row, kind
            if name not in known:
                yield keys, f"the site has no {kind} {quoted(name)}: {suggest(name, known)}"
            elif (kind, name) in seen:
                yield keys, f"{kind} {quoted(name)} is polled twice: give each counter a {kind} of its own"
            seen.add((kind, name))


def _is_host(text: str) -> bool:
    return re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?", text, re.ASCII) is not None
