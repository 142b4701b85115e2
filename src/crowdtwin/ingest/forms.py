"""The schemas of tracks, door counts and zone levels, and how their rows become observations."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.columns import NO_SERIAL, Arrays, Column, ColumnType, Faults
from crowdtwin.ingest.observations import DoorCounts, Observation, Rejection, TrackFrame, ZoneLevels
from crowdtwin.ingest.times import NEVER, TimeForm

TIME = Column("time", ColumnType.TIME, about="When it was measured: seconds since the epoch, or ISO 8601.")
SOURCE = Column("source", ColumnType.NAME, False, "The sensor's name, if not that of the file or sender.")
ID = Column("id", ColumnType.NAME, about="The source's name for the person.")
X = Column("x", ColumnType.NUMBER, about="Metres on the plan.")
Y = Column("y", ColumnType.NUMBER, about="Metres on the plan.")
STOREY = Column("storey", ColumnType.NAME, False, "By default the plan's first storey.")
DOOR = Column("door", ColumnType.NAME, about="A door's id.")
ZONE = Column("zone", ColumnType.NAME, about="A zone's id.")

# Rows that agree in all of these make one observation.
_SHARED = ("time", "source", "sequence", "start", "running_total")


class ObservationFields(TypedDict):
    source: str
    time: int
    received: int


@dataclass(frozen=True, eq=False)
class RowSchema:
    """A kind of row. Its first column names what the row is about."""

    title: str
    columns: tuple[Column, ...]
    build: Callable[[ObservationFields, Arrays], Observation]


def _frame(stamp: ObservationFields, rows: Arrays) -> TrackFrame:
    storeys = rows["storey"].astype(str) if "storey" in rows else None
    return TrackFrame(**stamp, ids=rows["id"].astype(str), x=rows["x"], y=rows["y"], storeys=storeys)


def _counts(stamp: ObservationFields, rows: Arrays) -> DoorCounts:
    def shared(name: str, blank: object) -> Any:
        return rows[name][0].item() if name in rows and rows[name][0] != blank else None

    return DoorCounts(
        **stamp,
        doors=rows["door"].astype(str),
        entered=rows["in"],
        left=rows["out"],
        start=shared("start", NEVER),
        sequence=shared("sequence", NO_SERIAL),
        running_total=bool(shared("running_total", False)),
    )


def _levels(stamp: ObservationFields, rows: Arrays) -> ZoneLevels:
    return ZoneLevels(**stamp, zones=rows["zone"].astype(str), counts=rows["count"])


TRACKS = RowSchema("tracks", (ID, X, Y, STOREY), _frame)
DOOR_COUNTS = RowSchema(
    "door counts",
    (
        DOOR,
        Column("in", ColumnType.COUNT, about="People who came in since that door's previous row."),
        Column("out", ColumnType.COUNT, about="People who went out since that door's previous row."),
        Column("start", ColumnType.TIME, False, "When the counted interval began."),
        Column(
            "sequence", ColumnType.SERIAL, False, "The message's number, by which a repeat is recognised."
        ),
        Column("running_total", ColumnType.FLAG, False, "`in` and `out` are totals since the last reset."),
    ),
    _counts,
)
ZONE_LEVELS = RowSchema(
    "zone levels", (ZONE, Column("count", ColumnType.COUNT, about="A head count at that moment.")), _levels
)
FORMS = (TRACKS, DOOR_COUNTS, ZONE_LEVELS)


@dataclass(frozen=True, kw_only=True)
class DoorSummary:
    """What a file's rows for one door add up to."""

    entered: float
    left: float
    step: int  # the usual time between two rows; 0 if they are irregular
    span: int  # from the first row to the last
    is_one_way: bool  # the file has no figure for one of the directions
    is_export: bool  # the file is not in the documented columns
    belongs_to: str = ""  # the building or room that the file names for it


@dataclass(frozen=True, kw_only=True)
class Recording:
    """A file's valid rows, as an array for each column and in order of time."""

    source: str  # of the rows that name none
    form: RowSchema
    rows: Arrays
    rejections: tuple[Rejection, ...]
    time_form: TimeForm
    notes: tuple[str, ...] = ()  # how its columns were understood, unless they are crowdtwin's own
    doors: Mapping[str, DoorSummary] = field(default_factory=dict)
    walkable_area: str | None = None  # WKT, where a file of tracks holds it

    def __len__(self) -> int:
        return len(self.rows["time"])

    def __iter__(self) -> Iterator[Observation]:
        """The observations, made one at a time."""
        return observations_of(self.form, self.rows, self.source, None)


def best_fit(names: Collection[str], choices: Sequence[Sequence[Column]]) -> tuple[int, list[str]]:
    """The index of the choice whose required columns the names cover best, and those that they lack."""
    needs = [[column.name for column in columns if column.required] for columns in choices]
    lacks = [[name for name in needed if name not in names] for needed in needs]
    best = min(range(len(choices)), key=lambda choice: len(lacks[choice]) / len(needs[choice]))
    return best, lacks[best]


def contradictions(rows: Arrays) -> Faults:
    """The cause, by row index, for each row whose interval starts after it ends."""
    if "start" not in rows:
        return {}
    backwards = (rows["start"] != NEVER) & (rows["start"] > rows["time"])
    return dict.fromkeys(np.flatnonzero(backwards).tolist(), "start is after time, which ends the interval")


def in_order(rows: Arrays) -> Arrays:
    """Rows sorted so that those of one observation lie together, and otherwise as they came."""
    if len(rows["time"]) < 2:
        return rows
    keys = [_sortable(rows[name]) for name in reversed(_SHARED) if name in rows]
    if len(keys) == 1 and (keys[0][1:] >= keys[0][:-1]).all():
        return rows
    order = np.lexsort(keys)
    return {name: array[order] for name, array in rows.items()}


def observations_of(
    form: RowSchema, rows: Arrays, source: str, received: int | None
) -> Iterator[Observation]:
    """Cut rows that are `in_order` into observations. Without `received`, each is received at its time."""
    size = len(rows["time"])
    starts = [0] * min(size, 1)
    if size > 1:
        changes = [rows[name][1:] != rows[name][:-1] for name in _SHARED if name in rows]
        starts += (np.flatnonzero(np.logical_or.reduce(changes)) + 1).tolist()
    for start, stop in pairwise([*starts, size]):
        part = {name: array[start:stop] for name, array in rows.items()}
        time = int(part["time"][0])
        named = part["source"][0] if "source" in part else ""
        yield form.build(
            ObservationFields(
                source=named or source, time=time, received=time if received is None else received
            ),
            part,
        )


def _sortable(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype != object:
        return array
    ranks = {name: rank for rank, name in enumerate(sorted(set(array)))}
    return np.fromiter(map(ranks.__getitem__, array), np.int32, len(array))
