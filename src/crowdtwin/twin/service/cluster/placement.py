"""In the service: see to it that each site runs on some worker.

The lock in the site's state folder, and not this, is what allows only one writer. A worker that is cut
off but alive keeps its lock, so a start elsewhere is refused until it has really gone.
"""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from starlette.types import Receive, Scope, Send

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.cluster import tenants
from crowdtwin.twin.service.cluster.cluster import Cluster, WorkerLostError
from crowdtwin.twin.service.cluster.tenants import MARK, Tenancy
from crowdtwin.twin.service.cluster.tunnel import forward
from crowdtwin.twin.service.http.sites import refuse
from crowdtwin.twin.service.links.health import Link
from crowdtwin.twin.service.live_site import Provisions
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site

_ROUND_EVERY = 0.5  # s
_REPORT_PATIENCE = 10.0  # s, after which a worker counts as hung; a dead one is noticed at once
_START_PATIENCE = 30.0  # s: the first call makes a worker import crowdtwin
_STOP_PATIENCE = 30.0  # s
_CALL_PATIENCE = 300.0  # s: a what-if, or a reload that compiles


class RemoteSite:
    """An ASGI application that stands for a site on whichever worker has it."""

    def __init__(self, tenancy: Tenancy, cluster: Cluster) -> None:
        self.tenancy, self._cluster = tenancy, cluster
        self.worker: str | None = None
        self.failures: Counter[str] = Counter()  # by worker
        self.link, self._status = Link(f"worker of {tenancy.name}"), SiteStatus(name=tenancy.name)

    def runs_on(self, worker: str, status: SiteStatus) -> None:
        self.worker, self._status = worker, status
        if status.ready:
            self.link.works()

    def is_lost(self, problem: str) -> None:
        self.worker, self._status = None, SiteStatus(name=self.tenancy.name)
        self.link.fails(problem)

    def status(self) -> SiteStatus:
        return replace(self._status, worker=self.worker, links=(*self._status.links, self.link.health))

    def reload(self) -> None:
        self.call(tenants.reload, self.tenancy.key).result()

    def latest(self) -> Snapshot:
        snapshot: Snapshot = self.call(tenants.latest, self.tenancy.key).result()
        return snapshot

    def call(self, function: Callable[..., Awaitable[Any]], *arguments: object) -> Future[Any]:
        if (worker := self.worker) is None:
            raise InputError(f"{quoted(self.tenancy.name)} is waiting for a worker")
        return self._cluster.call(worker, function, *arguments, patience=_CALL_PATIENCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (worker := self.worker) is None:
            await refuse(503, "the site is waiting for a worker")(scope, receive, send)
            return

        def call(function: Callable[..., Awaitable[Any]], *arguments: object) -> Awaitable[Any]:
            return asyncio.wrap_future(
                self._cluster.call(worker, function, *arguments, patience=_CALL_PATIENCE)
            )

        try:
            await forward(call, self.tenancy.key, scope, receive, send)
        except WorkerLostError:
            await refuse(502, "the site's worker was lost before it answered")(scope, receive, send)


class Placement:
    def __init__(
        self, sites: Sequence[Site], provisions: Provisions, workers: Workers, cluster: Cluster
    ) -> None:
        self._threads, self._cluster, folder_id = workers, cluster, _mark(provisions.state)
        provisions = replace(
            provisions,
            state=provisions.state.absolute(),
            record=provisions.record and provisions.record.absolute(),
        )
        self.sites: dict[str, RemoteSite] = {}
        for site in sites:
            if site.file is None:
                raise InputError(f"{quoted(site.name)} has no site file for a worker to read")
            tenancy = Tenancy(site.name, site.file.absolute(), provisions, folder_id)
            self.sites[site.name] = RemoteSite(tenancy, cluster)

    @contextmanager
    def running(self, _: asyncio.AbstractEventLoop) -> Iterator[None]:
        """Entered once each site runs or every worker has refused it. Raises InputError if none runs."""
        try:
            while not all(site.status().ready or self._is_refused(site) for site in self.sites.values()):
                time.sleep(self._round(_START_PATIENCE))
            if not any(site.status().ready for site in self.sites.values()):
                name, site = next(iter(self.sites.items()))
                raise InputError(f"no worker can run {quoted(name)}: {site.link.health.problem}")
            with self._threads.repeating("cluster", lambda: self._round(_REPORT_PATIENCE), vital=True):
                yield
        finally:
            with suppress(InputError):  # without their scheduler, the workers end by themselves
                self._stop_all()

    def _stop_all(self) -> None:
        places = product(self._cluster.workers(), self.sites.values())
        wait(
            [
                self._cluster.call(w, tenants.stop, site.tenancy.key, patience=_STOP_PATIENCE)
                for w, site in places
            ]
        )

    def _round(self, patience: float) -> float:
        heard = self._reports(patience)
        load = Counter({worker: len(reports) for worker, reports in heard.items()})
        for site in self.sites.values():
            if self._find(site, heard):
                continue
            if not heard:
                site.is_lost("the scheduler has no worker that answers")
                continue
            worker = min(heard, key=lambda one: (site.failures[one], load[one]))
            with suppress(WorkerLostError):
                self._cluster.call(worker, tenants.start, site.tenancy, patience=patience).result()
                site.runs_on(worker, SiteStatus(name=site.tenancy.name))
                load[worker] += 1
        return _ROUND_EVERY

    def _reports(self, patience: float) -> dict[str, dict[str, SiteStatus | str]]:
        keys = [site.tenancy.key for site in self.sites.values()]
        asked = {
            worker: self._cluster.call(worker, tenants.reports, keys, patience=patience)
            for worker in self._cluster.workers()
        }
        heard = {}
        for worker, answer in asked.items():
            with suppress(WorkerLostError):
                heard[worker] = answer.result()
        return heard

    def _find(self, site: RemoteSite, heard: dict[str, dict[str, SiteStatus | str]]) -> bool:
        """Whether some worker runs the site or is starting it, also for an earlier service."""
        found: dict[str, SiteStatus] = {}
        problem = f"the worker at {site.worker} was lost" if site.worker else None
        for worker, reports in heard.items():
            match reports.get(site.tenancy.key):
                case SiteStatus() as status:
                    found[worker] = status
                case str() as cause:
                    site.failures[worker] += 1
                    problem = cause
        if found:
            site.runs_on(*max(found.items(), key=lambda pair: pair[1].ready))
        elif problem:
            site.is_lost(problem)
        return bool(found)

    def _is_refused(self, site: RemoteSite) -> bool:
        workers = self._cluster.workers()
        return bool(workers) and all(site.failures[worker] for worker in workers)


def _mark(state: Path) -> str:
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError), (state / MARK).open("x") as file:
        file.write(secrets.token_hex(8))
    return (state / MARK).read_text()
