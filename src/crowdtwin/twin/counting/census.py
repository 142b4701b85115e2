"""Who is where now, from every counter, level and head count."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict, Stored, matching, section, sections
from crowdtwin.ingest.times import HOUR, MINUTE, NEVER
from crowdtwin.twin.counting.balance import Balance
from crowdtwin.twin.counting.bias import Bias
from crowdtwin.twin.counting.drift import DriftGuard
from crowdtwin.twin.counting.graph import Graph
from crowdtwin.twin.counting.history import SLOT
from crowdtwin.twin.sensors.health import HealthMonitor
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import CountIncrement
from crowdtwin.twin.state.figures import Basis, Figures

BAND_DEVIATIONS = 1.28  # of a normal distribution, each side of an 80% band
_MAIN_DOOR = 0.25  # of a region's traffic; without such a door its count is not known
_OVERNIGHT = 12 * HOUR  # after so long an outage, those who were there have gone
_HEAD_COUNT_FRESH, _HEAD_COUNT_STANDS = 5 * MINUTE, HOUR  # that an operator's count is measured, and known
_TRAFFIC_KEPT = 0.9  # each day


class Census(Stored):
    ROWS: ClassVar = {"traffic": "traffic"}

    def __init__(self, site: Site, graph: Graph, memory: StateDict, health: HealthMonitor) -> None:
        self.ids, self._graph = graph.ways, graph
        self.health = health
        self._revision = -1  # of the health that `_figures` rests on
        self.bias = Bias(graph, section(memory, "bias"))
        self.balance = Balance(graph, self.bias, section(memory, "balance"))
        self.drift = DriftGuard(graph, self.balance, section(memory, "drift"))
        self._cumulative = np.isin(graph.doors, memory["cumulative.doors"] if memory else [])  # sends totals
        self.traffic = np.zeros(len(graph.ways))  # lately
        self.load_state(section(memory, "ways"))
        self._shut = np.zeros(len(graph.doors), bool)
        self._touches = np.abs(graph.sides)
        self._filtered = ~(graph.parts @ ~graph.has_doors).astype(bool)  # zones whose every part has doors
        # The people who may be there unseen, while a region has never been known to be empty.
        self._allowance = np.array([max((zone.capacity or 0) / 4, 10) for zone in site.zones])
        self._level = np.zeros(len(graph.zones))
        self.level_at = np.full(len(graph.zones), -NEVER)
        self._by_hand = np.zeros(len(graph.zones), bool)  # the level is an operator's head count
        self._figures, self._figures_hold = Figures.unknown(len(graph.zones)), range(0)
        if levels := section(memory, "levels"):
            here, there = matching(graph.zones, levels)
            self._level[here] = levels["count"][there]
            self.level_at[here] = levels["time"][there]
            self._by_hand[here] = levels["by_hand"][there]

    def state_dict(self) -> dict[str, NDArray[np.generic]]:
        parts = sections(
            ways=super().state_dict(),
            bias=self.bias.state_dict(),
            balance=self.balance.state_dict(),
            drift=self.drift.state_dict(),
            cumulative={"doors": np.array(self._graph.doors, str)[self._cumulative]},
            levels={
                "ids": np.array(self._graph.zones, str),
                "count": self._level.copy(),
                "time": self.level_at.copy(),
                "by_hand": self._by_hand.copy(),
            },
        )
        return dict(parts)

    @property
    def heard(self) -> NDArray[np.bool_]:
        return self.health.doors.heard

    @property
    def clocked(self) -> NDArray[np.bool_]:
        return self.health.doors.period > 0

    @property
    def lapses_at(self) -> NDArray[np.int64]:
        return self.health.doors.valid_until

    @property
    def suspect_doors(self) -> NDArray[np.bool_]:
        return self.health.doors.failed

    @property
    def suspect_zones(self) -> NDArray[np.bool_]:
        return self.health.zones.failed

    @property
    def _fresh_until(self) -> NDArray[np.int64]:
        return np.where(
            self._by_hand, self.level_at + _HEAD_COUNT_FRESH, self._if_told(self.health.zones.fresh_until)
        )

    @property
    def _known_until(self) -> NDArray[np.int64]:
        return np.where(
            self._by_hand, self.level_at + _HEAD_COUNT_STANDS, self._if_told(self.health.zones.valid_until)
        )

    def _if_told(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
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
        """Start again. No sensor is to blame for the time that the twin was down."""
        if now < stopped - SLOT:  # the clock was set back, so no remembered time means anything
            self.level_at[:] = -NEVER
            for times in (self.balance.fixed_at, self.balance.crossed_at, self.balance.overdrawn_at):
                times[:] = -NEVER
            self.drift.closed_at[:] = -NEVER
        self._figures_hold = range(0)
        if abs(now - stopped) > SLOT:
            for door in np.flatnonzero(self.heard & ~(self.clocked | self._cumulative)).tolist():
                self._lose_track(door, abs(now - stopped))

    def count_door(self, door: int, increment: CountIncrement) -> None:
        self._figures_hold = range(0)
        self._cumulative[door] = increment.cumulative
        if increment.outage and not self._shut[door]:
            self._lose_track(door, increment.outage)
        if any(increment.people):
            self.balance.cross(door, increment)
            self.traffic[2 * door : 2 * door + 2] += increment.people

    def count_zone(self, zone: int, time: int, count: float, *, by_hand: bool) -> None:
        """Take a sensor's level, or an operator's head count."""
        if time < self.level_at[zone]:
            return
        self._figures_hold = range(0)
        self._level[zone] = count
        self.level_at[zone] = time
        self._by_hand[zone] = by_hand
        if self._filtered[zone] and (by_hand or not self.suspect_zones[zone]):
            self.balance.fix(zone, time, count)
            inside = self._graph.parts[zone] > 0
            self.drift.vouched[inside], self.drift.lowest[inside] = self.balance.people[inside], 0

    def step(self, time: int, hour: int) -> None:
        """End a slot."""
        if not self.heard.any():
            return
        if self.suspect_doors.any():
            self.balance.opening[self._graph.zone_ways[:, ::2][:, self.suspect_doors].any(axis=1)] = np.nan
        if self.balance.people.any() or time % HOUR == 0:
            self._figures_hold = range(0)
            self.balance.gain_doubt = self.bias.doubt(self.balance.tally)
        self.drift.step(time, hour, self._counted(time), self.bias.gain)

    def age_a_day(self, now: int) -> None:
        self._figures_hold = range(0)
        self.bias.age_a_day()
        self.traffic[np.repeat((now <= self.lapses_at) & ~self.suspect_doors, 2)] *= _TRAFFIC_KEPT

    def close_doors(self, shut: NDArray[np.bool_]) -> None:
        self._shut, self._figures_hold = shut, range(0)

    def figures(self, now: int) -> Figures:
        """Worked out again only after a change, or when a sensor's word has aged."""
        if int(now) not in self._figures_hold or self._revision != self.health.revision:
            self._revision = self.health.revision
            ends = np.concatenate([self._fresh_until, self._known_until, self.lapses_at])
            ageing = ((self._fresh_until < now) & (now <= self._known_until)).any()
            last = now if ageing else int(ends.min(where=ends >= now, initial=NEVER))
            self._figures, self._figures_hold = self._work_out(now), range(now, last + 1)
        return self._figures

    def _work_out(self, now: int) -> Figures:
        """A zone is its own fresh level, or else the sum of its regions, or else its own older level."""
        parts, balance = self._graph.parts, self.balance
        fresh, gauged = now <= self._fresh_until, now <= self._known_until
        wander = (1 + self._level) * np.where(gauged & ~fresh, np.minimum((now - self.level_at) / SLOT, 6), 0)
        people, known, variance, hidden = self._level, gauged, parts @ wander, np.zeros(len(parts))
        if self.heard.any():
            counted = self._counted(now)
            fresh &= ~((parts > 0) & (balance.crossed_at > self.level_at[:, None])).any(axis=1)
            blind = self._touches @ (self.suspect_doors | self._lapsed(now)) > 0
            people, known = np.where(counted, balance.people.round(), people), known | counted
            variance = parts @ np.where(counted, blind * (people / 2) ** 2, wander)
            variance += balance.variance() * (parts @ counted > 0)
            unseen = self._allowance * (blind | (balance.fixed_at == -NEVER))
            hidden = parts @ (counted * (balance.written_off + unseen))
        summed = (parts @ ~known == 0) & ~fresh
        total = np.where(summed, parts @ people, self._level)
        error = BAND_DEVIATIONS * np.sqrt(np.where(summed, variance, wander))
        measured = (fresh | (parts @ ~fresh == 0)) & ~self.suspect_zones
        basis = (summed | gauged) * (Basis.INFERRED + measured)
        value, low, high = np.where(
            basis, [total, np.maximum(total - error, 0), total + error + summed * hidden], np.nan
        )
        return Figures(value, low, high, basis.astype(np.int8))

    def sound_zones(self, now: int) -> NDArray[np.bool_]:
        """[zone]: its inferred count is fit to learn from, as working counters keep it."""
        if not self.heard.any():
            return np.zeros(len(self._level), bool)
        sound = self._counted(now) & (self._touches @ self.suspect_doors == 0) | (now <= self._fresh_until)
        fit: NDArray[np.bool_] = (self._graph.parts @ ~sound == 0) & ~self.suspect_zones
        return fit

    def _lose_track(self, door: int, outage: int) -> None:
        """People may have passed a door uncounted."""
        balance, traffic = self.balance, self.traffic[::2] + self.traffic[1::2] + 1
        balance.opening[self._graph.zone_ways[:, 2 * door] != 0] = np.nan
        for region in np.flatnonzero(self._touches[:, door]):
            if traffic[door] <= _MAIN_DOOR * (self._touches[region] @ traffic):
                continue
            if outage >= _OVERNIGHT:
                balance.restart(int(region), self.drift.overnight[region], self.drift.overnight[region])
            balance.covariance[region, region] += (balance.people[region] / 2) ** 2 * min(outage / HOUR, 1)

    def _lapsed(self, now: int) -> NDArray[np.bool_]:
        return self.heard & (now > self.lapses_at) & ~self._shut

    def _counted(self, now: int) -> NDArray[np.bool_]:
        """[region]: its counters tell how it changes. A gate without a clock may just have nothing to say."""
        lapsed, traffic = self._lapsed(now), self.traffic[::2] + self.traffic[1::2] + 1
        lost = self._touches @ (traffic * (lapsed & self.clocked))
        working = self._touches @ (self.heard & ~lapsed) > 0
        counted: NDArray[np.bool_] = working & (lost <= _MAIN_DOOR * (self._touches @ traffic))
        return counted
