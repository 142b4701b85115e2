"""The features of the similar-day regression, for one zone at a time. `similar_days` states the model.

`prepare` works out all that depends on one column alone, and `fill_case` combines an origin with a target.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.estimation.zones.history import (
    DAYS,
    SLOTS_A_DAY,
    PastCounts,
    background_at,
    day_likeness,
    earlier_column,
)
from crowdtwin.twin.estimation.zones.quantiles import weighted_quantile
from crowdtwin.twin.state.tables import row_step

FEATURES = 12

# All chosen.
_HALF_LIFE = 28.0  # days
_RECENT_HALF_LIFE = 4.0  # days, for the mean of the last few
_SHARPNESS = 5  # a day twice as far from today has a thirty-second of the weight
_SIMILARITY_LEAD = 36  # slots ahead, beyond which the calendar says more and more
FADE = 6.0  # slots over which today's difference from a like day fades
_NO_PRIOR = 1e-6  # the weight of 0 in a recent mean, so that it is defined where nothing is known

# What is kept for each column. The first three are weighted means over the earlier days.
_WEEKLY, _DAILY, _TYPICAL, _TODAY, _ROOT, _BUSYNESS, _SHORT_TREND, _MIDDLE_TREND, _LONG_TREND = range(9)


class Workspace(NamedTuple):
    """Columns count from the first that was prepared."""

    past: Numbers  # [day, column]: the background; NaN where it is unknown
    like: Numbers  # [day, column]: the day's weight by the calendar
    distance: Numbers  # [day, column]: from today, lately
    series: Numbers  # [kind, column]
    weights: Numbers  # [mean, column]: the sums of their weights
    known: Numbers  # [value or shifted value or weight, day]: of one target's known days

    @classmethod
    def of(cls, columns: int) -> "Workspace":
        past, like, distance = np.empty((3, DAYS, columns))
        return cls(past, like, distance, np.empty((9, columns)), np.empty((3, columns)), np.empty((3, DAYS)))


@row_step
def day_weight(same_day: Any, same_side: Any, age: Any) -> Any:
    """How much an earlier day counts, by the calendar alone. It takes numbers or arrays; `age` is in days."""
    return (0.05 + 0.45 * same_side + 0.5 * same_day) * 0.5 ** (age / _HALF_LIFE)


@row_step
def prepare(
    past: PastCounts, work: Workspace, zone: int, first: int, origins: int, size: int, days: int
) -> None:
    """Read `size` columns from `first` on. The first `origins` can be forecast from, after a day of them."""
    series = work.series
    for at in range(size):
        series[_TODAY, at] = background_at(past, zone, first + at)
        series[_ROOT, at] = math.sqrt(abs(series[_TODAY, at]))
        for mean in range(_TYPICAL + 1):
            series[mean, at] = work.weights[mean, at] = 0.0
    for day in range(days):
        _read_day(past, work, zone, first, size, day)
    for mean in range(_TYPICAL + 1):
        for at in range(size):
            series[mean, at] /= work.weights[mean, at]  # NaN where nothing is known
    _follow_today(series, origins)
    for day in range(days):
        distance = work.distance[day]
        short = long = (0.0, 0.0)
        for at in range(origins):
            short = _faded(short, distance[at], 6.0)
            long = _faded(long, distance[at], 96.0)
            if at >= SLOTS_A_DAY:
                typical = series[_TYPICAL, at]
                distance[at] = _mean(short, typical, 0.1) + 0.3 * _mean(long, typical, 0.1) + 0.05


@row_step
def today_at(work: Workspace, at: int) -> float:
    return float(work.series[_TODAY, at])


@row_step
def fill_case(
    work: Workspace, days: int, origin: int, lead: int, features: Numbers
) -> tuple[float, float, int]:
    """Fill in the `features`, each a change from the count at `origin`.

    Returns:
        What the errors are expected to scale with; a ceiling, which keeps a linear formula from filling the
        hours that like days all had empty; and how many earlier days have data.
    """
    series = work.series
    target = origin + lead
    present = series[_TODAY, origin]
    like_days, unshifted, busy_days, scatter, seen = _like_days(work, days, origin, lead)
    usual = (series[_WEEKLY, origin] + series[_DAILY, origin]) / 2
    usual_then = (series[_WEEKLY, target] + series[_DAILY, target]) / 2
    features[0] = (like_days - present) * min(seen * (1 + lead / 6) / 4, 1.0)
    features[1] = unshifted - present
    features[2] = series[_WEEKLY, target] - present
    features[3] = series[_DAILY, target] - present
    features[4] = series[_WEEKLY, origin] - present
    features[5] = series[_DAILY, origin] - present
    features[6] = _clipped(series[_BUSYNESS, origin], 2.0) * usual_then - present
    features[7] = usual - present if usual < present else 0.0  # a surplus fades at its own rate
    features[8] = present
    features[9] = series[_SHORT_TREND, origin]
    features[10] = series[_MIDDLE_TREND, origin]
    features[11] = series[_LONG_TREND, origin] * _clipped((usual_then + 1) / (usual + 1), 1.5)
    for feature in range(FEATURES):
        if math.isnan(features[feature]):
            features[feature] = 0.0
    # Few like days understate the scatter, so a random walk stands in for those that are missing.
    random_walk = (0.3 * present + 1) * min(math.sqrt(lead / 6), 2.0)
    poisson = 0.4 * math.sqrt(1 + (like_days if seen else present))
    spread = poisson + (seen * scatter + 2 * random_walk) / (seen + 2)
    return spread, 2 * busy_days if seen >= 3 else math.inf, seen


@row_step
def _read_day(past: PastCounts, work: Workspace, zone: int, first: int, size: int, day: int) -> None:
    """Add one earlier day to the means, and leave its differences from today in its distances."""
    series = work.series
    weights = work.weights
    latest = (False, False, -1)
    like = weekly = daily = 0.0
    for at in range(size):
        earlier = earlier_column(past, first + at, day + 1)
        same_day, same_side, slots = day_likeness(past, first + at, earlier)
        if same_day != latest[0] or same_side != latest[1] or slots != latest[2]:  # about once a day
            latest = same_day, same_side, slots
            age = slots / SLOTS_A_DAY
            like = day_weight(same_day, same_side, age)
            weekly = (1.0 if same_day else 0.05 if same_side else 0.005) * 0.5 ** (age / _HALF_LIFE)
            daily = (1.0 if same_side else 0.05) * 0.5 ** (age / _RECENT_HALF_LIFE)
        people = background_at(past, zone, earlier)
        difference = abs(math.sqrt(abs(people)) - series[_ROOT, at])
        work.past[day, at] = people
        work.like[day, at] = like
        work.distance[day, at] = difference
        if not math.isnan(people):
            series[_WEEKLY, at] += weekly * people
            weights[_WEEKLY, at] += weekly
            series[_DAILY, at] += daily * people
            weights[_DAILY, at] += daily
        if not math.isnan(difference):
            series[_TYPICAL, at] += like * difference
            weights[_TYPICAL, at] += like


@row_step
def _follow_today(series: Numbers, origins: int) -> None:
    """Work out today's trends, and turn the typical difference into its recent mean."""
    typical = actual = expected = short = middle = long = (0.0, 0.0)
    for at in range(origins):
        today = series[_TODAY, at]
        usual = (series[_WEEKLY, at] + series[_DAILY, at]) / 2
        unusual = today if math.isnan(usual) else today - usual
        typical = _faded(typical, series[_TYPICAL, at], 12.0)
        actual = _faded(actual, today + 0 * usual, 12.0)
        expected = _faded(expected, usual + 0 * today, 12.0)
        short = _faded(short, unusual, 2.0)
        middle = _faded(middle, unusual, 9.0)
        long = _faded(long, today - usual, 48.0)
        series[_TYPICAL, at] = _mean(typical, 0.0, _NO_PRIOR)
        series[_BUSYNESS, at] = (_mean(actual, 0.0, _NO_PRIOR) + 1) / (_mean(expected, 0.0, _NO_PRIOR) + 1)
        series[_SHORT_TREND, at] = _mean(short, 0.0, _NO_PRIOR) - unusual
        series[_MIDDLE_TREND, at] = _mean(middle, 0.0, _NO_PRIOR) - unusual
        series[_LONG_TREND, at] = _mean(long, 0.0, _NO_PRIOR)


