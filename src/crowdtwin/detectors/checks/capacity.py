"""Zones that are over their capacity, or are forecast to be.

A zone's excess is its count less its capacity. A whole (a storey, a building) that would be within its
own capacity without the excess of the zones inside it has no finding: that of the zone with the largest
excess names it instead. The same rule holds for forecast counts.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import Detector, Scene
from crowdtwin.detectors.evidence import Evidence, ZoneState
from crowdtwin.detectors.findings import Assessment, Comparison, Finding, Kind, Severity

# All chosen.
_MAX_LEAD = 3600.0  # s: a crowd further off than that is a matter for planning
_LIKELY = 0.6  # the chance at which a forecast opens an alert
_STILL_POSSIBLE = 0.25  # and keeps it open
_RELIEVED = 0.9  # of capacity, below which an alert may close
_CALM = 30_000_000  # µs without a cause before it does


class Capacity(Detector):
    name = "capacity"
    reads_forecasts = True

    def __init__(self, scene: Scene, state: StateDict) -> None:
        super().__init__(scene, state)
        self._open: dict[int, tuple[Severity, int]] = {}  # by zone, with when it last had a cause
        self._unknown = np.zeros(0, bool)
        self._undecided: frozenset[str] = frozenset()

    def assess(self, evidence: Evidence) -> Assessment:
        zones, now = evidence.zones, evidence.time
        over = np.round(zones.count) > zones.capacity
        explained = self._explained(zones.count, zones.capacity, over)
        chance = self._own_chance(zones)
        likely = chance.max(axis=0, initial=0) >= _LIKELY
        findings: dict[int, Finding] = {}
        for zone in sorted({*np.flatnonzero(over | likely).tolist(), *self._open}):
            if finding := self._follow(now, zones, zone, explained[zone], chance[:, zone]):
                findings[zone] = finding
        named = set(findings)
        excess = zones.count - zones.capacity
        for zone in sorted(filter(over.__getitem__, findings), key=lambda zone: -excess[zone]):
            wholes = [whole for whole in self._wholes(zone) if over[whole] and whole not in named]
            named.update(wholes)
            findings[zone] = _over(zones, zone, tuple(zones.ids[whole] for whole in wholes))
        return Assessment(findings=tuple(findings.values()), undecided=self._keys_of_unknown(zones))

    def _follow(
        self, now: int, zones: ZoneState, zone: int, explained: bool, chance: Numbers
    ) -> Finding | None:
        severity, caused = self._open.pop(zone, (None, now))
        count, capacity = zones.count[zone], zones.capacity[zone]
        is_over = np.round(count) > capacity
        was_over = severity is Severity.CRITICAL
        if np.isnan(count) or (explained and not was_over):
            return None
        if is_over:
            finding = _over(zones, zone, ())
        elif was_over and count >= _RELIEVED * capacity:
            advice = "{count} {place}, close to its capacity of {capacity}: keep holding back arrivals."
            finding = _counted(zones, zone, Severity.CRITICAL, advice)
        elif chance.max(initial=0) >= (_STILL_POSSIBLE if severity else _LIKELY):
            finding = _foreseen(zones, zone, chance)
        elif severity and now < caused + _CALM:
            self._open[zone] = severity, caused
            eased = _counted(zones, zone, severity, "{count} {place}, within its capacity of {capacity}.")
            return replace(eased, expires=caused + _CALM)
        else:
            return None
        self._open[zone] = finding.severity, now
        return finding

    def _wholes(self, zone: int) -> tuple[int, ...]:
        return self.scene.enclosing_zones.get(zone, ())

    def _explained(self, count: Numbers, capacity: Numbers, over: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """[zone]: which of those that are `over` would not be without the excess of the zones inside them."""
        explained = np.zeros_like(over)
        marked = np.flatnonzero(over).tolist()
        inner: dict[int, float] = defaultdict(float)  # the excess inside each whole
        for zone in sorted(marked, key=lambda zone: -len(self._wholes(zone))):
            explained[zone] = inner[zone] > 0 and np.round(count[zone] - inner[zone]) <= capacity[zone]
            excess = np.fmax(count[zone] - np.floor(capacity[zone]), inner[zone])
            # The nearest whole that is over passes it on to those round it.
            if wholes := [whole for whole in self._wholes(zone) if over[whole]]:
                inner[wholes[0]] += excess
        return explained

    def _own_chance(self, zones: ZoneState) -> Numbers:
        """[horizon, zone]: the chance of being over capacity, where that calls for a warning; 0 elsewhere."""
        # A forecast by which a zone would be over by now, while it is well under, is out of date.
        refuted = (zones.over_in <= 0) & (zones.count < _RELIEVED * zones.capacity)
        usable = (zones.lead <= _MAX_LEAD)[:, None] & ~refuted & (zones.chance_over >= _STILL_POSSIBLE)
        chance = np.where(usable, zones.chance_over, 0.0)
        if self.scene.enclosing_zones:
            for horizon in np.flatnonzero(usable.sum(axis=1) > 1):
                # However slight the excess of a zone that has a warning, it speaks for its wholes.
                warned = chance[horizon] >= _LIKELY
                expected = np.fmax(zones.expected[horizon], np.where(warned, np.floor(zones.capacity) + 1, 0))
                chance[horizon, self._explained(expected, zones.capacity, warned)] = 0
        return chance

    def _keys_of_unknown(self, zones: ZoneState) -> frozenset[str]:
        unknown = np.isnan(zones.count) & ~np.isnan(zones.capacity)
        if not np.array_equal(unknown, self._unknown):
            self._unknown = unknown
            self._undecided = frozenset(_key(zones, zone) for zone in np.flatnonzero(unknown).tolist())
        return self._undecided


def _key(zones: ZoneState, zone: int) -> str:
    return f"capacity {zones.ids[zone]}"


def _counted(zones: ZoneState, zone: int, severity: Severity, sentence: str) -> Finding:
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


def _over(zones: ZoneState, zone: int, wholes: tuple[str, ...]) -> Finding:
    also = f", which takes {' and '.join(wholes)} over capacity too" if wholes else ""
    sentence = "{count} {place}, over its capacity of {capacity}" + also + ": hold back arrivals."
    return replace(_counted(zones, zone, Severity.CRITICAL, sentence), whole_zones=wholes)


def _foreseen(zones: ZoneState, zone: int, chances: Numbers) -> Finding:
    chance = float(chances.max())
    lead = max(float(np.fmin(zones.over_in[zone], zones.lead[chances.argmax()])), 1.0)
    when = f"{lead:.0f} s" if lead < 90 else f"{lead / 60:.0f} min"
    return Finding(
        key=_key(zones, zone),
        kind=Kind.CAPACITY,
        severity=Severity.WARNING,
        message=f"The capacity of {zones.capacity[zone]:g} {{place}} may be passed in {when}, "
        f"with a chance of {min(chance, 0.99):.0%}: prepare to hold back arrivals.",
        zone=zones.ids[zone],
        people=round(zones.count[zone]),
        lead=round(lead),
        chance=round(chance, 2),
    )
