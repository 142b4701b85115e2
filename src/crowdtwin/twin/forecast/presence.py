"""The chance that anyone is in a zone at some time from now to the end of a window.

It is 1 while the count is of one person or more, and otherwise

    chance = max(1 - (1 - usual) (1 - booked), forecast)

- `usual` is the chance that someone comes without a booking. It is the Kaplan-Meier estimate (1958) from the
  earlier days' moments near this local time at which the zone was empty, weighted as in `similar_days`. A gap
  in the counts, or the arrival of a booking's people, censors a moment. A zone that was in use within the
  last hour fills again sooner, so it is compared with moments of that kind alone.
- `booked` is the chance that a booking in the window is used. If a share s of bookings are, then t after the
  start with nobody there it is s l / (1 - s + s l), where l = exp(-t / mean lateness).
- `forecast` is a share of the count forecast's own chance, where its best guess has someone there. It cannot
  serve alone or in full: its band is fitted to the hours that have people, not to the first arrival.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.ingest.times import HOUR, MINUTE, SECOND, microseconds
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY, CountHistory
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex, mark_days
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.forecast.zones.similar_days import day_weights

SOMEONE = 0.5  # people, from which a count is of one person or more

# Fitted to the first 14 days of the ROBOD room and the first 17 of the JKU lecture halls.
_FORECAST_SHARE = 0.4
# All chosen.
_RECENT = HOUR  # within which a zone counts as lately used
_NEARBY = 4  # slots on each side of this time of day that are compared with it
_NEARBY_SPREAD = 2.0  # slots: the standard deviation of their weights
_PRIOR_HAZARDS = np.array(
    [0.005, 0.1]
)  # arrivals a slot, in a zone that was not lately used and in one that was
_PRIOR_WEIGHT = 1.0  # moments
_CLOSED_SHARE = 0.1  # of the usual arrivals that come during a dated closure
_BOOKINGS_USED = 0.8
_LATENESS = 15 * MINUTE
_USABLE_FOR = HOUR  # after it is frozen, for which a model has the bookings


@dataclass(frozen=True, kw_only=True)
class PresenceModel:
    """What the past and the schedule say of the next hours. It holds for some minutes."""

    windows: tuple[float, ...]  # s
    usual: Numbers  # [lately used or not, window, zone]; NaN where no earlier day has data
    last_used: Numbers  # [zone]: the time of the history's last count of someone; -inf if not recent
    booked_zone: Indices  # [booking]
    booked_start: Numbers
    booked_end: Numbers

    def chance(
        self, now: int, present: Numbers, last_used: Numbers, forecast: Forecast | None
    ) -> tuple[Numbers, Mask]:
        """The chance of anyone within each window.

        Args:
            now: in microseconds since the epoch.
            present: [zone]: the counts now; NaN where unknown.
            last_used: [zone]: when the caller last saw someone there; -inf if never.
            forecast: the latest of the counts.

        Returns:
            The chance [window, zone], and whether it is known. If not, it is only a lower bound.
        """
        is_recent = np.maximum(last_used, self.last_used) >= now - _RECENT
        usual = np.where(is_recent, self.usual[1], self.usual[0])
        nobody = ~(present >= SOMEONE) * (1 - np.nan_to_num(usual)) * (1 - self._booked(now))
        return np.fmax(1 - nobody, self._forecast(forecast)), ~np.isnan(present + usual)

    def _booked(self, now: int) -> Numbers:
        to_come = _BOOKINGS_USED * np.exp(-np.maximum(now - self.booked_start, 0) / _LATENESS)
        chance = to_come / (1 - _BOOKINGS_USED + to_come) * (self.booked_end > now)
        booked = np.zeros(self.usual.shape[1:])
        for row, window in zip(booked, self.windows, strict=True):
            np.maximum.at(row, self.booked_zone, chance * (self.booked_start <= now + window * SECOND))
        return booked

    def _forecast(self, forecast: Forecast | None) -> Numbers:
        none = np.zeros(self.usual.shape[2])
        if forecast is None:
            return none
        counts = forecast.occupancy
        chances = np.where(counts.value >= SOMEONE, counts.chance_over(none), 0)
        by_horizon = np.maximum.accumulate(np.vstack([none, chances]))
        within: Numbers = by_horizon[np.searchsorted(forecast.horizons, self.windows, "right")]
        return _FORECAST_SHARE * within


@dataclass(frozen=True)
class PastAndSchedule:
    """Frozen copies of a twin's history of counts and of its schedule, for use on one other thread."""

    now: int
    zones: int
    history: CountHistory
    schedule: ScheduleIndex

    def presence_model(
        self, windows: tuple[float, ...], wholes: Mapping[int, tuple[int, ...]]
    ) -> PresenceModel:
        """`windows` are in seconds, ascending. A booking also counts for the `wholes` round its zone."""
        column = self._present_column()
        calendar = self.schedule.calendar
        ends = self.now + np.array([0, *map(microseconds, windows)])
        is_closed = np.logical_and.accumulate(calendar.closures(ends), axis=1)[:, 1:].T
        lately = np.arange(-_RECENT // SLOT, 1)
        was_used = self.history.read(np.arange(self.zones), column + lately)[0] >= SOMEONE
        bookings = [
            (zone, entry.start, entry.end)
            for entry in self.schedule.between(self.now, int(ends[-1]) + _USABLE_FOR)
            if (place := self.schedule.place(entry)[0]) is not None and entry.people != 0
            for zone in (place, *wholes.get(place, ()))
        ]
        zone, start, end = np.array(bookings, np.int64).reshape(-1, 3).T
        starts, which = np.unique(start, return_inverse=True)
        is_held = ~calendar.closures(starts)[zone, which]
        return PresenceModel(
            windows=windows,
            usual=self._usual(column, windows) * np.where(is_closed, _CLOSED_SHARE, 1),
            last_used=np.where(was_used, (self.now // SLOT + lately) * SLOT, -np.inf).max(axis=1),
            booked_zone=zone[is_held].astype(np.intp),
            booked_start=start[is_held].astype(float),
            booked_end=end[is_held].astype(float),
        )

    def has_precedent(self, times: Indices) -> Mask:
        """[time, zone]: some earlier day has a count at this local time. `times` lie within the next day."""
        history = self.history
        column = self._present_column()
        earlier = history.earlier(history.column(0) + times // SLOT, history.days_back(column))
        is_known = ~np.isnan(history.read(np.arange(self.zones), earlier)[0])
        return np.asarray(is_known.any(axis=1)).T

    def _present_column(self) -> int:
        """That of the last slot to have ended. The coming days are given their kinds."""
        history = self.history
        column = history.column(self.now // SLOT)
        if not self.schedule.calendar.is_blank:
            mark_days(history, slice(column, column + SLOTS_A_DAY), self.schedule.calendar)
        return column

    def _usual(self, column: int, windows: tuple[float, ...]) -> Numbers:
        history = self.history
        leads = int(np.ceil(windows[-1] * SECOND / SLOT))
        recent = _RECENT // SLOT
        nearby = np.arange(-_NEARBY, _NEARBY + 1)
        days = history.days_back(column)
        span = history.earlier(column + np.arange(-_NEARBY - recent, _NEARBY + leads + 1), days)
        # [zone, day, moment, slot from an hour before the moment to the last lead]
        counts, planned = (
            sliding_window_view(series, recent + 1 + leads, axis=-1)
            for series in history.read(np.arange(self.zones), span)
        )
        is_empty = (counts[..., recent:] < SOMEONE) & ~np.isnan(planned[..., recent:])
        was_empty = np.logical_and.accumulate(is_empty, axis=-1)[..., :-1]
        has_come = (counts[..., recent + 1 :] >= SOMEONE) & (planned[..., recent + 1 :] < SOMEONE)
        at_risk = was_empty & (is_empty[..., 1:] | has_come)
        was_used = (counts[..., :recent] >= SOMEONE).any(axis=-1)
        closeness = np.exp(-0.5 * ((nearby - self.now % SLOT / SLOT) / _NEARBY_SPREAD) ** 2)
        weights = day_weights(history, column + nearby, days) * closeness * np.array([~was_used, was_used])
        exposed, arrived = (
            np.einsum("kzdm,zdml->kzl", weights, cases) for cases in (at_risk, at_risk & has_come)
        )
        hazard = (arrived + _PRIOR_WEIGHT * _PRIOR_HAZARDS[:, None, None]) / (exposed + _PRIOR_WEIGHT)
        # [window, lead]: how much of each lead's slot lies within the window.
        within = np.clip(np.array(windows)[:, None] * SECOND / SLOT - np.arange(leads), 0, 1)
        usual = -np.expm1(np.einsum("wl,kzl->kwz", within, np.log1p(-hazard)))
        has_data = (~np.isnan(counts[:, :, _NEARBY, recent:])).any(axis=(1, 2))
        return np.where(has_data, usual, np.nan)
