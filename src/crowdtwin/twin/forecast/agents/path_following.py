"""Path following by pure pursuit: each simulated person steers for a reference that runs ahead of them.

    desired velocity = (reference - position) / lead,   at most 0.4 m/s faster than the reference

The lead is twice the model's relaxation time, in s. Social forces act as usual.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from crowdtwin.base.arrays import Records
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import ANY_EXIT, LEFT, NO_GOAL, WALKING, Crowd, Person, set_desired_velocity
from crowdtwin.sim.jit import FAR, ZERO, f32, scalar
from crowdtwin.sim.processor import each
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.walls import sight
from crowdtwin.twin.forecast.agents.reference import Reference, advance_reference, has_left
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
    """Whoever is held up, or meets a wall or a shut door, is handed to the simulator's own routing."""

    samples: Records
    walls: Records
    settings: ModelSettings
    has_exits: bool

    @portable
    def choose_goals(self, crowd: Crowd) -> None:
        model = self.settings
        clock = _Clock(crowd.step, model.steps_per_decision, f32(model.step), f32(lead_of(model)))
        crowd.each(_follow, crowd.states[REFERENCES], self.samples, self.walls, clock, self.has_exits)


@each
def _follow(
    people: Records,
    member: int,
    slot: int,
    references: Records,
    samples: Records,
    walls: Records,
    clock: _Clock,
    exits: bool,
) -> None:
    person: Person = people[member, slot]
    if person.status != WALKING or person.appears >= clock.step + clock.steps:
        return
    reference: Reference = references[member, slot]
    if person.goal != NO_GOAL:
        reference.held = 1
        return
    if reference.held:  # back from a queue, long after the reference went on
        _hand_to_routing(person, reference, exits)
        return
    if reference.leapt:
        person.x, person.y = reference.x, reference.y
        person.wall_slack = ZERO
        reference.leapt = 0
        person.appears = clock.step + int(reference.away / clock.step_seconds)
    _pursue(person, reference, clock.lead)
    if f32(clock.step) * clock.step_seconds >= reference.leads_until:
        _hand_to_routing(person, reference, exits)
    elif reference.sample == NONE:
        if _meets_wall(person, reference, walls):
            _hand_to_routing(person, reference, exits)
    else:
        _keep_up(person, reference, clock.lead)
    advance_reference(reference, samples, f32(clock.steps) * clock.step_seconds)


@scalar
def _pursue(person: Person, reference: Reference, lead: float) -> None:
    set_desired_velocity(person, (reference.x - person.x) / lead, (reference.y - person.y) / lead)
    person.desired_speed = min(person.desired_speed, _speed(reference) + _CATCH_UP_SPEED)


@scalar
def _keep_up(person: Person, reference: Reference, lead: float) -> None:
    behind = _gap(person, reference) - _speed(reference) * lead
    has_ended = has_left(reference, lead)
    is_jammed = person.density > _JAM_DENSITY and _speed(reference) > _WALKING_PACE
    if reference.door != NONE and (is_jammed or behind > (_MAX_EXIT_LAG if has_ended else _MAX_LAG)):
        _hand_to_routing(person, reference, True)
    elif has_ended:
        person.status = LEFT


@scalar
def _meets_wall(person: Person, reference: Reference, walls: Records) -> bool:
    if _speed(reference) < _CATCH_UP_SPEED or person.wall_slack > _gap(person, reference):
        return False
    return sight(walls, person.x, person.y, reference.x, reference.y, ZERO) < ZERO


@scalar
def _hand_to_routing(person: Person, reference: Reference, exits: bool) -> None:
    """Without doors to make for, the edge of the floor is where people leave."""
    if not exits:
        person.status = LEFT
    person.goal = reference.door if reference.door != NONE else ANY_EXIT
    reference.leads_until = FAR


@scalar
def _speed(reference: Reference) -> float:
    return math.sqrt(reference.vx * reference.vx + reference.vy * reference.vy)


@scalar
def _gap(person: Person, reference: Reference) -> float:
    return math.sqrt(
        (reference.x - person.x) * (reference.x - person.x)
        + (reference.y - person.y) * (reference.y - person.y)
    )
