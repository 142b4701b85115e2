"""The particles that an occluded person starts with.

Of 24 particles, one stops, seven keep the person's course, and sixteen head for an exit. With v the mean of
the track's velocity and its recent average, course and speed are spread normally about those of v, and

    P(exit) ∝ popularity exp(3 s/m (u . v - |v|))

where u is the unit vector along the way to that exit: a von Mises distribution that narrows with speed.
Particles take fixed quantiles instead of random draws, so that few of them cover the spread.
"""

import math

import numpy as np
from scipy.special import ndtri

from crowdtwin.base.arrays import Floats, Indices, Integers, Numbers, Points, Records
from crowdtwin.detectors.sampling.strips import strip_ranks
from crowdtwin.sim.crowd import WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, ZERO, brief, f32, kernel, scalar
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.routes import Routes, distance, nearest_in_goal
from crowdtwin.sim.simulator import Simulator
from crowdtwin.sim.walls import sight
from crowdtwin.twin.estimation.tracks.occluded import FULL, DetailLevel
from crowdtwin.twin.estimation.tracks.progress import STANDING, course_of

# All chosen.
_STRAIGHT = 8  # ranks that keep their course when there are doors to head for; the first of them stops
_COURSE_SPREAD = 0.3  # rad of spread in that course
_SPEED_SPREAD = 0.15  # spread of speed, as a share
_CONCENTRATION = 3.0  # per m/s: how tightly a walker's course points at the way to their door (von Mises)
_NEAR = 4.0  # m within which people share one search for the ways to the exits

_X, _Y, _LENGTH = range(3)

# By rank, evenly spaced quantiles in two unrelated orders, so that few particles cover the spread.
_RANKS = FULL.particles
_QUANTILES = (np.arange(_RANKS)[:, None] * [0.618034, 0.754878] + 0.5) % 1
_COURSE_SCORES, _SPEED_SCORES = ndtri(_QUANTILES.clip(0.03, 0.97)).T.copy()


def initial_particles(
    layout: Layout,
    simulator: Simulator,
    tracks: Records,
    popularity: Numbers,
    progress: float,
    level: DetailLevel,
) -> Records:
    """[particle, person] at the end of each track. `popularity` weighs the first goals, which are exits.

    `progress` scales their speeds. With fewer particles than ranks, each person takes other ranks in turn.
    """
    x, y = layout.onto_floor(tracks["x"], tracks["y"])
    crowd = Crowd.of(len(tracks), simulator.settings, members=level.particles, seed=int(tracks["key"][0]))
    velocity = course_of(tracks)
    odds = np.zeros((0, len(tracks)))
    if np.count_nonzero(popularity):
        heading_x, heading_y, reachable = (
            _shared_exit_headings(simulator.world.routes, x, y, len(popularity))
            if level.is_coarse
            else _exit_headings(simulator, x, y, len(popularity))
        )
        along = heading_x * velocity.real + heading_y * velocity.imag
        odds = popularity[:, None] * reachable * np.exp(_CONCENTRATION * (along - abs(velocity)))
    _fill(crowd.people, tracks, x, y, velocity, odds.cumsum(axis=0), progress)
    return crowd.people


@brief
def _fill(
    particles: Records,
    tracks: Records,
    x: Numbers,
    y: Numbers,
    velocity: Points,
    odds: Numbers,
    progress: float,
) -> None:
    """`odds` is [exit, person], added up over the exits."""
    every = _RANKS // len(particles)
    for person, track in enumerate(tracks):
        speed = abs(velocity[person])
        bearing = math.atan2(velocity[person].imag, velocity[person].real)
        total = odds[-1, person] if len(odds) else 0.0
        for member in range(len(particles)):
            rank = every * member + track.key % every
            one: Person = particles[member, person]
            one.status = WALKING
            one.x, one.y = x[person], y[person]
            one.vx, one.vy = track.vx, track.vy
            course = bearing + _COURSE_SPREAD * _COURSE_SCORES[rank]
            one.heading_x, one.heading_y = math.cos(course), math.sin(course)
            pace = progress * speed * (1 + _SPEED_SPREAD * _SPEED_SCORES[rank])
            one.desired_speed = pace if speed > STANDING and rank > 0 else 0.0
            one.free_speed = pace if speed > STANDING else progress * one.free_speed
            if total > 0 and rank >= _STRAIGHT:
                one.goal = 0
                while odds[one.goal, person] < total * (rank - _STRAIGHT + 0.5) / (_RANKS - _STRAIGHT):
                    one.goal += 1


