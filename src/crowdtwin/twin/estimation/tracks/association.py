"""Data association: which points of two sets are the same people, and which tracks are of one person.

Overlapping sources' tracks of one person share a key. Tracks are joined greedily, closest first, and split
at a greater distance than they are joined, so that a pair does not flicker.
"""

import math

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.sim.jit import brief, inlined, routine

Keys = NDArray[np.int64]

_ROW_BITS = 22  # of a number that holds a key and a row
_ROW_PITCH = 1237  # between rows of cells in a hash table; odd, and far from any power of two
_COARSE = 5  # reaches across a cell of the first pass
_NO_GROUP = -1
_SEVERAL_GROUPS = -2

# All chosen.
_ROUNDS = 8  # of belief propagation
_MAX_PARTNERS = 128  # tried for one point in one cell; no real crowd is denser
_JOIN_DISTANCE = 0.8  # m between two sources' tracks of one person
_SPLIT_DISTANCE = 1.5  # m at which two such tracks are taken for two people after all


def sorted_by_key(keys: Keys) -> tuple[Keys, Indices]:
    """The keys in order, and their rows. It is five times as fast as a stable `argsort`."""
    both = keys << _ROW_BITS | np.arange(len(keys))
    both.sort()
    return both >> _ROW_BITS, both & ((1 << _ROW_BITS) - 1)


def mutually_nearest(first: Numbers, second: Numbers, reach: float) -> tuple[Indices, Indices]:
    """Pairs of rows of two [point, axis] arrays, each the other's nearest and within `reach`."""
    sides = np.zeros(len(first) + len(second), np.int64)
    sides[len(first) :] = 1
    rows, partners, squared = _close_pairs(np.concatenate([first, second]), sides, reach)
    if not len(rows):
        return rows, partners
    mutual = mutually_best(rows, partners, -squared)
    return rows[mutual], partners[mutual] - len(first)


@brief
def association_probabilities(first: Indices, second: Indices, odds: Numbers) -> Numbers:
    """The chance of each candidate pair, given its odds against neither being matched.

    Each side takes one partner at most. This is the belief propagation of Williams and Lau (2014).
    """
    weighted = odds.copy()  # by the chance that the second is free
    claim = np.empty(len(odds))
    by_first = np.empty(_extent(first))
    by_second = np.empty(_extent(second))
    for _ in range(_ROUNDS):
        _sum_by(first, weighted, by_first)
        for pair in range(len(odds)):
            claim[pair] = odds[pair] / (1 + by_first[first[pair]] - weighted[pair])
        _sum_by(second, claim, by_second)
        for pair in range(len(odds)):
            weighted[pair] = odds[pair] / (1 + by_second[second[pair]] - claim[pair])
    _sum_by(first, weighted, by_first)
    for pair in range(len(odds)):
        weighted[pair] /= 1 + by_first[first[pair]]
    return weighted


@brief
def mutually_best(first: Indices, second: Indices, chances: Numbers) -> Mask:
    """Which candidate pairs are the likeliest for both of their sides. Of equals, the earlier is."""
    of_first = np.full(_extent(first), -1)
    of_second = np.full(_extent(second), -1)
    for pair, chance in enumerate(chances):
        if of_first[first[pair]] < 0 or chance > chances[of_first[first[pair]]]:
            of_first[first[pair]] = pair
        if of_second[second[pair]] < 0 or chance > chances[of_second[second[pair]]]:
            of_second[second[pair]] = pair
    is_best = np.zeros(len(chances), np.bool_)
    for pair in range(len(chances)):
        is_best[pair] = of_first[first[pair]] == pair and of_second[second[pair]] == pair
    return is_best


@inlined
def _extent(rows: Indices) -> int:
    extent = 0
    for row in rows:
        extent = max(extent, row + 1)
    return extent


@inlined
def _sum_by(rows: Indices, values: Numbers, sums: Numbers) -> None:
    for row in range(len(sums)):
        sums[row] = 0
    for index, row in enumerate(rows):
        sums[row] += values[index]


