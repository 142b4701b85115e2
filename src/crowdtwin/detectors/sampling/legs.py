"""The last few seconds of each track, cut into legs and cleared of jumps, frozen frames and backlogs."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points, Records
from crowdtwin.detectors.evidence import ALONE, Tracked
from crowdtwin.detectors.records import end_to_end, whole
from crowdtwin.detectors.sampling.holds import standing
from crowdtwin.detectors.sampling.samples import length
from crowdtwin.detectors.sampling.strips import strip_ranks
from crowdtwin.sim.jit import inlined, routine

# All tuned.
LEGS = 8  # kept of each track
_LEG = 0.7  # s at least: long enough to span a stride's sway and to outweigh position noise
_POINTS = 2 * LEGS + 1

_JUMP_SPEED = 7.0  # m/s: faster than anyone runs in a crowd
MAX_GAP = 2.5  # s without a measurement, after which a track's history starts afresh
_VIEW_TIMEOUT = 1.5  # s for which a measurement stands
_TRACK_TIMEOUT = 30.0  # s for which a silent track is known again when it resumes
_MIN_MOVING_SPEED = 0.3  # m/s above which an exactly repeated position may be a frozen picture
_WALKING = 0.6  # m/s
_RUNNING = 2.0  # m/s
_TURN_TIME_CONSTANT = 8.0  # s of walking
_STEADY = 0.5  # m/s by which the velocity of someone who walks steadily changes in 2 s; chosen
_WANDERING_TURN = 0.35  # rad in 4 s, over which someone is not walking straight; chosen
_WANDERING_TIME_CONSTANT = 30.0  # s; chosen
_BACKLOG_TIME = 15.0  # s for which a track that has resumed may be replaying a backlog
_RESTART_TRACKS = 8  # tracks that start at once, and outnumber the rest, are a sensor coming back

_STRIP = 8.0  # m

_TIME, _X, _Y = range(3)
_STATE = np.dtype(
    [(name, np.float64) for name in ("received", "measured", "walked", "suspect_until", "held_since")]
    + [(name, np.float64) for name in ("speed", "turn", "heading", "wandering", "group_size", "walked_with")]
    + [("points", np.int64), ("history", np.float64, (_POINTS, 3))]
)
_FRESH = np.zeros(1, _STATE)
_FRESH[["measured", "walked", "suspect_until", "held_since", "walked_with"]] = *[-np.inf] * 4, 1


class Legs(NamedTuple):
    """For each person in view, their track in legs of most of a second, the latest first."""

    key: NDArray[np.int64]
    place: Points
    velocity: Points  # [person, leg]; the oldest known leg is repeated to the end
    duration: Numbers  # [person, leg]; 0 for a leg that is not known
    since_walking: Numbers  # s; infinite for someone never seen to walk
    last_turn: Numbers  # rad
    last_heading: Numbers  # rad
    wandering: Numbers  # m that they have lately walked in curves
    group_size: Numbers  # with themselves, when they last walked steadily


class LegSegmenter:
    """Times are seconds. `now` is the twin's clock, which a late source may trail by any amount."""

    def __init__(self) -> None:
        self._keys = np.zeros(0, np.int64)
        self._rows = np.zeros(0, np.intp)  # of each key in `_states`, which are too large to keep in order
        self._states = np.zeros(0, _STATE)

    def extend(self, now: float, tracked: Tracked) -> bool:
        """Add the new measurements, and say whether there were any."""
        rows = self._rows_for(now, tracked.key)
        states = self._states
        _note_groups(states, rows, tracked.group)
        has_new, has_held = _extend(states, rows, now, tracked.measured_at / 1e6, tracked.x, tracked.y)
        if has_held:
            place = tracked.x + 1j * tracked.y
            since = states["held_since"][rows]
            is_held = since > -np.inf
            is_moving = (states["received"][rows] == now) & (states["speed"][rows] > _MIN_MOVING_SPEED)
            stopped = rows[is_held][standing(place[is_held], since[is_held], place[is_moving])]
            states["speed"][stopped] = 0
            states["measured"][stopped] = -np.inf  # so that the same measurement is now taken
            _extend(states, rows, now, tracked.measured_at / 1e6, tracked.x, tracked.y)
        return has_new

    def legs(self, now: float, only: NDArray[np.int64] | None = None) -> Legs:
        """Those whose last two legs are known and not suspect, of all or `only` of some known keys."""
        keys = self._keys if only is None else only
        rows = self._rows if only is None else self._rows[self._keys.searchsorted(only)]
        is_known, place, velocity, duration, facts = _legs(self._states, rows, now)
        known = is_known.nonzero()[0]
        # Neighbours follow each other, so that a large site's fields are written within the cache.
        known = known[strip_ranks(place[known], _STRIP).argsort()]
        return Legs(
            keys[known], place[known], velocity.take(known, 0), duration.take(known, 0), *facts.take(known, 1)
        )

    def _rows_for(self, now: float, keys: NDArray[np.int64]) -> Indices:
        found = self._keys.searchsorted(keys)
        is_new = self._keys.take(found, mode="clip") != keys if len(self._keys) else np.ones(len(keys), bool)
        if np.count_nonzero(is_new):
            self._allocate(now, keys[is_new], found[~is_new])
            found = self._keys.searchsorted(keys)
        return self._rows[found]

    def _allocate(self, now: float, new: NDArray[np.int64], present: Indices) -> None:
        """Give new keys the rows of those long silent."""
        received = self._states["received"][self._rows]
        fresh = _FRESH.copy()
        fresh["received"] = now
        is_suspect = self._states["suspect_until"][self._rows[received >= now - MAX_GAP]] > now
        suspects = int(np.count_nonzero(is_suspect))
        if len(new) + suspects >= max(_RESTART_TRACKS, len(is_suspect) - suspects):
            fresh["suspect_until"] = now + _BACKLOG_TIME
        kept = received >= now - _TRACK_TIMEOUT
        kept[present] = True
        if (needed := int(np.count_nonzero(kept)) + len(new)) > len(self._states):
            self._states = end_to_end(self._states, np.zeros(needed * 5 // 4 - len(self._states), _STATE))
        is_free = np.ones(len(self._states), bool)
        is_free[self._rows[kept]] = False
        rows = is_free.nonzero()[0][: len(new)]
        whole(self._states)[rows] = whole(fresh)
        keys = np.concatenate([self._keys[kept], new])
        order = keys.argsort(kind="stable")
        self._keys = keys[order]
        self._rows = np.concatenate([self._rows[kept], rows])[order]


@routine
def _note_groups(states: Records, rows: Indices, groups: NDArray[np.int64]) -> None:
    sizes = {ALONE: 1}
    for group in groups:
        if group != ALONE:
            sizes[group] = sizes[group] + 1 if group in sizes else 1
    for index, row in enumerate(rows):
        states[row]["group_size"] = sizes[groups[index]]


@routine
def _extend(
    states: Records, rows: Indices, now: float, times: Numbers, x: Numbers, y: Numbers
) -> tuple[bool, bool]:
    """Returns whether any measurement was new, and whether one repeats a walker's position."""
    has_new = False
    has_held = False
    for index, row in enumerate(rows):
        state = states[row]
        time = times[index]
        if time <= state["measured"]:
            continue
        has_new = True
        state["measured"] = time
        history = state["history"]
        if state["points"]:
            elapsed = time - history[0, _TIME]
            distance = length(complex(x[index] - history[0, _X], y[index] - history[0, _Y]))
            if distance == 0 and state["speed"] > _MIN_MOVING_SPEED:
                has_held = True
                if state["held_since"] == -np.inf:
                    state["held_since"] = now
                continue
            if elapsed > MAX_GAP:
                state["points"] = 0
                state["suspect_until"] = now + _BACKLOG_TIME
            elif distance > _JUMP_SPEED * max(elapsed, _LEG / 2):
                state["points"] = 0
        for point in range(_POINTS - 1, 0, -1):
            for column in range(3):
                history[point, column] = history[point - 1, column]
        history[0, _TIME] = time
        history[0, _X] = x[index]
        history[0, _Y] = y[index]
        state["received"] = now
        state["held_since"] = -np.inf
        state["points"] = min(state["points"] + 1, _POINTS)
    return has_new, has_held


@routine
def _legs(states: Records, rows: Indices, now: float) -> tuple[Mask, Points, Points, Numbers, Numbers]:
    """Whose legs are known; their places, velocities and durations; and the last five fields of `Legs`."""
    velocity = np.zeros((len(rows), LEGS), np.complex128)
    duration = np.zeros((len(rows), LEGS))
    _cut_into_legs(states, rows, velocity, duration, now)
    place = np.empty(len(rows), np.complex128)
    facts = np.empty((5, len(rows)))
    is_known = np.empty(len(rows), np.bool_)
    for index, row in enumerate(rows):
        state = states[row]
        is_known[index] = duration[index, 1] > 0 and state["suspect_until"] <= now
        place[index] = complex(state["history"][0, _X], state["history"][0, _Y])
        facts[0, index] = now - state["walked"]
        facts[1, index] = state["turn"]
        facts[2, index] = state["heading"]
        facts[3, index] = state["wandering"]
        facts[4, index] = state["walked_with"]
    return is_known, place, velocity, duration, facts


@routine
def _cut_into_legs(states: Records, rows: Indices, velocity: Points, duration: Numbers, now: float) -> None:
    """Also notes in `states` what the legs tell of each person."""
    for index, row in enumerate(rows):
        state = states[row]
        if state["received"] < now - _VIEW_TIMEOUT:
            continue
        legs = 0
        end = 0
        first_leg = 0
        history = state["history"]
        way = velocity[index]
        for start in range(1, state["points"]):
            elapsed = history[end, _TIME] - history[start, _TIME]
            if elapsed >= _LEG and legs < LEGS:
                dx, dy = history[end, _X] - history[start, _X], history[end, _Y] - history[start, _Y]
                way[legs] = complex(dx / elapsed, dy / elapsed)
                duration[index, legs] = elapsed
                legs = legs + 1
                end = start
                first_leg = first_leg or start
        for leg in range(max(legs, 1), LEGS):
            way[leg] = way[leg - 1]
        state["speed"] = length(way[0])
        if state["suspect_until"] > now and legs >= 2:
            if max(length(way[0]), length(way[1])) < _RUNNING:
                state["suspect_until"] = -np.inf
            else:  # so that a backlog's speed never becomes their intent
                state["points"] = first_leg + 1
        lately = median_velocity(way, 0)
        before = median_velocity(way, LEGS - 3)
        if legs >= 3 and length(lately) > _WALKING:
            turn = (
                abs(cmath.phase(lately * before.conjugate()))
                if length(before) > _MIN_MOVING_SPEED
                else math.pi / 2
            )
            state["turn"] = max(turn, state["turn"] * math.exp((state["walked"] - now) / _TURN_TIME_CONSTANT))
            state["wandering"] *= math.exp((state["walked"] - now) / _WANDERING_TIME_CONSTANT)
            if turn > _WANDERING_TURN and length(before) > _MIN_MOVING_SPEED:
                state["wandering"] += length(lately) * min(now - state["walked"], _VIEW_TIMEOUT)
            # Strangers who converge or stop side by side look like a group, so the earlier size is kept.
            if length(way[0] - median_velocity(way, 1)) < _STEADY:
                state["walked_with"] = state["group_size"]
            state["heading"] = cmath.phase(lately)
            state["walked"] = now


@inlined
def median_velocity(way: Points, first: int) -> complex:
    """The median of three legs from the `first` on. One jump does not move it."""
    one = way[first]
    two = way[first + 1]
    three = way[first + 2]
    x = max(min(one.real, two.real), min(max(one.real, two.real), three.real))
    y = max(min(one.imag, two.imag), min(max(one.imag, two.imag), three.imag))
    return complex(x, y)
