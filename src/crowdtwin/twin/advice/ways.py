"""The ways through a site as its doors stand: which lead in, and whether everyone has one out."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import inf

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.ingest.times import NEVER, microseconds
from crowdtwin.twin.forecast.flow.controls import BARRIER, Control, DoorControl
from crowdtwin.twin.forecast.flow.network import OUTSIDE, Network
from crowdtwin.twin.site.settings.levers import Direction, MeasureKind
from crowdtwin.twin.state.measures import ControlMeasure, Intervention


class Ways:
    """The graph of regions, in which the street is the last.

    Args:
        network: the flow model's.
        controls: the doors as they are, and the measures that have been taken, also those yet to start.
        berths: outer doors that do not lead to the street, such as a train's.
        now: the time from which the controls count.
    """

    def __init__(
        self, network: Network, controls: Iterable[Control], berths: Collection[str], now: int
    ) -> None:
        self._network = network
        self._links = links = network.links
        self._street = len(network.storage)
        self._source = np.where(links.source == OUTSIDE, self._street, links.source)
        self._target = np.where(links.target == OUTSIDE, self._street, links.target)
        timed = [(one, _span(one, now)) for one in controls if isinstance(one, DoorControl)]
        self._changes = sorted({now, *(time for _, span in timed for time in span if now < time < NEVER)})
        self._is_open = np.ones((len(self._changes), len(links.door)), bool)  # [from each change, link]
        for control, (start, end) in timed:
            during = slice(bisect_left(self._changes, start), bisect_left(self._changes, end))
            self._is_open[during, self.links_of(control.door, control.direction)] = control.rate > BARRIER
        is_outer = (links.source == OUTSIDE) | (links.target == OUTSIDE)
        self._is_walkable = ~is_outer | ~np.isin(links.door, ["", *berths])
        self._blocks: dict[tuple[int, tuple[Intervention, ...]], bool] = {}

    def links_of(self, door: str, direction: Direction) -> Indices:
        """None for a door that the network lacks."""
        if door not in self._links.by_door:
            return np.zeros(0, np.intp)
        inward, outward = self._links.ways(door)
        return {"in": inward, "out": outward, "both": self._links.by_door[door]}[direction]

    def blocks_a_way_out(self, measures: Sequence[ControlMeasure[int]]) -> bool:
        """Whether they hold or meter an exit, or ever leave anyone without a free way to the street."""
        kinds = [Intervention(kind=one.kind, at=one.at, direction=one.direction) for one in measures]
        for time in {*self._changes, *(time for one in measures for time in (one.start, one.end))}:
            in_force = tuple(
                kind for kind, one in zip(kinds, measures, strict=True) if one.start <= time < one.end
            )
            change = max(bisect_right(self._changes, time) - 1, 0)
            if in_force and (change, in_force) not in self._blocks:
                self._blocks[change, in_force] = self._blocks_a_way_out(in_force, self._is_open[change])
            if in_force and self._blocks[change, in_force]:
                return True
        return False

    def _blocks_a_way_out(self, measures: Iterable[Intervention], is_open: Mask) -> bool:
        is_free = is_open.copy()
        for measure in measures:
            if measure.kind in (MeasureKind.OPEN, MeasureKind.ONE_WAY):
                is_free[self.links_of(measure.at, "both")] = True
            for direction in measure.restricted:
                links = self.links_of(measure.at, direction)
                if measure.kind != MeasureKind.ONE_WAY and (self._target[links] == self._street).any():
                    return True
                is_free[links] = False
        before, after = (np.isfinite(self._steps_to([self._street], one)) for one in (is_open, is_free))
        return bool((before & ~after).any())

    def leading_to(self, zone: int, is_used: Mask) -> Iterator[tuple[tuple[str, ...], Direction]]:
        """The doors on the way from the street to a zone, nearest first. Those side by side come together."""
        usable = self._is_open[0] & self._is_walkable
        depth = dijkstra(self._graph(usable), indices=[self._street], unweighted=True, min_only=True)
        leads_in = usable & (depth[self._target] > depth[self._source])
        zones = self._network.zones
        steps = self._steps_to(zones[[zone]].indices, leads_in)[self._target]
        is_inside = np.append(zones[[zone]].toarray()[0] > 0, False)
        by_region = zones.tocsc()
        sides = [part.tobytes() for part in np.split(by_region.indices, by_region.indptr[1:-1])] + [b"street"]
        groups: dict[tuple[object, Direction], dict[str, None]] = defaultdict(dict)
        is_used = is_used | (self._source == self._street)  # people would go round to an unused entrance
        found = np.flatnonzero(leads_in & is_used & (steps < inf) & ~is_inside[self._source])
        for link in found[steps[found].argsort(kind="stable")].tolist():
            if door := self._links.door[link]:
                target = self._target[link]
                place = None if is_inside[target] else (sides[self._source[link]], sides[target])
                groups[place, "in" if self._links.inward[link] else "out"][door] = None
        return ((tuple(doors), direction) for (_, direction), doors in groups.items())

    def _steps_to(self, regions: Iterable[int], is_open: Mask) -> Numbers:
        """[region]: the fewest links to any of `regions`."""
        graph = self._graph(is_open & self._is_walkable).T
        return np.asarray(dijkstra(graph, indices=list(regions), unweighted=True, min_only=True))

    def _graph(self, is_open: Mask) -> csr_array:
        ends = self._source[is_open].astype(np.int32), self._target[is_open].astype(np.int32)
        return csr_array((np.ones(is_open.sum()), ends), shape=(self._street + 1,) * 2)


def _span(control: DoorControl, now: int) -> tuple[int, int]:
    end = control.start + control.duration
    return now + microseconds(control.start), now + microseconds(end) if end < inf else NEVER
