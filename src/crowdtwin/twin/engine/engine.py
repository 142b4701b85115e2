"""The engine, which `replay`, `serve` and `demo` all drive."""

import heapq
from collections.abc import Iterable
from itertools import count

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.records import packed, unpacked
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Observation, Rejection
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.advice.advisor import Advisor
from crowdtwin.twin.advice.job import (
    AGENT_HORIZONS,
    COUNTED_LOOK_AHEAD,
    TRACKED_LOOK_AHEAD,
    AdviceJob,
    AdviceResult,
)
from crowdtwin.twin.alerts.actions import AlertAction
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.alerts.manager import AlertManager
from crowdtwin.twin.alerts.reviews import ReviewRecorder
from crowdtwin.twin.engine.actions import apply_action, check_action, restrict_to_site
from crowdtwin.twin.engine.detector_runner import DetectorRunner
from crowdtwin.twin.engine.layers import Layers
from crowdtwin.twin.engine.rule_runner import RuleRunner
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.estimation.usage.log import CountLog
from crowdtwin.twin.estimation.usage.meter import UsageMeter
from crowdtwin.twin.estimation.zones.history import slot_of
from crowdtwin.twin.forecast.job import AGENT_REACH, FLOW_REACH, ForecastJob
from crowdtwin.twin.forecast.presence import PastAndSchedule
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.forecast.verification import Verification
from crowdtwin.twin.forecast.what_if import WHAT_IF_HORIZONS, WhatIf, WhatIfJob, with_escape_routes
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.sensors.stage import SensorStage
from crowdtwin.twin.site.settings.forecast import check_horizons
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.failures import Bulkhead, failures_of, plugin_failures
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.situation import AcceptView, Action, ExpectSensors, HeadCount, Situation, TakeAdvice

Input = Observation | Action | Rejection | MessageOutcome | Forecast | AdviceResult


