"""What keeps a large plan quick to compile must leave its geometry and its routes as they are."""

import numpy as np
import pytest
import shapely
from shapely import box
from support.scenes import line

from crowdtwin.sim import graph, outlines
from crowdtwin.sim.jit import FAR
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Floor, Obstacle, Plan
from crowdtwin.sim.routes import DOORWAY, EXIT
from crowdtwin.sim.settings import ModelSettings

ROOMS = 24


def offices():
    """Rooms of 5 m along a corridor, each with a desk and a 0.9 m door."""
    features = [Floor(shape=box(0, 0, 5 * ROOMS, 3)), Door(id="exit", shape=line(0, 0.5, 0, 2.5))]
    for x in range(0, 5 * ROOMS, 5):
        features += [
            Floor(shape=box(x, 3.2, x + 4.8, 8)),
            Floor(shape=box(x + 1, 2.9, x + 1.9, 3.3)),
            Obstacle(shape=box(x + 2, 5, x + 3.6, 5.8)),
            Door(id=f"door {x}", shape=line(x + 1, 3.1, x + 1.9, 3.1), from_zone="hall", into=f"room {x}"),
        ]
    return Layout(Plan(tuple(features)))


def test_on_a_large_plan_ways_to_doorways_are_known_nearby_and_ways_out_from_everywhere(monkeypatch):
    whole = offices().world(ModelSettings()).routes
    monkeypatch.setattr(graph, "_NEAR_NODES", 32)
    local = offices().world(ModelSettings()).routes
    exits, doorways = (whole.goals["role"] == role for role in (EXIT, DOORWAY))
    assert (local.remaining[exits] == whole.remaining[exits]).all()
    near = whole.remaining[doorways] < 8
    assert near.any(axis=1).all()
    assert local.remaining[doorways][near] == pytest.approx(whole.remaining[doorways][near], abs=0.01)
    assert (local.remaining[doorways][whole.remaining[doorways] > 40] == FAR).all()


def test_doors_are_the_same_when_each_is_laid_on_the_floor_near_it(monkeypatch):
    whole = offices()
    monkeypatch.setattr(outlines, "_MANY_CORNERS", 10)
    tiled = offices()
    assert tiled.floor_near(shapely.Point(10, 10)).area < tiled.floor.area / 2
    assert tiled.door_widths == pytest.approx({"exit": 2} | dict.fromkeys(whole.closing_lines, 0.9))
    for door, drawn in whole.closing_lines.items():
        assert tiled.closing_lines[door] == pytest.approx(drawn)


def test_a_sawtooth_too_fine_to_walk_in_is_taken_for_a_straight_wall():
    x = np.linspace(0, 20, 4001)
    teeth = np.c_[x, 10 + np.arange(len(x)) % 2 * 0.5]
    floor = Layout(Plan((Floor(shape=shapely.Polygon([(20, 0), (0, 0), *teeth])),))).floor
    assert floor.area == pytest.approx(200, rel=0.01)
    assert shapely.get_num_coordinates(floor) < 50
