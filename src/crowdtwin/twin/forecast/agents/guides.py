"""A guide is a point that walks as an analog did, bent to start where and how a person is moving."""

import math

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.jit import ONE, ZERO, dtype_of, f32, scalar
from crowdtwin.twin.forecast.agents.atlas import UNLIKE
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, STRIDE, UNKNOWN, Sample

_STRIDE = f32(STRIDE)
_REJOINING = f32(20)  # s over which a guide closes in on its trail
_DRIFT_FADING = f32(3)  # s over which it gives up the person's velocity for the trail's
_SLOW = f32(0.4)  # m/s: speeds well below this say nothing of someone's pace
_PACE_KEPT = f32(0.7)  # the power of a ratio of speeds that lasts
_LAST_STEPS = f32(0.5)  # s that someone is still there after their last sample
_TOLERANCE = 1.5  # unlikeness over which an analog's weight falls by a factor e, beside a perfect one
_STRAIGHT_ON = 14.0  # the unlikeness at which an analog is as good a guess as keeping straight on


class Guide:
    x: float
    y: float
    vx: float
    vy: float
    sample: int  # NONE: it keeps straight on
    phase: float  # of the stride from that sample
    pace: float  # strides of the trail for each of its own
    drift_x: float  # m/s
    drift_y: float
    leapt: int  # whether its follower has yet to
    away: float  # s that the leap takes
    ended: float  # s since the last sample of a trail that left the site
    entry: int  # the place at which its follower arrives, or NONE
    arrives: int  # the step at which they do
    door: int  # by which its trail leaves
    held: int  # whether its follower has had a goal of their own
    leads_until: float  # s into the forecast from which its follower finds their own way


GUIDE = dtype_of(Guide)


def weigh(analogs: Integers, unlikeness: Floats) -> tuple[Integers, Floats]:
    """Each person's choices, which end with NONE for keeping straight on, and the chance of each."""
    people = len(analogs)
    costs = np.hstack([unlikeness, np.full((people, 1), _STRAIGHT_ON, np.float32)])
    best = costs.min(axis=1, keepdims=True)
    weights = np.exp((best - costs) / (_TOLERANCE + 0.25 * best)) * (costs < UNLIKE)
    choices = np.hstack([analogs, np.full((people, 1), NONE, np.int32)])
    return choices, weights / weights.sum(axis=1, keepdims=True)


@scalar
def set_out(guide: Guide, person: Sample, samples: Records, index: int) -> None:
    guide.x, guide.y, guide.vx, guide.vy, guide.sample = person.x, person.y, person.vx, person.vy, index
    guide.phase, guide.pace, guide.drift_x, guide.drift_y = ZERO, ONE, ZERO, ZERO
    guide.leapt, guide.ended = 0, ZERO
    if index != NONE and person.known > ZERO:
        like: Sample = samples[index]
        guide.pace = ((_speed(person) + _SLOW) / (_speed(like) + _SLOW)) ** _PACE_KEPT
        guide.drift_x, guide.drift_y = person.vx - guide.pace * like.vx, person.vy - guide.pace * like.vy


@scalar
def walk_on(guide: Guide, samples: Records, seconds: float) -> None:
    while seconds > f32(1e-4) and guide.sample != NONE and guide.ended == ZERO:
        sample: Sample = samples[guide.sample]
        rate = guide.pace / _STRIDE
        span = min(seconds, (ONE - guide.phase) / rate)
        kept = ONE / (ONE + span / _DRIFT_FADING)
        guide.drift_x, guide.drift_y = guide.drift_x * kept, guide.drift_y * kept
        astray_x = guide.x - sample.x - guide.phase * sample.dx
        astray_y = guide.y - sample.y - guide.phase * sample.dy
        guide.vx = sample.dx * rate + guide.drift_x - astray_x / _REJOINING
        guide.vy = sample.dy * rate + guide.drift_y - astray_y / _REJOINING
        guide.x, guide.y = guide.x + guide.vx * span, guide.y + guide.vy * span
        guide.phase, seconds = guide.phase + rate * span, seconds - span
        if guide.phase > f32(0.999):
            _take_next(guide, samples, sample)
    guide.x, guide.y = guide.x + guide.vx * seconds, guide.y + guide.vy * seconds
    if guide.ended > ZERO:
        guide.ended += seconds


@scalar
def has_left(guide: Guide, since: float) -> bool:
    """Whether its trail had left the site so many seconds ago."""
    return guide.ended > since + _LAST_STEPS


@scalar
def _take_next(guide: Guide, samples: Records, sample: Sample) -> None:
    guide.phase = ZERO
    if sample.onward == LEAVES:
        guide.ended = _STRIDE
    elif sample.onward == UNKNOWN:
        guide.sample = NONE
    else:
        guide.sample = sample.onward
        if sample.leaps:
            landing: Sample = samples[sample.onward]
            guide.x, guide.y, guide.leapt, guide.away = landing.x, landing.y, 1, landing.away


@scalar
def _speed(person: Sample) -> float:
    return math.hypot(person.vx + person.course_x, person.vy + person.course_y) * f32(0.5)
