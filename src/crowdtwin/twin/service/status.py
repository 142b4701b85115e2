"""A site's status, from figures that the twin already has."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.sensors.ledger import RowBalance
from crowdtwin.twin.service.links.health import LinkHealth
from crowdtwin.twin.service.links.secrets import redact_secrets
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.runtime.load import Load
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.state.failures import PartFailure
from crowdtwin.twin.state.situation import Mode

_MAX_CAUSE = 300  # characters; chosen. It is cut after redaction, which would miss half a secret


@dataclass(frozen=True, kw_only=True)
class SiteStatus:
    """One site at a glance."""

    name: str
    display_name: str | None = None  # None where it is not known, or is the name itself
    ready: bool = False
    mode: Mode | None = None
    worker: str | None = None  # its address, on a cluster
    alerts: int | None = None  # those open
    severity: str | None = None  # of the worst of them
    people: int | None = None  # on the plan, or else in the zones; None while no zone is known
    unknown_zones: int = 0  # that `people` leaves out
    fullest_zone: str | None = None  # of those with a capacity and a known count
    fullest_zone_name: str | None = None  # as people read it
    fullest_share: float | None = None  # of its capacity
    reporting_sources: int = 0
    silent_sources: int = 0
    rejected: int = 0  # messages and rows, since the twin started
    source_rows: dict[str, RowBalance] = field(default_factory=dict)
    load: Load = field(default_factory=Load)
    links: tuple[LinkHealth, ...] = ()
    failures: tuple[PartFailure, ...] = ()  # the parts that have raised an exception


def without_secrets(failure: PartFailure) -> PartFailure:
    return replace(failure, cause=redact_secrets(failure.cause)[:_MAX_CAUSE])


def status_of(driver: Driver, workers: Workers, links: Sequence[LinkHealth] = ()) -> SiteStatus:
    """The status of the twin that `driver` runs. It is not ready before its first snapshot."""
    site = driver.site
    if (snapshot := driver.latest_if_any()) is None:
        return SiteStatus(name=site.name, display_name=site.settings.display_name)
    counts = snapshot.occupancy.value
    people, unknown = _people(snapshot)
    shares = counts / snapshot.facts.capacity
    fullest = int(np.nanargmax(shares)) if np.isfinite(shares).any() else None
    return SiteStatus(
        name=site.name,
        display_name=site.settings.display_name,
        ready=True,
        mode=snapshot.situation.mode,
        alerts=len(snapshot.alerts),
        severity=min((alert.severity for alert in snapshot.alerts), default=None),  # critical sorts first
        people=people,
        unknown_zones=unknown,
        fullest_zone=None if fullest is None else snapshot.zones[fullest],
        fullest_zone_name=None if fullest is None else site.display_names.zone(snapshot.zones[fullest]),
        fullest_share=None if fullest is None else round(float(shares[fullest]), 3),
        reporting_sources=sum(source.is_reporting for source in snapshot.sources),
        silent_sources=sum(source.silent for source in snapshot.sources),
        rejected=sum(source.rejected for source in snapshot.sources),
        source_rows={source.id: RowBalance() + source for source in snapshot.sources},
        load=driver.shedder.load,
        links=tuple(links),
        failures=tuple(map(without_secrets, (*snapshot.failures, *workers.failures()))),
    )


def _people(snapshot: Snapshot) -> tuple[int | None, int]:
    """The people in the whole site, each once, and the number of zones that are left out as unknown."""
    counts = snapshot.occupancy.value
    is_known = np.isfinite(counts)
    if not is_known.any():
        return None, len(counts)
    enclosing = snapshot.facts.enclosing
    is_outermost = np.ones_like(is_known)  # no zone round it is known
    for zone, outer in enclosing.items():
        is_outermost[zone] = not is_known[list(outer)].any()
    is_left_out = is_outermost & ~is_known
    is_left_out[[outer[0] for outer in enclosing.values()]] = False  # its parts stand for it
    tracked = snapshot.people.presence.sum() if snapshot.people else 0
    return round(tracked or counts[is_outermost & is_known].sum()), int(is_left_out.sum())
