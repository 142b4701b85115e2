"""`crowdtwin demo`"""

import logging
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import console


def demo(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8000, or a free one if that is busy.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another crowd.")] = 0,
) -> None:
    """Show the twin of a simulated station, fed over MQTT, in which incidents happen."""
    from crowdtwin.twin.cli.serving import until_stopped
    from crowdtwin.twin.demo.demo import run_demo

    def announce(url: str, broker_port: int) -> None:
        print(f"The dashboard is at {url}", flush=True)
        console.print(f"Sensors and alerts are on MQTT at 127.0.0.1:{broker_port}, under crowdtwin/.")
        console.print("The first incident comes in half a minute. Press Ctrl-C to stop.")

    with until_stopped(logging.WARNING):
        run_demo(port=port, seed=seed, on_ready=announce)
