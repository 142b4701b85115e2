"""Operators' actions from the broker."""

import logging

import msgspec
from paho.mqtt.client import MQTTMessage
from pydantic import ValidationError

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.sensors.routing import RETAINED
from crowdtwin.twin.service.actions.catalogue import ORDERS
from crowdtwin.twin.service.actions.order import Confirmation
from crowdtwin.twin.service.mqtt.connection import Connection
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.runtime.inbox import BusyError
from crowdtwin.twin.service.runtime.intake import Intake
from crowdtwin.twin.service.wire import LARGEST_REQUEST, explain
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.settings.service import MqttSettings
from crowdtwin.twin.state.actions import check_known

log = logging.getLogger(__name__)


def action_connection(settings: MqttSettings, intake: Intake, workers: Workers) -> Connection:
    """Apart from the sensors' connection, so that an action never waits behind their backlog.

    The broker keeps nothing for it: an old head count or mode must not be taken for the present one.
    """
    topics = Topics(intake.driver.site.name)

    def receive(message: MQTTMessage) -> None:
        name = topics.name_under("actions", message.topic)
        if name is None or not message.payload:
            return
        try:
            reply = {"ok": True, **msgspec.to_builtins(_carry_out(intake, name, message))}
        except (InputError, BusyError) as error:
            log.warning("The action %s by MQTT was refused: %s", quoted(name), error)
            reply = {"ok": False, "action": name, "detail": str(error)}
        connection.publish(topics.of("replies"), msgspec.json.encode(reply), qos=1)

    connection = Connection(
        settings,
        workers,
        folder=intake.driver.site.folder,
        name="MQTT actions",
        client_id=topics.of("actions"),
        subscriptions=[f"{topics.of('actions')}/+"],
        receive=receive,
    )
    return connection


def _carry_out(intake: Intake, name: str, message: MQTTMessage) -> Confirmation:
    check_known("action", name, list(ORDERS))
    if message.retain:
        raise InputError(RETAINED)
    if len(message.payload) > LARGEST_REQUEST:
        raise InputError(f"it is over the limit of {LARGEST_REQUEST // 2**20} MiB: send it in parts")
    try:
        order = ORDERS[name].model_validate_json(message.payload)
    except ValidationError as error:
        raise InputError(explain(error.errors())) from None
    return order.carry_out(intake, via="MQTT")
