"""Alert events to the broker, at least once, also when the broker itself is killed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import msgspec
from paho.mqtt.client import Client, MQTTMessage

from crowdtwin.ingest.times import SECOND, TimeForm, parse_time
from crowdtwin.twin.alerts.events import AlertEvent, AlertState, WrittenAlert, written
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.outputs.outbox import DeliveryError, Outbox
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.store.store import Store

# A broker acknowledges before it has stored anything. This covers the 30 s in which its silence is
# noticed, and the time between its own saves.
LINGER = 45.0  # s; chosen

_BATCH = 100  # events
_REFRESH_INTERVAL = 10 * SECOND  # for the present figures in the retained alerts; chosen
_POLL_INTERVAL = 0.1  # s, while waiting for the broker's acknowledgement


class AlertSender:
    """Sends the alert events, and keeps the open alerts for the retained topics."""

    def __init__(self, driver: Driver, store: Store, client: Callable[[], Client]) -> None:
        self._driver = driver
        self._incidents = store.incidents
        self._client = client
        self._topics = Topics(driver.site.name)
        self._form = TimeForm(driver.site.timezone)
        self._open: dict[str, bytes] = {}  # each alert's latest event, by id
        self._retained: dict[str, tuple[int, bytes]] = {}  # its `seq`, and it with recent figures
        self._lock = store.writer.transaction()
        self._started = driver.clock()
        self._refreshed = self._started
        self.outbox = Outbox(store.spool("MQTT alerts", linger=LINGER), self._send, batch=_BATCH)

    def announce(self, event: AlertEvent) -> None:
        with self._lock:
            self.outbox.put(self._note(event))

    def resume(self, still_open: Iterable[AlertEvent]) -> None:
        for event in still_open:
            self._note(event)

    def retained(self) -> dict[str, bytes]:
        """The open alerts with recent figures, by topic."""
        with self._lock:
            if abs(self._driver.clock() - self._refreshed) >= _REFRESH_INTERVAL:
                self._refresh()
            events = {
                self._topics.of("open-alerts", id): payload for id, (_, payload) in self._retained.items()
            }
        self.outbox.await_commit()
        return events

    def on_connected(self) -> None:
        """On a new connection, send again what went out lately and every open alert."""
        with self._lock:
            spooled = self.outbox.spool.items()
            for event in self._open.values():
                if event not in spooled:
                    self.outbox.put(event)
        self.outbox.send_again()

    def close_if_forgotten(self, message: MQTTMessage) -> None:
        """End an alert that the broker retains from a run whose state is gone, or it would never close."""
        with suppress(ValueError, msgspec.DecodeError):  # it is no alert, and is only cleared
            alert = msgspec.json.decode(message.payload, type=WrittenAlert)
            is_older = parse_time(str(alert.opened), self._driver.site.timezone) < self._started
            if is_older and alert.id not in self._open and not self._incidents.knows(alert.id):
                now = self._form(self._driver.clock())
                close = replace(alert, seq=alert.seq + 1, state=AlertState.CLOSE, time=now)
                self.outbox.put(msgspec.json.encode(close))

    def _note(self, event: AlertEvent) -> bytes:
        payload = self._open[event.id] = self._encoded(event)
        self._retained[event.id] = event.seq, payload
        if event.state is AlertState.CLOSE:
            del self._open[event.id], self._retained[event.id]
        return payload

    def _refresh(self) -> None:
        self._refreshed = self._driver.clock()
        for alert in self._driver.latest().alerts:
            # The snapshot may be older than the latest event.
            if alert.id in self._retained and self._retained[alert.id][0] == alert.seq:
                self._retained[alert.id] = alert.seq, self._encoded(alert)

    def _encoded(self, event: AlertEvent) -> bytes:
        return msgspec.json.encode(written(event, self._form))

    def _send(self, events: list[bytes]) -> None:
        """Messages are acknowledged in order, so waiting for the last waits for all."""
        client = self._client()
        with suppress(RuntimeError, ValueError):  # paho's words for a connection that has just gone
            if client.is_connected():
                last = [client.publish(self._topics.alerts, event, qos=1) for event in events][-1]
                while client.is_connected() and not self.outbox.is_past_deadline:
                    last.wait_for_publish(_POLL_INTERVAL)
                    if last.is_published():
                        return
        raise DeliveryError("waiting for the broker")
