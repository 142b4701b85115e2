"""One person's step: sum the forces, integrate, and keep out of the walls."""

import math

from crowdtwin.base.arrays import Records
from crowdtwin.sim.crowd import HELD, LEFT, NO_GOAL, NO_OPENING, Person
from crowdtwin.sim.forces import WALL_REACH, ForceLaw, total_force, wall_force
from crowdtwin.sim.jit import ZERO, f32, scalar, subroutine
from crowdtwin.sim.walls import (
    OPEN,
    SHUT,
    SOLID,
    THRESHOLD,
    Wall,
    away_from,
    crosses,
    faces,
    next_near,
    sight,
)

# The constants of this module are chosen.
WALL_CLEARANCE = f32(0.12)  # m: half a chest's depth, the nearest that a centre comes to a wall
OPENING_REACH = f32(1.2)  # m within which someone is at a door or a gap

_WALL_SEARCH_RADIUS = f32(1.6)  # m: a wider search than the walls' reach lets the next ones be skipped


@scalar
def acceleration(law: ForceLaw, person: Person, walls: Records) -> tuple[float, float]:
    """The whole force on someone whose pair effects have been summed."""
    ax = ay = ZERO
    if person.wall_slack > ZERO:
        return total_force(law, person, ax, ay)
    nearest = _WALL_SEARCH_RADIUS
    opening = NO_OPENING
    to_opening = OPENING_REACH
    index = next_near(walls, 0, person.x, person.y, _WALL_SEARCH_RADIUS)
    while index < len(walls):
        distance, away_x, away_y = away_from(walls[index], person.x, person.y)
        nearest = min(nearest, distance)
        if walls[index].opening != NO_OPENING and distance < to_opening:
            opening = walls[index].opening
            to_opening = distance
        if distance < WALL_REACH and walls[index].state <= SHUT and faces(walls[index], person.x, person.y):
            push_x, push_y = wall_force(law, person, distance, away_x, away_y)
            ax, ay = ax + push_x, ay + push_y
        index = next_near(walls, index + 1, person.x, person.y, _WALL_SEARCH_RADIUS)
    person.wall_slack = nearest - WALL_REACH if opening == NO_OPENING else min(nearest - WALL_REACH, ZERO)
    if person.opening >= NO_OPENING:
        person.opening = opening
    return total_force(law, person, ax, ay)


@scalar
def take_step(law: ForceLaw, person: Person, walls: Records, step: int) -> None:
    """For someone who is there, and whose pair effects have been summed."""
    if person.appears == step > 0:
        _set_initial_velocity(person)
    move(law, person, walls)


@scalar
def _set_initial_velocity(person: Person) -> None:
    """Someone who comes in during a run was walking before they did."""
    if person.goal != NO_GOAL and person.vx == ZERO and person.vy == ZERO:
        speed = min(person.desired_speed, person.speed_limit)
        person.vx, person.vy = speed * person.heading_x, speed * person.heading_y


@scalar
def move(law: ForceLaw, person: Person, walls: Records) -> None:
    """Advance by one semi-implicit Euler step."""
    ax, ay = acceleration(law, person, walls)
    person.vx += ax * law.step
    person.vy += ay * law.step
    dx, dy = (person.vx + person.yield_x) * law.step, (person.vy + person.yield_y) * law.step
    stride = math.sqrt(dx * dx + dy * dy)
    if stride + WALL_CLEARANCE > person.wall_slack + WALL_REACH:
        dx, dy = _slide_along_walls(person, walls, dx, dy, stride)
        stride = math.sqrt(dx * dx + dy * dy)
    person.x += dx
    person.y += dy
    person.wall_slack -= stride


@subroutine
def _slide_along_walls(
    person: Person, walls: Records, dx: float, dy: float, stride: float
) -> tuple[float, float]:
    """What is left of a stride that may come no nearer to a wall than the clearance."""
    reach = stride + WALL_CLEARANCE
    index = next_near(walls, 0, person.x, person.y, reach)
    while index < len(walls):
        wall: Wall = walls[index]
        distance, away_x, away_y = away_from(wall, person.x, person.y)
        # Someone who has just come through a one-way door is not thrown clear of it.
        allowed = WALL_CLEARANCE if wall.state == SOLID else min(WALL_CLEARANCE, distance)
        too_near = allowed - distance - (dx * away_x + dy * away_y)
        is_own_exit = wall.state == THRESHOLD and wall.door == person.target and person.goal != NO_GOAL
        is_held = person.haste == HELD and wall.opening == person.opening
        if (is_own_exit or wall.state == OPEN) and not is_held:
            if crosses(wall, person.x, person.y, dx, dy):
                _pass_through(person, wall)
        elif too_near > ZERO and faces(wall, person.x, person.y):
            dx, dy = dx + too_near * away_x, dy + too_near * away_y
            inward = min(person.vx * away_x + person.vy * away_y, ZERO)
            person.vx -= inward * away_x
            person.vy -= inward * away_y
        index = next_near(walls, index + 1, person.x, person.y, reach)
    # In a sharp corner, leaving one wall can lead through the other.
    overshoot = f32(1.05)
    if sight(walls, person.x, person.y, person.x + dx * overshoot, person.y + dy * overshoot, ZERO) < ZERO:
        person.vx = person.vy = ZERO
        return ZERO, ZERO
    return dx, dy


@scalar
def _pass_through(person: Person, wall: Wall) -> None:
    """Someone who is pushed back through an inner door takes none of its capacity."""
    if wall.state == THRESHOLD:
        person.status = LEFT
        person.in_porch = 1
        person.goal = wall.door
    if wall.state == THRESHOLD or wall.dy * person.heading_x - wall.dx * person.heading_y > ZERO:
        person.opening = -wall.opening
