"""The occupancy filter's error and band on made-up buildings and counters: python benchmarks/occupancy.py

Its constants were chosen on seeds 0 to 3; these runs use others.
"""

import time

import harness  # noqa: F401  (puts the tests' support on the path)
import numpy as np
from support.buildings import BUILDINGS, COUNTERS, hospital, score, simulate

DAYS = 18
FIRST_SCORED = 5
SEEDS = range(100, 106)


def main() -> None:
    # Half of the runs start empty, and half in mid-use with one head count.
    runs = [
        simulate(building, counter, DAYS, [row, column, seed], running=seed % 2 or building is hospital)
        for row, building in enumerate(BUILDINGS)
        for column, counter in enumerate(COUNTERS)
        for seed in SEEDS
    ]
    began = time.process_time()
    scores = np.reshape(score(np.array(runs), FIRST_SCORED), (3, len(BUILDINGS), len(COUNTERS), -1))
    seconds = time.process_time() - began
    error, _, inside = scores.mean(axis=3)
    print("Mean error as a share of the peak, and the share of occupied moments inside the 80% band.\n")
    print("| |", " | ".join(COUNTERS), "|")
    print("| ---" * (len(COUNTERS) + 1), "|")
    for building, errors, shares in zip(BUILDINGS, error, inside, strict=True):
        cells = (f"{each:.1%}, {share:.0%}" for each, share in zip(errors, shares, strict=True))
        print(f"| {building.__name__.replace('_', ' ')} |", " | ".join(cells), "|")
    print(f"\nAll: {error.mean():.1%}, {inside.mean():.0%}.")
    print(f"{seconds / len(runs) / DAYS * 1000:.2f} processor ms for each zone and day.")


if __name__ == "__main__":
    main()
