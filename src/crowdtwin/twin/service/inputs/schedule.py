"""Watch the site's schedule file, and submit its changes to the engine."""

import logging

from crowdtwin.base.records import packed, unpacked
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import DAY, NEVER
from crowdtwin.twin.engine.schedule_file import load_schedule_file
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.situation import ScheduleEntry

log = logging.getLogger(__name__)

POLL_INTERVAL = 5.0  # s; chosen
_SECTION = "schedule-file"


class ScheduleFile:
    """Submits only what has changed in the file, so entries that were moved live stay moved."""

    def __init__(self, driver: Driver, memory: Memory) -> None:
        self._driver = driver
        stored = memory.section(_SECTION).get("entries")
        self._entries = () if stored is None else unpacked(stored, tuple[ScheduleEntry, ...])
        self._version: object = None
        self._loaded_at = -NEVER

    def load(self) -> None:
        """Raises InputError for a file that cannot be read."""
        self._version = self._present_version()
        self._loaded_at = self._driver.clock()
        loaded = load_schedule_file(self._driver.site, self._loaded_at)
        if loaded.rejections:
            log.warning(
                "Left out %d of the schedule's entries: %s",
                sum(one.rows for one in loaded.rejections),
                loaded.rejections[0],
            )
        for rejection in loaded.rejections:
            self._driver.inbox.put(rejection)
        self._driver.inbox.put(loaded.action(self._entries))
        self._entries = loaded.entries

    def step(self) -> float:
        """Load it again when it is saved, and daily because only the weeks ahead are loaded."""
        if self._present_version() != self._version or self._driver.clock() > self._loaded_at + DAY:
            try:
                self.load()
            except (InputError, OSError) as error:
                log.error("The schedule stays as it was: %s", error)
        return POLL_INTERVAL

    def state_dict(self) -> Memory:
        return Memory({_SECTION: {"entries": packed(self._entries)}})

    def _present_version(self) -> tuple[int, int] | None:
        site = self._driver.site
        try:
            status = (site.folder / site.settings.schedule).stat() if site.settings.schedule else None
        except OSError:
            return None
        return status and (status.st_mtime_ns, status.st_size)
