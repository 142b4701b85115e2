"""Clues to where one person will be. Points and velocities are complex numbers, x + iy."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Floats, Indices, Integers, Numbers, Points, Records
from crowdtwin.sim.jit import ZERO, f32, routine, scalar
from crowdtwin.sim.walls import sight
from crowdtwin.twin.forecast.agents.atlas import Atlas, analogs_of, listed_near
from crowdtwin.twin.forecast.agents.guides import GUIDE, Guide, has_left, set_out, walk_on, weigh
from crowdtwin.twin.forecast.agents.samples import NONE, STRIDE, Sample
from crowdtwin.twin.forecast.agents.scene import Scene

LEADS: Numbers = STRIDE * np.arange(1.0, 7.0, dtype=np.float64)  # s ahead, at which clues are weighed
# What each clue counts for at the last lead, before anything is learned.
PRIOR = {
    "last stride": -0.15,
    "last two strides": -0.05,
    "course": 0.0,
    "filter": 0.0,
    "dawdling": -0.15,
    "companions": 0.4,
    "analogs": 0.3,
    "leaving": -0.15,
    "stream's turn": 0.3,
    "stream's pull": 0.1,
}

_INSTANT = 0.4  # s over which the present velocity is taken
_DAWDLE = 0.9  # m/s, below which people tend to stop
_NEIGHBOURS = 6
_COMPANY_REACH, _COMPANY_SPEED = 1.5, 0.3  # m and m/s within which two people walk together
_FEW_ANALOGS = 3.0  # at which their middle counts for half
_STREAM_REACH = 1.3  # m
_STREAM_SPREAD = (0.35, 0.6)  # m/s, and share of a person's speed, by which their stream may differ
_STREAM_SEARCHED = 128  # samples of each cell
_OUTLYING = 0.5  # m/s of change, past which a sample counts less
_NEAR = 0.1  # m, within which the geometric median becomes a mean


class Prospects(NamedTuple):
    """What each person's analogs did, [person, time]."""

    staying: Points  # the middle of those still on the site
    gone: Points  # the middle of where the others left it
    remains: Numbers  # the chance of being on the site
    support: Numbers  # [person]: how many analogs that rests on, in effect


def prospects_of(atlas: Atlas, walls: Records, moments: Records, times: Numbers) -> Prospects:
    analogs, chances = weigh(*analogs_of(atlas, moments))
    middles, remains = _roll_out(atlas.samples, walls, moments, analogs, chances, times)
    return Prospects(middles[0], middles[1], remains, 1 / (chances**2).sum(axis=1))


def clues_to(atlas: Atlas, scene: Scene, rows: Indices, prospects: Prospects) -> tuple[Points, Points]:
    """Present velocities, and what each clue would add to the mean velocity, [person, lead, clue]."""
    people, histories, leads = scene.people, scene.histories, slice(len(LEADS))
    everyone = histories.velocities(np.array([_INSTANT, STRIDE, 2 * STRIDE, 4 * STRIDE]))
    velocity, stride, strides, course = everyone[rows].T[..., None]
    start = histories.places[rows, None]
    filtered = (people.vx + 1j * people.vy)[rows, None] * (LEADS - scene.lag[rows, None])
    trust = prospects.support / (prospects.support + _FEW_ANALOGS)
    clues = np.broadcast_arrays(
        stride - velocity,
        strides - velocity,
        course - velocity,
        ((people.x + 1j * people.y)[rows, None] + filtered - start) / LEADS - velocity,
        velocity * np.exp(-((abs(strides) / _DAWDLE) ** 2)),
        _companions(histories.places, everyone[:, 0], everyone[:, -1], rows)[:, None],
        ((prospects.staying[:, leads] - start) / LEADS - velocity) * trust[:, None],
        velocity * (1 - prospects.remains[:, leads]),
        *_stream(atlas, scene.moments[rows], len(LEADS)),
    )
    return velocity[:, 0], np.stack(clues, axis=2)


@routine
def middle_of(points: Points, weights: Numbers) -> complex:
    """The geometric median, which has the least expected distance from the truth (Weiszfeld's steps)."""
    middle = 0j
    for step in range(7):
        total, moment = 1e-12, middle * 1e-12
        for index in range(len(points)):
            offset = points[index] - middle
            distance = math.sqrt(offset.real**2 + offset.imag**2) + _NEAR if step else 1.0
            total += weights[index] / distance
            moment += points[index] * (weights[index] / distance)
        middle = moment / total
    return middle


