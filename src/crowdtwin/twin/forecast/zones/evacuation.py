"""How fast a site without a plan empties, by the capacity of its doors.

Everyone leaves by the fewest doors. A door takes (people routed through it) / (its rate) seconds, where the
rate is the higher of its assumed capacity and the most that it has passed. After a delay, a zone empties
linearly over the longest such time at its own exits and at those of the zones that empty through it.
"""

from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.twin.estimation.zones.graph import ZoneGraph

# Each holds the likely case, the quick one and the slow one. A door passes 1.3 people a second for each
# metre (SFPE Handbook of Fire Protection Engineering). The widths and times are chosen.
_DOOR_RATE = 1.3 * np.array([0.9, 1.8, 0.6])[:, None]  # people a second
_WITHOUT_DOORS = np.array([300.0, 120.0, 900.0])[:, None]  # s at most, for a zone whose exits are not named
_SET_OFF = np.array([60.0, 20.0, 180.0])[:, None]  # s until people start to move


@dataclass(frozen=True)
class EvacuationModel:
    """Arrays are [best or quick or slow, zone]."""

    delay: Numbers  # s
    duration: Numbers  # s of walking out; infinite where people have no way out

    @classmethod
    def of(
        cls, graph: ZoneGraph, people: Numbers, busiest: Numbers, open_ways: Mask, elapsed: float
    ) -> "EvacuationModel":
        """`busiest` is the most that each way has passed in a second."""
        rates = np.maximum(_DOOR_RATE, np.repeat(busiest.reshape(-1, 2).max(axis=1), 2)) * open_ways
        routes = routes_out(graph, open_ways)
        own = graph.of_regions(people[:, None])[:, 0]
        load = routes @ own
        queueing = np.divide(load, rates, out=np.zeros_like(rates), where=load > 0)  # [case, way]
        # A region is clear when the last of those on its way out have left it.
        feeding = (graph.region_ways < 0) @ routes > 0  # [region, region whose people pass through it]
        queues = np.where(graph.region_ways < 0, queueing[:, None], 0).max(axis=2, initial=0)
        duration = np.where(feeding, queues[:, None], 0).max(axis=2, initial=0)
        duration = np.where(graph.has_doors, duration, np.minimum(people / _DOOR_RATE, _WITHOUT_DOORS))
        duration[:, (own > 0) & ~routes.any(axis=0)] = np.inf
        by_zone = np.where(graph.parts > 0, duration[:, None], 0).max(axis=2, initial=0)
        return cls(np.maximum(_SET_OFF - elapsed, 0), by_zone)

    def remaining(self, seconds: Numbers) -> Numbers:
        """[case, zone, time]: the share of each zone's people who are still there."""
        walked = (seconds - self.delay[..., None]) / np.maximum(self.duration[..., None], 30)
        return np.clip(1 - walked, 0, 1)

    @property
    def time_to_clear(self) -> Numbers:
        """[case]"""
        longest: Numbers = self.duration.max(axis=1, initial=0)
        return np.where(longest > 0, self.delay[:, 0] + np.maximum(longest, 30), 0)


def routes_out(graph: ZoneGraph, open_ways: Mask) -> Numbers:
    """[way, region]: the share of a region's people who pass each way, leaving by the fewest doors."""
    steps = _steps_to_outside(graph, open_ways)
    exits = (graph.region_ways < 0) & open_ways & (_onward(graph, steps) < steps[:, None])
    first = (exits / np.maximum(exits.sum(axis=1, keepdims=True), 1)).T
    routes: Numbers = first @ np.linalg.inv(np.eye(len(steps)) - (graph.region_ways > 0) @ first)
    return routes.round(9)


def _onward(graph: ZoneGraph, steps: Numbers) -> Numbers:
    """[way]: the steps to the outside from where it leads."""
    onward: Numbers = np.where(graph.region_ways > 0, steps[:, None], 0).sum(axis=0)
    return onward


def _steps_to_outside(graph: ZoneGraph, open_ways: Mask) -> Numbers:
    """[region]: the fewest open doors between it and the outside."""
    steps = np.full(len(graph.zones), np.inf)
    for _ in graph.zones:
        onward = _onward(graph, steps)
        nearer = np.where((graph.region_ways < 0) & open_ways, onward + 1, np.inf).min(axis=1, initial=np.inf)
        if np.array_equal(nearer, steps):
            break
        steps = nearer
    return steps
