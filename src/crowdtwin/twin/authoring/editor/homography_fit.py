"""Leave-one-out check of a camera's ground points.

A homography passes through any four points, so its own residuals flatter it. A point's error is here its
distance in metres from where a fit to the other points puts it. A point is suspect if it is the only one
whose removal cuts the root mean square residual to a third.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.homography import MIN_POINTS, Homography

Row = tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True)
class HomographyFit:
    """A fitted homography and its leave-one-out errors."""

    to_floor: list[list[float]]  # (u, v, 1) to (x w, y w, w), with w above 0 below the horizon
    to_image: list[list[float]]  # its inverse
    # m between each point and where the others alone put it; None where they do not fix a fit.
    misses: list[float | None]
    error: float | None  # the root mean square of those
    suspect: int | None  # the one point without which the others agree far better


# The numbers below are chosen, not fitted.
_CLEAR_GAIN = 3.0  # times smaller that the error gets without a slip
_CLICK_ERROR = 0.05  # m of error that clicking alone gives


def fit_points(points: Sequence[Row]) -> HomographyFit:
    """Raises InputError for points that fix no fit."""
    ground = Homography.fit(points)
    others = [_without(points, index) for index in range(len(points))]
    misses = [_miss(other, point) if other else None for other, point in zip(others, points, strict=True)]
    known = [miss for miss in misses if miss is not None]
    return HomographyFit(
        to_floor=ground.matrix.tolist(),
        to_image=np.linalg.inv(ground.matrix).tolist(),
        misses=misses,
        error=float(np.sqrt(np.mean(np.square(known)))) if known else None,
        suspect=_suspect(ground, others) if len(points) > MIN_POINTS + 1 else None,
    )


def _without(points: Sequence[Row], index: int) -> Homography | None:
    try:
        return Homography.fit([*points[:index], *points[index + 1 :]])
    except InputError:
        return None


def _miss(ground: Homography, point: Row) -> float | None:
    x, y = ground.to_floor(point[0], point[1])
    miss = float(np.hypot(x - point[2], y - point[3]))
    return miss if np.isfinite(miss) else None


def _suspect(ground: Homography, others: Sequence[Homography | None]) -> int | None:
    errors = np.array([other.error if other else np.inf for other in others])
    candidates = np.flatnonzero(_CLEAR_GAIN * errors < ground.error)
    return int(candidates[0]) if len(candidates) == 1 and ground.error > _CLICK_ERROR else None
