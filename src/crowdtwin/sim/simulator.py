"""The simulator's facade: advance a crowd on the best back end, under any state of the doors."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from crowdtwin.base.arrays import Floats
from crowdtwin.sim.backends import Backend, advance_on_gpu, chosen, takes_gpu
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.crowd import ANY_EXIT, Crowd
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.dynamics import Dynamics
from crowdtwin.sim.jit import FAR
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.wayfinding import route_lengths
from crowdtwin.sim.world import World

_CACHED_DOOR_STATES = 16  # chosen


class Simulator(Dynamics):
    """A world, a force law and behaviours. It holds no people, so threads and jobs can share one."""

    def __init__(self, world: World, settings: ModelSettings, behaviours: Sequence[Behaviour] = ()) -> None:
        super().__init__(world, settings, behaviours)
        self._for_doors = lru_cache(_CACHED_DOOR_STATES)(self._built_for)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Simulator, (self.world, self.settings, self.behaviours)

    @property
    def doors(self) -> Mapping[str, Passage]:
        """The state of each door and link that is not simply open."""
        return self.world.doors

    def with_doors(self, states: Mapping[str, Passage]) -> "Simulator":
        """This simulator with these doors and links in these states, and all others open.

        A running crowd can go on under it, and finds its new ways by itself.
        """
        changed = {door: Passage(state) for door, state in states.items() if state != Passage.OPEN}
        return self if changed == self.doors else self._for_doors(tuple(sorted(changed.items())))

    def distances(self, goal: int, x: ArrayLike, y: ArrayLike) -> Floats:
        """Metres by the shortest route from plane points to a goal or ANY_EXIT; infinite if there is none."""
        if goal != ANY_EXIT and not 0 <= goal < len(self.world.goal_ids):
            raise ValueError(f"there is no goal {goal}")
        points = np.array(np.broadcast_arrays(x, y), np.float32)
        lengths = np.empty(points.shape[1:], np.float32)
        route_lengths(self.world.routes, goal, points.reshape(2, -1), lengths.reshape(-1))
        return np.where(lengths < FAR, lengths, np.inf)

    def advance(self, crowd: Crowd, steps: int, *, threads: int = 1, backend: Backend | None = None) -> None:
        """Move a crowd on, in place.

        Args:
            crowd: the people, for every member of an ensemble.
            steps: how many steps of `settings.step` seconds to run.
            threads: the most CPU threads to use. The result does not depend on it.
            backend: by default the one that CROWDTWIN_BACKEND names, or else the faster for this crowd.
        """
        if not (self.uses_gpu(crowd, backend) and advance_on_gpu(self, crowd, steps, chosen(backend))):
            self.advance_on_cpu(crowd, steps, threads)

    def uses_gpu(self, crowd: Crowd, backend: Backend | None = None) -> bool:
        """Whether `advance` will give this crowd to a GPU. Its behaviours' states are added first."""
        self.prepare(crowd)
        return takes_gpu(self, crowd, chosen(backend))

    def _built_for(self, states: tuple[tuple[str, Passage], ...]) -> "Simulator":
        world = self.world.with_doors(dict(states))
        other = Simulator(world, self.settings, [behaviour.in_world(world) for behaviour in self.behaviours])
        other._for_doors = self._for_doors
        return other
