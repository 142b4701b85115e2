"""A coarse map of a scene's fixed edges, by which the twin tells whether the camera has been turned.

It is the slope of the log brightness, which a change of light leaves alone. The median over some seconds
takes out those who pass, and nobody can be recognised at this size.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.ingest.video.pictures import Picture

# All chosen.
_SIZE = (96, 72)  # pixels, whatever the picture's shape
_PICTURES = 5  # of one map, a second apart
_DARK = 10.0  # grey levels added before the logarithm, against the noise of dark parts
_UNIT = 0.01  # of the Sobel response, in one stored step

_NO_MAP = np.zeros((0, 0), np.uint8)


class EdgeMapper:
    def __init__(self) -> None:
        self._pictures: list[Picture] = []
        self._taken_at = -NEVER

    def see(self, time: int, picture: Picture) -> NDArray[np.uint8]:
        """A map [row, column] every few seconds, and one without rows between them."""
        if abs(time - self._taken_at) < SECOND:
            return _NO_MAP
        self._taken_at = time
        small = cv2.resize(picture, _SIZE, interpolation=cv2.INTER_AREA)
        self._pictures.append(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY))
        if len(self._pictures) < _PICTURES:
            return _NO_MAP
        brightness = np.log(np.median(self._pictures, axis=0) + _DARK)
        self._pictures = []
        slope = np.hypot(*(cv2.Sobel(brightness, cv2.CV_64F, dx, 1 - dx) for dx in (0, 1)))
        return np.asarray((slope / _UNIT).clip(0, 255), np.uint8)
