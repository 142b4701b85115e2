"""Usage by the quarter hour.

Every timezone is a whole number of quarter hours from UTC, so local hours and days are sums of slots. For a
count n(t) that is known during K, the part of a slot in which it was:

    known = |K|,   person_seconds = ∫ n dt,   over = |{t : n > capacity}|,   peak = max n
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdtwin.base.arrays import Floats, Numbers
from crowdtwin.ingest.times import DAY, MINUTE, SECOND
from crowdtwin.twin.estimation.usage.columns import UsageColumns
from crowdtwin.twin.estimation.usage.log import CountLog, Spans, is_over, repeats
from crowdtwin.twin.estimation.usage.meter import BOOKING_MARGIN

QUARTER = 15 * MINUTE
QUARTER_SECONDS = QUARTER // SECOND

# The layers of `UsageTable.counts`. Those from PEAK on are merged by their maximum, and the others added.
KNOWN, PERSON_SECONDS, OVER, PEAK, BOOKING = range(5)
# The layers of `UsageTable.places`. UNTIMED are those of the people in and out whose hour is not known.
WATCHED, ENTERED, LEFT, UNTIMED = range(4)
# The values of BOOKING, for the middle of a slot. 0 is neither.
NEAR_BOOKING = 1
BOOKED = 2


@dataclass(frozen=True)
class UsageTable:
    """Consecutive slots. Times in it are in seconds, and all is 0 where nothing is known."""

    start: int
    counts: Floats  # [layer, slot, column], in the order of `ColumnIds.counts`
    places: Floats  # [layer, slot, door or line]. Several counters at one door each add to WATCHED

    @classmethod
    def empty(cls, start: int, end: int, columns: UsageColumns) -> Self:
        """Of the slots that hold any time from `start` up to `end`."""
        first = start // QUARTER
        slots = -(-end // QUARTER) - first
        counts = np.zeros((BOOKING + 1, slots, columns.count), np.float32)
        return cls(
            first * QUARTER, counts, np.zeros((UNTIMED + 1, slots, len(columns.ids.places)), np.float32)
        )

    @property
    def end(self) -> int:
        return self.start + int(self.counts.shape[1]) * QUARTER

    @property
    def day(self) -> int:
        """In UTC, since the epoch."""
        return self.start // DAY

    def between(self, start: int, end: int) -> Self:
        """A view of the slots that hold any of that time."""
        first = max((start - self.start) // QUARTER, 0)
        slots = slice(first, max(-((self.start - end) // QUARTER), first))
        return type(self)(self.start + first * QUARTER, self.counts[:, slots], self.places[:, slots])

    def add(self, other: "UsageTable") -> None:
        """Merge in the slots that the two have in common."""
        here = self.between(other.start, other.end)
        there = other.between(self.start, self.end)
        here.counts[:PEAK] += there.counts[:PEAK]
        np.maximum(here.counts[PEAK:], there.counts[PEAK:], out=here.counts[PEAK:])
        here.places[:] += there.places


def merged(tables: Sequence[UsageTable]) -> UsageTable:
    """Tables of the same columns as one. A single table is given back as it is."""
    if len(tables) == 1:
        return tables[0]
    start = min(table.start for table in tables)
    slots = (max(table.end for table in tables) - start) // QUARTER
    shapes = ((len(layers), slots, layers.shape[2]) for layers in (tables[0].counts, tables[0].places))
    whole = UsageTable(start, *(np.zeros(shape, np.float32) for shape in shapes))
    for table in tables:
        whole.add(table)
    return whole


def tables_of(log: CountLog, columns: UsageColumns) -> Iterator[UsageTable]:
    """A table for each day, in UTC, of which the log knows something."""
    counts = log.counts.followed_by(_sums(log, columns))
    booked = log.bookings.between(log.start, log.end)  # also while no count is known
    kinds = [spans.split(DAY) for spans in (counts, log.watched, log.crossings, log.untimed, booked)]
    for day in np.unique(np.concatenate([spans.starts // DAY for spans in kinds])).tolist():
        counts, watched, crossings, untimed, _ = today = [
            spans.where(spans.starts // DAY == day) for spans in kinds
        ]
        start = min(int(spans.starts.min()) for spans in today if len(spans.starts))
        end = max(int(spans.ends.max()) for spans in today if len(spans.ends))
        table = UsageTable.empty(start, end, columns)
        steps = range(table.start, table.end, QUARTER)
        table.counts[:BOOKING] = time_weighted(counts, steps, columns.capacity)
        _mark_bookings(table, log.bookings)
        places = len(columns.ids.places)
        watched = watched.split(QUARTER)
        table.places[WATCHED] = _total(watched, watched.seconds, steps, places)
        table.places[ENTERED:UNTIMED] = _people(crossings, steps, places)
        table.places[UNTIMED] = _people(untimed, steps, places).sum(axis=0)
        yield table


def time_weighted(counts: Spans, steps: range, capacity: Numbers) -> Numbers:
    """[KNOWN to PEAK, step, column]. `steps` are multiples of their length, and `capacity` is by column."""
    counts = counts.between(steps.start, steps.start + len(steps) * steps.step).split(steps.step)
    seconds = counts.seconds
    weights = seconds, seconds * counts.values, seconds * is_over(counts.values, capacity[counts.columns])
    peak = np.zeros((len(steps), len(capacity)))
    np.maximum.at(peak, ((counts.starts - steps.start) // steps.step, counts.columns), counts.values)
    return np.array([*(_total(counts, weight, steps, len(capacity)) for weight in weights), peak])


def _total(spans: Spans, weights: Numbers, steps: range, width: int) -> Numbers:
    """[step, column]. No span may cross the edge of a step."""
    cells = (spans.starts - steps.start) // steps.step * width + spans.columns
    return np.bincount(cells, weights, len(steps) * width).reshape(len(steps), width).astype(float)


def _people(crossings: Spans, steps: range, places: int) -> Numbers:
    """[in or out, step, place]"""
    crossings = crossings.split(steps.step)
    people = _total(crossings, crossings.values * (crossings.ends - crossings.starts), steps, 2 * places)
    return np.array([people[:, ::2], people[:, 1::2]])


def _sums(log: CountLog, columns: UsageColumns) -> Spans:
    """The spans of the sums' columns, from a step up at the start of each part's span and down at its end."""
    of_zone = columns.sums_of
    owners, ranks = repeats(np.diff(of_zone.indptr)[log.counts.columns])
    parts = log.counts.where(owners)
    sums = np.tile(of_zone.indices[of_zone.indptr[parts.columns] + ranks].astype(np.intp), 2)
    times = np.append(parts.starts, parts.ends)
    order = np.lexsort((times, sums))
    signs = np.repeat([1, -1], len(owners))[order]
    people = (signs * np.tile(parts.values, 2)[order]).cumsum().round(6)  # each sum ends at 0 again
    values = np.where(signs.cumsum() > 0, people, np.nan)
    return Spans.of_changes(sums[order] + of_zone.shape[0], times[order], values, log.end)


def _mark_bookings(table: UsageTable, bookings: Spans) -> None:
    for mark, margin in ((NEAR_BOOKING, BOOKING_MARGIN), (BOOKED, 0)):
        # The first slots whose middles are not before its start, and not before its end.
        first, after = (
            (-((table.start + QUARTER // 2 - times) // QUARTER)).clip(0, table.counts.shape[1])
            for times in (bookings.starts - margin, bookings.ends + margin)
        )
        owners, ranks = repeats(after - first)
        table.counts[BOOKING, first[owners] + ranks, bookings.columns[owners]] = mark
