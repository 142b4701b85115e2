"""Passes over a crowd that are written once, for one person, and run on the CPU or on a GPU."""

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec

import numpy as np
from numba.extending import overload
from numpy.typing import DTypeLike, NDArray

from crowdtwin.base.arrays import Integers
from crowdtwin.sim.jit import inlined, kernel, scalar

NOWHERE = -1  # the cell of someone who is to be left out of a sort

Given = ParamSpec("Given")


@dataclass(frozen=True)
class Pass(Generic[Given]):
    visit: Callable[Concatenate[NDArray[Any], int, int, Given], None]
    loop: Callable[[NDArray[Any], tuple[Any, ...]], None]  # the CPU's


class Sorting(NamedTuple):
    starts: Integers  # [member, cell]: the row at which it begins, and one more
    slots: Integers  # [member, row]


def each(visit: Callable[Concatenate[NDArray[Any], int, int, Given], None]) -> Pass[Given]:
    """Compile `visit(people, member, slot, ...)`, which may be called for all slots at once.

    So it must not read what another call writes, and writes to a shared place by `add_to` or `raise_to`.
    """
    compiled = inlined(visit)
    return Pass(compiled, kernel(around(compiled, _loop)))


def around(visit: Any, template: Callable[..., None]) -> Callable[..., None]:
    """A copy of `template` that calls `visit`. It is no closure, because numba could not cache that."""
    copy = FunctionType(template.__code__, {**template.__globals__, "_visit": visit})
    copy.__module__ = visit.__module__
    copy.__qualname__ = f"{visit.__qualname__}{template.__name__}"
    return copy


_visit: Callable[..., None]


def _loop(items: NDArray[Any], given: tuple[Any, ...]) -> None:
    for member in range(items.shape[0]):
        for slot in range(items.shape[1]):
            _visit(items, member, slot, *given)  # noqa: F821


def add_to(totals: NDArray[Any], index: int | tuple[int, ...], amount: float) -> None:
    totals[index] += amount


def raise_to(peaks: NDArray[Any], index: int | tuple[int, ...], value: float) -> None:
    peaks[index] = max(peaks[index], value)


overload(add_to, target="cpu", strict=False)(lambda totals, index, amount: add_to)
overload(raise_to, target="cpu", strict=False)(lambda peaks, index, value: raise_to)


class Processor:
    """What holds a crowd's arrays, and runs passes over them. This one is the CPU."""

    def each(self, work: Pass[Given], items: NDArray[Any], *given: Given.args, **_: Given.kwargs) -> None:
        """Visit each [member, slot] of `items`."""
        work.loop(items, given)

    def zeros(self, purpose: str, shape: tuple[int, ...], kind: DTypeLike) -> NDArray[Any]:
        """Scratch space, good until the next call for the same purpose."""
        return np.zeros(shape, kind)

    def sort(self, cells: Integers, count: int) -> Sorting:
        """Put slots in the order of `cells[member, slot]`, which are below `count` or NOWHERE."""
        sorting = Sorting(np.empty((len(cells), count + 1), np.int32), np.zeros_like(cells))
        _sort(cells, sorting)
        return sorting


CPU = Processor()


@kernel
def _sort(cells: Integers, sorting: Sorting) -> None:
    for member in range(len(cells)):
        starts = sorting.starts[member]
        _count_into(starts, cells[member])
        for slot, cell in enumerate(cells[member]):
            if cell != NOWHERE:
                starts[cell] -= 1
                sorting.slots[member, starts[cell]] = slot


@scalar
def _count_into(starts: Integers, cells: Integers) -> None:
    """Each cell's entry becomes its end."""
    for cell in range(len(starts)):
        starts[cell] = 0
    for cell in cells:
        if cell != NOWHERE:
            starts[cell] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
