"""Advance a crowd on the GPU. It is copied there once and back once, unless a hook needs the host.

A step sorts people by cell; then one thread for each person sums the pair effects and moves them.
People stay in their slots. What the pair loop reads is copied out in cell order, an array for each value,
so a warp reads runs of memory. A thread reads only that copy of others, so it can move its own person.
"""

from contextlib import closing
from itertools import groupby

import numpy as np
from numba import cuda

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.behaviour import is_portable
from crowdtwin.sim.crowd import PERSON, Crowd, Person, is_on_floor
from crowdtwin.sim.dynamics import Dynamics, Hook
from crowdtwin.sim.forces import FREE_HEADWAY, Body, Effect, ForceLaw, pair_effect, repulsion, response
from crowdtwin.sim.gpu.device import GpuProcessor
from crowdtwin.sim.gpu.kernels import THREADS, WARP, launched
from crowdtwin.sim.gpu.sorting import count_slot, rank_in_cell
from crowdtwin.sim.jit import ZERO, at, f32, i64, scalar
from crowdtwin.sim.motion import take_step
from crowdtwin.sim.neighbours import CellGrid, cell_of, cells_beside, grid_for
from crowdtwin.sim.pairs import APART, OUT_OF_REACH
from crowdtwin.sim.processor import NOWHERE
from crowdtwin.sim.world import World

_WORDS = PERSON.itemsize // 4  # at most a warp; an odd number keeps threads in separate banks
_STAGE = THREADS * _WORDS
_NOBODY = -1


def advance(dynamics: Dynamics, crowd: Crowd, steps: int) -> None:
    """Run a prepared crowd in place. If this raises, the crowd is as it was."""
    stretches = [(on_gpu, list(hooks)) for on_gpu, hooks in groupby(dynamics.decision(), is_portable)]
    on_host = crowd if all(on_gpu for on_gpu, _ in stretches) else crowd.copy()
    with closing(GpuProcessor(crowd)) as gpu:
        stepper = Stepper(gpu, dynamics.world, dynamics.law)
        for _ in range(steps):
            if gpu.crowd.step % dynamics.settings.steps_per_decision == 0:
                _decide(stretches, gpu, on_host)
            stepper.step()
        gpu.fetch(crowd)


def _decide(stretches: list[tuple[bool, list[Hook]]], gpu: GpuProcessor, on_host: Crowd) -> None:
    """Hooks in a row that are not portable share one visit to the host."""
    for on_gpu, hooks in stretches:
        if not on_gpu:
            gpu.fetch(on_host)
        for hook in hooks:
            hook(gpu.crowd if on_gpu else on_host)
        if not on_gpu:
            gpu.send(on_host)


class Stepper:
    def __init__(self, gpu: GpuProcessor, world: World, law: ForceLaw) -> None:
        people = gpu.crowd.people
        plane = world.plane
        strips, columns, per_metre = grid_for(people.shape[1], plane.width, plane.height)
        self._gpu = gpu
        self._grid = CellGrid(strips, columns, f32(per_metre))
        self._bins = gpu.bins("step", strips * columns)
        self._bodies = gpu.zeros("bodies", (len(people), len(Body._fields), people.shape[1]), np.float32)
        self._words = people.reshape(people.size).view(np.int32)
        self._constants = gpu.constant((self._grid, law, world.routes.walls))
        gpu.order = self._bins.slots
        self._sort()

    def step(self) -> None:
        gpu = self._gpu
        bins = self._bins
        self._sort()
        sorted_out = bins.starts, bins.slots, self._bodies
        gpu.launch(_walk, bins.slots.size, self._words, *sorted_out, *self._constants, gpu.crowd.step)
        gpu.crowd.step += 1

    def _sort(self) -> None:
        gpu = self._gpu
        bins = self._bins
        crowd = self._gpu.crowd
        gpu.launch(_locate, bins.slots.size, crowd.people, bins.cells, bins.counts, self._grid, crowd.step)
        gpu.scatter(bins)
        scattered = bins.cells, bins.starts, bins.scattered
        gpu.launch(_gather_bodies, bins.slots.size, crowd.people, *scattered, bins.slots, self._bodies)


@launched
def _locate(people: Records, cells: Integers, counts: Integers, grid: CellGrid, step: int) -> None:
    member, slot = divmod(cuda.grid(1), people.shape[1])
    if member < len(people):
        count_slot(cells, counts, member, slot, _cell_at(people[member, slot], grid, step))


@scalar
def _cell_at(person: Person, grid: CellGrid, step: int) -> int:
    return cell_of(grid, person.x, person.y) if is_on_floor(person) and person.appears <= step else NOWHERE


