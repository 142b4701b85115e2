"""Door counts to increments. The lines of one door watch different people, so their counts add up."""

import logging
from collections.abc import Sequence

import numpy as np

from crowdtwin.base.arrays import Indices, Records
from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.observations import DoorCounts
from crowdtwin.ingest.sources.readings import Crossings, Stream
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.sensors.clocks import COUNT_LIMITS
from crowdtwin.twin.sensors.counter_line import HELD, IMPOSSIBLE, NO_SENSOR, SOUND, LineIncrement, take_rows
from crowdtwin.twin.sensors.dating import date_increments
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.sensors.line_table import MAX_LINES, LineTable
from crowdtwin.twin.sensors.repeats import NO_SEQUENCE, ReceivedRow
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import CountIncrement, IncrementRow, Increments, Redating
from crowdtwin.twin.state.tables import new_table

log = logging.getLogger(__name__)

_MAX_PROVISIONAL = 256  # increments of a line; chosen
_SEQUENCES = 2**63  # numbers are kept modulo this

_CAUSES = {
    IMPOSSIBLE: "it counts more people than the door can have passed, or its total has jumped: "
    "check the counter",
    HELD: "it counts far more people than ever before: they are added if the next report confirms a crowd",
}
_NO_ROOM = f"a site takes {MAX_LINES:,} counting lines"


