"""Walk people to their doors, and tell where they are at any moment."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.observations import Numbers
from crowdtwin.sim.crowd import LEFT, WALKING, Crowd
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.simulation.people import Walkers

_ROUNDING = 1e-6  # of a step
_LONGEST_STRIDE = 2.0  # m in one step: more is a ride to another storey


class Places(NamedTuple):
    """Those present at one moment, by their index among the walkers, in plane coordinates."""

    who: NDArray[np.intp]
    x: Numbers
    y: Numbers


class Walk:
    def __init__(self, simulator: Simulator, walkers: Walkers, *, seed: int = 0, threads: int = 1) -> None:
        self._simulator, self._walkers, self._threads = simulator, walkers, threads
        self._step = simulator.settings.step
        self.crowd = Crowd.of(len(walkers.ids), simulator.settings, seed=seed)
        slots = self.crowd.people[0]
        slots["x"], slots["y"], slots["goal"], slots["status"] = walkers.x, walkers.y, walkers.goal, WALKING
        slots["appears"] = np.ceil(walkers.appear / self._step - _ROUNDING).clip(0, np.iinfo(np.int32).max)
        slots["free_speed"] = np.where(np.isnan(walkers.speed), slots["free_speed"], walkers.speed)
        self._earlier = self._state()

    @property
    def left(self) -> int:
        """How many have left by their door."""
        return int((self.crowd.people["status"] == LEFT).sum())

    def at(self, seconds: float) -> Places:
        """Moments must ascend. One between two steps is interpolated, so asking never changes the walk."""
        step = math.floor(seconds / self._step + _ROUNDING)
        if self.crowd.step <= step:
            self._advance_to(step)
            self._earlier = self._state()
        inside, places = self._earlier
        if (share := seconds / self._step - step) > _ROUNDING:
            self._advance_to(step + 1)
            stride = self._state()[1] - places
            places = places + share * stride * (np.hypot(*stride) < _LONGEST_STRIDE)
        who = np.flatnonzero(inside & (self._walkers.appear <= seconds + _ROUNDING * self._step))
        return Places(who, *places[:, who])

    def _advance_to(self, step: int) -> None:
        self._simulator.advance(self.crowd, step - self.crowd.step, threads=self._threads)

    def _state(self) -> tuple[NDArray[np.bool_], Numbers]:
        slots = self.crowd.people[0]
        return slots["status"] != LEFT, np.array([slots["x"], slots["y"]], float)
