"""Give door counts the documented meaning: people in and out in the interval that ends at a row's time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.columns import Arrays
from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.forms import DoorSummary
from crowdtwin.ingest.layouts import headings
from crowdtwin.ingest.layouts.grid import Grid, TextColumn
from crowdtwin.ingest.layouts.row_times import RowTimes
from crowdtwin.ingest.layouts.series import (
    interval_ends,
    judge,
    people_in,
    runs,
    usual_step,
    which_are_totals,
)
from crowdtwin.ingest.read_options import ReadOptions, option
from crowdtwin.ingest.times import DAY, MINUTE, NEVER, to_datetime

_WAYS = ("in", "out")


class DoorRows:
    """The valid rows of a grid, counter by counter and in order of time."""

    def __init__(
        self,
        grid: Grid,
        rows: Arrays,
        series: NDArray[np.int32],
        options: ReadOptions,
        *,
        is_documented: bool,
    ) -> None:
        """`rows` may lack a direction or have NaN in it, and `series` numbers each row's counter."""
        self._grid = grid
        self._options = options
        self._is_documented = is_documented
        valid = np.flatnonzero(grid.valid)
        self._origins = valid[np.lexsort([rows["time"][valid], series[valid]])]
        self._series = series[self._origins]
        self._rows = {way: np.full(len(valid), np.nan) for way in _WAYS}
        self._rows |= {name: array[self._origins] for name, array in rows.items()}
        if not is_documented:
            self._join_directions()
        self._runs = list(runs(self._series))

    def finished(
        self, times: RowTimes, counted: Sequence[str], group: TextColumn | None
    ) -> tuple[Arrays, dict[str, DoorSummary]]:
        """The rows, and what they add up to for each door. Raises InputError if they may be totals or not.

        Args:
            times: as they were read.
            counted: the headings of the counts.
            group: the building or room of each row of the grid.
        """
        rows = self._rows
        steps = [usual_step(rows["time"][run]) for run in self._runs]
        totals = self._totals(counted, steps)
        doors: dict[str, DoorSummary] = {}
        for run, step, is_total in zip(self._runs, steps, totals, strict=True):
            is_one_way = any(np.isnan(rows[way][run]).all() for way in _WAYS)
            for way in _WAYS:
                rows[way][run] = _filled(rows[way][run], is_total)
            entered, left = (people_in(rows[way][run], is_total) for way in _WAYS)
            summary = DoorSummary(
                entered=entered,
                left=left,
                step=step,
                span=int(rows["time"][run][-1] - rows["time"][run][0]),
                is_one_way=is_one_way,
                is_export=not self._is_documented,
                belongs_to=group.values[group.codes[self._origins[run.start]]] if group else "",
            )
            door = rows["door"][run.start]
            doors[door] = _added(doors[door], summary) if door in doors else summary
        if any(totals) and "running_total" not in rows:
            rows["running_total"] = np.repeat(totals, [run.stop - run.start for run in self._runs])
        if counted and "start" not in rows and not all(totals) and self._is_stamped_at_start(times, steps):
            self._end_intervals(steps, totals)
        as_written = np.argsort(self._origins)
        return {name: array[as_written] for name, array in rows.items()}, doors

    def _join_directions(self) -> None:
        """Make one row of two that give the directions of one counter and time apart."""
        rows = self._rows
        lacks = [np.isnan(rows[way]) for way in _WAYS]
        same = (np.diff(self._series) == 0) & (np.diff(rows["time"]) == 0)
        is_pair = same & ((lacks[0][:-1] & lacks[1][1:]) | (lacks[1][:-1] & lacks[0][1:]))
        is_pair[1:] &= ~same[:-1]
        first = np.flatnonzero(is_pair)
        for way in _WAYS:
            rows[way][first] = np.fmax(rows[way][first], rows[way][first + 1])
        self._rows = {name: np.delete(array, first + 1) for name, array in rows.items()}
        self._series = np.delete(self._series, first + 1)
        self._origins = np.delete(self._origins, first + 1)

    def _totals(self, counted: Sequence[str], steps: Sequence[int]) -> list[bool]:
        """For each counter, whether its figures are running totals."""
        rows = self._rows
        if "running_total" in rows and not self._options.values:
            return [bool(rows["running_total"][run.start]) for run in self._runs]
        rows.pop("running_total", None)
        if self._options.values or headings.share_that_says(counted, headings.TOTALS) == 1:
            return [self._options.values != "intervals"] * len(self._runs)
        verdicts = [
            judge([rows[way][run] for way in _WAYS], step, is_documented=self._is_documented)
            for run, step in zip(self._runs, steps, strict=True)
        ]
        totals = which_are_totals(verdicts)
        if totals is None:
            raise InputError(
                f"{self._grid.name}: its figures hardly ever fall, so they may be a counter's running totals "
                f"or the people of each interval. Give {option('values', 'totals', 'intervals')}"
            )
        if any(totals):
            door = rows["door"][self._runs[totals.index(True)].start]
            whose = "The figures" if all(totals) else f"The figures of some doors, such as {quoted(door)},"
            self._grid.notes.append(
                f"{whose} only rise, so they are read as running totals; else give "
                f"{option('values', 'intervals')}."
            )
        return totals

    def _is_stamped_at_start(self, times: RowTimes, steps: Sequence[int]) -> bool:
        """Makers stamp an interval with its start, and the documented form with its end."""
        if self._options.stamp:
            return self._options.stamp == "start"
        if self._is_documented or not any(step and step % MINUTE == 0 for step in steps):
            return False
        is_start = times.stamp != "end"
        if times.stamp is None and (zone := times.reader.form.timezone) and max(steps) < DAY // 2:
            first, last = self._rows["time"].min() - max(steps), self._rows["time"].max()
            is_start = any(
                to_datetime(int(time), zone).time().isoformat() != "00:00:00" for time in (first, last)
            )
        edge, other = ("start", "end") if is_start else ("end", "start")
        self._grid.notes.append(
            f"A row's time is the {edge} of its interval; else give {option('stamp', other)}."
        )
        return is_start

    def _end_intervals(self, steps: Sequence[int], totals: Sequence[bool]) -> None:
        rows = self._rows
        regular = [step for step in steps if step]
        common = max(set(regular), key=regular.count, default=0)
        rows["start"] = np.full(len(rows["time"]), NEVER)
        for run, step, is_total in zip(self._runs, steps, totals, strict=True):
            # A counter with few rows may have left out the intervals in which nobody passed.
            length = common if not step or (step % (common or 1) == 0 and run.stop - run.start < 10) else step
            if length and not is_total:
                rows["start"][run] = rows["time"][run]
                rows["time"][run] = interval_ends(rows["time"][run], length)


def _filled(figures: Numbers, is_total: bool) -> Numbers:
    """Beside a figure for the other direction, a blank is nobody: 0, or the same total as before."""
    blank = np.isnan(figures)
    if not is_total or blank.all():
        return np.where(blank, 0.0, figures)
    latest = np.maximum.accumulate(np.where(blank, blank.argmin(), np.arange(len(figures))))
    return figures[latest]


def _added(one: DoorSummary, other: DoorSummary) -> DoorSummary:
    return replace(
        one,
        entered=one.entered + other.entered,
        left=one.left + other.left,
        step=min(one.step, other.step),
        span=max(one.span, other.span),
        is_one_way=one.is_one_way and other.is_one_way,
    )
