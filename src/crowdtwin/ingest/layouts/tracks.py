"""Read a table of positions: crowdtwin's own, Pathfinder's occupant history, Vadere's steps and the like."""

import re
from collections.abc import Mapping, Sequence
from datetime import tzinfo

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.columns import Arrays, ColumnType, column_name, misspellings
from crowdtwin.ingest.csv_reader import check_unique
from crowdtwin.ingest.errors import InputError, listed, quoted
from crowdtwin.ingest.forms import SOURCE, TIME, TRACKS, Recording, in_order
from crowdtwin.ingest.layouts.grid import Grid
from crowdtwin.ingest.layouts.headings import is_about_time
from crowdtwin.ingest.layouts.row_times import Times, read_times
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.read_options import METRES, ReadOptions, option
from crowdtwin.ingest.repeated_hour import place_repeats
from crowdtwin.ingest.times import SECOND, TimeForm

# The numbers below are chosen, not fitted.
STEP_FPS = 5.0  # frames a second, at which people's steps are sampled unless another rate is given
MAX_SAMPLES = 200_000_000

_UNIT = re.compile(rf"[ _]?[(\[/_]({'|'.join(METRES)})[)\]]?$")
_PROCESSOR = re.compile(r"-PID\d+$")  # Vadere appends the number of the output's processor
_SPELLINGS = {
    role: re.compile(spellings)
    for role, spellings in {
        "id": r"(id)|((?:ped(?:estrian)?|pers(?:on)?|agent|track(?:er)?|object|occupant)_?id|pid)",
        "x": r"(x)|((?:pos(?:ition)?|world|start)_?x|x_?pos(?:ition)?)",
        "y": r"(y)|((?:pos(?:ition)?|world|start)_?y|y_?pos(?:ition)?)",
        "frame": r"(frame)|(frame_?(?:id|no|number)|fr|time_?step)",
        "time": r"(time)|(t|sim_?time)",
        "storey": "(storey)",
        "source": "(source)",
        "active": "(active)",
        "end": "(endtime)",
        "end_x": "(endx)",
        "end_y": "(endy)",
    }.items()
}
NUMBER_ROLES = ("x", "y", "end_x", "end_y", "end")


def track_roles(headings: Sequence[str], options: ReadOptions) -> dict[str, int] | None:
    """The position of each role's column, if the headings are those of tracks."""
    names = [column_name(_UNIT.sub("", _PROCESSOR.sub("", heading.strip()))) for heading in headings]
    roles = {}
    for role, pattern in _SPELLINGS.items():
        # A pattern's groups are its spellings, from the surest.
        fits = [(fit.lastindex, at) for at, name in enumerate(names) if (fit := pattern.fullmatch(name))]
        if fits:
            roles[role] = min(fits)[1]
    written = list(map(column_name, headings))
    given = {role: column_name(heading) for role, heading in options.headings.items() if role in _SPELLINGS}
    roles |= {role: written.index(name) for role, name in given.items() if name in written}
    is_timed = "time" in roles or "frame" in roles or any(map(is_about_time, headings))
    if not (is_timed and {"id", "x", "y"} <= roles.keys()):
        return None
    if not {"time", "end", "end_x", "end_y"} <= roles.keys():
        roles = {role: at for role, at in roles.items() if not role.startswith("end")}
    return roles


