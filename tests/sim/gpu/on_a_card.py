"""The GPU against the CPU. `test_gpu.py` runs this under the simulator; run alone, it takes a GPU."""

import gc
import logging
import os
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
from support import crowds
from support.gpu import use_simulator
from support.halls import hall

if os.environ.get("NUMBA_ENABLE_CUDASIM"):
    use_simulator()

from crowdtwin.sim import backends
from crowdtwin.sim.backends import Backend
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import LEFT, WALKING, Crowd
from crowdtwin.sim.gpu import comparison, stepping
from crowdtwin.sim.gpu import selector as selector
from crowdtwin.sim.gpu.device import GpuProcessor
from crowdtwin.sim.gpu.sorting import TILE
from crowdtwin.sim.processor import CPU, NOWHERE
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.forecast.agents.level_of_detail import LowDetailSimulator


def spy(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (calls.append(given), original(*given))[1])
    return calls


def advanced(simulator, start, backend, *calls):
    crowd = start.copy()
    for steps in calls:
        simulator.advance(crowd, steps, backend=backend)
    return crowd


@pytest.mark.parametrize("build", crowds.CROWDS, ids=lambda build: build.__name__)
def test_the_gpu_does_what_the_cpu_does(build, tmp_path, monkeypatch):
    simulator, start = build(tmp_path)
    visits = spy(monkeypatch, GpuProcessor, "send")
    expected, got = (advanced(simulator, start, backend, 6) for backend in (Backend.CPU, Backend.GPU))
    assert got.step == expected.step
    assert (expected.people["x"] != start.people["x"]).mean() > 0.5
    for (name, values), (_, wanted) in zip(
        comparison._values(got), comparison._values(expected), strict=True
    ):
        tolerance = {"people.x": 1e-3, "people.y": 1e-3}.get(name, 0.02 + 0.01 * np.abs(wanted))
        is_near = np.abs(values - wanted) < tolerance if values.dtype.kind == "f" else values == wanted
        assert np.sum(~is_near) <= 0.02 * values.size, name
    assert len(visits) == (3 if build in (crowds.storeys, crowds.queues) else 0)


def test_the_result_is_the_same_to_the_bit_however_a_run_is_cut_and_whoever_runs_beside(tmp_path):
    simulator, start = crowds.doors(tmp_path)
    whole = advanced(simulator, start, Backend.GPU, 4)
    pieces = advanced(simulator, start.members(1, 2), Backend.GPU, 1, 0, 3)
    assert ((whole.people["status"] == LEFT) & (whole.people["in_porch"] == 1)).any()
    assert whole.states["delays"].any()
    assert pieces.people.tobytes() == whole.people[1].tobytes()
    assert pieces.states["delays"].tobytes() == whole.states["delays"][1].tobytes()


def test_the_memory_of_a_call_is_let_go_without_the_garbage_collector(monkeypatch, request):
    gpus = weakref.WeakSet()
    monkeypatch.setattr(
        stepping, "GpuProcessor", lambda crowd: (gpu := GpuProcessor(crowd), gpus.add(gpu))[0]
    )
    gc.disable()
    request.addfinalizer(gc.enable)
    advanced(*hall(4), Backend.GPU, 1)
    assert not gpus


