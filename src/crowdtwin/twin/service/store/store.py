"""One site's state, as its one writer sees it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crowdtwin.twin.service.store.database import Database, StateError
from crowdtwin.twin.service.store.folder import StateFolder
from crowdtwin.twin.service.store.incidents import IncidentLog
from crowdtwin.twin.service.store.journal import ALERTS, Journal
from crowdtwin.twin.service.store.occupancy import OccupancyLog
from crowdtwin.twin.service.store.recovery import recovered
from crowdtwin.twin.service.store.scribe import NotKeptError, Rank, Scribe, Write
from crowdtwin.twin.service.store.spool import Spool
from crowdtwin.twin.service.store.upgrade import upgraded
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory

_SAVE_PATIENCE = 120.0  # s


class Store:
    """Making one opens nothing."""

    def __init__(self, state: Path, site: Site) -> None:
        self._site, self.folder = site, StateFolder(state, site.name)
        self.database = Database(self.folder.path)
        self.scribe = Scribe(self.database)
        self.journal = Journal(self.scribe)
        self.incidents = IncidentLog(self.database, self.scribe)
        self.occupancy = OccupancyLog(self.database, self.scribe, site.zone_ids)
        self._spools: list[Spool] = []

    def spool(self, name: str, *, rank: Rank = Rank.VITAL, linger: float = 0.0) -> Spool:
        """Ask for each before `opened`."""
        self._spools.append(Spool(name, self.scribe, rank=rank, linger=linger))
        return self._spools[-1]

    @contextmanager
    def opened(self, workers: Workers) -> Iterator[Memory]:
        """Yields the memory to start from. Raises StateInUseError, or StateError."""
        with self.folder:
            self.database.prepare()
            try:
                with upgraded(self.database) as connection:
                    memory = recovered(self._site, *self.journal.load(connection))
                    for spool in self._spools:
                        spool.load(connection)
            except (ValueError, sqlite3.DatabaseError) as error:
                raise self.database.damaged(error) from error
            with self.scribe.running(workers):
                yield memory

    def save(self, memory: Memory, *also: Write) -> None:
        """Replace the memory that `opened` gave, in one transaction with `also`. Raises StateError."""
        with self.scribe.together():
            self.journal.checkpoint(memory, self.journal.last, Rank.VITAL)
            self.journal.save_alerts(memory.section(ALERTS))
            for write in also:
                self.scribe.write(write)
        try:
            self.scribe.await_kept(self.scribe.ticket, _SAVE_PATIENCE)
        except NotKeptError:
            raise StateError(self.scribe.health().problem or "the disk is too slow") from None

    def drop_idle_spools(self) -> None:
        """Those of outputs that the site no longer has. Sent months later, an alert would mislead."""
        names = tuple(spool.name for spool in self._spools)
        delete = f"DELETE FROM spool WHERE output NOT IN ({', '.join('?' * len(names))})"
        self.scribe.write(Write(delete, names))
