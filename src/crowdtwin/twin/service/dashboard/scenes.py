"""What the plan draws: now, in the recent past, and in the forecast."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Generic, NamedTuple, TypeVar

from crowdtwin.detectors.findings import SiteFields
from crowdtwin.ingest.times import MINUTE, SECOND, TimeForm
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.alerts.events import AlertEvent, written
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.service.dashboard.overlays import describe_coverage, size_of, write_forces
from crowdtwin.twin.service.dashboard.people import PeopleWriter
from crowdtwin.twin.service.dashboard.wire import FeedSection, pack
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.plan_view import CoverageState, PlanView

Item = TypeVar("Item")

# Chosen values.
_MAX_GAP = 3 * SECOND  # for which an item stands for the times after it
PAST = 5 * MINUTE
_MAX_PEOPLE_BYTES = 48 * 2**20
_MAX_FORCE_BYTES = 32 * 2**20
_FRAMES_PER_REQUEST = 4  # so that a page can play on while it asks for more
_SECONDS = TimeForm()


class _Entry(NamedTuple, Generic[Item]):
    time: int
    size: int
    item: Item


class TimeBuffer(Generic[Item]):
    """An item a second, for `span` microseconds or as long as `max_bytes` bytes hold them."""

    def __init__(self, *, span: int, max_bytes: int) -> None:
        self._span = span
        self._max_bytes = max_bytes
        self._kept: deque[_Entry[Item]] = deque()
        self.size = 0

    def is_due(self, time: int) -> bool:
        return not self._kept or time // SECOND > self._kept[-1].time // SECOND

    def add(self, time: int, item: Item, size: int) -> None:
        self._kept.append(_Entry(time, size, item))
        self.size += size

    def forget(self, now: int) -> None:
        while self._kept and (self.size > self._max_bytes or self._kept[0].time < now - self._span):
            self.size -= self._kept.popleft().size

    def since(self, time: int, count: int) -> list[Item]:
        """The item that stands for `time` and those after it; none if there is no such item."""
        first = max(bisect_right(self._kept, time, key=lambda kept: kept.time) - 1, 0)
        if not self._kept or abs(self._kept[first].time - time) > _MAX_GAP:
            return []
        return [self._kept[index].item for index in range(first, min(first + count, len(self._kept)))]


@dataclass(frozen=True, kw_only=True)
class _PastFrame:
    time: int
    people: bytes
    in_view: CoverageState
    alerts: tuple[AlertEvent, ...]
    doors: Mapping[str, Passage]


class Scenes:
    """Only people are encoded unasked, once a second. Of the rest, the past holds the twin's own arrays."""

    def __init__(self, space: Space) -> None:
        self._plane = space.plane
        self._people = PeopleWriter(space)
        self._moments = TimeBuffer[_PastFrame](span=PAST, max_bytes=_MAX_PEOPLE_BYTES)
        self._fields = TimeBuffer[SiteFields](span=PAST, max_bytes=_MAX_FORCE_BYTES)
        self._coverage = lru_cache(4)(partial(describe_coverage, plane=space.plane))
        self._insight: PlanView | None = None
        self._kept_view: CoverageState | None = None
        self._forecast: Forecast | None = None
        self.ahead: Callable[[], bytes] = bytes  # the moments of the latest forecast

    def take(self, snapshot: Snapshot) -> Iterator[tuple[FeedSection, Callable[[], object]]]:
        """Follow the twin, and give the content of each section that has changed."""
        assert snapshot.people
        assert snapshot.plan_view
        last = self._insight
        plan_view = snapshot.plan_view
        self._insight = plan_view
        people = cache(partial(self._people.present, snapshot.people, plan_view.stays))
        yield FeedSection.PEOPLE, people
        if plan_view.fields and not (last and last.fields is plan_view.fields):
            yield FeedSection.FORCES, partial(write_forces, plan_view.fields, self._plane)
        if not (last and last.in_view is plan_view.in_view):
            yield FeedSection.COVERAGE, partial(self._coverage, plan_view.in_view)
            yield FeedSection.BLIND, lambda: plan_view.in_view.has_blind_spot
        if snapshot.forecast and snapshot.forecast is not self._forecast:
            self._forecast = snapshot.forecast
            self.ahead = cache(partial(self._encode_forecast, snapshot.forecast))
        if self._moments.is_due(snapshot.time):
            self._store(snapshot, plan_view, people())

    def past(self, time: int, wanted: Container[str]) -> bytes:
        """The moment that stands for `time` and a few after it; nothing if it is not in memory."""
        moments = self._moments.since(time, _FRAMES_PER_REQUEST)
        return b"".join(pack(FeedSection.MOMENT, b"".join(self._encode_past(one, wanted))) for one in moments)

    def _store(self, snapshot: Snapshot, plan_view: PlanView, people: bytes) -> None:
        time = snapshot.time
        view = plan_view.in_view
        fields = plan_view.fields
        doors = snapshot.situation.doors
        moment = _PastFrame(time=time, people=people, in_view=view, alerts=snapshot.alerts, doors=doors)
        masks = 0 if view is self._kept_view else view.live_cells.nbytes + view.lost_cells.nbytes
        self._kept_view = view
        self._moments.add(time, moment, len(people) + masks)
        if fields and self._fields.is_due(fields.time):
            self._fields.add(fields.time, fields, size_of(fields))
        self._moments.forget(time)
        self._fields.forget(time)

    def _encode_past(self, moment: _PastFrame, wanted: Container[str]) -> Iterator[bytes]:
        alerts = [written(alert, _SECONDS) for alert in moment.alerts]
        yield pack(
            FeedSection.THEN, {"time": _SECONDS(moment.time), "alerts": alerts, "doors": dict(moment.doors)}
        )
        yield pack(FeedSection.PEOPLE, moment.people)
        if FeedSection.COVERAGE in wanted or moment.in_view.has_blind_spot:
            yield pack(FeedSection.COVERAGE, self._coverage(moment.in_view))
        for fields in self._fields.since(moment.time, 1) if FeedSection.FORCES in wanted else ():
            yield pack(FeedSection.FORCES, write_forces(fields, self._plane))

    def _encode_forecast(self, forecast: Forecast) -> bytes:
        moments = (self._people.expected(frame, forecast.time) for frame in forecast.playback)
        return b"".join(pack(FeedSection.MOMENT, moment) for moment in moments)
