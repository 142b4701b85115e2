"""How large a person looks at each place in the picture."""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.ground import Ground
from crowdtwin.ingest.video.pictures import Boxes

_HEIGHT, _WIDTH, _DEPTH = 1.65, 0.55, 0.4  # m of a walker


def box_at(ground: Ground, u: Numbers, v: Numbers) -> Boxes:
    """The box of someone who stands at each point of an upright camera's picture; NaN above the horizon."""
    across, along = _floor_scales(ground, u, v)
    # The floor is foreshortened by the sine of the angle it is seen at, and an upright body by the cosine.
    tall = _HEIGHT * np.sqrt(np.maximum(across**2 - along**2, 0))
    half_width, half_depth = _WIDTH * across / 2, _DEPTH * along / 2
    return np.column_stack(
        [u - half_width, v - tall - half_depth, u + half_width, v + half_depth, np.ones(len(u))]
    )


def feet_of(ground: Ground, boxes: Boxes) -> tuple[Numbers, Numbers]:
    """The point of the picture at which the person in each box stands."""
    u, bottom = (boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]
    return u, bottom - _DEPTH * _floor_scales(ground, u, bottom)[1] / 2


def _floor_scales(ground: Ground, u: Numbers, v: Numbers) -> tuple[Numbers, Numbers]:
    """Pixels a metre of floor, across the line of sight and along it."""
    here = np.array(ground.to_floor(u, v))
    right, down = np.array(ground.to_floor(u + 1, v)) - here, np.array(ground.to_floor(u, v + 1)) - here
    # The singular values of the 2 by 2 Jacobian, in closed form so that NaN passes through.
    turning = np.hypot(right[0] + down[1], right[1] - down[0])
    mirroring = np.hypot(right[0] - down[1], right[1] + down[0])
    return 2 / np.abs(turning - mirroring), 2 / (turning + mirroring)
