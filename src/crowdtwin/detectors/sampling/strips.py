"""Find neighbours in the plane by sorting points into strips, or with a tree where they are few."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Numbers, Points
from crowdtwin.sim.jit import routine

_PITCH = 1e6  # m: more than any plan is wide


def pairs_within(first: Points, second: Points, reach: float) -> tuple[Indices, Indices, Numbers]:
    """The row in `first`, the row in `second` and the distance of each pair within `reach`."""
    one, other = (KDTree(np.column_stack([points.real, points.imag])) for points in (first, second))
    pairs = one.sparse_distance_matrix(other, reach, output_type="ndarray")
    return pairs["i"], pairs["j"], pairs["v"]


def strip_ranks(places: Points, height: float) -> Numbers:
    """One number for each place, which sorts by strip of that height and then along x."""
    return np.floor(places.imag / height) * _PITCH + places.real


@routine
def strip_runs(ranks: Numbers, reach: float) -> NDArray[np.int32]:
    """For ascending ranks, [point, strip below, same or above, first or end]: those within reach along x."""
    runs = np.empty((len(ranks), 3, 2), np.int32)
    for strip in range(3):
        for side in range(2):
            other = 0
            for point in range(len(ranks)):
                limit = ranks[point] + (strip - 1) * _PITCH + (2 * side - 1) * reach
                while other < len(ranks) and ranks[other] < limit:
                    other += 1
                runs[point, strip, side] = other
    return runs
