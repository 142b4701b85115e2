"""Service points: multi-server queues, first come first served, with log-normal service times.

With c servers and n people in line, a newcomer's expected wait (s) is the time until server n mod c, in
order of coming free, is free, plus (n div c) mean service times.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.behaviours.minds import (
    PASSING_STREAM,
    SERVICE_STREAM,
    AgentState,
    DecisionClock,
    SiteBehaviour,
    agent_states,
    distance_to,
    duration,
    has_turn,
    is_walking,
    sees,
    set_activity,
    time_to_walk,
    waits_at_goals,
)
from crowdtwin.sim.behaviours.queues import (
    LEEWAY,
    Desk,
    Desks,
    field_at,
    measure_along,
    place_in_line,
    sees_place,
)
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.crowd import NO_GOAL, UNDECIDED, Crowd, Person
from crowdtwin.sim.jit import FAR, ONE, ZERO, dtype_of, f32, kernel, scalar
from crowdtwin.sim.random import uniform
from crowdtwin.sim.settings import DECISION_INTERVAL

# Chosen.
_STANDING = f32(0.5)  # m/s: someone slower who has no goal is taken to be in line
_CALL_TIMEOUT = f32(60)  # s that an idle server waits for the next in line to come in sight
_STEPPING_UP = f32(1.5)  # m from the head of the queue: the service time covers this much of the walk
_MIN_DESK_SEPARATION = f32(6)  # m
_MASK_BITS = 31
_NOBODY = 2**31 - 1


class Queue:
    """A desk's state in one member."""

    issued: int  # tickets
    called: int
    length: int
    lowest: int  # the first ticket still in line
    served: int  # people called so far
    waited: float  # s, by them all
    longest: float


class Customer:
    desk: int
    ticket: int
    since: float
    visited: int  # a bit for each desk, so that its field takes nobody in twice


_QUEUE = dtype_of(Queue)
_CUSTOMER = dtype_of(Customer)


class _QueueStates(NamedTuple):
    """The states that the kernels write, members first."""

    agents: Records
    customers: Records
    queues: Records
    free_at: Floats  # by server
    waits: Floats  # by goal


@dataclass(frozen=True)
class Services(SiteBehaviour):
    """Each figure is [member, service point], in the order of `ids`."""

    ids: tuple[str, ...]
    table: Desks

    def lengths(self, crowd: Crowd) -> NDArray[np.int32]:
        """People in line, without those being served."""
        return self._queue_states(crowd).queues["length"].copy()

    def waits(self, crowd: Crowd) -> Floats:
        """Seconds that someone who joins the queue now can expect to wait."""
        return self._queue_states(crowd).waits[:, self.table.desks["goal"]]

    def record(self, crowd: Crowd) -> tuple[NDArray[np.int32], NDArray[np.float64], Floats]:
        """How many people have been called so far, and their mean and longest wait in seconds."""
        queues = self._queue_states(crowd).queues
        served = queues["served"].copy()
        return served, queues["waited"] / np.maximum(served, 1), queues["longest"].copy()

    def prepare(self, crowd: Crowd) -> None:
        self._queue_states(crowd)

    def choose_goals(self, crowd: Crowd) -> None:
        _serve(
            self.world.routes.walls, self.table, crowd.people, self._queue_states(crowd), self.clock(crowd)
        )

    def _queue_states(self, crowd: Crowd) -> _QueueStates:
        states = crowd.states
        is_new = "queues" not in crowd.states
        if is_new:
            states["own_customers"] = np.zeros(crowd.people.shape, _CUSTOMER)
            states["queues"] = np.zeros((len(crowd.people), len(self.ids)), _QUEUE)
            states["servers"] = np.zeros((len(crowd.people), len(self.table.servers)), np.float32)
        waits = waits_at_goals(crowd, len(self.world.goal_ids))
        queue_states = _QueueStates(
            agent_states(crowd), states["own_customers"], states["queues"], states["servers"], waits
        )
        if is_new and self.ids and (crowd.people["goal"] == NO_GOAL).any():
            self._find_queues(crowd, queue_states)
        return queue_states

    def _find_queues(self, crowd: Crowd, queue_states: _QueueStates) -> None:
        """Take in those who already stand in line, in the order in which they stand."""
        order = np.zeros(crowd.people.shape, np.float32)
        measure_along(self.table, crowd.people, order)
        slots = order.argsort(kind="stable").astype(np.int32)
        clock = self.clock(crowd)
        _join_initial_queues(self.world.routes.walls, self.table, crowd.people, queue_states, slots, clock)


