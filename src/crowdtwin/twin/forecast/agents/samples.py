"""The samples that trails are made of, and that people are compared by.

A trail is one recorded walk, sampled once a stride. Places are in metres in the plane, velocities in m/s.
"""

import numpy as np

from crowdtwin.base.arrays import Records
from crowdtwin.sim.jit import dtype_of

# Both chosen.
STRIDE = 0.8  # s between two samples of a trail
LOOK_BACK = 3.2  # s over which a course is taken

# Values of `TrailSample.onward` that are not another sample.
LEAVES = -1
UNKNOWN = -2

NONE = -1  # no trail, sample, origin or door


class TrailSample:
    # The traits, by which two samples are compared.
    x: float
    y: float
    vx: float  # over the last stride
    vy: float
    course_x: float  # the velocity over LOOK_BACK
    course_y: float
    stood: float  # log(1 + s spent standing)
    known: float  # s of history behind the velocities, up to LOOK_BACK

    trail: int  # numbered in the order in which they began
    entry: int  # on the first sample of someone who arrived: their origin
    exit: int  # on the last of someone who left by a door: that door
    onward: int  # the next sample
    leaps: int  # whether that is reached by a change of storey or a jump, and not on foot
    away: float  # s spent between storeys, just before this sample
    estimated: int  # whether the place is the twin's estimate of someone out of sight
    dx: float  # m walked in the next stride
    dy: float


SAMPLE = dtype_of(TrailSample)
TRAITS = ("x", "y", "vx", "vy", "course_x", "course_y", "stood", "known")


_BLANK = np.zeros(1, SAMPLE)
_BLANK[["trail", "entry", "exit", "onward"]] = NONE, NONE, NONE, UNKNOWN


def blank_samples(count: int) -> Records:
    return _BLANK.repeat(count)
