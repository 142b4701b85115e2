"""One frozen zone forecast: background plus scheduled visits, as far as doors and the site's mode allow.

In people, count = background (`similar_days`) + visits (`visits`). The band's margins add in quadrature:
the regression's, half of the people whom the schedule has yet to bring, and the present count's as it fades.
A closed site, or a zone with no way in, drains as exp(-t / stay). An evacuation follows `evacuation`.
"""

from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.history import SLOT, CountHistory, slot_of
from crowdtwin.twin.forecast.layer_forecast import LayerForecast
from crowdtwin.twin.forecast.zones.evacuation import EvacuationModel, routes_out
from crowdtwin.twin.forecast.zones.flows import forecast_flows, present_rate
from crowdtwin.twin.forecast.zones.similar_days import SimilarDayRegression
from crowdtwin.twin.forecast.zones.visits import ScheduledVisits
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.situation import Mode

# All chosen.
_PLANNED_ERROR = 0.5  # of the people whom the schedule has yet to bring or take away
_CLOSING_STAY = 600.0  # s that people take to leave a closed site, on average
_EVENT_STAY = 3 * 3600.0  # s for which an unscheduled event's crowd holds


@dataclass(frozen=True, kw_only=True)
class ZoneForecast:
    """Frozen copies of all that a forecast needs. Arrays of results are [best or low or high, row, time]."""

    graph: ZoneGraph
    history: CountHistory
    regression: SimilarDayRegression
    now: int
    last_slot: int  # the last slot that the history has in full
    seconds: Numbers  # ahead, ascending
    present: Figures
    visits: ScheduledVisits | None
    holidays: list[tuple[int, int]]
    mode: Mode
    mode_for: float  # s
    open_ways: Mask
    stay: Numbers  # [zone], s
    traffic: Numbers  # [way]
    reporting: Mask  # [way]
    reported: Numbers  # [from or until, way]

    def __call__(self, threads: int) -> LayerForecast:
        self.history.mark_holidays(self.history.reach(slot_of(self.now)) - 1, self.holidays)
        people = np.array([self.present.value, self.present.low, self.present.high])[..., None]
        clearing = None
        if self.mode is Mode.EVACUATION:
            evacuation = self._evacuation()
            occupancy = people * evacuation.remaining(self.seconds)
            flows = self._leaving(occupancy)
            clearing = self._time_to_clear(evacuation)
        elif self.mode is Mode.CLOSED:
            occupancy = self._within_doors(people * self._staying(np.minimum(self.stay, _CLOSING_STAY)))
            flows = self._leaving(occupancy)
        else:
            occupancy = self._within_doors(self._occupancy())
            flows = self._flows()
        through = {
            door: _figures(flows[:, 2 * index : 2 * index + 2])
            for index, door in enumerate(self.graph.doors)
            if self.reporting[2 * index]
        }
        return LayerForecast(occupancy=_figures(occupancy), flows=through, time_to_clear=clearing)

    @property
    def _times(self) -> Numbers:
        return self.now + self.seconds * SECOND

    def _occupancy(self) -> Numbers:
        history = self.history
        present = self.present
        slot = round(self.now / SLOT)
        everyone = np.arange(len(present.value))
        before = history.background(everyone, np.array([max(history.column(self.last_slot), 0)]))[:, 0]
        others = self.visits.background(self.now, present.value, before) if self.visits else present.value
        since = slice(max(history.column(min(self.last_slot + 1, slot)), 0), history.column(slot) + 1)
        history.counts[everyone, since] = others[:, None]
        history.planned[everyone, since] = 0

        ahead = self._times / SLOT - slot
        leads = np.unique(np.maximum([np.floor(ahead), np.ceil(ahead)], 1)).astype(np.int64)
        knots = np.append(self.now / SLOT - slot, leads)
        mix = np.array([np.interp(ahead, knots, knot) for knot in np.eye(len(knots))])
        best, below, above = self.regression.forecast(history, everyone, history.column(slot), leads)
        best = np.column_stack([others, best]) @ mix
        if self.mode is Mode.EVENT:
            best += np.maximum(others[:, None] - best, 0) * np.exp(-self.seconds / _EVENT_STAY)
        planned = self._planned(present.value - others)
        attending = (present.value - others)[:, None]
        best = (best + planned).round()  # the median of a count is a whole number
        variance = (_PLANNED_ERROR * np.maximum(planned - attending, (attending - planned) / 4)) ** 2
        fading = self._staying(np.maximum(self.stay, _EVENT_STAY))
        below, above = (
            np.sqrt(width**2 @ mix[1:] + variance + (edge - present.value)[:, None] ** 2 * fading)
            for width, edge in ((below, present.low), (above, present.high))
        )
        return np.array([best, best - below, best + above])

    def _planned(self, attending: Numbers) -> Numbers:
        """[zone, time]. Where more or fewer have come than were expected, that lasts while they stay."""
        visits = self.visits
        if visits is None:
            return np.zeros((len(attending), len(self.seconds)))
        shares = visits.present(np.append(self.now, self._times))
        expected = visits.zones @ (visits.people[:, None] * shares)
        here = np.maximum(visits.people, 1)[:, None] * np.minimum(shares, shares[:, :1])
        lasting = visits.zones @ here[:, 1:] / np.maximum(visits.zones @ here[:, :1], 1e-9)
        planned: Numbers = np.maximum(expected[:, 1:] + (attending - expected[:, 0])[:, None] * lasting, 0)
        return planned

    def _flows(self) -> Numbers:
        flows = np.zeros((3, len(self.reporting), len(self.seconds)))
        ways = np.flatnonzero(self.reporting)
        if not len(ways):
            return flows
        rows = len(self.graph.zones) + ways
        (first, until) = self.reported[:, ways]
        rate = present_rate(self.history, rows, first, until, self.now)
        flows[:, ways] = forecast_flows(self.history, rows, rate, self.now, self._times)
        if not self.open_ways.all():
            # Those who would have used a closed way take the open ones beside it.
            instead = self.graph.beside * ((self.traffic + 1) * self.open_ways)[:, None] * ~self.open_ways
            flows = (np.diag(self.open_ways) + instead / np.maximum(instead.sum(axis=0), 1)) @ flows
        best, below, above = flows
        if self.visits:
            planned = self.visits.passed(np.append(self.now, self._times))
            planned = planned[:, 1:] - planned[:, :1]
            best = best + planned
            below, above = np.hypot([below, above], _PLANNED_ERROR * planned)
        return np.array([best, best - below, best + above])

    def _staying(self, stay: Numbers) -> Numbers:
        return np.exp(-self.seconds / stay[:, None])

    def _within_doors(self, occupancy: Numbers) -> Numbers:
        """A zone with no way in only drains, and one with no way out only fills."""
        ways = self.graph.zone_ways
        present = self.present
        no_entry, no_exit = (
            (side.any(axis=1) & ~(side @ self.open_ways))[:, None] for side in (ways > 0, ways < 0)
        )
        people = np.array([present.value, present.low, present.high])[..., None]
        draining = people * self._staying(self.stay) ** np.array([1, 2, 0.5])[:, None, None]
        occupancy = np.where(no_entry, np.minimum(occupancy, draining), occupancy)
        return np.where(no_exit, np.maximum(occupancy, people), occupancy)

    def _leaving(self, occupancy: Numbers) -> Numbers:
        """The flows as people leave and nobody comes."""
        gone = np.maximum(np.nan_to_num(self.present.value[:, None] - occupancy[[0, 2, 1]]), 0)
        return routes_out(self.graph, self.open_ways) @ self.graph.of_regions(gone)

    def _evacuation(self) -> EvacuationModel:
        counts = self.history.counts[len(self.graph.zones) :]
        busiest = np.fmax.reduce(counts, axis=1, initial=0) * SECOND / SLOT
        people = np.nan_to_num(self.present.value)
        return EvacuationModel.of(self.graph, people, busiest, self.open_ways, self.mode_for)

    def _time_to_clear(self, evacuation: EvacuationModel) -> Figures | None:
        """Only where every zone is known, and everyone is behind doors that the site file names."""
        behind_doors = self.graph.parts @ ~self.graph.has_doors == 0
        sure = (self.present.basis != Basis.UNKNOWN).all() and behind_doors.all()
        seconds = evacuation.time_to_clear
        return _figures(seconds[:, None]) if sure and seconds[0] <= self.seconds[-1] else None


def _figures(cases: Numbers) -> Figures:
    """From [best or low or high, ...], with the other axes reversed."""
    value, low, high = (np.maximum(case.T, 0) for case in cases)
    return Figures(value, low, high, np.where(np.isnan(value), Basis.UNKNOWN, Basis.INFERRED).astype(np.int8))
