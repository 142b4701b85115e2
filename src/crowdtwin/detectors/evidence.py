"""The one input of every detector. Times are microseconds since the epoch; places are in the plane."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.counts import CountEvidence
from crowdtwin.detectors.particles import Particles

LOOK_INTERVAL = 0.35  # s at least between two looks at tracks; chosen, so that over 2.5 Hz costs no more


@dataclass(frozen=True, kw_only=True)
class Tracked:
    """The people in view, in ascending order of `key`."""

    key: NDArray[np.int64]  # one person's for as long as the twin follows them
    measured_at: NDArray[np.int64]
    x: Numbers  # as last measured
    y: Numbers
    vx: Numbers  # as filtered
    vy: Numbers
    announced: NDArray[np.bool_]  # in a zone, or near a door, where something scheduled moves crowds now


class EarlierFrame(NamedTuple):
    """Some of the people in view, as a frame showed them that came in one batch with later ones."""

    age: float  # s by which it precedes the last of its batch
    duration: float  # s that it stands for
    tracked: Tracked


@dataclass(frozen=True, kw_only=True)
class ZoneState:
    """One value for each of the site's zones; NaN where there is none."""

    ids: tuple[str, ...]
    count: Numbers
    capacity: Numbers
    # From the latest forecast.
    lead: Numbers  # [horizon]: s from now
    expected: Numbers  # [horizon, zone]: the best guess of the count
    chance_over: Numbers  # [horizon, zone]: that the count is then over capacity
    over_in: Numbers  # s until the best guess passes capacity


class SensorFault(NamedTuple):
    sensor: str  # its source, door or zone
    cause: str  # a sentence that names the sensor
    key: str = ""  # tells apart the sensors of one door or zone
    zone: str | None = None
    source: str = ""  # empty for a fault of a whole door


@dataclass(frozen=True, kw_only=True)
class Evidence:
    time: int
    tracked: Tracked | None  # None on a site without a plan
    earlier: tuple[EarlierFrame, ...] = ()  # since the evidence before, oldest first
    # x + iy of the people last seen by sources that have lately failed.
    last_seen: NDArray[np.complex128] = field(default_factory=lambda: np.zeros(0, complex))
    zones: ZoneState
    counts: CountEvidence = field(default_factory=CountEvidence)
    particles: tuple[Particles, ...] = ()  # of every camera, since the evidence before
    faults: tuple[SensorFault, ...] = ()  # of cameras and counters alike
    # What the twin has been told, which is therefore no anomaly.
    evacuating: bool = False
    announced_zones: frozenset[str] = frozenset()  # something scheduled moves crowds there now
    doors_changed_at: int | None = None
