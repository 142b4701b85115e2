"""Alert events to the broker, at least once, also when the broker itself is killed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import msgspec
from paho.mqtt.client import Client, MQTTMessage

from crowdtwin.ingest.times import TimeForm, parse_time
from crowdtwin.twin.alerts.events import AlertEvent, AlertState, WrittenAlert, written
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.outputs.outbox import DeliveryError, Outbox
from crowdtwin.twin.service.running.driver import Driver
from crowdtwin.twin.service.store.store import Store

# A broker acknowledges before it has stored anything. This covers the 30 s in which its silence is
# noticed, and the time between its own saves.
LINGER = 45.0  # s

_BATCH = 100  # events
_LOOK_EVERY = 0.1  # s, while waiting for the broker's acknowledgement


class AlertSender:
    def __init__(self, driver: Driver, store: Store, client: Callable[[], Client]) -> None:
        self._driver, self._incidents, self._client = driver, store.incidents, client
        self._topics, self._form = Topics(driver.site.name), TimeForm(driver.site.timezone)
        self._open: dict[str, bytes] = {}  # each alert's latest event, by id
        self._lock, self._started = store.scribe.together(), driver.clock()
        self.outbox = Outbox(store.spool("MQTT alerts", linger=LINGER), self._send, batch=_BATCH)

    def announce(self, event: AlertEvent) -> None:
        with self._lock:
            self.outbox.put(self._note(event))

    def resume(self, still_open: Iterable[AlertEvent]) -> None:
        for event in still_open:
            self._note(event)

    def retained(self) -> dict[str, bytes]:
        """The open alerts, by topic."""
        with self._lock:
            events = {self._topics.of("open-alerts", alert): event for alert, event in self._open.items()}
        self.outbox.await_commit()
        return events

    def greet(self) -> None:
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
        payload = self._open[event.id] = msgspec.json.encode(written(event, self._form))
        if event.state is AlertState.CLOSE:
            del self._open[event.id]
        return payload

    def _send(self, events: list[bytes]) -> None:
        """Messages are acknowledged in order, so waiting for the last waits for all."""
        client = self._client()
        with suppress(RuntimeError, ValueError):  # paho's words for a connection that has just gone
            if client.is_connected():
                last = [client.publish(self._topics.alerts, event, qos=1) for event in events][-1]
                while client.is_connected() and not self.outbox.is_out_of_time:
                    last.wait_for_publish(_LOOK_EVERY)
                    if last.is_published():
                        return
        raise DeliveryError("waiting for the broker")
