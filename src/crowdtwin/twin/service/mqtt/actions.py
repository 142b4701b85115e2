"""Operators' actions from the broker."""

import logging

import msgspec
from paho.mqtt.client import MQTTMessage
from pydantic import ValidationError

from crowdtwin.ingest.errors import InputError, check_known, quoted
from crowdtwin.twin.sensors.routing import RETAINED
from crowdtwin.twin.service.actions import BODIES, Confirmation, submit_action
from crowdtwin.twin.service.mqtt.connection import MqttConnection
from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.schema import MAX_REQUEST_BYTES, describe_errors
from crowdtwin.twin.service.workers import BusyError, Workers
from crowdtwin.twin.site.settings.service import MqttSettings

log = logging.getLogger(__name__)


def action_connection(settings: MqttSettings, pipeline: InputPipeline, workers: Workers) -> MqttConnection:
    """Apart from the sensors' connection, so that an action never waits behind their backlog.

    The broker keeps nothing for it: an old head count or mode must not be taken for the present one.
    """
    topics = Topics(pipeline.driver.site.name)

    def receive(message: MQTTMessage) -> None:
        name = topics.name_under("actions", message.topic)
        if name is None or not message.payload:
            return
        try:
            reply = {"ok": True, **msgspec.to_builtins(_apply(pipeline, name, message))}
        except (InputError, BusyError) as error:
            log.warning("The action %s by MQTT was refused: %s", quoted(name), error)
            reply = {"ok": False, "action": name, "detail": str(error)}
        connection.publish(topics.of("replies"), msgspec.json.encode(reply), qos=1)

    connection = MqttConnection(
        settings,
        workers,
        folder=pipeline.driver.site.folder,
        name="MQTT actions",
        client_id=topics.of("actions"),
        subscriptions=[f"{topics.of('actions')}/+"],
        receive=receive,
    )
    return connection


def _apply(pipeline: InputPipeline, name: str, message: MQTTMessage) -> Confirmation:
    check_known("action", name, list(BODIES))
    if message.retain:
        raise InputError(RETAINED)
    if len(message.payload) > MAX_REQUEST_BYTES:
        raise InputError(f"it is over the limit of {MAX_REQUEST_BYTES // 2**20} MiB: send it in parts")
    try:
        body = BODIES[name].model_validate_json(message.payload)
    except ValidationError as error:
        raise InputError(describe_errors(error.errors())) from None
    return submit_action(pipeline, name, body, via="MQTT")
