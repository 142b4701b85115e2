"""`crowdtwin serve`"""

from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import SchedulerOption, console
from crowdtwin.twin.cli.serving import (
    CertificateOption,
    HostOption,
    KeyOption,
    PlainOption,
    ProxiesOption,
    reload_on_hangup,
    until_stopped,
)


def serve(
    site_files: Annotated[
        list[Path], typer.Argument(metavar="SITE...", help="Site files, or folders that hold a site.yaml.")
    ],
    host: HostOption = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    state: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Where to keep what the twin learns; by default in your home."),
    ] = None,
    record: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Keep all input, tracks too, for `replay`."),
    ] = None,
    record_days: Annotated[int, typer.Option(min=1, max=3650, help="Delete recordings after so many.")] = 7,
    threads: Annotated[int, typer.Option(min=1, max=256, help="Threads for forecasts.")] = 1,
    scheduler: SchedulerOption = None,
    certificate: CertificateOption = None,
    key: KeyOption = None,
    trusted_network: PlainOption = False,
    proxies: ProxiesOption = None,
) -> None:
    """Run one or more sites' twins on live sensor data, with their API and dashboard."""
    from crowdtwin.twin.service.http.listener import Exposure
    from crowdtwin.twin.service.service import Service
    from crowdtwin.twin.service.store.folder import default_state
    from crowdtwin.twin.site.reader import load_site

    with until_stopped():
        sites = [*map(load_site, site_files)]
        state = state or default_state()
        exposure = Exposure(
            certificate=certificate, key=key, trusted_network=trusted_network, proxies=tuple(proxies or ())
        )
        with Service(
            *sites,
            host=host,
            port=port,
            exposure=exposure,
            state=state,
            record=record,
            record_days=record_days,
            threads=threads,
            scheduler=scheduler,
        ) as service:
            reload_on_hangup(service.reload)
            for site in service.statuses():
                news = f"is live at {service.url}" if site.ready else "could not start, and is being retried"
                console.print(f"{site.name} {news}")
            service.wait()