class Engine:
    """One site's twin. One thread owns it; it has no clock, does no I/O, never waits and never rewinds.

    Submit inputs, then call `advance(now)`, also when nothing has arrived. Times are microseconds since
    the epoch. The state depends on the inputs and their times alone, not on how often it is advanced.

    Args:
        site: from `load_site`.
        memory: what an earlier engine learned and was told; by default nothing.
        learns_routes: False saves the work of learning from tracks what only forecasts and advice need.
        keeps_usage: note every change of a count and every crossing, until `take_usage` is called.
    """

    def __init__(
        self,
        site: Site,
        memory: Memory | None = None,
        *,
        learns_routes: bool = True,
        keeps_usage: bool = False,
    ) -> None:
        memory = memory or Memory()
        self.site = site
        self.now = -NEVER
        self._facts = ZoneFacts.of(site)
        self._queue: list[tuple[int, int, Observation | Action | Forecast | AdviceResult]] = []
        self._order = count()
        self._health = HealthMonitor(site, memory.section("health"))
        self._layers: Layers
        if site.space:
            from crowdtwin.twin.engine.plan_layers import LayersWithPlan  # slow to import

            self._layers = LayersWithPlan(
                site, memory, self._health, learns_routes=learns_routes, keeps_usage=keeps_usage
            )
        else:
            self._layers = Layers(site, memory, self._health)
        self._detectors = DetectorRunner(site, self._facts, memory)
        self._alerts = AlertManager(site, memory.section("alerts"))
        self._detectors.learn_from_marks(self._alerts.recently_closed)
        self._rules = RuleRunner(
            site, self._layers, self._health, memory.section("rules"), self._alerts.standing
        )
        self._advisor = Advisor(site, self._facts, self._alerts.open)
        self._reviews: ReviewRecorder | None = None
        if space := site.space:
            self._reviews = ReviewRecorder(space.plane, zip(site.zone_ids, space.zones.shapes, strict=True))
        self._verification = Verification(site.zone_ids, memory.section("skill"))
        self.sensors = SensorStage(site, memory.section("sensors"), self._health)
        self._usage = UsageMeter(site, self._health.doors) if keeps_usage else None
        self._metering = Bulkhead("usage metering", site.name)
        self._forecast: Forecast | None = None
        self._accepting = Bulkhead("forecast intake", site.name)
        self._verifying = Bulkhead("forecast verification", site.name)
        self._advising = Bulkhead("advice follow-up", site.name)
        self._reviewing = Bulkhead("alert reviews", site.name)
        stored = memory.section("situation").get("told")
        self._situation = (
            Situation() if stored is None else restrict_to_site(site, unpacked(stored, Situation))
        )

    def submit(self, item: Input) -> None:
        """Queue an input for the time it was received. An action that does not fit raises InputError."""
        if isinstance(item, Rejection | MessageOutcome):
            self.sensors.record_rejection(item, self.now)
            return
        if isinstance(item, Action):
            check_action(self.site, item)
        received = self.now if isinstance(item, Forecast | AdviceResult) else item.received
        heapq.heappush(self._queue, (received, next(self._order), item))

    @property
    def next_due(self) -> int:
        """The next time at which the state would change with no more input; NEVER while idle."""
        parts = (
            self.sensors,
            self._health,
            self._layers,
            self._rules,
            self._alerts,
            self._advisor,
            self._verification,
        )
        return min(self._queue[0][0] if self._queue else NEVER, *(part.next_due for part in parts))

    def advance(self, now: int) -> list[AlertEvent]:
        """Do all that is due up to and including `now`, and return the alert events that it gave."""
        events: list[AlertEvent] = []
        if self.now == -NEVER:
            self.now = min(now, self._queue[0][0]) if self._queue else now
            self._health.resume(self.now)
            self._layers.inform(self.now, self._situation)
            self._rules.wake(self.now)
            events += self._alerts.review(self.now, ())
        while (due := self.next_due) <= now:
            self.now = max(self.now, due)
            only_observed = True
            observations: list[Observation] = []
            while self._queue and self._queue[0][0] <= self.now:
                item = heapq.heappop(self._queue)[2]
                if isinstance(item, Observation):
                    observations.append(item)
                else:
                    only_observed = False
                    self._observe(observations)
                    events += self._take(item)
                    if self._rules.reads_forecasts or not isinstance(item, Forecast):
                        self._rules.wake(self.now)
            self._observe(observations)
            if self.sensors.next_due <= self.now:
                for frame in self.sensors.tick(self.now):
                    self._layers.observe(frame)
            # Many cameras send far more frames than there are ticks, and a frame alone changes no finding.
            if not only_observed or self.next_due <= self.now:
                events += self._tick()
        self.now = max(self.now, now)
        return events

    def occupancy(self) -> Figures:
        """Each zone's count now, in the site's order. It costs far less than a snapshot."""
        return self._layers.occupancy(self.now)[0]

    def take_usage(self) -> CountLog:
        """Every change of a count and every crossing since the last call. It needs `keeps_usage`."""
        assert self._usage
        return self._usage.take(self.now, self._layers.zones.schedule)

    def take_peaks(self) -> Numbers:
        """Each zone's highest count after any input since the last call, or NaN. It needs `keeps_usage`."""
        assert self._usage
        return self._usage.take_peak()

    def snapshot(self) -> Snapshot:
        """The state at `now`, as a copy that any thread may read."""
        assessment = self._detectors.assessment
        alerts = self._alerts.open
        return Snapshot(
            time=self.now,
            facts=self._facts,
            occupancy=self.occupancy(),
            people=self._layers.people(self.now),
            plan_view=self._layers.plan_view(assessment.fields),
            forecast=self._forecast,
            skill=self._verification.skill(self.now),
            situation=self._situation,
            sources=self.sensors.ledger.sources(self._health.sources(self.now)),
            faults=self._health.faults + self._layers.views.faults,
            checks_off=self._layers.checks_off(),
            biases=self._layers.zones.biases(),
            passed=self._layers.zones.passed(self.now),
            score=max(assessment.score, float(any(not alert.test for alert in alerts))),
            learning=assessment.learning,
            alerts=alerts,
            sent_alerts=self._alerts.sent,
            seconds_over=self._alerts.seconds_over(self.now),
            closed_alerts=self._alerts.recently_closed,
            mutes=self._alerts.mutes,
            reviews=self._reviews.by_alert if self._reviews else {},
            failures=self._detectors.failures
            + plugin_failures(self.site)
            + failures_of(
                self._layers.training,
                self._layers.grouping,
                self._rules.bulkhead,
                self._layers.watching,
                self._accepting,
                self._verifying,
                self._advising,
                self._reviewing,
                self._metering,
            ),
        )

    def forecast_job(
        self, horizons: Iterable[float] | None = None, *, paths: bool = False, playback: bool = False
    ) -> ForecastJob:
        """Freeze what a forecast needs.

        Args:
            horizons: seconds ahead; by default the site's.
            paths: also forecast the path of each tracked person.
            playback: also keep the simulated people's positions, for the plan to play.

        Returns:
            A job to run on any thread. Submit its result, so that it is verified and can raise a warning.
        """
        ahead = self.site.horizons if horizons is None else horizons
        is_asked = horizons is not None or bool(self.site.settings.forecast.horizons)
        return self._job(self._situation, ahead, paths=paths, playback=playback, is_asked=is_asked)

    def what_if_job(self, edits: WhatIf, horizons: Iterable[float] | None = None) -> WhatIfJob:
        """Freeze a forecast with edits beside one without. Edits that do not fit raise InputError."""
        edits.check(self.site)
        usual = WHAT_IF_HORIZONS if self.site.space else self.site.horizons
        ahead = tuple(usual if horizons is None else horizons)
        cases = self._situation, edits.applied_to(self._situation, self.now)
        return WhatIfJob(*(self._job(case, ahead, is_what_if=True) for case in cases))

    def advice_job(self) -> AdviceJob | None:
        """Freeze a search of the site's levers, or give None while no zone is due for advice.

        Run it on any thread, and submit its result, so that the alerts carry it.
        """
        now = self.now
        situation = self._situation
        layers = self._layers
        if not (earlier := self._advisor.due(now, situation, self._alerts.open, self._forecast)):
            return None
        ensemble = layers.ensemble(now, situation, AGENT_HORIZONS, False, False, AGENT_HORIZONS[-1])
        return AdviceJob(
            time=now,
            site=self.site,
            facts=self._facts,
            situation=situation,
            counts=self.occupancy().value,
            earlier=earlier,
            tracked=layers.flow(now, situation, TRACKED_LOOK_AHEAD),
            counted=layers.zone_forecaster.freeze(now, situation, (COUNTED_LOOK_AHEAD,)),
            agents=ensemble.under if ensemble else None,
        )

    def past_and_schedule(self) -> PastAndSchedule:
        """Freeze the history of counts and the schedule, from which presence is forecast."""
        zones = self._layers.zones
        return PastAndSchedule(
            self.now, len(self.site.zones), zones.history.frozen(slot_of(self.now)), zones.schedule
        )

    def memory(self) -> Memory:
        """What a later `Engine(site, memory)` starts from, also when the site has changed."""
        own = {
            "alerts": self.alerts_state_dict(),
            "rules": self._rules.state_dict(self.now),
            "skill": self._verification.state_dict(),
            "sensors": self.sensors.state_dict(),
            "health": self._health.state_dict(self.now),
        }
        situation = {"situation": {"told": packed(self._situation)}}
        return Memory({**self._layers.state_dict(), **self._detectors.state_dict(), **own, **situation})

    def alerts_state_dict(self) -> StateDict:
        """The memory's section `alerts` alone, which is quick enough to store with every event."""
        return self._alerts.state_dict(self.now)

    def _job(
        self,
        situation: Situation,
        horizons: Iterable[float],
        *,
        paths: bool = False,
        playback: bool = False,
        is_asked: bool = True,
        is_what_if: bool = False,
    ) -> ForecastJob:
        """`is_asked` is False for the default horizons, which must be cheap on any site."""
        ahead = tuple(sorted(set(map(float, horizons))))
        check_horizons(ahead)
        if not ahead:
            raise InputError("give at least one horizon")
        situation = with_escape_routes(self.site, situation)
        occupancy, tracked = self._layers.occupancy(self.now)
        flow = self._layers.flow(self.now, situation, min(ahead[-1], FLOW_REACH))
        # Only the agents know of density, service points and lines, and of a site that is new to the twin.
        is_new = flow is None or flow.trust < 1
        needs_agents = is_what_if or playback or is_new or self.site.has_service_points_or_lines
        reach = ahead[-1] if is_asked and needs_agents else AGENT_REACH
        return ForecastJob(
            time=self.now,
            horizons=ahead,
            facts=self._facts,
            start=occupancy.value,
            rhythms=self._layers.zone_forecaster.forecast_task(self.now, situation, ahead),
            ensemble=self._layers.ensemble(self.now, situation, ahead, paths, playback, reach),
            flow=flow,
            tracked=tracked,
            corrections=self._verification.corrections(ahead),
            is_usual=not is_what_if and situation.is_usual(self.now),
        )

    def _observe(self, observations: list[Observation]) -> None:
        """Pass the observations through the sensor stage to the estimators, and empty the list."""
        if observations:
            self._layers.zones.catch_up(self.now - 1)
            measurements = self.sensors.take(observations)
            for measurement in measurements:
                self._layers.observe(measurement)
                self._rules.observe(measurement)
            if self._usage:
                with self._metering:
                    self._usage.add_measurements(measurements)
            observations.clear()

    def _take(self, item: Action | Forecast | AdviceResult) -> list[AlertEvent]:
        match item:
            case Forecast():
                with self._accepting:
                    zones = self._detectors.zone_state(self.now, self.occupancy().value, item)
                    self._forecast = item
                    self._detectors.assess_forecast(self.now, zones)
                    self._verification.expect(item, self.now)
            case AdviceResult():
                self._advisor.accept(item, self._situation, self._alerts.open)
            case AlertAction():
                events = self._alerts.act(self.now, item)
                self._detectors.learn_from_marks(self._alerts.recently_closed)
                return events
            case HeadCount():
                self._layers.zones.head_count(self.now, item.zone, item.count)
            case AcceptView():
                self._layers.views.accept(self.now, item.source)
            case ExpectSensors():
                self._health.expect_declared(self.now)
            case Action():
                if isinstance(item, TakeAdvice):
                    self._advisor.take(self.now, item)
                before = self._situation
                self._situation = apply_action(before, item, self.now)
                if self._situation is not before:
                    self._layers.inform(self.now, self._situation)
        return []

    def _tick(self) -> list[AlertEvent]:
        now = self.now
        layers = self._layers
        is_due = layers.next_due <= now
        if is_due:
            layers.tick(now, self._situation)
        if self._health.next_due <= now:
            layers.zones.catch_up(now)
            is_due |= self._health.tick(now)
        if is_due:
            occupancy = self.occupancy()
            if self._usage:
                with self._metering:
                    layers.count_tracks(now, self._usage)
                    self._usage.add_occupancy(now, occupancy)
            self._detectors.assess(
                now,
                people=layers.people(now),
                earlier=layers.take_earlier_frames(),
                last_seen=layers.last_seen(now),
                zones=self._detectors.zone_state(now, occupancy.value, self._forecast),
                counts=layers.zones.evidence(now),
                particles=layers.fields.take_particles(),
                faults=self._health.faults + self._layers.views.faults,
                moved=layers.views.take_views(),
                situation=self._situation,
            )
            self._rules.wake(now)
        if self._rules.next_due <= now:
            self._rules.tick(now, self._situation, self._forecast)
        if self._verification.next_due <= now:
            with self._verifying:
                self._verification.verify(now, self.occupancy())
            if self._verifying.streak:  # drop the pending forecasts, which would be due for ever
                self._verification = Verification(self.site.zone_ids, self._verification.state_dict())
        assessment = self._detectors.assessment
        ruled = self._rules.assessment
        undecided = assessment.undecided | ruled.undecided if ruled.undecided else assessment.undecided
        findings = assessment.findings + ruled.findings
        advisor = self._advisor
        if advisor.advice:
            with self._advising:
                counts = self.occupancy().value
                findings = (*findings, *advisor.review(now, self._situation, counts, findings))
        events = self._alerts.review(now, findings, undecided, advisor.advice)
        if events:
            advisor.forget_closed(self._alerts.open)
        if self._reviews:
            with self._reviewing:
                self._reviews.record(assessment.fields, self._alerts.places, self._alerts.open)
        return events
