"""The agent layer: tracks in view and simulated people out of it, as one state."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.detector import Arrays
from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.observations import DoorCounts, Numbers, Observation, TrackFrame
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.insight import InView
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Situation
from crowdtwin.twin.tracking.census import Census
from crowdtwin.twin.tracking.feeds import Feed
from crowdtwin.twin.tracking.filter import correct, new_tracks
from crowdtwin.twin.tracking.handover import Handover
from crowdtwin.twin.tracking.pairing import Rows
from crowdtwin.twin.tracking.tracks import UNKNOWN_ID, Tracks

_BUSY_TICK = 150_000  # µs between ticks at the least, however fast the frames come
_QUIET_TICK = SECOND  # while people are carried and no frame comes
_COVERAGE_REFRESH = 5 * SECOND
_FROZEN_PEOPLE, _FROZEN_SPEED = 3, 0.3  # so many walkers, at m/s, never all stop dead in one frame


class AgentLayer:
    def __init__(self, space: Space, memory: Arrays) -> None:
        self._space, self._tracks = space, Tracks()
        self._handover = Handover(space, self._tracks, memory)
        self._sight, self._census = self._handover.sight, Census(space, self._tracks, self._handover)
        self._feeds: dict[str, Feed] = {}
        self._live: frozenset[str] = frozenset()
        self._counted: dict[str, tuple[int, Numbers]] = {}  # each door's last count: its time, in and out
        self._ticked_at = self._refreshed_at = -NEVER
        self._people: People | None = None  # read-outs, kept until the state or the time changes
        self._occupancy: tuple[int, Figures] | None = None
        self.next_due = NEVER

    def observe(self, observation: Observation) -> None:
        if isinstance(observation, TrackFrame):
            self._see(observation)
        elif isinstance(observation, DoorCounts):
            self._count(observation)
        else:
            return
        self._people = self._occupancy = None
        self.next_due = min(self.next_due, max(observation.received, self._ticked_at + _BUSY_TICK))

    def inform(self, now: int, situation: Situation) -> None:
        self._handover.inform(situation)

    def tick(self, now: int) -> None:
        self._handover.advance(now)
        for feed in self._feeds.values():
            if feed.name in self._live and feed.silent_from <= now:
                self._live -= {feed.name}
                self._handover.lose(self._tracks.rows["feed"] == feed.number, now, source=None)
                feed.latest = -NEVER  # so that a source whose clock was set back is heard again
        if self._live:
            self._handover.turnover.note_time(min(now - self._ticked_at, _COVERAGE_REFRESH) / SECOND)
        refresh = now >= self._refreshed_at + _COVERAGE_REFRESH
        self._sight.follow(self._live, refresh=refresh)
        self._ticked_at, self._refreshed_at = now, now if refresh else self._refreshed_at
        self._census.review(now)
        self._tracks.predict_forces(self._space.plain_simulator, now)
        self._people = self._occupancy = None
        silences = [self._feeds[name].silent_from for name in self._live]
        self.next_due = min([*silences, now + _QUIET_TICK if len(self._handover.hidden.slots) else NEVER])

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
    def in_view(self) -> InView:
        return self._sight.in_view

    @property
    def silent_sources(self) -> frozenset[str]:
        return frozenset(self._feeds) - self._live

    def faults(self) -> tuple[SensorFault, ...]:
        silent = (feed for feed in self._feeds.values() if feed.name not in self._live)
        return tuple(SensorFault(feed.name, feed.fault) for feed in silent if feed.fault)

    def remember(self) -> Arrays:
        return self._handover.remember()

    def _see(self, frame: TrackFrame) -> None:
        feed = self._feeds.setdefault(frame.source, Feed(frame.source, len(self._feeds)))
        tracks, now = self._tracks, frame.received
        storeys = self._space.storey_indices(frame.storeys)
        measured = np.stack(self._space.plane.from_plan(frame.x, frame.y, storeys), axis=1)
        rows = tracks.find(feed, frame.ids)
        if self._is_frozen(feed, rows, measured, frame.time):
            return
        late, first = frame.time < feed.latest - feed.patience, feed.name not in self._live
        feed.hear(frame, len(tracks.of(feed)))
        self._live |= {feed.name}
        self._sight.note(feed.name, *measured.T)
        self._sight.follow(self._live, refresh=False)
        self._handover.advance(now)

        if frame.time >= feed.latest:
            rows = tracks.untangle(feed, rows, frame.ids, measured, frame.time)
        new = rows == UNKNOWN_ID
        fresh = ~new
        fresh[fresh] = tracks.rows["measured_at"][rows[fresh]] < frame.time
        x, y = measured[fresh].T.copy()
        feed.learn(correct(tracks.rows, rows[fresh], x, y, frame.time, feed.noise, feed.trust))
        tracks.rows["heard_at"][rows[fresh]] = now

        missing = (tracks.rows["feed"] == feed.number) & (
            tracks.rows["measured_at"] < feed.latest - feed.patience
        )
        if missing.any():
            self._handover.lose(missing, now, source=feed.name)
        if new.any() and not late:  # an unknown id in an old frame is someone who has left since
            born = new_tracks(measured[new], frame.time, now, feed.noise)
            born["feed"] = feed.number
            self._handover.welcome(born, frame.ids[new], arrivals=not first)
        own = tracks.of(feed)
        feed.in_view = len(own)
        if len(self._live) > 1:
            shared = self._sight.shared_with_others(feed.name, tracks.rows["x"][own], tracks.rows["y"][own])
            tracks.fuse(feed, own[shared], now)

    def _is_frozen(self, feed: Feed, rows: Rows, measured: Numbers, time: int) -> bool:
        """Whether a source repeats its last frame under new times, which makes it as good as silent."""
        if len(rows) >= _FROZEN_PEOPLE and time > feed.latest and np.array_equal(measured, feed.last_places):
            column = self._tracks.rows.__getitem__
            walking = np.hypot(column("vx"), column("vy"))[rows[rows != UNKNOWN_ID]] > _FROZEN_SPEED
            feed.frozen |= bool(walking.sum() >= _FROZEN_PEOPLE)
            return feed.frozen
        feed.last_places = measured
        return False

    def _count(self, counts: DoorCounts) -> None:
        self._handover.advance(counts.received)
        for name, *numbers in zip(counts.doors.tolist(), counts.entered, counts.left, strict=True):
            door, passed = self._handover.doors.index.get(name), np.array(numbers)
            since, before = self._counted.get(name, (-NEVER, passed))
            if door is None or counts.time <= since:
                continue
            self._counted[name] = counts.time, passed
            entered, left = (passed - before).clip(min=0) if counts.running_total else passed
            # A counter that reports each crossing is silent in between: its count is of the last moment.
            began = counts.time if entered + left <= 1 else since if counts.start is None else counts.start
            self._handover.count(door, entered, left, counts.received - began, counts.received)
