"""What a report can be about: each zone, each sum of zones, and the site; and the doors into each."""

from typing import Literal, NamedTuple

import numpy as np
import shapely
from scipy import sparse

from crowdtwin.base.arrays import Floats, Indices
from crowdtwin.ingest.errors import InputError, check_known
from crowdtwin.sim.plan import Door, Line
from crowdtwin.twin.estimation.usage.columns import UsageColumns
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.site.site import Site

_DOORSTEP = 0.5  # m from a zone within which a door lies in it; chosen


class Area(NamedTuple):
    kind: Literal["zone", "storey", "site"]
    id: str
    name: str
    capacity: float | None


class ReportAreas:
    """Arrays by area are in the order of the stored columns: the zones, and then the sums.

    A zone that adds up others thus has two columns: its own count, and the sum of its known parts.
    """

    def __init__(self, site: Site, columns: UsageColumns) -> None:
        self.site = site
        self.columns = columns
        self.zones = zones = len(site.zones)
        ids = columns.ids
        self.parts = [*np.arange(zones)[:, None], *columns.parts]
        self.of_zones = sparse.vstack(
            [sparse.eye_array(zones), columns.sums_of.T], format="csr"
        )  # [area, zone]
        self.zone_index = {zone: at for at, zone in enumerate(site.zone_ids)}
        self._inside: dict[int, list[int]] = {}
        for zone, wholes in sorted(columns.enclosing.items()):
            for whole in wholes:
                self._inside.setdefault(whole, []).append(zone)
        self.sum_of = {self.zone_index[whole]: zones + at for at, whole in enumerate(ids.wholes)}
        names = site.display_names
        own = [Area("zone", zone.id, names.zone(zone.id), zone.capacity) for zone in site.zones]
        self.all = [
            *own,
            *(own[zone] for zone in self.sum_of),
            *(Area("storey", storey, _storey_name(site, storey), None) for storey in ids.storeys),
            Area("site", site.name, names.site, None),
        ]
        for area in range(zones, len(self.all)):
            total = float(columns.capacity[self.parts[area]].sum())
            if self.all[area].capacity is None and total > 0:
                self.all[area] = self.all[area]._replace(capacity=total)
        self.inward = self._inward()
        doors = abs(self.inward)
        self.has_doors = doors.sum(axis=1) > 0
        self.door_shares = sparse.diags_array(1 / np.maximum(doors.sum(axis=1), 1)) @ doors
        # Each sum's parts end with a spare column, so that none is empty.
        self._gathered = np.concatenate([np.append(parts, zones) for parts in columns.parts])
        self._starts = np.cumsum([0, *(len(parts) + 1 for parts in columns.parts[:-1])])

    def find(self, zone: str | None, storey: str | None) -> int:
        """A zone, a storey of the plan, or else the site. Raises InputError."""
        ids = self.columns.ids
        if zone and storey:
            raise InputError("give either `zone` or `storey`")
        if zone:
            check_known("zone", zone, ids.zones)
            return self.sum_of.get(self.zone_index[zone], self.zone_index[zone])
        if storey:
            check_known("storey", storey, ids.storeys)
            return ids.counts.index(("storey", storey))
        return len(self.all) - 1

    def inside(self, area: int) -> list[int]:
        """The zones in an area, without itself."""
        kind, name, _, _ = self.all[area]
        if kind == "zone":
            return self._inside.get(self.zone_index[name], [])
        return self.columns.on_storey[name] if kind == "storey" else list(range(self.zones))

    def members(self, area: int) -> list[int]:
        """The zones in an area, and itself if it is one."""
        kind, name, _, _ = self.all[area]
        return [*self.inside(area), *([self.zone_index[name]] if kind == "zone" else ())]

    def places(self, area: int) -> Indices:
        """The doors that lead into an area or lie in it, and its storey's lines."""
        kind, name, _, _ = self.all[area]
        ids = self.columns.ids.places
        plan = self.site.plan
        drawn = [*plan.of(Door), *plan.of(Line)] if plan and kind == "storey" else []
        is_there = abs(self.inward[[area, *self.inside(area)]]).sum(axis=0) > 0
        is_there |= np.isin(ids, [place.id for place in drawn if place.storey == name])
        return np.flatnonzero(is_there | (kind == "site"))

    def greatest(self, by_zone: Floats) -> Floats:
        """[slot, area]: the greatest of each area's parts, from [slot, zone] with no value below 0."""
        padded = np.pad(by_zone, ((0, 0), (0, 1)))
        return np.hstack(
            [by_zone, np.maximum.reduceat(padded.take(self._gathered, axis=1), self._starts, axis=1)]
        )

    def _inward(self) -> sparse.csr_array:
        """[area, place]: 1 where `in` leads into the area, and -1 where `out` does."""
        site = self.site
        boundary = (ZoneGraph(site).boundary + _drawn_entrances(site)).sign()
        inward = sparse.lil_array((len(self.all), len(self.columns.ids.places)))
        inward[:-1, : len(site.doors)] = (self.of_zones[:-1] @ boundary).sign()
        inward[-1, : len(site.doors)] = np.array([door.from_zone is None for door in site.doors])
        return sparse.csr_array(inward)


def _drawn_entrances(site: Site) -> sparse.csr_array:
    """[zone, door]: a drawn door from outside that names no zone leads into those that it lies in."""
    entrances = sparse.lil_array((len(site.zones), len(site.doors)))
    if site.plan and site.space:
        zones = shapely.STRtree(site.space.zones.shapes)
        index = {door.id: at for at, door in enumerate(site.doors)}
        for door in site.plan.of(Door):
            if door.into is None and door.from_zone is None:
                middle = site.space.layout.shape_of(door).centroid
                entrances[zones.query(middle, "dwithin", _DOORSTEP), index[door.id]] = 1
    return sparse.csr_array(entrances)


def _storey_name(site: Site, storey: str) -> str:
    return site.display_names.storeys.get(storey, f"Storey {storey}")
