"""Background subtraction by a selective running mean.

With I the picture and t the seconds since the last, on pixels that show no person:

    B = B + a (I - B),  N = N + a (|I - B| - N),  a = min(t / adaptation time, 1)

A pixel is foreground where |I - B| > max(4 N, 22 levels) in some channel, unless it is a shadow (darker, in
the same colour) or a ghost (a blob whose outline is sharper in B than in I). Foreground that stays still is
absorbed into B after a timeout, which is longer inside a person's box.
"""

import cv2
import numpy as np

from crowdtwin.ingest.video.pictures import Boxes, Picture, shared_areas

# The numbers below are chosen, not fitted.
_MIN_CHANGE = 22.0  # levels, in the channel that differs most
_NOISE_MULTIPLE = 4.0
_SHADOW = 0.7  # the darkest that a shadow leaves the floor
_EXPOSURE_STEP = 0.02  # share of the brightness that is too sudden to leave to the running mean
_ADAPTATION_TIME = 4.0  # s in which the empty scene follows the light
_OBJECT_TIMEOUT = 8.0  # s after which a still thing that is no person is part of the scene
_PERSON_TIMEOUT = 300.0  # s for a person who never moves: any longer, and a trolley would be counted for ever
_MIN_MOVING_SHARE = 0.03  # share of a person's pixels that change between two pictures; chosen
_STILL = 12.0  # levels by which a still pixel may differ from one picture to the next
_GHOST = 1.5  # times sharper that a blob's outline is in the empty scene, when the thing was there and left
_SAME_PATTERN = 0.7  # correlation of a blob's slopes with the empty scene's, when only the light differs
_MIN_PATTERN = 100  # pixels from which that can be told


class Background:
    """Holds a running mean of the pixels that show no person, so those who stand stay in the foreground."""

    def __init__(self, picture: Picture) -> None:
        self._scene = picture.astype(np.float32)
        self._latest = self._scene.copy()
        self._noise = np.zeros(picture.shape[:2], np.float32)
        self._still = np.zeros_like(self._noise)  # s for which each pixel has been foreground
        self._change = self._noise
        self._mask = self._noise.astype(np.uint8)
        self._moved = self._mask.astype(bool)

    def subtract(self, picture: Picture) -> Picture:
        """1 where something stands in front of the empty scene, and 0 elsewhere."""
        latest = picture.astype(np.float32)
        self._follow_exposure(latest)
        self._moved = _largest(cv2.absdiff(latest, self._latest)) > _STILL
        self._latest = latest
        self._change = _largest(cv2.absdiff(latest, self._scene))
        mask = self._change > np.maximum(_NOISE_MULTIPLE * self._noise, _MIN_CHANGE)
        mask[mask] = ~_is_shadow(latest[mask], self._scene[mask])
        self._mask = self._without_ghosts(cv2.medianBlur(mask.astype(np.uint8), 3))
        return self._mask

    def learn(self, seconds: float, people: Boxes) -> None:
        """Take in the latest picture, but for the people in it. Boxes are in this picture's pixels."""
        timeout = np.full_like(self._still, _OBJECT_TIMEOUT)
        for left, top, right, bottom in people[:, :4].clip(0).astype(int).tolist():
            timeout[top : bottom + 2, left : right + 2] = _PERSON_TIMEOUT
        self._restart_timeouts(people)
        self._still = (self._still + seconds * ~self._moved).astype(np.float32) * self._mask
        absorbed = self._still > timeout
        self._scene[absorbed] = self._latest[absorbed]
        empty = ((timeout < _PERSON_TIMEOUT) & (self._mask == 0)).astype(np.uint8)
        rate = min(seconds / _ADAPTATION_TIME, 1)
        cv2.accumulateWeighted(self._latest, self._scene, rate, empty)
        cv2.accumulateWeighted(self._change, self._noise, rate, empty)

    def _restart_timeouts(self, people: Boxes) -> None:
        """Of people who move a little. Only lone boxes count, since a passer-by makes a trolley move."""
        is_alone = (shared_areas(people, people) > 0).sum(axis=1) == 1
        for left, top, right, bottom in people[is_alone, :4].clip(0).astype(int).tolist():
            box = np.s_[top : bottom + 2, left : right + 2]
            if (self._moved[box] * self._mask[box]).sum() > _MIN_MOVING_SHARE * self._mask[box].sum():
                self._still[box] = 0

    def _follow_exposure(self, latest: Picture) -> None:
        """Scale the scene by how the pixels that were empty have changed."""
        ratios = ((latest[::8, ::8] + 1) / (self._scene[::8, ::8] + 1))[self._mask[::8, ::8] == 0]
        if len(ratios) and np.abs((gains := np.median(ratios, axis=0)) - 1).max() > _EXPOSURE_STEP:
            self._scene *= gains

    def _without_ghosts(self, mask: Picture) -> Picture:
        """Give back to the scene the blobs that are only light, or the place of someone who has left."""
        count, blobs = cv2.connectedComponents(mask)
        rows, columns = np.array(np.nonzero(mask[1:-1, 1:-1])) + 1
        blob = blobs[rows, columns]
        on_rim = cv2.erode(mask, np.ones((3, 3), np.uint8))[rows, columns] == 0
        now, then = (_slopes(picture, rows, columns) for picture in (self._latest, self._scene))
        rim_now, rim_then = (
            np.bincount(blob, np.abs(one).sum(axis=1) * on_rim, count) for one in (now, then)
        )
        both, only_now, only_then = (
            np.bincount(blob, (first * second).sum(axis=1) * ~on_rim, count)
            for first, second in ((now, then), (now, now), (then, then))
        )
        is_lit = (both > _SAME_PATTERN * np.sqrt(only_now * only_then)) & (
            np.bincount(blob, ~on_rim, count) > _MIN_PATTERN
        )
        is_ghost = is_lit | (rim_then > _GHOST * rim_now)
        if not is_ghost.any():
            return mask
        ghosts = is_ghost[blobs]
        around = cv2.dilate(ghosts.astype(np.uint8), np.ones((5, 5), np.uint8)).astype(bool)
        self._scene[around] = self._latest[around]
        kept: Picture = mask * ~ghosts
        return kept


def _largest(channels: Picture) -> Picture:
    blue, green, red = cv2.split(channels)
    return cv2.max(cv2.max(blue, green), red)


def _is_shadow(seen: Picture, empty: Picture) -> Picture:
    """Somewhat darker, and of the same colour."""
    ratios = (seen + 1) / (empty + 1)
    darkest, lightest = ratios.min(axis=1), ratios.max(axis=1)
    shadow: Picture = (darkest > _SHADOW) & (lightest < 1) & (lightest - darkest < 0.1)
    return shadow


def _slopes(picture: Picture, rows: Picture, columns: Picture) -> Picture:
    """[pixel, each colour down and then to the right]"""
    down = picture[rows + 1, columns] - picture[rows - 1, columns]
    return np.hstack([down, picture[rows, columns + 1] - picture[rows, columns - 1]])
