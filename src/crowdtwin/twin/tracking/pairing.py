"""Decide which of two sets of points are the same people."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.ingest.observations import Numbers

Rows = NDArray[np.intp]

_ROUNDS = 8


def mutually_nearest(first: Numbers, second: Numbers, reach: float) -> tuple[Rows, Rows]:
    """Pairs of rows of two [point, axis] arrays, each the other's nearest and within `reach`."""
    if not (len(first) and len(second)):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    nearest = np.asarray(KDTree(second).query(first, distance_upper_bound=reach)[1])
    rows = np.flatnonzero(nearest < len(second))
    rows = rows[KDTree(first).query(second[nearest[rows]])[1] == rows]
    return rows, nearest[rows]


def match_chances(first: Rows, second: Rows, odds: Numbers) -> Numbers:
    """The chance of each candidate pair, given its odds against neither being matched.

    Each side takes one partner at most. This is the belief propagation of Williams and Lau (2014).
    """
    free = np.ones(len(odds))
    for _ in range(_ROUNDS):
        claim = odds / (1 + np.bincount(first, odds * free)[first] - odds * free)
        free = 1 / (1 + np.bincount(second, claim)[second] - claim)
    chances: Numbers = odds * free / (1 + np.bincount(first, odds * free)[first])
    return chances


def best_of_both(first: Rows, second: Rows, chances: Numbers) -> NDArray[np.bool_]:
    """Which candidate pairs are the likeliest for both of their sides."""
    order = np.argsort(-chances, kind="stable")
    best = np.zeros((2, len(chances)), bool)
    for row, side in zip(best, (first, second), strict=True):
        row[order[np.unique(side[order], return_index=True)[1]]] = True
    return np.asarray(best.all(axis=0))
