"""Decide which of two sets of points are the same people."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.detectors.sampling.strips import strip_ranks, strip_runs
from crowdtwin.sim.jit import brief

_ROUNDS = 8
_MOST_PARTNERS = 64  # looked at for one point in one strip: more are a heap of points, and no crowd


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
    rows, partners = np.minimum(one, other), np.maximum(one, other) - len(first)
    mutual = best_of_both(rows, partners, -np.arange(len(rows), dtype=float))
    return rows[mutual], partners[mutual]


def match_chances(first: Indices, second: Indices, odds: Numbers) -> Numbers:
    """The chance of each candidate pair, given its odds against neither being matched.

    Each side takes one partner at most. This is the belief propagation of Williams and Lau (2014).
    """
    free = np.ones(len(odds))
    for _ in range(_ROUNDS):
        claim = odds / (1 + np.bincount(first, odds * free)[first] - odds * free)
        free = 1 / (1 + np.bincount(second, claim)[second] - claim)
    chances: Numbers = odds * free / (1 + np.bincount(first, odds * free)[first])
    return chances


def best_of_both(first: Indices, second: Indices, chances: Numbers) -> NDArray[np.bool_]:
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
    pairs, distances = [], []  # the pairs are flat
    for point in range(len(places)):
        for strip in (1, 2):
            first = max(runs[point, strip, 0], point + 1)
            for other in range(first, min(runs[point, strip, 1], first + _MOST_PARTNERS)):
                squared = (places[point, 0] - places[other, 0]) ** 2 + (
                    places[point, 1] - places[other, 1]
                ) ** 2
                if groups[point] != groups[other] and squared < reach**2:
                    pairs.append(point)
                    pairs.append(other)
                    distances.append(squared)
    return np.array(pairs).reshape(-1, 2), np.array(distances)
