"""A site as forecasts run on it: a coarser step, and what is counted on the way."""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Door, Link
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.forecast.agents.coasting import Coasting
from crowdtwin.twin.forecast.agents.following import Following
from crowdtwin.twin.forecast.agents.places import Places
from crowdtwin.twin.forecast.agents.tally import Tally
from crowdtwin.twin.site.areas import Areas
from crowdtwin.twin.site.settings.model import coarsest
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.situation import Mode, Situation

_PASSING = 0.8  # m from a door or link within which a trail is taken to use it
_SPOT_SPACING = 0.25  # m


class Stage:
    """It holds no people, so jobs share it."""

    def __init__(self, space: Space, places: Places) -> None:
        self.space, self.places = space, places
        self.settings = coarsest(space.settings.model)

    @cached_property
    def coarse(self) -> Space:
        return self.space.with_model(self.settings)

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.space.layout)

    @cached_property
    def spots(self) -> tuple[Numbers, ...]:
        """By outer door, points in it at which someone can stand."""
        doors = (door for door in self.space.plan.of(Door) if not door.is_inner)
        outlines = (self.space.layout.area_of(door).boundary for door in doors)
        return tuple(shapely.get_coordinates(shapely.segmentize(line, _SPOT_SPACING)) for line in outlines)

    def simulator(self, samples: Records, situation: Situation, *, coasting: bool) -> Simulator:
        doors = self._drawn(situation.doors)
        if situation.mode == Mode.EVACUATION and self.places.doors:
            base = cast("Simulator", self.coarse.evacuation(doors))
            return Simulator(base.world, self.settings, (*base.behaviours, self.tally))
        base = self.coarse.simulator.with_doors(doors)
        following = Following(samples, base.world.routes.walls, self.settings, bool(self.places.doors))
        full = Simulator(base.world, self.settings, (*base.behaviours, following, self.tally))
        return Coasting(full, samples) if coasting and not base.behaviours else full

    def barred(self, samples: Records, situation: Situation) -> NDArray[np.bool_]:
        """The samples that leave by a door which lets nobody out, or pass a door or link not fully open."""
        doors = self._drawn(situation.doors)
        if not doors:
            return np.zeros(len(samples), bool)
        no_way_out = [not doors.get(door, Passage.OPEN).lets_out for door in self.places.doors]
        shapes = [
            self.space.layout.shape_of(self._passages[id]) for id in doors if id not in self.places.doors
        ]
        passes = Areas([shapely.union_all(shapes).buffer(_PASSING, quad_segs=2)])
        barred: NDArray[np.bool_] = np.array([*no_way_out, False])[samples["exit"]]
        return barred | passes.contain(samples["x"], samples["y"])[:, 0]

    @cached_property
    def _passages(self) -> dict[str, Door | Link]:
        return {f.id: f for f in self.space.plan.features if isinstance(f, Door | Link)}

    def _drawn(self, doors: Mapping[str, Passage]) -> dict[str, Passage]:
        """The doors that are not simply open, less those that have no shape."""
        return {id: state for id, state in doors.items() if id in self._passages and state != Passage.OPEN}
