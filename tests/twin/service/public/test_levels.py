"""What an observer can learn from the levels. Many equal zones stand for many independent draws."""

import numpy as np
import pytest

from crowdtwin.ingest.times import DAY, HOUR, MINUTE
from crowdtwin.twin.service.public.levels import BusynessLevels, Level
from crowdtwin.twin.state.figures import Figures

PERIOD = 5 * MINUTE


def exactly(counts, zones=1):
    value = np.broadcast_to(np.array(counts, float), zones).copy()
    return Figures(value, value, value, np.isfinite(value).astype(np.int8))


def watch(capacity, count_at, until, zones=1, seed=0):
    """[minute, zone]: the levels."""
    levels = BusynessLevels(np.full(zones, capacity, float), PERIOD, 0, np.random.default_rng(seed))
    seen = []
    for now in range(0, until, MINUTE):
        levels.observe(now, exactly(count_at(now), zones))
        seen.append(levels.levels.copy())
    return np.array(seen)


@pytest.mark.parametrize(("count", "level"), [(0, 0), (30, 0), (40, 1), (60, 1), (70, 2), (95, 3), (400, 3)])
def test_a_count_clear_of_the_thresholds_has_its_level(count, level):
    assert (watch(100, lambda _: count, HOUR, zones=50) == level).all()


def test_up_to_four_people_never_show_even_in_the_smallest_zone():
    assert (watch(20, lambda now: now // (7 * MINUTE) % 5, DAY, zones=200) == Level.QUIET).all()


@pytest.mark.parametrize("capacity", [20, 33, 100])
def test_one_person_changes_the_chance_of_a_level_by_a_quarter_at_most(capacity):
    levels = BusynessLevels(np.full(20_000, capacity, float), PERIOD, 0, np.random.default_rng(1))
    by_count = levels.levels_of(np.arange(capacity + 6.0)[:, None] + np.zeros(20_000))
    changed = (np.diff(by_count, axis=0) != 0).mean(axis=1)
    assert 0.2 < changed.max() < 0.27
    assert (np.diff(by_count, axis=0) >= 0).all()


def test_a_level_changes_only_when_a_period_ends_and_tells_nothing_of_the_minute():
    early, late = (watch(100, lambda now, at=at: 99 * (now >= at * MINUTE), HOUR) for at in (21, 22))
    assert set(np.flatnonzero(np.diff(early[:, 0])) + 1) == {25}
    assert (early[:25] == late[:25]).all()
    assert (early[25, 0], late[25, 0]) == (Level.VERY_BUSY, Level.BUSY)  # the means are 99 and 79


def test_a_days_watch_of_a_count_at_a_threshold_does_not_give_the_count():
    at, above = ((watch(100, lambda _, n=n: n, DAY, 2000, n) > 0).mean(axis=0) for n in (35, 36))
    best_guess = max(((at <= cut).mean() + (above > cut).mean()) / 2 for cut in np.linspace(0, 1, 21))
    assert best_guess < 0.66  # a half is a coin's


def test_the_moment_when_a_passer_by_wakes_a_counter_does_not_show_but_a_crowd_does():
    def woken_by(people):
        levels = watch(20, lambda now: np.nan if now < HOUR + MINUTE else people, 3 * HOUR, zones=500)
        assert (levels[-1] != Level.UNKNOWN).all()
        return (levels != Level.UNKNOWN).argmax(axis=0)

    assert set(woken_by(0)) == set(range(80, 130, 5))
    assert set(woken_by(12)) == {65}


def test_a_sensor_that_speaks_only_while_someone_is_there_does_not_show_one_person():
    levels = watch(20, lambda now: 1 if HOUR < now < 9 * HOUR else np.nan, 10 * HOUR, zones=20)
    assert (levels == Level.UNKNOWN).all()


def test_a_count_that_is_lost_or_too_unsure_is_unknown():
    assert watch(100, lambda now: 50 if now < 9 * MINUTE else np.nan, 11 * MINUTE)[-1] == Level.UNKNOWN
    levels = BusynessLevels(np.array([100.0]), PERIOD, 0, np.random.default_rng(0))
    levels.observe(0, Figures(np.array([10.0]), np.array([0.0]), np.array([80.0]), np.ones(1, np.int8)))
    assert levels.levels == Level.UNKNOWN
