"""`crowdtwin serve`"""

from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import SiteArgument, console
from crowdtwin.twin.cli.live import until_stopped


def serve(
    site_file: SiteArgument,
    host: Annotated[
        str, typer.Option(help="Any but a loopback address needs CROWDTWIN_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    state: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Where to keep what the twin learns; by default in your home."),
    ] = None,
    record: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Keep all input, tracks too, for `replay`."),
    ] = None,
    threads: Annotated[int, typer.Option(min=1, max=256, help="Threads for forecasts.")] = 1,
) -> None:
    """Run a site's twin on live sensor data, with its API and dashboard."""
    from crowdtwin.twin.service.service import Service
    from crowdtwin.twin.service.state import default_state
    from crowdtwin.twin.site.reader import load_site

    with until_stopped():
        site, state = load_site(site_file), state or default_state()
        with Service(site, host=host, port=port, state=state, record=record, threads=threads) as service:
            console.print(f"{site.name} is live at {service.url}")
            service.wait()
