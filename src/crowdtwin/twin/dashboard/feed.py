"""Follow the twin's snapshots, and hand each page what it has not seen of the latest."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from functools import cache, partial

from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.dashboard import sections
from crowdtwin.twin.dashboard.drawing import describe_site
from crowdtwin.twin.dashboard.history import History
from crowdtwin.twin.dashboard.wire import Section, pack
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.site.site import Site

_INTERVAL = 0.2  # s between two looks at the twin, and so between two updates
_FIGURES_EVERY = SECOND  # numbers that change faster cannot be read

_log = logging.getLogger(__name__)


class Feed:
    """A section is encoded when the first page asks for it, and never again. Use it on one event loop."""

    def __init__(self, site: Site, latest: Callable[[], Snapshot | None]) -> None:
        self._site, self._latest, self._history = site, latest, History(site)
        self._sections: dict[Section, Callable[[], bytes]] = {}
        self._last: Snapshot | None = None
        self._state_time = -NEVER
        self._looked = asyncio.Event()
        self._offer(Section.SITE, partial(describe_site, site))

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

    async def updates(self) -> AsyncIterator[bytes]:
        """One page's updates, starting with everything. An empty one says only that the line is alive."""
        sent: dict[Section, Callable[[], bytes]] = {}
        while True:
            fresh = {name: encode for name, encode in self._sections.items() if sent.get(name) is not encode}
            sent |= fresh
            yield b"".join(encode() for encode in fresh.values())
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
        if snapshot.people and self._site.space:
            self._offer(Section.PEOPLE, partial(sections.people, snapshot.people, self._site.space.plane))

    def _offer(self, name: Section, content: Callable[[], object]) -> None:
        self._sections[name] = cache(lambda: pack(name, content()))
