"""The files of `serve --record`, as the steps that the live engine went through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.memory_tables import TableSource, paths_among
from crowdtwin.ingest.observations import Observation, Rejection, rows_in
from crowdtwin.ingest.recordings.journal import Journal, is_journal
from crowdtwin.ingest.recordings.packing import TagRegistry, unpack
from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.twin.engine.actions import check_action
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.migrations.upgrade import FORMAT_VERSION, upgrade_input
from crowdtwin.twin.state.recording import RecordedBatch, RecordingHeader
from crowdtwin.twin.state.situation import Action
from crowdtwin.twin.studies.replay.inputs import round_interval


@dataclass(frozen=True)
class Restart:
    """The twin ran until `stopped`, if it had run, and began again at `time`."""

    stopped: int | None
    time: int
    memory: Memory


@dataclass(frozen=True)
class InputBatch:
    """Inputs that were submitted when all up to and including `after` was done."""

    after: int
    items: list[Observation | Action]


@dataclass(frozen=True)
class _File:
    journal: Journal
    start: int


class ServiceRecordings:
    """Raises InputError for files that are no recordings, or that overlap."""

    def __init__(self, files: Sequence[TableSource], site: Site) -> None:
        if others := [path for path in files if not (isinstance(path, Path) and is_journal(path))]:
            raise InputError(f"{others[0]} is no recording of `serve`, and those replay only on their own")
        paths = {path.resolve(): path for path in paths_among(files)}.values()
        journals = [Journal.open(path, max_version=FORMAT_VERSION) for path in paths]
        self._files = sorted((_File(each, _opening(each).time) for each in journals), key=lambda f: f.start)
        for earlier, later in pairwise(self._files):
            # An input may be stamped a moment after the engine's time at which the next file opens.
            if later.start < earlier.journal.until and _opening(later.journal).follows != earlier.start:
                raise InputError(f"{earlier.journal.path} and {later.journal.path} overlap in time: give one")
        self._site = site
        self._kinds = TagRegistry[Observation | Action](Observation, Action)
        self.first = self._files[0].start
        self.last = self._files[-1].journal.until
        self.time_form = TimeForm(site.timezone)
        self.rows = 0  # rows so far

    def __iter__(self) -> Iterator[Restart | InputBatch | Rejection]:
        before = None
        for file in self._files:
            journal = file.journal
            opening = _opening(file.journal)
            try:
                if before is None or before.journal.lost or opening.follows != before.start:
                    stopped = before.journal.until if before else None
                    yield Restart(stopped, opening.time, Memory.from_stored(opening.memory, journal.version))
                for block in islice(journal, 1, None):
                    for batch in unpack(block, list[RecordedBatch]):
                        yield from self._steps(journal, batch)
            except ValueError as error:
                raise InputError(f"{journal.path} is damaged: {error}") from error
            if journal.lost:
                cause = f"its last {journal.lost:,} bytes are cut short or damaged"
                place = f"after {self.time_form(journal.until)}"
                yield Rejection(source=journal.path.name, place=place, cause=cause)
            before = file

    def share_before(self, time: int) -> float:
        return (time - self.first) / max(self.last - self.first, 1)

    def round_interval(self, since: int) -> float:
        spans = (max(file.journal.until - max(file.start, since), 0) for file in self._files)
        return round_interval(sum(spans) / SECOND)

    def _steps(self, journal: Journal, batch: RecordedBatch) -> Iterator[InputBatch | Rejection]:
        items = []
        for name, fields in batch.items:
            try:
                item = self._kinds.build(name, upgrade_input(name, fields, journal.version))
                if isinstance(item, Action):
                    check_action(self._site, item)  # the site may have changed since
                items.append(item)
                self.rows += rows_in(item)
            except ValueError as error:
                place = f"{quoted(name)} at {self.time_form(batch.now)}"
                yield Rejection(source=journal.path.name, place=place, cause=str(error))
        if items:
            yield InputBatch(max(batch.now, min(item.received for item in items) - 1), items)


def _opening(journal: Journal) -> RecordingHeader:
    try:
        return unpack(next(iter(journal)), RecordingHeader)
    except ValueError as error:
        raise InputError(f"{journal.path} is damaged: {error}") from error
