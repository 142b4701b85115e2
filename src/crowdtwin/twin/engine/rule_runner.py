"""Work out the figures that the site's own rules watch, and run their detector on them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.findings import Assessment
from crowdtwin.ingest.times import DAY, MINUTE, NEVER, SECOND
from crowdtwin.twin.alerts.rules import RuleDetector, RuleFigures
from crowdtwin.twin.engine.layers import Layers
from crowdtwin.twin.estimation.door_flows import WINDOW, DoorFlowMeter
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.site.alerting import WatchedPlace, watched_places
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.site.settings.rules import Quantity, RuleEntry
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.counts import Increments, Measurement
from crowdtwin.twin.state.failures import Bulkhead
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.situation import Mode, ScheduleEntry, Situation

# All chosen.
_MIN_INTERVAL = SECOND  # between two looks
_FOLLOW_INTERVAL = 5 * SECOND  # while a flow falls, or a failed look is tried again
_MAX_FORECAST_AGE = 15 * MINUTE


class _HoursTable:
    """Whether each rule applies and each zone is open, by the minute, for two days from `now`."""

    def __init__(self, site: Site, schedule: tuple[ScheduleEntry, ...], now: int) -> None:
        calendar = SiteCalendar(site, schedule)
        rules = site.settings.rules
        self.schedule = schedule
        self._times = now - now % MINUTE + np.arange(0, 2 * DAY + MINUTE, MINUTE)
        self.renew_at = int(self._times[0]) + DAY  # a forecast reaches a day further
        self._applies = {rule.hours: calendar.during(rule.hours, self._times) for rule in rules if rule.hours}
        minds_closing = any(rule.watch is Quantity.PRESENT_WHILE_CLOSED for rule in rules)
        self._is_open = np.broadcast_to(True, (len(site.zones), len(self._times)))
        rows = [*self._applies.values()]
        if minds_closing:
            self._is_open = calendar.open_zones(self._times)
            rows += list(self._is_open)
        has_changed = np.diff(np.reshape(rows, (-1, len(self._times)))).any(axis=0)
        self._changes = np.append(self._times[1:][has_changed], NEVER)
        self._is_constant = not rows

    def next_change(self, now: int) -> int:
        change = int(self._changes[self._changes.searchsorted(now, "right")])
        return NEVER if self._is_constant else min(change, self.renew_at)

    def applies(self, rule: RuleEntry, now: int) -> bool:
        return not rule.hours or bool(self._applies[rule.hours][self._times.searchsorted(now, "right") - 1])

    def is_closed(self, times: Numbers, mode: Mode) -> Mask:
        """[time, zone]"""
        is_closed: Mask = ~self._is_open[:, self._times.searchsorted(times, "right") - 1].T
        return is_closed | (mode is Mode.CLOSED)


class RuleRunner:
    """It costs nothing on a site without rules. Its failure leaves their open alerts undecided.

    Args:
        site: with the rules.
        layers: which give the counts.
        health: of the doors' counters.
        state: empty, or from `state_dict`.
        standing: the keys of the incidents that the alerts have kept over a restart.
    """

    def __init__(
        self, site: Site, layers: Layers, health: HealthMonitor, state: StateDict, standing: Iterable[str]
    ) -> None:
        self._site = site
        self._layers = layers
        self._rules = [(rule, watched_places(site, rule)) for rule in site.settings.rules]
        self._facts = ZoneFacts.of(site)
        zones = {zone: at for at, zone in enumerate(site.zone_ids)}
        self._zones = [
            np.array([zones.get(one.zone or "", -1) for one in places]) for _, places in self._rules
        ]
        self._doors = [door.id for door in site.doors]
        has_flow = any(rule.watch is Quantity.FLOW for rule, _ in self._rules)
        self._meter = DoorFlowMeter(self._doors, health.doors) if has_flow else None
        self._detector = RuleDetector(self._rules, state, standing)
        self._hours: _HoursTable | None = None
        self._looked_at = -NEVER
        self._fewest = np.full(len(zones), np.nan)  # people in each zone since it closed
        # If none does, forecasts must not wake them, or their alerts would depend on how often those come.
        self.reads_forecasts = any(rule.ahead or rule.watch is Quantity.WAIT for rule, _ in self._rules)
        self.bulkhead = Bulkhead("rules check", site.name)
        self.assessment = self._detector.unassessed
        self.next_due = NEVER

    def observe(self, measurement: Measurement) -> None:
        if self._meter and isinstance(measurement, Increments):
            with self.bulkhead:
                for increment in measurement:
                    self._meter.add(increment)

    def wake(self, now: int) -> None:
        """A count, a forecast or the situation may have changed."""
        if self._rules:
            self.next_due = min(self.next_due, max(now, self._looked_at + _MIN_INTERVAL))

    def tick(self, now: int, situation: Situation, forecast: Forecast | None) -> None:
        """Call it at `next_due`."""
        self._looked_at = now
        with self.bulkhead:
            self.assessment = self._assess(now, situation, forecast)
            return
        self.assessment = self._detector.unassessed
        self.next_due = now + _FOLLOW_INTERVAL * self.bulkhead.streak

    def state_dict(self, now: int) -> StateDict:
        return self._detector.state_dict(now)

    def _assess(self, now: int, situation: Situation, forecast: Forecast | None) -> Assessment:
        hours = self._hours
        if hours is None or hours.schedule is not situation.schedule or now >= hours.renew_at:
            hours = self._hours = _HoursTable(self._site, situation.schedule, now)
        due = [hours.next_change(now)]
        if forecast and self.reads_forecasts and now < forecast.time + _MAX_FORECAST_AGE:
            due.append(forecast.time + _MAX_FORECAST_AGE)
        else:
            forecast = None
        occupancy = self._layers.occupancy(now)[0]
        flows: dict[str, Numbers] = {}
        if self._meter:
            flows = dict(zip(self._doors, self._meter.flows(now, self._layers.door_totals()), strict=True))
            due.append(max(self._meter.next_change, now + _FOLLOW_INTERVAL))
        look = _Look(
            now=now,
            facts=self._facts,
            hours=hours,
            mode=situation.mode,
            occupancy=occupancy,
            intruders=self._intruders(occupancy, hours.is_closed(np.array([now]), situation.mode)[0]),
            flows=flows,
            forecast=forecast,
        )
        figures = [look.figures(*rule, zones) for rule, zones in zip(self._rules, self._zones, strict=True)]
        assessment = self._detector.assess(now, figures)
        self.next_due = min(self._detector.next_due, *due)
        return assessment

    def _intruders(self, occupancy: Figures, is_closed: Mask) -> Numbers:
        """[zone]: people who are surely there. What the day's miscounts have left over is nobody."""
        self._fewest = np.where(is_closed, np.fmin(self._fewest, occupancy.value), np.nan)
        people: Numbers = np.fmax(occupancy.low, occupancy.value - self._fewest)
        return people.round()


