"""Sensors' messages from the broker."""

import logging

from paho.mqtt.client import MQTTMessage

from crowdtwin.ingest.observations import Rejection
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.inbox import BusyError
from crowdtwin.twin.service.intake import take_in
from crowdtwin.twin.service.mqtt.connection import Connection
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.settings.service import MqttSettings

log = logging.getLogger(__name__)

_RETAINED = "the broker had retained it, so its age is unknown; publish without the retain flag"


class Receiver:
    """Has a connection of its own, so that a full inbox can hold back the broker and never an alert."""

    def __init__(self, settings: MqttSettings, driver: Driver, workers: Workers) -> None:
        self._driver, self._topics = driver, Topics(driver.site.name)
        self.connection = Connection(
            settings,
            workers,
            name="MQTT input",
            client_id=self._topics.of("in"),
            subscriptions=[f"{self._topics.of('in')}/#"],
            receive=self._receive,
            keep_session=True,  # the broker keeps QoS 1 messages while the service is away
        )

    def _receive(self, message: MQTTMessage) -> None:
        source = self._topics.name_under("in", message.topic)
        if source is None or not message.payload:  # an empty one only clears a retained message
            return
        if message.retain:
            self._reject(source, _RETAINED)
            return
        try:
            take_in(self._driver, bytes(message.payload), source=source, patience=None)
        except BusyError:
            raise
        except Exception:
            # Left unacknowledged, the message would come again and end every later start too.
            log.exception("A message from %r could not be read", source)
            self._reject(source, "it could not be read; the service's log has the details")

    def _reject(self, source: str, cause: str) -> None:
        self._driver.inbox.offer([Rejection(source=source, place="message", cause=cause)], patience=None)
