"""Zones that are over their capacity, or are forecast to be.

    critical:  round(count) > capacity; held while count >= 0.9 capacity
    warning:   P(count > capacity) >= 0.6 at some horizon within an hour; held while P >= 0.25

A zone's excess is its count less its capacity, in people. An enclosing zone (a storey, a building) that
would be within its own capacity without the excess of the zones inside it has no finding: that of the zone
with the largest excess names it instead. The same rule holds for forecast counts.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import Detector, DetectorContext
from crowdtwin.detectors.evidence import Evidence, ZoneState
from crowdtwin.detectors.findings import Assessment, Comparison, Finding, Kind, Severity

# All chosen.
_MAX_LEAD = 3600.0  # s: a crowd further off than that is a matter for planning
_OPEN_PROBABILITY = 0.6  # the probability at which a forecast opens an alert
_HOLD_PROBABILITY = 0.25  # and keeps it open
_HOLD_SHARE = 0.9  # of capacity, below which an alert may close
_CLOSE_DELAY = 30_000_000  # µs without a cause before it does


class CapacityDetector(Detector):
    name = "capacity"
    reads_forecasts = True

    def __init__(self, context: DetectorContext, state: StateDict) -> None:
        super().__init__(context, state)
        self._open: dict[int, tuple[Severity, int]] = {}  # by zone, with when it last had a cause
        self._unknown = np.zeros(0, bool)
        self._undecided: frozenset[str] = frozenset()

    def assess(self, evidence: Evidence) -> Assessment:
        zones = evidence.zones
        now = evidence.time
        over = np.rint(zones.count) > zones.capacity
        if not (self._open or len(zones.lead) or np.count_nonzero(over)):
            return Assessment(undecided=self._keys_of_unknown(zones))
        explained = self._explained(zones.count, zones.capacity, over)
        probability = self._warning_probability(zones)
        likely = probability.max(axis=0, initial=0) >= _OPEN_PROBABILITY
        findings: dict[int, Finding] = {}
        for zone in sorted({*np.flatnonzero(over | likely).tolist(), *self._open}):
            if finding := self._update_zone(now, zones, zone, explained[zone], probability[:, zone]):
                findings[zone] = finding
        named = set(findings)
        excess = zones.count - zones.capacity
        for zone in sorted(filter(over.__getitem__, findings), key=lambda zone: -excess[zone]):
            enclosing = [outer for outer in self._enclosing(zone) if over[outer] and outer not in named]
            named.update(enclosing)
            findings[zone] = _over_finding(zones, zone, tuple(zones.ids[outer] for outer in enclosing))
        return Assessment(findings=tuple(findings.values()), undecided=self._keys_of_unknown(zones))

    def _update_zone(
        self, now: int, zones: ZoneState, zone: int, explained: bool, probability: Numbers
    ) -> Finding | None:
        severity, caused = self._open.pop(zone, (None, now))
        count = zones.count[zone]
        capacity = zones.capacity[zone]
        is_over = np.round(count) > capacity
        was_over = severity is Severity.CRITICAL
        if np.isnan(count) or (explained and not was_over):
            return None
        if is_over:
            finding = _over_finding(zones, zone, ())
        elif was_over and count >= _HOLD_SHARE * capacity:
            advice = "{count} {place}, close to its capacity of {capacity}: keep holding back arrivals."
            finding = _count_finding(zones, zone, Severity.CRITICAL, advice)
        elif probability.max(initial=0) >= (_HOLD_PROBABILITY if severity else _OPEN_PROBABILITY):
            finding = _forecast_finding(zones, zone, probability)
        elif severity and now < caused + _CLOSE_DELAY:
            self._open[zone] = severity, caused
            eased = _count_finding(
                zones, zone, severity, "{count} {place}, within its capacity of {capacity}."
            )
            return replace(eased, expires=caused + _CLOSE_DELAY)
        else:
            return None
        self._open[zone] = finding.severity, now
        return finding

    def _enclosing(self, zone: int) -> tuple[int, ...]:
        return self.context.enclosing_zones.get(zone, ())

    def _explained(self, count: Numbers, capacity: Numbers, over: Mask) -> Mask:
        """[zone]: which of those that are `over` would not be without the excess of the zones inside them."""
        explained = np.zeros_like(over)
        marked = np.flatnonzero(over).tolist()
        inner: dict[int, float] = defaultdict(float)  # the excess inside each enclosing zone
        for zone in sorted(marked, key=lambda zone: -len(self._enclosing(zone))):
            explained[zone] = inner[zone] > 0 and np.round(count[zone] - inner[zone]) <= capacity[zone]
            excess = np.fmax(count[zone] - np.floor(capacity[zone]), inner[zone])
            # The innermost enclosing zone that is over passes it outward.
            if enclosing := [outer for outer in self._enclosing(zone) if over[outer]]:
                inner[enclosing[0]] += excess
        return explained

    def _warning_probability(self, zones: ZoneState) -> Numbers:
        """[horizon, zone]: P(count > capacity) where that calls for a warning, and 0 elsewhere."""
        # A forecast by which a zone would be over by now, while it is well under, is out of date.
        is_stale = (zones.over_in <= 0) & (zones.count < _HOLD_SHARE * zones.capacity)
        usable = (zones.lead <= _MAX_LEAD)[:, None] & ~is_stale & (zones.chance_over >= _HOLD_PROBABILITY)
        probability = np.where(usable, zones.chance_over, 0.0)
        if self.context.enclosing_zones:
            for horizon in np.flatnonzero(usable.sum(axis=1) > 1):
                # A zone with a warning counts as at least one person over, so it covers those round it.
                warned = probability[horizon] >= _OPEN_PROBABILITY
                expected = np.fmax(zones.expected[horizon], np.where(warned, np.floor(zones.capacity) + 1, 0))
                probability[horizon, self._explained(expected, zones.capacity, warned)] = 0
        return probability

    def _keys_of_unknown(self, zones: ZoneState) -> frozenset[str]:
        unknown = np.isnan(zones.count) & ~np.isnan(zones.capacity)
        if unknown.tobytes() != self._unknown.tobytes():
            self._unknown = unknown
            self._undecided = frozenset(_key(zones, zone) for zone in np.flatnonzero(unknown).tolist())
        return self._undecided


def _key(zones: ZoneState, zone: int) -> str:
    return f"capacity {zones.ids[zone]}"


def _count_finding(zones: ZoneState, zone: int, severity: Severity, sentence: str) -> Finding:
    count = round(zones.count[zone])
    capacity = float(zones.capacity[zone])
    people = "There is 1 person" if count == 1 else f"There are {count} people"
    return Finding(
        key=_key(zones, zone),
        kind=Kind.CAPACITY,
        severity=severity,
        message=sentence.replace("{count}", people, 1).replace("{capacity}", f"{capacity:g}", 1),
        zone=zones.ids[zone],
        people=count,
        evidence=(Comparison("occupancy", "people", capacity, count),),
    )


def _over_finding(zones: ZoneState, zone: int, enclosing: tuple[str, ...]) -> Finding:
    also = ", which takes {wholes} over capacity too" if enclosing else ""
    sentence = "{count} {place}, over its capacity of {capacity}" + also + ": hold back arrivals."
    return replace(_count_finding(zones, zone, Severity.CRITICAL, sentence), whole_zones=enclosing)


def _forecast_finding(zones: ZoneState, zone: int, probabilities: Numbers) -> Finding:
    probability = float(probabilities.max())
    lead = max(float(np.fmin(zones.over_in[zone], zones.lead[probabilities.argmax()])), 1.0)
    when = f"{lead:.0f} s" if lead < 90 else f"{lead / 60:.0f} min"
    return Finding(
        key=_key(zones, zone),
        kind=Kind.CAPACITY,
        severity=Severity.WARNING,
        message=f"The capacity of {zones.capacity[zone]:g} {{place}} may be passed in {when}, "
        f"with a chance of {min(probability, 0.99):.0%}: prepare to hold back arrivals.",
        zone=zones.ids[zone],
        people=round(zones.count[zone]),
        lead=round(lead),
        chance=round(probability, 2),
    )
