"""A nearest-neighbour index of the trails' samples, on a grid, for forecasting by analogs (Lorenz, 1969).

The distance between a person and a sample is a sum of squared, scaled differences, and has no unit:

    |place|² / (1 m)² + (|velocity|² + |course|²) / (0.25 m/s)² + (stood / 0.8)² + (known / 2 s)²
"""

import math
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.jit import FAR, ONE, ZERO, at, f32, routine, scalar
from crowdtwin.sim.plane import Plane
from crowdtwin.sim.random import mix
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, STRIDE, TRAITS, UNKNOWN, TrailSample

# All chosen.
MAX_ANALOGS = 32  # the most that are looked up for one person
MAX_DISTANCE = f32(40)  # the distance past which a sample says nothing about a person

_CELL = f32(2)  # m
_SEARCHED = 512  # samples of each cell, newest first
_SPLICE_SEARCHED = 48  # the same, for the end of an unfinished trail
_SPLICE_CHOICE = 6  # candidates, of which one continues it
_MIN_FUTURE = 4  # strides that must follow a sample of an unfinished trail for it to be of use
_LEAP = 4.0  # m in one stride

# The difference in each that counts as one unit of distance.
_PLACE_SCALE = f32(1.0)  # m
_VELOCITY_SCALE = f32(0.25)  # m/s
_COURSE_SCALE = f32(0.25)  # m/s
_STOOD_SCALE = f32(0.8)
_KNOWN_SCALE = f32(2.0)


class NeighbourIndex(NamedTuple):
    """It is never written to, so jobs share it."""

    samples: Records  # by trail, then by time
    listed: Integers  # the samples that are worth matching, by cell
    traits: Floats  # [trait, row of listed]
    cell_ends: Integers
    columns: int


def searchable(area: float) -> int:
    """The most samples that searches reach on a floor of so many m²."""
    return math.ceil(area / _CELL**2) * _SEARCHED


def build_index(samples: Records, plane: Plane) -> NeighbourIndex:
    """Link and index, in place, samples that are ordered by trail and then by time.

    A trail's last sample has `onward` LEAVES, or UNKNOWN if the trail is unfinished.
    """
    columns = int(plane.width / _CELL) + 1
    rows = int(plane.height / _CELL) + 1
    listed, cell_ends = _list_by_cell(samples, _link(samples), columns, rows)
    traits = np.stack([samples[name][listed] for name in TRAITS])
    neighbours = NeighbourIndex(samples, listed, traits, cell_ends, columns)
    _splice(neighbours)
    return neighbours


@routine
def analogs_of(neighbours: NeighbourIndex, people: Records) -> tuple[Integers, Floats]:
    """[person, rank]: the nearest sample of each of the nearest other trails, and its distance."""
    found = np.full((len(people), MAX_ANALOGS), NONE, np.int32)
    distances = np.full((len(people), MAX_ANALOGS), MAX_DISTANCE, np.float32)
    scratch = np.empty(_SEARCHED, np.float32)
    found_trails = np.empty(MAX_ANALOGS, np.int32)
    for row in range(len(people)):
        _search(neighbours, people[row], scratch, found[row], found_trails, distances[row])
    return found, distances


