"""Made-up buildings and door counters whose true occupancy is known, in ten-minute slots."""

import numpy as np

from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY
from crowdtwin.twin.estimation.zones.occupancy_filter import (
    OccupancyFilter,
    add_crossings,
    set_count,
    step_filters,
)

SLOTS_AN_HOUR = SLOTS_A_DAY // 24


def _group(random, people, arrival, stay, scatter):
    """Hours at which about so many people come and go."""
    came = random.normal(arrival, scatter, random.poisson(people))
    return came, np.maximum(random.normal(arrival + stay, scatter, len(came)), came + 0.1)


def office(random, day, size):
    size *= 1 if day % 7 < 5 else 0.03
    came = random.uniform(9, 16, random.poisson(size))
    return [_group(random, size, 8.5, 8.5, 0.9), (came, came + random.exponential(0.7, len(came)))]


def shop(random, day, size):
    came = random.triangular(8, 14, 20, random.poisson(8 * size))
    return [(came, came + random.gamma(2, 0.35, len(came)))]


def lectures(random, day, size):
    hours = [hour for hour in (8.3, 10.2, 12, 13.8, 15.5, 17.3) if day % 7 < 5 and random.random() < 0.65]
    groups = [_group(random, size * random.uniform(0.05, 0.4), hour - 0.1, 1.6, 0.08) for hour in hours]
    return groups + [_group(random, 3, hour + random.uniform(0, 1.3), 0.1, 0.2) for hour in hours]


def shifts(random, day, size):
    return [
        _group(random, size * share, hour - 0.2, 8.4, 0.15) for hour, share in ((7, 1), (15, 0.8), (23, 0.5))
    ]


def night_staff(random, day, size):
    return [*office(random, day % 5, size), _group(random, size / 6, 21, 9, 0.3)]


def guarded(random, day, size):
    """An office whose night staff overlap with the day's, so that it never empties."""
    return [*office(random, day % 5, size), _group(random, size / 6, 17, 16, 0.4)]


def residents(random, day, size):
    return [_group(random, size, 18.5, 13.5, 1.5), _group(random, size / 4, 11, 24, 3)]


def hospital(random, day, size):
    came = random.uniform(0, 24, random.poisson(size / 4))
    patients = came, came + random.exponential(72, len(came))
    return [patients, *shifts(random, day, size / 3), *shop(random, day, size / 5)]


def events(random, day, size):
    """An office where a crowd stays the night now and then."""
    return office(random, day % 5, size) + [_group(random, size, 20, 12, 0.6)] * (day % 6 == 1 and day > 1)


def club(random, day, size):
    return [_group(random, size * (day % 7 > 2), 23.5, 4.5, 0.9)]


BUILDINGS = (office, shop, lectures, club, events, night_staff, guarded, shifts, residents, hospital)
# The shares missed going in and going out, the share counted twice, and false bursts for each crossing.
COUNTERS = {
    "exact": (0, 0, 0, 0),
    "good": (0.015, 0.015, 0.005, 0),
    "misses exits": (0.02, 0.12, 0, 0),
    "misses entries": (0.1, 0.02, 0, 0),
    "doubles entries": (0, 0, 0.06, 0),
    "noisy": (0.08, 0.08, 0.04, 0.01),
    "light gate": (0.15, 0.15, 0.0, 0.03),
    "goes bad": (0.01, 0.1, 0, 0),  # exact for eight days
}


def simulate(building, counter, days, seed, *, running=False):
    """[3, slot]: people counted in, counted out, and truly there at the slot's end.

    It starts empty, unless it has been `running` for two weeks.
    """
    random = np.random.default_rng(seed)
    size = random.choice([40, 120, 300])
    visits = [
        np.add(each, 24 * day) for day in range(-14 * running, days) for each in building(random, day, size)
    ]
    edges = np.append(-np.inf, np.arange(1, days * SLOTS_A_DAY + 1) / SLOTS_AN_HOUR)
    true = np.array([np.histogram(hours, edges)[0] for hours in np.hstack(visits)])
    people = np.cumsum(true[0] - true[1])
    true[:, 0] = 0
    *missed, doubled, bursts = COUNTERS[counter]
    counted = random.binomial(true, 1 - np.array(missed)[:, None])
    counted[0] += random.binomial(true[0], doubled)
    counted += random.poisson(bursts * true.sum(axis=0), true.shape) * random.geometric(0.3, true.shape)
    if counter == "goes bad":
        sound = 8 * SLOTS_A_DAY
        counted[:, :sound] = true[:, :sound]
    return np.vstack([counted, people])


def estimate(counts, head_counts):
    """[3, zone, slot]: the filter's count and band, from `counts` [zone, in or out, slot].

    A zone whose first `head_counts` [zone] is not zero is told it.
    """
    zones, _, slots = counts.shape
    occupancy = OccupancyFilter([f"zone-{zone}" for zone in range(zones)])
    for zone in np.flatnonzero(head_counts):
        set_count(occupancy.zones, zone, 0, float(head_counts[zone]), 0.0)
    found = np.zeros((3, zones, slots))
    for slot in range(slots):
        for zone in np.flatnonzero(counts[..., slot].any(axis=1)):
            add_crossings(
                occupancy.zones, zone, *map(float, counts[zone, :, slot]), slot * SLOT, (slot + 1) * SLOT
            )
        step_filters(occupancy.zones, slot // SLOTS_AN_HOUR % 24, np.ones(zones, bool))
        below, above = occupancy.spread().T
        found[..., slot] = occupancy.people, occupancy.people - below, occupancy.people + above
    return found.round()


def score(runs, first_day):
    """By zone: mean and worst error as shares of the peak, and the share of occupied slots in the band."""
    scored = slice(first_day * SLOTS_A_DAY, None)
    people, low, high = estimate(runs[:, :2], runs[:, 2, 0])[..., scored]
    truth = runs[:, 2, scored]
    error = np.abs(people - truth) / truth.max(axis=1, keepdims=True)
    inside = (low <= truth) & (truth <= high)
    return error.mean(axis=1), error.max(axis=1), inside.mean(axis=1, where=truth > 0)
