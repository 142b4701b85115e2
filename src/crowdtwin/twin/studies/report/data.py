"""What the report shows, gathered as a replay runs, in memory that does not grow with its length."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.estimation.usage.log import CountLog, is_over
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.rows import SkillRow

# The numbers below are chosen, not fitted.
MAX_COLUMNS = 480  # of a chart, about one for each two pixels
MAX_INCIDENTS = 20_000

_MAX_CELLS = 50_000  # columns times zones: with more zones, each chart is coarser
_MIN_COLUMNS = 60


@dataclass(frozen=True)
class AlertSpan:
    """By its first event of the worst severity, and the kind that it ended as."""

    worst: AlertEvent
    kind: Kind
    closed: int | None

    @property
    def is_critical(self) -> bool:
        return self.worst.severity is Severity.CRITICAL


@dataclass(frozen=True)
class HorizonSkill:
    """Means over zones, in people."""

    horizon: float
    verified: int
    error: float
    persistence_error: float
    band_coverage: float


class BinnedSeries:
    """Each column's mean, least and most, as [column, zone]. They are NaN where nothing was known."""

    def __init__(self, *shape: int) -> None:
        self._sum, self.samples = np.zeros((2, *shape))
        self.least, self.most = np.full((2, *shape), np.nan)

    @property
    def mean(self) -> Numbers:
        mean: Numbers = self._sum / np.where(self.samples, self.samples, np.nan)
        return mean

    def add(self, column: int, value: Numbers, low: Numbers, high: Numbers) -> None:
        known = np.isfinite(value)
        self._sum[column] += np.where(known, value, 0)
        self.samples[column] += known
        self.least[column] = np.fmin(self.least[column], low)
        self.most[column] = np.fmax(self.most[column], high)


class ReportData:
    """Of the reports from `first` to `last`, which come `every` so often, and the counts between them."""

    def __init__(self, site: Site, first: int, last: int, every: int) -> None:
        self.site = site
        self.every = every
        zones = len(site.zones)
        self.start = first // every * every
        self.last = last
        most = min(max(_MAX_CELLS // max(zones, 1), _MIN_COLUMNS), MAX_COLUMNS)
        self.width = ((last - self.start) // every // most + 1) * every  # of a column
        self.columns = (last - self.start) // self.width + 1
        self.count = BinnedSeries(self.columns, zones)
        self.predicted = BinnedSeries(self.columns, zones)
        self.score = BinnedSeries(self.columns, 1)
        self.horizon: float | None = None  # s, of `predicted`
        self.peak = np.full(zones, -np.inf)
        self.peak_time = np.zeros(zones, np.int64)
        self.over_capacity = np.zeros(zones)  # s
        self._capacity = np.array([zone.capacity or np.nan for zone in site.zones])
        self.incidents: dict[str, AlertSpan] = {}
        self.unlisted: Counter[Kind] = Counter()  # incidents past the limit

    @property
    def end(self) -> int:
        return self.start + self.columns * self.width

    def take_snapshot(self, snapshot: Snapshot) -> None:
        column = min(self._column(snapshot.time), self.columns - 1)
        now = snapshot.occupancy
        # One report to a column shows its band; several show how far the count ranged.
        spread = (now.low, now.high) if self.width == self.every else (now.value, now.value)
        self.count.add(column, now.value, *spread)
        self.score.add(column, *np.full((3, 1), snapshot.score))

    def take_usage(self, log: CountLog) -> None:
        """Take each zone's count after every input."""
        counts = log.counts
        self.over_capacity += np.bincount(
            counts.columns,
            counts.seconds * is_over(counts.values, self._capacity[counts.columns]),
            len(self.peak),
        )
        rising = np.lexsort((-counts.starts, counts.values))  # so a zone's first peak is written last
        higher = counts.where(rising[counts.values[rising] > self.peak[counts.columns[rising]]])
        self.peak[higher.columns] = higher.values
        self.peak_time[higher.columns] = higher.starts
        cells = ((counts.starts - self.start) // self.width).clip(0, self.columns - 1), counts.columns
        np.fmin.at(self.count.least, cells, counts.values)
        np.fmax.at(self.count.most, cells, counts.values)

    def take_forecast(self, forecast: Forecast) -> None:
        """One horizon, from the middle of those given, is drawn at the time that it was for."""
        ahead = len(forecast.horizons) // 2
        self.horizon = forecast.horizons[ahead]
        value = forecast.occupancy.value[ahead]
        if (column := self._column(forecast.time + microseconds(self.horizon))) < self.columns:
            self.predicted.add(column, value, value, value)

    def take_alert(self, event: AlertEvent) -> None:
        known = self.incidents.get(event.id)
        if known is None and len(self.incidents) >= MAX_INCIDENTS:
            self.unlisted[event.kind] += event.state is AlertState.OPEN
            return
        is_worse = known is None or (event.severity is Severity.CRITICAL and not known.is_critical)
        worst = event if known is None or is_worse else known.worst
        closed = event.time if event.state is AlertState.CLOSE else None
        self.incidents[event.id] = AlertSpan(worst, event.kind, closed)

    def _column(self, time: int) -> int:
        return (time - self.start) // self.width


def skill_by_horizon(rows: Iterable[SkillRow]) -> list[HorizonSkill]:
    by_horizon: dict[float, list[SkillRow]] = {}
    for row in sorted(rows, key=attrgetter("horizon")):
        by_horizon.setdefault(row.horizon, []).append(row)
    found = []
    for horizon, zones in by_horizon.items():
        weights = [row.verified for row in zones]
        means = (
            fmean(map(attrgetter(name), zones), weights)
            for name in ("error", "persistence_error", "band_coverage")
        )
        found.append(HorizonSkill(horizon, sum(weights), *means))
    return found
