"""Similar-day regression: a zone's background count, from the earlier days that went like today.

Each earlier day has the weight (calendar likeness) / distance^5, where the distance is the recent mean
difference between the square roots of its counts and today's. The exponent falls beyond six hours ahead.
For each zone and lead,

    count(t + lead) = count(t) + weights . features,    in people

where the first feature is the change to those days' weighted median, and the others are changes to seasonal
means, and recent trends. The weights minimise the absolute error, with a ridge towards the first feature
alone. Each side of the band is a multiple of the days' scatter, tuned online to miss a tenth of outcomes.

Where no earlier day has data, a zone whose sensor slept then last night sinks towards its first reading
afterwards. A zone that is new changes in proportion to the others. `like_days` works out the features.
"""

import copy
import math
from typing import ClassVar, NamedTuple, Self

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict, Stored
from crowdtwin.sim.jit import on_stack, routine
from crowdtwin.twin.estimation.zones.history import (
    SLOTS_A_DAY,
    Columns,
    CountHistory,
    PastCounts,
    background_at,
    days_before,
)
from crowdtwin.twin.forecast.zones.like_days import (
    FADE,
    FEATURES,
    Workspace,
    day_weight,
    fill_case,
    prepare,
    today_at,
)
from crowdtwin.twin.state.figures import BAND
from crowdtwin.twin.state.tables import row_step, table_kernel

# All chosen.
_KNOTS = np.array([1, 3, 6, 18, 48, 144])  # slots ahead that have a regression; others are interpolated
# Exactly a day ahead the daily pattern cancels and cannot be learned, so the last knot takes these in turn.
_FAR_LEADS = (72, 108, 90, 144, 126)
_PRIOR = np.eye(FEATURES)[0]  # the like days' own forecast, uncorrected
_PRIOR_WEIGHT = 40.0
_KEPT = 0.8  # of the regression's evidence, each day
_TRAIN_EVERY = (6, 72)  # slots: hourly at first, then twice a day
_STRIDE = 2  # slots between the moments learned from
_MAX_GROWTH = 2.0  # of a new zone, by the others' pattern

_SQUARE = FEATURES**2
_MAX_CASES = SLOTS_A_DAY // _STRIDE + 1  # of one knot in one lesson
_PRESENT, _OUTCOME, _SPREAD, _CEILING = range(FEATURES, FEATURES + 4)  # in a case, after its features


def day_weights(history: CountHistory, columns: Columns, days: Columns) -> Numbers:
    """[day, ...columns]: how much each earlier day counts, by the calendar alone."""
    weights: Numbers = day_weight(*history.likeness(columns, history.earlier(columns, days)))
    return weights


class _Fits(NamedTuple):
    """The arrays of a `SimilarDayRegression`, as its kernels take them."""

    gram: Numbers
    moment: Numbers
    weights: Numbers
    band: Numbers
    trained_slots: Numbers
    learned_until: Columns


class SimilarDayRegression(Stored):
    """Only the regression is state. The similar days are read from the history at each forecast."""

    ROWS: ClassVar = {
        "gram": "gram",
        "moment": "moment",
        "weights": "weights",
        "band": "band",
        "lessons": "trained_slots",
        "learned_until": "learned_until",
    }

    def __init__(self, zones: tuple[str, ...], memory: StateDict) -> None:
        self.ids = zones
        shape = (len(zones), len(_KNOTS))
        self.gram = np.zeros((*shape, FEATURES, FEATURES))
        self.moment = np.zeros((*shape, FEATURES))
        self.weights = np.tile(_PRIOR, (*shape, 1))
        self.band = np.ones((*shape, 2))  # spreads below and above the forecast
        self.trained_slots = np.zeros(len(zones))  # slots learned from
        self.learned_until = np.zeros(len(zones), np.int64)  # a slot
        self.load_state(memory)
        self._fits = _Fits(
            self.gram, self.moment, self.weights, self.band, self.trained_slots, self.learned_until
        )
        self._work = Workspace.of(3 * SLOTS_A_DAY + 1)
        self._cases = np.empty((_MAX_CASES, FEATURES + 4))

    def adopt(self, other: "SimilarDayRegression") -> None:
        self.load_state(other.state_dict(), other.trained_slots > self.trained_slots)

    def frozen(self) -> Self:
        clone = copy.copy(self)
        clone.weights = self.weights.copy()
        clone.band = self.band.copy()
        return clone

    def train(self, history: CountHistory, slot: int) -> None:
        """Learn from the slots before this one, a few zones at a time so as not to stall the engine."""
        _train(history.past, self._fits, self._work, self._cases, slot, history.column(slot) - 1)

    def forecast(self, history: CountHistory, zones: Indices, column: int, leads: Columns) -> Numbers:
        """[median or below or above, zone, lead] of the background, from the count in `column`.

        `leads` are 1, 2, ... slots.
        """
        forecast = np.empty((3, len(zones), len(leads)))
        is_unseen = np.empty(forecast.shape[1:], bool)
        knots = np.interp(np.log(leads), np.log(_KNOTS), np.arange(len(_KNOTS)))
        work = Workspace.of(SLOTS_A_DAY + len(leads) + 1)
        _forecast(history.past, self.weights, self.band, work, zones, column, knots, forecast, is_unseen)
        if is_unseen.any():
            last_day = history.background(zones, np.arange(column - SLOTS_A_DAY, column + 1))
            forecast[0] = _bridged(forecast[0], is_unseen, last_day)
        return forecast


