"""Run one detector on tracks, without an engine. Rows are `time, id, x, y`."""

from dataclasses import dataclass, field, fields, replace
from datetime import UTC

import numpy as np
from shapely import box
from support.incidents import ID, TIME, X, Y

from crowdtwin.detectors.detector import DetectorContext, DetectorSettings
from crowdtwin.detectors.evidence import ALONE, Evidence, ScheduledPlace, Tracked, ZoneState
from crowdtwin.detectors.findings import Assessment
from crowdtwin.twin.engine.announcements import Announcements
from crowdtwin.twin.estimation.groups import GroupGraph
from crowdtwin.twin.state.situation import Situation

EVERYWHERE = box(0, 0, 100, 100)
NO_ZONES = ZoneState(**{part.name: np.zeros(0) for part in fields(ZoneState)} | {"ids": ()})


@dataclass
class Alert:
    opened: float
    place: complex  # in the plan, when it opened
    findings: list = field(default_factory=list)
    last_seen: float = 0.0

    @property
    def kind(self):
        return self.findings[-1].kind


@dataclass
class Record:
    alerts: list
    scores: dict  # by time
    last: Assessment


def context_of(site, **settings):
    simulator, floor = site.space.simulator, site.space.layout.floor
    return DetectorContext(
        settings=DetectorSettings(**settings), timezone=UTC, simulator=simulator, floor=floor
    )


def frames(rows, plane):
    """The time and the people of each frame, with velocities from the frame before."""
    rows = rows[np.lexsort((rows[:, TIME], rows[:, ID]))]
    steps = np.diff(rows, axis=0, prepend=rows[:1] - 1)
    velocities = np.divide(
        steps[:, X:], steps[:, :1], out=np.zeros((len(rows), 2)), where=steps[:, ID:X] == 0
    )
    table = np.column_stack([rows, velocities])[np.lexsort((rows[:, ID], rows[:, TIME]))]
    groups = GroupGraph()
    for frame in np.split(table, np.flatnonzero(np.diff(table[:, TIME])) + 1):
        x, y = plane.from_plan(frame[:, X], frame[:, Y], 0)
        key, measured_at = frame[:, ID].astype(np.int64), np.round(frame[:, TIME] * 1e6).astype(np.int64)
        groups.update(int(measured_at[0]), key, x + 1j * y, frame[:, 4] + 1j * frame[:, 5])
        yield (
            frame[0, TIME],
            Tracked(
                key=key,
                measured_at=measured_at,
                x=x,
                y=y,
                vx=frame[:, 4],
                vy=frame[:, 5],
                group=groups.labels(key),
            ),
        )


def as_strangers(evidence):
    """For `alter`: nobody has a companion, however alike they move."""
    return replace(
        evidence, tracked=replace(evidence.tracked, group=np.full(len(evidence.tracked.key), ALONE))
    )


def scheduled(phase, shape=EVERYWHERE, *, is_door=False):
    """For `alter`: strangers, and a zone or door of the plane in this phase of the schedule."""
    places = (ScheduledPlace(shape, is_door, phase),)
    return lambda evidence: replace(as_strangers(evidence), scheduled=places)


def timetabled(site, entries):
    """For `alter`: adds what the engine tells the detectors of these schedule entries."""
    announcements, situation = Announcements(site), Situation(schedule=tuple(entries))

    def alter(evidence):
        announcements.follow(evidence.time, situation)
        return replace(evidence, scheduled=announcements.places)

    return alter


def run_detector(detector, rows, *, alter=lambda evidence: evidence):
    plane, alerts, scores = detector.context.simulator.world.plane, {}, {}
    for time, tracked in frames(rows, plane):
        assessment = detector.assess(alter(Evidence(time=round(time * 1e6), tracked=tracked, zones=NO_ZONES)))
        scores[time] = assessment.score
        for finding in assessment.findings:
            x, y, _ = plane.to_plan(*finding.place)
            alert = alerts.setdefault(finding.key, Alert(time, complex(x, y)))
            alert.findings.append(finding)
            alert.last_seen = time
    return Record(list(alerts.values()), scores, assessment)
