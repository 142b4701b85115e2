"""What the store has of an incident or a period.

A zone's time over capacity is the stored usage's, which has every input, for the whole quarter hours. For the
minutes before and after them it is that which its alerts timed; where it had no open alert, as under a mute,
each step of the occupancy history counts whose mean was over.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.twin.alerts.events import AlertEvent, AlertState, Note
from crowdtwin.twin.alerts.reviews import ReviewFrame
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.estimation.usage.table import OVER, QUARTER
from crowdtwin.twin.service.store.incidents import IncidentQuery
from crowdtwin.twin.service.store.occupancy import MAX_FIGURES, OccupancySeries
from crowdtwin.twin.service.store.operations import ActionQuery, LoggedAction
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.site.schema import ZoneEntry
from crowdtwin.twin.site.site import Site

# All chosen.
MAX_INCIDENTS = 500  # the latest of a period
MAX_ACTIONS = 2000
_MAX_EVENTS = 2000  # the latest of one incident
_MARGIN = 5 * MINUTE  # at the least, before and after an incident
_MAX_STEPS = 9000  # a day in the finest steps
_MAX_MAPPED = 6  # incidents of a period whose density is shown


@dataclass(frozen=True)
class IncidentRecord:
    events: Sequence[AlertEvent]  # oldest first; while it is open, the last has its present figures

    @property
    def latest(self) -> AlertEvent:
        return self.events[-1]

    @property
    def closed(self) -> int | None:
        """Notes that are added later send more events, which do not make it last longer."""
        closed = None
        for event in self.events:
            closed = (closed or event.time) if event.state is AlertState.CLOSE else None
        return closed

    @property
    def worst(self) -> Severity:
        return min(event.severity for event in self.events)  # "critical" sorts first

    @property
    def first_answer(self) -> Note[int] | None:
        notes = (note for event in self.events for note in event.notes)
        return next(
            (note for note in notes if note.action in ("acknowledged", "marked_false", "muted")), None
        )

    def seconds_over(self, start: int, end: int) -> float:
        """The part of its time over capacity that lies between two times."""
        timed = [
            one
            for one in self.events
            if one.seconds_over is not None and one.time <= (self.closed or one.time)
        ]
        if not timed:
            return 0.0
        times = [timed[0].opened, *(one.time for one in timed)]
        before, after = np.interp([start, end], times, [0, *(one.seconds_over or 0 for one in timed)])
        return float(after - before)


@dataclass(frozen=True, kw_only=True)
class ZoneRecord:
    zone: ZoneEntry
    column: int  # in the occupancy series
    peak: float | None  # None if its count was never known
    peak_time: int | None
    mean: float | None
    seconds_over: float | None = None  # None without a capacity
    seconds_unknown: float
    incidents: Sequence[IncidentRecord]


@dataclass(frozen=True, kw_only=True)
class Record:
    start: int
    end: int
    subject: IncidentRecord | None  # None for a period
    incidents: Sequence[IncidentRecord]  # oldest first
    actions: Sequence[LoggedAction]
    occupancy: OccupancySeries
    zones: Sequence[ZoneRecord]
    frames: Sequence[tuple[IncidentRecord, ReviewFrame]]
    is_cut: bool  # there were more incidents or actions than it holds


class RecordReader:
    """`snapshot` is the twin's present state, all of whose events must have been committed."""

    def __init__(self, site: Site, store: Store, snapshot: Snapshot) -> None:
        self._site = site
        self._store = store
        self._snapshot = snapshot
        self._present = {alert.id: alert for alert in snapshot.alerts}

    def incident(self, alert: str) -> Record | None:
        """With some time before and after it. None if no event of it is kept."""
        if (incident := self._incident(alert)) is None:
            return None
        now = self._snapshot.time
        latest = incident.latest
        closed = incident.closed or now
        margin = max(_MARGIN, (closed - latest.opened) // 4)
        start = latest.opened - margin
        end = min(closed + margin, now)
        actions = self._store.actions.find(ActionQuery(start=start, end=end, limit=MAX_ACTIONS))
        actions |= self._store.actions.find(ActionQuery(alert=alert, limit=MAX_ACTIONS))
        frames = self._frames(incident)
        chosen = [frames[0], max(frames, key=peak_density), frames[-1]] if frames else []
        occupancy, zones = self._zones({latest.zone, *latest.whole_zones}, start, end, [incident])
        return Record(
            start=start,
            end=end,
            subject=incident,
            incidents=[incident],
            actions=[one for _, one in sorted(actions.items()) if one.alert in (None, alert)],
            occupancy=occupancy,
            zones=zones,
            frames=[(incident, frame) for frame in {frame.time: frame for frame in chosen}.values()],
            is_cut=len(actions) >= MAX_ACTIONS or incident.events[0].seq > 0,
        )

    def period(self, start: int, end: int, zone: str | None) -> Record:
        """Of one zone, or of the whole site. Test alerts are left out."""
        store = self._store
        found = store.incidents.find(IncidentQuery(start=start, end=end, zone=zone, limit=MAX_INCIDENTS))
        read = (self._incident(one.latest.id) or IncidentRecord([one.latest]) for one in reversed(found))
        incidents = [incident for incident in read if not incident.latest.test]
        actions = store.actions.find(ActionQuery(start=start, end=end, limit=MAX_ACTIONS))
        shown = {None, *(incident.latest.id for incident in incidents)}
        reviews = ((one, self._frames(one)) for one in sorted(incidents, key=lambda one: one.worst))
        densest = ((incident, max(frames, key=peak_density)) for incident, frames in reviews if frames)
        occupancy, zones = self._zones({zone}, start, end, incidents)
        return Record(
            start=start,
            end=end,
            subject=None,
            incidents=incidents,
            actions=[one for one in reversed(actions.values()) if zone is None or one.alert in shown],
            occupancy=occupancy,
            zones=zones,
            frames=list(islice(densest, _MAX_MAPPED)),
            is_cut=len(found) >= MAX_INCIDENTS or len(actions) >= MAX_ACTIONS,
        )

    def _incident(self, alert: str) -> IncidentRecord | None:
        events = self._store.incidents.events(alert, _MAX_EVENTS)
        snapshot = self._snapshot
        if events and (present := self._present.get(alert)) and present.seq == events[-1].seq:
            events.append(replace(present, time=snapshot.time, seconds_over=snapshot.seconds_over[alert]))
        return IncidentRecord(events) if events else None

    def _frames(self, incident: IncidentRecord) -> list[ReviewFrame]:
        alert = incident.latest.id
        return self._store.incidents.review(alert, self._snapshot.reviews.get(alert, ()))

    def _zones(
        self, names: set[str | None], start: int, end: int, incidents: Sequence[IncidentRecord]
    ) -> tuple[OccupancySeries, list[ZoneRecord]]:
        """The named zones or, if the site has none of them, all."""
        zones = [zone for zone in self._site.zones if zone.id in names] or self._site.zones
        steps = min(_MAX_STEPS, MAX_FIGURES // max(len(zones), 1) - 2)
        ids = tuple(zone.id for zone in zones)
        step = (end - start) // max(steps, 1) + 1
        series = self._store.occupancy.read(ids, start, end, step=step, now=self._snapshot.time)
        first = min(start + -start % QUARTER, end)
        last = max(end - end % QUARTER, first)
        over = np.zeros(self._store.usage.columns.count)
        with self._store.usage.reading() as reader:
            for table in reader.tables(first, last) if first < last else ():
                over += table.counts[OVER].sum(axis=0)
        records = []
        for column, zone in enumerate(zones):
            own = [one for one in incidents if one.latest.zone == zone.id]
            record = _zone_record(zone, series, column, start, end, own)
            if zone.capacity:
                rims = (_seconds_over(record, series, *span) for span in ((start, first), (last, end)))
                record = replace(record, seconds_over=over[self._site.zone_ids.index(zone.id)] + sum(rims))
            records.append(record)
        return series, records


def peak_density(frame: ReviewFrame) -> float:
    return float(np.nanmax(frame.density, initial=0))


def _zone_record(
    zone: ZoneEntry,
    series: OccupancySeries,
    column: int,
    start: int,
    end: int,
    incidents: Sequence[IncidentRecord],
) -> ZoneRecord:
    times = np.array(series.times, np.int64)
    ends = times + series.times.step
    seconds = (np.minimum(ends, end) - np.maximum(times, start)) / SECOND
    counts = series.figures.value[:, column]
    known = ~np.isnan(counts)
    peaks = [(float(series.peak[at, column]), max(int(times[at]), start)) for at in np.flatnonzero(known)]
    for incident in _timed(incidents):
        # The history lacks its newest step.
        peaks += [
            (one.people, one.time)
            for one in incident.events
            if one.people and one.state is not AlertState.CLOSE and start <= one.time <= end
        ]
    peak, peak_time = max(peaks, key=lambda one: (round(one[0]), -one[1]), default=(None, None))
    return ZoneRecord(
        zone=zone,
        column=column,
        peak=peak,
        peak_time=peak_time,
        mean=float(np.average(counts[known], weights=seconds[known])) if seconds[known].sum() else None,
        seconds_unknown=float(seconds[~known & (ends <= end)].sum()),
        incidents=incidents,
    )


def _seconds_over(record: ZoneRecord, series: OccupancySeries, start: int, end: int) -> float:
    times = np.array(series.times, np.int64)
    ends = times + series.times.step
    is_over = series.figures.value[:, record.column].round() > (record.zone.capacity or np.inf)
    timed = _timed(record.incidents)
    for incident in timed:
        is_over &= (ends <= incident.latest.opened) | (times >= (incident.closed or end))
    untimed = (np.minimum(ends, end) - np.maximum(times, start))[is_over].clip(min=0).sum() / SECOND
    return float(untimed) + sum(incident.seconds_over(start, end) for incident in timed)


def _timed(incidents: Sequence[IncidentRecord]) -> list[IncidentRecord]:
    return [
        one for one in incidents if one.latest.kind is Kind.CAPACITY and one.latest.seconds_over is not None
    ]
