"""Similar-day regression: a zone's background count, from the earlier days that went like today.

Each earlier day has the weight (calendar likeness) / distance^5, where the distance is the recent mean
difference between the square roots of its counts and today's. The exponent falls beyond six hours ahead.
For each zone and lead,

    count(t + lead) = count(t) + weights . features,    in people

where the first feature is the change to those days' weighted median, and the others are changes to seasonal
means, and recent trends. The weights minimise the absolute error, with a ridge towards the first feature
alone. Each side of the band is a multiple of the days' scatter, tuned online to miss a tenth of outcomes.

Where no earlier day has data, a zone whose sensor slept then last night sinks towards its first reading
afterwards. A zone that is new changes in proportion to the others.
"""

import copy
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict, Stored
from crowdtwin.twin.estimation.zones.history import (
    SLOTS_A_DAY,
    Columns,
    CountHistory,
)
from crowdtwin.twin.state.figures import BAND

# All chosen.
_KNOTS = np.array([1, 3, 6, 18, 48, 144])  # slots ahead that have a regression; others are interpolated
# Exactly a day ahead the daily pattern cancels and cannot be learned, so the last knot takes these in turn.
_FAR_LEADS = (72, 108, 90, 144, 126)
_CHUNK = 128  # zones that are worked out at once
_FEATURES = 12
_PRIOR = np.eye(_FEATURES)[0]  # the like days' own forecast, uncorrected
_PRIOR_WEIGHT = 40.0
_KEPT = 0.8  # of the regression's evidence, each day
_TRAIN_EVERY = (6, 72)  # slots: hourly at first, then twice a day
_STRIDE = 2  # slots between the moments learned from
_HALF_LIFE = 28.0  # days
_RECENT_HALF_LIFE = 4.0  # days, for the mean of the last few
_SHARPNESS = 5  # a day twice as far from today has a thirty-second of the weight
_SIMILARITY_LEAD = 36  # slots ahead, beyond which the calendar says more and more
_MAX_GROWTH = 2.0  # of a new zone, by the others' pattern
_FADE = 6.0  # slots over which today's difference from a like day fades


def day_weights(history: CountHistory, columns: Columns, days: Columns) -> Numbers:
    """[day, ...columns]: how much each earlier day counts, by the calendar alone."""
    same_day, same_kind, age = history.likeness(columns, history.earlier(columns, days))
    weights: Numbers = np.where(same_day, 1, np.where(same_kind, 0.5, 0.05)) * 0.5 ** (age / _HALF_LIFE)
    return weights


