"""How many people each counter misses, learned whenever a zone's true count is known twice."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crowdtwin.base.state import StateDict, Stored
from crowdtwin.ingest.observations import Numbers
from crowdtwin.twin.counting.graph import Graph

_SPREAD = 0.05  # of a new counter's gain
_WANDER = 0.003  # of a gain in a day
_NOISE = 0.1  # people² for each person counted, until it is learned
_NOISE_WEIGHT = 200.0  # the crossings that this first guess is worth
_NOISE_KEPT = 0.95  # at each lesson
_GAIN_RANGE = (0.4, 2.5)


@dataclass(frozen=True, kw_only=True)
class CounterBias:
    """True people for each person counted: 1.1 means that the counter misses one in eleven."""

    entered: float
    left: float


class Bias(Stored):
    """A Kalman filter on the gain of every way, and each way's random error."""

    ROWS: ClassVar = {
        "gain": "gain",
        "squared_error": "squared_error",
        "crossings": "crossings",
        "lessons": "lessons",
    }
    SQUARES: ClassVar = {"covariance": "covariance"}

    def __init__(self, graph: Graph, memory: StateDict) -> None:
        self.ids, ways = graph.ways, len(graph.ways)
        self.gain, self.covariance = np.ones(ways), np.eye(ways) * _SPREAD**2
        self.crossings = np.full(ways, _NOISE_WEIGHT)
        self.squared_error = self.crossings * _NOISE
        self.lessons = np.zeros(ways)
        self.load_state(memory)

    @property
    def noise(self) -> Numbers:
        """[way]: the variance that each person counted adds."""
        noise: Numbers = self.squared_error / self.crossings
        return noise

    def doubt(self, tallies: Numbers) -> Numbers:
        """The variance that unknown gains give to signed counts, [row, way]."""
        variance: Numbers = ((tallies @ self.covariance) * tallies).sum(axis=-1)
        return variance

    def learn(self, tally: Numbers, change: float, variance: float) -> None:
        """The signed counts in `tally` [way] went with a true `change`, known to within `variance`."""
        size = np.abs(tally)
        traffic = size.sum()
        if not traffic:
            return
        surprise = change - tally @ self.gain
        # Regressing on the counts as they are would shrink all gains, as that shrinks the counts' errors.
        balanced = tally + size * (change - tally.sum()) / traffic
        leverage, noise = self.covariance @ balanced, size @ self.noise
        expected = balanced @ leverage + noise + variance + 1
        squared_deviations = surprise**2 / expected
        expected *= max(1, np.sqrt(squared_deviations) / 2)  # one wild day must not teach much
        self.gain = np.clip(self.gain + leverage * surprise / expected, *_GAIN_RANGE)
        self.covariance -= np.outer(leverage, leverage) / expected
        used = size > 0
        self.squared_error[used] *= _NOISE_KEPT
        self.squared_error[used] += min(squared_deviations, 9) * noise
        self.crossings[used] = self.crossings[used] * _NOISE_KEPT + traffic
        self.lessons += size

    def age_a_day(self) -> None:
        room = self.covariance.diagonal() < _SPREAD**2
        self.covariance += np.diag(room * _WANDER**2)

    def adopt(self, other: "Bias") -> None:
        self.load_state(other.state_dict(), other.lessons > self.lessons)