def _companions(places: Points, velocities: Points, courses: Points, rows: Indices) -> Points:
    """How much faster those walk who have been keeping beside each person."""
    points = np.column_stack([places.real, places.imag])
    apart, others = KDTree(points).query(points[rows], k=range(2, 2 + _NEIGHBOURS))
    others = others.clip(max=len(places) - 1)  # those that do not exist are infinitely far
    unlike = abs(courses[others] - courses[rows, None]) / _COMPANY_SPEED
    weights = 3 * np.exp(-((apart / _COMPANY_REACH) ** 2) - unlike**2)
    weights /= 1 + weights.sum(axis=1, keepdims=True)
    pull: Points = (weights * (velocities[others] - velocities[rows, None])).sum(axis=1)
    return pull


@routine
def _roll_out(
    samples: Records, walls: Records, moments: Records, analogs: Integers, chances: Floats, times: Numbers
) -> tuple[Points, Numbers]:
    people, choices = analogs.shape
    middles, remains = np.empty((2, people, len(times)), np.complex128), np.empty((people, len(times)))
    points, left = np.empty((len(times), choices), np.complex128), np.empty((len(times), choices))
    guide = np.zeros(1, GUIDE)
    for row in range(people):
        for choice in range(choices):
            set_out(guide[0], moments[row], samples, analogs[row, choice])
            _trace(guide[0], samples, walls, times, points[:, choice], left[:, choice])
        for time in range(len(times)):
            gone = chances[row] * left[time]
            remains[row, time] = 1 - gone.sum()
            middles[0, row, time] = middle_of(points[time], chances[row] - 0.99 * gone)
            middles[1, row, time] = middle_of(points[time], gone) if gone.sum() > 0 else 0
    return middles, remains


@scalar
def _trace(
    guide: Guide, samples: Records, walls: Records, times: Numbers, points: Points, left: Numbers
) -> None:
    """A guide stays where its trail ends or, if it has none, where it meets a wall."""
    elapsed, is_out = 0.0, False
    for time in range(len(times)):
        while elapsed < times[time] - 1e-3 and not is_out:
            x, y, span = guide.x, guide.y, min(STRIDE, times[time] - elapsed)
            walk_on(guide, samples, f32(span))
            elapsed, is_out = elapsed + span, has_left(guide, ZERO)
            if guide.sample == NONE and sight(walls, x, y, guide.x, guide.y, ZERO) < ZERO:
                guide.x, guide.y, is_out = (x + guide.x) / 2, (y + guide.y) / 2, True
        points[time], left[time] = complex(guide.x, guide.y), is_out


@routine
def _stream(atlas: Atlas, moments: Records, leads: int) -> Points:
    """How all who passed here roughly this way went on to turn, and how their velocity differed."""
    sums, totals = np.zeros((2, len(moments), leads), np.complex128), np.full((len(moments), leads), 0.25)
    for row in range(len(moments)):
        person: Sample = moments[row]
        spread = _STREAM_SPREAD[0] + _STREAM_SPREAD[1] * math.hypot(person.vx, person.vy)
        for around in range(9):
            first, end = listed_near(atlas, person, around, _STREAM_SEARCHED)
            for listed in range(first, end):
                x, y, vx, vy = atlas.traits[:4, listed]
                unlike = ((x - person.x) ** 2 + (y - person.y) ** 2) / _STREAM_REACH**2
                unlike += ((vx - person.vx) ** 2 + (vy - person.vy) ** 2) / spread**2
                index = atlas.listed[listed]
                if (
                    unlike < 5
                    and atlas.samples[index].trail != person.trail
                    and atlas.samples[index].known > 0
                ):
                    weight = math.exp(-unlike) * (
                        math.sqrt(vx * vx + vy * vy) + 0.1
                    )  # slow walkers leave more samples
                    _add_future(atlas.samples, index, weight, sums[0, row], sums[1, row], totals[row], person)
    sums /= totals
    return sums


@scalar
def _add_future(
    samples: Records, index: int, weight: float, turns: Points, pulls: Points, totals: Numbers, person: Sample
) -> None:
    like: Sample = samples[index]
    for lead in range(min(len(totals), len(samples) - index - 1)):
        later: Sample = samples[index + lead + 1]
        if later.trail != like.trail or samples[index + lead].leaps:
            return
        seconds = (lead + 1) * STRIDE
        turn_x, turn_y = (later.x - like.x) / seconds - like.vx, (later.y - like.y) / seconds - like.vy
        share = weight / (1 + math.sqrt(turn_x * turn_x + turn_y * turn_y) / _OUTLYING)
        turns[lead] += complex(share * turn_x, share * turn_y)
        pulls[lead] += complex(share * (like.vx - person.vx), share * (like.vy - person.vy))
        totals[lead] += share
