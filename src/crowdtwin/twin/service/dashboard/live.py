"""The addresses that feed the page."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response, WebSocket, WebSocketDisconnect

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.service.dashboard.feed import Feed, Reader

_LATEST_TIME = 1e11  # s since the epoch


def router(feed: Feed) -> APIRouter:
    """Every route is a coroutine, because the feed belongs to the event loop."""
    routes = APIRouter(prefix="/live")

    @routes.websocket("")
    async def live(socket: WebSocket) -> None:
        await socket.accept()
        reader = Reader(feed)
        # The page answers each update to get the next, so nothing piles up for one that is stuck.
        with suppress(WebSocketDisconnect):
            await socket.send_bytes(reader.update(()))
            while (answer := await socket.receive())["type"] != "websocket.disconnect":
                await feed.next_look()
                await socket.send_bytes(reader.update((answer.get("text") or "").split()))

    if scenes := feed.scenes:

        @routes.get("/past")
        async def past(time: Annotated[float, Query(ge=0, le=_LATEST_TIME)], wanted: str = "") -> Response:
            return _moments(scenes.past(microseconds(time), wanted.split()))

        @routes.get("/ahead")
        async def ahead() -> Response:
            return _moments(scenes.ahead())

    return routes


def _moments(body: bytes) -> Response:
    """People's places must not reach a browser's disk."""
    return Response(body, media_type="application/octet-stream", headers={"Cache-Control": "no-store"})
