"""The engine, which `replay`, `serve` and `demo` all drive."""

import heapq
from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from crowdtwin.ingest.observations import Observation, Rejection
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.alerts.book import AlertBook
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.counting.layer import ZoneLayer
from crowdtwin.twin.engine.forecast import Forecast, ForecastJob
from crowdtwin.twin.engine.screening import screen
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.engine.sources import Sources
from crowdtwin.twin.engine.watch import Watch
from crowdtwin.twin.forecasting.forecaster import Forecaster
from crowdtwin.twin.settings.forecast import check_horizons
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.layer import Layer
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.situation import Action, HeadCount, Schedule, SetDoor, SetMode, Situation
from crowdtwin.twin.tracking.layer import AgentLayer

Input = Observation | Action | Rejection | Forecast


class Engine:
    """One site's twin. One thread owns it; it has no clock, does no I/O, never waits and never rewinds.

    Submit inputs, then call `advance(now)`, also when nothing has arrived. Times are microseconds since
    the epoch. The state depends on the inputs and their times alone, not on how often it is advanced.
    """

    def __init__(self, site: Site, memory: Memory | None = None) -> None:
        memory = memory or Memory()
        self.site, self.now = site, -NEVER
        self._queue: list[tuple[int, int, Observation | Action]] = []
        self._order = count()
        self._zones = ZoneLayer(site, memory.section("zones"))
        self._agents = AgentLayer(site.space, memory.section("agents")) if site.space else None
        self._forecaster = Forecaster(site.space, memory.section("habits")) if site.space else None
        self._layers: list[Layer] = [self._agents, self._zones] if self._agents else [self._zones]
        self._watch, self._alerts = Watch(site, memory), AlertBook(site, memory.section("alerts"))
        self._sources, self._situation = Sources(), Situation()
        self._forecast: Forecast | None = None
        self._score = 0.0

    def submit(self, item: Input) -> None:
        """Queue an observation or action for the time it was received; note a rejection or a forecast."""
        if isinstance(item, Rejection):
            self._sources.rejected(item)
        elif isinstance(item, Forecast):
            self._forecast = item
        else:
            heapq.heappush(self._queue, (item.received, next(self._order), item))

    @property
    def next_due(self) -> int:
        """The next time at which the state would change with no more input; NEVER while idle."""
        return min(self._queue[0][0] if self._queue else NEVER, *(layer.next_due for layer in self._layers))

    def advance(self, now: int) -> list[AlertEvent]:
        """Do all that is due up to and including `now`, and return the alert events that it gave."""
        events: list[AlertEvent] = []
        while (due := self.next_due) <= now:
            self.now = max(self.now, due)
            while self._queue and self._queue[0][0] <= self.now:
                self._take(heapq.heappop(self._queue)[2])
            events += self._tick()
        self.now = max(self.now, now)
        return events

    def snapshot(self) -> Snapshot:
        return Snapshot(
            time=self.now,
            zones=self.site.zone_ids,
            occupancy=self._occupancy(),
            people=self._agents.people(self.now) if self._agents else None,
            forecast=self._forecast,
            score=self._score,
            alerts=self._alerts.open,
            sources=self._sources.health(),
            situation=self._situation,
        )

    def forecast_job(self, horizons: Iterable[float] | None = None, *, paths: bool = False) -> ForecastJob:
        """Freeze what a forecast needs. `horizons` are seconds ahead; by default the site's."""
        ahead = tuple(sorted(set(map(float, horizons or self.site.horizons))))
        check_horizons(ahead)
        ensemble = None
        if self._agents and self._forecaster:
            ensemble = self._forecaster.foresight(
                self._agents.people(self.now), self._situation, ahead, paths
            )
        rhythms = self._zones.foresight(self.now, self._situation, ahead)
        return ForecastJob(
            time=self.now, horizons=ahead, zones=self.site.zone_ids, rhythms=rhythms, ensemble=ensemble
        )

    def memory(self) -> Memory:
        """What a later `Engine(site, memory)` starts from, also when the site has changed."""
        parts = {
            "zones": self._zones,
            "agents": self._agents,
            "habits": self._forecaster,
            "alerts": self._alerts,
        }
        return Memory(
            {name: part.remember() for name, part in parts.items() if part} | self._watch.remember()
        )

    def _take(self, item: Observation | Action) -> None:
        if isinstance(item, Action):
            self._act(item)
            return
        screened = screen(self.site, item)
        for rejection in screened.rejections:
            self._sources.rejected(rejection)
        for observation in screened.observations:
            self._sources.heard(observation)
            for layer in self._layers:
                layer.observe(observation)

    def _act(self, action: Action) -> None:
        told = self._situation
        match action:
            case HeadCount():
                self._zones.head_count(self.now, action.zone, action.count)
            case SetMode():
                told = replace(told, mode=action.mode)
            case SetDoor():
                told = replace(
                    told, doors={**told.doors, action.door: action.state}, doors_changed_at=self.now
                )
            case Schedule():
                entries = {entry.id: entry for entry in (*told.schedule, *action.entries)}
                kept = [entry for entry in entries.values() if entry.id not in action.cancel]
                told = replace(told, schedule=tuple(sorted(kept, key=lambda entry: entry.start)))
        if told is not self._situation:
            self._situation = told
            for layer in self._layers:
                layer.inform(self.now, told)

    def _tick(self) -> list[AlertEvent]:
        due = [layer for layer in self._layers if layer.next_due <= self.now]
        if not due:
            return []
        for layer in due:
            layer.tick(self.now)
        people = self._agents.people(self.now) if self._agents else None
        if people and self._forecaster and self._agents and self._agents in due:
            self._forecaster.learn(people, self._situation)
            self._zones.follow(self.now, self._agents.occupancy(self.now))
        assessment = self._watch.assess(
            self.now, people, self._occupancy(), self._zones.evidence(self.now), self._situation
        )
        self._score = assessment.score
        return self._alerts.review(self.now, assessment.findings)

    def _occupancy(self) -> Figures:
        counted = self._zones.occupancy(self.now)
        if self._agents is None:
            return counted
        tracked = self._agents.occupancy(self.now)
        return tracked.where(tracked.basis >= counted.basis, counted)
