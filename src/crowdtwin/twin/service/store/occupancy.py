"""The history of each zone's count, downsampled with age."""

import secrets
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import DAY, MINUTE, NEVER, SECOND
from crowdtwin.twin.estimation.usage.log import CountLog
from crowdtwin.twin.estimation.usage.table import time_weighted
from crowdtwin.twin.service.store.database import Database, from_blob, to_blob
from crowdtwin.twin.service.store.writer import DatabaseWriter, Priority, Write
from crowdtwin.twin.state.figures import Basis, Figures

# Chosen values.
SPANS = {10 * SECOND: DAY, MINUTE: 7 * DAY, 15 * MINUTE: 400 * DAY}  # how long each step is kept
MAX_FIGURES = 100_000  # steps times zones in one answer

# A list of zones is looked up by its content, which a rename changes.
_ADD_ZONE_LIST = "INSERT INTO zone_lists (zones) SELECT ?1 WHERE ?1 NOT IN (SELECT zones FROM zone_lists)"
_ADD_STEP = "REPLACE INTO occupancy VALUES (?, ?, ?, (SELECT number FROM zone_lists WHERE zones = ?), ?)"
_BACKFILL_RUN = -1
_MAX_CELLS = 100_000  # steps times zones of the past that are worked out at once; chosen
DEFAULT_STEPS = 360  # chosen
# The rows of an array of sums over seconds. The peak, which comes last, is their greatest.
_KNOWN, _MEASURED, _COUNT, _LOW, _HIGH, _PEAK = range(6)


@dataclass(frozen=True, kw_only=True)
class OccupancySeries:
    """Arrays are [step, zone]. A figure is the mean of its step, and measured if all of it was."""

    times: range  # at which the steps start
    figures: Figures
    peak: Numbers


