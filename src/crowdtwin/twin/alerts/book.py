"""The open alerts."""

from collections.abc import Iterable
from dataclasses import replace

from crowdtwin.detectors.detector import Arrays
from crowdtwin.detectors.findings import Finding
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.site.site import Site


class AlertBook:
    def __init__(self, site: Site, memory: Arrays) -> None:
        self._site = site
        self._open: dict[str, AlertEvent] = {}

    @property
    def open(self) -> tuple[AlertEvent, ...]:
        return tuple(self._open.values())

    def review(self, now: int, findings: Iterable[Finding]) -> list[AlertEvent]:
        """Open, update and close alerts so that they match all that the detectors now find."""
        found, events = {finding.key: finding for finding in findings}, []
        for key in [key for key in self._open if key not in found]:
            last = self._open.pop(key)
            events.append(replace(last, seq=last.seq + 1, state=AlertState.CLOSE, time=now))
        for key, finding in found.items():
            known, event = self._open.get(key), self._event(now, finding)
            if known and (known.kind, known.severity) == (event.kind, event.severity):
                continue
            if known:
                event = replace(
                    event, id=known.id, seq=known.seq + 1, state=AlertState.UPDATE, opened=known.opened
                )
            self._open[key] = event
            events.append(event)
        return events

    def remember(self) -> Arrays:
        return {}

    def _event(self, now: int, finding: Finding) -> AlertEvent:
        event = AlertEvent(
            id=f"{now}-{finding.key}", seq=0, state=AlertState.OPEN, time=now, opened=now,
            site=self._site.name, kind=finding.kind, severity=finding.severity,
            message=finding.message.replace("{place}", "here"),
            zone=finding.zone, extent=finding.extent, people=finding.people, evidence=finding.evidence,
        )  # fmt: skip
        if finding.place is None or self._site.space is None:
            return event
        x, y, storey = self._site.space.plane.to_plan(*finding.place)
        return replace(
            event, x=round(float(x), 2), y=round(float(y), 2), storey=self._site.space.plane.storeys[storey]
        )
