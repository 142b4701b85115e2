"""What stays the same about a site's zones, in the order of every array of figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import shapely

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.plan import Door, Zone
from crowdtwin.twin.site.site import Site

_NEARLY_ALL = 0.95  # of a zone's area, for it to lie in another; chosen, as drawings are never exact


@dataclass(frozen=True)
class ZoneFacts:
    ids: tuple[str, ...]
    capacity: Numbers  # NaN where there is none
    area: Numbers  # m² of floor; likewise
    sums: tuple[tuple[int, tuple[int, ...]], ...] = ()  # each whole without doors and its parts, inner first
    with_undrawn_doors: tuple[int, ...] = ()  # zones whose people can come and go unseen by the plan
    enclosing: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # from `enclosing_zones`

    @classmethod
    def of(cls, site: Site) -> Self:
        area = site.space.zone_floor_areas if site.space else np.zeros(len(site.zones))
        capacity = np.array([zone.capacity for zone in site.zones], float)
        index = {zone: at for at, zone in enumerate(site.zone_ids)}
        sides = {door.id: {door.into, door.from_zone} for door in site.doors}
        with_doors = {zone for zones in sides.values() for zone in zones}
        parts: dict[int, list[int]] = {}
        for zone in sorted(site.zones, key=lambda zone: -len(site.wholes[zone.id])):
            if zone.within and zone.within not in with_doors:
                parts.setdefault(index[zone.within], []).append(index[zone.id])
        drawn = {door.id for door in site.plan.of(Door)} if site.plan else set()
        undrawn = {index[zone] for door in sides.keys() - drawn for zone in sides[door] if zone in index}
        return cls(
            ids=site.zone_ids,
            capacity=capacity,
            area=np.where(area > 0, area, np.nan),
            sums=tuple((whole, tuple(own)) for whole, own in parts.items()),
            with_undrawn_doors=tuple(sorted(undrawn)),
            enclosing=enclosing_zones(site),
        )


def enclosing_zones(site: Site) -> dict[int, tuple[int, ...]]:
    """The zones round each zone that has any, from the nearest, by index.

    A zone lies in the one that it is `within`, or else in the smallest that is drawn round it.
    """
    index = {zone: at for at, zone in enumerate(site.zone_ids)}
    parents = {index[zone.id]: index[zone.within] for zone in site.zones if zone.within}
    drawn = sorted(site.plan.of(Zone) if site.plan else (), key=lambda zone: zone.shape.area)
    tree = shapely.STRtree([zone.shape for zone in drawn])
    for rank, zone in enumerate(drawn):
        larger = (drawn[other] for other in sorted(tree.query(zone.shape)) if other > rank)
        for outer in filter(lambda outer: outer.storey == zone.storey, larger):
            if outer.shape.intersection(zone.shape).area >= _NEARLY_ALL * zone.shape.area:
                parents.setdefault(index[zone.id], index[outer.id])
                break

    def chain(zone: int) -> tuple[int, ...]:
        wholes = [parents[zone]]
        while wholes[-1] in parents:
            wholes.append(parents[wholes[-1]])
        return tuple(wholes)

    return {zone: chain(zone) for zone in parents}
