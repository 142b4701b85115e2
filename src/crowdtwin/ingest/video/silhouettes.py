"""The default person detector: cover the foreground with the fewest boxes of a person's size.

A candidate box stands at every second pixel, sized by the homography. Its fill is the share of it that is
foreground which no chosen box covers. Greedily, the box with the largest fill + 0.3 (first fill) is chosen,
until no fill is above a threshold. Confidence is min(fill / usual fill, 1).
"""

import cv2
import numpy as np

from crowdtwin.ingest.homography import Homography
from crowdtwin.ingest.video.background import Background
from crowdtwin.ingest.video.pictures import MAX_PEOPLE, Boxes, Picture, areas, box_at, shrunk

# The numbers below are chosen, not fitted.
_PIXELS = 384 * 288
_STRIDE = 2  # pixels between the places tried
_MIN_BOX_AREA = 40  # pixels of a box
_MIN_FILL = 0.14  # share of a box that is foreground which no other box explains
_USUAL_FILL = 0.5
_WHOLE_WEIGHT = 0.3  # of foreground that is explained already, which centres a box on someone half hidden


class SilhouetteDetector:
    def __init__(self, ground: Homography, picture: Picture) -> None:
        small = shrunk(picture, _PIXELS)
        self._background = Background(small)
        height, width = small.shape[:2]
        self._scale = np.array([picture.shape[1] / width, picture.shape[0] / height] * 2 + [1])
        v, u = np.mgrid[0:height:_STRIDE, 0:width:_STRIDE].reshape(2, -1)
        boxes = box_at(ground, u * self._scale[0], v * self._scale[1]) / self._scale
        self._boxes = boxes[areas(boxes) >= _MIN_BOX_AREA]
        self._corners = self._boxes[:, :4].round().clip(0, [width, height] * 2).astype(np.intp)
        # A box that is partly out of the picture needs less, but never so little that a speck would do.
        self._areas = np.maximum(areas(self._corners.astype(float)), 0.7 * areas(self._boxes))

    def find(self, picture: Picture) -> Boxes:
        """Boxes in the pixels of `picture`. Each chosen box erases its pixels, which separates people."""
        mask = self._background.subtract(shrunk(picture, _PIXELS)).copy()
        places: Picture = np.flatnonzero(_sums(mask, self._corners) > _MIN_FILL * self._areas)
        whole = _sums(mask, self._corners[places]) / self._areas[places]
        found: list[Boxes] = []
        while len(found) < MAX_PEOPLE:
            fill = _sums(mask, self._corners[places]) / self._areas[places]
            full = fill > _MIN_FILL
            places = places[full]
            whole = whole[full]
            fill = fill[full]
            if not len(places):
                break
            best = int(np.argmax(fill + _WHOLE_WEIGHT * whole))
            left, top, right, bottom = self._corners[places[best]]
            reach = (right - left + 3) // 6  # of swinging arms and legs
            mask[max(top - reach, 0) : bottom + reach, max(left - reach, 0) : right + reach] = 0
            found.append(np.append(self._boxes[places[best], :4], min(fill[best] / _USUAL_FILL, 1)))
        boxes: Boxes = np.reshape(found, (-1, 5)) * self._scale
        return boxes

    def learn(self, seconds: float, people: Boxes) -> None:
        self._background.learn(seconds, people / self._scale)


def _sums(mask: Picture, corners: Picture) -> Picture:
    table = cv2.integral(mask)
    (left, top, right, bottom) = corners.T
    sums: Picture = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
    return sums
