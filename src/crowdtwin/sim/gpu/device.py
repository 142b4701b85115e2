"""The GPU as a `Processor`: its memory, its launches and its sort."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike, NDArray

from crowdtwin.base.arrays import Integers
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.gpu import sorting
from crowdtwin.sim.gpu.kernels import THREADS, ClockValues, Kernel, clear, kernel_of
from crowdtwin.sim.gpu.sorting import Bins
from crowdtwin.sim.processor import Given, Pass, Processor, Sorting

_CLEARED = 16  # words that one thread sets to zero


def gpu_name() -> str:
    """Raises if numba can use none."""
    name = cuda.get_current_device().name
    return name.decode() if isinstance(name, bytes) else str(name)


class GpuProcessor(Processor):
    """Holds one crowd on the GPU. Work is queued on its own stream, and only `fetch` waits for it."""

    def __init__(self, crowd: Crowd) -> None:
        self._stream = cuda.stream()
        self._constants: dict[int, tuple[object, Any]] = {}  # by id, with the original that keeps it unique
        self._scratch: dict[object, Any] = {}
        states = {name: self._copy_of(state) for name, state in crowd.states.items()}
        self.crowd = replace(crowd, people=self._copy_of(crowd.people), states=states, processor=self)
        self.order: Integers | None = None  # of the slots by place: a warp then walks the same walls

    def close(self) -> None:
        """The crowd refers back to its GPU, so its memory would otherwise wait for the collector."""
        del self.crowd

    def fetch(self, into: Crowd) -> None:
        """Copy the crowd to the host. If a kernel has failed, this raises before it writes anything."""
        self._stream.synchronize()
        for held, target in self._pairs(into):
            landing = np.ascontiguousarray(target)
            held.copy_to_host(landing, stream=self._stream)
            self._stream.synchronize()
            if landing is not target:
                target[...] = landing
        into.step = self.crowd.step

    def send(self, crowd: Crowd) -> None:
        for held, source in self._pairs(crowd):
            held.copy_to_device(np.ascontiguousarray(source), stream=self._stream)

    def launch(self, kernel: Kernel, threads: int, *arguments: object) -> None:
        """`arguments` are on the GPU already, or plain numbers."""
        if threads:
            kernel[math.ceil(threads / THREADS), THREADS, self._stream](*arguments)

    def constant(self, value: Any) -> Any:
        """A value as a kernel takes it. Arrays on the host are copied once, and must not change."""
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self.constant, value))
        if isinstance(value, np.void) and value.dtype.names == ClockValues._fields:
            return ClockValues(*map(value.__getitem__, value.dtype.names))
        if not isinstance(value, np.ndarray | np.void):
            return value
        if id(value) not in self._constants:
            self._constants[id(value)] = value, self._copy_of(value)
        return self._constants[id(value)][1]

    def each(self, work: Pass[Given], items: NDArray[Any], *given: Given.args, **_: Given.kwargs) -> None:
        visits = items.shape[0] * items.shape[1]
        self.launch(
            kernel_of(work), visits, items, self.order, items is self.crowd.people, self.constant(given)
        )

    def zeros(self, purpose: str, shape: tuple[int, ...], kind: DTypeLike) -> NDArray[Any]:
        if (key := (purpose, shape, kind)) not in self._scratch:
            flat = cuda.device_array(math.prod(shape), kind, stream=self._stream)
            self._scratch[key] = flat.reshape(shape), flat.view(np.int32)
        array, words = self._scratch[key]
        self.launch(clear, math.ceil(words.size / _CLEARED), words)
        return cast("NDArray[Any]", array)

    def sort(self, cells: Integers, count: int) -> Sorting:
        if (key := (cells.shape, count)) not in self._scratch:
            self._scratch[key] = self.bins(f"sort {key}", count)
        bins: Bins = self._scratch[key]
        self.launch(sorting.count_all, cells.size, cells, bins.cells, bins.counts)
        self.scatter(bins)
        self.launch(sorting.rank_all, cells.size, bins.cells, bins.starts, bins.scattered, bins.slots)
        return Sorting(bins.starts, bins.slots)

    def bins(self, purpose: str, count: int) -> Bins:
        """For sorting the crowd's slots into so many cells."""
        members, slots = self.crowd.people.shape
        cells = sorting.cells_with_spares(count, slots)
        lengths = (slots, cells, math.ceil(cells / sorting.TILE), cells, slots, slots)
        named = zip(Bins._fields, lengths, strict=True)
        return Bins(
            *(self.zeros(f"{purpose}: {name}", (members, length), np.int32) for name, length in named)
        )

    def scatter(self, bins: Bins) -> None:
        """The middle of a sort: sum the counts of the cells, and scatter the slots to their rows."""
        if bins.totals.shape[1] > 1:
            self.launch(sorting.total_tiles, bins.totals.size * THREADS, bins.counts, bins.totals)
        self.launch(sorting.prefix_sum, bins.totals.size * THREADS, bins.counts, bins.totals, bins.starts)
        self.launch(sorting.scatter, bins.cells.size, bins.cells, bins.counts, bins.starts, bins.scattered)

    def _copy_of(self, value: NDArray[Any] | np.void) -> Any:
        return cuda.to_device(
            value if isinstance(value, np.void) else np.ascontiguousarray(value), self._stream
        )

    def _pairs(self, crowd: Crowd) -> list[tuple[Any, NDArray[Any]]]:
        states = ((held, crowd.states[name]) for name, held in self.crowd.states.items())
        return [(self.crowd.people, crowd.people), *states]
