"""One site's API and pages as an application."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.dashboard import routes as dashboard
from crowdtwin.twin.service.http import (
    actions,
    afterwards,
    alerts,
    backdrops,
    health,
    history,
    observations,
    setup,
    signin,
    state,
    utilisation,
    what_if,
)
from crowdtwin.twin.service.http.bodies import RETRY_SOON
from crowdtwin.twin.service.http.replies import error_responses
from crowdtwin.twin.service.http.routes import router as routes_router
from crowdtwin.twin.service.http.what_if import WhatIfRunner
from crowdtwin.twin.service.inputs.cameras import LiveCamera
from crowdtwin.twin.service.inputs.devices import Devices
from crowdtwin.twin.service.links.health import LinkHealth
from crowdtwin.twin.service.outputs.routes.dispatcher import RouteDispatcher
from crowdtwin.twin.service.outputs.tables import TABLES, PublishedTable
from crowdtwin.twin.service.public.app import FEED_ROUTE
from crowdtwin.twin.service.public.feed import PublicFeed, PublicReport
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.schema import describe_errors
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import BusyError, Workers
from crowdtwin.twin.state.renaming import Renaming


def create_app(
    pipeline: InputPipeline,
    store: Store,
    devices: Devices,
    *,
    threads: int,
    workers: Workers,
    status: Callable[[], SiteStatus],
    reload: Callable[[Renaming], None],
    cameras: Sequence[LiveCamera] = (),
    routes: RouteDispatcher | None = None,
    tables: Sequence[PublishedTable] = TABLES,
    public: PublicFeed | None = None,
) -> FastAPI:
    """One site's API and pages.

    Args:
        pipeline: takes the messages and actions.
        store: answers for the history.
        devices: decodes pushes in the makers' formats.
        threads: for each what-if.
        workers: reports failed requests and stuck threads.
        status: gives the site's present status.
        reload: restarts the twin from its files, with any renamed zones and doors.
        cameras: whose pictures the set-up page may show.
        routes: by which alerts are sent.
        tables: the reports.
        public: the feed of the public page, if the site has one.
    """
    driver = pipeline.driver
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(title="crowdtwin", version=version("crowdtwin"), docs_url=None, redoc_url=None)

    async def this_site(site: Annotated[str | None, Query(description="The site's name.")] = None) -> None:
        if site not in (None, driver.site.name):
            raise HTTPException(404, f"there is no site {site!r} here, only {driver.site.name!r}")

    api = APIRouter(
        dependencies=[Depends(this_site)],
        responses=error_responses(401, 403, 404, 413, 422, 429, 503),
    )
    api.include_router(observations.router(pipeline))
    api.include_router(observations.push_router(pipeline, devices))
    api.include_router(actions.router(pipeline))
    api.include_router(state.router(driver, tables))
    api.include_router(state.day_router(driver, workers.bulkhead("day's forecast")))
    api.include_router(alerts.router(driver, store))
    api.include_router(history.router(driver, store))
    api.include_router(afterwards.router(driver, store))
    api.include_router(utilisation.router(driver, store))
    api.include_router(routes_router(pipeline, routes))
    api.include_router(backdrops.router(driver.site))
    api.include_router(setup.router(driver, cameras, reload))
    api.include_router(what_if.router(WhatIfRunner(driver, threads), workers.bulkhead("what-if", InputError)))

    @api.get("/api/links", tags=["health"])
    async def link_health() -> tuple[LinkHealth, ...]:
        """Whether the broker, InfluxDB, webhooks, routes and the disk work, and what waits for them."""
        return status().links

    @api.get(FEED_ROUTE, tags=["state"], response_model=PublicReport)
    async def public_feed() -> Response:
        """What the public is shown."""
        if public is None:
            raise HTTPException(404, "this site has no public page: add `public` to the site file")
        return Response(public.body, media_type="application/json")

    @api.post("/api/reload", tags=["health"])
    def reload_site() -> health.StatusReply:
        """Take up the site's files as they are now, keeping what was learned."""
        reload(Renaming())
        return health.StatusReply("reloaded")

    app.include_router(api)
    app.include_router(dashboard.router(driver.site, driver.latest_if_any))
    app.include_router(health.router(lambda: [status()], workers))
    app.include_router(signin.router)  # for the schema; the middleware routes them
    for kind in (InputError, RequestValidationError, BusyError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    return app


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, BusyError):
        return JSONResponse({"detail": str(error)}, 503, RETRY_SOON)
    return JSONResponse({"detail": _cause(error)}, 422)


def _cause(error: Exception) -> str:
    if not isinstance(error, RequestValidationError):
        return str(error)
    if any(fault["type"] == "json_invalid" or tuple(fault["loc"]) == ("body",) for fault in error.errors()):
        return "the body is not a JSON object: send one, with Content-Type: application/json"
    return describe_errors(error.errors())
