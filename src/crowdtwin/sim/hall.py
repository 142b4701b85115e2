"""A crowd of any size, made the same every time, for trials and benchmarks."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import shapely

from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Feature, Floor, Obstacle, Plan
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.world import World

_RUN_OUT = 100  # m of empty floor before the exits
_SCREENS = 6  # rows of them, and screens in a row


def hall(
    people: int, settings: ModelSettings, *, members: int = 1, walls: bool = False
) -> tuple[World, Crowd]:
    """A square of people at 1 per m², walking down a hall towards its far end.

    With `walls`, staggered screens stand in the crowd, and each person is bound for one of two exits.
    """
    side = round(people**0.5)
    rng = np.random.default_rng(0)
    end = side + _RUN_OUT
    exits = 2 if walls else 1
    features: list[Feature] = [Floor(shape=shapely.box(0, 0, end, side)), *(_screens(side) if walls else ())]
    for door in range(exits):
        shape = shapely.box(end - 1, side * door / exits, end, side * (door + 1) / exits)
        features.append(Door(id=f"exit {door}", shape=shape))
    layout = Layout(Plan(tuple(features)))
    crowd = Crowd.of(side * side, settings, members=members)
    x, y = np.indices((side, side)).reshape(2, -1) + rng.uniform(0.4, 0.6, (2, side * side))
    crowd.people["x"], crowd.people["y"] = layout.plane.from_plan(x, y, 0)
    crowd.people["status"] = WALKING
    crowd.people["goal"] = rng.integers(exits, size=side * side)
    return layout.world(settings), crowd


def _screens(side: int) -> Iterator[Obstacle]:
    """They are thin enough to stand between two ranks of people."""
    pitch = side / _SCREENS
    for row, screen in product(range(_SCREENS), repeat=2):
        x, y = round((row + 1) * pitch), (screen + 0.1 + 0.4 * (row % 2)) * pitch
        yield Obstacle(shape=shapely.box(x - 0.1, y, x + 0.1, y + 0.4 * pitch))
