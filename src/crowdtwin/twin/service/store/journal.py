"""The last checkpoint of the twin's memory, and the counts and actions that have come since."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crowdtwin.base.records import stored
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.observations import DeviceReport, DoorCounts, Observation, ZoneLevels
from crowdtwin.ingest.recordings.packing import Tagged, TagRegistry, tagged
from crowdtwin.twin.service.store.database import from_blob, to_blob
from crowdtwin.twin.service.store.receipts import Receipt
from crowdtwin.twin.service.store.writer import DatabaseWriter, Priority, Write
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.situation import Action

ALERTS = "alerts"  # the section of the memory that is stored with each alert event, not with a checkpoint

Journaled = DoorCounts | ZoneLevels | DeviceReport | Action  # never a track

_SAVE = "REPLACE INTO memory VALUES (?, ?)"


@stored(items="items", receipt="receipt", ends_session="ends_session")
@dataclass(frozen=True, kw_only=True)
class JournalEntry:
    """All that one message has changed."""

    items: Sequence[Tagged] = ()
    receipt: Receipt | None = None
    ends_session: bool = False

    @classmethod
    def of(cls, items: Sequence[Journaled], receipt: Receipt | None = None) -> "JournalEntry":
        return cls(items=[*map(tagged, items)], receipt=receipt)

    @property
    def inputs(self) -> list[Observation | Action]:
        kinds = TagRegistry[Observation | Action](Observation, Action)
        return [kinds.build(name, fields) for name, fields in self.items]


class InputJournal:
    """A write-ahead log of counts and actions, which each checkpoint truncates."""

    def __init__(self, writer: DatabaseWriter) -> None:
        self._writer = writer
        self.last = 0  # the number of the latest entry
        self.unsaved = 0  # inputs since the last checkpoint was begun

    def load(self, connection: sqlite3.Connection) -> tuple[Memory, list[JournalEntry]]:
        """Raises ValueError."""
        rows = connection.execute("SELECT section, arrays FROM memory")
        memory = Memory.from_stored({section: from_blob(arrays, dict[str, Any]) for section, arrays in rows})
        entries = []
        for self.last, entry in connection.execute("SELECT number, entry FROM journal ORDER BY number"):
            entries.append(from_blob(entry, JournalEntry))
        return memory, entries

    def add(self, entry: JournalEntry) -> int:
        """Returns its ticket. Callers take turns."""
        self.last = self.last + 1
        self.unsaved = self.unsaved + max(len(entry.items), 1)
        return self._writer.write(Write("INSERT INTO journal VALUES (?, ?)", (self.last, to_blob(entry))))

    def save_alerts(self, state: StateDict) -> int:
        return self.save_section(ALERTS, state)

    def save_section(self, name: str, state: StateDict) -> int:
        """Store one section of the memory now, without waiting for a checkpoint. Returns its ticket."""
        return self._writer.write(Write(_SAVE, (name, to_blob(state))), key=name)

    def checkpoint(
        self,
        memory: Memory,
        last: int,
        priority: Priority = Priority.CHECKPOINT,
        *,
        also: Sequence[Write] = (),
    ) -> int:
        """Store a memory that holds the entries up to number `last`, and no others. Returns its bytes.

        `also` is whatever else must be stored exactly when those entries are deleted.
        """
        blobs = {name: to_blob(arrays) for name, arrays in memory.sections.items() if name != ALERTS}
        with self._writer.transaction():
            for row in blobs.items():
                self._writer.write(Write(_SAVE, row, priority))
            self._writer.write(Write("DELETE FROM journal WHERE number <= ?", (last,), priority))
            for write in also:
                self._writer.write(write)
        return sum(map(len, blobs.values()))
