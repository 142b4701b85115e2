"""Each link's capacity, from its width and then from the times that it had a queue.

Time is cut into windows. A link was *queued* in a window if most who passed it had been slowed just before.
A window between two queued ones is saturated, and its flow is a measurement of capacity, as with the
saturation flow of a road junction. Capacities are log-normal: the plan gives the prior, a factor common to
the site's openings carries what one shows to the others, and n people counted have the variance 1/n.
"""

from typing import ClassVar

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import Stored
from crowdtwin.twin.forecast.flow.tracked.regions import LinkKind, Regions

# All chosen.
_WINDOW = 3.9  # s at least
_LONGEST_WINDOW = 15.0  # s: sensors that report more rarely cannot show a queue
_SLOWED = 0.6  # of those who pass, for a queue
_LEAST_LOAD = 0.4  # of the plan's capacity: slow people in a thinner flow are strolling
_FEWEST = 2  # people in a window, likewise
_KEPT = 1000.0  # people counted in saturated windows
_SITE_ERROR = 0.17  # standard deviation of the log of the common factor
_OWN_ERROR = 0.1  # and of each link's own
_DAILY_ERROR = 0.05  # that remains, as crowds differ
_SUSTAINED = 20.0  # s over which the busiest flow is taken


class Capacities(Stored):
    ROWS: ClassVar = {"people": "_people", "seconds": "_seconds", "busiest": "_busiest"}

    def __init__(self, regions: Regions) -> None:
        self.ids = regions.keys
        self._planned = regions.capacity
        self._can_queue = np.isfinite(regions.capacity)
        self._by_width = self._can_queue & (regions.kind != LinkKind.STAIRS) & ~regions.has_design_flow
        links = len(self.ids)
        self._people = np.zeros(links)  # in saturated windows
        self._seconds = np.zeros(links)
        self._busiest = np.zeros(links)  # people a second
        self._flow = np.zeros(links)
        self._passed = np.zeros(links)  # in the running window
        self._slowed = np.zeros(links)
        self._began = 0.0
        self._last_passed = np.zeros(links)  # in the window before it
        self._last_length = 0.0
        self._queued_for = np.zeros(links, np.intp)  # windows

    @property
    def is_queued(self) -> Mask:
        """[link]: whether it had a queue in the last window."""
        return self._queued_for > 0

    def add(self, now: float, links: Indices, was_slow: Mask) -> None:
        """Take in the passages up to `now`, in seconds."""
        np.add.at(self._passed, links, 1)
        np.add.at(self._slowed, links, was_slow)
        length = now - self._began
        if length < _WINDOW:
            return
        is_busy = self._passed >= np.maximum(_LEAST_LOAD * self._planned * length, _FEWEST)
        is_queued = self._can_queue & is_busy & (self._slowed >= _SLOWED * self._passed)
        self._queued_for = (self._queued_for + 1) * (is_queued & (length <= _LONGEST_WINDOW))
        if (saturated := self._queued_for >= 3).any():
            kept = np.where(saturated, 1 - np.minimum(self._last_passed / _KEPT, 1), 1)
            self._people = kept * self._people + saturated * self._last_passed
            self._seconds = kept * self._seconds + saturated * self._last_length
        self._flow -= np.expm1(-length / _SUSTAINED) * (self._passed / length - self._flow)
        self._busiest = np.maximum(self._busiest, self._flow)
        self._last_passed = self._passed
        self._last_length = length
        self._passed = np.zeros_like(self._passed)
        self._slowed = np.zeros_like(self._passed)
        self._began = now

    def estimate(self) -> tuple[Numbers, Numbers]:
        """[link]: people a second, and the standard deviation of the logarithm."""
        seen = np.flatnonzero(self._people > 0)
        measured = np.log(self._people[seen] / self._seconds[seen])
        weights = self._by_width[seen] / (_OWN_ERROR**2 + 1 / self._people[seen])
        precision = _SITE_ERROR**-2 + weights.sum()
        common = weights @ (measured - np.log(self._planned[seen])) / precision
        # A link passes at least what it has been seen to keep up.
        capacity = np.maximum(self._planned * np.exp(common * self._by_width), self._busiest)
        variance = _OWN_ERROR**2 + self._by_width / precision
        gain = variance[seen] / (variance[seen] + 1 / self._people[seen])
        capacity[seen] *= np.exp(gain * (measured - np.log(capacity[seen])))
        variance[seen] *= 1 - gain
        return capacity, np.sqrt(variance + _DAILY_ERROR**2) * self._can_queue
