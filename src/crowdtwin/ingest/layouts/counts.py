"""Read a table of door counts or zone levels, in crowdtwin's own columns or as its maker laid it out."""

import re
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.columns import Arrays, ColumnType, column_name, misspellings
from crowdtwin.ingest.csv_reader import check_unique
from crowdtwin.ingest.errors import InputError, listed, quoted
from crowdtwin.ingest.footfall import DAILY
from crowdtwin.ingest.forms import (
    DOOR_COUNTS,
    SOURCE,
    ZONE_LEVELS,
    DoorSummary,
    Recording,
    contradictions,
    in_order,
)
from crowdtwin.ingest.layouts import headings
from crowdtwin.ingest.layouts.count_columns import CountColumns, find_counts, is_place, ungrouped
from crowdtwin.ingest.layouts.door_rows import DoorRows
from crowdtwin.ingest.layouts.grid import Codes, Content, Grid, TextColumn, combined
from crowdtwin.ingest.layouts.headings import direction_of, is_plain_count, says, share_that_says
from crowdtwin.ingest.layouts.places import (
    MAX_STRAY_CLASHES,
    PlaceColumns,
    clash_share,
    direction_column,
    find_places,
)
from crowdtwin.ingest.layouts.row_times import RowTimes, read_times
from crowdtwin.ingest.layouts.series import usual_step
from crowdtwin.ingest.layouts.timezones import take_timezone_column
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.read_options import KnownPlaces, ReadOptions, option
from crowdtwin.ingest.repeated_hour import place_repeats
from crowdtwin.ingest.times import MINUTE

# The numbers below are chosen, not fitted.
_MIN_REPORT_STEP = 5 * MINUTE  # closer rows may be single crossings, of which several share a minute
_MIN_TELLING_NAMES = 0.3  # the share of the names that are like those of rooms, or of doors and streets
_HOME_ASSISTANT = re.compile(r"^(sensor|counter|input_number|number)\.")


def read_counts(
    grid: Grid, source: str, timezone: tzinfo, options: ReadOptions, known: KnownPlaces
) -> Recording | None:
    """The counts of a table, or None if it has no times or no counts. Raises InputError if it is unclear."""
    own = {} if options.headings.keys() & {"in", "out", "count"} else _own_headings(grid)
    given = own | options.headings
    if "door" in options.headings and "zone" in own:
        del given["zone"]
    zones = None if own else take_timezone_column(grid, given)
    counts = find_counts(grid, given)
    direction = direction_column(grid, given) if not counts or "count" in counts.sides else None
    if counts is None and direction is not None:
        one_each = TextColumn.constant("count", "1", len(grid.lines))
        counts = CountColumns({"count": one_each}, "one person a row", [])
    if counts is None or (times := read_times(grid, given, timezone, options, zones=zones)) is None:
        return None
    if direction:
        given["direction"] = direction.heading
    return _CountTable(grid, given, counts, times, options, is_own=bool(own)).recording(source, known)


def _own_headings(grid: Grid) -> dict[str, str]:
    """By role, if the table has the documented columns of door counts or zone levels."""
    names = [column_name(column.heading) for column in grid.columns]
    for form in (DOOR_COUNTS, ZONE_LEVELS):
        if all(column.name in names for column in form.columns if column.required):
            columns = (*form.columns, SOURCE)
            check_unique(names, columns, f"{grid.name}, line {grid.header_line}")
            roles = [column.name for column in columns if column.name != "start" or "time" in names]
            grid.rejections += [
                Rejection(
                    source=grid.name, place=f"line {grid.header_line}", cause=f"the column {it}", rows=0
                )
                for it in misspellings(names, columns)
            ]
            return {
                role: grid.columns[names.index(role)].heading for role in (*roles, "time") if role in names
            }
    return {}


