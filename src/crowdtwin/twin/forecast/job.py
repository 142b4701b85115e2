"""The forecast job: run the agents, the flow model and the rhythms, and make one forecast of them.

The three are blended by `blending`, the band is scaled by what `verification` has learned, and wherever
the flow model has a network the counts and flows are made to conserve people by `reconciliation`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.twin.forecast.blending import (
    AGENTS,
    FLOW,
    RHYTHMS,
    among_known,
    blend,
    choose_weights,
    following_plans,
    prior_weights,
)
from crowdtwin.twin.forecast.flow.ensemble import MEMBERS, FlowForecast, FlowSource, run_ensemble
from crowdtwin.twin.forecast.flow.model import FlowModel
from crowdtwin.twin.forecast.layer_forecast import ForecastTask, LayerForecast
from crowdtwin.twin.forecast.reconciliation import reconcile
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.forecast.whole_path import WholePath
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.figures import MEDIAN_ROUNDING, Basis, Figures

# All chosen.
AGENT_REACH = 60.0  # s, unless more is needed of them
FLOW_REACH = 10_800.0  # s
_FLOW_STEP = 5.0  # s, the same for all horizons up to an hour, so that none depends on the others
_FLOW_STEPS = (90, 720)  # at the most, for the largest networks and for small ones
_FLOW_WORK = 2e6  # moves times steps of one run, beyond which there are fewer steps, and then fewer members
_FEWEST_MEMBERS = 5
_FEWEST_CUT_OFF = 3.0  # people, from whom on the site is not as usual


@dataclass(frozen=True)
class Corrections:
    """What past errors say of how to blend and how wide to make the bands."""

    blend_errors: Numbers  # [horizon, candidate, zone]
    blend_samples: Numbers  # [horizon, zone]: independent forecasts that those are the sum of
    band_scale: Numbers  # [horizon, zone]
    is_tried: Mask  # [horizon, zone]: some forecasts have been verified


@dataclass(frozen=True, kw_only=True)
class ForecastJob:
    """A pure function of a frozen copy of the twin. Run it on any thread, and submit its result."""

    time: int
    horizons: tuple[float, ...]
    facts: ZoneFacts
    start: Numbers
    rhythms: ForecastTask
    ensemble: ForecastTask | None
    flow: FlowSource | None = None
    tracked: Mask  # the zones whose count comes from the agent layer
    corrections: Corrections
    is_usual: bool = True  # False if past errors say nothing of the present: see `Situation.is_usual`

    def run(self, threads: int = 1) -> Forecast:
        nothing = Figures.unknown(len(self.horizons), len(self.facts.ids))
        rhythms = self.rhythms(threads)
        agents = self.ensemble(threads) if self.ensemble else LayerForecast(occupancy=nothing)
        flow = self._run_flow()
        modelled = np.zeros_like(self.tracked)
        if self.flow:  # the rhythms know nothing of a queue at a service point
            modelled = self.flow.modelled_zones & (self.tracked | self.flow.network.has_service_queue)
        forecasts = modelled & (self.flow is not None and not self.flow.is_evacuation)
        fluid = self._padded(flow.occupancy).where(forecasts, nothing) if flow else nothing
        parts = [agents.occupancy.where(self.tracked, nothing), fluid, rhythms.occupancy]
        guesses = np.array([part.value for part in parts])
        is_usual = self.is_usual and not (flow and flow.best.cut_off.sum(axis=1).max() >= _FEWEST_CUT_OFF)
        weights = among_known(self._weights(is_usual), np.isfinite(guesses))
        if rhythms.planned is not None:
            weights = following_plans(weights, guesses, rhythms.planned, self.horizons, is_usual=is_usual)
        band_scale = self.corrections.band_scale.clip(min=0 if is_usual else 1)
        occupancy = blend(parts, weights)
        flows = {**agents.flows, **rhythms.flows}
        flows |= {place: figures.otherwise(flows[place]) for place, figures in agents.flows.items()}
        if flow:
            occupancy, flows = self._conserved(occupancy, weights, flow, flows, agents.flows)
        if self.tracked.any():
            occupancy = self._summed(occupancy)
        occupancy = occupancy.widened(band_scale)
        path = WholePath(
            horizons=self.horizons,
            start=self.start,
            occupancy=occupancy,
            flow=flow,
            flow_weight=weights[FLOW],
            rhythms=rhythms.path,
            rhythm_weight=weights[RHYTHMS],
            band_scale=band_scale,
        )
        cut_off = self._padded_values(flow.cut_off) if flow else nothing.value
        counted_cut_off = np.where(
            self.tracked, np.nan, np.nan if rhythms.cut_off is None else rhythms.cut_off
        )
        return Forecast(
            time=self.time,
            horizons=self.horizons,
            facts=self.facts,
            start=self.start,
            by_layer=guesses,
            is_tried=self.corrections.is_tried,
            occupancy=occupancy,
            peak=path.peak,
            chance_over_by=path.chance_over_by(self.facts.capacity),
            warning_chance=path.warning_chance(self.facts.capacity),
            seconds_to_capacity=path.seconds_to(self.facts.capacity),
            cut_off=np.where(modelled, np.minimum(cut_off, occupancy.value), counted_cut_off),
            flows=flows,
            waits=agents.waits,
            peak_density=agents.peak_density,
            time_to_clear=self._time_to_clear(agents, rhythms),
            paths=agents.paths,
            playback=agents.playback,
        )

    def _run_flow(self) -> FlowForecast | None:
        horizons = [horizon for horizon in self.horizons if horizon <= FLOW_REACH]
        if self.flow is None or not horizons:
            return None
        affordable = _FLOW_WORK / max(len(self.flow.network.moves.stage), 1)  # steps
        step = max(_FLOW_STEP, horizons[-1] / int(np.clip(affordable, *_FLOW_STEPS)))
        members = int(np.clip(MEMBERS * affordable * step / horizons[-1], _FEWEST_MEMBERS, MEMBERS))
        model = FlowModel(self.flow.network, self.flow.present, self.flow.demand, horizons[-1], step)
        return run_ensemble(model, horizons, self.flow.controls, members)

    def _weights(self, is_usual: bool) -> Numbers:
        """[forecaster, horizon, zone]

        Only the flow model follows a timetable. While trains run to it the others may do as well, but their
        record would hide the one that is late or cancelled.
        """
        is_as_before = is_usual & (np.array(self.horizons) < self._seconds_to_timetable())
        prior = prior_weights(self.horizons, self.flow.trust if self.flow else 0, is_usual=is_as_before)
        samples = self.corrections.blend_samples * is_as_before[:, None]
        return choose_weights(prior, self.corrections.blend_errors, samples)

    def _seconds_to_timetable(self) -> float:
        """From when on the schedule's entries at doors decide the counts."""
        if self.flow is None:
            return np.inf
        if self.flow.network.stages.is_held.any():
            return 0.0
        return min((entry.start for entry in self.flow.demand.entries), default=np.inf)

    def _conserved(
        self,
        occupancy: Figures,
        weights: Numbers,
        flow: FlowForecast,
        flows: Mapping[str, Figures],
        simulated: Mapping[str, Figures],
    ) -> tuple[Figures, dict[str, Figures]]:
        """Blend the doors' flows as the counts were, and reconcile the two up to the flow model's reach."""
        assert self.flow
        network, rows = self.flow.network, len(flow.horizons)
        modelled = self.flow.modelled_zones & self.tracked & np.isfinite(self.start)
        # A counted zone among tracked ones takes its people from them, if the plan has all its doors.
        is_linked = ~self.tracked & (abs(network.balance) @ self.flow.is_open > 0)
        is_linked[list(self.facts.with_undrawn_doors)] = False
        is_known = np.isfinite(self.start + occupancy.value[:rows]).all(axis=0)
        zones = np.flatnonzero(modelled | (is_linked & is_known))
        by_agents = weights[AGENTS][:rows, modelled].sum(axis=1) / max(modelled.sum(), 1)
        doors = {door: flow.through(door) for door in network.links.doors}
        passed = flow.passed.value.copy()
        for door in doors.keys() & simulated.keys():
            pair = [_rows(simulated[door], rows), doors[door]]
            shares = np.array([by_agents, 1 - by_agents])[..., None] * np.isfinite([p.value for p in pair])
            shares[1] = 1 - shares[0]
            doors[door] = blend(pair, shares)
            for direction, links in enumerate(network.links.ways(door)):
                split = passed[:, links] + 1e-9
                passed[:, links] = (
                    doors[door].value[:, [direction]] * split / split.sum(axis=1, keepdims=True)
                )
        is_open = self.flow.is_open
        change = np.floor(occupancy.value[:rows, zones] + MEDIAN_ROUNDING) - self.start[zones]
        change, passed = reconcile(network.balance[zones], change, passed * is_open, is_open)
        value = occupancy.value.copy()
        value[:rows, zones] = (self.start[zones] + change).round(4).clip(min=0)
        flows = dict(flows)
        for door, figures in doors.items():
            totals = np.column_stack([passed[:, links].sum(axis=1) for links in network.links.ways(door)])
            moved = self._padded(_moved(figures, totals))
            flows[door] = moved.otherwise(flows.get(door, moved))
        low, high = np.fmin(occupancy.low, value), np.fmax(occupancy.high, value)
        return Figures(value, low, high, occupancy.basis), flows

    def _summed(self, occupancy: Figures) -> Figures:
        """With each whole that has no shape as the sum of its parts, whichever forecaster those go by."""
        value = occupancy.value.copy()
        for whole, parts in self.facts.sums:
            if not self.tracked[whole] and abs(self.start[whole] - self.start.take(parts).sum()) <= 0.5:
                total = value[:, parts].sum(axis=1)
                value[:, whole] = np.where(np.isnan(total + value[:, whole]), value[:, whole], total)
        return _moved(occupancy, value)

    def _padded(self, figures: Figures) -> Figures:
        """The flow model's figures, UNKNOWN at the horizons beyond its reach."""
        value, low, high = map(self._padded_values, (figures.value, figures.low, figures.high))
        return Figures(value, low, high, (Basis.INFERRED * np.isfinite(value)).astype(np.int8))

    def _padded_values(self, values: Numbers) -> Numbers:
        return np.vstack([values, np.full((len(self.horizons) - len(values), values.shape[1]), np.nan)])

    def _time_to_clear(self, near: LayerForecast, far: LayerForecast) -> Figures | None:
        """The ensemble knows nobody in zones that only counters see, so those must have emptied too."""
        if near.time_to_clear is None or not self.tracked.any():
            return far.time_to_clear
        counted = np.vstack([self.start, far.occupancy.value])[:, ~self.tracked]
        is_empty = ~(counted >= 0.5).any(axis=1)
        if not is_empty.any():
            return Figures.unknown(1)
        emptied, own = (0.0, *self.horizons)[is_empty.argmax()], near.time_to_clear
        return Figures(own.value.clip(min=emptied), own.low, own.high.clip(min=emptied), own.basis)


def _rows(figures: Figures, rows: int) -> Figures:
    return Figures(figures.value[:rows], figures.low[:rows], figures.high[:rows], figures.basis[:rows])


def _moved(figures: Figures, value: Numbers) -> Figures:
    """The same band about another best guess."""
    shift = value - figures.value
    return Figures(value, (figures.low + shift).clip(min=0), figures.high + shift, figures.basis)
