"""A bounded store of the trails' samples, and their neighbour index, which is rebuilt as they grow."""

import numpy as np

from crowdtwin.base.arrays import Indices, Records
from crowdtwin.detectors.records import end_to_end
from crowdtwin.sim.layout import Layout
from crowdtwin.twin.forecast.agents.neighbour_index import build_index, searchable
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, UNKNOWN
from crowdtwin.twin.forecast.flow.tracked.origins import Origins

# All chosen.
CAPACITY = 400_000  # samples: 89 hours of one person's walking

_MIN_CAPACITY = 50_000  # samples
_SURPLUS = 2  # times what can be searched, so that quiet spots keep some past beside the busy ones
_STALE_SHARE = 0.02  # of the samples, that may wait for the next index
_MAX_STRAY_SHARE = 0.4  # of the trails that end, beyond which the plan must lack a door
_PRIOR_EXITS = 20  # by the doors


class TrailLibrary:
    """New samples are buffered, and join `neighbours` when it is next rebuilt.

    On a site that `is_enclosed`, people come and go only by its doors. A trail that ends elsewhere was lost
    by the tracker, and is spliced to another like any unfinished one.
    """

    def __init__(self, layout: Layout, origins: Origins, stored: Records) -> None:
        self._layout = layout
        self._origins = origins
        self._fresh = [stored[:0].copy()]
        self._capacity = min(max(_SURPLUS * searchable(layout.floor.area), _MIN_CAPACITY), CAPACITY)
        self._finished: set[int] = set()
        self._resumed: set[int] = set()
        self.first_new = self._next_trail = int(stored["trail"].max(initial=NONE)) + 1
        self._reindex(stored)

    def new_trails(self, count: int) -> Indices:
        self._next_trail += count
        return np.arange(self._next_trail - count, self._next_trail)

    def add(self, samples: Records) -> None:
        self._fresh.append(samples)
        self._fresh_count += len(samples)

    def finish(self, trails: list[int]) -> None:
        """These trails have left the site."""
        self._finished.update(trails)

    def resume(self, trail: int, crossing: Records) -> None:
        """A trail goes on after all, and `crossing` replaces what was estimated of it out of sight."""
        self._finished.discard(trail)
        self._resumed.add(trail)
        self.add(crossing)

    def reindex_if_stale(self) -> None:
        if self._fresh_count > _STALE_SHARE * len(self.neighbours.samples):
            self._reindex(self.samples())

    def samples(self) -> Records:
        """All that is recorded, by trail and then by time. The oldest trails make room for the newest."""
        fresh = end_to_end(*self._fresh)
        fresh["x"], fresh["y"] = self._layout.onto_floor(fresh["x"].astype(float), fresh["y"].astype(float))
        both = end_to_end(self.neighbours.samples, fresh)
        for name, recorded in self._recorded.items():
            both[name][: len(recorded)] = recorded
        trails = both["trail"]
        estimated = np.flatnonzero(both["estimated"])
        kept = np.delete(np.arange(len(both)), estimated[np.isin(trails[estimated], list(self._resumed))])
        samples: Records = both.take(kept[trails[kept].argsort(kind="stable")[-self._capacity :]])
        if len(samples):
            finished = np.array(list(self._finished), np.int32)
            last = np.searchsorted(samples["trail"], finished, side="right") - 1
            last = last[samples["trail"][last] == finished]
            samples["onward"][last] = LEAVES
            samples["exit"][last] = self._origins.exits_at(samples["x"][last], samples["y"][last])
        return samples

    def _reindex(self, samples: Records) -> None:
        self._recorded = {
            name: samples[name].copy() for name in ("onward", "exit")
        }  # splicing overwrites some
        leaves = samples["onward"] == LEAVES
        is_stray = leaves & (samples["exit"] == NONE)
        is_rare = is_stray.sum() < _MAX_STRAY_SHARE * (leaves.sum() + _PRIOR_EXITS)
        self.is_enclosed = bool(self._origins.doors and is_rare)
        samples["onward"][is_stray & self.is_enclosed] = UNKNOWN
        self.neighbours = build_index(samples, self._layout.plane)
        self._fresh_count = 0
        del self._fresh[1:]
        self._finished.clear()
        self._resumed.clear()
