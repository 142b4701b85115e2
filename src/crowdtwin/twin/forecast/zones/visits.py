"""The people whom the schedule brings.

An entry in a zone is a sitting: its people come evenly from 15 minutes before its start to 2 minutes after,
and leave within 5 minutes of its end. An entry at a door is a stream: they come evenly from start to end,
and each stays for an exponential time with the zone's mean. Where an entry gives no number of people, it is
an exponential moving average over earlier entries of that title or weekly time, or else of that kind.
"""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import HOUR, MINUTE, SECOND, to_datetime
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY, slot_of
from crowdtwin.twin.estimation.zones.layer import ZoneLayer
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex
from crowdtwin.twin.state.situation import ScheduleEntry

# All chosen.
_EARLY = 15 * MINUTE  # people take their seats from this long before the start
_LATE = 2 * MINUTE  # until this long after it
_LEAVING = 5 * MINUTE  # and leave this long either side of the end
_LINGER = 6 * HOUR  # after an entry's end, when its people no longer matter
_REPORTED = HOUR  # after an entry's end, when its counts are in
_MAX_KEYS = 10_000
_OWN_SHARE = 0.4  # the latest attendance's weight in the average of its title or weekly time
_KIND_SHARE = 0.1  # and in that of its kind


@dataclass(frozen=True)
class ScheduledVisits:
    """Entries as arrays. People come to a zone for a sitting, or stream through a door and then disperse."""

    start: Numbers  # [entry, 1]
    end: Numbers
    stay: Numbers  # [entry, 1]: the mean stay of those who stream in; 0 for a sitting
    people: Numbers  # [entry]
    zones: Numbers  # [zone, entry]: 1 where they are
    coming: Numbers  # [way, entry]: the share who come this way
    going: Numbers

    @property
    def sitting(self) -> Mask:
        return np.logical_not(self.stay[:, 0])

    def arrived(self, times: Numbers) -> Numbers:
        """[entry, time]: the share who have come."""
        seated = (times - self.start + _EARLY) / (_EARLY + _LATE)
        return np.clip(np.where(self.stay, (times - self.start) / (self.end - self.start), seated), 0, 1)

    def present(self, times: Numbers) -> Numbers:
        """[entry, time]: the share who are there."""
        stay = np.maximum(self.stay, 1)
        length = self.end - self.start
        since_end, since_start = (np.maximum(times - edge, 0) / stay for edge in (self.end, self.start))
        streamed = stay / length * (np.exp(-since_end) - np.exp(-since_start))
        early = np.minimum(_LEAVING, length / 10)
        staying = np.clip((self.end + _LEAVING - times) / (_LEAVING + early), 0, 1)
        present: Numbers = np.where(self.stay, streamed, self.arrived(times) * staying)
        return present

    def passed(self, times: Numbers) -> Numbers:
        """[way, time]: people through each way so far."""
        arrived = self.people[:, None] * self.arrived(times)
        passed: Numbers = self.coming @ arrived + self.going @ (
            arrived - self.people[:, None] * self.present(times)
        )
        return passed

    def background(self, time: int, people: Numbers, before: Numbers) -> Numbers:
        """[zone]: those of `people` who did not come for an entry, given how many there were `before`."""
        present = self.present(np.array([time], float))[:, 0]
        others = np.maximum(people - self.zones @ (self.people * present * ~self.sitting), 0)
        in_session = self.zones @ (present * self.sitting) > 0
        return np.where(in_session, np.minimum(others, np.nan_to_num(before)), others)


class AttendanceModel:
    """How many came to earlier entries: those of one title or weekly time, and those of one kind."""

    def __init__(self, timezone: tzinfo, memory: StateDict) -> None:
        self._timezone = timezone
        self._people: dict[str, float] = {}
        if memory:
            self._people = dict(zip(memory["keys"].tolist(), memory["people"].tolist(), strict=True))

    def state_dict(self) -> StateDict:
        return {"keys": np.array(list(self._people), str), "people": np.array(list(self._people.values()))}

    def adopt(self, other: "AttendanceModel") -> None:
        self._people = other._people | self._people

    def expected(self, entry: ScheduleEntry) -> float:
        if entry.people is not None:
            return entry.people
        own, kind = self._keys(entry)
        return self._people.get(own, self._people.get(kind, 0.0))

    def learn(self, entry: ScheduleEntry, people: float) -> None:
        for key, share in zip(self._keys(entry), (_OWN_SHARE, _KIND_SHARE), strict=True):
            self._people[key] = share * people + (1 - share) * self._people.pop(key, people)
        while len(self._people) > _MAX_KEYS:
            del self._people[next(iter(self._people))]

    def _keys(self, entry: ScheduleEntry) -> tuple[str, str]:
        kind = f"{entry.zone}\n{entry.door}\n{entry.kind[:40]}"
        return (
            f"{kind}\n{entry.title[:80] or to_datetime(entry.start, self._timezone).strftime('%w %H:%M')}",
            kind,
        )