@kernel
def _serve(
    walls: Records, table: Desks, people: Records, queue_states: _QueueStates, clock: DecisionClock
) -> None:
    for member in range(people.shape[0]):
        _reset_counts(queue_states.queues[member])
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            agent: AgentState = queue_states.agents[member, slot]
            if not is_walking(person, clock):
                continue
            if agent.activity == Activity.WALK:
                _choose_queue(
                    walls, table, queue_states, (member, slot), person, clock, has_turn(clock, slot, 1)
                )
            if agent.activity == Activity.QUEUE:
                _stand_in_line(walls, table, queue_states, (member, slot), person, clock, ONE)
        _update_waits(table, queue_states, member, clock)


@kernel
def _join_initial_queues(
    walls: Records,
    table: Desks,
    people: Records,
    queue_states: _QueueStates,
    slots: Integers,
    clock: DecisionClock,
) -> None:
    for member in range(people.shape[0]):
        _reset_counts(queue_states.queues[member])
        for slot in slots[member]:
            person: Person = people[member, slot]
            agent: AgentState = queue_states.agents[member, slot]
            if person.goal == NO_GOAL and agent.activity == Activity.WALK and is_walking(person, clock):
                _choose_queue(walls, table, queue_states, (member, slot), person, clock, True)
                if agent.activity == Activity.QUEUE:
                    unserved = uniform(person.seed, 0, PASSING_STREAM)  # the service began earlier
                    _stand_in_line(walls, table, queue_states, (member, slot), person, clock, unserved)
        _update_waits(table, queue_states, member, clock)


@scalar
def _choose_queue(
    walls: Records,
    table: Desks,
    queue_states: _QueueStates,
    who: tuple[int, int],
    person: Person,
    clock: DecisionClock,
    looks_about: bool,
) -> None:
    """Join the queue that one is bound for, or the strongest field that one has stopped in or is drawn by."""
    agent: AgentState = queue_states.agents[who]
    customer: Customer = queue_states.customers[who]
    queues = queue_states.queues[who[0]]
    own = person.goal - table.desks[0].goal
    is_bound = agent.stage < agent.end_stage and 0 <= own < len(table.desks)
    is_tracked = person.goal == NO_GOAL
    if not (is_bound or (looks_about and _may_be_drawn(table, person, customer))):
        return
    chosen = -1
    strongest = ZERO
    for index in range(own, own + 1) if is_bound else range(len(table.desks)):
        desk: Desk = table.desks[index]
        is_passing = not (is_bound or is_tracked)
        if (is_passing and desk.share == ZERO) or (
            not is_bound and customer.visited >> (index % _MASK_BITS) & 1
        ):
            continue
        length = queues[index].issued - queues[index].called
        strength = field_at(walls, table, desk, length, person, is_tracked)
        if strength > strongest and (
            not is_passing or uniform(person.seed, index + 1, PASSING_STREAM) < desk.share * strength
        ):
            chosen = index
            strongest = strength
    if chosen >= 0:
        _join(table, chosen, queues[chosen], person, agent, customer, clock)


@scalar
def _may_be_drawn(table: Desks, person: Person, customer: Customer) -> bool:
    """Not someone tracked who is walking on, nor someone just served, by the desk next door."""
    if person.goal == NO_GOAL and math.hypot(person.vx, person.vy) > _STANDING:
        return False
    last = table.desks[customer.desk].first_place
    return (
        not customer.visited
        or distance_to(person, table.places[last, 0], table.places[last, 1]) > _MIN_DESK_SEPARATION
    )


