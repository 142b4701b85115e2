"""One frozen forecast of a counted site: its free flow, loaded onto the flow model where doors matter.

The flow model gives the free flow back unless a door is closed, or is asked for more than it can pass. So it
is run for just the buildings where that happens, and for all of them in an evacuation.

An evacuation is run three times: with the median time to react and capacities, and with both at the quick
and at the slow edge of their 80% bands. A zone without doors of its own empties through one assumed door.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.sim.capacity import REACTION_ERROR, REACTION_TIME
from crowdtwin.twin.forecast.flow.controls import Control, EntryControl
from crowdtwin.twin.forecast.layer_forecast import CountPath, LayerForecast
from crowdtwin.twin.forecast.zones.capacities import WayCapacities
from crowdtwin.twin.forecast.zones.free_flow import Banded, FreeFlow
from crowdtwin.twin.forecast.zones.loading import CountedFlowSource, DoorNetwork, LoadedPaths
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Basis, Figures
from crowdtwin.twin.state.situation import Mode

# All chosen.
_QUEUE_ERROR = 0.2  # of the people whom doors hold back
_CASES = np.array([0.0, -1.0, 1.0]) * BAND_DEVIATIONS  # likely, quick and slow, in standard deviations
_DOORLESS_FLOW = 1.3  # people a second
_DOORLESS_TIME = 300.0  # s at most, as a large room has more doors
_DOORLESS_ERROR = 0.5  # standard deviation of the logarithm
_EMPTY = 0.5  # people


@dataclass(frozen=True, kw_only=True)
class ZoneForecast:
    free_flow: FreeFlow
    doors: DoorNetwork
    capacities: WayCapacities
    measures: tuple[Control, ...]
    mode_for: float  # s since the site's mode was set

    def __call__(self, threads: int) -> LayerForecast:
        free = self.free_flow
        clearing = None
        if free.mode is Mode.EVACUATION:
            counts, flows, cut_off, clearing = self._evacuated()
        else:
            counts, flows, cut_off = self._loaded()
        counts = free.summed(counts)
        at = free.is_horizon
        passed = _figures(flows, at)
        through = {
            door: Figures(*(part[:, 2 * index : 2 * index + 2] for part in vars(passed).values()))
            for index, door in enumerate(free.graph.doors)
            if free.reporting[2 * index]
        }
        return LayerForecast(
            occupancy=_figures(counts, at),
            path=CountPath(free.seconds, counts.best.T),
            cut_off=(free.graph.sparse_parts @ cut_off[:, at] + 0 * counts.best[:, at]).T,
            planned=None if free.mode is Mode.EVACUATION else free.planned[:, at].T,
            flows=through,
            time_to_clear=clearing,
        )

    def flow_source(self) -> CountedFlowSource | None:
        """The flow model's inputs for all regions with doors, to try controls on; None if there are none."""
        regions = np.flatnonzero(self.doors.is_enclosed)
        if not len(regions):
            return None
        if self.free_flow.mode is Mode.EVACUATION:
            return self._evacuation(regions, 0.0)
        return self._source(regions, np.ones(len(self.doors.is_open), bool))

    @cached_property
    def _demand(self) -> LoadedPaths:
        """The free flow, with the people of closed doors at the doors that stand in for them."""
        flows = self.free_flow.result[1]
        graph = self.free_flow.graph
        passed = flows.best if self.doors.is_open.all() else self.doors.diverted(flows.best)
        change = graph.to_regions @ (graph.balance @ flows.best)
        # A region whose count is unknown must still have those whom its doors let out.
        start = np.maximum(self._people_now, -change.min(axis=1))
        return LoadedPaths(start[:, None] + change, passed)

    @cached_property
    def _people_now(self) -> Numbers:
        """[region]"""
        free = self.free_flow
        people: Numbers = np.maximum(free.graph.to_regions @ np.nan_to_num(free.present.value), 0)
        return people

    def _peak_rate(self, passed: Numbers) -> Numbers:
        peak: Numbers = np.max(np.diff(passed) / np.diff(self.free_flow.seconds), axis=1)
        return peak

    def _capacity(self, ways: Indices) -> Numbers:
        free = self.free_flow
        return self.capacities.raised(free.history, ways, len(free.graph.zones))

    def _source(self, regions: Indices, is_disturbed: Mask) -> CountedFlowSource:
        """A door of which nothing is known limits people only where routes change, and never its own."""
        capacity = np.full(len(is_disturbed), np.inf)
        source = CountedFlowSource(
            doors=self.doors,
            regions=regions,
            seconds=self.free_flow.seconds,
            free_flow=self._demand,
            capacity=capacity,
            capacity_error=self.capacities.error,
            measures=self.measures,
        )
        is_assumed = self.capacities.is_assumed
        ways = source.ways[(is_disturbed | ~is_assumed)[source.ways]]
        own = self._peak_rate(self.free_flow.result[1].best[ways]) * is_assumed[ways]
        capacity[ways] = np.maximum(self._capacity(ways), own)
        return source

    def _loaded(self) -> tuple[Banded, Banded, Numbers]:
        """The counts, the flows, and the people [region, time] who are cut off."""
        free = self.free_flow
        doors = self.doors
        counts, flows = free.result
        cut_off = np.zeros_like(counts.best)
        rate = self._peak_rate(flows.best)
        busy = np.flatnonzero((rate > self.capacities.flow) & ~self.capacities.is_assumed)
        controlled = [one.door for one in self.measures if not isinstance(one, EntryControl)]
        is_changed = ~doors.is_open | np.repeat(np.isin(free.graph.doors, controlled), 2)
        disturbed = doors.building_of_way[is_changed]
        overloaded = doors.building_of_way[busy[rate[busy] > self._capacity(busy)]]
        regions = np.flatnonzero(np.isin(doors.building[:-1], [*disturbed, *overloaded]) & doors.is_enclosed)
        passed = flows.best * doors.is_open[:, None]
        best = counts.best
        if len(regions):
            source = self._source(regions, np.isin(doors.building_of_way, disturbed))
            run, cut_off[regions] = source.run()
            passed[source.ways] = run.passed
            change = np.zeros_like(best)
            change[regions] = run.people - run.people[:, :1]
            is_loaded = np.isin(np.arange(len(best)), regions)[:, None]
            best = np.where(is_loaded, (best[:, :1] + free.graph.sparse_parts @ change).round(2), best)
        growth = np.sqrt((passed + 1e-9) / (flows.best + 1e-9)).clip(max=2)
        return (
            counts._replace(best=best).widened(_QUEUE_ERROR * (best - counts.best)),
            Banded(passed, flows.below * growth, flows.above * growth),
            cut_off,
        )

    def _evacuation(self, regions: Indices, case: float) -> CountedFlowSource:
        seconds = self.free_flow.seconds
        ways = np.arange(len(self.doors.is_open))
        return CountedFlowSource(
            doors=self.doors,
            regions=regions,
            seconds=seconds,
            free_flow=LoadedPaths(
                np.tile(self._people_now[:, None], len(seconds)), np.zeros((len(ways), len(seconds)))
            ),
            capacity=self._all_capacities * np.exp(-case * self.capacities.error),
            capacity_error=self.capacities.error,
            reaction=self._reaction(case),
            measures=self.measures,
        )

    @cached_property
    def _all_capacities(self) -> Numbers:
        return self._capacity(np.arange(len(self.doors.is_open)))

    def _reaction(self, case: float) -> float:
        return float(max(REACTION_TIME * np.exp(case * REACTION_ERROR) - self.mode_for, 0))

    def _evacuated(self) -> tuple[Banded, Banded, Numbers, Figures | None]:
        """As `_loaded`, and the time to clear."""
        free = self.free_flow
        graph = free.graph
        seconds = free.seconds
        start = free.present.value[:, None]
        regions = np.flatnonzero(self.doors.is_enclosed)
        counts = np.zeros((len(_CASES), len(start), len(seconds)))
        passed = np.zeros((len(_CASES), len(graph.ways), len(seconds)))
        cut_off = np.zeros((len(_CASES), len(start), len(seconds)))
        clear_at = np.full(len(_CASES), np.inf)
        for index, case in enumerate(_CASES):
            duration = np.minimum(start / _DOORLESS_FLOW, _DOORLESS_TIME) * np.exp(case * _DOORLESS_ERROR)
            walked = (seconds - self._reaction(case)) / np.maximum(duration, 30)
            counts[index] = start * np.clip(1 - walked, 0, 1)
            if len(regions):
                source = self._evacuation(regions, case)
                run, cut_off[index, regions] = source.run()
                passed[index, source.ways] = run.passed
                people = np.zeros(counts.shape[1:])
                people[regions] = run.people
                counts[index, regions] = (graph.sparse_parts @ people + 0 * start)[regions].round(2)
                clear_at[index] = source.time_to_clear(_EMPTY)
        is_sure = not np.isnan(start).any() and (self.doors.is_enclosed | free.is_sum).all()
        clearing = None
        if is_sure and clear_at[0] <= seconds[-1]:
            # The slow case may still be under way at the last horizon.
            slow = (
                clear_at[2] if np.isfinite(clear_at[2]) else max(seconds[-1], 2 * clear_at[0] - clear_at[1])
            )
            value, low, high = np.array([[clear_at[0]], [clear_at[1]], [slow]])
            clearing = Figures(value, low, high, np.full(1, Basis.INFERRED, np.int8))
        remaining = counts[0] / np.maximum(start, 1)
        banded = _spanning(counts)
        banded = Banded(
            banded.best,
            banded.below + remaining * (start - free.present.low[:, None]),
            banded.above + remaining * (free.present.high[:, None] - start),
        )
        return banded, _spanning(passed), cut_off[0], clearing


def _spanning(cases: Numbers) -> Banded:
    """The first of `cases` [case, ...], with a band that spans them all."""
    return Banded(cases[0], cases[0] - cases.min(axis=0), cases.max(axis=0) - cases[0])


def _figures(banded: Banded, at: Mask) -> Figures:
    """[horizon, zone or way]"""
    best, below, above = (values[:, at].T for values in banded)
    basis = np.where(np.isnan(best), Basis.UNKNOWN, Basis.INFERRED).astype(np.int8)
    return Figures(np.maximum(best, 0), np.maximum(best - below, 0), np.maximum(best + above, 0), basis)
