"""The zone layer."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.detectors.evidence import CountEvidence
from crowdtwin.ingest.times import HOUR, MINUTE, NEVER, SECOND, microseconds
from crowdtwin.twin.estimation.zones.filter_bank import CounterBias
from crowdtwin.twin.estimation.zones.graph import ZoneGraph, shut_doors
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY, CountHistory, slot_of
from crowdtwin.twin.estimation.zones.occupancy import OccupancyEstimator
from crowdtwin.twin.estimation.zones.surges import SurgeMonitor
from crowdtwin.twin.forecast.layer_forecast import LayerForecast
from crowdtwin.twin.forecast.zones.forecast import ZoneForecast
from crowdtwin.twin.forecast.zones.similar_days import SimilarDayRegression
from crowdtwin.twin.forecast.zones.visits import AttendanceModel, ScheduledVisits, Timetable
from crowdtwin.twin.sensors.health import HealthMonitor
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import CountIncrement, LevelMeasurement, Measurement, Redating
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.layer import ForecastTask
from crowdtwin.twin.state.situation import Mode, Situation

_REVIEW = MINUTE  # between comparisons with the usual, at the least
_WATCH_ON = HOUR  # after counts were last high, so that an alert can close with no more input
_HELD_BACK = 2 * MINUTE  # without the twin, after which what senders kept for it would pass for a surge
_TRACKED_FOR = MINUTE  # that the agent layer's last figures stand


class ZoneLayer:
    """Time passes in slots, which are ended when input or `tick` next comes, so an empty night is free."""

    def __init__(self, site: Site, memory: StateDict, health: HealthMonitor) -> None:
        self._health = health
        self._graph = graph = ZoneGraph(site)
        self._census = OccupancyEstimator(site, graph, memory, health)
        series = (*(f"zone {zone}" for zone in graph.zones), *graph.ways)
        self._history = CountHistory(series, site.timezone, section(memory, "history"))
        self._rhythm = SimilarDayRegression(graph.zones, section(memory, "rhythm"))
        self._attendance = AttendanceModel(site.timezone, section(memory, "attendance"))
        self._surges = SurgeMonitor(graph, self._census, self._history)
        self._zones, self._ways = slice(len(graph.zones)), slice(len(graph.zones), None)
        self._situation, self._timetable = Situation(), Timetable(graph, ())
        self._open_ways, self._mode_since = graph.open_ways({}), -NEVER
        self._tracked, self._tracked_at = Figures.unknown(len(graph.zones)), -NEVER
        self._overrides = np.zeros(len(graph.zones), bool)
        self._now = int(memory.get("time", -NEVER))
        self._closed: int | None = None  # the last slot that has ended; None until the first input
        self._evidence, self._reviewed_at, self._unreviewed = CountEvidence(), -NEVER, False
        self._high_at, self.next_due = -NEVER, NEVER

    def observe(self, observation: Measurement) -> None:
        if isinstance(observation, CountIncrement):
            self._wake(observation.received)
            self._count_door(observation)
        elif isinstance(observation, Redating):
            self._wake(observation.received)
            self._census.redate(self._graph.door_index[observation.was.door], observation)
        elif isinstance(observation, LevelMeasurement):
            self._wake(observation.received)
            self._count_zone(observation)

    def head_count(self, now: int, zone: str, count: float) -> None:
        """Take an operator's true count."""
        self._wake(now)
        self._census.count_zone(self._graph.zone_index[zone], now, count, by_hand=True)

    def follow(self, now: int, tracked: Figures, overrides: NDArray[np.bool_]) -> None:
        """Take the fused occupancy where it `overrides` this layer's, for rhythms and long forecasts."""
        due = now >= self._reviewed_at + _REVIEW
        if due:
            self._wake(now)
        elif self._closed is not None and now > (self._closed + 1) * SLOT:
            self.catch_up(now - 1)
        self._tracked, self._tracked_at = tracked.where(overrides, Figures.unknown(1)), now
        self._overrides = overrides
        if due:
            self.tick(now)

    def inform(self, now: int, situation: Situation) -> None:
        self._wake(now)
        if situation.mode is not self._situation.mode:
            self._mode_since = now
        self._situation, self._timetable = situation, self._timetable_of(situation)
        self._open_ways = self._graph.open_ways(situation.doors)
        self._census.close_doors(shut_doors(self._open_ways))
        self._reviewed_at = -NEVER

    def tick(self, now: int) -> None:
        self.catch_up(now)
        excesses, watched = self._evidence.excesses, self._evidence.watched
        if now >= self._reviewed_at + _REVIEW:
            told = self._situation, self._timetable, self._open_ways
            excesses, watched = self._surges.review(now, self._present(now), *told)
            self._reviewed_at, self._unreviewed = now, False
        evidence = CountEvidence(
            excesses=excesses,
            watched=watched,
            learning=not self._surges.usual.is_known,
        )
        self._evidence = self._evidence if evidence == self._evidence else evidence
        self._high_at = now if excesses else self._high_at
        changing = now < self._high_at + _WATCH_ON or (
            self._census.balance.filter.people.any() and now < self._census.last_known
        )
        self.next_due = min(
            self._census.next_lapse(now),
            slot_of(now + 1) * SLOT if changing else NEVER,
            self._reviewed_at + _REVIEW if self._unreviewed and watched else NEVER,
        )

    def occupancy(self, now: int) -> Figures:
        return self._census.figures(now)

    def evidence(self, now: int) -> CountEvidence:
        return self._evidence

    def biases(self) -> dict[str, CounterBias]:
        """What has been learned of each door's counter, for those that have reported."""
        gains = self._census.balance.gain.reshape(-1, 2).round(3).tolist()
        return {
            door: CounterBias(entered=entered, left=left)
            for door, (entered, left), heard in zip(self._graph.doors, gains, self._census.heard, strict=True)
            if heard
        }

    def passed(self, now: int) -> dict[str, tuple[float, float]]:
        """People counted in and out in the last hour's slots, at each door that has reported."""
        end = self._history.column(slot_of(now)) + 1
        recent = self._history.counts[self._ways, max(end - HOUR // SLOT, 0) : max(end, 0)]
        people = np.nansum(recent, axis=1).reshape(-1, 2).tolist()
        doors = zip(self._graph.doors, people, self._census.heard, strict=True)
        return {door: (entered, left) for door, (entered, left), heard in doors if heard}

    def forecast_task(self, now: int, situation: Situation, horizons: tuple[float, ...]) -> ForecastTask:
        """`situation` is the real one, or an edited one for a what-if."""
        census, present = self._census, self._present(now)
        reporting = census.heard & (now <= census.lapses_at) & ~census.suspect_doors
        if now == -NEVER or not (present.basis.any() or reporting.any()):
            unknown = LayerForecast(occupancy=Figures.unknown(len(horizons), len(self._graph.zones)))
            return lambda threads: unknown
        timetable, open_ways = self._timetable_of(situation), self._graph.open_ways(situation.doors)
        last, doors = now + microseconds(horizons[-1]), self._health.doors
        reported = np.array([doors.first - doors.period, np.where(doors.period, doors.last, now)], float)
        return ZoneForecast(
            graph=self._graph,
            history=self._history.frozen(),
            rhythm=self._rhythm.frozen(),
            now=now,
            closed=now // SLOT if self._closed is None else self._closed,
            seconds=np.array(horizons),
            present=present,
            visits=timetable.visits(now, last, census, self._attendance, open_ways),
            holidays=timetable.holidays,
            mode=situation.mode,
            mode_for=(now - self._mode_since) / SECOND if situation.mode is self._situation.mode else 0.0,
            open_ways=open_ways,
            stay=census.balance.stay,
            traffic=census.balance.traffic.copy(),
            reporting=np.repeat(reporting, 2),
            reported=np.repeat(reported, 2, axis=1),
        )

    def state_dict(self) -> StateDict:
        learned = sections(
            history=self._history.state_dict(),
            rhythm=self._rhythm.state_dict(),
            attendance=self._attendance.state_dict(),
        )
        return {"time": np.array(self._now), **self._census.state_dict(), **learned}

    def adopt(self, past: "ZoneLayer") -> None:
        """Take what another layer of this site has learned, but nothing of who was there."""
        self._history.adopt(past._history)
        self._rhythm.adopt(past._rhythm)
        self._attendance.adopt(past._attendance)
        self._census.balance.filter.adopt(past._census.balance.filter)

    def _timetable_of(self, situation: Situation) -> Timetable:
        same = situation.schedule is self._timetable.entries
        return self._timetable if same else Timetable(self._graph, situation.schedule)

    def _present(self, now: int) -> Figures:
        counted, tracked = self._census.figures(now), self._tracked
        if now > self._tracked_at + _TRACKED_FOR:
            return counted
        return tracked.where(self._overrides, counted)

    def _count_door(self, increment: CountIncrement) -> None:
        door = self._graph.door_index[increment.door]
        self._census.count_door(door, increment)
        ways = slice(self._ways.start + 2 * door, self._ways.start + 2 * door + 2)
        slots = self._history.spread(ways, increment.start, increment.end, increment.people)
        if increment.backlog or self._census.suspect_doors[door]:
            self._history.planned[ways, slots] = np.nan

    def _count_zone(self, level: LevelMeasurement) -> None:
        zone = self._graph.zone_index[level.zone]
        time = level.time
        count = level.count
        previous = int(self._census.level_at[zone])
        self._census.count_zone(zone, time, count, by_hand=False)
        slot = round(time / SLOT)
        # A slot that has ended takes the reading nearest to its end, also one that comes after.
        column = self._history.column(slot)
        if self._closed is not None and slot <= self._closed and column >= 0:
            nearer = abs(time - slot * SLOT) < abs(previous - slot * SLOT) and time > previous
            if nearer or np.isnan(self._history.counts[zone, column]):
                self._history.counts[zone, column] = count

    def _wake(self, now: int) -> None:
        """Get ready for input at `now`, which belongs to any slot that ends then."""
        self.catch_up(now - 1)
        self._now, self._unreviewed, self.next_due = now, True, min(self.next_due, now)

    def catch_up(self, now: int) -> None:
        """End the slots up to `now`. Call it before the health monitor hears or judges anything later."""
        last = now // SLOT
        if self._closed is None:
            self._census.resume(self._now, now)
            self._health.note_gains(self._census.balance.gain.reshape(-1, 2))
            self._closed = last
            if self._now > -NEVER and now - self._now > _HELD_BACK and self._census.heard.any():
                self._expect_backlog(now)
        while self._closed < last:
            if self._closed * SLOT > max(self._census.last_known, self._tracked_at + _TRACKED_FOR):
                self._closed = last
            else:
                self._closed += 1
                self._end_slot(self._closed)
        self._history.reach(last + 1)
        self._now = now

    def _expect_backlog(self, now: int) -> None:
        """Crossings without a time of their own now arrive in a lump, which is neither usual nor a surge."""
        history, gates = self._history, np.repeat(~self._census.clocked, 2)
        arriving = slice(history.reach(now // SLOT + 1), history.column(slot_of(now + _HELD_BACK)) + 1)
        history.planned[self._ways][gates, arriving] = np.nan

    def _end_slot(self, slot: int) -> None:
        census, history, time, mode = self._census, self._history, slot * SLOT, self._situation.mode
        column = history.reach(slot)
        if self._timetable.holidays:
            history.mark_holidays(column - 1, self._timetable.holidays)
        in_use = self._open_ways & (mode is not Mode.CLOSED and not self._timetable.is_holiday(time))
        census.step(time, history.local_hour(column))
        self._record(time, column)
        if census.heard.any():
            self._health.check_counters(
                time,
                SLOT,
                usual=self._surges.usual.in_slot(slot)[self._ways].reshape(-1, 2),
                in_use=(in_use & (mode is Mode.NORMAL)).reshape(-1, 2),
                resting=shut_doors(in_use),
                gain=census.balance.gain.reshape(-1, 2),
            )
        self._timetable.learn(slot, history, census, self._attendance)
        self._rhythm.study(history, slot)
        if slot % SLOTS_A_DAY == 0:
            census.age_a_day(time)

    def _record(self, time: int, column: int) -> None:
        """Write down a slot that has ended."""
        census, present = self._census, self._present(time)
        counts, planned = self._history.counts[:, column], self._history.planned[:, column]
        tracked = self._tracked.basis.astype(bool) & (time <= self._tracked_at + _TRACKED_FOR)
        trusted = (present.basis == Basis.MEASURED) | tracked | census.sound_zones(time)
        counts[self._zones] = np.where(trusted, present.value, np.nan)
        # A gate without a clock has said, by saying nothing, that nobody came.
        quiet = np.repeat(census.heard & ~census.clocked & (time <= census.lapses_at), 2)
        counts[self._ways][quiet] = np.fmax(counts[self._ways][quiet], 0)
        if visits := self._timetable.visits(time, time, census, self._attendance, self._open_ways):
            self._record_planned(visits, time, column)
        if self._situation.mode is not Mode.NORMAL or self._mode_since > time - SLOT:
            planned[:] = np.nan
        unusual: NDArray[np.bool_] = np.repeat(census.suspect_doors, 2) | ~self._open_ways
        planned[self._ways][unusual] = np.nan

    def _record_planned(self, visits: ScheduledVisits, time: int, column: int) -> None:
        history, zones = self._history, self._zones
        people, before = (
            history.counts[zones, column].astype(float),
            history.background(zones, np.array([column - 1]))[:, 0],
        )
        history.planned[zones, column] = np.nan_to_num(people - visits.background(time, people, before))
        history.planned[self._ways, column] += np.diff(visits.passed(np.array([time - SLOT, time], float)))[
            :, 0
        ]
