"""Weighted means and quantiles. A quantile is the least value with a share of the weight at or below it."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numpy.typing import ArrayLike

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.jit import routine, subroutine

_LARGEST = 1e300


def _llvm(name: str) -> Callable[[float, float], float]:
    """LLVM's own function of two finite numbers. Unlike numba's `min` and `max`, it lets a loop vectorise."""

    def typed(_: Any, first: Any, second: Any) -> Any:
        def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = arguments[0].type
            function = builder.module.declare_intrinsic(name, [kind], ir.FunctionType(kind, [kind, kind]))
            return builder.call(function, arguments, fastmath=("fast",))

        return numba.float64(numba.float64, numba.float64), call

    return numba.extending.intrinsic(typed)  # type: ignore[no-any-return]


_least = _llvm("llvm.minnum")
_most = _llvm("llvm.maxnum")


@subroutine
def weighted_quantile(values: Numbers, weights: Numbers, size: int, share: float) -> float:
    """Of the first `size` values, which are finite and at least one. For kernels only.

    It bisects the range of the values, and moves each bound to the nearest of them. Unlike a sort, that
    takes a few passes with no branch in them, which the processor runs on several values at once.
    """
    total = 0.0
    low = _LARGEST
    high = -_LARGEST
    for index in range(size):
        total += weights[index]
        low = _least(low, values[index])
        high = _most(high, values[index])
    while low < high:
        pivot = (low + high) / 2
        if pivot >= high:  # they are neighbours in floating point
            pivot = low
        weight = 0.0
        below = low
        above = high
        for index in range(size):
            value = values[index]
            own = weights[index]
            is_below = value <= pivot
            weight += own if is_below else 0.0
            # A sum, and no choice between two values, or the loop would not vectorise.
            below = _most(below, value - (0.0 if is_below else _LARGEST))
            above = _least(above, value + (_LARGEST if is_below else 0.0))
        if weight >= share * total:
            high = below
        else:
            low = above
    return low


def weighted_mean(values: Numbers, weights: ArrayLike) -> Numbers:
    """[row, ...] over the days of `values` [row, day, ...], leaving out NaN; NaN if no weight is left."""
    missing = np.isnan(values)
    weights = np.where(missing, 0, weights)
    total = weights.sum(axis=1)
    mean: Numbers = (np.where(missing, 0, values) * weights).sum(axis=1) / np.where(total > 0, total, np.nan)
    return mean


@routine
def quantiles(values: Numbers, share: float) -> Numbers:
    """[row] of `values` [row, sample], which weigh alike, leaving out NaN; NaN if all are."""
    rows, samples = values.shape
    found = np.empty(rows)
    known = np.empty(samples)
    ones = np.empty(samples)
    for row in range(rows):
        size = 0
        for sample in range(samples):
            known[size] = values[row, sample]
            ones[size] = 1.0
            size += not math.isnan(known[size])
        found[row] = weighted_quantile(known, ones, size, share) if size else math.nan
    return found