@dataclass(frozen=True)
class _Cases:
    """Moments to forecast from, as [zone, lead, origin]."""

    present: Numbers
    features: Numbers  # [..., feature], each a change from the present
    spread: Numbers  # what the errors are expected to scale with
    is_unseen: Mask  # no earlier day has data
    ceiling: Numbers  # keeps a linear formula from filling the hours that like days all had empty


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
        self.gram = np.zeros((*shape, _FEATURES, _FEATURES))
        self.moment = np.zeros((*shape, _FEATURES))
        self.weights = np.tile(_PRIOR, (*shape, 1))
        self.band = np.ones((*shape, 2))  # spreads below and above the forecast
        self.trained_slots = np.zeros(len(zones))  # slots learned from
        self.learned_until = np.zeros(len(zones), np.int64)  # a slot
        self.load_state(memory)

    def adopt(self, other: "SimilarDayRegression") -> None:
        self.load_state(other.state_dict(), other.trained_slots > self.trained_slots)

    def frozen(self) -> Self:
        clone = copy.copy(self)
        clone.weights = self.weights.copy()
        clone.band = self.band.copy()
        return clone

    def train(self, history: CountHistory, slot: int) -> None:
        """Learn from the slots before this one, a few zones at a time so as not to stall the engine."""
        waiting = np.abs(slot - self.learned_until) - np.clip(self.trained_slots / 2, *_TRAIN_EVERY)
        for zone in np.argsort(-waiting, kind="stable")[: 1 + len(waiting) // 100]:
            if waiting[zone] >= 0:
                slots = min(abs(slot - self.learned_until[zone]), SLOTS_A_DAY)
                self._learn(history, int(zone), history.column(slot) - 1, int(slots))
                self.learned_until[zone] = slot

    def forecast(self, history: CountHistory, zones: Indices, column: int, leads: Columns) -> Numbers:
        """[median or below or above, zone, lead] of the background, from the count in `column`.

        `leads` are 1, 2, ... slots.
        """
        forecast = np.zeros((3, len(zones), len(leads)))
        is_unseen = np.zeros(forecast.shape[1:], bool)
        for first in range(0, len(zones), _CHUNK):
            chunk = slice(first, first + _CHUNK)
            cases = _cases(history, zones[chunk], np.array([column]), leads)
            forecast[:, chunk] = self._regressed(cases, zones[chunk], leads)
            is_unseen[chunk] = cases.is_unseen[..., 0]
        if is_unseen.any():
            last_day = history.background(zones, np.arange(column - SLOTS_A_DAY, column + 1))
            forecast[0] = _bridged(forecast[0], is_unseen, last_day)
        return forecast

    def _regressed(self, cases: _Cases, zones: Indices, leads: Columns) -> Numbers:
        mix = np.array([np.interp(np.log(leads), np.log(_KNOTS), knot) for knot in np.eye(len(_KNOTS))]).T
        change = (cases.features[:, :, 0] * (mix @ self.weights[zones])).sum(axis=-1)
        below, above = np.moveaxis(mix @ self.band[zones], -1, 0) * cases.spread[..., 0]
        return np.array([np.clip(cases.present[..., 0] + change, 0, cases.ceiling[..., 0]), below, above])

    def _learn(self, history: CountHistory, zone: int, last: int, slots: int) -> None:
        row = np.array([zone])
        origins = np.arange(last - 1, last - slots - _KNOTS[-1], -_STRIDE)[::-1]
        origins = origins[~np.isnan(history.background(row, origins)[0])]
        leads = np.append(_KNOTS[:-1], _FAR_LEADS[int(history.slots[last]) // slots % len(_FAR_LEADS)])
        targets = origins + leads[:, None]
        outcomes = history.background(row, np.minimum(targets, last))[0]
        usable = (targets > last - slots) & (targets <= last) & ~np.isnan(outcomes)
        if not usable.any():
            return
        cases = _cases(history, row, origins, leads)
        kept = _KEPT ** (slots / SLOTS_A_DAY)
        for knot, use in enumerate(usable):
            if use.any():
                present = cases.present[0, 0, use]
                features = cases.features[0, knot, use]
                forecast = np.clip(
                    present + features @ self.weights[zone, knot], 0, cases.ceiling[0, knot, use]
                )
                self._fit_band((zone, knot), forecast, outcomes[knot, use], cases.spread[0, knot, use])
                self._fit((zone, knot), features, outcomes[knot, use] - present, kept)
        self.trained_slots[zone] += usable[0].sum() * _STRIDE

    def _fit(self, at: tuple[int, int], features: Numbers, changes: Numbers, kept: float) -> None:
        """Least absolute error, by reweighted least squares on the new cases."""
        small = 0.2 * np.abs(changes).mean() + 0.05  # errors below this are weighed alike
        early_penalty = (
            3 * SLOTS_A_DAY / (20 + self.trained_slots[at[0]])
        )  # part of one day says little of the rest
        ridge = _PRIOR_WEIGHT * (5 * small + 0.5) * (1 + early_penalty)
        for _ in range(2):
            weighted = features.T * _STRIDE / np.maximum(np.abs(changes - features @ self.weights[at]), small)
            gram = kept * self.gram[at] + weighted @ features
            moment = kept * self.moment[at] + weighted @ changes
            self.weights[at] = np.linalg.solve(gram + ridge * np.eye(_FEATURES), moment + ridge * _PRIOR)
        self.gram[at] = gram
        self.moment[at] = moment

    def _fit_band(self, at: tuple[int, int], forecast: Numbers, outcome: Numbers, spread: Numbers) -> None:
        # Empty nights would fill the band's 80% and leave it too narrow for the day.
        errors = ((outcome - forecast) / spread)[np.maximum(forecast, outcome) > 0.5]
        if len(errors):
            missed = np.array([(-errors > self.band[at][0]).sum(), (errors > self.band[at][1]).sum()])
            step = 2 * (missed - BAND[0] * len(errors)) / (len(errors) + SLOTS_A_DAY / 2)
            self.band[at] = np.clip(self.band[at] * np.exp(step), 0.05, 10)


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
    sinking = (before - np.minimum(before, woke_with)) * -np.expm1((last_seen - leads) / _FADE)
    path = before - sinking * has_slept
    if is_new.any() and not is_new.all():
        others = path[~is_new].sum(axis=0)
        path[is_new] = path[is_new, :1] * np.minimum((others + 1) / (others[0] + 1), _MAX_GROWTH)
    bridged: Numbers = path[:, 1:]
    return bridged


def _cases(history: CountHistory, zones: Indices, origins: Columns, leads: Columns) -> _Cases:
    span = np.arange(origins[0] - SLOTS_A_DAY, origins[-1] + 1)
    at = origins - span[0]
    targets = origins + leads[:, None]
    days = history.days_back(int(origins[-1]))

    def recent(values: Numbers, slots: float, prior: Numbers | float = 0.0, weight: float = 1e-6) -> Numbers:
        """[..., origin]: the mean of `values` [..., span] up to each origin, fading over `slots`."""
        age = at - np.arange(len(span))[:, None]
        kernel = np.exp(-np.abs(age) / slots) / slots * (age >= 0)
        known = ~np.isnan(values)
        mean: Numbers = (np.where(known, values, 0) @ kernel + weight * prior) / (known @ kernel + weight)
        return mean

    def profiles(columns: Columns) -> tuple[Numbers, Numbers, Numbers]:
        """Each earlier day at these times, the weekday's mean, and that of the last few days."""
        earlier = history.earlier(columns, days)
        past = history.background(zones, earlier)
        (same_day, same_kind, age) = history.likeness(columns, earlier)
        weekly = np.where(same_day, 1, np.where(same_kind, 0.05, 0.005)) * 0.5 ** (age / _HALF_LIFE)
        daily = np.where(same_kind, 1, 0.05) * 0.5 ** (age / _RECENT_HALF_LIFE)
        return past, weighted_mean(past, weekly), weighted_mean(past, daily)

    today = history.background(zones, span)
    past, weekly, daily = profiles(span)
    future, weekly_then, daily_then = profiles(targets)
    present = today[:, None, at]

    differences = np.abs(np.sqrt(np.abs(past)) - np.sqrt(np.abs(today[:, None])))
    typical = recent(weighted_mean(differences, day_weights(history, span, days)), 12)[:, None]
    distance = recent(differences, 6, typical, 0.1) + 0.3 * recent(differences, 96, typical, 0.1) + 0.05
    sharpness = _SHARPNESS * np.minimum(_SIMILARITY_LEAD / leads, 1)[:, None]
    weights = day_weights(history, targets, days) / distance[:, :, None] ** sharpness
    surplus = np.nan_to_num(present - past[..., at])[:, :, None]
    shifted = np.maximum(future + np.exp(-leads / _FADE)[:, None] * surplus, 0)
    like_days, busy_days = weighted_quantiles(shifted, weights, 0.5, 0.9)

    seen = (~np.isnan(future)).sum(axis=1)
    usual = (weekly + daily) / 2
    usual_then = (weekly_then + daily_then) / 2
    unusual = today - np.nan_to_num(usual)
    busyness = (recent(today + 0 * usual, 12) + 1) / (recent(usual + 0 * today, 12) + 1)
    predictors = (
        present + (like_days - present) * np.minimum(seen * (1 + leads[:, None] / 6) / 4, 1),
        weighted_quantiles(future, weights, 0.5)[0],
        weekly_then,
        daily_then,
        weekly[:, None, at],
        daily[:, None, at],
        np.clip(busyness, 0, 2)[:, None] * usual_then,
        np.minimum(present, usual[:, None, at]),  # a surplus fades at its own rate
        2 * present,
    )
    trends = (
        (recent(unusual, 2) - unusual[:, at])[:, None],
        (recent(unusual, 9) - unusual[:, at])[:, None],
        recent(today - usual, 48)[:, None] * np.clip((usual_then + 1) / (usual[:, None, at] + 1), 0, 1.5),
    )
    features = np.stack(
        np.broadcast_arrays(*(predictor - present for predictor in predictors), *trends), axis=-1
    )

    # Few like days understate the scatter, so a random walk stands in for those that are missing.
    scatter = weighted_mean(np.abs(shifted - like_days[:, None]), np.sqrt(weights))
    random_walk = (0.3 * present + 1) * np.minimum(np.sqrt(leads / 6), 2)[:, None]
    poisson = 0.4 * np.sqrt(1 + np.where(seen, like_days, present))
    spread = poisson + (seen * np.nan_to_num(scatter) + 2 * random_walk) / (seen + 2)
    return _Cases(
        present, np.nan_to_num(features), spread, seen == 0, np.where(seen >= 3, 2 * busy_days, np.inf)
    )


def weighted_quantiles(values: Numbers, weights: ArrayLike, *shares: float) -> Numbers:
    """[share, row, ...] over the days of `values` [row, day, ...], leaving out NaN; NaN if all are."""
    order = values.argsort(axis=1)
    ranked = np.take_along_axis(np.where(np.isnan(values), 0, weights), order, 1).cumsum(axis=1)
    picks = np.stack([(ranked >= share * ranked[:, -1:]).argmax(axis=1) for share in shares], axis=1)
    chosen = np.take_along_axis(values, np.take_along_axis(order, picks, 1), 1)
    return np.where(ranked[:, -1:] > 0, chosen, np.nan).swapaxes(0, 1)


def weighted_mean(values: Numbers, weights: ArrayLike) -> Numbers:
    """Over the days of `values` [row, day, ...], leaving out NaN. NaN if nothing is left."""
    missing = np.isnan(values)
    weights = np.where(missing, 0, weights)
    total = weights.sum(axis=1)
    mean: Numbers = (np.where(missing, 0, values) * weights).sum(axis=1) / np.where(total > 0, total, np.nan)
    return mean
