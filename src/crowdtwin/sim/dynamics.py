"""A world, a force law and behaviours: what every back end runs, and how the CPU's threads run it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.barrier import abort, new_barrier
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.detours import Detours
from crowdtwin.sim.forces import PAIR_REACH, ForceLaw, law_of
from crowdtwin.sim.lifts import Lifts
from crowdtwin.sim.metering import Metering
from crowdtwin.sim.neighbours import NeighbourList
from crowdtwin.sim.routes import STOP, Routes
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.stairs import Stairways
from crowdtwin.sim.steering import steer
from crowdtwin.sim.stepping import (
    ALL_STRIPS,
    ActiveSet,
    Share,
    list_active,
    run_steps,
    total_forces,
)
from crowdtwin.sim.world import World

# Chosen: below these, a thread takes longer to hand work to than to do it.
_PEOPLE_PER_THREAD = 3000
_STEPS_PER_THREAD = 10_000  # agent-steps
_SAMPLED = 16  # one person in so many is enough to share out work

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
        _listed_at(crowd)
        threads = max(min(threads, members, members * slots * steps // _STEPS_PER_THREAD), 1)
        with _thread_team(threads) as together:
            together(
                [partial(self._advance, crowd.members(*part), steps, 1) for part in _parts(members, threads)]
            )
        crowd.step += steps

    def forces(self, crowd: Crowd) -> Floats:
        """The force on each person, [member, slot, axis], for the headings and speeds that they have."""
        people = crowd.people
        step = crowd.step
        walls = self.world.routes.walls
        forces = np.zeros((*people.shape, 2), np.float32)
        active, (listed,) = self._workspace(people, np.empty_like(forces), 1, 1)
        list_active(people, step, step + 1, active)
        alone = Share(*ALL_STRIPS, 1, new_barrier())
        run_steps(self.law, walls, people, active, listed, step, step + 1, alone, False)
        total_forces(self.law, walls, people.reshape(-1), forces.reshape(-1, 2))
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

    def _for_steering(self, crowd: Crowd) -> tuple[ForceLaw, Routes, int, int, bool]:
        next_decision = crowd.step + self.settings.steps_per_decision
        is_review = crowd.step % self.settings.steps_per_review == 0
        return self.law, self.world.routes, crowd.step, next_decision, is_review

    def _advance(self, crowd: Crowd, steps: int, threads: int) -> None:
        active, lists = self._workspace(
            crowd.people, _listed_at(crowd), self.settings.steps_per_list, threads
        )
        run = partial(run_steps, self.law, self.world.routes.walls, crowd.people, active)
        interval = self.settings.steps_per_decision
        end = crowd.step + steps
        barrier = new_barrier()
        with _thread_team(threads) as together, _aborted_at_exit(barrier):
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
                shares = _shares(active, threads, barrier)
                work = zip(lists, shares, strict=True)
                together([partial(run, listed, crowd.step, stop, share, True) for listed, share in work])
                crowd.step = stop

    def _workspace(
        self, people: Records, places: Floats, steps_per_list: int, threads: int
    ) -> tuple[ActiveSet, list[NeighbourList]]:
        plane = self.world.plane
        lists = [NeighbourList.for_slots(people.shape[1], plane.height) for _ in range(threads)]
        return ActiveSet.of(people, places, steps_per_list, plane.width, plane.height), lists


def _listed_at(crowd: Crowd) -> Floats:
    """It outlives a call, so that the result is the same however a run is cut into calls."""
    if crowd.listed_at is None or crowd.listed_at.shape[:2] != crowd.people.shape:
        crowd.listed_at = np.zeros((*crowd.people.shape, 2), np.float32)
    return crowd.listed_at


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


@contextmanager
def _aborted_at_exit(barrier: Integers) -> Iterator[None]:
    """If this thread is interrupted, the others must not wait for it."""
    try:
        yield
    finally:
        abort(barrier)


def _parts(count: int, parts: int) -> list[tuple[int, int]]:
    return list(pairwise(count * part // parts for part in range(parts + 1)))


def _shares(active: ActiveSet, threads: int, barrier: Integers) -> list[Share]:
    """Bands of strips that hold about as many people each."""
    cuts = []
    if threads > 1:
        sample = np.sort(active.places[0, active.slots[0, : max(active.counts[0], 1) : _SAMPLED], 1])
        cuts = [max(round(sample[start] / PAIR_REACH), 0) for start, _ in _parts(len(sample), threads)[1:]]
    return [Share(*band, threads, barrier) for band in pairwise([ALL_STRIPS[0], *cuts, ALL_STRIPS[1]])]
