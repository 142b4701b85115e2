"""What the earlier days say of each way's flow: the part of `flows` that is worked out day by day."""

import math
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.sim.jit import routine, subroutine
from crowdtwin.twin.estimation.zones.history import Columns, PastCounts, background_at
from crowdtwin.twin.estimation.zones.quantiles import weighted_quantile
from crowdtwin.twin.state.tables import row_step

CLIP = 3.0  # scatters; chosen on the data that `flows` names
_MAX_DEVIATION = 3.0  # scatters, of one earlier day from the profile; chosen

LIKE, WEEKLY, LATELY, SAME_SIDE = range(4)  # the ways to weigh the days


class EarlierDays(NamedTuple):
    """Arrays are by column of a span, and by day."""

    first: int  # the history's column at which the span begins
    columns: Columns  # [column, day]: the history's
    weights: Numbers  # [column, way to weigh, day]


class Analogues(NamedTuple):
    """How to find the days that have lately gone like today."""

    origins: Columns  # in the span
    leads: Columns
    kernels: Numbers  # [analogue, age]: of a recent mean
    sharpness: Numbers  # [analogue]


class Profiles(NamedTuple):
    """Arrays are [way, column]. The means are of clipped counts, and NaN where no earlier day has data."""

    means: Numbers  # [LIKE or WEEKLY or LATELY, ...]
    spread: Numbers  # the like days' standard deviation
    days_seen: Numbers  # on the same side of the weekend
    residual: Numbers  # today's count less the first mean; NaN where either is unknown
    analogues: Numbers  # [analogue, way, lead, origin]: the deviation of those days, in scatters


def profiles(
    past: PastCounts, rows: Indices, last: Columns, days: EarlierDays, analogues: Analogues
) -> Profiles:
    """Of these rows of a history. Only the counts up to each row's `last` column are taken as today's."""
    series = np.empty((6, len(rows), len(days.columns)))
    deviations = np.empty((len(analogues.kernels), len(rows), len(analogues.leads), len(analogues.origins)))
    found = Profiles(series[:3], series[3], series[4], series[5], deviations)
    _fill(past, rows, last, days, analogues, found)
    return found


@row_step
def scatter_of(people: Numbers, floor: float) -> Numbers:
    """Poisson's, and a twentieth. It takes numbers or arrays."""
    return np.sqrt(floor + people + (0.05 * people) ** 2)


@routine
def _fill(
    past: PastCounts, rows: Indices, last: Columns, days: EarlierDays, analogues: Analogues, found: Profiles
) -> None:
    size, count = days.columns.shape
    # By column and day: 1 if it is known and on the same side of the weekend, its deviation, and the square
    # of that less today's.
    table = np.empty((size, 3, count))
    work = np.empty((3, count))
    for index in range(len(rows)):
        row = rows[index]
        for at in range(size):
            for day in range(count):
                people = background_at(past, row, days.columns[at, day])
                work[0, day] = people if people > 0 else 0.0
                work[1, day] = not math.isnan(people)
            profile, weekly, lately, variance, seen = _means(work[0], work[1], days.weights[at], work[2])
            if profile < 0:
                profile = weekly = lately = variance = math.nan
            found.means[LIKE, index, at] = profile
            found.means[WEEKLY, index, at] = weekly
            found.means[LATELY, index, at] = lately
            found.spread[index, at] = math.sqrt(variance)
            found.days_seen[index, at] = seen
            column = days.first + at
            residual = background_at(past, row, column) - profile if column <= last[index] else math.nan
            found.residual[index, at] = residual
            is_known = not math.isnan(residual)
            usual = 0.0 if math.isnan(profile) else profile
            today = residual if is_known else 0.0
            _deviate(work[0], work[1], days.weights[at, SAME_SIDE], usual, today, is_known, table[at])
        for analogue in range(len(analogues.kernels)):
            _follow(table, analogues, analogue, work[0], found.analogues[analogue, index])


@subroutine
def _means(
    people: Numbers, is_known: Numbers, weights: Numbers, like: Numbers
) -> tuple[float, float, float, float, float]:
    """The three means, the variance and the days seen. The first is -1 if none is known. `like` is spare."""
    total = 0.0
    for day in range(len(people)):
        like[day] = weights[LIKE, day] * is_known[day]
        total += like[day]
    if total == 0:
        return -1.0, 0.0, 0.0, 0.0, 0.0
    median = weighted_quantile(people, like, len(people), 0.5)
    reach = CLIP * math.sqrt(median + 1) + 0.1 * median
    profile = weekly = weekly_total = lately = lately_total = seen = 0.0
    for day in range(len(people)):
        clipped = min(max(people[day], median - reach), median + reach) * is_known[day]
        profile += weights[LIKE, day] * clipped
        weekly += weights[WEEKLY, day] * clipped
        weekly_total += weights[WEEKLY, day] * is_known[day]
        lately += weights[LATELY, day] * clipped
        lately_total += weights[LATELY, day] * is_known[day]
        seen += weights[SAME_SIDE, day] * is_known[day]
    profile /= total
    squares = 0.0
    for day in range(len(people)):
        squares += like[day] * (people[day] - profile) ** 2
    return profile, weekly / weekly_total, lately / lately_total, squares / total, seen


@subroutine
def _deviate(
    people: Numbers,
    is_known: Numbers,
    same_side: Numbers,
    usual: float,
    residual: float,
    has_today: bool,
    row: Numbers,
) -> None:
    """Fill in one column's `row` of the table."""
    scale = 1 / scatter_of(usual, 1.0)  # type: ignore[arg-type]
    today = min(max(residual * scale, -CLIP), CLIP)
    for day in range(len(people)):
        row[0, day] = is_known[day] * same_side[day]
    for day in range(len(people)):
        deviation = min(max((people[day] - usual) * scale, -_MAX_DEVIATION), _MAX_DEVIATION) * is_known[day]
        row[1, day] = deviation
        row[2, day] = (deviation - today) ** 2 * has_today


@subroutine
def _follow(table: Numbers, analogues: Analogues, analogue: int, weights: Numbers, found: Numbers) -> None:
    """Fill in `found` [lead, origin] for one way. `weights` [day] is spare."""
    for index in range(len(analogues.origins)):
        origin = analogues.origins[index]
        for day in range(len(weights)):
            weights[day] = 0.0
        for age in range(analogues.kernels.shape[1]):
            distances = table[origin - age, 2]
            share = analogues.kernels[analogue, age]
            for day in range(len(weights)):
                weights[day] += share * distances[day]
        for day in range(len(weights)):
            weights[day] = math.exp(-analogues.sharpness[analogue] * weights[day])
        for lead in range(len(analogues.leads)):
            then = table[origin + analogues.leads[lead]]
            deviation = total = 0.0
            for day in range(len(weights)):
                deviation += weights[day] * then[0, day] * then[1, day]
                total += weights[day] * then[0, day]
            found[lead, index] = deviation / (total + 0.1)
