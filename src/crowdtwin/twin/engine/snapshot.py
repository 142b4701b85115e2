"""The twin's state at one moment."""

from collections.abc import Iterator
from dataclasses import dataclass

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.forecast import Forecast
from crowdtwin.twin.engine.rows import OccupancyRow, cells
from crowdtwin.twin.engine.sources import SourceHealth
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Situation


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """It shares nothing that the engine will change, so any thread may read it."""

    time: int
    zones: tuple[str, ...]
    occupancy: Figures
    people: People | None  # None on a site without a plan; `site.space.plane.to_plan` converts places
    forecast: Forecast | None  # the latest that was submitted
    score: float  # how abnormal the site is; 1 or more while a crowd alert is open
    alerts: tuple[AlertEvent, ...]  # the latest event of each open alert
    sources: tuple[SourceHealth, ...]
    situation: Situation

    def rows(self, form: TimeForm) -> Iterator[OccupancyRow]:
        time = form(self.time)
        return (
            OccupancyRow(time, zone, *cell)
            for zone, cell in zip(self.zones, cells(self.occupancy), strict=True)
        )
