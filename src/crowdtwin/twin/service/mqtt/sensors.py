"""Sensors' messages from the broker."""

import logging

from paho.mqtt.client import MQTTMessage

from crowdtwin.ingest.columns import LONGEST_NAME
from crowdtwin.ingest.observations import Rejection
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.inbox import BusyError
from crowdtwin.twin.service.intake import take_in
from crowdtwin.twin.service.mqtt.connection import RETAINED, Connection
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.settings.service import MqttSettings

log = logging.getLogger(__name__)


def sensor_connection(settings: MqttSettings, driver: Driver, workers: Workers) -> Connection:
    """Apart from the output's connection, so that a full inbox holds back the broker and never an alert."""
    topics = Topics(driver.site.name)

    def receive(message: MQTTMessage) -> None:
        source = topics.name_under("in", message.topic)
        if source is not None and message.payload:  # an empty one only clears a retained message
            _take(driver, source[:LONGEST_NAME] or "mqtt", message)

    return Connection(
        settings,
        workers,
        name="MQTT input",
        client_id=topics.of("in"),
        subscriptions=[f"{topics.of('in')}/#"],
        receive=receive,
        keep_session=True,  # the broker keeps QoS 1 messages while the service is away
    )


def _take(driver: Driver, source: str, message: MQTTMessage) -> None:
    def reject(cause: str) -> None:
        driver.inbox.offer([Rejection(source=source, place="message", cause=cause)], patience=None)

    if message.retain:
        reject(RETAINED)
        return
    try:
        take_in(driver, bytes(message.payload), source=source, patience=None)
    except BusyError:
        raise
    except Exception:
        # Left unacknowledged, the message would come again and end every later start too.
        log.exception("A message from %r could not be read", source)
        reject("it could not be read; the service's log has the details")
