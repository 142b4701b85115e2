"""The zone layer."""

import numpy as np

from crowdtwin.detectors.counts import CountEvidence
from crowdtwin.detectors.detector import Arrays
from crowdtwin.ingest.observations import DoorCounts, Observation, ZoneLevels
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.layer import Foresight
from crowdtwin.twin.state.outlook import Outlook
from crowdtwin.twin.state.situation import Situation


class ZoneLayer:
    def __init__(self, site: Site, memory: Arrays) -> None:
        self._site, self.next_due = site, NEVER
        self._doors = {door.id: door for door in site.doors}
        self._counts: dict[str, float] = dict(
            zip(memory.get("zones", ()), memory.get("counts", ()), strict=True)
        )

    def observe(self, observation: Observation) -> None:
        if isinstance(observation, ZoneLevels):
            self._counts.update(zip(observation.zones, observation.counts, strict=True))
            self.next_due = observation.received
        elif isinstance(observation, DoorCounts):
            for name, net in zip(observation.doors, observation.entered - observation.left, strict=True):
                for zone, change in ((self._doors[name].into, net), (self._doors[name].from_zone, -net)):
                    if zone is not None:
                        self._counts[zone] = max(self._counts.get(zone, 0) + change, 0)
            self.next_due = observation.received

    def head_count(self, now: int, zone: str, count: float) -> None:
        """Take an operator's true count."""
        self._counts[zone], self.next_due = count, now

    def follow(self, now: int, tracked: Figures) -> None:
        """Take the agent layer's occupancy, so that tracked zones get rhythms and long forecasts too."""

    def inform(self, now: int, situation: Situation) -> None:
        self._situation = situation

    def tick(self, now: int) -> None:
        self.next_due = NEVER

    def occupancy(self, now: int) -> Figures:
        count = np.array([self._counts.get(zone, np.nan) for zone in self._site.zone_ids])
        return Figures(
            count, count, count, np.where(np.isnan(count), Basis.UNKNOWN, Basis.INFERRED).astype(np.int8)
        )

    def evidence(self, now: int) -> CountEvidence:
        return CountEvidence()

    def foresight(self, now: int, situation: Situation, horizons: tuple[float, ...]) -> Foresight:
        """`situation` is the real one, or an edited one for a what-if."""
        ahead = self.occupancy(now).where(np.ones((len(horizons), 1), bool), Figures.unknown(1))
        return lambda threads: Outlook(occupancy=ahead)

    def remember(self) -> Arrays:
        return {"zones": np.array(list(self._counts), str), "counts": np.array(list(self._counts.values()))}
