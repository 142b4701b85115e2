"""Forecast the people through each door from the same hours of like days.

Each earlier day's counts are scaled by today's busyness, (people so far + 20) / (usual so far + 20) over
three hours, which fades to 1 with a time constant of four hours. The forecast and its band are weighted
quantiles of those days' totals, widened for Poisson scatter. Where no day has data, the present rate holds.
"""

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.twin.estimation.zones.history import (
    SLOT,
    CountHistory,
    slot_of,
)
from crowdtwin.twin.forecast.zones.similar_days import day_weights, weighted_mean, weighted_quantiles
from crowdtwin.twin.state.figures import BAND, BAND_DEVIATIONS

# All chosen.
_RATE_SLOTS = 3  # that give the present rate
_BUSY_SLOTS = 18  # that show how busy today is
_BUSY_PRIOR = 20.0  # people, counted as usual
_FADE = 24.0  # slots over which today's busyness fades


def present_rate(history: CountHistory, rows: Indices, first: Numbers, until: Numbers, now: int) -> Numbers:
    """[row]: people a slot lately, at counters that have reported from `first` to `until`."""
    slots = slot_of(now) + np.arange(-3 * _RATE_SLOTS, 1)
    counts = history.background(rows, slots + history.column(0))
    ends = slots * float(SLOT)
    covered = np.minimum(ends, until[:, None]) - np.maximum(ends - SLOT, first[:, None])
    recent = (ends > until[:, None] - _RATE_SLOTS * SLOT) & ~np.isnan(counts)
    exposure = (np.clip(covered / SLOT, 0, 1) * recent).sum(axis=1)
    rate: Numbers = np.maximum(np.where(recent, counts, 0).sum(axis=1), 0) / np.maximum(exposure, 0.1)
    return rate


def forecast_flows(history: CountHistory, rows: Indices, rate: Numbers, now: int, times: Numbers) -> Numbers:
    """[median or below or above, row, time]: unplanned people through each way from now to `times`."""
    slots = np.arange(slot_of(now) - _BUSY_SLOTS - 1, slot_of(int(times[-1])) + 1)
    columns = slots + history.column(0)
    days = history.days_back(history.column(slot_of(now)))
    past = history.background(rows, history.earlier(columns, days))
    weights = day_weights(history, columns, days)
    usual = weighted_mean(past, weights)

    today = history.background(rows, columns[:_BUSY_SLOTS])
    both = ~np.isnan(today + usual[:, :_BUSY_SLOTS])
    came, due = (np.maximum(np.sum(c[:, :_BUSY_SLOTS], axis=1, where=both), 0) for c in (today, usual))
    fading = np.exp(-np.maximum(slots - slot_of(now), 0) / _FADE)
    busyness = 1 + ((came + _BUSY_PRIOR) / (due + _BUSY_PRIOR) - 1)[:, None] * fading

    # [slot, time]: how much of each slot lies between now and each time.
    ends = slots[:, None] * float(SLOT)
    within = np.clip((np.minimum(ends, times) - np.maximum(ends - SLOT, now)) / SLOT, 0, 1)
    unseen = np.isnan(usual)
    expected = np.where(unseen, rate[:, None], usual * busyness)
    totals = np.maximum(np.where(np.isnan(past), expected[:, None], past * busyness[:, None]) @ within, 0)
    day_weight = (weights * ~np.isnan(past)) @ within + 1e-9
    low, best, high = weighted_quantiles(totals, day_weight, BAND[0], 0.5, BAND[1])
    # Chance scatters any count, and a rate seen on few days or none may be far off.
    days_seen = (~np.isnan(past)).sum(axis=1) @ within / within.sum(axis=0)
    variance = BAND_DEVIATIONS**2 * (
        (best + 0.5) / np.sqrt(1 + days_seen) + (0.5 * best) ** 2 / (1 + days_seen) ** 2
    )
    return np.array([best, np.sqrt((best - low) ** 2 + variance), np.sqrt((high - best) ** 2 + variance)])
