"""Samples of the predicted and the observed force, which are the input of the signatures."""

import math
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers, Points
from crowdtwin.sim.jit import inlined


@dataclass(frozen=True, kw_only=True)
class Samples:
    """One frame of a crowd. A sample is a tracked person."""

    reliability: Numbers  # 0 to 1: less for a track that jitters
    decisions: Numbers  # likewise, but shared among those who walk as a group, since they stop or turn as one
    place: Points  # in the plane
    earlier_place: Points  # about 3 s ago
    velocity: Points  # m/s, as far as two legs in a row agree on it
    intent: Points  # m/s: the velocity of some seconds ago, continued along the usual routes
    predicted: Points  # m/s²: the model's force on someone who still had that intent
    observed: Points  # m/s²: the acceleration
    drift: Points  # m from where that intent would have led
    since_walking: Numbers  # s; infinite for someone never seen to walk
    last_turn: Numbers  # rad by which they changed course in the last seconds that they walked
    last_heading: Numbers  # rad: the way that they last walked
    wandering: Numbers  # m that they have lately walked in curves
    route_choice: Indices  # for `RouteModel.learn`
    phase: Indices  # the `Phase` of the schedule there
    to_door: Points  # a unit vector to the door of the entry that is due or under way there, or 0

    @property
    def residual(self) -> Points:
        """The force that the model does not explain, in m/s²."""
        return self.observed - self.predicted


@inlined
def length(vector: complex) -> float:
    """For kernels, in which `abs` takes five times as long."""
    return math.sqrt(vector.real**2 + vector.imag**2)


@inlined
def unit(vector: complex) -> complex:
    """`direction` for one vector, in a kernel."""
    scale = 1 / max(length(vector), 1e-9)
    return complex(vector.real * scale, vector.imag * scale)


def direction(vectors: Points) -> Points:
    """Unit vectors, and zero for zero."""
    return vectors / np.maximum(abs(vectors), 1e-9)


def along(vectors: Points, units: Points) -> Numbers:
    """The component of each vector along its unit vector."""
    return (vectors * units.conj()).real
