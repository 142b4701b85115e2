"""Estimates and forecasts, as arrays whose last axis is the site's zones."""

from dataclasses import dataclass
from enum import IntEnum
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from crowdtwin.base.arrays import Numbers

BAND = (0.1, 0.9)  # the quantiles that `low` and `high` stand for
BAND_DEVIATIONS = NormalDist().inv_cdf(BAND[1])  # from the middle to either of them
MEDIAN_ROUNDING = 0.42  # added before rounding down: a count's median lies a little below its mean; chosen
_LEAST_SPREAD = 0.3  # people; chosen


class Basis(IntEnum):
    """What a figure rests on, from the weakest."""

    UNKNOWN = 0
    INFERRED = 1
    MEASURED = 2


@dataclass(frozen=True)
class Figures:
    """Best guesses with their 80% bands. They are NaN where the basis is UNKNOWN."""

    value: Numbers
    low: Numbers
    high: Numbers
    basis: NDArray[np.int8]

    @classmethod
    def unknown(cls, *shape: int) -> Self:
        value, low, high = np.full((3, *shape), np.nan)
        return cls(value, low, high, np.zeros(shape, np.int8))

    def where(self, keep: NDArray[np.bool_], other: "Figures") -> "Figures":
        """These figures where `keep` holds, and the other's elsewhere."""
        return Figures(
            np.where(keep, self.value, other.value),
            np.where(keep, self.low, other.low),
            np.where(keep, self.high, other.high),
            np.where(keep, self.basis, other.basis),
        )

    def otherwise(self, other: "Figures") -> "Figures":
        """These figures where they are known, and the other's elsewhere."""
        return self.where(self.basis != Basis.UNKNOWN, other)

    def widened(self, scale: Numbers) -> "Figures":
        """Counts with their band scaled about the best guess."""
        slack = np.maximum(scale - 1, 0) / 2  # people: lets a band of no width grow too
        low = self.value - scale * (self.value - self.low) - slack
        high = self.value + scale * (self.high - self.value) + slack
        return Figures(self.value, low.clip(min=0), high, self.basis)

    def chance_over(self, capacity: Numbers) -> Numbers:
        """The chance of a count over `capacity`, taking each side of the band for half of a normal curve."""
        room = np.floor(capacity) + 0.5 - self.value
        spread = np.where(room > 0, self.high - self.value, self.value - self.low) / BAND_DEVIATIONS
        chance: Numbers = ndtr(-room / np.maximum(spread, _LEAST_SPREAD))
        return chance
