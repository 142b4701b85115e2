"""Scheduled arrivals: how many people an entry brings through its door, and how soon.

For each kind of entry and door, arrivals above the seasonal rate are summed in 16 parts of the entry's
window, and decay by 0.8 with each new entry:

    size = the entry's own figure, or else people / entries
    profile = the sums by part, plus 20 people spread evenly over the entry
"""

from dataclasses import dataclass, field

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.state.situation import ScheduleEntry

# All chosen.
_PARTS = 16  # of an entry's window
_MIN_DURATION = 20 * SECOND  # that people take to come through, however short the entry
_LATE_MARGIN = 60 * SECOND  # after its end, in which they are still put down to it
_KEPT = 0.8  # of what earlier entries showed, with each new one
_PRIOR_PEOPLE = 20.0  # seen, for their timing to count as much as an even flow from start to end
_MAX_KINDS = 1000  # pairs of kind and door that are kept

Times = np.ndarray


@dataclass(frozen=True)
class Wave:
    """The people whom one entry is expected to bring."""

    entry: ScheduleEntry
    origin: int
    edges: Times
    arrived: Numbers  # by each edge

    def between(self, times: Times) -> Numbers:
        people: Numbers = np.diff(np.interp(times, self.edges, self.arrived))
        return people


@dataclass
class _Count:
    people: Numbers = field(default_factory=lambda: np.zeros(_PARTS))  # beyond the seasonal rate, by part
    entries: float = 0.0  # how many entries that is the sum of


class ScheduledArrivals:
    """Learns from each entry that was observed to its end. Times are µs since the epoch."""

    def __init__(self, doors: tuple[str, ...], memory: StateDict) -> None:
        self._origins = {door: origin for origin, door in enumerate(doors)}
        rows = zip(*(memory.get(name, ()) for name in ("kind", "door", "people", "entries")), strict=True)
        self._learned = {(str(kind), str(door)): _Count(np.array(p), float(n)) for kind, door, p, n in rows}
        self._running: dict[ScheduleEntry, _Count] = {}
        self._listed: tuple[ScheduleEntry, ...] = ()
        self._at_doors: list[ScheduleEntry] = []
        self._windows = np.zeros((0, 2), np.int64)

    def waves(self, schedule: tuple[ScheduleEntry, ...], start: int, end: int) -> list[Wave]:
        """Those that may bring someone between two times."""
        if schedule is not self._listed:
            self._listed = schedule
            self._at_doors = [e for e in schedule if e.door in self._origins]
            self._windows = np.array([_window(entry) for entry in self._at_doors], np.int64).reshape(-1, 2)
        due = np.flatnonzero((self._windows[:, 0] < end) & (self._windows[:, 1] > start))
        return [self._wave(self._at_doors[index]) for index in due]

    def learn(self, waves: list[Wave], start: int, end: int, excess: Numbers) -> None:
        """Share the people beyond the seasonal rate at each origin among the `waves` under way there."""
        for entry in [entry for entry in self._running if _window(entry)[1] <= start]:
            self._finish(entry, self._running[entry])
        self._running = {wave.entry: self._running.get(wave.entry, _Count()) for wave in waves}
        claims = np.array([wave.between(np.array([start, end]))[0] + 1e-3 for wave in waves])
        claimed = np.bincount([wave.origin for wave in waves], claims) if waves else claims
        for wave, claim in zip(waves, claims, strict=True):
            count = self._running[wave.entry]
            (opens, closes) = _window(wave.entry)
            part = min((end - opens) * _PARTS // (closes - opens), _PARTS - 1)
            count.people[part] += excess[wave.origin] * claim / claimed[wave.origin]
            count.entries += (end - start) / (closes - opens)

    def state_dict(self) -> StateDict:
        return {
            "kind": np.array([kind for kind, _ in self._learned], str),
            "door": np.array([door for _, door in self._learned], str),
            "people": np.array([count.people for count in self._learned.values()]).reshape(-1, _PARTS),
            "entries": np.array([count.entries for count in self._learned.values()]),
        }

    def _finish(self, entry: ScheduleEntry, count: _Count) -> None:
        if count.entries < 0.9:  # part of it was not observed
            return
        key = entry.kind, str(entry.door)
        past = self._learned.pop(key, _Count())
        self._learned[key] = _Count(_KEPT * past.people + count.people, _KEPT * past.entries + 1)
        if len(self._learned) > _MAX_KINDS:
            del self._learned[next(iter(self._learned))]

    def _wave(self, entry: ScheduleEntry) -> Wave:
        opens, closes = _window(entry)
        edges = np.linspace(opens, closes, _PARTS + 1)
        own = self._learned.get((entry.kind, str(entry.door)))
        alike = [own] if own else [count for (kind, _), count in self._learned.items() if kind == entry.kind]
        seen = sum((count.people for count in alike), np.zeros(_PARTS))
        size = max(seen.sum(), 0) / max(sum(count.entries for count in alike), 1)
        even = np.interp(edges, [opens, closes - _LATE_MARGIN], [0, _PRIOR_PEOPLE])
        shape = even + np.append(0, seen.clip(min=0).cumsum())
        people = size if entry.people is None else entry.people
        return Wave(entry, self._origins[str(entry.door)], edges, people * shape / shape[-1])


def _window(entry: ScheduleEntry) -> tuple[int, int]:
    return entry.start, max(entry.end, entry.start + _MIN_DURATION) + _LATE_MARGIN
