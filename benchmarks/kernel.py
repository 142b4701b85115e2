"""Agent-steps a second of the simulator, on one thread and on two: `python benchmarks/kernel.py`."""

import time

import numpy as np
import shapely

from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Floor, Plan
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator

REPEATS = 5


def hall(people: int, members: int, settings: ModelSettings) -> tuple[Simulator, Crowd]:
    """A square of people at 1 per m², walking down a hall towards its far end."""
    side = round(people**0.5)
    floor = Floor(shape=shapely.box(0, 0, side + 100, side))
    layout = Layout(Plan((floor, Door(id="exit", shape=shapely.box(side + 99, 0, side + 100, side)))))
    rng = np.random.default_rng(0)
    x, y = np.mgrid[:side, :side].reshape(2, -1) + rng.uniform(0.4, 0.6, (2, side * side))
    crowd = Crowd.of(side * side, settings, members=members)
    crowd.people["x"], crowd.people["y"] = layout.plane.from_plan(x, y, 0)
    crowd.people["status"], crowd.people["goal"] = WALKING, 0
    return Simulator(layout.world(settings), settings), crowd


def rate(simulator: Simulator, start: Crowd, threads: int) -> float:
    crowd, steps = start.copy(), min(max(4_000_000 // start.people.size, 8), 400)
    began = time.perf_counter()
    simulator.advance(crowd, steps, threads=threads)
    return crowd.people.size * steps / (time.perf_counter() - began)


def main() -> None:
    print(
        "| people | members | one thread, million agent-steps/s | two threads | gain |\n" + "| --- " * 5 + "|"
    )
    for people, members in ((100, 1), (100, 64), (400, 32), (10_000, 1), (100_000, 1), (1_000_000, 1)):
        simulator, crowd = hall(people, members, ModelSettings())
        simulator.advance(crowd, 20, threads=2)  # up to speed, and compiled
        one, two = np.max(
            [[rate(simulator, crowd, threads) for threads in (1, 2)] for _ in range(REPEATS)], 0
        )
        print(f"| {people:,} | {members} | {one / 1e6:.1f} | {two / 1e6:.1f} | {two / one:.2f} |", flush=True)


if __name__ == "__main__":
    main()
