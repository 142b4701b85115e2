"""What became of each source's rows: received = counted + repeats + rejected."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.sensors.health.diagnosis import Liveness

# All chosen.
MAX_SOURCES = 10_000
_MAX_REJECTIONS = 20  # rejections kept with their cause, for each source
_GAPS = 20  # between messages, that a source's interval is a running mean of
_OVERFLOW = "(other sources)"


@dataclass(frozen=True, kw_only=True)
class RowBalance:
    """A row is a person's position, a door's count or a zone's level. An unreadable message is one row."""

    received: int = 0
    counted: int = 0
    repeats: int = 0  # whose people were counted from another row
    rejected: int = 0

    def __add__(self, other: "RowBalance") -> "RowBalance":
        return RowBalance(
            received=self.received + other.received,
            counted=self.counted + other.counted,
            repeats=self.repeats + other.repeats,
            rejected=self.rejected + other.rejected,
        )


@dataclass(slots=True)
class MessageOutcome:
    """What became of one source's rows in one message."""

    source: str
    received: int  # when the message arrived
    rows: int = 0  # as they came in, so that the balance is a check
    counted: int = 0
    repeats: int = 0
    rejections: list[Rejection] = field(default_factory=list)

    @classmethod
    def of_rejection(cls, rejection: Rejection) -> Self:
        return cls(rejection.source, 0, rejection.rows, rejections=[rejection])

    def reject(self, place: str, cause: str, rows: int = 1) -> None:
        self.rejections.append(Rejection(source=self.source, place=place, cause=cause, rows=rows))

    @property
    def balance(self) -> RowBalance:
        rejected = sum(rejection.rows for rejection in self.rejections)
        return RowBalance(received=self.rows, counted=self.counted, repeats=self.repeats, rejected=rejected)


@dataclass(frozen=True, kw_only=True)
class SourceHealth(RowBalance):
    """One source, since the twin started."""

    id: str
    last_heard: int | None = None
    observations: int = 0
    messages: int = 0  # observations that were received at one instant count as one
    interval: float | None = None  # s between its recent messages
    recent_rejections: tuple[Rejection, ...] = ()
    silent: bool = False  # it should have been heard by now
    quiet: bool = False  # it has not been heard lately, which may be normal for it

    @property
    def is_reporting(self) -> bool:
        return self.last_heard is not None and not (self.silent or self.quiet)


@dataclass(slots=True)
class _Account:
    received: int = 0
    counted: int = 0
    repeats: int = 0
    rejected: int = 0
    last_heard: int | None = None
    observations: int = 0
    messages: int = 0
    interval: float | None = None
    recent_rejections: dict[Rejection, None] = field(default_factory=dict)  # the latest last


class Ledger:
    """The row balance and the recent rejections of each source, since the twin started."""

    def __init__(self) -> None:
        self._accounts: dict[str, _Account] = {}

    def has_room(self, source: str) -> bool:
        return source in self._accounts or len(self._accounts) < MAX_SOURCES

    def record(self, outcome: MessageOutcome, observations: int = 0) -> None:
        """Add a message, of which `observations` were valid."""
        name = outcome.source if self.has_room(outcome.source) else _OVERFLOW
        account = self._accounts.get(name) or self._accounts.setdefault(name, _Account())
        account.received += outcome.rows
        account.counted += outcome.counted
        account.repeats += outcome.repeats
        for rejection in outcome.rejections:
            account.rejected += rejection.rows
            recent = account.recent_rejections
            recent[rejection] = recent.pop(rejection, None)
            if len(recent) > _MAX_REJECTIONS:
                del recent[next(iter(recent))]
        if observations:
            account.observations += observations
            _record_arrival(account, outcome.received)

    def sources(self, liveness: Mapping[str, Liveness]) -> tuple[SourceHealth, ...]:
        """Each source that has sent anything in this run, or that the health monitor knows."""
        accounts = self._accounts | {name: _Account() for name in liveness if name not in self._accounts}
        return tuple(_summary(name, account, liveness.get(name)) for name, account in accounts.items())


def _summary(name: str, account: _Account, liveness: Liveness | None) -> SourceHealth:
    liveness = liveness or Liveness(account.last_heard, silent=False, quiet=account.last_heard is not None)
    return SourceHealth(
        id=name,
        received=account.received,
        counted=account.counted,
        repeats=account.repeats,
        rejected=account.rejected,
        last_heard=liveness.last_heard,
        observations=account.observations,
        messages=account.messages,
        interval=account.interval,
        recent_rejections=tuple(account.recent_rejections),
        silent=liveness.silent,
        quiet=liveness.quiet,
    )


def _record_arrival(account: _Account, received: int) -> None:
    if account.last_heard is None:
        account.messages = 1
    elif received > account.last_heard:
        gap = (received - account.last_heard) / SECOND
        mean = account.interval or 0.0
        account.interval = mean + (gap - mean) / min(account.messages, _GAPS)
        account.messages += 1
    account.last_heard = received
