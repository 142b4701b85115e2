"""The score at which to alert, so that ordinary days raise as many alerts as the site accepts.

Peaks over threshold (Pickands, 1975), with an exponential tail: ordinary peaks pass u = 0.5 at a rate r per
person-second, and exceed it by s on average. For N people in view and a budget of B alerts a day:

    threshold = max(u + s log(86400 r N / B), floor) exp(0.03 d)

r and s are running means that start from priors. The feedback d is the number of alerts raised over (or
under) the budget, beyond a dead band of 3. The threshold is never under the floor. That is 0.7 for
N of 100, and rises to 0.9 for N of 20: a thin crowd gives too few peaks to show that a lower one is safe.
A critical kind keeps 0.7, since each scan that it waits for costs more than a false alert.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from crowdtwin.base.arrays import Numbers

DAY = 86_400.0  # s
# All tuned.
TAIL_START = 0.5  # the score above which ordinary peaks are taken to thin out exponentially

# The prior: a crowd of 100 passes a score of 1 about three times in ten days.
_PRIOR_SCALE = 0.1  # the mean excess over TAIL_START
_PRIOR_PEAKS = 30.0  # the weight of that scale
_PRIOR_RATE = 0.3 * math.exp((1 - TAIL_START) / _PRIOR_SCALE) / (100 * DAY)  # peaks per person-second
_PRIOR_EXPOSURE = 500 * 3600.0  # person-seconds: the weight of that rate

_MIN_THRESHOLD = 0.7  # a lower score is too small a thing to call an incident, however quiet the site
_THIN_CROWD_THRESHOLD = 0.9  # chosen: about what a busy concourse gets
_THIN_CROWD = (20.0, 100.0)  # people in view, from which to which the floor falls; chosen
_HALF_LIFE = 14 * DAY
_DEAD_BAND = 3.0  # alerts over or under the budget that are put down to chance, or to real incidents
_FEEDBACK_GAIN = 0.03  # share by which each further one moves the threshold
_MAX_OVERRUN = 20.0  # alerts
_BURST = 0.02  # of the mean time between alerts: those that come sooner count as one


@dataclass
class PeaksOverThreshold:
    """The running estimates of one score's tail, and the count of its alerts against the budget."""

    budget: float  # alerts a day
    seconds: float = 0.0
    exposure: float = 0.0  # person-seconds
    peaks: float = 0.0
    excess: float = 0.0  # the sum of the peaks' scores above TAIL_START
    overrun: float = 0.0  # alerts raised, less those that the budget allowed
    burst: float = 0.0  # s for which further alerts count as the same one
    is_urgent: bool = field(default=False, kw_only=True)  # a thin crowd does not raise its floor

    def learn(self, *, seconds: float, exposure: float, peaks: Numbers) -> None:
        """Add `seconds` without an incident: their person-seconds, and their peaks above TAIL_START."""
        kept = 0.5 ** (seconds / _HALF_LIFE)
        self.seconds = self.seconds * kept + seconds
        self.exposure = self.exposure * kept + exposure
        self.peaks = self.peaks * kept + len(peaks)
        self.excess = self.excess * kept + float((peaks - TAIL_START).sum())
        self.burst = max(self.burst - seconds, 0)
        if self.overrun > 0 or self.threshold() > self._floor:
            # The budget is spent as people come, so an empty night does not lower the morning's threshold.
            self.overrun -= self.budget * exposure / self._people / DAY

    def count_alert(self) -> None:
        """Count an alert against the budget."""
        if self.overrun < 0 or not self.burst:
            self.overrun = min(self.overrun + 1, _MAX_OVERRUN)
            self.burst = _BURST * DAY / self.budget

    def threshold(self) -> float:
        scale = (self.excess + _PRIOR_PEAKS * _PRIOR_SCALE) / (self.peaks + _PRIOR_PEAKS)
        rate = (self.peaks + _PRIOR_RATE * _PRIOR_EXPOSURE) / (self.exposure + _PRIOR_EXPOSURE)
        level = TAIL_START + scale * math.log(rate * self._people * DAY / self.budget)
        feedback = self.overrun - min(max(self.overrun, -_DEAD_BAND), _DEAD_BAND)
        return max(max(level, self._floor) * math.exp(_FEEDBACK_GAIN * feedback), self._floor)

    def to_array(self) -> Numbers:
        """What it has learned: the arguments that follow `budget`."""
        return np.array([self.seconds, self.exposure, self.peaks, self.excess, self.overrun, self.burst])

    @property
    def _floor(self) -> float:
        if self.is_urgent:
            return _MIN_THRESHOLD
        return float(np.interp(self._people, _THIN_CROWD, (_THIN_CROWD_THRESHOLD, _MIN_THRESHOLD)))

    @property
    def _people(self) -> float:
        """In view on average, day and night."""
        return max(self.exposure / self.seconds, 0.01) if self.seconds else 100.0
