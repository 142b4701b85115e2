"""The site's description for the page, with its shapes as SVG paths in which y points down."""

from dataclasses import fields

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.plan import Feature, Floor, Plan, Zone
from crowdtwin.twin.forecast.job import AGENT_REACH
from crowdtwin.twin.service.dashboard.scenes import PAST
from crowdtwin.twin.site.site import Site

# Chosen values.
_DIGITS = 2  # of a metre
_TOP_STRIP = 0.1  # of an area's height


def describe_site(site: Site) -> dict[str, object]:
    return {
        "name": site.name,
        "names": site.display_names,
        "timezone": site.timezone.key,
        "zones": [{"id": zone.id, "capacity": zone.capacity} for zone in site.zones],
        "plan": _plan(site, site.plan) if site.plan else None,
    }


def _plan(site: Site, plan: Plan) -> dict[str, object]:
    walkable = {name: plan.walkable(name) for name in plan.storeys}
    return {
        "back": PAST / SECOND,
        "ahead": max(site.settings.forecast.horizons or [AGENT_REACH]),
        "has_backdrops": bool(site.settings.backdrops),
        "storeys": [_storey(plan, name, walkable[name]) for name in plan.storeys],
        "features": [_feature(f, walkable[f.storey]) for f in plan.features if not isinstance(f, Floor)],
    }


def _storey(plan: Plan, name: str, walkable: BaseGeometry) -> dict[str, object]:
    floor = shapely.union_all([floor.shape for floor in plan.of(Floor, name)])
    return {"id": name, "bounds": floor.bounds, "outline": svg_path(floor), "walkable": svg_path(walkable)}


def _feature(feature: Feature, walkable: BaseGeometry) -> dict[str, object]:
    """Its properties, its shape, and a point inside it for its name or an alert."""
    properties = {field.name: getattr(feature, field.name) for field in fields(feature)}
    shape = properties.pop("shape")
    properties |= {"kind": feature.kind, "path": svg_path(shape), "is_area": shape.area > 0}
    if not shape.area:
        return properties | {"middle": shape.centroid.coords[0]}
    on_floor = shape & walkable if isinstance(feature, Zone) else shape
    body = max(shapely.get_parts(on_floor if on_floor.area else shape), key=shapely.area)
    middle = body.centroid if body.contains(body.centroid) else body.point_on_surface()
    return properties | {"middle": middle.coords[0], "bounds": body.bounds, "top": _top_of(body)}


def _top_of(area: BaseGeometry) -> tuple[float, float]:
    """The middle of the widest stretch along an area's upper edge, where a label covers few people."""
    left, bottom, right, top = area.bounds
    strip = area & shapely.box(left, top - _TOP_STRIP * (top - bottom), right, top)
    return max(shapely.get_parts(strip), key=shapely.area).centroid.x, top


def svg_path(shape: BaseGeometry) -> str:
    parts = shapely.get_parts(shape)
    lines, close = (shapely.get_rings(parts), "Z") if shape.area else (parts, "")
    points = (np.round(shapely.get_coordinates(line) * (1, -1), _DIGITS).tolist() for line in lines)
    return "".join("M" + " ".join(f"{x},{y}" for x, y in line) + close for line in points)
