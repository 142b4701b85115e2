"""What a detector is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import ClassVar

from shapely.geometry.base import BaseGeometry

from crowdtwin.base.state import StateDict
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.detectors.findings import Assessment
from crowdtwin.detectors.settings import DetectorSettings
from crowdtwin.sim.simulator import Simulator


@dataclass(frozen=True, kw_only=True)
class Scene:
    """What stays the same for a detector's whole life."""

    settings: DetectorSettings
    timezone: tzinfo
    simulator: Simulator | None  # None on a site without a plan
    floor: BaseGeometry | None = None  # in the plane; without it, fields cover all of that
    # The zones round each zone that has any, from the nearest, by their places in `ZoneState`.
    enclosing_zones: Mapping[int, tuple[int, ...]] = field(default_factory=dict)


class Detector:
    """Every subclass in `crowdtwin.detectors.checks` runs on every site. It has no clock and does no I/O."""

    name: ClassVar[str]  # of its section of the twin's memory
    reads_forecasts: ClassVar[bool] = (
        False  # it is also woken by each forecast, with `zones` as its only evidence
    )

    def __init__(self, scene: Scene, memory: StateDict) -> None:
        """`memory` is empty, or what `state_dict` gave, perhaps for an earlier drawing of the site."""
        self.scene = scene

    def assess(self, evidence: Evidence) -> Assessment:
        """Called whenever the twin's state has changed, so at uneven intervals."""
        raise NotImplementedError

    def state_dict(self) -> StateDict:
        """Copies of what it has learned, keyed by ids and plan coordinates."""
        return {}
