"""What each person is doing and has in mind: the record that the behaviours share."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.chance import normal
from crowdtwin.sim.crowd import NO_GOAL, WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, HALF, ONE, TINY, ZERO, Floats, Records, dtype_of, f32, scalar
from crowdtwin.sim.routes import distance
from crowdtwin.sim.settings import DECISION_INTERVAL
from crowdtwin.sim.walls import sight

NO_JOURNEY, ANY_JOURNEY = -1, -2  # Mind.journey: none at all, or one drawn when they appear
DECISIONS_A_SECOND = round(1 / DECISION_INTERVAL)

_SLOWEST = f32(0.1)  # m/s

# Streams of random numbers
(
    JOURNEY_STREAM, STAY_STREAM, SPOT_STREAM, PAUSE_STREAM, REACTION_STREAM, SERVICE_STREAM, PASSING_STREAM,
    TURNING_STREAM, DWELL_STREAM, MEETING_STREAM, CELL_STREAM,
) = range(100, 111)  # fmt: skip


class Mind:
    """One record of `minds_of(crowd)`. Times are seconds since the crowd's step 0."""

    activity: int
    until: float  # when the activity ends by itself
    is_detour: int  # the activity is no step of their journey
    gait: int  # the activity whose relaxation the person has been given

    has_begun: int
    delay: float  # s that they stand after appearing
    destination: int  # their goal once the journey is done
    journey: int
    lot: int  # the seed that draws their journey, which companions share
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


class Clock:
    """The decision at hand. It is a record because numba takes one in faster than a tuple."""

    step: int
    next_step: int  # of the next decision
    decision: int
    now: float  # s
    step_length: float


MIND, GAIT = dtype_of(Mind), dtype_of(Gait)
_CLOCK = dtype_of(Clock)


def clock_at(step: int, step_length: float) -> Clock:
    interval = round(DECISION_INTERVAL / step_length)
    fields = (step, step + interval, step // interval, step * step_length, step_length)
    clock: Clock = np.array([fields], _CLOCK)[0]
    return clock


def minds_of(crowd: Crowd) -> Records:
    """[member, slot]. A caller may set `journey` and `delay` before someone appears."""
    if "minds" not in crowd.states:
        crowd.states["minds"] = _fresh_minds(crowd.people)
    return crowd.states["minds"]


def forget(crowd: Crowd, slots: ArrayLike) -> None:
    """Clear slots that have been given to new people. A behaviour's state by slot is named `own_...`."""
    slots = np.asarray(slots, np.intp)
    for name, state in crowd.states.items():
        if name == "minds":
            state[:, slots] = _fresh_minds(crowd.people[:, slots])
        elif name.startswith("own_"):
            state[:, slots] = 0


def _fresh_minds(people: Records) -> Records:
    minds = np.zeros(people.shape, MIND)
    minds["until"], minds["gait"], minds["journey"], minds["lot"] = FAR, -1, ANY_JOURNEY, people["seed"]
    return minds


def waits_at_goals(crowd: Crowd, goals: int) -> Floats:
    """[member, goal]: seconds that a newcomer would wait there. Service points keep it up to date."""
    if "waits" not in crowd.states:
        crowd.states["waits"] = np.zeros((len(crowd.people), goals), np.float32)
    return crowd.states["waits"]


def activities(crowd: Crowd) -> NDArray[np.int32]:
    """[member, slot]: each person's `Activity`."""
    if "minds" not in crowd.states:
        return np.full(crowd.people.shape, Activity.WALK, np.int32)
    return crowd.states["minds"]["activity"].copy()


@scalar
def set_clock(clock: Clock, decision: int, interval: int) -> None:
    clock.decision, clock.step, clock.next_step = decision, decision * interval, (decision + 1) * interval
    clock.now = clock.step * clock.step_length


@scalar
def is_walking(person: Person, clock: Clock) -> bool:
    """Whether someone walks or stands on the floor before the next decision."""
    return person.status == WALKING and person.appears < clock.next_step


@scalar
def is_under_way(person: Person, mind: Mind, clock: Clock) -> bool:
    """Whether someone is following a route. Those without a goal are their caller's to steer."""
    on_route = (mind.activity == Activity.WALK) | (mind.activity == Activity.EVACUATE)
    return on_route and person.goal != NO_GOAL and is_walking(person, clock)


@scalar
def has_turn(clock: Clock, slot: int, seconds: int) -> bool:
    """True once in so many seconds, for different people at different decisions."""
    return (clock.decision + slot) % (seconds * DECISIONS_A_SECOND) == 0


@scalar
def take_up(mind: Mind, activity: int, until: float, x: float, y: float, leeway: float) -> None:
    """Enter a state in which one stands at a spot."""
    mind.activity, mind.until, mind.moves_on_at = activity, until, FAR
    mind.spot_x, mind.spot_y, mind.leeway = x, y, leeway


@scalar
def distance_to(person: Person, x: float, y: float) -> float:
    """Never quite zero."""
    return distance(person.x, person.y, x, y) + TINY


@scalar
def sees(walls: Records, person: Person, x: float, y: float) -> bool:
    return sight(walls, person.x, person.y, f32(x), f32(y), ZERO) >= ZERO


@scalar
def time_to_walk(person: Person, metres: float) -> float:
    return max(metres, ZERO) / max(person.free_speed, _SLOWEST)


@scalar
def duration(mean: float, spread: float, seed: int, step: int, stream: int) -> float:
    """A log-normal time whose standard deviation is `spread` times its mean."""
    variance = math.log(ONE + spread * spread)
    return mean * math.exp(math.sqrt(variance) * normal(seed, step, stream) - HALF * variance)
