"""Choose the counts that are compared with their baseline: the sound, current and unannounced ones."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crowdtwin.base.arrays import Mask
from crowdtwin.detectors.evidence import MIN_EXCESS, Excess
from crowdtwin.ingest.times import HOUR, MINUTE
from crowdtwin.twin.estimation.zones.baseline import SeasonalBaseline, choose_ends
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.history import SLOT, CountHistory, slot_of
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.situation import Mode, Situation

# All chosen.
_BEFORE = HOUR  # a schedule entry, when its people may come
_AFTER = 90 * MINUTE  # its end, while they may still be leaving


class SurgeMonitor:
    def __init__(self, graph: ZoneGraph, health: HealthMonitor, history: CountHistory) -> None:
        self._graph = graph
        self._health = health
        self._history = history
        self.baseline = SeasonalBaseline(history, len(graph.zones))
        # Places are the zones and then the doors. Those that the same people may pass through share a label.
        joins = sparse.hstack([graph.sparse_parts, graph.sides], format="csr")
        joins.resize((joins.shape[1],) * 2)  # type: ignore[arg-type]  # the stubs allow no shape here
        self._label = connected_components(joins, directed=False)[1]
        # Where the doors do not tell how people move, they may go anywhere.
        self._is_loose = np.append(graph.drawn & ~graph.has_doors, (graph.source == graph.target)[::2])
        self._place = np.append(
            np.arange(len(graph.zones)), len(graph.zones) + np.arange(len(graph.ways)) // 2
        )
        self._is_diverted_to = np.zeros(len(history.ids), bool)  # [series]
        self._ends = np.zeros(len(history.ids), np.int64)

    def close_ways(self, closed: Mask) -> None:
        """The ways beside these take their people."""
        self._is_diverted_to[len(self._graph.zones) :] = self._graph.beside(closed)

    def review(
        self, now: int, present: Figures, situation: Situation, schedule: ScheduleIndex
    ) -> tuple[tuple[Excess, ...], int]:
        """The counts that are notably above their baseline, and how many series have one."""
        slot = slot_of(now)
        measured = present.basis == Basis.MEASURED.value
        if now % SLOT:
            column = self._history.column(slot)
            self._history.counts[: len(measured), column] = np.where(measured, present.value, np.nan)
        announced = self._announced(now, situation, schedule)
        choose_ends(slot, measured, self._health.zones.table, self._health.doors.table, announced, self._ends)
        found, watched = self.baseline.excesses(slot, self._ends, MIN_EXCESS)
        return tuple(self._excess(*row) for row in found.tolist()), watched

    def _excess(self, row: int, slots: int, observed: float, baseline: float, deviations: float) -> Excess:
        graph = self._graph
        door, leaving = divmod(row - len(graph.zones), 2)
        zone = row if door < 0 else graph.zone_of(door)
        return Excess(
            door=None if door < 0 else graph.doors[door],
            zone=None if zone is None else graph.zones[zone],
            leaving=door >= 0 and bool(leaving),
            observed=observed,
            baseline=baseline,
            minutes=slots * SLOT / MINUTE,
            deviations=deviations,
        )

    def _announced(self, now: int, situation: Situation, schedule: ScheduleIndex) -> Mask:
        """[series]: whether the mode, a closed door or a schedule entry explains a crowd there."""
        graph = self._graph
        entries = schedule.between(now - _AFTER, now + _BEFORE)
        is_everywhere = situation.mode is not Mode.NORMAL or schedule.is_holiday(now)
        if not (entries or is_everywhere):
            return self._is_diverted_to
        places = []
        for entry in entries:
            is_everywhere |= entry.zone is None and entry.door is None
            if entry.zone in graph.zone_index:
                places.append(graph.zone_index[entry.zone])
            if entry.door in graph.door_index:
                places.append(len(graph.zones) + graph.door_index[entry.door])
        is_joined = np.zeros(len(self._label), bool)
        is_joined[self._label[places]] = True
        announced = is_joined[self._label] | (self._is_loose & bool(places))
        announced |= is_everywhere or self._is_loose[places].any()
        explained: Mask = announced[self._place] | self._is_diverted_to
        return explained
