"""The dashboard's addresses."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import APIRouter, HTTPException, status
from fastapi.responses import FileResponse

from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.dashboard import live
from crowdtwin.twin.service.dashboard.feed import Feed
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


def router(site: Site, latest: Callable[[], Snapshot | None]) -> APIRouter:
    """The page at `/`, its files under `/static` and its feed under `/live`.

    `latest` is called on the event loop for as long as the application runs, so it must return at once.
    It gives None until the twin has started.
    """
    feed = Feed(site, latest)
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

    routes.include_router(live.router(feed))
    return routes
