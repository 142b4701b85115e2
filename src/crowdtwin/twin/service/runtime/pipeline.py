"""The input pipeline: drop redelivered messages, journal the rest, and queue them for the engine."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import NamedTuple

from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.observations import (
    Decoded,
    DeviceReport,
    DoorCounts,
    Observation,
    TrackFrame,
    ZoneLevels,
    rows_in,
)
from crowdtwin.twin.alerts.actions import AlertAction
from crowdtwin.twin.engine.engine import Input
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.sensors.validation import Validator
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.runtime.load import is_frame
from crowdtwin.twin.service.store.journal import Journaled, JournalEntry
from crowdtwin.twin.service.store.operations import LoggedAction
from crowdtwin.twin.service.store.receipts import Delivery, Receipt, Receipts
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.store.writer import NotDurableError
from crowdtwin.twin.service.workers import BusyError
from crowdtwin.twin.state.situation import Action

DISK_TIMEOUT = 10.0  # s that an answer waits for the disk, and for the engine; chosen


class Accepted(NamedTuple):
    ticket: int = 0  # of the write that must be durable before the acknowledgement; 0 for tracks alone
    is_repeat: bool = False  # by its packet id or idempotency key


@dataclass(slots=True)
class OpenMessage:
    """A message that has been taken, and whose sender waits to hear what became of its rows."""

    delivery: Delivery
    decoded: Decoded
    outcomes: list[MessageOutcome]
    taken: Accepted
    is_settled: bool = False  # `outcomes` is whole, and what it tells of is stored
    error: NotDurableError | None = None  # the message may be sent again, and is not taken twice


class InputPipeline:
    """The journal and the engine have been given the same input whenever `lock` is free."""

    def __init__(self, driver: Driver, store: Store) -> None:
        self.driver = driver
        self.lock = threading.Lock()
        self.receipts = Receipts()
        self.writer = store.writer
        self.actions = store.actions
        self._journal = store.journal
        self._validator = Validator(driver.site)
        self._awaited: dict[int, list[MessageOutcome]] = {}  # by the id of each observation of a request

    def decode(self, delivery: Delivery, source: str) -> Decoded:
        """A message of plain rows."""
        driver = self.driver
        return decode_message(
            delivery.body, source=source, received=driver.clock(), timezone=driver.site.timezone
        )

    def take(self, delivery: Delivery, decoded: Decoded, *, timeout: float | None) -> Accepted:
        """Queue a whole message, unless it is a redelivery.

        Args:
            delivery: the message as it came.
            decoded: its observations and rejected rows.
            timeout: seconds to wait for room in the inbox; None waits for ever.

        Raises:
            BusyError: nothing was taken.
        """
        inbox = self.driver.inbox
        if not (counts := _counts_in(decoded)):
            inbox.offer(_inputs(decoded), timeout=timeout)
            return Accepted()
        inbox.await_room(for_frames=any(map(is_frame, decoded.observations)), timeout=timeout)
        now = self.driver.clock()
        with self.lock:
            inbox.check_open()
            if delivery.channel != "mqtt":  # a broker stops by itself when acknowledgements do
                self.writer.check_room()
            elif not (delivery.may_repeat or self.writer.failure):
                self.receipts.forget_acknowledged(now)
            if self.receipts.is_repeat(delivery, now):
                inbox.put(*_as_repeats(decoded), *decoded.rejections)
                return Accepted(self.writer.ticket, is_repeat=True)
            receipt = delivery.receipt(now)
            ticket = self._journal.add(JournalEntry.of(counts, receipt))
            if receipt:
                self.receipts.add(receipt)
            inbox.put(*_inputs(decoded))
        return Accepted(ticket)

    def open(self, delivery: Delivery, decoded: Decoded, *, timeout: float | None) -> OpenMessage:
        """As `take`. Unless the result is settled, it must then be given to `finish`."""
        # The sender of a frame must not wait for the engine, and a frame is never a repeat.
        if all(isinstance(one, TrackFrame) for one in decoded.observations):
            taken = self.take(delivery, decoded, timeout=timeout)
            return OpenMessage(delivery, decoded, _unread(decoded) + self._expected(decoded), taken, True)
        outcomes = _unread(decoded)
        self._awaited.update({id(one): outcomes for one in decoded.observations})
        try:
            return OpenMessage(delivery, decoded, outcomes, self.take(delivery, decoded, timeout=timeout))
        except Exception:
            self._stop_awaiting(decoded)
            raise

    def finish(self, messages: Sequence[OpenMessage]) -> None:
        """Wait once for the disk and once for the engine. Each message is then settled, or has its error."""
        try:
            try:
                self.writer.await_durable(max(message.taken.ticket for message in messages), DISK_TIMEOUT)
            except NotDurableError as error:
                self._refuse([one for one in messages if not self.writer.is_durable(one.taken.ticket)], error)
            stored = [message for message in messages if not message.error]
            is_worked_in = any(not message.taken.is_repeat for message in stored) and self._await_engine()
            for message in stored:
                decoded = message.decoded
                if message.taken.is_repeat:
                    message.outcomes = _unread(decoded) + _as_repeats(decoded)
                elif not is_worked_in:
                    message.outcomes = _unread(decoded) + self._expected(decoded)
                message.is_settled = True
        finally:
            for message in messages:
                self._stop_awaiting(message.decoded)

    def note_outcome(self, message: Sequence[Observation], outcome: MessageOutcome) -> None:
        """A listener of the sensor stage."""
        if (outcomes := self._awaited.get(id(message[0]))) is not None:
            outcomes.append(outcome)

    def act(self, action: Action, entry: LoggedAction) -> None:
        """Return once it and its `entry` in the log are stored. It takes effect also on NotDurableError."""
        with self.lock:
            self.driver.inbox.put(action)
            self.actions.add(entry)
            ticket = None if isinstance(action, AlertAction) else self._journal.add(JournalEntry.of([action]))
        if ticket is None:  # its effect is stored, so that recovery need not make alert events again
            ticket = self.driver.ask(lambda engine: self._journal.save_alerts(engine.alerts_state_dict()))
        self.writer.await_durable(ticket, DISK_TIMEOUT)

    def end_session(self) -> None:
        """The broker does not know the twin, so it has nothing to send again."""
        with self.lock:
            self.receipts.forget_session()
            self._journal.add(JournalEntry(ends_session=True))

    def close(self) -> None:
        with self.lock:
            self.driver.inbox.close()

    def _refuse(self, messages: Sequence[OpenMessage], error: NotDurableError) -> None:
        with self.lock:
            for message in messages:
                self.receipts.add(
                    Receipt(message.delivery.channel, message.delivery.digest, self.driver.clock())
                )
                message.error = NotDurableError(*error.args)

    def _stop_awaiting(self, decoded: Decoded) -> None:
        for one in decoded.observations:
            del self._awaited[id(one)]

    def _await_engine(self) -> bool:
        """Whether the engine has worked in all earlier input. The message is safe also if it has not."""
        done: Future[None] = Future()
        try:
            self.driver.inbox.ask((lambda _: None, done))
            done.result(DISK_TIMEOUT)
        except (BusyError, TimeoutError):
            return False
        return True

    def _expected(self, decoded: Decoded) -> list[MessageOutcome]:
        """The outcomes as far as validation alone can tell."""
        outcomes = [MessageOutcome(one.source, one.received, rows_in(one)) for one in decoded.observations]
        for observation, outcome in zip(decoded.observations, outcomes, strict=True):
            outcome.counted = rows_in(self._validator.valid_part(observation, outcome.rejections))
        return outcomes


def _counts_in(decoded: Decoded) -> list[Journaled]:
    """What the journal keeps of a message, which is never a position."""
    counts: list[Journaled] = []
    for one in decoded.observations:
        if isinstance(one, DoorCounts | ZoneLevels):
            counts.append(one)
        elif isinstance(one, DeviceReport) and (one.crossings or one.levels) and not one.retained:
            counts.append(replace(one, sightings=(), changes=(), statuses=()))
    return counts


def _unread(decoded: Decoded) -> list[MessageOutcome]:
    return [*map(MessageOutcome.of_rejection, decoded.rejections)]


def _as_repeats(decoded: Decoded) -> list[MessageOutcome]:
    return [
        MessageOutcome(one.source, one.received, rows_in(one), repeats=rows_in(one))
        for one in decoded.observations
    ]


def _inputs(decoded: Decoded) -> Sequence[Input]:
    return (*decoded.observations, *decoded.rejections)
