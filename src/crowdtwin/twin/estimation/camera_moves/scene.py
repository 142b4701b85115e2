"""A turned camera, from maps of its scene's edges.

A map is compared with the reference by normalised cross-correlation, over all shifts and a few rolls and
zooms. The camera has been turned if another alignment fits much better than none. If none fits, it has been
turned only if its picture was also seen to change as a whole, since an audience can fill a hall and hide it.
A picture that is dark, covered or still changing says nothing.
"""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from crowdtwin.base.arrays import Numbers

# All chosen.
_IN_PLACE = 0.85  # correlation, above which no other alignment is tried
_FITS = 0.5  # correlation of two maps of one scene
_UNRELATED = 0.3  # correlation, below which they are of different ones
_BETTER = 0.2  # by which another alignment must beat none
_STEADY = 0.7  # correlation of two successive maps
_MIN_CONTRAST = 0.3  # of the reference's
_NO_EDGES = 1.0  # stored steps of contrast
_LEARNING_RATE = 0.02  # a map: the reference follows the daylight over some minutes
_ROLLS = np.radians([0, -3, 3, -6, 6, -10, 10])
_ZOOMS = (1.0, 0.92, 1.08)


class SceneReference:
    """What one camera shows when it is in place."""

    def __init__(self, edges: NDArray[np.floating] | None = None) -> None:
        self.edges = edges
        self._last: Numbers | None = None
        self._view: int | None = None  # the camera's count of scenes, when it was last seen in place

    def is_turned(self, edges: NDArray[np.uint8], view: int) -> bool | None:
        """Judge a map, and learn from it if the camera is in place. None: it does not tell."""
        present = _band_pass(edges.astype(float))
        last = self._last
        self._last = present
        if present.std() < _NO_EDGES or last is None or _correlation(last, present) < _STEADY:
            return None
        if self.edges is None:
            self.edges = present
        reference = self.edges.astype(float)
        if present.std() < _MIN_CONTRAST * reference.std():
            return None
        in_place = _correlation(reference, present)
        best = in_place if in_place > _IN_PLACE else _best_correlation(reference, present)
        if best > max(_FITS, in_place + _BETTER):
            return True
        if in_place > max(_FITS, best - _BETTER / 2):
            self.edges = reference + _LEARNING_RATE * (present - reference)
            self._view = view
            return False
        return True if in_place < _UNRELATED and view != self._view else None


def _band_pass(edges: Numbers) -> Numbers:
    """The root keeps a few strong edges, such as a caption that stays put, from outweighing the rest."""
    root = np.sqrt(255 * edges)
    return np.asarray(ndimage.gaussian_filter(root, 0.7) - ndimage.gaussian_filter(root, 4))


def _correlation(first: Numbers, second: Numbers) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def _best_correlation(reference: Numbers, present: Numbers) -> float:
    padded = 2 * reference.shape[0], 2 * reference.shape[1]
    spectrum = np.fft.rfft2(reference, padded).conj()
    middle = (np.array(present.shape) - 1) / 2
    best = 0.0
    for roll, zoom in itertools.product(_ROLLS, _ZOOMS):
        matrix = zoom * np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
        warped = ndimage.affine_transform(present, matrix, middle - matrix @ middle, order=1)
        products = np.fft.irfft2(spectrum * np.fft.rfft2(warped, padded), padded)
        best = max(best, products.max() / (np.linalg.norm(reference) * np.linalg.norm(warped) + 1e-9))
    return float(best)
