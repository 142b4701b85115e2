"""Where someone may go once out of sight: the simulated selves that a hidden person starts with."""

import numpy as np
from scipy.special import ndtri

from crowdtwin.ingest.observations import Numbers
from crowdtwin.sim.crowd import NO_GOAL, WALKING, Crowd
from crowdtwin.sim.jit import Records
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.tracking.hidden import SELVES

_STRAIGHT = 8  # selves that keep their course when there are doors to head for; the first of them stops
_TURN = 0.3  # rad of spread in that course
_PACE = 0.15  # spread of speed, as a share
_AIM = 3.0  # per m/s: how tightly a walker's course points at the way to their door (von Mises)
_STANDING = 0.3  # m/s

# Evenly spaced quantiles in two unrelated orders, so that few selves cover the spread.
_RANKS = (np.arange(SELVES)[:, None] * [0.618034, 0.754878] + 0.5) % 1
_TURNS, _PACES = ndtri(_RANKS.clip(0.03, 0.97)).T[:, :, None]


def guess_selves(layout: Layout, simulator: Simulator, tracks: Records, popularity: Numbers) -> Records:
    """[self, person] for the end of each track. `popularity` weighs the first goals, which are exits."""
    x, y = layout.onto_floor(tracks["x"], tracks["y"])
    selves = Crowd.of(len(tracks), simulator.settings, members=SELVES, seed=int(tracks["key"][0])).people
    selves["x"], selves["y"], selves["vx"], selves["vy"], selves["status"] = (
        x,
        y,
        tracks["vx"],
        tracks["vy"],
        WALKING,
    )
    vx, vy = (tracks["vx"] + tracks["intent_x"]) / 2, (tracks["vy"] + tracks["intent_y"]) / 2
    speed, course = np.hypot(vx, vy), np.arctan2(vy, vx) + _TURN * _TURNS
    selves["heading_x"], selves["heading_y"] = np.cos(course), np.sin(course)
    selves["desired_speed"] = np.where(speed > _STANDING, speed * (1 + _PACE * _PACES), 0)
    selves["desired_speed"][0] = 0
    selves["free_speed"] = np.where(speed > _STANDING, speed * (1 + _PACE * _PACES), selves["free_speed"])
    if popularity.any():
        heading_x, heading_y, reachable = _ways_to_doors(simulator, x, y, len(popularity))
        odds = popularity[:, None] * reachable * np.exp(_AIM * (heading_x * vx + heading_y * vy - speed))
        quantiles = (np.arange(SELVES - _STRAIGHT)[:, None, None] + 0.5) / (SELVES - _STRAIGHT)
        goals = (odds.cumsum(axis=0) < quantiles * odds.sum(axis=0)).sum(axis=1)
        selves["goal"][_STRAIGHT:] = np.where(odds.any(axis=0), goals, NO_GOAL)
    return selves


def _ways_to_doors(
    simulator: Simulator, x: Numbers, y: Numbers, doors: int
) -> tuple[Numbers, Numbers, Numbers]:
    """[door, person]: the heading on which each would set off, and 1 where there is a way."""
    crowd = Crowd.of(len(x), simulator.settings, members=doors)
    people = crowd.people
    people["x"], people["y"], people["status"], people["goal"] = x, y, WALKING, np.arange(doors)[:, None]
    simulator.advance(crowd, 1)
    return people["heading_x"], people["heading_y"], (people["desired_speed"] > 0).astype(float)
