"""The people whom a source saw when it failed.

They stand for the number in its view, which is held until it returns. Nobody can be seen to come in, so
walking them out would empty that view and fill its neighbours, whereas in a steady crowd as many come as
go. The error of a held count of n people has, after t seconds, the variance

    2 (n + 1) (1 - exp(-t / stay)) + (n min(t / trend, 1))²

The first term is that of independent arrivals and stays (an M/M/∞ queue), and the second that of a crowd
that comes or goes as one, as with a train.
"""

import math

import numpy as np

from crowdtwin.base.arrays import Indices, Names, Records
from crowdtwin.detectors.records import end_to_end
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.jit import inlined
from crowdtwin.twin.estimation.tracks.kalman import TRACK
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex, Codes

GRACE = 15 * SECOND  # for which held people are shown, and a degraded zone keeps a count; chosen
_STAY = 30.0  # s in a camera's view; chosen
_TREND = 60.0  # s in which a crowd may double or go; chosen


@inlined
def held_variance(people: float, seconds: float) -> float:
    """The variance, in people², of a count that has been held for so long."""
    return -2 * (people + 1) * math.expm1(-seconds / _STAY) + (people * min(seconds / _TREND, 1.0)) ** 2


class HeldTracks:
    """Each person's last track, where it was last measured."""

    def __init__(self) -> None:
        self.rows: Records = np.zeros(0, TRACK)
        self.ids: Names = np.zeros(0, str)

    def add(self, rows: Records, ids: Names) -> None:
        self.rows = end_to_end(self.rows, rows)
        self.ids = np.concatenate([self.ids, ids])

    def find(self, codes: Codes) -> tuple[Indices, Indices]:
        """Which of some tracks' codes belong to held people, and their rows."""
        among = CodeIndex(self.rows["code"]).find(codes)
        found = np.flatnonzero(among != UNKNOWN_ID)
        return found, among[found]

    def release(self, sources: list[int]) -> None:
        """Drop those whose source is back."""
        kept = ~np.isin(self.rows["source"], sources)
        self.rows = self.rows.compress(kept)
        self.ids = self.ids[kept]

    def since(self, time: int) -> Indices:
        """The rows of those last heard of after this time."""
        return (self.rows["received_at"] > time).nonzero()[0]
