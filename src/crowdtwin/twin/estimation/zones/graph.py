"""The site as regions joined by doors."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Door
from crowdtwin.twin.site.site import Site

OUTSIDE = -1  # in place of a region

_NEARLY_ALL = 0.95  # of an area; drawings are never exact
_IN_AND_OUT = np.array([[1.0, -1.0]])


class ZoneGraph:
    """A region is a zone less the zones that are counted within it, and has that zone's index.

    A way is one direction of one door: `2 * door` leads in and `2 * door + 1` out.
    """

    def __init__(self, site: Site) -> None:
        self.zones = site.zone_ids
        self.doors = tuple(door.id for door in site.doors)
        self.zone_index = {zone: index for index, zone in enumerate(self.zones)}
        self.door_index = {door: index for index, door in enumerate(self.doors)}
        self.ways = tuple(f"{way} {door}" for door in self.doors for way in ("in", "out"))
        floors = _floors(site)
        self.drawn = shapely.area(floors) > 0
        # [region, door]: what one person going in adds to the region.
        onto_floor = _onto_floor(site, floors)
        sides = [
            (self.zone_index[zone], index, sign)
            for index, door in enumerate(site.doors)
            for zone, sign in ((door.into or onto_floor.get(door.id), 1), (door.from_zone, -1))
            if zone in self.zone_index
        ]
        self.sides = _matrix(sides, (len(self.zones), len(self.doors)))
        self.has_doors: Mask = np.diff(self.sides.indptr) > 0
        parts = _parts(floors, self.has_doors)
        self._roll_up(parts, site.wholes)
        cells = [(zone, region, 1) for zone, regions in enumerate(parts) for region in regions]
        self.sparse_parts = _matrix(cells, (len(parts), len(parts)))  # [zone, region]
        # [zone, door]: what one person going in adds to the zone. Doors within a zone cancel.
        self.boundary = self.sparse_parts @ self.sides
        self.boundary.eliminate_zeros()

    @cached_property
    def balance(self) -> sparse.csr_array:
        """[zone, way]: what one person who passes adds to the zone."""
        return sparse.csr_array(sparse.kron(self.boundary, _IN_AND_OUT, format="csr"))

    @cached_property
    def target(self) -> Indices:
        """[way]: the region that it leads to, or OUTSIDE."""
        sides = self.sides.tocoo()
        regions, doors = sides.coords
        target = np.full(len(self.ways), OUTSIDE)
        target[2 * doors + (sides.data < 0)] = regions
        return target

    @cached_property
    def source(self) -> Indices:
        """[way]: the region that it leads from, or OUTSIDE."""
        return self.target.reshape(-1, 2)[:, ::-1].ravel()

    @cached_property
    def depth(self) -> Numbers:
        """[region, then OUTSIDE]: the fewest doors between it and the outside."""
        return self.doors_to_outside(np.ones(len(self.ways), bool))

    def doors_to_outside(self, passable: Mask) -> Numbers:
        """[region, then OUTSIDE]: the fewest `passable` ways that lead out; infinite if none do."""
        size = len(self.zones) + 1
        ends = (self.target[passable] % size, self.source[passable] % size)
        backwards = sparse.csr_array(
            (np.ones(len(ends[0])), tuple(np.array(ends, np.int32))), shape=(size, size)
        )
        doors: Numbers = dijkstra(backwards, indices=[size - 1], unweighted=True)[0]
        return doors

    def beside(self, ways: Mask) -> Mask:
        """[way]: another of these `ways` leads between the same two places, in the same direction."""
        size = len(self.zones) + 1
        pair = np.unique(self.source % size * size + self.target % size, return_inverse=True)[1]
        is_beside: Mask = (np.bincount(pair, ways)[pair] > ways) & (self.source != self.target)
        return is_beside

    @cached_property
    def to_regions(self) -> sparse.csr_array:
        """[region, zone]: a region's people from those of its zone and of the zones with doors within it."""
        identity = sparse.eye_array(len(self.zones), format="csr")
        within = sparse.diags_array(self.has_doors.astype(float)) @ (self.sparse_parts - identity)
        # (I + N)^-1 = I - N + N² - ..., which ends, as no zone lies within itself.
        inverse = term = identity
        while term.count_nonzero():
            term = -term @ within
            inverse = inverse + term
        return sparse.csr_array(inverse)

    def _roll_up(self, parts: list[set[int]], wholes: Mapping[str, tuple[str, ...]]) -> None:
        """Zones without a shape hold those that are `within` them, as drawn zones hold those inside them."""
        inner: dict[int, list[int]] = defaultdict(list)
        for zone in sorted(wholes, key=lambda zone: -len(wholes[zone])):
            index = self.zone_index[zone]
            if inner[index] and not self.drawn[index]:
                held = {region for part in inner[index] for region in parts[part]}
                if self.has_doors[index]:
                    held = parts[index] | {region for region in held if self.has_doors[region]}
                parts[index] = held
            if wholes[zone]:
                inner[self.zone_index[wholes[zone][0]]].append(index)

    def zone_of(self, door: int) -> int | None:
        """The zone that a door leads into."""
        into = int(self.target[2 * door])
        return None if into == OUTSIDE else into

    def open_ways(self, states: Mapping[str, Passage]) -> Mask:
        passable = np.ones((len(self.doors), 2), bool)
        for door, state in states.items():
            if door in self.door_index:
                passable[self.door_index[door]] = (
                    state in (Passage.OPEN, Passage.IN_ONLY),
                    state in (Passage.OPEN, Passage.OUT_ONLY),
                )
        return passable.ravel()


