"""The internal plane, in which the storeys lie side by side so that kernels stay two-dimensional."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crowdtwin.base.arrays import Numbers

MARGIN = 8.0  # m round each storey: more than any force or smoothing kernel reaches; chosen


@dataclass(frozen=True)
class Plane:
    """Maps plan coordinates to small positive ones, which keep their precision as float32."""

    storeys: tuple[str, ...]
    origin_x: float
    origin_y: float
    storey_width: float
    height: float

    @classmethod
    def around(cls, storeys: tuple[str, ...], bounds: tuple[float, float, float, float]) -> Self:
        left, bottom, right, top = bounds
        origin_x, origin_y = (float(np.floor(edge - MARGIN)) for edge in (left, bottom))
        width, height = np.ceil(right + MARGIN - origin_x), np.ceil(top + MARGIN - origin_y)
        return cls(storeys, origin_x, origin_y, float(width), float(height))

    @property
    def width(self) -> float:
        return self.storey_width * len(self.storeys)

    def from_plan(self, x: ArrayLike, y: ArrayLike, storey: ArrayLike) -> tuple[Numbers, Numbers]:
        """Plane coordinates of plan points; `storey` indexes `storeys`."""
        shift = np.asarray(storey) * self.storey_width - self.origin_x
        return np.asarray(x, np.float64) + shift, np.asarray(y, np.float64) - self.origin_y

    def to_plan(self, x: ArrayLike, y: ArrayLike) -> tuple[Numbers, Numbers, NDArray[np.intp]]:
        """Plan coordinates and storey index of plane points."""
        plane_x = np.asarray(x, np.float64)
        storey = np.clip(plane_x // self.storey_width, 0, len(self.storeys) - 1).astype(np.intp)
        plan_x = plane_x - storey * self.storey_width + self.origin_x
        return plan_x, np.asarray(y, np.float64) + self.origin_y, storey
