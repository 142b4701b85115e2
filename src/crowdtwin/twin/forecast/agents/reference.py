"""A reference trajectory: a point that replays an analog's trail from a person's own place and velocity.

    velocity = pace × the trail's velocity + drift - (offset from the trail) / 20 s
    pace = ((person's speed + 0.4 m/s) / (analog's speed + 0.4 m/s))^0.7

The drift starts as the rest of the person's velocity, and decays over 3 s. An analog at the distance d is
drawn with the weight exp((d0 - d) / (1.5 + d0 / 4)), where d0 is the least distance.
"""

import math

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.jit import ONE, ZERO, dtype_of, f32, scalar
from crowdtwin.twin.forecast.agents.neighbour_index import MAX_DISTANCE
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, STRIDE, UNKNOWN, TrailSample

_STRIDE = f32(STRIDE)
# All chosen.
_CONVERGENCE_TIME = f32(20)  # s over which a reference closes in on its trail
_DRIFT_TIME_CONSTANT = f32(3)  # s over which it gives up the person's velocity for the trail's
_SLOW = f32(0.4)  # m/s: speeds well below this say nothing of someone's pace
_PACE_EXPONENT = f32(0.7)  # the power of a ratio of speeds that lasts
_EXIT_DELAY = f32(0.5)  # s that someone is still there after their last sample
_TOLERANCE = 1.5  # the distance over which an analog's weight falls by a factor e
_STRAIGHT_ON = 14.0  # the distance at which an analog is as likely as keeping straight on


class Reference:
    x: float
    y: float
    vx: float
    vy: float
    sample: int  # NONE: it keeps straight on
    phase: float  # of the stride from that sample
    pace: float  # strides of the trail for each of its own
    drift_x: float  # m/s
    drift_y: float
    leapt: int  # whether it has jumped, as between storeys, and its follower has yet to
    away: float  # s that the leap takes
    ended: float  # s since the last sample of a trail that left the site
    entry: int  # the origin at which its follower arrives, or NONE
    arrives: int  # the step at which they do
    door: int  # by which its trail leaves
    held: int  # whether its follower has had a goal of their own
    leads_until: float  # s into the forecast from which its follower finds their own way
    last: int  # the sample at which it halts, before a barrier or to wait for a train; else UNKNOWN
    is_halted: int
    is_cut_off: int  # whether its follower has no way to their destination
    is_passenger: int  # whether its door is timetabled
    waits_x: float  # where its trail waited for that door, or FAR
    waits_y: float
    boards_at: float  # the cumulative hazard at which its follower does, or FAR until they are waiting
    is_boarding: int


REFERENCE = dtype_of(Reference)


def analog_probabilities(analogs: Integers, distances: Floats) -> tuple[Integers, Floats]:
    """Each person's choices, which end with NONE for keeping straight on, and their probabilities."""
    people = len(analogs)
    costs = np.hstack([distances, np.full((people, 1), _STRAIGHT_ON, np.float32)])
    best = costs.min(axis=1, keepdims=True)
    weights = np.exp((best - costs) / (_TOLERANCE + 0.25 * best)) * (costs < MAX_DISTANCE)
    choices = np.hstack([analogs, np.full((people, 1), NONE, np.int32)])
    return choices, weights / weights.sum(axis=1, keepdims=True)


@scalar
def start_reference(reference: Reference, person: TrailSample, samples: Records, index: int) -> None:
    """Start a reference at a person, on the trail of `samples[index]`; with NONE, straight on."""
    reference.x, reference.y = person.x, person.y
    reference.vx, reference.vy = person.vx, person.vy
    reference.sample = index
    reference.phase = ZERO
    reference.pace = ONE
    reference.drift_x, reference.drift_y = ZERO, ZERO
    reference.leapt = 0
    reference.ended = ZERO
    reference.last = UNKNOWN
    reference.is_halted = 0
    if index != NONE and person.known > ZERO:
        analog: TrailSample = samples[index]
        reference.pace = ((_speed(person) + _SLOW) / (_speed(analog) + _SLOW)) ** _PACE_EXPONENT
        reference.drift_x, reference.drift_y = (
            person.vx - reference.pace * analog.vx,
            person.vy - reference.pace * analog.vy,
        )


@scalar
def advance_reference(reference: Reference, samples: Records, seconds: float) -> None:
    while seconds > f32(1e-4) and reference.sample != NONE and reference.ended == ZERO:
        if reference.sample == reference.last:
            halt_at(reference, reference.x, reference.y)
            return
        sample: TrailSample = samples[reference.sample]
        rate = reference.pace / _STRIDE
        span = min(seconds, (ONE - reference.phase) / rate)
        kept = ONE / (ONE + span / _DRIFT_TIME_CONSTANT)
        reference.drift_x, reference.drift_y = reference.drift_x * kept, reference.drift_y * kept
        offset_x = reference.x - sample.x - reference.phase * sample.dx
        offset_y = reference.y - sample.y - reference.phase * sample.dy
        reference.vx = sample.dx * rate + reference.drift_x - offset_x / _CONVERGENCE_TIME
        reference.vy = sample.dy * rate + reference.drift_y - offset_y / _CONVERGENCE_TIME
        reference.x, reference.y = reference.x + reference.vx * span, reference.y + reference.vy * span
        reference.phase = reference.phase + rate * span
        seconds = seconds - span
        if reference.phase > f32(0.999):
            _take_next(reference, samples, sample)
    reference.x, reference.y = reference.x + reference.vx * seconds, reference.y + reference.vy * seconds
    if reference.ended > ZERO:
        reference.ended += seconds


@scalar
def halt_at(reference: Reference, x: float, y: float) -> None:
    """Leave a reference standing at a point for good."""
    reference.x, reference.y = x, y
    reference.vx, reference.vy = ZERO, ZERO
    reference.sample = NONE
    reference.ended = ZERO
    reference.is_halted = 1


@scalar
def has_left(reference: Reference, since: float) -> bool:
    """Whether its trail had left the site so many seconds ago."""
    return reference.ended > since + _EXIT_DELAY


@scalar
def _take_next(reference: Reference, samples: Records, sample: TrailSample) -> None:
    reference.phase = ZERO
    if sample.onward == LEAVES:
        reference.ended = _STRIDE
    elif sample.onward == UNKNOWN:
        reference.sample = NONE
    else:
        reference.sample = sample.onward
        if sample.leaps:
            landing: TrailSample = samples[sample.onward]
            reference.x, reference.y = landing.x, landing.y
            reference.leapt = 1
            reference.away = landing.away


@scalar
def _speed(person: TrailSample) -> float:
    return math.hypot(person.vx + person.course_x, person.vy + person.course_y) * f32(0.5)
