"""The site's `sources`, shared by the threads that hear from them."""

from collections.abc import Callable, Sequence

from crowdtwin.ingest.observations import Decoded
from crowdtwin.twin.sensors.source import Source
from crowdtwin.twin.sensors.switchboard import Switchboard, Trail
from crowdtwin.twin.service.running.intake import Intake, Taken
from crowdtwin.twin.service.store.receipts import Delivery
from crowdtwin.twin.state.memory import Memory

_RESTATE_EVERY = 0.5  # s


class Devices:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._driver, site = intake, intake.driver, intake.driver.site
        self._board = Switchboard(site.settings.sources, site.timezone)
        self.sources = self._board.sources

    def load_state(self, memory: Memory) -> None:
        self._board.load_state(memory)

    def state_dict(self) -> Memory:
        """Call this while holding the intake's turn."""
        return self._board.state_dict()

    def take(
        self,
        sources: Sequence[Source],
        delivery: Delivery,
        *,
        patience: float | None,
        topic: str = "",
        retained: bool = False,
    ) -> Taken:
        """Raises BusyError before anything is read, or a second try would be taken for a repeat."""
        board, driver = self._board, self._driver

        def read() -> tuple[Decoded, Trail | None]:
            decoded = board.take(sources, delivery.body, now=driver.clock(), topic=topic, retained=retained)
            return decoded, board.trail if board.trail.clocks else None

        driver.inbox.await_room(for_frames=any(one.entry.is_placed for one in sources), patience=patience)
        return self._intake.take_once(delivery, read)

    def take_status(self, sources: Sequence[Source], body: bytes) -> None:
        with self._intake.turn:
            self._board.take_status(sources, body, now=self._driver.clock())

    def restate(self, has_broker: Callable[[], bool]) -> float:
        """Tell the engine what silence says. Returns the seconds to rest."""
        with self._intake.turn:
            now = self._driver.clock()
            for source in self.sources:
                if source.entry.topic or source.entry.status:
                    source.note_link(has_broker(), now)
            if observations := self._board.restate(now):
                self._driver.inbox.put(*observations)
        return _RESTATE_EVERY