class VisitModel:
    """Turns schedule entries into visits, and learns their attendance from a zone layer's history."""

    def __init__(self, layer: ZoneLayer, attendance: AttendanceModel) -> None:
        self._layer = layer
        self._attendance = attendance

    def visits(
        self, schedule: ScheduleIndex, first: int, last: int, open_ways: Mask
    ) -> ScheduledVisits | None:
        """The entries whose people are about at some time from `first` to `last`; None if there are none."""
        entries = list(filter(schedule.brings_people, schedule.between(first - _LINGER, last + _EARLY)))
        return self._visits(schedule, entries, open_ways) if entries else None

    def record_planned(self, slot: int) -> None:
        """Write into the history the part of an ended slot's counts that the schedule explains."""
        layer = self._layer
        time = slot * SLOT
        visits = self.visits(layer.schedule, time, time, layer.open_ways)
        if visits is None or not layer.was_normal_since(time - SLOT):
            return
        history = layer.history
        zones = layer.zone_rows
        column = history.column(slot)
        people = history.counts[zones, column].astype(float)
        before = history.background(zones, np.array([column - 1]))[:, 0]
        history.planned[zones, column] = np.nan_to_num(people - visits.background(time, people, before))
        passed = np.diff(visits.passed(np.array([time - SLOT, time], float)))
        history.planned[layer.way_rows, column] += passed[:, 0]

    def learn(self, slot: int) -> None:
        """Learn the attendance of the entries whose counts have just come in full."""
        schedule = self._layer.schedule
        for entry in schedule.between(slot * SLOT - _REPORTED - SLOT, slot * SLOT - _REPORTED):
            if slot_of(entry.end + _REPORTED) == slot and schedule.brings_people(entry):
                self._learn_entry(entry, slot)

    def _learn_entry(self, entry: ScheduleEntry, slot: int) -> None:
        """Entries that overlap in one place share its counts in proportion to their expected people."""
        graph = self._layer.graph
        history = self._layer.history
        schedule = self._layer.schedule
        others = [
            other
            for other in schedule.between(entry.start - SLOT, entry.end + SLOT)
            if other is not entry
            and (other.zone, other.door) == (entry.zone, entry.door)
            and schedule.brings_people(other)
        ]
        visits = self._visits(schedule, [entry, *others], np.ones(len(graph.ways), bool))
        zone, door = schedule.place(entry)
        slots = np.arange(max(entry.start // SLOT, slot - 7 * SLOTS_A_DAY), slot_of(entry.end) + 1)
        edges = (slots * SLOT).astype(float)
        if door is None:
            row = zone or 0
            shares = visits.present(edges)[:, 1:]
        else:
            row = len(graph.zones) + 2 * door
            shares = np.diff(visits.arrived(edges))
        columns = slots + history.column(0)
        before = np.nan_to_num(history.background(np.array([row]), columns[:1])[0, 0])
        came = history.counts[row, columns[1:]] - max(before, 0)
        expected = shares * np.maximum(visits.people, 1)[:, None]
        seen = ~np.isnan(came) & (shares[0] > 0)
        if seen.any():
            own = came[seen] @ (expected[0, seen] / expected[:, seen].sum(axis=0)) / shares[0, seen].sum()
            self._attendance.learn(entry, max(float(own), 0.0))

    def _visits(
        self, schedule: ScheduleIndex, entries: list[ScheduleEntry], open_ways: Mask
    ) -> ScheduledVisits:
        graph = self._layer.graph
        filters = self._layer.estimator.filters
        stays = filters.stay * SECOND
        zones = np.zeros((len(graph.zones), len(entries)))
        stay = np.zeros((len(entries), 1))
        coming, going = np.zeros((2, len(graph.ways), len(entries)))
        use = (filters.traffic + 1) * open_ways
        for index, entry in enumerate(entries):
            zone, door = schedule.place(entry)
            if zone is not None:
                zones[:, index] = (graph.parts >= graph.parts[zone]).all(axis=1)
                coming[:, index], going[:, index] = use * (graph.zone_ways[zone] == np.array([[1], [-1]]))
            if door is not None:
                stay[index] = HOUR if zone is None else stays[zone]
                if open_ways[2 * door]:
                    coming[:, index] = np.arange(len(use)) == 2 * door
        start, end = np.array([(e.start, max(e.end, e.start + SECOND)) for e in entries], float).T[..., None]
        people = np.array([self._attendance.expected(entry) for entry in entries])
        coming, going = (shares / np.maximum(shares.sum(axis=0), 1) for shares in (coming, going))
        return ScheduledVisits(start, end, stay, people, zones, coming, going)
