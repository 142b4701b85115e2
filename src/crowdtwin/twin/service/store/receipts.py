"""Deduplicate redelivered messages by packet id or idempotency key.

Repeats that a message's own content shows are recognised later, by the sensor stage.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple

from crowdtwin.base.records import packed, unpacked
from crowdtwin.ingest.times import MINUTE
from crowdtwin.twin.state.memory import Memory

KEPT = 10_000  # for each channel; chosen

_SECTION = "receipts"
# Chosen values.
_IN_FLIGHT = MINUTE  # a dead connection is noticed sooner, and the broker uses its packet ids again

# `unanswered` are messages without a key that were taken, but could not be acknowledged.
Channel = Literal["mqtt", "keyed", "unanswered"]


class Receipt(NamedTuple):
    channel: Channel
    digest: str
    time: int


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """How a message came."""

    channel: Channel
    address: str  # with the packet id or the sender's key, if there is one
    body: bytes
    may_repeat: bool = True  # a broker says when it sends a message for the first time

    @classmethod
    def posted(cls, address: str, body: bytes, key: str | None) -> "Delivery":
        """By HTTP, with the sender's idempotency key if it gave one."""
        return cls(channel="keyed" if key else "unanswered", address=f"{key} {address}", body=body)

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(ascii(self.address).encode() + self.body, digest_size=12).hexdigest()

    def receipt(self, now: int) -> Receipt | None:
        """None where the same bytes may as well be another message."""
        return None if self.channel == "unanswered" else Receipt(self.channel, self.digest, now)


class Receipts:
    """The digests of recent deliveries, by channel."""

    def __init__(self) -> None:
        self._times: dict[Channel, dict[str, int]] = {"mqtt": {}, "keyed": {}, "unanswered": {}}

    def is_repeat(self, delivery: Delivery, now: int) -> bool:
        times = self._times[delivery.channel]
        if not (delivery.may_repeat and times):
            return False
        if delivery.channel == "unanswered":  # after one more try, the same bytes count as new
            return times.pop(delivery.digest, None) is not None
        if is_known := delivery.digest in times:
            self.add(Receipt(delivery.channel, delivery.digest, now))  # it is in flight once more
        return is_known

    def forget_acknowledged(self, now: int) -> None:
        """Call this on a first delivery: by then the broker has redelivered all that was in flight."""
        times = self._times["mqtt"]
        for digest in list(takewhile(lambda digest: times[digest] < now - _IN_FLIGHT, times)):
            del times[digest]

    def add(self, receipt: Receipt) -> None:
        times = self._times[receipt.channel]
        times.pop(receipt.digest, None)
        times[receipt.digest] = receipt.time
        if len(times) > KEPT:
            del times[next(iter(times))]

    def forget_session(self) -> None:
        """The broker has started a new one, in which the old packet ids mean nothing."""
        self._times["mqtt"].clear()

    def state_dict(self) -> Memory:
        return Memory({_SECTION: {"times": packed(self._times | {"unanswered": {}})}})

    def load_state(self, memory: Memory) -> None:
        if stored := memory.section(_SECTION):
            self._times = unpacked(stored["times"], dict[Channel, dict[str, int]])
