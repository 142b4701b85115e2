"""The fit of a camera's ground points, as the set-up page draws it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdtwin.ingest.homography import Homography
from crowdtwin.twin.site.ground_points import check_points


@dataclass(frozen=True, kw_only=True)
class HomographyFit:
    """A fitted homography, with the `PointCheck` that `crowdtwin check` makes too."""

    to_floor: list[list[float]]  # (u, v, 1) to (x w, y w, w), with w above 0 below the horizon
    to_image: list[list[float]]  # its inverse
    misses: list[float | None]
    error: float | None
    suspects: list[int]
    suspect: int | None  # if it is the only one
    fault: str | None


def fit_points(points: Sequence[tuple[float, float, float, float]]) -> HomographyFit:
    """Raises InputError for points that fix no fit."""
    ground = Homography.fit(points)
    check = check_points(points)
    return HomographyFit(
        to_floor=ground.matrix.tolist(),
        to_image=np.linalg.inv(ground.matrix).tolist(),
        misses=check.misses,
        error=check.error,
        suspects=check.suspects,
        suspect=check.suspects[0] if len(check.suspects) == 1 else None,
        fault=check.fault,
    )
