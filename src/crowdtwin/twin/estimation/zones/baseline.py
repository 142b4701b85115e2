"""The seasonal baseline of every count, and how far the present counts are above it.

For windows of 10, 30 and 60 minutes, the baseline b is the median at that local time over the like days
(weekdays or weekends) of six weeks, or the same weekday's 40% point if that is higher. Medians keep past
incidents from moving it. A count c, in people, then lies

    (A(c) - A(b)) / sqrt((1 + max(s², 1)) / 2)    deviations above it,    A(x) = 2 sqrt(x + 3/8)

where A gives a Poisson count unit variance (Anscombe 1948), and s is the 68% point of |A(past) - A(median)|,
pooled over two hours. All of it is computed from the history, so nothing is stored.
"""

import math
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers, Records
from crowdtwin.base.times import NEVER
from crowdtwin.twin.estimation.zones.history import (
    SLOTS_A_DAY,
    Columns,
    CountHistory,
    PastCounts,
    background_at,
    day_likeness,
    days_before,
    earlier_column,
    slot_of,
)
from crowdtwin.twin.estimation.zones.quantiles import weighted_quantile
from crowdtwin.twin.state.tables import array_field, new_table, row_step, table_kernel

# All chosen.
_WINDOWS = (1, 3, 6)  # slots
_DAYS = 42
_MIN_LIKE_DAYS = 5  # that a baseline needs
_POOLED = 6  # slots either side
_MAX_AGE = 6  # slots, of a count that is compared
_SURVEYED = SLOTS_A_DAY // 4  # slots for which one look for any baseline holds
_NOTABLE = 1.5  # deviations
_OUTWARD = 1.5  # those who came in a surge leave again, so leaving counts for less

_NOT_COMPARED = -NEVER  # in place of a slot
_BEHIND = _MAX_AGE + _POOLED + _WINDOWS[-1] - 1  # columns before the present that are read
_SPAN = _BEHIND + 1 + _POOLED
_OTHER_SIDE, _SAME_SIDE, _SAME_DAY = range(3)


@dataclass
class _EarlierDays:
    """For each column round the present, the same time on earlier days. The rest is room to work in."""

    present: int = 0
    days: int = 0
    columns: Columns = array_field(_SPAN, _DAYS, dtype=np.int64)
    likeness: Columns = array_field(_SPAN, _DAYS, dtype=np.int64)
    values: Numbers = array_field(_DAYS)
    ones: Numbers = array_field(_DAYS, fill=1)


@dataclass
class ExcessRow:
    row: int = 0  # of the history
    slots: int = 0  # of its window
    observed: float = 0.0
    baseline: float = 0.0
    deviations: float = 0.0


class SeasonalBaseline:
    """The history's first `zones` rows are zones, and the others are ways."""

    def __init__(self, history: CountHistory, zones: int) -> None:
        self._history = history
        self._zones = zones
        self._earlier = new_table(_EarlierDays, 1)
        self._found = new_table(ExcessRow, len(history.ids))
        self._surveyed: int | None = None
        self.is_known = False  # any series has a baseline in the hours last compared

    def of_ways(self, slot: int) -> Numbers:
        """[door, in or out]: the baseline of one slot; NaN where it is not known yet."""
        usual = np.empty(len(self._found) - self._zones)
        _fill_usual(self._history.past, self._earlier, self._history.column(slot), self._zones, usual)
        return usual.reshape(-1, 2)

    def excesses(self, slot: int, ends: Columns, least: float) -> tuple[Records, int]:
        """The `ExcessRow`s that are notable, and how many rows have a baseline.

        Args:
            slot: the present.
            ends: [row] from `choose_ends`.
            least: people above the baseline, in some window, below which nothing is notable.
        """
        history = self._history
        if self._surveyed != slot // _SURVEYED:
            self._surveyed = slot // _SURVEYED
            self.is_known = _has_baseline(
                history.past, self._earlier, history.column(self._surveyed * _SURVEYED)
            )
        found, watched = _compare(
            history.past, self._earlier, history.column(slot), slot, ends, self._zones, least, self._found
        )
        return self._found[:found], watched


