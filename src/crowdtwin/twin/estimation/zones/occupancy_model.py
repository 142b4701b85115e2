"""The model of the occupancy filter: an interacting multiple model (IMM) filter for each zone.

See Blom and Bar-Shalom (1988). Counts are in people. With `in` and `out` counted across the zone's boundary,

    balance += (1 + scale + 0.8 |bias|) (in - out) + bias (in + out) + w,    w ~ N(0, q (in + out)).

`bias` is the counters' imbalance, which is mostly people missed one way, and `scale` the error that both
ways share. A mode is a class of counter (its process noise q and its prior on the bias) together with a
regime of the day's lowest balance, the trough:

    empties    trough = 0
    steady     trough = floor + v,    v ~ N(0, floor + (0.03 floor)²)
    unusual    the trough is anything, and becomes the floor

Once a day the trough is a measurement in each mode, and its innovation weighs the modes. So 50 people left
over are errors behind a counter that has erred by 50, and people who stayed behind one that has not. The
trough is a clone of the balance at its lowest (a fixed-point smoother). A head count measures the balance,
and alone can tell the scale.

`people`, which is published, moves like the balance but is also corrected within the day. It is never
negative. The k people left when nobody has crossed for t hours, or who have stayed far longer than is usual,
are weighed as errors against people who stayed:

    odds = prior odds(t) Student(k; variance) (k + deviation + 2).

The band runs from the mixture's 10% point to its 90% point. The count is the median of the steady modes or
of the others, whichever are likelier.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.twin.estimation.zones.mixtures import GaussianMixtures, quantiles, student_density
from crowdtwin.twin.state.figures import BAND, BAND_DEVIATIONS

PEOPLE, BALANCE, TROUGH, FLOOR, BIAS, SCALE = range(6)
_STATES = np.eye(6)
_EMPTIES, _STEADY, _UNUSUAL = range(3)

# All chosen, on the made-up buildings of benchmarks/occupancy.py.
# Counter classes: exact, good, fair, poor and erratic.
_CLASS_PRIOR = np.array([0.2, 0.2, 0.35, 0.15, 0.1])
_CLASS_NOISE = np.array([0.001, 0.02, 0.07, 0.3, 1.2])  # people² a crossing
_CLASS_BIAS = np.array([0.0005, 0.003, 0.04, 0.04, 0.04])  # standard deviation
_CLASS_SCALE = np.array([0.001, 0.025, 0.05, 0.1, 0.1])  # standard deviation
_CLASS_CHANGE = 0.03  # chance a day that a counter's class and bias are drawn anew
_BIAS_DRIFT = 0.03  # of the class's standard deviation, in a day
_MISSED_SHARE = 0.8  # of a bias that is people missed one way, not people invented the other
_MISSED_SPREAD = 0.5  # that share's standard deviation
# Regimes of the daily trough: empties, steady and unusual.
_REGIME_PRIOR = np.array([0.4, 0.0, 0.6])
_REGIME_CHANGE = np.array([[0.98, 0.0, 0.02], [0.01, 0.96, 0.03], [0.3, 0.55, 0.15]])  # [from, to], a day
_FLOOR_SPREAD = 0.03  # of a floor, from day to day, besides its Poisson scatter
_FLOOR_DRIFT = 0.03  # of a floor, in a day
_COUNT_VARIANCE = 0.5  # people², of a head count or an empty zone
_EVEN_ODDS = 0.5  # hours without a crossing, after which empty and occupied are equally likely beforehand
_MAX_ODDS = 20.0  # for empty, however long nobody crosses: people sleep
_LIMIT_IN_STAYS = 1.5
_MIN_LIMIT = 7200.0  # s
_OVERSTAY_ODDS = 3.0  # that nobody stays beyond the limit
_OVERSTAY_RATE = 0.5  # of overstayers who are errors, the share removed in a slot
_TURNOVER = 0.5  # crossings a day for each person who is always there, at the least: stays of four days
_SILENT_DAY = 0.02  # chance that people stay a whole day and hardly anyone crosses

_CLASS, _REGIME = np.divmod(np.arange(len(_CLASS_PRIOR) * len(_REGIME_PRIOR)), len(_REGIME_PRIOR))
_NOISE = _CLASS_NOISE[_CLASS]
_SAME_CLASS = _CLASS[:, None] == _CLASS
_TRANSITION = np.kron(
    (1 - _CLASS_CHANGE) * np.eye(len(_CLASS_PRIOR)) + _CLASS_CHANGE * _CLASS_PRIOR, _REGIME_CHANGE
)
_POINTS = ndtri((np.arange(9) + 0.5) / 9)  # equally likely values of a standard normal


def initial(zones: int) -> GaussianMixtures:
    """Empty zones behind counters of which nothing is known."""
    covariance = np.zeros((zones, len(_CLASS), len(_STATES), len(_STATES)))
    covariance[..., BIAS, BIAS] = _CLASS_BIAS[_CLASS] ** 2
    covariance[..., SCALE, SCALE] = _CLASS_SCALE[_CLASS] ** 2
    weight = np.tile(np.kron(_CLASS_PRIOR, _REGIME_PRIOR), (zones, 1))
    return GaussianMixtures(weight, np.zeros(covariance.shape[:3]), covariance)


def predict(state: GaussianMixtures, entered: Numbers, left: Numbers) -> None:
    """Add the people counted into and out of each zone."""
    net = (entered - left)[:, None]
    crossings = (entered + left)[:, None]
    mean = state.mean
    covariance = state.covariance
    moving = slice(PEOPLE, BALANCE + 1)
    by_bias = crossings + _MISSED_SHARE * np.sign(mean[..., BIAS]) * net
    mean[..., moving] += (net + by_bias * mean[..., BIAS] + net * mean[..., SCALE])[..., None]
    for side in (covariance, covariance.swapaxes(-1, -2)):
        change = by_bias[..., None] * side[..., BIAS, :] + net[..., None] * side[..., SCALE, :]
        side[..., moving, :] += change[..., None, :]
    covariance[..., moving, moving] += (_NOISE * crossings)[..., None, None]


def shift(state: GaussianMixtures, people: float, variance: float) -> None:
    """Add people whom the counters did not see, and the variance of that number."""
    moving = slice(PEOPLE, BALANCE + 1)
    state.mean[..., moving] += people
    # Not in `people`, where it would let a crowd that sits still pass for a counting error.
    state.covariance[..., BALANCE, BALANCE] += variance
    # They may have passed before the day's trough, so it says little of the counters.
    state.covariance[..., TROUGH, TROUGH] += variance


def restart(state: GaussianMixtures, people: float, margin: float) -> None:
    """Replace the count by `people`, give or take `margin`, and keep what is known of the counters."""
    everywhere = np.ones(state.weight.shape, bool)
    state.assign(BALANCE, people, (margin / BAND_DEVIATIONS) ** 2, everywhere)
    state.clone(BALANCE, PEOPLE, everywhere)
    state.clone(BALANCE, TROUGH, everywhere)


def set_gains(state: GaussianMixtures, gains: Numbers) -> None:
    """Start from gains [zone, in or out] that are known from elsewhere."""
    bias = (gains[:, :1] - gains[:, 1:]) / 2
    state.mean[..., BIAS] = bias
    state.mean[..., SCALE] = gains.mean(axis=1, keepdims=True) - 1 - _MISSED_SHARE * np.abs(bias)
    variance = _CLASS_BIAS[_CLASS] ** 2
    state.reweigh(student_density(bias, variance) * np.sqrt(variance))


def observe_count(state: GaussianMixtures, count: Numbers, variance: Numbers, informative: Mask) -> None:
    """Take true counts. Those that are `informative` follow a known start, and so also test the counters."""
    learning = informative[:, None, None] * np.ones(len(_STATES))
    likelihood = state.update(_STATES[BALANCE], count[:, None], _COUNT_VARIANCE + variance[:, None], learning)
    state.reweigh(np.where(informative[:, None], likelihood, 1))
    # What the update has left unexplained was an error of the start, which the floor shares.
    rest = count[:, None] - state.mean[..., BALANCE]
    state.mean[..., TROUGH] += rest
    state.mean[..., FLOOR] += rest
    everywhere = np.ones(state.weight.shape, bool)
    state.assign(BALANCE, count[:, None], variance[:, None], everywhere)
    state.clone(BALANCE, PEOPLE, everywhere)


def chance_empty(state: GaussianMixtures, quiet: Numbers) -> Numbers:
    """[zone, mode]: the chance that a zone is empty, when nobody has crossed for `quiet` hours."""
    prior_odds = np.clip((quiet[:, None] / _EVEN_ODDS) ** 3, 0, _MAX_ODDS)
    return _chance_of_error(state, state.mean[..., PEOPLE], prior_odds)


def remove_overstayers(state: GaussianMixtures, recent: Numbers, removed: Numbers) -> Numbers:
    """Take out those beyond the `recent` entries [zone] who are likely errors, and return how many.

    They are weighed together with those already `removed` [zone, mode], or a crowd could go bit by bit.
    """
    overstayers = np.maximum(state.mean[..., PEOPLE] - recent[:, None], 0)
    if not overstayers.any():
        return overstayers
    errors = _OVERSTAY_RATE * overstayers * _chance_of_error(state, overstayers + removed, _OVERSTAY_ODDS)
    state.mean[..., PEOPLE] -= errors
    return errors


def end_quiet(state: GaussianMixtures, quiet: Numbers) -> Mask:
    """Decide a quiet spell of so many hours. Returns the modes in which the zone was empty."""
    chance = chance_empty(state, quiet)
    empty = chance > 0.5
    state.assign(PEOPLE, 0, (1 - chance) * state.mean[..., PEOPLE] ** 2, empty)
    return empty


def stay_limit(stay: Numbers) -> Numbers:
    """Seconds that hardly anyone stays, from the mean stay."""
    return np.maximum(_LIMIT_IN_STAYS * stay, _MIN_LIMIT)


def observe_trough(state: GaussianMixtures, emptied_since: Mask, crossings: Numbers) -> Numbers:
    """End a day: weigh what its lowest balance says, and let the modes change. Returns the chance of empty.

    `emptied_since` [zone, mode] marks where the zone was found empty after that trough, and `crossings`
    [zone] are the day's.
    """
    mean = state.mean
    empties = np.broadcast_to(_REGIME == _EMPTIES, state.weight.shape)
    unusual = np.broadcast_to(_REGIME == _UNUSUAL, state.weight.shape)
    state.assign(FLOOR, 0, 0, empties)
    trough = mean[..., TROUGH].copy()
    deviation = np.sqrt(np.maximum(state.variance(TROUGH), 0) + _COUNT_VARIANCE)
    learning = ~unusual[..., None] * (1 - _STATES[SCALE])
    noise = _COUNT_VARIANCE + _floor_variance(mean[..., FLOOR])
    likelihood = state.update(_STATES[TROUGH] - _STATES[FLOOR], 0, noise, learning)
    # An unusual trough is any number that is not negative, of about this size.
    anything = ndtr(trough / deviation - 1) / (4 * (np.abs(trough) + deviation + 10))
    likelihood = np.where(unusual, anything, likelihood)
    # People who live in a place come and go.
    lived_in = np.clip((crossings[:, None] / (_TURNOVER * (np.abs(trough) + 1))) ** 2, _SILENT_DAY, 1)
    state.reweigh(likelihood * np.where(empties, 1, lived_in))
    # An outlier has taught the bias little, but an empty zone was empty, and none holds fewer than nobody.
    excess = np.where(empties, mean[..., TROUGH], np.minimum(mean[..., TROUGH], 0))
    mean[..., BALANCE : FLOOR + 1] -= excess[..., None]
    state.clone(BALANCE, PEOPLE, ~(empties & emptied_since))
    state.clone(TROUGH, FLOOR, unusual)
    state.assign(FLOOR, 0, 0, empties)
    floor = np.maximum(mean[..., FLOOR], 0)
    mean[..., FLOOR] = floor
    mean[..., PEOPLE] = np.maximum(mean[..., PEOPLE], 0)
    state.covariance[..., FLOOR, FLOOR] += np.where(
        unusual, _floor_variance(floor), (_FLOOR_DRIFT * floor) ** 2
    )
    was_empty = state.expected(empties.astype(float))
    # A counter whose class has changed has a new bias and scale.
    changed = (state.interact(_TRANSITION) * ~_SAME_CLASS).sum(axis=2)
    state.covariance[..., BIAS, BIAS] += (changed + _BIAS_DRIFT**2) * _CLASS_BIAS[_CLASS] ** 2
    scale = np.maximum(_CLASS_SCALE[_CLASS] ** 2 - state.variance(SCALE), 0)
    state.covariance[..., SCALE, SCALE] += (changed + _BIAS_DRIFT**2) * scale
    return was_empty


def band(state: GaussianMixtures, quiet: Numbers) -> Numbers:
    """[3, zone]: the low end of each zone's band, its count, and the high end."""
    people = state.mean[..., PEOPLE]
    variance = np.maximum(state.variance(PEOPLE), 0) + (_MISSED_SPREAD * state.mean[..., BIAS] * people) ** 2
    empty = chance_empty(state, quiet)[..., None]
    spread = np.maximum(people[..., None] + np.sqrt(variance)[..., None] * _POINTS, 0)
    values = np.concatenate([np.zeros_like(empty), spread], axis=2).reshape(len(people), -1)
    shares = np.concatenate([empty, np.repeat((1 - empty) / len(_POINTS), len(_POINTS), axis=2)], axis=2)
    # The median of both regimes would lie in the tail of the likelier, where neither expects it.
    steady = _REGIME == _STEADY
    likelier = state.weight * (steady == (state.expected(steady.astype(float)) > 0.5)[:, None])
    likelier /= likelier.sum(axis=1, keepdims=True)
    low, high = quantiles(values, (state.weight[..., None] * shares).reshape(values.shape), BAND)
    (median,) = quantiles(values, (likelier[..., None] * shares).reshape(values.shape), (0.5,))
    return np.array([low, median, high])


def gains(state: GaussianMixtures) -> Numbers:
    """[zone, in or out]: true people for each person counted."""
    bias = state.mean[..., BIAS]
    common = 1 + state.mean[..., SCALE] + _MISSED_SHARE * np.abs(bias)
    return np.column_stack([state.expected(common + bias), state.expected(common - bias)])


def noise(state: GaussianMixtures) -> Numbers:
    """[zone]: the variance that one crossing adds."""
    return state.expected(_NOISE)


def _chance_of_error(state: GaussianMixtures, people: Numbers, prior_odds: Numbers | float) -> Numbers:
    """That so many `people` [zone, mode] are counting errors, and not people who stayed."""
    variance = np.maximum(state.variance(PEOPLE), 0) + 0.05
    stayed = 1 / (people + np.sqrt(variance) + 2)
    odds = prior_odds * (_REGIME != _STEADY) * student_density(people, variance) / stayed
    chance: Numbers = odds / (1 + odds)
    return chance


def _floor_variance(floor: Numbers) -> Numbers:
    variance: Numbers = np.abs(floor) + (_FLOOR_SPREAD * floor) ** 2
    return variance
