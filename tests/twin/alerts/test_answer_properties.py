"""Operators act at random among incidents, and no critical state may go without an alert.

The oracle knows only what was true and what each operator had on the screen. It shares no code with
the alerts.
"""

import random
from dataclasses import dataclass

import numpy as np
import pytest
from support.sites import write_site

from crowdtwin.detectors.checks.capacity import CapacityDetector
from crowdtwin.detectors.detector import DetectorContext, DetectorSettings
from crowdtwin.detectors.evidence import Evidence, ZoneState
from crowdtwin.detectors.findings import Finding, Kind, Severity
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.alerts.actions import Acknowledge, MarkFalse, Mute, UnmarkFalse
from crowdtwin.twin.alerts.manager import AlertManager
from crowdtwin.twin.site.reader import load_site

CAPACITY = 100
ROOMS = ("hall", "annex")
CROWDS = ("yard", "platform")
SENSORS = ("gate", "camera", "stairs")
COUNTS = (0, 70, 95, 104, 110, 154, 250, np.nan)
CROWD_KINDS = (None, Kind.STALL, Kind.GATHERING, Kind.DISPERSAL, Kind.CRUSH)
SCENE = DetectorContext(settings=DetectorSettings(), timezone=None, simulator=None)


@dataclass(frozen=True)
class State:
    kind: Kind
    critical: bool
    people: int = 0

    def is_no_worse_than(self, seen):
        limit = 1.2 * seen.people if self.kind is Kind.CAPACITY else 1.5 * seen.people + 2
        return self.kind is seen.kind and (seen.critical > self.critical or (
            seen.critical == self.critical and self.people <= limit
        ))  # fmt: skip


