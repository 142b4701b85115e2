"""Record the engine's input for replay, and delete recordings that have expired."""

import copy
import errno
import logging
import os
import queue
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, time, timedelta
from pathlib import Path

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Observation
from crowdtwin.ingest.recordings.journal import JournalWriter, is_journal
from crowdtwin.ingest.recordings.packing import pack, tagged
from crowdtwin.ingest.times import DAY, MINUTE, NEVER, from_datetime, to_datetime
from crowdtwin.twin.engine.engine import Engine, Input
from crowdtwin.twin.service.links.health import LinkHealth, LinkMonitor
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.migrations.upgrade import FORMAT_VERSION
from crowdtwin.twin.state.recording import SUFFIX, RecordedBatch, RecordingHeader
from crowdtwin.twin.state.situation import Action

log = logging.getLogger(__name__)

_STAMP = "%Y-%m-%dT%H%M%S.%f"

# Chosen values.
KEPT_DAYS = 7
WRITE_INTERVAL = 1.0  # s
RETRY_AFTER = MINUTE
MAX_WAITING = 256 * 2**20  # bytes
MIN_FREE_BYTES = 256 * 2**20  # bytes of the disk, left for the twin's memory and the rest of the system
_QUIET_BLOCKS = MINUTE  # between blocks while nothing comes, which show that the twin was running
_EXPIRY_INTERVAL = MINUTE
_BYTES_PER_ITEM = 1000  # beside its arrays


def recording_name(site: Site, began: int) -> str:
    return f"{site.name}-{to_datetime(began, site.timezone):{_STAMP}}{SUFFIX}"


def expire(folder: Path, site: Site, *, before: int) -> None:
    """Delete the site's recordings that began before a time. One that has been renamed is kept."""
    for path, began in _recordings(folder, site):
        if began < before and is_journal(path):
            try:
                path.unlink()
                log.info("The recording %s has expired, and is deleted", path.name)
            except OSError as error:
                log.error("The recording %s has expired, but cannot be deleted: %s", path, error.strerror)


def _recordings(folder: Path, site: Site) -> Iterator[tuple[Path, int]]:
    for path in folder.glob(f"*{SUFFIX}"):
        if path.name.startswith(f"{site.name}-"):
            with suppress(ValueError):
                stamp = path.name[len(site.name) + 1 : -len(SUFFIX)]
                yield path, from_datetime(datetime.strptime(stamp, _STAMP).replace(tzinfo=site.timezone))


