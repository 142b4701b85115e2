"""Stall and gathering: people stop where they do not usually. In a gathering they turned to get there."""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.scanning.moment import Moment
from crowdtwin.detectors.signatures.signature import Reading, Signature, ramp, surprise

_STANDING = (0.45, 0.25)  # m/s
_LATELY = (60.0, 20.0)  # s since they walked
_RADIUS = 4.5  # m
_UNIT = 11.0  # nats

_CREEPING = (0.05, 0.11)  # m/s at which they edge forward together: a queue that is being served
_QUEUE_DISCOUNT = 0.6

_TURNED = (0.35, 0.7)  # rad
_DRAWN_WEIGHT = 0.6  # turning and stopping comes in bursts, as when a train is boarded
_DRAWN_SHARE = 0.32  # of those who have just stopped, who turned first, from which it is a gathering


class Halting(Signature):
    name, budget_share, precedence = "halting", 0.2, 1.0

    def scan(self, moment: Moment) -> Numbers:
        since, people = moment.samples.since_walking, moment.unannounced
        standing = ramp(moment.speed, *_STANDING) * (since > 0)
        halted = standing * ramp(since, *_LATELY)
        # It takes people who have just stopped to open an incident, but it lasts for as long as they stand.
        watched = moment.watched[moment.cells]
        sign = np.where(watched, standing, halted)
        usual = np.where(
            watched,
            moment.usual_share("standing", standing, prior=0.3),
            moment.usual_share("halted", halted, prior=0.3),
        )
        drawn = halted * ramp(moment.samples.last_turn, *_TURNED)
        creep = sign * moment.samples.velocity
        amounts = (
            sign,
            usual,
            halted,
            drawn,
            moment.usual_share("drawn", drawn, prior=0.15),
            creep.real,
            creep.imag,
        )
        self._count, self._usual, self._halted, self._drawn, usually_drawn, east, north = moment.spread(
            _RADIUS, *(people * amounts)
        )
        stuck = 1 - _QUEUE_DISCOUNT * ramp(np.sqrt(east**2 + north**2) / (self._count + 1), *_CREEPING)
        # Where people always wait, it is only their coming together that tells.
        stopping = surprise(self._count * stuck, self._usual, floor=0.5)
        gathering = surprise(self._drawn * stuck, usually_drawn, floor=1.0) * _DRAWN_WEIGHT
        return np.maximum(stopping, gathering) / _UNIT

    def read(self, cell: int) -> Reading:
        people = self._count[cell]
        kind, what = (
            (Kind.GATHERING, "have gathered round something {place}: send someone to see what it is.")
            if self._drawn[cell] > _DRAWN_SHARE * self._halted[cell]
            else (Kind.STALL, "have come to a stop {place}: find what is holding them up.")
        )
        evidence = Comparison("standing", "people", self._usual[cell], people)
        return Reading(kind, f"About {people:.0f} people {what}", _RADIUS, people, evidence)