@row_step
def _like_days(work: Workspace, days: int, origin: int, lead: int) -> tuple[float, float, float, float, int]:
    """The days' weighted median at the target, with and without today's surplus over each of them.

    Then the 90% point and the scatter of the first, and the number of days.
    """
    values = work.known[0]
    shifted = work.known[1]
    weights = work.known[2]
    fading = math.exp(-lead / FADE)
    seen = 0
    for day in range(days):
        people = work.past[day, origin + lead]
        if not math.isnan(people):
            surplus = work.series[_TODAY, origin] - work.past[day, origin]
            distance = work.distance[day, origin]
            is_near = lead <= _SIMILARITY_LEAD
            remoteness = (
                distance**_SHARPNESS if is_near else distance ** (_SHARPNESS * _SIMILARITY_LEAD / lead)
            )
            values[seen] = people
            shifted[seen] = max(people if math.isnan(surplus) else people + fading * surplus, 0.0)
            weights[seen] = work.like[day, origin + lead] / remoteness
            seen += 1
    if not seen:
        return math.nan, math.nan, math.nan, 0.0, 0
    median = weighted_quantile(shifted, weights, seen, 0.5)
    deviations = total = 0.0
    for day in range(seen):
        deviations += math.sqrt(weights[day]) * abs(shifted[day] - median)
        total += math.sqrt(weights[day])
    unshifted = weighted_quantile(values, weights, seen, 0.5)
    return median, unshifted, weighted_quantile(shifted, weights, seen, 0.9), deviations / total, seen


@row_step
def _faded(sums: tuple[float, float], value: float, slots: float) -> tuple[float, float]:
    """The sum of the known values and that of their weights, which fade over `slots`, one slot later."""
    kept = math.exp(-1 / slots)
    if math.isnan(value):
        return kept * sums[0], kept * sums[1]
    return kept * sums[0] + value * (1 / slots), kept * sums[1] + 1 / slots


@row_step
def _mean(sums: tuple[float, float], prior: float, weight: float) -> float:
    return (sums[0] + weight * prior) / (sums[1] + weight)


@row_step
def _clipped(value: float, most: float) -> float:
    """Between 0 and `most`, or NaN."""
    return 0.0 if value < 0 else most if value > most else value
