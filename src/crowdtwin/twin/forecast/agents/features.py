"""The features of the trajectory predictor. Points and velocities are complex numbers, x + iy.

Each feature is a velocity in m/s that, times its coefficient, is added to a person's present velocity. They
come from the person's own past, from those walking beside them, from their analogs, and from all who have
passed there in about the same direction (the stream).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Floats, Indices, Integers, Numbers, Points, Records
from crowdtwin.sim.jit import ZERO, f32, routine, scalar
from crowdtwin.sim.walls import sight
from crowdtwin.twin.forecast.agents.histories import CurrentCrowd
from crowdtwin.twin.forecast.agents.neighbour_index import NeighbourIndex, analogs_of, listed_near
from crowdtwin.twin.forecast.agents.reference import (
    REFERENCE,
    Reference,
    advance_reference,
    analog_probabilities,
    has_left,
    start_reference,
)
from crowdtwin.twin.forecast.agents.samples import NONE, STRIDE, TrailSample

LEADS: Numbers = STRIDE * np.arange(1.0, 7.0, dtype=np.float64)  # s ahead, at which coefficients are fitted
# All chosen. First, each feature's coefficient before anything is learned.
PRIOR = {
    "last stride": -0.15,
    "last two strides": -0.05,
    "course": 0.0,
    "filter": 0.0,
    "slowness": -0.15,
    "companions": 0.4,
    "analogs": 0.3,
    "leaving": -0.15,
    "stream's turn": 0.3,
    "stream's pull": 0.1,
}

_VELOCITY_SPAN = 0.4  # s over which the present velocity is taken
_SLOW_SPEED = 0.9  # m/s, below which people tend to stop
_NEIGHBOURS = 6  # nearest people, who may be companions
_COMPANY_REACH = 1.5  # m within which two people walk together
_COMPANY_SPEED = 0.3  # m/s by which their courses may differ
_FEW_ANALOGS = 3.0  # at which their median counts for half
_STREAM_REACH = 1.3  # m
_STREAM_SPREAD = (0.35, 0.6)  # m/s, and share of a person's speed, by which their stream may differ
_STREAM_SEARCHED = 128  # samples of each cell
_OUTLIER_SCALE = 0.5  # m/s of change, past which a sample counts less
_NEAR = 0.1  # m, within which the geometric median becomes a mean


class AnalogRollout(NamedTuple):
    """What each person's analogs did, [person, time]."""

    staying: Points  # the geometric median of those still on the site
    gone: Points  # the geometric median of where the others left it
    remains: Numbers  # the probability of being on the site
    support: Numbers  # [person]: the effective number of analogs


def roll_out_analogs(
    neighbours: NeighbourIndex, walls: Records, motion: Records, times: Numbers
) -> AnalogRollout:
    """Run each person's analogs forward to `times`, in s."""
    analogs, probabilities = analog_probabilities(*analogs_of(neighbours, motion))
    medians, remains = _roll_out(neighbours.samples, walls, motion, analogs, probabilities, times)
    return AnalogRollout(medians[0], medians[1], remains, 1 / (probabilities**2).sum(axis=1))


def compute_features(
    neighbours: NeighbourIndex, current: CurrentCrowd, rows: Indices, rollout: AnalogRollout
) -> tuple[Points, Points]:
    """Present velocities, and the features of the people in `rows`, [person, lead, feature]."""
    people = current.people
    histories = current.histories
    leads = slice(len(LEADS))
    everyone = histories.velocities(np.array([_VELOCITY_SPAN, STRIDE, 2 * STRIDE, 4 * STRIDE]))
    velocity, stride, strides, course = everyone[rows].T[..., None]
    start = histories.places[rows, None]
    filtered = (people.vx + 1j * people.vy)[rows, None] * (LEADS - current.lag[rows, None])
    confidence = rollout.support / (rollout.support + _FEW_ANALOGS)
    features = np.broadcast_arrays(
        stride - velocity,
        strides - velocity,
        course - velocity,
        ((people.x + 1j * people.y)[rows, None] + filtered - start) / LEADS - velocity,
        velocity * np.exp(-((abs(strides) / _SLOW_SPEED) ** 2)),
        _companions(histories.places, everyone[:, 0], everyone[:, -1], rows)[:, None],
        ((rollout.staying[:, leads] - start) / LEADS - velocity) * confidence[:, None],
        velocity * (1 - rollout.remains[:, leads]),
        *_stream(neighbours, current.motion[rows], len(LEADS)),
    )
    return velocity[:, 0], np.stack(features, axis=2)


@routine
def geometric_median(points: Points, weights: Numbers) -> complex:
    """The geometric median, which has the least expected distance from the truth (Weiszfeld, 1937)."""
    median = 0j
    for step in range(7):
        total = 1e-12
        weighted_sum = median * 1e-12
        for index in range(len(points)):
            offset = points[index] - median
            distance = math.sqrt(offset.real**2 + offset.imag**2) + _NEAR if step else 1.0
            total += weights[index] / distance
            weighted_sum += points[index] * (weights[index] / distance)
        median = weighted_sum / total
    return median


