"""Put a finding in the site's own terms: its zones, storeys and plan coordinates."""

from dataclasses import replace

import numpy as np

from crowdtwin.detectors.findings import Finding
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.site.site import Site


def zones_of(site: Site, finding: Finding) -> list[str]:
    """Every zone that a finding lies in: the one it names, and then from the smallest up."""
    named = [] if finding.zone is None else [finding.zone]
    if finding.place is None or site.space is None:
        return named
    inside = np.flatnonzero(site.space.zones.contain(*finding.place))
    return named + [
        site.zone_ids[zone] for zone in sorted(inside, key=site.space.zone_floor_areas.__getitem__)
    ]


def first_event(site: Site, finding: Finding, now: int, alert_id: str) -> AlertEvent:
    zone = next(iter(zones_of(site, finding)), None)
    event = AlertEvent(
        id=alert_id,
        seq=0,
        state=AlertState.OPEN,
        time=now,
        opened=now,
        site=site.name,
        kind=finding.kind,
        severity=finding.severity,
        message=finding.message,
        zone=zone,
        extent=None if finding.extent is None else round(finding.extent, 1),
        people=finding.people,
        lead=finding.lead,
        chance=finding.chance,
        evidence=finding.evidence,
    )
    if finding.place is not None and site.space is not None:
        x, y, storey = site.space.plane.to_plan(*finding.place)
        event = replace(
            event, x=round(float(x), 2), y=round(float(y), 2), storey=site.space.plane.storeys[storey]
        )
    return replace(event, message=finding.message.replace("{place}", _place(site, event), 1))


def _place(site: Site, event: AlertEvent) -> str:
    if event.zone is not None:
        return f"in {event.zone}"
    if event.x is None or event.y is None or site.plan is None:
        return f"at {site.name}"
    storey = f" on storey {event.storey}" if len(site.plan.storeys) > 1 else ""
    return f"near x {event.x:.0f} m, y {event.y:.0f} m{storey}"
