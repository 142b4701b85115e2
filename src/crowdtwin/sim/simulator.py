"""Advance a crowd through a world, on any number of threads, with the same result."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from crowdtwin.sim.backends import Backend, advance_on_card, chosen, takes_card
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import ANY_EXIT, Crowd
from crowdtwin.sim.detours import Detours
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.flights import Flights
from crowdtwin.sim.forces import PAIR_REACH, Law, law_of
from crowdtwin.sim.jit import FAR, Floats
from crowdtwin.sim.lifts import Lifts
from crowdtwin.sim.neighbours import Sorted
from crowdtwin.sim.recent import Recent
from crowdtwin.sim.routes import STOP, Routes
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.steering import steer
from crowdtwin.sim.stepping import (
    EVERYONE,
    NO_ONE,
    Roster,
    Share,
    enrol,
    run_steps,
    strip_counts,
    total_forces,
)
from crowdtwin.sim.wayfinding import route_lengths
from crowdtwin.sim.world import World

_PEOPLE_PER_THREAD = 3000  # fewer take less time to step than to hand over
_STEPS_PER_THREAD = 10_000  # agent-steps, likewise
_REMEMBERED_DOOR_STATES = 16

Hook = Callable[[Crowd], None]
Task = Callable[[], object]
RunTogether = Callable[[Sequence[Task]], object]


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Simulator:
    """A world, a force law and behaviours. It holds no people, so threads and jobs can share one."""

    def __init__(self, world: World, settings: ModelSettings, behaviours: Sequence[Behaviour] = ()) -> None:
        self.world, self.settings, self.law = world, settings, law_of(settings)
        self.behaviours = tuple(behaviours)
        self.passes = (*self.behaviours, *_passes_needed(world, settings))
        self._under = Recent(self._built_for, _REMEMBERED_DOOR_STATES)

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
        return self if changed == self.doors else self._under(tuple(sorted(changed.items())))

    def distances(self, goal: int, x: ArrayLike, y: ArrayLike) -> Floats:
        """Metres by the shortest route from plane points to a goal or ANY_EXIT; infinite if there is none."""
        if goal != ANY_EXIT and not 0 <= goal < len(self.world.goal_ids):
            raise ValueError(f"there is no goal {goal}")
        points = np.array(np.broadcast_arrays(x, y), np.float32)
        lengths = np.empty(points.shape[1:], np.float32)
        route_lengths(self.world.routes, goal, points.reshape(2, -1), lengths.reshape(-1))
        return np.where(lengths < FAR, lengths, np.inf)

    def advance(self, crowd: Crowd, steps: int, *, threads: int = 1, backend: Backend | None = None) -> None:
        """Run `steps` steps in place. Threads take whole members, or else bands of one big crowd.

        `backend` is by default the one that CROWDTWIN_BACKEND names, or else the faster for this crowd.
        """
        if self.uses_card(crowd, backend) and advance_on_card(self, crowd, steps, chosen(backend)):
            return
        members, slots = crowd.people.shape
        if members == 1:
            self._advance(crowd, steps, max(min(threads, slots // _PEOPLE_PER_THREAD), 1))
            return
        threads = max(min(threads, members, members * slots * steps // _STEPS_PER_THREAD), 1)
        with _team(threads) as together:
            together(
                [partial(self._advance, crowd.members(*part), steps, 1) for part in _parts(members, threads)]
            )
        crowd.step += steps

    def uses_card(self, crowd: Crowd, backend: Backend | None = None) -> bool:
        """Whether `advance` will give this crowd to a card. Its behaviours' states are added first."""
        for behaviour in self.passes:
            behaviour.prepare(crowd)
        return takes_card(self, crowd, chosen(backend))

    def forces(self, crowd: Crowd) -> Floats:
        """The force on each person, [member, slot, axis], for the headings and speeds that they have."""
        roster, (by,) = self._workspace(crowd, 1)
        walls, step = self.world.routes.walls, crowd.step
        enrol(crowd.people, step, step + 1, roster)
        run_steps(self.law, walls, crowd.people, roster, by, step, step + 1, Share(EVERYONE, NO_ONE))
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

    def _for_steering(self, crowd: Crowd) -> tuple[Law, Routes, int, int]:
        return self.law, self.world.routes, crowd.step, crowd.step + self.settings.steps_per_decision

    def _built_for(self, states: tuple[tuple[str, Passage], ...]) -> "Simulator":
        world = self.world.with_doors(dict(states))
        other = Simulator(world, self.settings, [behaviour.in_world(world) for behaviour in self.behaviours])
        other._under = self._under
        return other

    def _advance(self, crowd: Crowd, steps: int, threads: int) -> None:
        roster, copies = self._workspace(crowd, threads)
        run = partial(run_steps, self.law, self.world.routes.walls, crowd.people, roster)
        interval, end = self.settings.steps_per_decision, crowd.step + steps
        with _team(threads) as together:
            decision = self.decision(
                partial(self._route_in_parts, threads, together) if threads > 1 else None
            )
            while crowd.step < end:
                next_decision = (crowd.step // interval + 1) * interval
                if crowd.step % interval == 0:
                    for hook in decision:
                        hook(crowd)
                enrol(crowd.people, crowd.step, next_decision, roster)
                stop = min(next_decision, end)
                if threads == 1:
                    run(copies[0], crowd.step, stop, Share(EVERYONE, EVERYONE))
                else:
                    feeling = [Share(band, NO_ONE) for band in _bands(roster, threads)]
                    moving = [Share(NO_ONE, rows) for rows in _parts(int(roster.counts[0]), threads)]
                    for step in range(crowd.step, stop):
                        for shares in (feeling, moving):
                            work = zip(copies, shares, strict=True)
                            together([partial(run, by, step, step + 1, share) for by, share in work])
                crowd.step = stop

    def _workspace(self, crowd: Crowd, threads: int) -> tuple[Roster, list[Sorted]]:
        plane = self.world.plane
        copies = [Sorted.for_slots(crowd.people.shape[1], plane.height) for _ in range(threads)]
        return Roster.for_people(crowd.people, plane.width, plane.height), copies


def _passes_needed(world: World, settings: ModelSettings) -> Iterator[Behaviour]:
    """What the plan itself asks for at each decision."""
    if len(world.links.flights):
        yield Flights(world, settings)
    if len(world.links.cars):
        yield Lifts(world, settings)
    if np.count_nonzero(world.routes.goals["role"] != STOP) > 1:
        yield Detours(world, settings)


@contextmanager
def _team(threads: int) -> Iterator[RunTogether]:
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


def _bands(roster: Roster, bands: int) -> list[tuple[int, int]]:
    """Ranges of strips that hold about as many people each."""
    counts = np.zeros(int(roster.height / PAIR_REACH) + 2, np.int32)
    strip_counts(roster, counts)
    cuts = np.searchsorted(counts.cumsum(), counts.sum() * np.arange(1, bands) / bands) + 1
    return list(pairwise([EVERYONE[0], *cuts.tolist(), EVERYONE[1]]))
