"""The engine's side of advice: what each zone's capacity alert says, and what became of an option taken.

Forecasts include a measure that has been taken, so its warning would close. The advisor keeps that alert
open until the measure has ended, so that it can say when to lift it and how it went.

Where the site lists its levers, it also opens a warning that the capacity check would give too late, for a
brief peak against which staff must act minutes before. Assumed levers open none: nobody may be there to act,
and a busy platform would be under an alert most of the time.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Finding, Kind, Severity
from crowdtwin.ingest.times import NEVER, SECOND, microseconds
from crowdtwin.twin.advice.job import COUNTED_LOOK_AHEAD, AdviceResult
from crowdtwin.twin.advice.wording import follow_up
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.alerts.messages import format_seconds
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.advice import Advice, TakenAdvice
from crowdtwin.twin.state.situation import Mode, Situation, TakeAdvice

# All chosen.
_INTERVAL = 15 * SECOND  # between two searches for a zone, while the situation stays as it is
_LIKELY = 0.6  # chance of an overload, from which a zone is searched before it has an alert
_UNANNOUNCED_INTERVAL = 30 * SECOND  # between two such searches
_STALE = 90 * SECOND  # after which a search no longer keeps a warning open
_MAX_ZONES = 4  # in one job; the others come next
_AFTERMATH = 120 * SECOND  # after a measure's end, in which those held back come through


class Advisor:
    """It stores nothing itself: its advice is stored with the `alerts` that carry it."""

    def __init__(self, site: Site, facts: ZoneFacts, alerts: Iterable[AlertEvent]) -> None:
        self._site = site
        self._facts = facts
        self._warns_early = bool(site.settings.levers)
        self._advice = {
            zone: advice for zone, advice in _by_zone(alerts).items() if advice and zone in facts.ids
        }
        self._asked: dict[str, tuple[int, Situation]] = {}
        self._overloads: dict[str, int] = {}  # by zone, when one is expected that calls for action
        self.next_due = NEVER  # at which a measure ends, or can be lifted

    @property
    def advice(self) -> Mapping[str, Advice[int]]:
        """By zone."""
        return self._advice

    def due(
        self, now: int, situation: Situation, alerts: Iterable[AlertEvent], forecast: Forecast | None
    ) -> dict[str, Advice[int] | None]:
        """The zones that a job should advise on now, with their advice so far. They count as asked for."""
        if situation.mode is Mode.EVACUATION:
            return {}
        intervals = dict.fromkeys(
            likely_overloads(forecast) if self._warns_early else (), _UNANNOUNCED_INTERVAL
        )
        intervals |= dict.fromkeys(_by_zone(alerts), _INTERVAL)
        asked = {zone: self._asked.get(zone, (-NEVER, None)) for zone in intervals}
        zones = [
            zone
            for zone, (time, known) in asked.items()
            if zone in self._facts.ids and (now >= time + intervals[zone] or known is not situation)
        ]
        zones = sorted(zones, key=lambda zone: asked[zone][0])[:_MAX_ZONES]
        self._asked |= dict.fromkeys(zones, (now, situation))
        return {zone: self._advice.get(zone) for zone in zones}

    def accept(self, result: AdviceResult, situation: Situation, alerts: Iterable[AlertEvent]) -> None:
        """A result is dropped if measures have been taken or lifted since its job was frozen."""
        if result.situation.measures != situation.measures:
            return
        for zone, new in result.zones.items():
            if new.lead is not None and self._warns_early:
                self._overloads[zone] = result.time + microseconds(new.lead)
            elif not new.options:
                self._overloads.pop(zone, None)
            taken = self._advice[zone].taken if zone in self._advice else None
            if taken and taken.lift_at is not None and new.lift_at is not None:
                taken = replace(taken, lift_at=new.lift_at)
            self._advice[zone] = Advice(
                time=result.time, message=new.message, options=new.options, taken=taken
            )
        self.forget_closed(alerts)

    def take(self, now: int, action: TakeAdvice) -> None:
        """An option that is taken while another is in force takes its place, and its peak so far."""
        option = action.option
        before = self._advice[option.zone].taken if option.zone in self._advice else None
        peak = None
        if before and before.lift_at is not None:
            option = replace(option, peak_without=max(option.peak_without, before.option.peak_without))
            peak = before.peak
        end = max((one.end for one in option.measures), default=now)
        taken = TakenAdvice(option=option, by=action.by, time=now, peak=peak, lift_at=end, text="")
        self._advice[option.zone] = Advice(time=now, taken=taken)
        self._overloads.pop(option.zone, None)

    def review(
        self, now: int, situation: Situation, counts: Numbers, findings: Sequence[Finding]
    ) -> Iterator[Finding]:
        """Bring the follow-ups up to date, and give a finding for each that has none in `findings`."""
        self.next_due = NEVER
        found = {finding.zone for finding in findings if finding.kind is Kind.CAPACITY}
        for zone, advice in self._advice.items():
            if situation.mode is Mode.EVACUATION:
                advice = self._advice[zone] = replace(advice, message="", options=())
            count = counts[self._facts.ids.index(zone)]
            people = None if np.isnan(count) else round(count)
            finding = self._follow_up(now, situation, zone, people) or self._warning(now, zone, people)
            if finding and zone not in found:
                yield finding

    def forget_closed(self, alerts: Iterable[AlertEvent]) -> None:
        """Keep only the advice of these open alerts, and that which is about to open one."""
        if self._advice:
            zones = {*_by_zone(alerts), *self._overloads}
            self._advice = {zone: advice for zone, advice in self._advice.items() if zone in zones}
            self.next_due = self.next_due if self._advice else NEVER

    def _follow_up(self, now: int, situation: Situation, zone: str, people: int | None) -> Finding | None:
        if (taken := self._advice[zone].taken) is None:
            return None
        places = {one.at for one in taken.option.measures}
        end = max((one.end for one in situation.measures if one.at in places), default=taken.time)
        if now >= end + _AFTERMATH:
            return None
        lift_at = min(taken.lift_at or end, end)
        taken = replace(
            taken,
            peak=max((count for count in (taken.peak, people) if count is not None), default=None),
            lift_at=lift_at if now < end else None,
            may_lift=lift_at <= now < end,
        )
        taken = replace(taken, text=follow_up(taken, self._site))
        self._advice[zone] = replace(self._advice[zone], taken=taken)
        self.next_due = min(self.next_due, *(time for time in (lift_at, end, end + _AFTERMATH) if time > now))
        state = "is in force" if now < end else "has ended"
        return self._finding(zone, people, f"A measure for the capacity of {{capacity}} {{place}} {state}.")

    def _warning(self, now: int, zone: str, people: int | None) -> Finding | None:
        advice = self._advice[zone]
        if not advice.options or now >= advice.time + _STALE:
            self._overloads.pop(zone, None)
        if zone not in self._overloads:
            return None
        self.next_due = min(self.next_due, advice.time + _STALE)
        lead = round(max((self._overloads[zone] - advice.time) / SECOND, 1))
        message = f"The capacity of {{capacity}} {{place}} is likely to be passed in {format_seconds(lead)}."
        return replace(self._finding(zone, people, message), lead=lead)

    def _finding(self, zone: str, people: int | None, message: str) -> Finding:
        capacity = self._facts.capacity[self._facts.ids.index(zone)]
        return Finding(
            key=f"capacity {zone}",
            kind=Kind.CAPACITY,
            severity=Severity.WARNING,
            message=message.replace("{capacity}", f"{capacity:g}"),
            zone=zone,
            people=people,
        )


def likely_overloads(forecast: Forecast | None) -> list[str]:
    """The zones that will probably be over their capacity at some time, however briefly."""
    if forecast is None:
        return []
    is_near = np.array(forecast.horizons) <= COUNTED_LOOK_AHEAD
    is_likely = (forecast.chance_over_by[is_near] >= _LIKELY).any(axis=0) & forecast.is_tried.any(axis=0)
    return [forecast.zones[zone] for zone in np.flatnonzero(is_likely)]


def _by_zone(alerts: Iterable[AlertEvent]) -> dict[str, Advice[int] | None]:
    return {alert.zone: alert.advice for alert in alerts if alert.kind is Kind.CAPACITY and alert.zone}
