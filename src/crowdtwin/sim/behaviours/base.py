"""What the behaviours have in common."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.behaviours.minds import Clock, clock_at
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.world import World

_shared_clock = lru_cache(16)(clock_at)  # every pass of a decision reads the same one


@dataclass(frozen=True)
class Situated(Behaviour):
    """A behaviour that sees the world under the door states of its simulator."""

    world: World
    step: float  # s

    def in_world(self, world: World) -> Self:
        return replace(self, world=world)

    def clock(self, crowd: Crowd) -> Clock:
        return _shared_clock(crowd.step, self.step)
