"""Counterflow: a group runs against the stream. With the stream, it takes a larger group, and is an anomaly.

The stream is the mean heading of the walkers within 4.5 m over the last 30 s. Each runner has a unit heading
h, and a weight w of 1 against the stream and 0.65 with it:

    score = poisson_llr(|sum(w h)|, baseline) / 5

Runners count one by one, also when they are a group. A group of walkers is one part of the stream.
"""

import math

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.sampling.samples import along
from crowdtwin.detectors.signatures.frame import MIN_COUNT, NO_SCORES, CellScores, SampleFrame
from crowdtwin.detectors.signatures.signature import (
    PeakDescription,
    Signature,
    poisson_llr,
    ramp,
)

# All tuned.
_RUNNING = (1.8, 2.3)  # m/s
_WALKING = (0.3, 0.6)  # m/s
_RADIUS = 4.5  # m of radius
_STREAM_TIME_CONSTANT = 30.0  # s
_AGAINST = (0.15, -0.25)  # the mean cosine between the runner's way and those of the walkers
_WITH_THE_STREAM = 0.65  # the weight of a runner who may only be in a hurry
_SCORE_UNIT = 5.0  # nats


class CounterflowSignature(Signature):
    name = "running"
    budget_share = 0.25
    kinds = (Kind.COUNTERFLOW, Kind.ANOMALY)
    precedence = 1.5
    reach = 25.0
    needs_baseline = False

    def __init__(self, grid: FieldGrid) -> None:
        super().__init__(grid)
        self._stream = np.zeros((3, grid.size))  # walkers, and the sum of their headings

    def scan(self, frame: SampleFrame) -> CellScores:
        samples = frame.samples
        heading = frame.heading
        indicator = ramp(frame.speed, *_RUNNING)
        frame.record(self.name, indicator)
        gain = -math.expm1(-frame.duration / _STREAM_TIME_CONSTANT)
        walking = gain * samples.decisions * ramp(frame.speed, *_WALKING) * (1 - indicator)
        self._stream *= math.exp(-frame.elapsed / _STREAM_TIME_CONSTANT)
        self.grid.add(
            self._stream, samples.place, _RADIUS, walking, walking * heading.real, walking * heading.imag
        )

        people = samples.reliability * frame.run_weight
        runners = indicator * people
        if runners.sum() < MIN_COUNT:
            return NO_SCORES
        walkers, east, north = self._stream[:, frame.cells]
        against = ramp(along(east + 1j * north, heading) / (walkers + 0.1), *_AGAINST)
        counted = heading * runners * (_WITH_THE_STREAM + (1 - _WITH_THE_STREAM) * against)
        baseline = people * frame.baseline_share(self.name, prior=0.05)
        amounts = np.array([runners, baseline, runners * against, counted.real, counted.imag])
        scores, self._sums = frame.scan(_RADIUS, amounts, _score)
        return scores

    def describe(self, row: int) -> PeakDescription:
        people, baseline, opposed, *_ = self._sums[:, row]
        against = opposed > people / 2
        return PeakDescription(
            Kind.COUNTERFLOW if against else Kind.ANOMALY,
            f"About {people:.0f} people are running {'against the stream' if against else 'together'} "
            "{place}: find out what they are running from or to.",
            extent=_RADIUS,
            people=people,
            evidence=Comparison("running", "people", baseline, people),
        )


def _score(_cells: Indices, sums: Numbers) -> Numbers:
    _, baseline, _, east, north = sums
    return poisson_llr(np.sqrt(east**2 + north**2), baseline, 0.2) / _SCORE_UNIT
