"""Every counting line of a site. The lines of one door watch different people, so their counts add up."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.sources.readings import Stream
from crowdtwin.ingest.times import MINUTE, NEVER
from crowdtwin.twin.sensors.clocks import COUNT_LIMITS
from crowdtwin.twin.sensors.counter_line import IMPOSSIBLE, CounterLine, LineIncrement
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.sensors.repeats import CountRow
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import CountIncrement, Redating

# All chosen.
MAX_LINES = 50_000  # of a site; each takes up to about 200 kB
_MAX_PROVISIONAL = 256  # increments of a line
_MISSED_PERIODS = 3.5  # after which a report is a backlog
# More people than this, after a longer gap than this, did not all pass at one instant.
_BACKLOG_PEOPLE = 10
_BACKLOG_GAP = 30 * MINUTE


class CountProcessor:
    """Turns door counts into increments, and reports them to the health monitor."""

    def __init__(self, site: Site, health: HealthMonitor, lines: Iterable[CounterLine] = ()) -> None:
        """`lines` are from an earlier run. Those that the site no longer has are dropped."""
        self._health = health
        self._entries = {entry.id: entry for entry in site.settings.sources}
        self._lines: dict[tuple[str, str, str], CounterLine] = {}
        self._historic: dict[str, list[CounterLine]] = {}  # by door
        self._door_index = {door.id: at for at, door in enumerate(site.doors)}
        for line in lines:
            if line.line:  # a line that is given to another door keeps its totals
                entry = self._entries.get(line.source)
                line.door = entry.door_of_line.get(line.line, "") if entry else ""
            if line.door in self._door_index:
                self._lines[line.source, line.line, line.door] = line
                if line.historic:
                    self._historic.setdefault(line.door, []).append(line)

    @property
    def lines(self) -> list[CounterLine]:
        return list(self._lines.values())

    def mark_historic(self) -> None:
        self._historic = {}
        for line in self._lines.values():
            if not line.line:
                line.historic = True
                self._historic.setdefault(line.door, []).append(line)

    def take(
        self,
        outcome: MessageOutcome,
        name: str,
        door: str,
        rows: Sequence[CountRow],
        stream: Stream,
        device: str = "",
        modulus: int | None = None,
    ) -> list[CountIncrement | Redating]:
        """The increments of one message's rows for the line `name`, which is empty for plain rows."""
        key = outcome.source, name, door
        line = self._lines.get(key) or self._add(*key)
        if line is None:
            outcome.reject(f"door {quoted(door)}", f"a site takes {MAX_LINES:,} counting lines", len(rows))
            return []
        before = line.stream
        timeout = line.stream_timeout
        deferred = line.select(stream, device, rows, outcome.received) if name else (0.0, 0.0)
        if deferred is None:
            outcome.repeats += len(rows)
            return []
        offset = line.clock.offset
        additions = line.take(sorted(rows, key=attrgetter("time")), outcome.received, stream, modulus)
        if before is Stream.EVENTS and stream is Stream.INTERVALS:
            del additions[:1]  # its people have been counted one by one
        outcome.repeats += len(rows) - len(additions)
        for addition in additions:
            if addition.fault is None:
                outcome.counted += 1
            else:
                outcome.reject(f"door {quoted(door)}", addition.fault)
        if any(deferred):
            time = additions[0].time if additions else outcome.received
            additions.insert(0, LineIncrement(time, timeout, deferred))
        inverted = bool(name) and self._entries[line.source].inverts(name)
        increments = [
            self._increment(line, addition, outcome.received, stream is Stream.TOTALS, inverted)
            for addition in (additions if len(additions) < 2 else _one_for_each_time(additions))
        ]
        if any(addition.fault == IMPOSSIBLE for addition in additions):
            self._health.record_impossible_count(*key, outcome.received)
        return [*_redatings(line, offset, increments, outcome.received), *increments]

    def _add(self, source: str, name: str, door: str) -> CounterLine | None:
        past = [] if name else [line for line in self._historic.pop(door, ()) if line.historic]
        if past:
            line, *self._historic[door] = past
            del self._lines[line.source, name, door]
            line.source = source
        elif len(self._lines) < MAX_LINES:
            line = CounterLine(source=source, line=name, door=door)
        else:
            return None
        self._lines[source, name, door] = line
        return line

    def _increment(
        self, line: CounterLine, addition: LineIncrement, received: int, cumulative: bool, inverted: bool
    ) -> CountIncrement:
        """Work out when the people passed, from how the line usually reports."""
        time = addition.time
        people = addition.people[::-1] if inverted else addition.people
        cadence = self._health.counter(line.source, line.line, line.door)
        previous = cadence.last
        period = cadence.period
        gap = max(time - previous, 0) if previous > -NEVER else 0
        lapsed = gap > 0 and time > cadence.valid_until
        outage = gap if lapsed and not cumulative else 0
        if previous == -NEVER and not (cumulative and line.reports > 1):
            # A new counter says nothing of the time since the door's last one, or its past counts, ended.
            doors = self._health.doors
            at = self._door_index[line.door]
            outage = time - int(doors.last[at]) if doors.heard[at] and time > doors.valid_until[at] else 0
        backlog = (
            gap > _MISSED_PERIODS * period
            if period
            else lapsed or (gap > _BACKLOG_GAP and sum(people) > _BACKLOG_PEOPLE)
        )
        if line.outage_from is not None and addition.length is None and 0 <= time - previous < period / 2:
            # Far too soon for the next report: it is a held one, stamped when it arrived.
            start = line.outage_from
            backlog = True
        else:
            if gap:
                line.outage_from = previous if backlog and period else None
            self._health.record_counts(
                line.source,
                line.line,
                line.door,
                time,
                received,
                *people,
                interval=addition.length or 0,
                is_total=cumulative,
            )
            if addition.length is not None:
                start = time - addition.length
            elif time < previous:
                start = time - period
            else:
                start = time - gap if period or backlog else time
        return CountIncrement(
            source=line.source,
            door=line.door,
            start=start,
            end=time,
            received=received,
            people=people,
            backlog=backlog,
            cumulative=cumulative,
            outage=outage,
        )


def _redatings(
    line: CounterLine, offset: int, increments: list[CountIncrement], received: int
) -> list[Redating]:
    """Corrections of the increments that were dated with `offset`, if the clock has now proved slower."""
    clock = line.clock
    if clock.run_start == received:
        line.provisional = []
    if clock.offset > offset + COUNT_LIMITS.delay:
        redatings = [
            Redating(
                was=CountIncrement(
                    source=line.source,
                    door=line.door,
                    start=start,
                    end=end,
                    received=received,
                    people=(entered, left),
                ),
                shift=clock.offset - offset,
                received=received,
            )
            for start, end, entered, left in line.provisional
        ]
        line.provisional = []
        return redatings
    if clock.run_lag > clock.offset + COUNT_LIMITS.delay:
        line.provisional += [(one.start, one.end, *one.people) for one in increments if any(one.people)]
        del line.provisional[:-_MAX_PROVISIONAL]
    return []


def _one_for_each_time(additions: Sequence[LineIncrement]) -> Iterable[LineIncrement]:
    for (time, length), group in groupby(additions, attrgetter("time", "length")):
        entered, left = zip(*(addition.people for addition in group), strict=True)
        yield LineIncrement(time, length, (sum(entered), sum(left)))