@launched
def _gather_bodies(
    people: Records, cells: Integers, starts: Integers, scattered: Integers, slots: Integers, bodies: Floats
) -> None:
    member, row = divmod(cuda.grid(1), people.shape[1])
    if member < len(people):
        slot, own = rank_in_cell(cells, starts, scattered, member, row)
        _write_body(people[member, slot], bodies[member], own)
        slots[member, own] = slot


@scalar
def _write_body(person: Person, bodies: Floats, row: int) -> None:
    body = (person.x, person.y, person.vx, person.vy, person.radius, person.heading_x, person.heading_y)
    for value in range(len(body)):
        bodies[value, row] = body[value]


@launched
def _walk(
    words: Integers,
    starts: Integers,
    slots: Integers,
    bodies: Floats,
    grid: CellGrid,
    law: ForceLaw,
    walls: Records,
    step: int,
) -> None:
    """`words` is the people. Each passes through shared memory, by one read and one write of a warp.

    A thread that went to its own record field by field would touch a sector of memory for every word.
    """
    stage = cuda.shared.array(_STAGE, np.int32)
    homes = cuda.shared.array(THREADS, np.int32)
    thread = cuda.threadIdx.x
    member, row = divmod(cuda.grid(1), slots.shape[1])
    walks = member < len(slots) and row < starts[member, grid.strips * grid.columns]
    homes[thread] = member * slots.shape[1] + slots[member, row] if walks else _NOBODY
    if not cuda.syncthreads_or(np.int32(walks)):
        return
    word = thread % WARP
    first = thread - word
    if word < _WORDS:
        for offset in range(WARP):
            home = max(homes[at(first + offset)], 0)  # without a branch, the reads overlap
            stage[at((first + offset) * _WORDS + word)] = words[at(i64(home) * _WORDS + word)]
    cuda.syncthreads()
    if walks:
        _interact_and_move(
            stage.view(PERSON)[thread], starts[member], bodies[member], row, grid, law, walls, step
        )
    cuda.syncthreads()
    if word < _WORDS:
        for offset in range(WARP):
            home = homes[at(first + offset)]
            if home != _NOBODY:
                words[at(i64(home) * _WORDS + word)] = stage[at((first + offset) * _WORDS + word)]


@scalar
def _interact_and_move(
    person: Person,
    starts: Integers,
    bodies: Floats,
    row: int,
    grid: CellGrid,
    law: ForceLaw,
    walls: Records,
    step: int,
) -> None:
    # Two copies of the loop, so that a law without friction does not pay for it.
    if law.friction > ZERO:
        effects = _sum_effects(law, starts, bodies, row, grid, True)
    else:
        effects = _sum_effects(law, starts, bodies, row, grid, False)
    answer = response(law, person.heading_x, person.heading_y, effects)
    person.push_x, person.push_y, person.yield_x, person.yield_y, person.speed_limit = answer
    person.density = effects.density
    take_step(law, person, walls, step)


@scalar
def _sum_effects(
    law: ForceLaw, starts: Integers, bodies: Floats, row: int, grid: CellGrid, has_friction: bool
) -> Effect:
    own = _body(bodies, row)
    effects = Effect(ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, FREE_HEADWAY)
    first, end = cells_beside(grid, own.x, own.y)
    for strip in range(-1, 2):
        shift = strip * grid.columns
        for index in range(starts[at(first + shift)], starts[at(end + shift)]):
            other = _body(bodies, index)
            # Their own row is put out of reach, as behind a branch the law would be read again each time.
            dx = own.x - other.x + (APART if index < row else -APART) if index != row else OUT_OF_REACH
            effect, approach = pair_effect(law, own, other, dx, own.y - other.y, has_friction)
            push_x, push_y = repulsion(law, approach)
            effects = _together(effects, effect, push_x, push_y)
    return effects


@scalar
def _together(one: Effect, other: Effect, repulsion_x: float, repulsion_y: float) -> Effect:
    return Effect(
        one.push_x + other.push_x + repulsion_x,
        one.push_y + other.push_y + repulsion_y,
        one.shift_x + other.shift_x,
        one.shift_y + other.shift_y,
        one.density + other.density,
        one.crowding + other.crowding,
        one.oncoming + other.oncoming,
        min(one.headway, other.headway),
    )


@scalar
def _body(bodies: Floats, index: int) -> Body:
    row = at(index)
    return Body(
        bodies[0, row],
        bodies[1, row],
        bodies[2, row],
        bodies[3, row],
        bodies[4, row],
        bodies[5, row],
        bodies[6, row],
    )
