"""The shape of a queue, and the influence field round it.

A queue's places run back from the desk, which is place 0. Those for whom it has no place gather round
the last one, so a service point that is drawn without a line has a crowd and no file.
"""

import math
from typing import NamedTuple

from crowdtwin.base.arrays import Floats, Records
from crowdtwin.sim.behaviours.minds import distance_to, sees
from crowdtwin.sim.crowd import Person
from crowdtwin.sim.jit import FAR, HALF, ONE, ZERO, dtype_of, f32, kernel, scalar

# Chosen.
LEEWAY = f32(0.1)  # m from a place

_STRIDE = 2  # places ahead that someone aims at, who follows the line round a bend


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
    is_fenced: int  # so that the queue is joined at its far end


DESK = dtype_of(Desk)


class Desks(NamedTuple):
    desks: Records  # their goals are consecutive
    places: Floats  # [place, axis]
    servers: Floats  # [server, axis]


@scalar
def field_at(
    walls: Records, table: Desks, desk: Desk, length: int, person: Person, is_tracked: bool
) -> float:
    """1 at a queue of `length` people, falling to 0 at its reach. No wall lets it through.

    Someone tracked may stand anywhere along the line, as real people keep their own spacing.
    """
    radius = _crowd_radius(desk, length + 1)
    if not _is_near_queue(table, desk, person, radius):
        return ZERO
    first, end = desk.first_place, desk.end_place
    if desk.is_fenced and not is_tracked:
        first = end - 1
    elif not is_tracked:
        end = min(first + length + 2, end)
    place, gap = _nearest_place(table, first, end, person)
    out = max(gap - (radius if place == desk.end_place - 1 else ZERO), ZERO) / desk.reach
    return ONE - out * out if out < ONE and sees_place(walls, table, person, place) else ZERO


@scalar
def place_in_line(walls: Records, table: Desks, desk: Desk, ahead: int, person: Person) -> tuple[int, float]:
    """The place to make for with so many people ahead, and how near is near enough."""
    own = min(desk.first_place + ahead + 1, desk.end_place - 1)
    if not desk.is_fenced or sees_place(walls, table, person, own):
        return own, _crowd_radius(desk, ahead + 1)
    nearest = _nearest_place(table, desk.first_place, desk.end_place, person)[0]
    onwards = 1 if own > nearest else -1
    for stride in range(min(_STRIDE, abs(own - nearest)), 0, -1):
        if sees_place(walls, table, person, nearest + stride * onwards):
            return nearest + stride * onwards, ZERO
    return nearest, ZERO


@scalar
def sees_place(walls: Records, table: Desks, person: Person, place: int) -> bool:
    return sees(walls, person, table.places[place, 0], table.places[place, 1])


@kernel
def measure_along(table: Desks, people: Records, order: Floats) -> None:
    """How far back each person stands in the queue that is nearest to them."""
    for member in range(people.shape[0]):
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            least = FAR
            for desk in table.desks:
                if _is_near_queue(table, desk, person, _crowd_radius(desk, people.shape[1])):
                    place, gap = _nearest_place(table, desk.first_place, desk.end_place, person)
                    if gap < least:
                        least = gap
                        beyond = gap if place == desk.end_place - 1 else ZERO
                        order[member, slot] = place - desk.first_place + beyond


@scalar
def _is_near_queue(table: Desks, desk: Desk, person: Person, radius: float) -> bool:
    x, y = table.places[desk.first_place, 0], table.places[desk.first_place, 1]
    return bool(max(abs(x - person.x), abs(y - person.y)) < desk.length + radius + desk.reach)


@scalar
def _nearest_place(table: Desks, first: int, end: int, person: Person) -> tuple[int, float]:
    nearest = 0
    least = FAR
    for place in range(first, end):
        gap = distance_to(person, table.places[place, 0], table.places[place, 1])
        if gap < least:
            nearest = place
            least = gap
    return nearest, least


@scalar
def _crowd_radius(desk: Desk, place: int) -> float:
    """Of the half disc that those beyond the last place fill, up to the holder of `place`."""
    places = desk.end_place - desk.first_place
    if place < places:
        return LEEWAY
    ring = desk.spacing * (HALF + math.sqrt(f32(2 / math.pi) * f32(place - places + 1)))
    return ring + (desk.half_width if places == 1 else ZERO)
