"""Sample the twin for InfluxDB, and keep the points until it has them.

The client takes most of a second to import, so the modules that use it are imported on the worker threads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.service.credentials import for_influxdb
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.health import LinkHealth
from crowdtwin.twin.service.outbox import ALERTS_KEPT, Outbox
from crowdtwin.twin.service.reports import REPORTS
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.settings.service import InfluxSettings

if TYPE_CHECKING:
    from crowdtwin.twin.service.influx.writer import Writer

_POINTS_KEPT = 300_000  # about 50 MB
_BATCH = 5_000  # points
_FIRST_SAMPLE = 1.0  # s after the start


class InfluxOutput:
    """Alerts have a buffer of their own, so metrics never push them out."""

    def __init__(self, settings: InfluxSettings, driver: Driver, workers: Workers) -> None:
        self._settings, self._driver, self._workers = settings, driver, workers
        self._credentials = for_influxdb(settings, driver.site.folder)
        self._metrics = Outbox("InfluxDB metrics", self._write, capacity=_POINTS_KEPT, batch=_BATCH)
        self._alerts = Outbox("InfluxDB alerts", self._write_alerts, capacity=ALERTS_KEPT, batch=_BATCH)

    def announce(self, event: AlertEvent) -> None:
        self._alerts.put([event])

    @contextmanager
    def running(self) -> Iterator[None]:
        sampling = self._workers.repeating("InfluxDB sampling", self._sample, after=_FIRST_SAMPLE)
        with self._alerts.running(self._workers), self._metrics.running(self._workers), sampling:
            yield

    def health(self) -> list[LinkHealth]:
        return [self._metrics.health(), self._alerts.health()]

    def _sample(self) -> float:
        from crowdtwin.twin.service.influx.points import report_lines

        snapshot, site = self._driver.latest(), self._driver.site.name
        self._metrics.put([line for report in REPORTS for line in report_lines(report, snapshot, site)])
        return self._settings.every

    def _write_alerts(self, events: list[AlertEvent]) -> None:
        from crowdtwin.twin.service.influx.points import alert_line

        self._write([alert_line(event) for event in events])

    def _write(self, lines: list[str]) -> None:
        self._writer.write(lines)

    @cached_property
    def _writer(self) -> "Writer":
        from crowdtwin.twin.service.influx.writer import Writer

        return Writer(self._settings, self._credentials)
