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

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.jit import on_stack
from crowdtwin.twin.estimation.zones.mixtures import (
    MODES,
    STATES,
    GaussianMixture,
    assign,
    clone,
    interact,
    normalise,
    student_density,
    update,
)
from crowdtwin.twin.estimation.zones.quantiles import weighted_quantile
from crowdtwin.twin.state.figures import BAND, BAND_DEVIATIONS
from crowdtwin.twin.state.tables import row_step

PEOPLE, BALANCE, TROUGH, FLOOR, BIAS, SCALE = range(STATES)
_COUNT_ROW = np.eye(STATES)[BALANCE]
_TROUGH_ROW = np.eye(STATES)[TROUGH] - np.eye(STATES)[FLOOR]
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

_CLASS, _REGIME = np.divmod(np.arange(MODES), len(_REGIME_PRIOR))
_NOISE = _CLASS_NOISE[_CLASS]
_BIAS_VARIANCE = _CLASS_BIAS[_CLASS] ** 2
_SCALE_VARIANCE = _CLASS_SCALE[_CLASS] ** 2
_TRANSITION = np.kron(
    (1 - _CLASS_CHANGE) * np.eye(len(_CLASS_PRIOR)) + _CLASS_CHANGE * _CLASS_PRIOR, _REGIME_CHANGE
)
_NODES = 9
_POINTS = np.array([NormalDist().inv_cdf((node + 0.5) / _NODES) for node in range(_NODES)])  # equally likely
_SAMPLES = MODES * _NODES + 1  # that stand for the mixture; the last is an empty zone

PRIOR_WEIGHT = np.kron(_CLASS_PRIOR, _REGIME_PRIOR)
PRIOR_NOISE = float(PRIOR_WEIGHT @ _NOISE)
PRIOR_COVARIANCE = np.zeros((MODES, STATES, STATES))  # of an empty zone behind unknown counters
PRIOR_COVARIANCE[:, BIAS, BIAS] = _BIAS_VARIANCE
PRIOR_COVARIANCE[:, SCALE, SCALE] = _SCALE_VARIANCE


@row_step
def predict(state: GaussianMixture, entered: float, left: float) -> None:
    """Add the people counted into and out of the zone."""
    net = entered - left
    crossings = entered + left
    mean = state.mean
    covariance = state.covariance
    for mode in range(MODES):
        bias = mean[mode, BIAS]
        by_bias = crossings + _MISSED_SHARE * ((bias > 0) - (bias < 0)) * net
        change = net + by_bias * bias + net * mean[mode, SCALE]
        mean[mode, PEOPLE] += change
        mean[mode, BALANCE] += change
        for other in range(STATES):
            change = by_bias * covariance[mode, BIAS, other] + net * covariance[mode, SCALE, other]
            covariance[mode, PEOPLE, other] += change
            covariance[mode, BALANCE, other] += change
        for other in range(STATES):
            change = by_bias * covariance[mode, other, BIAS] + net * covariance[mode, other, SCALE]
            if other <= BALANCE:
                change += _NOISE[mode] * crossings
            covariance[mode, other, PEOPLE] += change
            covariance[mode, other, BALANCE] += change


@row_step
def shift(state: GaussianMixture, people: float, variance: float) -> None:
    """Add people whom the counters did not see, and the variance of that number."""
    for mode in range(MODES):
        state.mean[mode, PEOPLE] += people
        state.mean[mode, BALANCE] += people
        # Not in `people`, where it would let a crowd that sits still pass for a counting error.
        state.covariance[mode, BALANCE, BALANCE] += variance
        # They may have passed before the day's trough, so it says little of the counters.
        state.covariance[mode, TROUGH, TROUGH] += variance


@row_step
def restart(state: GaussianMixture, people: float, margin: float) -> None:
    """Replace the count by `people`, give or take `margin`, and keep what is known of the counters."""
    for mode in range(MODES):
        assign(state, mode, BALANCE, people, (margin / BAND_DEVIATIONS) ** 2)
        clone(state, mode, BALANCE, PEOPLE)
        clone(state, mode, BALANCE, TROUGH)


@row_step
def set_gains(state: GaussianMixture, entered: float, left: float) -> None:
    """Start from gains that are known from elsewhere."""
    bias = (entered - left) / 2
    for mode in range(MODES):
        state.mean[mode, BIAS] = bias
        state.mean[mode, SCALE] = (entered + left) / 2 - 1 - _MISSED_SHARE * abs(bias)
        state.weight[mode] *= student_density(bias, _BIAS_VARIANCE[mode]) * math.sqrt(_BIAS_VARIANCE[mode])
    normalise(state)


