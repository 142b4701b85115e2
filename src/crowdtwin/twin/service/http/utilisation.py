"""The utilisation page, and its report as data and as files."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.http.backdrops import BINARY
from crowdtwin.twin.service.printing.templates import PAGE_HEADERS
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.utilisation.exports import TableName
from crowdtwin.twin.service.utilisation.figures import UtilisationReport
from crowdtwin.twin.service.utilisation.page import (
    MEDIA_TYPES,
    FileFormat,
    PageControls,
    SortKey,
    report_file,
    utilisation_page,
)
from crowdtwin.twin.service.utilisation.report import Against, Reporter, ReportQuery

_MAX_LENGTH = 200  # of a parameter; chosen
_DATE = "A local date, which is included."
_DAYS = "Parts of the week and kinds of day, such as `weekdays,term`."
_FILES: dict[int | str, dict[str, object]] = {
    200: {"content": {MEDIA_TYPES[name]: BINARY for name in ("html", "xlsx", "csv")}}
}


def _query(
    zone: Annotated[str, Query(max_length=_MAX_LENGTH, description="By default, the whole site.")] = "",
    storey: Annotated[str, Query(max_length=_MAX_LENGTH, description="Of the plan.")] = "",
    first: Annotated[str, Query(alias="from", max_length=_MAX_LENGTH, description=_DATE)] = "",
    last: Annotated[str, Query(alias="to", max_length=_MAX_LENGTH, description=_DATE)] = "",
    days: Annotated[str, Query(max_length=_MAX_LENGTH, description=_DAYS)] = "",
    against: Against | Literal[""] = "",
    against_from: Annotated[str, Query(max_length=_MAX_LENGTH, description=_DATE)] = "",
    against_to: Annotated[str, Query(max_length=_MAX_LENGTH, description=_DATE)] = "",
    against_days: Annotated[str, Query(max_length=_MAX_LENGTH, description=_DAYS)] = "",
) -> ReportQuery:
    return ReportQuery(
        zone=zone,
        storey=storey,
        first=first,
        last=last,
        days=days,
        against=against,
        against_first=against_from,
        against_last=against_to,
        against_days=against_days,
    )


def router(driver: Driver, store: Store) -> APIRouter:
    routes = APIRouter(tags=["history"])

    @routes.get("/api/utilisation", response_model=UtilisationReport, responses=_FILES)
    def utilisation(
        query: Annotated[ReportQuery, Depends(_query)],
        file_format: Annotated[FileFormat, Query(alias="format")] = "json",
        table: Annotated[TableName, Query(description="The one that a CSV file holds.")] = "rooms",
    ) -> Response:
        """How much a place was used; by default the whole site, in the four weeks up to its last counts."""
        with store.usage.reading() as reader:
            report = Reporter(driver.site, reader, driver.clock()).report(query)
        file = report_file(report, file_format, table)
        shown = "inline" if file_format in ("html", "json") else "attachment"
        headers = PAGE_HEADERS | {"Content-Disposition": f'{shown}; filename="{file.name}"'}
        return Response(file.content, media_type=file.media_type, headers=headers)

    @routes.get("/utilisation", include_in_schema=False)
    def page(
        request: Request, query: Annotated[ReportQuery, Depends(_query)], sort: SortKey = "mean_share"
    ) -> HTMLResponse:
        given = dict(request.query_params)
        with store.usage.reading() as reader:
            reporter = Reporter(driver.site, reader, driver.clock())
            try:
                report = reporter.report(query)
                controls = PageControls(reporter, given)
            except InputError as error:
                report = reporter.report(ReportQuery())
                controls = PageControls(reporter, {"site": given.get("site", "")}, str(error))
        return HTMLResponse(
            utilisation_page(report, controls, sort), 422 if controls.problem else 200, PAGE_HEADERS
        )

    return routes
