"""`crowdtwin init`"""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.twin.authoring.importers.choices import Role, Unit
from crowdtwin.twin.cli.common import ReadOption, console, running
from crowdtwin.twin.studies.formatting import format_count

if TYPE_CHECKING:
    from crowdtwin.twin.site.site import Site

_MAX_WARNINGS = 10  # chosen
_NOUNS = {
    "obstacle": ("obstacle",),
    "line": ("counting line",),
    "stairs": ("flight of stairs", "flights of stairs"),
    "escalator": ("escalator",),
    "lift": ("lift",),
}


def init(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="DXF, WKT, GeoJSON, IMDF, a Vadere scenario, a picture, tracks, counts or a sheet of rooms.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the new site.")],
    name: Annotated[str | None, typer.Option(help="The site's name; by default the folder's.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="Such as Europe/Vienna; by default this machine's.")
    ] = None,
    units: Annotated[
        Unit | None, typer.Option(help="Of a drawing or of tracks, whatever the file says.")
    ] = None,
    layer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=ROLE", help=f"What a layer or category holds: {', '.join(Role)}."),
    ] = None,
    read: ReadOption = None,
) -> None:
    """Start a site from a drawing, a picture, tracks, counts or a spreadsheet of rooms."""
    from crowdtwin.ingest.read_options import ReadOptions
    from crowdtwin.twin.authoring.importers.draft import Hints
    from crowdtwin.twin.authoring.importers.start import start_site

    with running():
        hints = Hints(
            name=name,
            timezone=timezone,
            units=units,
            layers=_roles(layer or []),
            read=ReadOptions.parse(read or []),
        )
        started = start_site(file, out, hints)
    console.print(f"Wrote the site {quoted(started.site.name)} to {out}: {', '.join(_found(started.site))}.")
    for note in started.notes:
        console.print(f"  {note}")
    for warning in started.doubts[:_MAX_WARNINGS]:
        console.print(f"Warning: {warning}", style="yellow")
    if rest := started.doubts[_MAX_WARNINGS:]:
        console.print(f"`crowdtwin check` gives {format_count(len(rest), 'more warning')}.", style="yellow")
    console.print("Next:")
    for step in _next_steps(started.site, shlex.quote(str(out)), has_timezone=timezone is not None):
        console.print(f"  {step}")


def _roles(options: Sequence[str]) -> dict[str, Role]:
    roles = {}
    for option in options:
        layer, _, role = option.rpartition("=")
        if not layer:
            raise InputError(f"--layer is {quoted(option)}: give NAME=ROLE, such as A-WALL=wall")
        if role.lower() not in list(Role):
            raise InputError(f"--layer has no role {quoted(role)}: {suggest(role, list(Role))}")
        roles[layer] = Role(role.lower())
    return roles


def _found(site: "Site") -> Iterator[str]:
    import shapely

    kinds = Counter(feature.kind for feature in site.plan.features) if site.plan else Counter()
    if site.plan:
        floors = [site.plan.walkable(storey) for storey in site.plan.storeys]
        left, bottom, right, top = shapely.total_bounds(floors)
        yield f"{right - left:,.1f} by {top - bottom:,.1f} m"
        yield f"{shapely.area(floors).sum():,.0f} m² of floor on {format_count(len(floors), 'storey')}"
    elif site.settings.backdrops:
        yield "a picture that awaits its scale"
    yield format_count(len(site.zones), "zone")
    yield format_count(len(site.doors), "door")
    yield from (format_count(kinds[kind], *noun) for kind, noun in _NOUNS.items() if kinds[kind])
    if site.settings.sources:
        yield format_count(len(site.settings.sources), "source")


def _next_steps(site: "Site", folder: str, *, has_timezone: bool) -> Iterator[str]:
    if not has_timezone:
        yield f"Correct `timezone` in site.yaml unless {site.timezone} is right: daily rhythms follow it."
    set_up = f"run `crowdtwin setup {folder}`, and on the page that it names"
    if site.plan and not site.doors:
        yield f"It has no doors, so nobody can be counted in or out: {set_up} drag Door across each entrance."
    elif site.plan:
        yield f"To check the plan, {set_up} add zones, capacities and sensors."
    elif site.settings.backdrops:
        yield f"To draw the plan, {set_up} set the picture's scale and trace the floor, doors and zones."
    elif not site.settings.sources:
        yield "List the counters under `sources`: `crowdtwin discover BROKER` drafts them."
    yield f"Run `crowdtwin serve {folder}`, and open the address that it prints."
