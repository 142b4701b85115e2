"""One best guess of each person's path: constant velocity, corrected by clues whose worth is learned."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Numbers, Points, Records
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import NEVER, SECOND, microseconds
from crowdtwin.twin.forecast.agents.atlas import Atlas
from crowdtwin.twin.forecast.agents.clues import LEADS, PRIOR, clues_to, prospects_of
from crowdtwin.twin.forecast.agents.histories import Histories
from crowdtwin.twin.forecast.agents.regression import Regressions
from crowdtwin.twin.forecast.agents.samples import STRIDE
from crowdtwin.twin.forecast.agents.scene import Scene

_LESSON_INTERVAL = microseconds(STRIDE - 0.05)
_PUPILS = 24  # people in one lesson, at the most
_SCHOOLING = 10_000  # people, after which lessons are given only for a term in each round
_TERM, _ROUND = 12 * SECOND, 60 * SECOND
_SMALL_MISS = 0.1  # m/s: weighting by 1 / (miss + this) makes least squares minimise the distance
_TRUST, _SPAN = 10.0, 2e5
_FADING = 20.0  # s over which the correction gives way to the analogs alone
_GONE = 0.2  # the chance of remaining, below which someone is expected to have left
_ELBOW_ROOM = 0.35  # m between two guesses


class _Lesson(NamedTuple):
    key: NDArray[np.int64]
    time: Numbers
    place: Points
    velocity: Points
    clues: Points


@dataclass(frozen=True)
class Guesser:
    worth: Numbers  # [lead, clue]
    walls: Records

    def paths(
        self, atlas: Atlas, scene: Scene, rows: Indices, horizons: Numbers
    ) -> tuple[Points, NDArray[np.bool_]]:
        """Where each is expected, and whether still on the site, [horizon, person]."""
        lag, last = scene.lag[rows], len(LEADS) - 1
        times = np.unique(
            [*LEADS, *horizons[horizons > LEADS[-1] + 0.1], max(horizons[-1], LEADS[-1]) + 4 * STRIDE]
        )
        prospects = prospects_of(atlas, self.walls, scene.moments[rows], times)
        velocity, clues = clues_to(atlas, scene, rows, prospects)
        start = scene.histories.places[rows, None]
        near = start + LEADS * (velocity[:, None] + (clues * self.worth).sum(axis=2))
        correction = (near - prospects.staying[:, : last + 1])[:, -1:] * np.exp((LEADS[-1] - times) / _FADING)
        path = np.hstack([near, (prospects.staying + correction)[:, last + 1 :]])
        is_gone = prospects.remains < _GONE
        path = np.where(is_gone, np.take_along_axis(prospects.gone, is_gone.argmax(axis=1)[:, None], 1), path)

        path, people = np.hstack([start, path]), np.arange(len(rows))
        position = np.interp(horizons[:, None] + lag, [0, *times], np.arange(len(times) + 1))
        after = np.ceil(position).astype(np.intp)
        guess = path[people, after] + (after - position) * (path[people, after - 1] - path[people, after])
        return guess, ~is_gone[people, after - 1]


class Tutor:
    """Sets what the clues said of some people against where those went."""

    def __init__(self, walls: Records, memory: StateDict) -> None:
        self._walls, self._taught_at, self._taught = walls, -NEVER, 0
        self._lessons: deque[_Lesson] = deque(maxlen=len(LEADS))
        self._fits = Regressions(
            np.tile(list(PRIOR.values()), (len(LEADS), 1)), memory, trust=_TRUST, span=_SPAN
        )

    def is_due(self, now: int) -> bool:
        is_term = self._taught < _SCHOOLING or now % _ROUND < _TERM
        return is_term and now >= self._taught_at + _LESSON_INTERVAL

    def teach(self, atlas: Atlas, scene: Scene) -> None:
        self._taught_at, histories = scene.people.time, scene.histories
        if self._lessons and len(histories.key):
            self._mark(
                _Lesson(*map(np.concatenate, zip(*self._lessons, strict=True))), histories, scene.people.seen
            )
        rows = np.flatnonzero(scene.people.seen & (scene.moments["known"] > STRIDE))
        if len(rows):
            rows = np.random.default_rng(self._taught_at % 2**32).permutation(rows)[:_PUPILS]
            self._taught += len(rows)
            velocity, clues = clues_to(
                atlas, scene, rows, prospects_of(atlas, self._walls, scene.moments[rows], LEADS)
            )
            self._lessons.append(
                _Lesson(histories.key[rows], histories.latest[rows], histories.places[rows], velocity, clues)
            )

    def guesser(self) -> Guesser:
        return Guesser(self._fits.coefficients(), self._walls)

    def state_dict(self) -> StateDict:
        return self._fits.state_dict()

    def _mark(self, past: _Lesson, histories: Histories, seen: NDArray[np.bool_]) -> None:
        rows = np.searchsorted(histories.key, past.key).clip(max=len(histories.key) - 1)
        elapsed = histories.latest[rows] - past.time
        leads = np.where((histories.key[rows] == past.key) & seen[rows], np.round(elapsed / STRIDE) - 1, -1)
        changes = (histories.places[rows] - past.place) / elapsed.clip(min=1e-3) - past.velocity
        for lead, worth in enumerate(self._fits.coefficients()):
            clues, change = past.clues[leads == lead, lead], changes[leads == lead]
            weights = np.tile(1 / (abs(change - clues @ worth) + _SMALL_MISS), 2)
            self._fits.add(
                lead, np.vstack([clues.real, clues.imag]), np.append(change.real, change.imag), weights
            )


def kept_apart(guesses: Points, remains: NDArray[np.bool_]) -> Points:
    """Move guesses, [horizon, person], until no two people who remain stand in one spot."""
    points = guesses[remains]
    horizon = np.nonzero(remains)[0]
    for _ in range(4):
        tree = KDTree(np.column_stack([points.real, points.imag, horizon]))
        first, second = tree.query_pairs(0.9 * _ELBOW_ROOM, output_type="ndarray").T
        if not len(first):
            break
        offset = points[first] - points[second] + 1e-6
        shift = offset * (_ELBOW_ROOM / abs(offset) - 1) / 2
        np.add.at(points, np.append(first, second), np.append(shift, -shift))
    spaced = guesses.copy()
    spaced[remains] = points
    return spaced
