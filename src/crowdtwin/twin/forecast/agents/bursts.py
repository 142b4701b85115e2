"""Arrivals come in bursts: more than expected lately foretells more soon.

It is a linear self-exciting process (Hawkes, 1971) whose kernel is fitted anew for each lead time.
"""

from collections import deque
from itertools import pairwise

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.twin.forecast.agents.regression import Regressions

BEAT = 4.0  # s between two lessons
LEADS = (0, 1, 2, 5, 10, 20, 40, 80, 225)  # beats ahead, between which the rate is taken as level

_SCALES = np.array([8.0, 30.0, 120.0, 900.0])  # s over which the excess of arrivals is averaged
_SHARED = 1  # the scale at which a burst anywhere on the site counts at every place
_QUIET = 0.025  # people a second, added to a rate to give the variance of its count
_TRUST, _SPAN = 30.0, 5e6


class Bursts:
    def __init__(self, places: int, memory: StateDict) -> None:
        self._excess = np.zeros((len(_SCALES), places))  # people a second
        self._surplus = np.zeros(places)  # people, since the start
        self._lessons: deque[tuple[Numbers, Numbers, Numbers]] = deque(maxlen=LEADS[-1] + 1)
        self._since_lesson = 0.0
        # At first, each scale is taken to last as long as it looks back.
        ahead = BEAT * (np.array(LEADS[:-1]) + LEADS[1:])[:, None] / 2
        prior = np.array([0.35, 0.35, 0.1, 0.1, 0.1]) * np.exp(-ahead / (2 * np.append(_SCALES, 30.0)))
        self._fits = Regressions(prior, memory, trust=_TRUST, span=_SPAN)

    def add(self, seconds: float, surplus: Numbers, usual: Numbers) -> None:
        """Take in how many more than expected came to each place; `usual` is its rate."""
        fading = np.exp(-seconds / _SCALES)[:, None]
        self._excess = self._excess * fading + (1 - fading) * surplus / seconds
        self._surplus = self._surplus + surplus
        self._since_lesson += seconds
        if self._since_lesson > 2 * BEAT:
            self._lessons.clear()
        if self._since_lesson > BEAT - 1e-3:
            self._since_lesson = min(self._since_lesson - BEAT, BEAT / 2)
            rate = (usual + self._excess[_SHARED].clip(min=0)).clip(min=0)
            self._lessons.appendleft((self._features(usual), self._surplus, (rate > 0) / (rate + _QUIET)))
            self._learn()

    def extra(self, usual: Numbers, idle: float) -> Numbers:
        """People a second beyond the expected, [lead, place], after `idle` seconds without news."""
        fading = np.exp(-idle / np.append(_SCALES, _SCALES[_SHARED]))
        rates: Numbers = (self._fits.coefficients() * fading) @ self._features(usual).T
        return rates

    def state_dict(self) -> StateDict:
        return self._fits.state_dict()

    def _features(self, usual: Numbers) -> Numbers:
        shared = usual * self._excess[_SHARED].sum() / (usual.sum() + _QUIET)
        return np.column_stack([*self._excess, shared])

    def _learn(self) -> None:
        for lead, (near, far) in enumerate(pairwise(LEADS)):
            if far < len(self._lessons):
                features, _, weights = self._lessons[far]
                came = self._lessons[0][1] - self._lessons[far - near][1]
                self._fits.add(lead, features, came / ((far - near) * BEAT), weights)
