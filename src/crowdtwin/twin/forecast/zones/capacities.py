"""Learn the capacity of counted doors from the times when they were saturated.

People who come freely are counted with a variance at least as large as the mean. A door that serves a queue
passes nearly the same number every minute. So a way is saturated in a slot if its minutes have a
variance under a quarter of their mean, the rate is close to the highest that it has ever passed, and a
crowd was behind it. The capacity is a moving average of those rates.
"""

from typing import ClassVar, NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict, Stored
from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.twin.estimation.zones.history import SLOT, CountHistory
from crowdtwin.twin.estimation.zones.layer import ZoneLayer
from crowdtwin.twin.site.site import Site

# All chosen.
_MIN_RATE = 0.3  # people a second, which is less than one turnstile passes
_MAX_DISPERSION = 0.25  # Poisson counts fall below this in one slot of 50
_NEAR_RECORD = 0.9
_MIN_QUEUE = 120.0  # s of the door's flow that must be behind it
_GAIN = 0.3
_SATURATED_ERROR = 0.1  # standard deviation of the logarithm


class WayCapacities(NamedTuple):
    """Arrays are [way]."""

    flow: Numbers  # people a second
    error: Numbers  # standard deviation of its logarithm
    is_assumed: Mask  # nothing is known of the door
    is_declared: Mask  # the site gives a design flow

    def raised(self, history: CountHistory, ways: Indices, first_row: int) -> Numbers:
        """[as `ways`]: a door that has passed more can pass that much, unless its flow is declared."""
        seen = np.maximum(history.highest(first_row + ways), history.highest(first_row + (ways ^ 1)))
        raised: Numbers = np.maximum(self.flow[ways], seen * SECOND / SLOT * ~self.is_declared[ways])
        return raised


class CapacityEstimator(Stored):
    ROWS: ClassVar = {"flow": "flow"}

    def __init__(self, site: Site, layer: ZoneLayer, memory: StateDict) -> None:
        self._layer = layer
        self.ids = layer.graph.ways
        self.flow = np.zeros(len(self.ids))  # people a second; 0 until it has been saturated
        self.load_state(memory)
        doors = [site.door_capacities[door] for door in layer.graph.doors for _ in ("in", "out")]
        self._given = WayCapacities(
            flow=np.array([door.flow for door in doors], float),
            error=np.array([door.error for door in doors], float),
            is_assumed=np.array([door.basis == "assumed" for door in doors], bool),
            is_declared=np.array([door.basis == "flow" for door in doors], bool),
        )

    @property
    def capacities(self) -> WayCapacities:
        """A design flow holds; else what saturation showed, in either direction; else the width."""
        given = self._given
        measured = np.where(self.flow > 0, self.flow, self.flow.reshape(-1, 2)[:, ::-1].ravel())
        is_measured = (measured > 0) & ~given.is_declared
        return given._replace(
            flow=np.where(is_measured, measured, given.flow),
            error=np.where(is_measured, _SATURATED_ERROR, given.error),
            is_assumed=given.is_assumed & ~is_measured,
        )

    def adopt(self, other: "CapacityEstimator") -> None:
        self.flow = np.where(self.flow > 0, self.flow, other.flow)

    def learn(self, slot: int) -> None:
        """Look for saturation in the slot that has just ended."""
        layer = self._layer
        rows = layer.way_rows
        passed = layer.history.counts[rows, layer.history.column(slot)]
        ways = np.flatnonzero(passed >= _MIN_RATE * SLOT / SECOND)
        if not len(ways):
            return
        ways = ways[layer.recent.interval[rows.start + ways] <= 1.5 * MINUTE]
        # The last minute's report may still be on its way.
        until = np.full(len(ways), float(slot * SLOT - MINUTE))
        minutes = layer.recent.before(rows.start + ways, until)[:, : SLOT // MINUTE - 1]
        rate = minutes.mean(axis=1) / 60
        column = layer.history.column(slot)
        crowd = np.fmax.reduce(layer.history.counts[layer.zone_rows, column - 1 : column + 1], axis=1)
        behind = np.append(crowd, np.nan)[layer.graph.source[ways]]
        is_saturated = (
            (minutes.var(axis=1, ddof=1) < _MAX_DISPERSION * 60 * rate)
            & (rate >= _NEAR_RECORD * layer.history.highest(rows.start + ways) * SECOND / SLOT)
            & (behind >= _MIN_QUEUE * rate)
        )
        ways = ways[is_saturated]
        self.flow[ways] += np.where(self.flow[ways] > 0, _GAIN, 1) * (rate[is_saturated] - self.flow[ways])
