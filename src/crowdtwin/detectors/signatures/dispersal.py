"""Dispersal: an unexplained force drives people outward, to a run.

Each runner who has gained speed votes for the cells in a fan behind them. With n a cell's votes and h the
sum of the voters' unit headings:

    score = poisson_llr(n - |h| / 2, baseline) / 3.5

Runners count one by one, also when they are a group, but not together with those behind a wall.
"""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind, Severity
from crowdtwin.detectors.sampling.samples import along
from crowdtwin.detectors.signatures.frame import (
    MIN_COUNT,
    NO_SCORES,
    WALL_CHECK_SCORE,
    CellScores,
    SampleFrame,
)
from crowdtwin.detectors.signatures.signature import PeakDescription, Signature, poisson_llr, ramp

# All tuned.
_RUNNING = (1.5, 2.2)  # m/s
_SPEED_GAIN = (0.5, 1.2)  # m/s of unexplained gain along the way that they run
_FAN_LENGTH = 15.0  # m: the length of the fan behind a runner in which the cause may lie
_FAN_WIDTH = 0.5  # the tangent of its half angle
_BASELINE_RADIUS = 5.0  # m
_SCORE_UNIT = 3.5  # nats


class DispersalSignature(Signature):
    name = "fleeing"
    budget_share = 0.1
    kinds = (Kind.DISPERSAL,)
    precedence = 1.5
    max_taught = 1.5  # about 6 people
    reach = 25.0
    needs_baseline = False
    is_urgent = True

    def scan(self, frame: SampleFrame) -> CellScores:
        samples = frame.samples
        heading = frame.heading
        if frame.top_speed <= _RUNNING[0]:
            return NO_SCORES
        indicator = ramp(frame.speed, *_RUNNING) * ramp(along(frame.change, heading), *_SPEED_GAIN)
        frame.record(self.name, indicator)
        # People hurry for a scheduled train, but a schedule must not hide a panic: they count at least half.
        people = samples.reliability * (1 + frame.run_weight) / 2
        votes = indicator * people
        if votes.sum() < MIN_COUNT:
            return NO_SCORES
        amounts = np.array([votes, votes * heading.real, votes * heading.imag])
        fields = self.grid.beam(samples.place, -heading, _FAN_LENGTH, _FAN_WIDTH, *amounts)
        cells = (fields[0] >= MIN_COUNT).nonzero()[0]
        sums = fields[:, cells]
        usual = people * frame.baseline_share(self.name, prior=0.03)
        self._baseline = self.grid.sums_at(cells, samples.place, _BASELINE_RADIUS, usual[None])[0]
        if len(high := (_score(sums, self._baseline) >= WALL_CHECK_SCORE).nonzero()[0]):
            voters = votes.nonzero()[0]
            sums[:, high] = frame.walls.beam_sums(
                self.grid.centres(cells[high]),
                (samples.earlier_place[voters], samples.place[voters], -heading[voters]),
                _FAN_LENGTH,
                _FAN_WIDTH,
                amounts.take(voters, axis=1),
            )
        self._count = sums[0]
        return CellScores(cells, _score(sums, self._baseline))

    def describe(self, row: int) -> PeakDescription:
        people = self._count[row]
        return PeakDescription(
            Kind.DISPERSAL,
            f"About {people:.0f} people are fleeing from one spot {{place}}: "
            "look for the cause now, and keep the ways out clear.",
            extent=_FAN_LENGTH / 2,
            people=people,
            evidence=Comparison("running away", "people", self._baseline[row], people),
            severity=Severity.CRITICAL,
        )


def _score(sums: Numbers, baseline: Numbers) -> Numbers:
    count, east, north = sums
    # A group that runs one way counts half as much as people who scatter.
    return poisson_llr(count - np.sqrt(east**2 + north**2) / 2, baseline, 0.3) / _SCORE_UNIT
