"""What the zone layer shows the detectors."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Excess:
    """Counts at a door or in a zone, beside what is usual there at this time of the week."""

    door: str | None  # None: the counts are the zone's own occupancy
    zone: str | None
    leaving: bool = False
    observed: float  # people through the door in `minutes`, or in the zone
    usual: float
    minutes: float
    deviations: float  # how far above the usual, in units of its ordinary spread


@dataclass(frozen=True, kw_only=True)
class CountEvidence:
    """The same object is shown until something in it changes."""

    # Only places with a sound sensor, a known rhythm, and nothing announced.
    excesses: tuple[Excess, ...] = ()
    watched: int = 0  # places and directions that have a usual; only those notably above it are listed
    learning: bool = False  # nothing is known yet of what is usual at this time
