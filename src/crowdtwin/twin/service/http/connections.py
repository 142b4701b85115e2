"""A limit on open connections, which evicts unauthenticated and idle ones first."""

import asyncio
import ssl
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

# Chosen values.
MAX_CONNECTIONS = 750  # pages included
MAX_HANDSHAKES = 150  # beside them; together they stay under the usual limit of 1,024 open files
ADMITTED = "crowdtwin.admitted"  # set by the middleware in the scope of an authenticated request


def protocol_for(tls: ssl.SSLContext | None) -> Callable[..., asyncio.Protocol]:
    """What uvicorn calls for each connection. Its own TLS would count none before the handshake ends."""
    if tls is None:
        return HttpConnection
    unfinished: dict[asyncio.Transport, None] = {}
    return lambda **given: _Handshake(tls, unfinished, given)


class HttpConnection(H11Protocol):
    """One too many closes the oldest that is idle, half sent or without a token; if none is, itself."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._opened = self.loop.time()
        if len(self.connections) > MAX_CONNECTIONS:
            evictable = [
                one for one in self.connections if isinstance(one, HttpConnection) and not one._is_active
            ]
            oldest = min(evictable, key=lambda one: one._opened)
            self.connections.discard(oldest)
            oldest.transport.abort()

    @property
    def _is_active(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete and ADMITTED in self.scope


class _Handshake(asyncio.Protocol):
    """Agrees on TLS, and hands over to a Connection. One too many closes the oldest."""

    def __init__(self, tls: ssl.SSLContext, unfinished: dict[asyncio.Transport, None], given: dict[str, Any]):
        self._tls = tls
        self._unfinished = unfinished
        self._given = given
        self._early = b""  # a request may come with the handshake's last message

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        transport.pause_reading()
        self._task = asyncio.create_task(self._secure(transport))

    def data_received(self, data: bytes) -> None:
        self._early += data

    async def _secure(self, plain: asyncio.Transport) -> None:
        self._unfinished[plain] = None
        if len(self._unfinished) > MAX_HANDSHAKES:
            oldest = next(iter(self._unfinished))
            del self._unfinished[oldest]
            oldest.abort()
        try:
            secure = await asyncio.get_running_loop().start_tls(plain, self, self._tls, server_side=True)
        except OSError:  # the caller speaks no TLS, or does not trust the certificate
            return
        finally:
            self._unfinished.pop(plain, None)
        if secure is not None and not secure.is_closing():
            connection = HttpConnection(**self._given)
            secure.set_protocol(connection)
            connection.connection_made(secure)
            if self._early:
                connection.data_received(self._early)
