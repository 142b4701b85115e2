"""The most people that a door or a gap in a wall passes in a second, and how well that is known.

An opening w metres wide, with a queue of people whose free speed is v, passes

    J = max(0.45 + 1.65 w, 2.9 w − 1.25) × v / 1.55   people a second

The first line is fitted to Jülich's gates and corridor exits of 0.5 to 1.6 m, and the second to its HERMES
bottlenecks of 2.4 to 5 m, whose walkers had a free speed of 1.55 m/s. That flow is in proportion to the
free speed is assumed, as in Weidmann's curve.
"""

from dataclasses import dataclass, replace
from typing import Literal

MAX_FLOW = 1000.0  # people a second that a door may be given; chosen
MAX_WIDTH = 500.0  # m; chosen

# The time from an alarm to setting out, where a site gives none. Chosen.
REACTION_TIME = 30.0  # s, the median
REACTION_ERROR = 0.7  # standard deviation of its logarithm

_LINES = ((0.45, 1.65), (-1.25, 2.9))  # people a second at no width, and for each metre
_LABORATORY_SPEED = 1.55  # m/s

# Standard deviations of the logarithm, all chosen. That of a width lets the band of a door of 1 m reach
# the design flow of 1.3 people a second (SFPE Handbook of Fire Protection Engineering).
_DESIGN_ERROR = 0.1
_WIDTH_ERROR = 0.25
_ASSUMED_ERROR = 0.5
_ASSUMED_WIDTH = 1.0  # m; chosen


@dataclass(frozen=True)
class DoorCapacity:
    """`basis` is what it was worked out from. With `assumed`, nothing is known of the door."""

    flow: float  # people a second
    error: float  # standard deviation of the flow's logarithm
    width: float | None  # m, as given or drawn
    basis: Literal["flow", "width", "drawing", "assumed"]


def opening_capacity(width: float, free_speed: float) -> DoorCapacity:
    """The capacity of an opening `width` metres wide, for people whose mean free speed is given in m/s."""
    flow = max(base + slope * width for base, slope in _LINES) * free_speed / _LABORATORY_SPEED
    return DoorCapacity(flow, _WIDTH_ERROR, width, "drawing")


def door_capacity(
    flow: float | None, width: float | None, drawn_width: float | None, free_speed: float
) -> DoorCapacity:
    """A door's capacity from the first that is known of its design flow, its width and its drawing."""
    if flow:
        return DoorCapacity(flow, _DESIGN_ERROR, width or drawn_width, "flow")
    if width:
        return replace(opening_capacity(width, free_speed), basis="width")
    if drawn_width:
        return opening_capacity(drawn_width, free_speed)
    return DoorCapacity(opening_capacity(_ASSUMED_WIDTH, free_speed).flow, _ASSUMED_ERROR, None, "assumed")
