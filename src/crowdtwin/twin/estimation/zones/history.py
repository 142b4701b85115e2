"""Eight weeks of every count in ten-minute slots, with the local calendar."""

import copy
import zlib
from collections.abc import Sequence
from datetime import tzinfo
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict, matching
from crowdtwin.ingest.schedules import HOLIDAY
from crowdtwin.ingest.times import DAY, MINUTE, SECOND, to_datetime
from crowdtwin.twin.site.calendar import SiteCalendar

SLOT = 10 * MINUTE  # slot n ends at n * SLOT
SLOTS_A_DAY = DAY // SLOT
DAYS = 56  # chosen
SUNDAY = 6  # which is also what a holiday is taken for

_MAX_AGE = 400  # days, at which ages are capped; chosen
_OTHER_KIND_AGE = 150  # days added to the age of a day of another kind, so that it counts for little; chosen
_WEEK = 7 * SLOTS_A_DAY
_PRESENT = (DAYS + 3) * SLOTS_A_DAY  # the present's column when the slots are laid out
_COLUMNS = _PRESENT + 3 * SLOTS_A_DAY

Columns = NDArray[np.int64]


def slot_of(time: int) -> int:
    return -(-time // SLOT)


class CountHistory:
    """One row a series: a zone's people at the end of each slot, or those through a way during it.

    Whole weeks without data take no columns, so what was learned before a long pause still serves after it.
    """

    def __init__(self, ids: Sequence[str], timezone: tzinfo, memory: StateDict) -> None:
        self.ids = ids
        self._timezone = timezone
        self.slots: Columns = memory.get("slots", np.zeros(0, np.int64))
        self.counts = np.full((len(ids), len(self.slots)), np.nan, np.float32)
        # The part of each count that the schedule explains. NaN: the slot is not to be learned from.
        self.planned = np.zeros_like(self.counts)
        self.weekday: NDArray[np.int64] = memory.get("weekday", np.zeros(0, np.int64))
        # The CRC-32 of each slot's kind of day, which is 0 for an ordinary one.
        self.day_kind: NDArray[np.int64] = memory.get("day_kind", np.zeros(0, np.int64))
        here, there = matching(ids, memory)
        if memory:
            self.counts[here] = memory["counts"][there]
            self.planned[here] = memory["planned"][there]
        self.offset = np.zeros(0, np.int64)  # of local time, in slots
        self._origin: int | None = None  # the slot of column 0, were no week left out
        self._oldest = 0  # the first column with data

    def state_dict(self) -> dict[str, NDArray[Any]]:
        used = self._used()
        return {
            "ids": np.array(self.ids, str),
            "slots": self.slots[used],
            "counts": self.counts[:, used],
            "planned": self.planned[:, used],
            "weekday": self.weekday[used],
            "day_kind": self.day_kind[used],
        }

    def adopt(self, other: "CountHistory") -> None:
        """Fill this history's gaps from another of the same series."""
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
        self._origin = None

    def frozen(self) -> Self:
        """A copy that a forecast may change on another thread."""
        clone = copy.copy(self)
        clone.counts = self.counts.copy()
        clone.planned = self.planned.copy()
        clone.weekday = self.weekday.copy()
        clone.day_kind = self.day_kind.copy()
        return clone

    def reach(self, slot: int) -> int:
        """The column of the present slot, with room for a day and more after it."""
        if self._origin is None or not _PRESENT - SLOTS_A_DAY <= slot - self._origin < _PRESENT + SLOTS_A_DAY:
            self._lay_out(slot)
        return self.column(slot)

    def column(self, slot: int) -> int:
        return slot - (self._origin or 0)

    def spread(self, rows: slice, start: int, end: int, people: Sequence[float]) -> slice:
        """Add people evenly over an interval, and return its columns."""
        last = slot_of(end)
        first = max(min(start // SLOT + 1, last), last - _WEEK)
        columns = slice(max(self.column(first), 0), max(self.column(last) + 1, 0))
        if first == last:
            shares: Numbers = np.ones(columns.stop - columns.start)
        else:
            edges = np.arange(last - (columns.stop - columns.start), last + 1) * SLOT
            shares = np.diff(np.clip(edges, start, end)).astype(float) / (end - start)
        self.counts[rows, columns] = np.fmax(self.counts[rows, columns], 0) + np.outer(people, shares)
        return columns

    def background(self, rows: Indices, columns: Columns) -> Numbers:
        """[row, ...columns]: the counts less what was planned; NaN where there is nothing to learn from."""
        cells = rows.reshape(-1, *[1] * columns.ndim) * self.counts.shape[1] + columns
        counts: Numbers = (self.counts.take(cells) - self.planned.take(cells)).astype(float)
        return counts

    def days_back(self, column: int) -> Columns:
        """[day]: 1, 2, ... as far as there may be data."""
        return np.arange(1, np.clip((column - self._oldest) // SLOTS_A_DAY + 1, 1, DAYS) + 1)

    def earlier(self, columns: Columns, days: Columns) -> Columns:
        """[day, ...columns]: the columns of the same local time, so many days before."""
        before = np.maximum(columns - SLOTS_A_DAY * days.reshape(-1, *[1] * columns.ndim), 0)
        earlier: Columns = np.maximum(before + self.offset[columns] - self.offset[before], 0)
        return earlier

    def likeness(self, columns: Columns, earlier: Columns) -> tuple[Mask, Mask, Numbers]:
        """Of the earlier columns: the same weekday? The same side of the weekend? And their age in days.

        A day of another kind, such as term in the exams, is taken to be much older than it is.
        """
        today = self.weekday[columns]
        then = self.weekday[earlier]
        age = np.minimum((self.slots[columns] - self.slots[earlier]) / SLOTS_A_DAY, _MAX_AGE)
        age += _OTHER_KIND_AGE * (self.day_kind[columns] != self.day_kind[earlier])
        return today == then, (today < 5) == (then < 5), age

    def local_hour(self, column: int) -> int:
        return int((self.slots[column] + self.offset[column]) % SLOTS_A_DAY * 24 // SLOTS_A_DAY)

    def mark_days(self, columns: slice | Indices, calendar: SiteCalendar) -> None:
        """Set the kind of day of these columns, and the weekday, which for a holiday is Sunday."""
        slots = self.slots[columns]
        kinds, which = np.unique(calendar.day_kinds(slots * SLOT - SLOT // 2), return_inverse=True)
        self.day_kind[columns] = np.array([zlib.crc32(kind.encode()) for kind in kinds], np.int64)[which]
        weekday = _weekday(slots + self.offset[columns])
        self.weekday[columns] = np.where(kinds[which] == HOLIDAY, SUNDAY, weekday)

    def mark_past_days(self, calendar: SiteCalendar) -> None:
        """Apply a calendar to the days that were recorded before it named them."""
        unnamed = np.flatnonzero(self.day_kind == 0)
        self.mark_days(unnamed[calendar.day_kinds(self.slots[unnamed] * SLOT - SLOT // 2) != ""], calendar)

    def highest(self, rows: Indices) -> Numbers:
        """[row]: the highest count of any slot that is fit to learn from."""
        counts = self.counts[rows] + 0 * self.planned[rows]
        highest: Numbers = np.fmax.reduce(counts, axis=1, initial=0).astype(float)
        return highest

    def _used(self) -> Indices:
        return np.flatnonzero(~np.isnan(self.counts).all(axis=0))

    def _lay_out(self, present: int) -> None:
        used = self._used()
        if len(used) and (ahead := self.slots[used[-1]] - present) > SLOTS_A_DAY:
            self.slots = self.slots - (ahead // _WEEK + 1) * _WEEK  # the clock was set back: keep it all
        used = used[self.slots[used] <= present + 1]
        anchors = np.append(self.slots[used], present + 2)
        empty_weeks = (np.diff(anchors, append=present + 3) - 1) // _WEEK
        self._origin = present - _PRESENT
        places = anchors - self._origin + _WEEK * empty_weeks[::-1].cumsum()[::-1]
        every = np.arange(_COLUMNS)
        following = np.minimum(np.searchsorted(places, every), len(places) - 1)
        self.slots = every + (anchors - places)[following]
        self.offset = self._offsets()
        used = used[places[:-1] > 0]
        places = places[:-1][places[:-1] > 0]
        counts = np.full((len(self.ids), _COLUMNS), np.nan, np.float32)
        planned = np.zeros_like(counts)
        weekday = _weekday(self.slots + self.offset)
        counts[:, places] = self.counts[:, used]
        planned[:, places] = self.planned[:, used]
        weekday[places] = self.weekday[used]
        day_kind = np.zeros(_COLUMNS, np.int64)
        day_kind[places] = self.day_kind[used]
        self.counts = counts
        self.planned = planned
        self.weekday = weekday
        self.day_kind = day_kind
        self._oldest = int(places.min(initial=_PRESENT))

    def _offsets(self) -> Columns:
        def offset(slot: int) -> int:
            shift = to_datetime(slot * SLOT, self._timezone).utcoffset()
            return round(shift.total_seconds() * SECOND) // SLOT if shift else 0

        offsets = []
        for day in self.slots.reshape(-1, SLOTS_A_DAY):
            first = offset(int(day[0]))
            last = offset(int(day[-1]))
            offsets.append(np.full(len(day), first) if first == last else [*map(offset, day.tolist())])
        return np.concatenate(offsets)


def _weekday(local_slots: Columns) -> Columns:
    return ((local_slots - 1) // SLOTS_A_DAY + 3) % 7  # the epoch was a Thursday
