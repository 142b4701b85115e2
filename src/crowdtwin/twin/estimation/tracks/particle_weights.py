"""The weights w of an occluded person's particles. Over t seconds

    survival:       w <- w exp(-t / lifetime)
    no detection:   w <- w (1 - d) / (1 - sum(w d)),    d = 1 - exp(-t / 1.2 s)

where the lifetime depends on what the particle is doing, and d is 0 unless it is in view or walks into a
wall. A new track at z is this person, rather than a birth at the rate b per m² and s, with the odds

    sum(w e N(z; particle, s² I)) / (1.2 s b),    s = min(0.5 m + 0.2 m/s age, 4 m)

where e is 1 for a particle in or about to be in view, and 0.05 for others. `association` turns the odds into
probabilities, and each person's weights shrink by the probability that they have been found.

Someone in one of the `enclosures` cannot have left unseen: a missed detection only shifts their weight.
"""

import math

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.crowd import LEFT, NO_GOAL, Person
from crowdtwin.sim.jit import brief, routine
from crowdtwin.twin.estimation.tracks.coverage import IN_VIEW, LOST, View, visibility
from crowdtwin.twin.estimation.tracks.enclosures import OPEN_FLOOR

# All chosen.
DETECTION_SECONDS = 1.2  # mean time until a person in view gets a track
# A particle's mean lifetime.
_AT_EXIT_SECONDS = 2.0  # once it has reached its door
_QUEUE_SECONDS = 5.0  # at a door whose counter has yet to see it
_STAY_SECONDS = 90.0  # with no goal; nobody is carried for ever on no evidence
_TRAVEL_SECONDS = 600.0  # otherwise
_AT_WALL = -0.2  # m of wall slack, below which a slowed particle is walking into a wall
_SLOWED = 0.9  # of its desired speed
_EMERGING_SECONDS = 1.5  # a particle this near to coming into view may be a new track
_SPREAD = 0.5  # m: the standard deviation of the kernel round a particle
_SPREAD_GROWTH = 0.2  # m/s
_MAX_SPREAD = 4.0  # m
_NOT_EMERGING = 0.05  # e


@routine
def reweigh(
    particles: Records,
    weight: Numbers,
    slots: Indices,
    enclosures: Indices,
    lifetimes: Numbers,
    is_counted: Mask,
    view: View,
    seconds: float,
) -> None:
    """Apply survival and missed detections to `weight` [particle, slot], in place.

    `enclosures` is by slot, `lifetimes` by enclosure and `is_counted` by exit.
    """
    detection = -math.expm1(-seconds / DETECTION_SECONDS)
    at_exit = math.exp(-seconds / _AT_EXIT_SECONDS)
    queuing = math.exp(-seconds / _QUEUE_SECONDS)
    for slot in slots:
        is_enclosed = enclosures[slot] != OPEN_FLOOR
        staying = math.exp(-seconds / (lifetimes[enclosures[slot]] if is_enclosed else _STAY_SECONDS))
        travelling = staying if is_enclosed else math.exp(-seconds / _TRAVEL_SECONDS)
        presence = missed = 0.0
        may_stay = False
        for member in range(len(particles)):
            one: Person = particles[member, slot]
            has_no_goal = one.goal == NO_GOAL
            if one.status == LEFT:
                survival = queuing if 0 <= one.goal < len(is_counted) and is_counted[one.goal] else at_exit
            else:
                survival = staying if has_no_goal else travelling
            seen = visibility(view, one.x, one.y)
            # In a failed source's view, the count that is held there stands for them.
            share = 0.0 if seen == LOST else weight[member, slot] * survival
            headway = one.vx * one.heading_x + one.vy * one.heading_y
            is_blocked = has_no_goal and one.wall_slack < _AT_WALL and headway < _SLOWED * one.desired_speed
            should_show = seen == IN_VIEW and one.status != LEFT
            if is_enclosed and has_no_goal and share > 0 and not should_show:
                may_stay |= is_blocked or one.desired_speed == 0
            lost = share * detection if should_show or (is_blocked and not is_enclosed) else 0.0
            weight[member, slot] = share - lost
            presence += share
            missed += lost
        for member in range(len(particles)):
            weight[member, slot] /= 1 - missed / (presence if may_stay else 1.0)


@routine
def emerging_weights(
    particles: Records, weight: Numbers, slots: Indices, view: View
) -> tuple[Numbers, Numbers]:
    """w e as [person, particle], and the centre of each person's as [person, axis]."""
    emerging = np.zeros((len(slots), len(particles)))
    centres = np.zeros((len(slots), 2))
    for person, slot in enumerate(slots):
        total = 0.0
        for member in range(len(particles)):
            one: Person = particles[member, slot]
            if one.status != LEFT:
                is_emerging = False
                for ahead in (0.0, _EMERGING_SECONDS):
                    is_emerging |= visibility(view, one.x + ahead * one.vx, one.y + ahead * one.vy) == IN_VIEW
                emerging[person, member] = weight[member, slot] * (1.0 if is_emerging else _NOT_EMERGING)
            share = emerging[person, member] + 1e-12
            total += share
            centres[person, 0] += share * one.x
            centres[person, 1] += share * one.y
        centres[person, 0] /= total
        centres[person, 1] /= total
    return emerging, centres


@brief
def densities(
    particles: Records,
    emerging: Numbers,
    slots: Indices,
    ages: NDArray[np.int64],
    places: Numbers,
    people: Indices,
    tracks: Indices,
) -> Numbers:
    """sum(w e N) per m², for each pair of an occluded person and a new track.

    `emerging`, `slots` and `ages` (µs) are by person, and `places` is [axis, track].
    """
    density = np.zeros(len(people))
    for pair, person in enumerate(people):
        variance = min(_SPREAD + _SPREAD_GROWTH * max(ages[person], 0) / SECOND, _MAX_SPREAD) ** 2
        for member in range(len(particles)):
            one: Person = particles[member, slots[person]]
            squared = (one.x - places[0, tracks[pair]]) ** 2 + (one.y - places[1, tracks[pair]]) ** 2
            density[pair] += emerging[person, member] * math.exp(-squared / (2 * variance))
        density[pair] /= 2 * math.pi * variance
    return density
