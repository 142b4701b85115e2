"""Evidence from cameras whose people are not tracked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers


@dataclass(frozen=True, kw_only=True)
class Particles:
    """What the optical flow carries at one moment: a particle in each cell of a camera's picture.

    Arrays are [row, column]. Lengths are in cells, since the picture's scale need not be known.
    """

    camera: str
    time: int
    elapsed: float  # s since the particles before
    mass: Numbers  # 0 to 1: how much of the cell moves
    usual_speed: Numbers  # there
    # Along its path, times the relaxation time: what the crowd adds to a wish to go at the usual speed.
    force: Numbers
    usual_mass: float  # of the whole picture, when anything moves
    experience: float  # s of motion from which the usual was learned
    tracked: bool  # the tracks' detectors are watching these people
    places: NDArray[np.complex128] | None  # of the cells in the plane, or NaN; None without ground points
