"""Blend the agent and the zone forecasts into one.

Each quantile is `w * agents + (1 - w) * zones` where both are known. The band is then scaled about the
median. `verification` learns the weight `w` and the scale for each horizon and zone.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.forecast.layer_forecast import ForecastTask, LayerForecast
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.figures import Basis, Figures


@dataclass(frozen=True)
class Corrections:
    """The blend weights and band scales that past errors give."""

    ensemble_weight: Numbers  # [horizon, zone]; the rhythms get the rest
    band_scale: Numbers  # [horizon, zone]
    is_tried: NDArray[np.bool_]  # [horizon, zone]: some forecasts have been verified


@dataclass(frozen=True, kw_only=True)
class ForecastJob:
    """A pure function of a frozen copy of the twin. Run it on any thread, and submit its result."""

    time: int
    horizons: tuple[float, ...]
    facts: ZoneFacts
    start: Numbers
    rhythms: ForecastTask
    ensemble: ForecastTask | None
    tracked: NDArray[np.bool_]  # the zones whose count comes from the agent layer
    corrections: Corrections

    def run(self, threads: int = 1) -> Forecast:
        far, nothing = self.rhythms(threads), Figures.unknown(len(self.horizons), len(self.facts.ids))
        near = self.ensemble(threads) if self.ensemble else LayerForecast(occupancy=nothing)
        simulated = near.occupancy.where(self.tracked, nothing)
        blend = _blended(simulated, far.occupancy, self.corrections.ensemble_weight)
        flows = {**near.flows, **far.flows}
        flows |= {place: flow.otherwise(flows[place]) for place, flow in near.flows.items()}
        return Forecast(
            time=self.time,
            horizons=self.horizons,
            facts=self.facts,
            start=self.start,
            by_layer=np.stack([far.occupancy.value, simulated.value]),
            occupancy=_rescaled(blend, self.corrections.band_scale),
            is_tried=self.corrections.is_tried,
            flows=flows,
            waits=near.waits,
            peak_density=near.peak_density,
            time_to_clear=self._time_to_clear(near, far),
            paths=near.paths,
            playback=near.playback,
        )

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


def _blended(first: Figures, second: Figures, weight: Numbers) -> Figures:
    """The weighted mean of each quantile where both are known, and elsewhere the one that is."""
    pairs = ((first.value, second.value), (first.low, second.low), (first.high, second.high))
    value, low, high = (weight * one + (1 - weight) * other for one, other in pairs)
    both = (first.basis != Basis.UNKNOWN) & (second.basis != Basis.UNKNOWN)
    return Figures(value, low, high, first.basis).where(both, first.otherwise(second))


def _rescaled(figures: Figures, scale: Numbers) -> Figures:
    slack = np.maximum(scale - 1, 0) / 2  # people: lets a band of no width grow too
    low = figures.value - scale * (figures.value - figures.low) - slack
    high = figures.value + scale * (figures.high - figures.value) + slack
    return Figures(figures.value, low.clip(min=0), high, figures.basis)
