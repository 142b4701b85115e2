"""The threads of a service or of one site's twin.

A recurring job that raises is reported and tried again. Any other thread that dies sets `failed`, on which
its owner restarts the twin, or ends the service.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from crowdtwin.twin.state.failures import Bulkhead, PartFailure, failures_of

log = logging.getLogger(__name__)

_MAX_STEP = 600.0  # s; chosen: far more than any forecast, save or timeout takes
_FIRST_RETRY_DELAY = 1.0  # s; chosen
_MAX_RETRY_DELAY = 30.0  # s; chosen


class BusyError(RuntimeError):
    """The twin cannot take this now. Nothing was taken, so it is safe to try again."""


class WorkerError(RuntimeError):
    """A thread of the service died."""


class Workers:
    """Starts threads, and records which have died, are stuck or keep failing."""

    def __init__(self, site: str = "") -> None:
        self.failed = threading.Event()
        self._site = site
        self._first_failure: tuple[str, BaseException] | None = None
        self._deadlines: dict[int, float] = {}  # by thread
        self._bulkheads: dict[str, Bulkhead] = {}

    def for_site(self, name: str) -> "Workers":
        """Threads whose death concerns that site alone. One that is stuck counts here too."""
        workers = Workers(name)
        workers._deadlines = self._deadlines
        return workers

    def bulkhead(self, part: str, *passing: type[Exception]) -> Bulkhead:
        """The bulkhead of that name, whose failures `failures` lists. A busy twin is no failure."""
        return self._bulkheads.setdefault(part, Bulkhead(part, self._site, passing=(BusyError, *passing)))

    def failures(self) -> tuple[PartFailure, ...]:
        return failures_of(*self._bulkheads.copy().values())

    @contextmanager
    def busy(self, timeout: float) -> Iterator[None]:
        """Wrap a piece of work. Its thread counts as stuck after `timeout` seconds."""
        self._deadlines[threading.get_ident()] = time.monotonic() + timeout
        try:
            yield
        finally:
            del self._deadlines[threading.get_ident()]

    def is_any_stuck(self) -> bool:
        return any(deadline < time.monotonic() for deadline in self._deadlines.copy().values())

    @contextmanager
    def watching(self, name: str) -> Iterator[None]:
        """Wrap the whole life of a thread, so that its death is noticed."""
        try:
            yield
        except BaseException as error:
            if self._first_failure is None:  # later ones are mostly its consequences
                self._first_failure = name, error
                log.critical("The %s thread died", name, exc_info=error)
            self.failed.set()

    @contextmanager
    def running(self, name: str, run: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
        """Call `run` on a thread. On leaving, call `stop` and wait for it to return."""
        stopping = threading.Event()

        @self.watching(name)
        def run_until_stopped() -> None:
            run()
            if not stopping.is_set():
                raise WorkerError("it ended by itself")

        thread = threading.Thread(target=run_until_stopped, name=name, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            stop()
            thread.join()

    def repeating(
        self, name: str, step: Callable[[], float], *, after: float = 0.0, vital: bool = False
    ) -> AbstractContextManager[None]:
        """Call `step` repeatedly on a thread, while entered.

        Args:
            name: of the thread and its bulkhead.
            step: returns the seconds until its next call.
            after: seconds before the first call.
            vital: an exception ends the thread. Otherwise the step is retried with a back-off.
        """
        stopping = threading.Event()
        bulkhead = self.bulkhead(name)

        def attempt() -> float:
            with suppress(BusyError), bulkhead:
                return step()
            return bulkhead.backoff(_FIRST_RETRY_DELAY, _MAX_RETRY_DELAY)

        def run() -> None:
            delay = after
            while not stopping.wait(delay):
                with self.busy(_MAX_STEP):
                    delay = step() if vital else attempt()

        return self.running(name, run, stopping.set)

    def check(self) -> None:
        if self._first_failure:
            name, error = self._first_failure
            # A second repr would escape a secret's backslashes again, and redaction would miss it.
            cause = str(error) if isinstance(error, WorkerError) else repr(error)
            raise WorkerError(f"the {name} thread died: {cause}") from error
