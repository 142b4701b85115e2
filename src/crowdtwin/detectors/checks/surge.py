"""Counts far above their baseline for that time of the week.

The statistic is z, the standard deviations by which a count is above its baseline. With a budget of B
false alerts a day over n places, each tested 12 times a day:

    threshold = max(0.9 + inverse_normal_cdf(1 - B / (12 n)), z*)

z* is the lowest threshold at which the episodes of the past four weeks would have kept within the budget.
A count must also be 10 people, and 40%, above its baseline. Where a surge has been marked false, the next
needs 1.3 times as many people as that had at most, or twice the threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import MOTION_BUDGET_SHARE, Detector, DetectorContext, taught_score
from crowdtwin.detectors.evidence import MIN_EXCESS, Evidence, Excess, FalseAlert
from crowdtwin.detectors.findings import Assessment, Comparison, Finding, Kind, Severity

# All chosen.
_BUDGET_SHARE = 1 - MOTION_BUDGET_SHARE  # of the site's false alerts
_TESTS_PER_DAY = 12  # at one place, that are independent of each other
_TAIL_MARGIN = 0.9  # deviations: real counts stray further than a normal distribution
_MIN_RATIO = 1.4  # to the baseline
_MAX_TAUGHT = 2.0  # times the threshold, however many alerts are marked false
_HOLD_SHARE = 0.6  # of the threshold, below which a surge is over
_CLOSE_DELAY = 30 * 60e6  # µs for which it must stay there
_DAY = 86_400e6  # µs
_DAYS_KEPT = 28
_EASED_MESSAGE = "Counts {place} are no longer far above what is usual at this time."


@dataclass
class _Episode:
    """A spell of high counts in one place, whether or not it came to an alert."""

    peak: float
    last_high: int
    finding: Finding | None = None


class SurgeDetector(Detector):
    """Keeps the peak of each past episode, to calibrate the threshold."""

    name = "surge"

    def __init__(self, context: DetectorContext, memory: StateDict) -> None:
        super().__init__(context, memory)
        self._budget = _BUDGET_SHARE * context.settings.false_alerts_per_day
        self._peaks: list[tuple[int, float]] = []  # of past episodes, with their times
        if memory:
            self._peaks = list(zip(memory["times"].tolist(), memory["peaks"].tolist(), strict=True))
        self._episodes: dict[str, _Episode] = {}

    def assess(self, evidence: Evidence) -> Assessment:
        counts = evidence.counts
        now = evidence.time
        if not (counts.excesses or self._episodes):
            # With a plan, the detectors of movement say whether the twin is ready.
            return Assessment(learning=counts.learning and self.context.simulator is None)
        threshold = self._threshold(now, counts.watched)

        def score_of(excess: Excess) -> float:
            return _as_taught(excess.deviations / threshold, excess, evidence.false_alerts)

        highest = {
            f"surge-{excess.zone or excess.door}": excess
            for excess in sorted(counts.excesses, key=score_of)
            if excess.observed >= max(excess.baseline + MIN_EXCESS, excess.baseline * _MIN_RATIO)
        }
        for key, excess in highest.items():
            if excess.deviations >= _HOLD_SHARE * threshold:
                episode = self._episodes.setdefault(key, _Episode(0.0, now))
                if episode.finding or score_of(excess) >= 1:
                    episode.finding = _finding(key, excess)
                episode.peak = max(episode.peak, excess.deviations)
                episode.last_high = now
        for episode in self._episodes.values():
            if episode.finding and episode.last_high < now:
                episode.finding = replace(episode.finding, message=_EASED_MESSAGE, people=None, evidence=())
        for key in [
            key for key, episode in self._episodes.items() if now - episode.last_high >= _CLOSE_DELAY
        ]:
            self._peaks.append((now, self._episodes.pop(key).peak))
        findings = tuple(episode.finding for episode in self._episodes.values() if episode.finding)
        score = max(map(score_of, highest.values()), default=0.0)
        return Assessment(max(score, 1.0) if findings else score, findings)

    def state_dict(self) -> StateDict:
        return {
            "times": np.array([time for time, _ in self._peaks], np.int64),
            "peaks": np.array([peak for _, peak in self._peaks]),
        }

    def _threshold(self, now: int, places: int) -> float:
        probability = min(max(self._budget / (_TESTS_PER_DAY * max(places, 1)), 1e-12), 0.1)
        threshold = _TAIL_MARGIN - NormalDist().inv_cdf(probability)
        self._peaks = [(time, peak) for time, peak in self._peaks if now - time < _DAYS_KEPT * _DAY]
        days = max((now - self._peaks[0][0]) / _DAY, 7) if self._peaks else 0
        # Some of those episodes were real, but nothing says which: all of them count against the budget.
        over = sorted((peak for _, peak in self._peaks), reverse=True)[max(int(self._budget * days), 1) :]
        return max([threshold, *over[:1]])


def _as_taught(score: float, excess: Excess, false_alerts: Sequence[FalseAlert]) -> float:
    marked = [
        alert.people
        for alert in false_alerts
        if alert.kind == Kind.SURGE and alert.door == excess.door and alert.zone == excess.zone
    ]
    return taught_score(score, excess.observed, marked, _MAX_TAUGHT)


def _finding(key: str, excess: Excess) -> Finding:
    observed = round(excess.observed)
    baseline = round(excess.baseline)
    if excess.door is None:
        quantity = "occupancy"
        what = f"About {observed} people are {{place}}"
    else:
        way = "out" if excess.leaving else "in"
        quantity = f"{'leaving' if excess.leaving else 'entering'} within {excess.minutes:g} min"
        what = f"{observed} people have gone {way} by {{door}} within {excess.minutes:g} minutes"
    return Finding(
        key=key,
        kind=Kind.SURGE,
        severity=Severity.WARNING,
        message=f"{what}, where {baseline} is usual at this time: find out why, and staff for it.",
        zone=excess.zone,
        door=excess.door,
        people=observed,
        evidence=(Comparison(quantity, "people", round(excess.baseline, 1), round(excess.observed, 1)),),
    )
