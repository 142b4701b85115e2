"""The service's threads. If one dies, the whole service ends."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

log = logging.getLogger(__name__)

_LONGEST_STEP = 600.0  # s; far more than any forecast, save or timeout takes


class WorkerError(RuntimeError):
    """A thread of the service died."""


class Workers:
    def __init__(self) -> None:
        self.failed = threading.Event()
        self._first_failure: tuple[str, BaseException] | None = None
        self._deadlines: dict[int, float] = {}  # by thread

    @contextmanager
    def busy(self, longest: float) -> Iterator[None]:
        """Wrap a piece of work. Its thread counts as stuck after `longest` seconds."""
        self._deadlines[threading.get_ident()] = time.monotonic() + longest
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
        self, name: str, step: Callable[[], float], *, after: float = 0.0
    ) -> AbstractContextManager[None]:
        """Call `step` on a thread, again and again. It returns the seconds to rest."""
        stopping = threading.Event()

        def run() -> None:
            rest = after
            while not stopping.wait(rest):
                with self.busy(_LONGEST_STEP):
                    rest = step()

        return self.running(name, run, stopping.set)

    def check(self) -> None:
        if self._first_failure:
            name, error = self._first_failure
            raise WorkerError(f"the {name} thread died: {error!r}") from error
