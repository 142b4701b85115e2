"""Alerts and reports to the broker."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent, written
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.health import LinkHealth
from crowdtwin.twin.service.mqtt.connection import Connection
from crowdtwin.twin.service.mqtt.home_assistant import HomeAssistant
from crowdtwin.twin.service.mqtt.retained import Retained
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.outbox import ALERTS_KEPT, DeliveryError, Outbox
from crowdtwin.twin.service.reports import REPORTS
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.settings.service import MqttSettings

_RETAINED_EVERY = 0.2  # s between looks at the open alerts
_REPEAT_AFTER = 10.0  # s, after which a message that has not changed is sent again
_FAREWELL_PATIENCE = 3.0  # s


class Publisher:
    """Figures are never retained, so none outlives the service. Open alerts and discovery are."""

    def __init__(self, settings: MqttSettings, driver: Driver, workers: Workers) -> None:
        self._settings, self._driver, self._workers = settings, driver, workers
        self._topics, self._form = Topics(driver.site.name), TimeForm(driver.site.timezone)
        self._assistant = HomeAssistant(driver.site)
        self._discovery = self._assistant.discovery() if settings.home_assistant else {}
        self._retained = Retained(
            [f"{self._topics.of('open-alerts')}/+", self._assistant.filter], self._retain
        )
        self._status = b"online"
        self._sent: dict[str, tuple[bytes, float]] = {}
        self._alerts = Outbox("MQTT alerts", self._send_alerts, capacity=ALERTS_KEPT, batch=1)
        self._connection = Connection(
            settings,
            workers,
            folder=driver.site.folder,
            name="MQTT output",
            client_id=self._topics.of("out"),
            subscriptions=self._retained.filters,
            receive=self._retained.notice,
            greet=self._greet,
        )
        self._connection.will_set(self._topics.status, "offline", qos=1, retain=True)

    def announce(self, event: AlertEvent) -> None:
        self._alerts.put([event])

    def health(self) -> list[LinkHealth]:
        return [self._connection.link.health, self._alerts.health()]

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._connection.running():
            try:
                with (
                    self._alerts.running(self._workers),
                    self._workers.repeating("MQTT reports", self._report),
                    self._workers.repeating("MQTT retained state", self._keep_retained),
                ):
                    yield
            finally:
                self._say_goodbye()

    def _send_alerts(self, events: list[AlertEvent]) -> None:
        """From here paho keeps each message, across reconnections, until the broker has acknowledged it."""
        if not self._connection.is_connected():
            raise DeliveryError("waiting for the broker")
        for event in events:
            self._connection.publish(self._topics.alerts, self._encode(event), qos=1)

    def _greet(self) -> None:
        self._sent = {}
        self._retained.forget()
        self._retain(self._topics.status, self._status)

    def _say_goodbye(self) -> None:
        """Messages are acknowledged in order, so waiting for this one waits for every alert."""
        self._keep_retained()
        self._status = b"offline"  # also for a connection that comes up at the last moment
        goodbye = self._connection.publish(self._topics.status, self._status, qos=1, retain=True)
        with suppress(RuntimeError, ValueError):  # the broker is away, and has published the last will
            goodbye.wait_for_publish(_FAREWELL_PATIENCE)

    def _keep_retained(self) -> float:
        if self._connection.is_connected():
            alerts = self._driver.latest().alerts
            open_alerts = {self._topics.of("open-alerts", event.id): self._encode(event) for event in alerts}
            self._retained.match(open_alerts | self._discovery)
        return _RETAINED_EVERY

    def _report(self) -> float:
        if self._connection.is_connected():
            now = time.monotonic()
            for topic, payload in self._messages(self._driver.latest()).items():
                last, sent_at = self._sent.get(topic, (b"", -math.inf))
                if payload != last or now - sent_at >= _REPEAT_AFTER:
                    self._connection.publish(topic, payload)
                    self._sent[topic] = payload, now
        return self._settings.every

    def _messages(self, snapshot: Snapshot) -> dict[str, bytes]:
        tables = {report.name: list(report.rows(snapshot, self._form)) for report in REPORTS}
        messages = {self._topics.of(name): msgspec.json.encode(rows) for name, rows in tables.items() if rows}
        return messages | (self._assistant.states(snapshot) if self._settings.home_assistant else {})

    def _retain(self, topic: str, payload: bytes) -> None:
        self._connection.publish(topic, payload, qos=1, retain=True)

    def _encode(self, event: AlertEvent) -> bytes:
        return msgspec.json.encode(written(event, self._form))
