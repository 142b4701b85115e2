"""What usage is kept for: a site's zones, the sums of zones, and its doors and lines."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crowdtwin.base.arrays import Indices
from crowdtwin.base.records import stored
from crowdtwin.sim.plan import Line, Zone
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import ZoneFacts, enclosing_zones


@stored(zones="zones", wholes="summed_zones", storeys="storeys", places="doors")
@dataclass(frozen=True, kw_only=True)
class ColumnIds:
    """The columns of counts are the zones, the wholes, the storeys and then the site."""

    zones: tuple[str, ...]
    wholes: tuple[str, ...]  # the zones that have no doors, and add up those `within` them
    storeys: tuple[str, ...]  # of the plan
    places: tuple[str, ...]  # the doors, and then the lines

    @property
    def counts(self) -> list[tuple[str, str]]:
        """The kind and the id of each column of counts."""
        kinds = {"zone": self.zones, "whole": self.wholes, "storey": self.storeys, "site": ("",)}
        return [(kind, name) for kind, names in kinds.items() for name in names]


def place_ids(site: Site) -> tuple[str, ...]:
    """The doors, and then the lines."""
    return tuple(place.id for place in (*site.doors, *(site.plan.of(Line) if site.plan else ())))


class UsageColumns:
    """A sum's column adds up the parts that are known, whereas a zone is unknown while any part is."""

    def __init__(self, site: Site) -> None:
        facts = ZoneFacts.of(site)
        plan = site.plan
        self.enclosing = enclosing_zones(site)
        self._summed = dict(facts.sums)
        self.ids = ColumnIds(
            zones=site.zone_ids,
            wholes=tuple(site.zone_ids[whole] for whole in self._summed),
            storeys=tuple(plan.storeys) if plan else (),
            places=place_ids(site),
        )
        storey_of = {zone.id: zone.storey for zone in (plan.of(Zone) if plan else ())}
        self.on_storey = {
            storey: [at for at, zone in enumerate(site.zone_ids) if storey_of.get(zone) == storey]
            for storey in self.ids.storeys
        }
        groups = [*([whole] for whole in self._summed), *self.on_storey.values(), range(len(site.zones))]
        self.parts = [self._parts_of(zones) for zones in groups]  # [sum]: zones, of which none holds another
        self.count = len(site.zones) + len(groups)
        self.capacity = np.append(facts.capacity, np.full(len(groups), np.nan))
        zones = np.concatenate(self.parts)
        sums = np.repeat(np.arange(len(groups)), list(map(len, self.parts)))
        self.sums_of = sparse.csr_array((np.ones(len(zones)), (zones, sums)), (len(site.zones), len(groups)))

    def _parts_of(self, zones: Iterable[int]) -> Indices:
        """The outermost of some zones, with each whole replaced by its parts."""
        given = set(zones)
        waiting = [zone for zone in given if given.isdisjoint(self.enclosing.get(zone, ()))]
        parts = []
        while waiting:
            zone = waiting.pop()
            if zone in self._summed:
                waiting += self._summed[zone]
            else:
                parts.append(zone)
        return np.array(sorted(parts), np.intp)
