"""One moment of one walk: what trails are made of, and what people are compared by."""

import numpy as np

from crowdtwin.base.arrays import Records
from crowdtwin.sim.jit import dtype_of

STRIDE = 0.8  # s between two samples of a trail
LOOK_BACK = 3.2  # s over which a course is taken

LEAVES, UNKNOWN = -1, -2  # Sample.onward, when it is not another sample
NONE = -1  # no trail, sample, place or door


class Sample:
    # The traits, which make two moments alike.
    x: float
    y: float
    vx: float  # over the last stride
    vy: float
    course_x: float  # the velocity over LOOK_BACK
    course_y: float
    stood: float  # log(1 + s spent standing)
    known: float  # s of history behind the velocities, up to LOOK_BACK

    trail: int  # numbered in the order in which they began
    entry: int  # on the first sample of someone who arrived: the place
    exit: int  # on the last of someone who left by a door: that door
    onward: int  # the next sample
    leaps: int  # whether that is reached by a change of storey or a jump, and not on foot
    away: float  # s spent between storeys, just before this sample
    guessed: int  # whether the place is the twin's estimate of someone out of sight
    dx: float  # m walked in the next stride
    dy: float


SAMPLE = dtype_of(Sample)
TRAITS = ("x", "y", "vx", "vy", "course_x", "course_y", "stood", "known")


def blank_samples(count: int) -> Records:
    samples = np.zeros(count, SAMPLE)
    samples["trail"], samples["entry"], samples["exit"], samples["onward"] = NONE, NONE, NONE, UNKNOWN
    return samples
