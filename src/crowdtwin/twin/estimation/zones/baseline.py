"""The seasonal baseline of every count, and how far the present counts are above it.

For windows of 10, 30 and 60 minutes, the baseline b is the median at that local time over the like days
(weekdays or weekends) of six weeks, or the same weekday's 40% point if that is higher. Medians keep past
incidents from moving it. A count c, in people, then lies

    (A(c) - A(b)) / sqrt((1 + max(s², 1)) / 2)    deviations above it,    A(x) = 2 sqrt(x + 3/8)

where A gives a Poisson count unit variance (Anscombe 1948), and s is the 68% point of |A(past) - A(median)|,
pooled over two hours. All of it is computed from the history, so nothing is stored.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.detectors.evidence import Excess
from crowdtwin.ingest.times import MINUTE
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY, Columns, CountHistory

# All chosen.
_WINDOWS = np.array([1, 3, 6])  # slots
_WITHIN = (np.arange(_WINDOWS[-1])[::-1, None] < _WINDOWS).astype(float)  # [slot up to the last, window]
_DAYS = 42
_MIN_LIKE_DAYS = 5  # that a baseline needs
_BLOCK = SLOTS_A_DAY // 4  # slots worked out at once
_MARGIN = 12  # slots either side of a block
_ROWS_A_SLOT = 20  # of the next block that a large site works out ahead, so as not to stall the engine
_NOTABLE = 1.5  # deviations
_OUTWARD = 1.5  # those who came in a surge leave again, so leaving counts for less


class _Block:
    """Tables of [series, slot, window], from the slot `first` on."""

    def __init__(self, first: int, series: int) -> None:
        self.first = first
        self.rows_done = 0
        self.is_known = False
        self.usual: Numbers = np.full((series, _BLOCK + 2 * _MARGIN, len(_WINDOWS)), np.nan)
        self.spread = self.usual.copy()


class SeasonalBaseline:
    def __init__(self, graph: ZoneGraph, history: CountHistory) -> None:
        self._graph = graph
        self._history = history
        self._is_zone = np.arange(len(history.ids)) < len(graph.zones)
        self._block = self._next = _Block(-(2**40), 0)

    @property
    def is_known(self) -> bool:
        """Whether any series has a baseline in the hours last asked for."""
        return self._block.is_known

    def in_slot(self, slot: int) -> Numbers:
        """[series]: the baseline of one slot; NaN where it is not known yet."""
        block = self._block_of(slot)
        usual: Numbers = block.usual[:, slot - block.first, 0]
        return usual

    def excesses(self, slot: int, rows: Indices, ends: Columns) -> tuple[tuple[Excess, ...], int]:
        """Notable excesses up to each row's slot in `ends`, and how many rows have a baseline."""
        block = self._block_of(slot)
        history = self._history
        at = ends - block.first
        columns = ends[:, None] + history.column(0) + np.arange(1 - _WINDOWS[-1], 1)
        counts = history.counts[rows[:, None], columns] + 0 * history.planned[rows[:, None], columns]
        observed = self._windows(rows, counts[:, None].astype(float))[:, 0]
        usual = block.usual[rows, at]
        # A rush that comes one slot early or late is the usual one.
        usual[:, 0] = block.usual[rows[:, None], at[:, None] + np.arange(-1, 2), 0].max(axis=1)
        deviations = np.nan_to_num((_anscombe(observed) - _anscombe(usual)) / block.spread[rows, at])
        deviations[~self._is_zone[rows] & ((rows - len(self._graph.zones)) % 2 == 1)] /= _OUTWARD
        found = []
        for index in np.flatnonzero(deviations.max(axis=1) > _NOTABLE):
            cell = (index, deviations[index].argmax())
            door, zone, leaving = self._place(int(rows[index]))
            excess = Excess(
                door=door,
                zone=zone,
                leaving=leaving,
                observed=float(observed[cell]),
                baseline=float(usual[cell]),
                minutes=float(_WINDOWS[cell[1]] * SLOT / MINUTE),
                deviations=float(deviations[cell]),
            )
            found.append(excess)
        return tuple(found), int((~np.isnan(usual[:, 0])).sum())

    def _place(self, row: int) -> tuple[str | None, str | None, bool]:
        graph = self._graph
        if self._is_zone[row]:
            return None, graph.zones[row], False
        door, leaving = divmod(row - len(graph.zones), 2)
        zone = graph.zone_of(door)
        return graph.doors[door], None if zone is None else graph.zones[zone], bool(leaving)

    def _windows(self, rows: Indices, counts: Numbers) -> Numbers:
        """[row, moment, window] from [row, moment, slot]: a way's sum, or a zone's mean."""
        sums = np.where(np.isnan(counts) @ _WITHIN, np.nan, np.nan_to_num(counts) @ _WITHIN)
        return sums / np.where(self._is_zone[rows, None, None], _WINDOWS, 1)

    def _block_of(self, slot: int) -> _Block:
        first = slot // _BLOCK * _BLOCK - _MARGIN
        series = len(self._history.ids)
        if first != self._block.first:
            self._block = self._next if first == self._next.first else _Block(first, series)
            self._next = _Block(first + _BLOCK, series)
            self._fill(self._block, series, slot)
        start = self._next.first + _MARGIN
        self._fill(self._next, series - (start - slot) * max(_ROWS_A_SLOT, series // _BLOCK + 1), start)
        return self._block

    def _fill(self, block: _Block, until: int, slot: int) -> None:
        """Fill in the rows before `until`, from the days that lie before `slot`."""
        if until <= block.rows_done:
            return
        history = self._history
        slots = _BLOCK + 2 * _MARGIN
        rows = np.arange(block.rows_done, until)
        block.rows_done = until
        columns = history.column(block.first) + np.arange(1 - _WINDOWS[-1], slots)
        earlier = history.earlier(columns, history.days_back(history.column(slot))[:_DAYS])
        if len(earlier) < _MIN_LIKE_DAYS:
            return
        rows = rows[~np.isnan(history.counts[rows][:, earlier[:, _MARGIN::6]]).all(axis=(1, 2))]
        past = sliding_window_view(np.maximum(history.background(rows, earlier), 0), _WINDOWS[-1], axis=-1)
        past = self._windows(rows, past.reshape(len(rows), len(earlier) * slots, _WINDOWS[-1]))
        past = past.reshape(len(rows), len(earlier), slots, len(_WINDOWS))
        same_day, same_kind = (like[:, -slots:, None] for like in history.likeness(columns, earlier)[:2])
        known = ~np.isnan(past)
        usual = _quantile(past, same_kind, 0.5)
        scatter = _quantile(np.abs(_anscombe(past) - _anscombe(usual)[:, None]), same_kind, 0.68)
        # A weekly market or lecture is usual on its own weekday.
        weekly = np.where((known & same_day).sum(axis=1) >= 2, _quantile(past, same_day, 0.4), 0)
        enough = (known & same_kind).sum(axis=1) >= _MIN_LIKE_DAYS
        block.is_known |= bool(enough.any())
        block.usual[rows] = np.where(enough, np.maximum(usual, weekly), np.nan)
        # Few days give a rough scatter, so it is pooled over two hours, and shrunk towards Poisson's.
        near = np.abs(np.arange(slots)[:, None] - np.arange(slots)) <= 6
        pooled = near @ np.nan_to_num(scatter**2) / np.maximum(near @ (~np.isnan(scatter) * 1.0), 1)
        block.spread[rows] = np.sqrt((1 + np.maximum(pooled, 1)) / 2)


def _quantile(values: Numbers, chosen: Mask, share: float) -> Numbers:
    """Over the `chosen` days of `values` [row, day, ...], leaving out NaN; NaN if all are."""
    ranked = np.sort(np.where(chosen, values, np.nan), axis=1)  # NaN comes last
    picks = np.ceil(share * (~np.isnan(ranked)).sum(axis=1, keepdims=True)).astype(np.intp) - 1
    return np.take_along_axis(ranked, picks, 1)[:, 0]


def _anscombe(counts: Numbers) -> Numbers:
    """The variance-stabilising transform A."""
    return 2 * np.sqrt(counts + 3 / 8)
