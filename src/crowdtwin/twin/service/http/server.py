"""The HTTP server."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import uvicorn
from starlette.types import ASGIApp

from crowdtwin.twin.service.auth.authenticator import Authenticator
from crowdtwin.twin.service.http.connections import protocol_for
from crowdtwin.twin.service.http.listener import Listener
from crowdtwin.twin.service.http.middleware import AccessMiddleware
from crowdtwin.twin.service.workers import Workers

# Chosen values.
_MAX_FRAME_BYTES = 4096  # bytes from a page, which only asks for its next update
_SHUTDOWN_TIMEOUT = 3  # s for open requests


@contextmanager
def serving(
    app: ASGIApp,
    listener: Listener,
    workers: Workers,
    *,
    state: Path | None = None,
    is_ready: Callable[[], bool] = lambda: True,
) -> Iterator[asyncio.AbstractEventLoop]:
    """Serve `app` behind the middleware, with sessions kept in `state`. Yields the server's event loop."""
    config = uvicorn.Config(
        AccessMiddleware(app, Authenticator(listener.tokens, state), is_ready=is_ready),
        http=cast(type[asyncio.Protocol], protocol_for(listener.tls)),
        proxy_headers=bool(listener.proxies),
        forwarded_allow_ips=list(listener.proxies),
        lifespan="on",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws_max_size=_MAX_FRAME_BYTES,
        ws_per_message_deflate=False,  # each page would compress the same update again
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT,
    )
    server = uvicorn.Server(config)
    loop = asyncio.new_event_loop()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(server.serve([listener.socket]))

    def stop() -> None:
        # Told to exit while it starts, uvicorn would leave its connections open.
        while not (server.started or workers.failed.is_set()):
            time.sleep(0.01)
        server.should_exit = True

    with workers.running("HTTP", run, stop):
        yield loop
