"""Groups: people joined in a weighted social graph keep one pace and an elastic spacing, and meet up.

Members walk at `pace` times their mean free speed. A tie of weight w is a spring on the desired velocity,
of rest length far + w (near − far) metres and stiffness w × _STIFFNESS.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from crowdtwin.base.arrays import Records
from crowdtwin.sim.behaviour import portable
from crowdtwin.sim.behaviours.minds import (
    MEETING_STREAM,
    AgentState,
    DecisionClock,
    SiteBehaviour,
    agent_states,
    distance_to,
    is_under_way,
)
from crowdtwin.sim.behaviours.settings import GroupSettings
from crowdtwin.sim.behaviours.state_machine import approach
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.crowd import NO_GOAL, NO_WAY, RIDING, WALKING, Crowd, Person, set_desired_velocity
from crowdtwin.sim.jit import FAR, HALF, ONE, TINY, ZERO, dtype_of, f32, scalar
from crowdtwin.sim.processor import each
from crowdtwin.sim.random import uniform
from crowdtwin.sim.routes import Routes
from crowdtwin.sim.wayfinding import route_length

# Chosen.
_STIFFNESS = f32(0.6)  # m/s for each m by which ties are stretched
_MAX_PULL = HALF  # share of the pace: a tie never turns anyone back
_TIE_REACH = f32(8)  # m
_NO_MEETING = NO_GOAL


class Group:
    first: int  # rows of the companions
    end: int
    reconsiders_at: float
    meeting_goal: int  # those bound for it wait at the meeting point
    meeting_x: float
    meeting_y: float


class Companion:
    slot: int
    first_tie: int
    end_tie: int


class Tie:
    slot: int
    weight: float


class GroupParameters:
    """The fields of `GroupSettings` that the kernel reads."""

    near: float
    far: float
    pace: float
    soonest: float
    latest: float


_GROUP, _COMPANION, _TIE, _PARAMETERS = map(dtype_of, (Group, Companion, Tie, GroupParameters))


@dataclass(frozen=True)
class Groups(SiteBehaviour):
    settings: GroupSettings

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        states = crowd.states
        routes = self.world.routes
        clock = self.clock(crowd)
        if "groups" in states:
            arrays = (crowd.people, states["agents"], states["companions"], states["ties"])
            crowd.processor.each(_move_group, states["groups"], routes, self._parameters, arrays, clock)

    @cached_property
    def _parameters(self) -> GroupParameters:
        settings = self.settings
        parameters: GroupParameters = np.array(
            [(*settings.spacing, settings.pace, *settings.reconsider)], _PARAMETERS
        )[0]
        return parameters


def form_groups(crowd: Crowd, edges: Iterable[tuple[int, int, float]]) -> None:
    """Tie pairs of slots together, with weights up to 1. Each connected part of the graph is a group.

    It replaces any earlier graph. The members of a group should share a goal, and will draw one journey.
    """
    agents = agent_states(crowd)
    (members, slots) = crowd.people.shape
    strongest = {(min(a, b), max(a, b)): w for a, b, w in sorted(edges, key=itemgetter(2)) if a != b}
    one, other = np.array(list(strongest), np.int32).reshape(-1, 2).T
    graph = csr_array((list(strongest.values()), (one, other)), shape=(slots, slots))
    graph = graph + graph.T.tocsr()
    labels = connected_components(graph, directed=False)[1]
    tied = np.flatnonzero(np.diff(graph.indptr))
    tied = tied[labels[tied].argsort(kind="stable")]
    _, firsts, sizes = np.unique(labels[tied], return_index=True, return_counts=True)

    groups = np.zeros((members, len(firsts)), _GROUP)
    groups["first"] = firsts
    groups["end"] = firsts + sizes
    groups["meeting_goal"] = _NO_MEETING
    companions = np.zeros((members, len(tied)), _COMPANION)
    companions["slot"] = tied
    companions["first_tie"], companions["end_tie"] = graph.indptr[tied], graph.indptr[tied + 1]
    ties = np.zeros((members, graph.nnz), _TIE)
    ties["slot"] = graph.indices
    ties["weight"] = graph.data
    crowd.states.update(groups=groups, companions=companions, ties=ties)
    agents["journey_seed"][:, tied] = agents["journey_seed"][:, tied[firsts].repeat(sizes)]


@each
def _move_group(
    groups: Records,
    member: int,
    index: int,
    routes: Routes,
    parameters: GroupParameters,
    arrays: tuple[Records, Records, Records, Records],
    clock: DecisionClock,
) -> None:
    group: Group = groups[member, index]
    people = arrays[0][member]
    agents = arrays[1][member]
    ties = arrays[3][member]
    company = arrays[2][member, group.first : group.end]
    count = 0
    total_speed = ZERO
    for companion in company:
        if _is_with_group(people[companion.slot], clock):
            count = count + 1
            total_speed = total_speed + people[companion.slot].free_speed
    if count < 2:
        return
    gathered = parameters.far * math.sqrt(HALF * f32(count))  # m round the meeting point
    _reconsider(routes, parameters, group, company, people, agents, gathered, clock)
    for companion in company:
        person: Person = people[companion.slot]
        if not is_under_way(person, agents[companion.slot], clock):
            continue
        person.desired_speed *= parameters.pace * total_speed / (f32(count) * person.free_speed + TINY)
        if person.goal == group.meeting_goal:
            x, y = group.meeting_x, group.meeting_y
            approach(routes.walls, person, x, y, HALF * gathered, person.desired_speed)
        else:
            own_ties = ties[companion.first_tie : companion.end_tie]
            _apply_ties(parameters, person, own_ties, people, agents, clock)


@scalar
def _is_with_group(person: Person, clock: DecisionClock) -> bool:
    """Whether the others have reason to wait for someone."""
    is_present = (person.status == WALKING or person.status == RIDING) and person.appears <= clock.step
    return is_present and person.goal != NO_GOAL and person.waypoint != NO_WAY


@scalar
def _reconsider(
    routes: Routes,
    parameters: GroupParameters,
    group: Group,
    company: Records,
    people: Records,
    agents: Records,
    gathered: float,
    clock: DecisionClock,
) -> None:
    """A group that has come apart meets where its foremost member is, so nobody ever walks back."""
    if clock.now >= group.reconsiders_at:
        draw = uniform(people[company[0].slot].seed, clock.step, MEETING_STREAM)
        group.reconsiders_at = (
            clock.now + parameters.soonest + draw * (parameters.latest - parameters.soonest)
        )
        group.meeting_goal = _NO_MEETING
        foremost = _foremost(routes, company, people, agents, clock)
        if foremost >= 0:
            leader: Person = people[foremost]
            group.meeting_x, group.meeting_y = leader.x, leader.y
            if _max_lag(group, company, people, clock) > gathered + gathered:
                group.meeting_goal = leader.goal
    elif group.meeting_goal != _NO_MEETING and _max_lag(group, company, people, clock) < gathered:
        group.meeting_goal = _NO_MEETING


@scalar
def _foremost(
    routes: Routes, company: Records, people: Records, agents: Records, clock: DecisionClock
) -> int:
    """The slot of the walker who is furthest on, or -1. Evacuees do not stop to meet."""
    foremost = -1
    latest_stage = -1
    shortest = FAR
    for companion in company:
        person: Person = people[companion.slot]
        agent: AgentState = agents[companion.slot]
        if agent.activity == Activity.WALK and person.status == WALKING and _is_with_group(person, clock):
            left = route_length(routes, person.goal, person.x, person.y)
            if agent.stage > latest_stage or (agent.stage == latest_stage and left < shortest):
                foremost = companion.slot
                latest_stage = agent.stage
                shortest = left
    return foremost


@scalar
def _max_lag(group: Group, company: Records, people: Records, clock: DecisionClock) -> float:
    furthest = ZERO
    for companion in company:
        if _is_with_group(people[companion.slot], clock):
            furthest = max(furthest, distance_to(people[companion.slot], group.meeting_x, group.meeting_y))
    return furthest


@scalar
def _apply_ties(
    parameters: GroupParameters,
    person: Person,
    ties: Records,
    people: Records,
    agents: Records,
    clock: DecisionClock,
) -> None:
    """Each tie is a spring, which is shorter and stiffer the stronger the tie."""
    pull_x = pull_y = weights = ZERO
    for tie in ties:
        other: Person = people[tie.slot]
        distance = distance_to(person, other.x, other.y)
        if distance < _TIE_REACH and is_under_way(other, agents[tie.slot], clock):
            stretch = tie.weight * (
                ONE - (parameters.far + tie.weight * (parameters.near - parameters.far)) / distance
            )
            pull_x, pull_y = pull_x + stretch * (other.x - person.x), pull_y + stretch * (other.y - person.y)
            weights += tie.weight
    speed = person.desired_speed
    pull = math.sqrt(pull_x * pull_x + pull_y * pull_y + TINY)
    if speed > ZERO:
        gain = min(_STIFFNESS / max(weights, ONE), _MAX_PULL * speed / pull)
        set_desired_velocity(
            person, speed * person.heading_x + gain * pull_x, speed * person.heading_y + gain * pull_y
        )
