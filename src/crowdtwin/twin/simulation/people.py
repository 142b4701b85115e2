"""The people file: who appears when and where, bound for which door."""

from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.columns import Arrays, Column, Faults, Holds, without
from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.ingest.forms import DOOR, ID, STOREY, TIME, X, Y
from crowdtwin.ingest.observations import Numbers, Rejection
from crowdtwin.ingest.sheets import read_sheet
from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.twin.site.space import Space

FASTEST = 10.0  # m/s
FURTHEST_OFF_FLOOR = 1.0  # m: someone nearer than this is put on the floor's edge

_COLUMNS = (TIME, ID, X, Y, DOOR, STOREY, Column("speed", Holds.NUMBER, required=False))


@dataclass(frozen=True, kw_only=True)
class Walkers:
    """People in plane coordinates."""

    ids: list[str]
    appear: Numbers  # s after `start`
    x: Numbers
    y: Numbers
    goal: NDArray[np.intp]
    speed: Numbers  # m/s; NaN is drawn from the model
    start: int = 0  # when the run begins: at 0, or with the first person if the file has dates
    time_form: TimeForm = TimeForm()  # noqa: RUF009
    rejections: tuple[Rejection, ...] = ()


def read_people(path: Path, space: Space, timezone: tzinfo) -> Walkers:
    """Raises InputError unless at least one row can be used."""
    sheet = read_sheet(path, _COLUMNS, timezone=timezone)
    count, goals = len(sheet.lines), space.simulator.world.goal_ids
    rows = {"speed": np.full(count, np.nan), "storey": np.full(count, "", object)} | sheet.arrays
    given = space.plane.from_plan(rows["x"], rows["y"], space.storey_indices(rows["storey"].astype(str)))
    rows["x"], rows["y"] = space.layout.onto_floor(*given)
    rows["moved"] = np.hypot(rows["x"] - given[0], rows["y"] - given[1])
    faults = _faults(rows, goals, space.plane.storeys)
    rejections, rows = (*sheet.rejections, *sheet.reject(faults)), without(rows, faults)
    if not len(rows["id"]):
        raise InputError(f"{rejections[0]}. No row can be used" if rejections else f"{path}: it lists nobody")
    start = int(rows["time"].min()) if sheet.times.form.timezone else 0
    return Walkers(
        ids=rows["id"].tolist(),
        appear=(rows["time"] - start) / SECOND,
        x=rows["x"],
        y=rows["y"],
        goal=np.array([goals.index(door) for door in rows["door"]]),
        speed=rows["speed"],
        start=start,
        time_form=sheet.times.form,
        rejections=rejections,
    )


def _faults(rows: Arrays, goals: tuple[str, ...], storeys: tuple[str, ...]) -> Faults:
    faults: Faults = {}
    seen: set[str] = set()
    columns = (rows[name].tolist() for name in ("id", "door", "storey", "speed", "moved"))
    for row, (name, door, storey, speed, moved) in enumerate(zip(*columns, strict=True)):
        if door not in goals:
            faults[row] = f"the plan has no outer door {quoted(door)}: {suggest(door, goals)}"
        elif storey and storey not in storeys:
            faults[row] = f"the plan has no storey {quoted(storey)}: {suggest(storey, storeys)}"
        elif speed < 0 or speed > FASTEST:
            faults[row] = f"speed is {speed:g}: give 0 to {FASTEST:g} m/s"
        elif moved > FURTHEST_OFF_FLOOR:
            faults[row] = f"x and y are {moved:.1f} m off the floor: give metres on the plan"
        elif name in seen:
            faults[row] = f"id {quoted(name)} is on an earlier line too"
        else:
            seen.add(name)
    return faults
