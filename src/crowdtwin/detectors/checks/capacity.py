"""Zones that are over their capacity, or are forecast to be."""

import numpy as np

from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import Detector, Scene
from crowdtwin.detectors.evidence import Evidence, ZoneState
from crowdtwin.detectors.findings import Assessment, Comparison, Finding, Kind, Severity

_LONGEST_LEAD = 3600.0  # s: a crowd further off than that is a matter for planning
_LIKELY, _STILL_POSSIBLE = 0.6, 0.25  # chances at which a forecast opens an alert, and keeps it open
_RELIEVED = 0.9  # of capacity, below which an alert may close
_CALM = 30_000_000  # µs without a cause before it does
_UNKNOWN_HOLD = 900_000_000  # µs that it stays open when the count is lost: unknown is not empty


class Capacity(Detector):
    name = "capacity"
    reads_forecasts = True

    def __init__(self, scene: Scene, memory: StateDict) -> None:
        super().__init__(scene, memory)
        self._open: dict[int, tuple[Finding, int]] = {}  # by zone, with when it last had a cause

    def assess(self, evidence: Evidence) -> Assessment:
        zones, now = evidence.zones, evidence.time
        chance = np.fmax.reduce(zones.chance_over[zones.lead <= _LONGEST_LEAD], initial=0)
        over = np.round(zones.count) > zones.capacity
        for zone in sorted({*np.flatnonzero(over | (chance >= _LIKELY)).tolist(), *self._open}):
            known, since = self._open.get(zone, (None, now))
            was_over = known is not None and known.severity is Severity.CRITICAL
            if over[zone]:
                self._open[zone] = _over(zones, zone), now
            elif known and was_over and zones.count[zone] >= _RELIEVED * zones.capacity[zone]:
                self._open[zone] = known, now
            elif chance[zone] >= (_STILL_POSSIBLE if known else _LIKELY):
                self._open[zone] = _foreseen(zones, zone, chance[zone]), now
            elif now - since >= (_UNKNOWN_HOLD if np.isnan(zones.count[zone]) else _CALM):
                del self._open[zone]
        return Assessment(findings=tuple(finding for finding, _ in self._open.values()))


def _over(zones: ZoneState, zone: int) -> Finding:
    count, capacity = round(zones.count[zone]), float(zones.capacity[zone])
    return Finding(
        key=f"capacity {zones.ids[zone]}",
        kind=Kind.CAPACITY,
        severity=Severity.CRITICAL,
        message=f"There are {count} people {{place}}, over its capacity of {capacity:g}: hold back arrivals.",
        zone=zones.ids[zone],
        people=count,
        evidence=(Comparison("occupancy", "people", capacity, count),),
    )


def _foreseen(zones: ZoneState, zone: int, chance: float) -> Finding:
    likeliest = float(zones.lead[np.argmax(zones.chance_over[:, zone] >= chance)])
    lead = max(float(np.fmin(zones.over_in[zone], likeliest)), 1.0)
    when = f"{lead:.0f} s" if lead < 90 else f"{lead / 60:.0f} min"
    count, capacity = zones.count[zone], float(zones.capacity[zone])
    return Finding(
        key=f"capacity {zones.ids[zone]}",
        kind=Kind.CAPACITY,
        severity=Severity.WARNING,
        message=f"The capacity of {capacity:g} {{place}} may be passed in {when}, with a chance of "
        f"{min(chance, 0.99):.0%}: prepare to hold back arrivals.",
        zone=zones.ids[zone],
        people=None if np.isnan(count) else round(count),
        lead=round(lead),
        chance=round(float(chance), 2),
    )
