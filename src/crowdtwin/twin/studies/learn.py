"""Run past counts through the engine, so that `serve` starts with what they teach and where they end.

Rhythms and biases are learned from all rows, and fill the gaps in what the state has learned. Who is there
now comes from one of two runs:

- The files, followed by what the state has counted since. This is for a state with no recent counts, or one
  that began to watch only lately, in the course of the files or just after them, with no head count.
- Otherwise the state's own engine, which takes the rows that are newer than its last of each place.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import section
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.memory_tables import AnyTable, table_sources
from crowdtwin.ingest.observations import (
    DoorCounts,
    Observation,
    RejectionCounter,
    RejectionGroup,
    ZoneLevels,
)
from crowdtwin.ingest.times import DAY, HOUR, NEVER, SECOND, TimeForm
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.layers import Layers
from crowdtwin.twin.engine.schedule_file import load_schedule
from crowdtwin.twin.estimation.usage.log import CountLog
from crowdtwin.twin.estimation.zones.filter_bank import CounterBias
from crowdtwin.twin.estimation.zones.history import SLOT
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import RowBalance
from crowdtwin.twin.service.store.backfill import UsageBackfill
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.studies.reading import footfall_refusal
from crowdtwin.twin.studies.replay.inputs import InputFiles
from crowdtwin.twin.studies.replay.runner import Progress

_PRESENT = ("zones", "sensors", "health")  # the sections that say who is there, and must agree
_RECENT = DAY  # chosen: within it, a twin may not yet have seen its zones empty
_MAX_GAP = HOUR  # chosen: between the files and the live counts, for the one to carry on from the other

Counts = DoorCounts | ZoneLevels
_Place = tuple[str, str]  # "door" or "zone", and its id


@dataclass(frozen=True, kw_only=True)
class LearningResult:
    memory: Memory
    rows: int
    seconds: float  # from the first count to the last
    biases: dict[str, CounterBias]
    sources: dict[str, RowBalance]  # what became of each one's rows
    rejected: tuple[RejectionGroup, ...]


def learn_counts(
    site: Site,
    files: "AnyTable | Sequence[AnyTable]",
    memory: Memory,
    now: int,
    progress: Progress = lambda share: None,
    store: Store | None = None,
) -> LearningResult:
    """Learn from files of door counts and zone levels. Raises InputError.

    Args:
        site: the site that they were counted at.
        files: paths or data frames.
        memory: what the twin knows already. No count that it has is taken twice.
        now: the present, in microseconds since the epoch.
        progress: hears the share that is done.
        store: an open one, which takes the new memory and the history of the time that it had not seen.

    Returns:
        The new memory, and a summary of the files.
    """
    inputs = InputFiles(table_sources(files), site, now)
    if inputs.footfall:
        raise InputError(footfall_refusal(inputs.footfall))
    if inputs.last > now:
        raise InputError(f"the counts run to {TimeForm(site.timezone)(inputs.last)}, which is in the future")
    live = _LiveCounts(site, memory)
    rebuilds = live.is_superseded_by(inputs.first, inputs.last)
    schedule = load_schedule(site, inputs.first, inputs.last)
    rejected = RejectionCounter((*inputs.rejections, *schedule.rejections))
    last_rows: dict[_Place, Counts] = {}
    has_counted = live.first < NEVER

    def rows() -> Iterator[Counts]:
        for observation in inputs:
            if not isinstance(observation, Counts):
                raise InputError(f"{observation.source} holds tracks: give door counts or zone levels")
            if has_counted:
                last_rows.update(dict.fromkeys(_places(observation), observation))
            progress(inputs.share_before(observation.time))
            yield observation

    past = Engine(site, keeps_usage=True)
    past.sensors.listeners.append(lambda _, outcome: rejected.add(outcome.rejections))
    past.submit(schedule.action())
    for outcome in inputs.left_out:
        past.submit(outcome)
    history = _HistoryWriter(store, now, overrules=rebuilds and site.space is None)
    if store and rebuilds and site.space is None and live.first < NEVER and live.last >= inputs.first:
        store.occupancy.forget(live.first, live.last)  # it lacked those who had come before
    history.play_files(past, rows(), until=NEVER if rebuilds else live.first)
    sources = {source.id: RowBalance() + source for source in past.snapshot().sources}
    if not any(rows.counted for rows in sources.values()):
        raise InputError(f"{rejected.causes[0].first}. No row fits the site")
    if rebuilds:
        history.play_counted(past, live.after(past, last_rows))
        present = _final_memory(past)
        other = memory
    else:
        present = memory
        other = _final_memory(past)
        if newer := live.unseen(inputs):
            engine = Engine(site, memory, keeps_usage=True)
            history.play_unseen(engine, newer)
            present = _final_memory(engine)
    layers = _layers(site, present)
    layers.adopt(_layers(site, other))
    sections = {name: present.section(name) for name in _PRESENT} | layers.state_dict()
    learned = Memory.of([memory, Memory(sections)])
    history.save(learned)
    return LearningResult(
        memory=learned,
        rows=inputs.rows,
        seconds=(inputs.last - inputs.first) / SECOND,
        biases=dict(past.snapshot().biases),
        sources=sources,
        rejected=rejected.causes,
    )


class _HistoryWriter:
    """Without a store, it only plays."""

    def __init__(self, store: Store | None, now: int, *, overrules: bool) -> None:
        self._store = store
        self._now = now
        self._backfill = UsageBackfill(store.usage, overrules=overrules) if store else None

    def save(self, memory: Memory) -> None:
        """In one transaction, so that a `learn` which is killed can be run again."""
        if self._store and self._backfill:
            self._store.save(memory, *self._backfill.writes())

    def play_files(self, engine: Engine, observations: Iterable[Counts], until: int) -> None:
        """For an engine that starts from nothing. The charts take its occupancy before `until`."""
        for log in self._logs(engine, observations, until):
            if self._backfill:
                self._backfill.add(log)

    def play_counted(self, engine: Engine, observations: Iterable[Counts]) -> None:
        """For counts whose crossings the state has already."""
        for log in self._logs(engine, observations):
            if self._backfill:
                self._backfill.add(log.without_crossings())

    def play_unseen(self, engine: Engine, observations: Iterable[Counts]) -> None:
        """For the state's own engine, which goes on as it would have live."""
        for log in self._logs(engine, observations):
            if self._store:
                self._store.usage.add(log)

    def _logs(self, engine: Engine, observations: Iterable[Counts], until: int = NEVER) -> Iterator[CountLog]:
        for log in _daily_logs(engine, observations):
            if self._store:
                self._store.occupancy.add_past(log, self._now, until)
            yield log
        if self._store:
            self._store.occupancy.flush()


