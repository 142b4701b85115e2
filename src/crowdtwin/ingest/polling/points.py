"""What is read from a device. Nothing here needs the `polling` extra."""

import re
from dataclasses import dataclass
from typing import Literal, Protocol

from crowdtwin.ingest.errors import quoted, suggest

NumberType = Literal["uint16", "int16", "uint32", "int32", "float32", "uint64", "float64"]
WordOrder = Literal["high-first", "low-first"]

# Binary and multi-state objects are left out: their "occupancy" is a mode, not a number of people.
BACNET_OBJECTS = (
    "analog-input",
    "analog-value",
    "analog-output",
    "large-analog-value",
    "integer-value",
    "positive-integer-value",
    "accumulator",
    "pulse-converter",
    "access-zone",
)
KINDS = {"bacnet": BACNET_OBJECTS, "modbus": ("holding", "input")}

_LAST = {"bacnet": 2**22 - 2, "modbus": 2**16 - 1}
_EXAMPLES = {"bacnet": "analog-value:3", "modbus": "holding:0, which a manual may call 40001"}
_POINT = re.compile(r"([a-z][a-z -]*?) ?[:,] ?(\d{1,9})")


class PointError(Exception):
    """The device answered, but with no value to trust."""


class DeviceError(Exception):
    """The device did not answer."""


@dataclass(frozen=True)
class Point:
    kind: str  # a BACnet object type, or a Modbus table
    number: int  # the object's instance, or the register's address from 0
    type: NumberType = "uint16"  # of a Modbus value

    def __str__(self) -> str:
        return f"{self.kind}:{self.number}"


class Client(Protocol):
    """Connects when it has to, so also after `close`."""

    def read(self, point: Point) -> float:
        """Raises PointError or DeviceError."""

    def close(self) -> None: ...


def parse_point(protocol: str, text: str, number_type: NumberType | None = None) -> Point:
    """Raises ValueError."""
    if not (match := _POINT.fullmatch(text.strip().lower().replace("_", "-"))):
        raise ValueError(f"{quoted(text)} is no point: give one such as {_EXAMPLES[protocol]}")
    kind = match[1].replace(" ", "-")
    number = int(match[2])
    if kind not in KINDS[protocol]:
        raise ValueError(f"no count can be read from {quoted(kind)}: {suggest(kind, KINDS[protocol])}")
    if number > _LAST[protocol]:
        raise ValueError(f"there is no {kind}:{number}: give 0 to {_LAST[protocol]}")
    return Point(kind, number, number_type or "uint16")