def read_tracks(
    grid: Grid,
    roles: Mapping[str, int],
    unit: str | None,
    source: str,
    timezone: tzinfo,
    options: ReadOptions,
) -> Recording:
    """Raises InputError.

    Args:
        grid: the table, with the columns of `NUMBER_ROLES` as numbers.
        roles: from `track_roles`.
        unit: of length, if a row under the header gives it.
        source: of the rows that name none.
        timezone: of times without an offset.
        options: any unit or frame rate that the file lacks.
    """
    columns = {role: grid.columns[at] for role, at in roles.items()}
    names = [column_name(column.heading) for column in grid.columns]
    documented = (TIME, *TRACKS.columns, SOURCE)
    check_unique(names, documented, f"{grid.name}, line {grid.header_line}")
    grid.rejections += [
        Rejection(source=grid.name, place=f"line {grid.header_line}", cause=f"the column {remark}", rows=0)
        for remark in misspellings(names, [column for column in documented if not column.required])
    ]
    if "active" in columns:  # Pathfinder goes on listing those who have left
        grid.valid &= ~columns["active"].where({"0", "false"}.__contains__)
    given = {role: one.heading for role, one in columns.items()} | options.headings
    times = None if options.frame else read_times(grid, _timing(given), timezone, options, is_tracks=True)
    rows: Arrays = {"time": times.time if times else _frame_times(grid, given, options.fps)}
    rows |= {
        role: grid.read(columns[role], ColumnType.NAME, required=role == "id")
        for role in ("id", "storey", "source")
        if role in columns
    }
    if times:
        grid.reject(place_repeats(rows["time"], columns["id"].codes, times.reader.repeated))
    written = _UNIT.search(columns["x"].heading)
    unit = options.units or (written[1] if written else unit) or "m"
    rows |= {
        r: grid.numbers[roles[r]] * (1 if r == "end" else METRES[unit]) for r in NUMBER_ROLES if r in roles
    }
    if not grid.valid.all():
        rows = {name: array[grid.valid] for name, array in rows.items()}
    used = [*(times.headings if times else [given["frame"]]), *(given[role] for role in ("id", "x", "y"))]
    is_documented = list(map(column_name, used)) == ["time", "id", "x", "y"] and unit == "m"
    notes = [] if is_documented else [f"Read as tracks in {unit}, from {listed(used)}."]
    if "end" in rows and len(rows["end"]):
        rows = _sampled(rows, options.fps or STEP_FPS, grid.name)
        notes.append(f"Its steps are sampled {options.fps or STEP_FPS:g} times a second.")
    return Recording(
        source=source,
        form=TRACKS,
        rows=in_order(rows),
        rejections=grid.sorted_rejections(),
        time_form=times.reader.form if times else TimeForm(),
        notes=tuple(notes),
    )


def _timing(given: Mapping[str, str]) -> dict[str, str]:
    """The roles as `read_times` takes them: the end of a step is no edge of an interval."""
    return {"step" if role == "end" else role: heading for role, heading in given.items()}


def _frame_times(grid: Grid, given: Mapping[str, str], fps: float | None) -> Times:
    if "frame" not in given:
        raise InputError(f"{grid.name}: no column holds times: give {option('time', 'HEADING')}")
    if fps is None:
        raise InputError(
            f"{grid.name}: {quoted(given['frame'])} needs a frame rate, as in {option('fps', '25')}"
        )
    frames = grid.read(grid.column(given["frame"]), ColumnType.NUMBER)
    times: Times = (np.nan_to_num(frames) * (SECOND / fps)).round().astype(np.int64)
    return times


def _sampled(steps: Arrays, fps: float, name: str) -> Arrays:
    """Frames from steps. Each person walks straight during a step, and stands until their next."""
    ids, person = np.unique(steps["id"].astype(str), return_inverse=True)
    begins = steps["time"] / SECOND
    order = np.lexsort([begins, person])
    ends = np.maximum(steps["end"], begins)
    walks = np.split(order, np.flatnonzero(np.diff(person[order])) + 1)
    if sum(ends[own[-1]] - begins[own[0]] for own in walks) * fps > MAX_SAMPLES:
        raise InputError(f"{name}: its steps last too long to be sampled: give their times in seconds")
    pieces: list[tuple[Numbers, ...]] = []
    for own in walks:
        moments = np.column_stack([begins[own], np.minimum(ends[own], np.append(begins[own][1:], np.inf))])
        first, last = np.round(moments.ravel()[[0, -1]] * fps, 6)
        frames = np.arange(np.ceil(first), np.floor(last) + 1) / fps
        x, y = (np.column_stack([steps[axis][own], steps[f"end_{axis}"][own]]).ravel() for axis in "xy")
        pieces.append((frames, np.interp(frames, moments.ravel(), x), np.interp(frames, moments.ravel(), y)))
    seconds, x, y = map(np.concatenate, zip(*pieces, strict=True))
    who = np.repeat(ids.astype(object), [len(piece[0]) for piece in pieces])
    return {"time": (seconds * SECOND).round().astype(np.int64), "id": who, "x": x, "y": y}
