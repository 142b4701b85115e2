"""A site as the ensemble simulates it: at a coarser step, with its metrics and its doors' states."""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

import numpy as np
import shapely

from crowdtwin.base.arrays import Mask, Numbers, Records
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Door, Link
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.forecast.agents.destinations import BoardingTimetable
from crowdtwin.twin.forecast.agents.level_of_detail import LowDetailSimulator
from crowdtwin.twin.forecast.agents.metrics import EnsembleMetrics
from crowdtwin.twin.forecast.agents.path_following import PathFollowing
from crowdtwin.twin.forecast.agents.trails import around_link
from crowdtwin.twin.forecast.flow.tracked.origins import Origins
from crowdtwin.twin.site.areas import Areas
from crowdtwin.twin.site.schema import coarsest
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.situation import Mode, Situation

# Both chosen.
_PASSING = 0.5  # m beside a link within which a trail is taken to use it
_SPOT_SPACING = 0.25  # m


class SiteModel:
    """It holds no people, so jobs share it."""

    def __init__(self, space: Space, origins: Origins) -> None:
        self.space = space
        self.origins = origins
        self.settings = coarsest(space.settings.model)

    @cached_property
    def coarse(self) -> Space:
        return self.space.with_model(self.settings)

    @cached_property
    def metrics(self) -> EnsembleMetrics:
        return EnsembleMetrics.of(self.space.layout)

    @cached_property
    def entry_points(self) -> tuple[Numbers, ...]:
        """By outer door, points in it at which someone can stand."""
        doors = (door for door in self.space.plan.of(Door) if not door.is_inner)
        outlines = (self.space.layout.area_of(door).boundary for door in doors)
        return tuple(shapely.get_coordinates(shapely.segmentize(line, _SPOT_SPACING)) for line in outlines)

    def simulator(
        self, samples: Records, situation: Situation, timetable: BoardingTimetable, *, low_detail: bool
    ) -> Simulator:
        """A simulator for the situation, in which people follow the trails of `samples` or evacuate."""
        doors = self._drawn(situation.doors)
        if situation.mode == Mode.EVACUATION and self.origins.doors:
            base = cast("Simulator", self.coarse.evacuation(doors))
            return Simulator(base.world, self.settings, (*base.behaviours, self.metrics))
        base = self.coarse.simulator.with_doors(doors)
        path_following = PathFollowing(samples, base.world.routes, self.settings, timetable.rows)
        full = Simulator(base.world, self.settings, (*base.behaviours, path_following, self.metrics))
        return LowDetailSimulator(full, samples) if low_detail and not base.behaviours else full

    def blocked(self, samples: Records, situation: Situation) -> Mask:
        """The samples that pass a door in a way that it does not allow, or a link that is not fully open."""
        doors = self._drawn(situation.doors)
        no_way_out = [not doors.get(door, Passage.OPEN).lets_out for door in self.origins.doors]
        blocked: Mask = np.array([*no_way_out, False])[samples["exit"]]
        for id, state in doors.items():
            if isinstance(link := self._passages[id], Link):
                beside = around_link(self.space.layout, link, link.width / 2 + _PASSING)
                blocked |= Areas([beside]).contain(samples["x"], samples["y"])[:, 0]
            elif id in self.metrics.ids:
                inward, outward = self.metrics.passing(id, samples)
                blocked[inward] |= not state.lets_in
                blocked[outward] |= not state.lets_out
        return blocked

    @cached_property
    def _passages(self) -> dict[str, Door | Link]:
        return {f.id: f for f in self.space.plan.features if isinstance(f, Door | Link)}

    def _drawn(self, doors: Mapping[str, Passage]) -> dict[str, Passage]:
        """The doors that are not simply open, less those that have no shape."""
        return {id: state for id, state in doors.items() if id in self._passages and state != Passage.OPEN}
