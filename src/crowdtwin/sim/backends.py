"""Choose between the CPU and a card. Nothing for the card is imported until one could be used."""

import ctypes
import logging
import os
import sys
from enum import StrEnum
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crowdtwin.sim.crowd import Crowd
    from crowdtwin.sim.simulator import Simulator

FEWEST_FOR_CARD = (
    4**7
)  # people in all members: the CPU steps fewer in about the time that a call to a card takes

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
    if backend == Backend.GPU and (cause := _why_no_card()):
        raise BackendError(f"the back end is set to gpu, but {cause}")
    return backend


def takes_card(simulator: "Simulator", crowd: "Crowd", backend: Backend) -> bool:
    if backend == Backend.AUTO and crowd.people.size >= FEWEST_FOR_CARD and not _why_no_card():
        from crowdtwin.sim.gpu.referee import REFEREE

        return REFEREE.takes(simulator, crowd)
    return backend == Backend.GPU and crowd.people.size > 0


def advance_on_card(simulator: "Simulator", crowd: "Crowd", steps: int, backend: Backend) -> bool:
    """Returns whether it did. A failure is raised if the card was asked for, and else logged."""
    from crowdtwin.sim.gpu import referee, running

    if backend == Backend.AUTO:
        return referee.REFEREE.advance(simulator, crowd, steps)
    running.advance(simulator, crowd, steps)
    return True


@cache
def _why_no_card() -> str | None:
    if find_spec("numba_cuda") is None:
        return "numba-cuda is not installed: pip install 'crowdtwin[gpu]'"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    try:
        from crowdtwin.sim.gpu.card import name_of_card

        name_of_card()
    except Exception as error:  # a broken driver or toolkit fails in many ways
        cause = f"the card cannot be used: {' '.join(str(error).split())}"
        log.warning("Simulating on the CPU, as %s", cause)
        return cause
    return None
