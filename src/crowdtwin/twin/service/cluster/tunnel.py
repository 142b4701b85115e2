"""Carry requests and WebSockets to a site on a worker, over the cluster's own connections.

So a worker opens no port of its own, and who may do what is decided once, in the service.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from uuid import uuid4

from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from crowdtwin.twin.service.cluster.cluster import WorkerLostError
from crowdtwin.twin.service.cluster.tenants import app_of

Call = Callable[..., Awaitable[Any]]  # runs a coroutine function, with its arguments, on the site's worker

_CARRIED = ("type", "asgi", "http_version", "method", "scheme", "path", "query_string", "subprotocols")
_CREDENTIALS = (b"authorization", b"cookie")
_LISTEN_FOR = 5.0  # s
_ABANDONED_AFTER = 30.0  # s without a word from the service
_CLOSE: Message = {"type": "websocket.close", "code": 1012}


async def forward(call: Call, key: str, scope: Scope, receive: Receive, send: Send) -> None:
    """The service's end. For a request that may not have been answered, it raises WorkerLostError."""
    carried = {name: scope[name] for name in _CARRIED if name in scope}
    carried["headers"] = [header for header in scope["headers"] if header[0] not in _CREDENTIALS]
    if scope["type"] == "http":
        for message in await call(_answer, key, carried, await Request(scope, receive).body()):
            await send(message)
        return
    line = uuid4().hex

    async def upward() -> None:
        message: Message = {"type": ""}
        while message["type"] != "websocket.disconnect":
            await call(_tell, line, message := await receive())

    async def downward() -> None:
        message: Message | None = None
        while message is None or message["type"] != "websocket.close":
            if message := await call(_listen, line):
                await send(message)

    await call(_open, key, carried, line)
    pumps = [asyncio.create_task(pump()) for pump in (upward, downward)]
    try:
        with suppress(WorkerLostError, OSError):  # either way the page is gone, or connects again
            await next(asyncio.as_completed(pumps))
    finally:
        for pump in pumps:
            pump.cancel()


async def _answer(key: str, scope: Scope, body: bytes) -> list[Message]:
    incoming: asyncio.Queue[Message] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    sent: list[Message] = []

    async def send(message: Message) -> None:
        sent.append(message)

    await app_of(key)(scope, incoming.get, send)
    return sent


class _Line:
    """A WebSocket on the worker."""

    def __init__(self, key: str, scope: Scope, name: str) -> None:
        self.incoming: asyncio.Queue[Message] = asyncio.Queue(1)
        self.outgoing: asyncio.Queue[Message] = asyncio.Queue(1)
        self._deadline = asyncio.timeout(_ABANDONED_AFTER)
        self._task = asyncio.create_task(self._serve(key, scope))
        self._task.add_done_callback(lambda _: _lines.pop(name))

    def keep(self) -> None:
        with suppress(RuntimeError):  # it has not begun, or has just run out
            self._deadline.reschedule(asyncio.get_running_loop().time() + _ABANDONED_AFTER)

    async def _serve(self, key: str, scope: Scope) -> None:
        with suppress(TimeoutError):
            async with self._deadline:
                await app_of(key)(scope, self.incoming.get, self.outgoing.put)


_lines: dict[str, _Line] = {}


async def _open(key: str, scope: Scope, line: str) -> None:
    _lines[line] = _Line(key, scope, line)


async def _tell(line: str, message: Message) -> None:
    with suppress(KeyError, TimeoutError):
        await asyncio.wait_for(_lines[line].incoming.put(message), _ABANDONED_AFTER)


async def _listen(line: str) -> Message | None:
    if line not in _lines:
        return _CLOSE
    _lines[line].keep()
    with suppress(TimeoutError):
        return await asyncio.wait_for(_lines[line].outgoing.get(), _LISTEN_FOR)
    return None
