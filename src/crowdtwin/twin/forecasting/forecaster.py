"""Learn from the people as they move, and prepare ensemble forecasts."""

from functools import partial

import numpy as np

from crowdtwin.detectors.detector import Arrays
from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.figures import BAND, Basis, Figures
from crowdtwin.twin.state.layer import Foresight
from crowdtwin.twin.state.outlook import Outlook, Paths
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Situation

_MEMBERS = 8
_REACH = 120.0  # s


class Forecaster:
    def __init__(self, space: Space, memory: Arrays) -> None:
        self._space = space

    def learn(self, people: People, situation: Situation) -> None:
        """Called at each tick of the agent layer, whether or not anything is forecast."""

    def foresight(
        self, people: People, situation: Situation, horizons: tuple[float, ...], paths: bool
    ) -> Foresight:
        """`horizons` ascend. The outlook is UNKNOWN at those beyond the ensemble's reach."""
        return partial(_run, self._space, people, horizons, paths)

    def remember(self) -> Arrays:
        return {}


def _run(space: Space, people: People, horizons: tuple[float, ...], paths: bool, threads: int) -> Outlook:
    simulator = space.simulator
    crowd = Crowd.of(len(people.key), simulator.settings, members=_MEMBERS)
    rows, speed = crowd.people, np.hypot(people.vx, people.vy) + 1e-6
    rows["x"], rows["y"] = space.layout.onto_floor(people.x, people.y)
    rows["vx"], rows["vy"], rows["status"], rows["desired_speed"] = people.vx, people.vy, WALKING, speed
    rows["heading_x"], rows["heading_y"] = people.vx / speed, people.vy / speed
    x, y = np.zeros((2, len(horizons), *rows.shape))
    for index, horizon in enumerate(horizons):
        simulator.advance(
            crowd, round(min(horizon, _REACH) / simulator.settings.step) - crowd.step, threads=threads
        )
        x[index], y[index] = rows["x"], rows["y"]
    low, count, high = np.quantile(space.zones.count(x, y), (BAND[0], 0.5, BAND[1]), axis=1)
    figures = Figures(count, low, high, np.full(count.shape, Basis.INFERRED, np.int8))
    plan_x, plan_y, storey = space.plane.to_plan(x.mean(axis=1), y.mean(axis=1))
    return Outlook(
        occupancy=figures.where(space.is_drawn & (np.array(horizons)[:, None] <= _REACH), Figures.unknown(1)),
        paths=Paths(ids=people.ids, x=plan_x, y=plan_y, storey=storey) if paths else None,
    )
