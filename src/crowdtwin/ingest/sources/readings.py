"""Decoded readings, in the device's own names, units and time."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum

from crowdtwin.base.records import stored

FIRST = "1"  # the name of a line or zone where the device has only one
WHOLE_VIEW = "all"  # the name of all that a device sees, beside its numbered regions

_PEOPLE = frozenset({"person", "people", "human", "humanbody", "pedestrian"})

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom


class PositionUnit(Enum):
    METRES = "metres"
    PIXELS = "pixels"  # from the top left
    FRACTIONS = "fractions of the image"  # 0 to 1, from the top left


class Stream(IntEnum):
    """The ways to report one line. A later one loses less when a message is lost."""

    EVENTS = 1
    INTERVALS = 2
    TOTALS = 3


@stored(time="time", device="device")
@dataclass(frozen=True, kw_only=True)
class Reading:
    time: int | None = None  # by the device's clock; None if it does not say
    device: str = ""  # tells apart those that share a topic


@stored(
    line="line",
    entered="entered",
    left="left",
    stream="stream",
    start="start",
    sequence="sequence",
    modulus="modulus",
)
@dataclass(frozen=True, kw_only=True)
class Crossings(Reading):
    """A line that counts one way only gives its people as `entered`."""

    line: str
    entered: float
    left: float = 0.0
    stream: Stream
    start: int | None = None
    sequence: int | None = None
    modulus: int | None = None  # at which totals wrap to 0, where the format fixes it


@stored(zone="zone", count="count")
@dataclass(frozen=True, kw_only=True)
class Level(Reading):
    zone: str
    count: float


@stored(ids="ids", points="points", unclassed="unclassed", may_pause="may_pause", idle="idle", gone="gone")
@dataclass(frozen=True, kw_only=True)
class Sightings(Reading):
    """Where people stand."""

    ids: tuple[str, ...]
    points: tuple[Point, ...]
    unclassed: frozenset[str] = frozenset()  # ids that are people only if they were classed so before
    may_pause: bool = False  # it was sent for the sake of some object, so silence may follow
    idle: tuple[str, ...] = ()  # ids that stay where they are, unlisted, until they move or are gone
    gone: tuple[str, ...] = ()


@stored()
@dataclass(frozen=True, kw_only=True)
class Changes(Sightings):
    """Sightings of those who have moved. The others are where they were."""


@stored(online="online", aspect="aspect", areas="areas")
@dataclass(frozen=True, kw_only=True)
class Status(Reading):
    """Whether a source runs, or with `device` one camera of it."""

    online: bool
    aspect: str = ""  # what holds while it is not online, for one of several switches: "is switched off"
    areas: tuple[str, ...] = ()  # if given, it tells only that the camera watches these


@dataclass(frozen=True, kw_only=True)
class Heartbeat(Reading):
    """The device runs, and says nothing of people."""


class Ignored:
    """A known message that is neither a reading nor a sign of life, such as a network server's log."""


def rows_of(reading: Reading) -> int:
    """A count is one row, and so is each position."""
    return len(reading.ids) if isinstance(reading, Sightings) else int(isinstance(reading, Crossings | Level))


def feet(left: float, top: float, right: float, bottom: float) -> Point:
    """The middle of a box's lower edge, whichever way round its corners are."""
    return (left + right) / 2, max(top, bottom)


def is_person(label: str) -> bool:
    """Whether a detector's class is a whole person. A head or a face is a second track of someone."""
    return label.strip().lower() in _PEOPLE


def from_boxes(
    boxes: Mapping[str, Box | None], *, time: int, device: str = "", unclassed: frozenset[str] = frozenset()
) -> Sightings | Heartbeat:
    """A frame from each person's box, by id. None, or a box of no size, gives no position.

    Where people are in view but none has a position, the view is not empty, and only the heartbeat is left.
    """
    points = {name: feet(*box) for name, box in boxes.items() if box and box[:2] != box[2:]}
    if boxes and not points:
        return Heartbeat(device=device)
    return Sightings(
        time=time,
        device=device,
        ids=tuple(points),
        points=tuple(points.values()),
        unclassed=unclassed.intersection(points),
    )
