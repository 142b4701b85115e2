"""The API, the probes and the page as one application."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.dashboard import routes as dashboard
from crowdtwin.twin.service.devices import Devices
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.health import LinkHealth
from crowdtwin.twin.service.http import actions, alerts, figures, observations, pushes, what_if
from crowdtwin.twin.service.inbox import BusyError
from crowdtwin.twin.service.what_if import WhatIfs
from crowdtwin.twin.service.wire import explain


@dataclass(frozen=True)
class Problem:
    """Why a request was refused."""

    detail: str


@dataclass(frozen=True)
class Status:
    status: str


def create_app(
    driver: Driver,
    devices: Devices,
    *,
    threads: int,
    is_ready: Callable[[], bool],
    is_alive: Callable[[], bool],
    links: Callable[[], list[LinkHealth]],
) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(title="crowdtwin", version=version("crowdtwin"), docs_url=None, redoc_url=None)

    async def this_site(site: Annotated[str | None, Query(description="The site's name.")] = None) -> None:
        if site not in (None, driver.site.name):
            raise HTTPException(404, f"there is no site {site!r} here, only {driver.site.name!r}")

    api = APIRouter(
        dependencies=[Depends(this_site)],
        responses={status: {"model": Problem} for status in (401, 403, 404, 413, 422, 503)},
    )
    for part in (observations, figures, alerts, actions):
        api.include_router(part.router(driver))
    api.include_router(pushes.router(driver, devices))
    api.include_router(what_if.router(WhatIfs(driver, threads)))

    @api.get("/api/links", tags=["health"])
    async def link_health() -> list[LinkHealth]:
        """Whether the broker, InfluxDB and the webhook can be reached, and what waits for them."""
        return links()

    app.include_router(api)
    app.include_router(dashboard.router(driver.site, driver.latest_if_any))
    app.include_router(_probes(is_ready, is_alive))
    for kind in (InputError, RequestValidationError, BusyError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    return app


def _probes(is_ready: Callable[[], bool], is_alive: Callable[[], bool]) -> APIRouter:
    routes = APIRouter(tags=["health"], responses={503: {"model": Problem}})

    @routes.get("/healthz")
    async def healthz() -> Status:
        """Whether every thread is alive, also while the twin starts."""
        if not is_alive():
            raise HTTPException(503, "a thread has died")
        return Status("alive")

    @routes.get("/readyz")
    async def readyz() -> Status:
        """Whether the twin takes input."""
        if not is_ready():
            raise HTTPException(503, "the twin is starting or stopping")
        return Status("ready")

    return routes


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, BusyError):
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})
    return JSONResponse({"detail": _cause(error)}, 422)


def _cause(error: Exception) -> str:
    if not isinstance(error, RequestValidationError):
        return str(error)
    if any(fault["type"] == "json_invalid" or tuple(fault["loc"]) == ("body",) for fault in error.errors()):
        return "the body is not a JSON object: send one, with Content-Type: application/json"
    return explain(error.errors())
