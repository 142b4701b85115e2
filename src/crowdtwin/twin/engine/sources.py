"""What each source has sent, and what of it was left out."""

from dataclasses import dataclass, replace

from crowdtwin.ingest.observations import Observation, Rejection

_RECENT = 20  # rejections kept with their cause, for each source


@dataclass(frozen=True, kw_only=True)
class SourceHealth:
    id: str
    last_heard: int | None = None
    observations: int = 0
    rejected: int = 0
    recent_rejections: tuple[Rejection, ...] = ()


class Sources:
    def __init__(self) -> None:
        self._health: dict[str, SourceHealth] = {}

    def heard(self, observation: Observation) -> None:
        known = self._of(observation.source)
        self._health[known.id] = replace(
            known, last_heard=observation.received, observations=known.observations + 1
        )

    def rejected(self, rejection: Rejection) -> None:
        known = self._of(rejection.source)
        recent = (*known.recent_rejections, rejection)[-_RECENT:]
        self._health[known.id] = replace(known, rejected=known.rejected + 1, recent_rejections=recent)

    def health(self) -> tuple[SourceHealth, ...]:
        return tuple(self._health.values())

    def _of(self, source: str) -> SourceHealth:
        return self._health.get(source) or SourceHealth(id=source)
