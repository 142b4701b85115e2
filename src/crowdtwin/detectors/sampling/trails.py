"""The last few seconds of each track, cleared of what a sensor does wrong."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers, Points
from crowdtwin.detectors.evidence import Tracked
from crowdtwin.detectors.records import end_to_end
from crowdtwin.detectors.sampling.strips import strip_ranks
from crowdtwin.sim.jit import routine

LEGS = 8
_LEG = 0.7  # s at least: long enough to span a stride's sway and to outweigh position noise
_POINTS = 2 * LEGS + 1

_JUMP_SPEED = 7.0  # m/s: faster than anyone runs in a crowd
MAX_GAP = 2.5  # s without a measurement, after which a trail starts afresh
_IN_VIEW = 1.5  # s for which a measurement stands
_KEPT = 30.0  # s for which a silent track is known again when it resumes
_DEAD_STOP = 0.3  # m/s: nobody goes from this to the very same position, but a frozen picture does
_WALKING, _RUNNING = 0.6, 2.0  # m/s
_TURN_MEMORY = 8.0  # s of walking
_CATCHING_UP = 15.0  # s for which a track that has resumed may be replaying a backlog
_FLOOD = 8  # tracks that start at once, and outnumber the rest, are a sensor coming back

_STRIP = 8.0  # m

_TIME, _X, _Y = range(3)
_STATE = np.dtype(
    [(name, np.float64) for name in ("heard", "measured", "walked", "doubted", "speed", "turn")]
    + [("points", np.int64), ("trail", np.float64, (_POINTS, 3))]
)


class Legs(NamedTuple):
    """For each person in view, their way in legs of most of a second, the latest first."""

    key: NDArray[np.int64]
    place: Points
    velocity: Points  # [person, leg]; the oldest known leg is repeated to the end
    duration: Numbers  # [person, leg]; 0 for a leg that is not known
    since_walking: Numbers  # s; infinite for someone never seen to walk
    last_turn: Numbers  # rad


class Trails:
    """Times are seconds. `now` is the twin's clock, which a late source may trail by any amount."""

    def __init__(self) -> None:
        self._keys = np.zeros(0, np.int64)
        self._rows = np.zeros(0, np.intp)  # of each key in `_states`, which are too large to keep in order
        self._states = np.zeros(0, _STATE)

    def extend(self, now: float, tracked: Tracked) -> bool:
        """Add the new measurements, and say whether there were any."""
        rows = self._rows_for(now, tracked.key)
        return _extend(self._states, rows, now, tracked.measured_at / 1e6, tracked.x, tracked.y)

    def legs(self, now: float, only: NDArray[np.int64] | None = None) -> Legs:
        """Those whose last two legs are known and can be believed, of all or `only` of some known keys."""
        keys = self._keys if only is None else only
        rows = self._rows if only is None else self._rows[self._keys.searchsorted(only)]
        in_view = self._states["heard"][rows] >= now - _IN_VIEW
        keys, rows = keys[in_view], rows[in_view]
        velocity, duration = np.zeros((len(rows), LEGS), complex), np.zeros((len(rows), LEGS))
        _cut_into_legs(self._states, rows, velocity, duration, now)
        known = np.flatnonzero((duration[:, 1] > 0) & (self._states["doubted"][rows] <= now))
        place = self._states["trail"][rows, 0, _X:].view(complex)[:, 0]
        # Neighbours follow each other, so that a large site's fields are written within the cache.
        known = known[strip_ranks(place[known], _STRIP).argsort()]
        rows, place = rows[known], place[known]
        walked, turn = self._states["walked"][rows], self._states["turn"][rows]
        return Legs(keys[known], place, velocity.take(known, 0), duration.take(known, 0), now - walked, turn)

    def _rows_for(self, now: float, keys: NDArray[np.int64]) -> NDArray[np.intp]:
        found = self._keys.searchsorted(keys)
        is_new = np.append(self._keys, -1)[found] != keys
        if is_new.any():
            self._admit(now, keys[is_new], found[~is_new])
            found = self._keys.searchsorted(keys)
        return self._rows[found]

    def _admit(self, now: float, new: NDArray[np.int64], present: NDArray[np.intp]) -> None:
        """Give new keys the rows of those long silent."""
        heard = self._states["heard"][self._rows]
        fresh = np.zeros(1, _STATE)
        fresh["heard"], fresh["measured"], fresh["walked"], fresh["doubted"] = now, -np.inf, -np.inf, -np.inf
        doubted = self._states["doubted"][self._rows[heard >= now - MAX_GAP]] > now
        if len(new) + doubted.sum() >= max(_FLOOD, int((~doubted).sum())):
            fresh["doubted"] = now + _CATCHING_UP
        kept = heard >= now - _KEPT
        kept[present] = True
        if (needed := int(kept.sum()) + len(new)) > len(self._states):
            self._states = end_to_end(self._states, np.zeros(needed * 5 // 4 - len(self._states), _STATE))
        is_free = np.ones(len(self._states), bool)
        is_free[self._rows[kept]] = False
        rows = np.flatnonzero(is_free)[: len(new)]
        self._states[rows] = fresh
        keys = np.concatenate([self._keys[kept], new])
        order = keys.argsort(kind="stable")
        self._keys, self._rows = keys[order], np.concatenate([self._rows[kept], rows])[order]


@routine
def _extend(
    states: NDArray[np.void], rows: NDArray[np.intp], now: float, times: Numbers, x: Numbers, y: Numbers
) -> bool:
    news = False
    for index, row in enumerate(rows):
        state, time = states[row], times[index]
        if time <= state["measured"]:
            continue
        news, state["measured"], trail = True, time, state["trail"]
        if state["points"]:
            elapsed = time - trail[0, _TIME]
            distance = math.hypot(x[index] - trail[0, _X], y[index] - trail[0, _Y])
            if distance == 0 and state["speed"] > _DEAD_STOP:
                continue
            if elapsed > MAX_GAP:
                state["points"], state["doubted"] = 0, now + _CATCHING_UP
            elif distance > _JUMP_SPEED * max(elapsed, _LEG / 2):
                state["points"] = 0
        for point in range(_POINTS - 1, 0, -1):
            for column in range(3):
                trail[point, column] = trail[point - 1, column]
        trail[0, _TIME], trail[0, _X], trail[0, _Y] = time, x[index], y[index]
        state["heard"], state["points"] = now, min(state["points"] + 1, _POINTS)
    return news


@routine
def _cut_into_legs(
    states: NDArray[np.void], rows: NDArray[np.intp], velocity: Points, duration: Numbers, now: float
) -> None:
    """Also notes in `states` what the legs tell of each person."""
    for index, row in enumerate(rows):
        state, legs, end, first_leg = states[row], 0, 0, 0
        trail, way = state["trail"], velocity[index]
        for start in range(1, state["points"]):
            elapsed = trail[end, _TIME] - trail[start, _TIME]
            if elapsed >= _LEG and legs < LEGS:
                way[legs:] = (
                    complex(trail[end, _X] - trail[start, _X], trail[end, _Y] - trail[start, _Y]) / elapsed
                )
                duration[index, legs], legs, end, first_leg = elapsed, legs + 1, start, first_leg or start
        state["speed"] = abs(way[0])
        if state["doubted"] > now and legs >= 2:
            if max(abs(way[0]), abs(way[1])) < _RUNNING:
                state["doubted"] = -np.inf
            else:  # so that a backlog's pace never becomes their intent
                state["points"] = first_leg + 1
        lately, before = _median(way, 0), _median(way, LEGS - 3)
        if legs >= 3 and abs(lately) > _WALKING:
            turn = abs(cmath.phase(lately * before.conjugate())) if abs(before) > _DEAD_STOP else math.pi / 2
            state["turn"] = max(turn, state["turn"] * math.exp((state["walked"] - now) / _TURN_MEMORY))
            state["walked"] = now


@routine
def medians(velocity: Points, first: int) -> Points:
    """For each person, the median velocity of three legs from the `first` on. One jump does not move it."""
    return np.array([_median(way, first) for way in velocity])


@routine
def _median(way: Points, first: int) -> complex:
    one, two, three = way[first], way[first + 1], way[first + 2]
    x = max(min(one.real, two.real), min(max(one.real, two.real), three.real))
    y = max(min(one.imag, two.imag), min(max(one.imag, two.imag), three.imag))
    return complex(x, y)
