"""Stall and gathering: people stop where they do not usually. In a gathering they turned to get there.

Within 4.5 m of a cell, n people have just stopped and d of them turned first. The factor q falls from 1 to
0.4 when they edge forward together, as a queue does:

    score = max(poisson_llr(q n, baseline of n), 0.6 poisson_llr(q d, baseline of d)) / 11
"""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.signatures.frame import SampleFrame
from crowdtwin.detectors.signatures.signature import PeakDescription, Signature, poisson_llr, ramp

# All tuned.
_STANDING = (0.45, 0.25)  # m/s
_JUST_STOPPED = (60.0, 20.0)  # s since they walked
_RADIUS = 4.5  # m
_SCORE_UNIT = 11.0  # nats

_QUEUE_SPEED = (0.05, 0.11)  # m/s at which they edge forward together: a queue that is being served
_QUEUE_DISCOUNT = 0.6  # the share of such a queue that is not counted

_TURNED = (0.35, 0.7)  # rad
_GATHERING_WEIGHT = 0.6  # turning and stopping comes in bursts, as when a train is boarded
_GATHERING_SHARE = 0.32  # of those who have just stopped, who turned first, from which it is a gathering


class StallSignature(Signature):
    name = "halting"
    budget_share = 0.2
    precedence = 1.0

    def scan(self, frame: SampleFrame) -> Numbers:
        since = frame.samples.since_walking
        people = frame.unannounced
        standing = ramp(frame.speed, *_STANDING) * (since > 0)
        stopped = standing * ramp(since, *_JUST_STOPPED)
        # It takes people who have just stopped to open an incident, but it lasts for as long as they stand.
        in_incident = frame.in_incident[frame.cells]
        indicator = np.where(in_incident, standing, stopped)
        baseline = np.where(
            in_incident,
            frame.baseline_share("standing", standing, prior=0.3),
            frame.baseline_share("halted", stopped, prior=0.3),
        )
        turned = stopped * ramp(frame.samples.last_turn, *_TURNED)
        creep = indicator * frame.samples.velocity
        amounts = (
            indicator,
            baseline,
            stopped,
            turned,
            frame.baseline_share("drawn", turned, prior=0.15),
            creep.real,
            creep.imag,
        )
        self._count, self._baseline, self._stopped, self._turned, turned_baseline, east, north = frame.spread(
            _RADIUS, *(people * amounts)
        )
        queue_factor = 1 - _QUEUE_DISCOUNT * ramp(
            np.sqrt(east**2 + north**2) / (self._count + 1), *_QUEUE_SPEED
        )
        # Where people always wait, it is only their converging that is unusual.
        stopping = poisson_llr(self._count * queue_factor, self._baseline, floor=0.5)
        gathering = poisson_llr(self._turned * queue_factor, turned_baseline, floor=1.0) * _GATHERING_WEIGHT
        return np.maximum(stopping, gathering) / _SCORE_UNIT

    def describe(self, cell: int) -> PeakDescription:
        people = self._count[cell]
        kind, what = (
            (Kind.GATHERING, "have gathered round something {place}: send someone to see what it is.")
            if self._turned[cell] > _GATHERING_SHARE * self._stopped[cell]
            else (Kind.STALL, "have come to a stop {place}: find what is holding them up.")
        )
        evidence = Comparison("standing", "people", self._baseline[cell], people)
        return PeakDescription(kind, f"About {people:.0f} people {what}", _RADIUS, people, evidence)
