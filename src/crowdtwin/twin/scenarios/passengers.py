"""The station's people: who comes in, what they mean to do, and which doors they have passed."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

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
from crowdtwin.twin.forecast.agents.measures import doors_under, staffed
from crowdtwin.twin.scenarios.behaviours import PAUSE, PAUSES, IncidentResponse, Pausing, places
from crowdtwin.twin.scenarios.gates import GATES, InnerDoor, gate_choices
from crowdtwin.twin.scenarios.incidents import ScriptedIncident
from crowdtwin.twin.scenarios.sensors import Passages, TruePositions
from crowdtwin.twin.scenarios.traffic import DIRECTIONS, STREETS
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.measures import ControlMeasure

# The constants of this module are chosen: the station is made up.
COUPLES = 0.12  # of the parties that come to board
SLOTS = 800  # about twice the people of the busiest hour

_COUPLE_TIE = 0.9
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
_FREE_FLOW = 3.0  # people a second by a street door, from a queue outside
_OUTSIDE = 2**31 - 1  # the step at which someone appears who waits there


class Passengers:
    """One crowd whose slots are used again and again, so that it can run for ever."""

    def __init__(
        self,
        space: Space,
        rng: np.random.Generator,
        incidents: Callable[[], Iterable[ScriptedIncident]],
        slots: int,
    ) -> None:
        self._space = space
        self._rng = rng
        self._model = space.simulator.settings
        self._goals = space.simulator.world.goal_ids
        pausing = Pausing(space.plane, tuple(map(self._goals.index, DIRECTIONS)))
        own = (*gate_choices(space), pausing, IncidentResponse(space.plane, incidents))
        acts = (*space.minded_simulator.behaviours, *own)
        self._usual = Simulator(space.simulator.world, self._model, acts)
        self._simulator = self._usual.with_doors(GATES)
        self._measures: tuple[ControlMeasure[int], ...] = ()
        self._outside: dict[str, deque[int]] = {street: deque() for street in STREETS}  # slots, in line
        self._passes = dict.fromkeys(STREETS, 0.0)  # people who may come in now
        self._couples: list[tuple[int, int, float]] = []  # their slots, and the strength of their tie
        self._doorways = {door.id: space.layout.area_of(door) for door in space.plan.of(Door)}
        self._crowd = Crowd.of(slots, self._model)
        self._crowd.states[PAUSES] = np.zeros((1, slots, 2), PAUSE)
        self._people = self._crowd.people[0]
        self._pauses = self._crowd.states[PAUSES][0]
        self._person = np.zeros(slots, np.int64)
        self._admitted = 0
        self._origin = np.zeros(slots, int)  # the door by which they came, as a goal
        self._was_present = np.zeros(slots, bool)
        self._inner_doors = [InnerDoor(space, door) for door in space.plan.of(Door) if door.is_inner]

    def control(self, measures: tuple[ControlMeasure[int], ...]) -> None:
        """Keep to the measures now in force. People wait at a held door, and avoid one shut both ways."""
        if measures != self._measures:
            self._measures = measures
            metered = [_as_meter(one) for one in measures]
            self._simulator = staffed(
                self._usual.with_doors(doors_under(GATES, metered)), self._space, metered
            )

    def on_their_way(self) -> int:
        return int(self._was_present.sum()) + sum(map(len, self._outside.values()))

    def come_to_board(self, parties: int, door: str | None = None) -> None:
        """A party is one person, or now and then a couple."""
        for street in [door] * parties if door else self._pick_streets(parties):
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
        self._let_in(seconds)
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
        if door in STREETS and (self._outside[door] or self._rate_in(door) < _FREE_FLOW):
            self._people["appears"][slots] = _OUTSIDE
            self._outside[door].extend(slots.tolist())
        return slots

    def _rate_in(self, street: str) -> float:
        """People a second."""
        held = [one for one in self._measures if one.at == street and "in" in one.restricted]
        return (held[-1].per_minute or 0) / 60 if held else _FREE_FLOW

    def _let_in(self, seconds: float) -> None:
        for street, line in self._outside.items():
            self._passes[street] = self._passes[street] % 1 + self._rate_in(street) * seconds
            for _ in range(min(int(self._passes[street]), len(line))):
                self._people["appears"][line.popleft()] = self._crowd.step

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


def _as_meter(measure: ControlMeasure[int]) -> ControlMeasure[int]:
    is_hold = measure.kind == MeasureKind.HOLD and measure.direction != "both"
    return replace(measure, kind=MeasureKind.METER, per_minute=0) if is_hold else measure


def _points_in(area: BaseGeometry, count: int, rng: np.random.Generator) -> Numbers:
    """[axis, point], drawn evenly over an area."""
    low, high = np.reshape(area.bounds, (2, 2))
    points = np.zeros((0, 2))
    while len(points) < count:
        tries = rng.uniform(low, high, (4 * count, 2))
        points = np.concatenate([points, tries[shapely.contains_xy(area, *tries.T)]])
    return points[:count].T
