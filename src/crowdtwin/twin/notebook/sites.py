"""Make a site from shapely shapes, with no file."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from shapely.geometry import mapping
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.site.errors import SiteError
from crowdtwin.twin.site.reader import read_site
from crowdtwin.twin.site.site import Site

# The files that the shapes and settings stand in for. Neither is read or written.
_SITE = Path("<settings>")
_PLAN = Path("<shapes>")


def make_site(
    floor: BaseGeometry | None = None,
    *,
    doors: Mapping[str, BaseGeometry] | None = None,
    zones: Mapping[str, BaseGeometry] | None = None,
    lines: Mapping[str, BaseGeometry] | None = None,
    obstacles: Iterable[BaseGeometry] = (),
    settings: Mapping[str, Any] | None = None,
) -> Site:
    """A site of one storey, checked like one that is loaded. Shapes are in metres.

    Args:
        floor: a polygon on which people can walk. Without it the site has counters alone.
        doors: where people leave, by id: a line on the floor's edge, or a polygon.
        zones: where occupancy is reported, by id.
        lines: that count those who cross them, by id.
        obstacles: polygons that are cut out of the floor.
        settings: any keys of a site file, such as `{"model": "evacuation", "timezone": "Europe/Vienna"}`.

    Raises:
        InputError: the site is unusable. It names every error.
    """
    features = [_feature("floor", floor)] if floor is not None else []
    features += [_feature("obstacle", shape) for shape in obstacles]
    for kind, shapes in (("door", doors), ("zone", zones), ("line", lines)):
        features += [_feature(kind, shape, id=str(name)) for name, shape in (shapes or {}).items()]
    keys = {"name": "site", **(settings or {}), **({"plan": str(_PLAN)} if features else {})}
    plan = json.dumps({"type": "FeatureCollection", "features": features})
    try:
        site = read_site(_SITE, {_SITE: _yaml(keys), _PLAN: plan.encode()}).site
    except SiteError as error:
        # A line number in text that the user never saw is no help.
        errors = [
            replace(one, place=_place_of(one.keys)) if one.file == _SITE else one for one in error.errors
        ]
        raise SiteError(errors) from None
    return replace(site, file=None, layout=site.space.layout if site.space else None)


def _feature(kind: str, shape: BaseGeometry, **properties: str) -> dict[str, Any]:
    if not isinstance(shape, BaseGeometry):
        what = " ".join([kind, *properties.values()])
        raise InputError(
            f"{what} is a {type(shape).__name__}: give a shapely shape, such as shapely.box(...)"
        )
    return {"type": "Feature", "properties": {"kind": kind, **properties}, "geometry": mapping(shape)}


def _yaml(keys: Mapping[str, Any]) -> bytes:
    """By way of JSON, which makes lists of tuples and text of paths and dates."""
    plain = json.loads(
        json.dumps(keys, default=lambda one: one.tolist() if hasattr(one, "tolist") else str(one))
    )
    return yaml.safe_dump(plain).encode()


def _place_of(keys: Iterable[str | int]) -> str:
    return "".join(f"[{key!r}]" for key in keys)
