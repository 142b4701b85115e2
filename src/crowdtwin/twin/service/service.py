"""Live twins of one or more sites behind one HTTP server."""

import logging
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.cluster.client import connect
from crowdtwin.twin.service.cluster.placement import ClusterSites, RemoteSite
from crowdtwin.twin.service.hosting import HostedSite, LocalSites
from crowdtwin.twin.service.http.listener import Exposure, Listener, listen
from crowdtwin.twin.service.http.routing import front_app
from crowdtwin.twin.service.http.server import serving
from crowdtwin.twin.service.live_site import SiteOptions
from crowdtwin.twin.service.outputs.recorder import KEPT_DAYS
from crowdtwin.twin.service.runtime.tuning import low_latency
from crowdtwin.twin.service.status import SiteStatus
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site

log = logging.getLogger(__name__)


class BaseService(ABC):
    """Threads and an HTTP server that run while it is entered."""

    url: str

    def __init__(self, host: str, port: int, exposure: Exposure | None) -> None:
        self._address = host, port, exposure
        self._workers = Workers()
        self._started = threading.Event()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            listener = stack.enter_context(listen(*self._address))
            self.url = listener.url
            self._start(stack, listener)
            stack.enter_context(low_latency())
            self._started.set()
            stack.callback(self._started.clear)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the input, finish what was taken in, save the memory and empty the outputs."""
        self._stack.close()
        self._workers.check()

    def wait(self, timeout: float | None = None) -> None:
        """Block for `timeout` seconds, or for ever. Raises WorkerError once the service cannot go on."""
        self._workers.failed.wait(timeout)
        self._workers.check()

    @abstractmethod
    def _start(self, stack: ExitStack, listener: Listener) -> None:
        """Start each part on `stack`, which stops them in reverse order."""


class Service(BaseService):
    """Live twins behind one HTTP server. It runs while entered, and is ready once it has been entered.

    Args:
        site: the first site.
        more_sites: any others, each with a name of its own.
        host: the address to listen on.
        port: 0 picks a free one, which `url` then tells.
        exposure: TLS and proxies, for listening beyond loopback.
        state: the folder for what is kept between runs. Without it, nothing is.
        record: a folder in which all input is recorded for `replay`.
        record_days: how long recordings are kept.
        threads: for each forecast and what-if.
        scheduler: the address of a dask scheduler, on whose workers the twins then run.
    """

    def __init__(
        self,
        site: Site,
        *more_sites: Site,
        host: str = "127.0.0.1",
        port: int = 8000,
        exposure: Exposure | None = None,
        state: str | Path | None = None,
        record: str | Path | None = None,
        record_days: int = KEPT_DAYS,
        threads: int = 1,
        scheduler: str | None = None,
    ) -> None:
        super().__init__(host, port, exposure)
        self._sites = (site, *more_sites)
        for name, times in Counter(one.name.casefold() for one in self._sites).items():
            if times > 1:  # also in another letter case, which some file systems do not tell apart
                raise InputError(f"{times} sites are named {quoted(name)}: give each a `name` of its own")
        if scheduler and any(one.plugins for one in self._sites):
            raise InputError("a cluster's workers load each site themselves: install its plug-ins on them")
        self._threads = threads
        self._record_days = record_days
        self._scheduler = scheduler
        self._state = state
        self._record = Path(record) if record else None
        self._hosted: Mapping[str, HostedSite | RemoteSite] = {}

    def latest(self, site: str | None = None) -> Snapshot:
        """The state of the site of that name; by default of the first."""
        if site is not None and site not in self._hosted:
            raise InputError(f"there is no site {quoted(site)} here: {suggest(site, self._hosted)}")
        return self._hosted[site or self._sites[0].name].latest()

    def statuses(self) -> list[SiteStatus]:
        """How each site is doing, as in `GET /api/sites`."""
        return [hosted.status() for hosted in self._hosted.values()]

    def reload(self) -> None:
        """Read every site's files again. A site whose files are unusable runs on as it was."""
        for name, hosted in self._hosted.items():
            try:
                hosted.reload()
            except InputError as error:
                log.error("%s runs on as it was: %s", name, error)

    def _start(self, stack: ExitStack, listener: Listener) -> None:
        state = Path(self._state or stack.enter_context(TemporaryDirectory(prefix="crowdtwin-")))
        options = SiteOptions(
            state=state, record=self._record, record_days=self._record_days, threads=self._threads
        )
        hosts: LocalSites | ClusterSites
        if self._scheduler:
            hosts = ClusterSites(
                self._sites, options, self._workers, stack.enter_context(connect(self._scheduler))
            )
        else:
            hosts = LocalSites(self._sites, options, self._workers)
        self._hosted = hosts.sites
        app = front_app(hosts.sites, self._workers)
        loop = stack.enter_context(
            serving(app, listener, self._workers, state=state, is_ready=self._started.is_set)
        )
        stack.enter_context(hosts.running(loop))
