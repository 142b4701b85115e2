"""What a counted site would do if no door held anyone back: the demand on its doors.

Two forecasts of a zone's change are combined by the inverse of their variances: the one from its own past
counts (`similar_days`), and the one that the flows through its doors imply (`flows`). Then, in this order:

- A closed zone drains as exp(-t / 10 min), down to those who never leave it.
- A zone or way that has departed from its usual rate follows the present one (`present_rate`).
- The schedule's people are added (`visits`).
- The flows are reconciled with the counts, so that people are conserved and a whole is the sum of its parts.

The margins of the bands add in quadrature.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.history import SLOT, SLOTS_A_DAY, CountHistory, slot_of
from crowdtwin.twin.estimation.zones.quantiles import weighted_mean
from crowdtwin.twin.estimation.zones.recent import MAX_INTERVAL, MINUTES, RecentCounts
from crowdtwin.twin.estimation.zones.schedule import mark_days
from crowdtwin.twin.forecast.reconciliation import reconcile
from crowdtwin.twin.forecast.zones.flows import FlowRegression
from crowdtwin.twin.forecast.zones.present_rate import Departures, find_departures, present_rates
from crowdtwin.twin.forecast.zones.similar_days import SimilarDayRegression, day_weights
from crowdtwin.twin.forecast.zones.visits import ScheduledVisits
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Figures
from crowdtwin.twin.state.situation import Mode

# All chosen.
_PLANNED_ERROR = 0.5  # of the people whom the schedule has yet to bring; a quarter of that as they leave
_PRESENT_RATE_ERROR = 0.3  # of the people whom the present rate brings
_CLOSING_STAY = 600.0  # s that people take to leave a closed zone, on average
_EVENT_STAY = 3 * 3600.0  # s for which an unscheduled event's crowd holds
_DEPARTURE_STAY = 3600.0  # s over which a departure's effect on the count fades, once it has ended
_IMPLIED_FADE = 600.0  # s over which the count that the flows imply loses its weight, after the first slot
_RATE_SLOTS = 3  # that give a rate where no earlier day has data
_ROUNDING = 0.5  # people by which a whole's own count may differ from the sum of its parts


class Banded(NamedTuple):
    """Arrays are [zone or way, time]."""

    best: Numbers
    below: Numbers  # the margins of the 80% band
    above: Numbers

    def widened(self, margin: Numbers) -> "Banded":
        return Banded(self.best, np.hypot(self.below, margin), np.hypot(self.above, margin))


@dataclass(frozen=True, kw_only=True)
class FreeFlow:
    """Frozen copies of what has been counted and learned. The results are worked out when first asked for."""

    graph: ZoneGraph
    history: CountHistory
    recent: RecentCounts
    similar_days: SimilarDayRegression
    flow_regression: FlowRegression
    calendar: SiteCalendar
    visits: ScheduledVisits | None
    mode: Mode
    now: int
    last_slot: int  # the last slot that the history has in full
    seconds: Numbers  # [time], ascending from 0
    is_horizon: Mask  # [time]
    present: Figures
    is_enclosed: Mask  # [zone]: its count changes only by its doors
    is_in_use: Mask  # [way]
    reporting: Mask  # [way]
    since: Numbers  # [zone, then way]: when its sensors began to report
    until: Numbers  # likewise, the time up to which they have

    @cached_property
    def is_sum(self) -> Mask:
        """[zone]: it has no doors, and its count is that of its parts."""
        parts = self.graph.sparse_parts
        total = parts @ (self.graph.to_regions @ self.present.value)
        is_sum: Mask = (parts.diagonal() == 0) & (np.abs(total - self.present.value) <= _ROUNDING)
        return is_sum

    @cached_property
    def result(self) -> tuple[Banded, Banded]:
        """The zones' counts, and the people through each way since now."""
        if not self.calendar.is_blank:
            mark_days(self.history, slice(self.history.column(slot_of(self.now)), None), self.calendar)
        background = self._background_now()
        flows = self._flows()
        counts = self._combined(self._counts(background), flows)
        counts, flows = self._within_hours(counts, flows, self._is_open)
        if self.mode is not Mode.CLOSED:
            counts, flows = self._at_present_rates(counts, flows)
            # Those rates end at closing time, unless they are of people who come while it is closed.
            counts, flows = self._within_hours(counts, flows, self._is_open | ~self._is_open[:, :1])
        if self.visits:
            counts, flows = self._with_visits(self.visits, counts, flows)
        return self._reconciled(counts, flows)

    def summed(self, counts: Banded) -> Banded:
        """With each whole as the sum of its parts, whose errors are taken to be half shared."""
        terms = (self.graph.sparse_parts @ self.graph.to_regions)[self.is_sum]
        best, below, above = (np.array(values) for values in counts)
        best[self.is_sum] = terms @ best
        for margin in (below, above):
            margin[self.is_sum] = np.sqrt(((abs(terms) @ margin) ** 2 + abs(terms) @ margin**2) / 2)
        return Banded(best, below, above)

    @cached_property
    def planned(self) -> Numbers:
        """[zone, time]: the change in the count that is due to sittings, and to a zone's own closure."""
        is_open = self._is_open[:-1]
        has_closed = np.logical_or.accumulate(~is_open & is_open.any(axis=0), axis=1)
        change: Numbers = -np.nan_to_num(self.present.value)[:, None] * np.pad(has_closed, ((0, 0), (1, 0)))
        if visits := self.visits:
            seated = visits.zones @ (visits.people * (visits.stay == 0) * visits.present(self._times))
            change += seated - seated[:, :1]
        return change

    @property
    def _times(self) -> Numbers:
        return self.now + self.seconds * SECOND

    @cached_property
    def _zones(self) -> Indices:
        """Those that are forecast in their own right."""
        return np.flatnonzero(~np.isnan(self.present.value) & ~self.is_sum)

    def _background_now(self) -> Numbers:
        """[zone]: those present who did not come for an entry. The frozen history is given them too."""
        history = self.history
        people = self.present.value
        zones = np.arange(len(people))
        if self.visits:
            before = history.background(zones, np.array([max(history.column(self.last_slot), 0)]))[:, 0]
            people = self.visits.background(self.now, people, before)
        slot = round(self.now / SLOT)
        history.assume(max(history.column(min(self.last_slot + 1, slot)), 0), history.column(slot), people)
        return people

    def _counts(self, background: Numbers) -> Banded:
        slot = round(self.now / SLOT)
        ahead = self._times / SLOT - slot
        leads = np.arange(1, max(int(np.ceil(ahead[-1])), 1) + 1)
        mix = np.array(
            [np.interp(ahead, np.append(ahead[0], leads), knot) for knot in np.eye(len(leads) + 1)]
        )
        best, below, above = np.full((3, len(background), len(leads)), np.nan)
        zones = self._zones
        best[zones], below[zones], above[zones] = self.similar_days.forecast(
            self.history, zones, self.history.column(slot), leads
        )
        best = np.column_stack([background, best]) @ mix
        if self.mode is Mode.EVENT:
            best += np.maximum(background[:, None] - best, 0) * np.exp(-self.seconds / _EVENT_STAY)
        return Banded(best, np.sqrt(below**2 @ mix[1:]), np.sqrt(above**2 @ mix[1:]))

    def _flows(self) -> Banded:
        best, margin = np.zeros((2, len(self.reporting), len(self.seconds)))
        ways = np.flatnonzero(self.reporting)
        if len(ways):
            rows = len(self.graph.zones) + ways
            last = (self.until[rows] // SLOT).astype(np.int64)
            slots = np.arange(self.now // SLOT, slot_of(int(self._times[-1]))) + 1
            origin = self.history.column(0)
            people, scatter, drift = self.flow_regression.forecast(
                self.history, ways, last + origin, slots + origin
            )
            if (unseen := np.isnan(people)).any():
                people = np.where(unseen, self._rate_so_far(rows)[:, None], people)
                scatter = np.where(unseen, np.sqrt(people + 0.25), scatter)
            # [slot, time]: how much of each slot lies between now and each time.
            ends = slots[:, None] * float(SLOT)
            within = np.clip((np.minimum(ends, self._times) - np.maximum(ends - SLOT, self.now)) / SLOT, 0, 1)
            best[ways] = people @ within
            margin[ways] = BAND_DEVIATIONS * np.sqrt(scatter**2 @ within + ((people * drift) @ within) ** 2)
        return Banded(best, margin, margin)

    def _rate_so_far(self, rows: Indices) -> Numbers:
        """[row]: people a slot lately, by the minute where those counts are known."""
        until = self.until[rows, None]
        slots = slot_of(self.now) + np.arange(-3 * _RATE_SLOTS, 1)
        counts = self.history.background(rows, slots + self.history.column(0))
        ends = slots * float(SLOT)
        covered = np.minimum(ends, until) - np.maximum(ends - SLOT, self.since[rows, None])
        counted = (ends > until - _RATE_SLOTS * SLOT) & ~np.isnan(counts) & (covered > 0)
        exposure = np.sum(covered / SLOT, axis=1, where=counted)
        by_slot = np.sum(counts, axis=1, where=counted).clip(min=0) / np.maximum(exposure, 0.1)
        window = np.full(len(rows), _RATE_SLOTS * SLOT / MINUTE)
        by_minute = present_rates(self.recent.before(rows, self.until[rows]), window) * SLOT / SECOND
        return np.where(np.isnan(by_minute) | (exposure >= _RATE_SLOTS - 1), by_slot, by_minute)

    @cached_property
    def _is_counted(self) -> Mask:
        """[zone]: all its doors report."""
        is_counted: Mask = self.is_enclosed & (abs(self.graph.balance) @ (~self.reporting * 1.0) == 0)
        return is_counted

    def _combined(self, counts: Banded, flows: Banded) -> Banded:
        balance = self.graph.balance
        implied = np.maximum(counts.best[:, :1] + balance @ flows.best, 0)
        own = ((counts.below + counts.above) / 2) ** 2
        weight = self._is_counted[:, None] * own / (own + abs(balance) @ flows.above**2 + 1e-9)
        # A counter's bias adds up in the flows' balance, which their variance does not show.
        weight *= np.exp(-np.maximum(self.seconds - SLOT / SECOND, 0) / _IMPLIED_FADE)
        return counts._replace(best=counts.best + weight * (implied - counts.best))

    @cached_property
    def _is_open(self) -> Mask:
        """[zone, then OUTSIDE; span between two times]"""
        middles = (self._times[1:] + self._times[:-1]) / 2
        is_open = self.calendar.open_zones(middles) & (self.mode is not Mode.CLOSED)
        return np.vstack([is_open, np.ones(len(middles), bool)])

    def _within_hours(self, counts: Banded, flows: Banded, is_open: Mask) -> tuple[Banded, Banded]:
        zones = np.flatnonzero(~is_open.all(axis=1))
        if not len(zones):
            return counts, flows
        last_day = self.history.column(self.last_slot) - np.arange(SLOTS_A_DAY)
        past = self.history.background(zones, last_day.clip(min=0))
        is_full_day = (~np.isnan(past)).mean(axis=1) > 0.9
        staying = np.where(is_full_day & (self.mode is not Mode.CLOSED), np.fmin.reduce(past, axis=1), 0)
        best = counts.best[zones]
        for span, seconds in enumerate(np.diff(self.seconds)):
            left = staying + (best[:, span] - staying) * np.exp(-seconds / _CLOSING_STAY)
            best[:, span + 1] = np.minimum(best[:, span + 1], np.where(is_open[zones, span], np.inf, left))
        kept = np.ones_like(counts.best)
        kept[zones] = (best + 0.05) / (counts.best[zones] + 0.05)
        usual = np.diff(flows.best)
        arriving = is_open[self.graph.target] & (is_open[self.graph.source] | (usual == 0))
        passed = np.pad((usual * arriving).cumsum(axis=1), ((0, 0), (1, 0)))
        margin = flows.above * np.sqrt((passed + 0.05) / (flows.best + 0.05))
        drained = counts.best.copy()
        drained[zones] = best
        return Banded(drained, counts.below * kept, counts.above * np.sqrt(kept)), Banded(
            passed, margin, margin
        )

    def _at_present_rates(self, counts: Banded, flows: Banded) -> tuple[Banded, Banded]:
        zones = len(self.graph.zones)
        people, departures = self._departures()
        if not departures.window.any():
            return counts, flows
        lasted = departures.lasted(self.seconds)
        brought = np.nan_to_num(present_rates(people, departures.window))[:, None] * lasted
        hold = departures.hold[:zones, None]
        weight = (hold > 0) * np.exp(-np.maximum(self.seconds - 2 * hold, 0) / _DEPARTURE_STAY)
        ahead = np.maximum(counts.best[:, :1] + brought[:zones], 0)
        counts = counts._replace(best=counts.best + weight * (ahead - counts.best))
        otherwise = np.diff(flows.best) * (1 - np.diff(lasted[zones:]) / np.diff(self.seconds))
        passed = brought[zones:] + np.pad(otherwise.cumsum(axis=1), ((0, 0), (1, 0)))
        return (
            counts.widened(_PRESENT_RATE_ERROR * brought[:zones] * weight),
            flows._replace(best=passed).widened(_PRESENT_RATE_ERROR * brought[zones:]),
        )

    def _departures(self) -> tuple[Numbers, Departures]:
        """The recent counts [zone, then way; minute], and their departures. A zone's ways share its own."""
        zones = len(self.graph.zones)
        boundary = abs(self.graph.balance)
        people = self.recent.before(np.arange(len(self.until)), self.until)
        people[self.until < self.now - MAX_INTERVAL] = np.nan
        crossings = np.abs(people)
        interval = self.recent.interval / MINUTE
        interval[zones:] *= self.reporting
        # A door that has stopped counting adds nothing to its zone's count either.
        through = np.nan_to_num(people[zones:])
        is_known = boundary @ (~np.isnan(people[zones:]) * 1.0) > 0
        counted = self._is_counted | (self.is_enclosed & np.isnan(people[:zones, 0]))
        people[:zones][counted] = np.where(is_known, self.graph.balance @ through, np.nan)[counted]
        crossings[:zones][counted] = (boundary @ through)[counted]
        sides, ways = boundary[counted].nonzero()
        zone = np.flatnonzero(counted)[sides]
        interval[:zones][counted] = 0
        np.maximum.at(interval, zone, interval[zones + ways])
        is_tested = ~np.isnan(people[:, 2]) & (interval <= MAX_INTERVAL / MINUTE)
        if self.visits:
            is_tested &= ~self.visits.is_moving(self.now)
        rows = np.flatnonzero(is_tested)
        window, hold = np.zeros((2, len(people)))
        if len(rows):
            usual = self._usual_by_minute(rows)
            window[rows], hold[rows] = find_departures(people[rows], crossings[rows], usual, interval[rows])
        follows = window[zone] > 0
        window[zones + ways[follows]] = window[zone[follows]]
        hold[zones + ways[follows]] = hold[zone[follows]]
        return people, Departures(window, hold)

    def _usual_by_minute(self, rows: Indices) -> Numbers:
        """[row, minute], as `RecentCounts.before` gives them, from like days."""
        history = self.history
        slots = slot_of(self.now) + np.arange(-MINUTES * MINUTE // SLOT - 2, 1)
        columns = slots + history.column(0)
        days = history.days_back(int(columns[-1]))
        past = history.background(rows, history.earlier(columns, days))
        usual = weighted_mean(past, day_weights(history, columns, days))
        by_slot = np.where((rows < len(self.graph.zones))[:, None], np.diff(usual), usual[:, 1:])
        ends = (self.until[rows, None] // MINUTE - np.arange(MINUTES)) * MINUTE
        at = (np.ceil(ends / SLOT).astype(np.int64) - slots[1]).clip(0, by_slot.shape[1] - 1)
        by_minute: Numbers = np.take_along_axis(by_slot, at, axis=1) * (MINUTE / SLOT)
        return by_minute

    def _with_visits(self, visits: ScheduledVisits, counts: Banded, flows: Banded) -> tuple[Banded, Banded]:
        attending = visits.attending(self._times, self.present.value - counts.best[:, 0])
        change = attending - attending[:, :1]
        passed = visits.passed(self._times)
        return (
            counts._replace(best=counts.best + attending).widened(
                _PLANNED_ERROR * np.maximum(change, -change / 4)
            ),
            flows._replace(best=flows.best + passed).widened(_PLANNED_ERROR * passed),
        )

    def _reconciled(self, counts: Banded, flows: Banded) -> tuple[Banded, Banded]:
        graph = self.graph
        present = self.present
        start = present.value[:, None]
        # The median of a count is a whole number.
        best = np.where(self.is_horizon, counts.best.round(), counts.best)
        zones = np.flatnonzero(self.is_enclosed & ~np.isnan(present.value))
        passed = flows.best
        if len(zones):
            # A zone holds at least those who are in the zones within it.
            nested = graph.sparse_parts @ np.maximum(graph.to_regions @ np.nan_to_num(best), 0)
            balance = graph.balance[zones]
            change, through = reconcile(
                balance, (nested - start)[zones, 1:].T, passed[:, 1:].T, self.is_in_use
            )
            best[zones, 1:] = (start[zones] + change.T).round(2).clip(min=0)
            passed = np.pad(through.T, ((0, 0), (1, 0)))
        best[:, :1] = start
        # The present count's error lasts while its people stay.
        fading = np.exp(-self.seconds / _EVENT_STAY) * np.minimum.accumulate((best + 1) / (start + 1), axis=1)
        below, above = (
            np.sqrt(margin**2 + (edge[:, None] - start) ** 2 * fading)
            for margin, edge in ((counts.below, present.low), (counts.above, present.high))
        )
        return Banded(best, below, above), flows._replace(best=passed)
