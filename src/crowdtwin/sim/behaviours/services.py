"""Service points: who joins which queue, first come first served, and the waiting time."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.sim.behaviours.base import Situated
from crowdtwin.sim.behaviours.minds import (
    PASSING_STREAM,
    SERVICE_STREAM,
    Clock,
    Mind,
    distance_to,
    duration,
    has_turn,
    is_walking,
    minds_of,
    sees,
    take_up,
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
from crowdtwin.sim.chance import uniform
from crowdtwin.sim.crowd import NO_GOAL, UNDECIDED, Crowd, Person
from crowdtwin.sim.jit import FAR, ONE, ZERO, Floats, Integers, Records, dtype_of, f32, kernel, scalar
from crowdtwin.sim.settings import DECISION_INTERVAL

_STANDING = f32(0.5)  # m/s: someone slower who has no goal is taken to be in line
_PATIENCE = f32(60)  # s that an idle server waits for the next in line to come in sight
_STEPPING_UP = f32(1.5)  # m from the head of the queue: the service time covers this much of the walk
_NEXT_DOOR = f32(6)  # m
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


_QUEUE, _CUSTOMER = dtype_of(Queue), dtype_of(Customer)


class _Ledger(NamedTuple):
    """The states that the kernels write, members first."""

    minds: Records
    customers: Records
    queues: Records
    free_at: Floats  # by server
    waits: Floats  # by goal


@dataclass(frozen=True)
class Services(Situated):
    """Each figure is [member, service point], in the order of `ids`."""

    ids: tuple[str, ...]
    table: Desks

    def lengths(self, crowd: Crowd) -> NDArray[np.int32]:
        """People in line, without those being served."""
        return self._ledger(crowd).queues["length"].copy()

    def waits(self, crowd: Crowd) -> Floats:
        """Seconds that someone who joins the queue now can expect to wait."""
        return self._ledger(crowd).waits[:, self.table.desks["goal"]]

    def record(self, crowd: Crowd) -> tuple[NDArray[np.int32], NDArray[np.float64], Floats]:
        """How many people have been called so far, and their mean and longest wait in seconds."""
        queues = self._ledger(crowd).queues
        served = queues["served"].copy()
        return served, queues["waited"] / np.maximum(served, 1), queues["longest"].copy()

    def prepare(self, crowd: Crowd) -> None:
        self._ledger(crowd)

    def choose_goals(self, crowd: Crowd) -> None:
        _serve(self.world.routes.walls, self.table, crowd.people, self._ledger(crowd), self.clock(crowd))

    def _ledger(self, crowd: Crowd) -> _Ledger:
        states, is_new = crowd.states, "queues" not in crowd.states
        if is_new:
            states["own_customers"] = np.zeros(crowd.people.shape, _CUSTOMER)
            states["queues"] = np.zeros((len(crowd.people), len(self.ids)), _QUEUE)
            states["servers"] = np.zeros((len(crowd.people), len(self.table.servers)), np.float32)
        waits = waits_at_goals(crowd, len(self.world.goal_ids))
        ledger = _Ledger(minds_of(crowd), states["own_customers"], states["queues"], states["servers"], waits)
        if is_new and self.ids and (crowd.people["goal"] == NO_GOAL).any():
            self._find_queues(crowd, ledger)
        return ledger

    def _find_queues(self, crowd: Crowd, ledger: _Ledger) -> None:
        """Take in those who already stand in line, in the order in which they stand."""
        order = np.zeros(crowd.people.shape, np.float32)
        measure_along(self.table, crowd.people, order)
        slots, clock = order.argsort(kind="stable").astype(np.int32), self.clock(crowd)
        _enlist(self.world.routes.walls, self.table, crowd.people, ledger, slots, clock)


@kernel
def _serve(walls: Records, table: Desks, people: Records, ledger: _Ledger, clock: Clock) -> None:
    for member in range(people.shape[0]):
        _open_count(ledger.queues[member])
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            mind: Mind = ledger.minds[member, slot]
            if not is_walking(person, clock):
                continue
            if mind.activity == Activity.WALK:
                _feel_fields(walls, table, ledger, (member, slot), person, clock, has_turn(clock, slot, 1))
            if mind.activity == Activity.QUEUE:
                _stand_in_line(walls, table, ledger, (member, slot), person, clock, ONE)
        _close_count(table, ledger, member, clock)


@kernel
def _enlist(
    walls: Records, table: Desks, people: Records, ledger: _Ledger, slots: Integers, clock: Clock
) -> None:
    for member in range(people.shape[0]):
        _open_count(ledger.queues[member])
        for slot in slots[member]:
            person: Person = people[member, slot]
            mind: Mind = ledger.minds[member, slot]
            if person.goal == NO_GOAL and mind.activity == Activity.WALK and is_walking(person, clock):
                _feel_fields(walls, table, ledger, (member, slot), person, clock, True)
                if mind.activity == Activity.QUEUE:
                    unserved = uniform(person.seed, 0, PASSING_STREAM)  # it began before we looked
                    _stand_in_line(walls, table, ledger, (member, slot), person, clock, unserved)
        _close_count(table, ledger, member, clock)


@scalar
def _feel_fields(
    walls: Records,
    table: Desks,
    ledger: _Ledger,
    who: tuple[int, int],
    person: Person,
    clock: Clock,
    looks_about: bool,
) -> None:
    """Join the queue that one is bound for, or the strongest field that one has stopped in or is drawn by."""
    mind: Mind = ledger.minds[who]
    customer: Customer = ledger.customers[who]
    queues, own = ledger.queues[who[0]], person.goal - table.desks[0].goal
    is_bound = mind.stage < mind.end_stage and 0 <= own < len(table.desks)
    is_tracked = person.goal == NO_GOAL
    if not (is_bound or (looks_about and _may_be_drawn(table, person, customer))):
        return
    chosen, strongest = -1, ZERO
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
            chosen, strongest = index, strength
    if chosen >= 0:
        _join(table, chosen, queues[chosen], person, mind, customer, clock)


@scalar
def _may_be_drawn(table: Desks, person: Person, customer: Customer) -> bool:
    """Not someone tracked who is walking on, nor someone just served, by the desk next door."""
    if person.goal == NO_GOAL and math.hypot(person.vx, person.vy) > _STANDING:
        return False
    last = table.desks[customer.desk].first_place
    return (
        not customer.visited or distance_to(person, table.places[last, 0], table.places[last, 1]) > _NEXT_DOOR
    )


@scalar
def _join(
    table: Desks, index: int, queue: Queue, person: Person, mind: Mind, customer: Customer, clock: Clock
) -> None:
    customer.desk, customer.ticket, customer.since = index, queue.issued, clock.now
    customer.visited |= 1 << (index % _MASK_BITS)
    queue.issued += 1
    if mind.stage == mind.end_stage:
        mind.has_begun, mind.destination = 1, person.goal
    mind.activity, mind.is_detour = Activity.QUEUE, person.goal != table.desks[index].goal
    person.goal, person.waypoint = table.desks[index].goal, UNDECIDED


@scalar
def _stand_in_line(
    walls: Records,
    table: Desks,
    ledger: _Ledger,
    who: tuple[int, int],
    person: Person,
    clock: Clock,
    unserved: float,
) -> None:
    """Step up to a free server for the share `unserved` of a service, or else keep one's place."""
    mind: Mind = ledger.minds[who]
    customer: Customer = ledger.customers[who]
    desk: Desk = table.desks[customer.desk]
    queue: Queue = ledger.queues[who[0], customer.desk]
    free_at, ahead = ledger.free_at[who[0]], customer.ticket - queue.called
    server = _soonest_free(free_at, desk) if ahead == 0 else desk.first_server
    idle = clock.now - max(free_at[server], customer.since) if ahead == 0 else -ONE
    if idle < ZERO or (idle < _PATIENCE and not sees_place(walls, table, person, desk.first_place)):
        place, leeway = place_in_line(walls, table, desk, ahead if idle < ZERO else -1, person)
        take_up(mind, Activity.QUEUE, FAR, table.places[place, 0], table.places[place, 1], leeway)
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
    take_up(mind, Activity.SERVED, free_at[server], x, y, LEEWAY)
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
def _open_count(queues: Records) -> None:
    for index in range(len(queues)):
        queues[index].length, queues[index].lowest = 0, _NOBODY


@scalar
def _close_count(table: Desks, ledger: _Ledger, member: int, clock: Clock) -> None:
    """Pass over the tickets of people who have gone, and work out a newcomer's wait."""
    free_at = ledger.free_at[member]
    for index in range(len(table.desks)):
        desk: Desk = table.desks[index]
        queue: Queue = ledger.queues[member, index]
        queue.called = min(queue.lowest, queue.issued)
        rounds, rank = divmod(queue.length, desk.end_server - desk.first_server)
        ready = FAR  # when the server who is `rank`th to come free does so
        for server in range(desk.first_server, desk.end_server):
            no_later = 0
            for other in range(desk.first_server, desk.end_server):
                no_later += free_at[other] <= free_at[server]
            if no_later > rank:
                ready = min(ready, free_at[server])
        ledger.waits[member, desk.goal] = max(ready - clock.now, ZERO) + rounds * desk.service_time
