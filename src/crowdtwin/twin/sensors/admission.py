"""Leave out frames that are sound by themselves, but not beside what came before."""

from dataclasses import dataclass

from crowdtwin.ingest.observations import Observation, Rejection, TrackFrame
from crowdtwin.ingest.times import SECOND

MOST_IN_VIEW = 250_000  # people in the latest frames of all of a site's sources

_IN_VIEW_FOR = 10 * SECOND  # that a source's latest frame counts
_JUMP = 2 * SECOND  # forward, of a source's clock against the twin's


@dataclass(slots=True)
class _Source:
    lead: int = 0  # the furthest that its clock has been known to run ahead
    jumped_to: int | None = None  # the time of its last frame, if that was further ahead still
    people: int = 0
    heard_at: int = 0


class Admission:
    def __init__(self) -> None:
        self._sources: dict[str, _Source] = {}
        self._people = 0

    def refusal(self, observation: Observation) -> Rejection | None:
        if not isinstance(observation, TrackFrame):
            return None
        source = self._sources.setdefault(observation.source, _Source())
        if self._is_stray(source, observation):
            cause = "its time has jumped ahead: if the next frame's has too, the new clock is believed"
        elif not self._has_room(source, observation):
            cause = f"the site's sources would show over {MOST_IN_VIEW:,} people together"
        else:
            return None
        return Rejection(source=observation.source, place="frame", cause=cause, rows=len(observation.ids))

    def _is_stray(self, source: _Source, frame: TrackFrame) -> bool:
        """One frame from the future would make the true ones after it look stale."""
        lead = frame.time - frame.received
        if lead > source.lead + _JUMP and source.jumped_to in (None, frame.time):
            source.jumped_to = frame.time
            return True
        source.lead, source.jumped_to = max(source.lead, lead), None
        return False

    def _has_room(self, source: _Source, frame: TrackFrame) -> bool:
        if self._people - source.people + len(frame.ids) > MOST_IN_VIEW:
            for other in self._sources.values():
                if other.heard_at < frame.received - _IN_VIEW_FOR:
                    self._people, other.people = self._people - other.people, 0
        people = self._people - source.people + len(frame.ids)
        if people <= MOST_IN_VIEW:
            self._people, source.people, source.heard_at = people, len(frame.ids), frame.received
        return people <= MOST_IN_VIEW
