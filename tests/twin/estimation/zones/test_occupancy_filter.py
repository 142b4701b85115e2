"""The occupancy filter on made-up buildings, with other seeds than its constants were chosen on."""

import numpy as np
import pytest
from support import buildings
from support.buildings import estimate, score, simulate

from crowdtwin.twin.estimation.zones.history import SLOTS_A_DAY

EMPTYING = buildings.office, buildings.lectures, buildings.club, buildings.events, buildings.night_staff
LIVED_IN = buildings.shifts, buildings.residents, buildings.guarded


def runs(kinds, counter, **rest):
    return np.array([simulate(kind, counter, 12, 900 + seed, **rest) for kind in kinds for seed in range(3)])


def test_an_exact_counter_is_believed_in_any_building():
    mean, worst, inside = score(runs(EMPTYING + LIVED_IN, "exact"), first_day=5)
    assert mean.mean() < 0.02
    assert worst.max() < 0.15
    assert inside.mean() > 0.9


@pytest.mark.parametrize("counter", ["good", "misses exits", "misses entries", "doubles entries"])
def test_an_erring_counter_is_corrected_and_the_band_holds(counter):
    mean, _, inside = score(runs(EMPTYING, counter), first_day=5)
    assert mean.mean() < 0.025
    assert 0.75 < inside.mean() < 0.97


@pytest.mark.parametrize("counter", ["misses exits", "misses entries"])
def test_a_bias_is_learned_where_nobody_ever_leaves_the_place_empty(counter):
    lived_in = runs([buildings.shifts, buildings.hospital], counter, running=True)
    mean, _, inside = score(lived_in, first_day=5)
    balance = lived_in[:, 2, :1] + np.cumsum(lived_in[:, 0] - lived_in[:, 1], axis=1)
    drift = np.abs(balance - lived_in[:, 2])[:, 5 * SLOTS_A_DAY :].mean(axis=1) / lived_in[:, 2].max(axis=1)
    assert mean.mean() < drift.mean() / 4
    assert inside.mean() > 0.7


def test_the_same_leftover_is_people_behind_one_counter_and_error_behind_another():
    days = 9
    counts = np.zeros((2, 2, days * SLOTS_A_DAY))
    counts[:, 0, 54::SLOTS_A_DAY] = 300
    counts[0, 1, 102::SLOTS_A_DAY] = 300 - np.array([0, 0, 0, 0, 0, 0, 0, 30, 0])
    counts[1, 1, 102::SLOTS_A_DAY] = 300 - np.array([-25, -30, 10, 35, 20, -35, -15, 30, 0])
    at_three = estimate(counts, np.zeros(2))[0, :, 8 * SLOTS_A_DAY + 18]
    assert at_three == pytest.approx([30, 0], abs=1)
