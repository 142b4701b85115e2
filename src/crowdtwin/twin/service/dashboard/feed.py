"""Follow the twin's snapshots, and hand each page what it has not seen of the latest."""

import asyncio
import logging
from collections.abc import Callable, Container
from functools import cache, partial

from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.dashboard import sections
from crowdtwin.twin.service.dashboard.drawing import describe_site
from crowdtwin.twin.service.dashboard.history import History
from crowdtwin.twin.service.dashboard.scenes import Scenes
from crowdtwin.twin.service.dashboard.wire import ON_REQUEST, Section, pack
from crowdtwin.twin.site.site import Site

_INTERVAL = 0.2  # s between two looks at the twin, and so between two updates
_FIGURES_EVERY = SECOND  # numbers that change faster cannot be read

_log = logging.getLogger(__name__)


class Feed:
    """A section is encoded when the first page asks for it, and never again. Use it on one event loop."""

    def __init__(self, site: Site, latest: Callable[[], Snapshot | None]) -> None:
        self._latest, self._history = latest, History(site)
        self.sections: dict[Section, Callable[[], bytes]] = {}
        self.scenes = Scenes(site.space) if site.space else None
        self._last: Snapshot | None = None
        self._state_time = -NEVER
        self._looked = asyncio.Event()
        self._offer(Section.SITE, lambda: describe_site(site) | sections.outline(site))

    async def follow(self) -> None:
        """Run until cancelled. History is kept whether or not a page is open."""
        while True:
            try:
                self._take(self._latest())
            except Exception:
                _log.exception("The dashboard could not take up a snapshot.")
            self._looked.set()
            self._looked.clear()
            await asyncio.sleep(_INTERVAL)

    async def next_look(self) -> None:
        await self._looked.wait()

    def _take(self, snapshot: Snapshot | None) -> None:
        last, self._last = self._last, snapshot
        if snapshot is None or snapshot is last:
            return
        if not last or snapshot.time - self._state_time >= _FIGURES_EVERY or snapshot.alerts != last.alerts:
            self._state_time = snapshot.time
            self._offer(Section.STATE, partial(sections.state, snapshot))
        if snapshot.forecast and not (last and snapshot.forecast is last.forecast):
            self._offer(Section.FORECAST, partial(sections.forecast, snapshot.forecast))
        if self._history.record(snapshot):
            self._offer(Section.HISTORY, self._history.describe)
        for name, content in self.scenes.take(snapshot) if self.scenes else ():
            self._offer(name, content)

    def _offer(self, name: Section, content: Callable[[], object]) -> None:
        self.sections[name] = cache(lambda: pack(name, content()))


class Reader:
    """One page's place in the feed."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._sent: dict[Section, Callable[[], bytes]] = {}

    def update(self, wanted: Container[str]) -> bytes:
        """What has changed since the last. An empty update says only that the line is alive."""
        offered = self._feed.sections.items()
        due = {name: encode for name, encode in offered if name in wanted or name not in ON_REQUEST}
        sent, self._sent = self._sent, due
        return b"".join(encode() for name, encode in due.items() if sent.get(name) is not encode)
