"""The people whom the schedule brings, and the ways that they pass.

An entry in a zone is a sitting: its people come evenly round its start and leave evenly round its end, as
`attendance` has learned. An entry at a door is a stream: they come evenly from start to end, and each stays
for an exponential time with the zone's mean. They come from outside and go back there by the fewest doors,
shared out as those doors' traffic has been.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.ingest.times import HOUR, MINUTE, SECOND
from crowdtwin.twin.estimation.zones.graph import OUTSIDE
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY, slot_of
from crowdtwin.twin.estimation.zones.layer import ZoneLayer
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex
from crowdtwin.twin.forecast.zones.attendance import AttendanceModel, measure_ramps
from crowdtwin.twin.state.situation import VEHICLES, ScheduleEntry

# All chosen.
_EARLIEST = 2 * HOUR  # before an entry's start, that its people may come
_LINGER = 6 * HOUR  # after its end, when they no longer matter
_ALIGHTING_STAY = MINUTE
_REPORTED = HOUR  # after its end, when its counts are in

_Shares = dict[int, float]  # by zone or by way


class _Spread(NamedTuple):
    """A sparse [row, entry] matrix that is quick to make, as one is needed for every slot."""

    size: int
    row: Indices
    entry: Indices
    share: Numbers

    @classmethod
    def of(cls, size: int, entries: Iterable[_Shares]) -> "_Spread":
        cells = [(row, entry, share) for entry, rows in enumerate(entries) for row, share in rows.items()]
        row, entry, share = np.array(cells).reshape(-1, 3).T
        return cls(size, row.astype(np.intp), entry.astype(np.intp), share)

    def __matmul__(self, values: Numbers) -> Numbers:
        """[row, time] from [entry, time]."""
        total = np.zeros((self.size, values.shape[1]))
        np.add.at(total, self.row, self.share[:, None] * values[self.entry])
        return total


@dataclass(frozen=True, kw_only=True)
class ScheduledVisits:
    """Entries as arrays [entry, 1]. Times are microseconds."""

    start: Numbers
    end: Numbers
    ramps: Numbers  # [before or after the start, then the end; entry, 1]
    stay: Numbers  # the mean stay of those who stream in; 0 for a sitting
    people: Numbers
    zones: _Spread  # the share of them who are in each zone
    coming: _Spread  # and who come by each way
    going: _Spread

    def arrived(self, times: Numbers) -> Numbers:
        """[entry, time]: the share who have come."""
        early, late = self.ramps[:2]
        seated = (times - self.start + early) / (early + np.minimum(late, (self.end - self.start) / 2))
        return np.clip(np.where(self.stay, (times - self.start) / (self.end - self.start), seated), 0, 1)

    def present(self, times: Numbers) -> Numbers:
        """[entry, time]: the share who are there."""
        stay = np.maximum(self.stay, 1)
        length = self.end - self.start
        since_end, since_start = (np.maximum(times - edge, 0) / stay for edge in (self.end, self.start))
        streamed = stay / length * (np.exp(-since_end) - np.exp(-since_start))
        early, late = self.ramps[2:]
        staying = np.clip((self.end + late - times) / (late + np.minimum(early, length / 10)), 0, 1)
        present: Numbers = np.where(self.stay, streamed, self.arrived(times) * staying)
        return present

    def passed(self, times: Numbers) -> Numbers:
        """[way, time]: people through each way from the first of `times` on."""
        arrived = self.people * self.arrived(times)
        passed = self.coming @ arrived + self.going @ (arrived - self.people * self.present(times))
        return passed - passed[:, :1]

    def background(self, time: int, people: Numbers, before: Numbers) -> Numbers:
        """[zone]: those of `people` who did not come for an entry, given how many there were `before`."""
        present = self.present(np.array([time], float))
        streamed, seated = (
            self.zones @ (present * np.hstack([self.people * (self.stay > 0), self.stay == 0]))
        ).T
        others = np.maximum(people - streamed, 0)
        since_first: Numbers = np.where(seated > 0, np.minimum(others, np.nan_to_num(before)), others)
        return since_first

    def attending(self, times: Numbers, now_attending: Numbers) -> Numbers:
        """[zone, time], from now. Where more or fewer have come than were due, that lasts while they stay."""
        shares = self.present(times)
        expected = self.zones @ (self.people * shares)
        here = self.zones @ (np.maximum(self.people, 1) * np.minimum(shares, shares[:, :1]))
        lasting = here / np.maximum(here[:, :1], 1e-9)
        attending: Numbers = np.maximum(expected + (now_attending[:, None] - expected[:, :1]) * lasting, 0)
        return attending

    def is_moving(self, now: int) -> Mask:
        """[zone, then way]: an entry's people are coming or going there, give or take a slot."""
        times = np.array([now - SLOT, now + SLOT], float)
        moved = np.abs(np.diff(self.present(times))) * (self.stay == 0) + np.diff(self.arrived(times))
        return np.append(self.zones @ moved, self.coming @ moved + self.going @ moved) > 0


