"""Tell door counts that give a zone's occupancy from those that only give footfall.

Occupancy is the people in less the people out. That takes both directions, counted about as completely, and
rows that are shorter than a visit. Without one of these the difference is an artefact.
"""

from collections.abc import Sequence

from crowdtwin.ingest.forms import DoorSummary
from crowdtwin.ingest.times import DAY, HOUR

# The numbers below are chosen, not fitted.
DAILY = 20 * HOUR  # a step of at least this is a day or more
_MAX_IMBALANCE = 2.0  # of the two directions, over a day or more
# In the documented columns a few rows may be far apart by chance, and nobody may have left yet.
_MIN_DOCUMENTED_STEPS = 4
_MIN_DOCUMENTED_SPAN = 2 * DAY


def why_only_footfall(into: Sequence[DoorSummary], out_of: Sequence[DoorSummary] = ()) -> str | None:
    """Why the counts of a zone's doors cannot give its occupancy, or None if they can.

    Args:
        into: the counted doors whose `in` leads into the zone.
        out_of: those whose `in` leads out of it.
    """
    doors = [*into, *out_of]
    for door in doors:
        if door.step >= DAILY and (door.is_export or door.span >= _MIN_DOCUMENTED_STEPS * door.step):
            return "each row covers a day or more"
    entered = sum(door.entered for door in into) + sum(door.left for door in out_of)
    left = sum(door.left for door in into) + sum(door.entered for door in out_of)
    fewer, more = sorted((entered, left))
    span = max((door.span for door in doors), default=0)
    if more <= _MAX_IMBALANCE * fewer:
        return None
    if any(door.is_one_way for door in doors) or (not fewer and span >= _MIN_DOCUMENTED_SPAN):
        return "only one direction is counted"
    if span >= DAY - HOUR and any(door.is_export for door in doors):
        return f"{entered:,.0f} are counted in and {left:,.0f} out"
    return None
