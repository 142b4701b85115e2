"""The zone layer: each zone's occupancy from counts, the history of all counts, and surges above it."""

from collections.abc import Callable

import numpy as np

from crowdtwin.base.arrays import Mask
from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.detectors.evidence import CountEvidence
from crowdtwin.ingest.times import HOUR, MINUTE, NEVER, SECOND
from crowdtwin.twin.estimation.zones.filter_bank import CounterBias
from crowdtwin.twin.estimation.zones.graph import ZoneGraph, shut_doors
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY, CountHistory, slot_of
from crowdtwin.twin.estimation.zones.occupancy import OccupancyEstimator
from crowdtwin.twin.estimation.zones.recent import RecentCounts
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex, mark_days, mark_past_days
from crowdtwin.twin.estimation.zones.slot_counts import record_increments, record_levels, record_slot
from crowdtwin.twin.estimation.zones.surges import SurgeMonitor
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import Increments, Levels, Measurement, Redating
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.situation import Mode, Situation

# All chosen.
_REVIEW_INTERVAL = MINUTE  # between comparisons with the baseline, at the least
_SURGE_FOLLOW_UP = HOUR  # of ticks after counts were last high, so that an alert can close with no input
_BACKLOG_AFTER = 2 * MINUTE  # of downtime, after which what senders queued would look like a surge
# Each input brings a tick at once. In a flood they share one, so the ticks' rate has a token bucket.
_TICK_INTERVAL = SECOND // 100
_TICK_BURST = 100
_TRACKED_FOR = MINUTE  # that the agent layer's last figures stand


