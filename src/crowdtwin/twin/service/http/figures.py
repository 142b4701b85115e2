"""What the twin knows, by HTTP."""

from dataclasses import dataclass
from types import GenericAlias

from fastapi import APIRouter, Response

from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import TimeForm
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.service.http.replies import json_reply
from crowdtwin.twin.service.outputs.reports import REPORTS, Report
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.state.situation import Mode


@dataclass(frozen=True)
class SourceRow:
    """What a source has sent since the service started."""

    id: str
    last_heard: float | str | None
    silent: bool  # it should have been heard by now
    observations: int
    received: int  # rows since the twin started: the sum of the next three
    counted: int
    repeats: int
    rejected: int
    recent_rejections: tuple[Rejection, ...]
    checks_off: str | None  # the checks that its frame rate is too low for, and the rate that they need


@dataclass(frozen=True)
class ScheduleRow:
    """A lecture, train, show or holiday."""

    id: str
    start: float | str
    end: float | str
    kind: str
    title: str
    zone: str | None
    door: str | None
    people: float | None


@dataclass(frozen=True)
class Told:
    """The site's mode, and the state of each door and link whose state was given."""

    mode: Mode
    doors: dict[str, Passage]


def router(driver: Driver) -> APIRouter:
    routes, form = APIRouter(prefix="/api", tags=["state"]), TimeForm(driver.site.timezone)

    def add(report: Report) -> None:
        model = GenericAlias(list, report.row)

        @routes.get(f"/{report.name}", name=report.name, description=report.row.__doc__, response_model=model)
        def rows() -> Response:
            return json_reply(list(report.rows(driver.current(), form)))

    for report in REPORTS:
        add(report)

    @routes.get("/sources")
    def sources() -> list[SourceRow]:
        snapshot = driver.current()
        return [
            SourceRow(
                s.id,
                s.last_heard and form(s.last_heard),
                s.silent,
                s.observations,
                s.received,
                s.counted,
                s.repeats,
                s.rejected,
                s.recent_rejections,
                snapshot.checks_off.get(s.id),
            )
            for s in snapshot.sources
        ]

    @routes.get("/situation")
    def situation() -> Told:
        told = driver.current().situation
        return Told(told.mode, dict(told.doors))

    @routes.get("/schedule")
    def schedule() -> list[ScheduleRow]:
        return [
            ScheduleRow(e.id, form(e.start), form(e.end), e.kind, e.title, e.zone, e.door, e.people)
            for e in driver.current().situation.schedule
        ]

    return routes
