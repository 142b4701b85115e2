"""The occupancy estimator: each zone's count and band, from its filter, levels and sensor health.

A zone's count is its fresh level, or else its filter's count (see `occupancy_model`) or the sum of its
parts, or else its old level. A level of n people that is t slots old has the variance (1 + n) min(t, 6).
While doors with a share f of the traffic are silent or have failed, the band's margins grow in quadrature
by f times the zone's peak.
"""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Mask
from crowdtwin.base.state import StateDict, matching, section, sections
from crowdtwin.ingest.times import HOUR, MINUTE, NEVER
from crowdtwin.twin.estimation.zones.filter_bank import OVERNIGHT, FilterBank
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.history import SLOT
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import CountIncrement, Redating
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Basis, Figures

# All chosen.
_MAX_SILENT_SHARE = 0.25  # of a zone's traffic; while such a door is silent, the zone's count is unknown
_MAX_STUCK_SHARE = 0.5  # likewise, for a door that still reports but has stopped counting
_HEAD_COUNT_FRESH = 5 * MINUTE  # for which an operator's count stands as measured
_HEAD_COUNT_STANDS = HOUR  # and as known


class OccupancyEstimator:
    def __init__(self, site: Site, graph: ZoneGraph, memory: StateDict, health: HealthMonitor) -> None:
        self._graph = graph
        self.health = health
        self._revision = -1  # of the health that `_figures` rests on
        self.filters = FilterBank(graph, memory)
        self._cumulative = np.isin(graph.doors, memory["cumulative.doors"] if memory else [])  # sends totals
        self._shut = np.zeros(len(graph.doors), bool)
        # The people who may be there unseen, while a zone has never been empty or counted.
        self._allowance = np.array([max((zone.capacity or 0) / 4, 10) for zone in site.zones])
        self.level = np.zeros(len(graph.zones))
        self.level_at = np.full(len(graph.zones), -NEVER)
        self._by_hand = np.zeros(len(graph.zones), bool)  # the level is an operator's head count
        self._figures = Figures.unknown(len(graph.zones))
        self._cache_valid = range(0)
        if levels := section(memory, "levels"):
            here, there = matching(graph.zones, levels)
            self.level[here] = levels["count"][there]
            self.level_at[here] = levels["time"][there]
            self._by_hand[here] = levels["by_hand"][there]

    def state_dict(self) -> dict[str, NDArray[np.generic]]:
        parts = sections(
            cumulative={"doors": np.array(self._graph.doors, str)[self._cumulative]},
            levels={
                "ids": np.array(self._graph.zones, str),
                "count": self.level.copy(),
                "time": self.level_at.copy(),
                "by_hand": self._by_hand.copy(),
            },
        )
        return {**parts, **self.filters.state_dict()}

    @property
    def heard(self) -> Mask:
        return self.health.doors.heard

    @property
    def periodic(self) -> Mask:
        return self.health.doors.period > 0

    @property
    def lapses_at(self) -> NDArray[np.int64]:
        return self.health.doors.valid_until

    @property
    def failed_doors(self) -> Mask:
        return self.health.doors.failed

    @property
    def _fresh_until(self) -> NDArray[np.int64]:
        return np.where(
            self._by_hand, self.level_at + _HEAD_COUNT_FRESH, self._where_level(self.health.zones.fresh_until)
        )

    @property
    def _known_until(self) -> NDArray[np.int64]:
        return np.where(
            self._by_hand,
            self.level_at + _HEAD_COUNT_STANDS,
            self._where_level(self.health.zones.valid_until),
        )

    def _where_level(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.where(self.level_at > -NEVER, times, -NEVER)

    @property
    def last_known(self) -> int:
        """When nothing will be known any more, if nothing more is heard."""
        return int(max(self.lapses_at.max(initial=-NEVER), self._known_until.max(initial=-NEVER)))

    def next_lapse(self, now: int) -> int:
        """When a zone may next turn unknown, if nothing more is heard."""
        ends = np.concatenate([self._known_until, self.lapses_at])
        return int(ends.min(where=ends >= now, initial=NEVER - 1)) + 1

    def resume(self, stopped: int, now: int) -> None:
        """Start again. The time that the twin was down counts against no sensor."""
        if now < stopped - SLOT:  # the clock was set back, so no remembered time means anything
            self.level_at[:] = -NEVER
            self.filters.forget_times()
        self._cache_valid = range(0)
        if stopped > -NEVER and (down := abs(now - stopped)) > SLOT:
            # Totals catch up, and a periodic counter's gap shows in its next reports.
            lost = ~self._cumulative & ((self.heard & ~self.periodic) | (down >= OVERNIGHT))
            self.filters.add_outage(set(np.flatnonzero(lost).tolist()), down)

    def count_door(self, door: int, increment: CountIncrement) -> None:
        self._cache_valid = range(0)
        self._cumulative[door] = increment.cumulative
        if increment.outage and not self._shut[door]:
            self.filters.add_outage({door}, increment.outage)
        if any(increment.people):
            self.filters.cross(door, increment)

    def redate(self, door: int, redating: Redating) -> None:
        self._cache_valid = range(0)
        self.filters.redate(door, redating)

    def count_zone(self, zone: int, time: int, count: float, *, by_hand: bool) -> None:
        """Take a sensor's level, or an operator's head count."""
        if time < self.level_at[zone]:
            return
        self._cache_valid = range(0)
        self.level[zone] = count
        self.level_at[zone] = time
        self._by_hand[zone] = by_hand
        if by_hand or not self.health.zones.failed[zone]:
            self.filters.observe_count(zone, time, count)

    def step(self, time: int, hour: int) -> None:
        """End a slot."""
        if not self.heard.any():
            return
        stuck = self.failed_doors & (time <= self.lapses_at) & ~self._shut  # they report, but not who passes
        if stuck.any():
            self.filters.add_outage(set(np.flatnonzero(stuck).tolist()), SLOT)
        self.filters.step(hour, self._counted(time))
        self._cache_valid = range(0)

    def decay_traffic(self, now: int) -> None:
        self.filters.decay_traffic((now <= self.lapses_at) & ~self.failed_doors)
        self._cache_valid = range(0)

    def close_doors(self, shut: Mask) -> None:
        self._shut = shut
        self._cache_valid = range(0)

    def figures(self, now: int) -> Figures:
        """Each zone's count and band. They are cached until an input comes or a reading ages."""
        if int(now) not in self._cache_valid or self._revision != self.health.revision:
            self._revision = self.health.revision
            ends = np.concatenate([self._fresh_until, self._known_until, self.lapses_at])
            ageing = ((self._fresh_until < now) & (now <= self._known_until)).any()
            last = now if ageing else int(ends.min(where=ends >= now, initial=NEVER))
            self._figures = self._estimate(now)
            self._cache_valid = range(now, last + 1)
        return self._figures

    def _estimate(self, now: int) -> Figures:
        graph = self._graph
        filters = self.filters
        fresh = now <= self._fresh_until
        has_level = now <= self._known_until
        age = np.where(has_level & ~fresh, np.minimum((now - self.level_at) / SLOT, 6), 0)
        level_spread = BAND_DEVIATIONS * np.sqrt((1 + self.level) * age)
        people = self.level
        known = has_level
        spread = np.column_stack([level_spread, level_spread])
        unseen = np.zeros(len(people))
        if self.heard.any():
            occupancy = filters.filter
            counted = self._counted(now) & filters.by_zone(occupancy.located)
            fresh &= ~filters.crossed_since(self.level_at)
            people = np.where(counted, filters.people.round(), self.level * has_level)
            # A zone holds at least those who are in the zones within it.
            nested = graph.sparse_parts @ np.maximum(graph.to_regions @ people, 0)
            people = np.where(counted, nested, people)
            known = has_level | counted
            blind = filters.share((self.failed_doors & ~self._shut) | self._lapsed(now))
            missed = blind * np.maximum(filters.by_zone(occupancy.peak), people)
            spread[counted] = np.hypot(filters.by_zone(occupancy.spread()), missed[:, None])[counted]
            unseen = counted * self._allowance * ((blind > 0) | ~filters.by_zone(occupancy.anchored))
        terms = filters.terms
        summed = (terms @ ~known == 0) & ~fresh
        total = np.where(summed, terms @ people, self.level)
        below, above = np.where(summed, np.sqrt(terms @ spread**2).T, level_spread)
        measured = (fresh | (terms @ ~fresh == 0)) & ~self.health.zones.failed
        basis = (summed | has_level) * (Basis.INFERRED + measured)
        value, low, high = np.where(
            basis, [total, np.maximum(total - below, 0), total + above + summed * (terms @ unseen)], np.nan
        )
        return Figures(value, low, high, basis.astype(np.int8))

    def sound_zones(self, now: int) -> Mask:
        """[zone]: its inferred count is fit to learn from, as working counters keep it."""
        if not self.heard.any():
            return np.zeros(len(self.level), bool)
        filters = self.filters
        sound = self._counted(now) & (filters.share(self.failed_doors) == 0)
        sound &= ~filters.by_zone(filters.filter.undecided)
        sound |= now <= self._fresh_until
        fit: Mask = (self.filters.terms @ ~sound == 0) & ~self.health.zones.failed
        return fit

    def _lapsed(self, now: int) -> Mask:
        return self.heard & (now > self.lapses_at) & ~self._shut

    def _counted(self, now: int) -> Mask:
        """[zone]: its counters tell how it changes. One that reports only crossings may be silent."""
        lapsed = self._lapsed(now)
        counted = self.filters.share(self.heard & ~lapsed) > 0
        if (lapsed | self.failed_doors).any():
            counted &= self.filters.share(lapsed & self.periodic) <= _MAX_SILENT_SHARE
            counted &= self.filters.share(self.failed_doors & self.periodic & ~self._shut) <= _MAX_STUCK_SHARE
        return counted
