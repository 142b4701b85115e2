"""Run one crowd on both back ends, to see whether they agree and which is the faster."""

import math
import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.sim.backends import Backend
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.crowd import ABSENT, WALKING, Crowd
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator

_BACKENDS = (Backend.CPU, Backend.GPU)
_DURATION = 1.0  # s: every pass has its turn, and rounding has not yet grown
_NEAR, _NEAR_SHARE = 0.02, 0.05  # a change agrees within so much, and this share of itself
_ASTRAY = 0.1  # the share of changes that may disagree: rounding tips some choices
_ANYWAY = 2  # and so many more
_HEATS = 3


def sample_of(crowd: Crowd, people: int, settings: ModelSettings) -> Crowd:
    """The first member once someone is there, with only so many of those who are then nearest to them."""
    sample = crowd.members(0, 1).copy()
    slots = sample.people[0]
    due = np.where(slots["status"] == WALKING, slots["appears"], np.iinfo(np.int32).max)
    first = slots[due.argmin()]
    sample.step = max(sample.step, int(first["appears"]))
    away = np.hypot(slots["x"] - first["x"], slots["y"] - first["y"])
    is_late = due > sample.step + _steps(settings)
    slots["status"][np.lexsort((away, is_late))[people:]] = ABSENT
    return sample


def difference(simulator: Simulator, start: Crowd) -> str | None:
    """What the card makes of a crowd's next second that the CPU does not, if anything."""
    simulator = Simulator(simulator.world, simulator.settings, simulator.behaviours)  # not a subclass
    on_cpu, on_card = crowds = start.copy(), start.copy()
    for crowd, backend in zip(crowds, _BACKENDS, strict=True):
        simulator.advance(crowd, _steps(simulator.settings), backend=backend)
    before, got = dict(_values(start)), dict(_values(on_card))
    for name, expected in _values(on_cpu):
        was = np.broadcast_to(before.get(name, 0), expected.shape)
        changed = (expected != was) | (got[name] != was)
        one, other = (values[changed].astype(float) - was[changed] for values in (got[name], expected))
        is_near = np.isclose(one, other, _NEAR_SHARE, _NEAR) if expected.dtype.kind == "f" else one == other
        if (astray := np.sum(~is_near)) > _ASTRAY * len(one) + _ANYWAY or not np.isfinite(one).all():
            return f"{name} differs in {astray} of {len(one)} values"
    return None


def _values(crowd: Crowd) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, array in {"people": crowd.people, **crowd.states}.items():
        if array.dtype.names:
            yield from ((f"{name}.{field}", array[field]) for field in array.dtype.names)
        else:
            yield name, array


class _Visit(Behaviour):
    def choose_goals(self, crowd: Crowd) -> None:
        """Not portable, so it has the crowd copied to the host as a queue or a lift would."""


def race(simulator: Simulator, crowd: Crowd, threads: int, *, visits_host: bool) -> dict[Backend, float]:
    """Seconds that each back end takes over one second of a crowd, copies included."""
    if visits_host:
        simulator = Simulator(simulator.world, simulator.settings, [*simulator.behaviours, _Visit()])
    seconds = dict.fromkeys(_BACKENDS, math.inf)
    for _, backend in product(range(_HEATS), _BACKENDS):
        began = time.perf_counter()
        simulator.advance(crowd, _steps(simulator.settings), threads=threads, backend=backend)
        seconds[backend] = min(seconds[backend], time.perf_counter() - began)
    return seconds


def _steps(settings: ModelSettings) -> int:
    return round(_DURATION / settings.step)
