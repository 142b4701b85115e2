"""The station's people: who comes in, what they mean to do, and which doors they have passed."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.sim.behaviours.groups import form_groups
from crowdtwin.sim.behaviours.minds import forget
from crowdtwin.sim.crowd import ABSENT, LEFT, WALKING, Crowd
from crowdtwin.sim.plan import Door
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.scenarios.behaviours import PAUSE, PAUSES, IncidentResponse, Pausing, places
from crowdtwin.twin.scenarios.gates import GATES, InnerDoor, gate_choices
from crowdtwin.twin.scenarios.incidents import ScriptedIncident
from crowdtwin.twin.scenarios.sensors import Passages, TruePositions
from crowdtwin.twin.scenarios.traffic import DIRECTIONS, STREETS
from crowdtwin.twin.site.space import Space

# The constants of this module are chosen: the station is made up.
COUPLES = 0.12  # of the parties that come to board

_COUPLE_TIE = 0.9
_SLOTS = 800  # about twice the people of the busiest hour; any more are turned away
_BOARD, _TRAIN = range(2)  # a person's pauses
_UNTIL_CALLED = np.iinfo(np.int64).max

_UNDER_THE_BOARD = (shapely.box(13, 16.5, 23, 21.5), "Concourse")
_READS_THE_BOARD = 0.2  # the share of boarders
_READING_TIME = 50.0  # s on average
_WAITING_AREAS = {
    "eastbound": (shapely.box(65, 15, 104, 18.3), "Platform"),
    "westbound": (shapely.box(65, 7.7, 104, 11), "Platform"),
}
_ALIGHTING_TIME = 10.0  # s over which a train empties


class Passengers:
    """One crowd whose slots are used again and again, so that it can run for ever."""

    def __init__(
        self, space: Space, rng: np.random.Generator, incidents: Callable[[], Iterable[ScriptedIncident]]
    ) -> None:
        self._space = space
        self._rng = rng
        self._model = space.simulator.settings
        self._goals = space.simulator.world.goal_ids
        pausing = Pausing(space.plane, tuple(map(self._goals.index, DIRECTIONS)))
        own = (*gate_choices(space), pausing, IncidentResponse(space.plane, incidents))
        acts = (*space.minded_simulator.behaviours, *own)
        self._simulator = Simulator(space.simulator.world, self._model, acts).with_doors(GATES)
        self._couples: list[tuple[int, int, float]] = []  # their slots, and the strength of their tie
        self._doorways = {door.id: space.layout.area_of(door) for door in space.plan.of(Door)}
        self._crowd = Crowd.of(_SLOTS, self._model)
        self._crowd.states[PAUSES] = np.zeros((1, _SLOTS, 2), PAUSE)
        self._people = self._crowd.people[0]
        self._pauses = self._crowd.states[PAUSES][0]
        self._person = np.zeros(_SLOTS, np.int64)
        self._admitted = 0
        self._origin = np.zeros(_SLOTS, int)  # the door by which they came, as a goal
        self._was_present = np.zeros(_SLOTS, bool)
        self._inner_doors = [InnerDoor(space, door) for door in space.plan.of(Door) if door.is_inner]

    def come_to_board(self, parties: int) -> None:
        """A party is one person, or now and then a couple."""
        for street in self._pick_streets(parties):
            direction = DIRECTIONS[self._rng.integers(len(DIRECTIONS))]
            slots = self._admit(street, [direction] * (1 + (self._rng.random() < COUPLES)))
            self._pause(slots, _TRAIN, _WAITING_AREAS[direction], _UNTIL_CALLED)
            if self._rng.random() < _READS_THE_BOARD:
                until = self._step_in(self._rng.gamma(3, _READING_TIME / 3))
                self._pause(slots, _BOARD, _UNDER_THE_BOARD, until)
            if len(slots) == 2:
                self._couples.append((slots[0], slots[1], _COUPLE_TIE))
                form_groups(self._crowd, self._couples)

    def pass_through(self, count: int) -> None:
        """People who take the ticket hall as a short cut."""
        for _ in range(count):
            come, go = self._rng.choice(list(STREETS), 2, replace=False, p=list(STREETS.values()))
            self._admit(come, [go])

    def alight(self, door: str, count: int) -> None:
        slots = self._admit(door, self._pick_streets(count))
        self._people["appears"][slots] = self._step_in(self._rng.uniform(0, _ALIGHTING_TIME, len(slots)))

    def open_trains(self, doors: Collection[str]) -> None:
        """Let people board at these doors and no others. Those left behind go back to wait."""
        for door in DIRECTIONS:
            bound = self._people["goal"] == self._goals.index(door)
            self._pauses["until"][bound, _TRAIN] = 0 if door in doors else _UNTIL_CALLED

    def advance(self, seconds: float) -> Passages:
        """Move everyone on, and return who went through which door."""
        before = places(self._people)
        self._simulator.advance(self._crowd, round(seconds / self._model.step))
        present = self._crowd.present()[0]
        came = present & ~self._was_present
        went = self._was_present & ~present
        stayed = present & self._was_present
        self._was_present = present
        strides = before[stayed], places(self._people)[stayed]
        return Counter(
            [(self._goals[door], True) for door in self._origin[came]]
            + [(self._goals[door], False) for door in self._people["goal"][went]]
            + [(door.id, inward) for door in self._inner_doors for inward in door.crossings(*strides)]
        )

    def walkers(self) -> TruePositions:
        """Everyone on the site, also on stairs and escalators."""
        here = self._was_present
        plane = self._space.plane
        x, y, storey = plane.to_plan(self._people["x"][here], self._people["y"][here])
        return TruePositions(person=self._person[here], x=x, y=y, storey=np.array(plane.storeys)[storey])

    def occupancy(self) -> Numbers:
        here = self._was_present
        return self._space.zones.count(self._people["x"][here], self._people["y"][here])

    def _admit(self, door: str, goals: list[str]) -> Indices:
        slots = np.flatnonzero(np.isin(self._people["status"], (ABSENT, LEFT)))[: len(goals)]
        new = Crowd.of(len(slots), self._model, seed=int(self._rng.integers(2**31))).people[0]
        new["x"], new["y"] = _points_in(self._doorways[door], len(slots), self._rng)
        new["goal"] = [self._goals.index(goal) for goal in goals[: len(slots)]]
        new["status"] = WALKING
        new["appears"] = self._crowd.step
        self._people[slots] = new
        self._pauses["until"][slots] = 0
        forget(self._crowd, slots)
        self._drop_ties(set(slots.tolist()))
        self._origin[slots] = self._goals.index(door)
        self._person[slots] = self._admitted + np.arange(len(slots))
        self._admitted += len(slots)
        return slots

    def _drop_ties(self, slots: set[int]) -> None:
        """Undo the ties of slots that have gone to other people."""
        kept = [couple for couple in self._couples if slots.isdisjoint(couple[:2])]
        if len(kept) < len(self._couples):
            self._couples = kept
            form_groups(self._crowd, kept)

    def _pause(self, slots: Indices, pause: int, area: tuple[BaseGeometry, str], until: ArrayLike) -> None:
        (shape, storey) = area
        plane = self._space.plane
        x, y = _points_in(shape, 1, self._rng)
        x, y = plane.from_plan(x, y, plane.storeys.index(storey))
        self._pauses["spot"][slots, pause] = x + 1j * y
        self._pauses["until"][slots, pause] = until

    def _pick_streets(self, count: int) -> list[str]:
        return self._rng.choice(list(STREETS), count, p=list(STREETS.values())).tolist() if count else []

    def _step_in(self, seconds: ArrayLike) -> NDArray[np.int64]:
        return np.array(self._crowd.step + np.divide(seconds, self._model.step), np.int64)


def _points_in(area: BaseGeometry, count: int, rng: np.random.Generator) -> Numbers:
    """[axis, point], drawn evenly over an area."""
    low, high = np.reshape(area.bounds, (2, 2))
    points = np.zeros((0, 2))
    while len(points) < count:
        tries = rng.uniform(low, high, (4 * count, 2))
        points = np.concatenate([points, tries[shapely.contains_xy(area, *tries.T)]])
    return points[:count].T
