"""A site's store: its database, journal, histories and spools, under one lock."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crowdtwin.twin.service.store.database import Database, StateError
from crowdtwin.twin.service.store.folder import StateFolder
from crowdtwin.twin.service.store.incidents import IncidentLog
from crowdtwin.twin.service.store.journal import ALERTS, InputJournal
from crowdtwin.twin.service.store.occupancy import OccupancyLog
from crowdtwin.twin.service.store.operations import ActionLog, RoutedAlerts
from crowdtwin.twin.service.store.recovery import recover
from crowdtwin.twin.service.store.spool import Spool
from crowdtwin.twin.service.store.upgrade import upgraded
from crowdtwin.twin.service.store.usage import UsageLog
from crowdtwin.twin.service.store.writer import DatabaseWriter, NotDurableError, Priority, Write
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory

_SAVE_TIMEOUT = 120.0  # s; chosen


class Store:
    """Nothing is opened before `opened` is entered."""

    def __init__(self, state: Path, site: Site) -> None:
        self._site = site
        self.folder = StateFolder(state, site.name)
        self.database = Database(self.folder.path)
        self.writer = DatabaseWriter(self.database)
        self.journal = InputJournal(self.writer)
        self.incidents = IncidentLog(self.database, self.writer)
        self.occupancy = OccupancyLog(self.database, self.writer, site.zone_ids)
        self.usage = UsageLog(self.database, self.writer, site)
        self.actions = ActionLog(self.database, self.writer)
        self.routed = RoutedAlerts(self.writer)
        self._spools: list[Spool] = []

    def spool(self, name: str, *, priority: Priority = Priority.HIGH, linger: float = 0.0) -> Spool:
        """Ask for each before `opened`."""
        self._spools.append(Spool(name, self.writer, priority=priority, linger=linger))
        return self._spools[-1]

    @contextmanager
    def opened(self, workers: Workers) -> Iterator[Memory]:
        """Yields the memory to start from. Raises StateInUseError, or StateError."""
        with self.folder:
            self.database.prepare()
            try:
                with upgraded(self.database, self._site) as connection:
                    memory = recover(self._site, *self.journal.load(connection), self.usage.add)
                    self.routed.load(connection)
                    for spool in self._spools:
                        spool.load(connection)
            except (ValueError, sqlite3.DatabaseError) as error:
                raise self.database.damaged(error) from error
            with self.writer.running(workers):
                yield memory

    def save(self, memory: Memory, *also: Write) -> None:
        """Replace the memory that `opened` gave, in one transaction with `also`. Raises StateError."""
        with self.usage.saving(Priority.HIGH) as counted, self.writer.transaction():
            self.journal.checkpoint(memory, self.journal.last, Priority.HIGH, also=counted)
            self.journal.save_alerts(memory.section(ALERTS))
            for write in also:
                self.writer.write(write)
        try:
            self.writer.await_durable(self.writer.ticket, _SAVE_TIMEOUT)
        except NotDurableError:
            raise StateError(self.writer.health().problem or "the disk is too slow") from None

    def drop_unused_spools(self) -> None:
        """Those of outputs that the site no longer has. Sent months later, an alert would mislead."""
        names = tuple(spool.name for spool in self._spools)
        delete = f"DELETE FROM spool WHERE output NOT IN ({', '.join('?' * len(names))})"
        self.writer.write(Write(delete, names))