@routine
def _close_pairs(places: Numbers, groups: Keys, reach: float) -> tuple[Indices, Indices, Numbers]:
    """The earlier row, the later row and the squared distance of the pairs of two groups within `reach`.

    Points are chained by cell in a hash table. A cell is twice `reach` wide, so each looks into four.
    """
    size = 16
    while size < len(places):
        size *= 2
    latest = np.full(size, -1, np.int32)  # by cell
    earlier = np.empty(len(places), np.int32)  # in each point's cell
    # Most points are far from all other groups, which a first pass over larger cells shows.
    only_group = np.full(size, _NO_GROUP, np.int32)
    for point in range(len(places)):
        for corner in range(4):
            x = places[point, 0] + reach * (corner % 2 * 2 - 1)
            y = places[point, 1] + reach * (corner // 2 * 2 - 1)
            cell = _cell(x, y, _COARSE * reach, size)
            is_alone = only_group[cell] == _NO_GROUP or only_group[cell] == groups[point]
            only_group[cell] = groups[point] if is_alone else _SEVERAL_GROUPS
    firsts, seconds, distances = [0], [0], [0.0]  # numba needs an item to type a list
    for point in range(len(places)):
        x, y = places[point, 0], places[point, 1]
        if only_group[_cell(x, y, _COARSE * reach, size)] == groups[point]:
            continue
        first_cell = _cell(x - reach, y - reach, 2 * reach, size)
        for step in (0, 1, _ROW_PITCH, _ROW_PITCH + 1):
            other = latest[(first_cell + step) & (size - 1)]
            for _ in range(_MAX_PARTNERS):
                if other < 0:
                    break
                squared = (x - places[other, 0]) ** 2 + (y - places[other, 1]) ** 2
                if squared < reach**2 and groups[point] != groups[other]:
                    firsts.append(other)
                    seconds.append(point)
                    distances.append(squared)
                other = earlier[other]
        cell = _cell(x, y, 2 * reach, size)
        earlier[point] = latest[cell]
        latest[cell] = point
    return np.array(firsts)[1:], np.array(seconds)[1:], np.array(distances)[1:]


@inlined
def _cell(x: float, y: float, side: float, size: int) -> int:
    """A point's place in a hash table of square cells. Its `size` is a power of two."""
    return (math.floor(y / side) * _ROW_PITCH + math.floor(x / side)) & (size - 1)


def diverged(keys: Keys, places: Numbers) -> Indices:
    """The tracks that have strayed from the oldest one of their person."""
    return _diverged(keys, places, sorted_by_key(keys)[1]).nonzero()[0]


def fused(keys: Keys, sources: Keys, places: Numbers) -> Keys:
    """Join the closest tracks first, under the older key. No person gets two tracks of one source."""
    first, second, squared = _close_pairs(places, sources, _JOIN_DISTANCE)
    apart = np.flatnonzero(keys[first] != keys[second])
    if not len(apart):
        return keys
    apart = apart[squared[apart].argsort(kind="stable")]
    return _fused(keys.copy(), sources, sorted_by_key(keys)[1], first[apart], second[apart])


@routine
def _diverged(keys: Keys, places: Numbers, by_key: Indices) -> Mask:
    strayed = np.zeros(len(keys), np.bool_)
    oldest = -1
    for row in by_key:
        if oldest < 0 or keys[row] != keys[oldest]:
            oldest = row
        dx, dy = places[row, 0] - places[oldest, 0], places[row, 1] - places[oldest, 1]
        strayed[row] = dx * dx + dy * dy > _SPLIT_DISTANCE**2
    return strayed


@routine
def _fused(keys: Keys, sources: Keys, by_key: Indices, first: Indices, second: Indices) -> Keys:
    ring = np.arange(len(keys))  # each track's next one of the same person
    for index in range(1, len(by_key)):
        one = by_key[index - 1]
        other = by_key[index]
        if keys[one] == keys[other]:
            ring[one], ring[other] = ring[other], ring[one]
    for index in range(len(first)):
        one = first[index]
        other = second[index]
        if keys[one] != keys[other] and not _share_a_source(sources, ring, one, other):
            ring[one], ring[other] = ring[other], ring[one]
            keys[one] = min(keys[one], keys[other])
            row = ring[one]
            while row != one:
                keys[row] = keys[one]
                row = ring[row]
    return keys


@inlined
def _share_a_source(sources: Keys, ring: Indices, one: int, other: int) -> bool:
    mine = one
    theirs = other
    while sources[mine] != sources[theirs]:
        theirs = ring[theirs]
        if theirs == other:
            mine = ring[mine]
            if mine == one:
                return False
    return True
