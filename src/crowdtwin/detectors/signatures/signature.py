"""The interface of a signature, and the statistics that they share.

A signature gives each sample an indicator between 0 and 1, sums it round each cell, and scores the sum
against its baseline there. A pair of constants such as (1.5, 2.2) is where a `ramp` is 0 and where it is 1.
"""

from typing import ClassVar, NamedTuple

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind, Severity
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.signatures.frame import CellScores, SampleFrame
from crowdtwin.sim.jit import routine


class PeakDescription(NamedTuple):
    """What a signature reports of one peak."""

    kind: Kind
    message: str
    extent: float  # m
    people: float
    evidence: Comparison
    severity: Severity = Severity.WARNING


class Signature:
    name: ClassVar[str]  # stored key of its threshold and baselines, so it is never renamed
    budget_share: ClassVar[float]  # of the false alerts
    kinds: ClassVar[tuple[Kind, ...]]  # that it reports
    precedence: ClassVar[float]  # see `Peak`
    max_taught: ClassVar[float] = 4.0  # times the threshold, however many alerts are marked false; chosen
    reach: ClassVar[float] = 12.0  # m
    needs_baseline: ClassVar[bool] = True  # it is off until baselines are learned, and while they do not hold
    is_urgent: ClassVar[bool] = False  # see `PeaksOverThreshold`

    def __init__(self, grid: FieldGrid) -> None:
        self.grid = grid

    def scan(self, frame: SampleFrame) -> CellScores:
        """Scores, scaled so that an ordinary crowd of 100 seldom reaches 1."""
        raise NotImplementedError

    def describe(self, row: int) -> PeakDescription:
        """Describe a peak, by its row in the latest scores."""
        raise NotImplementedError


@routine
def ramp(values: Numbers, zero: float, one: float) -> Numbers:
    """0 at `zero` and 1 at `one`, clipped: no one track, however faulty, counts for more than a person."""
    return np.minimum(np.maximum((values - zero) / (one - zero), 0), 1)


@routine
def poisson_llr(count: Numbers, baseline: Numbers, floor: float) -> Numbers:
    """The log-likelihood ratio of a raised Poisson count, in nats (Kulldorff, 1997).

    For a count n above its mean m it is n log(n / m) - (n - m), and otherwise 0. The mean is `baseline` plus
    `floor`: people come in groups, so a few together are never very rare.
    """
    ratios = np.zeros(len(count))
    for index in range(len(count)):
        mean = baseline[index] + floor
        if count[index] > mean:
            ratios[index] = count[index] * np.log(count[index] / mean) - (count[index] - mean)
    return ratios
