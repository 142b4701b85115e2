"""Agent state: the record of what each person is doing, and the clock and helpers that behaviours share."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crowdtwin.base.arrays import Floats, Records
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.crowd import NO_GOAL, WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, HALF, ONE, TINY, ZERO, dtype_of, f32, scalar
from crowdtwin.sim.random import normal
from crowdtwin.sim.routes import distance
from crowdtwin.sim.settings import DECISION_INTERVAL
from crowdtwin.sim.walls import sight
from crowdtwin.sim.world import World

NO_JOURNEY = -1  # AgentState.journey: none at all
ANY_JOURNEY = -2  # AgentState.journey: one that is drawn when they appear
DECISIONS_A_SECOND = round(1 / DECISION_INTERVAL)

# Chosen.
_MIN_SPEED = f32(0.1)  # m/s

# Streams of random numbers
(
    JOURNEY_STREAM, STAY_STREAM, SPOT_STREAM, PAUSE_STREAM, REACTION_STREAM, SERVICE_STREAM, PASSING_STREAM,
    TURNING_STREAM, DWELL_STREAM, MEETING_STREAM, CELL_STREAM,
) = range(100, 111)  # fmt: skip


class AgentState:
    """One record of `agent_states(crowd)`. Times are seconds since the crowd's step 0."""

    activity: int
    until: float  # when the activity ends by itself
    is_detour: int  # the activity is no step of their journey
    gait: int  # the activity whose relaxation the person has been given

    has_begun: int
    delay: float  # s that they stand after appearing
    hesitation: float  # s that are added to their reaction to an alarm
    destination: int  # their goal once the journey is done
    journey: int
    journey_seed: int  # the seed that draws their journey, which companions share
    stage: int  # rows of the table of stages: the one at hand, and the end of their journey
    end_stage: int

    # Where they stand, unless walking or evacuating.
    spot_x: float
    spot_y: float
    leeway: float  # m from the spot that is near enough
    moves_on_at: float


class Gait:
    """Motion in one activity."""

    speed: float  # share of the free speed
    relaxation: float
    view_edge: float  # cosine of half the attention angle


class DecisionClock:
    """The decision at hand. It is a record because numba takes one in faster than a tuple."""

    step: int
    next_step: int  # of the next decision
    decision: int
    now: float  # s
    step_length: float


AGENT_STATE = dtype_of(AgentState)
GAIT = dtype_of(Gait)
_CLOCK = dtype_of(DecisionClock)


def clock_at(step: int, step_length: float) -> DecisionClock:
    interval = round(DECISION_INTERVAL / step_length)
    fields = (step, step + interval, step // interval, step * step_length, step_length)
    clock: DecisionClock = np.array([fields], _CLOCK)[0]
    return clock


_shared_clock = lru_cache(16)(clock_at)  # every pass of a decision reads the same one


@dataclass(frozen=True)
class SiteBehaviour(Behaviour):
    """A behaviour that sees the world under the door states of its simulator."""

    world: World
    step: float  # s

    def in_world(self, world: World) -> Self:
        return replace(self, world=world)

    def clock(self, crowd: Crowd) -> DecisionClock:
        return _shared_clock(crowd.step, self.step)


def agent_states(crowd: Crowd) -> Records:
    """[member, slot]. A caller may set `journey`, `delay` and `hesitation` before someone appears."""
    if "agents" not in crowd.states:
        crowd.states["agents"] = _initial_states(crowd.people)
    return crowd.states["agents"]


def forget(crowd: Crowd, slots: ArrayLike) -> None:
    """Clear slots that have been given to new people. A behaviour's state by slot is named `own_...`."""
    slots = np.asarray(slots, np.intp)
    for name, state in crowd.states.items():
        if name == "agents":
            state[:, slots] = _initial_states(crowd.people[:, slots])
        elif name.startswith("own_"):
            state[:, slots] = 0


def _initial_states(people: Records) -> Records:
    agents = np.zeros(people.shape, AGENT_STATE)
    agents["until"] = FAR
    agents["gait"] = -1
    agents["journey"] = ANY_JOURNEY
    agents["journey_seed"] = people["seed"]
    return agents


def waits_at_goals(crowd: Crowd, goals: int) -> Floats:
    """[member, goal]: seconds that a newcomer would wait there. Service points keep it up to date."""
    if "waits" not in crowd.states:
        crowd.states["waits"] = np.zeros((len(crowd.people), goals), np.float32)
    return crowd.states["waits"]


def activities(crowd: Crowd) -> NDArray[np.int32]:
    """[member, slot]: each person's `Activity`."""
    if "agents" not in crowd.states:
        return np.full(crowd.people.shape, Activity.WALK, np.int32)
    return crowd.states["agents"]["activity"].copy()


@scalar
def set_clock(clock: DecisionClock, decision: int, interval: int) -> None:
    clock.decision = decision
    clock.step = decision * interval
    clock.next_step = (decision + 1) * interval
    clock.now = clock.step * clock.step_length


@scalar
def is_walking(person: Person, clock: DecisionClock) -> bool:
    """Whether someone walks or stands on the floor before the next decision."""
    return person.status == WALKING and person.appears < clock.next_step


@scalar
def is_under_way(person: Person, agent: AgentState, clock: DecisionClock) -> bool:
    """Whether someone is following a route. Those without a goal are their caller's to steer."""
    on_route = (agent.activity == Activity.WALK) | (agent.activity == Activity.EVACUATE)
    return on_route and person.goal != NO_GOAL and is_walking(person, clock)


@scalar
def has_turn(clock: DecisionClock, slot: int, seconds: int) -> bool:
    """True once in so many seconds, for different people at different decisions."""
    return (clock.decision + slot) % (seconds * DECISIONS_A_SECOND) == 0


@scalar
def set_activity(agent: AgentState, activity: int, until: float, x: float, y: float, leeway: float) -> None:
    """Enter a state in which one stands at a spot."""
    agent.activity = activity
    agent.until = until
    agent.moves_on_at = FAR
    agent.spot_x = x
    agent.spot_y = y
    agent.leeway = leeway


@scalar
def distance_to(person: Person, x: float, y: float) -> float:
    """Never quite zero."""
    return distance(person.x, person.y, x, y) + TINY


@scalar
def sees(walls: Records, person: Person, x: float, y: float) -> bool:
    return sight(walls, person.x, person.y, f32(x), f32(y), ZERO) >= ZERO


@scalar
def time_to_walk(person: Person, metres: float) -> float:
    return max(metres, ZERO) / max(person.free_speed, _MIN_SPEED)


@scalar
def duration(mean: float, spread: float, seed: int, step: int, stream: int) -> float:
    """A log-normal time whose standard deviation is `spread` times its mean."""
    variance = math.log(ONE + spread * spread)
    return mean * math.exp(math.sqrt(variance) * normal(seed, step, stream) - HALF * variance)
