"""The most people that a door passes in a second, and how well that is known.

An opening w metres wide, with a queue of people whose free speed is v, passes

    J = max(1.9 w, 2.7 (w − 0.3)) × v / 1.55   people a second

Narrow openings pass 1.9 a second and metre (Seyfried et al. 2009). Wide ones follow the effective width
of the SFPE Handbook, which leaves 0.15 m unused at each jamb. The 2.7 is fitted to Jülich's HERMES
bottlenecks of 2.4 to 5 m, whose walkers had a free speed of 1.55 m/s.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from crowdtwin.sim.doorways import closing_line
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door

_NARROW_FLOW = 1.9  # people a second and metre
_WIDE_FLOW = 2.7  # likewise, of effective width
_BOUNDARY_LAYERS = 0.3  # m
_LABORATORY_SPEED = 1.55  # m/s

# Standard deviations of the logarithm, all chosen. That of a width puts the design flow of 1.3 people a
# second and metre, and the laboratory's 1.9, in the 80% band of a door of 1 m.
_DESIGN_ERROR = 0.1
_WIDTH_ERROR = 0.2
_ASSUMED_ERROR = 0.5
_ASSUMED_WIDTH = 1.0  # m; chosen
_ON_THE_WALL = 0.01  # m; chosen
_MIN_CONTACT = 0.35  # m: a polygon that touches less of the wall stands free; chosen

# The time from an alarm to setting out, where a site gives none. Chosen.
REACTION_TIME = 30.0  # s, the median
REACTION_ERROR = 0.7  # standard deviation of its logarithm


@dataclass(frozen=True)
class DoorCapacity:
    """`basis` is what it was worked out from. With `assumed`, nothing is known of the door."""

    flow: float  # people a second
    error: float  # standard deviation of the flow's logarithm
    width: float | None  # m, as given or drawn
    basis: Literal["flow", "width", "drawing", "assumed"]


def opening_capacity(width: float, free_speed: float) -> DoorCapacity:
    """The capacity of an opening `width` metres wide, for people whose mean free speed is given in m/s."""
    flow = max(_NARROW_FLOW * width, _WIDE_FLOW * (width - _BOUNDARY_LAYERS)) * free_speed / _LABORATORY_SPEED
    return DoorCapacity(flow, _WIDTH_ERROR, width, "drawing")


def door_capacity(
    flow: float | None, width: float | None, drawn_width: float | None, free_speed: float
) -> DoorCapacity:
    """A door's capacity from the first that is known of its design flow, its width and its drawing."""
    known = width or drawn_width
    if flow:
        return DoorCapacity(flow, _DESIGN_ERROR, known, "flow")
    if known:
        basis: Literal["width", "drawing"] = "width" if width else "drawing"
        return DoorCapacity(opening_capacity(known, free_speed).flow, _WIDTH_ERROR, known, basis)
    return DoorCapacity(opening_capacity(_ASSUMED_WIDTH, free_speed).flow, _ASSUMED_ERROR, None, "assumed")


def drawn_width(layout: Layout, door: Door) -> float:
    """Metres across a door as it is drawn."""
    shape = layout.shape_of(door)
    if shape.is_empty:
        return 0.0
    if door.is_inner:
        line = shapely.LineString(closing_line(shape, layout.floor, None, None))
        return float(line.intersection(layout.floor).length)
    if not shape.area:
        return float(shape.length)
    corners = shapely.get_coordinates(shape.minimum_rotated_rectangle)
    longer_side = float(np.hypot(*np.diff(corners, axis=0).T).max())
    walls = shapely.clip_by_rect(layout.floor.boundary, *shape.buffer(1).bounds)
    contact = walls.intersection(shape.buffer(_ON_THE_WALL, join_style="mitre")).length - 2 * _ON_THE_WALL
    front = shape.boundary.intersection(layout.floor).difference(walls.buffer(_ON_THE_WALL)).length
    limits = (length for length in (contact, front + 2 * _ON_THE_WALL) if length >= _MIN_CONTACT)
    return min([longer_side, *limits])
