"""The what-if route, which runs a forecast with edits from the live state."""

import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.times import TimeForm
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.forecast.what_if import WHAT_IF_HORIZONS, Surge, WhatIf
from crowdtwin.twin.service.http.replies import failure_reply, json_reply
from crowdtwin.twin.service.outputs.tables import PeakRow, peak_rows
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.schema import Name, RequestBody, body_model
from crowdtwin.twin.service.workers import BusyError
from crowdtwin.twin.site.settings.forecast import MAX_HORIZON, MIN_HORIZON
from crowdtwin.twin.state.failures import Bulkhead
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.measures import MAX_MEASURES, PlannedMeasure
from crowdtwin.twin.state.rows import BasisName, CapacityRow, FlowRow, ForecastRow, WaitRow, cells

# Chosen values.
MAX_COST = 10_000_000  # people times seconds ahead, on a site with a plan
_MIN_PEOPLE = 500  # counted in the cost, since an empty site may fill
_QUEUE_TIMEOUT = 5.0  # s that one what-if waits for another
_MAX_WAITING = 4
_MAX_ENTRIES = 1000  # late, and cancelled

Horizon = Annotated[float, Field(ge=MIN_HORIZON, le=MAX_HORIZON)]
EntryId = Annotated[str, Field(min_length=1, max_length=500)]
MeasureRequest = body_model(PlannedMeasure)


class SurgeRequest(RequestBody):
    """More people than expected, who come in by one door over `seconds`, starting `after` seconds."""

    door: Name
    people: int
    seconds: float = Surge.seconds
    after: float = Surge.after


class WhatIfRequest(RequestBody):
    doors: dict[Name, Passage] = Field(default_factory=dict)
    surges: Annotated[tuple[SurgeRequest, ...], Field(max_length=100)] = ()
    evacuate: bool = False
    measures: Annotated[tuple[MeasureRequest, ...], Field(max_length=MAX_MEASURES)] = ()  # type: ignore[valid-type]
    late: Annotated[dict[EntryId, float], Field(max_length=_MAX_ENTRIES)] = Field(default_factory=dict)
    cancelled: Annotated[tuple[EntryId, ...], Field(max_length=_MAX_ENTRIES)] = ()
    horizons: Annotated[tuple[Horizon, ...], Field(max_length=24)] = ()
    shorten: Annotated[bool, Field(description="Look less far ahead if the cost limit demands it.")] = False
    id: Annotated[Name | None, Field(description="Of your choice, to cancel it by.")] = None

    def edits(self) -> WhatIf:
        plain = self.model_dump(exclude={"horizons", "shorten", "id"})
        plain["surges"] = tuple(Surge(**surge) for surge in plain["surges"])
        plain["measures"] = tuple(PlannedMeasure(**measure) for measure in plain["measures"])
        return WhatIf(**plain)


class CancelRequest(RequestBody):
    id: Name


@dataclass(frozen=True)
class CancelReply:
    cancelled: bool  # False if no what-if of that id was running or waiting


@dataclass(frozen=True)
class ClearanceTime:
    """Seconds until the site is empty, with an 80% band. Unknown if that is after the last horizon."""

    seconds: float | None
    low: float | None
    high: float | None
    basis: BasisName


@dataclass(frozen=True)
class WhatIfCase:
    occupancy: list[ForecastRow]
    peak_density: list[PeakRow]
    time_to_clear: ClearanceTime
    capacity: list[CapacityRow]
    flows: list[FlowRow]
    waits: list[WaitRow]


@dataclass(frozen=True)
class WhatIfReply:
    unchanged: WhatIfCase
    changed: WhatIfCase


class WhatIfRunner:
    """Runs one at a time, on the caller's thread. The engine only lends a frozen copy of its state."""

    def __init__(self, driver: Driver, threads: int) -> None:
        self._driver = driver
        self._threads = threads
        self._lock = threading.Lock()
        self._waiting_slots = threading.Semaphore(_MAX_WAITING)
        self._cancels: dict[str, threading.Event] = {}  # by id, for those that run or wait

    def answer(self, request: WhatIfRequest) -> WhatIfReply:
        """Raises CancelledError if it is cancelled."""
        cancel = threading.Event()
        if request.id is None:
            return self._answer(request, cancel)
        if self._cancels.setdefault(request.id, cancel) is not cancel:
            raise InputError(f"another what-if has the id {quoted(request.id)}")
        try:
            return self._answer(request, cancel)
        finally:
            del self._cancels[request.id]

    def cancel(self, name: str) -> bool:
        if cancel := self._cancels.get(name):
            cancel.set()
        return cancel is not None

    def _answer(self, request: WhatIfRequest, cancel: threading.Event) -> WhatIfReply:
        edits = request.edits()
        edits.check(self._driver.site)
        horizons = self._affordable_horizons(request, edits)
        self._acquire()
        try:
            job = self._driver.ask(lambda engine: engine.what_if_job(edits, horizons or None))
            result = job.run(self._threads, cancel)
        finally:
            self._lock.release()
        form = TimeForm(self._driver.site.timezone)
        return WhatIfReply(_outcome(result.unchanged, form), _outcome(result.changed, form))

    def _affordable_horizons(self, request: WhatIfRequest, edits: WhatIf) -> tuple[float, ...]:
        present = self._driver.latest().people
        if present is None:  # nobody is simulated on a site with counters alone
            return request.horizons
        people = max(len(present.key) + sum(surge.people for surge in edits.surges), _MIN_PEOPLE)
        wanted = request.horizons or WHAT_IF_HORIZONS
        furthest = MAX_COST // people
        if max(wanted) <= furthest:
            return request.horizons
        if request.shorten:
            return tuple(seconds for seconds in wanted if seconds <= furthest) or (furthest,)
        raise InputError(
            f"{max(wanted):g} s ahead is over the cost limit for this many people: "
            f"give horizons up to {furthest} s, or smaller surges"
        )

    def _acquire(self) -> None:
        """Few may wait, because each holds one of the threads that also take sensors' requests."""
        if self._waiting_slots.acquire(blocking=False):
            has_turn = self._lock.acquire(timeout=_QUEUE_TIMEOUT)
            self._waiting_slots.release()
            if has_turn:
                return
        raise BusyError("another what-if is running")


def _outcome(forecast: Forecast, form: TimeForm) -> WhatIfCase:
    return WhatIfCase(
        occupancy=list(forecast.rows(form)),
        peak_density=list(peak_rows(forecast, form)),
        time_to_clear=ClearanceTime(*next(cells(forecast.time_to_clear or Figures.unknown(1)))),
        capacity=list(forecast.capacity_rows(form)),
        flows=list(forecast.flow_rows(form)),
        waits=list(forecast.wait_rows(form)),
    )


def router(what_ifs: WhatIfRunner, bulkhead: Bulkhead) -> APIRouter:
    routes = APIRouter(tags=["what-if"])

    @routes.post("/api/what-if", response_model=WhatIfReply)
    def what_if(request: WhatIfRequest) -> Response:
        """Forecast from the live state with edits, beside the same without. The live twin is not changed."""
        with bulkhead:
            try:
                return json_reply(what_ifs.answer(request))
            except CancelledError:
                return JSONResponse({"detail": "the what-if was cancelled"}, 409)
        raise failure_reply(bulkhead)

    @routes.post("/api/what-if/cancel")
    def cancel(request: CancelRequest) -> CancelReply:
        """Stop the what-if that was given this `id`. Its own request is then answered with 409."""
        return CancelReply(what_ifs.cancel(request.id))

    return routes
