"""A bound on open connections that strangers cannot use to keep others out."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

MOST_CONNECTIONS = 750  # pages included; under the usual limit of 1,024 open files
ADMITTED = "crowdtwin.admitted"  # the key that the guard sets in the scope of a request with the right token


class Connection(H11Protocol):
    """One too many closes the oldest that is idle, half sent or without a token; if none is, itself."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._opened = self.loop.time()
        if len(self.connections) > MOST_CONNECTIONS:
            spare = [one for one in self.connections if isinstance(one, Connection) and not one._is_at_work]
            oldest = min(spare, key=lambda one: one._opened)
            self.connections.discard(oldest)
            oldest.transport.abort()

    @property
    def _is_at_work(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete and ADMITTED in self.scope
