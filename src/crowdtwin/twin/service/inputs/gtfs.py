"""Keep the engine's schedule in step with GTFS timetables and their live updates."""

import logging
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager

import httpx

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.gtfs.realtime import LiveCalls, read_trip_updates
from crowdtwin.ingest.gtfs.timetable import Call
from crowdtwin.ingest.times import DAY, HOUR, NEVER, SECOND, microseconds
from crowdtwin.twin.engine.timetables import ENTRY_PREFIX, SiteTimetable, entry_prefix
from crowdtwin.twin.service.links.credentials import for_realtime
from crowdtwin.twin.service.links.health import LinkHealth, LinkMonitor
from crowdtwin.twin.service.links.posting import root_cause, send_request
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.settings.gtfs import GtfsFeed, RealtimeSettings
from crowdtwin.twin.state.situation import Schedule, ScheduleEntry

log = logging.getLogger(__name__)

# The numbers below are chosen, not fitted.
MAX_MESSAGE_BYTES = 64 * 2**20  # unpacked
POLL_INTERVAL = 5.0  # s between two looks at the timetable's files

_TIMEOUT = 10.0  # s for each read
_MAX_DOWNLOAD_TIME = 30.0  # s


class RealtimeClient:
    """Fetches one feed's messages. Raises InputError for a missing or unsafe secret."""

    def __init__(self, feed: GtfsFeed, settings: RealtimeSettings, driver: Driver) -> None:
        self.settings = settings
        self.link = LinkMonitor(f"gtfs-realtime {feed.id}")
        self._url, self._credentials = for_realtime(feed, settings, driver.site.folder)
        self._headers = {"Accept": "application/x-protobuf, */*", "Accept-Encoding": "gzip"}
        if token := self._credentials.secret:
            self._headers[settings.header or "Authorization"] = (
                token if settings.header else f"Bearer {token}"
            )

    def fetch(self) -> bytes:
        """Raises InputError."""
        deadline = time.monotonic() + _MAX_DOWNLOAD_TIME
        content = bytearray()
        try:
            with send_request("GET", self._url, self._headers, self._credentials, timeout=_TIMEOUT) as reply:
                if reply.status_code != httpx.codes.OK:
                    hint = ": give the address that it leads to" * reply.is_redirect
                    raise InputError(f"the server answers {reply.status_code}{hint}")
                for chunk in reply.iter_bytes():
                    content += chunk
                    if len(content) > MAX_MESSAGE_BYTES:
                        raise InputError(f"the message is over {MAX_MESSAGE_BYTES >> 20} MiB")
                    if time.monotonic() > deadline:
                        raise InputError(f"the message takes over {_MAX_DOWNLOAD_TIME:g} s to arrive")
        except httpx.HTTPError as error:
            raise InputError(f"it cannot be reached: {root_cause(error)}") from None
        return bytes(content)


