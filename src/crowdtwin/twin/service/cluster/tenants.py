"""On a worker: the sites that run there. The service calls the coroutines, by the site's key."""

import asyncio
import logging
import threading
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from starlette.types import ASGIApp

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.hosting import HostedSite
from crowdtwin.twin.service.http.sites import refuse
from crowdtwin.twin.service.links.secrets import hiding_handler
from crowdtwin.twin.service.live_site import Provisions
from crowdtwin.twin.service.runtime.tuning import low_latency
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site

log = logging.getLogger(__name__)

MARK = "folder-id"  # a file in the state folder, by which a worker knows that it sees the service's folder
_LOOK_EVERY = 0.1  # s


@dataclass(frozen=True)
class Tenancy:
    """What a worker needs to run a site. The paths are absolute."""

    name: str
    file: Path
    provisions: Provisions
    folder_id: str

    @property
    def key(self) -> str:
        return f"{self.folder_id}/{self.name}"


class _Tenant(threading.Thread):
    def __init__(self, tenancy: Tenancy) -> None:
        super().__init__(name=tenancy.name, daemon=True)
        self.tenancy, self._loop, self._workers = tenancy, asyncio.get_running_loop(), Workers()
        self.hosted: HostedSite | None = None
        self.leaving, self.problem = threading.Event(), "it was stopped"

    def run(self) -> None:
        try:
            with ExitStack() as parts:
                self.hosted = self._move_in(parts)
                while not self.leaving.wait(_LOOK_EVERY):
                    self._workers.check()
        except InputError as error:
            self.problem = str(error)
        except Exception as error:
            log.exception("%s has stopped", self.tenancy.name)
            self.problem = f"it stopped with {type(error).__name__}: see the worker's log"

    def report(self) -> SiteStatus | str:
        if not self.is_alive():
            return self.problem
        status = self.hosted.status() if self.hosted else SiteStatus(name=self.tenancy.name)
        return replace(status, ready=status.ready and not self._workers.is_any_stuck())

    def _move_in(self, parts: ExitStack) -> HostedSite:
        tenancy = self.tenancy
        mark = tenancy.provisions.state / MARK
        if not mark.is_file() or mark.read_text() != tenancy.folder_id:
            raise InputError(f"{mark.parent} is not the service's state folder there: share it, at that path")
        site = load_site(tenancy.file)
        if site.name != tenancy.name:
            raise InputError(f"{tenancy.file} names another site there: restart the service to rename it")
        hosted = HostedSite(site, tenancy.provisions, self._workers)
        parts.enter_context(hosted.running(self._loop))
        if hosted.start_error:
            raise hosted.start_error  # another worker may be able to run it
        parts.enter_context(low_latency())
        return hosted


_tenants: dict[str, _Tenant] = {}


async def start(tenancy: Tenancy) -> None:
    _set_up_logging()
    if tenancy.key not in _tenants:
        _tenants[tenancy.key] = _Tenant(tenancy)
        _tenants[tenancy.key].start()


async def stop(key: str) -> None:
    if tenant := _tenants.get(key):
        tenant.leaving.set()
        await asyncio.to_thread(tenant.join)
        _tenants.pop(key, None)


async def reports(keys: list[str]) -> dict[str, SiteStatus | str]:
    """Of those that are here. One that has ended gives its cause, once."""
    found = {key: _tenants[key].report() for key in keys if key in _tenants}
    for key, report in found.items():
        if isinstance(report, str):
            del _tenants[key]
    return found


async def reload(key: str) -> None:
    await asyncio.to_thread(_hosted(key).reload)


async def latest(key: str) -> Snapshot:
    return _hosted(key).latest()


def app_of(key: str) -> ASGIApp:
    try:
        return _hosted(key)
    except InputError as error:
        return refuse(503, str(error))


def _hosted(key: str) -> HostedSite:
    if key not in _tenants or (hosted := _tenants[key].hosted) is None:
        raise InputError("the twin is starting on a worker")
    return hosted


@cache
def _set_up_logging() -> None:
    own = logging.getLogger("crowdtwin")
    own.addHandler(hiding_handler())
    own.setLevel(logging.INFO)
    own.propagate = False
    logging.getLogger("distributed.worker").addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """dask would log each of these calls, several times a second."""
    return not str(record.msg).startswith("Run out-of-band function")
