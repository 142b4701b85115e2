"""The low level of detail of a forecast: someone in a quiet, open place feels no forces for a leg of 2 s.

They are put where they will be at its end, and `appear` there only then, so the simulator passes over them.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Integers, Records
from crowdtwin.sim.backends import Backend
from crowdtwin.sim.crowd import IN_SIGHT, NO_GOAL, WALKING, Crowd, Person
from crowdtwin.sim.jit import ZERO, f32, kernel, scalar
from crowdtwin.sim.routes import Routes, distance, nearest_at_node, nearest_in_goal
from crowdtwin.sim.simulator import Simulator
from crowdtwin.sim.steering import is_routed
from crowdtwin.sim.walls import sight
from crowdtwin.twin.forecast.agents.path_following import REFERENCES, lead_of
from crowdtwin.twin.forecast.agents.reference import REFERENCE, Reference, advance_reference

# All chosen.
_LEG = 2.0  # s
_SQUARE = f32(4)  # m
_MAX_QUIET_COUNT = 6  # people in a square: under 0.43 per m², which is Fruin's level B or better
_CLEARANCE = f32(1)  # m from every corner, so that a gate or a narrow passage can still hold people up
_MAX_LEG_LENGTH = f32(3.5)  # m in a leg: the metrics would take a longer one for a change of storey
_FREE_FLOW_SHARE = f32(0.8)  # of their free speed
_MAX_LAG = f32(1)  # m that someone may have fallen behind their reference


class _Leg(NamedTuple):
    first: int  # step
    end: int
    step_seconds: float
    lead: float  # s that a reference is ahead


class LowDetailSimulator(Simulator):
    """For a crowd with references, on a site with no behaviour that could act on them during a leg."""

    def __init__(self, simulator: Simulator, samples: Records) -> None:
        super().__init__(simulator.world, simulator.settings, simulator.behaviours)
        self._samples = samples

    def advance(self, crowd: Crowd, steps: int, *, threads: int = 1, backend: Backend | None = None) -> None:
        simulate = partial(super().advance, crowd, threads=threads, backend=backend)
        if self.uses_gpu(crowd, backend):  # stepping everyone on the GPU costs less than a copy at each leg
            simulate(steps)
            return
        model = self.settings
        plane = self.world.plane
        end = crowd.step + steps
        squares = np.zeros((int(plane.height / _SQUARE) + 1, int(plane.width / _SQUARE) + 1), np.int32)
        simulate(min(-crowd.step % model.steps_per_decision, steps))
        while crowd.step < end:
            length = min(round(_LEG / model.step), end - crowd.step)
            if length % model.steps_per_decision == 0 and length * model.step >= lead_of(model):
                leg = _Leg(crowd.step, crowd.step + length, f32(model.step), f32(lead_of(model)))
                references = crowd.states[REFERENCES]
                trial = np.zeros(1, REFERENCE)
                _extrapolate(crowd.people, references, self._samples, self.world.routes, leg, squares, trial)
            simulate(length)


@kernel
def _extrapolate(
    people: Records,
    references: Records,
    samples: Records,
    routes: Routes,
    leg: _Leg,
    squares: Integers,
    trial: Records,
) -> None:
    for member in range(people.shape[0]):
        _count(people[member], leg, squares)
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            if not (_walks(person, leg) and _is_quiet(squares, person.x, person.y)):
                continue
            trial[0] = references[member, slot]
            if person.goal == NO_GOAL:
                is_allowed, x, y = _along_reference(person, trial[0], samples, routes.walls, leg)
            else:
                is_allowed, x, y = _along_route(person, routes, leg)
            if is_allowed and _is_quiet(squares, x, y) and _is_open(routes.walls, person, x, y):
                seconds = f32(leg.end - leg.first) * leg.step_seconds
                person.vx, person.vy = (x - person.x) / seconds, (y - person.y) / seconds
                person.x, person.y = x, y
                person.wall_slack = ZERO
                person.appears = leg.end
                references[member, slot] = trial[0]


@scalar
def _walks(person: Person, leg: _Leg) -> bool:
    return person.status == WALKING and person.appears <= leg.first


@scalar
def _square_of(squares: Integers, x: float, y: float) -> tuple[int, int]:
    rows, columns = squares.shape
    return min(max(int(y / _SQUARE), 0), rows - 1), min(max(int(x / _SQUARE), 0), columns - 1)


@scalar
def _count(people: Records, leg: _Leg, squares: Integers) -> None:
    for row in range(squares.shape[0]):
        for column in range(squares.shape[1]):
            squares[row, column] = 0
    for slot in range(len(people)):
        if _walks(people[slot], leg):
            squares[_square_of(squares, people[slot].x, people[slot].y)] += 1


@scalar
def _is_quiet(squares: Integers, x: float, y: float) -> bool:
    return bool(squares[_square_of(squares, x, y)] <= _MAX_QUIET_COUNT)


@scalar
def _is_open(walls: Records, person: Person, x: float, y: float) -> bool:
    is_walk = distance(person.x, person.y, x, y) < _MAX_LEG_LENGTH
    return is_walk and sight(walls, person.x, person.y, x, y, _CLEARANCE) >= _CLEARANCE


@scalar
def _along_reference(
    person: Person, reference: Reference, samples: Records, walls: Records, leg: _Leg
) -> tuple[bool, float, float]:
    """Advance a reference. Returns whether its follower has nothing to act on, and where they get to."""
    behind = (
        distance(person.x, person.y, reference.x, reference.y)
        - math.hypot(reference.vx, reference.vy) * leg.lead
    )
    advance_reference(reference, samples, f32(leg.end - leg.first) * leg.step_seconds - leg.lead)
    x, y = reference.x, reference.y
    advance_reference(reference, samples, leg.lead)
    leads = f32(leg.end) * leg.step_seconds < reference.leads_until and reference.ended == ZERO
    is_plain = (
        leads and not (reference.leapt or reference.held or reference.is_boarding) and behind < _MAX_LAG
    )
    return is_plain and sight(walls, x, y, reference.x, reference.y, ZERO) >= ZERO, x, y


@scalar
def _along_route(person: Person, routes: Routes, leg: _Leg) -> tuple[bool, float, float]:
    """Whether someone walks freely and stays short of their waypoint, and where they get to."""
    if not (is_routed(routes, person) and (person.waypoint >= 0 or person.waypoint == IN_SIGHT)):
        return False, ZERO, ZERO
    if person.waypoint == IN_SIGHT:
        x, y = nearest_in_goal(routes.goals[person.target], routes.edges, person.x, person.y)
    else:
        x, y = nearest_at_node(routes.nodes[person.waypoint], person.x, person.y)
    away = distance(person.x, person.y, x, y) + f32(1e-3)
    speed = (person.vx * (x - person.x) + person.vy * (y - person.y)) / away
    way = speed * f32(leg.end - leg.first) * leg.step_seconds
    is_allowed = speed > _FREE_FLOW_SHARE * person.free_speed and way + _CLEARANCE < away
    return is_allowed, person.x + (x - person.x) * way / away, person.y + (y - person.y) * way / away
