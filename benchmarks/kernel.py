"""Agent-steps a second of the simulator: `python benchmarks/kernel.py [cpu|gpu]`.

On the CPU it compares one thread with two. On a GPU it times a forecast of 60 s, copies included.
"""

import sys
import time

import numpy as np

from crowdtwin.sim.backends import Backend, BackendError, chosen
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.hall import hall
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator

REPEATS = 5
FORECAST = 600  # steps


def simulated_hall(people: int, *, members: int, walls: bool = False) -> tuple[Simulator, Crowd]:
    settings = ModelSettings()
    world, crowd = hall(people, settings, members=members, walls=walls)
    return Simulator(world, settings), crowd


def rate(simulator: Simulator, start: Crowd, steps: int, backend: Backend, threads: int = 1) -> float:
    crowd = start.copy()
    began = time.perf_counter()
    simulator.advance(crowd, steps, threads=threads, backend=backend)
    return crowd.people.size * steps / (time.perf_counter() - began)


def print_header(*columns: str) -> None:
    print("| people | members |", " | ".join(columns), "|\n" + "| --- " * (len(columns) + 2) + "|")


def on_cpu() -> None:
    print_header("one thread, million agent-steps/s", "two threads", "gain")
    for people, members in ((100, 1), (100, 64), (400, 32), (10_000, 1), (100_000, 1), (1_000_000, 1)):
        simulator, crowd = simulated_hall(people, members=members)
        simulator.advance(crowd, 20, threads=2, backend=Backend.CPU)  # up to speed, and compiled
        steps = min(max(4_000_000 // crowd.people.size, 8), 400)
        rates = [[rate(simulator, crowd, steps, Backend.CPU, n) for n in (1, 2)] for _ in range(REPEATS)]
        one, two = np.max(rates, 0)
        print(f"| {people:,} | {members} | {one / 1e6:.1f} | {two / 1e6:.1f} | {two / one:.2f} |", flush=True)


def on_gpu() -> None:
    from crowdtwin.sim.gpu.comparison import difference  # needs numba-cuda

    if cause := difference(*simulated_hall(10_000, members=2, walls=True)):
        sys.exit(f"The GPU's result is not the CPU's: {cause}")
    print_header("slots", "million agent-steps/s", "s for 60 s ahead")
    for people, members in ((10_000, 1), (400, 256), (10_000, 16), (100_000, 1), (1_000_000, 1)):
        simulator, crowd = simulated_hall(people, members=members, walls=True)
        for order in ("by place", "shuffled"):
            fastest = max(rate(simulator, crowd, FORECAST, Backend.GPU) for _ in range(REPEATS))
            seconds = crowd.people.size * FORECAST / fastest
            print(f"| {people:,} | {members} | {order} | {fastest / 1e6:,.0f} | {seconds:.2f} |", flush=True)
            crowd = Crowd(crowd.people.take(np.random.default_rng(0).permutation(crowd.people.shape[1]), 1))


if __name__ == "__main__":
    try:
        on_gpu() if chosen(Backend(sys.argv[1] if sys.argv[1:] else "cpu")) == Backend.GPU else on_cpu()
    except BackendError as error:
        sys.exit(str(error))
