"""The stored usage as points: each quarter hour's crossings, and its mean, peak and time over capacity.

A point replaces any earlier one of its place and time. So a quarter hour is sent whole whenever it has
changed, be it by a late count or by `learn`, and sending it again does no harm.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from crowdtwin.ingest.times import DAY
from crowdtwin.twin.estimation.usage.table import BOOKING, QUARTER, QUARTER_SECONDS, UNTIMED, UsageTable
from crowdtwin.twin.service.influx.points import NANOSECONDS, series_key
from crowdtwin.twin.service.store.usage import UsageReader

_series_key = lru_cache(2**15)(series_key)


def changed_lines(reader: UsageReader, site: str) -> tuple[list[str], list[int]]:
    """The points that have changed since the last checkpoint, and on the latest day not yet exported.

    Returns:
        The lines, and the numbers of the stored rows that they cover.
    """
    rows = reader.unexported()
    by_day: dict[int, tuple[int, int]] = {}
    for start, end in (*rows.values(), *((table.start, table.end) for table in reader.unsaved)):
        first, last = by_day.get(start // DAY, (start, end))
        by_day[start // DAY] = min(first, start), max(last, end)
    tables = (table for span in by_day.values() for table in reader.tables(*span))
    return [line for table in tables for line in _lines(table, reader, site)], list(rows)


def _lines(table: UsageTable, reader: UsageReader, site: str) -> Iterator[str]:
    ids = reader.columns.ids
    times = range(table.start * NANOSECONDS, table.end * NANOSECONDS, QUARTER * NANOSECONDS)
    counts = table.counts[:BOOKING, :, : len(ids.zones)]
    slots, zones = np.nonzero(counts[0])
    cells = zip(slots.tolist(), zones.tolist(), *counts[:, slots, zones].tolist(), strict=True)
    for slot, zone, known, people, over, peak in cells:
        share = known / QUARTER_SECONDS
        fields = f"mean={people / known:.2f},peak={peak:.2f},seconds_over={over:.1f},known={share:.3f}"
        yield f"{_series_key('usage', site=site, zone=ids.zones[zone])} {fields} {times[slot]}"
    slots, places = np.nonzero(table.places.any(axis=0))
    cells = zip(slots.tolist(), places.tolist(), *table.places[:UNTIMED, slots, places].tolist(), strict=True)
    for slot, place, watched, entered, left in cells:
        fields = f"entered={entered:.3f},left={left:.3f},known={min(watched / QUARTER_SECONDS, 1):.3f}"
        yield f"{_series_key('crossings', site=site, place=ids.places[place])} {fields} {times[slot]}"
