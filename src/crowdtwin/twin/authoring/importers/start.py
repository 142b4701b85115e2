"""Choose the importer for a file, run it, and write the site."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from shapely.errors import ShapelyError

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.recordings.simulators import is_binary_trajectory, is_pathfinder_json
from crowdtwin.twin.authoring.editor import backdrop
from crowdtwin.twin.authoring.importers.draft import Draft, Hints
from crowdtwin.twin.authoring.importers.readers import wkt
from crowdtwin.twin.authoring.importers.readers.dxf import read_dxf
from crowdtwin.twin.authoring.importers.readers.geojson import read_geojson
from crowdtwin.twin.authoring.importers.readers.imdf import is_imdf, read_imdf
from crowdtwin.twin.authoring.importers.readers.tables import read_table
from crowdtwin.twin.authoring.importers.readers.vadere import read_vadere
from crowdtwin.twin.authoring.importers.writing import first_keys, plan_text, site_text, start_blank
from crowdtwin.twin.site.errors import MAX_REPORTED, SiteError
from crowdtwin.twin.site.reader import SITE_FILE, LoadedSite, load_site, read_site
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.warnings import site_warnings

PLAN_FILE = "plan.geojson"

_Reader = Callable[[Path, Hints], Draft]

_HEAD = 2**16  # bytes that tell what a file without a telling name holds; chosen
_READERS: dict[str, _Reader] = {
    ".dxf": read_dxf,
    ".wkt": wkt.read_wkt,
    ".geojson": read_geojson,
    ".scenario": read_vadere,
}
_UNSUPPORTED = {
    "export it as DXF": (".dwg", ".rvt", ".ifc", ".skp", ".dgn"),
    "export it as DXF, or its page as a PNG picture": (".pdf", ".svg"),
    "export it as GeoJSON": (".shp", ".gpkg", ".kml", ".kmz", ".osm"),
    "save it as .xlsx or CSV": (".numbers", ".parquet"),
}


@dataclass(frozen=True)
class Started:
    site: Site
    notes: tuple[str, ...] = ()  # what was assumed or left out
    doubts: tuple[str, ...] = ()  # what `check` warns of


def start_site(path: str | Path, out: str | Path, hints: Hints | None = None) -> Started:
    """Start a site from a drawing, a picture, tracks, counts or a sheet of rooms.

    Args:
        path: the file to import.
        out: the folder for the new site. It gets a usable site, or nothing.
        hints: a name, timezone, unit or layer roles to use in place of those inferred.

    Returns:
        The site, with notes on what was assumed and any warnings.

    Raises:
        InputError: the file gives no usable site, or `out` holds one already.
    """
    path = Path(path)
    out = Path(out)
    hints = hints or Hints()
    for taken in (out / SITE_FILE, out / PLAN_FILE):
        if taken.exists():
            raise InputError(f"{taken} exists already, and is left as it is: give another folder as --out")
    if path.suffix.lower() in backdrop.SUFFIXES:
        return Started(load_site(start_blank(out, name=hints.name, timezone=hints.timezone, image=path)))
    draft = _read(path, hints)
    keys = first_keys(out, hints.name, hints.timezone)
    texts = {PLAN_FILE: plan_text(draft.features)} if draft.features else {}
    keys |= {"plan": PLAN_FILE} if draft.features else {}
    texts[SITE_FILE] = site_text(keys | draft.settings, [f"Started from {path.name}.", *draft.notes])
    files = {out / file: text.encode(errors="replace") for file, text in texts.items()}
    reading = _tried(out / SITE_FILE, files, path)
    out.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        with file.open("xb") as written:
            written.write(content)
    return Started(
        reading.site, tuple(draft.notes), tuple(map(str, islice(site_warnings(*reading), MAX_REPORTED)))
    )


def _read(path: Path, hints: Hints) -> Draft:
    try:
        reader = _reader(path)
        if hints.units and reader is read_vadere:
            raise InputError("--units is not for a Vadere scenario, which is in metres")
        if hints.read.given and reader is not read_table:
            raise InputError("--read is for tables and trajectories, and this file is a drawing")
        if hints.layers and reader not in (read_dxf, read_geojson, read_imdf):
            raise InputError("--layer is for DXF, GeoJSON and IMDF, and this file has no layers")
        return reader(path, hints)
    except ShapelyError as error:
        raise InputError(
            f"{path}: its shapes cannot be joined ({error}): remove lines that overlap"
        ) from None
    except InputError as error:
        if str(error).startswith((str(path), path.name)):
            raise
        raise InputError(f"{path}: {error}") from None


def _reader(path: Path) -> _Reader:
    if is_imdf(path):
        return read_imdf
    suffix = path.suffix.lower()
    for hint, suffixes in _UNSUPPORTED.items():
        if suffix in suffixes:
            raise InputError(f"{suffix} files are not read: {hint}")
    try:
        with path.open("rb") as file:
            start = file.read(_HEAD)
    except OSError as error:
        raise InputError(str(error.strerror)) from None
    head = start.decode("utf-8-sig", errors="replace")
    if suffix in _READERS:
        return _READERS[suffix]
    if is_binary_trajectory(start) or is_pathfinder_json(head):
        return read_table
    if head.lstrip().startswith(("{", "[")):
        return read_vadere if re.search('"(topography|processWriters)"', head) else read_geojson
    if wkt.START.search(head):
        return wkt.read_wkt
    return read_table


def _tried(site_file: Path, files: Mapping[Path, bytes], source: Path) -> LoadedSite:
    """Read the files as `check` will, before any is written."""
    try:
        return read_site(site_file, files)
    except SiteError as error:
        errors = error.errors[:MAX_REPORTED]
        causes = [
            f"  {m.place}: {m.cause}" if m.file != site_file and m.place else f"  {m.cause}" for m in errors
        ]
        raise InputError("\n".join([f"{source} gives no usable site:", *causes])) from None
