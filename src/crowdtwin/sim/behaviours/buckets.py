"""A coarse grid over the plane, for finding what lies within some metres of a person."""

from typing import NamedTuple, Self

from crowdtwin.base.arrays import Integers
from crowdtwin.sim.jit import scalar
from crowdtwin.sim.plane import Plane


class Buckets(NamedTuple):
    """Things sorted by cell lie within `size` of a point in three runs, one for each strip round it."""

    size: float
    columns: int
    strips: int

    @property
    def cells(self) -> int:
        return self.columns * self.strips

    @classmethod
    def over(cls, plane: Plane, size: float) -> Self:
        return cls(float(size), int(plane.width / size) + 3, int(plane.height / size) + 3)


@scalar
def bucket_of(grid: Buckets, x: float, y: float) -> int:
    """Never one on the border, so that all its neighbours exist."""
    column = min(max(int(x / grid.size) + 1, 1), grid.columns - 2)
    return min(max(int(y / grid.size) + 1, 1), grid.strips - 2) * grid.columns + column


@scalar
def run_beside(grid: Buckets, starts: Integers, bucket: int, strip: int) -> tuple[int, int]:
    """The rows in the three cells round `bucket` that are `strip` (-1, 0 or 1) strips up."""
    middle = bucket + strip * grid.columns
    return starts[middle - 1], starts[middle + 2]