@routine
def _forecast(
    past: PastCounts,
    weights: Numbers,
    band: Numbers,
    work: Workspace,
    zones: Indices,
    column: int,
    knots: Numbers,
    forecast: Numbers,
    is_unseen: Mask,
) -> None:
    """`knots` [lead] is where each lead lies among them."""
    days = days_before(past, column)
    features = np.empty(FEATURES)
    origin = SLOTS_A_DAY
    for index in range(len(zones)):
        zone = zones[index]
        prepare(past, work, zone, column - origin, origin + 1, origin + 1 + len(knots), days)
        for ahead in range(len(knots)):
            spread, ceiling, seen = fill_case(work, days, origin, ahead + 1, features)
            knot = min(int(knots[ahead]), len(_KNOTS) - 2)
            later = knots[ahead] - knot
            change = (1 - later) * _dot(features, weights[zone, knot]) + later * _dot(
                features, weights[zone, knot + 1]
            )
            forecast[0, index, ahead] = _within(today_at(work, origin) + change, ceiling)
            for side in range(2):
                spreads = (1 - later) * band[zone, knot, side] + later * band[zone, knot + 1, side]
                forecast[1 + side, index, ahead] = spreads * spread
            is_unseen[index, ahead] = seen == 0


@table_kernel
def _train(past: PastCounts, fits: _Fits, work: Workspace, cases: Numbers, slot: int, last: int) -> None:
    """Teach the zones that have waited longest, from the columns up to `last`."""
    zones = len(fits.trained_slots)
    for _ in range(1 + zones // 100):
        chosen = -1
        longest = -0.1
        for zone in range(zones):
            every = min(max(fits.trained_slots[zone] / 2, _TRAIN_EVERY[0]), _TRAIN_EVERY[1])
            waiting = abs(slot - fits.learned_until[zone]) - every
            if waiting > longest:
                chosen = zone
                longest = waiting
        if chosen < 0:
            return
        _learn(
            past, fits, work, cases, chosen, last, min(abs(slot - fits.learned_until[chosen]), SLOTS_A_DAY)
        )
        fits.learned_until[chosen] = slot


@row_step
def _learn(
    past: PastCounts, fits: _Fits, work: Workspace, cases: Numbers, zone: int, last: int, slots: int
) -> None:
    """Learn from the outcomes in the latest `slots`."""
    earliest = latest = -1
    for column in range(last - 1, last - slots - _KNOTS[-1], -_STRIDE):
        if not math.isnan(background_at(past, zone, column)):
            earliest = column
            latest = max(latest, column)
    if latest < 0:
        return
    first = earliest - SLOTS_A_DAY
    days = days_before(past, latest)
    prepare(past, work, zone, first, latest + 1 - first, last + 1 - first, days)
    taught = 0
    for knot in range(len(_KNOTS)):
        is_far = knot == len(_KNOTS) - 1
        lead = _FAR_LEADS[past.slots[last] // slots % len(_FAR_LEADS)] if is_far else _KNOTS[knot]
        size = 0
        for origin in range(earliest - first, min(latest, last - lead) + 1 - first, _STRIDE):
            case = cases[size]
            case[_PRESENT] = today_at(work, origin)
            case[_OUTCOME] = today_at(work, origin + lead)
            if first + origin + lead > last - slots and not math.isnan(case[_PRESENT] + case[_OUTCOME]):
                case[_SPREAD], case[_CEILING], _ = fill_case(work, days, origin, lead, case)
                size += 1
        if size:
            _fit_band(fits.band[zone, knot], fits.weights[zone, knot], cases[:size])
            _fit(fits, zone, knot, cases[:size], _KEPT ** (slots / SLOTS_A_DAY))
        taught += size * _STRIDE * (knot == 0)
    fits.trained_slots[zone] += taught


@row_step
def _fit(fits: _Fits, zone: int, knot: int, cases: Numbers, kept: float) -> None:
    """Least absolute error, by reweighted least squares on the new cases."""
    small = 0.05  # errors below this are weighed alike
    for index in range(len(cases)):
        small += 0.2 * abs(cases[index, _OUTCOME] - cases[index, _PRESENT]) / len(cases)
    # Part of one day says little of the rest.
    early_penalty = 3 * SLOTS_A_DAY / (20 + fits.trained_slots[zone])
    ridge = _PRIOR_WEIGHT * (5 * small + 0.5) * (1 + early_penalty)
    weights = fits.weights[zone, knot]
    gram = on_stack(_SQUARE, np.float64)
    moment = on_stack(FEATURES, np.float64)
    for is_last in (False, True):
        for one in range(FEATURES):
            moment[one] = kept * fits.moment[zone, knot, one]
            for other in range(FEATURES):
                gram[one * FEATURES + other] = kept * fits.gram[zone, knot, one, other]
        for index in range(len(cases)):
            case = cases[index]
            change = case[_OUTCOME] - case[_PRESENT]
            weight = _STRIDE / max(abs(change - _dot(case, weights)), small)
            for one in range(FEATURES):
                weighted = weight * case[one]
                moment[one] += weighted * change
                for other in range(FEATURES):
                    gram[one * FEATURES + other] += weighted * case[other]
        for one in range(FEATURES):
            if is_last:
                fits.moment[zone, knot, one] = moment[one]
                for other in range(FEATURES):
                    fits.gram[zone, knot, one, other] = gram[one * FEATURES + other]
            gram[one * FEATURES + one] += ridge
            weights[one] = moment[one] + ridge * _PRIOR[one]
        _solve(gram, weights)


@row_step
def _fit_band(band: Numbers, weights: Numbers, cases: Numbers) -> None:
    size = below = above = 0
    for index in range(len(cases)):
        case = cases[index]
        forecast = _within(case[_PRESENT] + _dot(case, weights), case[_CEILING])
        # Empty nights would fill the band's 80% and leave it too narrow for the day.
        if max(forecast, case[_OUTCOME]) > 0.5:
            error = (case[_OUTCOME] - forecast) / case[_SPREAD]
            size += 1
            below += -error > band[0]
            above += error > band[1]
    for side in range(2):
        step = 2 * ((above if side else below) - BAND[0] * size) / (size + SLOTS_A_DAY / 2)
        band[side] = min(max(band[side] * math.exp(step), 0.05), 10.0)


@row_step
def _solve(matrix: Numbers, vector: Numbers) -> None:
    """Gaussian elimination in place. The flat `matrix` is positive definite, so it needs no pivoting."""
    for pivot in range(FEATURES):
        for row in range(pivot + 1, FEATURES):
            factor = matrix[row * FEATURES + pivot] / matrix[pivot * FEATURES + pivot]
            vector[row] -= factor * vector[pivot]
            for column in range(FEATURES):
                matrix[row * FEATURES + column] -= factor * matrix[pivot * FEATURES + column]
    for row in range(FEATURES - 1, -1, -1):
        for column in range(row + 1, FEATURES):
            vector[row] -= matrix[row * FEATURES + column] * vector[column]
        vector[row] /= matrix[row * FEATURES + row]


@row_step
def _dot(features: Numbers, weights: Numbers) -> float:
    total = 0.0
    for feature in range(FEATURES):
        total += features[feature] * weights[feature]
    return total


@row_step
def _within(people: float, ceiling: float) -> float:
    return 0.0 if people < 0 else ceiling if people > ceiling else people


def _bridged(best: Numbers, is_unseen: Mask, last_day: Numbers) -> Numbers:
    """`best` [zone, lead], filled in where `is_unseen`. `last_day` [zone, slot] ends with the present."""
    path = np.column_stack([last_day[:, -1], best])
    leads = np.arange(path.shape[1])
    slots = np.arange(last_day.shape[1])
    is_known = ~np.isnan(last_day)
    following = np.minimum.accumulate(np.where(is_known, slots, slots[-1])[:, ::-1], axis=1)[:, ::-1]
    woke_with = np.take_along_axis(last_day, following[:, leads.clip(max=slots[-1])], axis=1)
    is_seen = np.column_stack([np.ones(len(best), bool), ~is_unseen])
    last_seen = np.maximum.accumulate(leads * is_seen, axis=1)
    before = np.take_along_axis(path, last_seen, axis=1)
    was_running = np.logical_or.accumulate(is_known, axis=1)[:, leads.clip(max=slots[-1])]
    is_new = is_unseen[:, 0] & (is_known[:, : SLOTS_A_DAY // 2].sum(axis=1) == 0)
    # Only a gap that follows readings is a sleep. The start of a young history is not.
    has_slept = was_running | (last_seen > 0)
    sinking = (before - np.minimum(before, woke_with)) * -np.expm1((last_seen - leads) / FADE)
    path = before - sinking * has_slept
    if is_new.any() and not is_new.all():
        others = path[~is_new].sum(axis=0)
        path[is_new] = path[is_new, :1] * np.minimum((others + 1) / (others[0] + 1), _MAX_GROWTH)
    bridged: Numbers = path[:, 1:]
    return bridged
