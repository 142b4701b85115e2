"""Every source of tracks of a site: its frames on the twin's clock, within the site's limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from crowdtwin.ingest.messages import MAX_FRAMES_PER_SOURCE
from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.sources.readings import Sightings
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.sensors.clocks import FRAME_LIMITS, DeviceClock
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.sensors.sightings import SightingsConverter
from crowdtwin.twin.sensors.validation import Validator
from crowdtwin.twin.site.site import Site

# All chosen.
MAX_TRACK_SOURCES = 1000
MAX_IN_VIEW = 250_000  # people in the latest frames of all of a site's sources
_IN_VIEW_FOR = 10 * SECOND  # that a source's latest frame counts


@dataclass(slots=True)
class _Tracker:
    clock: DeviceClock = field(default_factory=DeviceClock)
    people: int = 0
    heard_at: int = 0


class FrameProcessor:
    """Validates and retimes frames of tracks, and reports them to the health monitor."""

    def __init__(self, site: Site, health: HealthMonitor, validator: Validator) -> None:
        self._health = health
        self._validator = validator
        self._views = {
            entry.id: SightingsConverter(entry, health) for entry in site.settings.sources if entry.is_placed
        }
        self._trackers = {source: _Tracker() for source in self._views}
        self._people = 0
        self.next_due = NEVER

    def take(self, outcome: MessageOutcome, frames: Sequence[TrackFrame]) -> list[TrackFrame]:
        """The valid part of one message's frames."""
        if outcome.source not in self._trackers and len(self._trackers) >= MAX_TRACK_SOURCES:
            cause = f"a site takes {MAX_TRACK_SOURCES:,} sources of tracks"
            outcome.reject("message", cause, sum(len(frame.ids) for frame in frames))
            return []
        valid = self._valid(outcome, frames)
        if not valid:
            return []
        tracker = self._trackers.get(outcome.source) or self._trackers.setdefault(outcome.source, _Tracker())
        newest = max(valid, key=lambda frame: frame.time)
        if newest.time != outcome.received:
            tracker.clock.update(newest.time, outcome.received, float(newest.x.sum()), FRAME_LIMITS)
            if shift := tracker.clock.shift(outcome.received, FRAME_LIMITS):
                valid = [replace(frame, time=frame.time + shift) for frame in valid]
        return self._admitted(outcome, valid)

    def take_sightings(self, outcome: MessageOutcome, sightings: Sequence[Sightings]) -> list[TrackFrame]:
        """The frames of a maker's message, on the plan."""
        if not sightings:
            return []
        if (view := self._views.get(outcome.source)) is None:
            cause = "its positions are not used: to place them, give `place` or `ground_points`"
            outcome.reject("message", cause, sum(len(one.ids) for one in sightings))
            return []
        now = outcome.received
        shift = 0
        sightings = sorted(sightings, key=lambda one: now if one.time is None else one.time)
        if older := sightings[:-MAX_FRAMES_PER_SOURCE]:
            cause = f"only the newest {MAX_FRAMES_PER_SOURCE} frames of a message count"
            outcome.reject("message", cause, sum(len(one.ids) for one in older))
        if (newest := sightings[-1]).time is not None:
            clock = self._trackers[outcome.source].clock
            clock.update(newest.time, now, sum(x for x, _ in newest.points), FRAME_LIMITS)
            shift = clock.shift(now, FRAME_LIMITS)
        frames = [
            frame
            for one in sightings[len(older) :]
            if (frame := view.see(one, now if one.time is None else one.time + shift, outcome))
        ]
        self.next_due = min(self.next_due, view.next_due)
        return self._admitted(outcome, self._valid(outcome, frames))

    def tick(self, now: int) -> list[TrackFrame]:
        frames = []
        for source, view in self._views.items():
            if view.next_due <= now and (frame := view.roster_frame(now)):
                unrecorded = MessageOutcome(source, now)  # its rows were recorded as they came
                frames += self._admitted(unrecorded, self._valid(unrecorded, [frame]))
        self.next_due = min((view.next_due for view in self._views.values()), default=NEVER)
        return frames

    def _valid(self, outcome: MessageOutcome, frames: Sequence[TrackFrame]) -> list[TrackFrame]:
        parts = (self._validator.valid_part(frame, outcome.rejections) for frame in frames)
        return [part for part in parts if isinstance(part, TrackFrame)]

    def _admitted(self, outcome: MessageOutcome, frames: Sequence[TrackFrame]) -> list[TrackFrame]:
        admitted = []
        for frame in frames:
            if self._has_room(self._trackers[frame.source], frame):
                outcome.counted += len(frame.ids)
                self._health.record_frame(frame)
                admitted.append(frame)
            else:
                cause = f"the site's sources would show over {MAX_IN_VIEW:,} people together"
                outcome.reject("frame", cause, len(frame.ids))
        return admitted

    def _has_room(self, tracker: _Tracker, frame: TrackFrame) -> bool:
        if self._people - tracker.people + len(frame.ids) > MAX_IN_VIEW:
            for other in self._trackers.values():
                if other.heard_at < frame.received - _IN_VIEW_FOR:
                    self._people -= other.people
                    other.people = 0
        people = self._people - tracker.people + len(frame.ids)
        if people > MAX_IN_VIEW:
            return False
        self._people = people
        tracker.people = len(frame.ids)
        tracker.heard_at = frame.received
        return True
