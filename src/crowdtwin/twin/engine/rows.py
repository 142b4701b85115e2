"""Figures as the rows that files, MQTT and the API share. An unknown number is None, never zero."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from crowdtwin.twin.state.figures import Figures

BasisName = Literal["unknown", "inferred", "measured"]
_BASIS_NAMES: tuple[BasisName, ...] = ("unknown", "inferred", "measured")


@dataclass(frozen=True, slots=True)
class OccupancyRow:
    """People in a zone, with an 80% band."""

    time: float | str
    zone: str
    count: float | None
    low: float | None
    high: float | None
    basis: BasisName


@dataclass(frozen=True, slots=True)
class ForecastRow:
    """People in a zone `horizon` seconds after `time`, with an 80% band."""

    time: float | str
    horizon: float
    zone: str
    count: float | None
    low: float | None
    high: float | None
    basis: BasisName


def cells(figures: Figures) -> Iterator[tuple[float | None, float | None, float | None, BasisName]]:
    """Value, low, high and basis of each figure, with the last axis running fastest."""
    numbers = np.round([figures.value, figures.low, figures.high], 2).reshape(3, -1).T.tolist()
    for (value, low, high), basis in zip(numbers, figures.basis.flat, strict=True):
        yield (None, None, None, "unknown") if math.isnan(value) else (value, low, high, _BASIS_NAMES[basis])