@pytest.mark.parametrize(("members", "slots", "count"), [(1, 1, 1), (3, 50, 7), (2, 90, 2 * TILE + 5)])
def test_the_sort_is_by_cell_and_then_by_slot(members, slots, count):
    gpu, rng = GpuProcessor(Crowd.of(slots, ModelSettings(), members=members)), np.random.default_rng(0)
    for _ in range(2):
        cells = rng.choice([NOWHERE, *rng.integers(count, size=slots // 2 + 1)], (members, slots))
        cells = cells.astype(np.int32)
        starts, order = (array.copy_to_host() for array in gpu.sort(gpu.constant(cells), count))
        assert (starts[:, : count + 1] == CPU.sort(cells, count).starts).all()
        for member, sorted_slots in enumerate(
            np.where(cells == NOWHERE, count, cells).argsort(kind="stable")
        ):
            assert (order[member] == sorted_slots)[: starts[member, count]].all()
            assert sorted(order[member]) == list(range(slots))


@pytest.fixture
def auto(monkeypatch, tmp_path, caplog):
    """A fresh selector to whom 16 people are many, and a GPU that is the faster unless told otherwise."""
    monkeypatch.setattr(backends, "MIN_GPU_PEOPLE", 16)
    monkeypatch.setattr(selector, "_TRIAL_PEOPLE", 16)
    monkeypatch.setattr(comparison, "_DURATION", 0.2)
    monkeypatch.setattr(selector, "SELECTOR", selector.BackendSelector())
    monkeypatch.setattr(selector, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(selector, "time_backends", lambda *_, **__: {Backend.CPU: 2, Backend.GPU: 1})
    selector._faster_backend.cache_clear()
    caplog.set_level(logging.WARNING)
    return spy(monkeypatch, stepping, "advance")


def test_the_gpu_is_taken_after_two_trials_which_are_not_run_again(auto, caplog):
    simulator, start = hall(25)
    crowd = advanced(simulator, start, Backend.AUTO, 1, 1)
    assert [given is crowd for _, given, _ in auto] == [False, False, True, True]
    assert not caplog.text


def test_a_crowd_that_is_never_there_at_once_stays_on_the_cpu_even_when_it_is_later(auto):
    simulator, start = hall(25)
    start.people["appears"][:, 12:] = 700
    advanced(simulator, start, Backend.AUTO, 200, 1)
    assert not auto


def test_a_slower_gpu_is_remembered_by_the_next_process(auto, monkeypatch):
    simulator, start = hall(25)
    for cpu_seconds in (1, 3):
        monkeypatch.setattr(
            selector, "time_backends", lambda *_, s=cpu_seconds, **__: {Backend.CPU: s, Backend.GPU: 2}
        )
        selector._faster_backend.cache_clear()
        crowd = advanced(simulator, start, Backend.AUTO, 1)
        assert not any(given is crowd for _, given, _ in auto)


def test_a_forecast_of_low_detail_stays_on_the_gpu_for_the_whole_call(auto, caplog, tmp_path):
    simulator, start = crowds.forecast(tmp_path)
    crowd = advanced(
        LowDetailSimulator(simulator, simulator.behaviours[0].samples), start.members(0, 1), Backend.AUTO, 2
    )
    assert [steps for _, given, steps in auto if given is crowd] == [2]
    assert not caplog.text


def test_a_trial_takes_those_who_are_first_there_and_stand_together():
    simulator, crowd = hall(400, members=2)
    crowd.people["appears"] = 9000
    crowd.people["appears"][:, 200:] = 500
    sample = comparison.sample_of(crowd, 20, simulator.settings)
    kept = sample.people[sample.present()]
    assert (sample.step, len(kept)) == (500, 20)
    assert kept["y"].max() - kept["y"].min() < 6
    assert (crowd.people["status"] == WALKING).all()


def test_both_back_ends_are_timed(monkeypatch):
    monkeypatch.setattr(comparison, "_DURATION", 0.2)
    monkeypatch.setattr(comparison, "_REPEATS", 1)
    visits = spy(monkeypatch, GpuProcessor, "send")
    assert all(
        0 < seconds < 60 for seconds in comparison.time_backends(*hall(16), 1, visits_host=True).values()
    )
    assert visits


@dataclass(frozen=True)
class Fickle(Behaviour):
    """On a GPU, it raises from some step on, or else turns the lights out."""

    fails_from: int | None = None

    @portable
    def adjust_motion(self, crowd):
        if crowd.processor is not CPU and self.fails_from is None:
            crowd.states["lights"] = crowd.processor.zeros("lights", (1, 9), np.float32)
        elif crowd.processor is not CPU and crowd.step >= self.fails_from:
            raise MemoryError("out of memory")

    def prepare(self, crowd):
        crowd.states.setdefault("lights", np.ones((1, 9), np.float32))


@pytest.mark.parametrize(("fails_from", "cause"), [(None, "lights differs in 9 of 9"), (2, "out of memory")])
def test_a_gpu_that_is_wrong_or_fails_leaves_the_work_to_the_cpu(auto, caplog, fails_from, cause):
    simulator, start = hall(25)
    simulator = Simulator(simulator.world, simulator.settings, [Fickle(fails_from)])
    expected, got = (advanced(simulator, start, backend, 4, 2) for backend in (Backend.CPU, Backend.AUTO))
    assert got.people.tobytes() == expected.people.tobytes()
    assert len(caplog.records) == 1
    assert cause in caplog.text


def test_a_gpu_whose_sort_does_nothing_fails_the_first_trial(auto, caplog, monkeypatch):
    monkeypatch.setattr(stepping.Stepper, "_sort", lambda _: None)
    advanced(*hall(25), Backend.AUTO, 1)
    assert "for a trial hall is not the CPU's" in caplog.text
