"""Show the twin's state to every detector."""

import numpy as np

from crowdtwin.detectors.checks import all_detectors
from crowdtwin.detectors.counts import CountEvidence
from crowdtwin.detectors.detector import Arrays, Scene
from crowdtwin.detectors.evidence import Evidence, Tracked, ZoneState
from crowdtwin.detectors.findings import Assessment
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Mode, Situation


class Watch:
    def __init__(self, site: Site, memory: Memory) -> None:
        simulator = site.space.simulator if site.space else None
        scene = Scene(settings=site.settings.detectors, timezone=site.timezone, simulator=simulator)
        self._site = site
        self._capacity = np.array([zone.capacity for zone in site.zones], float)
        self._detectors = [kind(scene, memory.section(f"detector.{kind.name}")) for kind in all_detectors()]

    def assess(
        self, now: int, people: People | None, occupancy: Figures, counts: CountEvidence, situation: Situation
    ) -> Assessment:
        evidence = Evidence(
            time=now,
            tracked=_in_view(people) if people else None,
            zones=ZoneState(ids=self._site.zone_ids, count=occupancy.value, capacity=self._capacity),
            counts=counts,
            evacuating=situation.mode is Mode.EVACUATION,
            doors_changed_at=situation.doors_changed_at,
        )
        views = [detector.assess(evidence) for detector in self._detectors]
        return Assessment(
            max(view.score for view in views), tuple(f for view in views for f in view.findings)
        )

    def remember(self) -> dict[str, Arrays]:
        return {f"detector.{detector.name}": detector.remember() for detector in self._detectors}


def _in_view(people: People) -> Tracked:
    seen = people.seen
    return Tracked(
        key=people.key[seen],
        measured_at=people.measured_at[seen],
        x=people.measured_x[seen],
        y=people.measured_y[seen],
        vx=people.vx[seen],
        vy=people.vy[seen],
    )
