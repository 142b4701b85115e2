"""`crowdtwin discover`"""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.cli.common import CaOption, TrustedNetworkOption, console, running
from crowdtwin.twin.studies.formatting import format_count

# The numbers below are chosen, not fitted.
_CONNECT_TIMEOUT = 10  # s
_MAX_LISTED = 20  # topics


def discover(
    host: Annotated[str, typer.Argument(metavar="HOST", help="The MQTT broker's name or address.")],
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="1883, or 8883 with TLS.")] = None,
    username: Annotated[str | None, typer.Option(help="The password is CROWDTWIN_MQTT_PASSWORD.")] = None,
    tls: Annotated[bool, typer.Option("--tls", help="Implied by port 8883 and by the next three.")] = False,
    ca: CaOption = None,
    certificate: Annotated[str | None, typer.Option(metavar="PEM", help="A client certificate.")] = None,
    key: Annotated[str | None, typer.Option(metavar="PEM", help="The client certificate's key.")] = None,
    trusted_network: TrustedNetworkOption = False,
    topic: Annotated[str, typer.Option(help="Listen to these topics only.")] = "#",
    seconds: Annotated[float, typer.Option(min=0, max=86_400, help="How long to listen.")] = 70,
) -> None:
    """Listen to a broker, and print the site-file lines for the sensors on it. It publishes nothing."""
    from crowdtwin.twin.sensors.discovery import Discovery
    from crowdtwin.twin.service.mqtt.connection import MqttConnection
    from crowdtwin.twin.service.workers import Workers
    from crowdtwin.twin.site.settings.service import MqttSettings, TlsSettings
    from crowdtwin.twin.site.settings.sources import check_topic

    discovery = Discovery()
    workers = Workers()
    with running():
        try:
            files = TlsSettings(ca=ca, certificate=certificate, key=key)
            settings = MqttSettings(
                host=host,
                port=port,
                username=username,
                tls=files if tls or ca or certificate else None,
                trusted_network=trusted_network,
            )
            check_topic(topic)
        except ValueError as error:
            raise InputError(str(error)) from None
        connection = MqttConnection(
            settings,
            workers,
            folder=Path(),
            name="discover",
            client_id="",
            subscriptions=[topic],
            receive=lambda message: discovery.update(message.topic, bytes(message.payload)),
        )
        with connection.running(), suppress(KeyboardInterrupt):
            connection.tried.wait(_CONNECT_TIMEOUT)
            if not connection.link.health.up:
                raise InputError(connection.link.health.problem or f"{host} does not answer as a broker")
            console.print(f"Listening for {seconds:g} s. Walk past each sensor; Ctrl+C ends it early.")
            time.sleep(seconds)
        workers.check()
    if strange := discovery.unrecognised_topics:
        listed = ", ".join(map(quoted, strange[:_MAX_LISTED])) + (", ..." * (len(strange) > _MAX_LISTED))
        console.print(
            f"Nothing about people was recognised on {format_count(len(strange), 'topic')}: {listed}"
        )
    if not discovery.found:
        console.print("No sensor was found. Some report only on change, or every ten minutes.", style="red")
        raise typer.Exit(1)
    typer.echo(discovery.site_lines())
    console.print(f"Found {format_count(discovery.found, 'source')}. Replace the words in capitals.")
