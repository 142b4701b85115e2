"""The page's charts, as the shares of a box that its template draws with CSS, so they fit any width."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from crowdtwin.twin.service.utilisation import wording
from crowdtwin.twin.service.utilisation.figures import DayUsage, HourUsage, PeriodUsage, ratio
from crowdtwin.twin.service.utilisation.periods import WEEKDAYS

# All chosen.
SHADES = 6  # of the heat map, beside that for nobody
_MAX_DAYS = 92  # in a chart, above which it shows weeks
_MAX_LABELS = 7  # along it
_MAX_HOUR_LABELS = 8


@dataclass(frozen=True, kw_only=True)
class Bar:
    """Heights are shares of the chart's."""

    height: float | None = None
    mark: float | None = None  # a second figure
    look: str  # known, partial, unknown or closed
    title: str = ""
    label: str = ""


@dataclass(frozen=True)
class BarChart:
    bars: list[Bar]
    top: float


@dataclass(frozen=True, kw_only=True)
class HeatCell:
    shade: int = 0
    look: str
    text: str = ""
    title: str = ""


@dataclass(frozen=True)
class HeatMap:
    hours: range
    rows: dict[str, list[HeatCell]]  # by weekday
    top: float


class PeriodCharts:
    """They show people present or, where only doors are known, people coming in."""

    def __init__(self, period: PeriodUsage, against: PeriodUsage | None) -> None:
        self._period = period
        self._against = against
        self.shows_footfall = period.summary.mean is None
        self.has_hours = any(self._value(cell) is not None for cell in period.hours)
        self.unit = "day" if (period.last - period.first).days < _MAX_DAYS else "week"
        open_in = [cell.hour for one in filter(None, (period, against)) for cell in one.hours]
        self._hours = range(min(open_in, default=0), max(open_in, default=23) + 1)

    def heat_map(self) -> HeatMap:
        cells = {(cell.weekday, cell.hour): cell for cell in self._period.hours if cell.weekday}
        top = max((self._value(cell) or 0 for cell in cells.values()), default=0)

        def drawn(weekday: str, hour: int) -> HeatCell:
            if (cell := cells.get((weekday, hour))) is None:
                return HeatCell(look="closed")
            value = self._value(cell)
            return HeatCell(
                shade=math.ceil(SHADES * round(value / top, 2)) if value else 0,
                look=_look(value, self._known(cell)),
                text="" if value is None else _short(value),
                title=f"{weekday.capitalize()} {self._hour_title(cell)}",
            )

        return HeatMap(
            self._hours, {day: [drawn(day, hour) for hour in self._hours] for day in WEEKDAYS}, top
        )

    def typical_day(self) -> BarChart:
        """Each hour's mean, with that of the period that it is compared with as a mark."""
        own, other = (
            {cell.hour: cell for cell in (one.hours if one else ()) if cell.weekday is None}
            for one in (self._period, self._against)
        )
        top = _round_top(map(self._value, [*own.values(), *other.values()]))
        every = math.ceil(len(self._hours) / _MAX_HOUR_LABELS)
        bars = []
        for hour in self._hours:
            cell = own.get(hour)
            bar = Bar(
                height=_share(self._value(cell), top) if cell else None,
                mark=_share(self._value(other[hour]), top) if hour in other else None,
                look=_look(self._value(cell), self._known(cell)) if cell else "closed",
                title=self._hour_title(cell) if cell else "",
                label=f"{hour:02}:00" * ((hour - self._hours.start) % every == 0),
            )
            bars.append(bar)
        return BarChart(bars, top)

    def days(self, *, footfall: bool) -> BarChart:
        """The footfall of each day or week, or else its mean with its peak as a mark."""
        period = self._period
        step = 7 if self.unit == "week" else 1
        first = period.first - timedelta(period.first.weekday() % step)
        groups: list[list[DayUsage]] = [[] for _ in range((period.last - first).days // step + 1)]
        for day in period.dates:
            groups[(day.date - first).days // step].append(day)
        totals = [_Days.of(days, footfall=footfall) for days in groups]
        top = _round_top(total.peak or total.value for total in totals)
        every = math.ceil(len(groups) / _MAX_LABELS)
        if step == 1 and len(groups) > 14:
            every = 7 * math.ceil(every / 7)
        bars = []
        for at, total in enumerate(totals):
            start = max(first + timedelta(at * step), period.first)
            figures = "in" if footfall else f"on average, peak {wording.people(total.peak)}"
            known = "closed" if total.known is None else f"{wording.percent(total.known)} known"
            when = f"{'From ' * (step > 1)}{start:%a} {wording.day(start)}"
            bar = Bar(
                height=_share(total.value, top),
                mark=_share(total.peak, top),
                look="closed" if total.known is None else _look(total.value, total.known),
                title=f"{when}: {wording.people(total.value)} {figures}; {known}" * bool(groups[at]),
                label=f"{start.day} {start:%b}" * (at % every == 0 and at <= len(groups) - every / 2),
            )
            bars.append(bar)
        return BarChart(bars, top)

    def _value(self, cell: HourUsage) -> float | None:
        return cell.footfall_per_hour if self.shows_footfall else cell.mean

    def _known(self, cell: HourUsage) -> float | None:
        return cell.footfall_known if self.shows_footfall else cell.known

    def _hour_title(self, cell: HourUsage) -> str:
        share = "" if cell.mean_share is None else f", {wording.percent(cell.mean_share)} of capacity"
        known = wording.percent(self._known(cell))
        return f"{cell.hour:02}:00: {wording.people(self._value(cell))} people{share}; {known} known"


class _Days(NamedTuple):
    """Some days together."""

    value: float | None  # their footfall, or their mean
    peak: float | None
    known: float | None  # None if they were never open

    @classmethod
    def of(cls, days: Sequence[DayUsage], *, footfall: bool) -> "_Days":
        known = [day.open_hours * ((day.footfall_known if footfall else day.known) or 0) for day in days]
        share = ratio(sum(known), sum(day.open_hours for day in days))
        if footfall:
            counted = [day.footfall for day in days if day.footfall is not None]
            return cls(sum(counted) if counted else None, None, share)
        mean = ratio(sum(hours * (day.mean or 0) for hours, day in zip(known, days, strict=True)), sum(known))
        return cls(mean, max((day.peak for day in days if day.peak is not None), default=None), share)


def _look(value: float | None, known: float | None) -> str:
    return "unknown" if value is None else "known" if (known or 0) >= wording.WELL_KNOWN else "partial"


def _share(value: float | None, top: float) -> float | None:
    return None if value is None else value / top


def _round_top(values: Iterable[float | None]) -> float:
    """A round number at or above them all, whose half is round too."""
    highest = max([2.0, *filter(None, values)])
    unit = 10.0 ** math.floor(math.log10(highest))
    return next(unit * step for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if unit * step >= highest)


def _short(value: float) -> str:
    """In at most four letters."""
    if value >= 999.5:
        return f"{value / 1000:.{int(value < 9950)}f}k"
    return f"{value:.1f}" if 0.05 <= value < 0.95 else f"{value:.0f}"
