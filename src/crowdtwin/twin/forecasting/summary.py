"""Best guesses and bands from the members of an ensemble, which are on the first axis."""

import numpy as np

from crowdtwin.ingest.observations import Numbers
from crowdtwin.twin.state.figures import BAND, Basis, Figures

_ROUNDING = 0.42  # added before rounding down: a count's median lies a little below its mean
_ENOUGH = 8  # members, below which their spread says too little
_BAND_WIDTH = 1.28  # standard deviations to each end of the band


def amounts(members: Numbers) -> Figures:
    """UNKNOWN where the members are NaN."""
    low, value, high = np.quantile(members, (BAND[0], 0.5, BAND[1]), axis=0)
    return Figures(value, low, high, np.where(np.isnan(value), Basis.UNKNOWN, Basis.INFERRED).astype(np.int8))


def counts(members: Numbers) -> Figures:
    """The median is read from the mean, which stratified draws make far steadier than the middle member."""
    levels = (BAND[0], 0.3, 0.7, BAND[1])
    low, below, above, high = np.quantile(members, levels, axis=0, method="closest_observation")
    value = np.floor(members.mean(axis=0) + _ROUNDING)
    if len(members) >= _ENOUGH:
        value = value.clip(below, above)
    else:
        spread = np.round(_BAND_WIDTH * np.sqrt(value * (1 - len(members) / _ENOUGH)))  # as if Poisson
        low, high = np.minimum(low, value - spread).clip(min=0), np.maximum(high, value + spread)
    return Figures(value, low, high, np.full(value.shape, Basis.INFERRED, np.int8))


def stacked(figures: list[Figures], rows: int) -> Figures:
    """One row for each, and UNKNOWN in the rest of the `rows`."""
    padded = figures + [Figures.unknown(*figures[0].value.shape)] * (rows - len(figures))
    return Figures(
        *(np.stack([getattr(f, name) for f in padded]) for name in ("value", "low", "high", "basis"))
    )


def picked(figures: Figures, column: int) -> Figures:
    return Figures(*(getattr(figures, name)[:, column] for name in ("value", "low", "high", "basis")))