@table_kernel
def choose_ends(
    slot: int, measured: Mask, zones: Records, doors: Records, announced: Mask, ends: Columns
) -> None:
    """Fill in `ends` [row], the slot up to which each sound, current and unannounced count is compared.

    `zones` and `doors` are their `PlaceRow`s. Of the zones, only the `measured` ones are compared.
    """
    for row in range(len(ends)):
        end = slot
        if row < len(zones):
            is_sound = measured[row] and not zones[row].steady
        else:
            door = doors[(row - len(zones)) // 2]
            is_sound = door.heard and door.failed_since == NEVER and not door.steady
            if door.period:
                end = min(slot_of(door.last), slot)
        ends[row] = end if is_sound and end >= slot - _MAX_AGE and not announced[row] else _NOT_COMPARED


@table_kernel
def _fill_usual(past: PastCounts, table: Records, column: int, first_row: int, usual: Numbers) -> None:
    earlier: _EarlierDays = table[0]
    _look_back(past, earlier, column, _BEHIND, _BEHIND + 1)
    for way in range(len(usual)):
        usual[way] = _usual(past, earlier, first_row + way, column, 1, 1.0)


@table_kernel
def _has_baseline(past: PastCounts, table: Records, first: int) -> bool:
    """Whether any row has one from two hours before these slots to two hours after."""
    earlier: _EarlierDays = table[0]
    for column in range(first - 2 * _POOLED, first + _SURVEYED + 2 * _POOLED):
        _look_back(past, earlier, column, _BEHIND, _BEHIND + 1)
        for row in range(len(past.counts)):
            if _has_enough_days(past, earlier, row, column):
                return True
    return False


@table_kernel
def _compare(
    past: PastCounts,
    table: Records,
    present: int,
    slot: int,
    ends: Columns,
    zones: int,
    least: float,
    found: Records,
) -> tuple[int, int]:
    earlier: _EarlierDays = table[0]
    _look_back(past, earlier, present, 0, _SPAN)
    size = watched = 0
    for row in range(len(ends)):
        if ends[row] == _NOT_COMPARED:
            continue
        column = present + ends[row] - slot
        is_watched = True
        for near in range(column - 1, column + 2):
            is_watched = is_watched and _has_enough_days(past, earlier, row, near)
        watched += is_watched
        excess: ExcessRow = found[size]
        if _compare_row(past, earlier, row, column, row < zones, least, excess):
            if row >= zones and (row - zones) % 2:
                excess.deviations /= _OUTWARD
            size += excess.deviations > _NOTABLE
    return size, watched


@row_step
def _compare_row(
    past: PastCounts,
    earlier: _EarlierDays,
    row: int,
    column: int,
    is_zone: bool,
    least: float,
    excess: ExcessRow,
) -> bool:
    """Fill in the window that is furthest above its baseline. False if none is above it by `least`."""
    is_above = False
    for length in _WINDOWS:
        scale = 1 / length if is_zone else 1.0
        observed = _observed(past, row, column, length) * scale
        if observed >= least and not is_above:
            is_above = observed >= _baseline(past, earlier, row, column, length, scale) + least
    if not is_above:
        return False
    excess.row = row
    excess.deviations = 0.0
    for length in _WINDOWS:
        scale = 1 / length if is_zone else 1.0
        observed = _observed(past, row, column, length) * scale
        baseline = _baseline(past, earlier, row, column, length, scale)
        deviations = _anscombe(observed) - _anscombe(baseline)
        if deviations > _NOTABLE:  # the spread is never below 1
            deviations /= _spread(past, earlier, row, column, length, scale)
        if deviations > excess.deviations:
            excess.slots = length
            excess.observed = observed
            excess.baseline = baseline
            excess.deviations = deviations
    return True


@row_step
def _look_back(past: PastCounts, earlier: _EarlierDays, present: int, first: int, last: int) -> None:
    """Fill in the entries from `first` up to `last`."""
    earlier.present = present
    earlier.days = min(days_before(past, present), _DAYS)
    for at in range(first, last):
        column = present + at - _BEHIND
        for day in range(earlier.days):
            earlier.columns[at, day] = then = earlier_column(past, column, day + 1)
            same_day, same_side, _ = day_likeness(past, column, then)
            earlier.likeness[at, day] = _SAME_DAY if same_day else _SAME_SIDE if same_side else _OTHER_SIDE


@row_step
def _observed(past: PastCounts, row: int, column: int, length: int) -> float:
    people = 0.0
    for each in range(column + 1 - length, column + 1):
        people += past.counts[row, each] + 0 * past.planned[row, each]
    return people


@row_step
def _gather(
    past: PastCounts, earlier: _EarlierDays, row: int, column: int, length: int, scale: float, likeness: int
) -> int:
    """Put a window's sums on the known days of at least that likeness into `values`. Returns how many."""
    at = column - earlier.present + _BEHIND
    size = 0
    for day in range(earlier.days):
        if earlier.likeness[at, day] >= likeness:
            total = 0.0
            for back in range(length):
                people = background_at(past, row, earlier.columns[at - back, day])
                total += 0.0 if people < 0 else people
            earlier.values[size] = total * scale
            size += not math.isnan(total)
    return size


@row_step
def _has_enough_days(past: PastCounts, earlier: _EarlierDays, row: int, column: int) -> bool:
    at = column - earlier.present + _BEHIND
    known = 0
    for day in range(earlier.days):
        if earlier.likeness[at, day] >= _SAME_SIDE:
            known += not math.isnan(background_at(past, row, earlier.columns[at, day]))
            if known == _MIN_LIKE_DAYS:
                return True
    return False


@row_step
def _usual(
    past: PastCounts, earlier: _EarlierDays, row: int, column: int, length: int, scale: float
) -> float:
    size = _gather(past, earlier, row, column, length, scale, _SAME_SIDE)
    if size < _MIN_LIKE_DAYS:
        return math.nan
    usual = weighted_quantile(earlier.values, earlier.ones, size, 0.5)
    # A weekly market or lecture is usual on its own weekday.
    size = _gather(past, earlier, row, column, length, scale, _SAME_DAY)
    return max(usual, weighted_quantile(earlier.values, earlier.ones, size, 0.4)) if size >= 2 else usual


@row_step
def _baseline(
    past: PastCounts, earlier: _EarlierDays, row: int, column: int, length: int, scale: float
) -> float:
    """The usual count. A rush that comes one slot early or late is the usual one."""
    baseline = 0.0
    reach = length == 1
    for near in range(column - reach, column + reach + 1):
        usual = _usual(past, earlier, row, near, length, scale)
        if math.isnan(usual):
            return math.nan
        baseline = max(baseline, usual)
    return baseline


@row_step
def _spread(
    past: PastCounts, earlier: _EarlierDays, row: int, column: int, length: int, scale: float
) -> float:
    """Few days give a rough scatter, so it is pooled over two hours, and shrunk towards Poisson's."""
    values = earlier.values
    squares = 0.0
    pooled = 0
    for near in range(column - _POOLED, column + _POOLED + 1):
        size = _gather(past, earlier, row, near, length, scale, _SAME_SIDE)
        if size:
            median = _anscombe(weighted_quantile(values, earlier.ones, size, 0.5))
            for day in range(size):
                values[day] = abs(_anscombe(values[day]) - median)
            squares += weighted_quantile(values, earlier.ones, size, 0.68) ** 2
            pooled += 1
    return math.sqrt((1 + max(squares / max(pooled, 1), 1.0)) / 2)


@row_step
def _anscombe(count: float) -> float:
    """The variance-stabilising transform A."""
    return 2 * math.sqrt(count + 3 / 8)
