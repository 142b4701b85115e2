"""Choose the counts that are compared with their baseline: the sound, current and unannounced ones."""

import numpy as np

from crowdtwin.base.arrays import Mask
from crowdtwin.detectors.evidence import Excess
from crowdtwin.ingest.times import HOUR, MINUTE
from crowdtwin.twin.estimation.zones.baseline import SeasonalBaseline
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.history import SLOT, CountHistory, slot_of
from crowdtwin.twin.estimation.zones.occupancy import OccupancyEstimator
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.situation import Mode, Situation

# All chosen.
_BEFORE = HOUR  # a schedule entry, when its people may come
_AFTER = 90 * MINUTE  # its end, while they may still be leaving
_MAX_AGE = 6  # slots, of a count that is compared


class SurgeMonitor:
    def __init__(self, graph: ZoneGraph, estimator: OccupancyEstimator, history: CountHistory) -> None:
        self._graph = graph
        self._estimator = estimator
        self._history = history
        self.baseline = SeasonalBaseline(graph, history)
        # [place, place] over zones and then doors: those that the same people may pass through.
        sides = graph.sides != 0
        zones = graph.parts @ graph.parts.T > 0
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
        open_ways: Mask,
    ) -> tuple[tuple[Excess, ...], int]:
        """The counts that are notably above their baseline, and how many series have one."""
        graph = self._graph
        estimator = self._estimator
        slot = slot_of(now)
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
        working = np.append(measured, np.repeat(estimator.heard & ~estimator.failed_doors, 2))
        working &= ~np.append(estimator.health.zones.steady, np.repeat(doors.steady, 2))
        announced = self._announced(now, situation, schedule)
        announced = np.append(announced[:zones], np.repeat(announced[zones:], 2) | graph.beside @ ~open_ways)
        rows = np.flatnonzero(working & (ends >= slot - _MAX_AGE) & ~announced)
        return self.baseline.excesses(slot, rows, np.minimum(ends[rows], slot))

    def _announced(self, now: int, situation: Situation, schedule: ScheduleIndex) -> Mask:
        """[place]: whether the mode or a schedule entry explains a crowd there."""
        graph = self._graph
        announced = np.full(len(self._joined), situation.mode is not Mode.NORMAL or schedule.is_holiday(now))
        for entry in schedule.between(now - _AFTER, now + _BEFORE):
            if entry.zone is None and entry.door is None:
                announced[:] = True
            if entry.zone in graph.zone_index:
                announced |= self._joined[graph.zone_index[entry.zone]]
            if entry.door in graph.door_index:
                announced |= self._joined[len(graph.zones) + graph.door_index[entry.door]]
        return announced
