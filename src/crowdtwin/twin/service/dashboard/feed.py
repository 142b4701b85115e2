"""Follow the twin's snapshots, and send each page the sections that have changed since its last update."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Container
from functools import cache, partial

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import NEVER, SECOND, microseconds
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.dashboard import sections
from crowdtwin.twin.service.dashboard.drawing import describe_site
from crowdtwin.twin.service.dashboard.scenes import Scenes
from crowdtwin.twin.service.dashboard.wire import ON_REQUEST, FeedSection, pack
from crowdtwin.twin.site.site import Site

# Chosen values.
_SAMPLES = 150  # in a zone's chart
_LOOKBACK = 2  # times as far as the site's forecast looks ahead
_MIN_SPAN = 300.0  # s, as far back as the plan goes
_INTERVAL = 0.2  # s between polls of the twin, and so between updates
_FIGURES_INTERVAL = SECOND  # numbers that change faster cannot be read

log = logging.getLogger(__name__)
_MAX_NEAR = 900.0  # s ahead


class ChartHistory:
    def __init__(self, site: Site) -> None:
        # A site that forecasts both seconds and hours ahead has its hours charted from the store.
        near = [horizon for horizon in site.horizons if horizon <= _MAX_NEAR]
        self._reach = max(near if min(site.horizons) <= _MIN_SPAN else site.horizons)
        self._span = max(_LOOKBACK * self._reach, _MIN_SPAN)
        self._step = microseconds(self._span / _SAMPLES)
        self._times: deque[int] = deque(maxlen=_SAMPLES)
        self._counts: deque[Numbers] = deque(maxlen=_SAMPLES)

    def record(self, snapshot: Snapshot) -> bool:
        """Keep the first snapshot of each step. Returns whether this was one."""
        if self._times and snapshot.time // self._step <= self._times[-1] // self._step:
            return False
        self._times.append(snapshot.time)
        self._counts.append(snapshot.occupancy.value.round(1))
        return True

    def describe(self) -> dict[str, object]:
        """Seconds that a chart looks back and ahead, times in seconds, and counts by zone and time."""
        return {
            "span": self._span,
            "reach": self._reach,
            "times": np.array(self._times) / SECOND,
            "counts": np.transpose(self._counts),
        }


class DashboardFeed:
    """A section is encoded when the first page asks for it, and never again. Use it on one event loop."""

    def __init__(self, site: Site, latest: Callable[[], Snapshot | None]) -> None:
        self._latest = latest
        self._history = ChartHistory(site)
        self.sections: dict[FeedSection, Callable[[], bytes]] = {}
        self.scenes = Scenes(site.space) if site.space else None
        self._last: Snapshot | None = None
        self._state_time = -NEVER
        self._polled = asyncio.Event()
        self._offer(FeedSection.SITE, lambda: describe_site(site) | sections.outline(site))

    async def follow(self) -> None:
        """Run until cancelled. History is kept whether or not a page is open."""
        while True:
            try:
                self._take(self._latest())
            except Exception:
                log.exception("The dashboard could not take up a snapshot.")
            self._polled.set()
            self._polled.clear()
            await asyncio.sleep(_INTERVAL)

    async def next_poll(self) -> None:
        await self._polled.wait()

    def _take(self, snapshot: Snapshot | None) -> None:
        last = self._last
        self._last = snapshot
        if snapshot is None or snapshot is last:
            return
        if (
            not last
            or snapshot.time - self._state_time >= _FIGURES_INTERVAL
            or snapshot.alerts != last.alerts
        ):
            self._state_time = snapshot.time
            self._offer(FeedSection.STATE, partial(sections.state, snapshot))
        if snapshot.forecast and not (last and snapshot.forecast is last.forecast):
            self._offer(FeedSection.FORECAST, partial(sections.forecast, snapshot.forecast))
        if self._history.record(snapshot):
            self._offer(FeedSection.HISTORY, self._history.describe)
        for name, content in self.scenes.take(snapshot) if self.scenes else ():
            self._offer(name, content)

    def _offer(self, name: FeedSection, content: Callable[[], object]) -> None:
        self.sections[name] = cache(lambda: pack(name, content()))


class FeedCursor:
    """One page's place in the feed."""

    def __init__(self, feed: DashboardFeed) -> None:
        self._feed = feed
        self._sent: dict[FeedSection, Callable[[], bytes]] = {}

    def update(self, wanted: Container[str]) -> bytes:
        """What has changed since the last. An empty update is a keep-alive."""
        offered = self._feed.sections.items()
        due = {name: encode for name, encode in offered if name in wanted or name not in ON_REQUEST}
        sent = self._sent
        self._sent = due
        return b"".join(encode() for name, encode in due.items() if sent.get(name) is not encode)
