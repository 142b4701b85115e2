"""Eight weeks of every count in ten-minute slots, with the local calendar."""

import copy
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Floats, Indices, Mask, Numbers
from crowdtwin.base.state import StateDict, matching
from crowdtwin.base.times import DAY, MINUTE, SECOND
from crowdtwin.twin.state.tables import row_step

SLOT = 10 * MINUTE  # slot n ends at n * SLOT
SLOTS_A_DAY = DAY // SLOT
DAYS = 56  # chosen
SUNDAY = 6  # which is also what a holiday is taken for

_MAX_AGE = 400  # days, at which ages are capped; chosen
_OTHER_KIND_AGE = 150  # days added to the age of a day of another kind, so that it counts for little; chosen
_WEEK = 7 * SLOTS_A_DAY
_PRESENT = (DAYS + 3) * SLOTS_A_DAY  # the present's column when the slots are laid out
_LAYOUT_LASTS = 4 * SLOTS_A_DAY  # chosen: a longer one takes more memory, and a shorter one more copying
_COLUMNS = _PRESENT + _LAYOUT_LASTS + 2 * SLOTS_A_DAY
_UNSETTLED = SLOTS_A_DAY // 2  # the latest columns, which late rows may well change; chosen

Columns = NDArray[np.int64]


class PastCounts(NamedTuple):
    """A `CountHistory` as kernels read it."""

    counts: Floats
    planned: Floats
    own_from: int  # the first column that is read from the next two
    own_counts: Floats
    own_planned: Floats
    slots: Columns
    offset: Columns
    weekday: Columns
    day_kind: Columns
    oldest: int


