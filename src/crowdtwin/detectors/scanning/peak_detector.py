"""From one signature's scores to the peaks that are worth an alert.

    peak score = signature's score / (1 + allowance of the cell) / threshold of the site

The allowance is 0 until incidents recur at one place. From the third on, the k-th multiplies 1 + allowance
by min(1 + 0.4 (k - 2), 1.2 times its own score).

Where an operator has marked an alert of the same signature false, a new incident must have 1.3 times as many
people as that one had at most. A score of the signature's `max_taught` opens one in any case.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import taught_score
from crowdtwin.detectors.evidence import FalseAlert
from crowdtwin.detectors.findings import Comparison, SiteFields
from crowdtwin.detectors.grid import suppress_non_maxima
from crowdtwin.detectors.scanning.incidents import HOLD_SCORE, Peak
from crowdtwin.detectors.scanning.thresholds import TAIL_START, PeaksOverThreshold
from crowdtwin.detectors.signatures.baseline import FieldBaseline
from crowdtwin.detectors.signatures.frame import SampleFrame
from crowdtwin.detectors.signatures.signature import PeakDescription, Signature

# All tuned.
_RECURRENCE_MARGIN = 4.0  # m beyond an incident's extent
_FREE_RECURRENCES = 2  # incidents of one signature at one place that do not raise its threshold
_RECURRENCE_GROWTH = 0.4  # growth of a place's threshold with each further one
_HEADROOM = 1.2  # over the highest score of such an incident


@dataclass
class LearningWindow:
    """A stretch of time that is learned from as a whole."""

    incident_free: Mask  # the cells that no incident has touched
    seconds: float = 0.0
    exposure: float = 0.0  # person-seconds


class PeakDetector:
    """One signature with its thresholds: the site's, and a higher one where its incidents recur."""

    def __init__(
        self, signature: Signature, baseline: FieldBaseline, memory: StateDict, budget: float
    ) -> None:
        self._signature = signature
        self._grid = signature.grid
        self._repeats, self._allowance = (
            baseline[f"{signature.name} {part}"] for part in ("repeats", "allowance")
        )
        self.tail = PeaksOverThreshold(
            budget * signature.budget_share,
            *memory.get(f"tail.{signature.name}", np.zeros(0)).tolist(),
            is_urgent=signature.is_urgent,
        )
        self._highest, self._pending = np.zeros((2, self._grid.size))  # of this window, and the last
        self._threshold = self.tail.threshold()
        self.score = 0.0
        self.withheld: list[Peak] = []  # of the latest scan: those that only a false alert keeps from opening

    def peaks(
        self,
        frame: SampleFrame,
        confidence: float,
        in_doubt: Mask,
        false_alerts: Sequence[FalseAlert],
    ) -> list[Peak]:
        """The peaks that score at least HOLD_SCORE.

        `confidence`, 0 to 1, is how far the baselines hold. In the cells `in_doubt` they do not.
        """
        signature = self._signature
        cells, scores = signature.scan(frame)
        self.score = 0.0
        self.withheld = []
        if not len(cells):
            return []
        scores = scores / (1 + self._allowance[cells])
        if signature.needs_baseline:
            scores *= confidence * ~in_doubt[cells]
        self._highest[cells] = np.maximum(self._highest[cells], scores * ~frame.in_incident[cells])
        scores /= self._threshold
        self.score = float(scores.max())
        if self.score < HOLD_SCORE:
            return []
        rows = np.flatnonzero(scores >= HOLD_SCORE)
        places = self._grid.centres(cells[rows])
        peaks = []
        for index in suppress_non_maxima(places, scores[rows]):
            row = rows[index]
            place = complex(places[index])
            description = signature.describe(row)
            score = float(scores[row])
            if not frame.in_incident[cells[row]]:
                score = self._as_taught(score, place, description, false_alerts)
            peak = Peak(
                signature=signature.name,
                score=score,
                precedence=signature.precedence,
                reach=signature.reach,
                stays_put=signature.needs_baseline,
                kind=description.kind,
                severity=description.severity,
                message=description.message,
                place=place,
                extent=description.extent,
                people=round(description.people),
                evidence=(_rounded(description.evidence), _forces(frame.fields, place, description.extent)),
            )
            peaks.append(peak)
            if score < 1 <= scores[row]:
                self.withheld.append(peak)
        self.score = max(peak.score for peak in peaks)
        return [peak for peak in peaks if peak.score >= HOLD_SCORE]

    def end_window(self, ended: LearningWindow) -> None:
        """Learn the window before the one that has ended, so that an incident's onset is left out."""
        peaks = self._pending[self._grid.peaks(self._pending * ended.incident_free, TAIL_START)]
        peaks = peaks[peaks < self._threshold]
        self.tail.learn(seconds=ended.seconds, exposure=ended.exposure, peaks=peaks)
        self._threshold = self.tail.threshold()
        self._pending = self._highest * ended.incident_free
        self._highest = np.zeros(self._grid.size)

    def raise_local_threshold(self, peak: Peak) -> None:
        """Raise the threshold where an incident recurs, such as a queue after each train."""
        if not self._signature.needs_baseline:
            return
        cells = self._grid.disc(peak.place, peak.extent + _RECURRENCE_MARGIN)
        self._repeats[cells] += 1
        growth = 1 + _RECURRENCE_GROWTH * np.maximum(self._repeats[cells] - _FREE_RECURRENCES, 0)
        self._allowance[cells] = (1 + self._allowance[cells]) * np.minimum(growth, _HEADROOM * peak.score) - 1

    def _as_taught(
        self, score: float, place: complex, seen: PeakDescription, false_alerts: Sequence[FalseAlert]
    ) -> float:
        marked = [
            alert.people
            for alert in false_alerts
            if alert.kind in self._signature.kinds
            and alert.camera is None
            and alert.place is not None
            and abs(alert.place - place) < alert.extent + _RECURRENCE_MARGIN
        ]
        return taught_score(score, seen.people, marked, self._signature.max_taught)


def _forces(fields: SiteFields, place: complex, extent: float) -> Comparison:
    """The mean size of the residual on the people round a place. The model expects none."""
    near = fields.around(place.real, place.imag, extent + 2)
    weights: Numbers = near.density.astype(float) + 1e-9
    residual = np.average(np.linalg.norm(near.observed - near.predicted, axis=-1), weights=weights)
    return _rounded(Comparison("unexplained force", "m/s²", 0.0, residual))


def _rounded(comparison: Comparison) -> Comparison:
    predicted = round(float(comparison.predicted), 2)
    observed = round(float(comparison.observed), 2)
    return Comparison(comparison.quantity, comparison.unit, predicted, observed)
