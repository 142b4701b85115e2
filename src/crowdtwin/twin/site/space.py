"""A site's plan, compiled for the engine."""

from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdtwin.ingest.observations import Names
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Plan, Zone
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.site.areas import Areas
from crowdtwin.twin.site.schema import SiteFile


class Space:
    """Everything here is in plane coordinates."""

    def __init__(self, plan: Plan, settings: SiteFile, zone_ids: tuple[str, ...]) -> None:
        self.plan, self.settings = plan, settings
        self.layout = Layout(plan)
        self.plane = self.layout.plane
        shapes = {zone.id: self.layout.shape_of(zone) for zone in plan.of(Zone)}
        self.zones = Areas([shapes.get(zone, shapely.Polygon()) for zone in zone_ids])
        self.is_drawn = np.array([zone in shapes for zone in zone_ids], bool)
        self.zone_floor_areas = shapely.area(shapely.intersection(self.zones.shapes, self.layout.floor))  # m²

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.layout.world(self.settings.model), self.settings.model)

    def storey_indices(self, storeys: Names | None) -> NDArray[np.intp]:
        """Indices into the plane's storeys. No name, like an unknown one, is the first."""
        if storeys is None:
            return np.zeros((), np.intp)
        indices: NDArray[np.intp] = (storeys[:, None] == np.array(self.plane.storeys)).argmax(axis=1)
        return indices
