"""Find the zones and ways whose present rate has departed from the usual one, and carry that rate forward.

Over the last w minutes, a series has the mean excess e above its usual rate. The departure is the window
with the highest score

    z = |e| sqrt(w / v),    v = the larger of Poisson's variance a minute and the last hour's own

among those whose first half, second half and last quarter all show it, so that one burst is none. A zone's
series is its net inflow. A departure is expected to last as long again as it has lasted, and then to fade
with that same time constant.
"""

from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers

# All chosen.
_WINDOWS = np.array([3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30])  # minutes
_SUSTAINED = 0.5  # of the window's excess, that each part of it must show
_MIN_SCORE = 4.5
_MIN_FIRST_SCORE = 2.5  # where nothing is usual yet, the present rate has less to overturn
_FIRST_HOLD = 10  # minutes that it then holds at least


class Departures(NamedTuple):
    """Arrays are [series]."""

    window: Numbers  # minutes; 0 where there is none
    hold: Numbers  # s

    def lasted(self, seconds: Numbers) -> Numbers:
        """[series, time]: for how many of so many seconds from now the present rate will have applied."""
        hold = self.hold[:, None]
        fading = -np.expm1(-np.maximum(seconds - hold, 0) / np.maximum(hold, 1e-9))
        lasted: Numbers = np.minimum(seconds, hold) + hold * fading
        return lasted


def find_departures(people: Numbers, crossings: Numbers, usual: Numbers, interval: Numbers) -> Departures:
    """Test each series.

    Args:
        people: [series, minute], the latest first; NaN where unknown.
        crossings: likewise, in either direction.
        usual: likewise; NaN where nothing is usual yet.
        interval: [series], minutes between reports.
    """
    excess = people - np.nan_to_num(usual)
    start = np.zeros_like(_WINDOWS)
    mean = window_means(excess, start, _WINDOWS)
    parts = ((start, _WINDOWS // 2), (_WINDOWS // 2, _WINDOWS), (start, -(-_WINDOWS // 4)))
    is_sustained: Mask = 2 * interval[:, None] <= _WINDOWS
    for first, end in parts:
        is_sustained &= window_means(excess, first, end) * mean >= _SUSTAINED * mean**2
    # Successive differences measure the scatter whatever the level. A report spread over minutes hides some.
    steps = np.diff(people, axis=1) ** 2
    own = np.nansum(steps, axis=1) / (2 * np.maximum((steps >= 0).sum(axis=1), 1)) * interval.clip(min=1) ** 2
    poisson = np.maximum(window_means(crossings, start, _WINDOWS), np.abs(mean)) + 1 / _WINDOWS
    score = np.where(is_sustained, np.abs(mean) * np.sqrt(_WINDOWS / np.maximum(own[:, None], poisson)), 0)
    is_first = np.isnan(usual[:, 0])
    is_found = score.max(axis=1) >= np.where(is_first, _MIN_FIRST_SCORE, _MIN_SCORE)
    window = is_found * _WINDOWS[score.argmax(axis=1)]
    return Departures(window.astype(float), 60.0 * is_found * np.maximum(window, _FIRST_HOLD * is_first))


def window_means(values: Numbers, first: Indices, end: Indices) -> Numbers:
    """[series, window]: the means of `values` [series, minute] from `first` up to `end`."""
    sums = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))
    means: Numbers = (sums[:, end] - sums[:, first]) / (end - first)
    return means


def present_rates(people: Numbers, window: Numbers) -> Numbers:
    """[series]: people a second over the known part of each one's last `window` minutes; NaN if none is."""
    counted = (np.arange(people.shape[1]) < window[:, None]) & ~np.isnan(people)
    seconds = 60.0 * counted.sum(axis=1)
    rates: Numbers = people.sum(axis=1, where=counted) / np.where(seconds > 0, seconds, np.nan)
    return rates
