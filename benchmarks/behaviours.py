"""What the behaviours cost, and what the automaton saves: `python benchmarks/behaviours.py`.

Times are processor time on one thread, the best of several runs.
"""

import time

import numpy as np
import shapely

from crowdtwin.sim.behaviours.features import Light, PointOfInterest, ServicePoint, Surface
from crowdtwin.sim.behaviours.groups import form_groups
from crowdtwin.sim.behaviours.minds import activities
from crowdtwin.sim.behaviours.settings import (
    BehaviourSettings,
    HerdingSettings,
    JourneySettings,
    StepSettings,
)
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.plan import Door, Floor, Plan, Zone
from crowdtwin.twin.site.schema import SiteFile
from crowdtwin.twin.site.space import Space

REPEATS = 7
WARM_UP = 10  # s
TIMED = 10  # s


def venue(side: int) -> Space:
    """A hall with every behaviour: a desk and a sight for each 400 m², or at least one."""
    hall = shapely.box(0, 0, side + 100, side)
    spots = np.mgrid[side / 2 % 20 : side + 20 : 20, side / 2 % 20 : side : 20].reshape(2, -1).T
    features = [
        Floor(shape=hall),
        Door(id="exit", shape=shapely.box(side + 99, 0, side + 100, side)),
        Zone(id="shop", shape=shapely.box(side / 2, 0, side + 20, side / 4)),
        Surface(shape=hall, friction=0.95),
        Light(shape=hall, brightness=0.6),
        *(PointOfInterest(shape=shapely.Point(x + 3, y + 2), salience=0.4) for x, y in spots),
        *(
            ServicePoint(id=f"desk-{n}", shape=shapely.LineString([(x, y), (x - 5, y)]), share=0.1)
            for n, (x, y) in enumerate(spots)
        ),
    ]
    tickets = StepSettings(serve=tuple(f"desk-{n}" for n in range(len(spots)))[-3:])
    journeys = (
        JourneySettings(id="tickets", share=0.1, steps=(tickets,)),
        JourneySettings(id="shopping", share=0.1, steps=(StepSettings(browse="shop", seconds=30),)),
    )
    behaviours = BehaviourSettings(journeys=journeys, herding=HerdingSettings())
    return Space(Plan(tuple(features)), SiteFile(name="hall", behaviours=behaviours), ())


def square(space: Space, side: int, members: int) -> Crowd:
    """A square of people at 1 per m², half of them in groups of three."""
    x, y = np.mgrid[:side, :side].reshape(2, -1) + np.random.default_rng(0).uniform(0.4, 0.6, (2, side**2))
    crowd = Crowd.of(side**2, space.settings.model, members=members)
    crowd.people["x"], crowd.people["y"] = space.plane.from_plan(x, y, 0)
    crowd.people["status"] = WALKING
    crowd.people["goal"] = 0
    trios = [slot for slot in range(side**2) if slot % side % 6 == 0 and slot % side + 2 < side]
    form_groups(crowd, [(first + a, first + b, 0.8) for first in trios for a, b in ((0, 1), (1, 2), (0, 2))])
    return crowd


def seconds(mover, start: Crowd) -> float:
    best = np.inf
    for _ in range(REPEATS):
        crowd, began = start.copy(), time.process_time()
        mover.advance(crowd, round(TIMED / mover.settings.step))
        best = min(best, time.process_time() - began)
    return best


def warmed(mover, crowd: Crowd) -> Crowd:
    crowd = crowd.copy()
    mover.advance(crowd, round(WARM_UP / mover.settings.step))
    return crowd


def main() -> None:
    print("| people | members | not walking | every behaviour, times slower | automaton, times faster |")
    print("| --- " * 5 + "|")
    for side, members in ((10, 1), (10, 32), (20, 16), (100, 1)):
        space = venue(side)
        start = square(space, side, members)
        movers = (space.plain_simulator, space.simulator, space.evacuation(quick=True))
        crowds = [warmed(mover, start) for mover in movers]
        plain, full, quick = map(seconds, movers, crowds)
        busy = (activities(crowds[1]) != Activity.WALK).mean()
        print(
            f"| {side**2:,} | {members} | {busy:.0%} | {full / plain:.2f} | {plain / quick:.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
