"""A plan as the simulator sees it: plain arrays, which can be sent to a host without shapely."""

from dataclasses import dataclass

from crowdtwin.sim.plane import Plane
from crowdtwin.sim.routes import Routes


@dataclass(frozen=True)
class World:
    plane: Plane
    routes: Routes
    goal_ids: tuple[str, ...]  # `Person.goal` indexes these
