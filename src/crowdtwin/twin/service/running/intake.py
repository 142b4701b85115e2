"""Messages and actions on their way to the engine, and to the journal."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.observations import Decoded, DoorCounts, ZoneLevels
from crowdtwin.twin.alerts.actions import AlertAction
from crowdtwin.twin.engine.engine import Input
from crowdtwin.twin.sensors.switchboard import Trail
from crowdtwin.twin.service.running.driver import Driver
from crowdtwin.twin.service.running.load import is_frame
from crowdtwin.twin.service.store.journal import Entry
from crowdtwin.twin.service.store.receipts import Delivery, Receipt, Receipts
from crowdtwin.twin.service.store.scribe import NotKeptError
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.state.situation import Action

DISK_PATIENCE = 10.0  # s that an answer waits for the disk

Reader = Callable[[], tuple[Decoded, Trail | None]]


class Taken(NamedTuple):
    decoded: Decoded
    ticket: int = 0  # of the write that must be kept before it is acknowledged; 0 for tracks alone


class Intake:
    """Whoever holds `turn` knows that the journal and the engine have been given the same input."""

    def __init__(self, driver: Driver, store: Store) -> None:
        self.driver, self.turn, self.receipts = driver, threading.Lock(), Receipts()
        self.scribe, self._journal = store.scribe, store.journal

    def take(self, delivery: Delivery, *, source: str, patience: float | None) -> Taken:
        """Queue a message whole, with its rejections so that the engine counts them. Raises BusyError."""
        driver = self.driver
        decoded = decode_message(
            delivery.body, source=source, received=driver.clock(), timezone=driver.site.timezone
        )
        if not _counts_in(decoded):
            driver.inbox.offer(_inputs(decoded), patience=patience)
            return Taken(decoded)
        driver.inbox.await_room(for_frames=any(map(is_frame, decoded.observations)), patience=patience)
        return Taken(decoded, self.take_once(delivery, lambda: (decoded, None)).ticket)

    def take_once(self, delivery: Delivery, read: Reader) -> Taken:
        """Unless the message is a repeat, read it and queue what it says. Raises BusyError before `read`."""
        now = self.driver.clock()
        with self.turn:
            self.driver.inbox.check_open()
            if delivery.channel != "mqtt":  # a broker stops by itself when acknowledgements do
                self.scribe.check_room()
            elif not (delivery.may_repeat or self.scribe.failure):
                self.receipts.forget_acknowledged(now)
            if self.receipts.is_repeat(delivery, now):
                return Taken(Decoded(), self.scribe.ticket)
            decoded, trail = read()
            counts, ticket = _counts_in(decoded), 0
            if counts or trail:
                receipt = delivery.receipt(now)
                ticket = self._journal.add(Entry.of(counts, trail, receipt))
                if receipt:
                    self.receipts.add(receipt)
            self.driver.inbox.put(*_inputs(decoded))
        return Taken(decoded, ticket)

    def await_kept(self, taken: Taken, delivery: Delivery) -> Decoded:
        """Raises NotKeptError, after which the same message may be sent again and is not taken twice."""
        try:
            self.scribe.await_kept(taken.ticket, DISK_PATIENCE)
        except NotKeptError:
            with self.turn:
                self.receipts.add(Receipt(delivery.channel, delivery.digest, self.driver.clock()))
            raise
        return taken.decoded

    def act(self, action: Action) -> None:
        """Return once it is stored. It takes effect also when NotKeptError is raised."""
        with self.turn:
            self.driver.inbox.put(action)
            ticket = None if isinstance(action, AlertAction) else self._journal.add(Entry.of([action]))
        if ticket is None:  # its effect is stored, so that recovery need not make alert events again
            ticket = self.driver.ask(lambda engine: self._journal.save_alerts(engine.alerts_state_dict()))
        self.scribe.await_kept(ticket, DISK_PATIENCE)

    def end_session(self) -> None:
        """The broker does not know the twin, so it has nothing to send again."""
        with self.turn:
            self.receipts.forget_session()
            self._journal.add(Entry(ends_session=True))

    def close(self) -> None:
        with self.turn:
            self.driver.inbox.close()


def _counts_in(decoded: Decoded) -> list[DoorCounts | ZoneLevels]:
    return [one for one in decoded.observations if isinstance(one, DoorCounts | ZoneLevels)]


def _inputs(decoded: Decoded) -> Sequence[Input]:
    return (*decoded.observations, *decoded.rejections)
