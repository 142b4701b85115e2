"""The keys of `site.yaml`, composed from each package's own settings."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, TypeAlias
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, with_config

from crowdtwin.detectors.detector import DetectorSettings
from crowdtwin.ingest.columns import check_name
from crowdtwin.ingest.errors import nearest, quoted
from crowdtwin.ingest.read_options import ReadOptions
from crowdtwin.sim.behaviours.settings import BehaviourSettings
from crowdtwin.sim.plan import GROUND, check_door
from crowdtwin.sim.settings import DECISION_INTERVAL, ModelSettings, preset_values
from crowdtwin.twin.site.settings.calendar import CalendarPeriod, Hours
from crowdtwin.twin.site.settings.cameras import CameraEntry
from crowdtwin.twin.site.settings.forecast import ForecastSettings
from crowdtwin.twin.site.settings.gtfs import GtfsKeys
from crowdtwin.twin.site.settings.levers import Lever, Prohibition
from crowdtwin.twin.site.settings.polling import PollingKeys
from crowdtwin.twin.site.settings.routes import MAX_ROUTES, RouteEntry
from crowdtwin.twin.site.settings.rules import MAX_RULES, RuleEntry
from crowdtwin.twin.site.settings.service import ServiceKeys
from crowdtwin.twin.site.settings.sources import SourceEntry

OUTSIDE = "outside"  # the other side of a door that names none
# The name becomes a level of MQTT topics, and a folder on any system.
_SITE_NAME = re.compile(r'(?![.$ ])[^/\\+#:*?"<>|]{1,64}(?<![. ])')
Id = Annotated[str, Field(min_length=1), AfterValidator(check_name)]
DisplayName = Annotated[str, AfterValidator(check_name)]
Positive = Annotated[float, Field(gt=0)]


def coarsest(model: ModelSettings) -> ModelSettings:
    """The model at the longest step that it accepts as stable."""
    for steps in range(1, model.steps_per_decision):
        with suppress(ValueError):
            return replace(model, step=DECISION_INTERVAL / steps)
    return model


def _with_preset(section: object) -> object:
    """`model: evacuation` is short for `model: {preset: evacuation}`."""
    if isinstance(section, str):
        return dict(preset_values(section))
    if isinstance(section, dict) and "preset" in section:
        overrides = dict(section)
        return {**preset_values(overrides.pop("preset")), **overrides}
    return section


ModelSection: TypeAlias = Annotated[ModelSettings, BeforeValidator(_with_preset)]


def _plugin_section(section: object) -> object:
    """Plain values, since they go to other packages and processes."""
    if not isinstance(section, dict | bool):
        raise ValueError("give its settings, `true` for none, or `false` to switch it off")
    return json.loads(json.dumps(section, default=str))


PluginSection: TypeAlias = Annotated[dict[str, Any] | bool, BeforeValidator(_plugin_section)]


def _check_site_name(name: str) -> str:
    if not (_SITE_NAME.fullmatch(name) and name.isprintable()):
        raise ValueError(
            f"{quoted(name)} cannot name a topic or a folder: use letters, digits and hyphens, up to 64"
        )
    return name


def _check_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = sorted(available_timezones())
        by_name = {zone.rpartition("/")[2]: zone for zone in zones} | {zone: zone for zone in zones}
        meant = None if re.search(r"\d", name) else nearest(name, by_name, likeness=0.8)
        hint = f"did you mean {quoted(by_name[meant])}?" if meant else "give a name such as Europe/Vienna"
        raise ValueError(f"there is no timezone {quoted(name)}: {hint}") from None
    return name


@dataclass(frozen=True, kw_only=True)
class ZoneEntry:
    id: Id
    display_name: DisplayName | None = None
    capacity: Positive | None = None
    within: str | None = None  # a zone without a shape, of which this one is a part
    hours: Hours | None = None
    calendar: tuple[CalendarPeriod, ...] = ()


@dataclass(frozen=True, kw_only=True)
class DoorEntry:
    id: Id
    display_name: DisplayName | None = None
    into: str | None = None
    from_zone: Annotated[str | None, Field(alias="from")] = None  # None is outside
    escape: bool | None = None  # whether an evacuation may leave by it; None: unless vehicles call at it
    flow: float | None = None  # people a second at most
    width: float | None = None  # m
    footfall: bool = False  # it counts passers-by, for no zone

    def __post_init__(self) -> None:
        if self.footfall and (self.into or self.from_zone):
            raise ValueError("a door with `footfall` counts for no zone: remove it, or `into` and `from`")
        check_door(self.flow, self.width)


@dataclass(frozen=True, kw_only=True)
class Backdrop:
    """A picture under a storey's plan. It is turned about its lower left corner, which lies at x, y."""

    image: Annotated[str, Field(min_length=1)]  # relative to the site file
    storey: Id = GROUND
    width: Positive | None = None  # m from its left edge to its right; None until its scale is set
    x: float = 0.0
    y: float = 0.0
    turn: float = 0.0  # degrees, anticlockwise


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False))
@dataclass(frozen=True, kw_only=True)
class SiteFile(GtfsKeys, PollingKeys, ServiceKeys):
    schedule: str | None = None  # a CSV or iCalendar file
    name: Annotated[str, AfterValidator(_check_site_name)]
    display_name: DisplayName | None = None
    timezone: Annotated[str, AfterValidator(_check_timezone)] = "UTC"
    hours: Hours | None = None
    calendar: tuple[CalendarPeriod, ...] = ()
    plan: str | None = None
    backdrops: tuple[Backdrop, ...] = ()
    zones: tuple[ZoneEntry, ...] = ()
    doors: tuple[DoorEntry, ...] = ()
    levers: tuple[Lever, ...] | None = None  # None: hold or meter the doors that lead in
    never: tuple[Prohibition, ...] = ()
    sources: tuple[SourceEntry, ...] = ()
    files: tuple[ReadOptions, ...] = ()
    cameras: tuple[CameraEntry, ...] = ()
    rules: Annotated[tuple[RuleEntry, ...], Field(max_length=MAX_RULES)] = ()
    routes: Annotated[tuple[RouteEntry, ...], Field(max_length=MAX_ROUTES)] = ()
    model: ModelSection = field(default_factory=ModelSettings)
    behaviours: BehaviourSettings = field(default_factory=BehaviourSettings)
    forecast: ForecastSettings = field(default_factory=ForecastSettings)
    detectors: DetectorSettings = field(default_factory=DetectorSettings)
    plugins: dict[str, PluginSection] = field(default_factory=dict)
