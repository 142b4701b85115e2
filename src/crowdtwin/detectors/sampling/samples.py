"""What any sensor of motion gives the scans."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.evidence import Numbers

Vectors = NDArray[np.complex128]  # x + iy


@dataclass(frozen=True, kw_only=True)
class Samples:
    """One moment of a crowd. A sample is a tracked person, or a particle that stands for part of one."""

    people: Numbers  # that each sample stands for
    place: Vectors  # in the plane
    velocity: Vectors  # m/s, as far as it has been kept up
    intent: Vectors  # m/s: the velocity of some seconds ago
    predicted: Vectors  # m/s²: the model's force on someone who still had that intent
    observed: Vectors  # m/s²: the acceleration
    drift: Vectors  # m from where that intent would have led
    since_walking: Numbers  # s; infinite for someone never seen to walk
    last_turn: Numbers  # rad by which they changed course in the last seconds that they walked
    announced: NDArray[np.bool_]  # something that the twin was told of is under way there

    @property
    def residual(self) -> Vectors:
        """The force that the model does not explain, in m/s²."""
        return self.observed - self.predicted


def direction(vectors: Vectors) -> Vectors:
    """Unit vectors, and zero for zero."""
    return vectors / np.maximum(abs(vectors), 1e-9)


def along(vectors: Vectors, units: Vectors) -> Numbers:
    return (vectors * units.conj()).real


def leftward(vectors: Vectors, units: Vectors) -> Numbers:
    return (vectors * units.conj()).imag
