"""Check that measures, and a site's levers, name places where they can be taken."""

from collections.abc import Iterator

from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.twin.site.document import Document
from crowdtwin.twin.site.errors import Diagnostic
from crowdtwin.twin.site.settings.levers import MAX_LEVERS, MeasureKind
from crowdtwin.twin.site.site import Site


def place_fault(site: Site, kind: MeasureKind | None, at: str, to: str | None = None) -> str | None:
    """Why a measure of this kind, or with None of any, cannot be taken there. None if it can."""
    match kind:
        case None:
            what = "door or service point"
            known = [*site.passage_ids, *site.service_points]
        case MeasureKind.DESKS:
            what = "service point"
            known = [*site.service_points]
        case MeasureKind.DIVERT:
            what = "outer door"
            known = [door.id for door in site.doors if door.from_zone is None]
        case _:
            what = "door"
            known = [*site.passage_ids]
    for place in (at, to):
        if place is not None and place not in known:
            return f"the site has no {what} {quoted(place)}" + (f": {suggest(place, known)}" if known else "")
    return f"arrivals at {quoted(at)} are diverted to the same door: change `to`" if at == to else None


def lever_rules(site: Site, document: Document) -> Iterator[Diagnostic]:
    levers = site.settings.levers or ()
    never = site.settings.never
    for key, listed in (("levers", levers), ("never", never)):
        if len(listed) > MAX_LEVERS:
            yield document.diagnostic([key], f"{key} has {len(listed):,} entries: the limit is {MAX_LEVERS}")
            return
    for index, rule in enumerate(never):
        if cause := place_fault(site, rule.kind, rule.at):
            yield document.diagnostic(("never", index, "at"), cause)
    for index, lever in enumerate(levers):
        for place in lever.places:
            if cause := place_fault(site, lever.kind, place, lever.to):
                yield document.diagnostic(("levers", index), cause)
            elif any(rule.forbids(lever.kind, place) for rule in never):
                cause = f"`never` forbids this lever at {quoted(place)}: remove one of the two"
                yield document.diagnostic(("levers", index), cause)
