"""Looking back by HTTP: the log of operators' actions, and the printable report."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import HTMLResponse

from crowdtwin.ingest.errors import InputError, check_known, quoted
from crowdtwin.ingest.times import DAY, NEVER, TimeForm
from crowdtwin.twin.service.dashboard.report.page import report_page
from crowdtwin.twin.service.dashboard.report.record import RecordReader
from crowdtwin.twin.service.http.history import ALSO_CSV, Format, From, Text, To, catch_up, csv_reply, time_of
from crowdtwin.twin.service.http.replies import json_reply
from crowdtwin.twin.service.printing.templates import PAGE_HEADERS
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.store.operations import ActionQuery
from crowdtwin.twin.service.store.store import Store

# Chosen values.
MAX_ACTIONS = 10_000  # in one answer
_DEFAULT_ACTIONS = 100
_MAX_PERIOD = 400 * DAY  # for which counts are kept


@dataclass(frozen=True)
class ActionRow:
    """Something that an operator did. `details` has the keys of the request."""

    number: int
    time: float | str
    action: str
    by: str
    via: str | None
    details: dict[str, Any]


def router(driver: Driver, store: Store) -> APIRouter:
    site = driver.site
    routes = APIRouter(prefix="/api", tags=["history"])
    form = TimeForm(site.timezone)

    @routes.get("/actions", response_model=list[ActionRow], responses=ALSO_CSV)
    def action_history(
        q: Annotated[str, Query(max_length=200, description="Words that must all occur.")] = "",
        action: Text = None,
        by: Text = None,
        alert: Text = None,
        start: From = None,
        end: To = None,
        limit: Annotated[int | None, Query(ge=1, le=MAX_ACTIONS)] = None,
        before: Annotated[int | None, Query(ge=0, lt=2**53, description="The last row's number.")] = None,
        form_name: Format = "json",
    ) -> Response:
        """Every action that the twin has taken from an operator, newest first."""
        search = ActionQuery(
            words=q,
            action=action or None,
            by=by or None,
            alert=alert or None,
            start=time_of(site, "from", start, -NEVER),
            end=time_of(site, "to", end, NEVER),
            before=before,
            limit=limit or (MAX_ACTIONS if form_name == "csv" else _DEFAULT_ACTIONS),
        )
        catch_up(driver, store)
        rows = [
            ActionRow(number, form(one.time), one.action, one.by, one.via, one.details)
            for number, one in store.actions.find(search).items()
        ]
        if form_name == "json":
            return json_reply(rows)
        cells = (vars(row) | {"details": msgspec.json.encode(row.details).decode()} for row in rows)
        return csv_reply("actions", list(ActionRow.__annotations__), (row.values() for row in cells))

    @routes.get("/report", response_class=HTMLResponse)
    def report(alert: Text = None, start: From = None, end: To = None, zone: Text = None) -> HTMLResponse:
        """A page to print, on one alert, or on a period: by default the last 24 hours, and all zones."""
        if alert and (start or end or zone):
            raise InputError("give either `alert`, or `from`, `to` and `zone`")
        check_known("zone", zone or None, site.zone_ids)
        snapshot = catch_up(driver, store)
        last = min(time_of(site, "to", end, snapshot.time), snapshot.time)
        first = time_of(site, "from", start, last - DAY)
        if not 0 < last - first <= _MAX_PERIOD:
            raise InputError(f"give a `from` before `to` and before now, by up to {_MAX_PERIOD // DAY} days")
        reader = RecordReader(site, store, snapshot)
        record = reader.incident(alert) if alert else reader.period(first, last, zone or None)
        if record is None:
            raise HTTPException(404, f"no events are kept for {quoted(alert)}")
        return HTMLResponse(report_page(site, record, snapshot.time), headers=PAGE_HEADERS)

    return routes
