"""Stall and gathering: people stop where they do not usually. In a gathering they turned to get there.

Within 4.5 m of a cell, n people have just stopped and d of them turned first. A group counts as one. The
factor q falls from 1 to 0.4 when they edge forward together, as a queue does:

    score = max(poisson_llr(q n, baseline of n), 0.6 poisson_llr(q d, baseline of d)) / 11

Those baselines are shares of the people present, so they are high where many wait for a train. Near a
scheduled door the rate of stopping counts too. With f those of the n who are not held up by a dense crowd,
and e the number expected from the walkers who have come by (see `stop_rates`), the score is at least

    poisson_llr(q f, e) / 15

or 0.45 of that while a scheduled crowd comes and goes, since it jams now and then.
"""

from functools import partial

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.detectors.evidence import Phase
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.signatures.frame import MIN_COUNT, NO_SCORES, CellScores, SampleFrame
from crowdtwin.detectors.signatures.signature import PeakDescription, Signature, poisson_llr, ramp

# All tuned.
_STANDING = (0.45, 0.25)  # m/s
_JUST_STOPPED = (60.0, 20.0)  # s since they walked
_RADIUS = 4.5  # m
_SCORE_UNIT = 11.0  # nats

_STOPPING_TO_WAIT = 0.6  # the share expected to stand where something is due, until it is learned; chosen

_QUEUE_SPEED = (0.05, 0.11)  # m/s at which they edge forward together: a queue that is being served
_QUEUE_DISCOUNT = 0.6  # the share of such a queue that is not counted

_TURNED = (0.35, 0.7)  # rad
_GATHERING_WEIGHT = 0.6  # turning and stopping comes in bursts, as when a train is boarded
_GATHERING_SHARE = 0.32  # of those who have just stopped, who turned first, from which it is a gathering

# Chosen on the first 80 minutes of the simulated halt, and a morning at the simulated station.
_UNHINDERED = (2.6, 1.4)  # people/m²
_RATE_UNIT = 15.0  # nats
_WHILE_UNDER_WAY = 0.45
_MIN_UNHINDERED = 4.0  # people, under which the rate of stopping cannot make a peak


class StallSignature(Signature):
    name = "halting"
    budget_share = 0.2
    kinds = (Kind.STALL, Kind.GATHERING)
    precedence = 1.0
    max_taught = 8.0  # about 30 people at a quiet place

    def scan(self, frame: SampleFrame) -> CellScores:
        samples = frame.samples
        standing = ramp(frame.speed, *_STANDING) * (samples.since_walking > 0)
        stopped = standing * ramp(samples.since_walking, *_JUST_STOPPED)
        turned = stopped * ramp(samples.last_turn, *_TURNED)
        frame.record("standing", standing)
        frame.record("halted", stopped)
        frame.record("drawn", turned)
        unhindered = _note_stops(frame, stopped)
        # It takes people who have just stopped to open an incident, but it lasts for as long as they stand.
        in_incident = frame.in_incident[frame.cells]
        indicator = np.where(in_incident, standing, stopped)
        decisions = samples.decisions * frame.judged
        if indicator @ decisions < MIN_COUNT:
            return NO_SCORES
        baseline = np.where(
            in_incident,
            frame.baseline_share("standing", prior=0.3, when_waiting=_STOPPING_TO_WAIT),
            frame.baseline_share("halted", prior=0.3, when_waiting=_STOPPING_TO_WAIT),
        )
        turned_baseline = frame.baseline_share("drawn", prior=0.15, when_waiting=_STOPPING_TO_WAIT / 2)
        creep = indicator * samples.velocity
        in_crowd = unhindered * (samples.phase == Phase.UNDER_WAY.value)
        amounts = decisions * (
            *(indicator, baseline, turned, turned_baseline, creep.real, creep.imag),
            *(unhindered, in_crowd, stopped),
        )
        score = partial(self._score, frame.baseline.stops.expected)
        scores, self._sums = frame.scan(_RADIUS, np.vstack([amounts, indicator]), score)
        return scores

    def describe(self, row: int) -> PeakDescription:
        _, baseline, turned, *_, stopped, people = self._sums[:, row]
        kind, what = (
            (Kind.GATHERING, "have gathered round something {place}: send someone to see what it is.")
            if turned > _GATHERING_SHARE * stopped
            else (Kind.STALL, "have come to a stop {place}: find what is holding them up.")
        )
        evidence = Comparison("standing", "people", baseline, people)
        return PeakDescription(kind, f"About {people:.0f} people {what}", _RADIUS, people, evidence)

    def _score(self, expected: Numbers, cells: Indices, sums: Numbers) -> Numbers:
        count, baseline, turned, turned_baseline, east, north, unhindered, in_crowd, *_ = sums
        queue_factor = 1 - _QUEUE_DISCOUNT * ramp(np.sqrt(east**2 + north**2) / (count + 1), *_QUEUE_SPEED)
        stopping = poisson_llr(count * queue_factor, baseline, 0.5)
        gathering = poisson_llr(turned * queue_factor, turned_baseline, 1.0) * _GATHERING_WEIGHT
        scores = np.maximum(stopping, gathering) / _SCORE_UNIT
        if len(rows := (unhindered >= _MIN_UNHINDERED).nonzero()[0]):
            usual = self.grid.gather(expected, cells[rows], _RADIUS)
            weight = 1 - (1 - _WHILE_UNDER_WAY) * in_crowd[rows] / unhindered[rows]
            by_rate = weight * poisson_llr(unhindered[rows] * queue_factor[rows], usual, 0.5) / _RATE_UNIT
            scores[rows] = np.maximum(scores[rows], by_rate)
        return scores


def _note_stops(frame: SampleFrame, stopped: Numbers) -> Numbers:
    """Update the rates of stopping. Returns who has stopped near a scheduled door, with room to walk on."""
    samples = frame.samples
    frame.baseline.stops.age(frame.elapsed)
    is_scheduled = samples.phase != Phase.ORDINARY.value
    if not np.count_nonzero(is_scheduled):
        return np.zeros(len(stopped))
    unhindered: Numbers = (
        is_scheduled * stopped * ramp(frame.fields.density[frame.cells].astype(float), *_UNHINDERED)
    )
    walked = frame.speed * frame.exposure * (samples.since_walking == 0)
    frame.baseline.stops.update(samples, frame.cells, walked=walked, stopped=unhindered * frame.exposure)
    return unhindered
