"""What the plan draws: now, in the recent past, and in the forecast."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from crowdtwin.detectors.findings import SiteFields
from crowdtwin.ingest.times import MINUTE, TimeForm
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.alerts.events import AlertEvent, written
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.service.dashboard.coverage import describe_coverage
from crowdtwin.twin.service.dashboard.forces import size_of, write_forces
from crowdtwin.twin.service.dashboard.people import PeopleWriter
from crowdtwin.twin.service.dashboard.recent import Recent
from crowdtwin.twin.service.dashboard.wire import Section, pack
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.insight import Insight, InView

PAST = 5 * MINUTE

_ROOM_FOR_PEOPLE, _ROOM_FOR_FORCES = 48 * 2**20, 32 * 2**20  # bytes
_MOMENTS_AT_ONCE = 4  # so that a page can play on while it asks for more
_SECONDS = TimeForm()


@dataclass(frozen=True, kw_only=True)
class _Moment:
    time: int
    people: bytes
    in_view: InView
    alerts: tuple[AlertEvent, ...]
    doors: Mapping[str, Passage]


class Scenes:
    """Only people are encoded unasked, once a second. Of the rest, the past holds the twin's own arrays."""

    def __init__(self, space: Space) -> None:
        self._plane, self._people = space.plane, PeopleWriter(space)
        self._moments = Recent[_Moment](span=PAST, room=_ROOM_FOR_PEOPLE)
        self._fields = Recent[SiteFields](span=PAST, room=_ROOM_FOR_FORCES)
        self._coverage = lru_cache(4)(partial(describe_coverage, plane=space.plane))
        self._insight: Insight | None = None
        self._kept_view: InView | None = None
        self._forecast: Forecast | None = None
        self.ahead: Callable[[], bytes] = bytes  # the moments of the latest forecast

    def take(self, snapshot: Snapshot) -> Iterator[tuple[Section, Callable[[], object]]]:
        """Follow the twin, and give the content of each section that has changed."""
        assert snapshot.people
        assert snapshot.insight
        last, insight = self._insight, snapshot.insight
        self._insight, people = insight, cache(partial(self._people.present, snapshot.people, insight.stays))
        yield Section.PEOPLE, people
        if insight.fields and not (last and last.fields is insight.fields):
            yield Section.FORCES, partial(write_forces, insight.fields, self._plane)
        if not (last and last.in_view is insight.in_view):
            yield Section.COVERAGE, partial(self._coverage, insight.in_view)
            yield Section.BLIND, lambda: insight.in_view.has_blind_spot
        if snapshot.forecast and snapshot.forecast is not self._forecast:
            self._forecast, self.ahead = snapshot.forecast, cache(partial(self._foreseen, snapshot.forecast))
        if self._moments.is_due(snapshot.time):
            self._keep(snapshot, insight, people())

    def past(self, time: int, wanted: Container[str]) -> bytes:
        """The moment that stands for `time` and a few after it; nothing if it is not in memory."""
        moments = self._moments.since(time, _MOMENTS_AT_ONCE)
        return b"".join(pack(Section.MOMENT, b"".join(self._recalled(one, wanted))) for one in moments)

    def _keep(self, snapshot: Snapshot, insight: Insight, people: bytes) -> None:
        time, view, fields = snapshot.time, insight.in_view, insight.fields
        doors = snapshot.situation.doors
        moment = _Moment(time=time, people=people, in_view=view, alerts=snapshot.alerts, doors=doors)
        masks = 0 if view is self._kept_view else view.live_cells.nbytes + view.lost_cells.nbytes
        self._kept_view = view
        self._moments.add(time, moment, len(people) + masks)
        if fields and self._fields.is_due(fields.time):
            self._fields.add(fields.time, fields, size_of(fields))
        self._moments.forget(time)
        self._fields.forget(time)

    def _recalled(self, moment: _Moment, wanted: Container[str]) -> Iterator[bytes]:
        alerts = [written(alert, _SECONDS) for alert in moment.alerts]
        yield pack(
            Section.THEN, {"time": _SECONDS(moment.time), "alerts": alerts, "doors": dict(moment.doors)}
        )
        yield pack(Section.PEOPLE, moment.people)
        if Section.COVERAGE in wanted or moment.in_view.has_blind_spot:
            yield pack(Section.COVERAGE, self._coverage(moment.in_view))
        for fields in self._fields.since(moment.time, 1) if Section.FORCES in wanted else ():
            yield pack(Section.FORCES, write_forces(fields, self._plane))

    def _foreseen(self, forecast: Forecast) -> bytes:
        moments = (self._people.expected(glimpse, forecast.time) for glimpse in forecast.glimpses)
        return b"".join(pack(Section.MOMENT, moment) for moment in moments)
