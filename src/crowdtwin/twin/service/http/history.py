"""Routes for the stored history of occupancy, flows and alerts."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace
from datetime import timedelta
from itertools import product
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import Field

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.csv_writer import line_of
from crowdtwin.ingest.errors import InputError, check_known, quoted
from crowdtwin.ingest.times import DAY, HOUR, NEVER, TimeForm, microseconds, parse_time
from crowdtwin.twin.alerts.events import Alert, AlertEvent, WrittenAlert, written
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.estimation.usage.table import QUARTER
from crowdtwin.twin.service.http.replies import json_reply
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.store.incidents import IncidentQuery, StoredIncident
from crowdtwin.twin.service.store.occupancy import DEFAULT_STEPS, check_size
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.utilisation.periods import local_date, midnight
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.rows import BasisName, cells, numbers

# Chosen values.
MAX_INCIDENTS = 10_000  # in one answer
MAX_EVENTS = 10_000

# Chosen values.
_DEFAULT_INCIDENTS = 100
_MAX_STEP = 366 * 86_400  # s
_COMMIT_TIMEOUT = 1.0  # s
_INCIDENT_COLUMNS = (
    "id", "opened", "closed", "kind", "worst", "zone", "storey", "x", "y", "people", "message",
    "acknowledged", "test", "notes", "peak", "seconds_over", "rule", "zone_name",
)  # fmt: skip

_TIME = "Seconds since the epoch, or ISO 8601."
From = Annotated[str | None, Query(alias="from", max_length=50, description=_TIME)]
To = Annotated[str | None, Query(alias="to", max_length=50, description=_TIME)]
Step = Annotated[float | None, Query(gt=0, le=_MAX_STEP, description="Seconds. Whole days are local days.")]
Format = Annotated[Literal["json", "csv"], Query(alias="format")]
Text = Annotated[str | None, Query(max_length=200)]
ALSO_CSV: dict[int | str, dict[str, object]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}}}
}


@dataclass(frozen=True, slots=True)
class PastRow:
    """People in a zone during the step that starts at `time`: their mean, its band, and their most."""

    time: float | str
    zone: str
    count: float | None
    low: float | None
    high: float | None
    basis: BasisName
    peak: float | None


@dataclass(frozen=True, slots=True)
class PastFlowRow:
    """People through a door or over a line in the step that starts at `time`, and how much of it is known."""

    time: float | str
    place: str
    entered: Annotated[float | None, Field(alias="in")]
    left: Annotated[float | None, Field(alias="out")]
    known: float


@dataclass(frozen=True, kw_only=True)
class IncidentRow(Alert[float | str]):
    """An incident's latest event, its worst severity, and when it closed."""

    worst: Severity
    closed: float | str | None


def router(driver: Driver, store: Store) -> APIRouter:
    site = driver.site
    routes = APIRouter(prefix="/api", tags=["history"])
    form = TimeForm(site.timezone)

    @routes.get("/history", response_model=list[PastRow], responses=ALSO_CSV)
    def history(
        zone: Annotated[list[str] | None, Query(description="By default, all.")] = None,
        start: From = None,
        end: To = None,
        step: Step = None,
        form_name: Format = "json",
    ) -> Response:
        """Each zone's people in each step; by default over the last hour."""
        zones = tuple(dict.fromkeys(filter(None, zone or ()))) or site.zone_ids
        now = driver.clock()
        for name in zones:
            check_known("zone", name, site.zone_ids)
        first, last = _span(site, start, end, now)
        length = None if step is None else max(microseconds(step), 1)
        if length and length % DAY == 0:
            edges = _edges(site, first, last, length, len(zones))
            rows = list(_past_rows(edges[:-1], *store.occupancy.read_between(zones, edges), zones, form))
        else:
            past = store.occupancy.read(zones, first, last, step=length, now=now)
            rows = list(_past_rows(past.times, past.figures, past.peak, zones, form))
        if form_name == "csv":
            return csv_reply("occupancy", [field.name for field in fields(PastRow)], map(astuple, rows))
        return json_reply(rows)

    routes.include_router(_flows_router(driver, store))

    @routes.get("/alerts/history", response_model=list[IncidentRow], responses=ALSO_CSV)
    def alert_history(
        q: Annotated[str, Query(max_length=200, description="Words that must all occur.")] = "",
        kind: Kind | None = None,
        severity: Annotated[Severity | None, Query(description="The worst that it had.")] = None,
        zone: Text = None,
        start: From = None,
        end: To = None,
        limit: Annotated[int | None, Query(ge=1, le=MAX_INCIDENTS)] = None,
        before: Annotated[str | None, Query(max_length=200, description="The last row's id.")] = None,
        form_name: Format = "json",
    ) -> Response:
        """One row for each incident that was open between `from` and `to`, newest first."""
        search = IncidentQuery(
            words=q,
            kind=kind,
            worst=severity,
            zone=zone or None,
            start=time_of(site, "from", start, -NEVER),
            end=time_of(site, "to", end, NEVER),
            before=before or None,
            limit=limit or (MAX_INCIDENTS if form_name == "csv" else _DEFAULT_INCIDENTS),
        )
        snapshot = catch_up(driver, store)
        present = {
            alert.id: replace(alert, seconds_over=snapshot.seconds_over[alert.id])
            for alert in snapshot.alerts
        }
        rows = [_incident_row(incident, present, form) for incident in store.incidents.find(search)]
        if form_name == "csv":
            return csv_reply("alerts", _INCIDENT_COLUMNS, map(_incident_cells, rows))
        return json_reply(rows)

    @routes.get("/alerts/{alert}/events", response_model=list[WrittenAlert])
    def events(alert: str) -> Response:
        """Every event of an incident, in order."""
        catch_up(driver, store)
        if not (found := store.incidents.events(alert, MAX_EVENTS)):
            raise HTTPException(404, f"no events are kept for {quoted(alert)}")
        return json_reply([written(event, form) for event in found])

    return routes


