"""The client of a dask.distributed cluster: calls to one worker, and parallel maps."""

import asyncio
import pickle
import zlib
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.service.links.credentials import is_loopback
from crowdtwin.twin.service.links.tls import client_context, describe_failure
from crowdtwin.twin.site.settings.service import TlsSettings

Item = TypeVar("Item")
Result = TypeVar("Result")

_SETTING = "DASK_DISTRIBUTED__COMM__TLS__"
# Chosen values.
_CONNECT_TIMEOUT = 10  # s
_TASKS_AHEAD = 3  # for each of the workers' threads, which bounds the memory of a map


class Mapper(Protocol):
    def __call__(self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]: ...


class WorkerLostError(RuntimeError):
    """A worker did not answer. It may or may not have done what it was asked."""


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    """The certificates are those of dask's own settings for a client. Raises InputError."""
    uses_tls = _uses_tls(address)
    try:
        from distributed import Client, Security
    except ImportError:
        raise InputError("a cluster needs dask: install crowdtwin with its extra, [cluster]") from None
    security = Security(require_encryption=uses_tls)
    if uses_tls:
        if not (security.tls_ca_file and security.tls_client_cert):
            raise InputError(
                f"tls:// needs the files in {_SETTING}CA_FILE, ...CLIENT__CERT and ...CLIENT__KEY"
            )
        files = TlsSettings(
            ca=security.tls_ca_file, certificate=security.tls_client_cert, key=security.tls_client_key
        )
        client_context(files, Path())  # names a bad file, which dask's own error would not
    try:
        client = Client(
            address,
            security=security,
            timeout=_CONNECT_TIMEOUT,
            set_as_default=False,
            direct_to_workers=False,
        )
    except OSError as error:
        raise InputError(f"the scheduler at {address} {describe_failure(error)}") from error
    with client:
        yield Cluster(client)


def _uses_tls(address: str) -> bool:
    """Whoever can reach a scheduler can run code on its workers, so only loopback may go without."""
    try:
        parts = urlsplit(address)
        is_address = parts.scheme in ("tcp", "tls") and parts.port and "@" not in parts.netloc
    except ValueError:
        is_address = False
    if not is_address:
        raise InputError("give the scheduler's address as tls://HOST:PORT, or as tcp://127.0.0.1:PORT")
    if parts.scheme == "tcp" and not is_loopback(parts.hostname or ""):
        raise InputError(f"{quoted(address)} is on another machine: use tls://, with certificates")
    return parts.scheme == "tls"


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def workers(self) -> list[str]:
        """Their addresses."""
        try:
            return sorted(self._client.nthreads())
        except (OSError, RuntimeError, AttributeError) as error:  # by how far the client has got in closing
            raise InputError("the scheduler was lost") from error

    def call(
        self, worker: str, function: Callable[..., Awaitable[Result]], *arguments: object, timeout: float
    ) -> Future[Result]:
        """Await the function on a worker's event loop. The future may raise WorkerLostError."""

        async def ask() -> Result:
            try:
                async with asyncio.timeout(timeout):
                    answers: dict[str, Result] = await self._client.run(
                        function, *arguments, workers=[worker]
                    )
            except OSError as error:
                raise WorkerLostError(f"the worker at {worker} does not answer") from error
            return answers[worker]

        return asyncio.run_coroutine_threadsafe(ask(), self._client.loop.asyncio_loop)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like the built-in. The task of a worker that dies is run again on another."""
        if not (threads := sum(self._client.nthreads().values())):
            raise InputError("the scheduler has no workers: start some with `dask worker`")
        # As a task's result it is sent to each worker once, and the scheduler can restore it.
        packed = self._client.submit(bytes, _packed(function), pure=False)
        running: deque[Any] = deque()
        for item in items:
            running.append(self._client.submit(_apply, packed, _packed(item), pure=False))
            if len(running) > _TASKS_AHEAD * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _packed(value: object) -> bytes:
    return zlib.compress(pickle.dumps(value), level=1)  # a frozen twin is mostly empty slots


def _apply(function: bytes, item: bytes) -> object:
    """Each task unpacks its own copies, since a worker's threads would otherwise share a simulator."""
    return pickle.loads(zlib.decompress(function))(pickle.loads(zlib.decompress(item)))
