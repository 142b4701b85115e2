"""Find the columns that count people, and stack them if each is one door, one hour or one day."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from crowdtwin.ingest.errors import InputError, listed
from crowdtwin.ingest.layouts import headings
from crowdtwin.ingest.layouts.grid import Content, Grid, TextColumn, content_of
from crowdtwin.ingest.layouts.headings import direction_of, is_plain_count, is_subset, names_a_place, says
from crowdtwin.ingest.read_options import option

_MIN_TIMED_COLUMNS = 3  # chosen: fewer headings that read as times may be doors' numbers
_MIN_BARE_HOURS = 8  # likewise, for headings such as 6, 7, 8
_UNHEADED = re.compile(r"column \d+")  # as the header names a blank cell
_HOUR_HEADING = re.compile(r"(?:h|hr|hour|stunde)?[ _]?(\d\d?)", re.IGNORECASE)

_Sides = dict[str, TextColumn]  # by role: in and out, or count


@dataclass(frozen=True)
class CountColumns:
    """They have a cell for each row of the grid, which is stacked if need be."""

    sides: _Sides
    said: str  # how they were understood
    headings: list[str]  # that were used
    names: TextColumn | None = None  # the doors or zones that stacked headings name


def find_counts(grid: Grid, given: Mapping[str, str]) -> CountColumns | None:
    """None if no column counts people. `given` has headings by role. Raises InputError if it is unclear."""
    if sides := {role: grid.column(given[role]) for role in ("in", "out", "count") if role in given}:
        return _single(sides)
    claimed = [grid.column(heading) for heading in given.values()]
    free = [one for one in grid.columns if one not in claimed]
    numeric = [one for one in free if one.content in (Content.NUMBERS, Content.NOTHING)]
    if timed := _timed(numeric):
        return _stacked_times(grid, timed)
    counting = [one for one in numeric if not headings.counts_nobody(one.heading)]
    doors = _directed(counting)
    counting = [one for one in counting if one.content is Content.NUMBERS and not names_a_place(one.heading)]
    has_place = "door" in given or "zone" in given or any(map(is_place, free))
    directed = sum(map(len, doors.values()))
    if "" in doors or any(len(sides) == 2 for sides in doors.values()) or 2 * directed > len(counting):
        return _from_directed(grid, doors, has_place)
    return _from_undirected(grid, counting, has_place) if counting else None


def is_place(column: TextColumn) -> bool:
    """Whether its cells name doors, zones, sites or devices."""
    if column.content is Content.NUMBERS:
        return names_a_place(column.heading) and not direction_of(column.heading)
    return column.content is Content.TEXT and headings.may_name_a_place(column.heading)


def _single(sides: _Sides) -> CountColumns:
    said = ", ".join(f"{role} from {listed([column.heading])}" for role, column in sides.items())
    return CountColumns(sides, said, [column.heading for column in sides.values()])


def _timed(numeric: Sequence[TextColumn]) -> dict[str, TextColumn]:
    """The columns that are headed by a date or a time of day, by that."""
    for content in (Content.DATES, Content.CLOCKS):
        timed = {one.heading: one for one in numeric if content_of(one.heading) is content}
        if len(timed) >= _MIN_TIMED_COLUMNS:
            return timed
    hours = {int(hour[1]): one for one in numeric if (hour := _HOUR_HEADING.fullmatch(one.heading))}
    is_hours = len(hours) >= _MIN_BARE_HOURS and max(hours) <= 24 and (min(hours) != 1 or len(hours) == 24)
    return {str(hour): one for hour, one in hours.items()} if is_hours else {}


def _directed(counting: Sequence[TextColumn]) -> dict[str, _Sides]:
    """By the door that their headings name, if any. Of several for one direction, a sum comes last."""
    doors: dict[str, _Sides] = defaultdict(dict)
    spellings: dict[str, str] = {}
    weak = set()
    for column in sorted(counting, key=lambda one: says(one.heading, headings.SUM | headings.TOTALS)):
        if (found := direction_of(column.heading)) and not is_subset(found.door):
            door = spellings.setdefault(found.door.casefold(), found.door)
            if doors[door].setdefault(found.way, column) is column and found.is_weak:
                weak.add(door)
    return {
        door: sides
        for door, sides in doors.items()
        if (len(sides) == 2 or door not in weak) and any(one.present for one in sides.values())
    }


def _from_directed(grid: Grid, doors: dict[str, _Sides], has_place: bool) -> CountColumns:
    plain = doors.pop("", None)
    is_sum = plain and all(says(one.heading, headings.SUM) for one in plain.values())
    if plain and not (is_sum and len(doors) > 1):
        return _single(plain)
    if has_place and len(doors) == 1:
        return _single(*doors.values())
    return _stacked_places(grid, doors)


def _from_undirected(grid: Grid, counting: Sequence[TextColumn], has_place: bool) -> CountColumns:
    plain = [one for one in counting if is_plain_count(one.heading)]
    named = [one for one in counting if one not in plain and not is_subset(one.heading)]
    named = [one for one in named if not _UNHEADED.fullmatch(one.heading)]
    parts = [one for one in named if not says(one.heading, headings.SUM)]
    named = parts if len(parts) > 1 else named
    if len(named) == 2 and says(named[0].heading, headings.START) and says(named[1].heading, headings.END):
        named = []  # a library's gate at opening and at closing
    are_places = len(named) > 1 and all(says(o.heading, headings.PASSED | headings.OCCUPIED) for o in named)
    is_wide = not has_place and all(says(one.heading, headings.SUM) for one in plain)
    if named and (are_places or (is_wide and (len(named) > 1 or not plain))):
        return _stacked_places(grid, {one.heading: {"count": one} for one in named})

    def rank(column: TextColumn) -> list[bool]:
        signs = [says(column.heading, words) for words in (headings.LEVELS, headings.SUM, headings.FLOWS)]
        return [not says(column.heading, frozenset({"max"})), *signs]  # which may be the room's limit

    best = [one for one in plain if rank(one) == max(map(rank, plain))] or named or counting
    if len(best) > 1:
        raise InputError(
            f"{grid.name}: any of {listed(one.heading for one in best)} may count the people. Give "
            f"{option('count', 'HEADING')}, or {option('in', 'HEADING')} and {option('out', 'HEADING')}"
        )
    return _single({"count": best[0]})


def _stacked_places(grid: Grid, doors: Mapping[str, _Sides]) -> CountColumns:
    used = [column.heading for sides in doors.values() for column in sides.values()]
    sides, names = _stack(grid, doors, "name")
    return CountColumns(sides, f"a column for each place: {listed(used)}", used, names)


def _stacked_times(grid: Grid, timed: Mapping[str, TextColumn]) -> CountColumns:
    used = [column.heading for column in timed.values()]
    is_dates = content_of(used[0]) is Content.DATES
    sides, times = _stack(
        grid, {when: {"count": one} for when, one in timed.items()}, "date" if is_dates else "hour"
    )
    grid.columns.append(times)
    said = f"a column for each {times.heading}, from {listed(used[:1])} to {listed(used[-1:])}"
    return CountColumns(sides, said, used)


def _stack(grid: Grid, groups: Mapping[str, _Sides], heading: str) -> tuple[_Sides, TextColumn]:
    """Give the grid a row for each of its rows and each group that has a figure there.

    Returns:
        The stacked counts, and a column with each row's group.
    """
    rows = len(grid.lines)
    blank = TextColumn.constant("", "", rows)
    sides = {}
    for role in dict.fromkeys(chain(*groups.values())):
        columns = [group.get(role, blank) for group in groups.values()]
        offsets = np.cumsum([0, *(len(column.values) for column in columns[:-1])], dtype=np.int32)
        codes = np.column_stack([column.codes for column in columns]) + offsets
        sides[role] = TextColumn.of(role, chain(*(column.values for column in columns)), codes.ravel())
    filled = np.flatnonzero(np.logical_or.reduce([column.where(bool) for column in sides.values()]))
    stacked = {column for group in groups.values() for column in group.values()}
    grid.columns = [column for column in grid.columns if column not in stacked]
    grid.take(filled // len(groups))
    names = TextColumn.of(heading, groups, filled % len(groups))
    return {role: column.take(filled) for role, column in sides.items()}, names
