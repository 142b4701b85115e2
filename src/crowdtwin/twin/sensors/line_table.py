"""The counting lines of a site: who they are, their rows of state, and which stream of each is counted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from crowdtwin.base.arrays import Indices, Records
from crowdtwin.base.records import stored
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.sources.readings import Stream
from crowdtwin.ingest.times import HOUR, MINUTE, NEVER
from crowdtwin.twin.sensors.counter_line import MIN_REPORTS, NO_SENSOR, LineRow, LineState
from crowdtwin.twin.sensors.repeats import MAX_ROWS, NumberedRow, SeenRow
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import Pair
from crowdtwin.twin.state.tables import grown, load_stored, new_table, to_stored

# Both chosen.
MAX_LINES = 50_000  # of a site; each takes up to about 50 kB
_STREAM_TIMEOUT = (10 * MINUTE, 2 * HOUR)

_RECENT = {"seen": SeenRow, "numbered": NumberedRow}  # by the field of a `RepeatFilter` that counts them
_OF_STREAM = ("repeats", "has_totals", "newest", "reports", "usual_gap")  # fields that a new stream resets


@stored(
    source="source",
    line="line",
    door="door",
    device="device",
    stream="stream",
    skipped_since="passed_over_since",
    skipped="passed_over",
    provisional="provisional",
)
@dataclass(kw_only=True, slots=True)
class CounterLine:
    """One line of one source. What changes with each of its rows is in a `LineRow`."""

    source: str
    line: str  # the device's name for it; empty for plain rows
    door: str
    device: str = ""
    stream: Stream | None = None
    skipped_since: int = NEVER
    # By lower-ranked stream, since the counted one last reported: its newest time, and people in and out.
    skipped: dict[int, tuple[int, float, float]] = field(default_factory=dict)
    # The start, end, in and out of increments that came late by a lag which may yet prove to be the clock's.
    provisional: list[tuple[int, int, float, float]] = field(default_factory=list)


class LineTable:
    """A line has the same index in `lines`, in `rows`, and in each array of `recent`.

    Args:
        site: lines that it no longer has are dropped.
        lines, state: from an earlier run's `lines` and `state_dict`.
    """

    def __init__(self, site: Site, lines: Sequence[CounterLine], state: StateDict) -> None:
        self._entries = {entry.id: entry for entry in site.settings.sources}
        self._door_index = {door.id: at for at, door in enumerate(site.doors)}
        self.lines: list[CounterLine] = []
        self.rows = new_table(LineRow, 0)
        self.recent = {
            name: np.zeros((0, MAX_ROWS), new_table(kind, 0).dtype) for name, kind in _RECENT.items()
        }
        self._indices: dict[tuple[str, str], dict[str, int]] = {}  # by source and line, and then by door
        self._historic: dict[str, list[int]] = {}  # by door
        self._make_room(max(len(lines), len(site.doors)))
        if lines:
            self._load(lines, state)

    def state_dict(self) -> StateDict:
        state = {"lines": to_stored(self.rows[: len(self.lines)], LineState)}
        for name, kind in _RECENT.items():
            state[name] = to_stored(self.recent[name][np.arange(MAX_ROWS) < self._sizes(name)], kind)
        return state

    def mark_historic(self) -> None:
        self.rows["historic"][: len(self.lines)] |= np.array([not line.line for line in self.lines], bool)
        self._note_historic()

    def find(self, source: str, name: str, doors: list[str]) -> list[int]:
        """The index of a source's line `name` at each door. A new one is added, or is -1 if none fits."""
        known = self._indices.setdefault((source, name), {})
        return [known[door] if door in known else self._add(source, name, door) for door in doors]

    def stream_timeout(self, index: int) -> int:
        """How long the counted stream is awaited while a lower-ranked one reports people."""
        shortest, longest = _STREAM_TIMEOUT
        if self.rows["reports"][index] < MIN_REPORTS:
            return longest
        return min(max(3 * int(self.rows["usual_gap"][index]), shortest), longest)

    def select(self, index: int, stream: Stream, device: str, rows: Records, now: int) -> Pair | None:
        """Choose the stream to count, since a device may report each person in events, intervals and totals.

        Returns:
            None if a better stream is counted, so that the rows are repeats. Otherwise the people in and
            out whom this stream had reported while a better one, which has now timed out, was awaited.
        """
        line = self.lines[index]
        if line.stream is None or device not in ("", line.device):
            line.device = device
            line.stream = stream
            self._reset(index, ("clock", *_OF_STREAM))
        newest, entered, left = line.skipped.get(stream, (int(self.rows["newest"][index]), 0.0, 0.0))
        if stream < line.stream and now < line.skipped_since + self.stream_timeout(index):
            newer = rows[rows["time"] > newest]
            people = float(newer["entered"].sum()), float(newer["left"].sum())
            if any(people):
                line.skipped_since = min(line.skipped_since, now)
            line.skipped[stream] = (
                int(newer["time"].max(initial=newest)),
                entered + people[0],
                left + people[1],
            )
            return None
        line.skipped_since = NEVER
        line.skipped = {}
        if stream is not line.stream:
            line.stream = stream
            self._reset(index, _OF_STREAM)
        return entered, left

    def _reset(self, index: int, names: Iterable[str]) -> None:
        blank = new_table(LineRow, 1)
        for name in names:
            self.rows[name][index] = blank[name][0]

    def _add(self, source: str, name: str, door: str) -> int:
        past = (
            [] if name else [index for index in self._historic.pop(door, ()) if self.rows["historic"][index]]
        )
        if past:
            index, *self._historic[door] = past
            del self._indices[self.lines[index].source, name][door]
            self.lines[index].source = source
            self.rows["sensor"][index] = NO_SENSOR
        elif (index := len(self.lines)) < MAX_LINES:
            self._make_room(index + 1)
            self.lines.append(CounterLine(source=source, line=name, door=door))
        else:
            return -1
        self._register(index)
        return index

    def _register(self, index: int) -> None:
        line = self.lines[index]
        self._indices.setdefault((line.source, line.line), {})[line.door] = index
        self.rows["door"][index] = self._door_index[line.door]
        self.rows["is_inverted"][index] = bool(line.line) and self._entries[line.source].inverts(line.line)
        self.rows["has_provisional"][index] = bool(line.provisional)

    def _note_historic(self) -> None:
        self._historic = {}
        for index in np.flatnonzero(self.rows["historic"]).tolist():
            self._historic.setdefault(self.lines[index].door, []).append(index)

    def _sizes(self, name: str) -> Indices:
        return np.asarray(self.rows["repeats"][name][:, None], np.intp)

    def _make_room(self, lines: int) -> None:
        """Zeros take no memory until they are written to, so only the recent rows in use are copied."""
        if lines > len(self.rows):
            in_use = {name: np.nonzero(np.arange(MAX_ROWS) < self._sizes(name)) for name in _RECENT}
            self.rows = grown(self.rows, LineRow, lines)
            for name, old in self.recent.items():
                self.recent[name] = np.zeros((len(self.rows), MAX_ROWS), old.dtype)
                self.recent[name][in_use[name]] = old[in_use[name]]

    def _load(self, lines: Sequence[CounterLine], state: StateDict) -> None:
        for line in lines:
            if line.line:  # a line that is given to another door keeps its totals
                entry = self._entries.get(line.source)
                line.door = entry.door_of_line.get(line.line, "") if entry else ""
        is_kept = np.array([line.door in self._door_index for line in lines])
        self.lines = [line for line, kept in zip(lines, is_kept, strict=True) if kept]
        every = new_table(LineRow, len(lines))
        load_stored(every, LineState, state["lines"])
        self.rows[: len(self.lines)] = every[is_kept]
        for name, kind in _RECENT.items():
            recent = new_table(kind, len(state[name]))
            load_stored(recent, kind, state[name])
            kept = recent[is_kept.repeat(every["repeats"][name])]
            self.recent[name][np.arange(MAX_ROWS) < self._sizes(name)] = kept
        for index in range(len(self.lines)):
            self._register(index)
        self._note_historic()
