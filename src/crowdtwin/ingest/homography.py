"""The homography between a camera's image and the floor.

Model: (x w, y w, w) = H (u, v, 1), for an image point (u, v) and a floor point (x, y) in plan metres. H is
fitted to four or more pairs by the direct linear transform, after each set of points is centred and scaled
(Hartley and Zisserman, Multiple View Geometry, 2004, algorithm 4.2). Lens distortion is not modelled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError

# The numbers below are chosen, not fitted.
MIN_POINTS = 4
MAX_POINTS = 1_000
# A singular value this far below the largest counts as none: points within about 0.1% of a line are on it.
_NEGLIGIBLE = 1e-3
_SPREAD_OUT = "give four or more that are spread over the floor, with no three of them in a line"


@dataclass(frozen=True, eq=False)
class Homography:
    """A homography from the image, in whatever unit the ground points use, to plan metres."""

    matrix: Numbers  # (u, v, 1) to (x w, y w, w), where w is positive below the horizon
    # Metres between each ground point and where the fit puts it. Four points always fit exactly.
    misses: Numbers

    @classmethod
    def fit(cls, ground_points: Sequence[Sequence[float]]) -> Self:
        """Fit rows of [u, v, x, y] by the normalised direct linear transform. Raises InputError."""
        if not MIN_POINTS <= len(ground_points) <= MAX_POINTS or {*map(len, ground_points)} != {4}:
            raise InputError(f"give {MIN_POINTS} to {MAX_POINTS:,} ground_points, each as [u, v, x, y]")
        points = np.array(ground_points, np.float64)
        if not (np.abs(points) < 1e12).all():
            raise InputError("ground_points must be finite, and under 10¹²")
        image, floor = (np.column_stack([part, np.ones(len(points))]) for part in np.hsplit(points, 2))
        from_image = _normaliser(image, "in the image")
        from_floor = _normaliser(floor, "on the floor")
        matrix = np.linalg.solve(from_floor, _solve(image @ from_image.T, floor @ from_floor.T) @ from_image)
        depths = image @ matrix[2]
        if not ((depths > 0).all() or (depths < 0).all()):
            raise InputError("no camera can see the ground_points like this: two of them may be swapped")
        matrix = (matrix / depths.mean()).astype(np.float64)
        x, y = _project(matrix, points[:, 0], points[:, 1])
        return cls(matrix, np.hypot(x - points[:, 2], y - points[:, 3]))

    @property
    def error(self) -> float:
        """The root mean square of the misses, in metres."""
        return float(np.sqrt(np.mean(self.misses**2)))

    def to_floor(self, u: ArrayLike, v: ArrayLike) -> tuple[Numbers, Numbers]:
        """Plan metres; NaN at or above the horizon."""
        return _project(self.matrix, u, v)

    def to_image(self, x: ArrayLike, y: ArrayLike) -> tuple[Numbers, Numbers]:
        """Image coordinates; NaN behind the camera."""
        return _project(np.linalg.inv(self.matrix).astype(np.float64), x, y)


def _project(matrix: Numbers, first: ArrayLike, second: ArrayLike) -> tuple[Numbers, Numbers]:
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    with np.errstate(all="ignore"):
        x, y, depth = (row[0] * a + row[1] * b + row[2] for row in matrix)
        depth = np.where(depth > 0, depth, np.nan)
        return x / depth, y / depth


def _normaliser(points: Numbers, where: str) -> Numbers:
    """The similarity that centres points and gives them unit spread (Hartley 1997)."""
    centre = points[:, :2].mean(axis=0)
    along, across = np.linalg.svd(points[:, :2] - centre, compute_uv=False)
    if across <= max(_NEGLIGIBLE * along, 1e-9):
        raise InputError(f"the ground_points lie in one line {where}: {_SPREAD_OUT}")
    scale = np.sqrt(2 * len(points)) / np.hypot(along, across)
    return np.array([[scale, 0, -scale * centre[0]], [0, scale, -scale * centre[1]], [0, 0, 1]])


def _solve(image: Numbers, floor: Numbers) -> Numbers:
    zeros = np.zeros_like(image)
    equations = np.block([[image, zeros, -floor[:, :1] * image], [zeros, image, -floor[:, 1:2] * image]])
    _, strengths, directions = np.linalg.svd(np.vstack([equations, np.zeros(9)]), full_matrices=False)
    matrix: Numbers = directions[-1].reshape(3, 3)
    stretches = np.linalg.svd(matrix, compute_uv=False)
    if strengths[7] < _NEGLIGIBLE * strengths[0] or stretches[2] < _NEGLIGIBLE * stretches[0]:
        raise InputError(f"too many of the ground_points are repeated or lie in a line: {_SPREAD_OUT}")
    return matrix
