"""Observations in columns, and rejections of input. Times are microseconds since the epoch."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Names, Numbers
from crowdtwin.base.records import stored
from crowdtwin.ingest.sources.readings import Changes, Crossings, Level, Sightings, Status, rows_of

# Seconds between a camera's pictures, over which motion can be measured and people followed; chosen.
MAX_FLOW_GAP = 1.0
MAX_VIDEO_TRACK_GAP = 3.0

_VALUE = re.compile(r"^(\w+) is .*?: |'.*?'|\d+")


@stored(source="source", time="time", received="received")
@dataclass(frozen=True, kw_only=True)
class Observation:
    """One source's rows for one moment."""

    source: str
    time: int  # when it was measured
    received: int  # when it reached the twin; in a replay, the same as `time`


@stored("TrackFrame", ids="ids", x="x", y="y", storeys="storeys")
@dataclass(frozen=True, kw_only=True)
class TrackFrame(Observation):
    """Positions in plan metres. An id means something only within its source. No rows: nobody in view."""

    ids: Names
    x: Numbers
    y: Numbers
    storeys: Names | None = None  # None, or an empty name, is the plan's first storey


@stored(
    "DoorCounts",
    doors="doors",
    entered="entered",
    left="left",
    start="start",
    sequence="sequence",
    running_total="running_total",
)
@dataclass(frozen=True, kw_only=True)
class DoorCounts(Observation):
    """People through each door in the interval that ends at `time`."""

    doors: Names
    entered: Numbers
    left: Numbers
    start: int | None = None  # None: since that door's previous count
    sequence: int | None = None  # the same for a repeat of one message
    running_total: bool = False  # the numbers are totals since the counter was last reset


@stored("ZoneLevels", zones="zones", counts="counts")
@dataclass(frozen=True, kw_only=True)
class ZoneLevels(Observation):
    """Head counts."""

    zones: Names
    counts: Numbers


@stored(
    "VelocityField",
    velocity="velocity",
    moving="moving",
    size="size",
    view="view",
    tracked="tracked",
    edges="edges",
)
@dataclass(frozen=True, kw_only=True)
class VelocityField(Observation):
    """A camera's optical flow, in square cells. No rows: it has a picture, but the motion is unknown."""

    velocity: NDArray[np.float32]  # [row, column, right or down] in cells/s, of the pixels that move
    moving: NDArray[np.float32]  # [row, column]: their share of the cell
    size: tuple[int, int]  # the picture's width and height, in pixels
    view: int = 0  # changes when the camera comes to show another scene
    tracked: bool = False  # the same picture also gave a TrackFrame
    # [row, column]: every few seconds a coarse map of the scene's fixed edges; otherwise no rows.
    edges: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((0, 0), np.uint8))


@stored(
    "DeviceReport",
    crossings="crossings",
    levels="levels",
    sightings="sightings",
    changes="changes",
    statuses="statuses",
    retained="retained",
    link_is_up="link_is_up",
)
@dataclass(frozen=True, kw_only=True)
class DeviceReport(Observation):
    """One message of an entry of `sources`, in the device's own names and times. Empty: a sign of life."""

    crossings: tuple[Crossings, ...] = ()
    levels: tuple[Level, ...] = ()
    sightings: tuple[Sightings, ...] = ()
    changes: tuple[Changes, ...] = ()
    statuses: tuple[Status, ...] = ()
    retained: bool = False  # a broker had kept it, so its age is unknown
    link_is_up: bool | None = None  # if given, it is no message, but says whether messages can arrive


@dataclass(frozen=True, kw_only=True)
class Rejection:
    """A message or row that was left out."""

    source: str
    place: str  # such as "line 12" or "row 3"
    cause: str
    rows: int = 1  # that it stands for; 0 for a remark, such as on a column that is not read

    def __str__(self) -> str:
        return f"{self.source}, {self.place}: {self.cause}"


@dataclass(frozen=True)
class Decoded:
    """What a decoder made of its input: observations in order of time, and what it left out."""

    observations: tuple[Observation, ...] = ()
    rejections: tuple[Rejection, ...] = ()


def rows_in(item: object) -> int:
    """The number of counts or positions in an observation; 0 for anything else."""
    match item:
        case TrackFrame(ids=names) | DoorCounts(doors=names) | ZoneLevels(zones=names):
            return len(names)
        case DeviceReport():
            return sum(map(rows_of, (*item.crossings, *item.levels, *item.sightings, *item.changes)))
    return 0


@dataclass(frozen=True)
class RejectionGroup:
    """Rejections that differ only in their place and in the value at fault."""

    first: Rejection
    rows: int = 0


class RejectionCounter:
    """Counts rejected rows by source and cause, in little memory however many there are."""

    def __init__(self, rejections: Iterable[Rejection] = ()) -> None:
        self._causes: dict[tuple[str, str], RejectionGroup] = {}
        self.add(rejections)

    def add(self, rejections: Iterable[Rejection]) -> None:
        for rejection in rejections:
            key = rejection.source, _VALUE.sub(r"\1", rejection.cause)
            known = self._causes.get(key) or RejectionGroup(rejection)
            self._causes[key] = replace(known, rows=known.rows + rejection.rows)

    @property
    def causes(self) -> tuple[RejectionGroup, ...]:
        """The commonest first."""
        return tuple(sorted(self._causes.values(), key=lambda cause: -cause.rows))
