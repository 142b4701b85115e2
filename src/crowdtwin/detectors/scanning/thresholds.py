"""The score at which to alert, so that ordinary days raise as many alerts as the site accepts."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from crowdtwin.detectors.evidence import Numbers

DAY = 86_400.0  # s
TAIL_START = 0.5  # the score above which ordinary peaks are taken to thin out exponentially

# Before a site has a record of its own: a crowd of 100 passes a score of 1 about three times in ten days.
_PRIOR_SCALE = 0.1
_PRIOR_PEAKS = 30.0  # the weight of that scale
_PRIOR_RATE = 0.3 * math.exp((1 - TAIL_START) / _PRIOR_SCALE) / (100 * DAY)  # peaks per person-second
_PRIOR_EXPOSURE = 500 * 3600.0  # person-seconds: the weight of that rate

_LOWEST = 0.7  # a lower score is too small a thing to call an incident, however quiet the site
_HALF_LIFE = 14 * DAY
_GRACE = 3.0  # alerts over the budget that are taken for real ones
_STEP = 0.03  # share by which each further one raises the threshold
_MOST_DEBT = 100.0


@dataclass
class Tail:
    """Peaks over a threshold (Pickands, 1975), corrected by the alerts that were in fact raised."""

    seconds: float = 0.0
    exposure: float = 0.0  # person-seconds
    peaks: float = 0.0
    excess: float = 0.0  # the sum of the peaks' scores above TAIL_START
    debt: float = 0.0  # alerts raised beyond the budget

    def learn(self, *, seconds: float, exposure: float, peaks: Numbers, budget: float) -> None:
        """Add a stretch of ordinary time. `budget` is in alerts a day."""
        kept = 0.5 ** (seconds / _HALF_LIFE)
        self.seconds = self.seconds * kept + seconds
        self.exposure = self.exposure * kept + exposure
        self.peaks = self.peaks * kept + len(peaks)
        self.excess = self.excess * kept + float((peaks - TAIL_START).sum())
        self.debt = max(self.debt - budget * seconds / DAY, 0)

    def alerted(self) -> None:
        self.debt = min(self.debt + 1, _MOST_DEBT)

    def threshold(self, budget: float) -> float:
        scale = (self.excess + _PRIOR_PEAKS * _PRIOR_SCALE) / (self.peaks + _PRIOR_PEAKS)
        rate = (self.peaks + _PRIOR_RATE * _PRIOR_EXPOSURE) / (self.exposure + _PRIOR_EXPOSURE)
        people = self.exposure / self.seconds if self.exposure else 100.0
        level = TAIL_START + scale * math.log(rate * people * DAY / budget)
        return max(level, _LOWEST) * (1 + _STEP * max(self.debt - _GRACE, 0))

    def as_array(self) -> Numbers:
        return np.array(astuple(self))
