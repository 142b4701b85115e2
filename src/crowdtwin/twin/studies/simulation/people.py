"""The people file: who appears when and where, bound for which door."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.columns import Arrays, Column, ColumnType, Faults, without
from crowdtwin.ingest.csv_reader import read_sheet
from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.ingest.forms import DOOR, ID, STOREY, TIME, X, Y
from crowdtwin.ingest.memory_tables import TableSource, sheet_of_table
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.sim.behaviours.minds import NO_JOURNEY
from crowdtwin.sim.behaviours.settings import MAX_STAY
from crowdtwin.sim.plan import Door
from crowdtwin.twin.site.behaviours import DEFAULT_TIE_WEIGHT, Tie
from crowdtwin.twin.site.space import Space

# The numbers below are chosen, not fitted.
MAX_SPEED = 10.0  # m/s
MAX_OFF_FLOOR = 1.0  # m: someone nearer than this is put on the floor's edge

_COLUMNS = (
    *(TIME, ID, X, Y, DOOR, STOREY),
    *(Column(name, ColumnType.NUMBER, required=False) for name in ("speed", "delay")),
    *(Column(name, ColumnType.NAME, required=False) for name in ("journey", "group")),
)
_TIES_EACH = 3  # in a group that the file names, to the members listed next


@dataclass(frozen=True, kw_only=True)
class PeopleTable:
    """People in plane coordinates."""

    ids: list[str]
    appear: Numbers  # s after `start`
    x: Numbers
    y: Numbers
    goal: NDArray[np.intp]
    speed: Numbers  # m/s; NaN is drawn from the model
    delay: Numbers | None = None  # s that each stands before setting out
    journey: NDArray[np.intp] | None = None  # of the site's, or NO_JOURNEY; without it they are drawn
    ties: tuple[tuple[int, int, float], ...] = ()  # two walkers and a weight
    start: int = 0  # when the run begins: at 0, or with the first person if the file has dates
    time_form: TimeForm = TimeForm()  # noqa: RUF009
    rejections: tuple[Rejection, ...] = ()


def read_people(path: TableSource, space: Space, timezone: tzinfo) -> PeopleTable:
    """Raises InputError unless at least one row can be used."""
    if isinstance(path, Path):
        sheet = read_sheet(path, _COLUMNS, timezone=timezone)
    else:
        sheet = sheet_of_table(path, _COLUMNS, timezone=timezone)
    count = len(sheet.lines)
    goals = tuple(door.id for door in space.plan.of(Door) if not door.is_inner)
    journeys = tuple(journey.id for journey in space.settings.behaviours.journeys)
    rows = dict.fromkeys(("speed", "delay"), np.full(count, np.nan))
    rows |= dict.fromkeys(("storey", "journey", "group"), np.full(count, "", object)) | sheet.arrays
    given = space.plane.from_plan(rows["x"], rows["y"], space.storey_indices(rows["storey"].astype(str)))
    rows["x"], rows["y"] = space.layout.onto_floor(*given)
    rows["moved"] = np.hypot(rows["x"] - given[0], rows["y"] - given[1])
    faults = _behaviour_faults(rows, journeys) | _faults(rows, goals, space.plane.storeys)
    rejections = (*sheet.rejections, *sheet.reject(faults))
    rows = without(rows, faults)
    if not len(rows["id"]):
        raise InputError(f"{rejections[0]}. No row can be used" if rejections else f"{path}: it lists nobody")
    start = int(rows["time"].min()) if sheet.times.form.timezone else 0
    taken = [journeys.index(name) if name else NO_JOURNEY for name in rows["journey"]]
    return PeopleTable(
        ids=rows["id"].tolist(),
        appear=(rows["time"] - start) / SECOND,
        x=rows["x"],
        y=rows["y"],
        goal=np.array([goals.index(door) for door in rows["door"]]),
        speed=rows["speed"],
        delay=np.nan_to_num(rows["delay"]) if (rows["delay"] > 0).any() else None,
        journey=np.array(taken) if "journey" in sheet.arrays else None,
        ties=tuple(_ties(rows, space.ties)),
        start=start,
        time_form=sheet.times.form,
        rejections=rejections,
    )


def _ties(rows: Arrays, graph: Sequence[Tie]) -> Iterator[tuple[int, int, float]]:
    """From the site's graph and the `group` column. Those who go different ways do not walk together."""
    groups: dict[object, list[int]] = {}
    ways = list(zip(rows["door"], rows["journey"], strict=True))
    for row in np.flatnonzero(rows["group"] != "").tolist():
        groups.setdefault((rows["group"][row], ways[row]), []).append(row)
    for members in groups.values():
        for index, row in enumerate(members, 1):
            yield from ((row, other, DEFAULT_TIE_WEIGHT) for other in members[index : index + _TIES_EACH])
    places = {name: row for row, name in enumerate(rows["id"])}
    for one, other, weight in graph:
        if one in places and other in places and ways[places[one]] == ways[places[other]]:
            yield places[one], places[other], weight


def _behaviour_faults(rows: Arrays, journeys: tuple[str, ...]) -> Faults:
    faults: Faults = {}
    for row in np.flatnonzero((rows["delay"] < 0) | (rows["delay"] > MAX_STAY)).tolist():
        faults[row] = f"delay is {rows['delay'][row]:g}: give 0 to {MAX_STAY} s"
    for row, name in enumerate(rows["journey"]):
        if name and name not in journeys:
            faults[row] = f"the site has no journey {quoted(name)}: {suggest(name, journeys)}"
    return faults


def _faults(rows: Arrays, goals: tuple[str, ...], storeys: tuple[str, ...]) -> Faults:
    faults: Faults = {}
    seen: set[str] = set()
    columns = (rows[name].tolist() for name in ("id", "door", "storey", "speed", "moved"))
    for row, (name, door, storey, speed, moved) in enumerate(zip(*columns, strict=True)):
        if door not in goals:
            faults[row] = f"the plan has no outer door {quoted(door)}: {suggest(door, goals)}"
        elif storey and storey not in storeys:
            faults[row] = f"the plan has no storey {quoted(storey)}: {suggest(storey, storeys)}"
        elif speed < 0 or speed > MAX_SPEED:
            faults[row] = f"speed is {speed:g}: give 0 to {MAX_SPEED:g} m/s"
        elif moved > MAX_OFF_FLOOR:
            faults[row] = f"x and y are {moved:.1f} m off the floor: give metres on the plan"
        elif name in seen:
            faults[row] = f"id {quoted(name)} is on an earlier line too"
        else:
            seen.add(name)
    return faults