class ZoneLayer:
    """Time passes in slots, which are ended when input or `tick` next comes, so an empty night is free."""

    def __init__(self, site: Site, memory: StateDict, health: HealthMonitor) -> None:
        self.graph = graph = ZoneGraph(site)
        self.estimator = OccupancyEstimator(site, graph, memory, health)
        series = (*(f"zone {zone}" for zone in graph.zones), *graph.ways)
        self.history = CountHistory(series, site.timezone, section(memory, "history"))
        self.recent = RecentCounts.of(len(series))
        self.zone_rows = slice(len(graph.zones))  # of the history
        self.way_rows = slice(len(graph.zones), None)
        self.situation = Situation()
        self.mode_since = -NEVER
        self.schedule = ScheduleIndex(site, graph, ())
        self.open_ways = graph.open_ways({})
        self.last_slot: int | None = None  # that has ended; None until the first input
        self.slot_listeners: list[Callable[[int], None]] = []  # called with each slot once it is recorded
        self.next_due = NEVER
        self._health = health
        self._surges = SurgeMonitor(graph, health, self.history)
        self._tracked = Figures.unknown(len(graph.zones))
        self._tracked_at = -NEVER
        self._overrides = np.zeros(len(graph.zones), bool)
        self._now = int(memory.get("time", -NEVER))
        self._evidence = CountEvidence()
        self._reviewed_at = -NEVER
        self._unreviewed = False
        self._high_at = -NEVER
        self._may_tick_at = -NEVER

    def observe(self, observation: Measurement) -> None:
        if isinstance(observation, Increments):
            self._begin_input(observation.received)
            self._count_doors(observation)
        elif isinstance(observation, Redating):
            self._begin_input(observation.received)
            self.estimator.redate(self.graph.door_index[observation.was.door], observation)
        elif isinstance(observation, Levels):
            self._begin_input(observation.received)
            self._count_zones(observation)

    def head_count(self, now: int, zone: str, count: float) -> None:
        """Take an operator's true count."""
        self._begin_input(now)
        self.estimator.head_count(self.graph.zone_index[zone], now, float(count))

    def follow(self, now: int, tracked: Figures, overrides: Mask) -> None:
        """Take the fused occupancy where it `overrides` this layer's, for the history and long forecasts."""
        due = now >= self._reviewed_at + _REVIEW_INTERVAL
        if due:
            self._begin_input(now)
        elif self.last_slot is not None and now > (self.last_slot + 1) * SLOT:
            self.catch_up(now - 1)
        self._tracked = tracked.where(overrides, Figures.unknown(1))
        self._tracked_at = now
        self._overrides = overrides
        if due:
            self.tick(now)

    def inform(self, now: int, situation: Situation) -> None:
        self._begin_input(now)
        if situation.mode is not self.situation.mode:
            self.mode_since = now
        self.situation = situation
        self.schedule = self.schedule.updated(situation.schedule)
        self.open_ways = self.graph.open_ways(situation.doors)
        self.estimator.close_doors(shut_doors(self.open_ways))
        self._surges.close_ways(~self.open_ways)
        self._reviewed_at = -NEVER

    def tick(self, now: int) -> None:
        self.catch_up(now)
        self._may_tick_at = (
            min(max(self._may_tick_at, now - _TICK_BURST * _TICK_INTERVAL), now) + _TICK_INTERVAL
        )
        excesses = self._evidence.excesses
        watched = self._evidence.watched
        if now >= self._reviewed_at + _REVIEW_INTERVAL:
            excesses, watched = self._surges.review(now, self.present(now), self.situation, self.schedule)
            self._reviewed_at = now
            self._unreviewed = False
        evidence = CountEvidence(
            excesses=excesses,
            watched=watched,
            learning=not self._surges.baseline.is_known,
        )
        self._evidence = self._evidence if evidence == self._evidence else evidence
        self._high_at = now if excesses else self._high_at
        next_lapse, last_known = self.estimator.lapses(now)
        changing = now < self._high_at + _SURGE_FOLLOW_UP or (
            now < last_known and np.count_nonzero(self.estimator.filters.filter.people)
        )
        self.next_due = min(
            next_lapse,
            slot_of(now + 1) * SLOT if changing else NEVER,
            self._reviewed_at + _REVIEW_INTERVAL if self._unreviewed and watched else NEVER,
        )

    def occupancy(self, now: int) -> Figures:
        return self.estimator.figures(now)

    def evidence(self, now: int) -> CountEvidence:
        return self._evidence

    def biases(self) -> dict[str, CounterBias]:
        """What has been learned of each door's counter, for those that have reported."""
        gains = self.estimator.filters.gain.round(3).tolist()
        return {
            door: CounterBias(entered=entered, left=left)
            for door, (entered, left), heard in zip(
                self.graph.doors, gains, self.estimator.heard, strict=True
            )
            if heard
        }

    def passed(self, now: int) -> dict[str, tuple[float, float]]:
        """People counted in and out in the last hour's slots, at each door that has reported."""
        end = self.history.column(slot_of(now)) + 1
        recent = self.history.counts[self.way_rows, max(end - HOUR // SLOT, 0) : max(end, 0)]
        people = np.nansum(recent, axis=1).reshape(-1, 2).tolist()
        doors = zip(self.graph.doors, people, self.estimator.heard, strict=True)
        return {door: (entered, left) for door, (entered, left), heard in doors if heard}

    def present(self, now: int) -> Figures:
        """Each zone's count: the fused one where that overrides this layer's own."""
        counted = self.estimator.figures(now)
        if now > self._tracked_at + _TRACKED_FOR:
            return counted
        return self._tracked.where(self._overrides, counted)

    def tracked_zones(self, now: int) -> Mask:
        """[zone]: its count comes from tracks."""
        return self._overrides & (now <= self._tracked_at + _TRACKED_FOR)

    def was_normal_since(self, time: int) -> bool:
        """Whether the site has been in its normal mode throughout."""
        return self.situation.mode is Mode.NORMAL and self.mode_since <= time

    def state_dict(self) -> StateDict:
        history = sections(history=self.history.state_dict())
        return {"time": np.array(self._now), **self.estimator.state_dict(), **history}

    def adopt(self, past: "ZoneLayer") -> None:
        """Take what another layer of this site has learned, but nothing of who was there."""
        self.history.adopt(past.history)
        self.estimator.filters.filter.adopt(past.estimator.filters.filter)

    def _count_doors(self, increments: Increments) -> None:
        history = self.history
        rows = increments.rows
        self.estimator.count_doors(increments)
        history.make_writable(rows["start"])
        health = self._health.doors.table
        record_increments(history.counts, history.planned, history.column(0), self.recent, health, rows)

    def _count_zones(self, levels: Levels) -> None:
        history = self.history
        rows = levels.rows
        history.make_writable(rows["time"])
        is_new = np.empty(len(rows), bool)
        assert self.last_slot is not None
        record_levels(
            history.counts, history.column(0), self.last_slot, self.recent, self.estimator.zones, rows, is_new
        )
        self.estimator.count_zones(rows, is_new)

    def _begin_input(self, now: int) -> None:
        """Get ready for input at `now`, which belongs to any slot that ends then."""
        self.catch_up(now - 1)
        self._now = now
        self._unreviewed = True
        self.next_due = min(self.next_due, max(now, self._may_tick_at))

    def catch_up(self, now: int) -> None:
        """End the slots up to `now`. Call it before the health monitor hears or judges anything later."""
        last = now // SLOT
        if self.last_slot is None:
            self.estimator.resume(self._now, now)
            self._health.check_gains(self.estimator.filters.gain)
            self.last_slot = last
            if not self.schedule.calendar.is_blank:
                self.history.reach(last + 1)
                mark_past_days(self.history, self.schedule.calendar)
            if self._now > -NEVER and now - self._now > _BACKLOG_AFTER and self.estimator.heard.any():
                self._expect_backlog(now)
        while self.last_slot < last:
            if self.last_slot * SLOT > max(self.estimator.lapses(now)[1], self._tracked_at + _TRACKED_FOR):
                self.last_slot = last
            else:
                self.last_slot += 1
                self._end_slot(self.last_slot)
        self.history.reach(last + 1)
        self._now = now

    def _expect_backlog(self, now: int) -> None:
        """Queued crossings without timestamps now arrive at once: neither learn from them nor alert."""
        history = self.history
        gates = np.repeat(~self.estimator.periodic, 2)
        arriving = slice(history.reach(now // SLOT + 1), history.column(slot_of(now + _BACKLOG_AFTER)) + 1)
        history.planned[self.way_rows][gates, arriving] = np.nan

    def _end_slot(self, slot: int) -> None:
        estimator = self.estimator
        history = self.history
        time = slot * SLOT
        mode = self.situation.mode
        column = history.reach(slot)
        has_counters = np.count_nonzero(estimator.heard) > 0
        if has_counters:
            estimator.step(time, history.local_hour(column))
        self._record(time, column)
        in_use = self.open_ways
        if not self.schedule.calendar.is_blank:
            in_use = in_use & ~self._apply_calendar(time, column)
        if mode is Mode.CLOSED or self.schedule.is_holiday(time):
            in_use = np.zeros_like(in_use)
        if has_counters:
            usual = self._surges.baseline.of_ways(slot)
            self._health.check_counters(time, SLOT, usual, in_use, is_normal=mode is Mode.NORMAL)
            self._health.check_gains(estimator.filters.gain)
        for listener in self.slot_listeners:
            listener(slot)
        if slot % SLOTS_A_DAY == 0:
            estimator.decay_traffic(time)

    def _apply_calendar(self, time: int, column: int) -> Mask:
        """Mark an ended slot's kind of day, and keep closures from being learned. Returns their ways."""
        calendar = self.schedule.calendar
        mark_days(self.history, slice(column, column + 1), calendar)
        zones = calendar.closures([time - 1])[:, 0]
        ways = np.append(zones, False)[[self.graph.source, self.graph.target]].any(axis=0)
        self.history.planned[np.append(zones, ways), column] = np.nan
        return np.asarray(ways)

    def _record(self, time: int, column: int) -> None:
        """Write an ended slot into the history, and mark the counts that are not to be learned from."""
        history = self.history
        present = self.present(time)
        trusted = (present.basis == Basis.MEASURED.value) | self.estimator.sound_zones(time)
        if time <= self._tracked_at + _TRACKED_FOR:
            trusted |= self._tracked.basis.astype(bool)
        health = self._health.doors.table
        record_slot(
            history.counts, history.planned, column, time, present.value, trusted, health, self.open_ways
        )
        if not self.was_normal_since(time - SLOT):
            history.planned[:, column] = np.nan