@row_step
def slot_of(time: int) -> int:
    return -(-time // SLOT)


@row_step
def background_at(past: PastCounts, row: int, column: int) -> float:
    """A count less what was planned; NaN where there is nothing to learn from."""
    if column < past.own_from:
        return float(past.counts[row, column] - past.planned[row, column])
    own = min(column - past.own_from, past.own_counts.shape[1] - 1)
    return float(past.own_counts[row, own] - past.own_planned[row, own])


@row_step
def days_before(past: PastCounts, column: int) -> int:
    """How many earlier days may have data."""
    return min(max((column - past.oldest) // SLOTS_A_DAY + 1, 1), DAYS)


@row_step
def earlier_column(past: PastCounts, column: Any, days: Any) -> Any:
    """The column of the same local time, so many days before. It takes numbers or arrays."""
    before = column - SLOTS_A_DAY * days
    before = before * (before > 0)
    earlier = before + past.offset[column] - past.offset[before]
    return earlier * (earlier > 0)


@row_step
def day_likeness(past: PastCounts, column: Any, earlier: Any) -> tuple[Any, Any, Any]:
    """Of an earlier column: the same weekday? The same side of the weekend? And its age in slots.

    A day of another kind, such as term in the exams, is taken to be much older than it is. It takes numbers
    or arrays.
    """
    today = past.weekday[column]
    then = past.weekday[earlier]
    beyond = past.slots[column] - past.slots[earlier] - _MAX_AGE * SLOTS_A_DAY
    age = _MAX_AGE * SLOTS_A_DAY + beyond * (beyond < 0)
    age = age + _OTHER_KIND_AGE * SLOTS_A_DAY * (past.day_kind[column] != past.day_kind[earlier])
    return today == then, (today < 5) == (then < 5), age


class CountHistory:
    """One row a series: a zone's people at the end of each slot, or those through a way during it.

    Whole weeks without data take no columns, so what was learned before a long pause still serves after it.
    """

    def __init__(self, ids: Sequence[str], timezone: tzinfo, memory: StateDict) -> None:
        self.ids = ids
        self._timezone = timezone
        self.slots: Columns = memory.get("slots", np.zeros(0, np.int64))
        self.weekday: NDArray[np.int64] = memory.get("weekday", np.zeros(0, np.int64))
        # The CRC-32 of each slot's kind of day, which is 0 for an ordinary one.
        self.day_kind: NDArray[np.int64] = memory.get("day_kind", np.zeros(0, np.int64))
        self.counts = _rows_of(ids, memory, "counts", np.nan)
        # The part of each count that the schedule explains. NaN: the slot is not to be learned from.
        self.planned = _rows_of(ids, memory, "planned", 0)
        self.offset = np.zeros(0, np.int64)  # of local time, in slots
        self._origin: int | None = None  # the slot of column 0, were no week left out
        self._oldest = 0  # the first column with data
        self._laid_out_until = 0  # a slot
        self._reached = 0  # the latest present slot
        self._shared_until = 0  # a frozen copy reads the columns before this one
        # In a frozen copy: its own counts and planned parts from a column on. The last column is blank.
        self._own_from = _COLUMNS
        self._own = np.zeros((2, len(ids), 1), np.float32)
        self._view: PastCounts | None = None

    @property
    def past(self) -> PastCounts:
        if self._view is None:
            calendar = self.slots, self.offset, self.weekday, self.day_kind
            own = self._own_from, self._own[0], self._own[1]
            self._view = PastCounts(self.counts, self.planned, *own, *calendar, self._oldest)
        return self._view

    def state_dict(self) -> dict[str, NDArray[Any]]:
        used = self._used()
        return {
            "ids": np.array(self.ids, str),
            "slots": self.slots[used],
            "counts": self.counts.take(used, axis=1),
            "planned": self.planned.take(used, axis=1),
            "weekday": self.weekday[used],
            "day_kind": self.day_kind[used],
        }

    def adopt(self, other: "CountHistory") -> None:
        """Fill this history's gaps from another of the same series."""
        if not len(other._used()):
            return
        slots = np.union1d(self.slots[self._used()], other.slots[other._used()])
        counts = np.full((len(self.ids), len(slots)), np.nan, np.float32)
        planned = np.zeros_like(counts)
        weekday, day_kind = np.zeros((2, len(slots)), np.int64)
        for source in (other.state_dict(), self.state_dict()):
            at = np.searchsorted(slots, source["slots"])
            known = ~np.isnan(source["counts"])
            counts[:, at] = np.where(known, source["counts"], counts[:, at])
            planned[:, at] = np.where(known, source["planned"], planned[:, at])
            weekday[at] = source["weekday"]
            day_kind[at] = source["day_kind"]
        self.slots = slots
        self.counts = counts
        self.planned = planned
        self.weekday = weekday
        self.day_kind = day_kind
        self._origin = self._view = None

    def frozen(self, slot: int) -> Self:
        """A copy for a forecast from `slot`, which may read it on another thread and `assume` its present.

        It shares the settled columns, which this history copies before it would change one.
        """
        clone = copy.copy(self)
        present = clone.reach(slot)
        clone.weekday = clone.weekday.copy()
        clone.day_kind = clone.day_kind.copy()
        clone._view = None
        clone._own_from = present - _UNSETTLED
        own = slice(clone._own_from, present + 3)
        clone._own = np.stack([clone.counts[:, own], clone.planned[:, own]])
        clone._own[0, :, -1] = np.nan
        if clone.counts is self.counts:
            self._shared_until = max(self._shared_until, clone._own_from)
        return clone

    def assume(self, first: int, last: int, people: Numbers) -> None:
        """In a frozen copy, set the first rows' background to `people` [row] in these columns."""
        if first < self._own_from:  # the twin has been idle
            wider = slice(first, self._own_from)
            older = np.stack([self.counts[:, wider], self.planned[:, wider]])
            self._own = np.concatenate([older, self._own], axis=2)
            self._own_from = first
            self._view = None
        columns = slice(first - self._own_from, last + 1 - self._own_from)
        self._own[0, : len(people), columns] = people[:, None]
        self._own[1, : len(people), columns] = 0

    def make_writable(self, times: NDArray[np.int64]) -> None:
        """Call it before changing the slots of these times, which may be long past."""
        if self._shared_until and self.column(int(times.min()) // SLOT) < self._shared_until:
            self.counts = self.counts.copy()
            self.planned = self.planned.copy()
            self._shared_until = 0
            self._view = None

    def reach(self, slot: int) -> int:
        """The column of the present slot, with room for a day and more after it."""
        if self._origin is None or not self._reached - SLOTS_A_DAY <= slot < self._laid_out_until:
            self._lay_out(slot)
        self._reached = max(self._reached, slot)
        return self.column(slot)

    def column(self, slot: int) -> int:
        return slot - (self._origin or 0)

    def read(self, rows: Indices, columns: Columns) -> tuple[Floats, Floats]:
        """[row, ...columns]: the counts, and their planned parts. A frozen copy must be read through this."""
        cells = rows.reshape(-1, *[1] * columns.ndim) * self.counts.shape[1] + columns
        counts = self.counts.take(cells)
        planned = self.planned.take(cells)
        if (is_own := columns >= self._own_from).any():
            own = np.minimum(columns[is_own] - self._own_from, self._own.shape[2] - 1)
            counts[:, is_own], planned[:, is_own] = self._own[:, rows[:, None], own]
        return counts, planned

    def background(self, rows: Indices, columns: Columns) -> Numbers:
        """[row, ...columns]: the counts less what was planned; NaN where there is nothing to learn from."""
        counts, planned = self.read(rows, columns)
        return (counts - planned).astype(float)

    def days_back(self, column: int) -> Columns:
        """[day]: 1, 2, ... as far as there may be data."""
        return np.arange(1, days_before(self.past, column) + 1)

    def earlier(self, columns: Columns, days: Columns) -> Columns:
        """[day, ...columns]: the columns of the same local time, so many days before."""
        earlier: Columns = earlier_column(self.past, columns, days.reshape(-1, *[1] * columns.ndim))
        return earlier

    def likeness(self, columns: Columns, earlier: Columns) -> tuple[Mask, Mask, Numbers]:
        """As `day_likeness`, but with ages in days."""
        same_day, same_side, age = day_likeness(self.past, columns, earlier)
        return same_day, same_side, age / SLOTS_A_DAY

    def local_hour(self, column: int) -> int:
        return int(self.slots[column] + self.offset[column]) % SLOTS_A_DAY * 24 // SLOTS_A_DAY

    def mark_days(self, columns: slice | Indices, kinds: Columns, is_holiday: Mask) -> None:
        """Set the kind of day of these columns, and the weekday, which for a holiday is Sunday."""
        self.day_kind[columns] = kinds
        weekday = _weekday(self.slots[columns] + self.offset[columns])
        self.weekday[columns] = np.where(is_holiday, SUNDAY, weekday)

    def highest(self, rows: Indices) -> Numbers:
        """[row]: the highest count of any slot that is fit to learn from."""
        shared = slice(self._own_from)
        counts = self.counts[rows, shared] + 0 * self.planned[rows, shared]
        own = self._own[0, rows] + 0 * self._own[1, rows]
        highest: Numbers = np.fmax.reduce(np.hstack([counts, own]), axis=1, initial=0).astype(float)
        return highest

    def _used(self) -> Indices:
        return np.flatnonzero(~np.isnan(np.fmax.reduce(self.counts, axis=0, initial=np.nan)))

    def _lay_out(self, present: int) -> None:
        used = self._used()
        if len(used) and (ahead := self.slots[used[-1]] - present) > SLOTS_A_DAY:
            self.slots = self.slots - (ahead // _WEEK + 1) * _WEEK  # the clock was set back: keep it all
        used = used[self.slots[used] <= present + 1]
        anchors = np.append(self.slots[used], present + 2)
        empty_weeks = (np.diff(anchors, append=present + 3) - 1) // _WEEK
        self._origin = present - _PRESENT
        self._reached = present
        places = anchors - self._origin + _WEEK * empty_weeks[::-1].cumsum()[::-1]
        every = np.arange(_COLUMNS)
        following = np.minimum(np.searchsorted(places, every), len(places) - 1)
        self.slots = every + (anchors - places)[following]
        self.offset = self._offsets()
        used = used[places[:-1] > 0]
        places = places[:-1][places[:-1] > 0]
        counts = np.full((len(self.ids), _COLUMNS), np.nan, np.float32)
        planned = np.zeros(counts.shape, np.float32)  # which takes no memory until it is written to
        weekday = _weekday(self.slots + self.offset)
        starts = np.flatnonzero(np.diff(places - used, prepend=_COLUMNS * 2))
        for first, last in zip(starts, np.append(starts, len(used))[1:] - 1, strict=True):
            old = slice(used[first], used[last] + 1)
            new = slice(places[first], places[last] + 1)
            counts[:, new] = self.counts[:, old]
            rows = np.flatnonzero(self.planned[:, old].any(axis=1))
            planned[rows, new] = self.planned[rows, old]
        weekday[places] = self.weekday[used]
        day_kind = np.zeros(_COLUMNS, np.int64)
        day_kind[places] = self.day_kind[used]
        self.counts = counts
        self.planned = planned
        self.weekday = weekday
        self.day_kind = day_kind
        self._oldest = int(places.min(initial=_PRESENT))
        # The first rows may tell of earlier slots, so a new history soon looks for its oldest again.
        self._laid_out_until = present + (_LAYOUT_LASTS if len(places) else SLOTS_A_DAY)
        self._shared_until = 0
        self._view = None

    def _offsets(self) -> Columns:
        def offset(slot: int) -> int:
            shift = datetime.fromtimestamp(slot * SLOT // SECOND, self._timezone).utcoffset()
            return round(shift.total_seconds() * SECOND) // SLOT if shift else 0

        offsets = []
        for day in self.slots.reshape(-1, SLOTS_A_DAY):
            first = offset(int(day[0]))
            last = offset(int(day[-1]))
            offsets.append(np.full(len(day), first) if first == last else [*map(offset, day.tolist())])
        return np.concatenate(offsets)


def _rows_of(ids: Sequence[str], memory: StateDict, key: str, blank: float) -> Floats:
    """A memory's array by these ids. It may be the very array, which is only read until it is laid out."""
    if not memory:
        return np.zeros((len(ids), 0), np.float32)
    if memory["ids"].tolist() == list(ids):
        return memory[key]
    rows = np.full((len(ids), len(memory["slots"])), blank, np.float32)
    here, there = matching(ids, memory)
    rows[here] = memory[key][there]
    return rows


def _weekday(local_slots: Columns) -> Columns:
    return ((local_slots - 1) // SLOTS_A_DAY + 3) % 7  # the epoch was a Thursday
