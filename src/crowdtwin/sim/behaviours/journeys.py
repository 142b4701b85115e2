"""Journeys: which one a person takes, and where each of its stages leads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.behaviours.minds import ANY_JOURNEY, JOURNEY_STREAM, NO_JOURNEY, AgentState, time_to_walk
from crowdtwin.sim.crowd import NO_GOAL, Person
from crowdtwin.sim.jit import FAR, ONE, ZERO, dtype_of, f32, scalar
from crowdtwin.sim.random import uniform
from crowdtwin.sim.routes import Routes, encloses
from crowdtwin.sim.wayfinding import route_length

# Chosen.
_SWITCHING_COST = f32(3)  # s that another place must save before someone switches to it


class Journey:
    first_stage: int
    end_stage: int
    share: float
    first_edge: int  # the outline round its entrances; none if it starts anywhere
    end_edge: int


class JourneyStage:
    activity: int  # on arrival: WALK goes straight on, and QUEUE is up to the service point
    first_option: int
    end_option: int
    seconds: float
    spread: float


JOURNEY = dtype_of(Journey)
STAGE = dtype_of(JourneyStage)


class Journeys(NamedTuple):
    journeys: Records
    edges: Records
    suits: NDArray[np.bool_]  # [journey, goal], with a last column for any exit
    stages: Records
    options: Integers  # goals
    spots: Floats  # [spot, axis]: places to stand
    first_spots: Integers  # by goal, and one more


@scalar
def start_journey(table: Journeys, person: Person, agent: AgentState) -> None:
    if person.goal == NO_GOAL:
        agent.journey = NO_JOURNEY
    elif agent.journey == ANY_JOURNEY:
        agent.journey = _draw(table, person, agent.journey_seed)
    if agent.journey != NO_JOURNEY:
        journey: Journey = table.journeys[agent.journey]
        agent.stage = journey.first_stage
        agent.end_stage = journey.end_stage


@scalar
def quickest_option(
    table: Journeys, routes: Routes, waits: Floats, person: Person, stage: JourneyStage
) -> int:
    """The place of a stage at which the walk and the wait are shortest together."""
    best = table.options[stage.first_option]
    least = FAR
    if stage.end_option - stage.first_option > 1:
        for goal in table.options[stage.first_option : stage.end_option]:
            length = route_length(routes, goal, person.x, person.y)
            seconds = (
                time_to_walk(person, length)
                + waits[goal]
                - (_SWITCHING_COST if goal == person.goal else ZERO)
            )
            if length < FAR and seconds < least:
                best = goal
                least = seconds
    return int(best)


@scalar
def _draw(table: Journeys, person: Person, journey_seed: int) -> int:
    """Shares that add up to more than 1 are scaled down."""
    total = ZERO
    for index in range(len(table.journeys)):
        total += _share(table, index, person)
    left = uniform(journey_seed, 0, JOURNEY_STREAM) * max(total, ONE)
    for index in range(len(table.journeys)):
        left -= _share(table, index, person)
        if left < ZERO:
            return index
    return NO_JOURNEY


@scalar
def _share(table: Journeys, index: int, person: Person) -> float:
    journey: Journey = table.journeys[index]
    first, end = journey.first_edge, journey.end_edge
    starts_here = first == end or encloses(table.edges, first, end, person.x, person.y)
    return journey.share if starts_here and table.suits[index, max(person.goal, -1)] else ZERO
