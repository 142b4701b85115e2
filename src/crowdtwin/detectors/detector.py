"""The interface of a detector, and the settings and context that it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import ClassVar

from shapely.geometry.base import BaseGeometry

from crowdtwin.base.state import StateDict
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.detectors.findings import Assessment
from crowdtwin.sim.plane import Plane
from crowdtwin.sim.simulator import Simulator

# All chosen. Optical flow stands in for tracks, so it has the same share; the rest is left to surges.
MOTION_BUDGET_SHARE = 0.75  # of the site's false alerts
_OVER_FALSE_ALERT = 1.3  # how much larger than an alert marked false the next must be
AFTER_EVACUATION = 60.0  # s in which people turn and come back, so that their motion is not scored


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    false_alerts_per_day: float = 2.0  # for the whole site

    def __post_init__(self) -> None:
        if not 0.001 <= self.false_alerts_per_day <= 1000:
            raise ValueError(f"false_alerts_per_day is {self.false_alerts_per_day}: give 0.001 to 1000")


@dataclass(frozen=True, kw_only=True)
class DetectorContext:
    """What stays the same for a detector's whole life."""

    settings: DetectorSettings
    timezone: tzinfo
    simulator: Simulator | None  # None on a site without a plan
    floor: BaseGeometry | None = None  # in the plane; without it, fields cover all of that
    # For each zone inside others, those others from the innermost, as indices into `ZoneState`.
    enclosing_zones: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    plane: Plane | None = None  # converts between the evidence's places and metres on the plan


class Detector:
    """Those in `crowdtwin.detectors.checks`, and plug-ins, run on every site. It has no clock and no I/O."""

    name: ClassVar[str]  # stored key: its section of the twin's memory
    reads_forecasts: ClassVar[bool] = False  # also run after each forecast, with `zones` alone

    def __init__(self, context: DetectorContext, memory: StateDict) -> None:
        """`memory` is empty, or what `state_dict` gave, perhaps for an earlier drawing of the site."""
        self.context = context

    def assess(self, evidence: Evidence) -> Assessment:
        """Called whenever the twin's state has changed, so at uneven intervals."""
        raise NotImplementedError

    def state_dict(self) -> StateDict:
        """Copies of what it has learned, keyed by ids and plan coordinates."""
        return {}


def taught_score(score: float, people: float, marked: Sequence[int], max_taught: float) -> float:
    """A score, held under 1 until the incident is clearly larger than those marked false at its place.

    Args:
        score: without marks.
        people: in the incident.
        marked: the most people of each alert that was marked false.
        max_taught: the score that opens an alert in any case.
    """
    if not marked:
        return score
    return max(min(score, people / (_OVER_FALSE_ALERT * max(*marked, 1))), score / max_taught)
