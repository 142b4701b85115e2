"""The agent layer: tracks in view and simulated people out of it, as one state."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Names, Points, Records
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.checks.crush import PERSISTENCE
from crowdtwin.detectors.evidence import SCAN_INTERVAL, EarlierFrame
from crowdtwin.detectors.records import end_to_end
from crowdtwin.ingest.observations import TrackFrame, VelocityField
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND, microseconds
from crowdtwin.twin.estimation.tracks.batches import EarlierFrames
from crowdtwin.twin.estimation.tracks.kalman import correct, new_tracks
from crowdtwin.twin.estimation.tracks.lifecycle import TrackLifecycle
from crowdtwin.twin.estimation.tracks.occupancy import TrackOccupancy
from crowdtwin.twin.estimation.tracks.sources import TrackSource
from crowdtwin.twin.estimation.tracks.table import TrackTable
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex, codes_of
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.counts import CountIncrement, Measurement
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.plan_view import CoverageState
from crowdtwin.twin.state.situation import Situation

_BUSY_TICK = 150_000  # µs between ticks at the least, however fast the frames come
_PRESSED_TICK = 190_000  # likewise, when settling waits for them: just short of a frame at 5 Hz
_QUIET_TICK = SECOND  # while people are carried and no frame comes
_CONFIRMING_TICK = microseconds(PERSISTENCE + SCAN_INTERVAL)  # after a frame, by when its crush has lasted
_IDLE_TICK = 5 * SECOND  # while the last frame of a slow or failed source stands
_LAST_SEEN_FOR = 15 * MINUTE  # that it does so for the detectors; chosen, as for a capacity alert
_UNTRACKED = 3 * SECOND  # of pictures without tracks, after which a camera's last ones lapse; chosen
_COVERAGE_REFRESH = 5 * SECOND
_SETTLING_BUDGET, _SETTLING_OVERHEAD = 20_000, 2000  # tracks gone through between two ticks, and for each go


class AgentLayer:
    """A frame corrects its own tracks at once. Settling who has come and gone costs by the whole crowd, so
    where frames are many or the crowd is large, that waits for the next tick."""

    def __init__(self, space: Space, memory: StateDict, health: HealthMonitor) -> None:
        self._health = health
        self._space, self._tracks = space, TrackTable()
        self._handover = TrackLifecycle(space, self._tracks, memory)
        self._sight, self._census = self._handover.sight, TrackOccupancy(space, self._tracks, self._handover)
        self._feeds: dict[str, TrackSource] = {}
        self._live: frozenset[str] = frozenset()
        self._paused: frozenset[str] = frozenset()  # silent, perhaps for having nobody to report
        self._unsettled: dict[str, TrackSource] = {}
        self._earlier = EarlierFrames(self._tracks)
        self._born: list[tuple[Records, Names]] = []
        self._frames = self._frames_before = 0  # since the last tick, and up to it from the one before
        self._is_pressed = False
        self._ticked_at = self._refreshed_at = self._frame_at = -NEVER
        self._people: People | None = None  # read-outs, kept until the state or the time changes
        self._occupancy: tuple[int, Figures] | None = None
        self.next_due = NEVER

    def observe(self, observation: Measurement) -> None:
        if isinstance(observation, TrackFrame):
            self._see(observation)
            self._frames += 1
            self._frame_at = observation.received
            work = max(self._frames, self._frames_before) * (len(self._tracks.rows) + _SETTLING_OVERHEAD)
            self._is_pressed = work > _SETTLING_BUDGET
            if not (self._is_pressed or self._feeds[observation.source].is_batching):
                self._settle(observation.received)
            self._note_change(observation.received)
        elif isinstance(observation, VelocityField) and observation.source in self._live:
            feed = self._feeds[observation.source]
            # Its pictures keep a camera alive, but in a dense crowd it can track nobody.
            if not observation.tracked and observation.received > feed.heard_at + _UNTRACKED:
                self._settle(observation.received)
                self._give_up_on([feed], observation.received)
                self._note_change(observation.received)

    def count(self, increment: CountIncrement) -> None:
        """Take a door's count."""
        now = increment.received
        self._handover.advance(now)
        if (door := self._handover.doors.index.get(increment.door)) is not None:
            self._handover.count(door, increment, now)
        self._note_change(now)

    def inform(self, now: int, situation: Situation) -> None:
        self._handover.inform(situation)

    def tick(self, now: int) -> None:
        self._settle(now)
        self._frames, self._frames_before = 0, self._frames
        self._handover.advance(now)
        heard_by = min((self._feeds[name].heard_at for name in self._live), default=now)
        self._give_up_on(
            [self._feeds[name] for name in self._live if self._health.silent_from(name) <= now], now
        )
        if self._live:
            self._handover.turnover.note_time(min(now - self._ticked_at, _COVERAGE_REFRESH) / SECOND)
        refresh = now >= self._refreshed_at + _COVERAGE_REFRESH
        self._sight.follow(self._live, self._paused, refresh=refresh)
        self._ticked_at, self._refreshed_at = now, now if refresh else self._refreshed_at
        self._census.review(now, heard_by)
        self._tracks.predict_forces(self._space.plain_simulator, now)
        self._people = self._occupancy = None
        # Cameras that fail together fall silent one by one, and must not cost a tick each.
        silence = max(min(map(self._health.silent_from, self._live), default=NEVER), now + _BUSY_TICK)
        confirm_at = self._frame_at + _CONFIRMING_TICK
        self.next_due = min(
            silence,
            now + _QUIET_TICK if len(self._handover.hidden.slots) else NEVER,
            confirm_at if confirm_at > now and len(self._tracks.rows) else NEVER,
            # A minute longer than the detectors see them, so that their alerts can end.
            now + _IDLE_TICK if len(self._tracks.rows) or len(self.last_seen(now - MINUTE)) else NEVER,
        )

    def last_seen(self, now: int) -> Points:
        """Where the sources that have lately failed last saw people."""
        held = self._handover.held
        rows = held.rows.take(held.since(now - _LAST_SEEN_FOR))
        return np.asarray(rows["measured_x"] + 1j * rows["measured_y"])

    def take_earlier_frames(self) -> tuple[EarlierFrame, ...]:
        """The frames that later ones of their source replaced before a tick could show them."""
        return self._earlier.take()

    def people(self, now: int) -> People:
        if self._people is None or self._people.time != now:
            self._people = self._census.people(now)
        return self._people

    def occupancy(self, now: int) -> Figures:
        if self._occupancy is None or self._occupancy[0] != now:
            self._occupancy = now, self._census.occupancy(now)
        return self._occupancy[1]

    @property
    def watched(self) -> NDArray[np.bool_]:
        """The zones of which enough is in view for tracks to outweigh door counts."""
        return self._census.watched

    @property
    def failed(self) -> NDArray[np.bool_]:
        """The zones of which a failed source saw a part."""
        return self._sight.failed_share > 0

    @property
    def intervals_by_person(self) -> dict[str, float]:
        """Seconds between two positions of one person, for the sources that send no whole frames."""
        return {
            name: feed.interval for name, feed in self._feeds.items() if feed.interval and not feed.is_whole
        }

    @property
    def in_view(self) -> CoverageState:
        return self._sight.in_view

    def state_dict(self) -> StateDict:
        return self._handover.state_dict()

    def _note_change(self, now: int) -> None:
        self._people = self._occupancy = None
        gap = _PRESSED_TICK if self._is_pressed else _BUSY_TICK
        self.next_due = min(self.next_due, max(now, self._ticked_at + gap))

    def _see(self, frame: TrackFrame) -> None:
        if frame.source not in self._feeds:
            self._feeds[frame.source] = TrackSource(frame.source, len(self._feeds))
        feed, tracks, now = self._feeds[frame.source], self._tracks, frame.received
        x, y = self._space.plane.from_plan(frame.x, frame.y, self._space.storey_indices(frame.storeys))
        measured, codes = (x + 1j * y).view(float).reshape(-1, 2), codes_of(feed.number, frame.ids)
        if feed.name in self._unsettled and feed.is_batching and len(tracks.rows) <= _SETTLING_BUDGET:
            self._settle(now, fuse=False)
        rows = tracks.find(codes)
        time = feed.clock.time_of(frame, tracks.rows["measured_at"][rows[rows != UNKNOWN_ID]])
        frame = frame if time == frame.time else replace(frame, time=time)
        self._earlier.keep(feed, time)
        if self._health.is_frozen(frame.source):
            return
        late, first = frame.time < feed.latest - feed.patience, feed.name not in self._live
        feed.hear(frame, len(tracks.of(feed)))
        if first:
            self._live |= {feed.name}
            self._paused -= {feed.name}
        self._unsettled[feed.name] = feed
        self._sight.note(feed.name, x, y)
        if frame.time >= feed.latest:
            rows = tracks.untangle(feed, rows, frame.ids, measured, frame.time)
        feed.learn(correct(tracks.rows, rows, measured, frame.time, now, feed.noise, feed.trust))
        new = (rows == UNKNOWN_ID).nonzero()[0]
        if len(new) and not late:  # an unknown id in an old frame is someone who has left since
            born = new_tracks(measured[new], frame.time, now, feed.noise)
            born["feed"], born["code"], born["arrived"] = feed.number, codes[new], not first
            self._born.append((born, frame.ids[new]))

    def _settle(self, now: int, *, fuse: bool = True) -> None:
        """End the tracks that the latest frames lack, begin their new ones, and join overlapping views.

        Midway through a batch its people are seconds behind the rest, and not to `fuse` with them.
        """
        if not self._unsettled:
            return
        tracks, handover, feeds = self._tracks, self._handover, self._unsettled.values()
        self._sight.follow(self._live, self._paused, refresh=False)
        handover.advance(now)
        missed_before = np.full(len(self._feeds), -NEVER)
        for feed in feeds:
            missed_before[feed.number] = feed.latest - feed.patience
        missing = tracks.rows["measured_at"] < missed_before[tracks.rows["feed"]]
        if missing.any():
            handover.lose(missing, now, sources=self._feeds)
        strangers = handover.welcome(*self._take_born()) if self._born else None
        if len(handover.held.rows):
            handover.held.release([feed.number for feed in feeds])
        if fuse and len(self._live) > 1:
            tracks.fuse(now)
        if strangers is not None:
            handover.recognise(strangers)
        self._unsettled = {}

    def _take_born(self) -> tuple[Records, Names]:
        """Each new id as it was first seen, unless a track has gone on under it since."""
        (rows, names), self._born = zip(*self._born, strict=True), []
        born, ids = end_to_end(*rows), np.concatenate(names)
        is_first = CodeIndex(born["code"]).find(born["code"]) == np.arange(len(born))
        is_new = is_first & (self._tracks.find(born["code"]) == UNKNOWN_ID)
        return born.compress(is_new), ids[is_new]

    def _give_up_on(self, silent: list[TrackSource], now: int) -> None:
        if not silent:
            return
        failed = [feed for feed in silent if self._health.has_failed(feed.name)]
        self._live -= {feed.name for feed in silent}
        self._paused |= {feed.name for feed in silent if feed not in failed}
        self._handover.hold(np.isin(self._tracks.rows["feed"], [feed.number for feed in failed]))
        self._handover.lose(
            np.isin(self._tracks.rows["feed"], [feed.number for feed in silent]), now, sources=None
        )
        for feed in silent:
            feed.latest = -NEVER  # so that a source whose clock was set back is heard again
