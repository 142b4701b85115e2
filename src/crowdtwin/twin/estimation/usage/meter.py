"""Note every change of a zone's count and every crossing, at little cost to the engine.

A report's people are spread evenly over its interval, which holds its end but not its start. A single
crossing is put at its instant. After a gap, running totals are spread over the gap, whereas a plain count
holds only its last period: the counter was off before.

A door is watched during the intervals that a periodic counter has reported, while a counter that reports
each crossing is healthy, and, where it has no counter, while a tracking source sees it.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, NEVER
from crowdtwin.twin.estimation.usage.columns import UsageColumns
from crowdtwin.twin.estimation.usage.log import CountLog, Spans, Times
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex
from crowdtwin.twin.sensors.health.places import PlaceHealth
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import Increments, Measurement, Redating
from crowdtwin.twin.state.figures import Figures

# All chosen.
BOOKING_MARGIN = 15 * MINUTE  # before and after a booking, in which its people come and go
_MAX_SPREAD = 35 * DAY  # a monthly report fits
_MAX_TIMED = 2 * HOUR  # of a report that still says at what hour its people came
_BAND_INTERVAL = 5 * MINUTE
_COUNTER_KEEPS = DAY  # its door after it has fallen silent, as its totals may yet catch up
_MAX_BUFFERED = 100_000  # cells, before they are reduced to changes

_UNKNOWN = -1.0  # stands for NaN, which equals nothing


class UsageMeter:
    """It grows with the input until `take` is called. One thread owns it, with the engine.

    Args:
        site: the site.
        doors: the health of its doors' counters.
    """

    def __init__(self, site: Site, doors: PlaceHealth) -> None:
        self.columns = UsageColumns(site)
        self._health = doors
        self._door_index = {door.id: at for at, door in enumerate(site.doors)}
        self._zones = len(site.zones)
        places = len(self.columns.ids.places)
        self._start = NEVER
        # A row has each zone's count, and then 0 for each place that is watched.
        self._first = self._last = np.full(self._zones + places, _UNKNOWN)
        self._buffer: list[tuple[int, Numbers, Mask, Mask]] = []
        self._changes: list[tuple[Indices, Times, Numbers]] = []
        self._increments: list[tuple[Indices, Times, Times, Numbers, Mask, Mask, Times, Mask]] = []
        self._bands: dict[int, Figures] = {}
        self._peak = np.full(self._zones, _UNKNOWN)
        self._track_totals = np.zeros((places, 2))
        self._is_tracked = np.zeros(places, bool)

    def add_occupancy(self, now: int, occupancy: Figures) -> None:
        """Give the zones' counts after every input, and whenever a count or a counter lapses."""
        health = self._health
        is_gate = (now <= health.valid_until) & (health.period == 0) & (health.failed_since == NEVER)
        self._buffer.append((now, occupancy.value, is_gate, self._is_tracked))
        self._bands[now - now % _BAND_INTERVAL] = occupancy
        if len(self._buffer) * len(self._last) > _MAX_BUFFERED:
            self._reduce()

    def add_measurements(self, measurements: Iterable[Measurement]) -> None:
        """Take what the sensor stage has accepted."""
        for one in measurements:
            if isinstance(one, Increments):
                rows = one.rows
                self._add(
                    rows["door"],
                    rows["start"],
                    rows["end"],
                    rows["people"],
                    rows["backlog"],
                    rows["cumulative"],
                )
            elif isinstance(one, Redating):
                was = one.was
                starts, ends = np.array([(was.start, one.increment.start), (was.end, one.increment.end)])
                no = np.zeros(2, bool)
                self._add(
                    np.full(2, self._door_index[was.door]),
                    starts,
                    ends,
                    np.outer((-1, 1), was.people),
                    no,
                    no,
                )

    def add_track_totals(self, now: int, totals: Numbers, in_view: Mask) -> None:
        """Take the tracks that have passed so far, as [place, in or out]. Counters come first."""
        has_counter = np.zeros(len(totals), bool)
        has_counter[: len(self._door_index)] = now <= self._health.valid_until + _COUNTER_KEEPS
        passed = np.nan_to_num(totals - self._track_totals) * ~has_counter[:, None]
        self._track_totals = np.fmax(totals, self._track_totals)
        self._is_tracked = in_view & ~has_counter & ~np.isnan(totals[:, 0])
        if len(places := np.flatnonzero(passed.any(axis=1))):
            at = np.full(len(places), now)
            no = np.zeros(len(places), bool)
            self._increments.append((places, at, at, passed[places], no, no, 0 * at, no))

    def take_peak(self) -> Numbers:
        """Each zone's highest count since the last call; NaN if it was never known."""
        self._reduce()
        peak = self._peak
        self._peak = np.full(self._zones, _UNKNOWN)
        return np.where(peak < 0, np.nan, peak)

    def take(self, now: int, schedule: ScheduleIndex) -> CountLog:
        """All since the last call, up to and including `now`."""
        self._reduce()
        start = min(self._start, now + 1)
        known = np.flatnonzero(self._first >= 0)
        at_start = known, np.full(len(known), start), self._first[known]
        columns, times, values = map(np.concatenate, zip(at_start, *self._changes, strict=True))
        spans = Spans.of_changes(
            columns, times.clip(min=start), np.where(values < 0, np.nan, values), now + 1
        )
        gates = spans.where(spans.columns >= self._zones)
        crossings, untimed, reported = self._crossings()
        watched = gates._replace(columns=gates.columns - self._zones).followed_by(reported)
        log = CountLog(
            start=start,
            end=now + 1,
            counts=spans.where(spans.columns < self._zones),
            watched=watched,
            crossings=crossings,
            untimed=untimed,
            bookings=_bookings(schedule, start - 2 * BOOKING_MARGIN, now + 2 * BOOKING_MARGIN),
            dated=tuple(one for one in schedule.dated if one.start <= now and one.end >= start),
            bands=self._bands,
        )
        self._start = now + 1
        self._first = self._last
        self._changes = []
        self._increments = []
        self._bands = dict([*self._bands.items()][-1:])
        return log

    def _add(
        self, doors: Indices, starts: Times, ends: Times, people: Numbers, backlog: Mask, cumulative: Mask
    ) -> None:
        """The fields of `IncrementRow` as arrays, which are kept. Negative people take a count back."""
        health = self._health
        works = health.failed_since[doors] == NEVER
        self._increments.append(
            (doors, starts, ends, people, backlog, cumulative, health.period[doors], works)
        )

    def _reduce(self) -> None:
        """Keep of the buffered rows only what has changed."""
        if not self._buffer:
            return
        times, counts, is_gate, is_watched = map(np.array, zip(*self._buffer, strict=True))
        self._buffer = []
        if self._start == NEVER:
            self._start = int(times[0])
        is_watched[:, : is_gate.shape[1]] |= is_gate
        counts = np.fmax(counts, _UNKNOWN)
        rows = np.vstack([self._last, np.hstack([counts, np.where(is_watched, 0, _UNKNOWN)])])
        row, column = np.nonzero(rows[1:] != rows[:-1])
        self._changes.append((column, times[row], rows[row + 1, column]))
        self._last = rows[-1].copy()
        self._peak = np.maximum(self._peak, counts.max(axis=0))

    def _crossings(self) -> tuple[Spans, Spans, Spans]:
        """Who passed when, those whose hour is not known, and the intervals that were reported."""
        if not self._increments:
            return (_spans([]),) * 3
        places, starts, ends, people, backlog, cumulative, period, works = map(
            np.concatenate, zip(*self._increments, strict=True)
        )
        last_period = np.maximum(starts, ends - period)
        is_untimed = ends - np.where((period > 0) & ~cumulative, last_period, starts) > _MAX_TIMED
        starts = np.where(backlog & ~(cumulative & (period > 0)), last_period, starts)
        starts = starts.clip(ends - _MAX_SPREAD, ends - 1)
        row, way = np.nonzero(people)
        rates = people[row, way] / (ends - starts)[row]
        reported = Spans(places, np.where(backlog, last_period, starts), ends, np.zeros(len(ends)))
        is_reported = (period > 0) & works & (people >= 0).all(axis=1) & (reported.starts < ends)
        crossings = Spans(2 * places[row] + way, starts[row], ends[row], rates)
        return crossings, crossings.where(is_untimed[row]), reported.where(is_reported)


def _bookings(schedule: ScheduleIndex, first: int, last: int) -> Spans:
    """An entry at a door, such as a train, books nothing."""
    entries = (entry for entry in schedule.between(first, last) if entry.door is None)
    placed = ((schedule.place(entry)[0], entry.start, entry.end) for entry in entries)
    return _spans([(zone, start, end) for zone, start, end in placed if zone is not None and start < end])


def _spans(rows: Sequence[tuple[int, int, int]]) -> Spans:
    columns, starts, ends = np.array(rows, np.int64).reshape(-1, 3).T
    return Spans(columns, starts, ends, np.ones(len(rows)))