def _daily_logs(engine: Engine, observations: Iterable[Counts]) -> Iterator[CountLog]:
    """Give an engine the observations, and take what it has noted after each day that has any."""
    latest = None
    for observation in observations:
        if latest is not None and observation.received > latest:
            if (midnight := observation.received - observation.received % DAY) > latest:
                engine.advance(midnight - 1)
                yield engine.take_usage()
            engine.advance(observation.received - 1)
        engine.submit(observation)
        latest = observation.received
    if latest is not None:
        engine.advance(latest)
        yield engine.take_usage()


class _LiveCounts:
    """What a memory has counted, and when."""

    def __init__(self, site: Site, memory: Memory) -> None:
        self._site = site
        self._memory = memory
        self._stopped = int(memory.section("zones").get("time", -NEVER))
        health = HealthMonitor(site, memory.section("health"))
        kinds = (
            ("door", [door.id for door in site.doors], health.doors),
            ("zone", site.zone_ids, health.zones),
        )
        self._spans = {
            (kind, name): (int(places.first[at]), int(places.last[at]))
            for kind, names, places in kinds
            for at, name in enumerate(names)
            if places.heard[at]
        }
        is_anchored = memory.section("zones").get("regions.counted_at", np.zeros(0)) > -NEVER
        anchored = memory.section("zones").get("regions.ids", np.zeros(0))[is_anchored].tolist()
        self._has_head_count = any(("zone", zone) not in self._spans for zone in anchored)  # an operator's
        self.first = min((first for first, _ in self._spans.values()), default=NEVER)
        self.last = max((last for _, last in self._spans.values()), default=-NEVER)

    def is_superseded_by(self, first: int, last: int) -> bool:
        """Whether files of that span know better than the memory who is there."""
        joined_late = first < self.first <= last + _MAX_GAP and self.last - self.first < _RECENT
        return (joined_late and not self._has_head_count) or self.last < first - _RECENT

    def unseen(self, observations: Iterable[Observation]) -> list[Counts]:
        """The rows that are newer than the memory's last of their place, as they would arrive now.

        A maker's device is left to go on by itself, since its next total holds these people too.
        """
        sources = self._site.settings.sources
        devices = {("door", door) for source in sources for door in source.door_of_line.values()}
        devices |= {("zone", zone) for source in sources for zone in source.zone_of_area.values()}
        last = {place: NEVER if place in devices else span[1] for place, span in self._spans.items()}
        found: list[Counts] = []
        for given in observations:
            assert isinstance(given, Counts)
            kept = np.array([given.time > last.get(place, self.first - 1) for place in _places(given)])
            if kept.any():
                columns = {
                    name: one[kept] for name, one in vars(given).items() if isinstance(one, np.ndarray)
                }
                found.append(replace(given, received=max(given.time, self._stopped), **columns))
        return found

    def after(self, past: Engine, last_rows: Mapping[_Place, Counts]) -> list[Counts]:
        """The memory's counts of each place since the last of the rows that `past` has taken of it."""
        found: list[Counts] = []
        filed = past.memory()
        for (kind, name), (_, last) in self._spans.items():
            row = last_rows.get((kind, name))
            source = row.source if row else "earlier counts"
            since = row.time if row else -NEVER
            if last > max(since, past.now - _RECENT):
                is_door = kind == "door"
                found += (
                    self._door_counts(name, source, since, filed) if is_door else self._level(name, source)
                )
        found.sort(key=attrgetter("time"))
        return [replace(counts, received=max(counts.time, past.now + 1)) for counts in found]

    def _door_counts(self, door: str, source: str, since: int, filed: Memory) -> Iterator[Counts]:
        """A row for each slot of the history after `since`, less what the files have counted of it."""
        first, last = self._spans["door", door]
        in_files = _people_by_slot(filed, door)
        for slot, people in _people_by_slot(self._memory, door).items():
            start, end = (slot - 1) * SLOT, min(slot * SLOT, last)
            if end <= max(since, start):
                continue
            if first <= start < since:
                people = np.maximum(people - in_files.get(slot, 0), 0)
            elif start < first <= since:  # the twin began in this slot, so the overlap can only be guessed
                people = people * (end - since) / (end - start)
            doors = np.array([door])
            yield DoorCounts(
                source=source, time=end, received=end, doors=doors, entered=people[:1], left=people[1:]
            )

    def _level(self, zone: str, source: str) -> Iterator[Counts]:
        _, last = self._spans["zone", zone]
        count = (
            _layers(self._site, self._memory).zones.occupancy(last).value[[self._site.zone_ids.index(zone)]]
        )
        if np.isfinite(count).all():
            yield ZoneLevels(source=source, time=last, received=last, zones=np.array([zone]), counts=count)


def _people_by_slot(memory: Memory, door: str) -> dict[int, Numbers]:
    """Those counted in and out."""
    history = section(memory.section("zones"), "history")
    ways = [history["ids"].tolist().index(f"{way} {door}") for way in ("in", "out")]
    slots = zip(history["slots"].tolist(), history["counts"][ways].T.astype(float), strict=True)
    return {slot: people for slot, people in slots if np.isfinite(people).all()}


def _places(counts: Counts) -> list[_Place]:
    kind, names = ("door", counts.doors) if isinstance(counts, DoorCounts) else ("zone", counts.zones)
    return [(kind, name) for name in names.tolist()]


def _final_memory(engine: Engine) -> Memory:
    engine.sensors.mark_historic()
    return engine.memory()


def _layers(site: Site, memory: Memory) -> Layers:
    return Layers(site, memory, HealthMonitor(site, memory.section("health")))
