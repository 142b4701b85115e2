"""Alerts and reports to the broker."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import msgspec
from paho.mqtt.client import MQTTMessage, topic_matches_sub

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.links.health import LinkHealth
from crowdtwin.twin.service.mqtt.alerts import AlertSender
from crowdtwin.twin.service.mqtt.connection import MqttConnection
from crowdtwin.twin.service.mqtt.home_assistant import DAY_REPEAT, HomeAssistant
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.outlook.day import DayForecast, DayRow
from crowdtwin.twin.service.outlook.runner import Outlook
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.settings.service import MqttSettings

# Chosen values.
_RETAINED_INTERVAL = 0.2  # s between checks of the open alerts
_REPEAT_AFTER = 10.0  # s, after which a message that has not changed is sent again
_OFFLINE_TIMEOUT = 3.0  # s


class RetainedMessages:
    """Keeps the broker's retained messages equal to the twin's state.

    It owns every topic under its filters, so it also clears what an earlier run left behind.
    """

    def __init__(self, filters: Sequence[str], publish: Callable[[str, bytes], object]) -> None:
        self.filters = filters
        self._publish = publish
        self._lock = threading.Lock()
        self._held: dict[str, bytes] = {}  # by the broker, as far as is known

    def forget(self) -> None:
        """Call on every connect: the broker may have lost its messages."""
        with self._lock:
            self._held = {}

    def notice(self, message: MQTTMessage) -> None:
        """Learn what the broker holds, from what it sends to a subscription to the filters."""
        is_ours = any(topic_matches_sub(pattern, message.topic) for pattern in self.filters)
        if is_ours and message.retain and message.payload:
            with self._lock:
                self._held.setdefault(message.topic, bytes(message.payload))

    def match(self, wanted: Mapping[str, bytes]) -> None:
        with self._lock:
            held = self._held
            self._held = dict(wanted)
        for topic, payload in {**dict.fromkeys(held, b""), **wanted}.items():
            if held.get(topic) != payload:
                self._publish(topic, payload)  # an empty one clears the topic


class Publisher:
    """Figures are never retained, so none outlives the service. Open alerts and discovery are."""

    name = "MQTT"

    def __init__(
        self, settings: MqttSettings, driver: Driver, store: Store, workers: Workers, outlook: Outlook
    ) -> None:
        self._settings = settings
        self._driver = driver
        self._workers = workers
        self._outlook = outlook
        self._topics = Topics(driver.site.name)
        self._form = TimeForm(driver.site.timezone)
        self._assistant = HomeAssistant(driver.site)
        self._discovery = self._assistant.discovery() if settings.home_assistant else {}
        self._retained = RetainedMessages(
            [f"{self._topics.of('open-alerts')}/+", self._assistant.filter], self._retain
        )
        self._status = b"online"
        self._sent: dict[str, tuple[bytes, float]] = {}
        self._day: DayForecast | None = None
        self._day_messages: dict[str, bytes] = {}  # of that forecast
        self._alerts = AlertSender(driver, store, lambda: self._connection)
        self._connection: MqttConnection = MqttConnection(
            settings,
            workers,
            folder=driver.site.folder,
            name="MQTT output",
            client_id=self._topics.of("out"),
            subscriptions=self._retained.filters,
            receive=self._notice,
            on_connected=self._on_connected,
            on_loss=self._alerts.outbox.send_again,
        )
        self._connection.will_set(self._topics.status, "offline", qos=1, retain=True)

    def announce(self, event: AlertEvent) -> None:
        self._alerts.announce(event)

    def health(self) -> list[LinkHealth]:
        return [self._connection.link.health, self._alerts.outbox.health()]

    @contextmanager
    def running(self) -> Iterator[None]:
        self._alerts.resume(self._driver.latest().sent_alerts)
        with self._connection.running():
            try:
                with (
                    self._alerts.outbox.running(self._workers),
                    self._workers.repeating("MQTT reports", self._report),
                    self._workers.repeating("MQTT retained state", self._keep_retained),
                ):
                    yield
            finally:
                self._publish_offline()

    def _notice(self, message: MQTTMessage) -> None:
        self._retained.notice(message)
        if message.retain and self._topics.name_under("open-alerts", message.topic):
            self._alerts.close_if_forgotten(message)

    def _on_connected(self) -> None:
        self._sent = {}
        self._retained.forget()
        self._retain(self._topics.status, self._status)
        self._alerts.on_connected()

    def _publish_offline(self) -> None:
        self._keep_retained()
        self._status = b"offline"  # also for a connection that comes up at the last moment
        goodbye = self._connection.publish(self._topics.status, self._status, qos=1, retain=True)
        with suppress(RuntimeError, ValueError):  # the broker is away, and has published the last will
            goodbye.wait_for_publish(_OFFLINE_TIMEOUT)
            if goodbye.is_published():  # so that a reload repeats nothing
                self._alerts.outbox.spool.forget_sent(lingering_too=True)

    def _keep_retained(self) -> float:
        if self._connection.is_connected():
            self._retained.match(self._alerts.retained() | self._discovery)
        return _RETAINED_INTERVAL

    def _report(self) -> float:
        if self._connection.is_connected():
            self._send(self._messages(self._driver.latest()), _REPEAT_AFTER)
            self._send(self._day_forecasts(), DAY_REPEAT)
        return self._settings.every

    def _send(self, messages: Mapping[str, bytes], repeat_after: float) -> None:
        now = time.monotonic()
        for topic, payload in messages.items():
            last, sent_at = self._sent.get(topic, (b"", -math.inf))
            if payload != last or now - sent_at >= repeat_after:
                self._connection.publish(topic, payload)
                self._sent[topic] = payload, now

    def _messages(self, snapshot: Snapshot) -> dict[str, bytes]:
        tables = {report.name: list(report.rows(snapshot, self._form)) for report in self._outlook.tables}
        messages = {self._topics.of(name): msgspec.json.encode(rows) for name, rows in tables.items() if rows}
        if self._settings.home_assistant:
            messages |= self._assistant.states(snapshot, tables["presence"])
        return messages

    def _day_forecasts(self) -> dict[str, bytes]:
        day = self._outlook.day()
        if day is None:
            return {}
        if day is not self._day:
            self._day_messages = {
                self._topics.of("day", rows[0].zone): _day_message(self._form(day.made), rows)
                for rows in day.rows(self._outlook.zones, self._form)
            }
            self._day = day
        return self._day_messages

    def _retain(self, topic: str, payload: bytes) -> None:
        self._connection.publish(topic, payload, qos=1, retain=True)


def _day_message(made: float | str, rows: Sequence[DayRow]) -> bytes:
    peak = max((row.count for row in rows if row.count is not None), default=None)
    forecast = [{"time": row.time, "count": row.count, "low": row.low, "high": row.high} for row in rows]
    return msgspec.json.encode({"time": made, "zone": rows[0].zone, "peak": peak, "forecast": forecast})
