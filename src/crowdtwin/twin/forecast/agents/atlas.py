"""The walks that the site has shown, indexed so that the most similar moments are found at once."""

import math
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.jit import FAR, ONE, ZERO, at, f32, routine, scalar
from crowdtwin.sim.plane import Plane
from crowdtwin.sim.random import mix
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, STRIDE, TRAITS, UNKNOWN, Sample

ANALOGS = 32  # the most that are looked up for one person
UNLIKE = f32(40)  # the unlikeness past which a sample says nothing about a person

_CELL = f32(2)  # m
_SEARCHED = 512  # samples of each cell, newest first
_SPLICE_SEARCHED, _SPLICE_CHOICE = 48, 6
_LEAST_FUTURE = 4  # strides that must follow a sample of an unfinished trail for it to be of use
_LEAP = 4.0  # m in one stride

# The difference in each that counts as one unit of unlikeness.
_PLACE_SCALE, _VELOCITY_SCALE, _COURSE_SCALE = f32(1.0), f32(0.25), f32(0.25)  # m, m/s, m/s
_STOOD_SCALE, _KNOWN_SCALE = f32(0.8), f32(2.0)


class Atlas(NamedTuple):
    """It is never written to, so jobs share it."""

    samples: Records  # by trail, then by time
    listed: Integers  # the samples that are worth matching, by cell
    traits: Floats  # [trait, row of listed]
    cell_ends: Integers
    columns: int


def searchable(area: float) -> int:
    """The most samples that searches reach on a floor of so many m²."""
    return math.ceil(area / _CELL**2) * _SEARCHED


def chart(samples: Records, plane: Plane) -> Atlas:
    """Link and index samples that are in order, in place.

    A trail's last has `onward` LEAVES, or UNKNOWN if unfinished.
    """
    columns, rows = int(plane.width / _CELL) + 1, int(plane.height / _CELL) + 1
    listed, cell_ends = _list_by_cell(samples, _link(samples), columns, rows)
    traits = np.stack([samples[name][listed] for name in TRAITS])
    atlas = Atlas(samples, listed, traits, cell_ends, columns)
    _splice(atlas)
    return atlas


@routine
def analogs_of(atlas: Atlas, people: Records) -> tuple[Integers, Floats]:
    """For each person, the nearest moment of the trails most like them, but their own, and its unlikeness."""
    found = np.full((len(people), ANALOGS), NONE, np.int32)
    unlikeness = np.full((len(people), ANALOGS), UNLIKE, np.float32)
    scratch, found_trails = np.empty(_SEARCHED, np.float32), np.empty(ANALOGS, np.int32)
    for row in range(len(people)):
        _search(atlas, people[row], scratch, found[row], found_trails, unlikeness[row])
    return found, unlikeness


@scalar
def listed_near(atlas: Atlas, person: Sample, around: int, most: int) -> tuple[int, int]:
    """The range of `listed` with the newest samples of one of the nine cells around a person, from 0."""
    row, column = (
        int(person.y / _CELL) + (around // 3 + 1) % 3 - 1,
        int(person.x / _CELL) + (around + 1) % 3 - 1,
    )
    cell = row * atlas.columns + column
    if not 0 <= cell < len(atlas.cell_ends) - 1:
        return 0, 0
    return max(atlas.cell_ends[cell], atlas.cell_ends[cell + 1] - most), atlas.cell_ends[cell + 1]


@scalar
def _search(
    atlas: Atlas, person: Sample, scratch: Floats, found: Integers, trails: Integers, unlikeness: Floats
) -> None:
    """Improve `found`, which is in order of unlikeness, from the nine cells around a person."""
    for rank in range(len(trails)):
        trails[rank] = NONE
    for around in range(9):
        first, end = listed_near(atlas, person, around, len(scratch))
        count = end - first
        _compare(atlas.traits, first, count, person, scratch)
        for row in range(count):
            if scratch[row] < unlikeness[-1]:
                sample = atlas.listed[first + row]
                if atlas.samples[sample].trail != person.trail:
                    _rank(sample, atlas.samples[sample].trail, scratch[row], found, trails, unlikeness)


@scalar
def _compare(traits: Floats, first: int, count: int, person: Sample, unlikeness: Floats) -> None:
    # Someone seen only once has no velocity yet: their place and their newness must do.
    moving = ONE if person.known > f32(0.1) else ZERO
    x, y, vx, vy, course_x, course_y = (
        person.x,
        person.y,
        person.vx,
        person.vy,
        person.course_x,
        person.course_y,
    )
    stood, known = person.stood, person.known
    known_scale = _KNOWN_SCALE if moving else f32(0.1)
    for row in range(count):
        i = at(first + row)
        unlikeness[at(row)] = (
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
        found[rank], trails[rank], costs[rank] = found[rank - 1], trails[rank - 1], costs[rank - 1]
        rank -= 1
    found[rank], trails[rank], costs[rank] = sample, trail, cost


@routine
def _link(samples: Records) -> Integers:
    """Point each sample at the next of its trail. Returns those that have enough of a future."""
    useful, count, future = np.empty(len(samples), np.int32), 0, 0
    for index in range(len(samples) - 1, -1, -1):
        sample: Sample = samples[index]
        sample.dx, sample.dy, sample.leaps = sample.vx * STRIDE, sample.vy * STRIDE, 0
        if index + 1 < len(samples) and samples[index + 1].trail == sample.trail:
            dx, dy = samples[index + 1].x - sample.x, samples[index + 1].y - sample.y
            sample.onward, sample.leaps, future = index + 1, math.hypot(dx, dy) > _LEAP, future + 1
            sample.exit = NONE
            if not sample.leaps:
                sample.dx, sample.dy = dx, dy
        else:
            future = _LEAST_FUTURE if sample.onward == LEAVES else 0
        if future >= _LEAST_FUTURE:
            useful[count] = index
            count += 1
    return useful[:count][::-1].copy()


@routine
def _list_by_cell(samples: Records, useful: Integers, columns: int, rows: int) -> tuple[Integers, Integers]:
    cells, ends = np.empty(len(useful), np.int32), np.zeros(columns * rows + 2, np.int32)
    for row in range(len(useful)):
        sample: Sample = samples[useful[row]]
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
def _splice(atlas: Atlas) -> None:
    """Let each unfinished trail go on as one of the few that are most like its end."""
    scratch, costs = np.empty(_SPLICE_SEARCHED, np.float32), np.empty(_SPLICE_CHOICE, np.float32)
    found, trails = np.empty(_SPLICE_CHOICE, np.int32), np.empty(_SPLICE_CHOICE, np.int32)
    for index in range(len(atlas.samples)):
        sample: Sample = atlas.samples[index]
        if sample.onward == UNKNOWN:
            for rank in range(_SPLICE_CHOICE):
                costs[rank] = UNLIKE
            _search(atlas, sample, scratch, found, trails, costs)
            choice = mix(len(atlas.samples), index) % _SPLICE_CHOICE
            while choice >= 0 and costs[choice] >= min(costs[0] + f32(8), UNLIKE):
                choice -= 1
            if choice >= 0:
                like: Sample = atlas.samples[found[choice]]
                sample.onward, sample.exit, sample.leaps = like.onward, like.exit, like.leaps
                sample.dx, sample.dy = like.dx, like.dy
