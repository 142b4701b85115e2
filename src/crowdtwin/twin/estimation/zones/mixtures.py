"""Kalman filter steps on a batch of Gaussian mixtures, one mixture a zone."""

from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers

_DEGREES = 4  # of freedom of an innovation's Student distribution; chosen, as counting errors come in bursts
_STUDENT_PEAK = 0.375  # that distribution's density at zero


@dataclass
class GaussianMixtures:
    weight: Numbers  # [zone, mode]; each zone's sum to 1
    mean: Numbers  # [zone, mode, state]
    covariance: Numbers  # [zone, mode, state, state]

    def __getitem__(self, zones: Indices | slice) -> "GaussianMixtures":
        return GaussianMixtures(self.weight[zones], self.mean[zones], self.covariance[zones])

    def __setitem__(self, zones: Indices | slice, other: "GaussianMixtures") -> None:
        self.weight[zones] = other.weight
        self.mean[zones] = other.mean
        self.covariance[zones] = other.covariance

    def variance(self, state: int) -> Numbers:
        """[zone, mode]"""
        return self.covariance[..., state, state]

    def expected(self, values: Numbers) -> Numbers:
        """[zone]: the weighted mean of `values` [zone, mode]."""
        mean: Numbers = (self.weight * values).sum(axis=1)
        return mean

    def assign(self, state: int, value: Numbers | float, variance: Numbers | float, where: Mask) -> None:
        """Replace one state by a value that is independent of the others, in the modes `where`."""
        if where.any():
            self.covariance[where, state, :] = 0
            self.covariance[where, :, state] = 0
            np.copyto(self.mean[..., state], value, where=where)
            np.copyto(self.covariance[..., state, state], variance, where=where)

    def clone(self, source: int, target: int, where: Mask) -> None:
        """Make one state a copy of another, so that later measurements of either correct both."""
        if where.any():
            self.mean[where, target] = self.mean[where, source]
            self.covariance[where, target, :] = self.covariance[where, source, :]
            self.covariance[where, :, target] = self.covariance[where, :, source]

    def update(
        self, row: Numbers, measured: Numbers | float, noise: Numbers | float, learning: Numbers
    ) -> Numbers:
        """Take the measurement `row` . x = `measured`, whose variance is `noise`.

        `learning` [..., state] scales the Kalman gain: a state with 0 is considered but not corrected
        (Schmidt 1966). An outlier corrects less. Returns the likelihood [zone, mode].
        """
        cross_covariance = self.covariance @ row
        innovation = measured - self.mean @ row
        innovation_variance = np.maximum(cross_covariance @ row, 0) + noise
        inflation = np.maximum((_DEGREES + innovation**2 / innovation_variance) / (_DEGREES + 4), 1)
        kalman_gain = learning * cross_covariance / (inflation * innovation_variance)[..., None]
        self.mean += kalman_gain * innovation[..., None]
        # Joseph's form, which holds for any gain.
        shared = kalman_gain[..., :, None] * cross_covariance[..., None, :]
        own = kalman_gain[..., :, None] * kalman_gain[..., None, :] * innovation_variance[..., None, None]
        self.covariance += own - shared - shared.swapaxes(-1, -2)
        return student_density(innovation, innovation_variance)

    def reweigh(self, likelihood: Numbers) -> None:
        """Bayes' rule on the modes."""
        self.weight = self.weight * likelihood + np.finfo(float).tiny
        self.weight /= self.weight.sum(axis=1, keepdims=True)

    def interact(self, transition: Numbers) -> Numbers:
        """The mixing step of an IMM filter. Returns each mode's origins, [zone, to, from]."""
        origins: Numbers = self.weight[:, None, :] * transition.T
        self.weight = origins.sum(axis=2)
        origins /= self.weight[..., None]
        second_moment = self.covariance + self.mean[..., :, None] * self.mean[..., None, :]
        self.mean = origins @ self.mean
        mixed = origins @ second_moment.reshape(*self.weight.shape, -1)
        self.covariance = (
            mixed.reshape(second_moment.shape) - self.mean[..., :, None] * self.mean[..., None, :]
        )
        return origins


def student_density(deviation: Numbers, variance: Numbers) -> Numbers:
    density: Numbers = (
        _STUDENT_PEAK / np.sqrt(variance) * (1 + deviation**2 / variance / _DEGREES) ** (-(_DEGREES + 1) / 2)
    )
    return density


def quantiles(values: Numbers, weights: Numbers, shares: tuple[float, ...]) -> Numbers:
    """[share, row] of weighted samples [row, sample], whose weights sum to 1 in each row."""
    rows = np.arange(len(values))
    order = values.argsort(axis=1)
    cumulative = weights[rows[:, None], order].cumsum(axis=1)
    ranks = (cumulative < np.array(shares)[:, None, None]).sum(axis=2)
    found: Numbers = values[rows, order[rows, ranks]]
    return found
