"""The trajectory predictor: constant velocity plus a linear correction that is trained online.

    position(t) = position(0) + t (velocity + sum(coefficient(t) × feature(t))),   t <= 4.8 s

Later, the path converges over 20 s on the geometric median of the person's analogs. Each lead has its own
regression, reweighted by 1 / (error + 0.1 m/s) so that it minimises the distance and not its square.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points, Records
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import NEVER, SECOND, microseconds
from crowdtwin.twin.forecast.agents.features import LEADS, PRIOR, compute_features, roll_out_analogs
from crowdtwin.twin.forecast.agents.histories import CurrentCrowd, MotionHistories
from crowdtwin.twin.forecast.agents.neighbour_index import NeighbourIndex
from crowdtwin.twin.forecast.agents.samples import STRIDE
from crowdtwin.twin.forecast.demand.regression import OnlineRidge

# All chosen.
_BATCH_INTERVAL = microseconds(STRIDE - 0.05)
_BATCH_SIZE = 24  # people
_WARM_UP_EXAMPLES = 10_000  # examples, after which it trains for only a part of each period
_DUTY = 12 * SECOND  # that part
_PERIOD = 60 * SECOND
_SETTLED_EXAMPLES = 30_000  # about as many as the regression remembers, after which the period is longer
_SETTLED_PERIOD = 300 * SECOND
_ERROR_FLOOR = 0.1  # m/s, added to an error before it is inverted into a weight
_PRIOR_WEIGHT = 10.0  # see `OnlineRidge`
_SPAN = 2e5  # likewise
_CORRECTION_TIME_CONSTANT = 20.0  # s over which the correction gives way to the analogs alone
_GONE = 0.2  # the probability of remaining, below which someone is expected to have left
_MIN_SEPARATION = 0.35  # m between two predicted positions


class _Batch(NamedTuple):
    key: NDArray[np.int64]
    time: Numbers
    place: Points
    velocity: Points
    features: Points


@dataclass(frozen=True)
class TrajectoryPredictor:
    """The fitted coefficients at one time. It is never written to, so jobs share it."""

    coefficients: Numbers  # [lead, feature]
    walls: Records

    def paths(
        self, neighbours: NeighbourIndex, current: CurrentCrowd, rows: Indices, horizons: Numbers
    ) -> tuple[Points, Mask]:
        """Where each is expected, and whether still on the site, [horizon, person]."""
        lag = current.lag[rows]
        last = len(LEADS) - 1
        times = np.unique(
            [*LEADS, *horizons[horizons > LEADS[-1] + 0.1], max(horizons[-1], LEADS[-1]) + 4 * STRIDE]
        )
        rollout = roll_out_analogs(neighbours, self.walls, current.motion[rows], times)
        velocity, features = compute_features(neighbours, current, rows, rollout)
        start = current.histories.places[rows, None]
        near = start + LEADS * (velocity[:, None] + (features * self.coefficients).sum(axis=2))
        correction = (near - rollout.staying[:, : last + 1])[:, -1:] * np.exp(
            (LEADS[-1] - times) / _CORRECTION_TIME_CONSTANT
        )
        path = np.hstack([near, (rollout.staying + correction)[:, last + 1 :]])
        is_gone = rollout.remains < _GONE
        path = np.where(is_gone, np.take_along_axis(rollout.gone, is_gone.argmax(axis=1)[:, None], 1), path)

        path = np.hstack([start, path])
        people = np.arange(len(rows))
        position = np.interp(horizons[:, None] + lag, [0, *times], np.arange(len(times) + 1))
        after = np.ceil(position).astype(np.intp)
        predicted = path[people, after] + (after - position) * (path[people, after - 1] - path[people, after])
        return predicted, ~is_gone[people, after - 1]


class OnlineTrainer:
    """Keeps the features of a few people at a time, and fits them to where those people then went."""

    def __init__(self, walls: Records, memory: StateDict) -> None:
        self._walls = walls
        self._trained_at = -NEVER
        self._examples = 0
        self._batches: deque[_Batch] = deque(maxlen=len(LEADS))
        self._regression = OnlineRidge(
            np.tile(list(PRIOR.values()), (len(LEADS), 1)), memory, prior_weight=_PRIOR_WEIGHT, span=_SPAN
        )

    def is_due(self, now: int) -> bool:
        period = _PERIOD if self._examples < _SETTLED_EXAMPLES else _SETTLED_PERIOD
        is_on_duty = self._examples < _WARM_UP_EXAMPLES or now % period < _DUTY
        return is_on_duty and now >= self._trained_at + _BATCH_INTERVAL

    def train(self, neighbours: NeighbourIndex, current: CurrentCrowd) -> None:
        self._trained_at = current.people.time
        histories = current.histories
        if self._batches and len(histories.key):
            self._fit(
                _Batch(*map(np.concatenate, zip(*self._batches, strict=True))), histories, current.people.seen
            )
        rows = np.flatnonzero(current.people.seen & (current.motion["known"] > STRIDE))
        if len(rows):
            rows = np.random.default_rng(self._trained_at % 2**32).permutation(rows)[:_BATCH_SIZE]
            self._examples += len(rows)
            velocity, features = compute_features(
                neighbours,
                current,
                rows,
                roll_out_analogs(neighbours, self._walls, current.motion[rows], LEADS),
            )
            self._batches.append(
                _Batch(
                    histories.key[rows], histories.latest[rows], histories.places[rows], velocity, features
                )
            )

    def predictor(self) -> TrajectoryPredictor:
        return TrajectoryPredictor(self._regression.coefficients(), self._walls)

    def state_dict(self) -> StateDict:
        return self._regression.state_dict()

    def _fit(self, past: _Batch, histories: MotionHistories, seen: Mask) -> None:
        rows = np.searchsorted(histories.key, past.key).clip(max=len(histories.key) - 1)
        elapsed = histories.latest[rows] - past.time
        leads = np.where((histories.key[rows] == past.key) & seen[rows], np.round(elapsed / STRIDE) - 1, -1)
        changes = (histories.places[rows] - past.place) / elapsed.clip(min=1e-3) - past.velocity
        for lead, coefficients in enumerate(self._regression.coefficients()):
            features = past.features[leads == lead, lead]
            change = changes[leads == lead]
            weights = np.tile(1 / (abs(change - features @ coefficients) + _ERROR_FLOOR), 2)
            self._regression.add(
                lead, np.vstack([features.real, features.imag]), np.append(change.real, change.imag), weights
            )


def separated(positions: Points, remains: Mask) -> Points:
    """Move positions, [horizon, person], until no two people who remain stand in one spot."""
    points = positions[remains]
    horizon = np.nonzero(remains)[0]
    for _ in range(4):
        tree = KDTree(np.column_stack([points.real, points.imag, horizon]))
        first, second = tree.query_pairs(0.9 * _MIN_SEPARATION, output_type="ndarray").T
        if not len(first):
            break
        offset = points[first] - points[second] + 1e-6
        shift = offset * (_MIN_SEPARATION / abs(offset) - 1) / 2
        np.add.at(points, np.append(first, second), np.append(shift, -shift))
    spaced = positions.copy()
    spaced[remains] = points
    return spaced
