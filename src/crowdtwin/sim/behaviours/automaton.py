"""A floor-field cellular automaton: a second motion model, for a quick estimate of an evacuation.

After Burstedde, Klauck, Schadschneider and Zittartz (2001), and Kirchner and Schadschneider (2002). Each
person holds one cell, and steps to a free neighbour with odds exp(k_S S + k_D D): S is the gain towards
the nearest exit, and D the fading trace of those who went before. People move in turn and at their own
speeds, and a cell that was left stays shut for a time gap, which sets the flow in a corridor. Doors and gaps
in walls are metered as in the force model.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Floats, Records
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.behaviours.floor_field import (
    COLUMN_STEPS,
    NONE,
    ROW_STEPS,
    STEP_LENGTHS,
    WIDTH,
    FloorField,
    Lattice,
    cell_in,
    floor_field,
    is_in_sight,
    place_of,
)
from crowdtwin.sim.behaviours.minds import (
    CELL_STREAM,
    AgentState,
    DecisionClock,
    agent_states,
    clock_at,
    distance_to,
    is_walking,
    set_clock,
)
from crowdtwin.sim.behaviours.settings import BehaviourSettings
from crowdtwin.sim.behaviours.state_machine import react_to_alarm
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.behaviours.terrain import SpeedFactors, factor_at
from crowdtwin.sim.crowd import LEFT, UNDECIDED, WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, ONE, ZERO, dtype_of, f32, kernel, on_stack, scalar
from crowdtwin.sim.lifts import Lifts
from crowdtwin.sim.metering import buckets, cost, refill
from crowdtwin.sim.random import uniform
from crowdtwin.sim.settings import DECISION_INTERVAL, ModelSettings
from crowdtwin.sim.stairs import Stairways
from crowdtwin.sim.world import World

_TICK = f32(DECISION_INTERVAL)
_DIRECTIONS = len(STEP_LENGTHS)
# Chosen.
_INERTIA = f32(0.3)  # the gain that standing still is worth, so that the blocked do not shuffle sideways
_NEGLIGIBLE = f32(-4)  # log odds against standing still
_AROUND = 2  # cells to each side in which someone is placed, and over which density is taken


class AutomatonParameters:
    """It begins with the fields of `AutomatonSettings`."""

    static_weight: float
    dynamic_weight: float
    trace_life: float
    time_gap: float
    speed: float  # share of the free speed
    soonest: float  # s of reaction
    latest: float


class Cell:
    free_at: float  # FAR while it is held
    trace: float
    left_at: float  # when the trace was as strong as that


class Occupant:
    cell: int  # plus one, so that a new record holds none
    x: float
    y: float
    credit: float  # m: negative until the last step has been walked


_PARAMETERS, _CELL, _OCCUPANT = map(dtype_of, (AutomatonParameters, Cell, Occupant))


class _Ground(NamedTuple):
    lattice: Lattice
    field: FloorField
    factors: SpeedFactors
    walls: Records
    nodes: Records
    openings: Records


class Automaton:
    """Takes over a crowd from a `Simulator`, or hands it back, at any step. Stairs and lifts work alike."""

    def __init__(
        self,
        world: World,
        settings: ModelSettings,
        behaviours: BehaviourSettings,
        *,
        lattice: Lattice,
        factors: SpeedFactors,
        speed: float,
    ) -> None:
        self.world = world
        self.settings = settings
        routes = world.routes
        rule = behaviours.automaton
        self._ground = _Ground(
            lattice, floor_field(lattice, routes), factors, routes.walls, routes.nodes, world.openings
        )
        reaction = behaviours.evacuation.reaction_range
        self._rule = np.array([(*astuple(rule), speed, *reaction)], _PARAMETERS)[0]
        kinds = ((Stairways, world.links.stairways), (Lifts, world.links.cars))
        self._rides: list[Behaviour] = [kind(world, settings) for kind, drawn in kinds if len(drawn)]

    def advance(self, crowd: Crowd, steps: int, *, threads: int = 1) -> None:
        """Run on by `steps` of the force model's steps, in place. Threads take whole members."""
        agent_states(crowd)
        buckets(crowd, self.world)
        members = len(crowd.people)
        if "cells" not in crowd.states:
            crowd.states["cells"] = np.zeros((members, len(self._ground.lattice.centres)), _CELL)
            crowd.states["occupants"] = np.zeros(crowd.people.shape, _OCCUPANT)
        for ride in self._rides:
            ride.prepare(crowd)
        size = -(-members // threads)
        end = crowd.step + steps
        first, *others = [crowd.members(start, start + size) for start in range(0, members, size)]
        with ThreadPoolExecutor(threads) as pool:
            running = [pool.submit(self._run, part, end) for part in others]
            self._run(first, end)
            for part in running:
                part.result()
        crowd.step = end

    def _run(self, crowd: Crowd, end: int) -> None:
        states = (
            crowd.states["agents"],
            crowd.states["cells"],
            crowd.states["occupants"],
            crowd.states["buckets"],
        )
        interval = self.settings.steps_per_decision
        ticks = range(-(-crowd.step // interval) * interval, end, interval)
        at_once = 1 if self._rides else max(len(ticks), 1)
        for step in ticks[::at_once]:
            crowd.step = step
            for ride in self._rides:
                ride.choose_goals(crowd)
            clock = clock_at(step, self.settings.step)
            _tick(self._ground, self._rule, crowd.people, states, clock, at_once)
        if ticks:
            _measure_density(self._ground.lattice, crowd.people, crowd.states["cells"])


@kernel
def _tick(
    ground: _Ground,
    rule: AutomatonParameters,
    people: Records,
    states: tuple[Records, Records, Records, Records],
    clock: DecisionClock,
    ticks: int,
) -> None:
    (agents, cells, occupants, credits) = states
    slots = people.shape[1]
    first = clock.decision
    interval = clock.next_step - clock.step
    for member in range(people.shape[0]):
        for decision in range(first, first + ticks):
            set_clock(clock, decision, interval)
            for index in range(len(ground.openings)):
                refill(credits[member, index], ground.openings[index], _TICK)
            for turn in range(slots):
                slot = turn if decision % 2 else slots - 1 - turn  # so that no slot always goes first
                who = (member, slot)
                _take_turn(
                    ground,
                    rule,
                    cells[member],
                    credits[member],
                    people[who],
                    agents[who],
                    occupants[who],
                    clock,
                )


@scalar
def _take_turn(
    ground: _Ground,
    rule: AutomatonParameters,
    cells: Records,
    credits: Records,
    person: Person,
    agent: AgentState,
    occupant: Occupant,
    clock: DecisionClock,
) -> None:
    is_here = is_walking(person, clock)
    person.in_porch = 0
    if occupant.cell and not (is_here and person.x == occupant.x and person.y == occupant.y):
        _leave(rule, cells, occupant, clock)  # a ride or another model has moved them
    if not is_here:
        return
    react_to_alarm(person, agent, clock, (rule.soonest, rule.latest))
    if not occupant.cell:
        _occupy_nearest(ground, cells, person, occupant)
    if occupant.cell and agent.activity == Activity.EVACUATE:
        _walk(ground, rule, cells, credits, person, occupant, clock)
    else:
        person.vx = person.vy = person.desired_speed = ZERO


@scalar
def _occupy_nearest(ground: _Ground, cells: Records, person: Person, occupant: Occupant) -> None:
    """Take the nearest free cell in sight, or wait for one."""
    lattice = ground.lattice
    best = NONE
    nearest = FAR
    own_row, own_column = place_of(person.x, person.y)
    for row in range(own_row - _AROUND, own_row + _AROUND + 1):
        for column in range(own_column - _AROUND, own_column + _AROUND + 1):
            cell = cell_in(lattice, row, column)
            if cell != NONE and cells[cell].free_at < FAR:
                away = distance_to(person, lattice.centres[cell, 0], lattice.centres[cell, 1])
                if away < nearest and is_in_sight(lattice, ground.walls, person.x, person.y, cell):
                    best = cell
                    nearest = away
    if best != NONE:
        _enter(lattice, cells, person, occupant, best)
        occupant.credit = -nearest


@scalar
def _walk(
    ground: _Ground,
    rule: AutomatonParameters,
    cells: Records,
    credits: Records,
    person: Person,
    occupant: Occupant,
    clock: DecisionClock,
) -> None:
    here = occupant.cell - 1
    speed = person.free_speed * rule.speed * factor_at(ground.factors, person.x, person.y)
    occupant.credit = min(occupant.credit, ZERO) + speed * _TICK
    if occupant.credit <= ZERO:
        return
    person.vx = person.vy = ZERO
    person.desired_speed = speed
    landing = ground.field.landings[here]
    if ground.field.remaining[here] == ZERO:
        if _is_let_through(ground, credits, ground.lattice.exits[here], person):
            person.status = LEFT
            person.goal = ground.lattice.exits[here]
            _leave(rule, cells, occupant, clock)
    elif landing != NONE:
        person.waypoint = landing
        person.target = ground.nodes[landing].goal
    elif ground.field.remaining[here] < FAR:
        direction = _choose(ground.field, rule, cells, here, person.seed, clock)
        if direction != NONE and _is_let_through(
            ground, credits, ground.field.openings[here, direction], person
        ):
            _leave(rule, cells, occupant, clock)
            _enter(ground.lattice, cells, person, occupant, ground.field.neighbours[here, direction])
            length = STEP_LENGTHS[direction]
            person.heading_x = COLUMN_STEPS[direction] * WIDTH / length
            person.heading_y = ROW_STEPS[direction] * WIDTH / length
            person.vx, person.vy = speed * person.heading_x, speed * person.heading_y
            occupant.credit -= length


@scalar
def _is_let_through(ground: _Ground, credits: Records, opening: int, person: Person) -> bool:
    """Take the credit for passing an opening, if it has any."""
    if opening == NONE:
        return True
    if credits[opening].credit <= ZERO:
        return False
    credits[opening].credit -= cost(ground.openings[opening], person)
    return True


@scalar
def _choose(
    field: FloorField, rule: AutomatonParameters, cells: Records, here: int, seed: int, clock: DecisionClock
) -> int:
    """The direction of the next step, or NONE. S is taken for each m walked, or diagonals would win."""
    odds: Floats = on_stack(_DIRECTIONS, np.float32)
    total = ONE  # the odds of standing still
    for direction in range(_DIRECTIONS):
        cell = field.neighbours[here, direction]
        odds[direction] = ZERO
        if cell == NONE:
            continue
        gain = min((field.remaining[here] - field.remaining[cell]) / STEP_LENGTHS[direction], ONE)
        pull = rule.static_weight * (gain - _INERTIA)
        if pull + rule.dynamic_weight > _NEGLIGIBLE and cells[cell].free_at <= clock.now:
            trace = _trace(rule, cells[cell], clock)
            odds[direction] = math.exp(pull + rule.dynamic_weight * trace / (ONE + trace))
            total += odds[direction]
    if total == ONE:
        return NONE
    left = uniform(seed, clock.step, CELL_STREAM) * total
    for direction in range(_DIRECTIONS):
        left -= odds[direction]
        if left < ZERO:
            return direction
    return NONE


@scalar
def _trace(rule: AutomatonParameters, cell: Cell, clock: DecisionClock) -> float:
    return cell.trace * math.exp((cell.left_at - clock.now) / rule.trace_life) if cell.trace else ZERO


@scalar
def _enter(lattice: Lattice, cells: Records, person: Person, occupant: Occupant, cell: int) -> None:
    occupant.cell = cell + 1
    cells[cell].free_at = FAR
    person.x = occupant.x = lattice.centres[cell, 0]
    person.y = occupant.y = lattice.centres[cell, 1]
    person.waypoint = UNDECIDED
    person.wall_slack = ZERO


@scalar
def _leave(rule: AutomatonParameters, cells: Records, occupant: Occupant, clock: DecisionClock) -> None:
    cell: Cell = cells[occupant.cell - 1]
    # Spreading the gap over a tick keeps its mean from being rounded to one.
    cell.free_at = clock.now + rule.time_gap - _TICK * uniform(occupant.cell, clock.step, CELL_STREAM)
    cell.trace = _trace(rule, cell, clock) + ONE
    cell.left_at = clock.now
    occupant.cell = 0


@kernel
def _measure_density(lattice: Lattice, people: Records, cells: Records) -> None:
    area = (f32(2 * _AROUND + 1) * WIDTH) ** 2
    for member in range(people.shape[0]):
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            person.density = ZERO
            if person.status == WALKING:
                (own_row, own_column) = place_of(person.x, person.y)
                held = 0
                for row in range(own_row - _AROUND, own_row + _AROUND + 1):
                    for column in range(own_column - _AROUND, own_column + _AROUND + 1):
                        cell = cell_in(lattice, row, column)
                        held += cell != NONE and cells[member, cell].free_at == FAR
                person.density = max(held - 1, 0) / area
