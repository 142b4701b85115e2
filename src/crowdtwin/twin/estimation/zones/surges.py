"""Choose the counts that may be compared with the usual: those that are sound, current and unannounced."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.evidence import Excess
from crowdtwin.ingest.times import HOUR, MINUTE
from crowdtwin.twin.estimation.zones.baseline import SeasonalBaseline
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.history import SLOT, CountHistory, slot_of
from crowdtwin.twin.estimation.zones.occupancy import OccupancyEstimator
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.situation import Mode, Situation

_BEFORE, _AFTER = HOUR, 90 * MINUTE  # round a schedule entry, when its people come and go
_OLDEST = 6  # slots; older counts are history


class SurgeMonitor:
    def __init__(self, graph: ZoneGraph, estimator: OccupancyEstimator, history: CountHistory) -> None:
        self._graph, self._estimator, self._history, self.baseline = (
            graph,
            estimator,
            history,
            SeasonalBaseline(graph, history),
        )
        # [place, place] over zones and then doors: those that the same people may pass through.
        sides, zones = graph.sides != 0, graph.parts @ graph.parts.T > 0
        self._joined = np.block([[zones, sides], [sides.T, np.eye(len(graph.doors), dtype=bool)]])
        while ((wider := self._joined.astype(np.float32) @ self._joined > 0) != self._joined).any():
            self._joined = wider
        # Where the doors do not tell how people move, they may go anywhere.
        loose = np.append(graph.drawn & ~graph.has_doors, ~sides.any(axis=0))
        self._joined |= loose | loose[:, None]

    def review(
        self,
        now: int,
        present: Figures,
        situation: Situation,
        schedule: ScheduleIndex,
        open_ways: NDArray[np.bool_],
    ) -> tuple[tuple[Excess, ...], int]:
        graph, estimator, slot = self._graph, self._estimator, slot_of(now)
        zones = len(graph.zones)
        measured = present.basis == Basis.MEASURED
        if now % SLOT:
            self._history.counts[:zones, self._history.column(slot)] = np.where(
                measured, present.value, np.nan
            )
        doors = estimator.health.doors
        reported = [
            slot_of(last) if period else slot
            for last, period in zip(doors.last.tolist(), doors.period, strict=True)
        ]
        ends = np.append(np.full(zones, slot), np.repeat(np.array(reported, np.int64), 2))
        working = np.append(measured, np.repeat(estimator.heard & ~estimator.suspect_doors, 2))
        working &= ~np.append(estimator.health.zones.steady, np.repeat(doors.steady, 2))
        announced = self._announced(now, situation, schedule)
        announced = np.append(announced[:zones], np.repeat(announced[zones:], 2) | graph.beside @ ~open_ways)
        rows = np.flatnonzero(working & (ends >= slot - _OLDEST) & ~announced)
        return self.baseline.excesses(slot, rows, np.minimum(ends[rows], slot))

    def _announced(self, now: int, situation: Situation, schedule: ScheduleIndex) -> NDArray[np.bool_]:
        """[place]"""
        graph, announced = self._graph, np.full(len(self._joined), situation.mode is not Mode.NORMAL)
        for entry in schedule.between(now - _AFTER, now + _BEFORE):
            if entry.zone is None and entry.door is None:
                announced[:] = True
            if entry.zone in graph.zone_index:
                announced |= self._joined[graph.zone_index[entry.zone]]
            if entry.door in graph.door_index:
                announced |= self._joined[len(graph.zones) + graph.door_index[entry.door]]
        return announced
