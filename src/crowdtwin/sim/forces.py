"""The force law, as scalar functions that every back end calls. Forces are per unit of mass, in m/s².

It is the social force model of Helbing and Molnár (1995), in which by default repulsion steers and
the room ahead sets the speed. For a person with heading e, velocity v and relaxation time τ:

    dv/dt = (min(desired speed, limit) e − v) / τ + Σ pair forces + Σ wall forces
    pair force = repulsion × w(φ) × (1 − d² / PAIR_REACH²) × exp(−falloff × g)
    wall force = wall_repulsion × (1 + wall_view cos φ) × exp(−gap / wall_range)
    limit = min(headway / time_gap, crowd_flow × (1 / k − 1 / jam_density))

d is the distance between centres (m) and φ the angle from the heading to the other person or the wall.
w falls linearly in cos φ, from 1 ahead to `rear_weight` behind. g is the gap (m) at which two people will
pass closest within `anticipation` (after Zanlungo, Ikeda and Kanda, 2011). k is the density just ahead
(people/m²). The time gap (Tordeux, Chraibi and Seyfried, 2016) lets the forces stay soft at a long step.
`response` adds contact, keeping right and a least speed; `total_force` adds persistence.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from crowdtwin.sim.crowd import Person
from crowdtwin.sim.jit import FAR, HALF, ONE, TINY, ZERO, dtype_of, f32, scalar
from crowdtwin.sim.settings import ModelSettings

# The constants of this module are chosen.
PAIR_REACH = f32(1.6)  # m between centres, past which two people ignore each other
WALL_REACH = f32(0.7)  # m from centre to wall
FREE_HEADWAY = f32(100)  # m: the headway of someone with nobody in the way

_DENSITY_NORM = f32(2 / (math.pi * PAIR_REACH**2))  # makes the kernel 1 - (d / reach)² integrate to 1
_CROWDING_REACH = f32(1)  # m
_CROWDING_NORM = f32(2 / _CROWDING_REACH**2)  # likewise, for that kernel times the cosine, ahead only
_MIN_RELATIVE_SPEED_SQUARED = f32(0.01)  # (m/s)²: slower relative motion predicts no closest pass
_FULL_PERSISTENCE_SPEED = f32(0.5)  # m/s of desired speed, from which someone is as persistent as they get
_STANDING_THRESHOLD = f32(0.5)  # m/s²: a weaker push does not move someone who stands
_FULL_WARINESS = f32(0.25)  # of `Effect.oncoming`
_JAM_CREEP_SHARE = f32(0.25)  # the share of the creep speed that is left at the jam density
_STANDSTILL_DENSITY = f32(1.25)  # times the jam density, at which none is left
_MAX_YIELD_SPEED = f32(0.6)  # m/s at most
_MAX_FRICTION = f32(0.25)  # the most of a sliding speed that friction may take in a step, and stay stable


class ForceLaw:
    """The values of `ModelSettings` that kernels read."""

    step: float
    time_gap: float
    sidestep: float
    braking: float
    wariness: float
    crowd_flow: float
    jam_density: float
    creep_speed: float
    persistence: float
    sway: float
    repulsion: float
    falloff: float
    anticipation: float
    rear_weight: float
    keep_right: float
    yielding: float
    stiffness: float
    friction: float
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


class Effect(NamedTuple):
    """What one person does to another. Over many, the least headway counts and the rest add up."""

    push_x: float
    push_y: float
    shift_x: float  # m that would undo the overlap
    shift_y: float
    density: float  # people per m² all round
    crowding: float  # people per m² just ahead
    oncoming: float  # people coming the other way, weighted by nearness
    headway: float  # m to the body in the way


class Approach(NamedTuple):
    """How two people will pass closest."""

    x: float  # m from the other person
    y: float
    touching: float  # m: the sum of their radii
    weight: float  # by direction and present distance


def law_of(settings: ModelSettings) -> ForceLaw:
    layout = dtype_of(ForceLaw)
    values = {name: getattr(settings, name) for name in layout.names or ()}
    if not settings.time_gap:
        values |= {"time_gap": 1, "creep_speed": FAR, "jam_density": FAR}
    return cast("ForceLaw", np.array([tuple(values.values())], layout)[0])


@scalar
def decay(gap: float) -> float:
    """Close to exp(-gap), but a polynomial: it vectorises, and ends at a gap of 8."""
    base = max(ONE - gap * f32(0.125), ZERO)
    base *= base
    base *= base
    return base * base


@scalar
def pair_effect(
    law: ForceLaw, person: Body, other: Body, dx: float, dy: float, has_friction: bool
) -> tuple[Effect, Approach]:
    """What `other` does to `person`, who is (dx, dy) from them. `has_friction` is whether there is friction.

    The push still lacks the `repulsion` of their approach, which a caller can overlap with the next pair.
    Beyond PAIR_REACH the headway is FREE_HEADWAY and all else is exactly zero, which masked lanes rely on.
    """
    touching = person.radius + other.radius
    squared = dx * dx + dy * dy + TINY
    inverse = ONE / math.sqrt(squared)
    gap = squared * inverse - touching
    nearness = max(ONE - squared * (ONE / (PAIR_REACH * PAIR_REACH)), ZERO)

    dvx, dvy = person.vx - other.vx, person.vy - other.vy
    closest_in = -(dx * dvx + dy * dvy) / (dvx * dvx + dvy * dvy + _MIN_RELATIVE_SPEED_SQUARED)
    closest_in = min(max(closest_in, ZERO), law.anticipation)

    ahead = -(dx * person.heading_x + dy * person.heading_y)
    cosine = ahead * inverse
    attention = HALF * (ONE + law.rear_weight) + HALF * (ONE - law.rear_weight) * cosine
    approach = Approach(dx + dvx * closest_in, dy + dvy * closest_in, touching, attention * nearness)
    push_x = push_y = ZERO
    if has_friction:
        rub = _friction_rate(law, max(-gap, ZERO)) * (dvx * dy - dvy * dx) * inverse * inverse
        push_x, push_y = -rub * dy, rub * dx

    closing = dvx * person.heading_x + dvy * person.heading_y
    headway = gap - law.braking * closing + law.sidestep * (squared - ahead * ahead)
    opposed = max(-(person.heading_x * other.heading_x + person.heading_y * other.heading_y), ZERO)
    in_front = max(cosine, ZERO)
    shift = max(HALF * touching * inverse - HALF, ZERO)
    effect = Effect(
        push_x,
        push_y,
        shift * dx,
        shift * dy,
        nearness * _DENSITY_NORM,
        in_front
        * max(_CROWDING_NORM - squared * (_CROWDING_NORM / (_CROWDING_REACH * _CROWDING_REACH)), ZERO),
        in_front * nearness * opposed,
        headway if (ahead > ZERO) & (nearness > ZERO) else FREE_HEADWAY,
    )
    return effect, approach


@scalar
def repulsion(law: ForceLaw, approach: Approach) -> tuple[float, float]:
    squared = approach.x * approach.x + approach.y * approach.y + TINY
    inverse = ONE / math.sqrt(squared)
    gap = max(squared * inverse - approach.touching, ZERO)
    push = law.repulsion * approach.weight * decay(gap * law.falloff) * inverse
    return push * approach.x, push * approach.y


@scalar
def _friction_rate(law: ForceLaw, overlap: float) -> float:
    return min(law.friction * overlap, _MAX_FRICTION / law.step)


@scalar
def wall_force(
    law: ForceLaw, person: Person, distance: float, away_x: float, away_y: float
) -> tuple[float, float]:
    """The push of a wall that lies against the unit vector `away`: stronger from ahead, by 1 + λ cos φ."""
    facing = -(away_x * person.heading_x + away_y * person.heading_y)
    gap = max(distance - person.radius, ZERO)
    overlap = max(person.radius - distance, ZERO)
    push = law.wall_repulsion * (ONE + law.wall_view * facing) * decay(gap / law.wall_range)
    push += law.stiffness * overlap
    rub = _friction_rate(law, overlap) * (person.vx * away_y - person.vy * away_x)
    return push * away_x - rub * away_y, push * away_y + rub * away_x


@scalar
def response(
    law: ForceLaw, heading_x: float, heading_y: float, effects: Effect
) -> tuple[float, float, float, float, float]:
    """`Person`'s push, yield and speed limit, from the effect of all their neighbours."""
    veer = law.keep_right * effects.oncoming
    spring = law.stiffness + law.stiffness
    shift = math.sqrt(effects.shift_x * effects.shift_x + effects.shift_y * effects.shift_y + TINY)
    yielding = min(law.yielding, _MAX_YIELD_SPEED / shift)
    time_gap = law.time_gap * (ONE + law.wariness * min(effects.oncoming / _FULL_WARINESS, ONE))
    following = max(effects.headway / time_gap, law.creep_speed)
    in_crowd = law.crowd_flow * (ONE / (effects.crowding + f32(1e-3)) - ONE / law.jam_density)
    give = (_STANDSTILL_DENSITY - effects.crowding / law.jam_density) / (_STANDSTILL_DENSITY - ONE)
    wedged = law.creep_speed * _JAM_CREEP_SHARE * min(max(give, ZERO), ONE)
    return (
        effects.push_x + spring * effects.shift_x + veer * heading_y,
        effects.push_y + spring * effects.shift_y - veer * heading_x,
        effects.shift_x * yielding,
        effects.shift_y * yielding,
        min(following, max(in_crowd, wedged)),
    )


@scalar
def total_force(law: ForceLaw, person: Person, walls_x: float, walls_y: float) -> tuple[float, float]:
    """The drive towards the desired velocity, and the pushes of people and walls.

    Someone on their way lets a push steer them, and resists the part that would speed or slow them.
    Someone who stands gives way only to a push that is strong enough.
    """
    push_x, push_y = walls_x + person.push_x, walls_y + person.push_y
    walking = min(person.desired_speed / _FULL_PERSISTENCE_SPEED, ONE)
    if walking < ONE:
        held = law.persistence * _STANDING_THRESHOLD * (ONE - walking)
        share = max(ONE - held / math.sqrt(push_x * push_x + push_y * push_y + TINY), ZERO)
        push_x, push_y = push_x * share, push_y * share
    resisted = law.persistence * walking * (push_x * person.heading_x + push_y * person.heading_y)
    rate = ONE / max(person.relaxation, law.step)
    drive = min(person.desired_speed, person.speed_limit * (ONE + person.haste)) * rate - resisted
    return (
        push_x + drive * person.heading_x - person.vx * rate,
        push_y + drive * person.heading_y - person.vy * rate,
    )
