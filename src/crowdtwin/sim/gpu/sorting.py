"""A counting sort on the GPU, whose result does not depend on the order in which threads run.

Count each cell, take prefix sums, scatter the slots to their cells' rows, and order each cell by slot.
Those who are in no cell go to spare ones at the end, so that the rows hold every slot.
"""

from typing import NamedTuple

import numpy as np
from numba import cuda

from crowdtwin.base.arrays import Integers
from crowdtwin.sim.gpu.kernels import THREADS, WARP, launched
from crowdtwin.sim.jit import at, i64, scalar
from crowdtwin.sim.processor import NOWHERE, add_to

_RUN = 17  # cells that one thread sums; odd, so that no two threads meet in a bank of shared memory
TILE = THREADS * _RUN  # cells that one block sums


class Bins(NamedTuple):
    """The arrays of a sort, members first."""

    cells: Integers  # by slot
    counts: Integers  # by cell; zero between two sorts
    totals: Integers  # by tile
    starts: Integers  # by cell
    scattered: Integers  # the slots by row, in any order within a cell
    slots: Integers  # by row


def cells_with_spares(count: int, slots: int) -> int:
    return count + slots // WARP + 2


@scalar
def count_slot(cells: Integers, counts: Integers, member: int, slot: int, cell: int) -> None:
    if cell == NOWHERE:
        cell = counts.shape[1] - 2 - slot // WARP
    cells[member, slot] = cell
    add_to(counts, (member, cell), 1)


@scalar
def rank_in_cell(
    cells: Integers, starts: Integers, scattered: Integers, member: int, row: int
) -> tuple[int, int]:
    """The slot that was scattered to a row, and the row that is its own."""
    slot = scattered[member, row]
    cell = cells[member, slot]
    own = i64(starts[member, cell])
    for other in range(starts[member, cell], starts[member, cell + 1]):
        own += scattered[member, at(other)] < slot
    return slot, own


@launched
def count_all(given: Integers, cells: Integers, counts: Integers) -> None:
    member, slot = divmod(cuda.grid(1), cells.shape[1])
    if member < len(cells):
        count_slot(cells, counts, member, slot, given[member, slot])


@launched
def total_tiles(counts: Integers, totals: Integers) -> None:
    """A block for each tile."""
    total = cuda.shared.array(1, np.int32)
    thread = cuda.threadIdx.x
    member, tile = divmod(cuda.blockIdx.x, totals.shape[1])
    if thread == 0:
        total[0] = 0
    cuda.syncthreads()
    own = 0
    for cell in range(tile * TILE + thread, min((tile + 1) * TILE, counts.shape[1]), THREADS):
        own += counts[member, at(cell)]
    cuda.atomic.add(total, 0, own)
    cuda.syncthreads()
    if thread == 0:
        totals[member, tile] = total[0]


@launched
def prefix_sum(counts: Integers, totals: Integers, starts: Integers) -> None:
    """A block for each tile, which passes through shared memory so that it is read and written in runs."""
    held = cuda.shared.array(TILE, np.int32)
    thread = cuda.threadIdx.x
    run_totals = cuda.shared.array(THREADS, np.int32)
    earlier_tiles = cuda.shared.array(THREADS, np.int32)
    member, tile = divmod(cuda.blockIdx.x, totals.shape[1])
    first = tile * TILE
    size = min(counts.shape[1] - tile * TILE, TILE)
    for index in range(thread, TILE, THREADS):
        held[index] = counts[member, first + index] if index < size else 0
    start = 0
    for other in range(thread, tile, THREADS):
        start += totals[member, other]
    earlier_tiles[thread] = start
    cuda.syncthreads()
    total = 0
    for index in range(thread * _RUN, (thread + 1) * _RUN):
        total += held[index]
    run_totals[thread] = total
    cuda.syncthreads()
    start = 0
    for other in range(THREADS):
        start += earlier_tiles[other] + (run_totals[other] if other < thread else 0)
    for index in range(thread * _RUN, (thread + 1) * _RUN):
        held[index], start = start, start + held[index]
    cuda.syncthreads()
    for index in range(thread, size, THREADS):
        starts[member, first + index] = held[index]


@launched
def scatter(cells: Integers, counts: Integers, starts: Integers, scattered: Integers) -> None:
    member, slot = divmod(cuda.grid(1), cells.shape[1])
    if member < len(cells):
        cell = cells[member, slot]
        scattered[member, starts[member, cell] + cuda.atomic.sub(counts, (member, cell), 1) - 1] = slot


@launched
def rank_all(cells: Integers, starts: Integers, scattered: Integers, slots: Integers) -> None:
    member, row = divmod(cuda.grid(1), cells.shape[1])
    if member < len(cells):
        slot, own = rank_in_cell(cells, starts, scattered, member, row)
        slots[member, own] = slot