def shut_doors(open_ways: Mask) -> Mask:
    return ~(open_ways[::2] | open_ways[1::2])


def _floors(site: Site) -> NDArray[np.object_]:
    """The walkable part of each zone; empty for one without a shape."""
    if site.space is None:
        return np.full(len(site.zones), shapely.Polygon(), object)
    return site.space.zone_floors


def _onto_floor(site: Site, floors: NDArray[np.object_]) -> dict[str, str]:
    """A drawn door that names no zone leads onto the floor, so into the zone that covers all of it."""
    if site.space is None:
        return {}
    whole = np.flatnonzero(shapely.area(floors) >= _NEARLY_ALL * site.space.layout.floor.area)
    return {door.id: site.zone_ids[zone] for zone in whole[:1] for door in site.space.plan.of(Door)}


def _parts(floors: NDArray[np.object_], has_doors: Mask) -> list[set[int]]:
    """The regions of each zone.

    A zone with doors includes those with doors inside it. One without is the sum of those that tile it.
    """
    areas = shapely.area(floors)
    parts = [{zone} for zone in range(len(floors))]
    overlaps = [{zone: area} for zone, area in enumerate(areas.tolist())]
    pairs = shapely.STRtree(floors).query(floors, "intersects")
    first, second = pairs[:, (pairs[0] != pairs[1]) & (areas[pairs[0]] >= areas[pairs[1]])]
    # Most only touch, which a prepared shape tells far sooner than an overlay.
    shapely.prepare(floors)
    first, second = np.array([first, second])[:, ~shapely.touches(floors[first], floors[second])]
    shared = shapely.area(shapely.intersection(floors[first], floors[second]))
    for zone, other, area in zip(first.tolist(), second.tolist(), shared.tolist(), strict=True):
        overlaps[zone][other] = overlaps[other][zone] = area
    ranks: dict[int, int] = {}  # of the zones done so far, which are no larger
    for zone in np.lexsort((~has_doors, areas))[np.count_nonzero(areas == 0) :].tolist():
        inner: set[int] = set()
        inside = [
            one for one, area in overlaps[zone].items() if one in ranks and area >= _NEARLY_ALL * areas[one]
        ]
        for other in sorted(inside, key=lambda other: (not has_doors[other], -areas[other], ranks[other])):
            is_apart = all(
                area <= (1 - _NEARLY_ALL) * min(areas[other], areas[one])
                for one, area in overlaps[other].items()
                if one in inner
            )
            if is_apart and has_doors[other] >= has_doors[zone]:
                inner.add(other)
        held = {region for part in inner for region in parts[part]}
        if has_doors[zone]:
            parts[zone] |= held
        elif areas[list(inner)].sum() >= _NEARLY_ALL * areas[zone]:
            parts[zone] = held
        ranks[zone] = len(ranks)
    return parts


def _matrix(cells: list[tuple[int, int, int]], shape: tuple[int, int]) -> sparse.csr_array:
    """From rows, columns and values. Those of one cell add up."""
    rows, columns, values = np.array(cells, np.int32).reshape(-1, 3).T
    matrix = sparse.csr_array((values.astype(float), (rows, columns)), shape=shape)
    matrix.eliminate_zeros()
    return matrix
