"""Hold the flow through each opening to its capacity, however the opening is drawn.

An opening is a token bucket. With capacity J in people a second, its credit c changes at each decision by

    c ← min(c + J × interval − Σ cost of those who passed, burst)

A person costs 1 at a design flow, and otherwise the mean free speed over their own. Those who approach
slow down as the credit runs out, and nobody passes while there is none. Near an opening people also
follow more closely than in a corridor, so that its capacity is reached.
"""

from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import HELD, NO_OPENING, WALKING, Crowd, Person
from crowdtwin.sim.jit import ONE, ZERO, dtype_of, f32, scalar
from crowdtwin.sim.processor import add_to, each
from crowdtwin.sim.settings import DECISION_INTERVAL
from crowdtwin.sim.world import Opening, World

_INTERVAL = f32(DECISION_INTERVAL)
# The constants of this module are chosen.
_FULL_SPEED = f32(0.6)  # s of flow: with more credit than that, nobody slows down
_APPROACHING = f32(0.3)  # the cosine between a heading and the way through
_MIN_SPEED = f32(0.5)  # of the mean: a slower walker costs no more


class Bucket:
    flow: float  # people a second
    credit: float  # people


BUCKET = dtype_of(Bucket)


def buckets(crowd: Crowd, world: World) -> Records:
    """[member, opening]. A caller may give each member its own `flow` before the run."""
    if "buckets" not in crowd.states or crowd.states["buckets"].shape[1] != len(world.openings):
        fresh = np.zeros((len(crowd.people), len(world.openings)), BUCKET)
        fresh["flow"] = world.openings["flow"]
        fresh["credit"] = world.openings["burst"]
        crowd.states["buckets"] = fresh
    return crowd.states["buckets"]


@dataclass(frozen=True)
class Metering(Behaviour):
    world: World

    def prepare(self, crowd: Crowd) -> None:
        buckets(crowd, self.world)
        if "own_passed" not in crowd.states:
            crowd.states["own_passed"] = np.zeros(crowd.people.shape, np.int32)

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        state = crowd.states["buckets"]
        spent = crowd.processor.zeros("passed", state.shape, np.float32)
        crowd.each(_meter, self.world.openings, state, spent, crowd.states["own_passed"])
        crowd.processor.each(_settle, state, self.world.openings, spent)


@each
def _meter(
    people: Records,
    member: int,
    slot: int,
    openings: Records,
    state: Records,
    spent: Floats,
    passed: Integers,
) -> None:
    """`passed` is the opening that each has paid for and is still at: jostled, they may cross it twice."""
    person: Person = people[member, slot]
    if person.opening == NO_OPENING:
        if person.haste != ZERO or passed[member, slot] != NO_OPENING:
            person.haste = ZERO
            passed[member, slot] = NO_OPENING
        return
    index = abs(person.opening) - 1
    opening: Opening = openings[index]
    person.haste = opening.haste
    if person.opening < 0:
        if passed[member, slot] != person.opening:
            add_to(spent, (member, index), cost(opening, person))
        passed[member, slot] = person.opening
        person.opening = NO_OPENING
    elif person.status == WALKING and (not opening.is_exit or person.target == index):
        bucket: Bucket = state[member, index]
        if bucket.credit <= ZERO:
            person.haste = HELD
        through = abs(person.heading_x * opening.across_x + person.heading_y * opening.across_y)
        side = (opening.x - person.x) * opening.across_x + (opening.y - person.y) * opening.across_y
        towards = side * (person.heading_x * opening.across_x + person.heading_y * opening.across_y)
        if opening.is_exit or (towards > ZERO and through > _APPROACHING):
            person.desired_speed *= min(max(bucket.credit / (_FULL_SPEED * bucket.flow), ZERO), ONE)


@each
def _settle(state: Records, member: int, index: int, openings: Records, spent: Floats) -> None:
    state[member, index].credit -= spent[member, index]
    refill(state[member, index], openings[index], _INTERVAL)


@scalar
def cost(opening: Opening, person: Person) -> float:
    """The credit that someone takes by passing."""
    if opening.free_speed == ZERO:
        return ONE
    return ONE / max(person.free_speed / opening.free_speed, _MIN_SPEED)


@scalar
def refill(bucket: Bucket, opening: Opening, seconds: float) -> None:
    bucket.credit = min(bucket.credit + bucket.flow * seconds, opening.burst)
