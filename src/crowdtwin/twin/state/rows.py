"""Figures as the rows that files, MQTT and the API share. An unknown number is None, never zero."""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.state.figures import Figures

BasisName = Literal["unknown", "inferred", "measured"]
BASIS_NAMES: tuple[BasisName, ...] = ("unknown", "inferred", "measured")

_SERVICE_LEVELS = (0.31, 0.43, 0.72, 1.08, 2.17)  # people per m² at which Fruin's walkway levels change


@dataclass(frozen=True, slots=True)
class OccupancyRow:
    """People in a zone, with an 80% band; for a drawn zone also per m², and Fruin's level A to F."""

    time: float | str
    zone: str
    count: float | None
    low: float | None
    high: float | None
    basis: BasisName
    density: float | None
    level_of_service: str | None


@dataclass(frozen=True, slots=True)
class ForecastRow:
    """People in a zone `horizon` seconds after `time`, with an 80% band and the chance of too many."""

    time: float | str
    horizon: float
    zone: str
    count: float | None
    low: float | None
    high: float | None
    basis: BasisName
    density: float | None
    chance_over_capacity: float | None
    peak: float | None  # the highest count from `time` up to the horizon
    cut_off: float | None  # of `count`, those with no open way to where they are going


@dataclass(frozen=True, slots=True)
class CapacityRow:
    """The chance that a zone is over capacity at any time up to the last horizon, and how soon it is."""

    time: float | str
    zone: str
    capacity: float
    chance: float | None
    seconds: float | None  # None when that stays less likely than not
    basis: BasisName


@dataclass(frozen=True, slots=True)
class FlowRow:
    """People through a door or over a line in the `horizon` seconds after `time`, with an 80% band."""

    time: float | str
    horizon: float
    place: str
    direction: Literal["in", "out"]
    count: float | None
    low: float | None
    high: float | None
    basis: BasisName


@dataclass(frozen=True, slots=True)
class WaitRow:
    """Seconds to wait at a service point for someone who joins `horizon` seconds after `time`."""

    time: float | str
    horizon: float
    service: str
    seconds: float | None
    low: float | None
    high: float | None
    basis: BasisName


@dataclass(frozen=True, slots=True)
class SkillRow:
    """How far off recent forecasts were, in people, beside the guess that nothing changes."""

    time: float | str
    horizon: float
    zone: str
    verified: int  # forecasts whose time has come
    error: float
    persistence_error: float
    band_coverage: float  # the share that fell inside the 80% band
    basis: BasisName  # of most of the counts that they were checked against


def numbers(values: Numbers, digits: int = 2) -> list[float | None]:
    return [None if math.isnan(value) else value for value in np.round(values, digits).ravel().tolist()]


def cells(figures: Figures) -> Iterator[tuple[float | None, float | None, float | None, BasisName]]:
    """Value, low, high and basis of each figure, with the last axis running fastest."""
    bases = [
        BASIS_NAMES[basis] for basis in np.where(np.isnan(figures.value), 0, figures.basis).ravel().tolist()
    ]
    return zip(numbers(figures.value), numbers(figures.low), numbers(figures.high), bases, strict=True)


def level_of_service(density: float | None) -> str | None:
    return None if density is None else "ABCDEF"[bisect(_SERVICE_LEVELS, density)]
