"""Write a new site: a blank one, or a draft as YAML and GeoJSON that are easy to edit by hand."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import tzlocal
import yaml
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import InputError
from crowdtwin.sim.plan import GROUND
from crowdtwin.twin.authoring.editor.backdrop import read_picture
from crowdtwin.twin.authoring.importers.draft import Drawn
from crowdtwin.twin.authoring.importers.drafting.shapes import GRID, is_area, made_valid
from crowdtwin.twin.site.reader import SITE_FILE, read_site

_WIDTH = 100  # characters of a comment; chosen


def site_text(settings: Mapping[str, Any], comments: Sequence[str]) -> str:
    """Each zone, door and source stands on a line of its own."""
    lines = [f"# {line}" for comment in comments for line in textwrap.wrap(_printable(comment), _WIDTH)]
    for key, value in settings.items():
        if isinstance(value, list):
            lines += [f"{key}:", *(f"  - {_inline(entry)}" for entry in value)] if value else []
        else:
            lines.append(f"{key}: {_inline(value)}")
    return "\n".join(lines) + "\n"


def plan_text(features: Sequence[Drawn]) -> str:
    """Each feature stands on a line of its own, to the millimetre."""
    return '{"type": "FeatureCollection", "features": [\n' + ",\n".join(_lines(features)) + "\n]}\n"


def _lines(features: Sequence[Drawn]) -> Iterator[str]:
    names_storeys = any(feature.storey != GROUND for feature in features)
    for feature in features:
        if not (shape := _rounded(feature.shape)).is_empty:
            storey = {"storey": feature.storey} if names_storeys else {}
            properties = {"kind": feature.kind, **feature.properties, **storey}
            entry = {"type": "Feature", "properties": properties, "geometry": shapely.geometry.mapping(shape)}
            yield "  " + json.dumps(entry, ensure_ascii=False)


def _rounded(shape: BaseGeometry) -> BaseGeometry:
    if is_area(shape):
        shape = shapely.orient_polygons(shapely.set_precision(made_valid(shape.simplify(GRID)), GRID))
    return shapely.transform(shape, lambda points: np.round(points, 3) + 0.0)


def _inline(value: object) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**20)
    return text.strip()[1:-1]


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def first_keys(out: Path, name: str | None, timezone: str | None) -> dict[str, object]:
    """Those of any new site. By default it is named after its folder, and in this machine's timezone."""
    return {
        "name": name or re.sub(r"[^\w-]+", "-", out.resolve().name).strip("-")[:64] or "site",
        "timezone": timezone or tzlocal.get_localzone_name() or "UTC",
    }


def start_blank(
    out: Path, *, name: str | None = None, timezone: str | None = None, image: Path | None = None
) -> Path:
    """Write the site, whose picture then awaits its scale, and return its site file. Raises InputError."""
    file = out / SITE_FILE
    picture = read_picture(image) if image else None
    if file.exists():
        raise InputError(f"{file} exists already: give another folder")
    keys = first_keys(out, name, timezone)
    if picture:
        keys["backdrops"] = [{"image": picture.name}]
    content = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True).replace("\n- ", "\n  - ").encode()
    read_site(file, {file: content})
    out.mkdir(parents=True, exist_ok=True)
    if picture:
        (out / picture.name).write_bytes(picture.content)
    file.write_bytes(content)
    return file
