"""The day's forecast by HTTP."""

from fastapi import APIRouter, Response

from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.service.http.replies import failure_reply, json_reply
from crowdtwin.twin.service.runtime.day import DayAhead
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.state.failures import Bulkhead
from crowdtwin.twin.state.rows import ForecastRow


def router(driver: Driver, bulkhead: Bulkhead) -> APIRouter:
    routes, ahead = APIRouter(prefix="/api", tags=["state"]), DayAhead(driver)

    @routes.get("/forecast/day", response_model=list[ForecastRow])
    def day() -> Response:
        """Each zone at every half hour of the next 24, from its rhythms and the schedule."""
        with bulkhead:
            return json_reply(list(ahead.forecast().rows(TimeForm(driver.site.timezone))))
        raise failure_reply(bulkhead)

    return routes