class CountProcessor:
    """Turns a message's door counts into increments, and reports them to the health monitor."""

    def __init__(self, site: Site, health: HealthMonitor, table: LineTable) -> None:
        self._health = health
        self._table = table
        self._door_ids = tuple(door.id for door in site.doors)
        self._removals = health.sensors.removals

    def take_counts(
        self, outcome: MessageOutcome, counts: Sequence[DoorCounts]
    ) -> list[Increments | Redating]:
        """Plain rows, which are either all running totals or none."""
        doors = [door for one in counts for door in one.doors.tolist()]
        rows = new_table(ReceivedRow, len(doors))
        first = 0
        for one in counts:
            own = rows[first : first + len(one.doors)]
            own["time"] = one.time
            own["entered"] = one.entered
            own["left"] = one.left
            if one.start is not None:
                own["start"] = one.start
            if one.sequence is not None:
                own["sequence"] = one.sequence % _SEQUENCES
            first += len(own)
        rows["line"] = lines = self._table.find(outcome.source, "", doors)
        distinct = set(lines)
        if -1 in distinct:
            for row in np.flatnonzero(rows["line"] < 0).tolist():
                outcome.reject(f"door {quoted(doors[row])}", _NO_ROOM)
            rows = rows[rows["line"] >= 0]
        if len(distinct) < len(lines):
            _, firsts, which = np.unique(rows["line"], return_index=True, return_inverse=True)
            rows = rows[np.lexsort((rows["time"], firsts[which]))]
        are_totals = bool(counts[0].running_total)
        added, faults, notable = self._new_rows(outcome.received, rows, are_totals, 0.0)
        self._account(outcome, len(rows), added, faults)
        return self._increments(outcome, added, are_totals, faults, rows["line"] if notable else None)

    def take_crossings(
        self, outcome: MessageOutcome, door: str, crossings: Sequence[Crossings]
    ) -> list[Increments | Redating]:
        """A maker's rows, which agree in their line, stream, device and modulus."""
        table = self._table
        received = outcome.received
        first = crossings[0]
        (index,) = table.find(outcome.source, first.line, [door])
        if index < 0:
            outcome.reject(f"door {quoted(door)}", _NO_ROOM, len(crossings))
            return []
        rows = new_table(ReceivedRow, len(crossings))
        rows["line"] = index
        rows["time"] = [received if one.time is None else one.time for one in crossings]
        rows["entered"] = [one.entered for one in crossings]
        rows["left"] = [one.left for one in crossings]
        rows["start"] = [NEVER if one.start is None else one.start for one in crossings]
        rows["sequence"] = [
            NO_SEQUENCE if one.sequence is None else one.sequence % _SEQUENCES for one in crossings
        ]
        before = table.lines[index].stream
        timeout = table.stream_timeout(index)
        deferred = table.select(index, first.stream, first.device, rows, received)
        if deferred is None:
            outcome.repeats += len(rows)
            return []
        are_totals = first.stream is Stream.TOTALS
        rows = rows[rows["time"].argsort(kind="stable")]
        added, faults, notable = self._new_rows(received, rows, are_totals, float(first.modulus or 0))
        if before is Stream.EVENTS and first.stream is Stream.INTERVALS:
            added = added[1:]  # its people have been counted one by one
        self._account(outcome, len(rows), added, faults)
        if any(deferred):
            time = added["time"][0] if len(added) else received
            added = np.insert(added, 0, np.array((index, time, timeout, deferred, SOUND), added.dtype))
        return self._increments(outcome, added, are_totals, faults, rows["line"] if notable else None)

    def _new_rows(
        self, received: int, rows: Records, are_totals: bool, modulus: float
    ) -> tuple[Records, int, int]:
        """The `LineIncrement`s of the new rows, and the other results of `take_rows`."""
        table = self._table
        added = new_table(LineIncrement, len(rows))
        size, faults, notable = take_rows(
            table.rows,
            table.recent["seen"],
            table.recent["numbered"],
            rows,
            received,
            are_totals,
            modulus,
            added,
        )
        return added[:size], faults, notable

    def _account(self, outcome: MessageOutcome, rows: int, added: Records, faults: int) -> None:
        outcome.repeats += rows - len(added)
        outcome.counted += len(added)
        for addition in added[added["fault"] != SOUND] if faults else ():
            outcome.counted -= 1
            outcome.reject(
                f"door {quoted(self._table.lines[addition['line']].door)}", _CAUSES[addition["fault"]]
            )

    def _increments(
        self, outcome: MessageOutcome, added: Records, cumulative: bool, faults: int, lines: Indices | None
    ) -> list[Increments | Redating]:
        """`lines` are those of the message, if the clock of any is notable."""
        received = outcome.received
        health = self._health
        increments = new_table(IncrementRow, len(added))
        size = 0
        is_ordered = True
        if len(added):
            sensors = self._sensors(added["line"])
            health.begin_reports(outcome.source, sensors, added["time"], received)
            tables = self._table.rows, health.sensors.table, health.sensors.places
            size, is_ordered = date_increments(*tables, added, received, cumulative, increments)
            if faults:
                health.record_impossible_counts(sensors[added["fault"] == IMPOSSIBLE], received)
            health.end_reports(outcome.source, sensors, received)
        increments = increments[:size]
        found: list[Increments | Redating] = []
        if lines is not None:
            found += self._follow_clocks(np.unique(lines), increments, received)
        if size:
            rows = increments if is_ordered else increments[increments["end"].argsort(kind="stable")]
            found.append(Increments(outcome.source, received, rows, self._door_ids))
        return found

    def _sensors(self, lines: Indices) -> Indices:
        """The health monitor's sensor of each line."""
        known = self._table.rows["sensor"]
        registry = self._health.sensors
        if self._removals != registry.removals:
            self._removals = registry.removals
            known[:] = NO_SENSOR
        sensors: Indices = known[lines]
        if NO_SENSOR not in sensors.tolist():
            return sensors
        for index in lines[sensors == NO_SENSOR].tolist():
            line = self._table.lines[index]
            known[index] = registry.get_or_add(line.source, line.line, (line.door, None))
        return np.array(known[lines])

    def _follow_clocks(self, lines: Indices, increments: Records, received: int) -> list[Redating]:
        """Corrections of the increments that were dated by a clock which has now proved slower."""
        table = self._table
        notable = table.rows[lines]
        clocks = notable["clock"]
        columns = lines, notable["earlier_offset"], clocks["offset"], clocks["run_lag"], clocks["run_start"]
        moved: dict[int, list[tuple[int, int, float, float]]] = {}  # by door, which has one line here
        for door, start, end, people in increments[["door", "start", "end", "people"]].tolist():
            if people.any():
                moved.setdefault(door, []).append((start, end, *people.tolist()))
        redatings = []
        for index, before, offset, run_lag, run_start in np.column_stack(columns).tolist():
            line = table.lines[index]
            if offset and abs(offset - before) > COUNT_LIMITS.delay:
                log.warning(
                    "The clock of %r is off by %+.0f s, which is corrected", line.source, -offset / SECOND
                )
            if run_start == received:
                line.provisional = []
            if offset > before + COUNT_LIMITS.delay:
                for start, end, entered, left in line.provisional:
                    was = CountIncrement(
                        source=line.source,
                        door=line.door,
                        start=start,
                        end=end,
                        received=received,
                        people=(entered, left),
                    )
                    redatings.append(Redating(was=was, shift=offset - before, received=received))
                line.provisional = []
            elif run_lag > offset + COUNT_LIMITS.delay:
                line.provisional += moved.get(table.rows["door"][index], ())
                del line.provisional[:-_MAX_PROVISIONAL]
            table.rows["has_provisional"][index] = bool(line.provisional)
        return redatings