def _exit_headings(
    simulator: Simulator, x: Numbers, y: Numbers, doors: int
) -> tuple[Numbers, Numbers, Numbers]:
    """[door, person]: the heading on which each would set off, and 1 where there is a way."""
    crowd = Crowd.of(len(x), simulator.settings, members=doors)
    people = crowd.people
    people["x"] = x
    people["y"] = y
    people["status"] = WALKING
    people["goal"] = np.arange(doors)[:, None]
    simulator.advance(crowd, 1)
    return people["heading_x"], people["heading_y"], (people["desired_speed"] > 0).astype(float)


def _shared_exit_headings(routes: Routes, x: Numbers, y: Numbers, doors: int) -> Floats:
    """As `_exit_headings`, but faster for a crowd: neighbours share one search for visible corners."""
    ways = np.zeros((3, doors, len(x)), np.float32)
    order = strip_ranks(x + 1j * y, _NEAR / 2).argsort()
    _fill_headings(
        routes, x, y, order, np.empty(len(routes.nodes), np.int32), np.empty((doors, 3), np.float32), ways
    )
    return ways


@kernel
def _fill_headings(
    routes: Routes,
    xs: Numbers,
    ys: Numbers,
    order: Indices,
    corners: Integers,
    waypoints: Floats,
    ways: Floats,
) -> None:
    from_x, from_y = FAR, FAR
    for person in order:
        x, y = f32(xs[person]), f32(ys[person])
        if distance(x, y, from_x, from_y) > _NEAR or not _sees(routes, x, y, from_x, from_y):
            from_x, from_y = x, y
            _first_waypoints(routes, x, y, corners, waypoints)
        for door in range(len(waypoints)):
            if waypoints[door, _LENGTH] < FAR:
                dx, dy = waypoints[door, _X] - x, waypoints[door, _Y] - y
                away = distance(ZERO, ZERO, dx, dy) + f32(1e-6)
                ways[0, door, person] = dx / away
                ways[1, door, person] = dy / away
                ways[2, door, person] = 1


@scalar
def _first_waypoints(routes: Routes, x: float, y: float, corners: Integers, waypoints: Floats) -> None:
    """For each door, the first point of the shortest way to it, and that way's length."""
    seen = 0
    for index in range(len(routes.nodes)):
        if _sees(routes, x, y, routes.nodes[index].x, routes.nodes[index].y):
            corners[seen] = index
            seen = seen + 1
    for door in range(len(waypoints)):
        aim_x, aim_y = nearest_in_goal(routes.goals[door], routes.edges, x, y)
        shortest = distance(x, y, aim_x, aim_y) if _sees(routes, x, y, aim_x, aim_y) else FAR
        for index in range(seen if shortest == FAR else 0):
            node = routes.nodes[corners[index]]
            length = distance(x, y, node.x, node.y) + routes.remaining[door, corners[index]]
            if length < shortest:
                aim_x = node.x
                aim_y = node.y
                shortest = length
        waypoints[door, _X], waypoints[door, _Y] = aim_x, aim_y
        waypoints[door, _LENGTH] = shortest if routes.goals[door].is_open else FAR


@scalar
def _sees(routes: Routes, x: float, y: float, to_x: float, to_y: float) -> bool:
    return sight(routes.walls, x, y, to_x, to_y, ZERO) >= ZERO
