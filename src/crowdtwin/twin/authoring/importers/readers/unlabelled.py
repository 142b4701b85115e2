"""Give roles to shapes that come without any."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft
from crowdtwin.twin.authoring.importers.drafting.shapes import Shape, is_area, mended


def guess_roles(shapes: Sequence[Shape], known: Sequence[Shape], draft: Draft) -> list[Shape]:
    """A polygon is floor, or a zone if it has a name or lies on another floor. A line is a wall."""
    areas = [replace(s, geometry=mended(s.geometry)) for s in shapes if is_area(s.geometry)]
    areas = [shape for shape in areas if shape.geometry.area]
    floors = [*areas, *(s for s in known if s.role is Role.FLOOR and is_area(s.geometry))]
    tree = shapely.STRtree([mended(floor.geometry) for floor in floors])
    inner, outer = tree.query(np.array([shape.geometry for shape in areas], object), "covered_by")
    sizes = shapely.area(tree.geometries)
    pairs = zip(inner.tolist(), outer.tolist(), strict=True)
    nested = {i for i, o in pairs if sizes[i] < sizes[o] and floors[i].storey == floors[o].storey}
    if nested:
        draft.note("A polygon that lies on another is a zone. If it is an obstacle, change its `kind`.")
    guessed = [
        replace(shape, role=Role.ZONE if index in nested else Role.ROOM if shape.name else Role.FLOOR)
        for index, shape in enumerate(areas)
    ]
    return guessed + [replace(s, role=Role.WALL) for s in shapes if shapely.get_dimensions(s.geometry) == 1]
