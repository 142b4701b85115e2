"""Experiments on the site's own plan."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.ops import nearest_points

from crowdtwin.base.arrays import Numbers, Points
from crowdtwin.sim.crowd import ANY_EXIT
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Plan
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.studies.validation.plots import draw_curves, draw_paths
from crowdtwin.twin.studies.validation.trial import Check, Experiment, Trial, TrialFloor, scatter

# The numbers below are chosen, not fitted.
_LONE_WALKERS = 120
_DENSITY = 0.3  # people per m² of a filled site
_MIN_PEOPLE = 20
_MAX_PEOPLE = 1000
_ALLOWANCE = 5.0  # s that any walk may lose
_MIN_EXIT_FLOW = 0.3  # people a second: a run is given the time that it would take one such door
_STAND_IN_DOOR = 1.5  # m of radius
_MIN_STEP = 0.001  # s


class SiteExperiments:
    """A plan without outer doors gets a stand-in near each corner of its first storey."""

    def __init__(self, plan: Plan, model: ModelSettings, threads: int) -> None:
        self._model = model
        self._threads = threads
        exits = [door for door in plan.of(Door) if not door.is_inner]
        self._layout = Layout(plan if exits else Plan((*plan.features, *_stand_in_doors(plan))))
        self._testbed = TrialFloor(self._layout, model, threads)
        doors = shapely.union_all([self._layout.shape_of(door) for door in exits])
        indoors = self._layout.floor - doors
        self._indoors = indoors if indoors.area else self._layout.floor
        self._people = int(np.clip(self._layout.floor.area * _DENSITY, _MIN_PEOPLE, _MAX_PEOPLE))

    def routes(self) -> Experiment:
        """People walk alone from all over the floor, to each door in turn."""
        starts = scatter(self._indoors, _LONE_WALKERS)
        cut_off = np.isinf(self._testbed.simulator.distances(ANY_EXIT, starts.real, starts.imag))
        goals, metres = self._doors_in_turn(starts)
        expected = np.where(cut_off, 0, metres) / self._model.free_speed + _ALLOWANCE
        crowd = self._testbed.crowd(starts[:, None], goals[:, None], self._model.free_speed)
        trial = self._testbed.walk(crowd, 3 * expected.max())
        slowness = (trial.left[:, 0] / expected)[np.isfinite(trial.left[:, 0])]
        checks = (
            Check("places with no route to a door", cut_off.sum(), most=0),
            Check("people stuck on a route", trial.stuck - cut_off.sum(), most=0),
            Check("people in a wall", trial.in_walls, most=0),
            Check("slowest walk over its route's time", slowness.max(initial=0), most=1.3),
        )
        return Experiment(
            "Alone to every door", checks, partial(draw_paths, trial=trial, members=len(starts))
        )

    def crossing(self) -> Experiment:
        """The filled site empties with everyone bound for another door, so that streams cross."""
        trial = self._empty(self._testbed, *self._doors_in_turn(self._starts))
        return Experiment("Crossing streams", self._soundness(trial), partial(draw_paths, trial=trial))

    def evacuation(self) -> Experiment:
        trial = self._evacuated
        title = f"{len(self._starts)} people leave by the quickest door"
        return Experiment(title, self._soundness(trial), partial(draw_paths, trial=trial))

    def convergence(self) -> Experiment:
        """Halve the time step: a result that changes with it is a numerical error."""
        finer = replace(self._model, step=max(self._model.step / 2, _MIN_STEP))
        trials = {
            f"step {self._model.step:.3g} s": self._evacuated,
            "half of it": self._evacuate(TrialFloor(self._layout, finer, self._threads)),
        }
        usual, halved = (trial.left.mean() for trial in trials.values())
        checks = (Check("% change of the mean time to leave", 100 * abs(halved / usual - 1), most=10),)
        inside = np.arange(len(self._starts), -1, -1)
        curves = {label: (np.r_[0, np.sort(trial.left[0])], inside) for label, trial in trials.items()}
        return Experiment(
            "Halving the step", checks, partial(draw_curves, curves=curves, x="s", y="people inside")
        )

    @cached_property
    def _starts(self) -> Points:
        """Places with no way out are a finding of `routes`, and are left empty here."""
        starts = scatter(self._indoors, self._people)
        reachable = np.isfinite(self._testbed.simulator.distances(ANY_EXIT, starts.real, starts.imag))
        return starts[reachable] if reachable.sum() > 1 else starts

    @cached_property
    def _evacuated(self) -> Trial:
        return self._evacuate(self._testbed)

    def _evacuate(self, testbed: TrialFloor) -> Trial:
        metres = testbed.simulator.distances(ANY_EXIT, self._starts.real, self._starts.imag)
        return self._empty(testbed, np.full(len(metres), ANY_EXIT), metres.astype(float))

    def _empty(self, testbed: TrialFloor, goals: NDArray[np.intp], metres: Numbers) -> Trial:
        walk = metres[np.isfinite(metres)].max(initial=0) / self._model.free_speed
        return testbed.walk(testbed.crowd(self._starts[None], goals), 3 * walk + len(goals) / _MIN_EXIT_FLOW)

    def _doors_in_turn(self, starts: Points) -> tuple[NDArray[np.intp], Numbers]:
        """For each start, one of the doors that can be reached from it, and the metres to it."""
        simulator = self._testbed.simulator
        doors = range(len(simulator.world.goal_ids))
        metres = np.array([simulator.distances(door, starts.real, starts.imag) for door in doors], float).T
        options = (np.flatnonzero(row) if row.any() else [0] for row in np.isfinite(metres))
        goals = np.array([reachable[turn % len(reachable)] for turn, reachable in enumerate(options)])
        return goals, metres[np.arange(len(starts)), goals]

    def _soundness(self, trial: Trial) -> tuple[Check, ...]:
        merged = trial.spacing() < self._model.radius
        return (
            Check("people stuck", trial.stuck, most=0),
            Check("people in a wall", trial.in_walls, most=0),
            Check("% of positions inside another body", 100 * merged.mean(), most=0.5),
        )


def _stand_in_doors(plan: Plan) -> list[Door]:
    storey = plan.storeys[0]
    floor = plan.walkable(storey)
    corners = map(shapely.Point, shapely.get_coordinates(floor.envelope)[:4])
    spots = (nearest_points(floor, corner)[0].buffer(_STAND_IN_DOOR) for corner in corners)
    return [Door(id=f"corner {n}", shape=spot, storey=storey) for n, spot in enumerate(spots, 1)]
