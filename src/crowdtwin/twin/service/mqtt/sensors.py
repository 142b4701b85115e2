"""Sensors' messages from the broker."""

import logging
from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Any, cast

from paho.mqtt.client import MQTTMessage
from paho.mqtt.matcher import MQTTMatcher

from crowdtwin.ingest.columns import MAX_NAME_LENGTH
from crowdtwin.ingest.observations import Rejection
from crowdtwin.twin.sensors.routing import RETAINED
from crowdtwin.twin.service.inputs.devices import Devices
from crowdtwin.twin.service.mqtt.connection import IsDurable, MqttConnection, SubscriptionLog
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.store.receipts import Channel, Delivery
from crowdtwin.twin.service.workers import BusyError, Workers
from crowdtwin.twin.site.settings.service import MqttSettings
from crowdtwin.twin.site.settings.sources import SourceEntry

log = logging.getLogger(__name__)


class _Listeners:
    """The sources that listen to each topic filter."""

    def __init__(
        self, sources: Iterable[SourceEntry], filter_of: Callable[[SourceEntry], str | None]
    ) -> None:
        self.filters: dict[str, list[SourceEntry]] = {}
        self._matcher: Any = cast(Any, MQTTMatcher)()
        for source in sources:
            if wanted := filter_of(source):
                self._matcher[wanted] = self.filters.setdefault(wanted, [])
                self.filters[wanted].append(source)

    def on(self, topic: str) -> list[SourceEntry]:
        return [source for sources in self._matcher.iter_match(topic) for source in sources]


def sensor_connection(
    settings: MqttSettings,
    pipeline: InputPipeline,
    workers: Workers,
    devices: Devices,
    session: SubscriptionLog,
) -> MqttConnection:
    """Apart from the output's connection, so that a full inbox holds back the broker and never an alert."""
    driver = pipeline.driver
    topics = Topics(driver.site.name)
    for_data = _Listeners(devices.sources, lambda source: source.topic)
    for_status = _Listeners(devices.sources, lambda source: source.status)

    def take(message: MQTTMessage, name: str | None) -> int:
        """Returns the ticket of the write that must be durable, or 0."""
        topic = message.topic
        delivery = _delivery(message)
        if name is None:
            watchers = for_status.on(topic)
            devices.take_status(watchers, delivery.body)
            if sources := [source for source in for_data.on(topic) if source not in watchers]:
                decoded = devices.decode(sources, delivery, topic=topic, retained=message.retain)
                return pipeline.take(delivery, decoded, timeout=None).ticket
        elif message.retain:
            reject(name, RETAINED)
        else:
            return pipeline.take(delivery, pipeline.decode(delivery, name), timeout=None).ticket
        return 0

    def reject(source: str, cause: str) -> None:
        driver.inbox.offer([Rejection(source=source, place="message", cause=cause)], timeout=None)

    def receive(message: MQTTMessage) -> IsDurable | None:
        if not message.payload:  # an empty one only clears a retained message
            return None
        name = topics.name_under("in", message.topic)
        name = None if name is None else name[:MAX_NAME_LENGTH] or "mqtt"
        try:
            ticket = take(message, name)
        except BusyError:  # the engine has died, so the broker must keep it for the next start
            return lambda: False
        except Exception:
            # Left unacknowledged, the message would come again and end every later start too.
            log.exception("A message on %r could not be read", message.topic)
            reject(name or "mqtt", "it could not be read; the service's log has the details")
            return None
        return lambda: pipeline.writer.is_durable(ticket)

    connection = MqttConnection(
        settings,
        workers,
        folder=driver.site.folder,
        name="MQTT input",
        client_id=topics.of("in"),
        subscriptions=[f"{topics.of('in')}/#", *disjoint({*for_data.filters, *for_status.filters})],
        receive=receive,
        session=session,  # the broker keeps QoS 1 messages while the service is away
        on_new_session=pipeline.end_session,
    )
    pipeline.writer.on_durable.append(connection.acknowledge)
    return connection


def _delivery(message: MQTTMessage) -> Delivery:
    """At QoS 0 nothing comes twice, and nothing is acknowledged."""
    address = f"{message.mid} {message.topic}"
    body = bytes(message.payload)
    channel: Channel = "mqtt" if message.qos else "unanswered"
    return Delivery(
        channel=channel, address=address, body=body, may_repeat=bool(message.dup) or not message.qos
    )


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that match all that the given ones do, and of which no two match the same topic.

    A broker may send a message once for each filter that it matches, and nothing marks the copies. Two
    filters that overlap are therefore replaced by the narrowest one that covers both.
    """
    wanted = set(filters)
    exact = {one for one in wanted if "+" not in one and "#" not in one}
    wild: list[list[str]] = []
    for levels in (one.split("/") for one in sorted(wanted - exact)):
        merged = levels
        while other := next((one for one in wild if _overlap(one, merged)), None):
            wild.remove(other)
            merged = _cover(other, merged)
        wild.append(merged)
    alone = [one for one in exact if not any(_overlap(one.split("/"), levels) for levels in wild)]
    return sorted([*alone, *map("/".join, wild)])


def _overlap(first: list[str], second: list[str]) -> bool:
    """Whether some topic matches both filters. `a/#` also matches `a`."""
    for one, other in zip_longest(first, second):
        if "#" in (one, other):
            return True
        if None in (one, other) or (one != other and "+" not in (one, other)):
            return False
    return True


def _cover(first: list[str], second: list[str]) -> list[str]:
    """The narrowest filter that covers two that overlap."""
    levels: list[str] = []
    for one, other in zip_longest(first, second):
        if "#" in (one, other):
            return [*levels, "#"]
        levels.append(one if one == other else "+")
    return levels
