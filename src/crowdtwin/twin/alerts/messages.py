"""Put a finding in the site's own terms: its zones, storeys and plan coordinates."""

import re
from dataclasses import replace

import numpy as np

from crowdtwin.detectors.findings import Finding, Kind, Severity
from crowdtwin.twin.alerts.events import AlertEvent, AlertState, Note
from crowdtwin.twin.site.site import Site

_BLANKS = re.compile(r"\{(place|door|wholes)\}")
_DEEDS = {
    "unmarked_false": "Took the false mark back",
    "answered_earlier_state": "Answered, but it had turned worse by then",
    "raised_test": "Sent this test",
}


def zones_of(site: Site, finding: Finding) -> list[str]:
    """Every zone that a finding lies in: the one it names, and then from the smallest up."""
    named = [] if finding.zone is None else [finding.zone]
    if finding.place is None or site.space is None:
        return named
    inside = np.flatnonzero(site.space.zones.contain(*finding.place))
    return named + [
        site.zone_ids[zone] for zone in sorted(inside, key=site.space.zone_floor_areas.__getitem__)
    ]


def first_event(site: Site, finding: Finding, now: int) -> AlertEvent:
    """The event that would open an alert for a finding, as yet without an id."""
    zone = next(iter(zones_of(site, finding)), None)
    names = site.display_names
    event = AlertEvent(
        id="",
        seq=0,
        state=AlertState.OPEN,
        time=now,
        opened=now,
        site=site.name,
        kind=finding.kind,
        severity=finding.severity,
        message=finding.message,
        zone=zone,
        zone_name=None if zone is None or names.zone(zone) == zone else names.zone(zone),
        door=finding.door,
        camera=finding.camera,
        extent=None if finding.extent is None else round(finding.extent, 1),
        people=finding.people,
        lead=finding.lead,
        chance=finding.chance,
        evidence=finding.evidence,
        whole_zones=finding.whole_zones,
        rule=finding.rule,
    )
    if finding.place is not None and site.space is not None:
        x, y, storey = site.space.plane.to_plan(*finding.place)
        event = replace(
            event, x=round(float(x), 2), y=round(float(y), 2), storey=site.space.plane.storeys[storey]
        )
    words = {
        "place": _place(site, event),
        "door": names.door(finding.door or ""),
        "wholes": " and ".join(map(names.zone, finding.whole_zones)),
    }
    return replace(
        event, message=_BLANKS.sub(lambda blank: words.pop(blank[1], "") or blank[0], finding.message)
    )


def without_count(event: AlertEvent) -> AlertEvent:
    """An alert once the count or the figure behind it is unknown."""
    last = "" if event.people is None else f", and was last {event.people}"
    message = f"The count in {event.shown_zone} is unknown{last}: check on the spot, and send a head count."
    if event.rule is not None:
        where = "" if event.zone is None else f" in {event.shown_zone}"
        message = f"The rule “{event.rule}” has no figure{where} now: check on the spot."
    return replace(event, message=message, people=None, lead=None, chance=None, evidence=())


def closing_message(summary: AlertEvent) -> str:
    """The sentence that stays on record, from an incident's worst state with its peak and its time over."""
    if summary.kind is not Kind.CAPACITY or summary.peak is None:
        return summary.message
    most = f"with {summary.peak} {'person' if summary.peak == 1 else 'people'} at most"
    if summary.severity is Severity.WARNING or not summary.evidence:
        return f"The count in {summary.shown_zone} was forecast to pass its capacity, {most}."
    capacity = summary.evidence[0].predicted
    lasted = format_seconds(summary.seconds_over or 0)
    return f"The count in {summary.shown_zone} was over its capacity of {capacity:g} for {lasted}, {most}."


def alert_title(event: AlertEvent) -> str:
    """What and where, in a few words."""
    what = event.rule or event.kind.capitalize()
    return what if event.zone is None else f"{what} in {event.shown_zone}"


def note_in_words(note: Note[int]) -> str:
    """What an operator did or wrote, without their name."""
    return note.text or _DEEDS.get(note.action, note.action.replace("_", " ").capitalize())


def format_seconds(seconds: float) -> str:
    """A length of time, in the units that suit it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _place(site: Site, event: AlertEvent) -> str:
    names = site.display_names
    if event.zone is not None:
        return f"in {event.shown_zone}"
    if event.x is None or event.y is None or site.plan is None:
        return f"at {names.site}"
    name = names.storeys.get(event.storey or "", f"storey {event.storey}")
    storey = f" on {name}" if len(site.plan.storeys) > 1 else ""
    return f"near x {event.x:.0f} m, y {event.y:.0f} m{storey}"
