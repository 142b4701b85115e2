"""Service points: a field that takes people into a queue, first come first served, and its figures.

A queue's places run back from the desk, which is place 0. Those for whom it has no place gather round
the last one, so a point that is drawn without a line has a crowd and no file.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.behaviours.minds import (
    PASSING_STREAM,
    SERVICE_STREAM,
    Clock,
    Mind,
    clock_of,
    distance_to,
    duration,
    has_turn,
    is_walking,
    minds_of,
    take_up,
    time_to_walk,
    waits_at_goals,
)
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.chance import uniform
from crowdtwin.sim.crowd import NO_GOAL, UNDECIDED, Crowd, Person
from crowdtwin.sim.jit import FAR, HALF, ONE, ZERO, Floats, Integers, Records, dtype_of, f32, kernel, scalar
from crowdtwin.sim.settings import DECISION_INTERVAL
from crowdtwin.sim.walls import sight
from crowdtwin.sim.world import World

_STANDING = f32(0.5)  # m/s: someone slower who has no goal is taken to be in line
_LEEWAY = f32(0.1)  # m from a place
_STEPPING_UP = f32(1.5)  # m from the head of the queue: the service time covers this much of the walk
_MASK_BITS = 31
_NOBODY = 2**31 - 1


class Desk:
    goal: int
    first_server: int
    end_server: int
    first_place: int
    end_place: int
    service_time: float
    spread: float
    spacing: float
    reach: float
    share: float
    half_width: float  # m of its row of servers
    length: float  # m from the desk to the furthest place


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


DESK, _QUEUE, _CUSTOMER = dtype_of(Desk), dtype_of(Queue), dtype_of(Customer)


class Desks(NamedTuple):
    desks: Records  # their goals are consecutive
    places: Floats  # [place, axis]
    servers: Floats  # [server, axis]


class _Ledger(NamedTuple):
    """The states that the kernels write, members first."""

    minds: Records
    customers: Records
    queues: Records
    free_at: Floats  # by server
    waits: Floats  # by goal


@dataclass(frozen=True)
class Services(Behaviour):
    """Each figure is [member, service point], in the order of `ids`."""

    ids: tuple[str, ...]
    table: Desks
    world: World
    step: float

    def in_world(self, world: World) -> Self:
        return replace(self, world=world)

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
        clock = clock_of(crowd, self.step)
        _serve(self.world.routes.walls, self.table, crowd.people, self._ledger(crowd), clock)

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
        _measure_along(self.table, crowd.people, order)
        slots, clock = order.argsort(kind="stable").astype(np.int32), clock_of(crowd, self.step)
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
                _feel_fields(walls, table, ledger, member, slot, person, clock, has_turn(clock, slot, 1))
            if mind.activity == Activity.QUEUE:
                _stand_in_line(table, ledger, member, slot, person, clock, ONE)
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
                _feel_fields(walls, table, ledger, member, slot, person, clock, True)
                if mind.activity == Activity.QUEUE:
                    unserved = uniform(person.seed, 0, PASSING_STREAM)  # it began before we looked
                    _stand_in_line(table, ledger, member, slot, person, clock, unserved)
        _close_count(table, ledger, member, clock)


@kernel
def _measure_along(table: Desks, people: Records, order: Floats) -> None:
    """How far back each person stands in the queue that is nearest to them."""
    for member in range(people.shape[0]):
        for slot in range(people.shape[1]):
            least = FAR
            for desk in table.desks:
                if _is_about(table, desk, people[member, slot], _crowd_radius(desk, people.shape[1])):
                    place, gap = _nearest_place(table, desk, people[member, slot], _NOBODY)
                    if gap < least:
                        least = gap
                        is_last = place == desk.end_place - 1
                        order[member, slot] = (place - desk.first_place) + (gap if is_last else ZERO)


@scalar
def _feel_fields(
    walls: Records,
    table: Desks,
    ledger: _Ledger,
    member: int,
    slot: int,
    person: Person,
    clock: Clock,
    looks_about: bool,
) -> None:
    """Join the queue that one is bound for, or the strongest field that one has stopped in or is drawn by."""
    mind: Mind = ledger.minds[member, slot]
    customer: Customer = ledger.customers[member, slot]
    own = person.goal - table.desks[0].goal
    is_bound = mind.stage < mind.end_stage and 0 <= own < len(table.desks)
    is_tracked = person.goal == NO_GOAL
    if not (is_bound or looks_about) or (is_tracked and math.hypot(person.vx, person.vy) > _STANDING):
        return
    chosen, strongest = -1, ZERO
    for index in range(own, own + 1) if is_bound else range(len(table.desks)):
        desk: Desk = table.desks[index]
        needed = ZERO
        if not is_bound and customer.visited >> (index % _MASK_BITS) & 1:
            continue
        if not (is_bound or is_tracked):
            if desk.share == ZERO:
                continue
            needed = uniform(person.seed, index + 1, PASSING_STREAM) / desk.share
        strength = _field(walls, table, desk, ledger.queues[member, index], person, is_tracked)
        if strength > max(needed, strongest):
            chosen, strongest = index, strength
    if chosen >= 0:
        queue: Queue = ledger.queues[member, chosen]
        customer.desk, customer.ticket, customer.since = chosen, queue.issued, clock.now
        customer.visited |= 1 << (chosen % _MASK_BITS)
        queue.issued += 1
        if not is_bound and mind.stage == mind.end_stage:
            mind.has_begun, mind.destination = 1, person.goal
        mind.activity, mind.is_detour = Activity.QUEUE, not is_bound
        person.goal, person.waypoint = table.desks[chosen].goal, UNDECIDED


@scalar
def _field(walls: Records, table: Desks, desk: Desk, queue: Queue, person: Person, whole_line: bool) -> float:
    """1 at the queue, falling to 0 at its reach. It grows with the queue, and no wall lets it through."""
    last = queue.issued - queue.called + 1  # the place that a newcomer would take
    radius = _crowd_radius(desk, last)
    if not _is_about(table, desk, person, radius):
        return ZERO
    place, gap = _nearest_place(table, desk, person, _NOBODY if whole_line else last)
    out = max(gap - (radius if place == desk.end_place - 1 else ZERO), ZERO) / desk.reach
    x, y = table.places[place, 0], table.places[place, 1]
    return ONE - out * out if out < ONE and sight(walls, person.x, person.y, x, y, ZERO) >= ZERO else ZERO


@scalar
def _is_about(table: Desks, desk: Desk, person: Person, radius: float) -> bool:
    x, y = table.places[desk.first_place, 0], table.places[desk.first_place, 1]
    return bool(max(abs(x - person.x), abs(y - person.y)) < desk.length + radius + desk.reach)


@scalar
def _nearest_place(table: Desks, desk: Desk, person: Person, last: int) -> tuple[int, float]:
    nearest, least = 0, FAR
    for place in range(desk.first_place, min(desk.first_place + last + 1, desk.end_place)):
        gap = distance_to(person, table.places[place, 0], table.places[place, 1])
        if gap < least:
            nearest, least = place, gap
    return nearest, least


@scalar
def _crowd_radius(desk: Desk, place: int) -> float:
    """Of the half disc that those beyond the last place fill, up to the holder of `place`."""
    places = desk.end_place - desk.first_place
    if place < places:
        return _LEEWAY
    ring = desk.spacing * (HALF + math.sqrt(f32(2 / math.pi) * f32(place - places + 1)))
    return ring + (desk.half_width if places == 1 else ZERO)


@scalar
def _stand_in_line(
    table: Desks, ledger: _Ledger, member: int, slot: int, person: Person, clock: Clock, unserved: float
) -> None:
    """Step up to a free server for the share `unserved` of a service, or else keep one's place."""
    mind: Mind = ledger.minds[member, slot]
    customer: Customer = ledger.customers[member, slot]
    desk: Desk = table.desks[customer.desk]
    queue: Queue = ledger.queues[member, customer.desk]
    free_at, ahead = ledger.free_at[member], customer.ticket - queue.called
    server = _soonest_free(free_at, desk) if ahead == 0 else -1
    if server < 0 or free_at[server] > clock.now:
        place = min(desk.first_place + ahead + 1, desk.end_place - 1)
        x, y = table.places[place, 0], table.places[place, 1]
        take_up(mind, Activity.QUEUE, FAR, x, y, _crowd_radius(desk, ahead + 1))
        queue.length += 1
        queue.lowest = min(queue.lowest, customer.ticket)
        return
    x, y = table.servers[server, 0], table.servers[server, 1]
    walk = time_to_walk(person, distance_to(person, x, y) - desk.half_width - desk.spacing - _STEPPING_UP)
    service = unserved * duration(desk.service_time, desk.spread, person.seed, clock.step, SERVICE_STREAM)
    # A server who came free between two decisions has lost no time.
    start = free_at[server] if free_at[server] > clock.now - f32(2 * DECISION_INTERVAL) else clock.now
    free_at[server] = start + walk + service
    take_up(mind, Activity.SERVED, free_at[server], x, y, _LEEWAY)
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
