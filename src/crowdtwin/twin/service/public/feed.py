"""The public feed: all that a site tells the public.

Counts enter it only as `BusynessLevels` gives them. The quietest time and zone are picked from those levels,
and so tell nothing more.
"""

from dataclasses import dataclass
from itertools import takewhile

import msgspec
import numpy as np

from crowdtwin.base.arrays import Indices, Mask
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND, to_datetime
from crowdtwin.twin.service.outlook.day import HALF_HOUR, DayForecast, next_multiple
from crowdtwin.twin.service.outlook.runner import Outlook
from crowdtwin.twin.service.public.levels import BusynessLevels, Level
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.site.settings.outlook import PublicSettings
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.situation import Mode, Situation

# All chosen.
HOURS = 12  # that are forecast
_SAMPLE_INTERVAL = 1.0  # s
_STEP = 5 * MINUTE  # to which opening times are rounded up
_OPENING_REACH = 7 * DAY  # within which the next opening is told
_GRACE = 3 * MINUTE  # after an update was due, for caches to pass it on
_HOUR_MEAN = np.array([0.25, 0.5, 0.25])  # of an hour's start, middle and end: the trapezoidal rule


@dataclass(frozen=True)
class PublicHour:
    start: str
    level: str


@dataclass(frozen=True)
class PublicSpan:
    start: str
    end: str


@dataclass(frozen=True)
class PublicZone:
    id: str
    name: str
    level: str
    opens: str | None  # while it is closed
    closes: str | None  # while it is open, if that is within a day
    hours: list[PublicHour]
    quietest: PublicSpan | None


@dataclass(frozen=True)
class PublicReport:
    """What the public page shows. Each level is quiet, moderate, busy, very_busy, closed or unknown."""

    title: str
    updated: str
    expires: str  # from when on it says nothing of the present
    zones: list[PublicZone]
    quietest_zone: str | None


class PublicFeed:
    """One thread updates it, and any may read `body`, which is a `PublicReport` as JSON."""

    def __init__(self, site: Site, settings: PublicSettings, now: int, random: np.random.Generator) -> None:
        self._site = site
        self._settings = settings
        self._period = settings.every * SECOND
        self._zones = np.array([site.zone_ids.index(zone) for zone in settings.zones])
        self._capacity = np.array([site.zones[zone].capacity for zone in self._zones], float)
        self._levels = BusynessLevels(self._capacity, self._period, now, random)
        self._day: DayForecast | None = None
        self._situation = Situation()
        self._calendar = SiteCalendar(site)
        self._shown: tuple[object, ...] = ()
        self.body = msgspec.json.encode(self._report(now))

    def follow(self, outlook: Outlook) -> float:
        """Update it, or with a stuck engine let it expire. Returns the seconds to the next call."""
        if snapshot := outlook.snapshot():
            self.update(snapshot.time, snapshot.occupancy, snapshot.situation, outlook.day())
        return _SAMPLE_INTERVAL

    def update(self, now: int, counts: Figures, situation: Situation, day: DayForecast | None) -> None:
        """Call it at even intervals, with the figures of all the site's zones."""
        levels = self._levels
        before = levels.updated
        levels.observe(now, Figures(*(values[self._zones] for values in vars(counts).values())))
        # One person's count can bring about a new forecast, which therefore waits for the period's end.
        if levels.updated != before or now < levels.starting_until:
            self._day = day
        if situation.schedule is not self._situation.schedule:
            self._calendar = SiteCalendar(self._site, situation.schedule)
        self._situation = situation
        shown = (
            now // MINUTE,
            levels.updated,
            levels.levels.tolist(),
            self._day,
            self._calendar,
            situation.mode,
        )
        if shown != self._shown:
            self.body = msgspec.json.encode(self._report(now))
            self._shown = shown

    def _report(self, now: int) -> PublicReport:
        names = self._site.display_names
        starts = next_multiple(HOUR, now, self._site.timezone) + HOUR * np.arange(HOURS)
        times = np.append(
            now, next_multiple(_STEP, now, self._site.timezone) + np.arange(0, _OPENING_REACH, _STEP)
        )
        # People must not be invited into a building that is being cleared.
        admits = self._situation.mode not in (Mode.CLOSED, Mode.EVACUATION)
        is_open = self._calendar.open_zones(times)[self._zones] & admits
        in_hours = is_open[:, times.searchsorted(starts)[:, None] + np.arange(HOUR // _STEP)]
        present = np.where(is_open[:, 0], self._levels.levels, Level.CLOSED)
        coming = np.where(
            in_hours.any(axis=2), self._forecast(starts), Level.CLOSED if admits else Level.UNKNOWN
        )
        labels = [*map(self._written, [*starts, starts[-1] + HOUR])]
        zones = []
        for at, zone in enumerate(self._settings.zones):
            change = times[is_open[at] != is_open[at, 0]][:1]
            is_closing = is_open[at, 0] and (change < now + DAY).any()
            quietest = _quietest_hours(present[at], coming[at], in_hours[at].all(axis=1))
            zones.append(
                PublicZone(
                    id=zone,
                    name=names.zone(zone),
                    level=_word(present[at]),
                    opens=self._written(change[0]) if len(change) and not is_open[at, 0] else None,
                    closes=self._written(change[0]) if is_closing else None,
                    hours=[*map(PublicHour, labels, map(_word, coming[at]))],
                    quietest=PublicSpan(labels[quietest.start], labels[quietest.stop]) if quietest else None,
                )
            )
        return PublicReport(
            title=self._settings.title or names.site,
            updated=self._written(self._levels.updated),
            expires=self._written(self._levels.updated + self._period + _GRACE),
            zones=zones,
            quietest_zone=self._quietest_zone(present),
        )

    def _forecast(self, starts: Indices) -> Indices:
        """[zone, hour]: the level of each hour's mean count."""
        day = self._day
        counts = np.full((len(starts), len(self._zones)), np.nan)
        if day:
            points = (starts - day.times[0])[:, None] // HALF_HOUR + np.arange(len(_HOUR_MEAN))
            known = np.where(day.has_precedent, day.counts.value, np.nan)[:, self._zones]
            counts = _HOUR_MEAN @ known[points.clip(min=0)]
        counts[:, self._levels.levels == Level.UNKNOWN] = np.nan
        return self._levels.levels_of(counts).T

    def _quietest_zone(self, levels: Indices) -> str | None:
        """The largest at the lowest level, unless all that are open and known have the same."""
        known = levels[levels < Level.CLOSED]
        if len(set(known.tolist())) < 2:
            return None
        return self._settings.zones[int(np.argmax(self._capacity * (levels == known.min())))]

    def _written(self, time: int) -> str:
        return to_datetime(int(time), self._site.timezone).isoformat(timespec="seconds")


def _quietest_hours(present: int, coming: Indices, is_open: Mask) -> range:
    """The first run of wholly open hours at their lowest level. It is empty if no time is busier."""
    candidates = np.where(is_open, coming, Level.CLOSED)
    lowest = candidates.min()
    if not any(lowest < level < Level.CLOSED for level in (present, *coming)):
        return range(0)
    first = int(candidates.argmin())
    return range(first, first + len([*takewhile(lambda level: level == lowest, candidates[first:])]))


def _word(level: int) -> str:
    return Level(level).name.lower()
