"""Read a site file and its plan, and find all of their mistakes at once."""

from collections.abc import Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from crowdtwin.ingest.errors import InputError, nearest, quoted
from crowdtwin.twin.site.document import Document, Keys
from crowdtwin.twin.site.explanations import explain
from crowdtwin.twin.site.geojson import Drawing, read_drawing
from crowdtwin.twin.site.mistakes import MOST_NAMED, Mistake, SiteError, is_file
from crowdtwin.twin.site.rules import camera_floors, door_sides, drawing_rules, repeated_entries, zone_wholes
from crowdtwin.twin.site.schema import SiteFile
from crowdtwin.twin.site.settings.polling import polling_faults
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.sources import source_rules

SITE_FILE = "site.yaml"


class Reading(NamedTuple):
    """A usable site, and the files that it came from."""

    site: Site
    document: Document
    drawing: Drawing | None


def load_site(path: str | Path) -> Site:
    """Load a site file, or the `site.yaml` of a folder. Raises SiteError, which names every mistake."""
    return read_site(path).site


def read_site(path: str | Path, unsaved: Mapping[Path, bytes] | None = None) -> Reading:
    """`unsaved` stands in for the site file or the plan, so that a change is checked before it is written."""
    unsaved = unsaved or {}
    path = Path(path, SITE_FILE) if Path(path).is_dir() else Path(path)
    document = Document(path, unsaved.get(path))
    settings, mistakes = _settings(document)
    drawing = None
    try:
        drawing = _drawing(document, settings, unsaved)
    except SiteError as error:
        mistakes += error.mistakes
    site = Site(settings, drawing.plan if drawing else None, path.parent, path)
    if settings.schedule is not None and not is_file(path.parent / settings.schedule):
        mistakes.append(_no_file(document, "schedule", settings.schedule))
    mistakes += repeated_entries(site, document)
    if drawing or not settings.plan:
        mistakes += islice(door_sides(site, document, drawing), MOST_NAMED)
        mistakes += islice(zone_wholes(site, document), MOST_NAMED)
        mistakes += camera_floors(site, document)
        mistakes += islice(source_rules(site, document), MOST_NAMED)
        polled = polling_faults(settings.polled, site.zone_ids, [door.id for door in site.doors])
        mistakes += [document.mistake(*fault) for fault in islice(polled, MOST_NAMED)]
    if drawing:
        mistakes += [*drawing.mistakes, *islice(drawing_rules(drawing), MOST_NAMED)]
    if mistakes := mistakes or _compile(site, document):
        raise SiteError(sorted(dict.fromkeys(mistakes), key=lambda m: (m.file != path, _number(m.place))))
    return Reading(site, document, drawing)


def _settings(document: Document) -> tuple[SiteFile, list[Mistake]]:
    """What is wrong is named, and then left out, so that the rest can be checked further."""
    mistakes, content, first = list(document.mistakes), document.content, True
    while True:
        try:
            return _adapter().validate_python(content), mistakes
        except ValidationError as error:
            found = explain(error, SiteFile, content)
        if first:
            mistakes += [document.mistake(*explanation) for explanation in found]
        first = False
        if len(mistakes) >= MOST_NAMED or ("name" in content and not all(path for path, _ in found)):
            return SiteFile(name="site"), mistakes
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


def _no_file(document: Document, key: str, name: str) -> Mistake:
    meant = nearest(name, [path.name for path in document.path.parent.iterdir()])
    mend = f"did you mean {quoted(meant)}?" if meant else "give its path from the site file's folder"
    return document.mistake([key], f"there is no file {quoted(name)}: {mend}")


def _compile(site: Site, document: Document) -> list[Mistake]:
    """Build the site's space, which reads its maps and looks up what its behaviours refer to."""
    try:
        _ = site.space
    except InputError as error:
        return [Mistake(document.path, "", cause) for cause in str(error).splitlines()]
    return []


def _number(place: str) -> int:
    return next((int(word) for word in place.replace(",", " ").split() if word.isdecimal()), 0)
