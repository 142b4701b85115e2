"""Compile for the GPU: its own kernels, and the passes and scalar functions that it shares with the CPU."""

import math
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numba
from numba import cuda
from numba.cuda.extending import overload
from numpy.typing import NDArray

from crowdtwin.base.arrays import Integers
from crowdtwin.sim.behaviours.minds import DecisionClock
from crowdtwin.sim.jit import HALF, cached_by, f32, i64
from crowdtwin.sim.processor import Pass, add_to, around, raise_to

WARP = 32  # threads that run in step
THREADS = 4 * WARP  # in a block

_SUM_QUANTUM = f32(2**-12)  # sums of its multiples are exact up to 4,096, and so the same in any order

Kernel: TypeAlias = Any

# A clock is new at each decision, so it travels with the launch, where other records are copied once.
ClockValues = namedtuple("ClockValues", DecisionClock.__annotations__)  # type: ignore[misc]

numba.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0  # a pass over doors or groups is meant to be small


def launched(function: Callable[..., None]) -> Kernel:
    """Compile a kernel for `GpuProcessor.launch`, which runs it in blocks of THREADS."""
    with cached_by(__name__, function.__module__):
        return cuda.jit(fastmath=True, cache=True)(function)


@cache
def kernel_of(work: Pass[...]) -> Kernel:
    return launched(around(work.visit, _spread))


_visit: Callable[..., None]


def _spread(items: NDArray[Any], order: Integers, is_ordered: bool, given: tuple[Any, ...]) -> None:
    member, row = divmod(cuda.grid(1), items.shape[1])
    if member < len(items):
        _visit(items, member, i64(order[member, row]) if is_ordered else row, *given)  # noqa: F821


@launched
def clear(words: Integers) -> None:
    for index in range(cuda.grid(1), len(words), cuda.gridsize(1)):
        words[index] = 0


def _add_whole(totals: NDArray[Any], index: int, amount: int) -> None:
    cuda.atomic.add(totals, index, amount)


def _add_rounded(totals: NDArray[Any], index: int, amount: float) -> None:
    cuda.atomic.add(totals, index, f32(math.floor(amount / _SUM_QUANTUM + HALF)) * _SUM_QUANTUM)


def _raise(peaks: NDArray[Any], index: int, value: float) -> None:
    if value > peaks[index]:  # nearly always false, which spares the threads a queue
        cuda.atomic.max(peaks, index, value)


overload(add_to, target="cuda", strict=False)(
    lambda totals, index, amount: _add_rounded if totals.dtype == numba.float32 else _add_whole
)
overload(raise_to, target="cuda", strict=False)(lambda peaks, index, value: _raise)