@scalar
def listed_near(neighbours: NeighbourIndex, person: TrailSample, around: int, limit: int) -> tuple[int, int]:
    """The range of `listed` with the newest samples of one of the nine cells around a person, from 0."""
    row = int(person.y / _CELL) + (around // 3 + 1) % 3 - 1
    column = int(person.x / _CELL) + (around + 1) % 3 - 1
    cell = row * neighbours.columns + column
    if not 0 <= cell < len(neighbours.cell_ends) - 1:
        return 0, 0
    return max(neighbours.cell_ends[cell], neighbours.cell_ends[cell + 1] - limit), neighbours.cell_ends[
        cell + 1
    ]


@scalar
def _search(
    neighbours: NeighbourIndex,
    person: TrailSample,
    scratch: Floats,
    found: Integers,
    trails: Integers,
    distances: Floats,
) -> None:
    """Improve `found`, which is in order of distance, from the nine cells around a person."""
    for rank in range(len(trails)):
        trails[rank] = NONE
    for around in range(9):
        first, end = listed_near(neighbours, person, around, len(scratch))
        count = end - first
        _compare(neighbours.traits, first, count, person, scratch)
        for row in range(count):
            if scratch[row] < distances[-1]:
                sample = neighbours.listed[first + row]
                if neighbours.samples[sample].trail != person.trail:
                    _rank(sample, neighbours.samples[sample].trail, scratch[row], found, trails, distances)


@scalar
def _compare(traits: Floats, first: int, count: int, person: TrailSample, distances: Floats) -> None:
    # Someone seen only once has no velocity yet: their place and their newness must do.
    moving = ONE if person.known > f32(0.1) else ZERO
    x, y = person.x, person.y
    vx, vy = person.vx, person.vy
    course_x, course_y = person.course_x, person.course_y
    stood = person.stood
    known = person.known
    known_scale = _KNOWN_SCALE if moving else f32(0.1)
    for row in range(count):
        i = at(first + row)
        distances[at(row)] = (
            _squared(traits[0, i] - x, traits[1, i] - y, _PLACE_SCALE)
            + moving * _squared(traits[2, i] - vx, traits[3, i] - vy, _VELOCITY_SCALE)
            + moving * _squared(traits[4, i] - course_x, traits[5, i] - course_y, _COURSE_SCALE)
            + _squared((traits[6, i] - stood) / _STOOD_SCALE, (traits[7, i] - known) / known_scale, ONE)
            + (FAR if (traits[7, i] > f32(0.1)) < moving else ZERO)
        )


@scalar
def _squared(dx: float, dy: float, scale: float) -> float:
    return (dx * dx + dy * dy) / (scale * scale)


@scalar
def _rank(sample: int, trail: int, cost: float, found: Integers, trails: Integers, costs: Floats) -> None:
    """Insert a sample in order, in place of a worse one of its trail or else of the worst of all."""
    rank = 0
    while rank < len(found) - 1 and trails[rank] != trail:
        rank += 1
    if cost >= costs[rank]:
        return
    while rank > 0 and costs[rank - 1] > cost:
        found[rank] = found[rank - 1]
        trails[rank] = trails[rank - 1]
        costs[rank] = costs[rank - 1]
        rank -= 1
    found[rank] = sample
    trails[rank] = trail
    costs[rank] = cost


@routine
def _link(samples: Records) -> Integers:
    """Point each sample at the next of its trail. Returns those that have enough of a future."""
    useful = np.empty(len(samples), np.int32)
    count = 0
    future = 0
    for index in range(len(samples) - 1, -1, -1):
        sample: TrailSample = samples[index]
        sample.dx, sample.dy = sample.vx * STRIDE, sample.vy * STRIDE
        sample.leaps = 0
        if index + 1 < len(samples) and samples[index + 1].trail == sample.trail:
            dx, dy = samples[index + 1].x - sample.x, samples[index + 1].y - sample.y
            sample.onward = index + 1
            sample.leaps = math.hypot(dx, dy) > _LEAP
            future = future + 1
            sample.exit = NONE
            if not sample.leaps:
                sample.dx, sample.dy = dx, dy
        else:
            future = _MIN_FUTURE if sample.onward == LEAVES else 0
        if future >= _MIN_FUTURE:
            useful[count] = index
            count += 1
    return useful[:count][::-1].copy()


@routine
def _list_by_cell(samples: Records, useful: Integers, columns: int, rows: int) -> tuple[Integers, Integers]:
    cells = np.empty(len(useful), np.int32)
    ends = np.zeros(columns * rows + 2, np.int32)
    for row in range(len(useful)):
        sample: TrailSample = samples[useful[row]]
        cells[row] = min(max(int(sample.y / _CELL) * columns + int(sample.x / _CELL), 0), columns * rows - 1)
        ends[cells[row] + 2] += 1
    for cell in range(1, len(ends)):
        ends[cell] += ends[cell - 1]
    listed = np.empty(len(useful), np.int32)
    for row in range(len(useful)):
        listed[ends[cells[row] + 1]] = useful[row]
        ends[cells[row] + 1] += 1
    return listed, ends[:-1]


@routine
def _splice(neighbours: NeighbourIndex) -> None:
    """Let each unfinished trail go on as one of the few that are most like its end."""
    scratch = np.empty(_SPLICE_SEARCHED, np.float32)
    costs = np.empty(_SPLICE_CHOICE, np.float32)
    found = np.empty(_SPLICE_CHOICE, np.int32)
    trails = np.empty(_SPLICE_CHOICE, np.int32)
    for index in range(len(neighbours.samples)):
        sample: TrailSample = neighbours.samples[index]
        if sample.onward == UNKNOWN:
            for rank in range(_SPLICE_CHOICE):
                costs[rank] = MAX_DISTANCE
            _search(neighbours, sample, scratch, found, trails, costs)
            choice = mix(len(neighbours.samples), index) % _SPLICE_CHOICE
            while choice >= 0 and costs[choice] >= min(costs[0] + f32(8), MAX_DISTANCE):
                choice -= 1
            if choice >= 0:
                analog: TrailSample = neighbours.samples[found[choice]]
                sample.onward = analog.onward
                sample.exit = analog.exit
                sample.leaps = analog.leaps
                sample.dx, sample.dy = analog.dx, analog.dy
