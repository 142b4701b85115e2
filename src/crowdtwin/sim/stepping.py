"""The kernel that advances a crowd, whole or as one thread's share of it.

At short steps a neighbour list is kept for several of them. Forces are still summed at every step,
from present positions. A pair can be missed only at the edge of the reach, where its force tends to zero.
"""

from typing import NamedTuple, Self

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.barrier import wait
from crowdtwin.sim.crowd import WALKING, Person, is_on_floor
from crowdtwin.sim.forces import ForceLaw
from crowdtwin.sim.jit import allow_estimates, at, f32, kernel, on_stack, prefetch, scalar
from crowdtwin.sim.motion import acceleration, take_step
from crowdtwin.sim.neighbours import LANES, Band, NeighbourList, grid_for, refresh, sort_band
from crowdtwin.sim.pairs import SUMS, hand_out, sum_block

_PLACED = f32(0.4)  # m: someone farther from where they were listed did not walk there; chosen

ALL_STRIPS = (0, 2**31 - 1)


class ActiveSet(NamedTuple):
    """Who walks between two decisions, by member. Slots that are empty, done or not yet due are left out."""

    slots: Integers
    appears: Integers  # in the order of `slots`
    counts: Integers
    places: Floats  # `Crowd.listed_at`
    steps_per_list: int
    width: float
    height: float

    @classmethod
    def of(cls, people: Records, places: Floats, steps_per_list: int, width: float, height: float) -> Self:
        slots, appears = np.zeros((2, *people.shape), np.int32)
        return cls(slots, appears, np.zeros(len(people), np.int32), places, steps_per_list, width, height)


class Share(NamedTuple):
    """One thread's part of the steps: the people in the strips from `first_strip` up to `end_strip`."""

    first_strip: int
    end_strip: int
    threads: int
    barrier: Integers


@kernel
def list_active(people: Records, step: int, next_decision: int, active: ActiveSet) -> None:
    is_due = step % active.steps_per_list == 0
    for member in range(len(people)):
        places = active.places[member]
        count = 0
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            if is_on_floor(person) and person.appears < next_decision:
                active.slots[member, at(count)] = slot
                active.appears[member, at(count)] = person.appears
                count += 1
                if is_due or abs(person.x - places[slot, 0]) + abs(person.y - places[slot, 1]) > _PLACED:
                    places[slot, 0] = person.x
                    places[slot, 1] = person.y
        active.counts[member] = count


@kernel
def run_steps(
    law: ForceLaw,
    walls: Records,
    people: Records,
    active: ActiveSet,
    listed: NeighbourList,
    first: int,
    end: int,
    share: Share,
    moves: bool,
) -> None:
    """Run the steps from `first` up to `end`. Every way of threading runs this same machine code.

    Without `moves`, the pair effects are only summed.
    """
    allow_estimates()
    responses = on_stack(SUMS, np.float32)
    for member in range(len(people)):
        count = active.counts[member]
        crowd = people[member]
        slots = active.slots[member, :count]
        appears = active.appears[member, :count]
        places = active.places[member]
        grid = grid_for(count, active.width, active.height)
        strips = min(share.first_strip, grid.strips), min(share.end_strip, grid.strips)
        band = Band(0, 0, 0)
        next_sort = first
        for step in range(first, end):
            if step > first:
                wait(share.barrier, share.threads)
            age = step % active.steps_per_list
            if step == next_sort:
                band = sort_band(crowd, slots, appears, places, step, grid, strips, listed)
                next_sort = _next_sort(appears, step, step - age + active.steps_per_list)
            if age:
                refresh(crowd, listed, band)
            wait(share.barrier, share.threads)
            for block, row in enumerate(range(band.first, band.end, LANES)):
                for lane in range(LANES):
                    prefetch(crowd[at(listed.slot[at(row + lane)])])
                sum_block(law, listed, listed.runs[block], row, responses)
                # Others read only the copies, so these people can move while they are in the cache.
                for lane in range(min(band.end - row, LANES)):
                    slot = at(listed.slot[at(row + lane)])
                    person: Person = crowd[slot]
                    hand_out(responses, lane, person)
                    if moves:
                        take_step(law, person, walls, step)
                    if age + 1 == active.steps_per_list:
                        places[slot, 0] = person.x
                        places[slot, 1] = person.y


@scalar
def _next_sort(appears: Integers, step: int, due: int) -> int:
    """The step at which the list is due, or someone appears who is not in it."""
    if due > step + 1:
        for index in range(len(appears)):
            due = min(due, appears[index] if appears[index] > step else due)
    return due


@kernel
def total_forces(law: ForceLaw, walls: Records, people: Records, forces: Floats) -> None:
    """Write the force on each of a flat array of people, whose pair effects have been summed."""
    for slot in range(len(people)):
        if people[slot].status == WALKING:
            forces[slot, 0], forces[slot, 1] = acceleration(law, people[slot], walls)
