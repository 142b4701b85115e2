"""What the page is told of the site, with its shapes as SVG paths in which y points down."""

from dataclasses import fields

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.sim.plan import Feature, Floor, Plan
from crowdtwin.twin.site.site import Site

_DIGITS = 2  # of a metre


def describe_site(site: Site) -> dict[str, object]:
    return {
        "name": site.name,
        "timezone": site.timezone.key,
        "zones": [{"id": zone.id, "capacity": zone.capacity} for zone in site.zones],
        "plan": _plan(site.plan) if site.plan else None,
    }


def _plan(plan: Plan) -> dict[str, object]:
    floors = {name: shapely.union_all([f.shape for f in plan.of(Floor, name)]) for name in plan.storeys}
    return {
        "storeys": [
            {
                "id": name,
                "bounds": floor.bounds,
                "outline": _path(floor),
                "walkable": _path(plan.walkable(name)),
            }
            for name, floor in floors.items()
        ],
        "features": [_feature(f, floors[f.storey]) for f in plan.features if not isinstance(f, Floor)],
    }


def _feature(feature: Feature, floor: BaseGeometry) -> dict[str, object]:
    """Its properties, its shape, and the bounds of its part on the floor, by which its label is placed."""
    properties = {field.name: getattr(feature, field.name) for field in fields(feature)}
    shape = properties.pop("shape")
    on_floor = shape.intersection(floor)
    return properties | {
        "kind": feature.kind,
        "path": _path(shape),
        "ends": None if shape.area else shapely.get_coordinates(shape)[[0, -1]],
        "bounds": (shape if on_floor.is_empty else on_floor).bounds,
    }


def _path(shape: BaseGeometry) -> str:
    parts = shapely.get_parts(shape)
    lines, close = (shapely.get_rings(parts), "Z") if shape.area else (parts, "")
    points = (np.round(shapely.get_coordinates(line) * (1, -1), _DIGITS).tolist() for line in lines)
    return "".join("M" + " ".join(f"{x},{y}" for x, y in line) + close for line in points)
