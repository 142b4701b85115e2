"""Arrivals outside the schedule, at each entrance: bursts, then the present level, then the seasonal rate.

The level is the mean surplus over the seasonal rate lately. It counts by the share of its variance that is a
real change and not noise, so a door at which buses unload is followed more slowly than a steady one.

The number N who will come in t seconds has the variance N²·(c² + φ/M + d²·t/3) + φ·N. The rate rests on the
M people seen lately, and its logarithm drifts as a random walk of variance d² a second. The index of
dispersion φ is half the mean square of the change in the count from one minute to the next, over the mean.
"""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.twin.forecast.demand.seasonal_rate import SLOT, SeasonalArrivalRate
from crowdtwin.twin.forecast.demand.self_exciting import LEADS, RATE_STEP, SelfExcitingArrivals
from crowdtwin.twin.forecast.flow.network import EntryFlow

_LATELY = 600.0  # s over which the present level is taken; fitted on generated tides with buses
_CHANGE = 0.2  # its standard deviation about the seasonal rate, as a share; likewise
# The rest are chosen.
_PRIOR_PEOPLE = 10.0  # who are taken to have come at random
_LASTING = 3600.0  # s over which that level gives way to the seasonal rate
_BURSTS_FOR = 180.0  # s over which the bursts' forecast gives way to that level
_RATE_ERROR = 0.12  # c
_DRIFT = 0.3**2 / 3600  # d²: three tenths in an hour
_KEPT = 0.98  # of the dispersion's sums, each minute


@dataclass(frozen=True, kw_only=True)
class ExpectedArrivals:
    """All who are to come, for both the flow model and the agents. Times are seconds from now."""

    times: Numbers
    arrived: Numbers  # [entrance, time]: cumulative, without those whom `entries` bring
    error: Numbers  # [time]: see `Demand`
    dispersion: float  # likewise
    entries: list[tuple[Indices, EntryFlow]]  # with the entrances of their door
    is_timetabled: Mask  # [entrance]
    usual_rate: float  # people a second on the whole site, whatever the situation


class Inflow:
    def __init__(self, entrances: int, timezone: tzinfo, memory: StateDict, recognised: Indices) -> None:
        """`recognised` has the present index of each entrance in `memory`, or NONE."""
        self._rhythm = SeasonalArrivalRate(
            entrances, timezone, section(memory, "rhythm"), recognised.astype(np.int32)
        )
        self._bursts = SelfExcitingArrivals(entrances, section(memory, "bursts"))
        self._lately = np.zeros((2, entrances))  # people beyond the seasonal rate, and seconds watched
        self._time = 0
        self._minutes = np.zeros((2, entrances))  # people in the last minute and in this
        self._minutes[0] = np.nan
        self._dispersion = np.full((2, entrances), _PRIOR_PEOPLE)  # the two sums of φ
        if memory:
            self._dispersion[:, recognised[recognised >= 0]] = memory["dispersion"][:, recognised >= 0]

    @property
    def last_minute(self) -> float:
        """People who came in the last whole minute, at all entrances."""
        return float(np.nansum(self._minutes[0]))

    def usual(self, now: int) -> Numbers:
        """[entrance]: people a second."""
        return self._rhythm.rates(now)

    def add(self, now: int, seconds: float, counted: Numbers, is_usual: Mask) -> None:
        """Take in the people `counted` in the last `seconds`, at the entrances where that `is_usual`."""
        usual = self._rhythm.rates(now)
        surplus = (counted - usual * seconds) * is_usual
        self._bursts.add(seconds, surplus, usual)
        self._lately = np.exp(-seconds / _LATELY) * self._lately + (surplus, seconds * is_usual)
        self._rhythm.add(now, counted * is_usual, np.where(is_usual, seconds, 0.0))
        if now // MINUTE != self._time // MINUTE:
            before, last = self._minutes
            sums = _KEPT * self._dispersion + ((last - before) ** 2, last + before)
            self._dispersion = np.where(np.isnan(sums), self._dispersion, sums)
            self._minutes = np.array([last if self._time else before, np.zeros(len(last))])
        self._minutes[1] += np.where(is_usual, counted, np.nan)
        self._time = now

    def forecast(self, now: int, duration: float) -> tuple[Numbers, Numbers, Numbers, float]:
        """`times`, `arrived`, `error` and `dispersion` of a `Demand`."""
        near = RATE_STEP * np.array(LEADS, float)
        times = np.append(near, np.arange(near[-1], duration, SLOT / SECOND) + SLOT / SECOND)
        slots = (now + ((times[1:] + times[:-1]) / 2 * SECOND).astype(np.int64)) // SLOT
        by_slot = {slot: self._rhythm.rates(slot * SLOT) for slot in set(slots.tolist())}
        rates = np.array([by_slot[slot] for slot in slots.tolist()])
        idle = max(now - self._time, 0) / SECOND
        ahead = (times[1:] + times[:-1])[:, None] / 2
        usual = self.usual(now)
        dispersion = np.maximum(self._dispersion[0] / np.maximum(self._dispersion[1], 1.0), 1)
        change = self._lately[0] / (self._lately[1] + RATE_STEP)
        rate = usual + change.clip(min=0)
        gain = rate / (rate + dispersion / (2 * _LATELY * _CHANGE**2))
        extra = gain * change * np.exp(-idle / _LATELY - ahead / _LASTING)
        bursts = self._bursts.extra(usual, idle)
        weight = np.exp(-ahead[: len(bursts)] / _BURSTS_FOR)
        extra[: len(bursts)] += weight * (bursts - extra[: len(bursts)])
        rates += extra
        arrived = np.cumsum(rates.clip(min=0).T * np.diff(times), axis=1)
        arrived = np.column_stack([np.zeros(len(arrived)), arrived])
        excess = (dispersion - 1) @ arrived[:, -1] / max(arrived[:, -1].sum(), 1.0)
        variance = np.log1p(_RATE_ERROR**2 + excess / np.maximum(arrived.sum(axis=0), excess + 1))
        seen = max(self._dispersion[1].sum() / 2, 1.0)
        variance += np.log1p((1 + excess) / seen) + _DRIFT * times / 3
        median = arrived * np.exp(-variance / 2)  # of a log-normal
        return times, median, np.sqrt(variance), float(1 + excess)

    def state_dict(self) -> StateDict:
        parts = sections(rhythm=self._rhythm.state_dict(), bursts=self._bursts.state_dict())
        return {**parts, "dispersion": self._dispersion.copy()}
