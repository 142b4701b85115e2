"""The HTTP server."""

import asyncio
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.loopback import is_loopback
from crowdtwin.twin.service.secrets import Secret
from crowdtwin.twin.service.workers import Workers

_SHORTEST_TOKEN = 16  # characters
_LARGEST_FRAME = 4096  # bytes from a page, which only asks for its next update
_SHUTDOWN_PATIENCE = 3  # s for open requests


def listen(host: str, port: int, *, token: str | None) -> socket.socket:
    if not is_loopback(host) and len(token or "") < _SHORTEST_TOKEN:
        raise InputError(
            f"other machines could reach {host or 'every address'}: "
            f"set {Secret.TOKEN} to a secret of at least {_SHORTEST_TOKEN} characters, or listen on 127.0.0.1"
        )
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    # Connections inherit this. Without it a reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def url_of(listener: socket.socket) -> str:
    """An address that works on this machine."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(app: ASGIApp, listener: socket.socket, workers: Workers) -> Iterator[asyncio.AbstractEventLoop]:
    """Gives the loop on which requests are answered."""
    config = uvicorn.Config(
        app,
        lifespan="on",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws_max_size=_LARGEST_FRAME,
        ws_per_message_deflate=False,  # each page would compress the same update again
        timeout_graceful_shutdown=_SHUTDOWN_PATIENCE,
    )
    server, loop = uvicorn.Server(config), asyncio.new_event_loop()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(server.serve([listener]))

    def stop() -> None:
        # Told to exit while it starts, uvicorn would leave its connections open.
        while not (server.started or workers.failed.is_set()):
            time.sleep(0.01)
        server.should_exit = True

    with workers.running("HTTP", run, stop):
        yield loop
