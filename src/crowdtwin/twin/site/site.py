"""A site, with its file and its plan merged."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.read_options import ReadOptions
from crowdtwin.sim.behaviours.features import ServicePoint
from crowdtwin.sim.capacity import DoorCapacity, door_capacity
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Coverage, Door, Lift, Line, Link, Plan, Zone
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.site.display_names import STOREY, DisplayNames, told_apart
from crowdtwin.twin.site.plugins import BehaviourFactory, DetectorFactory, SitePlugins
from crowdtwin.twin.site.schema import OUTSIDE, DoorEntry, SiteFile, ZoneEntry
from crowdtwin.twin.site.space import Space

# The numbers below are chosen, not fitted.
MAX_ZONE_DEPTH = 8  # wholes that a zone may be within

_TRACKED_HORIZONS = (5.0, 10.0, 30.0, 60.0, 120.0, 180.0, 300.0, 600.0, 900.0)  # s
_COUNTED_HORIZONS = (900.0, 1800.0, 3600.0, 10_800.0)
_DOOR_KEYS = ("into", "from_zone", "flow", "width")  # that both the plan and the site file can give


@dataclass(frozen=True)
class Site:
    """Immutable, so engines, jobs and threads can share one."""

    settings: SiteFile
    drawing: Plan | None = None
    folder: Path = Path()  # paths in the settings are relative to it
    file: Path | None = None  # the site file, from which a service can reload it
    layout: Layout | None = None  # of this very plan, to spare working it out again
    drawn_names: Mapping[tuple[str, str], str] = field(default_factory=dict, hash=False)  # by kind and id
    plugins: SitePlugins = field(default_factory=SitePlugins)

    def __repr__(self) -> str:
        storeys = len(self.drawing.storeys) if self.drawing else 0
        return f"<Site {self.name!r} storeys={storeys} zones={len(self.zones)} doors={len(self.doors)}>"

    def with_model(self, model: ModelSettings | str) -> Self:
        """This site with other parameters of the simulator, such as a calibration's `model` or a preset."""
        model = ModelSettings.preset(model) if isinstance(model, str) else model
        return replace(
            self, settings=replace(self.settings, model=model), plugins=self.plugins.adding((), ())
        )

    def with_read_options(self, options: ReadOptions) -> Self:
        """This site with one more entry in `files`, for what a file or a data frame does not tell."""
        return replace(self, settings=replace(self.settings, files=(*self.settings.files, options)))

    def with_plugins(
        self, *, detectors: Iterable[DetectorFactory] = (), behaviours: Iterable[BehaviourFactory] = ()
    ) -> Self:
        """This site with more detectors and behaviours, each a class or a `functools.partial` of one."""
        return replace(self, plugins=self.plugins.adding(detectors, behaviours))

    @property
    def name(self) -> str:
        return self.settings.name

    @cached_property
    def display_names(self) -> DisplayNames:
        """What people read in place of the ids of the site, its zones, doors and storeys."""
        written = self.written_names
        zones = {zone: written.get((Zone.kind, zone), zone) for zone in self.zone_ids}
        doors = {place: name for (kind, place), name in written.items() if kind not in (Zone.kind, STOREY)}
        doors |= {door.id: written.get((Door.kind, door.id), door.id) for door in self.doors}
        entered = {d.id: (d.into, *self.wholes[d.into]) for d in self.doors if d.into in self.wholes}
        return DisplayNames(
            site=self.settings.display_name or self.name,
            zones=told_apart(zones, self.wholes, zones),
            doors=told_apart(doors, entered, zones),
            storeys={storey: name for (kind, storey), name in written.items() if kind == STOREY},
        )

    @cached_property
    def written_names(self) -> dict[tuple[str, str], str]:
        """The display names as the files have them, by kind and id. The site file wins over the plan."""
        entries = ((Zone.kind, self.settings.zones), (Door.kind, self.settings.doors))
        given = {(kind, one.id): one.display_name for kind, own in entries for one in own if one.display_name}
        return {**self.drawn_names, **given}

    @cached_property
    def timezone(self) -> ZoneInfo:
        return ZoneInfo(self.settings.timezone)

    @cached_property
    def zones(self) -> tuple[ZoneEntry, ...]:
        """Drawn zones, then those without a shape. Every array of zone figures has this order."""
        zones = {zone.id: ZoneEntry(id=zone.id, capacity=zone.capacity) for zone in self._drawn.of(Zone)}
        for entry in self.settings.zones:
            zones[entry.id] = replace(entry, capacity=entry.capacity or zones.get(entry.id, entry).capacity)
        return tuple(zones.values())

    @cached_property
    def zone_ids(self) -> tuple[str, ...]:
        return tuple(zone.id for zone in self.zones)

    @cached_property
    def wholes(self) -> dict[str, tuple[str, ...]]:
        """What each zone is `within`, from the nearest. In a site with errors, a zone may be its own."""
        within = {zone.id: zone.within for zone in self.zones}
        chains: dict[str, list[str]] = {zone: [] for zone in within}
        for zone, chain in chains.items():
            whole = within[zone]
            while whole in within and whole not in chain and len(chain) <= MAX_ZONE_DEPTH:
                chain.append(whole)
                whole = within[whole]
        return {zone: tuple(chain) for zone, chain in chains.items()}

    @cached_property
    def doors(self) -> tuple[DoorEntry, ...]:
        """Drawn doors, then those without a shape."""
        doors = {d.id: DoorEntry(id=d.id, **_door_keys(d)) for d in self._drawn.of(Door)}
        for entry in self.settings.doors:
            drawn = doors.get(entry.id, entry)
            if entry.width:  # or a flow on the plan would overrule it
                drawn = replace(drawn, flow=None)
            doors[entry.id] = replace(entry, **_door_keys(drawn) | _door_keys(entry))
        return tuple(replace(d, from_zone=None) if d.from_zone == OUTSIDE else d for d in doors.values())

    @cached_property
    def door_capacities(self) -> dict[str, DoorCapacity]:
        """For every door, drawn or not: from its design flow, or else its width, or else its drawing."""
        drawn = self.space.door_capacities if self.space else {}
        speed = self.settings.model.free_speed
        return {d.id: drawn.get(d.id) or door_capacity(d.flow, d.width, None, speed) for d in self.doors}

    @cached_property
    def passage_ids(self) -> tuple[str, ...]:
        """All that can be opened and closed: doors, stairs, escalators and lifts."""
        links = [*self.plan.of(Link), *self.plan.of(Lift)] if self.plan else []
        return (*(door.id for door in self.doors), *(link.id for link in links))

    @cached_property
    def plan(self) -> Plan | None:
        """The drawing, with the sides and capacities of its doors as the site file has them."""
        if self.drawing is None:
            return None
        doors = {door.id: door for door in self.doors}
        return Plan(
            tuple(
                replace(f, **{key: getattr(doors[f.id], key) for key in _DOOR_KEYS})
                if isinstance(f, Door)
                else f
                for f in self.drawing.features
            )
        )

    @cached_property
    def space(self) -> Space | None:
        """The compiled plan; None on a site with counters alone."""
        return (
            None
            if self.plan is None
            else Space(self.plan, self.settings, self.zone_ids, self.folder, self.layout, self.plugins)
        )

    def require_space(self) -> Space:
        """Raises InputError on a site with counters alone."""
        if self.space is None:
            raise InputError(f"{self.name} has no plan to walk on: add `plan` to the site file")
        return self.space

    @property
    def horizons(self) -> tuple[float, ...]:
        """Seconds ahead to forecast when the caller names none. They include those that the rules need."""
        is_counted = not self.drawing or (any(door.into for door in self.doors) and not self._names_tracks)
        usual = _TRACKED_HORIZONS * bool(self.drawing) + _COUNTED_HORIZONS * is_counted
        ruled = [rule.ahead for rule in self.settings.rules if rule.ahead]
        return tuple(sorted({*(self.settings.forecast.horizons or usual), *ruled}))

    @cached_property
    def service_points(self) -> dict[str, ServicePoint]:
        return {service.id: service for service in self._drawn.of(ServicePoint)}

    @cached_property
    def has_service_points_or_lines(self) -> bool:
        return any(self._drawn.of(ServicePoint)) or any(self._drawn.of(Line))

    @property
    def _names_tracks(self) -> bool:
        """Whether its files tell of tracks, which may also come unannounced."""
        settings = self.settings
        is_placed = [one.is_placed for one in settings.sources] + [bool(c.ground) for c in settings.cameras]
        return any(is_placed) or any(self._drawn.of(Coverage))

    @property
    def _drawn(self) -> Plan:
        return self.drawing or Plan(())


def _door_keys(door: Door | DoorEntry) -> dict[str, Any]:
    return {key: value for key in _DOOR_KEYS if (value := getattr(door, key))}
