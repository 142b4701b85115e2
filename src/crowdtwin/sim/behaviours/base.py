"""What the behaviours have in common."""

from dataclasses import dataclass, replace
from typing import Self

from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.behaviours.minds import Clock, clock_of
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.world import World


@dataclass(frozen=True)
class Situated(Behaviour):
    """A behaviour that sees the world under the door states of its simulator."""

    world: World
    step: float  # s

    def in_world(self, world: World) -> Self:
        return replace(self, world=world)

    def clock(self, crowd: Crowd) -> Clock:
        return clock_of(crowd, self.step)
