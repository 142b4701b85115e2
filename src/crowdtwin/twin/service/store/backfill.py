"""Fit the usage in files of past counts to what a state has already.

Nobody is counted twice, however the files overlap each other or the live twin. In each slot:

- A zone takes the files' count if they know more of the slot than the state does.
- A door takes the files' crossings if they watch it for at least as long, and unless the state has counted
  more people in those slots of that day. So an export fills an outage, and a gap in it erases nothing.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from crowdtwin.base.records import to_json
from crowdtwin.twin.estimation.usage.log import CountLog
from crowdtwin.twin.estimation.usage.table import (
    BOOKING,
    ENTERED,
    KNOWN,
    QUARTER_SECONDS,
    UNTIMED,
    WATCHED,
    UsageTable,
    merged,
    tables_of,
)
from crowdtwin.twin.service.store.usage import UsageLog, UsageReader, UsageRow, dated_writes, deletion
from crowdtwin.twin.service.store.writer import Priority, Write
from crowdtwin.twin.state.situation import ScheduleEntry

_TOLERANCE = 0.01  # s or people, for rounding; chosen


class UsageBackfill:
    """Collects what an engine makes of the files alone.

    Args:
        usage: the state's.
        overrules: the files know better who was there, also where the state knew as much.
    """

    def __init__(self, usage: UsageLog, *, overrules: bool) -> None:
        self._overrules = overrules
        self._usage = usage
        self._ids = to_json(usage.columns.ids)
        self._rows: dict[int, list[UsageRow]] = defaultdict(list)  # by day; packed, as there may be years
        self._dated: set[ScheduleEntry] = set()

    def add(self, log: CountLog) -> None:
        self._dated.update(log.dated)
        for table in tables_of(log, self._usage.columns):
            self._rows[table.day].append(UsageRow.of(table, self._ids))

    def writes(self) -> list[Write]:
        """What to store with the memory. It takes up what the usage log has not saved yet."""
        writes = dated_writes(self._dated, Priority.HIGH)
        with self._usage.reading() as reader:
            for day, rows in self._rows.items():
                writes += self._of_day(reader, day, rows)
        return writes

    def _of_day(self, reader: UsageReader, day: int, rows: list[UsageRow]) -> Iterator[Write]:
        stored = reader.rows(day)
        unsaved = self._usage.withdraw(day)
        if stored or unsaved:
            past = merged([row.table() for row in rows])
            kept = [*map(reader.fitted, stored.values()), *unsaved]
            table = merged([*kept, UsageTable.empty(past.start, past.end, reader.columns)])
            self._overlay(table.between(past.start, past.end), past)
            rows = [UsageRow.of(table, self._ids)]
            rows += filter(None, (_of_removed_places(reader, row) for row in stored.values()))
        yield from (write for row in rows for write in row.writes(Priority.HIGH))
        yield from (deletion(number, Priority.HIGH) for number in stored)

    def _overlay(self, kept: UsageTable, past: UsageTable) -> None:
        gain = past.counts[KNOWN] - kept.counts[KNOWN]
        knows_more = (past.counts[KNOWN] > 0) & (gain > (-_TOLERANCE if self._overrules else _TOLERANCE))
        kept.counts[:BOOKING, knows_more] = past.counts[:BOOKING, knows_more]
        np.maximum(kept.counts[BOOKING], past.counts[BOOKING], out=kept.counts[BOOKING])
        here, there = (table.places[WATCHED].clip(max=QUARTER_SECONDS) for table in (kept, past))
        covers = past.places.any(axis=0) & (there > here - _TOLERANCE)
        surplus = ((past.places - kept.places)[ENTERED:UNTIMED] * covers).sum(axis=(0, 1))
        taken = (covers & (surplus > -_TOLERANCE)) | ~kept.places.any(axis=0)
        kept.places[:, taken] = past.places[:, taken]


def _of_removed_places(reader: UsageReader, row: UsageRow) -> UsageRow | None:
    """What a row has of zones and doors that the site no longer has."""
    counts, places = reader.present_columns(row.ids)
    if (counts >= 0).all() and (places >= 0).all():
        return None
    table = row.table()
    table.counts[..., counts >= 0] = 0
    table.places[..., places >= 0] = 0
    return UsageRow.of(table, row.ids, is_exported=True)
