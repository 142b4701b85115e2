"""Routes for the twin's present state: occupancy, forecasts, sources, situation and schedule."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import GenericAlias

from fastapi import APIRouter, Response

from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import MINUTE, TimeForm
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.service.http.replies import failure_reply, json_reply
from crowdtwin.twin.service.outputs.tables import PublishedTable
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.state.advice import written_measure
from crowdtwin.twin.state.failures import Bulkhead
from crowdtwin.twin.state.measures import ControlMeasure
from crowdtwin.twin.state.rows import ForecastRow
from crowdtwin.twin.state.situation import Mode

_HORIZONS = tuple(1800.0 * step for step in range(1, 49))  # s
_FRESH_FOR = MINUTE  # chosen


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
class SituationReply:
    """The site's mode, and the state of each door and link whose state was given."""

    mode: Mode
    doors: dict[str, Passage]


def router(driver: Driver, tables: Sequence[PublishedTable]) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["state"])
    form = TimeForm(driver.site.timezone)

    def add(report: PublishedTable) -> None:
        model = GenericAlias(list, report.row)

        @routes.get(f"/{report.name}", name=report.name, description=report.row.__doc__, response_model=model)
        def rows() -> Response:
            return json_reply(list(report.rows(driver.current(), form)))

    for report in tables:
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
    def situation() -> SituationReply:
        situation = driver.current().situation
        return SituationReply(situation.mode, dict(situation.doors))

    @routes.get("/measures")
    def measures() -> list[ControlMeasure[float | str]]:
        """Those that have been taken, and have not ended."""
        snapshot = driver.current()
        return [written_measure(one, form) for one in snapshot.situation.measures if one.end > snapshot.time]

    @routes.get("/schedule")
    def schedule() -> list[ScheduleRow]:
        return [
            ScheduleRow(e.id, form(e.start), form(e.end), e.kind, e.title, e.zone, e.door, e.people)
            for e in driver.current().situation.schedule
        ]

    return routes


class DayForecastCache:
    """Any number of callers share one forecast, which is made on the thread of the first."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._lock = threading.Lock()
        self._made: Forecast | None = None

    def forecast(self) -> Forecast:
        with self._lock:
            if self._made is None or self._driver.latest().time >= self._made.time + _FRESH_FOR:
                job = self._driver.ask(lambda engine: engine.forecast_job(_HORIZONS))
                # Simulated people do not reach half an hour ahead, so only the zone forecast is run.
                self._made = replace(job, ensemble=None).run()
            return self._made


def day_router(driver: Driver, bulkhead: Bulkhead) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["state"])
    ahead = DayForecastCache(driver)

    @routes.get("/forecast/day", response_model=list[ForecastRow])
    def day() -> Response:
        """Each zone at every half hour of the next 24, from its rhythms and the schedule."""
        with bulkhead:
            return json_reply(list(ahead.forecast().rows(TimeForm(driver.site.timezone))))
        raise failure_reply(bulkhead)

    return routes
