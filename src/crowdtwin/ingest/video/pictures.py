"""Pictures, and the boxes of people in them."""

import math
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers

Picture = NDArray[Any]  # [row, column] or [row, column, blue green red]
Boxes = Numbers  # [person, left top right bottom confidence], in pixels of the full picture

MOST_PEOPLE = 100  # that are tracked in one picture


class Finder(Protocol):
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
