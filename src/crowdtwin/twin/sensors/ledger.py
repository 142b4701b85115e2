"""What each source has sent, and what of it was left out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from crowdtwin.ingest.observations import Observation, Rejection, TrackFrame
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.sensors.health_status import Liveness

MOST_SOURCES = 10_000
MOST_TRACK_SOURCES = 1000

_RECENT = 20  # rejections kept with their cause, for each source
_GAPS = 20  # between messages, that a source's interval is a running mean of
_OVERFLOW = "(other sources)"


@dataclass(frozen=True, kw_only=True)
class SourceHealth:
    id: str
    last_heard: int | None = None
    observations: int = 0
    messages: int = 0  # observations that were received at one instant count as one
    interval: float | None = None  # s between its recent messages
    rejected: int = 0
    recent_rejections: tuple[Rejection, ...] = ()
    silent: bool = False  # it should have been heard by now
    quiet: bool = False  # it has not been heard lately, which may be its habit

    @property
    def is_reporting(self) -> bool:
        return self.last_heard is not None and not (self.silent or self.quiet)


class Sources:
    def __init__(self) -> None:
        self._health: dict[str, SourceHealth] = {}
        self._tracking: set[str] = set()

    def admit(self, observation: Observation) -> bool:
        """Count an observation; or reject it, if its source is one too many."""
        known = self._of(observation.source)
        if isinstance(observation, TrackFrame) and len(self._tracking) < MOST_TRACK_SOURCES:
            self._tracking.add(known.id)
        if known.id != observation.source or (
            isinstance(observation, TrackFrame) and known.id not in self._tracking
        ):
            cause = f"a site takes {MOST_SOURCES:,} sources, {MOST_TRACK_SOURCES:,} of them with tracks"
            self.reject(Rejection(source=observation.source, place="message", cause=cause))
            return False
        self._health[known.id] = _heard(known, observation.received)
        return True

    def reject(self, rejection: Rejection) -> None:
        known = self._of(rejection.source)
        recent = (*known.recent_rejections, rejection)[-_RECENT:]
        self._health[known.id] = replace(
            known, rejected=known.rejected + rejection.rows, recent_rejections=recent
        )

    def health(self, liveness: Mapping[str, Liveness]) -> tuple[SourceHealth, ...]:
        """Each source that has sent anything in this run, or that the health monitor knows."""
        known = self._health | {
            name: replace(self._of(name), last_heard=one.last_heard, silent=one.silent, quiet=one.quiet)
            for name, one in liveness.items()
        }
        return tuple(
            one if one.id in liveness else replace(one, quiet=one.last_heard is not None)
            for one in known.values()
        )

    def _of(self, source: str) -> SourceHealth:
        name = source if source in self._health or len(self._health) < MOST_SOURCES else _OVERFLOW
        return self._health.get(name) or SourceHealth(id=name)


def _heard(known: SourceHealth, received: int) -> SourceHealth:
    messages, interval = known.messages, known.interval
    if known.last_heard is None:
        messages = 1
    elif received > known.last_heard:
        gap, mean = (received - known.last_heard) / SECOND, interval or 0.0
        messages, interval = messages + 1, mean + (gap - mean) / min(messages, _GAPS)
    return replace(
        known, last_heard=received, observations=known.observations + 1, messages=messages, interval=interval
    )
