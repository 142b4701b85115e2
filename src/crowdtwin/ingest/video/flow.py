"""Dense optical flow, by dense inverse search (Kroeger, Timofte, Dai and Van Gool, 2016).

The previous picture is first scaled by the median ratio of brightness. In each square cell, `moving` is the
share of pixels that changed, and `velocity` is their mean displacement over the time between the pictures,
in cells a second. Flow that one affine map explains is camera motion, and is discarded.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.observations import MAX_FLOW_GAP
from crowdtwin.ingest.video.pictures import Picture, shrunk

# The numbers below are chosen, not fitted.
_PIXELS = 320 * 208
_CELL = 8  # pixels a side
_CHANGED = 10  # grey levels by which a pixel must change, since flow is arbitrary where none does
_LIGHT_JUMP = 0.12  # in the logarithm of the usual pixel's brightness
_UNEXPLAINED = 0.2  # share of pixels that differ even after following the flow: a cut, or lamps switched
_EDGE = 40  # Sobel response of a pixel whose motion can be told
_SAME_SCENE = 0.3  # correlation of two pictures' slopes, which a change of light leaves high
_CAMERA_MOVED = 0.75  # share of those that move, when it is the camera that does


class OpticalFlow(NamedTuple):
    velocity: NDArray[np.float32]  # [row, column, axis] in cells/s, of the pixels that move
    moving: NDArray[np.float32]  # [row, column]: their share of the cell


NO_FLOW = OpticalFlow(np.zeros((0, 0, 2), np.float32), np.zeros((0, 0), np.float32))


class FlowEstimator:
    def __init__(self) -> None:
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(1)
        self._before: tuple[float, Picture] | None = None
        self._steady: Picture | None = None  # the last picture that followed from the one before
        self.view = 0  # counts the times that the camera has come to show another scene

    def measure(self, seconds: float, picture: Picture) -> OpticalFlow:
        """NO_FLOW after a gap, a cut or a jump in the light, and while the camera moves."""
        grey = cv2.cvtColor(shrunk(picture, _PIXELS, _CELL), cv2.COLOR_BGR2GRAY)
        last = self._before
        self._before = (seconds, grey)
        if last is None or last[1].shape != grey.shape or not 0 < seconds - last[0] <= MAX_FLOW_GAP:
            return NO_FLOW
        gain = float(np.median((grey[::4, ::4] + 1.0) / (last[1][::4, ::4] + 1.0)))
        if abs(np.log(gain)) > _LIGHT_JUMP:
            return NO_FLOW
        before = cv2.convertScaleAbs(last[1], alpha=gain)
        back: Picture = self._search.calc(grey, before, None)  # type: ignore[call-overload]
        if _is_cut(before, grey, back) or _has_camera_moved(grey, back):
            return NO_FLOW
        if self._steady is not None and self._steady is not last[1]:
            self.view += not _is_same_scene(self._steady, grey)
        self._steady = grey
        changed = (cv2.absdiff(grey, before) > _CHANGED).astype(np.float32)
        moving = _by_cell(changed)
        shift = _by_cell(back * changed[..., None]) / np.maximum(moving, 1e-6)[..., None]
        return OpticalFlow((shift / (-_CELL * (seconds - last[0]))).astype(np.float32), moving)


def _by_cell(values: Picture) -> Picture:
    return cv2.resize(values, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)


def _is_same_scene(first: Picture, second: Picture) -> bool:
    if first.shape != second.shape:
        return False
    a, b = (
        np.concatenate(np.gradient(cv2.GaussianBlur(np.log(grey + 10.0), (0, 0), 1.5)), axis=None)
        for grey in (first, second)
    )
    return bool(a @ b > _SAME_SCENE * np.linalg.norm(a) * np.linalg.norm(b))


def _is_cut(before: Picture, grey: Picture, back: Picture) -> bool:
    way = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    carried = cv2.remap(before, back, None, way, borderMode=cv2.BORDER_REPLICATE)
    return bool((cv2.absdiff(grey, carried) > 2 * _CHANGED).mean() > _UNEXPLAINED)


def _has_camera_moved(grey: Picture, back: Picture) -> bool:
    """Whether nearly all of the picture has shifted as one: panned, shaken or zoomed."""
    edges = sum(np.abs(cv2.Sobel(grey, cv2.CV_16S, dx, 1 - dx)[::4, ::4]) for dx in (0, 1))
    places = np.argwhere(edges > _EDGE) * 4
    shifts = back[places[:, 0], places[:, 1]]
    moves = np.hypot(*shifts.T) > 0.3
    if not len(places) or moves.mean() < _CAMERA_MOVED:
        return False
    terms = np.column_stack([places, np.ones(len(places))])
    fitted = terms @ np.linalg.lstsq(terms, shifts)[0]
    return bool(np.median(np.hypot(*(shifts - fitted).T)) < 0.25 * np.median(np.hypot(*shifts.T)))
