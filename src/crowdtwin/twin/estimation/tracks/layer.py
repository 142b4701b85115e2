"""The agent layer: tracks in view and simulated people out of it, as one state."""

from dataclasses import replace

import numpy as np

from crowdtwin.base.arrays import Mask, Names, Numbers, Points, Records
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.checks.crush import PERSISTENCE
from crowdtwin.detectors.evidence import SCAN_INTERVAL, EarlierFrame
from crowdtwin.detectors.records import end_to_end
from crowdtwin.ingest.observations import TrackFrame, VelocityField
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND, microseconds
from crowdtwin.twin.estimation.tracks.batches import EarlierFrames
from crowdtwin.twin.estimation.tracks.coverage import IN_VIEW
from crowdtwin.twin.estimation.tracks.kalman import correct, new_tracks
from crowdtwin.twin.estimation.tracks.lifecycle import TrackLifecycle
from crowdtwin.twin.estimation.tracks.occupancy import TrackOccupancy
from crowdtwin.twin.estimation.tracks.people import people_of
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

# Times are in µs. All chosen.
_MIN_TICK = 150_000  # between ticks, however fast the frames come
_DEFERRED_TICK = 190_000  # likewise, while association is deferred: just short of a frame at 5 Hz
_QUIET_TICK = SECOND  # while people are occluded and no frame comes
_CONFIRMING_TICK = microseconds(PERSISTENCE + SCAN_INTERVAL)  # after a frame, by when its crush has lasted
_IDLE_TICK = 5 * SECOND  # while the last frame of a slow or failed source stands
_LAST_SEEN_FOR = 15 * MINUTE  # that it does so for the detectors, as for a capacity alert
_UNTRACKED = 3 * SECOND  # of pictures without tracks, after which a camera's last ones lapse
_COVERAGE_REFRESH = 5 * SECOND
_FORCE_INTERVAL_PER_TRACK = 7  # between two predictions of the forces: under a second for 100,000
_ASSOCIATION_BUDGET = 20_000  # tracks gone through between two ticks
_ASSOCIATION_OVERHEAD = 2000  # the fixed cost of one pass, in tracks


