"""A site's plan, compiled for the engine."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Names
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.behaviours.automaton import Automaton
from crowdtwin.sim.behaviours.repertoire import Repertoire
from crowdtwin.sim.behaviours.services import Services
from crowdtwin.sim.capacity import DoorCapacity
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Plan, Zone
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.site.areas import Areas
from crowdtwin.twin.site.behaviours import load_repertoire, read_ties
from crowdtwin.twin.site.plugins import SitePlugins
from crowdtwin.twin.site.schema import SiteFile, ZoneEntry

# One for each state of the doors. The cache is outside the space, which is sent to other processes.
_cached_automaton = lru_cache(4)(Repertoire.automaton)


class Space:
    """Everything here is in plane coordinates."""

    def __init__(
        self,
        plan: Plan,
        settings: SiteFile,
        zone_ids: tuple[str, ...],
        folder: Path = Path(),
        layout: Layout | None = None,
        plugins: SitePlugins | None = None,
    ) -> None:
        """Raises InputError for an error in the behaviours. No kernel is compiled until it is needed."""
        self.plan = plan
        self.settings = settings
        self.zone_ids = zone_ids
        self.folder = folder
        self.plugins = SitePlugins() if plugins is None else plugins
        self.layout = layout or Layout(plan)
        self.plane = self.layout.plane
        shapes = {zone.id: self.layout.shape_of(zone) for zone in plan.of(Zone)}
        _add_wholes(shapes, settings.zones)
        self.zones = Areas([shapes.get(zone, shapely.Polygon()) for zone in zone_ids])
        self.is_drawn = np.array([zone in shapes for zone in zone_ids], bool)
        near = np.array([self.layout.floor_near(shape) for shape in self.zones.shapes], object)
        self.zone_floors = np.asarray(shapely.intersection(self.zones.shapes, near), object)
        self.zone_floor_areas = shapely.area(self.zone_floors)  # m²
        self.ties = read_ties(settings.behaviours.groups, folder)
        self._repertoire = load_repertoire(self.layout, settings, folder)

    @cached_property
    def door_capacities(self) -> dict[str, DoorCapacity]:
        """Of the doors that are drawn."""
        return self.layout.capacities(self.settings.model.free_speed)

    @cached_property
    def simulator(self) -> Simulator:
        """With the site's behaviours."""
        return self._simulator_with(self._repertoire.behaviours() + self._plugged_in)

    @cached_property
    def plain_simulator(self) -> Simulator:
        """With none, for crowds that do not last long enough to remember anything."""
        return self._simulator_with(()) if self.behaviours else self.simulator

    @cached_property
    def minded_simulator(self) -> Simulator:
        """For a crowd with groups or start delays, which the site itself may know nothing of."""
        return self._simulator_with(self._repertoire.behaviours(minded=True) + self._plugged_in)

    @property
    def behaviours(self) -> tuple[Behaviour, ...]:
        return self.simulator.behaviours

    @property
    def services(self) -> Services:
        return self._repertoire.services

    def evacuation(
        self, doors: Mapping[str, Passage] | None = None, *, quick: bool = False
    ) -> Simulator | Automaton:
        """What carries a crowd on once the alarm sounds: the force model or, if `quick`, the automaton."""
        simulator = self._alarmed.with_doors(doors or {})
        return _cached_automaton(self._repertoire, simulator.world) if quick else simulator

    def with_model(self, model: ModelSettings) -> "Space":
        settings = replace(self.settings, model=model)
        return Space(self.plan, settings, self.zone_ids, self.folder, self.layout, self.plugins)

    def storey_indices(self, storeys: Names | None) -> NDArray[np.intp]:
        """Indices into the plane's storeys. No name, like an unknown one, is the first."""
        if storeys is None:
            return np.zeros((), np.intp)
        indices: NDArray[np.intp] = (storeys[:, None] == np.array(self.plane.storeys)).argmax(axis=1)
        return indices

    @cached_property
    def _alarmed(self) -> Simulator:
        return self._simulator_with(self._repertoire.behaviours(alarm=True) + self._plugged_in)

    @cached_property
    def _plugged_in(self) -> tuple[Behaviour, ...]:
        settings = self.settings
        return self.plugins.build_behaviours(
            settings.plugins, self.plan, self._repertoire.world, settings.model
        )

    def _simulator_with(self, behaviours: tuple[Behaviour, ...]) -> Simulator:
        return Simulator(self._repertoire.world, self.settings.model, behaviours)


def _add_wholes(shapes: dict[str, BaseGeometry], zones: Sequence[ZoneEntry]) -> None:
    """Give a zone the shape of those `within` it, on whichever storeys, if each of them has one."""
    parts = defaultdict(list)
    for zone in zones:
        if zone.within is not None:
            parts[zone.within].append(zone.id)
    for whole in TopologicalSorter(parts).static_order():
        if whole in parts and all(part in shapes for part in parts[whole]):
            shapes[whole] = shapely.union_all([shapes[part] for part in parts[whole]])
