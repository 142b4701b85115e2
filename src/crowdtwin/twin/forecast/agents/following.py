"""The behaviour that makes simulated people follow their guides, for as long as the site lets them."""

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
from crowdtwin.twin.forecast.agents.guides import Guide, has_left, walk_on
from crowdtwin.twin.forecast.agents.samples import NONE

GUIDES = "guides"  # in `Crowd.states`

_HURRY = f32(0.4)  # m/s above the guide's speed, to catch up
_HELD_UP = f32(2.5)  # m behind, at which someone finds their own way
_AT_THE_END = f32(1.0)  # m behind, within which they leave when their guide does
_JAM = f32(2.0)  # people per m², at which the crowd sets the pace and not the past
_WALKING_PACE = f32(0.7)  # m/s, from which a guide is walking and not queueing


class _Clock(NamedTuple):
    step: int
    steps: int  # to the next decision
    step_seconds: float
    lead: float


def lead_of(settings: ModelSettings) -> float:
    """Seconds that a guide is ahead. At twice the relaxation time, its follower neither lags nor cuts."""
    return 2 * settings.relaxation


@dataclass(frozen=True)
class Following(Behaviour):
    """Whoever is held up, or meets a wall or a shut door, is handed to the simulator's own routing."""

    samples: Records
    walls: Records
    settings: ModelSettings
    has_exits: bool

    @portable
    def choose_goals(self, crowd: Crowd) -> None:
        model = self.settings
        clock = _Clock(crowd.step, model.steps_per_decision, f32(model.step), f32(lead_of(model)))
        crowd.each(_follow, crowd.states[GUIDES], self.samples, self.walls, clock, self.has_exits)


@each
def _follow(
    people: Records,
    member: int,
    slot: int,
    guides: Records,
    samples: Records,
    walls: Records,
    clock: _Clock,
    exits: bool,
) -> None:
    person: Person = people[member, slot]
    if person.status != WALKING or person.appears >= clock.step + clock.steps:
        return
    guide: Guide = guides[member, slot]
    if person.goal != NO_GOAL:
        guide.held = 1
        return
    if guide.held:  # back from a queue, long after the guide went on
        _find_own_way(person, guide, exits)
        return
    if guide.leapt:
        person.x, person.y, person.wall_slack, guide.leapt = guide.x, guide.y, ZERO, 0
        person.appears = clock.step + int(guide.away / clock.step_seconds)
    _pursue(person, guide, clock.lead)
    if f32(clock.step) * clock.step_seconds >= guide.leads_until:
        _find_own_way(person, guide, exits)
    elif guide.sample == NONE:
        if _meets_wall(person, guide, walls):
            _find_own_way(person, guide, exits)
    else:
        _keep_up(person, guide, clock.lead)
    walk_on(guide, samples, f32(clock.steps) * clock.step_seconds)


@scalar
def _pursue(person: Person, guide: Guide, lead: float) -> None:
    set_desired_velocity(person, (guide.x - person.x) / lead, (guide.y - person.y) / lead)
    person.desired_speed = min(person.desired_speed, _speed(guide) + _HURRY)


@scalar
def _keep_up(person: Person, guide: Guide, lead: float) -> None:
    behind = _gap(person, guide) - _speed(guide) * lead
    has_ended = has_left(guide, lead)
    is_jammed = person.density > _JAM and _speed(guide) > _WALKING_PACE
    if guide.door != NONE and (is_jammed or behind > (_AT_THE_END if has_ended else _HELD_UP)):
        _find_own_way(person, guide, True)
    elif has_ended:
        person.status = LEFT


@scalar
def _meets_wall(person: Person, guide: Guide, walls: Records) -> bool:
    if _speed(guide) < _HURRY or person.wall_slack > _gap(person, guide):
        return False
    return sight(walls, person.x, person.y, guide.x, guide.y, ZERO) < ZERO


@scalar
def _find_own_way(person: Person, guide: Guide, exits: bool) -> None:
    """Without doors to make for, the edge of the floor is where people leave."""
    if not exits:
        person.status = LEFT
    person.goal, guide.leads_until = guide.door if guide.door != NONE else ANY_EXIT, FAR


@scalar
def _speed(guide: Guide) -> float:
    return math.sqrt(guide.vx * guide.vx + guide.vy * guide.vy)


@scalar
def _gap(person: Person, guide: Guide) -> float:
    return math.sqrt(
        (guide.x - person.x) * (guide.x - person.x) + (guide.y - person.y) * (guide.y - person.y)
    )
