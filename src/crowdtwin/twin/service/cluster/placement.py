"""In the service: see to it that each site runs on some worker.

The lock in the site's state folder, and not this, is what allows only one writer. A worker that is cut
off but alive keeps its lock, so a start elsewhere is refused until it has really gone.
"""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from starlette.types import Receive, Scope, Send

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.cluster import worker_sites
from crowdtwin.twin.service.cluster.client import Cluster, Result, WorkerLostError
from crowdtwin.twin.service.cluster.tunnel import Call, forward
from crowdtwin.twin.service.cluster.worker_sites import FOLDER_ID_FILE, SiteAssignment
from crowdtwin.twin.service.http.routing import error_app
from crowdtwin.twin.service.links.health import LinkMonitor
from crowdtwin.twin.service.live_site import SiteOptions
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site

# Chosen values.
_RECONCILE_INTERVAL = 0.5  # s
_REPORT_TIMEOUT = 10.0  # s, after which a worker counts as hung; a dead one is noticed at once
_START_TIMEOUT = 30.0  # s: the first call makes a worker import crowdtwin
_STOP_TIMEOUT = 30.0  # s
_CALL_TIMEOUT = 300.0  # s: a what-if, or a reload that compiles


class RemoteSite:
    """An ASGI application that stands for a site on whichever worker has it."""

    def __init__(self, assignment: SiteAssignment, cluster: Cluster) -> None:
        self.assignment = assignment
        self._cluster = cluster
        self.worker: str | None = None
        self.failures: Counter[str] = Counter()  # by worker
        self.link = LinkMonitor(f"worker of {assignment.name}")
        self._status = SiteStatus(name=assignment.name)

    def mark_running(self, worker: str, status: SiteStatus) -> None:
        self.worker = worker
        self._status = status
        if status.ready:
            self.link.mark_up()

    def mark_lost(self, problem: str) -> None:
        self.worker = None
        self._status = SiteStatus(name=self.assignment.name)
        self.link.mark_down(problem)

    def status(self) -> SiteStatus:
        return replace(self._status, worker=self.worker, links=(*self._status.links, self.link.health))

    def reload(self) -> None:
        self._call(worker_sites.reload)

    def latest(self) -> Snapshot:
        return self._call(worker_sites.latest)

    def _call(self, function: Callable[[str], Awaitable[Result]]) -> Result:
        if (worker := self.worker) is None:
            raise InputError(f"{quoted(self.assignment.name)} is waiting for a worker")
        result: Result = self._caller(worker)(function, self.assignment.key).result()
        return result

    def _caller(self, worker: str) -> Call:
        return partial(self._cluster.call, worker, timeout=_CALL_TIMEOUT)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (worker := self.worker) is None:
            await error_app(503, "the site is waiting for a worker")(scope, receive, send)
            return
        try:
            await forward(self._caller(worker), self.assignment.key, scope, receive, send)
        except WorkerLostError:
            await error_app(502, "the site's worker was lost before it answered")(scope, receive, send)


class ClusterSites:
    """The sites of a service that runs them on a cluster's workers."""

    def __init__(
        self, sites: Sequence[Site], options: SiteOptions, workers: Workers, cluster: Cluster
    ) -> None:
        self._threads = workers
        self._cluster = cluster
        folder_id = _folder_id(options.state)
        options = replace(
            options,
            state=options.state.absolute(),
            record=options.record and options.record.absolute(),
        )
        self.sites: dict[str, RemoteSite] = {}
        for site in sites:
            if site.file is None:
                raise InputError(f"{quoted(site.name)} has no site file for a worker to read")
            assignment = SiteAssignment(site.name, site.file.absolute(), options, folder_id)
            self.sites[site.name] = RemoteSite(assignment, cluster)

    @contextmanager
    def running(self, _: asyncio.AbstractEventLoop) -> Iterator[None]:
        """Entered once each site runs or every worker has refused it. Raises InputError if none runs."""
        try:
            while not all(site.status().ready or self._is_refused(site) for site in self.sites.values()):
                time.sleep(self._reconcile(_START_TIMEOUT))
            if not any(site.status().ready for site in self.sites.values()):
                name, site = next(iter(self.sites.items()))
                raise InputError(f"no worker can run {quoted(name)}: {site.link.health.problem}")
            with self._threads.repeating("cluster", lambda: self._reconcile(_REPORT_TIMEOUT), vital=True):
                yield
        finally:
            with suppress(InputError):  # without their scheduler, the workers end by themselves
                self._stop_all()

    def _stop_all(self) -> None:
        places = product(self._cluster.workers(), self.sites.values())
        wait(
            [
                self._cluster.call(w, worker_sites.stop, site.assignment.key, timeout=_STOP_TIMEOUT)
                for w, site in places
            ]
        )

    def _reconcile(self, timeout: float) -> float:
        """Start each site that runs nowhere, on the worker with the fewest failures and the least load."""
        by_worker = self._reports(timeout)
        load = Counter({worker: len(reports) for worker, reports in by_worker.items()})
        for site in self.sites.values():
            if self._find(site, by_worker):
                continue
            if not by_worker:
                site.mark_lost("the scheduler has no worker that answers")
                continue
            worker = min(by_worker, key=lambda one: (site.failures[one], load[one]))
            with suppress(WorkerLostError):
                self._cluster.call(worker, worker_sites.start, site.assignment, timeout=timeout).result()
                site.mark_running(worker, SiteStatus(name=site.assignment.name))
                load[worker] += 1
        return _RECONCILE_INTERVAL

    def _reports(self, timeout: float) -> dict[str, dict[str, SiteStatus | str]]:
        keys = [site.assignment.key for site in self.sites.values()]
        asked = {
            worker: self._cluster.call(worker, worker_sites.reports, keys, timeout=timeout)
            for worker in self._cluster.workers()
        }
        by_worker = {}
        for worker, answer in asked.items():
            with suppress(WorkerLostError):
                by_worker[worker] = answer.result()
        return by_worker

    def _find(self, site: RemoteSite, by_worker: dict[str, dict[str, SiteStatus | str]]) -> bool:
        """Whether some worker runs the site or is starting it, also for an earlier service."""
        found: dict[str, SiteStatus] = {}
        problem = f"the worker at {site.worker} was lost" if site.worker else None
        for worker, reports in by_worker.items():
            match reports.get(site.assignment.key):
                case SiteStatus() as status:
                    found[worker] = status
                case str() as cause:
                    site.failures[worker] += 1
                    problem = cause
        if found:
            site.mark_running(*max(found.items(), key=lambda pair: pair[1].ready))
        elif problem:
            site.mark_lost(problem)
        return bool(found)

    def _is_refused(self, site: RemoteSite) -> bool:
        workers = self._cluster.workers()
        return bool(workers) and all(site.failures[worker] for worker in workers)


def _folder_id(state: Path) -> str:
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError), (state / FOLDER_ID_FILE).open("x") as file:
        file.write(secrets.token_hex(8))
    return (state / FOLDER_ID_FILE).read_text()
