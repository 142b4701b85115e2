"""A world, a force law and behaviours: what every back end runs, and how the CPU's threads run it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import numpy as np

from crowdtwin.base.arrays import Floats
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.detours import Detours
from crowdtwin.sim.forces import PAIR_REACH, ForceLaw, law_of
from crowdtwin.sim.lifts import Lifts
from crowdtwin.sim.metering import Metering
from crowdtwin.sim.neighbours import SortedBodies
from crowdtwin.sim.routes import STOP, Routes
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.stairs import Stairways
from crowdtwin.sim.steering import steer
from crowdtwin.sim.stepping import (
    EVERYONE,
    NO_ONE,
    ActiveSet,
    Share,
    list_active,
    run_steps,
    strip_counts,
    total_forces,
)
from crowdtwin.sim.world import World

# Chosen: below these, a thread takes longer to hand work to than to do it.
_PEOPLE_PER_THREAD = 3000
_STEPS_PER_THREAD = 10_000  # agent-steps

Hook = Callable[[Crowd], None]
Task = Callable[[], object]
RunTogether = Callable[[Sequence[Task]], object]


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Dynamics:
    """How people move in one world. It holds no people, so threads and jobs can share one."""

    def __init__(self, world: World, settings: ModelSettings, behaviours: Sequence[Behaviour] = ()) -> None:
        self.world = world
        self.settings = settings
        self.law = law_of(settings)
        self.behaviours = tuple(behaviours)
        self.passes = (*self.behaviours, *_passes_needed(world, settings))

    def prepare(self, crowd: Crowd) -> None:
        """Add the behaviours' states to a crowd. Either back end needs this done before it advances one."""
        for behaviour in self.passes:
            behaviour.prepare(crowd)

    def advance_on_cpu(self, crowd: Crowd, steps: int, threads: int = 1) -> None:
        """Run a prepared crowd in place, with the same result on any number of threads.

        Threads take whole members, or else bands of one big crowd.
        """
        members, slots = crowd.people.shape
        if members == 1:
            self._advance(crowd, steps, max(min(threads, slots // _PEOPLE_PER_THREAD), 1))
            return
        threads = max(min(threads, members, members * slots * steps // _STEPS_PER_THREAD), 1)
        with _thread_team(threads) as together:
            together(
                [partial(self._advance, crowd.members(*part), steps, 1) for part in _parts(members, threads)]
            )
        crowd.step += steps

    def forces(self, crowd: Crowd) -> Floats:
        """The force on each person, [member, slot, axis], for the headings and speeds that they have."""
        active, (bodies,) = self._workspace(crowd, 1)
        walls = self.world.routes.walls
        step = crowd.step
        list_active(crowd.people, step, step + 1, active)
        run_steps(self.law, walls, crowd.people, active, bodies, step, step + 1, Share(EVERYONE, NO_ONE))
        forces = np.zeros((*crowd.people.shape, 2), np.float32)
        total_forces(self.law, walls, crowd.people.reshape(-1), forces.reshape(-1, 2))
        return forces

    def decision(self, route: Hook | None = None) -> list[Hook]:
        """What is done to a crowd at each decision, in order."""
        return [
            *(behaviour.choose_goals for behaviour in self.passes),
            route or self._route,
            *(behaviour.adjust_motion for behaviour in self.passes),
        ]

    @portable
    def _route(self, crowd: Crowd) -> None:
        crowd.each(steer, *self._for_steering(crowd))

    def _route_in_parts(self, threads: int, together: RunTogether, crowd: Crowd) -> None:
        given = self._for_steering(crowd)
        parts = (crowd.people[:, start:stop] for start, stop in _parts(crowd.people.shape[1], threads))
        together([partial(steer.loop, part, given) for part in parts])

    def _for_steering(self, crowd: Crowd) -> tuple[ForceLaw, Routes, int, int]:
        return self.law, self.world.routes, crowd.step, crowd.step + self.settings.steps_per_decision

    def _advance(self, crowd: Crowd, steps: int, threads: int) -> None:
        active, copies = self._workspace(crowd, threads)
        run = partial(run_steps, self.law, self.world.routes.walls, crowd.people, active)
        interval = self.settings.steps_per_decision
        end = crowd.step + steps
        with _thread_team(threads) as together:
            decision = self.decision(
                partial(self._route_in_parts, threads, together) if threads > 1 else None
            )
            while crowd.step < end:
                next_decision = (crowd.step // interval + 1) * interval
                if crowd.step % interval == 0:
                    for hook in decision:
                        hook(crowd)
                list_active(crowd.people, crowd.step, next_decision, active)
                stop = min(next_decision, end)
                if threads == 1:
                    run(copies[0], crowd.step, stop, Share(EVERYONE, EVERYONE))
                else:
                    interacting = [Share(band, NO_ONE) for band in _bands(active, threads)]
                    moving = [Share(NO_ONE, rows) for rows in _parts(int(active.counts[0]), threads)]
                    for step in range(crowd.step, stop):
                        for shares in (interacting, moving):
                            work = zip(copies, shares, strict=True)
                            together([partial(run, bodies, step, step + 1, share) for bodies, share in work])
                crowd.step = stop

    def _workspace(self, crowd: Crowd, threads: int) -> tuple[ActiveSet, list[SortedBodies]]:
        plane = self.world.plane
        copies = [SortedBodies.for_slots(crowd.people.shape[1], plane.height) for _ in range(threads)]
        return ActiveSet.for_people(crowd.people, plane.width, plane.height), copies


def _passes_needed(world: World, settings: ModelSettings) -> Iterator[Behaviour]:
    """What the plan itself asks for at each decision."""
    if len(world.links.stairways):
        yield Stairways(world, settings)
    if len(world.links.cars):
        yield Lifts(world, settings)
    if np.count_nonzero(world.routes.goals["role"] != STOP) > 1:
        yield Detours(world, settings)
    if len(world.openings):
        yield Metering(world)


@contextmanager
def _thread_team(threads: int) -> Iterator[RunTogether]:
    """Yields a function that runs up to `threads` tasks at once, the first on the calling thread."""
    if threads == 1:
        yield lambda tasks: tasks[0]()
        return
    with ThreadPoolExecutor(threads - 1) as pool:

        def together(tasks: Sequence[Task]) -> None:
            others = [pool.submit(task) for task in tasks[1:]]
            tasks[0]()
            for other in others:
                other.result()

        yield together


def _parts(count: int, parts: int) -> list[tuple[int, int]]:
    return list(pairwise(count * part // parts for part in range(parts + 1)))


def _bands(active: ActiveSet, bands: int) -> list[tuple[int, int]]:
    """Ranges of strips that hold about as many people each."""
    counts = np.zeros(int(active.height / PAIR_REACH) + 2, np.int32)
    strip_counts(active, counts)
    cuts = np.searchsorted(counts.cumsum(), counts.sum() * np.arange(1, bands) / bands) + 1
    return list(pairwise([EVERYONE[0], *cuts.tolist(), EVERYONE[1]]))
