"""Self-exciting arrivals: more than expected lately predicts more soon.

It is a linear Hawkes (1971) process, whose kernel is fitted online for each lead. In people a second:

    extra rate(lead) = sum over k of coefficient(lead, k) × excess(k)

excess(k) is the exponential moving average of arrivals less expected arrivals at an origin, over 8 s, 30 s,
2 min and 15 min. A fifth term shares the whole site's excess among the origins by their seasonal rates.
"""

from collections import deque
from itertools import pairwise

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.twin.forecast.demand.regression import OnlineRidge

# All chosen.
RATE_STEP = 4.0  # s between two updates
LEADS = (0, 1, 2, 5, 10, 20, 40, 80, 225)  # steps ahead, between which the rate is taken as level

_SCALES = np.array([8.0, 30.0, 120.0, 900.0])  # s over which the excess of arrivals is averaged
_SHARED = 1  # the scale at which a burst anywhere on the site counts at every origin
_RATE_FLOOR = 0.025  # people a second, added to a rate to give the variance of its count
_PRIOR_WEIGHT = 30.0  # see `OnlineRidge`
_SPAN = 5e6  # likewise


class SelfExcitingArrivals:
    """The excesses at each origin, and one regression for each lead that all origins share."""

    def __init__(self, origins: int, memory: StateDict) -> None:
        self._excess = np.zeros((len(_SCALES), origins))  # people a second
        self._surplus = np.zeros(origins)  # people, since the start
        self._batches: deque[tuple[Numbers, Numbers, Numbers]] = deque(maxlen=LEADS[-1] + 1)
        self._since_update = 0.0
        # At first, each scale is taken to last as long as it looks back.
        ahead = RATE_STEP * (np.array(LEADS[:-1]) + LEADS[1:])[:, None] / 2
        prior = np.array([0.35, 0.35, 0.1, 0.1, 0.1]) * np.exp(-ahead / (2 * np.append(_SCALES, 30.0)))
        self._regression = OnlineRidge(prior, memory, prior_weight=_PRIOR_WEIGHT, span=_SPAN)

    def add(self, seconds: float, surplus: Numbers, seasonal: Numbers) -> None:
        """Take in how many more than expected came to each origin; `seasonal` is its rate."""
        decay = np.exp(-seconds / _SCALES)[:, None]
        self._excess = self._excess * decay + (1 - decay) * surplus / seconds
        self._surplus = self._surplus + surplus
        self._since_update += seconds
        if self._since_update > 2 * RATE_STEP:
            self._batches.clear()
        if self._since_update > RATE_STEP - 1e-3:
            self._since_update = min(self._since_update - RATE_STEP, RATE_STEP / 2)
            rate = (seasonal + self._excess[_SHARED].clip(min=0)).clip(min=0)
            self._batches.appendleft(
                (self._features(seasonal), self._surplus, (rate > 0) / (rate + _RATE_FLOOR))
            )
            self._learn()

    def extra(self, seasonal: Numbers, idle: float) -> Numbers:
        """People a second beyond the expected, [lead, origin], after `idle` seconds without an update."""
        decay = np.exp(-idle / np.append(_SCALES, _SCALES[_SHARED]))
        rates: Numbers = (self._regression.coefficients() * decay) @ self._features(seasonal).T
        return rates

    def state_dict(self) -> StateDict:
        return self._regression.state_dict()

    def _features(self, seasonal: Numbers) -> Numbers:
        shared = seasonal * self._excess[_SHARED].sum() / (seasonal.sum() + _RATE_FLOOR)
        return np.column_stack([*self._excess, shared])

    def _learn(self) -> None:
        for lead, (near, far) in enumerate(pairwise(LEADS)):
            if far < len(self._batches):
                features, _, weights = self._batches[far]
                came = self._batches[0][1] - self._batches[far - near][1]
                self._regression.add(lead, features, came / ((far - near) * RATE_STEP), weights)
