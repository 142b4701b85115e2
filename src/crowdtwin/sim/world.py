"""A plan as the simulator sees it: plain arrays, which can be sent to a host without shapely."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from crowdtwin.base.arrays import Integers, Records
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.graph import shortest_ways
from crowdtwin.sim.jit import dtype_of
from crowdtwin.sim.links import Links
from crowdtwin.sim.plane import Plane
from crowdtwin.sim.routes import EXIT, Routes
from crowdtwin.sim.walls import SHUT


class Opening:
    """A door or a gap in a wall. The exits come first, in the order of their goals."""

    flow: float  # people a second at most
    error: float  # standard deviation of the flow's logarithm
    free_speed: float  # m/s of the people whom that flow is for; 0 for a design flow, which holds for all
    haste: float  # the share by which people there exceed the speed that a corridor would leave them
    burst: float  # people who may pass sooner than that flow allows
    is_exit: int
    x: float  # the middle of an inner opening
    y: float
    across_x: float  # the unit vector through it, either way
    across_y: float


OPENING = dtype_of(Opening)


@dataclass(frozen=True, eq=False)
class World:
    """The arrays are as drawn, with every door open. `routes` is what becomes of them under `doors`."""

    plane: Plane
    walls: Records
    nodes: Records
    sight_lines: Integers
    goals: Records
    edges: Records
    links: Links
    openings: Records
    goal_ids: tuple[str, ...]  # `Person.goal` indexes these
    door_goals: Mapping[str, int]  # the goal that stands for each door, outer or inner
    link_ids: tuple[str, ...]
    doors: Mapping[str, Passage] = field(default_factory=dict)

    def with_doors(self, states: Mapping[str, Passage]) -> Self:
        if unknown := states.keys() - self.door_goals.keys() - set(self.link_ids):
            raise ValueError(f"the plan has no door or link {min(unknown)!r}")
        return replace(self, doors=states)

    @cached_property
    def routes(self) -> Routes:
        walls = self.walls.copy()
        goals = self.goals.copy()
        for door in self.doors.keys() & self.door_goals.keys():
            goal = self.door_goals[door]
            state = self.doors[door]
            lets_by = np.where(walls["stops_entry"], state.lets_in, state.lets_out)
            walls["state"][(walls["door"] == goal) & ~lets_by] = SHUT
            goals["is_open"][goal] &= (
                state.lets_out if goals["role"][goal] == EXIT else state != Passage.CLOSED
            )
        hops = self.links.open_hops(
            self.nodes, [self.doors.get(link, Passage.OPEN) for link in self.link_ids]
        )
        remaining, onward = shortest_ways(walls, self.nodes, self.sight_lines, hops, goals, self.edges)
        version = zlib.crc32(repr(sorted(self.doors.items())).encode()) >> 2 | 1 if self.doors else 0
        return Routes(walls, self.nodes, hops, goals, self.edges, remaining, onward, version)
