"""The dashboard's routes: its pages, their files, and the live feed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response, WebSocket, WebSocketDisconnect, status
from fastapi.responses import FileResponse

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.dashboard.feed import DashboardFeed, FeedCursor
from crowdtwin.twin.site.site import Site

_STATIC = Path(__file__).with_name("static")
# Named here because the system's own table may call a script plain text, which no browser will run.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".woff2": "font/woff2",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

_MAX_TIME = 1e11  # s since the epoch; chosen


def router(site: Site, latest: Callable[[], Snapshot | None]) -> APIRouter:
    """The page at `/`, its files under `/static` and its feed under `/live`.

    `latest` is called on the event loop for as long as the application runs, so it must return at once.
    It gives None until the twin has started.
    """
    feed = DashboardFeed(site, latest)
    files = {
        path.relative_to(_STATIC).as_posix(): path
        for path in _STATIC.rglob("*")
        if path.suffix in _MEDIA_TYPES
    }

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        following = asyncio.create_task(feed.follow())
        yield
        following.cancel()

    routes = APIRouter(lifespan=lifespan, include_in_schema=False)

    @routes.get("/")
    async def page() -> FileResponse:
        return await static("index.html")

    @routes.get("/setup")
    async def setup_page() -> FileResponse:
        return await static("setup/index.html")

    @routes.get("/static/{name:path}")
    async def static(name: str) -> FileResponse:
        if name not in files:
            raise HTTPException(status.HTTP_404_NOT_FOUND)
        return FileResponse(files[name], media_type=_MEDIA_TYPES[files[name].suffix], headers=_HEADERS)

    routes.include_router(_live_router(feed))
    return routes


def _live_router(feed: DashboardFeed) -> APIRouter:
    """Every route is a coroutine, because the feed belongs to the event loop."""
    routes = APIRouter(prefix="/live")

    @routes.websocket("")
    async def live(socket: WebSocket) -> None:
        await socket.accept()
        reader = FeedCursor(feed)
        # The page answers each update to get the next, so nothing piles up for one that is stuck.
        with suppress(WebSocketDisconnect):
            await socket.send_bytes(reader.update(()))
            while (answer := await socket.receive())["type"] != "websocket.disconnect":
                await feed.next_poll()
                await socket.send_bytes(reader.update((answer.get("text") or "").split()))

    if scenes := feed.scenes:

        @routes.get("/past")
        async def past(time: Annotated[float, Query(ge=0, le=_MAX_TIME)], wanted: str = "") -> Response:
            return _moments(scenes.past(microseconds(time), wanted.split()))

        @routes.get("/ahead")
        async def ahead() -> Response:
            return _moments(scenes.ahead())

    return routes


def _moments(body: bytes) -> Response:
    """People's places must not reach a browser's disk."""
    return Response(body, media_type="application/octet-stream", headers={"Cache-Control": "no-store"})
