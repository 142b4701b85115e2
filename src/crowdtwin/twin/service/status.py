"""A site's status, from figures that the twin already has."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from crowdtwin.twin.sensors.ledger import RowBalance
from crowdtwin.twin.service.links.health import LinkHealth
from crowdtwin.twin.service.links.secrets import redact_secrets
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.runtime.load import Load
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.state.failures import PartFailure

_MAX_CAUSE = 300  # characters; chosen. It is cut after redaction, which would miss half a secret


@dataclass(frozen=True, kw_only=True)
class SiteStatus:
    """One site at a glance."""

    name: str
    ready: bool = False
    worker: str | None = None  # its address, on a cluster
    alerts: int | None = None  # those open
    severity: str | None = None  # of the worst of them
    people: int | None = None  # on the plan; None without one, or while no zone is known
    fullest_zone: str | None = None  # of those with a capacity and a known count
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
    if (snapshot := driver.latest_if_any()) is None:
        return SiteStatus(name=driver.site.name)
    counts = snapshot.occupancy.value
    people = snapshot.people
    shares = counts / snapshot.facts.capacity
    fullest = int(np.nanargmax(shares)) if np.isfinite(shares).any() else None
    return SiteStatus(
        name=driver.site.name,
        ready=True,
        alerts=len(snapshot.alerts),
        severity=min((alert.severity for alert in snapshot.alerts), default=None),  # critical sorts first
        people=round(people.presence.sum()) if people and np.isfinite(counts).any() else None,
        fullest_zone=None if fullest is None else snapshot.zones[fullest],
        fullest_share=None if fullest is None else round(float(shares[fullest]), 3),
        reporting_sources=sum(source.is_reporting for source in snapshot.sources),
        silent_sources=sum(source.silent for source in snapshot.sources),
        rejected=sum(source.rejected for source in snapshot.sources),
        source_rows={source.id: RowBalance() + source for source in snapshot.sources},
        load=driver.shedder.load,
        links=tuple(links),
        failures=tuple(map(without_secrets, (*snapshot.failures, *workers.failures()))),
    )
