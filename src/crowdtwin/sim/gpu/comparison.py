"""Run one crowd on both back ends, to see whether they agree and which is the faster."""

import math
import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.crowd import ABSENT, WALKING, Crowd
from crowdtwin.sim.dynamics import Dynamics
from crowdtwin.sim.gpu import stepping
from crowdtwin.sim.settings import ModelSettings

# Chosen.
_DURATION = 1.0  # s: every pass has run, and rounding errors have not yet grown
_ABSOLUTE_TOLERANCE = 0.02  # on the change in a value
_RELATIVE_TOLERANCE = 0.05
_MAX_MISMATCH_SHARE = 0.1  # of the changes: rounding tips some choices
_EXTRA_MISMATCHES = 2  # allowed on top of that share
_REPEATS = 3


def sample_of(crowd: Crowd, people: int, settings: ModelSettings) -> Crowd:
    """A copy of the first member from when its first person appears, cut to the `people` nearest them."""
    sample = crowd.members(0, 1).copy()
    slots = sample.people[0]
    due = np.where(slots["status"] == WALKING, slots["appears"], np.iinfo(np.int32).max)
    first = slots[due.argmin()]
    sample.step = max(sample.step, int(first["appears"]))
    away = np.hypot(slots["x"] - first["x"], slots["y"] - first["y"])
    is_late = due > sample.step + _steps(settings)
    slots["status"][np.lexsort((away, is_late))[people:]] = ABSENT
    return sample


def difference(dynamics: Dynamics, start: Crowd) -> str | None:
    """How the GPU's result for a crowd's next second differs from the CPU's, or None if they agree."""
    on_cpu, on_gpu = start.copy(), start.copy()
    _run(dynamics, on_cpu, "cpu")
    _run(dynamics, on_gpu, "gpu")
    before = dict(_values(start))
    got = dict(_values(on_gpu))
    for name, expected in _values(on_cpu):
        was = np.broadcast_to(before.get(name, 0), expected.shape)
        changed = (expected != was) | (got[name] != was)
        one, other = (values[changed].astype(float) - was[changed] for values in (got[name], expected))
        is_near = (
            np.isclose(one, other, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE)
            if expected.dtype.kind == "f"
            else one == other
        )
        mismatches = np.sum(~is_near)
        if mismatches > _MAX_MISMATCH_SHARE * len(one) + _EXTRA_MISMATCHES or not np.isfinite(one).all():
            return f"{name} differs in {mismatches} of {len(one)} values"
    return None


def _values(crowd: Crowd) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, array in {"people": crowd.people, **crowd.states}.items():
        if array.dtype.names:
            yield from ((f"{name}.{field}", array[field]) for field in array.dtype.names)
        else:
            yield name, array


class _HostHook(Behaviour):
    def choose_goals(self, crowd: Crowd) -> None:
        """Not portable, so it has the crowd copied to the host as a queue or a lift would."""


def time_backends(dynamics: Dynamics, crowd: Crowd, threads: int, *, visits_host: bool) -> dict[str, float]:
    """Seconds that each back end takes over one second of a crowd, copies included."""
    if visits_host:
        dynamics = Dynamics(dynamics.world, dynamics.settings, [*dynamics.behaviours, _HostHook()])
    seconds = dict.fromkeys(("cpu", "gpu"), math.inf)
    for _, backend in product(range(_REPEATS), tuple(seconds)):
        began = time.perf_counter()
        _run(dynamics, crowd, backend, threads)
        seconds[backend] = min(seconds[backend], time.perf_counter() - began)
    return seconds


def _run(dynamics: Dynamics, crowd: Crowd, backend: str, threads: int = 1) -> None:
    dynamics.prepare(crowd)
    if backend == "gpu":
        stepping.advance(dynamics, crowd, _steps(dynamics.settings))
    else:
        dynamics.advance_on_cpu(crowd, _steps(dynamics.settings), threads)


def _steps(settings: ModelSettings) -> int:
    return round(_DURATION / settings.step)
