"""`crowdtwin setup`"""

from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import console
from crowdtwin.twin.cli.serving import until_stopped


def setup(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", file_okay=False, help="The site's folder; it is made if need be.")
    ],
    timezone: Annotated[
        str | None, typer.Option(help="Of a new site, such as Europe/Vienna; by default this machine's.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    state: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Where the twin keeps what it learns, as for `serve`."),
    ] = None,
) -> None:
    """Serve a site on this machine, starting it from nothing if need be, to draw it in the browser."""
    from crowdtwin.twin.authoring.importers.writing import start_blank
    from crowdtwin.twin.service.service import Service
    from crowdtwin.twin.service.store.folder import default_state
    from crowdtwin.twin.site.reader import SITE_FILE, load_site

    with until_stopped():
        is_new = not (folder / SITE_FILE).exists()
        site = load_site(start_blank(folder, timezone=timezone) if is_new else folder)
        with Service(site, port=port, state=state or default_state()) as service:
            console.print(f"{site.name} is live at {service.url}")
            console.print(f"Set it up at {service.url.rstrip('/')}/setup")
            service.wait()
