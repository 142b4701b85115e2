from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.detection import run_detector
from support.incidents import ID, TIME, rows_of

from crowdtwin.detectors.checks.crush import CrushDetector
from crowdtwin.detectors.findings import Severity
from crowdtwin.detectors.sampling.density import local_density


def lattice(density, side=9):
    """Evenly packed people round (15, 10)."""
    row, column = (axis.ravel() - side // 2 for axis in np.indices((side, side)))
    return 15 + 10j + (column + row % 2 / 2 + 1j * row * 3**0.5 / 2) * (2 / 3**0.5 / density) ** 0.5


def standing(spots, *, seconds=6, jostle=0.0):
    times, rng = np.arange(seconds * 5) / 5, np.random.default_rng(0)
    sways = (jostle * np.sin(3 * times + rng.uniform(0, 7)) for _ in spots)
    return np.concatenate([rows_of(times, n, spot + next(sways)) for n, spot in enumerate(spots)])


@pytest.mark.parametrize("evacuating", [False, True])
def test_a_crush_that_does_not_move_is_found_at_once_in_every_mode(context, evacuating):
    record = run_detector(
        CrushDetector(context, {}), standing(lattice(7)), alter=lambda e: replace(e, evacuating=evacuating)
    )
    (alert,) = record.alerts
    assert (alert.kind, alert.findings[0].severity) == ("crush", Severity.CRITICAL)
    assert alert.opened <= 2
    assert abs(alert.place - (15 + 10j)) < 2
    assert alert.findings[0].evidence[0].observed == pytest.approx(7, rel=0.03)
    assert record.last.score >= 1


@pytest.mark.parametrize(
    ("density", "jostle", "crush"), [(5.4, 0, False), (5.4, 0.06, True), (3.5, 0.1, False), (1, 0.4, False)]
)
def test_pressure_counts_only_in_a_dense_crowd(context, density, jostle, crush):
    assert (
        bool(run_detector(CrushDetector(context, {}), standing(lattice(density), jostle=jostle)).alerts)
        == crush
    )


def test_people_seen_twice_and_tracks_piled_on_one_point_are_no_crush(context):
    spots = np.concatenate([lattice(3.5), lattice(3.5) + 0.05, np.full(50, 2 + 2j)])
    assert not run_detector(CrushDetector(context, {}), standing(spots)).alerts


def test_a_dense_instant_is_no_crush_and_a_crush_ends_when_it_eases(context):
    rows = standing(lattice(7), seconds=25)
    assert not run_detector(
        CrushDetector(context, {}), rows[(rows[:, TIME] < 1) | (rows[:, ID] % 2 == 0)]
    ).alerts
    (alert,) = run_detector(
        CrushDetector(context, {}), rows[(rows[:, TIME] < 5) | (rows[:, ID] % 2 == 0)]
    ).alerts
    assert 5 < alert.last_seen < 20


@given(st.integers(0, 1000), st.integers(0, 60))
def test_local_density_matches_a_sum_over_all_pairs(seed, people):
    rng = np.random.default_rng(seed)
    local = local_density(rng.uniform(-3, 3, (people, 2)) @ [1, 1j], np.full(people, 1 + 1j))
    distance = abs(local.place[:, None] - local.place)
    kernel = (1 - (distance / 1.5) ** 2).clip(0) ** 2 * 3 / (np.pi * 1.5**2)
    assert local.density == pytest.approx(kernel.sum(axis=1))
    assert local.contact == pytest.approx((0.42 - distance).clip(0).sum(axis=1) - 0.42)
    assert local.pressure == pytest.approx(0, abs=1e-9)
