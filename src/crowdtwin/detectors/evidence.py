"""The one input of every detector. Times are microseconds since the epoch; places are in the plane."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers, Points

SCAN_INTERVAL = 0.35  # s at least between two scans of tracks; chosen, so that over 2.5 Hz costs no more
MIN_EXCESS = 10.0  # people above a count's baseline; chosen, as fewer are nothing to act on
ALONE = -1  # the group of someone without companions


@dataclass(frozen=True, kw_only=True)
class Particles:
    """One frame of optical flow, as a particle in each cell of a camera's picture.

    Arrays are [row, column]. Lengths are in cells, since the picture's scale need not be known.
    """

    camera: str
    time: int
    elapsed: float  # s since the particles before
    mass: Numbers  # 0 to 1: how much of the cell moves
    baseline_speed: Numbers  # cells/s: the cell's baseline
    # Along its path, times the relaxation time: in cells/s, the excess over the baseline speed.
    force: Numbers
    baseline_mass: float  # of the whole picture, when anything moves
    experience: float  # s of motion from which the baselines were learned
    tracked: bool  # these people are also tracked, so the residual detector covers them
    places: Points | None  # of the cells in the plane, or NaN; None without ground points


@dataclass(frozen=True, kw_only=True)
class Excess:
    """Counts at a door or in a zone, beside their baseline for this time of the week."""

    door: str | None  # None: the counts are the zone's own occupancy
    zone: str | None
    leaving: bool = False
    observed: float  # people through the door in `minutes`, or in the zone
    baseline: float  # in the same unit
    minutes: float
    deviations: float  # standard deviations above the baseline


@dataclass(frozen=True, kw_only=True)
class CountEvidence:
    """Evidence from the zone estimator. The same object is passed until something in it changes."""

    # Only places with a healthy sensor, a known baseline, and nothing scheduled.
    excesses: tuple[Excess, ...] = ()
    watched: int = 0  # places and directions that have a baseline; only those well above it are listed
    learning: bool = False  # there is no baseline yet for this time


@dataclass(frozen=True, kw_only=True)
class Tracked:
    """The people in view, in ascending order of `key`."""

    key: NDArray[np.int64]  # one person's for as long as the twin follows them
    measured_at: NDArray[np.int64]
    x: Numbers  # as last measured
    y: Numbers
    vx: Numbers  # as filtered
    vy: Numbers
    group: NDArray[np.int64]  # a label that companions share now, or ALONE


class EarlierFrame(NamedTuple):
    """A frame that arrived in one batch with later ones. It may hold only some of the people in view."""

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
    expected: Numbers  # [horizon, zone]: the highest forecast count up to then
    chance_over: Numbers  # [horizon, zone]: that the count will have been over capacity by then
    over_in: Numbers  # s until the forecast count passes capacity


class FalseAlert(NamedTuple):
    """An alert that an operator has marked false."""

    kind: str
    place: complex | None
    extent: float  # m of radius
    people: int  # the most that it reported
    zone: str | None = None
    door: str | None = None
    camera: str | None = None


class Phase(IntEnum):
    """Of the schedule at a place. Where entries overlap, the highest holds. The values are stored."""

    ORDINARY = 0
    WAITING = 1  # for an entry at a door, such as a train
    DUE = 2  # the last people hurry in
    UNDER_WAY = 3  # crowds come and go


class ScheduledPlace(NamedTuple):
    """A door or zone at which a schedule entry moves crowds now, or soon will."""

    shape: BaseGeometry  # in the plane
    is_door: bool
    phase: Phase


class SensorFault(NamedTuple):
    sensor: str  # its source, door or zone
    cause: str  # a sentence that names the sensor
    key: str = ""  # tells apart the sensors of one door or zone
    zone: str | None = None
    source: str = ""  # empty for a fault of a whole door


class MovedViews(NamedTuple):
    """Places, as x + iy, at which baselines mislead because a camera has been moved."""

    doubted: Points = np.zeros(0, complex)  # for as long as it is, or may be, out of place
    accepted: Points = np.zeros(0, complex)  # once, when its new view is accepted


@dataclass(frozen=True, kw_only=True)
class Evidence:
    time: int
    tracked: Tracked | None  # None on a site without a plan
    earlier: tuple[EarlierFrame, ...] = ()  # since the evidence before, oldest first
    # x + iy of the people last seen by sources that have lately failed.
    last_seen: Points = field(default_factory=lambda: np.zeros(0, complex))
    zones: ZoneState
    counts: CountEvidence = field(default_factory=CountEvidence)
    particles: tuple[Particles, ...] = ()  # of every camera, since the evidence before
    faults: tuple[SensorFault, ...] = ()  # of cameras and counters alike
    # Known causes of unusual movement.
    moved: MovedViews = field(default_factory=MovedViews)
    evacuating: bool = False
    doors_changed_at: int | None = None
    scheduled: tuple[ScheduledPlace, ...] = ()
    false_alerts: tuple[FalseAlert, ...] = ()