class VisitModel:
    """Turns schedule entries into visits, and learns their attendance from a zone layer's history."""

    def __init__(self, layer: ZoneLayer, attendance: AttendanceModel, capacity: Numbers) -> None:
        """The people of an entry in a building are shared among its rooms by their `capacity` [zone]."""
        self._layer = layer
        self._attendance = attendance
        self._room_weight = np.nan_to_num(capacity, nan=1.0)
        graph = layer.graph
        self._exits: dict[int, list[int]] = defaultdict(
            list
        )  # by region: the ways that lead nearer the outside
        for way in np.flatnonzero(graph.depth[graph.target] < graph.depth[graph.source]).tolist():
            self._exits[int(graph.source[way])].append(way)
        self._place = cache(self._find_place)

    def visits(self, schedule: ScheduleIndex, first: int, last: int) -> ScheduledVisits | None:
        """The entries whose people are about at some time from `first` to `last`; None if there are none."""
        entries = [
            entry
            for entry in schedule.between(first - _LINGER, last + _EARLIEST)
            if schedule.brings_people(entry) and (entry.door or entry.end > first - 2 * _REPORTED)
        ]
        if entries and not schedule.calendar.is_blank:
            is_closed = schedule.calendar.closures([entry.start for entry in entries])
            entries = [
                entry
                for index, entry in enumerate(entries)
                if entry.door or not is_closed[schedule.place(entry)[0], index]
            ]
        return self._visits(schedule, entries) if entries else None

    def record_planned(self, slot: int) -> None:
        """Write into the history the part of an ended slot's counts that the schedule explains."""
        layer = self._layer
        time = slot * SLOT
        visits = self.visits(layer.schedule, time, time)
        if visits is None:
            return
        history = layer.history
        column = history.column(slot)
        people = history.counts[layer.zone_rows, column].astype(float)
        before = history.background(np.arange(len(people)), np.array([column - 1]))[:, 0]
        history.planned[layer.zone_rows, column] += np.nan_to_num(
            people - visits.background(time, people, before)
        )
        passed = visits.passed(np.array([time - SLOT, time], float))[:, 1]
        history.planned[layer.way_rows, column] += passed

    def learn(self, slot: int) -> None:
        """Learn from the entries whose counts have just come in full."""
        schedule = self._layer.schedule
        for entry in schedule.between(slot * SLOT - _REPORTED - SLOT, slot * SLOT - _REPORTED):
            if slot_of(entry.end + _REPORTED) == slot and schedule.brings_people(entry):
                self._learn_entry(entry, slot)

    def _learn_entry(self, entry: ScheduleEntry, slot: int) -> None:
        """Entries that overlap in one place share its counts in proportion to their expected people."""
        history = self._layer.history
        schedule = self._layer.schedule
        others = [
            other
            for other in schedule.between(entry.start - _EARLIEST, entry.end + _REPORTED)
            if other is not entry and (other.zone, other.door) == (entry.zone, entry.door)
        ]
        visits = self._visits(schedule, [entry, *others])
        zone, door = schedule.place(entry)
        slots = np.arange(max((entry.start - _EARLIEST) // SLOT, slot - 7 * SLOTS_A_DAY), slot + 1)
        edges = (slots * SLOT).astype(float)
        columns = slots + history.column(0)
        row = np.array([zone or 0 if door is None else self._layer.way_rows.start + 2 * door])
        counts = history.counts[row, columns] + 0 * history.planned[row, columns].astype(float)
        if door is None:
            shares = visits.present(edges) * ((entry.start < edges) & (edges < entry.end + SLOT))
            ramps = None if others else measure_ramps(entry, edges, counts)
        else:
            shares = np.diff(visits.arrived(edges), prepend=0)
            ramps = None
        # An entry's first crowd is taken for background until its ramps are known, so look before them.
        first = max(entry.start - (0 if ramps is None else ramps[0]), edges[0])
        before = history.background(row, columns[[edges.searchsorted(first, "right") - 1]])[0, 0]
        came = counts - np.fmax(before, 0)
        expected = shares * np.maximum(visits.people, 1)
        seen = ~np.isnan(came) & (shares[0] > 0)
        if seen.any():
            own = came[seen] @ (expected[0, seen] / expected[:, seen].sum(axis=0)) / shares[0, seen].sum()
            self._attendance.learn(entry, max(float(own), 0.0), ramps)

    def _visits(self, schedule: ScheduleIndex, entries: list[ScheduleEntry]) -> ScheduledVisits:
        graph = self._layer.graph
        stays = self._layer.estimator.filters.stay * SECOND
        places = [schedule.place(entry) for entry in entries]
        zones, coming, going = zip(*map(cache(self._spread), places), strict=True)
        stay = np.array(
            [0 if door is None else HOUR if zone is None else stays[zone] for zone, door in places]
        )
        # Without a counter no stay is learned, and those who alight from a vehicle only pass through.
        heard = self._layer.estimator.heard
        alighting = [
            door is not None and not heard[door] and entry.kind.casefold() in VEHICLES
            for entry, (_, door) in zip(entries, places, strict=True)
        ]
        start, end = np.array([(e.start, max(e.end, e.start + SECOND)) for e in entries], float).T[..., None]
        people, ramps = zip(*map(self._attendance.expected, entries), strict=True)
        return ScheduledVisits(
            start=start,
            end=end,
            ramps=np.array(ramps).T[..., None],
            stay=np.where(alighting, float(_ALIGHTING_STAY), stay)[:, None],
            people=np.array(people, float)[:, None],
            zones=_Spread.of(len(graph.zones), zones),
            coming=_Spread.of(len(graph.ways), coming),
            going=_Spread.of(len(graph.ways), going),
        )

    def _spread(self, place: tuple[int | None, int | None]) -> tuple[_Shares, _Shares, _Shares]:
        """Where the people of an entry at this zone and door are, and the ways that they come and go by."""
        zone, door = place
        regions, zones = ({}, {}) if zone is None else self._place(zone)
        if door is None:
            coming = self._route(regions, inward=True)
        else:
            coming = self._route({int(self._layer.graph.source[2 * door]): 1.0}, inward=True) | {
                2 * door: 1.0
            }
        return zones, coming, self._route(regions, inward=False)

    def _find_place(self, zone: int) -> tuple[_Shares, _Shares]:
        """The shares of a zone's visitors in each region, and in each zone."""
        graph = self._layer.graph
        own = graph.sparse_parts[[zone]].toarray()[0]
        weights = (np.arange(len(own)) == zone) * 1.0 if own[zone] else own * self._room_weight
        regions = weights / weights.sum()
        zones = graph.sparse_parts @ regions
        return tuple(  # type: ignore[return-value]
            {at: shares[at] for at in np.flatnonzero(shares).tolist()} for shares in (regions, zones)
        )

    def _route(self, regions: _Shares, *, inward: bool) -> _Shares:
        """The share of these regions' visitors who pass each way on their way in, or out."""
        target = self._layer.graph.target
        traffic = self._layer.estimator.filters.traffic
        ways: _Shares = defaultdict(float)
        while regions:
            onward: _Shares = defaultdict(float)
            for region, share in regions.items():
                exits = self._exits.get(region, [])
                use = [traffic[way ^ inward] + 1 for way in exits]
                total = sum(use)
                for way, weight in zip(exits, use, strict=True):
                    ways[way ^ inward] += share * weight / total
                    onward[int(target[way])] += share * weight / total
            onward.pop(OUTSIDE, None)
            regions = onward
        return ways
