"""What a signature is, and the arithmetic that they share."""

from typing import ClassVar, NamedTuple

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind, Severity
from crowdtwin.detectors.scanning.grid import Grid
from crowdtwin.detectors.scanning.moment import Moment


class Reading(NamedTuple):
    """What a signature makes of one place."""

    kind: Kind
    message: str
    extent: float  # m
    people: float
    evidence: Comparison
    severity: Severity = Severity.WARNING


class Signature:
    name: ClassVar[str]
    budget_share: ClassVar[float]  # of the false alerts
    precedence: ClassVar[float]  # see `Peak`
    reach: ClassVar[float] = 12.0  # m
    needs_habits: ClassVar[bool] = True  # it is blind until the twin knows the place, and while that changes

    def __init__(self, grid: Grid) -> None:
        self.grid = grid

    def scan(self, moment: Moment) -> Numbers:
        """A field of scores, scaled so that an ordinary crowd of 100 seldom reaches 1."""
        raise NotImplementedError

    def read(self, cell: int) -> Reading:
        """Describe a peak of the latest scan."""
        raise NotImplementedError


def ramp(values: Numbers, zero: float, one: float) -> Numbers:
    """From 0 to 1 between two values. Bounding each person's say keeps a tracker's faults from counting."""
    return np.minimum(np.maximum((values - zero) / (one - zero), 0), 1)


def surprise(count: Numbers, usual: Numbers, floor: float) -> Numbers:
    """The log-likelihood ratio of a raised Poisson count (Kulldorff, 1997), and 0 for a lowered one.

    `floor` is added to what is usual: people come in groups, so a few together are never that rare.
    """
    ratios = np.zeros(len(count))
    raised = np.flatnonzero(count > floor)
    mean = usual[raised] + floor
    seen = np.maximum(count[raised], mean)
    ratios[raised] = seen * np.log(seen / mean) - (seen - mean)
    return ratios


def blend(average: Numbers, latest: Numbers, moment: Moment, memory: float) -> None:
    """Update in place a moving average over about `memory` seconds."""
    average *= np.exp(-moment.elapsed / memory)
    average -= np.expm1(-moment.duration / memory) * latest
