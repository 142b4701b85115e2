"""Run the detectors on the twin's state, and keep each one's latest assessment."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from crowdtwin.base.arrays import Numbers, Points
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.checks import all_detectors
from crowdtwin.detectors.detector import Detector, DetectorContext
from crowdtwin.detectors.evidence import (
    ALONE,
    CountEvidence,
    EarlierFrame,
    Evidence,
    FalseAlert,
    MovedViews,
    Particles,
    SensorFault,
    Tracked,
    ZoneState,
)
from crowdtwin.detectors.findings import Assessment, Finding, Kind, Severity
from crowdtwin.ingest.times import DAY, SECOND
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.announcements import Announcements
from crowdtwin.twin.engine.plugin_detectors import PluginDetector, plugin_detectors
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import ZoneFacts, enclosing_zones
from crowdtwin.twin.state.failures import Bulkhead, PartFailure, failures_of
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.schema import PLUGIN_SECTION
from crowdtwin.twin.state.situation import Mode, Situation

_MARK_LIFETIME = 90 * DAY  # from the alert's last event; chosen


class _GuardedDetector:
    """A detector whose failure leaves the others running.

    While it fails, its last findings stand, since nothing shows them to be over, and one more says so.
    """

    def __init__(
        self, kind: type[Detector], scene: DetectorContext, state: StateDict, site_name: str
    ) -> None:
        self.kind = kind
        self.view = Assessment()
        self.assessing = Bulkhead(f"{kind.name} check", site_name)
        self.saving = Bulkhead(f"memory of the {kind.name} check", site_name)
        self._scene = scene
        self._state = state  # the last that could be saved
        self._detector = kind(scene, state)

    def assess(self, evidence: Evidence) -> None:
        with self.assessing:
            self.view = self._detector.assess(evidence)
            return
        # Its working state may be what is wrong. A new one costs more, so it is tried ever more rarely.
        if self.assessing.streak.bit_count() == 1 and self._replace(evidence):
            self.assessing.succeeded()
            return
        notice = Finding(
            key=f"check {self.kind.name}",
            kind=Kind.SENSOR,
            severity=Severity.WARNING,
            message=f"The {self.assessing.part} has failed, so it raises no alerts: see the service's log.",
        )
        held = (finding for finding in self.view.findings if finding.key != notice.key)
        self.view = replace(self.view, findings=(*held, notice), fields=None)

    def state_dict(self) -> StateDict:
        with self.saving:
            self._state = self._detector.state_dict()
        return self._state

    def _replace(self, evidence: Evidence) -> bool:
        """Take a new detector with what this one has learned, if that can assess the evidence."""
        try:
            detector = self.kind(self._scene, self.state_dict())
            self.view = detector.assess(evidence)
        except Exception:  # the first failure has been reported
            return False
        self._detector = detector
        return True


def _section(kind: type[Detector]) -> str:
    return f"{PLUGIN_SECTION if issubclass(kind, PluginDetector) else 'detector.'}{kind.name}"


class DetectorRunner:
    def __init__(self, site: Site, facts: ZoneFacts, memory: Memory) -> None:
        scene = DetectorContext(
            settings=site.settings.detectors,
            timezone=site.timezone,
            simulator=site.space.plain_simulator if site.space else None,
            floor=site.space.layout.floor if site.space else None,
            enclosing_zones=enclosing_zones(site),
            plane=site.space.plane if site.space else None,
        )
        self._facts = facts
        self._plane = site.space.plane if site.space else None
        self._false_alerts: list[tuple[int, FalseAlert]] = []  # each with the time at which it lapses
        self._announcements = Announcements(site)
        self._detectors = [
            _GuardedDetector(kind, scene, memory.section(_section(kind)), site.name)
            for kind in (*all_detectors(), *plugin_detectors(site))
        ]
        # Kept for the day on which a plug-in that is gone, or switched off, comes back.
        self._plugin_states = {
            name: state for name, state in memory.sections.items() if name.startswith(PLUGIN_SECTION)
        }

    @property
    def failures(self) -> tuple[PartFailure, ...]:
        return failures_of(*(part for one in self._detectors for part in (one.assessing, one.saving)))

    @property
    def assessment(self) -> Assessment:
        """The detectors' latest assessments, combined."""
        views = [detector.view for detector in self._detectors]
        return Assessment(
            score=max(view.score for view in views),
            findings=tuple(finding for view in views for finding in view.findings),
            undecided=next((view.undecided for view in views if view.undecided), frozenset()),
            fields=next((view.fields for view in views if view.fields), None),
            learning=any(view.learning for view in views),
        )

    def assess(
        self,
        now: int,
        *,
        people: People | None,
        earlier: tuple[EarlierFrame, ...],
        last_seen: Points,
        zones: ZoneState,
        counts: CountEvidence,
        particles: tuple[Particles, ...],
        faults: tuple[SensorFault, ...],
        moved: MovedViews,
        situation: Situation,
    ) -> None:
        self._announcements.follow(now, situation)
        evidence = Evidence(
            time=now,
            tracked=_in_view(people) if people else None,
            earlier=tuple(_with_groups(frame, people) for frame in earlier) if people else earlier,
            last_seen=last_seen,
            zones=zones,
            counts=counts,
            particles=particles,
            faults=faults,
            moved=moved,
            evacuating=situation.mode is Mode.EVACUATION,
            doors_changed_at=situation.doors_changed_at,
            scheduled=self._announcements.places,
            false_alerts=tuple(alert for lapses, alert in self._false_alerts if lapses > now),
        )
        for detector in self._detectors:
            detector.assess(evidence)

    def learn_from_marks(self, closed: Iterable[AlertEvent]) -> None:
        """Pass on to the detectors those of the closed alerts that are now marked false, and no others."""
        self._false_alerts = [
            (event.time + _MARK_LIFETIME, self._false_alert(event))
            for event in closed
            if event.is_marked_false
        ]

    def assess_forecast(self, now: int, zones: ZoneState) -> None:
        """Only detectors that read forecasts are woken by one, so that forecasting changes no other alert."""
        evidence = Evidence(time=now, tracked=None, zones=zones)
        for detector in self._detectors:
            if detector.kind.reads_forecasts:
                detector.assess(evidence)

    def zone_state(self, now: int, count: Numbers, forecast: Forecast | None) -> ZoneState:
        facts = self._facts
        if forecast is None:
            chance = np.zeros((0, len(facts.ids)))
            return ZoneState(
                ids=facts.ids,
                count=count,
                capacity=facts.capacity,
                lead=np.zeros(0),
                expected=chance,
                chance_over=chance,
                over_in=count * np.nan,
            )
        age = (now - forecast.time) / SECOND
        lead = np.array(forecast.horizons) - age
        return ZoneState(
            ids=facts.ids,
            count=count,
            capacity=facts.capacity,
            lead=lead[lead > 0],
            expected=forecast.peak.value[lead > 0],
            chance_over=np.where(forecast.is_tried, forecast.warning_chance, np.nan)[lead > 0],
            over_in=forecast.seconds_to_capacity - age,
        )

    def _false_alert(self, event: AlertEvent) -> FalseAlert:
        plane = self._plane
        place = None
        if plane and event.storey in plane.storeys and event.x is not None and event.y is not None:
            place = complex(*plane.from_plan(event.x, event.y, plane.storeys.index(event.storey)))
        return FalseAlert(
            event.kind, place, event.extent or 0.0, event.peak or 0, event.zone, event.door, event.camera
        )

    def state_dict(self) -> dict[str, StateDict]:
        return self._plugin_states | {_section(one.kind): one.state_dict() for one in self._detectors}


def _with_groups(frame: EarlierFrame, people: People) -> EarlierFrame:
    """Groups are found once for a batch, and hold for all its frames."""
    rows = people.key.searchsorted(frame.tracked.key)
    is_known = np.append(people.key, -1)[rows] == frame.tracked.key
    group = np.where(is_known, np.append(people.group, ALONE)[rows], ALONE)
    return frame._replace(tracked=replace(frame.tracked, group=group))


def _in_view(people: People) -> Tracked:
    seen = people.seen
    return Tracked(
        key=people.key[seen],
        measured_at=people.measured_at[seen],
        x=people.measured_x[seen],
        y=people.measured_y[seen],
        vx=people.vx[seen],
        vy=people.vy[seen],
        group=people.group[seen],
    )
