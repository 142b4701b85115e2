import numpy as np
import pytest
from shapely import box
from support.sites import feature
from support.walks import ObservedSite, procession, walk

from crowdtwin.twin.forecast.agents import library
from crowdtwin.twin.forecast.agents.fragments import LENGTH
from crowdtwin.twin.state.memory import Memory

ZONES = [feature("zone", box(10, 18, 20, 30), id="north"), feature("zone", box(18, 10, 30, 20), id="east")]
YARD = [feature("floor", box(0, 0, 30, 30)), *ZONES]
TURNING = procession((1, 15), (15, 15), (15, 29), until=300)


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    folder, loner = tmp_path_factory.mktemp("yard"), walk(5, (29, 2), (2, 2))
    observed = ObservedSite(folder, YARD, [*TURNING, loner]).until(200)
    Memory(observed.memory()).save(folder / "memory.npz")
    return Memory.load(folder / "memory.npz").sections


def test_memory_holds_only_short_fragments_and_none_of_a_lone_walk(memory):
    memory = memory["habits"]
    sizes = np.bincount(memory["trails.fragment"])
    assert len(sizes) > 100
    assert sizes.max() <= LENGTH
    assert sizes.sum() < 0.6 * 100 * 22.4 / 0.8  # of the samples that were taken
    assert memory["trails.y"].min() > 10


def test_a_changed_plan_starts_with_the_routes_and_arrivals_of_the_old(tmp_path, memory):
    wider = [feature("floor", box(-20, -7, 30, 30)), *ZONES, feature("door", box(-20, -7, -19, 0), id="new")]
    outlook = ObservedSite(tmp_path, wider, [], memory).until(0).outlook(60)
    assert outlook.occupancy.value[0] == pytest.approx([4.4, 0], abs=1.5)


def test_a_restart_loses_nothing_more(tmp_path, memory):
    again = ObservedSite(tmp_path, YARD, [], memory).forecaster.state_dict()
    assert np.sort(again["trails.y"]) == pytest.approx(np.sort(memory["habits"]["trails.y"]), abs=1e-3)


def test_trails_through_what_is_now_a_wall_are_forgotten(tmp_path, memory):
    built = [*YARD, feature("obstacle", box(12, 20, 18, 26))]
    kept = ObservedSite(tmp_path, built, [], memory).forecaster.state_dict()
    assert len(kept["trails.x"]) > 100
    assert not ((abs(kept["trails.x"] - 15) < 2) & (abs(kept["trails.y"] - 23) < 2)).any()


def test_the_oldest_trails_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "CAPACITY", 500)
    walks = TURNING[:30] + procession((1, 5), (29, 5), start=61, until=200)
    samples = ObservedSite(tmp_path, YARD, walks).until(160).job(5).neighbours.samples
    assert len(samples) == 500
    assert np.ptp(samples["y"]) < 2