@row_step
def observe_count(state: GaussianMixture, count: float, variance: float, is_informative: bool) -> None:
    """Take a true count. One that `is_informative` follows a known start, and so also tests the counters."""
    for mode in range(MODES):
        if is_informative:
            state.weight[mode] *= update(state, mode, _COUNT_ROW, count, _COUNT_VARIANCE + variance, STATES)
        # What the update has left unexplained was an error of the start, which the floor shares.
        rest = count - state.mean[mode, BALANCE]
        state.mean[mode, TROUGH] += rest
        state.mean[mode, FLOOR] += rest
        assign(state, mode, BALANCE, count, variance)
        clone(state, mode, BALANCE, PEOPLE)
    normalise(state)


@row_step
def remove_overstayers(state: GaussianMixture, recent: float, removed: Numbers) -> None:
    """Take out those beyond the `recent` entries who are likely errors, and add them to `removed` [mode].

    They are weighed together with those already removed, or a crowd could go bit by bit.
    """
    for mode in range(MODES):
        overstayers = state.mean[mode, PEOPLE] - recent
        if overstayers > 0:
            chance = _chance_of_error(state, mode, overstayers + removed[mode], _OVERSTAY_ODDS)
            state.mean[mode, PEOPLE] -= _OVERSTAY_RATE * overstayers * chance
            removed[mode] += _OVERSTAY_RATE * overstayers * chance


@row_step
def end_quiet(state: GaussianMixture, mode: int, quiet: float) -> bool:
    """Decide a quiet spell of so many hours. Returns whether the zone was empty."""
    chance = _chance_empty(state, mode, quiet)
    if chance > 0.5:
        assign(state, mode, PEOPLE, 0.0, (1 - chance) * state.mean[mode, PEOPLE] ** 2)
    return chance > 0.5


@row_step
def stay_limit(stay: float) -> float:
    """Seconds that hardly anyone stays, from the mean stay."""
    return max(_LIMIT_IN_STAYS * stay, _MIN_LIMIT)


@row_step
def observe_trough(state: GaussianMixture, emptied_since: NDArray[np.int8], crossings: float) -> float:
    """End a day: weigh what its lowest balance says, and let the modes change. Returns the chance of empty.

    `emptied_since` [mode] marks where the zone was found empty after that trough, and `crossings` are the
    day's.
    """
    for mode in range(MODES):
        state.weight[mode] *= _trough_likelihood(state, mode, crossings)
        _settle_trough(state, mode, emptied_since[mode] > 0)
    normalise(state)
    was_empty = 0.0
    changed = on_stack(MODES, np.float64)  # the chance of having come from another class
    for mode in range(MODES):
        was_empty += state.weight[mode] * (_REGIME[mode] == _EMPTIES)
        changed[mode] = 0.0
        for origin in range(MODES):
            if _CLASS[origin] != _CLASS[mode]:
                changed[mode] += state.weight[origin] * _TRANSITION[origin, mode]
    interact(state, _TRANSITION)
    # A counter whose class has changed has a new bias and scale.
    for mode in range(MODES):
        renewed = changed[mode] / state.weight[mode] + _BIAS_DRIFT**2
        state.covariance[mode, BIAS, BIAS] += renewed * _BIAS_VARIANCE[mode]
        scale = max(_SCALE_VARIANCE[mode] - state.covariance[mode, SCALE, SCALE], 0.0)
        state.covariance[mode, SCALE, SCALE] += renewed * scale
    return was_empty


@row_step
def band(state: GaussianMixture, quiet: float) -> tuple[float, float, float]:
    """The low end of the band, the count, and the high end, when nobody has crossed for `quiet` hours."""
    values = on_stack(_SAMPLES, np.float64)
    weights = on_stack(_SAMPLES, np.float64)
    # The median of both regimes would lie in the tail of the likelier, where neither expects it.
    likelier = on_stack(_SAMPLES, np.float64)
    steady = 0.0
    for mode in range(MODES):
        steady += state.weight[mode] * (_REGIME[mode] == _STEADY)
    values[_SAMPLES - 1] = weights[_SAMPLES - 1] = likelier[_SAMPLES - 1] = 0.0
    for mode in range(MODES):
        people = state.mean[mode, PEOPLE]
        missed = _MISSED_SPREAD * state.mean[mode, BIAS] * people
        deviation = math.sqrt(max(state.covariance[mode, PEOPLE, PEOPLE], 0.0) + missed**2)
        empty = state.weight[mode] * _chance_empty(state, mode, quiet)
        each = (state.weight[mode] - empty) / _NODES
        is_likelier = (_REGIME[mode] == _STEADY) == (steady > 0.5)
        weights[_SAMPLES - 1] += empty
        likelier[_SAMPLES - 1] += empty * is_likelier
        for node in range(_NODES):
            value = people + deviation * _POINTS[node]
            values[mode * _NODES + node] = value if value > 0 else 0.0
            weights[mode * _NODES + node] = each
            likelier[mode * _NODES + node] = each * is_likelier
    return (
        weighted_quantile(values, weights, _SAMPLES, BAND[0]),
        weighted_quantile(values, likelier, _SAMPLES, 0.5),
        weighted_quantile(values, weights, _SAMPLES, BAND[1]),
    )