@scalar
def _join(
    table: Desks,
    index: int,
    queue: Queue,
    person: Person,
    agent: AgentState,
    customer: Customer,
    clock: DecisionClock,
) -> None:
    customer.desk = index
    customer.ticket = queue.issued
    customer.since = clock.now
    customer.visited |= 1 << (index % _MASK_BITS)
    queue.issued += 1
    if agent.stage == agent.end_stage:
        agent.has_begun = 1
        agent.destination = person.goal
    agent.activity = Activity.QUEUE
    agent.is_detour = person.goal != table.desks[index].goal
    person.goal = table.desks[index].goal
    person.waypoint = UNDECIDED


@scalar
def _stand_in_line(
    walls: Records,
    table: Desks,
    queue_states: _QueueStates,
    who: tuple[int, int],
    person: Person,
    clock: DecisionClock,
    unserved: float,
) -> None:
    """Step up to a free server for the share `unserved` of a service, or else keep one's place."""
    agent: AgentState = queue_states.agents[who]
    customer: Customer = queue_states.customers[who]
    desk: Desk = table.desks[customer.desk]
    queue: Queue = queue_states.queues[who[0], customer.desk]
    free_at = queue_states.free_at[who[0]]
    ahead = customer.ticket - queue.called
    server = _soonest_free(free_at, desk) if ahead == 0 else desk.first_server
    idle = clock.now - max(free_at[server], customer.since) if ahead == 0 else -ONE
    if idle < ZERO or (idle < _CALL_TIMEOUT and not sees_place(walls, table, person, desk.first_place)):
        place, leeway = place_in_line(walls, table, desk, ahead if idle < ZERO else -1, person)
        set_activity(agent, Activity.QUEUE, FAR, table.places[place, 0], table.places[place, 1], leeway)
        queue.length += 1
        queue.lowest = min(queue.lowest, customer.ticket)
        return
    x, y = table.servers[server, 0], table.servers[server, 1]
    if not sees(walls, person, x, y):
        x, y = table.places[desk.first_place, 0], table.places[desk.first_place, 1]
    walk = time_to_walk(person, distance_to(person, x, y) - desk.half_width - desk.spacing - _STEPPING_UP)
    service = unserved * duration(desk.service_time, desk.spread, person.seed, clock.step, SERVICE_STREAM)
    # A server who came free between two decisions has lost no time.
    free_at[server] = clock.now - (idle if idle < f32(2 * DECISION_INTERVAL) else ZERO) + walk + service
    set_activity(agent, Activity.SERVED, free_at[server], x, y, LEEWAY)
    queue.called += 1
    queue.served += 1
    queue.waited += clock.now - customer.since
    queue.longest = max(queue.longest, clock.now - customer.since)


@scalar
def _soonest_free(free_at: Floats, desk: Desk) -> int:
    soonest = desk.first_server
    for server in range(desk.first_server + 1, desk.end_server):
        if free_at[server] < free_at[soonest]:
            soonest = server
    return soonest


@scalar
def _reset_counts(queues: Records) -> None:
    for index in range(len(queues)):
        queues[index].length = 0
        queues[index].lowest = _NOBODY


@scalar
def _update_waits(table: Desks, queue_states: _QueueStates, member: int, clock: DecisionClock) -> None:
    """Pass over the tickets of people who have gone, and work out a newcomer's wait."""
    free_at = queue_states.free_at[member]
    for index in range(len(table.desks)):
        desk: Desk = table.desks[index]
        queue: Queue = queue_states.queues[member, index]
        queue.called = min(queue.lowest, queue.issued)
        rounds, rank = divmod(queue.length, desk.end_server - desk.first_server)
        ready = FAR  # when the server who is `rank`th to come free does so
        for server in range(desk.first_server, desk.end_server):
            no_later = 0
            for other in range(desk.first_server, desk.end_server):
                no_later += free_at[other] <= free_at[server]
            if no_later > rank:
                ready = min(ready, free_at[server])
        queue_states.waits[member, desk.goal] = max(ready - clock.now, ZERO) + rounds * desk.service_time
