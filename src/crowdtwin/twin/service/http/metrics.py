"""The service's metrics, in Prometheus's text format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from crowdtwin.twin.sensors.ledger import RowBalance
from crowdtwin.twin.service.links.health import LinkHealth
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.state.failures import PartFailure

_Family = type[CounterMetricFamily] | type[GaugeMetricFamily]
_Gauge = GaugeMetricFamily
_Counter = CounterMetricFamily

_OF_SITES: dict[str, tuple[_Family, str, Callable[[SiteStatus], float | None]]] = {
    "ready": (_Gauge, "Whether the twin takes input", lambda site: site.ready),
    "lag_seconds": (_Gauge, "How long the latest input took to be worked in", lambda site: site.load.lag),
    "overloaded": (_Gauge, "Whether work is being thinned", lambda site: bool(site.load.thinning)),
    "open_alerts": (_Gauge, "Alerts that are open", lambda site: site.alerts),
    "silent_sources": (_Gauge, "Sensors that have fallen silent", lambda site: site.silent_sources),
    "rows": (_Counter, "Track points, counts and levels taken", lambda site: site.load.rows),
    "rejected": (_Counter, "Messages and rows refused", lambda site: site.rejected),
    "dropped_frames": (_Counter, "Stale frames left out", lambda site: site.load.dropped_frames),
    "skipped_forecasts": (_Counter, "Forecasts left out", lambda site: site.load.skipped_forecasts),
}
_OF_SOURCES: dict[str, tuple[str, Callable[[RowBalance], int]]] = {
    "source_rows_received": ("Rows that came: the sum of the other three", lambda rows: rows.received),
    "source_rows_counted": ("Rows that were used", lambda rows: rows.counted),
    "source_rows_repeated": ("Rows that had been counted before", lambda rows: rows.repeats),
    "source_rows_rejected": ("Rows that were left out", lambda rows: rows.rejected),
}
_OF_LINKS: dict[str, tuple[_Family, str, Callable[[LinkHealth], float | None]]] = {
    "link_up": (_Gauge, "Whether the server or device answers", lambda link: link.up),
    "link_waiting": (_Gauge, "Items kept until it is back", lambda link: link.waiting),
    "link_dropped": (_Counter, "Items given up", lambda link: link.dropped),
}
_OF_PARTS: dict[str, tuple[_Family, str, Callable[[PartFailure], float]]] = {
    "part_failing": (_Gauge, "Whether the part's last attempt failed", lambda part: part.is_failing),
    "part_failures": (_Counter, "Attempts of the part that failed", lambda part: part.times),
}


def exposition(sites: Sequence[SiteStatus]) -> bytes:
    """Prometheus's text format. A figure that is unknown is left out."""
    return generate_latest(_SiteCollector(sites)) + generate_latest(ProcessCollector(registry=None))


@dataclass(frozen=True)
class _SiteCollector(Collector):
    sites: Sequence[SiteStatus]

    def collect(self) -> Iterator[Metric]:
        for name, (kind, meaning, of_site) in _OF_SITES.items():
            family = kind(f"crowdtwin_{name}", meaning, labels=["site"])
            for site in self.sites:
                if (value := of_site(site)) is not None:
                    family.add_metric([site.name], value)
            yield family
        yield from self._of_sources()
        for name, (kind, meaning, of_link) in _OF_LINKS.items():
            family = kind(f"crowdtwin_{name}", meaning, labels=["site", "link"])
            for site in self.sites:
                for link in site.links:
                    if (value := of_link(link)) is not None:
                        family.add_metric([site.name, link.name], value)
            yield family
        yield from self._of_parts()
        steps = SummaryMetricFamily("crowdtwin_step_seconds", "The engine's time on a batch", labels=["site"])
        for site in self.sites:
            steps.add_metric([site.name], site.load.steps, site.load.step_seconds)
        yield steps

    def _of_parts(self) -> Iterator[Metric]:
        for name, (kind, meaning, of_part) in _OF_PARTS.items():
            family = kind(f"crowdtwin_{name}", meaning, labels=["site", "part"])
            for site in self.sites:
                for failure in site.failures:
                    family.add_metric([site.name, failure.part], of_part(failure))
            yield family

    def _of_sources(self) -> Iterator[Metric]:
        for name, (meaning, of_rows) in _OF_SOURCES.items():
            family = _Counter(f"crowdtwin_{name}", meaning, labels=["site", "source"])
            for site in self.sites:
                for source, rows in site.source_rows.items():
                    family.add_metric([site.name, source], of_rows(rows))
            yield family
