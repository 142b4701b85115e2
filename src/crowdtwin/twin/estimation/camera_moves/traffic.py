"""A move that no track showed: where people walk no longer fits the learned pattern, unless it is moved.

The pattern is a uniform sample of past walkers' places and headings (reservoir sampling; Vitter, 1985),
smoothed into a density f over place and axis of walking. For a window of later walkers, and each rigid
motion T of a grid,

    fit(T) = mean of ln(f(T⁻¹ place, axis) + floor)

This is correlative scan matching (Olson, 2009). A window speaks for a move when the best T gains much over
no motion, for nearly all of its people, and fits about as well as windows usually do. A crowd that takes
another way gains little, since the rest of the traffic fits no single motion with it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from crowdtwin.base.arrays import Indices, Numbers, Points
from crowdtwin.sim.jit import at, routine
from crowdtwin.twin.estimation.camera_moves.jumps import RigidMotion

# All chosen.
_MAX_WINDOW = 500  # samples that are matched
_MAX_PATTERN = 6000  # samples that are kept
_MIN_WINDOWS = 5  # learned before any is judged
_MAX_WINDOWS = 300  # that the pattern stands for, so that it follows lasting changes
_CELL = 0.5  # m
_MAX_CELLS = 160  # a side
_AXES = 4
_FLOOR = 0.1  # of the mean density where people walk
_SHIFTS = np.arange(-10, 11)  # cells
_TURNS = np.radians(np.arange(-30, 31, 3.0))


class Walkers(NamedTuple):
    place: Points
    heading: Numbers  # radians


class Match(NamedTuple):
    motion: RigidMotion  # that fits best
    gain: float  # nats a sample, over no motion
    shortfall: float  # nats a sample by which it fits worse than the pattern's own samples
    worse: float  # share of the samples that fit clearly worse with it


class TrafficPattern:
    """One source's."""

    def __init__(self, walkers: Walkers | None = None, windows: int = 0) -> None:
        self.walkers = walkers or Walkers(np.zeros(0, complex), np.zeros(0))
        self.windows = windows

    @property
    def is_learned(self) -> bool:
        return self.windows >= _MIN_WINDOWS

    def learn(self, window: Walkers) -> None:
        self.windows += 1
        random = np.random.default_rng(self.windows)
        new = random.permutation(len(window.place))[: _MAX_PATTERN // min(self.windows, _MAX_WINDOWS)]
        new = new[: _MAX_PATTERN // _MIN_WINDOWS]
        old = random.permutation(len(self.walkers.place))[: _MAX_PATTERN - len(new)]
        self.walkers = Walkers(
            np.append(self.walkers.place[old], window.place[new]),
            np.append(self.walkers.heading[old], window.heading[new]),
        )

    def match(self, window: Walkers) -> Match:
        density = _LogDensity(self.walkers)
        step = len(window.place) // _MAX_WINDOW + 1
        window = Walkers(window.place[::step], window.heading[::step])
        centre = complex(window.place.mean())
        fits = np.array(
            [_fits(density.values, *density.cells(window, RigidMotion(centre, 0, turn))) for turn in _TURNS]
        )
        turn, column, line = np.unravel_index(fits.argmax(), fits.shape)
        shift = -density.cell * complex(_SHIFTS[column], _SHIFTS[line]) * np.exp(1j * _TURNS[turn])
        motion = RigidMotion(centre, complex(shift), float(_TURNS[turn]))
        moved = density.at(window, motion)
        gains = moved - density.at(window)
        return Match(
            motion,
            float(gains.mean()),
            float(density.at(self.walkers).mean() - moved.mean()),
            float(np.mean(gains < -1)),
        )

    def gain(self, window: Walkers, motion: RigidMotion) -> float:
        """Nats a sample by which the window fits better with this motion than with none."""
        density = _LogDensity(self.walkers)
        return float(np.mean(density.at(window, motion) - density.at(window)))


class _LogDensity:
    """ln(f + floor) by [axis, column, line], with a margin that holds the floor alone."""

    def __init__(self, walkers: Walkers) -> None:
        place = walkers.place
        extent = complex(np.ptp(place.real), np.ptp(place.imag))
        self.cell = max(_CELL, extent.real / _MAX_CELLS, extent.imag / _MAX_CELLS)
        margin = 5  # cells
        self._corner = complex(place.real.min(), place.imag.min()) - margin * self.cell * (1 + 1j)
        sides = (int(side / self.cell) + 2 * margin + 1 for side in (extent.real, extent.imag))
        counts = np.zeros((_AXES, *sides))
        np.add.at(counts, self.cells(walkers), 1)
        smooth = gaussian_filter(counts, (0.5, 1, 1), mode=("wrap", "constant", "constant"))
        self.values = np.log(smooth + _FLOOR * np.average(smooth, weights=counts))

    def cells(self, walkers: Walkers, motion: RigidMotion | None = None) -> tuple[Indices, Indices, Indices]:
        place = ((motion.undo(walkers.place) if motion else walkers.place) - self._corner) / self.cell
        heading = walkers.heading - (motion.turn if motion else 0)
        axis = np.rint(heading * _AXES / math.pi).astype(np.intp) % _AXES
        return axis, np.floor(place.real).astype(np.intp), np.floor(place.imag).astype(np.intp)

    def at(self, walkers: Walkers, motion: RigidMotion | None = None) -> Numbers:
        axis, column, line = self.cells(walkers, motion)
        _, columns, lines = self.values.shape
        return np.asarray(self.values[axis, column.clip(0, columns - 1), line.clip(0, lines - 1)])


@routine
def _fits(values: Numbers, axis: Indices, column: Indices, line: Indices) -> Numbers:
    """The sum of the values at these cells, for each pair of _SHIFTS."""
    sums = np.zeros((len(_SHIFTS), len(_SHIFTS)))
    for sample in range(len(axis)):
        for east in range(len(_SHIFTS)):
            row = values[axis[sample], min(max(column[sample] + _SHIFTS[east], 0), values.shape[1] - 1)]
            first = line[sample] + _SHIFTS[0]
            if 0 <= first <= len(row) - len(_SHIFTS):  # as most are, and it vectorises
                for north in range(len(_SHIFTS)):
                    sums[at(east), at(north)] += row[at(first + north)]
            else:
                for north in range(len(_SHIFTS)):
                    sums[east, north] += row[min(max(first + north, 0), len(row) - 1)]
    return sums
