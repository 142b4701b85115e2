"""Sample the twin for InfluxDB, and keep the points until it has them.

The client takes most of a second to import, so the modules that use it are imported on the worker threads.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import msgspec

from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.service.links.credentials import for_influxdb
from crowdtwin.twin.service.links.health import LinkHealth
from crowdtwin.twin.service.outlook.day import DayForecast, DayRow
from crowdtwin.twin.service.outlook.runner import Outlook
from crowdtwin.twin.service.outputs.outbox import Outbox
from crowdtwin.twin.service.outputs.tables import PublishedTable
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.store.incidents import decode_event
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.store.writer import Priority
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.settings.service import InfluxSettings

if TYPE_CHECKING:
    from crowdtwin.twin.service.influx.writer import InfluxWriter

# Chosen values.
_BATCH = 200  # samples or events
_FIRST_SAMPLE = 1.0  # s after the start
_LINES = 5000  # of the history in one item, as InfluxDB advises for a batch
_MAX_WAITING = 2  # items, above which the history waits
_EXPORT_PAUSE = 0.2  # s between two days of it


class InfluxOutput:
    """Alerts have a spool of their own, so metrics never push them out."""

    name = "InfluxDB"

    def __init__(
        self, settings: InfluxSettings, driver: Driver, store: Store, workers: Workers, outlook: Outlook
    ) -> None:
        self._settings = settings
        self._driver = driver
        self._usage = store.usage
        self._workers = workers
        self._outlook = outlook
        self._day: DayForecast | None = None  # the last that was sampled
        self._credentials = for_influxdb(settings, driver.site.folder)
        self._metrics = Outbox(
            store.spool("InfluxDB metrics", priority=Priority.LOW), self._write_samples, batch=_BATCH
        )
        self._alerts = Outbox(store.spool("InfluxDB alerts"), self._write_alerts, batch=_BATCH)

    def announce(self, event: AlertEvent) -> None:
        self._alerts.put(msgspec.json.encode(event))

    @contextmanager
    def running(self) -> Iterator[None]:
        sampling = self._workers.repeating("InfluxDB sampling", self._sample, after=_FIRST_SAMPLE)
        exporting = self._workers.repeating("InfluxDB history", self._export, after=_FIRST_SAMPLE)
        with self._alerts.running(self._workers), self._metrics.running(self._workers), sampling, exporting:
            yield

    def health(self) -> list[LinkHealth]:
        return [self._metrics.health(), self._alerts.health()]

    def _sample(self) -> float:
        from crowdtwin.twin.service.influx.points import report_lines

        snapshot = self._driver.latest()
        site = self._driver.site.name
        tables = list(self._outlook.tables)
        if (day := self._outlook.day()) and day is not self._day:
            self._day = day
            zones = self._outlook.zones
            tables.append(PublishedTable("day", DayRow, lambda _, form: chain(*day.rows(zones, form))))
        lines = (line for report in tables for line in report_lines(report, snapshot, site))
        self._metrics.put(zlib.compress("\n".join(lines).encode()))
        return self._settings.every

    def _export(self) -> float:
        """The history waits in the state until the server is taking points, so it never fills the spool."""
        from crowdtwin.twin.service.influx.usage import changed_lines

        if len(self._metrics.spool) > _MAX_WAITING:
            return _EXPORT_PAUSE
        with self._usage.reading() as reader:
            lines, rows = changed_lines(reader, self._driver.site.name)
        for start in range(0, len(lines), _LINES):
            self._metrics.put(zlib.compress("\n".join(lines[start : start + _LINES]).encode()))
        self._usage.mark_exported(rows)
        return _EXPORT_PAUSE if rows else self._settings.every

    def _write_alerts(self, events: list[bytes]) -> None:
        from crowdtwin.twin.service.influx.points import alert_line

        self._writer.write([alert_line(decode_event(event)) for event in events])

    def _write_samples(self, samples: list[bytes]) -> None:
        self._writer.write([zlib.decompress(sample).decode() for sample in samples])

    @cached_property
    def _writer(self) -> "InfluxWriter":
        from crowdtwin.twin.service.influx.writer import InfluxWriter

        return InfluxWriter(self._settings, self._credentials)
