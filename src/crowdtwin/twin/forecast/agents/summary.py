"""Medians and bands from the members of an ensemble, which are on the first axis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.state.figures import BAND, BAND_DEVIATIONS, MEDIAN_ROUNDING, Basis, Figures

# Both chosen.
_MIN_MEMBERS = 8  # members, below which their spread says too little


def amounts(members: Numbers) -> Figures:
    """UNKNOWN where the members are NaN."""
    low, value, high = _quantiles(members, (BAND[0], 0.5, BAND[1]))
    return Figures(value, low, high, np.where(np.isnan(value), Basis.UNKNOWN, Basis.INFERRED).astype(np.int8))


def counts(members: Numbers) -> Figures:
    """The median is read from the mean, which stratified draws make far steadier than the middle member."""
    levels = (BAND[0], 0.3, 0.7, BAND[1])
    low, below, above, high = _quantiles(members, levels).round()
    value = np.floor(members.mean(axis=0) + MEDIAN_ROUNDING)
    if len(members) >= _MIN_MEMBERS:
        value = value.clip(below, above)
    else:
        spread = np.round(
            BAND_DEVIATIONS * np.sqrt(value * (1 - len(members) / _MIN_MEMBERS))
        )  # as if Poisson
        low = np.minimum(low, value - spread).clip(min=0)
        high = np.maximum(high, value + spread)
    return Figures(value, low, high, np.full(value.shape, Basis.INFERRED, np.int8))


def stacked(figures: list[Figures], rows: int) -> Figures:
    """One row for each, and UNKNOWN in the rest of the `rows`."""
    padded = figures + [Figures.unknown(*figures[0].value.shape)] * (rows - len(figures))
    return Figures(*map(np.stack, zip(*map(_arrays, padded), strict=True)))


def rising(figures: Figures) -> Figures:
    """A total or a peak never falls from row to row, though the rows come from different runs."""
    value, low, high = np.maximum.accumulate(_arrays(figures)[:3], axis=1)
    return Figures(value, low, high, figures.basis)


def picked(figures: Figures, column: int) -> Figures:
    return Figures(*(array[:, column] for array in _arrays(figures)))


def _quantiles(members: Numbers, levels: tuple[float, ...]) -> Numbers:
    """Weibull's plotting positions: one more member would fall below each with that probability."""
    quantiles: Numbers = np.quantile(members, levels, axis=0, method="weibull")
    return quantiles


def _arrays(figures: Figures) -> tuple[NDArray[Any], ...]:
    return figures.value, figures.low, figures.high, figures.basis
