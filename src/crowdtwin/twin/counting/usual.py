"""What is usual at each time of the week, and how far the counts are above it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from crowdtwin.detectors.counts import Excess
from crowdtwin.ingest.observations import Numbers
from crowdtwin.ingest.times import MINUTE
from crowdtwin.twin.counting.graph import Graph
from crowdtwin.twin.counting.history import SLOT, SLOTS_A_DAY, Columns, History, weighted_quantiles

_WINDOWS = np.array([1, 3, 6])  # slots
_WITHIN = (np.arange(_WINDOWS[-1])[::-1, None] < _WINDOWS).astype(float)  # [slot up to the last, window]
_DAYS = 42
_LIKE_DAYS = 5  # before anything is usual; a weekend takes longer to learn
_BLOCK = SLOTS_A_DAY // 4  # slots worked out at once
_MARGIN = 12  # slots either side of a block
_NOTABLE = 1.5  # deviations
_OUTWARD = 1.5  # those who came in a surge leave again, so leaving counts for less


class Usual:
    """Medians over like days, so that past incidents do not move them. All of it comes from the history."""

    def __init__(self, graph: Graph, history: History) -> None:
        self._graph, self._history = graph, history
        self._is_zone = np.arange(len(history.ids)) < len(graph.zones)
        self.is_known = False  # for anything, in the hours last asked for
        self._first = -(2**40)  # the slot that the tables start with
        self._usual = self._spread = np.zeros((len(history.ids), 0, len(_WINDOWS)))  # [series, slot, window]

    def in_slot(self, slot: int) -> Numbers:
        """[series]; NaN where it is not known yet."""
        self._reach(slot)
        return self._usual[:, slot - self._first, 0]

    def excesses(self, slot: int, rows: NDArray[np.intp], ends: Columns) -> tuple[tuple[Excess, ...], int]:
        """Notable excesses up to each row's slot in `ends`, and how many rows have a usual."""
        self._reach(slot)
        history, at = self._history, ends - self._first
        columns = ends[:, None] + history.column(0) + np.arange(1 - _WINDOWS[-1], 1)
        counts = history.counts[rows[:, None], columns] + 0 * history.planned[rows[:, None], columns]
        observed, usual = self._windows(rows, counts[:, None].astype(float))[:, 0], self._usual[rows, at]
        # A rush that comes one slot early or late is the usual one.
        usual[:, 0] = self._usual[rows[:, None], at[:, None] + np.arange(-1, 2), 0].max(axis=1)
        deviations = np.nan_to_num((_even(observed) - _even(usual)) / self._spread[rows, at])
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
                usual=float(usual[cell]),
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

    def _windows(self, rows: NDArray[np.intp], counts: Numbers) -> Numbers:
        """[row, moment, window] from [row, moment, slot]: a way's sum, or a zone's mean."""
        sums = np.where(np.isnan(counts) @ _WITHIN, np.nan, np.nan_to_num(counts) @ _WITHIN)
        return sums / np.where(self._is_zone[rows, None, None], _WINDOWS, 1)

    def _reach(self, slot: int) -> None:
        first = slot // _BLOCK * _BLOCK - _MARGIN
        if first == self._first:
            return
        history, self._first, slots = self._history, first, _BLOCK + 2 * _MARGIN
        self._usual, self._spread = np.full((2, len(history.ids), slots, len(_WINDOWS)), np.nan)
        self.is_known = False
        columns = history.column(first) + np.arange(1 - _WINDOWS[-1], slots)
        earlier = history.earlier(columns, history.days_back(history.column(slot))[:_DAYS])
        if len(earlier) < _LIKE_DAYS:
            return
        rows = np.flatnonzero(~np.isnan(history.counts[:, earlier[:, _MARGIN::6]]).all(axis=(1, 2)))
        past = sliding_window_view(np.maximum(history.background(rows, earlier), 0), _WINDOWS[-1], axis=-1)
        past = self._windows(rows, past.reshape(len(rows), len(earlier) * slots, _WINDOWS[-1]))
        past = past.reshape(len(rows), len(earlier), slots, len(_WINDOWS))
        same_day, same_kind = (like[:, -slots:, None] for like in history.likeness(columns, earlier)[:2])
        known = ~np.isnan(past)
        usual = weighted_quantiles(past, same_kind, 0.5)[0]
        scatter = weighted_quantiles(np.abs(_even(past) - _even(usual)[:, None]), same_kind, 0.68)[0]
        # A weekly market or lecture is usual on its own weekday.
        weekly = np.where((known & same_day).sum(axis=1) >= 2, weighted_quantiles(past, same_day, 0.4)[0], 0)
        enough = (known & same_kind).sum(axis=1) >= _LIKE_DAYS
        self.is_known = bool(enough.any())
        self._usual[rows] = np.where(enough, np.maximum(usual, weekly), np.nan)
        # Few days give a rough scatter, so it is pooled over two hours, and drawn towards that of chance.
        near = np.abs(np.arange(slots)[:, None] - np.arange(slots)) <= 6
        pooled = near @ np.nan_to_num(scatter**2) / np.maximum(near @ (~np.isnan(scatter) * 1.0), 1)
        self._spread[rows] = np.sqrt((1 + np.maximum(pooled, 1)) / 2)


def _even(counts: Numbers) -> Numbers:
    """Anscombe's transform, under which chance alone scatters any count by one."""
    return 2 * np.sqrt(counts + 3 / 8)