class _CountTable:
    def __init__(
        self,
        grid: Grid,
        given: Mapping[str, str],
        counts: CountColumns,
        times: RowTimes,
        options: ReadOptions,
        *,
        is_own: bool,
    ) -> None:
        self._grid = grid
        self._given = given
        self._counts = counts
        self._times = times
        self._options = options
        self._is_own = is_own and "time" in given
        self._said = [f"time from {listed(times.headings)}", counts.said]
        self._used = {*times.headings, *counts.headings, *given.values()}

    def recording(self, source: str, known: KnownPlaces) -> Recording:
        grid = self._grid
        places = find_places(grid, self._given, self._counts.names, self._times.time, known)
        figures = {role: self._figures(column) for role, column in self._counts.sides.items()}
        names, figures = self._with_directions(places.names, figures)
        is_levels = "count" in figures and self._is_levels(places, source, known)
        kind = "zone" if is_levels else "door"
        names = self._named(names, kind, source, known)
        if not is_levels:
            figures = {"in" if role == "count" else role: figure for role, figure in figures.items()}
        blank = np.logical_and.reduce([np.isnan(figure) for figure in figures.values()])
        if self._is_own:
            grid.reject_where(blank, "count is missing" if is_levels else "in and out are both missing")
        grid.valid &= ~blank
        rows = {kind: grid.read(names, ColumnType.NAME), "time": self._times.time} | figures
        rows |= {"start": self._times.start} if self._times.start is not None and not is_levels else {}
        rows |= self._optional_columns()
        sources = self._sources(names, places, figures)
        series = combined([names, sources], "{}\n{}".format).codes if sources else names.codes
        if sources:
            rows["source"] = grid.read(sources, ColumnType.NAME, required=False)
        self._place_repeated_hour(rows, series, figures)
        if not self._is_own and self._counts.headings:
            self._settle_clashes(rows, series, figures)
        doors: dict[str, DoorSummary] = {}
        if is_levels:
            rows = {name: array[grid.valid] for name, array in rows.items()}
        else:
            door_rows = DoorRows(grid, rows, series, self._options, is_documented=self._is_own)
            rows, doors = door_rows.finished(self._times, self._counts.headings, places.group)
        return Recording(
            source=source,
            form=ZONE_LEVELS if is_levels else DOOR_COUNTS,
            rows=in_order(rows),
            rejections=grid.sorted_rejections(),
            time_form=self._times.reader.form,
            notes=(*self._understood(is_levels), *grid.notes),
            doors=doors,
        )

    def _figures(self, column: TextColumn) -> Numbers:
        return self._grid.read(ungrouped(self._grid, column), ColumnType.COUNT, required=False)

    def _with_directions(
        self, names: TextColumn | None, figures: dict[str, Numbers]
    ) -> tuple[TextColumn | None, dict[str, Numbers]]:
        """Split a column of counts by another that gives each row's direction, or by the ends of names."""
        if "count" not in figures or self._is_own or self._options.values == "levels":
            return names, figures
        if "direction" in self._given:
            ways = self._grid.column(self._given["direction"])
        elif names and {"in", "out"} <= {
            found.way for name in names.present if (found := direction_of(name))
        }:
            ways = names
            pairs = [found.door for name in names.present if (found := direction_of(name))]
            if 2 * len(set(pairs)) > len(pairs):  # "North entrance" and "South exit" are two doors
                return names, figures
            names = names.rewritten(lambda name: one.door or "main" if (one := direction_of(name)) else name)
        else:
            return names, figures

        def goes_in(cell: str) -> bool:
            if found := direction_of(cell):
                return found.way == "in"
            raise ValueError(f"{ways.heading} is {quoted(cell)}: it says neither in nor out")

        self._said.append(f"the direction from {quoted(ways.heading)}")
        inward = self._grid.parse(ways, goes_in, False)
        count = figures["count"]
        return names, {"in": np.where(inward, count, np.nan), "out": np.where(inward, np.nan, count)}

    def _is_levels(self, places: PlaceColumns, source: str, known: KnownPlaces) -> bool:
        """Whether a single column holds head counts rather than people passing: by the strongest sign."""
        if self._options.values or self._is_own:
            return self._options.values in (None, "levels")
        counted = self._counts.headings if self._counts.names is None else []
        heading = "" if places.names is None or self._counts.names else places.names.heading
        names = [self._options.name] if self._options.name else places.names.present if places.names else []
        step = usual_step(np.unique(self._times.time[self._grid.valid]))
        signs = (
            (share_that_says(counted, headings.LEVELS), share_that_says(counted, headings.PASSED)),
            (all(map(headings.says_inside, self._counts.headings or [""])), False),
            ("zone" in self._given, "door" in self._given),
            tuple(any(name.casefold() in ids for name in names) for ids in (known.zones, known.doors)),
            (says(heading, headings.ZONE), says(heading, headings.DOOR)),
            (says(source, headings.LEVELS), says(source, headings.FLOWS | headings.DOOR)),
            tuple(
                share_that_says(names, words) > _MIN_TELLING_NAMES
                for words in (headings.OCCUPIED, headings.PASSED)
            ),
            (any(map(_HOME_ASSISTANT.match, names)), step >= DAILY or self._times.stamp is not None),
            (False, share_that_says(counted, headings.SUM | headings.TOTALS)),
        )
        for of_levels, of_passing in signs:
            if bool(of_levels) != bool(of_passing):
                return bool(of_levels)
        raise InputError(
            f"{self._grid.name}: nothing tells whether {listed(self._counts.headings)} counts the people "
            f"present, or those who passed. Give {option('values', 'levels', 'intervals', 'totals')}"
        )

    def _named(self, names: TextColumn | None, kind: str, source: str, known: KnownPlaces) -> TextColumn:
        """Each row's door or zone, by the site's id for it."""
        ids = known.zones if kind == "zone" else known.doors
        if names is None or self._options.name:
            only = set(ids.values())
            name = (
                self._options.name or ids.get(source.casefold()) or (only.pop() if len(only) == 1 else source)
            )
            self._said.append(f"every row for the {kind} {quoted(name)}")
            return TextColumn.constant(kind, name, len(self._grid.lines))
        if names is not self._counts.names:
            self._said.append(f"the {kind} from {quoted(names.heading)}")
            self._used.add(names.heading)
        if self._is_own:
            return names
        is_sum = names.where(headings.is_sum)
        if not is_sum.all():
            self._grid.valid &= ~is_sum
        is_measure = names.where(lambda name: _HOME_ASSISTANT.match(name) and headings.counts_nobody(name))
        if is_measure.any():
            self._grid.valid &= ~is_measure
            self._said.append(f"not {listed(names.take(is_measure).present)}")
        exact = set(ids.values())
        spellings = dict(ids)  # the site's, or else the first in the file
        tidy = names.rewritten(lambda name: name if name in exact else " ".join(name.split()))
        return tidy.rewritten(
            lambda name: name if name in exact else spellings.setdefault(name.casefold(), name)
        )

    def _optional_columns(self) -> Arrays:
        holds = {"sequence": ColumnType.SERIAL, "running_total": ColumnType.FLAG}
        return {
            role: self._grid.read(self._grid.column(self._given[role]), holds[role], required=False)
            for role in holds
            if role in self._given
        }

    def _sources(
        self, names: TextColumn, places: PlaceColumns, figures: Mapping[str, Numbers]
    ) -> TextColumn | None:
        """What tells apart the counters of one place, where it has several."""
        given = [self._grid.column(self._given["source"])] if "source" in self._given else []
        ways = [one for one in self._grid.columns if says(one.heading, headings.DIRECTION)]
        others = places.others + (
            [] if "direction" in self._given else [o for o in ways if o.content is Content.TEXT]
        )
        others += [places.names] if places.names and self._options.name else []
        keys: list[NDArray[Any]] = [
            self._times.time,
            names.codes,
            *map(np.isnan, figures.values()),
            *(one.codes for one in given),
        ]
        valid = self._grid.valid
        keys = [key[valid] for key in keys]
        if self._is_own or not others or (share := clash_share(*keys)) == 0:
            return given[0] if given else None
        if clash_share(*keys, *(one.codes[valid] for one in others)) > share / 2:
            return given[0] if given else None
        columns = given + [one for one in others if len(one.present) > 1]
        self._said.append(f"its counters, which add up, from {listed(one.heading for one in columns)}")
        self._used.update(one.heading for one in columns)
        return combined(columns, lambda *cells: " ".join(cells)[-100:].strip())

    def _place_repeated_hour(self, rows: Arrays, series: Codes, figures: Mapping[str, Numbers]) -> None:
        valid = np.flatnonzero(self._grid.valid)
        subjects = 2 * series[valid] + np.isnan(next(iter(figures.values()))[valid])
        for name in sorted(rows.keys() & {"time", "start"}) if self._times.reader.repeated else ():
            times = rows[name][valid]
            faults = place_repeats(times, subjects, self._times.reader.repeated)
            rows[name][valid] = times
            self._grid.reject({int(valid[row]): cause for row, cause in faults.items()})
        self._grid.reject(contradictions(rows))

    def _settle_clashes(self, rows: Arrays, series: Codes, figures: Mapping[str, Numbers]) -> None:
        """An export has one row for each counter and interval. Of several, the one with most people stays."""
        grid = self._grid
        valid = np.flatnonzero(grid.valid)
        if not (step := usual_step(np.unique(rows["time"][valid]))):
            return
        keys = [rows["time"][valid], series[valid], *(np.isnan(one[valid]) for one in figures.values())]
        people = np.nansum([one[valid] for one in figures.values()], axis=0)
        order = np.lexsort([-people, *keys])
        again = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
        differs = again & (np.diff(people[order]) != 0)
        are_copies = differs.sum() <= MAX_STRAY_CLASHES * again.sum() and (people[order[1:][again]] > 1).any()
        if (people == 1).all() or (step < _MIN_REPORT_STEP and not are_copies):  # single crossings
            return
        if differs.sum() > max(MAX_STRAY_CLASHES * len(valid), 2):
            unread = [one for one in grid.columns if one.heading not in self._used]
            telling = [o.heading for o in unread if clash_share(*keys, o.codes[valid]) < again.mean() / 2]
            hint = f" ({listed(telling)})" if telling else ""
            raise InputError(
                f"{grid.name}, line {grid.lines[valid[order[1:][differs]]].min()}: many rows have the same "
                f"place and time. Name the column that tells them apart{hint}: "
                f"{option('door', 'HEADING')}, {option('source', 'HEADING')} to add them up, or "
                f"{option('where', 'HEADING=VALUE')}"
            )
        later = np.zeros(len(grid.valid), bool)
        later[valid[order[1:][again & (people[order[1:]] > 0)]]] = True
        grid.reject_where(later, "another row is for the same place and time")
        grid.valid[valid[order[1:][again]]] = False

    def _understood(self, is_levels: bool) -> list[str]:
        if (
            self._is_own
            and len(self._times.headings) <= 1 + ("start" in self._given)
            and (self._given["time"] in self._times.headings)
        ):
            return []
        unread = [
            one.heading
            for one in self._grid.columns
            if one.heading not in self._used and one.content is Content.NUMBERS and not is_place(one)
            if not (headings.mentions_time(one.heading) or says(one.heading, headings.ID))
        ]
        kind = "head counts" if is_levels else "door counts"
        return [f"Read as {kind}: {'; '.join(self._said)}." + f" Not read: {listed(unread)}." * bool(unread)]


def keep_wanted(grid: Grid, options: ReadOptions) -> None:
    """Leave out the columns and rows that the user does not want, rows of sums, and rows of vehicles."""
    skipped = list(map(grid.column, options.skip))
    keep = np.ones(len(grid.lines), bool)
    if options.where:
        heading, _, value = options.where.partition("=")
        keep = (column := grid.column(heading)).where(lambda cell: cell.casefold() == value.casefold())
        if not keep.any():
            raise InputError(
                f"{grid.name}: {quoted(heading)} is never {quoted(value)}, but {listed(column.present)}"
            )
    grid.columns = [column for column in grid.columns if column not in skipped]
    for column in grid.columns:
        if column.content in (Content.DATES, Content.CLOCKS):
            keep &= ~column.where(lambda cell: cell[:1].isalpha() and says(cell, headings.SUM))
        elif column.content is Content.TEXT and not is_place(column) and not options.where:
            kinds = column.present[:20]
            if any(says(kind, headings.VEHICLES) for kind in kinds) and any(map(is_plain_count, kinds)):
                keep &= column.where(is_plain_count)
                grid.notes.append(f"Only the rows of people are read, as {quoted(column.heading)} tells.")
    if not keep.all():
        grid.take(keep)
