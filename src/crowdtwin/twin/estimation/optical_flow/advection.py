"""Particles carried by optical flow, and the forces on them (after Mehran, Oyama and Shah 2009).

Each cell of a picture has a particle, advected semi-Lagrangian, whose velocity v (cells/s) relaxes towards
the flow u:

    τ dv/dt = u - v,    τ = 0.3 s

By the social force model, v + τ dv/dt is the desired velocity plus τ times the interaction force. The
desired speed is taken to be the baseline: the root mean square of past speeds near that cell. So

    force = max(u . v, 0) / |v| - baseline speed,    in cells/s
"""

from collections import deque

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.observations import VelocityField

# All chosen.
_RELAXATION = 0.3  # s
_NOISE = 0.1  # share of a cell that must move for it to have mass
_FULL = 0.5  # the share at which its mass is 1
_DELAY = 2.0  # s before motion counts as usual, so that a run's start is not its own baseline
_HALF_LIFE = 600.0  # s of motion
_ACTIVE = 5.0  # mass below which the scene is empty, and nothing is learned or forgotten
# Cells over which speeds are pooled. Perspective changes from row to row, and hardly along one.
_POOLING = (2.0, 8.0)
_PRIOR = 0.2  # weight of the whole picture's speed at each place, beside an average place's own
_MIN_SPEED = 0.3  # cells/s


class ParticleAdvection:
    """A particle in each cell. A step traces each back along the flow, to the velocity it came with."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.mass = np.zeros(shape)
        self._momentum = np.zeros((2, *shape))

    def step(self, field: VelocityField, seconds: float) -> Numbers:
        """Each particle's speed plus the relaxation time times its acceleration, along its path.

        By the social force model, that is the speed it wants plus the interaction force on it.
        """
        flow = np.moveaxis(field.velocity, 2, 0).astype(np.float64)
        origins = np.indices(self.mass.shape) - seconds * flow[::-1]
        mass, *momentum = (map_coordinates(part, origins, order=1) for part in (self.mass, *self._momentum))
        carried = np.array(momentum) / np.maximum(mass, 1e-3)
        # A particle that has only now been set going has no velocity of its own to keep.
        velocity = carried + (flow - carried) * seconds / (seconds + _RELAXATION * np.minimum(2 * mass, 1))
        self.mass = np.where(field.moving > _NOISE, np.minimum(field.moving / _FULL, 1), 0).astype(np.float64)
        self._momentum = self.mass * velocity
        # Relaxing towards the flow makes v + τ dv/dt equal to the flow.
        drive: Numbers = (flow * velocity).sum(axis=0).clip(0) / np.maximum(np.hypot(*velocity), 1e-6)
        return drive


class MotionBaseline:
    """How fast things move at each place of a picture, which also takes out its perspective."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.experience = 0.0  # s
        self._sums = np.zeros((2, *shape))  # over time, of mass and of mass times squared speed
        self._waiting: deque[tuple[float, Numbers]] = deque()
        self._waited = 0.0

    def learn(self, seconds: float, mass: Numbers, speed: Numbers) -> None:
        if mass.sum() < _ACTIVE:
            return
        self._waiting.append((seconds, seconds * np.array([mass, mass * speed**2])))
        self._waited += seconds
        while self._waited > _DELAY:
            span, sums = self._waiting.popleft()
            kept = 0.5 ** (span / _HALF_LIFE)
            self._sums = self._sums * kept + sums
            self.experience = self.experience * kept + span
            self._waited -= span

    @property
    def mass(self) -> float:
        return float(self._sums[0].sum()) / self.experience

    def speed(self) -> Numbers:
        pooled = gaussian_filter(self._sums, (0, *_POOLING))
        mass, squares = pooled + _PRIOR * self._sums.mean(axis=(1, 2), keepdims=True)
        speed: Numbers = np.sqrt(squares / mass).clip(_MIN_SPEED)
        return speed
