"""Path following by pure pursuit: each simulated person steers for a reference that runs ahead of them.

    desired velocity = (reference - position) / lead,   at most 0.4 m/s faster than the reference

The lead is twice the model's relaxation time, in s. Social forces act as usual. Whoever is held up, or
nears something shut, is handed to the simulator's routing with the exit that `destinations` gives them.
Someone who has none is cut off, and follows their trail up to the barrier.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import LEFT, NO_GOAL, WALKING, Crowd, Person, set_desired_velocity
from crowdtwin.sim.jit import FAR, ZERO, f32, i64, scalar
from crowdtwin.sim.processor import each
from crowdtwin.sim.routes import Routes, distance
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.walls import sight
from crowdtwin.twin.forecast.agents.destinations import HAZARDS, choose_exit, wait_or_board
from crowdtwin.twin.forecast.agents.reference import Reference, advance_reference, halt_at, has_left
from crowdtwin.twin.forecast.agents.samples import NONE

REFERENCES = "references"  # in `Crowd.states`

# All chosen.
_CATCH_UP_SPEED = f32(0.4)  # m/s above the reference's speed, to catch up
_MAX_LAG = f32(2.5)  # m behind, at which someone finds their own way
_MAX_EXIT_LAG = f32(1.0)  # m behind, within which they leave when their reference does
_JAM_DENSITY = f32(2.0)  # people per m², at which the crowd sets the pace and not the past
_WALKING_PACE = f32(0.7)  # m/s, from which a reference is walking and not queueing


class _Clock(NamedTuple):
    step: int
    steps: int  # to the next decision
    step_seconds: float
    lead: float


def lead_of(settings: ModelSettings) -> float:
    """Seconds that a reference is ahead: at this lead, its follower neither lags nor cuts corners."""
    return 2 * settings.relaxation


@dataclass(frozen=True)
class PathFollowing(Behaviour):
    samples: Records
    routes: Routes
    settings: ModelSettings
    hazard_rows: Integers  # see `Timetable`

    @portable
    def choose_goals(self, crowd: Crowd) -> None:
        model = self.settings
        states = crowd.states
        clock = _Clock(crowd.step, model.steps_per_decision, f32(model.step), f32(lead_of(model)))
        crowd.each(
            _follow, states[REFERENCES], states[HAZARDS], self.hazard_rows, self.samples, self.routes, clock
        )


@each
def _follow(
    people: Records,
    member: int,
    slot: int,
    references: Records,
    hazards: Floats,
    hazard_rows: Integers,
    samples: Records,
    routes: Routes,
    clock: _Clock,
) -> None:
    person: Person = people[member, slot]
    if person.status != WALKING or person.appears >= clock.step + clock.steps:
        return
    reference: Reference = references[member, slot]
    now = f32(clock.step) * clock.step_seconds
    if reference.is_passenger:
        wait_or_board(person, reference, hazards[member, hazard_rows[reference.door]], routes, now)
    if person.goal != NO_GOAL:
        reference.held = 1
        return
    if reference.leapt and not reference.held:
        person.x, person.y = reference.x, reference.y
        person.wall_slack = ZERO
        reference.leapt = 0
        person.appears = clock.step + int(reference.away / clock.step_seconds)
    _pursue(person, reference, clock.lead)
    behind = _gap(person, reference) - _speed(reference) * clock.lead
    # Someone `held` is back from a queue, long after the reference went on.
    if (
        reference.held
        or now >= reference.leads_until
        or _needs_routing(person, reference, routes, behind, clock)
    ):
        _hand_to_routing(person, reference, hazard_rows, routes)
    elif has_left(reference, clock.lead) and not reference.is_cut_off:
        person.status = LEFT
    if person.goal == NO_GOAL and not (reference.is_cut_off and behind > _MAX_LAG):
        advance_reference(reference, samples, f32(clock.steps) * clock.step_seconds)


@scalar
def _pursue(person: Person, reference: Reference, lead: float) -> None:
    set_desired_velocity(person, (reference.x - person.x) / lead, (reference.y - person.y) / lead)
    limit = _speed(reference) + _CATCH_UP_SPEED
    if reference.is_halted:  # people walk up to a waiting crowd, and do not press into it
        limit = person.free_speed if person.density < _JAM_DENSITY else ZERO
    person.desired_speed = min(person.desired_speed, limit)


@scalar
def _needs_routing(
    person: Person, reference: Reference, routes: Routes, behind: float, clock: _Clock
) -> bool:
    if reference.is_halted:
        return not reference.is_cut_off and behind > _MAX_LAG and _is_behind_wall(person, reference, routes)
    if reference.sample == NONE:
        return _speed(reference) >= _CATCH_UP_SPEED and _is_behind_wall(person, reference, routes)
    is_jammed = person.density > _JAM_DENSITY and _speed(reference) > _WALKING_PACE
    is_late = behind > (_MAX_EXIT_LAG if has_left(reference, clock.lead) else _MAX_LAG)
    return reference.door != NONE and not reference.is_cut_off and (is_jammed or is_late)


@scalar
def _is_behind_wall(person: Person, reference: Reference, routes: Routes) -> bool:
    if person.wall_slack > _gap(person, reference):
        return False
    return sight(routes.walls, person.x, person.y, reference.x, reference.y, ZERO) < ZERO


@scalar
def _hand_to_routing(person: Person, reference: Reference, hazard_rows: Integers, routes: Routes) -> None:
    """Without doors to make for, the edge of the floor is where people leave."""
    if len(hazard_rows) == 0:
        person.status = LEFT
    elif not reference.is_cut_off:
        person.goal = choose_exit(routes, hazard_rows, i64(reference.door), person.x, person.y)
        reference.is_cut_off = person.goal == NO_GOAL
    if reference.is_cut_off and (reference.held or reference.sample == NONE):
        halt_at(reference, person.x, person.y)
    reference.leads_until = FAR
    reference.held = 0


@scalar
def _speed(reference: Reference) -> float:
    return math.sqrt(reference.vx * reference.vx + reference.vy * reference.vy)


@scalar
def _gap(person: Person, reference: Reference) -> float:
    return distance(person.x, person.y, reference.x, reference.y)