@dataclass(frozen=True, kw_only=True)
class _Look:
    """The twin at one moment. Its methods give each quantity as [now and then each horizon, place]."""

    now: int
    facts: ZoneFacts
    hours: _HoursTable
    mode: Mode
    occupancy: Figures
    intruders: Numbers  # [zone]
    flows: Mapping[str, Numbers]  # by door: in and out
    forecast: Forecast | None

    @cached_property
    def _horizons(self) -> Numbers:
        return np.array(self.forecast.horizons if self.forecast else ())

    @property
    def _age(self) -> float:
        return (self.now - self.forecast.time) / SECOND if self.forecast else 0.0

    def figures(self, rule: RuleEntry, places: Sequence[WatchedPlace], zones: Indices) -> RuleFigures:
        """`zones` has the index of each place's zone, or -1."""
        people = np.append(self.occupancy.value.round(), np.nan)[zones]
        match rule.watch:
            case Quantity.SHARE:
                values = self._peaks()[:, zones] / self.facts.capacity[zones]
            case Quantity.DENSITY:
                values = self._peaks()[:, zones] / self.facts.area[zones]
            case Quantity.PRESENT_WHILE_CLOSED:
                values = self._while_closed()[:, zones]
            case Quantity.WAIT:
                values = np.column_stack([self._waits(place.id) for place in places])
                values[:, (zones >= 0) & np.isnan(people)] = np.nan  # its queue is out of sight
            case Quantity.FLOW:
                values = np.column_stack([sum(self._rates(*way) for way in place.ways) for place in places])
        certain = values[0]
        if rule.watch is Quantity.PRESENT_WHILE_CLOSED:
            certain = np.minimum(certain, self.intruders[zones])
        is_used = (self._horizons > self._age) & (self._horizons <= rule.ahead)
        return RuleFigures(
            is_active=self.hours.applies(rule, self.now),
            present=values[0],
            certain=certain,
            lead=self._horizons[is_used] - self._age,
            expected=values[1:][is_used],
            people=people if rule.watch not in (Quantity.WAIT, Quantity.FLOW) else people * np.nan,
        )

    def _peaks(self) -> Numbers:
        return self._with_present(self.forecast.peak.value if self.forecast else None)

    def _while_closed(self) -> Numbers:
        people = self._with_present(self.forecast.occupancy.low if self.forecast else None)
        times = self.now + SECOND * np.append(0, (self._horizons - self._age).clip(min=0))
        return np.where(self.hours.is_closed(times, self.mode), people, 0.0)

    def _with_present(self, counts: Numbers | None) -> Numbers:
        """Whole people. As for capacity, a horizon counts once its forecasts have begun to be verified."""
        rows = [self.occupancy.value]
        if self.forecast and counts is not None:
            rows += list(np.where(self.forecast.is_tried, counts, np.nan))
        return np.vstack(rows).round()

    def _waits(self, service: str) -> Numbers:
        """The present wait is that of someone who joins now, by the latest forecast."""
        waits = self.forecast.waits.get(service) if self.forecast else None
        if waits is None:
            return np.full(1 + len(self._horizons), np.nan)
        return np.append(np.interp(self._age, self._horizons, waits.value, right=np.nan), waits.value)

    def _rates(self, door: str, direction: int) -> Numbers:
        """A forecast's is the mean since the last horizon that lies a minute or more before."""
        passed = self.forecast.flows.get(door) if self.forecast else None
        rates = np.full(len(self._horizons), np.nan)
        if passed is not None:
            times = np.append(0, self._horizons)
            totals = np.append(0, passed.value[:, direction])
            before = times.searchsorted(self._horizons - WINDOW / SECOND, "right") - 1
            means = 60 * (totals[1:] - totals[before.clip(min=0)]) / (times[1:] - times[before.clip(min=0)])
            rates = np.where(before >= 0, means, np.nan)
        return np.append(self.flows[door][direction], rates)
