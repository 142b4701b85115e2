"""Every change and crossing in a span of time, as arrays. Times are microseconds since the epoch."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.situation import ScheduleEntry

Times = NDArray[np.int64]


class Spans(NamedTuple):
    """Each value holds in its column from its start up to, but without, its end."""

    columns: Indices
    starts: Times
    ends: Times
    values: Numbers

    def followed_by(self, other: Self) -> Self:
        parts: Iterable[tuple[Any, Any]] = zip(self, other, strict=True)
        return type(self)(*map(np.concatenate, parts))

    @classmethod
    def of_changes(cls, columns: Indices, times: Times, values: Numbers, end: int) -> Self:
        """Each change holds until its column's next, or `end`. NaN, which is unknown, gives no span."""
        order = np.lexsort((times, columns))
        columns = columns[order]
        starts = times[order]
        ends = np.full(len(starts), end)
        ends[:-1] = np.where(columns[1:] == columns[:-1], starts[1:], end)
        spans = cls(columns, starts, ends, values[order])
        return spans.where((starts < ends) & ~np.isnan(spans.values))

    @property
    def seconds(self) -> Numbers:
        return (self.ends - self.starts) / SECOND

    def where(self, chosen: Mask | Indices) -> Self:
        return type(self)(self.columns[chosen], self.starts[chosen], self.ends[chosen], self.values[chosen])

    def between(self, start: int, end: int) -> Self:
        cut = self._replace(starts=self.starts.clip(min=start), ends=self.ends.clip(max=end))
        return cut.where(cut.starts < cut.ends)

    def split(self, step: int) -> Self:
        """Cut at each multiple of `step`."""
        first = self.starts // step
        owners, ranks = repeats((self.ends - 1) // step - first + 1)
        whole = self.where(owners)
        edges = (first[owners] + ranks) * step
        return whole._replace(
            starts=np.maximum(whole.starts, edges), ends=np.minimum(whole.ends, edges + step)
        )


@dataclass(frozen=True, kw_only=True)
class CountLog:
    """What an engine learned from `start` up to `end`. Crossings that came late lie before `start`."""

    start: int
    end: int
    counts: Spans  # the people in each zone, while that was known
    watched: Spans  # by door or line: its crossings were being counted
    crossings: Spans  # in column 2 * place and out in the next: people a microsecond
    untimed: Spans  # those of them from reports so long that their hour is not known
    bookings: Spans  # by zone, whole; those that touch the span or nearly do
    dated: tuple[ScheduleEntry, ...]  # the schedule's closures and kinds of day that touch it
    bands: dict[int, Figures]  # by time, a sample of the counts with their bands

    def without_crossings(self) -> Self:
        none = self.crossings.where(np.zeros(0, np.intp))
        return replace(self, watched=none, crossings=none, untimed=none)

    def people(self, places: int) -> Numbers:
        """[place, in or out]: all who were counted."""
        crossings = self.crossings
        people = crossings.values * (crossings.ends - crossings.starts)
        return np.bincount(crossings.columns, people, 2 * places).reshape(-1, 2).astype(float)


def repeats(counts: NDArray[np.integer]) -> tuple[Indices, Indices]:
    """Each index as often as its count says, and beside it 0, 1, 2 and so on."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def is_over(counts: Numbers, capacity: Numbers) -> Mask:
    """In whole people, as the pages show them."""
    over: Mask = counts.round() > capacity
    return over
