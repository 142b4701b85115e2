"""The twin's state at one moment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.actions import Mute
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.alerts.reviews import ReviewFrame
from crowdtwin.twin.estimation.zones.filter_bank import CounterBias
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.forecast.verification import Skill
from crowdtwin.twin.sensors.ledger import SourceHealth
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.failures import PartFailure
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.plan_view import PlanView
from crowdtwin.twin.state.rows import OccupancyRow, cells, level_of_service, numbers
from crowdtwin.twin.state.situation import Situation


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """It shares nothing that the engine will change, so any thread may read it."""

    time: int
    facts: ZoneFacts
    occupancy: Figures
    people: People | None  # None on a site without a plan; `site.space.plane.to_plan` converts places
    plan_view: PlanView | None  # likewise
    forecast: Forecast | None  # the latest that was submitted
    skill: Skill
    situation: Situation
    sources: tuple[SourceHealth, ...]
    checks_off: Mapping[str, str]  # by source: which checks its frame rate is too low for, and what they need
    faults: tuple[SensorFault, ...]
    biases: Mapping[str, CounterBias]  # by door
    passed: Mapping[str, tuple[float, float]]  # by door: people counted in and out in the last hour

    score: float  # how abnormal the site is; 1 or more while an alert is open
    learning: bool  # what is usual is not known yet, so only the absolute checks are on
    alerts: tuple[AlertEvent, ...]  # the latest event of each open alert, with the present figures
    sent_alerts: tuple[AlertEvent, ...]  # those events as they were sent
    seconds_over: Mapping[str, int | None]  # by alert id: its time over capacity until now
    closed_alerts: tuple[AlertEvent, ...]  # the latest few, oldest first
    mutes: tuple[Mute, ...]
    reviews: Mapping[str, tuple[ReviewFrame, ...]]  # by alert id
    failures: tuple[PartFailure, ...] = ()  # the parts of the engine that have raised an exception

    @property
    def zones(self) -> tuple[str, ...]:
        return self.facts.ids

    def rows(self, form: TimeForm) -> Iterator[OccupancyRow]:
        """One row for each zone, with its time written in `form`."""
        time = form(self.time)
        densities = numbers(self.occupancy.value / self.facts.area, 3)
        for zone, cell, density in zip(self.zones, cells(self.occupancy), densities, strict=True):
            yield OccupancyRow(time, zone, *cell, density, level_of_service(density))
