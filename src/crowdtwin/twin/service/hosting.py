"""Keep a site's twin running, and answering requests, through reloads."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from fastapi import FastAPI
from starlette.types import Message, Receive, Scope, Send

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.http.sites import refuse
from crowdtwin.twin.service.live_site import LiveSite, Provisions
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site

log = logging.getLogger(__name__)

_RELOAD_PATIENCE = 10.0  # s that a request waits for the new twin, since many sensors never try again
_LOOK_EVERY = 0.02  # s
_RESTARTING = 1012  # a WebSocket close code


class HostedSite:
    """An ASGI application that stands for the site's current twin."""

    def __init__(self, site: Site, provisions: Provisions, workers: Workers) -> None:
        self._provisions, self._workers = provisions, workers
        self._twin = self._new_twin(site)
        self._parts, self._changing = ExitStack(), threading.Lock()
        self._is_open = False

    @contextmanager
    def running(self, loop: asyncio.AbstractEventLoop) -> Iterator[None]:
        """`loop` is the one on which requests come."""
        self._loop = loop
        self._twin.warm_up()
        self._start(self._twin)
        try:
            yield
        finally:
            with self._changing:
                self._stop()

    def reload(self) -> None:
        """Take up the site's files as they are now. On InputError the twin runs on as it was."""
        with self._changing:
            old = self._twin.site
            if old.file is None or not self._is_open:
                raise InputError(f"{quoted(old.name)} is not running from a site file")
            site = load_site(old.file)
            if site.name != old.name:
                raise InputError(f"{quoted(old.name)} keeps its name while it runs: restart to rename it")
            twin = self._new_twin(site)
            twin.warm_up()
            self._stop()
            try:
                self._start(twin)
            except InputError:
                with self._workers.watching("reload"):
                    self._start(self._new_twin(old))
                raise
            log.info("%s: reloaded", site.name)

    def latest(self) -> Snapshot:
        return self._twin.latest()

    def status(self) -> SiteStatus:
        return replace(self._twin.status(), ready=self._is_open)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        deadline = time.monotonic() + _RELOAD_PATIENCE
        while not self._is_open and self._changing.locked() and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_EVERY)
        twin = self._twin

        async def receive_while_current() -> Message:
            """Hang up on a page of an earlier twin. It then connects again, and gets the new site."""
            message = await receive()
            if twin is self._twin or message["type"] != "websocket.receive":
                return message
            await send({"type": "websocket.close", "code": _RESTARTING})
            return {"type": "websocket.disconnect", "code": _RESTARTING}

        if self._is_open:
            await twin.app(scope, receive_while_current, send)
        else:
            await refuse(503, "the twin is starting or stopping")(scope, receive, send)

    def _new_twin(self, site: Site) -> LiveSite:
        return LiveSite(site, self._provisions, self._workers, reload=self.reload)

    def _start(self, twin: LiveSite) -> None:
        with ExitStack() as parts:
            parts.enter_context(twin.running())
            parts.callback(asyncio.run_coroutine_threadsafe(_live(twin.app), self._loop).cancel)
            self._twin, self._parts, self._is_open = twin, parts.pop_all(), True

    def _stop(self) -> None:
        self._is_open = False
        self._parts.close()


class LocalSites:
    """The sites of a service that runs them itself."""

    def __init__(self, sites: Sequence[Site], provisions: Provisions, workers: Workers) -> None:
        self.sites = {site.name: HostedSite(site, provisions, workers) for site in sites}

    @contextmanager
    def running(self, loop: asyncio.AbstractEventLoop) -> Iterator[None]:
        with ExitStack() as parts:
            for hosted in self.sites.values():
                parts.enter_context(hosted.running(loop))
            yield


async def _live(app: FastAPI) -> None:
    """Run the application's own background tasks until cancelled."""
    async with app.router.lifespan_context(app):
        await asyncio.Future()
