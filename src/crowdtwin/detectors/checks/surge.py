"""Counts far above what is usual at that time of the week."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from crowdtwin.base.state import StateDict
from crowdtwin.detectors.counts import Excess
from crowdtwin.detectors.detector import Detector, Scene
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.detectors.findings import Assessment, Comparison, Finding, Kind, Severity

_SHARE = 0.25  # of the site's false alerts
_LOOKS_A_DAY = 12  # at one place, that are independent of each other
_HEAVY_TAILS = 0.9  # deviations: real counts stray further than a normal distribution
_LEAST_PEOPLE, _LEAST_RATIO = 10.0, 1.4  # above the usual; less is nothing to act on
_CLOSE = 0.6  # of the threshold, below which a surge is over
_HOLD = 30 * 60e6  # µs for which it must stay there
_DAY = 86_400e6  # µs
_DAYS_KEPT = 28
_EASED = "Counts {place} are no longer far above what is usual at this time."


@dataclass
class _Episode:
    """A spell of high counts in one place, whether or not it came to an alert."""

    peak: float
    last_high: int
    finding: Finding | None = None


class Surge(Detector):
    """The threshold rises until the past four weeks' episodes would have kept within the budget."""

    name = "surge"

    def __init__(self, scene: Scene, memory: StateDict) -> None:
        super().__init__(scene, memory)
        self._budget = _SHARE * scene.settings.false_alerts_per_day
        self._peaks: list[tuple[int, float]] = []  # of past episodes, with their times
        if memory:
            self._peaks = list(zip(memory["times"].tolist(), memory["peaks"].tolist(), strict=True))
        self._episodes: dict[str, _Episode] = {}

    def assess(self, evidence: Evidence) -> Assessment:
        counts, now = evidence.counts, evidence.time
        if not (counts.excesses or self._episodes):
            # With a plan, the detectors of movement say whether the twin is ready.
            return Assessment(learning=counts.learning and self.scene.simulator is None)
        threshold = self._threshold(now, counts.watched)
        highest = {
            f"surge-{excess.zone or excess.door}": excess
            for excess in sorted(counts.excesses, key=lambda excess: excess.deviations)
            if excess.observed >= max(excess.usual + _LEAST_PEOPLE, excess.usual * _LEAST_RATIO)
        }
        for key, excess in highest.items():
            if excess.deviations >= _CLOSE * threshold:
                episode = self._episodes.setdefault(key, _Episode(0.0, now))
                if episode.finding or excess.deviations >= threshold:
                    episode.finding = _finding(key, excess)
                episode.peak, episode.last_high = max(episode.peak, excess.deviations), now
        for episode in self._episodes.values():
            if episode.finding and episode.last_high < now:
                episode.finding = replace(episode.finding, message=_EASED, people=None, evidence=())
        for key in [key for key, episode in self._episodes.items() if now - episode.last_high >= _HOLD]:
            self._peaks.append((now, self._episodes.pop(key).peak))
        findings = tuple(episode.finding for episode in self._episodes.values() if episode.finding)
        score = max((excess.deviations / threshold for excess in highest.values()), default=0.0)
        return Assessment(max(score, 1.0) if findings else score, findings)

    def state_dict(self) -> StateDict:
        return {
            "times": np.array([time for time, _ in self._peaks], np.int64),
            "peaks": np.array([peak for _, peak in self._peaks]),
        }

    def _threshold(self, now: int, places: int) -> float:
        chance = min(max(self._budget / (_LOOKS_A_DAY * max(places, 1)), 1e-12), 0.1)
        threshold = _HEAVY_TAILS - NormalDist().inv_cdf(chance)
        self._peaks = [(time, peak) for time, peak in self._peaks if now - time < _DAYS_KEPT * _DAY]
        days = max((now - self._peaks[0][0]) / _DAY, 7) if self._peaks else 0
        # Some of those episodes were real, but nothing says which: all of them count against the budget.
        over = sorted((peak for _, peak in self._peaks), reverse=True)[max(int(self._budget * days), 1) :]
        return max([threshold, *over[:1]])


def _finding(key: str, excess: Excess) -> Finding:
    observed, usual = round(excess.observed), round(excess.usual)
    if excess.door is None:
        quantity, what = "people", f"About {observed} people are in {excess.zone}"
    else:
        way = "out" if excess.leaving else "in"
        quantity = f"people {way} in {excess.minutes:g} minutes"
        what = f"{observed} people have gone {way} by {excess.door} within {excess.minutes:g} minutes"
    return Finding(
        key=key,
        kind=Kind.SURGE,
        severity=Severity.WARNING,
        message=f"{what}, where {usual} is usual at this time: find out why, and staff for it.",
        zone=excess.zone,
        people=observed,
        evidence=(Comparison(quantity, "people", round(excess.usual, 1), round(excess.observed, 1)),),
    )
