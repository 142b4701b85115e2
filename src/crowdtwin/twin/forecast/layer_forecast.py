"""One forecaster's result, before the forecasters are blended."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Names, Numbers
from crowdtwin.twin.state.figures import Figures


@dataclass(frozen=True, kw_only=True)
class Paths:
    """One best guess, [horizon, person] in plan coordinates, for each person tracked."""

    ids: Names
    x: Numbers
    y: Numbers
    storey: NDArray[np.intp]


@dataclass(frozen=True, kw_only=True)
class PlaybackFrame:
    """The people of all members of the ensemble at one moment, by member and slot, in plane coordinates."""

    ahead: float  # s
    weight: float  # people that each row stands for
    sample: int  # so many rows, from the first, are one member: one way that the crowd could be
    slot: NDArray[np.intp]  # within a member, one person's in every frame
    x: NDArray[np.float32]
    y: NDArray[np.float32]
    vx: NDArray[np.float32]
    vy: NDArray[np.float32]


@dataclass(frozen=True)
class CountPath:
    """The best guess of each zone's count from now to the last horizon."""

    seconds: Numbers  # [time], ascending from 0, with the horizons among them
    counts: Numbers  # [time, zone]


@dataclass(frozen=True, kw_only=True)
class LayerForecast:
    """Whatever a layer has no view of is UNKNOWN, left out or None."""

    occupancy: Figures  # [horizon, zone]
    path: CountPath | None = None
    cut_off: Numbers | None = None  # [horizon, zone]: people with no open way to where they are going
    planned: Numbers | None = None  # [horizon, zone]: those whom zones' entries and closures bring, or take
    # By door or line, [horizon, in or out]: people through it between now and the horizon.
    flows: Mapping[str, Figures] = field(default_factory=dict)
    # By service point, [horizon]: seconds that someone who joins the queue then will wait.
    waits: Mapping[str, Figures] = field(default_factory=dict)
    peak_density: Figures | None = None  # [horizon]: the most people per m² anywhere, up to the horizon
    time_to_clear: Figures | None = None  # [1]: seconds until the site is empty, if within the last horizon
    paths: Paths | None = None
    playback: tuple[PlaybackFrame, ...] = ()  # in order of time


# Takes the number of threads it may use. It holds frozen copies only, so it can run on any thread.
ForecastTask = Callable[[int], LayerForecast]
