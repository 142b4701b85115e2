"""What the twin knows, by HTTP."""

from dataclasses import dataclass
from types import GenericAlias

import msgspec
from fastapi import APIRouter, Response

from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import WrittenAlert, written
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.reports import REPORTS, Report


@dataclass(frozen=True)
class SourceRow:
    """What a source has sent since the service started."""

    id: str
    last_heard: float | str | None
    observations: int
    rejected: int
    recent_rejections: tuple[Rejection, ...]


def router(driver: Driver) -> APIRouter:
    routes, form = APIRouter(prefix="/api", tags=["state"]), TimeForm(driver.site.timezone)

    def add(report: Report) -> None:
        model = GenericAlias(list, report.row)

        @routes.get(f"/{report.name}", name=report.name, description=report.row.__doc__, response_model=model)
        def rows() -> Response:
            table = list(report.rows(driver.current(), form))
            return Response(msgspec.json.encode(table), media_type="application/json")

    for report in REPORTS:
        add(report)

    @routes.get("/alerts")
    def alerts() -> list[WrittenAlert]:
        return [written(event, form) for event in driver.current().alerts]

    @routes.get("/sources")
    def sources() -> list[SourceRow]:
        return [
            SourceRow(
                s.id, s.last_heard and form(s.last_heard), s.observations, s.rejected, s.recent_rejections
            )
            for s in driver.current().sources
        ]

    return routes
