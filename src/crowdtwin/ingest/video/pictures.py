"""Pictures, people's boxes in them, and how large a person looks at each place."""

import math
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.homography import Homography

Picture = NDArray[Any]  # [row, column] or [row, column, blue green red]
Boxes = Numbers  # [person, left top right bottom confidence], in pixels of the full picture

# The numbers below are chosen, not fitted.
MAX_PEOPLE = 100  # that are tracked in one picture

_HEIGHT = 1.65  # m of a walker
_WIDTH = 0.55  # m of a walker
_DEPTH = 0.4  # m of a walker


class PersonDetector(Protocol):
    """Finds people in the pictures of one scene."""

    def find(self, picture: Picture) -> Boxes: ...

    def learn(self, seconds: float, people: Boxes) -> None:
        """Be told who was in the latest picture, which came so many seconds after the one before."""


def shrunk(picture: Picture, pixels: int, multiple: int = 1) -> Picture:
    """Resize to about so many pixels, in the same proportions, with sides that are a multiple."""
    height, width = picture.shape[:2]
    scale = math.sqrt(pixels / (height * width))
    size = [max(round(side * scale / multiple), 4) * multiple for side in (width, height)]
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        # Averaging by area is quick only for whole ratios.
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(picture, size)


def areas(boxes: Boxes) -> Numbers:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def shared_areas(first: Boxes, second: Boxes) -> Numbers:
    """[first, second]"""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:4], second[None, :, 2:4])
    shared: Numbers = (high - low).clip(0).prod(axis=2)
    return shared


def box_at(ground: Homography, u: Numbers, v: Numbers) -> Boxes:
    """The box of someone who stands at each point of an upright camera's picture; NaN above the horizon."""
    across, along = _floor_scales(ground, u, v)
    # The floor is foreshortened by the sine of the angle it is seen at, and an upright body by the cosine.
    tall = _HEIGHT * np.sqrt(np.maximum(across**2 - along**2, 0))
    half_width = _WIDTH * across / 2
    half_depth = _DEPTH * along / 2
    return np.column_stack(
        [u - half_width, v - tall - half_depth, u + half_width, v + half_depth, np.ones(len(u))]
    )


def feet_of(ground: Homography, boxes: Boxes) -> tuple[Numbers, Numbers]:
    """The point of the picture at which the person in each box stands."""
    u = (boxes[:, 0] + boxes[:, 2]) / 2
    bottom = boxes[:, 3]
    return u, bottom - _DEPTH * _floor_scales(ground, u, bottom)[1] / 2


def _floor_scales(ground: Homography, u: Numbers, v: Numbers) -> tuple[Numbers, Numbers]:
    """Pixels a metre of floor, across the line of sight and along it."""
    here = np.array(ground.to_floor(u, v))
    right, down = np.array(ground.to_floor(u + 1, v)) - here, np.array(ground.to_floor(u, v + 1)) - here
    # The singular values of the 2 by 2 Jacobian, in closed form so that NaN passes through.
    turning = np.hypot(right[0] + down[1], right[1] - down[0])
    mirroring = np.hypot(right[0] - down[1], right[1] + down[0])
    return 2 / np.abs(turning - mirroring), 2 / (turning + mirroring)