def _flows_router(driver: Driver, store: Store) -> APIRouter:
    site = driver.site
    routes = APIRouter()
    form = TimeForm(site.timezone)

    @routes.get("/history/flows", response_model=list[PastFlowRow], responses=ALSO_CSV)
    def flow_history(
        place: Annotated[list[str] | None, Query(description="A door or a line; by default, all.")] = None,
        start: From = None,
        end: To = None,
        step: Step = None,
        form_name: Format = "json",
    ) -> Response:
        """The people who were counted at each door and line in each step; by default over the last hour."""
        every = store.usage.columns.ids.places
        places = tuple(dict.fromkeys(filter(None, place or ()))) or every
        for name in places:
            check_known("door or line", name, every)
        first, last = _span(site, start, end, driver.clock())
        quarters = math.ceil((microseconds(step) if step else (last - first) / DEFAULT_STEPS) / QUARTER)
        edges = _edges(site, first, last, max(quarters, 1) * QUARTER, len(places))
        with store.usage.reading() as reader:
            known, *people = reader.flows([*map(every.index, places)], edges)
        steps = product(map(form, edges[:-1]), places)
        figures = zip(*map(numbers, people), numbers(known, 3), strict=True)
        rows = [(*where, *found) for where, found in zip(steps, figures, strict=True)]
        header = "time", "place", "in", "out", "known"
        if form_name == "csv":
            return csv_reply("flows", header, rows)
        return json_reply([dict(zip(header, row, strict=True)) for row in rows])

    return routes


def _span(site: Site, start: str | None, end: str | None, now: int) -> tuple[int, int]:
    last = time_of(site, "to", end, now)
    if (first := time_of(site, "from", start, last - HOUR)) > last:
        raise InputError("`from` is after `to`")
    return first, last


def _edges(site: Site, first: int, last: int, step: int, places: int) -> list[int]:
    """Of the steps that hold the time from `first` up to `last`. Whole days are the site's local days."""
    check_size((last - first) // step, places)
    if step % DAY:
        return [*range(first - first % step, last + step, step)]
    day = local_date(first, site.timezone)
    edges = [midnight(day, site.timezone)]
    while edges[-1] < last:
        edges.append(midnight(day + len(edges) * timedelta(microseconds=step), site.timezone))
    return edges


def time_of(site: Site, name: str, text: str | None, otherwise: int) -> int:
    """The time in a query's parameter. Raises InputError."""
    try:
        return parse_time(text, site.timezone) if text else otherwise
    except ValueError as error:
        raise InputError(f"`{name}` is {quoted(text or '')}: {error}") from None


def catch_up(driver: Driver, store: Store) -> Snapshot:
    """Wait until the history shows what an earlier request has done, and give the state that it matches."""
    snapshot = driver.current()
    store.writer.await_commit(store.writer.ticket, _COMMIT_TIMEOUT)
    return snapshot


def _past_rows(
    times: Sequence[int], figures: Figures, peaks: Numbers, zones: Sequence[str], form: TimeForm
) -> Iterator[PastRow]:
    places = product(map(form, times), zones)
    for (time, zone), cell, peak in zip(places, cells(figures), numbers(peaks), strict=True):
        yield PastRow(time, zone, *cell, peak)


def _incident_row(incident: StoredIncident, present: Mapping[str, AlertEvent], form: TimeForm) -> IncidentRow:
    latest = (
        incident.latest if incident.closed is not None else present.get(incident.latest.id, incident.latest)
    )
    closed = None if incident.closed is None else form(incident.closed)
    return IncidentRow(**vars(written(latest, form)), worst=incident.worst, closed=closed)


def _incident_cells(row: IncidentRow) -> list[object]:
    notes = "; ".join(
        f"{note.action} by {note.by} at {note.time}{note.text and ': '}{note.text}" for note in row.notes
    )
    return [notes if name == "notes" else getattr(row, name) for name in _INCIDENT_COLUMNS]


def csv_reply(name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> Response:
    """The byte order mark tells Excel that it is UTF-8."""
    text = line_of(header) + "".join(map(line_of, rows))
    saving = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(text.encode("utf-8-sig"), media_type="text/csv", headers=saving)