class Recorder:
    """Writes a file a day, each with the memory that it starts from.

    `take` runs on the engine's thread and only queues. A file never has a hole: after any loss it
    ends, and a later one starts from the memory of that moment.
    """

    def __init__(self, folder: Path, site: Site, days: int = KEPT_DAYS) -> None:
        """No track is kept for longer than `days`. Raises InputError."""
        if days < 1:
            raise InputError(f"recordings cannot be kept for {days} days: give 1 or more")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder} cannot hold recordings: {error.strerror}") from error
        if not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{folder} cannot hold recordings: it cannot be written to")
        self._folder = folder
        self._site = site
        self._link = LinkMonitor("recording")
        self._kept_for = days * DAY
        self._queue: queue.SimpleQueue[RecordingHeader | tuple[RecordedBatch, int]] = queue.SimpleQueue()
        # The engine's thread sets these,
        self._first_memory: Memory | None = None
        self._opened: int | None = None  # when the present file began; None while there is none
        self._next_opening = -NEVER
        self._bytes_queued = 0
        self._skipped = 0
        # and the writing thread these.
        self._file: JournalWriter | None = None
        self._next_expiry = -NEVER
        self._writing: int | None = None
        self._failed: int | None = -NEVER  # when the latest file that failed began
        self._written_until = -NEVER
        self._reached = -NEVER
        self._bytes_done = 0
        self._lost = 0

    def take(self, engine: Engine, items: Sequence[Input]) -> None:
        """Call this before the items are submitted, and also when there are none."""
        now = engine.now
        kept = [item for item in items if isinstance(item, Observation | Action)]
        is_behind = self._bytes_queued - self._bytes_done > MAX_WAITING
        if self._opened is not None and (is_behind or self._failed == self._opened):
            self._opened = None
            self._next_opening = now + RETRY_AFTER
        if now >= self._next_opening and not is_behind:
            self._open(engine)
        if self._opened is None:
            self._skipped += len(kept)
            return
        size = sum(map(_size_of, kept))
        self._bytes_queued += size
        self._queue.put((RecordedBatch(now, [*map(tagged, kept)]), size))

    @contextmanager
    def running(self, workers: Workers, memory: Memory) -> Iterator[None]:
        """Enter this before the engine is made from `memory`, and leave it after the engine has stopped."""
        self._first_memory = copy.deepcopy(memory)
        try:
            with workers.repeating("recording", self.write):
                yield
        finally:
            self.write(is_last=True)
            self._close()

    def write(self, *, is_last: bool = False) -> float:
        """Put what has been queued on the disk. Returns the seconds until the next call."""
        batches: list[RecordedBatch] = []
        for _ in range(self._queue.qsize()):
            match self._queue.get():
                case RecordingHeader() as opening:
                    self._append(batches, opening.time if opening.follows is not None else self._reached)
                    self._begin(opening)
                    batches = []
                case batch, size:
                    batches += [batch] if batch.items else []
                    self._reached = batch.now
                    self._bytes_done = self._bytes_done + size
        if batches or is_last or self._reached >= self._written_until + _QUIET_BLOCKS:
            self._append(batches, self._reached)
        if self._writing is not None and self._reached >= self._next_expiry:
            self._next_expiry = self._reached + _EXPIRY_INTERVAL
            # The open file stays, also on a day that a change of the clocks makes longer.
            expire(self._folder, self._site, before=min(self._reached - self._kept_for, self._writing))
        return WRITE_INTERVAL

    def health(self) -> LinkHealth:
        health = replace(self._link.health, dropped=self._skipped + self._lost)
        if health.up and self._opened is None:
            return replace(health, up=False, problem="the disk is too slow, so recording has paused")
        return health

    def _open(self, engine: Engine) -> None:
        memory = self._first_memory or engine.memory()
        self._first_memory = None
        sections = {name: dict(arrays) for name, arrays in memory.sections.items()}
        self._queue.put(
            RecordingHeader(site=self._site.name, time=engine.now, follows=self._opened, memory=sections)
        )
        today = to_datetime(engine.now, self._site.timezone).date()
        midnight = datetime.combine(today + timedelta(days=1), time(), self._site.timezone)
        self._opened = engine.now
        self._next_opening = from_datetime(midnight)

    def _begin(self, opening: RecordingHeader) -> None:
        is_whole = self._file is not None
        self._close()
        self._writing = opening.time
        with self._guarded():
            self._check_room()
            first = pack(opening if is_whole else replace(opening, follows=None))
            path = self._folder / recording_name(self._site, opening.time)
            self._file = JournalWriter(path, first, opening.time, version=FORMAT_VERSION)
            self._link.mark_up()

    def _append(self, batches: list[RecordedBatch], until: int) -> None:
        items = [item for batch in batches for _, item in batch.items]
        self._written_until = max([until, *(item.received for item in items)])
        if self._file:
            with self._guarded():
                self._check_room()
                self._file.append(pack(batches), self._written_until)
        self._lost += 0 if self._file else len(items)

    def _check_room(self) -> None:
        if shutil.disk_usage(self._folder).free < MIN_FREE_BYTES:
            raise OSError(errno.ENOSPC, f"under {MIN_FREE_BYTES // 2**20} MiB of the disk is free")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (OSError, OverflowError, UnicodeError) as error:  # the last two for what cannot be packed
            self._link.mark_down(
                f"paused, as {self._folder} cannot take it: {getattr(error, 'strerror', error)}"
            )
            self._close()
            self._failed = self._writing

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


def _size_of(item: Observation | Action) -> int:
    return _BYTES_PER_ITEM + sum(getattr(value, "nbytes", 0) for value in vars(item).values())
