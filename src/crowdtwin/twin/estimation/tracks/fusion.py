"""Give one key to the tracks that overlapping sources have of one person."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.sim.jit import routine
from crowdtwin.twin.estimation.tracks.association import close_pairs

Keys = NDArray[np.int64]

_SAME_PERSON = 0.8  # m between two sources' tracks of one person
_PARTED = 1.5  # m at which two such tracks are taken for two people after all


def parted(keys: Keys, places: Numbers) -> Indices:
    """The tracks that have strayed from the oldest one of their person."""
    return _parted(keys, places, keys.argsort(kind="stable"))


def fused(keys: Keys, feeds: Keys, places: Numbers) -> Keys:
    """Join the closest tracks first, under the older key. No person gets two tracks of one source."""
    first, second = close_pairs(places, feeds, _SAME_PERSON)
    return _fused(keys.copy(), feeds, keys.argsort(kind="stable"), first, second)


@routine
def _parted(keys: Keys, places: Numbers, by_key: Indices) -> Indices:
    strayed, oldest = np.zeros(len(keys), np.bool_), -1
    for row in by_key:
        if oldest < 0 or keys[row] != keys[oldest]:
            oldest = row
        dx, dy = places[row, 0] - places[oldest, 0], places[row, 1] - places[oldest, 1]
        strayed[row] = dx * dx + dy * dy > _PARTED**2
    return np.flatnonzero(strayed)


@routine
def _fused(keys: Keys, feeds: Keys, by_key: Indices, first: Indices, second: Indices) -> Keys:
    ring = np.arange(len(keys))  # each track's next one of the same person
    for index in range(1, len(by_key)):
        one, other = by_key[index - 1], by_key[index]
        if keys[one] == keys[other]:
            ring[one], ring[other] = ring[other], ring[one]
    for index in range(len(first)):
        one, other = first[index], second[index]
        if keys[one] != keys[other] and not _share_a_feed(feeds, ring, one, other):
            ring[one], ring[other] = ring[other], ring[one]
            keys[one], row = min(keys[one], keys[other]), ring[one]
            while row != one:
                keys[row], row = keys[one], ring[row]
    return keys


@routine
def _share_a_feed(feeds: Keys, ring: Indices, one: int, other: int) -> bool:
    mine, theirs = one, other
    while feeds[mine] != feeds[theirs]:
        theirs = ring[theirs]
        if theirs == other:
            mine = ring[mine]
            if mine == one:
                return False
    return True
