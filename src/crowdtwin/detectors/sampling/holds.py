"""Tell people who stand still from a picture that has frozen.

Some trackers hold a standing person's position exactly, and a frozen camera does the same to everyone that
it sees. A walker whose position is repeated is taken to stand, unless three others nearby stopped dead in
the same frame. Those are taken to stand too once the picture shows life among them: someone comes up and
stops, or walks between them.
"""

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers, Points
from crowdtwin.detectors.sampling.strips import pairs_within

# All chosen.
_MIN_FROZEN = 4  # people within _FROZEN_RADIUS; fewer could not make a stall
_FROZEN_RADIUS = 7.0  # m
_WITNESS_RADIUS = 4.0  # m round a sign of life
_ALL_QUADRANTS = 0b1111  # which someone at the edge of a frozen picture does not have round them


def standing(held: Points, since: Numbers, moving: Points) -> Mask:
    """Which of the walkers at the repeated positions `held` have really stopped.

    Args:
        held: their places.
        since: when each position was first repeated.
        moving: the places of all whose position has just changed.
    """
    if len(held) < _MIN_FROZEN:
        return np.ones(len(held), bool)
    one, other, _ = pairs_within(held, held, _FROZEN_RADIUS)
    stands = np.bincount(one[since[one] == since[other]], minlength=len(held)) < _MIN_FROZEN
    if stands.all():
        return stands
    joined = stands[other] & (since[other] > since[one]) & (abs(held[other] - held[one]) < _WITNESS_RADIUS)
    stands[one[joined]] = True

    walker, near, _ = pairs_within(moving, held, _WITNESS_RADIUS)
    offset = held[near] - moving[walker]
    quadrants = np.zeros(len(moving), int)
    np.bitwise_or.at(quadrants, walker, 1 << ((offset.real > 0) + 2 * (offset.imag > 0)))
    stands[near[quadrants[walker] == _ALL_QUADRANTS]] = True
    return stands
