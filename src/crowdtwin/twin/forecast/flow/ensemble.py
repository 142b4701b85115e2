"""Bands and chances from the flow model, by an ensemble over what is not known.

The members are a Latin hypercube over demand, capacities, and each entry's lateness and load. It is the
same on every call, so two sets of controls are compared on the same cases. The best guess is the run with
the median of each, which conserves people where a median of the members would not.

A fluid has no counting noise, so that is added: a count n, of which m people have come or gone since now,
has the further variance min(n, m), as in an infinite-server queue with Poisson arrivals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from crowdtwin.ingest.observations import Numbers
from crowdtwin.twin.forecast.flow.controls import Control
from crowdtwin.twin.forecast.flow.model import FlowModel, Member, Trajectory
from crowdtwin.twin.forecast.flow.network import OUTSIDE, Network
from crowdtwin.twin.state.figures import BAND, BAND_DEVIATIONS, Basis, Figures

MEMBERS = 12  # chosen
_LEAST_SPREAD = 0.3  # people; chosen


@dataclass(frozen=True, kw_only=True)
class FlowForecast:
    """Arrays are [horizon, zone] unless they say otherwise."""

    best: Trajectory
    occupancy: Figures
    peak: Figures  # the highest count from now up to the horizon
    passed: Figures  # [horizon, link]
    cut_off: Numbers
    member_counts: Numbers  # [member, horizon, zone]
    member_peaks: Numbers
    noise: Numbers  # standard deviation of the counting noise
    peak_noise: Numbers

    def chance_over(self, capacity: Numbers) -> Numbers:
        """The chance that a zone is over `capacity` [zone] at the horizon; NaN where that is."""
        return _chance_over(self.member_counts, self.noise, capacity)

    def chance_over_by(self, capacity: Numbers) -> Numbers:
        """The chance that it is so at any time up to the horizon."""
        return np.maximum.accumulate(_chance_over(self.member_peaks, self.peak_noise, capacity))


def run_ensemble(
    model: FlowModel, horizons: Sequence[float], controls: Sequence[Control] = (), members: int = MEMBERS
) -> FlowForecast:
    """Forecast at `horizons`, ascending seconds within the model's duration, under `controls`."""
    best = model.run(controls)
    counts, peak, passed = _read(best, horizons)
    runs = [_read(model.run(controls, one), horizons) for one in _members(len(model.demand.entries), members)]
    member_counts, member_peaks, member_passed = map(np.array, zip(*runs, strict=True))
    turnover = (abs(zone_balance(model.network)) @ passed.T).T
    noise, peak_noise = np.sqrt(np.minimum([counts, peak], turnover))
    peaks = _banded(peak, member_peaks, peak_noise)
    return FlowForecast(
        best=best,
        occupancy=_banded(counts, member_counts, noise),
        peak=Figures(peaks.value, np.maximum(peaks.low, best.zones[0]), peaks.high, peaks.basis),
        passed=_banded(passed, member_passed, np.sqrt(passed)),
        cut_off=(model.network.zones @ best.at(best.cut_off, horizons).T).T,
        member_counts=member_counts,
        member_peaks=member_peaks,
        noise=noise,
        peak_noise=peak_noise,
    )


def zone_balance(network: Network) -> csr_array:
    """[zone, link]: what one person who passes a link adds to a zone's count."""
    links = network.links
    regions = np.concatenate([links.target, links.source])
    columns = np.tile(np.arange(len(links.door)), 2)
    signs = np.repeat([1.0, -1.0], len(links.door))
    inside = regions != OUTSIDE
    shape = len(network.storage), len(links.door)
    return network.zones @ csr_array((signs[inside], (regions[inside], columns[inside])), shape=shape)


def _members(entries: int, members: int) -> Iterator[Member]:
    levels = np.tile((np.arange(members) + 0.5) / members, (2 + 2 * entries, 1))
    for draw in np.random.default_rng(0).permuted(levels, axis=1).T:
        yield Member(draw[0], draw[1], draw[2::2], draw[3::2])


def _read(run: Trajectory, horizons: Sequence[float]) -> tuple[Numbers, Numbers, Numbers]:
    """The counts, their peaks so far and the links' flows, at the horizons."""
    counts = run.at(run.zones, horizons)
    steps = run.times.searchsorted(horizons, side="right") - 1
    peaks = np.maximum(np.maximum.accumulate(run.zones)[steps], counts)
    return counts, peaks, run.at(run.passed, horizons)


def _banded(best: Numbers, members: Numbers, noise: Numbers) -> Figures:
    low, high = np.quantile(members, BAND, axis=0, method="hazen")
    below = np.hypot((best - low).clip(min=0), BAND_DEVIATIONS * noise)
    above = np.hypot((high - best).clip(min=0), BAND_DEVIATIONS * noise)
    return Figures(
        best, (best - below).clip(min=0), best + above, np.full(best.shape, Basis.INFERRED, np.int8)
    )


def _chance_over(members: Numbers, noise: Numbers, capacity: Numbers) -> Numbers:
    excess = members - np.floor(capacity) - 0.5
    chance: Numbers = ndtr(excess / np.maximum(noise, _LEAST_SPREAD)).mean(axis=0)
    return chance
