"""Drive a service's engine from a recording, at a pace that people can watch."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND, microseconds
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.runtime.clock import WallClock
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.replay.inputs import PAUSE_AFTER
from crowdtwin.twin.studies.replay.runner import Progress, ReplayListener, ReplayRunner, multiples

SPEEDS = (0.05, 100_000.0)  # chosen

# Chosen values.
_FRAME = 0.1  # s on the wall between two snapshots
# What is fast-forwarded is still sampled for the charts: how far back, and how often.
_LOOKBACK = ((7 * DAY, 15 * MINUTE), (DAY, MINUTE), (HOUR, 10 * SECOND))


class _StoppedError(Exception):
    pass


class _RecordingClock(WallClock):
    def __init__(self, run: ReplayRunner) -> None:
        self._run = run

    def __call__(self) -> int:
        return self._run.engine.now


class Player(Driver, ReplayListener):
    """Fast-forwards to `since` and through long pauses. At the end, time stands still."""

    def __init__(self, run: ReplayRunner, store: Store, *, speed: float, since: int) -> None:
        super().__init__(_as_shown(run))
        self._run = run
        self._store = store
        store.usage.source = lambda: self.ask(Engine.take_usage)
        self._speed = speed
        self._since = since
        self._every = min(microseconds(speed * _FRAME), MINUTE)
        self._due = 0.0
        self.clock = _RecordingClock(run)
        self.has_begun, self.has_ended, self._stopping = (threading.Event() for _ in range(3))
        self.failure: InputError | None = None  # of a file that was found damaged on the way

    def play(self, workers: Workers, progress: Progress) -> None:
        """Until `stop`. `progress` gets the share of the way to `since`."""
        lead = self._run.inputs.share_before(self._since)

        def on_progress(share: float) -> None:
            if self._stopping.is_set():
                raise _StoppedError
            if not self.has_begun.is_set() and lead > 0:
                progress(share / lead)

        with suppress(_StoppedError):
            try:
                self._run.play(self, on_progress)
            except InputError as error:
                self.failure = error
        self.on_stop(self._run.engine)
        self._show()
        self._store.occupancy.flush()
        self.has_ended.set()
        self.run(self._run.engine, workers)

    def stop(self) -> None:
        self._stopping.set()
        self.inbox.close()

    def stops(self, latest_input: int, end: int) -> Iterator[int]:
        yield from _fast_forward_stops(latest_input, min(end, self._since - 1), self._since)
        for now in multiples(self._every, latest_input, end, since=self._since):
            yield now
            self._show()
            self._wait_for_next_stop()
        yield from _fast_forward_stops(max(latest_input + PAUSE_AFTER + 1, self._since), end, end)

    def on_stop(self, engine: Engine) -> None:
        self._visited = snapshot = engine.snapshot()
        self._store.occupancy.add(snapshot.time, snapshot.occupancy, engine.take_peaks())
        self._store.incidents.follow_reviews(snapshot.reviews)

    def on_end(self, engine: Engine) -> None:
        self._store.usage.add(engine.take_usage())

    def on_alerts(self, engine: Engine, events: Sequence[AlertEvent]) -> None:
        for event in events:
            self._store.incidents.add(event)

    def _show(self) -> None:
        self._snapshot = self._visited
        self._is_prepared = True
        self.inputs_taken += 1  # which calls for a new forecast
        self.has_begun.set()

    def _wait_for_next_stop(self) -> None:
        """Answer questions until the next stop is due. Time that a slow engine lost is not made up."""
        self._due = max(self._due + self._every / SECOND / self._speed, time.monotonic() - _FRAME)
        while True:
            batch = self.inbox.take(max(self._due - time.monotonic(), 0))
            if batch.items or batch.questions:
                self._work(self._run.engine, batch)
            if batch.is_last:
                raise _StoppedError
            if time.monotonic() >= self._due:
                return

    def _advance(self, engine: Engine, now: int) -> None:
        """A forecast that comes back may raise an alert."""
        self.on_alerts(engine, engine.advance(now))

    @property
    def _snapshot_due(self) -> int:
        """At once after a change, since this clock may never move again."""
        return self._snapshot.time + (0 if self._has_changed else SECOND)


def _as_shown(run: ReplayRunner) -> Site:
    """Seconds from 0 are shown in UTC, where the clock reads as the time into the recording."""
    site = run.engine.site
    if run.inputs.time_form.timezone or run.inputs.first >= DAY or site.settings.timezone == "UTC":
        return site
    return replace(site, settings=replace(site.settings, timezone="UTC"))


def _fast_forward_stops(first: int, last: int, goal: int) -> Iterator[int]:
    """Stops from `first` to `last`, the closer together the nearer they are to `goal`."""
    ends = [*(goal - reach - 1 for reach, _ in _LOOKBACK[1:]), goal]
    for (reach, every), end in zip(_LOOKBACK, ends, strict=True):
        yield from range(-(-max(first, goal - reach) // every) * every, min(last, end) + 1, every)
