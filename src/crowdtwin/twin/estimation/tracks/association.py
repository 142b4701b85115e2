"""Data association: which points of two sets are the same people, and which tracks are of one person.

Overlapping sources' tracks of one person share a key. Tracks are joined greedily, closest first, and split
at a greater distance than they are joined, so that a pair does not flicker.
"""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.detectors.sampling.strips import strip_ranks, strip_runs
from crowdtwin.sim.jit import brief, routine

Keys = NDArray[np.int64]

# All chosen.
_ROUNDS = 8  # of belief propagation
_MAX_PARTNERS = 64  # tried for one point in one strip; no real crowd is denser
_JOIN_DISTANCE = 0.8  # m between two sources' tracks of one person
_SPLIT_DISTANCE = 1.5  # m at which two such tracks are taken for two people after all


def close_pairs(places: Numbers, groups: NDArray[np.int64], reach: float) -> tuple[Indices, Indices]:
    """The pairs of [point, axis] that are of different groups and within `reach`, closest first."""
    ranks = strip_ranks(places.view(complex)[:, 0], reach)
    order = ranks.argsort()
    pairs, squared = _close_pairs(
        places.take(order, 0), groups[order], strip_runs(ranks[order], reach), reach
    )
    first, second = np.ascontiguousarray(order[pairs[squared.argsort(kind="stable")]].T)
    return first, second


def mutually_nearest(first: Numbers, second: Numbers, reach: float) -> tuple[Indices, Indices]:
    """Pairs of rows of two [point, axis] arrays, each the other's nearest and within `reach`."""
    sides = np.repeat([0, 1], [len(first), len(second)])
    one, other = close_pairs(np.concatenate([first, second]), sides, reach)
    if not len(one):
        return one, other
    rows = np.minimum(one, other)
    partners = np.maximum(one, other) - len(first)
    mutual = mutually_best(rows, partners, -np.arange(len(rows), dtype=float))
    return rows[mutual], partners[mutual]


def association_probabilities(first: Indices, second: Indices, odds: Numbers) -> Numbers:
    """The chance of each candidate pair, given its odds against neither being matched.

    Each side takes one partner at most. This is the belief propagation of Williams and Lau (2014).
    """
    free = np.ones(len(odds))
    for _ in range(_ROUNDS):
        claim = odds / (1 + np.bincount(first, odds * free)[first] - odds * free)
        free = 1 / (1 + np.bincount(second, claim)[second] - claim)
    chances: Numbers = odds * free / (1 + np.bincount(first, odds * free)[first])
    return chances


def mutually_best(first: Indices, second: Indices, chances: Numbers) -> Mask:
    """Which candidate pairs are the likeliest for both of their sides."""
    order = np.argsort(-chances, kind="stable")
    best = np.zeros((2, len(chances)), bool)
    for row, side in zip(best, (first, second), strict=True):
        row[order[np.unique(side[order], return_index=True)[1]]] = True
    return np.asarray(best.all(axis=0))


@brief
def _close_pairs(
    places: Numbers, groups: NDArray[np.int64], runs: NDArray[np.int32], reach: float
) -> tuple[Indices, Numbers]:
    pairs = []  # the pairs are flat
    distances = []
    for point in range(len(places)):
        for strip in (1, 2):
            first = max(runs[point, strip, 0], point + 1)
            for other in range(first, min(runs[point, strip, 1], first + _MAX_PARTNERS)):
                squared = (places[point, 0] - places[other, 0]) ** 2 + (
                    places[point, 1] - places[other, 1]
                ) ** 2
                if groups[point] != groups[other] and squared < reach**2:
                    pairs.append(point)
                    pairs.append(other)
                    distances.append(squared)
    return np.array(pairs).reshape(-1, 2), np.array(distances)


def diverged(keys: Keys, places: Numbers) -> Indices:
    """The tracks that have strayed from the oldest one of their person."""
    return _diverged(keys, places, keys.argsort(kind="stable"))


def fused(keys: Keys, sources: Keys, places: Numbers) -> Keys:
    """Join the closest tracks first, under the older key. No person gets two tracks of one source."""
    first, second = close_pairs(places, sources, _JOIN_DISTANCE)
    return _fused(keys.copy(), sources, keys.argsort(kind="stable"), first, second)


@routine
def _diverged(keys: Keys, places: Numbers, by_key: Indices) -> Indices:
    strayed = np.zeros(len(keys), np.bool_)
    oldest = -1
    for row in by_key:
        if oldest < 0 or keys[row] != keys[oldest]:
            oldest = row
        dx, dy = places[row, 0] - places[oldest, 0], places[row, 1] - places[oldest, 1]
        strayed[row] = dx * dx + dy * dy > _SPLIT_DISTANCE**2
    return np.flatnonzero(strayed)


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


@routine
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