class Building:
    def __init__(self, site, seed):
        self.site = site
        self.random = random.Random(seed)
        self.now = 0
        self.manager = AlertManager(site, {})
        self.detector = CapacityDetector(SCENE, {})
        self.counts = dict.fromkeys(ROOMS, 0)
        self.chance = 0.0
        self.others = {}  # the state of each crowd incident and failed sensor
        self.screens = []  # the last few lists of open alerts, any of which an operator may act on
        self.answers = []  # the action, its subject, and the state that was seen
        self.mutes = []  # with the states that were seen of the alerts then open
        self.latest = {}  # event, by id
        self.sent = {}  # event, by id and seq
        self.active_at = {}  # when each subject last had an incident, or the twin was restarted

    def change(self):
        subject = self.random.choice([*ROOMS, *CROWDS, *SENSORS])
        self.chance = self.random.choice([0.0, 0.9])
        if subject in ROOMS:
            self.counts[subject] = self.random.choice(COUNTS)
        elif kind := self.random.choice(CROWD_KINDS if subject in CROWDS else (None, Kind.SENSOR)):
            people = 0 if kind is Kind.SENSOR else self.random.choice([10, 14, 40])
            self.others[subject] = State(kind, kind in (Kind.DISPERSAL, Kind.CRUSH), people)
        else:
            self.others.pop(subject, None)

    def review(self):
        count = np.array([self.counts[room] for room in ROOMS], float)
        zones = ZoneState(
            ids=ROOMS,
            count=count,
            capacity=np.full(2, float(CAPACITY)),
            lead=np.array([300.0]),
            expected=count[None],
            chance_over=np.full((1, 2), self.chance),
            over_in=np.full(2, np.nan),
        )
        view = self.detector.assess(Evidence(time=self.now, tracked=None, zones=zones))
        findings = [*view.findings, *(finding(*pair) for pair in self.others.items())]
        self.hear(self.manager.review(self.now, findings, view.undecided))
        assert self.manager.next_due > self.now
        self.screens = [*self.screens, self.manager.open][-3:]

    def hear(self, events):
        for event in events:
            assert event.seq == (self.latest[event.id].seq + 1 if event.id in self.latest else 0)
            self.latest[event.id] = self.sent[event.id, event.seq] = event

    def operate(self):
        kind = self.random.choices([Acknowledge, MarkFalse, Mute, UnmarkFalse], [3, 4, 1, 1])[0]
        if not (screen := self.random.choice(self.screens)):
            return
        alert = self.random.choice(screen)
        if kind is UnmarkFalse:
            action = UnmarkFalse(received=self.now, alert=self.random.choice(list(self.latest)))
        elif kind is Mute:
            scope = {"zone": self.random.choice([None, alert.zone]), "kind": alert.kind}
            action = Mute(received=self.now, seconds=120, alert=alert.id, seq=alert.seq, **scope)
            seen = (
                *(one for one in self.manager.open if one.id != alert.id and one.kind is alert.kind),
                alert,
            )
            still_open = {one.id for one in self.manager.open}
            self.mutes.append((action, {one.zone: self.shown(one) for one in seen if one.id in still_open}))
        else:
            action = kind(received=self.now, alert=alert.id, seq=alert.seq)
            self.answers += [(kind, alert.zone, state) for state in self.shown(alert)]
        self.hear(self.manager.act(self.now, action))

    def shown(self, alert):
        """What the page showed of an alert, and what its event of that number had said."""
        return [state_of(alert), state_of(self.sent[alert.id, alert.seq])]

    def restart(self):
        self.manager = AlertManager(self.site, self.manager.state_dict(self.now))
        self.detector = CapacityDetector(SCENE, {})
        self.active_at = dict.fromkeys(self.active_at, self.now)

    def check(self):
        truth = {room: State(Kind.CAPACITY, True, n) for room, n in self.counts.items() if n > CAPACITY}
        alerts = {alert.zone: alert for alert in self.manager.open}
        for subject, state in (truth | self.others).items():
            if not (state.critical or state.kind is Kind.SENSOR):
                continue
            alert = alerts.get(subject)
            if alert is None:
                assert state.kind is not Kind.CRUSH
                assert self.was_answered(subject, state, MarkFalse) or self.is_muted(subject, state)
                continue
            if alert.muted:
                assert self.is_muted(subject, state)
            elif alert.acknowledged:
                assert self.was_answered(subject, state, Acknowledge, MarkFalse)
            else:  # subscribers have been told too
                told = self.latest[alert.id]
                assert not told.acknowledged
                assert state.is_no_worse_than(state_of(told))
            assert state_of(alert) == state

    def was_answered(self, subject, state, *kinds):
        return any(
            kind in kinds and about == subject and state.is_no_worse_than(seen)
            for kind, about, seen in self.answers
        )

    def is_muted(self, subject, state):
        return state.kind is not Kind.CRUSH and any(
            mute.received + 120 * SECOND > self.now
            and mute.kind is state.kind
            and mute.zone in (None, subject)
            and any(map(state.is_no_worse_than, seen.get(subject, [state] * (state.kind is not Kind.SENSOR))))
            for mute, seen in self.mutes
        )

    def forget_what_is_over(self):
        """An answer belongs to its incident. 60 s are allowed for the twin to see that one has ended."""
        for subject in (*ROOMS, *CROWDS, *SENSORS):
            is_calm = (
                self.counts[subject] < 90 and not self.chance
                if subject in ROOMS
                else subject not in self.others
            )
            if not is_calm:
                self.active_at[subject] = self.now
            elif self.now - self.active_at.get(subject, 0) > 60 * SECOND:
                self.answers = [answer for answer in self.answers if answer[1] != subject]


def finding(subject, state):
    severity = Severity.CRITICAL if state.critical else Severity.WARNING
    return Finding(
        key=subject,
        kind=state.kind,
        severity=severity,
        message="Look.",
        zone=subject,
        people=state.people or None,
    )


def state_of(alert):
    return State(alert.kind, alert.severity is Severity.CRITICAL, alert.people or 0)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    zones = [{"id": zone} for zone in (*ROOMS, *CROWDS, *SENSORS)]
    return load_site(write_site(tmp_path_factory.mktemp("site"), zones=zones))


@pytest.mark.parametrize("seed", range(30))
def test_no_critical_state_goes_without_an_alert_unless_it_was_dismissed_or_muted(site, seed):
    building = Building(site, seed)
    for _ in range(200):
        building.now += building.random.choice([1, 5, 20]) * SECOND
        if building.random.random() < 0.05:
            building.restart()
        building.change()
        building.review()
        building.check()
        if building.random.random() < 0.4:
            building.operate()
            building.review()
            building.check()
        building.forget_what_is_over()
