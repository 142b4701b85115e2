"""The occupancy estimator: it takes counts, levels and time, and gives the figures of `zone_figures`."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Mask, Records
from crowdtwin.base.state import StateDict, matching, section, sections
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.estimation.zones.boundaries import OVERNIGHT, SparseRows
from crowdtwin.twin.estimation.zones.filter_bank import FilterBank
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.history import SLOT
from crowdtwin.twin.estimation.zones.zone_figures import ZoneRow, ZoneTables, estimate, lapses
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import Increments, Redating
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.tables import new_table


class OccupancyEstimator:
    """`zones` is a table with a `ZoneRow` for each."""

    def __init__(self, site: Site, graph: ZoneGraph, memory: StateDict, health: HealthMonitor) -> None:
        self._graph = graph
        self.health = health
        self.heard = health.doors.heard
        self._revision = -1  # of the health that `_figures` rests on
        self.filters = FilterBank(graph, memory)
        self._cumulative = np.isin(graph.doors, memory["cumulative.doors"] if memory else [])  # sends totals
        self.zones = zones = new_table(ZoneRow, len(graph.zones))
        zones["row"][graph.has_doors] = np.arange(graph.has_doors.sum())
        zones["allowance"] = [max((zone.capacity or 0) / 4, 10) for zone in site.zones]
        self.level_at: NDArray[np.int64] = zones["level_at"]
        self._is_sound: Mask = zones["is_sound"]
        matrices = map(SparseRows.of, (self.filters.terms, graph.sparse_parts, graph.to_regions))
        self._tables = ZoneTables(zones, health.zones.table, health.doors.table, *matrices)
        self._figures = Figures.unknown(len(graph.zones))
        self._cache_valid = range(0)
        if levels := section(memory, "levels"):
            here, there = matching(graph.zones, levels)
            zones["level"][here] = levels["count"][there]
            zones["level_at"][here] = levels["time"][there]
            zones["by_hand"][here] = levels["by_hand"][there]

    def state_dict(self) -> dict[str, NDArray[np.generic]]:
        parts = sections(
            cumulative={"doors": np.array(self._graph.doors, str)[self._cumulative]},
            levels={
                "ids": np.array(self._graph.zones, str),
                "count": self.zones["level"].copy(),
                "time": self.level_at.copy(),
                "by_hand": self.zones["by_hand"].copy(),
            },
        )
        return {**parts, **self.filters.state_dict()}

    @property
    def periodic(self) -> Mask:
        return self.health.doors.period > 0

    def lapses(self, now: int) -> tuple[int, int]:
        """If nothing more is heard: when a zone may next turn unknown, and when nothing will be known."""
        return lapses(self.zones, self._tables.zone_health, self._tables.door_health, now)

    def resume(self, stopped: int, now: int) -> None:
        """Start again. The time that the twin was down counts against no sensor."""
        if now < stopped - SLOT:  # the clock was set back, so no remembered time means anything
            self.level_at[:] = -NEVER
            self.filters.forget_times()
        self._cache_valid = range(0)
        if stopped > -NEVER and (down := abs(now - stopped)) > SLOT:
            # Totals catch up, and a periodic counter's gap shows in its next reports.
            lost = ~self._cumulative & ((self.heard & ~self.periodic) | (down >= OVERNIGHT))
            self.filters.add_outage(lost, down)

    def count_doors(self, increments: Increments) -> None:
        self._cache_valid = range(0)
        self.filters.count(increments, self._cumulative)

    def redate(self, door: int, redating: Redating) -> None:
        self._cache_valid = range(0)
        self.filters.redate(door, redating)

    def count_zones(self, levels: Records, is_new: Mask) -> None:
        """Correct the filters by sensors' `LevelRow`s, once `zones` holds those that are new."""
        self._cache_valid = range(0)
        if len(self.filters.filter.ids):
            usable = self.filters.is_enclosed & ~self.health.zones.failed
            for zone, time, count in levels[is_new & usable[levels["zone"]]].tolist():
                self.filters.observe_count(zone, time, count)

    def head_count(self, zone: int, time: int, count: float) -> None:
        """Take an operator's true count."""
        if time < self.level_at[zone]:
            return
        self._cache_valid = range(0)
        self.zones["level"][zone] = count
        self.level_at[zone] = time
        self.zones["by_hand"][zone] = True
        if self.filters.is_enclosed[zone]:
            self.filters.observe_count(zone, time, count)

    def step(self, time: int, hour: int) -> None:
        """End a slot, once a door has been heard."""
        self.filters.step(self._tables.door_health, time, hour)
        self._cache_valid = range(0)

    def decay_traffic(self, now: int) -> None:
        doors = self.health.doors
        self.filters.decay_traffic((now <= doors.valid_until) & ~doors.failed)
        self._cache_valid = range(0)

    def close_doors(self, shut: Mask) -> None:
        self.filters.boundaries.shut[:] = shut
        self._cache_valid = range(0)

    def figures(self, now: int) -> Figures:
        """Each zone's count and band. They are cached until an input comes or a reading ages."""
        now = int(now)
        if now not in self._cache_valid or self._revision != self.health.revision:
            self._revision = self.health.revision
            values = np.empty((3, len(self.zones)))
            basis = np.empty(len(self.zones), np.int8)
            last = estimate(self._tables, self.filters.boundaries, now, values, basis)
            self._figures = Figures(values[0], values[1], values[2], basis)
            self._cache_valid = range(now, last + 1)
        return self._figures

    def sound_zones(self, now: int) -> Mask:
        """[zone]: its inferred count is fit to learn from, as working counters keep it."""
        self.figures(now)
        return self._is_sound
