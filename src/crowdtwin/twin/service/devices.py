"""The site's `sources`, shared by the threads that hear from them."""

import threading
from collections.abc import Callable, Sequence

from crowdtwin.ingest.observations import Decoded
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.sources.source import Source
from crowdtwin.twin.sources.switchboard import Switchboard
from crowdtwin.twin.state.memory import Memory

_RESTATE_EVERY = 0.5  # s


class Devices:
    def __init__(self, driver: Driver) -> None:
        self._driver, self._lock = driver, threading.Lock()
        self._board = Switchboard(driver.site.settings.sources, driver.site.timezone)
        self.sources = self._board.sources

    def recall(self, memory: Memory) -> None:
        self._board.recall(memory)

    def remember(self) -> Memory:
        with self._lock:
            return self._board.remember()

    def take(
        self,
        sources: Sequence[Source],
        body: bytes,
        *,
        patience: float | None,
        topic: str = "",
        retained: bool = False,
    ) -> Decoded:
        """Raises BusyError before anything is read, or a second try would be taken for a repeat."""
        inbox = self._driver.inbox
        inbox.offer((), patience=patience)
        with self._lock:
            decoded = self._board.take(
                sources, body, now=self._driver.clock(), topic=topic, retained=retained
            )
            inbox.offer((*decoded.observations, *decoded.rejections), patience=None)
        return decoded

    def take_status(self, sources: Sequence[Source], body: bytes) -> None:
        with self._lock:
            self._board.take_status(sources, body, now=self._driver.clock())

    def restate(self, has_broker: Callable[[], bool]) -> float:
        """Tell the engine what silence says. Returns the seconds to rest."""
        with self._lock:
            now = self._driver.clock()
            for source in self.sources:
                if source.entry.topic or source.entry.status:
                    source.note_link(has_broker(), now)
            if observations := self._board.restate(now):
                self._driver.inbox.offer(observations, patience=None)
        return _RESTATE_EVERY
