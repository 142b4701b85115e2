"""Find the columns that count people, and stack them if each is one door, one hour or one day."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC
from itertools import chain

import numpy as np

from crowdtwin.ingest.columns import CellReader, Column, ColumnType
from crowdtwin.ingest.errors import InputError, listed
from crowdtwin.ingest.layouts import headings
from crowdtwin.ingest.layouts.grid import Content, Grid, TextColumn, combined, content_of
from crowdtwin.ingest.layouts.headings import direction_of, is_plain_count, is_subset, names_a_place, says
from crowdtwin.ingest.read_options import option
from crowdtwin.ingest.times import TimeReader

_MIN_TIMED_COLUMNS = 3  # chosen: fewer headings that read as times may be doors' numbers
_MIN_BARE_HOURS = 8  # likewise, for headings such as 6, 7, 8
_MIN_GROUPED = 3  # chosen: different figures such as 1,234, by which the mark is known to be for thousands
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.])\d{3}(\1\d{3})*")
_UNHEADED = re.compile(r"column \d+")  # as the header names a blank cell
_HOUR_HEADING = re.compile(r"(?:h|hr|hour|stunde)?[ _]?(\d\d?)", re.IGNORECASE)

_Sides = dict[str, TextColumn]  # by role: in and out, or count
_AgeGroups = dict[tuple[str, str], list[TextColumn]]  # by door and direction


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
    ages = _age_groups(counting)
    counting = [one for one in counting if not any(one in group for group in ages.values())]
    doors = _directed(counting)
    _add_age_groups(grid, doors, ages)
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


def ungrouped(grid: Grid, column: TextColumn) -> TextColumn:
    """A mark that might be a decimal one is for thousands where the column's other cells show that."""
    marked = [cell for cell in column.present if not cell.isdecimal() and cell[:1].isdecimal()]
    marks = ",." if grid.continental else ","
    if marked and all((parts := _GROUPED.fullmatch(cell)) and parts[1] in marks for cell in marked):
        longest = max((len(cell) for cell in column.present if cell.isdecimal()), default=0)
        is_varied = len(marked) >= _MIN_GROUPED and not all(cell.endswith("000") for cell in marked)
        if longest == 3 or (longest < 3 and is_varied):
            return column.rewritten(lambda cell: re.sub("[,.]", "", cell))
    return column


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


def _age_groups(counting: Sequence[TextColumn]) -> _AgeGroups:
    """The columns that split one door and direction into adults, children and any other ages."""
    groups: _AgeGroups = defaultdict(list)
    for column in counting:
        found = direction_of(headings.without(column.heading, headings.AGES))
        is_aged = says(column.heading, headings.AGES) and not says(
            column.heading, headings.DOOR | headings.ZONE
        )
        if is_aged and found and not is_subset(found.door):
            groups[found.door, found.way].append(column)
    return {
        key: group
        for key, group in groups.items()
        if all(
            sum(says(one.heading, age) for one in group) == 1 for age in (headings.ADULTS, headings.CHILDREN)
        )
        and any(one.present for one in group)
    }


def _add_age_groups(grid: Grid, doors: dict[str, _Sides], ages: _AgeGroups) -> None:
    """Give `doors` the sum of each group whose people no other column counts, in its place in the grid."""
    named = {headings.without(door, frozenset()).casefold(): door for door in doors}
    for (door, way), group in ages.items():
        if door or "" in named or not named:  # else the group is of all the doors together
            sides = doors.setdefault(named.get(door.casefold(), door), {})
            if way not in sides:
                sides[way] = _summed(grid, group)
                grid.columns = [*(one for one in grid.columns if one not in group), sides[way]]


def _summed(grid: Grid, columns: Sequence[TextColumn]) -> TextColumn:
    """A blank beside a figure is nobody. A bad cell stands for its row's sum, and is rejected as that."""
    reader = CellReader(TimeReader(UTC), continental=grid.continental)
    wanted = Column("count", ColumnType.COUNT, required=False)

    def add(*cells: str) -> str:
        figures = []
        for cell in cells:
            try:
                figures.append(reader.cell(wanted, cell))
            except ValueError:
                return cell
        return "" if np.isnan(figures).all() else f"{np.nansum(figures):f}"

    sums = combined([ungrouped(grid, one) for one in columns], add)
    return TextColumn(" + ".join(one.heading for one in columns), sums.values, sums.codes)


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
