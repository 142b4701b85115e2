"""Run each lift's car: it sweeps up and down, and stops wherever someone wants to get on or off."""

from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Records
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.crowd import RIDING, Crowd, Person
from crowdtwin.sim.jit import ZERO, dtype_of, f32, kernel, scalar
from crowdtwin.sim.links import NO_RIDE, Car, get_off, get_on, ride_wanted
from crowdtwin.sim.routes import Node, Routes
from crowdtwin.sim.settings import DECISION_INTERVAL, ModelSettings
from crowdtwin.sim.world import World

# The constants of this module are chosen.
_REACH = f32(1.5)  # m from the door, from which someone calls the car and gets in
_TRANSFER = f32(1)  # s for one person to get in or out
_IN_THE_CAR = -1  # Person.lane


class CarState:
    """Where a car is, or is going."""

    stop: int
    goes_down: int
    busy: float  # s until its doors are next free


CAR_STATE = dtype_of(CarState)


@dataclass(frozen=True)
class Lifts(Behaviour):
    world: World
    settings: ModelSettings

    def prepare(self, crowd: Crowd) -> None:
        shape = (len(crowd.people), len(self.world.links.cars))
        if "lifts" not in crowd.states or crowd.states["lifts"].shape != shape:
            crowd.states["lifts"] = np.zeros(shape, CAR_STATE)

    def choose_goals(self, crowd: Crowd) -> None:
        _run_cars(self.world.links.cars, self.world.routes, crowd.people, crowd.states["lifts"], crowd.step)


@kernel
def _run_cars(cars: Records, routes: Routes, people: Records, states: Records, step: int) -> None:
    for member in range(len(people)):
        for index in range(len(cars)):
            state: CarState = states[member, index]
            state.busy = max(state.busy - f32(DECISION_INTERVAL), ZERO)
            if state.busy < f32(DECISION_INTERVAL / 2):
                if _transfer(cars[index], state, routes, people[member], step):
                    state.busy = _TRANSFER
                else:
                    _move_on(cars[index], state, routes, people[member], step)


@scalar
def _serves(car: Car, person: Person) -> bool:
    return car.node <= person.waypoint < car.node + car.stops


@scalar
def _transfer(car: Car, state: CarState, routes: Routes, people: Records, step: int) -> bool:
    """Let one person out, or else one in. Everyone in the car is shown at its door."""
    here = car.node + state.stop
    load = 0
    next_in = -1
    destination = NO_RIDE
    door: Node = routes.nodes[here]
    for slot in range(len(people)):
        person: Person = people[slot]
        if person.status == RIDING and _serves(car, person):
            person.x = door.x
            person.y = door.y
            load = load + 1
            if person.waypoint == here:
                get_off(person, door.x, door.y)
                return True
        elif person.waypoint == here and destination == NO_RIDE:
            next_in = slot
            destination = ride_wanted(routes, person, step, _REACH)
    if destination == NO_RIDE or load >= car.capacity:
        return False
    get_on(people[next_in], destination, _IN_THE_CAR)
    return True


@scalar
def _move_on(car: Car, state: CarState, routes: Routes, people: Records, step: int) -> None:
    """Go to the nearest stop that is wanted in the present direction, or else turn round."""
    above = below = car.stops
    for slot in range(len(people)):
        person: Person = people[slot]
        if _serves(car, person) and (
            person.status == RIDING or ride_wanted(routes, person, step, _REACH) != NO_RIDE
        ):
            rise = person.waypoint - car.node - state.stop
            above, below = min(above, rise) if rise > 0 else above, min(below, -rise) if rise < 0 else below
    if min(above, below) < car.stops:
        state.goes_down = below < car.stops and (state.goes_down != 0 or above == car.stops)
        state.stop += -below if state.goes_down else above
        state.busy = car.door_time + car.travel_time * f32(below if state.goes_down else above)
