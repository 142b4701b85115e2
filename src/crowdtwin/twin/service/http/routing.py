"""Send each request to the site that it names."""

from collections.abc import Mapping
from typing import Protocol

from fastapi import FastAPI
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from crowdtwin.ingest.errors import quoted
from crowdtwin.twin.service.auth.tokens import PUBLIC
from crowdtwin.twin.service.http import health
from crowdtwin.twin.service.http.bodies import RETRY_SOON
from crowdtwin.twin.service.public.app import PublicApp
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.service.workers import Workers


class SiteApp(Protocol):
    """A site's API and pages, in this process or in another."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None: ...

    def status(self) -> SiteStatus: ...


def front_app(sites: Mapping[str, SiteApp], workers: Workers) -> FastAPI:
    """The application that passes each request to the site in its `?site=`, and answers the probes."""
    names = ", ".join(map(quoted, sites))
    public = PublicApp(sites)

    def choose(scope: Scope) -> ASGIApp:
        if scope["path"].startswith(PUBLIC):
            return public
        name = HTTPConnection(scope).query_params.get("site")
        if name is not None and not scope["path"].startswith("/static/"):  # which anyone may ask for
            return sites.get(name) or error_app(404, f"there is no site {quoted(name)} here, only {names}")
        if len(sites) > 1 and scope["path"].startswith("/api/"):
            return error_app(422, f"several sites run here: add ?site= with one of {names}")
        if len(sites) == 1:
            return next(iter(sites.values()))
        # The pages' files are the same at every site.
        return max(sites.values(), key=lambda site: site.status().ready)

    async def to_site(scope: Scope, receive: Receive, send: Send) -> None:
        await choose(scope)(scope, receive, send)

    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.include_router(health.router(lambda: [site.status() for site in sites.values()], workers))
    app.router.default = to_site
    return app


def error_app(status: int, cause: str) -> ASGIApp:
    """An application that answers with this error, and closes any WebSocket."""
    reply = JSONResponse({"detail": cause}, status, RETRY_SOON if status == 503 else None)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (WebSocketClose() if scope["type"] == "websocket" else reply)(scope, receive, send)

    return app
