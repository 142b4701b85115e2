"""A site with 100 tracked people, live, with every output."""

import time
from typing import NamedTuple

import numpy as np
import pytest
from support.harness import Harness, filming, megabytes
from support.walkers import Walkers


class Usage(NamedTuple):
    megabytes: float
    share: float  # of a core
    step: float  # ms of the engine's, on average


def usage_over(twin, seconds):
    def totals():
        load = twin.get("sites")[0]["load"]
        return np.array([time.monotonic(), twin.processor_seconds, load["steps"], load["step_seconds"]])

    before = totals()
    time.sleep(seconds)
    wall, processor, steps, stepping = totals() - before
    return Usage(megabytes(twin.process.pid), processor / wall, 1000 * stepping / steps)


@pytest.mark.parametrize(
    ("spells", "seconds"), [(2, 2), pytest.param(10, 180, marks=pytest.mark.soak)], ids=["4 s", "30 min"]
)
def test_memory_and_step_time_stay_flat_and_small(tmp_path, spells, seconds):
    walkers = Walkers(100)
    with Harness(tmp_path, walkers.plan(), metrics_every=10) as harness:
        idle = usage_over(harness.twin, min(seconds, 30))
        with filming(harness.broker, walkers):
            busy = [usage_over(harness.twin, seconds) for _ in range(spells)]
            (site,), incidents = harness.twin.get("sites"), harness.twin.get("alerts/history")
    for name, usage in {
        "idle": idle,
        **{f"{(n + 1) * seconds} s": one for n, one in enumerate(busy)},
    }.items():
        print(
            f"\n{name}: {usage.megabytes:.0f} MB, {usage.share:.1%} of a core, {usage.step:.2f} ms a step",
            end="",
        )

    assert (site["people"], incidents) == (pytest.approx(100, abs=10), [])
    assert max(usage.megabytes for usage in (idle, *busy)) < 400
    if spells > 2:  # the twin fills its stores of routes and of the recent past in the first minutes
        early, late = (Usage(*np.mean(part, axis=0)) for part in (busy[3:6], busy[-3:]))
        assert late.megabytes < early.megabytes + 10
        assert late.step < 1.25 * early.step
        assert np.mean([usage.share for usage in busy]) < 0.25