class TimetableFollower:
    """One feed, on a thread of its own, since a national timetable takes a minute to read.

    It submits only what has changed, so an entry that an operator has moved stays so until the feed moves it.
    """

    def __init__(self, feed: GtfsFeed, driver: Driver, workers: Workers) -> None:
        self._feed = feed
        self._driver = driver
        self._workers = workers
        self._link = LinkMonitor(f"gtfs {feed.id}")
        self._client = RealtimeClient(feed, feed.realtime, driver) if feed.realtime else None
        self._version: object = None  # of the files that were last tried
        self._timetable: SiteTimetable | None = None
        self._is_outdated = False  # its files have changed, and cannot be read
        self._planned: dict[str, Call] = {}
        self._planned_at = -NEVER
        self._live: dict[str, Call | None] = {}
        self._live_at = -NEVER  # when the message that was last used was made
        self._fetch_due = 0.0
        self._submitted: dict[str, ScheduleEntry] | None = None

    def running(self) -> AbstractContextManager[None]:
        return self._workers.repeating(self._link.health.name, self._step)

    def health(self) -> list[LinkHealth]:
        return [self._link.health, *([self._client.link.health] if self._client else [])]

    def _step(self) -> float:
        before = self._planned, self._live
        self._read_if_changed()
        if self._timetable is None:
            return POLL_INTERVAL
        if abs(self._driver.clock() - self._planned_at) > HOUR:
            self._plan(self._timetable)
        if self._client and time.monotonic() >= self._fetch_due:
            self._fetch_due = time.monotonic() + self._client.settings.every
            self._follow(self._client, self._timetable)
        if self._submitted is None or before != (self._planned, self._live):
            self._submit(self._timetable)
        return min(POLL_INTERVAL, self._fetch_due - time.monotonic()) if self._client else POLL_INTERVAL

    def _read_if_changed(self) -> None:
        path = self._driver.site.folder / self._feed.timetable
        try:
            files = sorted(path.glob("*.txt")) if path.is_dir() else [path]
            version = [(file.stat().st_mtime_ns, file.stat().st_size) for file in files]
        except OSError:
            version = []
        if version == self._version:
            return
        self._version = version
        try:
            self._timetable = SiteTimetable(self._driver.site, self._feed)
        except InputError as error:
            self._is_outdated = True
            self._link.mark_down(f"the timetable stays as it was: {error}")
            return
        self._is_outdated = False
        self._planned_at = -NEVER
        if rejections := self._timetable.timetable.rejections:
            log.warning("Left out %d of the timetable's rows: %s", len(rejections), rejections[0])
            self._driver.inbox.put(*rejections)

    def _plan(self, timetable: SiteTimetable) -> None:
        self._planned_at = self._driver.clock()
        calls, rejections = timetable.calls(self._planned_at)
        self._planned = {call.id: call for call in calls}
        if remark := next((one for one in rejections if not one.rows), None):
            self._link.mark_down(remark.cause)
        elif not self._is_outdated:
            self._link.mark_up()

    def _follow(self, client: RealtimeClient, timetable: SiteTimetable) -> None:
        stale_after = microseconds(client.settings.stale_after)
        try:
            live = read_trip_updates(client.fetch(), timetable.timetable, self._driver.clock())
            now = self._driver.clock()
            _check_age(live, now, stale_after)
        except InputError as error:
            now = self._driver.clock()
            is_stale = now - self._live_at > stale_after
            if is_stale:
                self._live = self._settled(now)
            client.link.mark_down(f"{error}; {'the timetable' if is_stale else 'its last message'} is used")
            return
        if (made := min(live.made or now, now)) >= self._live_at:  # a second server may lag behind the first
            self._live_at = made
            self._live = self._settled(now) | live.calls
        if live.unmatched > live.matched:
            client.link.mark_down("most of its trips here are not in the timetable: download a newer one")
        else:
            client.link.mark_up()

    def _settled(self, now: int) -> dict[str, Call | None]:
        """What was told of the calls that are past. Feeds drop those, and they must not come back."""
        return {
            name: call
            for name, call in self._live.items()
            if (timed := call or self._planned.get(name)) and now - 2 * DAY < timed.arrival <= now
        }

    def _submit(self, timetable: SiteTimetable) -> None:
        calls = filter(None, (self._planned | self._live).values())
        entries = {entry.id: entry for entry in timetable.entries(calls)}
        before = self._submitted
        if before is None:
            schedule = self._driver.latest().situation.schedule
            before = {one.id: one for one in schedule if one.id.startswith(entry_prefix(self._feed))}
        # Older entries are no longer planned, and the engine drops them in its own time.
        recent = self._planned_at - DAY // 2
        action = Schedule(
            received=self._driver.clock(),
            by=self._link.health.name,
            entries=tuple(entry for name, entry in entries.items() if entry != before.get(name)),
            cancel=tuple(
                name for name, entry in before.items() if name not in entries and entry.end > recent
            ),
        )
        if action.entries or action.cancel:
            self._driver.inbox.put(action)
        self._submitted = entries


def cancel_other_feeds(driver: Driver, feeds: Sequence[GtfsFeed]) -> None:
    """Take the entries of feeds that the site file no longer lists out of the schedule."""
    listed = tuple(map(entry_prefix, feeds))
    names = (entry.id for entry in driver.latest().situation.schedule)
    if gone := tuple(name for name in names if name.startswith(ENTRY_PREFIX) and not name.startswith(listed)):
        driver.inbox.put(Schedule(received=driver.clock(), by="the site file", cancel=gone))


def _check_age(live: LiveCalls, now: int, stale_after: int) -> None:
    if live.made is not None and abs(now - live.made) > stale_after:
        way = "old" if live.made < now else "ahead of this machine's clock"
        raise InputError(f"its message is over {stale_after / SECOND:g} s {way}")