def _companions(places: Points, velocities: Points, courses: Points, rows: Indices) -> Points:
    """How much faster those walk who have been keeping beside each person."""
    points = np.column_stack([places.real, places.imag])
    apart, others = KDTree(points).query(points[rows], k=range(2, 2 + _NEIGHBOURS))
    others = others.clip(max=len(places) - 1)  # those that do not exist are infinitely far
    distance = abs(courses[others] - courses[rows, None]) / _COMPANY_SPEED
    weights = 3 * np.exp(-((apart / _COMPANY_REACH) ** 2) - distance**2)
    weights /= 1 + weights.sum(axis=1, keepdims=True)
    pull: Points = (weights * (velocities[others] - velocities[rows, None])).sum(axis=1)
    return pull


@routine
def _roll_out(
    samples: Records,
    walls: Records,
    motion: Records,
    analogs: Integers,
    probabilities: Floats,
    times: Numbers,
) -> tuple[Points, Numbers]:
    people, choices = analogs.shape
    medians = np.empty((2, people, len(times)), np.complex128)
    remains = np.empty((people, len(times)))
    points = np.empty((len(times), choices), np.complex128)
    left = np.empty((len(times), choices))
    reference = np.zeros(1, REFERENCE)
    for row in range(people):
        for choice in range(choices):
            start_reference(reference[0], motion[row], samples, analogs[row, choice])
            _trace(reference[0], samples, walls, times, points[:, choice], left[:, choice])
        for time in range(len(times)):
            gone = probabilities[row] * left[time]
            remains[row, time] = 1 - gone.sum()
            medians[0, row, time] = geometric_median(points[time], probabilities[row] - 0.99 * gone)
            medians[1, row, time] = geometric_median(points[time], gone) if gone.sum() > 0 else 0
    return medians, remains


@scalar
def _trace(
    reference: Reference, samples: Records, walls: Records, times: Numbers, points: Points, left: Numbers
) -> None:
    """A reference stays where its trail ends or, if it has none, where it meets a wall."""
    elapsed = 0.0
    is_out = False
    for time in range(len(times)):
        while elapsed < times[time] - 1e-3 and not is_out:
            x, y = reference.x, reference.y
            span = min(STRIDE, times[time] - elapsed)
            advance_reference(reference, samples, f32(span))
            elapsed = elapsed + span
            is_out = has_left(reference, ZERO)
            if reference.sample == NONE and sight(walls, x, y, reference.x, reference.y, ZERO) < ZERO:
                reference.x, reference.y = (x + reference.x) / 2, (y + reference.y) / 2
                is_out = True
        points[time] = complex(reference.x, reference.y)
        left[time] = is_out


@routine
def _stream(neighbours: NeighbourIndex, motion: Records, leads: int) -> Points:
    """How all who passed here roughly this way went on to turn, and how their velocity differed."""
    sums = np.zeros((2, len(motion), leads), np.complex128)
    totals = np.full((len(motion), leads), 0.25)
    for row in range(len(motion)):
        person: TrailSample = motion[row]
        spread = _STREAM_SPREAD[0] + _STREAM_SPREAD[1] * math.hypot(person.vx, person.vy)
        for around in range(9):
            first, end = listed_near(neighbours, person, around, _STREAM_SEARCHED)
            for listed in range(first, end):
                x, y, vx, vy = neighbours.traits[:4, listed]
                distance = ((x - person.x) ** 2 + (y - person.y) ** 2) / _STREAM_REACH**2
                distance += ((vx - person.vx) ** 2 + (vy - person.vy) ** 2) / spread**2
                index = neighbours.listed[listed]
                if (
                    distance < 5
                    and neighbours.samples[index].trail != person.trail
                    and neighbours.samples[index].known > 0
                ):
                    # Weighted by speed, since slow walkers leave more samples.
                    weight = math.exp(-distance) * (math.sqrt(vx * vx + vy * vy) + 0.1)
                    _add_future(
                        neighbours.samples, index, weight, sums[0, row], sums[1, row], totals[row], person
                    )
    sums /= totals
    return sums


@scalar
def _add_future(
    samples: Records,
    index: int,
    weight: float,
    turns: Points,
    pulls: Points,
    totals: Numbers,
    person: TrailSample,
) -> None:
    analog: TrailSample = samples[index]
    for lead in range(min(len(totals), len(samples) - index - 1)):
        later: TrailSample = samples[index + lead + 1]
        if later.trail != analog.trail or samples[index + lead].leaps:
            return
        seconds = (lead + 1) * STRIDE
        turn_x, turn_y = (
            (later.x - analog.x) / seconds - analog.vx,
            (later.y - analog.y) / seconds - analog.vy,
        )
        share = weight / (1 + math.sqrt(turn_x * turn_x + turn_y * turn_y) / _OUTLIER_SCALE)
        turns[lead] += complex(share * turn_x, share * turn_y)
        pulls[lead] += complex(share * (analog.vx - person.vx), share * (analog.vy - person.vy))
        totals[lead] += share
