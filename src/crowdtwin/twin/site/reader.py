"""Load a site file and its plan, and report all their errors at once."""

from collections.abc import Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from crowdtwin.ingest.errors import InputError, nearest, quoted
from crowdtwin.twin.site.alerting import alerting_errors
from crowdtwin.twin.site.document import Document, Keys
from crowdtwin.twin.site.errors import MAX_REPORTED, Diagnostic, SiteError, is_file
from crowdtwin.twin.site.geojson import Drawing, read_drawing
from crowdtwin.twin.site.lever_rules import lever_rules
from crowdtwin.twin.site.rules import camera_floors, door_sides, drawing_rules, repeated_entries, zone_wholes
from crowdtwin.twin.site.schema import SiteFile
from crowdtwin.twin.site.schema_errors import explain
from crowdtwin.twin.site.settings.gtfs import gtfs_faults
from crowdtwin.twin.site.settings.outlook import outlook_faults
from crowdtwin.twin.site.settings.polling import polling_faults
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.source_rules import source_rules

SITE_FILE = "site.yaml"


class LoadedSite(NamedTuple):
    """A usable site, and the files that it came from."""

    site: Site
    document: Document
    drawing: Drawing | None


def load_site(path: str | Path) -> Site:
    """Load and check a site.

    Args:
        path: a site file, or a folder that holds `site.yaml`.

    Raises:
        SiteError: the site is unusable. It names every error, with its file and line.
    """
    return read_site(path).site


def read_site(path: str | Path, unsaved: Mapping[Path, bytes] | None = None) -> LoadedSite:
    """`unsaved` stands in for the site file or the plan, so that a change is checked before it is written."""
    unsaved = unsaved or {}
    path = Path(path, SITE_FILE) if Path(path).is_dir() else Path(path)
    document = Document(path, unsaved.get(path))
    settings, errors = _settings(document)
    drawing = None
    try:
        drawing = _drawing(document, settings, unsaved)
    except SiteError as error:
        errors += error.errors
    site = Site(
        settings,
        drawing.plan if drawing else None,
        path.parent,
        path,
        drawn_names=drawing.names if drawing else {},
    )
    if settings.schedule is not None and not is_file(path.parent / settings.schedule):
        errors.append(_no_file(document, "schedule", settings.schedule))
    errors += repeated_entries(site, document)
    if drawing or not settings.plan:
        errors += islice(door_sides(site, document, drawing), MAX_REPORTED)
        errors += islice(zone_wholes(site, document), MAX_REPORTED)
        errors += camera_floors(site, document)
        errors += islice(lever_rules(site, document), MAX_REPORTED)
        errors += islice(source_rules(site, document), MAX_REPORTED)
        errors += islice(alerting_errors(site, document), MAX_REPORTED)
        places = site.zone_ids, [door.id for door in site.doors]
        for faults in (
            polling_faults(settings.polled, *places),
            gtfs_faults(settings.gtfs, path.parent, *places),
            outlook_faults(
                settings.public, settings.building_control, {z.id: z.capacity for z in site.zones}
            ),
        ):
            errors += [document.diagnostic(*fault) for fault in islice(faults, MAX_REPORTED)]
    if drawing:
        errors += [*drawing.errors, *islice(drawing_rules(drawing), MAX_REPORTED)]
    if errors := errors or _compile(site, document):
        raise SiteError(sorted(dict.fromkeys(errors), key=lambda m: (m.file != path, _number(m.place))))
    return LoadedSite(site, document, drawing)


def _settings(document: Document) -> tuple[SiteFile, list[Diagnostic]]:
    """What is wrong is named, and then left out, so that the rest can be checked further."""
    errors = list(document.errors)
    content = document.content
    first = True
    while True:
        try:
            return _adapter().validate_python(content), errors
        except ValidationError as error:
            found = explain(error, SiteFile, content)
        if first:
            errors += [document.diagnostic(*explanation) for explanation in found]
        first = False
        if len(errors) >= MAX_REPORTED or ("name" in content and not all(path for path, _ in found)):
            return SiteFile(name="site"), errors
        for path in sorted({path for path, _ in found if path}, reverse=True):
            _remove(content, path)
        content.setdefault("name", "site")


@cache
def _adapter() -> TypeAdapter[SiteFile]:
    return TypeAdapter(SiteFile)


def _remove(content: Any, path: Keys) -> None:
    for key in path[:-1]:
        content = content[key]
    del content[path[-1]]


def _drawing(document: Document, settings: SiteFile, unsaved: Mapping[Path, bytes]) -> Drawing | None:
    if not settings.plan:
        return None
    path = document.path.parent / settings.plan
    if path not in unsaved and not is_file(path):
        raise SiteError([_no_file(document, "plan", settings.plan)])
    return read_drawing(path, unsaved.get(path))


def _no_file(document: Document, key: str, name: str) -> Diagnostic:
    meant = nearest(name, [path.name for path in document.path.parent.iterdir()])
    hint = f"did you mean {quoted(meant)}?" if meant else "give its path from the site file's folder"
    return document.diagnostic([key], f"there is no file {quoted(name)}: {hint}")


def _compile(site: Site, document: Document) -> list[Diagnostic]:
    """Build the site's space, which reads its maps and looks up what its behaviours refer to."""
    try:
        _ = site.space
    except InputError as error:
        return [Diagnostic(document.path, "", cause) for cause in str(error).splitlines()]
    return []


def _number(place: str) -> int:
    return next((int(word) for word in place.replace(",", " ").split() if word.isdecimal()), 0)
