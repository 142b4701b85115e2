"""Choose between the CPU and a GPU. Nothing for the GPU is imported until one could be used."""

import ctypes
import logging
import os
import sys
from enum import StrEnum
from functools import cache
from importlib.util import find_spec

import numpy as np

from crowdtwin.sim.crowd import RIDING, WALKING, Crowd
from crowdtwin.sim.dynamics import Dynamics

# Chosen. The CPU steps fewer people, over all members, in about the time that one call to a GPU takes.
MIN_GPU_PEOPLE = 4**7
_LOAD_WINDOW = 60  # s within which people must appear to count as present at once

_VARIABLE = "CROWDTWIN_BACKEND"

log = logging.getLogger(__name__)


class Backend(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    GPU = "gpu"


class BackendError(OSError):
    """The back end that was asked for cannot be had on this machine."""


def chosen(backend: Backend | None = None) -> Backend:
    """`backend`, or else the environment's. Raises BackendError if that cannot be had."""
    name = backend or os.environ.get(_VARIABLE, "").strip().lower() or Backend.AUTO
    try:
        backend = Backend(name)
    except ValueError:
        raise BackendError(f"{_VARIABLE} is {name!r}: give one of {', '.join(Backend)}") from None
    if backend == Backend.GPU and (cause := _why_no_gpu()):
        raise BackendError(f"the back end is set to gpu, but {cause}")
    return backend


def takes_gpu(dynamics: Dynamics, crowd: Crowd, backend: Backend) -> bool:
    """Whether a prepared crowd is to run on the GPU."""
    if backend != Backend.AUTO:
        return backend == Backend.GPU and crowd.people.size > 0
    if crowd.people.size < MIN_GPU_PEOPLE or _why_no_gpu():
        return False
    from crowdtwin.sim.gpu.selector import SELECTOR

    if crowd.load is None:
        crowd.load = _peak_load(crowd, dynamics.settings.step)
    return crowd.load >= MIN_GPU_PEOPLE and SELECTOR.takes(dynamics, crowd, crowd.load)


def advance_on_gpu(dynamics: Dynamics, crowd: Crowd, steps: int, backend: Backend) -> bool:
    """Returns whether it did. A failure is raised if the GPU was asked for, and else logged."""
    from crowdtwin.sim.gpu import selector, stepping

    if backend == Backend.AUTO:
        return selector.SELECTOR.advance(dynamics, crowd, steps)
    stepping.advance(dynamics, crowd, steps)
    return True


def _peak_load(crowd: Crowd, step: float) -> int:
    """The most people present at once. The GPU pays for every slot, and the CPU only for those."""
    status = crowd.people["status"]
    due = crowd.people["appears"][(status == WALKING) | (status == RIDING)] - crowd.step
    return int(np.bincount(due.clip(0) // round(_LOAD_WINDOW / step), minlength=1).max())


@cache
def _why_no_gpu() -> str | None:
    if find_spec("numba_cuda") is None:
        return "numba-cuda is not installed: pip install 'crowdtwin[gpu]'"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    try:
        from crowdtwin.sim.gpu.device import gpu_name

        gpu_name()
    except Exception as error:  # a broken driver or toolkit fails in many ways
        cause = f"the card cannot be used: {' '.join(str(error).split())}"
        log.warning("Simulating on the CPU, as %s", cause)
        return cause
    return None
