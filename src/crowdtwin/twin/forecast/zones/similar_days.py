"""Forecast a zone's people from the days that went like today, corrected by a median regression."""

import copy
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict, Stored
from crowdtwin.twin.estimation.zones.history import (
    SLOTS_A_DAY,
    Columns,
    CountHistory,
    weighted_mean,
    weighted_quantiles,
)
from crowdtwin.twin.state.figures import BAND

_KNOTS = np.array([1, 3, 6, 18, 48, 144])  # slots ahead that have a regression; others are interpolated
_FEATURES = 12
_PRIOR = np.eye(_FEATURES)[0]  # the like days' own forecast, uncorrected
_PRIOR_WEIGHT = 40.0
_KEPT = 0.8  # of the regression's evidence, each day
_STUDY_EVERY = (6, 72)  # slots: hourly at first, then twice a day
_STRIDE = 2  # slots between the moments learned from
_HALF_LIFE, _RECENT_HALF_LIFE = 28.0, 4.0  # days
_SHARPNESS = 5  # a day twice as far from today has a thirty-second of the weight
_TODAY_TELLS = 36  # slots ahead, beyond which the calendar says more and more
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
    ceiling: Numbers  # keeps a linear formula from filling the hours that like days all had empty


class SimilarDayRegression(Stored):
    """Only the regression is state. The rhythms themselves are read from the history at each forecast."""

    ROWS: ClassVar = {
        "gram": "gram",
        "moment": "moment",
        "weights": "weights",
        "band": "band",
        "lessons": "lessons",
        "learned_until": "learned_until",
    }

    def __init__(self, zones: tuple[str, ...], memory: StateDict) -> None:
        self.ids, shape = zones, (len(zones), len(_KNOTS))
        self.gram, self.moment = np.zeros((*shape, _FEATURES, _FEATURES)), np.zeros((*shape, _FEATURES))
        self.weights = np.tile(_PRIOR, (*shape, 1))
        self.band = np.ones((*shape, 2))  # spreads below and above the forecast
        self.lessons = np.zeros(len(zones))  # slots learned from
        self.learned_until = np.zeros(len(zones), np.int64)  # a slot
        self.load_state(memory)

    def adopt(self, other: "SimilarDayRegression") -> None:
        self.load_state(other.state_dict(), other.lessons > self.lessons)

    def frozen(self) -> Self:
        twin = copy.copy(self)
        twin.weights, twin.band = self.weights.copy(), self.band.copy()
        return twin

    def train(self, history: CountHistory, slot: int) -> None:
        """Learn from the slots before this one, a few zones at a time so as not to stall the engine."""
        waiting = np.abs(slot - self.learned_until) - np.clip(self.lessons / 2, *_STUDY_EVERY)
        for zone in np.argsort(-waiting, kind="stable")[: 1 + len(waiting) // 100]:
            if waiting[zone] >= 0:
                slots = min(abs(slot - self.learned_until[zone]), SLOTS_A_DAY)
                self._learn(history, int(zone), history.column(slot) - 1, int(slots))
                self.learned_until[zone] = slot

    def forecast(
        self, history: CountHistory, zones: NDArray[np.intp], column: int, leads: Columns
    ) -> Numbers:
        """[best guess or below or above, zone, lead] of the background, from the count in `column`."""
        cases = _cases(history, zones, np.array([column]), leads)
        mix = np.array([np.interp(np.log(leads), np.log(_KNOTS), knot) for knot in np.eye(len(_KNOTS))]).T
        change = (cases.features[:, :, 0] * (mix @ self.weights[zones])).sum(axis=-1)
        below, above = np.moveaxis(mix @ self.band[zones], -1, 0) * cases.spread[..., 0]
        return np.array([np.clip(cases.present[..., 0] + change, 0, cases.ceiling[..., 0]), below, above])

    def _learn(self, history: CountHistory, zone: int, last: int, slots: int) -> None:
        row = np.array([zone])
        origins = np.arange(last - 1, last - slots - _KNOTS[-1], -_STRIDE)[::-1]
        origins = origins[~np.isnan(history.background(row, origins)[0])]
        targets = origins + _KNOTS[:, None]
        outcomes = history.background(row, np.minimum(targets, last))[0]
        usable = (targets > last - slots) & (targets <= last) & ~np.isnan(outcomes)
        if not usable.any():
            return
        cases = _cases(history, row, origins, _KNOTS)
        kept = _KEPT ** (slots / SLOTS_A_DAY)
        for knot, use in enumerate(usable):
            if use.any():
                present, features = cases.present[0, 0, use], cases.features[0, knot, use]
                forecast = np.clip(
                    present + features @ self.weights[zone, knot], 0, cases.ceiling[0, knot, use]
                )
                self._fit_band((zone, knot), forecast, outcomes[knot, use], cases.spread[0, knot, use])
                self._fit((zone, knot), features, outcomes[knot, use] - present, kept)
        self.lessons[zone] += usable[0].sum() * _STRIDE

    def _fit(self, at: tuple[int, int], features: Numbers, changes: Numbers, kept: float) -> None:
        """Least absolute error, by reweighted least squares on the new cases."""
        small = 0.2 * np.abs(changes).mean() + 0.05  # errors below this are weighed alike
        youth = 3 * SLOTS_A_DAY / (20 + self.lessons[at[0]])  # part of one day says little of the rest
        ridge = _PRIOR_WEIGHT * (5 * small + 0.5) * (1 + youth)
        for _ in range(2):
            weighted = features.T * _STRIDE / np.maximum(np.abs(changes - features @ self.weights[at]), small)
            gram, moment = (
                kept * self.gram[at] + weighted @ features,
                kept * self.moment[at] + weighted @ changes,
            )
            self.weights[at] = np.linalg.solve(gram + ridge * np.eye(_FEATURES), moment + ridge * _PRIOR)
        self.gram[at], self.moment[at] = gram, moment

    def _fit_band(self, at: tuple[int, int], forecast: Numbers, outcome: Numbers, spread: Numbers) -> None:
        # Empty nights would fill the band's 80% and leave it too narrow for the day.
        errors = ((outcome - forecast) / spread)[np.maximum(forecast, outcome) > 0.5]
        if len(errors):
            missed = np.array([(-errors > self.band[at][0]).sum(), (errors > self.band[at][1]).sum()])
            step = 2 * (missed - BAND[0] * len(errors)) / (len(errors) + SLOTS_A_DAY / 2)
            self.band[at] = np.clip(self.band[at] * np.exp(step), 0.05, 10)


def _cases(history: CountHistory, zones: NDArray[np.intp], origins: Columns, leads: Columns) -> _Cases:
    span = np.arange(origins[0] - SLOTS_A_DAY, origins[-1] + 1)
    at, targets, days = origins - span[0], origins + leads[:, None], history.days_back(int(origins[-1]))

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
        past, (same_day, same_kind, age) = (
            history.background(zones, earlier),
            history.likeness(columns, earlier),
        )
        weekly = np.where(same_day, 1, np.where(same_kind, 0.05, 0.005)) * 0.5 ** (age / _HALF_LIFE)
        daily = np.where(same_kind, 1, 0.05) * 0.5 ** (age / _RECENT_HALF_LIFE)
        return past, weighted_mean(past, weekly), weighted_mean(past, daily)

    today = history.background(zones, span)
    past, weekly, daily = profiles(span)
    future, weekly_then, daily_then = profiles(targets)
    present = today[:, None, at]

    gaps = np.abs(np.sqrt(np.abs(past)) - np.sqrt(np.abs(today[:, None])))
    typical = recent(weighted_mean(gaps, day_weights(history, span, days)), 12)[:, None]
    distance = recent(gaps, 6, typical, 0.1) + 0.3 * recent(gaps, 96, typical, 0.1) + 0.05
    sharpness = _SHARPNESS * np.minimum(_TODAY_TELLS / leads, 1)[:, None]
    weights = day_weights(history, targets, days) / distance[:, :, None] ** sharpness
    ahead_of_them = np.nan_to_num(present - past[..., at])[:, :, None]
    shifted = np.maximum(future + np.exp(-leads / _FADE)[:, None] * ahead_of_them, 0)
    like_days, busy_days = weighted_quantiles(shifted, weights, 0.5, 0.9)

    seen = (~np.isnan(future)).sum(axis=1)
    usual, usual_then = (weekly + daily) / 2, (weekly_then + daily_then) / 2
    unusual = today - np.nan_to_num(usual)
    busyness = (recent(today + 0 * usual, 12) + 1) / (recent(usual + 0 * today, 12) + 1)
    guesses = (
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
    features = np.stack(np.broadcast_arrays(*(guess - present for guess in guesses), *trends), axis=-1)

    # Few like days understate the scatter, so a random walk stands in for those that are missing.
    scatter = weighted_mean(np.abs(shifted - like_days[:, None]), np.sqrt(weights))
    wander = (0.3 * present + 1) * np.minimum(np.sqrt(leads / 6), 2)[:, None]
    chance = 0.4 * np.sqrt(1 + np.where(seen, like_days, present))
    spread = chance + (seen * np.nan_to_num(scatter) + 2 * wander) / (seen + 2)
    return _Cases(present, np.nan_to_num(features), spread, np.where(seen >= 3, 2 * busy_days, np.inf))
