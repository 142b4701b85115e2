import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdtwin.detectors.grid import NOWHERE, FieldGrid
from crowdtwin.detectors.sampling.strips import strip_ranks, strip_runs
from crowdtwin.detectors.signatures.baseline import FieldBaseline
from crowdtwin.sim.plane import Plane

PLANE = Plane.around(("0",), (8, 8, 408, 408))
STREET = shapely.LineString([(20, 20), (390, 390)]).buffer(10)
WHOLE, BESIDE_STREET = FieldGrid.over(PLANE), FieldGrid.over(PLANE, STREET)


def walkers(seed, count=50):
    random = np.random.default_rng(seed)
    return random.uniform(20, 390, count) * (1 + 1j) + random.uniform(-9, 9, count), random.random(count)


def test_a_large_plane_keeps_only_the_cells_beside_its_floor():
    assert STREET.area < BESIDE_STREET.size < WHOLE.size / 8
    assert BESIDE_STREET.cells(np.array([300 + 30j])) == NOWHERE


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 99), st.floats(1, 7))
def test_a_field_on_the_floor_is_the_sum_over_the_samples_within_reach(seed, radius):
    places, amounts = walkers(seed)
    cells = np.unique(BESIDE_STREET.cells(places[:, None] + np.arange(-2, 3)))
    shares = abs(BESIDE_STREET.centres(cells)[:, None] - places) ** 2 / radius**2
    (field,) = BESIDE_STREET.spread(places, radius, amounts)
    assert field[cells] == pytest.approx((2 - 2 * shares).clip(0, 1) @ amounts)
    assert field[NOWHERE] == 0


def test_a_baseline_is_restored_on_a_plan_whose_floor_has_shrunk():
    baseline, places = FieldBaseline(PLANE, WHOLE, {}), np.array([100.5 + 100.5j, 300.5 + 30.5j])
    baseline["presence"][WHOLE.cells(places)] = 5, 7
    recalled = FieldBaseline(PLANE, BESIDE_STREET, baseline.state_dict())["presence"]
    assert recalled[BESIDE_STREET.cells(places[:1])] == recalled.sum() == 5


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 999))
def test_strips_hold_every_neighbour(seed):
    places = np.random.default_rng(seed).uniform(0, 8, (60, 2)).view(complex)[:, 0]
    places = places[strip_ranks(places, 1.5).argsort()]
    for place, runs in zip(places, strip_runs(strip_ranks(places, 1.5), 1.5), strict=True):
        listed = np.concatenate([np.arange(*run) for run in runs])
        assert set(np.flatnonzero(abs(places - place) < 1.5)) <= set(listed)


@pytest.mark.parametrize("radius", [2.0, 4.5, 6.5])
def test_spreading_gives_the_kernel_s_sums_in_every_cell_and_in_a_chosen_few(radius):
    random = np.random.default_rng(0)
    grid = FieldGrid.over(Plane.around(("0",), (0, 0, 50, 30)))
    places = random.uniform(-2, 68, 200) + 1j * random.uniform(-2, 48, 200)
    amounts = random.normal(size=(2, 200))
    cells = (np.unique(grid.runs)[:, None] + np.arange(8)).ravel()
    weights = (2 - 2 * abs(places[:, None] - grid.centres(cells)) ** 2 / radius**2).clip(0, 1)
    assert grid.spread(places, radius, *amounts)[:, cells] == pytest.approx(amounts @ weights)
    assert grid.sums_at(cells[::401], places, radius, amounts) == pytest.approx(amounts @ weights[:, ::401])
