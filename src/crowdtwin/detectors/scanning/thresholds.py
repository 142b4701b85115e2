"""The score at which to alert, so that ordinary days raise as many alerts as the site accepts."""

import math
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Numbers

DAY = 86_400.0  # s
TAIL_START = 0.5  # the score above which ordinary peaks are taken to thin out exponentially

# Before a site has a record of its own: a crowd of 100 passes a score of 1 about three times in ten days.
_PRIOR_SCALE = 0.1
_PRIOR_PEAKS = 30.0  # the weight of that scale
_PRIOR_RATE = 0.3 * math.exp((1 - TAIL_START) / _PRIOR_SCALE) / (100 * DAY)  # peaks per person-second
_PRIOR_EXPOSURE = 500 * 3600.0  # person-seconds: the weight of that rate

_LOWEST = 0.7  # a lower score is too small a thing to call an incident, however quiet the site
_HALF_LIFE = 14 * DAY
_GRACE = 3.0  # alerts over or under the budget that are put down to chance, or to real incidents
_STEP = 0.03  # share by which each further one moves the threshold
_MOST_DEBT = 20.0
_BURST = 0.02  # of the mean time between alerts: those that come sooner count as one


@dataclass
class Tail:
    """Peaks over a threshold (Pickands, 1975), corrected by the alerts that were in fact raised."""

    budget: float  # alerts a day
    seconds: float = 0.0
    exposure: float = 0.0  # person-seconds
    peaks: float = 0.0
    excess: float = 0.0  # the sum of the peaks' scores above TAIL_START
    debt: float = 0.0  # alerts raised, less those that the budget allowed
    burst: float = 0.0  # s for which further alerts add no debt

    def learn(self, *, seconds: float, exposure: float, peaks: Numbers) -> None:
        """Add a stretch of ordinary time."""
        kept = 0.5 ** (seconds / _HALF_LIFE)
        self.seconds = self.seconds * kept + seconds
        self.exposure = self.exposure * kept + exposure
        self.peaks = self.peaks * kept + len(peaks)
        self.excess = self.excess * kept + float((peaks - TAIL_START).sum())
        self.burst = max(self.burst - seconds, 0)
        if self.debt > 0 or self.threshold() > _LOWEST:
            # The budget is spent as people come, so an empty night does not lower the morning's threshold.
            self.debt -= self.budget * exposure / self._people / DAY

    def alerted(self) -> None:
        if self.debt < 0 or not self.burst:
            self.debt, self.burst = min(self.debt + 1, _MOST_DEBT), _BURST * DAY / self.budget

    def threshold(self) -> float:
        scale = (self.excess + _PRIOR_PEAKS * _PRIOR_SCALE) / (self.peaks + _PRIOR_PEAKS)
        rate = (self.peaks + _PRIOR_RATE * _PRIOR_EXPOSURE) / (self.exposure + _PRIOR_EXPOSURE)
        level = TAIL_START + scale * math.log(rate * self._people * DAY / self.budget)
        beyond_grace = self.debt - min(max(self.debt, -_GRACE), _GRACE)
        return max(max(level, _LOWEST) * math.exp(_STEP * beyond_grace), _LOWEST)

    def record(self) -> Numbers:
        """What it has learned: the arguments that follow `budget`."""
        return np.array([self.seconds, self.exposure, self.peaks, self.excess, self.debt, self.burst])

    @property
    def _people(self) -> float:
        """In view on average, day and night."""
        return max(self.exposure / self.seconds, 0.01) if self.seconds else 100.0
