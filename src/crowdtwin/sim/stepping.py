"""The kernel that advances a crowd, whole or as one thread's share of it."""

from typing import NamedTuple, Self

import numpy as np

from crowdtwin.sim.crowd import WALKING, Person, is_afoot
from crowdtwin.sim.forces import Law
from crowdtwin.sim.jit import Floats, Integers, Records, allow_estimates, at, kernel
from crowdtwin.sim.motion import acceleration, take_step
from crowdtwin.sim.neighbours import Sorted, cell_of, feel_neighbours, grid_for
from crowdtwin.sim.processor import NOWHERE


class Roster(NamedTuple):
    """Who walks between two decisions, by member: slots that are empty, done or not yet due cost nothing."""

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
    """The part of a step that one call does: the strips whose people feel, and the roster rows that move."""

    strips: tuple[int, int]
    rows: tuple[int, int]


EVERYONE, NO_ONE = (0, 2**31 - 1), (0, 0)


@kernel
def enrol(people: Records, step: int, next_decision: int, roster: Roster) -> None:
    for member in range(len(people)):
        count = 0
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            if is_afoot(person) and person.appears < next_decision:
                roster.slots[member, count] = slot
                count += 1
        roster.counts[member] = count
        grid = grid_for(count, roster.width, roster.height)
        for row in range(count):
            person = people[member, roster.slots[member, row]]
            roster.cells[member, row] = cell_of(grid, person) if person.appears <= step else NOWHERE


@kernel
def run_steps(
    law: Law, walls: Records, people: Records, roster: Roster, by: Sorted, first: int, end: int, share: Share
) -> None:
    """Run the steps from `first` up to `end`. Every way of threading runs this same machine code."""
    allow_estimates()
    for member in range(len(people)):
        count, crowd = roster.counts[member], people[member]
        slots, cells = roster.slots[member, :count], roster.cells[member, :count]
        grid = grid_for(count, roster.width, roster.height)
        band = min(share.strips[0], grid.strips), min(share.strips[1], grid.strips)
        for step in range(first, end):
            if band[0] < band[1]:
                feel_neighbours(law, crowd, slots, cells, grid, band, by)
            for row in range(share.rows[0], min(share.rows[1], count)):
                person: Person = crowd[at(slots[at(row)])]
                if person.appears <= step:
                    take_step(law, person, walls, step)
                cells[at(row)] = cell_of(grid, person) if person.appears <= step + 1 else NOWHERE


@kernel
def total_forces(law: Law, walls: Records, people: Records, forces: Floats) -> None:
    """Write the force on each of a flat array of people, whose neighbours have been felt."""
    for slot in range(len(people)):
        if people[slot].status == WALKING:
            forces[slot, 0], forces[slot, 1] = acceleration(law, people[slot], walls)


@kernel
def strip_counts(roster: Roster, counts: Integers) -> None:
    """Add up the first member's people in each strip."""
    grid = grid_for(roster.counts[0], roster.width, roster.height)
    for cell in roster.cells[0, : roster.counts[0] : 16]:  # a sample is enough to share out work
        counts[max(cell, 0) // grid.columns] += 1
