"""The people now present, as the agent layer hands them to forecasts, detectors and pages."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Names, Numbers


@dataclass(frozen=True, kw_only=True)
class People:
    """Copies, in plane coordinates and in ascending order of `key`."""

    time: int
    key: NDArray[np.int64]  # one person's for as long as the twin follows them, whatever their ids
    ids: Names  # the latest that a source gave them; empty for someone only counted
    x: Numbers  # estimated at `time`
    y: Numbers
    vx: Numbers
    vy: Numbers
    seen: NDArray[np.bool_]  # False: out of sight, and carried by the simulator
    presence: Numbers  # the chance that they are on the site; 1 for those seen
    arrived: NDArray[np.bool_]  # False: they were there already when their source began
    measured_at: NDArray[np.int64]
    measured_x: Numbers
    measured_y: Numbers
    group: NDArray[np.int64]  # the smallest key among those who walk together; -1 for someone alone

    def take(self, rows: Indices) -> Self:
        """Some of them. `rows` must ascend."""
        return replace(self, **{name: value[rows] for name, value in vars(self).items() if name != "time"})
