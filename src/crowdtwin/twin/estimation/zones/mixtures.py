"""Kalman filter steps on one zone's Gaussian mixture, for the kernels of the occupancy filter."""

import math
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.jit import on_stack
from crowdtwin.twin.state.tables import array_field, row_step

MODES = 15
STATES = 6

_DEGREES = 4  # of freedom of an innovation's Student distribution; chosen, as counting errors come in bursts
_STUDENT_PEAK = 0.375  # that distribution's density at zero
_TINY = float(np.finfo(float).tiny)
_MOMENTS = STATES + STATES**2  # of a mode: the first and the second
_ALL_MOMENTS = MODES * _MOMENTS


@dataclass
class GaussianMixture:
    weight: Numbers = array_field(MODES)  # they sum to 1
    mean: Numbers = array_field(MODES, STATES)
    covariance: Numbers = array_field(MODES, STATES, STATES)


@row_step
def assign(mixture: GaussianMixture, mode: int, state: int, value: float, variance: float) -> None:
    """Replace one state by a value that is independent of the others."""
    for other in range(STATES):
        mixture.covariance[mode, state, other] = mixture.covariance[mode, other, state] = 0.0
    mixture.mean[mode, state] = value
    mixture.covariance[mode, state, state] = variance


@row_step
def clone(mixture: GaussianMixture, mode: int, source: int, target: int) -> None:
    """Make one state a copy of another, so that later measurements of either correct both."""
    covariance = mixture.covariance
    mixture.mean[mode, target] = mixture.mean[mode, source]
    for other in range(STATES):
        covariance[mode, target, other] = covariance[mode, source, other]
    for other in range(STATES):
        covariance[mode, other, target] = covariance[mode, other, source]


@row_step
def update(
    mixture: GaussianMixture, mode: int, row: Numbers, measured: float, noise: float, corrected: int
) -> float:
    """Take the measurement `row` . x = `measured`, whose variance is `noise`. Returns its likelihood.

    The states after the first `corrected` are considered but not corrected (Schmidt 1966). An outlier
    corrects less.
    """
    cross_covariance = on_stack(STATES, np.float64)
    kalman_gain = on_stack(STATES, np.float64)
    innovation = measured
    variance = 0.0
    for state in range(STATES):
        cross_covariance[state] = 0.0
        for other in range(STATES):
            cross_covariance[state] += mixture.covariance[mode, state, other] * row[other]
        innovation -= mixture.mean[mode, state] * row[state]
        variance += cross_covariance[state] * row[state]
    variance = max(variance, 0.0) + noise
    inflation = max((_DEGREES + innovation**2 / variance) / (_DEGREES + 4), 1.0)
    for state in range(STATES):
        kalman_gain[state] = cross_covariance[state] / (inflation * variance) if state < corrected else 0.0
        mixture.mean[mode, state] += kalman_gain[state] * innovation
    # Joseph's form, which holds for any gain.
    for state in range(STATES):
        for other in range(STATES):
            mixture.covariance[mode, state, other] += (
                kalman_gain[state] * kalman_gain[other] * variance
                - kalman_gain[state] * cross_covariance[other]
                - kalman_gain[other] * cross_covariance[state]
            )
    return student_density(innovation, variance)


@row_step
def normalise(mixture: GaussianMixture) -> None:
    """End Bayes' rule, once each weight has been multiplied by its mode's likelihood."""
    total = 0.0
    for mode in range(MODES):
        mixture.weight[mode] += _TINY
        total += mixture.weight[mode]
    for mode in range(MODES):
        mixture.weight[mode] /= total


@row_step
def interact(mixture: GaussianMixture, transition: Numbers) -> None:
    """The mixing step of an IMM filter. `transition` is [from, to]."""
    weights = on_stack(MODES, np.float64)
    moments = on_stack(_ALL_MOMENTS, np.float64)
    mixed = on_stack(_MOMENTS, np.float64)
    mean = mixture.mean
    for mode in range(MODES):
        weights[mode] = mixture.weight[mode]
        for state in range(STATES):
            moments[mode * _MOMENTS + state] = mean[mode, state]
            for other in range(STATES):
                second = mixture.covariance[mode, state, other] + mean[mode, state] * mean[mode, other]
                moments[mode * _MOMENTS + (state + 1) * STATES + other] = second
    for mode in range(MODES):
        total = 0.0
        for origin in range(MODES):
            total += weights[origin] * transition[origin, mode]
        mixture.weight[mode] = total
        for moment in range(_MOMENTS):
            mixed[moment] = 0.0
        for origin in range(MODES):
            share = weights[origin] * transition[origin, mode] / total
            for moment in range(_MOMENTS):
                mixed[moment] += share * moments[origin * _MOMENTS + moment]
        for state in range(STATES):
            mean[mode, state] = mixed[state]
            for other in range(STATES):
                second = mixed[(state + 1) * STATES + other]
                mixture.covariance[mode, state, other] = second - mixed[state] * mixed[other]


@row_step
def student_density(deviation: float, variance: float) -> float:
    base = 1 + deviation**2 / variance / _DEGREES
    return _STUDENT_PEAK / (base**2 * math.sqrt(variance * base))  # base^-(degrees + 1)/2
