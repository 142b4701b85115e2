"""What stays the same about a site's zones, in the order of every array of figures."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdtwin.ingest.observations import Numbers
from crowdtwin.twin.site.site import Site


@dataclass(frozen=True)
class ZoneFacts:
    ids: tuple[str, ...]
    capacity: Numbers  # NaN where there is none
    area: Numbers  # m² of floor; likewise

    @classmethod
    def of(cls, site: Site) -> Self:
        area = site.space.zone_floor_areas if site.space else np.zeros(len(site.zones))
        capacity = np.array([zone.capacity for zone in site.zones], float)
        return cls(site.zone_ids, capacity, np.where(area > 0, area, np.nan))
