"""Keep a site's twin running, and answering requests, through reloads and failures."""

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
from crowdtwin.twin.service.http.routing import error_app
from crowdtwin.twin.service.live_site import LiveSite, SiteOptions
from crowdtwin.twin.service.runtime.clock import WallClock
from crowdtwin.twin.service.status import SiteStatus, without_secrets
from crowdtwin.twin.service.store.renaming import rename_in_state
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.failures import Bulkhead, failures_of
from crowdtwin.twin.state.renaming import Renaming

log = logging.getLogger(__name__)

_RELOAD_TIMEOUT = 10.0  # s that a request waits for the new twin, since many sensors never try again
_POLL_INTERVAL = 0.02  # s
_RESTARTING = 1012  # a WebSocket close code
_SUPERVISE_INTERVAL = 0.25  # s
_FIRST_RETRY_DELAY = 1.0  # s between restarts; chosen, like the other times here
_MAX_RETRY_DELAY = 10.0  # s
_STABLE_AFTER = 60.0  # s of running, after which a twin is again restarted without a pause


class HostedSite:
    """An ASGI application that stands for the site's current twin.

    A twin whose thread has died is stopped, and another starts from its stored state, as after a crash.
    """

    def __init__(self, site: Site, options: SiteOptions, workers: Workers) -> None:
        self._options = options
        self._workers = workers
        self._clock = WallClock()  # outlives each twin, so that a restart does not trust a step at once
        self._twin = self._new_twin(site)
        self._stack = ExitStack()
        self._changing = threading.Lock()
        self._is_hosted = False
        self._is_open = False
        self._bulkhead = Bulkhead("twin", site.name)
        self._retry_after = 0.0
        self._started_at = 0.0
        self.start_error: Exception | None = None  # why the first start failed

    @contextmanager
    def running(self, loop: asyncio.AbstractEventLoop) -> Iterator[None]:
        """`loop` is the one on which requests come. A failed start sets `start_error`, and is retried."""
        self._loop = loop
        try:
            self._twin.warm_up()
            self._start(self._twin)
        except Exception as error:
            self.start_error = error
        self._is_hosted = True
        name = f"supervisor of {self._twin.site.name}"
        try:
            with self._workers.repeating(name, self._supervise, after=_SUPERVISE_INTERVAL, vital=True):
                yield
        finally:
            with self._changing:
                self._is_hosted = False
                self._stop()
            with self._workers.watching(self._twin.site.name):  # so that a failure to save is not overlooked
                self._twin.workers.check()

    def reload(self, renaming: Renaming | None = None) -> None:
        """Take up the site's files as they are now. On InputError the twin runs on as it was.

        With a `renaming`, what is stored of each zone and door passes to its new name.
        """
        with self._changing:
            old = self._twin.site
            if old.file is None or not self._is_hosted:
                raise InputError(f"{quoted(old.name)} is not running from a site file")
            site = replace(load_site(old.file), plugins=old.plugins.adding((), ()))
            if site.name != old.name:
                raise InputError(f"{quoted(old.name)} keeps its name while it runs: restart to rename it")
            twin = self._new_twin(site)
            twin.warm_up()
            self._stop()
            with ExitStack() as undoing:
                undoing.callback(self._restart)
                if renaming:
                    state = self._options.state
                    renamed = [*map(renaming.zone, old.zone_ids)]
                    rename_in_state(state, old, renaming, old.zone_ids)
                    undoing.callback(rename_in_state, state, site, renaming.inverse(), renamed)
                self._start(twin)
                undoing.pop_all()
            twin.log_reload(old, via="service" if renaming is None else "HTTP")
            log.info("%s: reloaded", site.name)

    def latest(self) -> Snapshot:
        """Raises InputError while the twin is down."""
        if self._bulkhead.failure and self._bulkhead.streak:
            cause = without_secrets(self._bulkhead.failure).cause
            raise InputError(f"{quoted(self._twin.site.name)} is down: {cause}")
        return self._twin.latest()

    def status(self) -> SiteStatus:
        status = SiteStatus(name=self._twin.site.name) if self._bulkhead.streak else self._twin.status()
        failures = (*status.failures, *map(without_secrets, failures_of(self._bulkhead)))
        return replace(status, ready=self._is_open, failures=failures)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        deadline = time.monotonic() + _RELOAD_TIMEOUT
        while not self._is_open and self._changing.locked() and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_INTERVAL)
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
            state = "has failed, and is restarting" if self._bulkhead.streak else "is starting or stopping"
            await error_app(503, f"the twin {state}")(scope, receive, send)

    def _new_twin(self, site: Site) -> LiveSite:
        workers = self._workers.for_site(site.name)
        return LiveSite(site, self._options, workers, self._clock, reload=self.reload, status=self.status)

    def _supervise(self) -> float:
        """Returns the seconds until the next call."""
        with self._changing:
            if self._is_open and (self._twin.workers.failed.is_set() or self._clock.is_ahead):
                with self._bulkhead:
                    self._stop()
                    self._twin.workers.check()
                if time.monotonic() > self._started_at + _STABLE_AFTER:
                    self._retry_after = 0.0
                if self._retry_after:  # it has failed before, so it may well fail again
                    return self._retry_after
            if not self._is_open:
                self._restart()
            return _SUPERVISE_INTERVAL if self._is_open else self._retry_after

    def _restart(self) -> None:
        self._retry_after = min(max(2 * self._retry_after, _FIRST_RETRY_DELAY), _MAX_RETRY_DELAY)
        with self._bulkhead:
            self._start(self._new_twin(self._twin.site))

    def _start(self, twin: LiveSite) -> None:
        with ExitStack() as stack:
            stack.enter_context(twin.running())
            stack.callback(asyncio.run_coroutine_threadsafe(_live(twin.app), self._loop).cancel)
            self._twin = twin
            self._stack = stack.pop_all()
        self._is_open = True
        self._started_at = time.monotonic()
        self._bulkhead.succeeded()

    def _stop(self) -> None:
        self._is_open = False
        self._stack.close()


class LocalSites:
    """The sites of a service that runs them itself."""

    def __init__(self, sites: Sequence[Site], options: SiteOptions, workers: Workers) -> None:
        self.sites = {site.name: HostedSite(site, options, workers) for site in sites}

    @contextmanager
    def running(self, loop: asyncio.AbstractEventLoop) -> Iterator[None]:
        """A site that cannot start is retried while the others run. If none can, the cause is raised."""
        with ExitStack() as stack:
            for hosted in self.sites.values():
                stack.enter_context(hosted.running(loop))
            errors = [hosted.start_error for hosted in self.sites.values() if hosted.start_error]
            if len(errors) == len(self.sites):
                raise errors[0]
            yield


async def _live(app: FastAPI) -> None:
    """Run the application's own background tasks until cancelled."""
    async with app.router.lifespan_context(app):
        await asyncio.Future()
