"""Carry requests and WebSockets to a site on a worker, over the cluster's own connections.

So a worker opens no port of its own, and who may do what is decided once, in the service.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any
from uuid import uuid4

from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from crowdtwin.twin.service.cluster.client import WorkerLostError
from crowdtwin.twin.service.cluster.worker_sites import app_of

Call = Callable[..., Future[Any]]  # runs a coroutine function, with its arguments, on the site's worker

_CARRIED = ("type", "asgi", "http_version", "method", "scheme", "path", "query_string", "subprotocols")
_CREDENTIALS = (b"authorization", b"cookie")
# Chosen values.
_RECEIVE_TIMEOUT = 5.0  # s
_IDLE_TIMEOUT = 30.0  # s without a call from the service
_CLOSE: Message = {"type": "websocket.close", "code": 1012}


async def forward(submit: Call, key: str, scope: Scope, receive: Receive, send: Send) -> None:
    """The service's end. For a request that may not have been answered, it raises WorkerLostError."""

    def call(*request: object) -> Awaitable[Any]:
        return asyncio.wrap_future(submit(*request))

    carried = {name: scope[name] for name in _CARRIED if name in scope}
    carried["headers"] = [header for header in scope["headers"] if header[0] not in _CREDENTIALS]
    if scope["type"] == "http":
        for message in await call(_handle_request, key, carried, await Request(scope, receive).body()):
            await send(message)
        return
    socket_id = uuid4().hex

    async def upward() -> None:
        message: Message = {"type": ""}
        while message["type"] != "websocket.disconnect":
            await call(_send_to_socket, socket_id, message := await receive())

    async def downward() -> None:
        message: Message | None = None
        while message is None or message["type"] != "websocket.close":
            if message := await call(_receive_from_socket, socket_id):
                await send(message)

    await call(_open, key, carried, socket_id)
    pumps = [asyncio.create_task(pump()) for pump in (upward, downward)]
    try:
        with suppress(WorkerLostError, OSError):  # either way the page is gone, or connects again
            await next(asyncio.as_completed(pumps))
    finally:
        for pump in pumps:
            pump.cancel()


async def _handle_request(key: str, scope: Scope, body: bytes) -> list[Message]:
    incoming: asyncio.Queue[Message] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    sent: list[Message] = []

    async def send(message: Message) -> None:
        sent.append(message)

    await app_of(key)(scope, incoming.get, send)
    return sent


class _RemoteSocket:
    """A WebSocket on the worker."""

    def __init__(self, key: str, scope: Scope, name: str) -> None:
        self.incoming: asyncio.Queue[Message] = asyncio.Queue(1)
        self.outgoing: asyncio.Queue[Message] = asyncio.Queue(1)
        self._deadline = asyncio.timeout(_IDLE_TIMEOUT)
        self._task = asyncio.create_task(self._serve(key, scope))
        self._task.add_done_callback(lambda _: _sockets.pop(name))

    def renew(self) -> None:
        with suppress(RuntimeError):  # it has not begun, or has just run out
            self._deadline.reschedule(asyncio.get_running_loop().time() + _IDLE_TIMEOUT)

    async def _serve(self, key: str, scope: Scope) -> None:
        with suppress(TimeoutError):
            async with self._deadline:
                await app_of(key)(scope, self.incoming.get, self.outgoing.put)


_sockets: dict[str, _RemoteSocket] = {}


async def _open(key: str, scope: Scope, socket_id: str) -> None:
    _sockets[socket_id] = _RemoteSocket(key, scope, socket_id)


async def _send_to_socket(socket_id: str, message: Message) -> None:
    with suppress(KeyError, TimeoutError):
        await asyncio.wait_for(_sockets[socket_id].incoming.put(message), _IDLE_TIMEOUT)


async def _receive_from_socket(socket_id: str) -> Message | None:
    if socket_id not in _sockets:
        return _CLOSE
    _sockets[socket_id].renew()
    with suppress(TimeoutError):
        return await asyncio.wait_for(_sockets[socket_id].outgoing.get(), _RECEIVE_TIMEOUT)
    return None
