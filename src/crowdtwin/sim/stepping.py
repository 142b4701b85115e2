"""The kernel that advances a crowd, whole or as one thread's share of it."""

from typing import NamedTuple, Self

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.crowd import WALKING, Person, is_on_floor
from crowdtwin.sim.forces import ForceLaw
from crowdtwin.sim.jit import allow_estimates, at, kernel
from crowdtwin.sim.motion import acceleration, take_step
from crowdtwin.sim.neighbours import SortedBodies, cell_of, grid_for, sum_pair_effects
from crowdtwin.sim.processor import NOWHERE


class ActiveSet(NamedTuple):
    """Who walks between two decisions, by member. Slots that are empty, done or not yet due are left out."""

    slots: Integers
    cells: Integers
    counts: Integers
    width: float
    height: float

    @classmethod
    def for_people(cls, people: Records, width: float, height: float) -> Self:
        slots, cells = np.zeros((2, *people.shape), np.int32)
        return cls(slots, cells, np.zeros(len(people), np.int32), width, height)


class Share(NamedTuple):
    """One call's part of a step: the strips whose pair effects it sums, and the active rows it moves."""

    strips: tuple[int, int]
    rows: tuple[int, int]


EVERYONE = (0, 2**31 - 1)
NO_ONE = (0, 0)


@kernel
def list_active(people: Records, step: int, next_decision: int, active: ActiveSet) -> None:
    for member in range(len(people)):
        count = 0
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            if is_on_floor(person) and person.appears < next_decision:
                active.slots[member, count] = slot
                count += 1
        active.counts[member] = count
        grid = grid_for(count, active.width, active.height)
        for row in range(count):
            person = people[member, active.slots[member, row]]
            active.cells[member, row] = cell_of(grid, person) if person.appears <= step else NOWHERE


@kernel
def run_steps(
    law: ForceLaw,
    walls: Records,
    people: Records,
    active: ActiveSet,
    bodies: SortedBodies,
    first: int,
    end: int,
    share: Share,
) -> None:
    """Run the steps from `first` up to `end`. Every way of threading runs this same machine code."""
    allow_estimates()
    for member in range(len(people)):
        count = active.counts[member]
        crowd = people[member]
        slots = active.slots[member, :count]
        cells = active.cells[member, :count]
        grid = grid_for(count, active.width, active.height)
        band = min(share.strips[0], grid.strips), min(share.strips[1], grid.strips)
        for step in range(first, end):
            if band[0] < band[1]:
                sum_pair_effects(law, crowd, slots, cells, grid, band, bodies)
            for row in range(share.rows[0], min(share.rows[1], count)):
                person: Person = crowd[at(slots[at(row)])]
                if person.appears <= step:
                    take_step(law, person, walls, step)
                cells[at(row)] = cell_of(grid, person) if person.appears <= step + 1 else NOWHERE


@kernel
def total_forces(law: ForceLaw, walls: Records, people: Records, forces: Floats) -> None:
    """Write the force on each of a flat array of people, whose pair effects have been summed."""
    for slot in range(len(people)):
        if people[slot].status == WALKING:
            forces[slot, 0], forces[slot, 1] = acceleration(law, people[slot], walls)


@kernel
def strip_counts(active: ActiveSet, counts: Integers) -> None:
    """Add up the first member's people in each strip."""
    grid = grid_for(active.counts[0], active.width, active.height)
    for cell in active.cells[0, : active.counts[0] : 16]:  # a sample is enough to share out work
        counts[max(cell, 0) // grid.columns] += 1
