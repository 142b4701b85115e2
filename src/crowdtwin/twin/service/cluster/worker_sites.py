"""The sites that run on a cluster worker. The service calls these coroutines, with a site's key."""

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
from crowdtwin.twin.service.http.routing import error_app
from crowdtwin.twin.service.links.secrets import redacting_handler
from crowdtwin.twin.service.live_site import SiteOptions
from crowdtwin.twin.service.runtime.tuning import low_latency
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site

log = logging.getLogger(__name__)

FOLDER_ID_FILE = (
    "folder-id"  # a file in the state folder, by which a worker knows that it sees the service's folder
)
_POLL_INTERVAL = 0.1  # s; chosen


@dataclass(frozen=True)
class SiteAssignment:
    """What a worker needs to run a site. The paths are absolute."""

    name: str
    file: Path
    options: SiteOptions
    folder_id: str

    @property
    def key(self) -> str:
        return f"{self.folder_id}/{self.name}"


class _SiteThread(threading.Thread):
    def __init__(self, assignment: SiteAssignment) -> None:
        super().__init__(name=assignment.name, daemon=True)
        self.assignment = assignment
        self._loop = asyncio.get_running_loop()
        self._workers = Workers()
        self.hosted: HostedSite | None = None
        self.stopping = threading.Event()
        self.problem = "it was stopped"

    def run(self) -> None:
        try:
            with ExitStack() as stack:
                self.hosted = self._start_site(stack)
                while not self.stopping.wait(_POLL_INTERVAL):
                    self._workers.check()
        except InputError as error:
            self.problem = str(error)
        except Exception as error:
            log.exception("%s has stopped", self.assignment.name)
            self.problem = f"it stopped with {type(error).__name__}: see the worker's log"

    def report(self) -> SiteStatus | str:
        if not self.is_alive():
            return self.problem
        status = self.hosted.status() if self.hosted else SiteStatus(name=self.assignment.name)
        return replace(status, ready=status.ready and not self._workers.is_any_stuck())

    def _start_site(self, stack: ExitStack) -> HostedSite:
        assignment = self.assignment
        mark = assignment.options.state / FOLDER_ID_FILE
        if not mark.is_file() or mark.read_text() != assignment.folder_id:
            raise InputError(f"{mark.parent} is not the service's state folder there: share it, at that path")
        site = load_site(assignment.file)
        if site.name != assignment.name:
            raise InputError(f"{assignment.file} names another site there: restart the service to rename it")
        hosted = HostedSite(site, assignment.options, self._workers)
        stack.enter_context(hosted.running(self._loop))
        if hosted.start_error:
            raise hosted.start_error  # another worker may be able to run it
        stack.enter_context(low_latency())
        return hosted


_threads: dict[str, _SiteThread] = {}


async def start(assignment: SiteAssignment) -> None:
    _set_up_logging()
    if assignment.key not in _threads:
        _threads[assignment.key] = _SiteThread(assignment)
        _threads[assignment.key].start()


async def stop(key: str) -> None:
    if thread := _threads.get(key):
        thread.stopping.set()
        await asyncio.to_thread(thread.join)
        _threads.pop(key, None)


async def reports(keys: list[str]) -> dict[str, SiteStatus | str]:
    """Of those that are here. One that has ended gives its cause, once."""
    found = {key: _threads[key].report() for key in keys if key in _threads}
    for key, report in found.items():
        if isinstance(report, str):
            del _threads[key]
    return found


async def reload(key: str) -> None:
    await asyncio.to_thread(_hosted(key).reload)


async def latest(key: str) -> Snapshot:
    return _hosted(key).latest()


def app_of(key: str) -> ASGIApp:
    try:
        return _hosted(key)
    except InputError as error:
        return error_app(503, str(error))


def _hosted(key: str) -> HostedSite:
    if key not in _threads or (hosted := _threads[key].hosted) is None:
        raise InputError("the twin is starting on a worker")
    return hosted


@cache
def _set_up_logging() -> None:
    own = logging.getLogger("crowdtwin")
    own.addHandler(redacting_handler())
    own.setLevel(logging.INFO)
    own.propagate = False
    logging.getLogger("distributed.worker").addFilter(_is_worth_logging)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """dask would log each of these calls, several times a second."""
    return not str(record.msg).startswith("Run out-of-band function")