@row_step
def counter_errors(state: GaussianMixture) -> tuple[float, float, float]:
    """True people for each person counted in, and out, and the variance that one crossing adds."""
    entered = left = noise = 0.0
    for mode in range(MODES):
        bias = state.mean[mode, BIAS]
        common = 1 + state.mean[mode, SCALE] + _MISSED_SHARE * abs(bias)
        entered += state.weight[mode] * (common + bias)
        left += state.weight[mode] * (common - bias)
        noise += state.weight[mode] * _NOISE[mode]
    return entered, left, noise


@row_step
def _trough_likelihood(state: GaussianMixture, mode: int, crossings: float) -> float:
    """Take the day's trough as a measurement."""
    regime = _REGIME[mode]
    if regime == _EMPTIES:
        assign(state, mode, FLOOR, 0.0, 0.0)
    trough = state.mean[mode, TROUGH]
    if regime == _UNUSUAL:  # any number that is not negative, of about this size
        deviation = math.sqrt(max(state.covariance[mode, TROUGH, TROUGH], 0.0) + _COUNT_VARIANCE)
        is_positive = math.erfc((1 - trough / deviation) / math.sqrt(2)) / 2
        likelihood = is_positive / (4 * (abs(trough) + deviation + 10))
    else:
        noise = _COUNT_VARIANCE + _floor_variance(state.mean[mode, FLOOR])
        likelihood = update(state, mode, _TROUGH_ROW, 0.0, noise, SCALE)
    # People who live in a place come and go.
    lived_in = min(max((crossings / (_TURNOVER * (abs(trough) + 1))) ** 2, _SILENT_DAY), 1.0)
    return float(likelihood if regime == _EMPTIES else likelihood * lived_in)


@row_step
def _settle_trough(state: GaussianMixture, mode: int, has_emptied: bool) -> None:
    """An outlier teaches the bias little, but an empty zone was empty, and none holds fewer than nobody."""
    mean = state.mean
    regime = _REGIME[mode]
    excess = mean[mode, TROUGH] if regime == _EMPTIES else min(mean[mode, TROUGH], 0.0)
    for moved in range(BALANCE, FLOOR + 1):
        mean[mode, moved] -= excess
    if not (regime == _EMPTIES and has_emptied):
        clone(state, mode, BALANCE, PEOPLE)
    if regime == _UNUSUAL:
        clone(state, mode, TROUGH, FLOOR)
    elif regime == _EMPTIES:
        assign(state, mode, FLOOR, 0.0, 0.0)
    floor = max(mean[mode, FLOOR], 0.0)
    mean[mode, FLOOR] = floor
    mean[mode, PEOPLE] = max(mean[mode, PEOPLE], 0.0)
    drift = _floor_variance(floor) if regime == _UNUSUAL else (_FLOOR_DRIFT * floor) ** 2
    state.covariance[mode, FLOOR, FLOOR] += drift


@row_step
def _chance_empty(state: GaussianMixture, mode: int, quiet: float) -> float:
    if quiet <= 0:
        return 0.0
    return _chance_of_error(state, mode, state.mean[mode, PEOPLE], min((quiet / _EVEN_ODDS) ** 3, _MAX_ODDS))


@row_step
def _chance_of_error(state: GaussianMixture, mode: int, people: float, prior_odds: float) -> float:
    """That so many `people` are counting errors, and not people who stayed."""
    if _REGIME[mode] == _STEADY:
        return 0.0
    variance = max(state.covariance[mode, PEOPLE, PEOPLE], 0.0) + 0.05
    odds = prior_odds * student_density(people, variance) * (people + math.sqrt(variance) + 2)
    return odds / (1 + odds)


@row_step
def _floor_variance(floor: float) -> float:
    return abs(floor) + (_FLOOR_SPREAD * floor) ** 2
