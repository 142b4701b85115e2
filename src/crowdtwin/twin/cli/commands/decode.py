"""`crowdtwin decode`"""

from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.twin.cli.common import console, running

if TYPE_CHECKING:
    from crowdtwin.twin.site.settings.sources import SourceEntry
    from crowdtwin.twin.site.site import Site


def decode(
    name: Annotated[str, typer.Argument(metavar="FORMAT", help="Such as xovis, axis or generic.")],
    file: Annotated[typer.FileBinaryRead, typer.Argument(metavar="FILE", help="One payload; - reads stdin.")],
    topic: Annotated[str, typer.Option(help="The topic that it came on, where that tells what it is.")] = "",
    site_file: Annotated[
        Path | None, typer.Option("--site", help="Also show what it means on this site.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="Which of the site's sources sent it.")] = None,
) -> None:
    """Show what the twin makes of a sensor's message. Exits 1 if any of it is unusable."""
    from crowdtwin.ingest.messages import MAX_MESSAGE_BYTES
    from crowdtwin.ingest.registry import GENERIC, format_named, read_payload
    from crowdtwin.ingest.sources.payload import Payload
    from crowdtwin.twin.sensors.describe import describe_reading
    from crowdtwin.twin.site.reader import load_site

    with running():
        unit = format_named(name).POSITIONS
        if site_file is None and (source or name == GENERIC):
            raise InputError("give --site too, which has the source's settings")
        site = load_site(site_file) if site_file else None
        entry, timezone = (_entry(site, name, source), site.timezone) if site else (None, UTC)
        payload = Payload(file.read(MAX_MESSAGE_BYTES), topic, timezone, entry.paths if entry else None)
    report = read_payload(name, payload)
    for reading in report.readings:
        typer.echo(describe_reading(reading, unit, timezone, entry))
    for cause in dict.fromkeys(report.faults):
        console.print(f"{file.name}: {cause}", style="red")
    if report.faults:
        raise typer.Exit(1)
    if report.ignored:
        console.print("It says nothing about people, and is ignored.")


def _entry(site: "Site", name: str, source: str | None) -> "SourceEntry":
    entries = {entry.id: entry for entry in site.settings.sources if entry.format == name}
    if source is None and len(entries) == 1:
        return next(iter(entries.values()))
    if source not in entries:
        problem = "give --source" if source is None else f"no {name} source is called {quoted(source)}"
        raise InputError(f"{problem}: {suggest(source or '', entries)}")
    return entries[source]
