"""Bands from the flow model, by an ensemble over what is not known.

The members are a Latin hypercube over demand, capacities, and each entry's lateness and load. It is the
same on every call, so two sets of controls are compared on the same cases. The best guess is the run with
the median of each, which conserves people where a median of the members would not.

A fluid has no counting noise, so that is added: a count n, of which m people have come or gone since now,
has the further variance min(n, m), as in an infinite-server queue with Poisson arrivals. Where
people come in bunches of index of dispersion φ, the count depends on when the last bunch came, which the
members do not vary. So its variance is at least s·φ·min(n, those who have come in), where s is the share of
a bunch that is in one zone at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.twin.forecast.flow.controls import Control
from crowdtwin.twin.forecast.flow.model import FlowModel, Member, Trajectory
from crowdtwin.twin.forecast.flow.network import Cohorts, Demand, Network
from crowdtwin.twin.state.figures import BAND, BAND_DEVIATIONS, Basis, Figures

MEMBERS = 12  # chosen
_TOGETHER = 0.25  # s; chosen on the simulated station without its timetable


class FlowSource(Protocol):
    """A frozen estimate of a site, from which a forecast job builds its flow model."""

    @property
    def network(self) -> Network: ...

    @property
    def present(self) -> Cohorts: ...

    @property
    def demand(self) -> Demand: ...

    @property
    def controls(self) -> Sequence[Control]:
        """The doors as they are, and any edits."""

    @property
    def is_open(self) -> Mask:
        """[link]: whether people could really pass it at some time, even if none are forecast to."""

    @property
    def modelled_zones(self) -> Mask:
        """[zone]: those whose people the network describes."""

    @property
    def is_evacuation(self) -> bool:
        """If so, the model only keeps the books: the other forecasters know how people react."""

    @property
    def trust(self) -> float:
        """From 0 to 1: how far it rests on what was seen at this site, and not on priors."""


@dataclass(frozen=True, kw_only=True)
class FlowForecast:
    """Arrays are [horizon, zone] unless they say otherwise."""

    horizons: Sequence[float]
    best: Trajectory
    occupancy: Figures
    peak: Figures  # the highest count from now up to the horizon
    passed: Figures  # [horizon, link]
    cut_off: Numbers

    def through(self, door: str) -> Figures:
        """[horizon, in or out]: people through a door so far."""
        passed = self.passed
        ways = self.best.network.links.ways(door)
        value, low, high = (
            np.column_stack([part[:, way].sum(axis=1) for way in ways])
            for part in (passed.value, passed.low, passed.high)
        )
        return Figures(value, low, high, np.full(value.shape, Basis.INFERRED, np.int8))


def run_ensemble(
    model: FlowModel, horizons: Sequence[float], controls: Sequence[Control] = (), members: int = MEMBERS
) -> FlowForecast:
    """Forecast at `horizons`, ascending seconds within the model's duration, under `controls`."""
    best = model.run(controls)
    counts, peak, passed = _read(best, horizons)
    runs = [
        _read(model.run(controls, one), horizons) for one in draw_members(len(model.demand.entries), members)
    ]
    member_counts, member_peaks, member_passed = map(np.array, zip(*runs, strict=True))
    turnover = (abs(model.network.balance) @ passed.T).T
    noise, peak_noise = np.sqrt(np.minimum([counts, peak], turnover))
    entered = ((turnover + counts - best.zones[0]) / 2).clip(min=0)
    bunching = np.sqrt(_TOGETHER * model.demand.dispersion * np.minimum(counts, entered))
    peaks = _banded(peak, member_peaks, peak_noise, bunching)
    return FlowForecast(
        horizons=horizons,
        best=best,
        occupancy=_banded(counts, member_counts, noise, bunching),
        peak=Figures(peaks.value, np.maximum(peaks.low, best.zones[0]), peaks.high, peaks.basis),
        passed=_banded(passed, member_passed, np.sqrt(passed)),
        cut_off=(model.network.zones @ best.at(best.cut_off, horizons).T).T,
    )


def draw_members(entries: int, members: int) -> Iterator[Member]:
    """The same Latin hypercube on every call, for a demand with so many entries."""
    levels = np.tile((np.arange(members) + 0.5) / members, (2 + 2 * entries, 1))
    for draw in np.random.default_rng(0).permuted(levels, axis=1).T:
        yield Member(draw[0], draw[1], draw[2::2], draw[3::2])


def _read(run: Trajectory, horizons: Sequence[float]) -> tuple[Numbers, Numbers, Numbers]:
    """The counts, their peaks so far and the links' flows, at the horizons."""
    counts = run.at(run.zones, horizons)
    steps = run.times.searchsorted(horizons, side="right") - 1
    peaks = np.maximum(np.maximum.accumulate(run.zones)[steps], counts)
    return counts, peaks, run.at(run.passed, horizons)


def _banded(best: Numbers, members: Numbers, noise: Numbers, least: Numbers | float = 0.0) -> Figures:
    """`noise` is a standard deviation to add to the members' spread, and `least` one that the total has."""
    low, high = np.quantile(members, BAND, axis=0, method="hazen")
    below = np.hypot((best - low).clip(min=0), BAND_DEVIATIONS * noise).clip(min=BAND_DEVIATIONS * least)
    above = np.hypot((high - best).clip(min=0), BAND_DEVIATIONS * noise).clip(min=BAND_DEVIATIONS * least)
    return Figures(
        best, (best - below).clip(min=0), best + above, np.full(best.shape, Basis.INFERRED, np.int8)
    )
