"""One step on the card: sort people by cell, and then let one thread each feel their neighbours and move.

People stay in their slots. What the pair loop reads is copied out in cell order, an array for each value,
so a warp reads runs of memory. A thread reads only that copy of others, so it can move its own person.
"""

import numpy as np
from numba import cuda

from crowdtwin.sim.crowd import PERSON, Person, is_afoot
from crowdtwin.sim.forces import OPEN_WAY, Body, Effect, Law, pair_effect, response
from crowdtwin.sim.gpu.card import Card
from crowdtwin.sim.gpu.kernels import THREADS, WARP, launched
from crowdtwin.sim.gpu.sorting import enter, settle
from crowdtwin.sim.jit import ZERO, Floats, Integers, Records, at, f32, i64, scalar
from crowdtwin.sim.motion import take_step
from crowdtwin.sim.neighbours import APART, OUT_OF_REACH, Grid, cell_of, cells_beside, grid_for
from crowdtwin.sim.processor import NOWHERE
from crowdtwin.sim.world import World

_WORDS = PERSON.itemsize // 4  # at most a warp; an odd number keeps threads in separate banks
_STAGE = THREADS * _WORDS
_NOBODY = -1


class Stepper:
    def __init__(self, card: Card, world: World, law: Law) -> None:
        people, plane = card.crowd.people, world.plane
        strips, columns, per_metre = grid_for(people.shape[1], plane.width, plane.height)
        self._card, self._grid = card, Grid(strips, columns, f32(per_metre))
        self._bins = card.bins("step", strips * columns)
        self._bodies = card.zeros("bodies", (len(people), len(Body._fields), people.shape[1]), np.float32)
        self._words = people.reshape(people.size).view(np.int32)
        self._constants = card.constant((self._grid, law, world.routes.walls))
        card.order = self._bins.slots
        self._sort()

    def step(self) -> None:
        card, bins = self._card, self._bins
        self._sort()
        sorted_out = bins.starts, bins.slots, self._bodies
        card.launch(_walk, bins.slots.size, self._words, *sorted_out, *self._constants, card.crowd.step)
        card.crowd.step += 1

    def _sort(self) -> None:
        card, bins, crowd = self._card, self._bins, self._card.crowd
        card.launch(_locate, bins.slots.size, crowd.people, bins.cells, bins.counts, self._grid, crowd.step)
        card.deal(bins)
        dealt = bins.cells, bins.starts, bins.dealt
        card.launch(_line_up, bins.slots.size, crowd.people, *dealt, bins.slots, self._bodies)


@launched
def _locate(people: Records, cells: Integers, counts: Integers, grid: Grid, step: int) -> None:
    member, slot = divmod(cuda.grid(1), people.shape[1])
    if member < len(people):
        enter(cells, counts, member, slot, _cell_at(people[member, slot], grid, step))


@scalar
def _cell_at(person: Person, grid: Grid, step: int) -> int:
    return cell_of(grid, person) if is_afoot(person) and person.appears <= step else NOWHERE


@launched
def _line_up(
    people: Records, cells: Integers, starts: Integers, dealt: Integers, slots: Integers, bodies: Floats
) -> None:
    member, row = divmod(cuda.grid(1), people.shape[1])
    if member < len(people):
        slot, own = settle(cells, starts, dealt, member, row)
        _note_body(people[member, slot], bodies[member], own)
        slots[member, own] = slot


@scalar
def _note_body(person: Person, bodies: Floats, row: int) -> None:
    body = (person.x, person.y, person.vx, person.vy, person.radius, person.heading_x, person.heading_y)
    for value in range(len(body)):
        bodies[value, row] = body[value]


@launched
def _walk(
    words: Integers,
    starts: Integers,
    slots: Integers,
    bodies: Floats,
    grid: Grid,
    law: Law,
    walls: Records,
    step: int,
) -> None:
    """`words` is the people. Each passes through shared memory, by one read and one write of a warp.

    A thread that went to its own record field by field would touch a sector of memory for every word.
    """
    stage = cuda.shared.array(_STAGE, np.int32)
    homes, thread = cuda.shared.array(THREADS, np.int32), cuda.threadIdx.x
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
        _feel_and_move(
            stage.view(PERSON)[thread], starts[member], bodies[member], row, grid, law, walls, step
        )
    cuda.syncthreads()
    if word < _WORDS:
        for offset in range(WARP):
            home = homes[at(first + offset)]
            if home != _NOBODY:
                words[at(i64(home) * _WORDS + word)] = stage[at((first + offset) * _WORDS + word)]


@scalar
def _feel_and_move(
    person: Person,
    starts: Integers,
    bodies: Floats,
    row: int,
    grid: Grid,
    law: Law,
    walls: Records,
    step: int,
) -> None:
    # Two copies of the loop, so that a law without friction does not pay for it.
    if law.friction > ZERO:
        felt = _feel(law, starts, bodies, row, grid, True)
    else:
        felt = _feel(law, starts, bodies, row, grid, False)
    answer = response(law, person.heading_x, person.heading_y, felt)
    person.push_x, person.push_y, person.yield_x, person.yield_y, person.speed_limit = answer
    person.density = felt.density
    take_step(law, person, walls, step)


@scalar
def _feel(law: Law, starts: Integers, bodies: Floats, row: int, grid: Grid, rubs: bool) -> Effect:
    own, felt = _body(bodies, row), Effect(ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, OPEN_WAY)
    first, end = cells_beside(grid, own.x, own.y)
    for strip in range(-1, 2):
        shift = strip * grid.columns
        for index in range(starts[at(first + shift)], starts[at(end + shift)]):
            other = _body(bodies, index)
            # Their own row is put out of reach, as behind a branch the law would be read again each time.
            dx = own.x - other.x + (APART if index < row else -APART) if index != row else OUT_OF_REACH
            felt = _together(felt, pair_effect(law, own, other, dx, own.y - other.y, rubs))
    return felt


@scalar
def _together(one: Effect, other: Effect) -> Effect:
    return Effect(
        one.push_x + other.push_x,
        one.push_y + other.push_y,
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
