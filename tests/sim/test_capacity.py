import numpy as np
import pytest
from shapely import Point, box
from support.scenes import Scene, line, spread

from crowdtwin.sim.capacity import door_capacity, opening_capacity
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Floor, Obstacle, Plan
from crowdtwin.sim.settings import ModelSettings

DOORS = ("outer line", "outer polygon", "inner line", "inner polygon")
HERMES = {2.4: 6.07, 3.0: 7.17, 3.6: 8.96, 4.4: 10.87, 5.0: 13.82}  # m: people/s, measured at Jülich
ROOM = Floor(shape=box(0, 0, 12, 12))


def room(drawn, across, **keys):
    """A room with one way out, in its east wall, which ends at the door `exit`."""
    low, high = 6 - across / 2, 6 + across / 2
    if drawn.startswith("outer"):
        shape = line(12, low, 12, high) if drawn == "outer line" else box(11.5, low, 12, high)
        return [ROOM, Door(id="exit", shape=shape, **keys)]
    beyond = Floor(shape=box(12, low, 12.2, high) | box(12.2, 0, 16, 12))
    plan = [ROOM, beyond, Door(id="exit", shape=box(15, 0, 16, 12))]
    if drawn == "gap":
        return plan
    shape = line(12.1, low, 12.1, high) if drawn == "inner line" else box(11.9, low - 0.1, 12.3, high + 0.1)
    return [*plan, Door(id="inner", from_zone="room", shape=shape, **keys)]


def flow(plan, people=150, **options):
    scene = Scene(plan, spread(people, 3, 1, 11, 11), "exit", **options).run(200)
    assert np.isfinite(scene.left_at).all()
    assert scene.stays_on_the_floor()
    return scene.flow


@pytest.mark.parametrize(("across", "expected"), [(1, 1.82), (2, 3.93)])
def test_an_opening_passes_as_many_however_it_is_drawn(across, expected):
    assert opening_capacity(across, 1.34).flow == pytest.approx(expected, abs=0.01)
    flows = [flow(room(drawn, across)) for drawn in (*DOORS, "gap")]
    assert flows == pytest.approx([expected] * 5, rel=0.08)


@pytest.mark.parametrize("drawn", DOORS)
def test_a_design_flow_holds_whatever_the_drawing(drawn):
    assert flow(room(drawn, 2, flow=0.5), people=60) == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("drawn", DOORS)
def test_a_width_overrules_the_drawing(drawn):
    assert flow(room(drawn, 3, width=1)) == pytest.approx(1.82, rel=0.08)


@pytest.mark.parametrize(("across", "measured"), HERMES.items())
def test_capacity_agrees_with_wide_bottlenecks(across, measured):
    assert opening_capacity(across, 1.55).flow == pytest.approx(measured, rel=0.07)


def test_the_crowd_reaches_the_capacity_of_a_wide_bottleneck():
    model = ModelSettings(free_speed=1.55, free_speed_spread=0.18)
    assert flow(room("gap", 3), people=300, settings=model) == pytest.approx(HERMES[3.0], rel=0.1)


def test_a_flow_comes_before_a_width_and_that_before_the_drawing():
    given = [(1.3, 2, 3), (None, 2, 3), (None, None, 3), (None, None, None)]
    capacities = [door_capacity(*one, free_speed=1.55) for one in given]
    assert [one.basis for one in capacities] == ["flow", "width", "drawing", "assumed"]
    assert [one.flow for one in capacities] == pytest.approx([1.3, 4.55, 7.45, 2.1])


@pytest.mark.parametrize(
    ("shape", "across"),
    [
        (box(10, 5, 12, 6), 1),  # deeper than it is wide
        (box(11.5, 5, 12.5, 7), 2),  # across the wall
        (box(11, 0, 12, 12), 12),  # the whole end of the room
        (box(4, 4, 5, 7), 3),  # standing free
    ],
)
def test_a_polygon_is_as_wide_as_the_wall_that_it_lies_at(shape, across):
    layout = Layout(Plan((ROOM, Door(id="exit", shape=shape))))
    assert layout.door_widths["exit"] == pytest.approx(across, abs=0.01)


@pytest.mark.parametrize(
    ("obstacles", "widths"),
    [
        ([box(6, 0, 6.2, 5), box(6, 6.5, 6.2, 12)], [1.5]),
        ([box(6, 0, 6.2, 11)], [1]),  # in a corner of the room
        ([box(4, 0, 8, 5), box(4, 6, 8, 12)], []),  # a corridor
        ([box(6, 3, 6.5, 3.5), box(6, 7, 6.5, 7.5), Point(3, 3).buffer(1)], []),  # pillars
    ],
)
def test_a_gap_lies_at_the_end_of_a_wall(obstacles, widths):
    world = Layout(Plan((ROOM, *(Obstacle(shape=shape) for shape in obstacles)))).world(ModelSettings())
    assert world.openings["flow"] == pytest.approx([opening_capacity(one, 1.34).flow for one in widths])
