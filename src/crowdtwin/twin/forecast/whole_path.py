"""Each zone's forecast count at all times up to the last horizon, and what follows from it.

Between two horizons the path is a straight line, plus each forecaster's own departure from one by its weight
in the blend. So a platform that fills and empties between two horizons still shows its peak.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.forecast.flow.ensemble import FlowForecast
from crowdtwin.twin.forecast.layer_forecast import CountPath
from crowdtwin.twin.state.figures import Basis, Figures

# Both in s, and chosen. Warning of every brief peak far ahead would keep a platform's alert open all day.
_IMMINENT = 150.0  # within which any excess calls for a warning: two minutes, and time for a forecast
_LASTING = 60.0  # for which a later one must last
_RHYTHM_PEAK_MARGIN = 0.3  # of the people by whom the rhythms' peak tops the counts now and then; chosen


@dataclass(frozen=True, kw_only=True)
class WholePath:
    """Arrays are [horizon, zone] unless they say otherwise."""

    horizons: tuple[float, ...]
    start: Numbers  # [zone]
    occupancy: Figures
    flow: FlowForecast | None
    flow_weight: Numbers
    band_scale: Numbers
    rhythms: CountPath | None = None
    rhythm_weight: Numbers | float = 0.0

    @cached_property
    def peak(self) -> Figures:
        """The highest count from now up to each horizon."""
        sides = (np.vstack([self.start, side]) for side in (self.occupancy.low, self.occupancy.high))
        low, high = (np.fmax.accumulate(side)[1:] for side in sides)
        peak = self._highest(self._counts)
        peak = Figures(peak.value, np.fmax(low, peak.low), np.fmax(high, peak.high), peak.basis)
        return peak.where(self.occupancy.basis != Basis.UNKNOWN, Figures.unknown(1))

    def chance_over_by(self, capacity: Numbers) -> Numbers:
        """The chance of a count over `capacity` [zone] at any time after now, up to each horizon."""
        on_the_way = self._highest(self._counts, after_now=True).chance_over(capacity)
        return np.fmax.accumulate(np.fmax(on_the_way, self.occupancy.chance_over(capacity)))

    def warning_chance(self, capacity: Numbers) -> Numbers:
        """Like `chance_over_by`, for an excess that is imminent or lasting."""
        times = self._times
        earlier = [
            _interpolated(times, self._counts, (times - lag).clip(min=0)) for lag in (_LASTING / 2, _LASTING)
        ]
        counts = np.where(
            times[:, None] <= _IMMINENT, self._counts, np.minimum(self._counts, np.min(earlier, axis=0))
        )
        on_the_way = self._highest(counts, after_now=True).chance_over(capacity)
        return np.where(
            self.flow_weight + self.rhythm_weight > 0, on_the_way, self.occupancy.chance_over(capacity)
        )

    def seconds_to(self, capacity: Numbers) -> Numbers:
        """[zone]: when the best guess first passes `capacity`; NaN if it never does."""
        times = self._times
        zones = np.arange(len(capacity))
        over = self._counts - np.floor(capacity) - 0.5
        first = (over > 0).argmax(axis=0)
        before = over[(first - 1).clip(min=0), zones]
        after = over[first, zones]
        share = np.divide(after, after - before, out=np.zeros_like(after), where=after > before)
        seconds = times[first] - share * (times[first] - times[(first - 1).clip(min=0)])
        return np.where(after > 0, seconds, np.nan)

    @cached_property
    def _times(self) -> Numbers:
        knots = self.rhythms.seconds if self.rhythms else np.array([0.0, *self.horizons])
        if self.flow is None:
            return knots
        return np.union1d(knots, self.flow.best.times[self.flow.best.times < self.flow.horizons[-1]])

    @cached_property
    def _counts(self) -> Numbers:
        """[time, zone]"""
        knots = np.array([0.0, *self.horizons])
        flow = self.flow
        counts = _interpolated(knots, np.vstack([self.start, self.occupancy.value]), self._times)
        if flow:
            near = self._times[self._times <= flow.horizons[-1]]
            chord = _interpolated(knots, np.vstack([flow.best.zones[0], flow.occupancy.value]), near)
            weight = self.flow_weight[knots[1:].searchsorted(near)]
            counts[: len(near)] += weight * (flow.best.at(flow.best.zones, near) - chord)
        if self.rhythms:
            own = _interpolated(self.rhythms.seconds, self.rhythms.counts, self._times)
            chord = _interpolated(knots, own[self._times.searchsorted(knots)], self._times)
            weights = np.broadcast_to(self.rhythm_weight, self.occupancy.value.shape)
            counts += weights[knots[1:].searchsorted(self._times)] * np.nan_to_num(own - chord)
        return counts

    def _highest(self, counts: Numbers, *, after_now: bool = False) -> Figures:
        """The highest of `counts` [time, zone] up to each horizon, with the band of the flow model's peak.

        With `after_now`, a count that only falls from the present one is no peak.
        """
        if after_now:
            has_risen = np.logical_or.accumulate(np.diff(counts, axis=0, prepend=np.inf) >= 0)
            counts = np.where(has_risen | np.isin(self._times, self.horizons)[:, None], counts, np.nan)
        value = np.fmax.accumulate(counts)[self._times.searchsorted(self.horizons)]
        occupancy = self.occupancy
        below = occupancy.value - occupancy.low
        above = occupancy.high - occupancy.value
        if self.flow:
            rows = len(self.flow.horizons)
            peak = self.flow.peak.widened(self.band_scale[:rows])
            weight = self.flow_weight[:rows]
            below[:rows] += weight * (peak.value - peak.low - below[:rows])
            above[:rows] += weight * (peak.high - peak.value - above[:rows])
        margin = _RHYTHM_PEAK_MARGIN * self.rhythm_weight * (value - np.fmax(self.start, occupancy.value))
        below, above = np.hypot([below, above], margin.clip(min=0))
        return Figures(value, value - below, value + above, occupancy.basis)


def _interpolated(knots: Numbers, values: Numbers, times: Numbers) -> Numbers:
    """[time, zone] from [knot, zone]. A value that is unknown spoils only the spans next to it."""
    after = knots.searchsorted(times)
    before = np.where(knots[after] == times, after, after - 1)
    share = ((times - knots[before]) / np.maximum(knots[after] - knots[before], 1e-9))[:, None]
    between: Numbers = values[before] + share * (values[after] - values[before])
    return between
