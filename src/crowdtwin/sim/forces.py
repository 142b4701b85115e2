"""The force law, once, as branch-free scalar functions. Forces are per unit of mass.

It is the social force model of Helbing and Molnár (1995). Repulsion acts on where two people will
pass closest (after Zanlungo, Ikeda and Kanda, 2011), and the desired speed keeps a time gap to the
person ahead (Tordeux, Chraibi and Seyfried, 2016), so the forces can stay soft at a long step.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from crowdtwin.sim.crowd import Person
from crowdtwin.sim.jit import HALF, ONE, TINY, ZERO, dtype_of, f32, scalar
from crowdtwin.sim.settings import ModelSettings

PAIR_REACH = f32(1.6)  # m between centres, past which two people ignore each other
WALL_REACH = f32(0.7)  # m from centre to wall
OPEN_WAY = f32(100)  # m: the headway of someone with nobody in the way

_DENSITY_NORM = f32(2 / (math.pi * PAIR_REACH**2))  # makes the kernel 1 - (d / reach)² integrate to 1
_STEADY = f32(0.01)  # (m/s)²: slower relative motion foretells nothing


class Law:
    """The fields of `ModelSettings` that kernels read."""

    step: float
    time_gap: float
    creep_speed: float
    sway: float
    repulsion: float
    repulsion_range: float
    anticipation: float
    rear_weight: float
    keep_right: float
    wall_repulsion: float
    wall_range: float
    wall_view: float


class Body(NamedTuple):
    """What the pair law reads of a person."""

    x: float
    y: float
    vx: float
    vy: float
    radius: float
    heading_x: float
    heading_y: float


def law_of(settings: ModelSettings) -> Law:
    layout = dtype_of(Law)
    return cast("Law", np.array([tuple(getattr(settings, name) for name in layout.names or ())], layout)[0])


@scalar
def decay(gap: float) -> float:
    """Close to exp(-gap), but a polynomial: it vectorises, and ends at a gap of 8."""
    base = max(ONE - gap * f32(0.125), ZERO)
    base *= base
    base *= base
    return base * base


@scalar
def pair_effect(
    law: Law, person: Body, other: Body, dx: float, dy: float
) -> tuple[float, float, float, float, float, float]:
    """What `other` does to `person`, who is (dx, dy) from them: push x, y, shift x, y, headway, density.

    Beyond PAIR_REACH the headway is OPEN_WAY and all else is exactly zero, which masked lanes rely on.
    """
    touching = person.radius + other.radius
    squared = dx * dx + dy * dy + TINY
    inverse = ONE / math.sqrt(squared)
    gap = squared * inverse - touching
    nearness = max(ONE - squared * (ONE / (PAIR_REACH * PAIR_REACH)), ZERO)

    dvx, dvy = person.vx - other.vx, person.vy - other.vy
    closest_in = -(dx * dvx + dy * dvy) / (dvx * dvx + dvy * dvy + _STEADY)
    closest_in = min(max(closest_in, ZERO), law.anticipation)
    bias = law.keep_right * closest_in
    pass_x, pass_y = dx + dvx * closest_in + dvy * bias, dy + dvy * closest_in - dvx * bias
    pass_squared = pass_x * pass_x + pass_y * pass_y + TINY
    pass_inverse = ONE / math.sqrt(pass_squared)
    pass_gap = max(pass_squared * pass_inverse - touching, ZERO)

    ahead = -(dx * person.heading_x + dy * person.heading_y)
    attention = law.rear_weight + (ONE - law.rear_weight) * HALF * (ONE + ahead * inverse)
    push = law.repulsion * attention * nearness * decay(pass_gap / law.repulsion_range) * pass_inverse

    shift = HALF * max(-gap, ZERO) * inverse
    in_the_way = (ahead > ZERO) & (squared - ahead * ahead < touching * touching) & (nearness > ZERO)
    headway = gap if in_the_way else OPEN_WAY
    return push * pass_x, push * pass_y, shift * dx, shift * dy, headway, nearness * _DENSITY_NORM


@scalar
def wall_force(law: Law, person: Person, distance: float, away_x: float, away_y: float) -> float:
    """The push along the unit vector `away` from a wall: stronger from one ahead, by 1 + λ cos φ."""
    facing = -(away_x * person.heading_x + away_y * person.heading_y)
    gap = max(distance - person.radius, ZERO)
    return law.wall_repulsion * (ONE + law.wall_view * facing) * decay(gap / law.wall_range)


@scalar
def driving_force(law: Law, person: Person) -> tuple[float, float]:
    """Towards the desired velocity, at no more than the speed that the headway allows."""
    speed = min(person.desired_speed, max(person.headway / law.time_gap, law.creep_speed))
    rate = ONE / person.relaxation
    return (speed * person.heading_x - person.vx) * rate, (speed * person.heading_y - person.vy) * rate
