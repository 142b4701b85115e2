import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdtwin.sim.plane import Plane
from crowdtwin.twin.forecast.agents.features import geometric_median
from crowdtwin.twin.forecast.agents.neighbour_index import MAX_ANALOGS, analogs_of, build_index
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, blank_samples
from crowdtwin.twin.forecast.agents.stitching import LOST, TrackletStitcher
from crowdtwin.twin.forecast.agents.summary import counts
from crowdtwin.twin.forecast.demand.regression import OnlineRidge

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 60))
def test_analogs_are_the_nearest_samples_of_the_nearest_other_trails(seed, trails):
    random, samples = np.random.default_rng(seed), blank_samples(trails * 4)
    samples["x"], samples["y"] = random.uniform(8.5, 11.5, (2, len(samples)))
    samples["trail"], samples["onward"], samples["known"] = np.arange(len(samples)) // 4, LEAVES, 1
    person = blank_samples(1)
    person["x"], person["y"], person["known"], person["trail"] = 10.1, 9.9, 1, 0
    (found,), _ = analogs_of(build_index(samples, Plane(("0",), 0, 0, 20, 20)), person)

    apart = np.hypot(samples["x"] - 10.1, samples["y"] - 9.9)
    nearest = sorted(apart.reshape(-1, 4).min(axis=1)[1:])[:MAX_ANALOGS]
    assert apart[found[found != NONE]] == pytest.approx(nearest, abs=1e-4)


def test_someone_lost_on_one_storey_is_joined_to_who_appears_on_the_next():
    stitcher, lost = TrackletStitcher(Plane(("0", "1"), 0, 0, 100, 50)), np.zeros(2, LOST)
    lost["key"], lost["trail"], lost["place"], lost["velocity"] = [1, 2], [7, 8], [20 + 10j, 20 + 30j], 0.8
    stitcher.open(lost)
    rows, found = stitcher.close(
        np.array([3, 4]), np.full(2, 12.0), np.array([160 + 40j, 129 + 10j]), np.ones(2, bool)
    )
    assert (rows.tolist(), found["trail"].tolist()) == ([1], [7])
    crossing, away = stitcher.bridge(found[0], 12.0, 129 + 10j)
    assert (len(crossing), away) == (0, pytest.approx(11.2))


@given(st.lists(st.integers(0, 500), min_size=1, max_size=30))
def test_a_count_is_whole_and_within_its_band(members):
    figures = counts(np.array(members, float)[:, None])
    assert 0 <= figures.low <= figures.value <= figures.high
    assert min(members) <= figures.value <= max(members)
    assert figures.value % 1 == 0


def test_the_geometric_median_ignores_a_far_minority():
    assert abs(geometric_median(np.array([0, 0.1, 0.1j, 50 + 50j]), np.ones(4))) < 0.3


@given(seeds)
def test_a_regression_leaves_its_prior_for_the_data_and_follows_a_change(seed):
    random, fits = np.random.default_rng(seed), OnlineRidge(np.ones((1, 2)), {}, prior_weight=1.0, span=500.0)
    assert fits.coefficients().tolist() == [[1, 1]]
    for truth in ([2, -1], [0, 3]):
        for features in random.normal(size=(40, 100, 2)):
            fits.add(0, features, features @ truth, np.ones(100))
        assert fits.coefficients()[0] == pytest.approx(truth, abs=0.02)


@pytest.mark.parametrize("people", [10, 3000])
def test_those_who_come_back_into_sight_are_stitched_however_many_they_are(people):
    stitcher, lost, keys = (
        TrackletStitcher(Plane.around(("0",), (0, 0, 400, 400))),
        np.zeros(people, LOST),
        np.arange(people),
    )
    lost["key"], lost["place"], lost["velocity"] = keys, 10 + keys % 60 * 5 + 1j * (10 + keys // 60 * 5), 1
    stitcher.open(lost)
    renamed = keys % 2 == 1
    rows, taken = stitcher.close(keys + people * renamed, np.full(people, 4.0), lost["place"] + 4, renamed)
    assert rows.tolist() == taken["key"].tolist() == keys.tolist()
