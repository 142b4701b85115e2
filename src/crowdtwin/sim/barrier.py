"""A barrier for threads inside a kernel: meeting in Python takes as long as a step of 2,000 people."""

import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from crowdtwin.base.arrays import Integers
from crowdtwin.sim.jit import i64, scalar

_SLEEP = "Sleep" if sys.platform == "win32" else "usleep"  # both take a whole number
_SPINS = 20_000  # about 0.1 ms; chosen
_ABORTED = 2**62  # more arrivals than any thread waits for


def new_barrier() -> Integers:
    """The count of arrivals so far."""
    return np.zeros(1, np.int64)


def abort(barrier: Integers) -> None:
    """Let every thread through from now on, as one of them will not come."""
    barrier[0] = _ABORTED


@scalar
def wait(barrier: Integers, threads: int) -> None:
    """Return once all `threads` have called this. What they wrote before is then visible to each."""
    complete = (_add(barrier, i64(1)) // threads + 1) * threads
    spins = 0
    while _add(barrier, i64(0)) < min(complete, _ABORTED):
        spins += 1
        if spins > _SPINS:
            _sleep()  # the thread that is waited for may need this core


def _atomic_add(_: Any, counter: Any, amount: Any) -> Any:
    def add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", address, arguments[1], "acq_rel")

    return numba.int64(counter, amount), add


def _shortest_sleep(_: Any) -> Any:
    def call(context: Any, builder: Any, *unused: Any) -> Any:
        kind = ir.FunctionType(cgutils.int32_t, [cgutils.int32_t])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, _SLEEP), [cgutils.int32_t(1)]
        )

    return numba.int32(), call


_add: Callable[[Integers, int], int] = numba.extending.intrinsic(_atomic_add)  # returns the earlier count
_sleep: Callable[[], int] = numba.extending.intrinsic(_shortest_sleep)
