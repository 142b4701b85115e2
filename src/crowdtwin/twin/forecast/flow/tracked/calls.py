"""Schedule entries at outer doors: how late they are, whom they bring, and whom they take.

A door is *timetabled* if it takes people only during its entries, as a train's does. There an entry's
actual start is the first burst of people through the door, and its lateness is one more sample for the
next. From the actual start, its window is cut into equal parts. For each kind of entry and door, a part has
the mean arrivals in it, and the hazard of boarding: those who boarded over the person-seconds they waited.

Where a timetabled door's schedule runs out, entries are taken to go on at their median headway, bringing
nobody. A cancellation does not move that end, so a platform still fills when its last trains are cancelled.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.forecast.flow.network import EntryFlow
from crowdtwin.twin.state.situation import VEHICLES, ScheduleEntry

# All chosen.
_PARTS = 48
_SHORTEST = 20.0  # s that people take to come through, however short the entry
_STRAGGLING = 60.0  # s after its end, in which they are still put down to it
_EARLIEST = 30.0  # s before its time that an entry may start
_LATEST = 900.0  # s after it, when it is given up
_BURST = 6.0  # s within which so many people pass at its start:
_BURST_PEOPLE = 4
_KEPT = 0.9  # of what earlier entries showed, with each new one
_LATENESS_SAMPLES = 24
_PRIOR_LATENESS = (0.0, 10.0, 30.0)  # s
_OVERDUE = np.array([2.0, 8.0, 20.0, 45.0, 120.0])  # s more, for one that is later than nearly all before
_PRIOR_HAZARD = 0.15  # a second, from an entry's start to its end
_PRIOR_EXPOSURE = 2.0  # person-seconds in each part
_PRIOR_PEOPLE = 5.0  # seen, for their timing to count as much as an even flow from start to end
_PRIOR_ERROR = 0.3  # of the logarithm of an entry's people
_PRIOR_EXITS = 20.0  # seen, to count as much as the entries' kind in whether a door is timetabled
_KEPT_EXITS = 2000.0
_TIMETABLED = 0.7  # of a door's exits, during its entries
_PRIOR_HEADWAY = 600.0  # s, where the schedule has a single entry
_SHORTEST_HEADWAY = 60.0  # s
_PHASES = np.linspace(-0.4, 0.4, 5)  # of the headway: the lateness of an entry beyond the schedule
_MAX_KINDS = 1000  # pairs of kind and door that are remembered

_ARRIVED, _BOARDED, _WAITED = range(3)


@dataclass
class _Past:
    """Faded sums over the entries of one kind at one door."""

    parts: Numbers = field(default_factory=lambda: np.zeros((3, _PARTS)))
    entries: float = 0.0
    squared_error: float = 0.0  # of the logarithm of their people
    lateness: deque[float] = field(default_factory=lambda: deque(_PRIOR_LATENESS, _LATENESS_SAMPLES))


@dataclass
class _Call:
    """An entry that is due or under way."""

    entry: ScheduleEntry
    began: float | None = None  # s since the epoch
    parts: Numbers = field(default_factory=lambda: np.zeros((3, _PARTS)))
    recent: list[float] = field(default_factory=list)  # times of passages, until it has begun
    is_over: bool = False

    @property
    def edges(self) -> Numbers:
        assert self.began is not None
        return self.began + _offsets(self.entry)


class Calls:
    """Times are seconds since the epoch, and doors are indices into `doors`."""

    def __init__(self, doors: tuple[str, ...], memory: StateDict) -> None:
        self._doors = {door: index for index, door in enumerate(doors)}
        self._past: dict[tuple[str, str], _Past] = {}
        self._exits = np.zeros((2, len(doors)))  # during entries, and between them
        self._calls: dict[str, _Call] = {}
        self._last: dict[int, _Call] = {}  # by door, the latest that is over
        self._began_watching = np.inf
        self._schedule: tuple[ScheduleEntry, ...] = ()
        self._entries: list[ScheduleEntry] = []
        self._spans = np.zeros((0, 2))
        self._final: dict[int, tuple[ScheduleEntry, float]] = {}  # by door, the last ever listed; headway
        self._has_entries = np.zeros(len(doors), bool)
        self._has_vehicles = np.zeros(len(doors), bool)
        self._concluded = np.zeros(len(doors))  # entries
        if memory:
            self._load_state(memory)

    @property
    def is_timetabled(self) -> Mask:
        """[door]"""
        during = self._exits[0] + _PRIOR_EXITS * self._has_vehicles
        # Everyone who leaves by a street door does so during its first entry, if that is long.
        is_known = self._has_vehicles | (self._concluded > 1)
        return np.asarray(
            self._has_entries & is_known & (during >= _TIMETABLED * (self._exits.sum(axis=0) + _PRIOR_EXITS))
        )

    @property
    def is_calling(self) -> Mask:
        """[door]: an entry is due or under way."""
        calling = np.zeros(len(self._doors), bool)
        calling[[self._door(call.entry) for call in self._calls.values() if not call.is_over]] = True
        return calling

    def follow(self, now: float, schedule: tuple[ScheduleEntry, ...]) -> None:
        """Open the entries that have become due, and learn from those that are over."""
        self._began_watching = min(self._began_watching, now)
        if schedule is not self._schedule:
            self._index(schedule)
        if not self._entries and not self._calls:
            return
        due = self._between(now, now + _EARLIEST)
        self._calls = {entry.id: self._calls.get(entry.id) or _Call(entry) for entry in due}
        is_timetabled = self.is_timetabled
        latest = {entry.door: entry for entry in due if entry.start <= now * SECOND}
        for entry in due:
            call = self._calls[entry.id]
            if call.is_over:
                continue
            call.entry = entry
            start = entry.start / SECOND
            if call.began is None:
                if start <= now and (start < self._began_watching or not is_timetabled[self._door(entry)]):
                    call.began = start
                elif start <= now and latest[entry.door] is not entry:
                    call.is_over = True
            if call.began is not None and now > call.began + _window(entry):
                self._conclude(call)

    def add(self, now: float, ins: Indices, outs: Indices, waits: Numbers, usual: Numbers) -> None:
        """Take in the doors that people came `ins` by and went `outs` by, each after one of `waits` s.

        `usual` [door] is how many would have come in since the last call of this without any entry.
        """
        under_way: dict[int, _Call] = {}  # by door, the latest
        is_due = self.is_timetabled
        for call in filter(lambda call: not call.is_over, self._calls.values()):
            door = self._door(call.entry)
            if call.began is None and is_due[door]:
                is_due[door] = False
                self._watch_for_start(call, now, int((ins == door).sum() + (outs == door).sum()))
            if call.began is not None:
                under_way[door] = call
                is_due[door] &= now > call.began + _window(call.entry) - _STRAGGLING
        for door, call in under_way.items():
            self._count(call, now, (ins == door).sum() - usual[door], waits[outs == door])

    def count_exits(self, doors: Indices) -> None:
        """Take in the doors at which tracks ended, whether or not an entry was under way."""
        if len(doors) and self._entries:
            np.add.at(
                self._exits, ((~self.is_calling[doors]).astype(np.intp), doors), self._has_entries[doors]
            )
            self._exits *= _KEPT_EXITS / np.maximum(self._exits.sum(axis=0), _KEPT_EXITS)

    def missed(self, door: int, since: Numbers, now: float) -> Numbers:
        """The chance that someone bound for `door`, and waiting `since` each time, would still be there."""
        calls = [call for call in self._calls.values() if self._door(call.entry) == door and not call.is_over]
        hazard = np.zeros(len(since))
        for call in [*calls, self._last.get(door)]:
            if call and call.began is not None:
                curve = self._hazard(call.entry)
                hazard += np.interp(now, call.edges, curve) - np.interp(since, call.edges, curve)
        return np.exp(-hazard)

    def flows(
        self, now: float, duration: float, schedule: tuple[ScheduleEntry, ...]
    ) -> Iterator[tuple[int, EntryFlow]]:
        """The door of each entry that matters in the next `duration` s, and its flow with no stages yet."""
        is_timetabled = self.is_timetabled
        entries = self._between(now, now + duration)
        if schedule is not self._schedule:
            entries = [e for e in schedule if e.door in self._doors and _overlaps(e, now, now + duration)]
        for entry in entries:
            call = self._calls.get(entry.id) or _Call(entry)
            start = entry.start / SECOND - now
            if call.is_over or (entry.id not in self._calls and start + _window(entry) < 0):
                continue
            past = self._past_of(entry)
            arrived = np.append(0, past.parts[_ARRIVED].clip(min=0).cumsum())
            arrived += np.interp(_offsets(entry), [0, _window(entry) - _STRAGGLING], [0, _PRIOR_PEOPLE])
            arrived /= arrived[-1]
            people = self._expected(entry)
            lateness = np.zeros(1)
            if call.began is not None:
                lateness += call.began - now - start
                share = np.interp(now, call.edges, arrived)
                seen = max(call.parts[_ARRIVED].sum() + people / 3, 0) / (share + 1 / 3)
                # An event's people may yet come, or be waiting outside, so only more of them is news.
                people = seen if is_timetabled[self._door(entry)] else max(seen, people)
            elif is_timetabled[self._door(entry)] and self._is_service(entry):
                lateness = np.sort([late for late in past.lateness if late + start > -_BURST / 3])
                if len(lateness) < len(_PRIOR_LATENESS):
                    lateness = np.sort(np.append(lateness, _OVERDUE - start))
            no_stages = np.zeros(0, np.intp)
            yield (
                self._door(entry),
                EntryFlow(
                    entry=entry.id,
                    start=start,
                    lateness=lateness,
                    offsets=_offsets(entry),
                    stages=no_stages,
                    people=np.array([people]),
                    people_error=float(np.sqrt((past.squared_error + _PRIOR_ERROR**2) / (past.entries + 1))),
                    arrived=arrived,
                    releases=no_stages,
                    hazard=self._hazard(entry),
                ),
            )
        yield from self._beyond_schedule(now, duration, entries)

    def state_dict(self) -> StateDict:
        pasts = self._past.values()
        lateness = np.full((len(pasts), _LATENESS_SAMPLES), np.nan)
        for row, past in zip(lateness, pasts, strict=True):
            row[: len(past.lateness)] = past.lateness
        return {
            "kinds": np.array([kind for kind, _ in self._past], str),
            "doors": np.array([door for _, door in self._past], str),
            "parts": np.array([past.parts for past in pasts]).reshape(-1, 3, _PARTS),
            "entries": np.array([past.entries for past in pasts], float),
            "squared_error": np.array([past.squared_error for past in pasts], float),
            "lateness": lateness,
            "exit_doors": np.array(list(self._doors), str),
            "exits": self._exits.T.copy(),
        }

    def _beyond_schedule(
        self, now: float, duration: float, coming: Sequence[ScheduleEntry]
    ) -> Iterator[tuple[int, EntryFlow]]:
        """`coming` may be a what-if's entries, and so end later than those that were listed."""
        no_stages = np.zeros(0, np.intp)
        for door in np.flatnonzero(self.is_timetabled).tolist():
            entry, headway = self._final[door]
            last = max(one.start for one in (entry, *coming) if self._door(one) == door)
            first = last / SECOND + headway - now
            for start in np.arange(max(first, first % headway), duration, headway).tolist():
                yield (
                    door,
                    EntryFlow(
                        entry="",
                        start=start,
                        lateness=_PHASES * headway,
                        offsets=_offsets(entry),
                        stages=no_stages,
                        people=np.zeros(1),
                        people_error=0.0,
                        arrived=np.linspace(0, 1, _PARTS + 1),
                        releases=no_stages,
                        hazard=self._hazard(entry),
                    ),
                )

    def _load_state(self, state: StateDict) -> None:
        for row, key in enumerate(zip(state["kinds"].tolist(), state["doors"].tolist(), strict=True)):
            lateness = state["lateness"][row]
            self._past[key] = _Past(
                state["parts"][row].copy(),
                float(state["entries"][row]),
                float(state["squared_error"][row]),
                deque(lateness[~np.isnan(lateness)].tolist(), _LATENESS_SAMPLES),
            )
            if key[1] in self._doors:
                self._concluded[self._doors[key[1]]] += state["entries"][row]
        for door, exits in zip(state["exit_doors"].tolist(), state["exits"], strict=True):
            if door in self._doors:
                self._exits[:, self._doors[door]] = exits

    def _index(self, schedule: tuple[ScheduleEntry, ...]) -> None:
        self._schedule = schedule
        self._entries = [entry for entry in schedule if entry.door in self._doors]
        self._spans = np.array([_span(entry) for entry in self._entries]).reshape(-1, 2)
        self._has_entries[:] = False
        self._has_entries[[self._door(entry) for entry in self._entries]] = True
        self._has_vehicles[:] = False
        self._has_vehicles[[self._door(e) for e in self._entries if e.kind.casefold() in VEHICLES]] = True
        by_door: dict[int, list[ScheduleEntry]] = {}
        for entry in self._entries:
            by_door.setdefault(self._door(entry), []).append(entry)
        for door, entries in by_door.items():
            last = max(entries, key=lambda entry: entry.start)
            if door not in self._final or last.start >= self._final[door][0].start:
                gaps = np.diff(np.unique([entry.start for entry in entries])) / SECOND
                headway = float(np.median(gaps)) if len(gaps) else _PRIOR_HEADWAY
                self._final[door] = last, max(headway, _SHORTEST_HEADWAY)

    def _between(self, start: float, end: float) -> list[ScheduleEntry]:
        due = np.flatnonzero((self._spans[:, 0] <= end) & (self._spans[:, 1] >= start))
        return [self._entries[index] for index in due]

    def _door(self, entry: ScheduleEntry) -> int:
        return self._doors[str(entry.door)]

    def _past_of(self, entry: ScheduleEntry) -> _Past:
        """What is known of the entry's kind at its door, or else at another."""
        alike = (past for (kind, _), past in self._past.items() if kind == entry.kind)
        return self._past.get((entry.kind, str(entry.door))) or next(alike, None) or _Past()

    def _is_service(self, entry: ScheduleEntry) -> bool:
        """Whether it is of a kind that takes people. A what-if's surge at a train's door is not."""
        return entry.kind.casefold() in VEHICLES or bool(self._past_of(entry).parts[_BOARDED].any())

    def _expected(self, entry: ScheduleEntry) -> float:
        if entry.people is not None:
            return entry.people
        past = self._past_of(entry)
        return max(float(past.parts[_ARRIVED].sum()), 0) / max(past.entries, 1)

    def _hazard(self, entry: ScheduleEntry) -> Numbers:
        parts = self._past_of(entry).parts
        offsets = _offsets(entry)
        prior = _PRIOR_HAZARD * (offsets[:-1] < _window(entry) - _STRAGGLING) * self._is_service(entry)
        rate = (parts[_BOARDED] + _PRIOR_EXPOSURE * prior) / (parts[_WAITED] + _PRIOR_EXPOSURE)
        return np.append(0, (rate * np.diff(offsets)).cumsum())

    def _watch_for_start(self, call: _Call, now: float, passages: int) -> None:
        call.recent = [time for time in call.recent if time > now - _BURST] + [now] * passages
        past = self._past_of(call.entry)
        usual = (past.parts[:_WAITED].sum() / past.entries) if past.entries else np.inf
        if passages and len(call.recent) >= min(_BURST_PEOPLE, usual / 10):
            call.began = call.recent[len(call.recent[:_BURST_PEOPLE]) // 2] - 2
            call.parts[_ARRIVED, 0] = len(call.recent) - passages

    def _count(self, call: _Call, now: float, arrived: float, waits: Numbers) -> None:
        edges = call.edges
        part = int(np.clip(edges.searchsorted(now - 1) - 1, 0, _PARTS - 1))
        call.parts[_ARRIVED, part] += arrived
        if not len(waits):
            return
        call.parts[_BOARDED, part] += len(waits)
        since = now - 1 - waits[:, None]
        call.parts[_WAITED] += np.diff(edges.clip(since, now - 1)).sum(axis=0)
        last = self._last.get(self._door(call.entry))
        if last and (past := self._past.get((last.entry.kind, str(last.entry.door)))):
            past.parts[_WAITED] += np.diff(last.edges.clip(since, now - 1)).sum(axis=0)

    def _conclude(self, call: _Call) -> None:
        entry = call.entry
        call.is_over = True
        assert call.began is not None
        if entry.start / SECOND < self._began_watching:
            return
        self._last[self._door(entry)] = call
        self._concluded[self._door(entry)] += 1
        expected = self._expected(entry)
        past = self._past.pop((entry.kind, str(entry.door)), None) or _Past()
        error = (
            np.log((max(call.parts[_ARRIVED].sum(), 0) + 5) / (expected + 5)) if expected else _PRIOR_ERROR
        )
        past.parts = _KEPT * past.parts + call.parts
        past.entries = _KEPT * past.entries + 1
        past.squared_error = _KEPT * past.squared_error + error**2
        past.lateness.append(call.began - entry.start / SECOND)
        self._past[entry.kind, str(entry.door)] = past
        if len(self._past) > _MAX_KINDS:
            del self._past[next(iter(self._past))]


def _window(entry: ScheduleEntry) -> float:
    return max((entry.end - entry.start) / SECOND, _SHORTEST) + _STRAGGLING


def _offsets(entry: ScheduleEntry) -> Numbers:
    return np.linspace(0.0, _window(entry), _PARTS + 1, dtype=np.float64)


def _span(entry: ScheduleEntry) -> tuple[float, float]:
    """From its scheduled start until it is over at the latest."""
    return entry.start / SECOND, entry.start / SECOND + _LATEST + _window(entry)


def _overlaps(entry: ScheduleEntry, start: float, end: float) -> bool:
    first, last = _span(entry)
    return first <= end and last >= start