class AgentLayer:
    """A frame corrects its own tracks at once.

    Association, which decides who has come and gone, takes time in proportion to the whole crowd. Where
    frames are many or the crowd is large, it is deferred to the next tick.
    """

    def __init__(self, space: Space, memory: StateDict, health: HealthMonitor) -> None:
        self._health = health
        self._space = space
        self._tracks = TrackTable()
        self._lifecycle = TrackLifecycle(space, self._tracks, memory)
        self._coverage = self._lifecycle.coverage
        self._zone_counts = TrackOccupancy(space, self._tracks, self._lifecycle)
        self._sources: dict[str, TrackSource] = {}
        self._live: frozenset[str] = frozenset()
        self._paused: frozenset[str] = frozenset()  # silent, perhaps for having nobody to report
        self._pending: dict[str, TrackSource] = {}
        self._earlier = EarlierFrames(self._tracks)
        self._born: list[tuple[Records, Names]] = []
        self._frames = 0  # since the last tick
        self._frames_before = 0  # between the last two ticks
        self._is_deferring = False
        self._ticked_at = self._refreshed_at = self._frame_at = self._forces_at = -NEVER
        self._people: People | None = None  # read-outs, kept until the state or the time changes
        self._occupancy: tuple[int, Figures] | None = None
        self.next_due = NEVER

    def observe(self, observation: Measurement) -> None:
        if isinstance(observation, TrackFrame):
            self._correct(observation)
            self._frames += 1
            self._frame_at = observation.received
            work = max(self._frames, self._frames_before) * (len(self._tracks.rows) + _ASSOCIATION_OVERHEAD)
            self._is_deferring = work > _ASSOCIATION_BUDGET
            if not (self._is_deferring or self._sources[observation.source].is_batching):
                self._associate(observation.received)
            self._note_change(observation.received)
        elif isinstance(observation, VelocityField) and observation.source in self._live:
            source = self._sources[observation.source]
            # Its pictures keep a camera alive, but in a dense crowd it can track nobody.
            if not observation.tracked and observation.received > source.received_at + _UNTRACKED:
                self._associate(observation.received)
                self._withdraw([source], observation.received)
                self._note_change(observation.received)

    def count(self, increment: CountIncrement) -> None:
        """Take a door's count."""
        now = increment.received
        self._lifecycle.advance(now)
        if (door := self._lifecycle.doors.index.get(increment.door)) is not None:
            self._lifecycle.count(door, increment, now)
        self._note_change(now)

    def inform(self, now: int, situation: Situation) -> None:
        self._lifecycle.inform(situation)

    def tick(self, now: int) -> None:
        self._associate(now)
        self._frames_before = self._frames
        self._frames = 0
        self._lifecycle.advance(now)
        silent_from = {name: self._health.silent_from(name) for name in self._live}
        received_by = min((self._sources[name].received_at for name in self._live), default=now)
        self._withdraw([self._sources[name] for name in self._live if silent_from[name] <= now], now)
        if self._live:
            self._lifecycle.birth_death.note_time(min(now - self._ticked_at, _COVERAGE_REFRESH) / SECOND)
            self._lifecycle.progress.learn(now, self._lifecycle.coverage.visibility)
        refresh = now >= self._refreshed_at + _COVERAGE_REFRESH
        self._coverage.set_live(self._live, self._paused, refresh=refresh)
        self._ticked_at = now
        self._refreshed_at = now if refresh else self._refreshed_at
        self._occupancy = now, self._zone_counts.review(now, received_by)
        self._people = None
        if now >= self._forces_at + _FORCE_INTERVAL_PER_TRACK * len(self._tracks.rows):
            self._forces_at = now
            self._tracks.predict_forces(self._space.plain_simulator, now)
        # Cameras that fail together fall silent one by one, and must not cost a tick each.
        silence = max(min(map(silent_from.__getitem__, self._live), default=NEVER), now + _MIN_TICK)
        confirm_at = self._frame_at + _CONFIRMING_TICK
        self.next_due = min(
            silence,
            now + _QUIET_TICK if len(self._lifecycle.occluded.slots) else NEVER,
            confirm_at if confirm_at > now and len(self._tracks.rows) else NEVER,
            # A minute longer than the detectors see them, so that their alerts can end.
            now + _IDLE_TICK if len(self._tracks.rows) or len(self.last_seen(now - MINUTE)) else NEVER,
        )

    def last_seen(self, now: int) -> Points:
        """Where the sources that have lately failed last saw people."""
        held = self._lifecycle.held
        if not len(held.rows):
            return np.zeros(0, complex)
        rows = held.rows.take(held.since(now - _LAST_SEEN_FOR))
        return np.asarray(rows["measured_x"] + 1j * rows["measured_y"])

    def take_earlier_frames(self) -> tuple[EarlierFrame, ...]:
        """The frames that later ones of their source replaced before a tick could show them."""
        return self._earlier.take()

    def people(self, now: int) -> People:
        if self._people is None or self._people.time != now:
            self._people = people_of(self._tracks, self._lifecycle, now)
        return self._people

    def occupancy(self, now: int) -> Figures:
        if self._occupancy is None or self._occupancy[0] != now:
            self._occupancy = now, self._zone_counts.occupancy(now)
        return self._occupancy[1]

    @property
    def tracks(self) -> tuple[Records, list[str]]:
        """The table of tracks, to be read only, and the name of each source number in it."""
        return self._tracks.rows, list(self._sources)

    @property
    def watched(self) -> Mask:
        """The zones of which enough is in view for tracks to outweigh door counts."""
        return self._zone_counts.watched

    @property
    def failed(self) -> Mask:
        """The zones of which a failed source saw a part."""
        return self._coverage.shares["failed"] > 0

    @property
    def intervals_by_person(self) -> dict[str, float]:
        """Seconds between two positions of one person, for the sources that send no whole frames."""
        return {
            name: source.interval
            for name, source in self._sources.items()
            if source.interval and not source.is_complete
        }

    @property
    def in_view(self) -> CoverageState:
        return self._coverage.in_view

    def sees(self, x: Numbers, y: Numbers) -> Mask:
        """Whether a live source sees each point."""
        return np.asarray(self._coverage.visibility(x, y) == IN_VIEW)

    def state_dict(self) -> StateDict:
        return self._lifecycle.state_dict()

    def _note_change(self, now: int) -> None:
        self._people = self._occupancy = None
        gap = _DEFERRED_TICK if self._is_deferring else _MIN_TICK
        self.next_due = min(self.next_due, max(now, self._ticked_at + gap))

    def _correct(self, frame: TrackFrame) -> None:
        if frame.source not in self._sources:
            self._sources[frame.source] = TrackSource(frame.source, len(self._sources))
        source = self._sources[frame.source]
        tracks = self._tracks
        now = frame.received
        x, y = self._space.plane.from_plan(frame.x, frame.y, self._space.storey_indices(frame.storeys))
        measured = np.empty((len(x), 2))
        measured[:, 0] = x
        measured[:, 1] = y
        codes = codes_of(source.number, frame.ids)
        if source.name in self._pending and source.is_batching and len(tracks.rows) <= _ASSOCIATION_BUDGET:
            self._associate(now, fuse=False)
        rows = tracks.find(codes)
        time = source.clock.time_of(frame, lambda: tracks.rows["measured_at"][rows[rows != UNKNOWN_ID]])
        frame = frame if time == frame.time else replace(frame, time=time)
        self._earlier.keep(source, time)
        if self._health.is_frozen(frame.source):
            return
        late = frame.time < source.latest - source.timeout
        first = source.name not in self._live
        source.update_timing(frame, len(tracks.of(source)))
        if first:
            self._live |= {source.name}
            self._paused -= {source.name}
        self._pending[source.name] = source
        self._coverage.learn(source.name, x, y)
        if frame.time >= source.latest:
            rows = tracks.repair_ids(source, rows, frame.ids, measured, frame.time)
        sums = correct(tracks.rows, rows, measured, frame.time, now, source.noise, source.force_weight)
        source.learn(sums.tolist())
        new = (rows == UNKNOWN_ID).nonzero()[0]
        if len(new) and not late:  # an unknown id in an old frame is someone who has left since
            born = new_tracks(measured[new], frame.time, now, source.noise)
            born["source"] = source.number
            born["code"] = codes[new]
            born["arrived"] = not first
            self._born.append((born, frame.ids[new]))

    def _associate(self, now: int, *, fuse: bool = True) -> None:
        """End the tracks that the latest frames lack, begin their new ones, and join overlapping views.

        Midway through a batch its people are seconds behind the rest, and not to `fuse` with them.
        """
        if not self._pending:
            return
        tracks = self._tracks
        lifecycle = self._lifecycle
        sources = self._pending.values()
        self._coverage.set_live(self._live, self._paused, refresh=False)
        lifecycle.advance(now)
        missed_before = np.full(len(self._sources), -NEVER)
        for source in sources:
            missed_before[source.number] = source.latest - source.timeout
        missing = tracks.measured_before(missed_before)
        born = self._take_born() if self._born else None
        if np.count_nonzero(missing):
            lifecycle.lose(missing, now, sources=self._sources)
        new_keys = lifecycle.start(*born) if born else None
        if len(lifecycle.held.rows):
            lifecycle.held.release([source.number for source in sources])
        if fuse and len(self._live) > 1:
            tracks.fuse(now)
        if new_keys is not None:
            lifecycle.reidentify(new_keys)
        self._pending = {}

    def _take_born(self) -> tuple[Records, Names]:
        """Each new id as it was first seen, unless a track has gone on under it since."""
        rows, names = zip(*self._born, strict=True)
        self._born = []
        born = end_to_end(*rows)
        ids = np.concatenate(names)
        is_new = self._tracks.find(born["code"]) == UNKNOWN_ID
        if len(rows) > 1:
            is_new &= CodeIndex(born["code"]).find(born["code"]) == np.arange(len(born))
        return born.compress(is_new), ids[is_new]

    def _withdraw(self, silent: list[TrackSource], now: int) -> None:
        if not silent:
            return
        failed = [source for source in silent if self._health.has_failed(source.name)]
        self._live -= {source.name for source in silent}
        self._paused |= {source.name for source in silent if source not in failed}
        self._lifecycle.hold(np.isin(self._tracks.rows["source"], [source.number for source in failed]))
        self._lifecycle.lose(
            np.isin(self._tracks.rows["source"], [source.number for source in silent]), now, sources=None
        )
        for source in silent:
            source.latest = -NEVER  # so that a source whose clock was set back is heard again
