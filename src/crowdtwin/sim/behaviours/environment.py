"""Turn the terrain, the lighting and the attractors of a site, drawn or mapped, into arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Floats, Numbers, Records
from crowdtwin.sim.behaviours.attraction import ATTRACTOR
from crowdtwin.sim.behaviours.features import Light, PointOfInterest, Surface
from crowdtwin.sim.behaviours.floor_field import NONE, OFFSET, WIDTH, Lattice
from crowdtwin.sim.behaviours.settings import AttractionSettings, LightingSettings
from crowdtwin.sim.behaviours.stops import points_along
from crowdtwin.sim.behaviours.terrain import CELL, UNITS, SpeedFactors
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Floor

# Chosen.
MAX_CELLS = 50_000_000  # of a grid: 2 km² at 0.2 m

_ATTRACTOR_SPACING = 2.0  # m between the points that stand for a large sight
_MAX_OFF_FLOOR = 3.0  # m off the floor

Bounds = tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True)
class RasterMap:
    """A map, in plan coordinates."""

    values: Floats  # [row, column] from the lower left; NaN where it says nothing
    cell: float  # m
    left: float
    bottom: float
    storey: int


@dataclass(frozen=True, kw_only=True)
class Maps:
    friction: Sequence[RasterMap] = ()
    brightness: Sequence[RasterMap] = ()
    salience: Sequence[RasterMap] = ()


def speed_factors(layout: Layout, maps: Maps, lighting: LightingSettings) -> SpeedFactors:
    """Terrain times lighting. Within each, polygons lie over maps, and later ones over earlier ones."""
    surfaces = [(layout.shape_of(patch), patch.friction) for patch in layout.plan.of(Surface)]
    lights = [(layout.shape_of(patch), patch.brightness) for patch in layout.plan.of(Light)]
    shapes = [shape for shape, _ in (*surfaces, *lights)]
    shapes += [extent_of(layout, grid) for grid in (*maps.friction, *maps.brightness)]
    covered = shapely.intersection(shapes, layout.floor.envelope)
    if shapely.is_empty(covered).all():
        return SpeedFactors(np.zeros((0, 0), np.uint16), 0.0, 0.0)
    left, bottom, right, top = shapely.total_bounds(covered) / CELL
    x, y = ((np.arange(np.floor(a), np.ceil(b)) + 0.5) * CELL for a, b in ((left, right), (bottom, top)))
    if len(x) * len(y) > MAX_CELLS:
        raise ValueError(f"terrain and lighting span more than {MAX_CELLS:,} cells of {CELL} m")
    factors = _paint(layout, x, y, maps.friction, surfaces)
    factors *= 1 - lighting.dark_slowdown * (1 - _paint(layout, x, y, maps.brightness, lights))
    return SpeedFactors(
        (factors * UNITS).round().astype(np.uint16), float(x[0] - CELL / 2), float(y[0] - CELL / 2)
    )


def attractors_of(layout: Layout, maps: Maps, settings: AttractionSettings) -> Records:
    """Points on the floor that stand for each point of interest, and for each patch of a saliency map."""
    exhibits = [*_drawn_exhibits(layout, settings)]
    exhibits += [exhibit for grid in maps.salience for exhibit in _mapped_exhibits(layout, grid, settings)]
    attractors = np.concatenate([np.zeros(0, ATTRACTOR), *exhibits])
    attractors["exhibit"] = np.arange(len(exhibits)).repeat([len(exhibit) for exhibit in exhibits])
    x, y = layout.onto_floor(attractors["x"].astype(float), attractors["y"].astype(float))
    is_near = np.hypot(x - attractors["x"], y - attractors["y"]) < _MAX_OFF_FLOOR
    attractors["x"], attractors["y"] = x, y
    return attractors.compress(is_near & (attractors["salience"] > 0))


def lattice_of(layout: Layout) -> Lattice:
    y, x = (np.arange(OFFSET, length, WIDTH) for length in (layout.plane.height, layout.plane.width))
    rows, columns = np.nonzero(shapely.contains_xy(layout.floor, x, y[:, None]))
    cells = np.full((len(y), len(x)), NONE, np.int32)
    cells[rows, columns] = np.arange(len(rows))
    centres = np.c_[x[columns], y[rows]]
    exits = np.full(len(rows), NONE, np.int32)
    for goal, door in enumerate(door for door in layout.plan.of(Door) if not door.is_inner):
        # A door that is drawn thinner than a cell, or beside the floor, is widened until it holds some.
        shape = layout.shape_of(door)
        for area in (shape, shape.buffer(float(WIDTH), cap_style="flat"), shape.buffer(2 * float(WIDTH))):
            near = cells[_window(x, y, area.bounds)].ravel()
            found = near[(near != NONE) & shapely.contains_xy(area, centres[near])]
            if len(found):
                exits[found] = goal
                break
    return Lattice(cells, centres.astype(np.float32), exits)


def extent_of(layout: Layout, grid: RasterMap) -> BaseGeometry:
    """In plane coordinates, cut off where it would overhang into another storey."""
    rows, columns = grid.values.shape
    box = shapely.box(grid.left, grid.bottom, grid.left + columns * grid.cell, grid.bottom + rows * grid.cell)
    return layout.shape_of(Floor(shape=box, storey=layout.plane.storeys[grid.storey]))


def _window(x: Numbers, y: Numbers, bounds: Bounds) -> tuple[slice, slice]:
    left, bottom, right, top = bounds
    return slice(*y.searchsorted([bottom, top])), slice(*x.searchsorted([left, right]))


def _paint(
    layout: Layout,
    x: Numbers,
    y: Numbers,
    grids: Sequence[RasterMap],
    patches: Sequence[tuple[BaseGeometry, float]],
) -> Floats:
    """The values at the cell centres x and y: 1 where nothing is given."""
    canvas = np.ones((len(y), len(x)), np.float32)
    for grid in grids:
        rows, columns = _window(x, y, extent_of(layout, grid).bounds)
        left, bottom = layout.plane.from_plan(grid.left, grid.bottom, grid.storey)
        values = grid.values.take(((y[rows] - bottom) / grid.cell).astype(int), axis=0, mode="clip")
        values = values.take(((x[columns] - left) / grid.cell).astype(int), axis=1, mode="clip")
        np.copyto(canvas[rows, columns], values, where=~np.isnan(values))
    for shape, value in patches:
        rows, columns = _window(x, y, shape.bounds)
        canvas[rows, columns][shapely.contains_xy(shape, x[columns], y[rows, None])] = value
    return canvas


def _drawn_exhibits(layout: Layout, settings: AttractionSettings) -> Iterator[Records]:
    for point in layout.plan.of(PointOfInterest):
        shape = layout.shape_of(point)
        if not shapely.dwithin(shape, layout.floor, _MAX_OFF_FLOOR):
            centre = point.shape.centroid
            raise ValueError(f"the attraction at {centre.x:g}, {centre.y:g} is off the floor")
        outline = shape.boundary if shape.area else shape
        count = max(np.ceil(outline.length / _ATTRACTOR_SPACING), 1)
        dwell = settings.dwell * point.salience if point.dwell is None else point.dwell
        x, y = points_along(outline, (np.arange(count) + 0.5) * outline.length / count).T
        yield _attractors(x, y, point.salience, point.reach or settings.reach, dwell)


def _mapped_exhibits(layout: Layout, grid: RasterMap, settings: AttractionSettings) -> Iterator[Records]:
    """Each connected patch above the background, as its most salient cell in every square of 2 m."""
    from scipy import ndimage

    patches, _ = ndimage.label(grid.values >= settings.least_salience, np.ones((3, 3)))
    side = max(round(_ATTRACTOR_SPACING / grid.cell), 1)
    extent = extent_of(layout, grid)
    for patch, window in enumerate(ndimage.find_objects(patches), 1):
        rows, columns = np.nonzero(patches[window] == patch)
        values = grid.values[window][rows, columns]
        off_centre = np.hypot(rows - rows.mean(), columns - columns.mean())
        order = np.lexsort((off_centre, -values))
        squares = (rows // side * (columns.max() + 1) + columns // side)[order]
        peaks = order[np.unique(squares, return_index=True)[1]]
        x, y = layout.plane.from_plan(
            grid.left + (window[1].start + columns[peaks] + 0.5) * grid.cell,
            grid.bottom + (window[0].start + rows[peaks] + 0.5) * grid.cell,
            grid.storey,
        )
        attractors = _attractors(x, y, values[peaks], settings.reach, settings.dwell * values[peaks])
        yield attractors[shapely.contains_xy(extent, x, y)]


def _attractors(x: Numbers, y: Numbers, salience: ArrayLike, reach: float, dwell: ArrayLike) -> Records:
    attractors = np.zeros(len(x), ATTRACTOR)
    attractors["x"] = x
    attractors["y"] = y
    attractors["reach"] = reach
    attractors["salience"] = salience
    attractors["dwell"] = dwell
    return attractors
