"""Show a recording in the dashboard, through the service's own application and access control."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.types import ASGIApp, Receive, Scope, Send

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import RejectionGroup
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.service.auth.tokens import Right, right_for
from crowdtwin.twin.service.http.app import create_app
from crowdtwin.twin.service.http.listener import Exposure, Listener
from crowdtwin.twin.service.http.routing import error_app
from crowdtwin.twin.service.http.server import serving
from crowdtwin.twin.service.inputs.devices import Devices
from crowdtwin.twin.service.runtime import forecast_scheduler
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.runtime.warmup import warm_up
from crowdtwin.twin.service.service import BaseService
from crowdtwin.twin.service.status import status_of
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.replay.player import SPEEDS, Player
from crowdtwin.twin.studies.replay.runner import Progress, ReplayRunner

COUNTERS_SPEED = 120.0  # an hour in half a minute, since counts change slowly; chosen

_POLL_INTERVAL = 0.05  # s; chosen
_WHAT_IF = ("/api/what-if", "/api/what-if/cancel")


@dataclass(frozen=True, kw_only=True)
class ViewerOptions:
    speed: float | None = None  # times real time; by default 1, or more for a site with counters alone
    since: int = -NEVER  # up to here it learns as fast as it can
    forecast: bool = True
    threads: int = 1
    host: str = "127.0.0.1"
    port: int = 8000
    exposure: Exposure | None = None

    def __post_init__(self) -> None:
        if self.speed is not None and not SPEEDS[0] <= self.speed <= SPEEDS[1]:
            raise InputError(f"--speed is {self.speed:g}: give {SPEEDS[0]:g} to {SPEEDS[1]:,g}")


@dataclass(frozen=True)
class PlaybackPosition:
    """How far a replay has come. Times are seconds since the epoch."""

    speed: float
    first: float
    last: float
    time: float
    ended: bool


class ReplayService(BaseService):
    """Plays on threads of its own while entered. Nothing is kept, or sent to the site's outputs."""

    def __init__(
        self,
        site: Site,
        files: Sequence[Path],
        options: ViewerOptions,
        progress: Progress = lambda share: None,
    ) -> None:
        """Raises InputError. Entering waits until `since` is reached, and calls `progress` meanwhile."""
        super().__init__(options.host, options.port, options.exposure)
        self._site = site
        self._options = options
        self._progress = progress
        self._run = ReplayRunner(site, files, keeps_usage=True)
        self._run.check_reaches(options.since, "--from")
        self.speed = options.speed or (1.0 if site.plan or site.settings.cameras else COUNTERS_SPEED)

    def wait_for_end(self) -> tuple[RejectionGroup, ...]:
        """Returns what was left out of the input. Raises InputError or WorkerError."""
        while not self._player.has_ended.wait(_POLL_INTERVAL):
            self._workers.check()
        if self._player.failure:
            raise self._player.failure
        return self._run.rejected.causes

    def playing(self) -> PlaybackPosition:
        inputs = self._run.inputs
        first, last, now = (time / SECOND for time in (inputs.first, inputs.last, self._player.clock()))
        return PlaybackPosition(self.speed, first, last, now, self._player.has_ended.is_set())

    def _start(self, stack: ExitStack, listener: Listener) -> None:
        options = self._options
        workers = self._workers
        store = Store(Path(stack.enter_context(TemporaryDirectory(prefix="crowdtwin-"))), self._site)
        stack.enter_context(store.opened(workers))
        self._player = player = Player(self._run, store, speed=self.speed, since=options.since)
        warm_up(self._site, self._run.inputs.first)
        stack.enter_context(serving(self._app(store), listener, workers, is_ready=player.has_begun.is_set))
        stack.enter_context(
            workers.running("engine", lambda: player.play(workers, self._progress), player.stop)
        )
        while not player.has_begun.wait(_POLL_INTERVAL):
            workers.check()
        if options.forecast:
            stack.enter_context(
                workers.repeating(
                    "forecast", forecast_scheduler.ForecastScheduler(player, options.threads).step
                )
            )
            stack.enter_context(
                workers.repeating("advice", lambda: forecast_scheduler.advise(player, options.threads))
            )

    def _app(self, store: Store) -> ASGIApp:
        pipeline = InputPipeline(self._player, store)
        threads = self._options.threads
        app = create_app(
            pipeline,
            store,
            Devices(pipeline.driver),
            threads=threads,
            workers=self._workers,
            status=lambda: status_of(self._player, self._workers),
            reload=lambda _: None,
        )
        app.get("/api/replay", name="replay", tags=["state"])(self.playing)
        conflict = error_app(409, "this is a replay, which takes no input and cannot be changed")

        async def read_only(scope: Scope, receive: Receive, send: Send) -> None:
            changes = scope["type"] == "http" and right_for(scope["method"], scope["path"]) in (
                Right.OPERATE,
                Right.SEND,
            )
            await (conflict if changes and scope["path"] not in _WHAT_IF else app)(scope, receive, send)

        return read_only
