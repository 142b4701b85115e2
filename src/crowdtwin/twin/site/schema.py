"""The keys of `site.yaml`, composed from each package's own settings."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import ConfigDict, Field, with_config

from crowdtwin.detectors.settings import DetectorSettings
from crowdtwin.sim.behaviours.settings import BehaviourSettings
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.settings.counting import CountingKeys
from crowdtwin.twin.settings.forecast import ForecastSettings
from crowdtwin.twin.settings.model import ModelSection
from crowdtwin.twin.settings.service import ServiceKeys


@dataclass(frozen=True, kw_only=True)
class ZoneEntry:
    id: str
    capacity: float | None = None


@dataclass(frozen=True, kw_only=True)
class DoorEntry:
    id: str
    into: str | None = None
    from_zone: Annotated[str | None, Field(alias="from")] = None  # None is outside


@dataclass(frozen=True, kw_only=True)
class CameraEntry:
    id: str
    fps: float | None = None
    ground_points: tuple[tuple[float, float, float, float], ...] = ()


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False))
@dataclass(frozen=True, kw_only=True)
class SiteFile(CountingKeys, ServiceKeys):
    name: str
    timezone: str = "UTC"
    plan: str | None = None
    zones: tuple[ZoneEntry, ...] = ()
    doors: tuple[DoorEntry, ...] = ()
    cameras: tuple[CameraEntry, ...] = ()
    model: ModelSection = field(default_factory=ModelSettings)
    behaviours: BehaviourSettings = field(default_factory=BehaviourSettings)
    forecast: ForecastSettings = field(default_factory=ForecastSettings)
    detectors: DetectorSettings = field(default_factory=DetectorSettings)