class OccupancyLog:
    """Each run has rows of its own, so a restart within a step overwrites nothing."""

    def __init__(self, database: Database, writer: DatabaseWriter, zones: tuple[str, ...]) -> None:
        self._database = database
        self._writer = writer
        self._zones = msgspec.json.encode(zones)
        self._run = secrets.randbits(32)
        self._steps: dict[int, tuple[int, Numbers]] = {}  # by length: the present one's start and sums

    def add(self, time: int, occupancy: Figures, peak: Numbers | float = np.nan) -> None:
        """Add a sample, which weighs a second. `peak` is the highest count since the last one."""
        known = ~np.isnan(occupancy.value)
        figures = np.nan_to_num(
            [occupancy.value, occupancy.low, occupancy.high, np.fmax(occupancy.value, peak)]
        )
        sample = np.vstack([known, occupancy.basis == Basis.MEASURED, _in_eighths(figures)]) * known
        if any(start != time - time % step for step, (start, _) in self._steps.items()):
            self._store(SPANS)  # a live page waits for them all
        for step in SPANS:
            self._add_to(step, time - time % step, sample)

    def add_past(self, log: CountLog, now: int, until: int = NEVER) -> None:
        """Add what past counts gave before `until`. It replaces any earlier such rows of its steps."""
        self._run = _BACKFILL_RUN
        if not log.bands:
            return
        sampled_at = np.array(list(log.bands))
        bands = np.nan_to_num(
            [
                (one.basis == Basis.MEASURED, one.low - one.value, one.high - one.value)
                for one in log.bands.values()
            ]
        )
        zones = bands.shape[2]
        for step, span in SPANS.items():
            since = -NEVER if step == max(SPANS) else now - span - step
            counts = log.counts.between(since, until)
            # Most short steps see no change. Each run of such steps is worked out once, as one step.
            changes = np.unique(np.concatenate([counts.starts, counts.ends]) // step)
            firsts = np.unique(np.concatenate([changes, changes + 1, sampled_at // step]))
            starts, ends = (
                firsts.searchsorted(times // step) * step + times % step
                for times in (counts.starts, counts.ends)
            )
            counts = counts._replace(starts=starts, ends=ends)
            size = max(_MAX_CELLS // max(zones, 1), 1)
            for first in range(0, len(firsts) - 1 if len(changes) else 0, size):
                runs = step * firsts[first : first + size + 1]
                steps = range(first * step, (first + len(runs) - 1) * step, step)
                known, total, _, peak = time_weighted(counts, steps, np.full(zones, np.nan))
                measured, below, above = bands[
                    (sampled_at.searchsorted(runs[:-1] + step) - 1).clip(0)
                ].swapaxes(0, 1)
                low = np.maximum(total + _in_eighths(below) * known, 0)
                sums = np.stack(
                    [known, measured * known, total, low, total + _in_eighths(above) * known, peak], 1
                )
                for run in np.flatnonzero(known.any(axis=1)).tolist():
                    self._add_run(step, range(runs[run], runs[run + 1], step), sums[run])

    def _add_run(self, step: int, starts: Sequence[int], sums: Numbers) -> None:
        """Steps with the same sums. The first may add to the present one, and the last becomes it."""
        self._move_to(step, starts[0], sums)
        if len(starts) > 1:
            self._move_to(step, starts[-1], sums)
            self._write(step, starts[1:-1], sums)

    def _move_to(self, step: int, start: int, sums: Numbers) -> None:
        if step in self._steps and self._steps[step][0] != start:
            self._store([step])
        self._add_to(step, start, sums)

    def _add_to(self, step: int, start: int, sums: Numbers) -> None:
        if step not in self._steps or self._steps[step][0] != start:
            self._steps[step] = start, np.zeros_like(sums)
        _merge(self._steps[step][1], sums)

    def forget(self, start: int, end: int) -> None:
        """Delete the steps that hold any time from `start` to `end`."""
        delete = "DELETE FROM occupancy WHERE step = ?1 AND time > ?2 - ?1 AND time <= ?3"
        for step in SPANS:
            self._writer.write(Write(delete, (step, start, end), Priority.LOW))

    def flush(self) -> None:
        """Store the present steps as far as they have come."""
        self._store(self._steps)

    def _store(self, steps: Iterable[int]) -> None:
        with self._writer.transaction():
            for step in steps:
                start, sums = self._steps[step]
                self._write(step, [start], sums)

    def _write(self, step: int, starts: Sequence[int], sums: Numbers) -> None:
        if not (starts and sums[_KNOWN].any()):
            return
        blob = to_blob(sums.astype(np.float32))
        with self._writer.transaction():
            self._writer.write(Write(_ADD_ZONE_LIST, (self._zones,), Priority.LOW))
            for start in starts:
                self._writer.write(
                    Write(_ADD_STEP, (step, start, self._run, self._zones, blob), Priority.LOW)
                )

    def prune(self) -> None:
        """By rows and not by age, so that a clock that jumps ahead erases nothing."""
        delete = """
            DELETE FROM occupancy WHERE step = ?1 AND time <
                (SELECT time FROM occupancy WHERE step = ?1 ORDER BY time DESC LIMIT 1 OFFSET ?2)
        """
        for step, span in SPANS.items():
            self._writer.write(Write(delete, (step, span // step), Priority.CHECKPOINT))

    def read(
        self, zones: tuple[str, ...], start: int, end: int, *, step: int | None, now: int
    ) -> OccupancySeries:
        """`step` is rounded up to a multiple of one that is kept for so long. Raises InputError."""
        kept, step = _steps_for(now - start, step or (end - start) // DEFAULT_STEPS)
        times = range(start - start % step, end, step)
        check_size(len(times), len(zones))
        figures, peak = self.read_between(zones, [*times, end], kept=kept)
        return OccupancySeries(times=times, figures=figures, peak=peak)

    def read_between(
        self, zones: tuple[str, ...], edges: Sequence[int], *, kept: int = max(SPANS)
    ) -> tuple[Figures, Numbers]:
        """The means and peaks from each edge to the next, as [step, zone], from the `kept` length of step."""
        sums = np.zeros((len(edges) - 1, _PEAK + 1, len(zones)))
        query = "SELECT time, zone_list, sums FROM occupancy WHERE step = ? AND time >= ? AND time < ?"
        with self._database.reading() as connection:

            @cache
            def columns(zone_list: int) -> NDArray[np.intp]:
                """Of the wanted zones in that list's rows; -1 for one that it lacks."""
                row = connection.execute("SELECT zones FROM zone_lists WHERE number = ?", (zone_list,))
                places = {zone: at for at, zone in enumerate(msgspec.json.decode(row.fetchone()[0]))}
                return np.array([places.get(zone, -1) for zone in zones], np.intp)

            for time, zone_list, blob in connection.execute(query, (kept, edges[0], edges[-1])):
                stored: NDArray[Any] = from_blob(blob, np.ndarray)
                at = columns(zone_list)
                _merge(sums[bisect_right(edges, time) - 1], stored[:, at] * (at >= 0))
        return _means_and_peaks(sums.swapaxes(0, 1))


def check_size(steps: int, places: int) -> None:
    """Raises InputError."""
    if steps * max(places, 1) > MAX_FIGURES:
        raise InputError(f"that is over {MAX_FIGURES:,} rows: give a longer `step`, or fewer places")


def _in_eighths(people: Numbers) -> Numbers:
    """They are exact in binary, so the sums compress well."""
    return np.round(8 * people) / 8


def _steps_for(age: int, wanted: int) -> tuple[int, int]:
    """The stored step to read, and the multiple of it to answer in."""
    usable = [step for step, span in SPANS.items() if age <= span + step] or [max(SPANS)]
    step = max(-(-wanted // usable[0]), 1) * usable[0]
    return max(kept for kept in usable if step % kept == 0), step


def _merge(sums: Numbers, more: Numbers) -> None:
    sums[:_PEAK] += more[:_PEAK]
    sums[_PEAK] = np.maximum(sums[_PEAK], more[_PEAK])


def _means_and_peaks(sums: Numbers) -> tuple[Figures, Numbers]:
    known = sums[_KNOWN] > 0
    count, low, high = sums[[_COUNT, _LOW, _HIGH]] / np.where(known, sums[_KNOWN], np.nan)
    basis = known * (Basis.INFERRED + (sums[_MEASURED] == sums[_KNOWN]))
    figures = Figures(count, low, high, basis.astype(np.int8))
    return figures, np.where(known, sums[_PEAK], np.nan)
