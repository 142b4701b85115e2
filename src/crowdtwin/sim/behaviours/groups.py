"""Groups: people joined in a weighted social graph keep one pace and an elastic spacing, and meet up."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from crowdtwin.sim.behaviour import portable
from crowdtwin.sim.behaviours.base import Situated
from crowdtwin.sim.behaviours.machine import approach
from crowdtwin.sim.behaviours.minds import (
    MEETING_STREAM,
    Clock,
    Mind,
    distance_to,
    is_under_way,
    minds_of,
)
from crowdtwin.sim.behaviours.settings import GroupSettings
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.chance import uniform
from crowdtwin.sim.crowd import NO_GOAL, NO_WAY, RIDING, WALKING, Crowd, Person, set_desired_velocity
from crowdtwin.sim.jit import FAR, HALF, ONE, TINY, ZERO, Records, dtype_of, f32, scalar
from crowdtwin.sim.processor import each
from crowdtwin.sim.routes import Routes
from crowdtwin.sim.wayfinding import route_length

_STIFFNESS = f32(0.6)  # m/s for each m by which ties are stretched
_MOST_PULL = HALF  # share of the pace: a tie never turns anyone back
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


class Bond:
    """The fields of `GroupSettings` that the kernel reads."""

    near: float
    far: float
    pace: float
    soonest: float
    latest: float


_GROUP, _COMPANION, _TIE, _BOND = map(dtype_of, (Group, Companion, Tie, Bond))


@dataclass(frozen=True)
class Groups(Situated):
    settings: GroupSettings

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        states, routes, clock = crowd.states, self.world.routes, self.clock(crowd)
        if "groups" in states:
            arrays = (crowd.people, states["minds"], states["companions"], states["ties"])
            crowd.processor.each(_keep_company, states["groups"], routes, self._bond, arrays, clock)

    @cached_property
    def _bond(self) -> Bond:
        settings = self.settings
        bond: Bond = np.array([(*settings.spacing, settings.pace, *settings.reconsider)], _BOND)[0]
        return bond


def form_groups(crowd: Crowd, edges: Iterable[tuple[int, int, float]]) -> None:
    """Tie pairs of slots together, with weights up to 1. Each connected part of the graph is a group.

    It replaces any earlier graph. The members of a group should share a goal, and will draw one journey.
    """
    minds, (members, slots) = minds_of(crowd), crowd.people.shape
    strongest = {(min(a, b), max(a, b)): w for a, b, w in sorted(edges, key=itemgetter(2)) if a != b}
    one, other = np.array(list(strongest), np.int32).reshape(-1, 2).T
    graph = csr_array((list(strongest.values()), (one, other)), shape=(slots, slots))
    graph = graph + graph.T.tocsr()
    labels = connected_components(graph, directed=False)[1]
    tied = np.flatnonzero(np.diff(graph.indptr))
    tied = tied[labels[tied].argsort(kind="stable")]
    _, firsts, sizes = np.unique(labels[tied], return_index=True, return_counts=True)

    groups = np.zeros((members, len(firsts)), _GROUP)
    groups["first"], groups["end"], groups["meeting_goal"] = firsts, firsts + sizes, _NO_MEETING
    companions = np.zeros((members, len(tied)), _COMPANION)
    companions["slot"] = tied
    companions["first_tie"], companions["end_tie"] = graph.indptr[tied], graph.indptr[tied + 1]
    ties = np.zeros((members, graph.nnz), _TIE)
    ties["slot"], ties["weight"] = graph.indices, graph.data
    crowd.states.update(groups=groups, companions=companions, ties=ties)
    minds["lot"][:, tied] = minds["lot"][:, tied[firsts].repeat(sizes)]


@each
def _keep_company(
    groups: Records,
    member: int,
    index: int,
    routes: Routes,
    bond: Bond,
    arrays: tuple[Records, Records, Records, Records],
    clock: Clock,
) -> None:
    group: Group = groups[member, index]
    people, minds, ties = arrays[0][member], arrays[1][member], arrays[3][member]
    company = arrays[2][member, group.first : group.end]
    count, total_speed = 0, ZERO
    for companion in company:
        if _is_along(people[companion.slot], clock):
            count, total_speed = count + 1, total_speed + people[companion.slot].free_speed
    if count < 2:
        return
    gathered = bond.far * math.sqrt(HALF * f32(count))  # m round the meeting point
    _reconsider(routes, bond, group, company, people, minds, gathered, clock)
    for companion in company:
        person: Person = people[companion.slot]
        if not is_under_way(person, minds[companion.slot], clock):
            continue
        person.desired_speed *= bond.pace * total_speed / (f32(count) * person.free_speed + TINY)
        if person.goal == group.meeting_goal:
            x, y = group.meeting_x, group.meeting_y
            approach(routes.walls, person, x, y, HALF * gathered, person.desired_speed)
        else:
            own_ties = ties[companion.first_tie : companion.end_tie]
            _feel_ties(bond, person, own_ties, people, minds, clock)


@scalar
def _is_along(person: Person, clock: Clock) -> bool:
    """Whether the others have reason to wait for someone."""
    is_present = (person.status == WALKING or person.status == RIDING) and person.appears <= clock.step
    return is_present and person.goal != NO_GOAL and person.waypoint != NO_WAY


@scalar
def _reconsider(
    routes: Routes,
    bond: Bond,
    group: Group,
    company: Records,
    people: Records,
    minds: Records,
    gathered: float,
    clock: Clock,
) -> None:
    """A group that has come apart meets where its foremost member is, so nobody ever walks back."""
    if clock.now >= group.reconsiders_at:
        draw = uniform(people[company[0].slot].seed, clock.step, MEETING_STREAM)
        group.reconsiders_at = clock.now + bond.soonest + draw * (bond.latest - bond.soonest)
        group.meeting_goal = _NO_MEETING
        foremost = _foremost(routes, company, people, minds, clock)
        if foremost >= 0:
            leader: Person = people[foremost]
            group.meeting_x, group.meeting_y = leader.x, leader.y
            if _straggle(group, company, people, clock) > gathered + gathered:
                group.meeting_goal = leader.goal
    elif group.meeting_goal != _NO_MEETING and _straggle(group, company, people, clock) < gathered:
        group.meeting_goal = _NO_MEETING


@scalar
def _foremost(routes: Routes, company: Records, people: Records, minds: Records, clock: Clock) -> int:
    """The slot of the walker who is furthest on, or -1. Evacuees do not stop to meet."""
    foremost, latest_stage, shortest = -1, -1, FAR
    for companion in company:
        person: Person = people[companion.slot]
        mind: Mind = minds[companion.slot]
        if mind.activity == Activity.WALK and person.status == WALKING and _is_along(person, clock):
            left = route_length(routes, person.goal, person.x, person.y)
            if mind.stage > latest_stage or (mind.stage == latest_stage and left < shortest):
                foremost, latest_stage, shortest = companion.slot, mind.stage, left
    return foremost


@scalar
def _straggle(group: Group, company: Records, people: Records, clock: Clock) -> float:
    furthest = ZERO
    for companion in company:
        if _is_along(people[companion.slot], clock):
            furthest = max(furthest, distance_to(people[companion.slot], group.meeting_x, group.meeting_y))
    return furthest


@scalar
def _feel_ties(
    bond: Bond, person: Person, ties: Records, people: Records, minds: Records, clock: Clock
) -> None:
    """Each tie is a spring, which is shorter and stiffer the stronger the tie."""
    pull_x = pull_y = weights = ZERO
    for tie in ties:
        other: Person = people[tie.slot]
        distance = distance_to(person, other.x, other.y)
        if distance < _TIE_REACH and is_under_way(other, minds[tie.slot], clock):
            stretch = tie.weight * (ONE - (bond.far + tie.weight * (bond.near - bond.far)) / distance)
            pull_x, pull_y = pull_x + stretch * (other.x - person.x), pull_y + stretch * (other.y - person.y)
            weights += tie.weight
    speed, pull = person.desired_speed, math.sqrt(pull_x * pull_x + pull_y * pull_y + TINY)
    if speed > ZERO:
        gain = min(_STIFFNESS / max(weights, ONE), _MOST_PULL * speed / pull)
        set_desired_velocity(
            person, speed * person.heading_x + gain * pull_x, speed * person.heading_y + gain * pull_y
        )
