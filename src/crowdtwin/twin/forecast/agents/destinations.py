"""Where simulated people leave, and when passengers board.

Doors with no timetable stand in for each other. A timetabled door is a destination of its own, and its
passengers wait near it. With H(t) the cumulative hazard of boarding that the flow model has learned for its
entries, a passenger who has waited since t₀ boards when

    H(t) - H(t₀) > -log(u),   u uniform in (0, 1)

Each member of the ensemble has its own lateness for each entry, and so its own H.
"""

import math
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Mask, Numbers
from crowdtwin.sim.crowd import ANY_EXIT, NO_GOAL, NO_WAY, Person
from crowdtwin.sim.jit import FAR, ZERO, f32, i64, scalar, subroutine
from crowdtwin.sim.random import uniform
from crowdtwin.sim.routes import Routes, distance, nearest_in_goal
from crowdtwin.sim.walls import sight
from crowdtwin.sim.wayfinding import find_way
from crowdtwin.twin.forecast.agents.reference import Reference, halt_at
from crowdtwin.twin.forecast.agents.samples import NONE
from crowdtwin.twin.forecast.flow.network import EntryFlow

HAZARDS = "boarding_hazards"  # in `Crowd.states`

# All chosen.
PLATFORM_REACH = f32(10)  # m from a timetabled door within which someone in sight of it is waiting there
_KEEP_CLEAR = f32(2.5)  # m from it at which someone stops who has no place of their own to wait
_MAX_WALK = 8  # s by which someone sets off before they are due aboard
_DOORS_SHUT_AFTER = 4  # s before and after now with no hazard, at which those who have set off wait again
_BOARDING_STREAM = 1000  # random streams from this one on are for the seconds of a run


@dataclass(frozen=True)
class BoardingTimetable:
    """The entries to come at the outer doors that take people only during them."""

    is_timetabled: Mask  # [door]
    departures: tuple[tuple[int, EntryFlow], ...]  # each with its door, if that lets people out

    @property
    def rows(self) -> Integers:
        """[door]: its row in `hazards`, or NONE if it has no timetable."""
        return np.where(self.is_timetabled, self.is_timetabled.cumsum() - 1, NONE).astype(np.int32)

    def hazards(self, members: int, seconds: float) -> Floats:
        """[member, row, second]: H, for a run of so many seconds."""
        times = np.arange(math.ceil(seconds) + _MAX_WALK + 2)
        hazards = np.zeros((members, max(self.is_timetabled.sum(), 1), len(times)), np.float32)
        for door, entry in self.departures:
            since_start = times - entry.start - lateness_by_member(entry, members)[:, None]
            hazards[:, self.rows[door]] += np.interp(since_start, entry.offsets, entry.hazard)
        return hazards


def lateness_by_member(entry: EntryFlow, members: int) -> Numbers:
    """Evenly spaced quantiles of an entry's lateness, in an order that is the entry's own."""
    order = np.random.default_rng(list(entry.entry.encode())).permutation(members)
    return entry.lateness[((order + 0.5) / members * len(entry.lateness)).astype(np.intp)]


@subroutine
def choose_exit(routes: Routes, rows: Integers, door: int, x: float, y: float) -> int:
    """The goal of someone who is bound for `door`, or for NONE in particular. NO_GOAL if they are cut off."""
    if door != NONE and find_way(routes, door, x, y, FAR)[0] != NO_WAY:
        return door
    if door != NONE and rows[door] != NONE:
        return NO_GOAL
    nearest = i64(NO_GOAL)
    shortest = FAR
    has_timetable = False
    for other in range(len(rows)):
        if rows[other] != NONE:
            has_timetable = True
        else:
            waypoint, shortest = find_way(routes, i64(other), x, y, shortest)
            nearest = nearest if waypoint == NO_WAY else i64(other)
    # ANY_EXIT also weighs the queues, but would put people on a train.
    return nearest if has_timetable or nearest == NO_GOAL else ANY_EXIT


@scalar
def wait_or_board(person: Person, reference: Reference, hazard: Floats, routes: Routes, now: float) -> None:
    """Stop a passenger short of their door, and send them through it when their time has come."""
    door = reference.door
    if reference.is_cut_off or (person.goal != NO_GOAL and person.goal != door):
        return
    second = int(now)
    lately = hazard[max(second - _DOORS_SHUT_AFTER, 0)]
    if reference.is_boarding and hazard[second + _DOORS_SHUT_AFTER] > lately:
        return
    if reference.is_boarding:
        reference.is_boarding = 0
        reference.boards_at = FAR
    x, y = nearest_in_goal(routes.goals[door], routes.edges, person.x, person.y)
    away = distance(person.x, person.y, x, y)
    if away > PLATFORM_REACH:
        return
    if reference.boards_at == FAR:
        if sight(routes.walls, person.x, person.y, x, y, ZERO) < ZERO:
            return
        draw = uniform(person.seed, 0, _BOARDING_STREAM + second)
        reference.boards_at = hazard[second] - f32(math.log(draw + f32(1e-6)))
    aboard = second + min(int(away / person.free_speed) + 1, _MAX_WALK)
    if hazard[aboard] > reference.boards_at and hazard[second] > lately:
        reference.is_boarding = 1
        person.goal = door
    elif person.goal == door:
        _stop_to_wait(person, reference, routes, away)


@scalar
def _stop_to_wait(person: Person, reference: Reference, routes: Routes, away: float) -> None:
    """At the place where their trail waited if that is in sight, or else near the door."""
    x, y = reference.waits_x, reference.waits_y
    if x == FAR or sight(routes.walls, person.x, person.y, x, y, ZERO) < ZERO:
        if away > _KEEP_CLEAR:
            return
        x, y = person.x, person.y
    halt_at(reference, x, y)
    reference.held = 0
    person.goal = NO_GOAL
